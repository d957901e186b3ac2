"""Steps that place an unseen particle on a circle, with a Jacobian that has no spikes.

Two resonance masses confine a particle to two planes, p·u = a and p·v = b. These cut its mass shell
in a circle, whose shadow in the transverse plane is the ellipse of Betchart, Demina and Harel
(arXiv:1305.1878). With φ the angle on it,

    d³p / 2E = da db dφ / (2 √((u·v)² - u² v²)),

whatever φ is. The blocks instead fix φ through the total transverse momentum, and their Jacobians
diverge where two solutions merge, which gives the integral an infinite variance.
"""

import math
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, cos_and_sin
from hepeff._lanes.primitives import Lanes, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.vectors import Vector, add, dot, load, scaled, store, total, vector

# So many evenly spaced angles are tried on each neutrino's circle. Those of a typical top quark
# are then about one resolution of the missing momentum apart.
_ANGLES = 12
_COS, _SIN = (
    np.cos(np.arange(_ANGLES) * math.tau / _ANGLES),
    np.sin(np.arange(_ANGLES) * math.tau / _ANGLES),
)
# A parton is likely to be lost below this pT in GeV, or beyond this |pz| / pT, which is |η| = 2.4.
# Elsewhere it still merges with another jet about so often.
_SOFT, _FORWARD, _MERGED = 28.0, 5.5, 0.05


@inlined
def _circle(
    p: Floats, i: int, inner: Ints, outer: Ints, mass: float, x: Floats, column: int
) -> tuple[Vector, Vector, Vector, Lanes]:
    """The centre, two radii at right angles, and d³p/2E over the three variables; or 0 for that.

    The variables are the particle's squared mass with the legs `inner`, its squared mass with the
    legs `outer`, and the share of a turn at which the first radius points. Without `outer` legs,
    the second is its energy in the frame that moves along the beam with `inner`.
    """
    u, b = total(p, i, inner), get(x, (i, column + 1, 0))
    a = 0.5 * (get(x, (i, column, 0)) - dot(u, u) - mass * mass)
    if outer[0] >= 0:
        v = total(p, i, outer)
        b, slopes = 0.5 * (b - dot(v, v) - mass * mass), 0.25
    else:
        v, slopes = scaled(vector(u[0], 0.0, 0.0, u[3]), 1.0 / sqrt(u[0] * u[0] - u[3] * u[3])), 0.5
    uu, uv, vv = dot(u, u), dot(u, v), dot(v, v)
    inverse = 1.0 / (uv * uv - uu * vv)
    # These have a product of 1 with one of u and v, and of 0 with the other.
    by_u, by_v = (
        add(scaled(v, uv * inverse), u, -vv * inverse),
        add(scaled(u, uv * inverse), v, -uu * inverse),
    )
    centre = add(scaled(by_u, a), by_v, b)
    radius_squared = dot(centre, centre) - mass * mass
    # Any direction serves that does not lie in the plane of u and v.
    first = vector(0.0, 0.36, 0.48, 0.8)
    first = add(add(first, by_u, -dot(first, u)), by_v, -dot(first, v))
    first = scaled(first, sqrt(-radius_squared / dot(first, first)))
    second = scaled(_perpendicular(u, v, first), sqrt(inverse))
    cos, sin = cos_and_sin(math.tau * get(x, (i, column + 2, 0)))
    measure = if_positive(both(radius_squared, centre[0]), math.pi * slopes * sqrt(inverse), 0.0)
    return (
        centre,
        add(scaled(first, cos), second, sin),
        add(scaled(second, cos), first, -sin),
        measure,
    )


@inlined
def _perpendicular(a: Vector, b: Vector, c: Vector) -> Vector:
    """ε^μνρσ a_ν b_ρ c_σ, up to its sign."""
    tx, ty, tz = a[0] * b[1] - a[1] * b[0], a[0] * b[2] - a[2] * b[0], a[0] * b[3] - a[3] * b[0]
    yz, zx, xy = a[2] * b[3] - a[3] * b[2], a[3] * b[1] - a[1] * b[3], a[1] * b[2] - a[2] * b[1]
    return (
        yz * c[1] + zx * c[2] + xy * c[3],
        yz * c[0] + ty * c[3] - tz * c[2],
        zx * c[0] + tz * c[1] - tx * c[3],
        xy * c[0] + tx * c[2] - ty * c[1],
    )


@dataclass(frozen=True)
class OnCircle:
    """A lost jet, or a neutrino that does not fit the missing momentum.

    Variables: those of `_circle`. The lists of legs end in -1. With the column of a flat number as
    `choice`, one of `_ANGLES` angles is drawn by a rough chance that a jet there would be lost.
    """

    column: int
    leg: int
    mass: float
    inner: Ints
    outer: Ints
    choice: int = -1

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        leg = self.leg, self.mass, self.inner, self.outer
        _place_one(p, jacobian, x, self.column, self.choice, *leg)


@inlined
def _escapes(jet: Vector) -> Lanes:
    """A smooth step at a typical cut in pT, another in η, and a floor for jets that merge."""
    pt_squared = jet[1] * jet[1] + jet[2] * jet[2]
    soft, forward = pt_squared * (1 / _SOFT**2), pt_squared * _FORWARD**2 / (jet[3] * jet[3])
    soft, forward = 1.0 + soft * soft, 1.0 + forward * forward
    return _MERGED + (soft + forward) / (soft * forward)


