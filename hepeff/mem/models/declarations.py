"""The declarations in one file of a UFO folder, read from its syntax tree. Nothing is run."""

import ast
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from hepeff.errors import InputError
from hepeff.mem.models.expressions import Expression, Scope, parse_python

# The largest files that are read from public models, such as SMEFTsim's general one, have 3 MB.
MAX_BYTES = 10_000_000
# A syntax tree takes about 500 bytes a token. SMEFTsim's general vertices have 400,000.
MAX_TOKENS = 1_000_000
_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|\S""")
# Attributes that are assigned after a declaration, and matter only for loops.
_FOR_LOOPS = ("counterterm", "loop_particles")
_Value = TypeVar("_Value")


class Reference(NamedTuple):
    """The variable of another declaration, as ``b`` in ``P.b``."""

    variable: str


class Declaration(NamedTuple):
    """``variable = kind(**fields)``. An antiparticle has the kind "anti" and the field "of"."""

    variable: str
    kind: str
    fields: dict[str, Any]
    where: str

    def refuse(self, reason: str) -> NoReturn:
        msg = f"{self.where}: {reason}"
        raise InputError(msg)

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        """A field, which must be of this type."""
        value = self.fields.get(key, default)
        if not isinstance(value, kind):
            problem = f"cannot be {value!r:.60}" if key in self.fields else "is missing"
            self.refuse(f"the {key} of {self.variable} {problem}")
        return value

    def formula(self, text: object) -> Expression:
        if not isinstance(text, str | int | float | complex):
            self.refuse(f"{text!r:.60} is not a formula")
        return Expression(str(text), self.where)

    def look_up(self, reference: object, known: Mapping[str, _Value], file: str) -> _Value:
        if isinstance(reference, str):  # as in the first models: mass = 'ZERO'
            reference = Reference(reference)
        if not isinstance(reference, Reference):
            self.refuse(f"{reference!r:.60} must name something of {file}")
        if reference.variable not in known:
            self.refuse(f"{file} does not declare {reference.variable}")
        return known[reference.variable]


def read_text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            msg = f"{path} must be a file of at most {MAX_BYTES // 10**6} MB"
            raise InputError(msg)
        return path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        msg = f"cannot read {path}: {error.strerror}"
        raise InputError(msg) from error


def read_declarations(path: Path, *kinds: str, skip_others: bool = False) -> list[Declaration]:
    """The declarations of these kinds. A statement that could change them is refused."""
    found = []
    for statement in _statements(path):
        where = f"{path}, line {statement.lineno}"
        match statement:
            case ast.Assign([ast.Name(variable)], ast.Call(ast.Name(kind), [], keywords)) if (
                kind in kinds
            ):
                try:
                    fields = {str(each.arg): _value(each.value, where) for each in keywords}
                except (RecursionError, TypeError, ArithmeticError) as error:
                    msg = f"{where}: cannot read the fields of {variable} ({error})"
                    raise InputError(msg) from error
                found.append(Declaration(variable, kind, fields, where))
            case ast.Assign(
                [ast.Name(variable)], ast.Call(ast.Attribute(ast.Name(of), "anti"), [], [])
            ) if "anti" in kinds:
                found.append(Declaration(variable, "anti", {"of": Reference(of)}, where))
            case _ if not (skip_others or _is_idle(statement)):
                msg = f"{where}: only imports and {kinds[0]}(name=...) can stand here; none is run"
                raise InputError(msg)
    return found


def _statements(path: Path) -> list[ast.stmt]:
    text = read_text(path)
    tokens = _TOKEN.finditer(text if len(text) > MAX_TOKENS else "")
    for excess in itertools.islice(tokens, MAX_TOKENS, None):
        line = text.count("\n", 0, excess.start()) + 1
        msg = f"{path}, line {line}: a file may have at most {MAX_TOKENS:,} words and signs"
        raise InputError(msg)
    statements: list[ast.stmt] = parse_python(text, str(path), "exec").body
    return statements


def _is_idle(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Assign([ast.Name(name)], ast.Constant()):
            return name.startswith("__")
        case ast.Assign([ast.Attribute(attr=attribute)]):
            return attribute in _FOR_LOOPS
        case ast.Try(body, handlers, [], []):
            return all(map(_is_idle, body + [each for h in handlers for each in h.body]))
    return False


def _value(node: ast.expr | None, where: str) -> Any:
    match node:
        case ast.Constant(value) if not isinstance(value, int) or abs(value) < 2**63:
            return value
        case ast.Name(variable) | ast.Attribute(ast.Name(), variable):
            return Reference(variable)
        case ast.List(items) | ast.Tuple(items):
            return tuple(_value(item, where) for item in items)
        case ast.Dict(keys, values):
            return {_value(k, where): _value(v, where) for k, v in zip(keys, values, strict=True)}
        case ast.UnaryOp(ast.USub(), ast.Constant(int()) as number):
            return -_value(number, where)
        case ast.BinOp(ast.Constant(str()) | ast.BinOp(), ast.Add(), ast.Constant(str(text))):
            return _value(node.left, where) + text
        case ast.BinOp() | ast.UnaryOp() | ast.Call():  # such as a charge of 2/3
            return Scope({}, {}, {}).visit(node, Expression("this declaration", where), {})
    msg = f"{where}: a field must be a number, a text, a name, or a list or dict of those"
    raise InputError(msg)
