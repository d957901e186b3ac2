"""The variables of a mapping, each a function of a coordinate of about unit spread."""

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import clip, exp
from hepeff._lanes.primitives import Lanes, get, lanes, put


class Shape(IntEnum):
    """How a variable follows from its coordinate t."""

    LINEAR = 0  # centre + width t
    PEAK = 1  # centre + width sinh(πt/2): turns a Breit-Wigner into about a unit Gaussian
    POSITIVE = 2  # centre exp(width t)
    BOUNDED = 3  # within centre ± width
    SKEWED = 4  # linear, with the long upper tail of a parton whose jet has lost much of its energy
    RESONANCE = 5  # a peak with fatter tails, where the decay's own growth cancels the Breit-Wigner
    DAUGHTER = 6  # a resonance with a shelf above its pole, up to about its mother's mass
    POLE = 7  # a resonance so narrow that it is integrated by hand; it has no coordinate
    FLAT = 8  # a random number from 0 to 1, to which sampling does not adapt; it has none either
    CENTRE = 9  # no variable, but the centre of the event's range, for a step that needs it
    WIDTH = 10  # likewise the width


class Variable(NamedTuple):
    """An integration variable. The event sets its range where `leg`, `axis` or `beside` is set.

    `read` gives its value from momenta of shape (points, legs, 4), if that is ever needed.
    """

    name: str
    shape: Shape
    centre: float = 0.0
    width: float = 1.0
    leg: int | None = None  # the measured energy of this leg
    axis: int | None = None  # this component of the total transverse momentum
    beside: int | None = None  # an azimuth, centred on that of this leg's jet
    read: Callable[[Floats], Floats] | None = None

    @property
    def is_mass(self) -> bool:
        """Whether its coordinate is about 0 where a resonance is on its pole."""
        return self.name.startswith("m²") and self.shape != Shape.POSITIVE


def mass_squared(p: Floats, legs: Sequence[int]) -> Floats:
    v = p[:, legs].sum(axis=1)
    return v[:, 0] ** 2 - (v[:, 1:] ** 2).sum(axis=1)


def component(legs: Sequence[int], k: int) -> Callable[[Floats], Floats]:
    return lambda p: p[:, legs, k].sum(axis=1)


def lost_jet(
    name: str, leg: int, typical_pt: float, partner: int | None
) -> tuple[Variable, Variable, Variable]:
    """Its η, φ and pT."""

    def pt(p: Floats) -> Floats:
        return np.hypot(p[:, leg, 1], p[:, leg, 2])

    def eta(p: Floats) -> Floats:
        return np.arcsinh(p[:, leg, 3] / pt(p))

    def phi(p: Floats) -> Floats:
        return np.arctan2(p[:, leg, 2], p[:, leg, 1])

    return (
        Variable(f"η({name})", Shape.LINEAR, width=2.0, read=eta),
        Variable(f"φ({name})", Shape.BOUNDED, width=math.pi, beside=partner, read=phi),
        Variable(f"pT({name})", Shape.POSITIVE, typical_pt, 0.95, read=pt),
    )


# Takes a logistic distribution of unit variance to a flat one.
LOGISTIC_SLOPE = math.pi / math.sqrt(3)
# With these, one point in sixty lies over a hundred widths above a resonance.
_UPPER_TAIL, _LOWER_TAIL = 1.2, 0.3
# A daughter's z grows by this factor times (t - start)². One point in fourteen then has its W
# between 95 GeV and the top's mass, where an event that fits badly can have all of its weight.
_SHELF, _SHELF_START, _SHELF_END = 54.0, 0.9, 2.4
# With this, t = 3 stands for an energy seven widths above the centre. The lower tail is for a
# parton that shares its jet with another.
_SKEW, _LOWER_SKEW = 1.0, 0.4