@kernel
def _place_one(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    choice: int,
    leg: int,
    mass: float,
    inner: Ints,
    outer: Ints,
) -> None:
    tried, chance = np.empty((1, _ANGLES, 4, LANES)), np.empty((_ANGLES, LANES))
    for i in range(len(p)):
        centre, along, across, measure = _circle(p, i, inner, outer, mass, x, column)
        chosen = add(centre, along, 1.0)
        if choice >= 0:
            whole = lanes(0.0)
            for k in range(_ANGLES):
                jet = add(add(centre, along, _COS[k]), across, _SIN[k])
                store(tried, 0, k, jet)
                put(chance, (k, 0), _escapes(jet))
                whole += get(chance, (k, 0))
            chosen, own, _ = _choose(tried, 0, chance, get(x, (i, choice, 0)) * whole)
            measure = measure * (1 / _ANGLES) * whole / own
        store(p, i, leg, chosen)
        multiply(jacobian, i, measure, measure)


@dataclass(frozen=True)
class NeutrinosOnCircles:
    """One or two neutrinos. Variables: those of `_circle` for each, a number from 0 to 1, and the
    event's resolution of the missing momentum.

    That number chooses among `_ANGLES` angles on each circle, in proportion to how well they fit
    the missing momentum: resampled importance sampling (Talbot, Cline and Egbert, 2005). On entry
    the last neutrino is the carrier of `expected_of_neutrinos`. `inner` and `outer` have a row of
    legs for each neutrino, padded with -1.
    """

    column: int
    legs: Ints
    inner: Ints
    outer: Ints
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        sets = self.legs, self.inner, self.outer, self.others
        _place_neutrinos(p, jacobian, x, self.column, *sets)


@inlined
def expected_of_neutrinos(p: Floats, i: int, carrier: int, others: Ints) -> Vector:
    """The sum of their (px, py) that fits the missing momentum best, once the `others` are placed.

    The missing momentum takes up only a share 1 - r of what the jets have missed of their partons.
    The `carrier` holds r in place of its energy, and as (px, py) the missing momentum plus 1 - r
    times the measured sum of the `others`.
    """
    given = load(p, i, carrier)
    return add(given, scaled(total(p, i, others), 1.0 - given[0]), -1.0)


@inlined
def _fit(tried: Floats, first: Vector, k: int, scale: Lanes) -> Lanes:
    """About exp(-χ²/2) with the last neutrino at angle k, but with a real detector's long tails."""
    dx, dy = first[1] + get(tried, (1, k, 1, 0)), first[2] + get(tried, (1, k, 2, 0))
    value = 1.0 / (1.0 + scale * (dx * dx + dy * dy))
    return (value * value) * (value * value)


@inlined
def _choose(tried: Floats, n: int, chance: Floats, mark: Lanes) -> tuple[Vector, Lanes, Lanes]:
    """The angle at which the running sum of `chance` passes `mark`: its momentum and its chance,
    and how far into that the mark lies."""
    chosen, own, rest = load(tried, n, 0), get(chance, (0, 0)), mark
    for k in range(1, _ANGLES):
        mark, other = mark - get(chance, (k - 1, 0)), load(tried, n, k)
        chosen = (
            if_positive(mark, other[0], chosen[0]),
            if_positive(mark, other[1], chosen[1]),
            if_positive(mark, other[2], chosen[2]),
            if_positive(mark, other[3], chosen[3]),
        )
        own, rest = if_positive(mark, get(chance, (k, 0)), own), if_positive(mark, mark, rest)
    return chosen, own, rest


@kernel
def _place_neutrinos(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    legs: Ints,
    inner: Ints,
    outer: Ints,
    others: Ints,
) -> None:
    # The last neutrino's momenta at each angle are in row 1, and those of one before it in row 0.
    tried, chance = np.empty((2, _ANGLES, 4, LANES)), np.empty((_ANGLES, LANES))
    count = len(legs)
    for i in range(len(p)):
        resolution = get(x, (i, column + 3 * count + 1, 0))
        scale = 1.0 / (8.0 * resolution * resolution)
        excess = scaled(expected_of_neutrinos(p, i, legs[count - 1], others), -1.0)
        for n in range(count):
            centre, along, across, measure = _circle(
                p, i, inner[n], outer[n], 0.0, x, column + 3 * n
            )
            multiply(jacobian, i, measure * (1 / _ANGLES), measure)
            for k in range(_ANGLES):
                store(tried, n + 2 - count, k, add(add(centre, along, _COS[k]), across, _SIN[k]))
        mark, whole = get(x, (i, column + 3 * count, 0)), lanes(0.0)
        if count == 2:
            for j in range(_ANGLES):
                first, row = add(excess, load(tried, 0, j), 1.0), lanes(0.0)
                for k in range(_ANGLES):
                    row += _fit(tried, first, k, scale)
                put(chance, (j, 0), row)
                whole += row
            neutrino, _, mark = _choose(tried, 0, chance, mark * whole)
            store(p, i, legs[0], neutrino)
            excess = add(excess, neutrino, 1.0)
        row = lanes(0.0)
        for k in range(_ANGLES):
            put(chance, (k, 0), _fit(tried, excess, k, scale))
            row += get(chance, (k, 0))
        if count == 1:
            mark, whole = mark * row, row
        neutrino, own, _ = _choose(tried, 1, chance, mark)
        store(p, i, legs[count - 1], neutrino)
        multiply(jacobian, i, whole / own, own)
