"""The variables of a mapping, each a function of a coordinate of about zero mean and unit spread."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hepeff._jit import Floats, Ints, kernel


class Shape(IntEnum):
    """How a variable follows from its coordinate t."""

    LINEAR = 0  # centre + width t
    PEAK = 1  # centre + width sinh(πt/2): turns a Breit-Wigner into a bell of unit variance
    POSITIVE = 2  # centre exp(width t)
    BOUNDED = 3  # within centre ± width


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
    """The variables at coordinates `t` (points, dimensions); multiplies `jacobian` by dx/dt."""
    x = np.empty_like(t)
    for i in range(len(t)):
        a, product = assignment[i], jacobian[i]
        for k in range(len(shapes)):
            middle, size = centre[a, k], width[a, k]
            if shapes[k] == Shape.LINEAR.value:
                x[i, k] = middle + size * t[i, k]
                product *= size
            elif shapes[k] == Shape.PEAK.value:
                rising = math.exp(math.pi / 2 * t[i, k])
                x[i, k] = middle + size * (rising - 1 / rising) / 2
                product *= size * math.pi / 4 * (rising + 1 / rising)
            elif shapes[k] == Shape.POSITIVE.value:
                x[i, k] = middle * math.exp(size * t[i, k])
                product *= size * x[i, k]
            else:
                u = 1 / (1 + math.exp(-LOGISTIC_SLOPE * t[i, k]))
                x[i, k] = middle + size * (2 * u - 1)
                product *= 2 * size * LOGISTIC_SLOPE * u * (1 - u)
        jacobian[i] = product
    return x


def from_unit_cube(u: Floats, shapes: Ints) -> Floats:
    """Coordinates by the inverse cumulative Breit-Wigner for masses, and Gaussian for the rest."""
    from scipy.special import ndtri

    return np.where(shapes == Shape.PEAK, np.log(np.tan(np.pi / 2 * u)) * 2 / np.pi, ndtri(u))
