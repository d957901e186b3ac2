"""The variables of a mapping, each a function of a coordinate of about zero mean and unit spread."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.lanes.core import LANES
from hepeff.mem.lanes.functions import exp
from hepeff.mem.lanes.primitives import Lanes, get, lanes, put


class Shape(IntEnum):
    """How a variable follows from its coordinate t."""

    LINEAR = 0  # centre + width t
    PEAK = 1  # centre + width sinh(πt/2): turns a Breit-Wigner into a bell of unit variance
    POSITIVE = 2  # centre exp(width t)
    BOUNDED = 3  # within centre ± width
    POLE = 4  # a peak so narrow that it is integrated by hand; it has no coordinate


class Variable(NamedTuple):
    """An integration variable. The event sets `centre` and `width` where `leg` or `axis` is set."""

    name: str
    shape: Shape
    centre: float = 0.0
    width: float = 1.0
    leg: int | None = None  # the energy of this leg's jet
    axis: int | None = None  # this component of the total transverse momentum


# Takes a logistic distribution of unit variance to a flat one.
LOGISTIC_SLOPE = math.pi / math.sqrt(3)


@kernel
def values_at(
    t: Floats, assignment: Ints, shapes: Ints, centre: Floats, width: Floats, jacobian: Floats
) -> Floats:
    """The variables at coordinates `t`, given each pack's assignment; multiplies `jacobian` by dx/dt."""
    x = np.empty((len(t), len(shapes), LANES))
    for i in range(len(t)):
        a, product, column = assignment[i], get(jacobian, (i, 0)), 0
        for k in range(len(shapes)):
            offset, slope = lanes(0.0), lanes(math.pi)
            if shapes[k] != Shape.POLE.value:
                offset, slope = _stretched(
                    get(t, (i, column, 0)), shapes[k], centre[a, k], width[a, k]
                )
                column += 1
            put(x, (i, k, 0), centre[a, k] + width[a, k] * offset)
            product = product * width[a, k] * slope
        put(jacobian, (i, 0), product)
    return x


@inlined
def _stretched(t: Lanes, shape: int, centre: float, width: float) -> tuple[Lanes, Lanes]:
    """(x - centre) / width, and its derivative."""
    if shape == Shape.LINEAR.value:
        return t, lanes(1.0)
    if shape == Shape.PEAK.value:
        rising = exp(math.pi / 2 * t)
        falling = 1.0 / rising
        return 0.5 * (rising - falling), math.pi / 4 * (rising + falling)
    if shape == Shape.POSITIVE.value:
        rising = exp(width * t)
        return centre / width * (rising - 1.0), centre * rising
    u = 1.0 / (1.0 + exp(-LOGISTIC_SLOPE * t))
    return 2.0 * u - 1.0, 2 * LOGISTIC_SLOPE * u * (1.0 - u)


def from_unit_cube(u: Floats, shapes: Ints) -> Floats:
    """Coordinates by the inverse cumulative Breit-Wigner for masses, and Gaussian for the rest."""
    return np.where(shapes == Shape.PEAK, np.log(np.tan(np.pi / 2 * u)) * 2 / np.pi, ndtri(u))
