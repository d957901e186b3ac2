"""The formulas of a model. They are parsed and interpreted here, and never run as Python."""

import ast
import cmath
import functools
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from hepeff.errors import InputError

# The longest formulas of public models, six-gluon vertices, have some thousand characters.
MAX_LENGTH = 100_000
# All parameters and couplings of the MSSM take a tenth of this.
MAX_STEPS = 2_000_000

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OF_CMATH = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh phase"
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(cmath, name) for name in _OF_CMATH.split()},
    **{"complex": complex, "abs": abs, "min": min, "max": max, "pow": operator.pow},
    **{"re": lambda z: z.real, "im": lambda z: z.imag, "complexconjugate": lambda z: z.conjugate()},
}


class NoValueError(InputError):
    """A formula that is well formed but has no value. It matters only to a process that uses it."""


def parse_python(text: str, where: str, mode: str) -> Any:
    """The syntax tree. `where` is a file if the mode is "exec", or else a file with a line."""
    try:
        with warnings.catch_warnings(action="ignore"):  # TeX names hold stray backslashes.
            return ast.parse(text, mode=mode)
    except SyntaxError as error:
        line, reason = error.lineno, error.msg
    except (RecursionError, MemoryError, ValueError):
        line, reason = None, "this is nested too deeply, or is not text"
    if mode == "exec":
        if not line:  # Python names none. It is the first with a null byte, or else the longest.
            lines = text.split("\n")
            line = 1 + lines.index(
                max(lines, key=lambda each: len(text) if "\0" in each else len(each))
            )
        where = f"{where}, line {line}"
    msg = f"{where}: {reason}"
    raise InputError(msg)


@dataclass(frozen=True)
class Expression:
    """A formula in Python's notation, and the file and line that it comes from."""

    text: str
    where: str = "the built-in model"

    @functools.cached_property
    def tree(self) -> ast.expr:
        if len(self.text) > MAX_LENGTH:
            self.refuse(f"a formula may have at most {MAX_LENGTH:,} characters")
        body: ast.expr = parse_python(self.text.strip(), self.where, "eval").body
        return body

    def refuse(self, reason: str, error: type[InputError] = InputError) -> NoReturn:
        msg = f"{self.where}: {reason}, in {self.text[:80]!r}"
        raise error(msg)


class Function(NamedTuple):
    arguments: tuple[str, ...]
    body: Expression


class Derived(NamedTuple):
    """A parameter that follows from others. A real one drops its imaginary part, as in MadGraph."""

    formula: Expression
    is_real: bool = True


def summands(node: ast.expr) -> Iterator[tuple[int, ast.expr]]:
    """The terms of a sum with their signs, last first. A loop, because sums can be long."""
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield (1 if isinstance(node.op, ast.Add) else -1), node.right
        node = node.left
    yield 1, node


class Scope:
    """Evaluates formulas for given values. A derived parameter is computed when first needed."""

    def __init__(
        self,
        values: Mapping[str, complex],
        derived: Mapping[str, Derived],
        functions: Mapping[str, Function],
    ) -> None:
        self._values, self._derived, self._functions = dict(values), derived, functions
        self._steps = 0

    def __call__(self, formula: Expression, local: Mapping[str, complex] | None = None) -> complex:
        try:
            value: complex = self.visit(formula.tree, formula, local or {})
        except RecursionError:
            formula.refuse("this refers to itself, or is nested too deeply")
        except InputError:
            raise
        except (ArithmeticError, ValueError, TypeError) as error:
            formula.refuse(f"there is no value for these parameters ({error})", NoValueError)
        if not cmath.isfinite(value):
            formula.refuse("there is no finite value for these parameters", NoValueError)
        return value

    def parameter(self, name: str) -> complex:
        if name not in self._values:
            formula, is_real = self._derived[name]
            value = self(formula)
            self._values[name] = value.real if is_real else value
        return self._values[name]

    def visit(self, node: ast.expr, formula: Expression, local: Mapping[str, complex]) -> Any:
        """The value of a part of a formula. All numbers are floats, so no power can take long."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            formula.refuse(f"the model's formulas take more than {MAX_STEPS:,} steps")

        def of(part: ast.expr) -> Any:
            return self.visit(part, formula, local)

        match node:
            case ast.Name(name) if name in local:
                return local[name]
            case ast.Name(name) if name in self._values or name in self._derived:
                return self.parameter(name)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return sum(sign * of(part) for sign, part in reversed(list(summands(node))))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                return _plain(_OPERATORS[type(op)](of(left), of(right)))
            case ast.Constant(int() | float() | complex() as number):
                return _plain(number)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](of(operand))
            case ast.Name("pi") | ast.Attribute(ast.Name("cmath" | "math"), "pi"):
                return cmath.pi
            case ast.Attribute(value, "real" | "imag" as part):
                return getattr(of(value), part)
            case ast.Call(ast.Attribute(value, "conjugate"), [], []):
                return of(value).conjugate()
            case ast.IfExp(test, body, otherwise):
                return of(body if of(test) else otherwise)
            case ast.Call(ast.Name(name), arguments, []) if name in self._functions:
                names, inside = self._functions[name]
                return self(inside, dict(zip(names, map(of, arguments), strict=True)))
            case ast.Call(
                ast.Name(name) | ast.Attribute(ast.Name("cmath" | "math"), name), arguments, []
            ):
                if name not in _FUNCTIONS:
                    formula.refuse(f"the function {name} is not supported", NoValueError)
                return _plain(_FUNCTIONS[name](*map(of, arguments)))
            case ast.Name(name):
                formula.refuse(f"{name} is not a parameter")
        formula.refuse(f"{ast.unparse(node)[:40]!r} is not arithmetic")


def _plain(value: complex) -> complex:
    """A float if it is real: it can then be compared, and lies on no side of a branch cut."""
    return value if value.imag else float(value.real)
