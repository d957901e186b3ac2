"""The operators and functions that an expression may use, and nothing else."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hepeff.errors import InputError
from hepeff.expressions.values import (
    Array,
    Value,
    element,
    element_from_end,
    elementwise,
    fold,
)


class Function(NamedTuple):
    arity: int
    apply: Callable[..., Value]


def _plain(function: Callable[..., Any], arity: int) -> Function:
    return Function(arity, partial(elementwise, function))


def _real(function: Callable[..., Any], arity: int = 1) -> Function:
    return _plain(lambda *xs: function(*(x.astype(float, copy=False) for x in xs)), arity)


def _number(x: Array) -> Array:
    """True + True is 2 in a formula."""
    return x.astype(np.int64) if x.dtype == bool else x


def _exact(function: Callable[..., Any], arity: int) -> Function:
    return _plain(lambda *xs: function(*map(_number, xs)), arity)


def _bitwise(function: Callable[..., Any]) -> Function:
    return _plain(lambda *xs: function(*(x if x.dtype == bool else _whole(x) for x in xs)), 2)


def _whole(x: Array) -> Array:
    return x.astype(np.int64, copy=False)


def _caret(base: Array, exponent: Array) -> Array:
    kinds = base.dtype.kind + exponent.dtype.kind
    if "f" not in kinds and base.ndim and exponent.ndim:
        msg = "^ is a power in ROOT and exclusive or in NumPy; write pow(a,b) or a!=b"
        raise InputError(msg)
    return np.power(base.astype(float), exponent.astype(float))


def _remainder(dividend: Value, divisor: Value) -> Value:
    in_numpy = elementwise(lambda a, b: np.mod(_number(a), _number(b)), dividend, divisor)
    in_root = elementwise(lambda a, b: np.fmod(_whole(a), _whole(b)), dividend, divisor)
    if np.any((in_root.filled(0) != in_numpy.filled(0)) & np.isfinite(in_numpy.data)):
        msg = (
            "ROOT and NumPy disagree on % of negative or fractional numbers; "
            "write fmod(a,b) for the sign of a, or np.mod(a,b) for the sign of b"
        )
        raise InputError(msg)
    return in_numpy


def _tilde(x: Array) -> Array:
    if x.dtype != bool:
        msg = "~ flips the bits of a number, so that ~0 and ~1 are both true; write !x"
        raise InputError(msg)
    return ~x


def _complement(x: Array) -> Array:
    return _tilde(x) if x.dtype.kind == "f" else ~x


def _round_half_away(x: Array) -> Array:
    return np.where(np.abs(x - np.trunc(x)) == 0.5, x + np.copysign(0.5, x), np.rint(x))


def _sum(x: Value) -> Value:
    return fold(np.add, elementwise(_number, x), 0)


def _length(x: Value) -> Value:
    return _sum(elementwise(lambda data: np.ones(data.shape, np.int64), x))


def _truth(x: Value) -> Value:
    return elementwise(lambda data: data != 0, x)


def _extreme_if(operation: np.ufunc, x: Value, condition: Value) -> Value:
    both = elementwise(lambda a, c: np.broadcast_arrays(a, c)[0], x, condition)
    chosen = elementwise(lambda a, c: np.broadcast_arrays(a, c)[1] != 0, x, condition)
    if both.data.ndim == 0:
        return Value(np.where(chosen.data, both.data, 0))
    return fold(operation, Value(both.data, both.counts, chosen.filled(False)), 0)


def _alternative(primary: Value, fallback: Value) -> Value:
    if primary.present is None:
        return primary
    has = Value(primary.present, primary.counts)
    chosen = elementwise(np.where, has, Value(primary.data, primary.counts), fallback)
    if chosen.present is None:
        return chosen
    either = elementwise(np.logical_or, has, Value(chosen.present, chosen.counts))
    return Value(chosen.data, chosen.counts, either.data)


# Multiplication is in floating point, where integers would overflow silently.
OPERATORS = {
    "+": _exact(np.add, 2),
    "-": _exact(np.subtract, 2),
    "*": _real(np.multiply, 2),
    "/": _real(np.divide, 2),
    "//": _exact(np.floor_divide, 2),
    "%": Function(2, _remainder),
    "**": _real(np.power, 2),
    "^": _plain(_caret, 2),
    "<": _plain(np.less, 2),
    "<=": _plain(np.less_equal, 2),
    ">": _plain(np.greater, 2),
    ">=": _plain(np.greater_equal, 2),
    "==": _plain(np.equal, 2),
    "!=": _plain(np.not_equal, 2),
    "&&": _plain(np.logical_and, 2),
    "||": _plain(np.logical_or, 2),
    "&": _bitwise(np.bitwise_and),
    "|": _bitwise(np.bitwise_or),
    "<<": _plain(lambda a, b: _whole(a) << _whole(b), 2),
    ">>": _plain(lambda a, b: _whole(a) >> _whole(b), 2),
    "negative": _exact(np.negative, 1),
    "!": _plain(np.logical_not, 1),
    "~": _plain(_tilde, 1),
    "&~": _plain(_complement, 1),
    "?:": _plain(np.where, 3),
    "[]": Function(2, element),
    "[-]": Function(2, element_from_end),
}

# Spelt alike in C and NumPy, or in both ways; TMath has them with a capital.
_MATHEMATICS = {
    "abs fabs absolute Abs": _exact(np.abs, 1),
    "sqrt Sqrt": _real(np.sqrt),
    "cbrt": _real(np.cbrt),
    "sq square Sq": _real(np.square),
    "exp Exp": _real(np.exp),
    "expm1": _real(np.expm1),
    "log Log": _real(np.log),
    "log2 Log2": _real(np.log2),
    "log10 Log10": _real(np.log10),
    "log1p": _real(np.log1p),
    "sin Sin": _real(np.sin),
    "cos Cos": _real(np.cos),
    "tan Tan": _real(np.tan),
    "asin arcsin ASin": _real(np.arcsin),
    "acos arccos ACos": _real(np.arccos),
    "atan arctan ATan": _real(np.arctan),
    "sinh SinH": _real(np.sinh),
    "cosh CosH": _real(np.cosh),
    "tanh TanH": _real(np.tanh),
    "asinh arcsinh ASinH": _real(np.arcsinh),
    "acosh arccosh ACosH": _real(np.arccosh),
    "atanh arctanh ATanH": _real(np.arctanh),
    "erf Erf": _real(np.vectorize(math.erf, otypes=[float])),
    "erfc Erfc": _real(np.vectorize(math.erfc, otypes=[float])),
    "floor Floor": _real(np.floor),
    "ceil Ceil": _real(np.ceil),
    "int trunc": _real(np.trunc),
    "rint Nint": _real(np.rint),
    "float double": _real(np.positive),
    "isnan IsNaN": _real(np.isnan),
    "isinf": _real(np.isinf),
    "isfinite Finite": _real(np.isfinite),
    "atan2 arctan2 ATan2": _real(np.arctan2, 2),
    "hypot Hypot": _real(np.hypot, 2),
    "pow power Power": _real(np.power, 2),
    "fmod": _exact(np.fmod, 2),
    "mod": _exact(np.mod, 2),
    "copysign Sign": _real(np.copysign, 2),
    "min minimum Min": _exact(np.minimum, 2),
    "max maximum Max": _exact(np.maximum, 2),
    "clip": _exact(np.clip, 3),
    "where": OPERATORS["?:"],
    "logical_and": OPERATORS["&&"],
    "logical_or": OPERATORS["||"],
    "logical_not": OPERATORS["!"],
    "logical_xor": _plain(np.logical_xor, 2),
}

_CONSTANTS = {"Pi": math.pi, "TwoPi": math.tau, "PiOver2": math.pi / 2, "E": math.e}
_CONSTANTS |= {"DegToRad": math.pi / 180, "RadToDeg": 180 / math.pi}

FUNCTIONS = {
    prefix + name: function
    for names, function in _MATHEMATICS.items()
    for name in names.split()
    for prefix in (["TMath::"] if name[0].isupper() else ["", "np.", "std::"])
} | {
    **{f"TMath::{k}": Function(0, partial(Value, np.asarray(v))) for k, v in _CONSTANTS.items()},
    "TVector2::Phi_mpi_pi": _real(lambda x: np.mod(x + np.pi, math.tau) - np.pi),
    "sign": _real(lambda x: np.where(x < 0, -1.0, 1.0)),
    "np.sign": _real(np.sign),
    "round": _real(_round_half_away),
    "np.round": _real(np.rint),
    "Sum$": Function(1, _sum),
    "Length$": Function(1, _length),
    "Max$": Function(1, lambda x: fold(np.maximum, x, 0)),
    "Min$": Function(1, lambda x: fold(np.minimum, x, 0)),
    "MaxIf$": Function(2, partial(_extreme_if, np.maximum)),
    "MinIf$": Function(2, partial(_extreme_if, np.minimum)),
    "Alt$": Function(2, _alternative),
    "ak.where": OPERATORS["?:"],
    "ak.fill_none": Function(2, _alternative),
    "ak.num": Function(1, _length),
    "ak.firsts": Function(1, lambda x: element(x, Value(np.asarray(0)))),
}

# Without axis=1 these would run over all entries, so they must be written with it.
ALONG_AXIS = {
    f"{module}.{name}": function
    for module in ("ak", "np")
    for name, function in {
        "sum": Function(1, _sum),
        "count_nonzero": Function(1, lambda x: _sum(_truth(x))),
        "max": Function(1, lambda x: fold(np.maximum, x, None)),
        "min": Function(1, lambda x: fold(np.minimum, x, None)),
        "any": Function(1, lambda x: fold(np.logical_or, _truth(x), False)),
        "all": Function(1, lambda x: fold(np.logical_and, _truth(x), True)),
    }.items()
} | {"ak.num": FUNCTIONS["ak.num"]}

# A branch of the same name comes first.
NAMED_CONSTANTS = {"pi": math.pi, "np.pi": math.pi, "np.e": math.e, "np.inf": math.inf}
NAMED_CONSTANTS |= dict.fromkeys(["true", "True", "kTRUE"], True)
NAMED_CONSTANTS |= dict.fromkeys(["false", "False", "kFALSE"], False)

# Methods of std::vector and TLorentzVector, written in what the file stores.
METHODS = {
    "size": "Length$(`{0}`)",
    "Px": "`{0}.fP.fX`",
    "Py": "`{0}.fP.fY`",
    "Pz": "`{0}.fP.fZ`",
    "E": "`{0}.fE`",
    "Pt": "hypot({0}.Px(), {0}.Py())",
    "P": "hypot({0}.Pt(), {0}.Pz())",
    "Phi": "atan2({0}.Py(), {0}.Px())",
    "Eta": "asinh({0}.Pz() / {0}.Pt())",
    "M": "copysign(sqrt(abs({0}.E()**2 - {0}.P()**2)), {0}.E() - {0}.P())",
}
