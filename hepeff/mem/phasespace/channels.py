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

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.functions import both, clip, exp
from hepeff._lanes.primitives import Lanes, any_positive, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.variables import fat_tailed
from hepeff.mem.phasespace.vectors import add, dot, dot3, load, store, total, transverse

# Bounds on the chance of the pole's channel. They limit the weights where the transfer function's
# tails are unlike those of the bell that estimates the share.
_LEAST_ON_POLE, _MOST_ON_POLE = 0.125, 0.95
# The chance of drawing the outer mass first, just past the endpoint. It is about the share of the
# W in the off-shell weight of a top decay, and it falls to 0 with the room that is left for the W.
_OUTER_FIRST = 0.35
# Far above the pole, the median mass lies this many times the threshold's z above the threshold.
# A plain Breit-Wigner would give 1, but a decay's matrix element grows from the threshold on.
_GROWTH = 2.0
# There the luminosity also cuts the tail off, so the spread of ln z shrinks by this fraction.
_NARROWING = 0.4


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
    sampled as E = centre + width t. If the resonance `is_narrow`, the first part is integrated by
    hand at z = 0, and t gets a normal density.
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
    bell = square / (square + z * z * (1 / 64))
    for _ in range(3):
        bell = bell * bell
    on_pole = math.sqrt(math.pi / 8) * bell * half * (1.0 + 2.0 * square + z * z)
    return clip(on_pole / (on_pole + 2.0 + half + square), _LEAST_ON_POLE, _MOST_ON_POLE)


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

        if is_narrow:
            z, part = lanes(0.0), 1.0 - 1.0 / sqrt(1.0 + square)
            stretch = math.sqrt(math.pi / 2) * exp(-0.5 * t * t) * part * (1.0 + square)
        else:
            rising = exp(math.pi / 2 * t)
            falling = 1.0 / rising
            z, stretch = 0.5 * (rising - falling), math.pi / 4 * (rising + falling) * square
        product, energy = 0.5 * (unit * z - offset), centre + width * t
        across = rest[0] * rest[0] - along * along
        root = sqrt(
            if_positive(
                on_pole, product * product - across * (mass * mass), energy * energy - mass * mass
            )
        )
        across = 1.0 / across
        momentum = if_positive(on_pole, (product * along + rest[0] * root) * across, root)
        energy = if_positive(on_pole, (product * rest[0] + along * root) * across, energy)
        size = momentum * inverse
        store(p, i, leg, (energy, size * seen[1], size * seen[2], size * seen[3]))

        z = (offset + 2.0 * (rest[0] * energy - along * momentum)) * (1 / unit)
        above = if_positive(on_pole, 0.5 * unit * stretch * momentum, width * (1.0 + z * z))
        below = if_positive(on_pole, chance * (rest[0] * momentum - along * energy), 1.0 - chance)
        factor = 0.5 * size * transverse(seen) * above / (below * (1.0 + z * z + square))
        multiply(jacobian, i, factor, both(if_positive(on_pole, product, energy), momentum))


@dataclass(frozen=True)
class NestedMasses:
    """The squared masses of an unseen particle with the legs `inner` and with the legs `outer`.

    They have a threshold, s_outer > slope × s_inner + offset, which for a top quark is about
    s_t > s_W + m²(lepton, b). The variables at `column` are the z of the mass that is drawn first,
    and a coordinate for the other, which follows a Breit-Wigner that is cut off at the threshold.
    The step replaces them by s_inner and s_outer, for the circle or block that comes after it.

    The inner mass is drawn first, unless the threshold keeps the two from both being on their
    poles. The flat number at `choice` may then draw the outer mass first, and the inner one below
    its pole. Each channel takes the points in which its first mass is the nearer to its pole.
    """

    column: int
    choice: int
    mass: float
    inner: Ints
    outer: Ints
    poles: tuple[Pole, Pole]

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        legs, poles = (self.mass, self.inner, self.outer), (*self.poles[0], *self.poles[1])
        _nested_masses(p, jacobian, x, self.column, self.choice, *legs, *poles)


@inlined
def _above(threshold: Lanes, t: Lanes, growth: Lanes) -> tuple[Lanes, Lanes]:
    """z and dz/dt, where e^asinh(z) starts at the threshold's value and grows exponentially."""
    start = threshold + sqrt(1.0 + threshold * threshold)
    exponent, slope = fat_tailed(t)
    spread = 1.0 - _NARROWING * clip(0.25 * threshold, 0.0, 1.0)
    gain = (1.0 + growth * start) * exp(spread * exponent)
    rising = start + gain
    falling = 1.0 / rising
    return 0.5 * (rising - falling), 0.5 * (1.0 + falling * falling) * gain * spread * slope


@kernel
def _nested_masses(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    choice: int,
    mass: float,
    inner: Ints,
    outer: Ints,
    inner_pole: float,
    inner_unit: float,
    outer_pole: float,
    outer_unit: float,
) -> None:
    for i in range(len(p)):
        first, t = get(x, (i, column, 0)), get(x, (i, column + 1, 0))
        u = total(p, i, inner)
        d = add(total(p, i, outer), u, -1.0)
        # The particle q has q·d ≥ (q·u) d² / (2 u·d), which is reached if q and u are massless.
        tilt = dot(d, d) / (4.0 * dot(u, d))
        lowest = inner_pole + dot(d, d) + 2.0 * dot(u, d)
        lowest += tilt * (inner_pole - dot(u, u) - mass * mass)
        # The threshold is z_outer > gap + ratio × z_inner.
        gap, ratio = (
            (lowest - outer_pole) * (1 / outer_unit),
            (1.0 + tilt) * inner_unit / outer_unit,
        )
        chance = both(gap, _OUTER_FIRST * (1.0 - gap * (outer_unit / inner_pole)))
        if any_positive(chance):
            chance = both(chance, chance)
            swap = chance - get(x, (i, choice, 0))
            threshold = if_positive(swap, (gap - first) / ratio, gap + ratio * first)
            second, factor = _above(threshold, t, if_positive(swap, lanes(0.5), _GROWTH))
            z_inner, z_outer = if_positive(swap, -second, first), if_positive(swap, first, second)
            whole = chance * z_inner * z_inner + (1.0 - chance) * z_outer * z_outer
            factor = factor * (1.0 + second * second) / (1.0 + whole)
        else:
            z_inner, (z_outer, factor) = first, _above(gap + ratio * first, t, lanes(_GROWTH))
        put(x, (i, column, 0), inner_pole + inner_unit * z_inner)
        put(x, (i, column + 1, 0), outer_pole + outer_unit * z_outer)
        multiply(jacobian, i, inner_unit * outer_unit * factor, factor)
