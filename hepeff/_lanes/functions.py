"""Elementary functions of real lanes, to about double precision; LLVM has no vector ones."""

import math

from hepeff._jit import inlined
from hepeff._lanes.primitives import (
    Lanes,
    floor,
    if_positive,
    lanes,
    nearest_exponent,
    power_of_two,
)

_LN2 = math.log(2)
# Taylor coefficients, highest power first.
_EXP = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH = tuple(1 / n for n in range(19, 0, -2))
_SIN = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(21, 0, -2))
_COS = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(22, -1, -2))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    value = lanes(0.0)
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


@inlined
def clip(x: Lanes, low: float, high: float) -> Lanes:
    """NaN becomes `low`, so that the result is safe as an index."""
    return if_positive(x - low, if_positive(high - x, x, high), low)


@inlined
def both(a: Lanes, b: Lanes) -> Lanes:
    """Positive where a and b are."""
    return if_positive(a, b, 0.0)


@inlined
def exp(x: Lanes) -> Lanes:
    """0 for NaN and wherever the result would underflow; it saturates near 1e307."""
    inside = clip(x, -707.0, 707.0)
    k = floor(inside * (1 / _LN2) + 0.5)
    return if_positive(x + 707.0, _polynomial(_EXP, inside - k * _LN2) * power_of_two(k), 0.0)


@inlined
def log(x: Lanes) -> Lanes:
    """-inf for all that is not positive, NaN included; it saturates beyond 1e±300."""
    inside = clip(x, 1e-300, 1e300)
    k = nearest_exponent(inside)
    mantissa = inside * power_of_two(-k)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return if_positive(x, 2.0 * s * _polynomial(_ATANH, s * s) + k * _LN2, -math.inf)


@inlined
def cos_and_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    half = 0.5 * angle - math.pi * floor(angle * (0.5 / math.pi) + 0.5)
    cos, sin = _polynomial(_COS, half * half), half * _polynomial(_SIN, half * half)
    return cos * cos - sin * sin, 2.0 * sin * cos
