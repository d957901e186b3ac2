"""Steps with two channels, for integrands that peak both on and off a resonance's pole.

This is multichannel sampling with a partition of unity. The integrand is split into parts α₁ + α₂
= 1, each with one peak. A flat random number chooses channel c with a chance P_c that is close to
its share, and the Jacobian takes up α_c / P_c. Both channels use the same coordinates, and put
their peak near 0 with a spread of about 1, so one proposal serves both. A poor P_c costs time but
no accuracy. Throughout, z = (s - m²) / mΓ is a resonance's distance from its pole.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, clip, exp
from hepeff._lanes.primitives import Lanes, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.steps import momentum_at, multiply
from hepeff.mem.phasespace.variables import skewed
from hepeff.mem.phasespace.vectors import (
    add,
    dot,
    dot3,
    load,
    on_shell,
    scaled,
    store,
    total,
    transverse,
    vector,
)

# Bounds on the chance of the pole's channel. They limit the weights where the transfer function's
# tails are unlike those of the curve that estimates the share.
_LEAST_ON_POLE, _MOST_ON_POLE = 0.125, 0.95
# The squared mass is nearly linear in the pulls: so many steps reach the pole from 30% away.
_NEWTON_STEPS = 5


class Pole(NamedTuple):
    """m² and mΓ of a resonance, in GeV²."""

    centre: float
    width: float


@dataclass(frozen=True)
class PoleOrMeasured:
    """The energy of a measured `leg` that makes a resonance with the `others`.

    Variables: a coordinate t, a flat number, and the centre and width of the measured energy. With
    Z half the resolution of z, the Breit-Wigner splits as

        1 / (1 + z²) = Z² / ((1 + z²) (1 + z² + Z²)) + 1 / (1 + z² + Z²).

    The first part is sampled as z = sinh(πt/2). The second is smooth within the resolution, and is
    sampled as E = centre + width skewed(t). If the resonance `is_narrow`, the first part is
    integrated by hand at z = 0, and t gets a normal density.
    """

    column: int
    leg: int
    mass: float
    others: Ints
    pole: Pole
    is_narrow: bool

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        leg = self.leg, self.mass, self.others
        _pole_or_measured(p, jacobian, x, self.column, *leg, *self.pole, self.is_narrow)


@inlined
def _chance_of_pole(z: Lanes, half: Lanes) -> Lanes:
    """About the first part's share, if the measured energy gives this z and Z is `half`.

    The transfer function is taken as (1 + pull²/16)⁻⁸, a Gaussian with fatter tails.
    """
    square = half * half
    density = square / (square + z * z * (1 / 64))
    for _ in range(3):
        density = density * density
    on_pole = math.sqrt(math.pi / 8) * density * half * (1.0 + 2.0 * square + z * z)
    return clip(on_pole / (on_pole + 2.0 + half + square), _LEAST_ON_POLE, _MOST_ON_POLE)


@inlined
def _near_pole(t: Lanes, square: Lanes, is_narrow: bool) -> tuple[Lanes, Lanes]:
    """z in the pole's channel, and Z² dz/dt or what stands for it on the pole; Z² is `square`."""
    if is_narrow:
        part = 1.0 + square - sqrt(1.0 + square)
        return lanes(0.0), math.sqrt(math.pi / 2) * exp(-0.5 * t * t) * part
    rising = exp(math.pi / 2 * t)
    falling = 1.0 / rising
    return 0.5 * (rising - falling), math.pi / 4 * (rising + falling) * square


