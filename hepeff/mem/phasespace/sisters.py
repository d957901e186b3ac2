"""The masses of two sisters that cannot both be on their poles, as in H → W W*.

Such a mass peaks on its pole, and again below the `cut`, where the sister is on hers. Each part is
drawn from a Breit-Wigner that is cut off at both ends.
"""

import math
from dataclasses import dataclass

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.functions import both, exp
from hepeff._lanes.primitives import Lanes, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.channels import Pole
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE
from hepeff.mem.phasespace.vectors import add, dot, total

# The chance of a part of phase space in which neither sister can be on her pole.
_NEITHER = 0.1
# No squared mass is drawn above this multiple of the pole's.
_HIGHEST = 1e4


@dataclass(frozen=True)
class OnOrOffShell:
    """The flat number at `choice` takes either side of the cut, whatever else is known.

    The coordinate at `column` becomes the squared mass.
    """

    column: int
    choice: int
    pole: Pole
    cut: float

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _on_or_off_shell(jacobian, x, self.column, self.choice, *self.pole, self.cut)


@dataclass(frozen=True)
class LastSister:
    """The mass of the last unseen particle with the legs `inner`, up to its threshold.

    Its squared mass with the legs `outer` is at `column + 1`. The sister is among those, so the
    threshold says on which side of the cut the mass lies.
    """

    column: int
    mass: float
    inner: Ints
    outer: Ints
    pole: Pole

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _last_sister(p, jacobian, x, self.column, self.mass, self.inner, self.outer, *self.pole)


@dataclass(frozen=True)
class FirstSister:
    """Both masses of an unseen particle whose sister has an unseen leg too.

    The `outer` legs are all that is known of the mother, whose squared mass is the `ceiling`. The
    particle's mass with them is flat above its threshold, and mostly within the Dalitz plot of a
    sister on her pole. Two flat numbers from `choice` on take the side of the cut, and that range.
    """

    column: int
    choice: int
    mass: float
    inner: Ints
    outer: Ints
    pole: Pole
    cut: float
    ceiling: float

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        legs, limits = (self.mass, self.inner, self.outer), (self.cut, self.ceiling)
        _first_sister(p, jacobian, x, self.column, self.choice, *legs, *self.pole, *limits)


@inlined
def _flattened(z: Lanes) -> Lanes:
    """r / (1 + r) with r = e^asinh(z), in which a Breit-Wigner is nearly flat."""
    r = z + sqrt(1.0 + z * z)
    return r / (1.0 + r)


@inlined
def _logistic(t: Lanes) -> tuple[Lanes, Lanes]:
    u = 1.0 / (1.0 + exp(-LOGISTIC_SLOPE * t))
    return u, LOGISTIC_SLOPE * u * (1.0 - u)


@inlined
def _between(low: Lanes, high: Lanes, t: Lanes, pole: float, unit: float) -> tuple[Lanes, Lanes]:
    """A squared mass in this range and its derivative, which is negative if the range is empty."""
    start, (u, stretch) = _flattened((low - pole) * (1 / unit)), _logistic(t)
    span = _flattened((high - pole) * (1 / unit)) - start
    flat = start + span * u
    rising, falling = flat / (1.0 - flat), (1.0 - flat) / flat
    slope = (1.0 + rising) * (1.0 + rising) + (1.0 + falling) * (1.0 + falling)
    return pole + 0.5 * unit * (rising - falling), 0.5 * unit * slope * span * stretch


@inlined
def _threshold(p: Floats, i: int, mass: float, inner: Ints, outer: Ints) -> tuple[Lanes, Lanes]:
    """The offset and the slope of s_outer ≥ offset + slope × s_inner.

    With u the `inner` legs and d the other `outer` ones, the particle has q·d ≥ (q·u) d² / (2 u·d).
    """
    u = total(p, i, inner)
    d = add(total(p, i, outer), u, -1.0)
    tilt = dot(d, d) / (2.0 * dot(u, d))
    return dot(d, d) + 2.0 * dot(u, d) - tilt * (dot(u, u) + mass * mass), 1.0 + tilt


@kernel
def _on_or_off_shell(
    jacobian: Floats, x: Floats, column: int, choice: int, pole: float, unit: float, cut: float
) -> None:
    for i in range(len(x)):
        is_above = get(x, (i, choice, 0)) - 0.5
        low = if_positive(is_above, lanes(cut), 0.0)
        high = if_positive(is_above, lanes(_HIGHEST * pole), cut)
        square, slope = _between(low, high, get(x, (i, column, 0)), pole, unit)
        put(x, (i, column, 0), square)
        multiply(jacobian, i, 2.0 * slope, slope)


@kernel
def _last_sister(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    mass: float,
    inner: Ints,
    outer: Ints,
    pole: float,
    unit: float,
) -> None:
    for i in range(len(p)):
        offset, rate = _threshold(p, i, mass, inner, outer)
        highest = (get(x, (i, column + 1, 0)) - offset) / rate
        square, slope = _between(lanes(0.0), highest, get(x, (i, column, 0)), pole, unit)
        put(x, (i, column, 0), square)
        multiply(jacobian, i, slope, slope)


@kernel
def _first_sister(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    choice: int,
    mass: float,
    inner: Ints,
    outer: Ints,
    pole: float,
    unit: float,
    cut: float,
    ceiling: float,
) -> None:
    sister = (math.sqrt(ceiling) - math.sqrt(cut)) ** 2
    for i in range(len(p)):
        offset, rate = _threshold(p, i, mass, inner, outer)
        highest = (ceiling - offset) / rate
        chance = if_positive(highest - (pole - 3 * unit), lanes(0.5), _NEITHER)
        chance = if_positive(highest - cut, chance, 0.0)
        is_above = chance - get(x, (i, choice, 0))
        low = if_positive(is_above, lanes(cut), 0.0)
        high = if_positive(is_above, highest, if_positive(chance, lanes(cut), highest))
        square, slope = _between(low, high, get(x, (i, column, 0)), pole, unit)
        put(x, (i, column, 0), square)
        multiply(jacobian, i, slope / if_positive(is_above, chance, 1.0 - chance), slope)

        least, middle = offset + rate * square, 0.5 * (ceiling + square - sister)
        reach = middle * middle - ceiling * square
        reach = sqrt(both(reach, reach))
        start = if_positive(least - (middle - reach), least, middle - reach)
        span, whole = both(cut - square, middle + reach - start), ceiling - least
        chance = if_positive(span, lanes(1 - _NEITHER), 0.0)
        is_inside = chance - get(x, (i, choice + 1, 0))
        u, stretch = _logistic(get(x, (i, column + 1, 0)))
        value = if_positive(is_inside, start + span * u, least + whole * u)
        density = if_positive(both(value - start, start + span - value), chance / span, 0.0)
        put(x, (i, column + 1, 0), value)
        multiply(jacobian, i, stretch / (density + (1.0 - chance) / whole), whole)
