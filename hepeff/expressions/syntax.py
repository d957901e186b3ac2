"""Parse an expression, and refuse what ROOT and NumPy would group differently."""

import functools
import re
from typing import NamedTuple, NoReturn

import numpy as np

from hepeff.errors import InputError, suggest
from hepeff.expressions.functions import ALONG_AXIS, FUNCTIONS, METHODS, OPERATORS
from hepeff.expressions.program import Expression, Step, quoted
from hepeff.expressions.values import Value

MAX_LENGTH = 20_000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number> 0[xX][0-9a-fA-F]+ | 0[bB][01]+
                | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[fF]? )
    | `(?P<quoted>[^`]+)`
    | (?P<text> "[^"]*" | '[^']*' )
    | (?P<symbol> (?:and|or|not)(?![\w$.]) | \*\* | // | && | \|\| | << | >> | [<>=!]= )
    | (?: (?P<parent>[^\W\d]\w*)\.?/(?=(?P=parent)\.) )?  # Jet/Jet.PT is no division
      (?P<name> [^\W\d][\w$]* (?:(?:\.|::)[\w$]+)* )
    | (?P<other> \S )
    )""",
    re.VERBOSE,
)

# How tightly each operator binds. Where C and Python differ, `_check_grouping` steps in.
_TERNARY, _NOT, _COMPARISON, _UNARY = 1, 4, 7, 11
_BINDING = {
    operator: binding
    for binding, operators in {
        2: "||",
        3: "&&",
        5: "|",
        6: "&",
        _COMPARISON: "< <= > >= == !=",
        8: "<< >>",
        9: "+ -",
        10: "* / // %",
        12: "** ^",
    }.items()
    for operator in operators.split()
}
_POWERS = ("**", "^")
_WORDS = {"and": "&&", "or": "||"}


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


class _Shape(NamedTuple):
    """What the checks need to know about an operand."""

    bare: str = ""  # its last operator, unless brackets enclose it
    is_condition: bool = False
    end: int = 0  # the number of steps up to its end


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """Raises InputError, naming the place, for anything but a well-formed expression."""
    if len(text) > MAX_LENGTH:
        msg = f"{quoted(text)} is longer than an expression may be, {MAX_LENGTH:,} characters"
        raise InputError(msg)
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._steps: list[Step] = []
        self._depth = 0
        self._tokens = [_Token("end", "", len(text))]
        for match in reversed(list(_TOKEN.finditer(text.rstrip()))):
            kind = str(match.lastgroup)
            word = _WORDS.get(match[kind], match[kind]) if kind == "symbol" else match[kind]
            self._tokens.append(_Token(kind.replace("other", "symbol"), word, match.start(kind)))

    def parse(self) -> Expression:
        self._expression(0)
        if self._next.kind != "end":
            self._unexpected("an operator")
        return Expression(self._text, tuple(self._steps))

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _refuse(self, problem: str, token: _Token) -> NoReturn:
        msg = f"in {quoted(self._text)}, at character {token.position + 1}: {problem}"
        raise InputError(msg)

    def _unexpected(self, wanted: str) -> NoReturn:
        found = "the end" if self._next.kind == "end" else quoted(self._next.text)
        cure = "; write == to compare" if self._next.text == "=" else ""
        self._refuse(f"expected {wanted}, found {found}{cure}", self._next)

    def _accept(self, *texts: str) -> bool:
        """Take the next tokens if they are these."""
        ahead = self._tokens[: -len(texts) - 1 : -1]
        if [token.text for token in ahead if token.kind != "quoted"] != list(texts):
            return False
        del self._tokens[-len(texts) :]
        return True

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            self._unexpected(repr(symbol))

    def _emit(self, operator: str, is_condition: bool = False) -> _Shape:
        self._steps.append(OPERATORS[operator])
        return _Shape(operator, is_condition, len(self._steps))

    def _expression(self, weakest: int) -> _Shape:
        """An operand, and all following operators that bind more tightly than `weakest`."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._refuse(f"it is nested more than {MAX_DEPTH} levels deep", self._next)
        left = self._prefixed()
        while self._next.kind == "symbol" and _BINDING.get(self._next.text, 0) > weakest:
            token = self._tokens.pop()
            right = self._expression(_BINDING[token.text])
            left = self._join(left, token, right)
        if weakest < _TERNARY and self._accept("?"):
            self._expression(0)
            self._expect(":")
            self._expression(0)
            left = self._emit("?:")
        self._depth -= 1
        return left

    def _join(self, left: _Shape, token: _Token, right: _Shape) -> _Shape:
        self._check_grouping(left, token, right)
        for operand in (left, right):
            # Only under & is the complement of an integer what the user means: flags & ~4.
            if token.text == "&" and operand.bare == "~":
                self._steps[operand.end - 1] = OPERATORS["&~"]
        if token.text in ("&", "|"):
            return self._emit(token.text, left.is_condition and right.is_condition)
        return self._emit(token.text, _BINDING[token.text] <= _COMPARISON)

    def _check_grouping(self, left: _Shape, token: _Token, right: _Shape) -> None:
        operator, binding = token.text, _BINDING[token.text]
        inner = {_BINDING.get(left.bare), _BINDING.get(right.bare)}
        if binding == _COMPARISON and _COMPARISON in inner:
            self._refuse("comparisons cannot be chained; write a<x && x<b", token)
        both_conditions = left.is_condition and right.is_condition
        if (
            (operator in ("&", "|") and _COMPARISON in inner and not both_conditions)
            or (operator in ("<<", ">>") and inner - {None})
            or (operator in _POWERS and _BINDING[operator] in inner)
            or (left.bare == "%" and binding == _BINDING["%"])
        ):
            self._refuse(f"ROOT and NumPy group this {operator} differently; add brackets", token)

    def _prefixed(self) -> _Shape:
        if self._accept("not"):
            self._expression(_NOT)
            return self._emit("!", is_condition=True)
        if self._accept("+"):
            return self._expression(_UNARY)
        for symbol, operator in (("-", "negative"), ("!", "!"), ("~", "~")):
            token = self._next
            if self._accept(symbol):
                inner = self._expression(_UNARY).bare
                if inner in _POWERS and symbol != "-":
                    self._refuse(f"it is unclear what {symbol} applies to; add brackets", token)
                shape = self._emit(operator, is_condition=symbol != "-")
                return shape._replace(bare=inner) if inner in _POWERS else shape
        shape = self._operand()
        while self._accept("["):
            self._index()
            shape = _Shape()
        return shape

    def _index(self) -> None:
        if self._accept("]"):  # TTreeFormula's x[] is all of x
            return
        self._accept(":", ",")  # NumPy's x[:, 0] is TTreeFormula's x[0]
        from_end = [token.kind for token in self._tokens[-2:-1]] == ["number"]
        from_end = from_end and self._tokens[-3].text == "]" and self._accept("-")
        self._expression(0)
        self._expect("]")
        self._emit("[-]" if from_end else "[]")

    def _operand(self) -> _Shape:
        if self._accept("("):
            inner = self._expression(0)
            self._expect(")")
            return inner._replace(bare="~" if inner.bare == "~" else "")
        if self._next.kind in ("symbol", "end"):
            self._unexpected("a number, a branch or '('")
        token = self._tokens.pop()
        if token.kind == "number":
            self._steps.append(Value(self._number(token)))
        elif token.kind == "text":
            self._steps.append(Value(np.asarray(token.text[1:-1])))
        elif token.kind == "name" and self._accept("("):
            self._call(token)
        else:
            self._steps.append(token.text)
        return _Shape()

    def _number(self, token: _Token) -> np.ndarray:
        text = token.text.lower()
        if not text.startswith(("0x", "0b")) and not text.isdigit():
            return np.asarray(np.float32(text[:-1]) if text[-1] == "f" else text, float)
        whole = int(text, 10 if text.isdigit() else 0) if len(text) < 70 else 2**64
        if whole >= 2**64:
            self._refuse("this integer needs more than 64 bits", token)
        return np.asarray(whole, np.uint64).astype(np.int64)

    def _call(self, token: _Token) -> None:
        name = re.sub(r"^(numpy|math)\.", "np.", token.text)
        owner, _, method = name.rpartition(".")
        if name not in FUNCTIONS and owner and method in METHODS:
            self._expect(")")
            self._steps += parse(METHODS[method].format(owner)).steps
            return
        if name not in FUNCTIONS and name not in ALONG_AXIS:
            hint = suggest(name[:100], FUNCTIONS | ALONG_AXIS)
            self._refuse(f"no function {quoted(name)}{hint}", token)
        given, along_axis = self._arguments()
        function = (ALONG_AXIS if along_axis else FUNCTIONS).get(name)
        if function is None:
            self._refuse(f"{name} {'takes no axis' if along_axis else 'needs axis=1'}", token)
        if given != function.arity:
            self._refuse(f"{name} takes {function.arity} argument(s), not {given}", token)
        self._steps.append(function)

    def _arguments(self) -> tuple[int, bool]:
        """Their number, and whether axis=1 follows them."""
        given = 0
        while not self._accept(")"):
            if given and not self._accept(","):
                self._unexpected("',' or ')'")
            if self._accept("axis", "=", "1", ")") or self._accept("axis", "=", "-", "1", ")"):
                return given, True
            self._expression(0)
            given += 1
        return given, False