@kernel
def _pole_or_measured(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    leg: int,
    mass: float,
    others: Ints,
    pole: float,
    unit: float,
    is_narrow: bool,
) -> None:
    for i in range(len(p)):
        t, mark = get(x, (i, column, 0)), get(x, (i, column + 1, 0))
        centre, width = get(x, (i, column + 2, 0)), get(x, (i, column + 3, 0))
        rest, seen = total(p, i, others), load(p, i, leg)
        inverse = 1.0 / sqrt(dot3(seen, seen))
        # s - m² = offset + 2 (rest₀ E - along p)
        along, offset = dot3(rest, seen) * inverse, dot(rest, rest) + (mass * mass - pole)
        slope = (rest[0] - along) * (2 / unit)
        half = 0.5 * slope * width
        chance = _chance_of_pole(offset * (1 / unit) + slope * centre, half)
        on_pole, square = chance - mark, half * half

        z, stretch = _near_pole(t, square, is_narrow)
        pull, pull_slope = skewed(t)
        product, energy = 0.5 * (unit * z - offset), centre + width * pull
        across = rest[0] * rest[0] - along * along
        root = sqrt(
            if_positive(
                on_pole, product * product - across * (mass * mass), energy * energy - mass * mass
            )
        )
        momentum = if_positive(on_pole, momentum_at(product, rest[0], along, root, mass), root)
        energy = if_positive(on_pole, (product + along * momentum) / rest[0], energy)
        size = momentum * inverse
        store(p, i, leg, (energy, size * seen[1], size * seen[2], size * seen[3]))

        z = (offset + 2.0 * (rest[0] * energy - along * momentum)) * (1 / unit)
        above = if_positive(
            on_pole, 0.5 * unit * stretch * momentum, width * pull_slope * (1.0 + z * z)
        )
        below = if_positive(on_pole, chance * (rest[0] * momentum - along * energy), 1.0 - chance)
        factor = 0.5 * size * transverse(seen) * above / (below * (1.0 + z * z + square))
        multiply(jacobian, i, factor, both(if_positive(on_pole, product, energy), momentum))


@dataclass(frozen=True)
class SharedShift:
    """The energies of leptons or photons, the `legs`, that make a resonance with the `others`.

    Variables: a flat number, and for each leg a pull and the resolution of its energy. The channels
    are those of `PoleOrMeasured`. Its coordinate t is here the component of the pulls along which
    the mass changes fastest, and the pole's channel moves all energies that way, as a constrained
    fit does. So it does not matter how soft one of the legs is.
    """

    column: int
    legs: Ints
    masses: Floats
    others: Ints
    pole: Pole
    is_narrow: bool

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        legs = self.legs, self.masses, self.others
        _shift_together(p, jacobian, x, self.column, *legs, *self.pole, self.is_narrow)


@kernel
def _shift_together(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    legs: Ints,
    masses: Floats,
    others: Ints,
    pole: float,
    unit: float,
    is_narrow: bool,
) -> None:
    # Each leg's momentum is start + step × shift.
    start, step = np.empty((len(legs), LANES)), np.empty((len(legs), LANES))
    directions = np.empty((1, len(legs), 4, LANES))
    for i in range(len(p)):
        rest = total(p, i, others)
        whole, volume = add(rest, total(p, i, legs), 1.0), lanes(1.0)
        norm = t = lanes(0.0)
        for k in range(len(legs)):
            pull, width = get(x, (i, column + 1 + 2 * k, 0)), get(x, (i, column + 2 + 2 * k, 0))
            seen = load(p, i, legs[k])
            size = sqrt(dot3(seen, seen))
            store(directions, 0, k, scaled(seen, 1.0 / size))
            gradient = 2.0 * width * dot(whole, seen) / size
            put(start, (k, 0), size + width * pull)
            put(step, (k, 0), width * gradient)
            norm, t, volume = norm + gradient * gradient, t + gradient * pull, volume * width
        norm = sqrt(norm)
        t, half = t / norm, norm * (0.5 / unit)
        chance = _chance_of_pole((dot(whole, whole) - pole) * (1 / unit), half)
        on_pole = chance - get(x, (i, column, 0))
        (z, stretch), shift, slope = _near_pole(t, half * half, is_narrow), lanes(0.0), lanes(1.0)
        for _ in range(_NEWTON_STEPS):
            whole, change = rest, vector(0.0, 0.0, 0.0, 0.0)
            for k in range(len(legs)):
                direction, own = load(directions, 0, k), get(step, (k, 0))
                size = get(start, (k, 0)) + own * shift
                leg = on_shell(scaled(direction, size), masses[legs[k]])
                store(p, i, legs[k], leg)
                velocity = size / leg[0], direction[1], direction[2], direction[3]
                whole, change = add(whole, leg, 1.0), add(change, velocity, own)
            slope = 2.0 * dot(whole, change)
            shift -= if_positive(on_pole, (dot(whole, whole) - pole - unit * z) / slope, 0.0)
        for k in range(len(legs)):
            leg = load(p, i, legs[k])
            size = dot3(leg, load(directions, 0, k))
            multiply(jacobian, i, 0.5 * transverse(leg) * size / leg[0], size)
        z = (dot(whole, whole) - pole) * (1 / unit)
        above = if_positive(on_pole, unit * stretch * norm, 1.0 + z * z)
        below = if_positive(on_pole, chance * slope, 1.0 - chance) * (1.0 + z * z + half * half)
        multiply(jacobian, i, volume * above / below, below)
