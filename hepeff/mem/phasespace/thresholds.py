"""Resonance masses that thresholds keep from their poles.

The channels work as in `channels`, and z = (s - m²) / mΓ.
"""

from dataclasses import dataclass

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.functions import both, clip, exp
from hepeff._lanes.primitives import Lanes, any_positive, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.channels import Pole
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.variables import fat_tailed
from hepeff.mem.phasespace.vectors import add, dot, total

# The chance of drawing the outer mass first, just past the endpoint. It is about the share of the
# W in the off-shell weight of a top decay, and it falls to 0 with the room that is left for the W.
_OUTER_FIRST = 0.35
# Far above the pole, the median mass lies this many times the threshold's z above the threshold.
# A plain Breit-Wigner would give 1, but a decay's matrix element grows from the threshold on.
_GROWTH = 2.0
# There the luminosity also cuts the tail off, so the spread of ln z shrinks by this fraction.
_NARROWING = 0.4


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
    exponent, slope = fat_tailed(t, 1.0)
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