@kernel
def values_at(
    t: Floats, assignment: Ints, shapes: Ints, centre: Floats, width: Floats, jacobian: Floats
) -> Floats:
    """The variables at coordinates `t`, for each pack's assignment; `jacobian` takes up dx/dt.

    The flat variables are left for the caller to fill in.
    """
    x = np.empty((len(t), len(shapes), LANES))
    for i in range(len(t)):
        a, product, column = assignment[i], get(jacobian, (i, 0)), 0
        for k in range(len(shapes)):
            if shapes[k] >= Shape.CENTRE.value:
                known = centre[a, k] if shapes[k] == Shape.CENTRE.value else width[a, k]
                put(x, (i, k, 0), lanes(known))
                continue
            offset, slope = lanes(0.0), lanes(math.pi if shapes[k] == Shape.POLE.value else 1.0)
            if shapes[k] < Shape.POLE.value:
                offset, slope = _stretched(
                    get(t, (i, column, 0)), shapes[k], centre[a, k], width[a, k]
                )
                column += 1
            put(x, (i, k, 0), centre[a, k] + width[a, k] * offset)
            product = product * width[a, k] * slope
        put(jacobian, (i, 0), product)
    return x


@inlined
def fat_tailed(t: Lanes, upper: float) -> tuple[Lanes, Lanes]:
    """πt/2, but growing faster below t = -1 and above `upper`, and its derivative."""
    above, below = clip(t - upper, 0.0, 1e3), clip(-1.0 - t, 0.0, 1e3)
    value = math.pi / 2 * t + _UPPER_TAIL * above * above - _LOWER_TAIL * below * below
    return value, math.pi / 2 + 2 * _UPPER_TAIL * above + 2 * _LOWER_TAIL * below


@inlined
def skewed(t: Lanes) -> tuple[Lanes, Lanes]:
    """t, but growing faster above 1 and below -1.5, and its derivative."""
    above, below = clip(t - 1.0, 0.0, 1e3), clip(-1.5 - t, 0.0, 1e3)
    up, down = _SKEW * above, _LOWER_SKEW * below
    return t + up * above - down * below, 1.0 + 2.0 * (up + down)


@inlined
def _stretched(t: Lanes, shape: int, centre: float, width: float) -> tuple[Lanes, Lanes]:
    """(x - centre) / width, and its derivative."""
    if shape == Shape.LINEAR.value:
        return t, lanes(1.0)
    if shape == Shape.SKEWED.value:
        return skewed(t)
    if shape in (Shape.PEAK.value, Shape.RESONANCE.value, Shape.DAUGHTER.value):
        exponent, slope, shelf = math.pi / 2 * t, lanes(math.pi / 2), lanes(0.0)
        if shape == Shape.RESONANCE.value:
            exponent, slope = fat_tailed(t, 1.0)
        elif shape == Shape.DAUGHTER.value:
            exponent, slope = fat_tailed(t, _SHELF_END)
            shelf = clip(t - _SHELF_START, 0.0, 1e3)
        rising = exp(exponent)
        falling = 1.0 / rising
        z = 0.5 * (rising - falling) + _SHELF * shelf * shelf
        return z, 0.5 * slope * (rising + falling) + 2 * _SHELF * shelf
    if shape == Shape.POSITIVE.value:
        rising = exp(width * t)
        return centre / width * (rising - 1.0), centre * rising
    u = 1.0 / (1.0 + exp(-LOGISTIC_SLOPE * t))
    return 2.0 * u - 1.0, 2 * LOGISTIC_SLOPE * u * (1.0 - u)


def plain_shapes(shapes: Ints) -> Ints:
    """With every resonance as the paper has it: a variable, shaped as a Breit-Wigner."""
    return np.where(shapes >= Shape.RESONANCE, Shape.PEAK, shapes)


def from_unit_cube(u: Floats, shapes: Ints) -> Floats:
    """Coordinates by the inverse cumulative Breit-Wigner for peaks, and Gaussian for the rest."""
    return np.where(shapes == Shape.PEAK, np.log(np.tan(np.pi / 2 * u)) * 2 / np.pi, ndtri(u))
