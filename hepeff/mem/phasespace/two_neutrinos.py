"""The blocks that solve for two neutrinos."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, cos_and_sin
from hepeff._lanes.primitives import Lanes, fabs, floor, get, if_positive, lanes, sqrt
from hepeff.mem.phasespace.blocks import UNIT, Solutions, append, filled, room
from hepeff.mem.phasespace.conics import (
    Conic,
    crossing,
    determinant,
    discriminant,
    intersect,
    light_cone,
)
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.vectors import (
    Vector,
    add,
    boosted,
    dot,
    dot3,
    load,
    on_shell,
    per_momentum,
    scaled,
    store,
    total,
    vector,
)

# A fold that lies so many cells away leaves a cell as it is.
_FAR = 1e8
# The size of a cell, in widths of its variable. A point moves by up to a quarter of that, so
# larger cells would smooth more of the fold, but blur the Breit-Wigner.
CELL = 1.5


@dataclass(frozen=True)
class TwoChains:
    """Variables: for each neutrino, its squared masses with `inner` and with `outer`.

    Where `outer` is empty, the second variable is the neutrino's pz in the frame that moves along
    the beam with `inner`, which covers the ground of block F.

    With the column of a flat number as `choice`, only one of the solutions is taken, in place. Its
    chance is in proportion to its Jacobian over ŝ³E, which is about how the flux, the partons'
    luminosity and the amplitude fall. The decays' amplitudes are the same for all solutions.
    The last variable is then also `_unfolded`, in cells of the size `cell`.
    """

    letter: ClassVar[str] = "D"
    column: int
    neutrinos: tuple[int, int]
    inner: tuple[Ints, Ints]
    outer: tuple[Ints, Ints]
    choice: int | None = None
    cell: float = 1.0

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        legs = *self.neutrinos, *self.inner, *self.outer
        if self.choice is None:
            return _block_d(p, jacobian, x, self.column, *legs)
        _one_of_block_d(p, jacobian, x, self.column, self.choice, self.cell, *legs)
        return Solutions(p, jacobian, np.arange(len(p)))


@inlined
def _on_two_planes(
    p: Floats, i: int, inner: Ints, outer: Ints, x: Floats, column: int
) -> tuple[Vector, Vector, Vector, Vector, Lanes]:
    """A neutrino at pT = 0; its change per unit of px, of py and of the second variable; and
    dE dpz / d(variables)."""
    u, on_v = total(p, i, inner), get(x, (i, column + 1, 0))
    on_u = 0.5 * (get(x, (i, column, 0)) - dot(u, u))
    if len(outer):
        v = total(p, i, outer)
        v, on_v, measure = add(v, u, -1.0), 0.5 * (on_v - dot(v, v)) - on_u, 0.25
    else:
        v = scaled(vector(u[3], 0.0, 0.0, u[0]), -1.0 / sqrt(u[0] * u[0] - u[3] * u[3]))
        measure = 0.5
    # At equal rapidities the planes do not fix E and pz. Tilting one only redefines a variable.
    too_close = 1e-4 * u[0] * fabs(v[0]) - fabs(u[3] * v[0] - u[0] * v[3])
    v_z = if_positive(too_close, v[3] + 2e-4 * v[0], v[3])
    inverse = 1.0 / (u[3] * v[0] - u[0] * v_z)
    by_u = scaled(vector(v_z, 0.0, 0.0, v[0]), -inverse)
    by_v = scaled(vector(u[3], 0.0, 0.0, u[0]), inverse)
    return (
        add(scaled(by_u, on_u), by_v, on_v),
        scaled(add(add(vector(0.0, 1.0, 0.0, 0.0), by_u, u[1]), by_v, v[1]), UNIT),
        scaled(add(add(vector(0.0, 0.0, 1.0, 0.0), by_u, u[2]), by_v, v[2]), UNIT),
        scaled(by_v, 2.0 * measure),
        measure * fabs(inverse),
    )


@inlined
def _second_planes(
    p: Floats, i: int, inner: Ints, outer: Ints, x: Floats, column: int, leg: int
) -> tuple[Vector, Vector, Vector, Vector, Lanes]:
    """As `_on_two_planes`, but from where this neutrino has all the pT that is left."""
    b, b_x, b_y, b_s, size = _on_two_planes(p, i, inner, outer, x, column)
    missing = scaled(load(p, i, leg), 1 / UNIT)
    return add(add(b, b_x, missing[1]), b_y, missing[2]), b_x, b_y, b_s, size


@inlined
def _unfolded(
    one: Conic, start: Vector, across: Vector, b_x: Vector, b_y: Vector, u: Lanes
) -> tuple[Lanes, Lanes]:
    """Move a place u in a cell, from 0 to 1, towards the nearest fold; return it and du'/du.

    Over the cell, the second neutrino's origin goes from `start` to `start` + `across`. At a fold
    u = r two solutions merge, and the Jacobian diverges as 1/√|u - r|, which has an infinite
    variance. Points with that same density cancel it. The estimate of r depends on the cell alone,
    so the map is one to one, and exact however poor the estimate is.
    """
    two = light_cone(scaled(start, -1.0), b_x, b_y)
    low = discriminant(one, two)
    rise = discriminant(one, light_cone(scaled(add(start, across, 1.0), -1.0), b_x, b_y)) - low
    # The secant's root, and one step of Newton's method on the parabola through the three values.
    r = -low / rise
    rest = discriminant(one, light_cone(scaled(add(start, across, r), -1.0), b_x, b_y))
    r -= rest * r * (r - 1.0) / (rise * r * (r - 1.0) + rest * (2.0 * r - 1.0))
    # A cell that begins below the threshold is only partly sampled, so it stays as it is.
    r = if_positive(both(determinant(two), _FAR - fabs(r)), r, _FAR)
    first, last = sqrt(fabs(r)), sqrt(fabs(1.0 - r))
    first, last = if_positive(r, -first, first), if_positive(1.0 - r, last, -last)
    root = first + u * (last - first)
    return r + root * fabs(root), 2.0 * fabs(root) * (last - first)


@kernel
def _one_of_block_d(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    choice: int,
    cell: float,
    first: int,
    second: int,
    inner_1: Ints,
    inner_2: Ints,
    outer_1: Ints,
    outer_2: Ints,
) -> None:
    found = np.empty((1, 4, 4, LANES))
    for i in range(len(p)):
        a, a_x, a_y, _, a_size = _on_two_planes(p, i, inner_1, outer_1, x, column)
        b, b_x, b_y, b_s, b_size = _second_planes(p, i, inner_2, outer_2, x, column + 2, second)
        one, across = light_cone(a, a_x, a_y), scaled(b_s, cell)
        place = get(x, (i, column + 3, 0)) * (1 / cell)
        b = add(b, across, floor(place) - place)
        place, stretch = _unfolded(one, b, across, b_x, b_y, place - floor(place))
        b = add(b, across, place)
        two = light_cone(scaled(b, -1.0), b_x, b_y)
        seen_e = seen_z = lanes(0.0)
        for leg in range(p.shape[1]):
            if leg not in (first, second):
                seen_e, seen_z = seen_e + get(p, (i, leg, 0, 0)), seen_z + get(p, (i, leg, 3, 0))
        whole, n = lanes(0.0), 0
        for px, py in intersect(one, two):
            nu_1, nu_2 = add(add(a, a_x, px), a_y, py), add(add(b, b_x, -px), b_y, -py)
            energy, pz = seen_e + nu_1[0] + nu_2[0], seen_z + nu_1[3] + nu_2[3]
            s = energy * energy - pz * pz
            cost = s * s * s * energy
            own = 1.0 / (cost * crossing(one, two, px, py))
            own = if_positive(both(both(nu_1[0], nu_2[0]), own), own, 0.0)
            store(found, 0, n, (own, px, py, cost))
            whole, n = whole + own, n + 1
        mark, (own, px, py, cost) = get(x, (i, choice, 0)) * whole, load(found, 0, 0)
        for n in range(1, 4):
            mark, (own, other_x, other_y, other) = mark - own, load(found, 0, n)
            px, py = if_positive(mark, other_x, px), if_positive(mark, other_y, py)
            cost = if_positive(mark, other, cost)
        nu_1, nu_2 = add(add(a, a_x, px), a_y, py), add(add(b, b_x, -px), b_y, -py)
        store(p, i, first, on_shell(nu_1, 0.0))
        store(p, i, second, on_shell(nu_2, 0.0))
        multiply(jacobian, i, a_size * b_size * UNIT**2 * stretch * whole * cost, whole)


@kernel
def _block_d(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    first: int,
    second: int,
    inner_1: Ints,
    inner_2: Ints,
    outer_1: Ints,
    outer_2: Ints,
) -> Solutions:
    out, n = room(p, 4), 0
    for i in range(len(p)):
        a, a_x, a_y, _, a_size = _on_two_planes(p, i, inner_1, outer_1, x, column)
        # The unknowns are the first neutrino's px and py; minus the second is linear in them too.
        b, b_x, b_y, _, b_size = _second_planes(p, i, inner_2, outer_2, x, column + 2, second)
        one, two = light_cone(a, a_x, a_y), light_cone(scaled(b, -1.0), b_x, b_y)
        for px, py in intersect(one, two):
            nu_1, nu_2 = add(add(a, a_x, px), a_y, py), add(add(b, b_x, -px), b_y, -py)
            factor = a_size * b_size * UNIT**2 / crossing(one, two, px, py)
            if append(p, jacobian, i, factor, both(nu_1[0], nu_2[0]), out, n):
                store(out.p, n, first, on_shell(nu_1, 0.0))
                store(out.p, n, second, on_shell(nu_2, 0.0))
                n += 1
    return filled(out, n)


@dataclass(frozen=True)
class CommonMother:
    """Two neutrinos whose summed four-momentum the second holds on entry, from `Leftover`.

    Variables: the squared masses of each neutrino with its `own` legs or, where it has none, the
    cosine and the azimuth of the decay in the rest frame of the pair.
    """

    letter: ClassVar[str] = "E"
    column: int
    neutrinos: tuple[int, int]
    own: tuple[Ints, Ints]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        return _block_e(p, jacobian, x, self.column, *self.neutrinos, *self.own)


@kernel
def _block_e(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    first: int,
    second: int,
    own_1: Ints,
    own_2: Ints,
) -> Solutions:
    out, n = room(p, 2), 0
    for i in range(len(p)):
        pair = load(p, i, second)
        mass, factor = sqrt(dot(pair, pair)), lanes(1 / 8)  # Two massless bodies give dΩ / 8.
        u, v = vector(0.0, 0.0, 0.0, 1.0), vector(0.0, 1.0, 0.0, 0.0)
        cos, last = get(x, (i, column, 0)), get(x, (i, column + 1, 0))
        if len(own_1):
            u = boosted(total(p, i, own_1), pair, mass, -1.0)
            size = sqrt(dot3(u, u))
            cos, factor = (u[0] - (cos - dot(u, u)) / mass) / size, factor / (mass * size)
        if len(own_2):
            v = boosted(total(p, i, own_2), pair, mass, -1.0)
        e_z, sin = per_momentum(u), sqrt(1.0 - cos * cos)
        e_x = per_momentum(add(v, e_z, -dot3(v, e_z)))
        e_y = vector(
            0.0,
            e_z[2] * e_x[3] - e_z[3] * e_x[2],
            e_z[3] * e_x[1] - e_z[1] * e_x[3],
            e_z[1] * e_x[2] - e_z[2] * e_x[1],
        )
        if len(own_2):
            reach = sin * dot3(v, e_x)
            cos_phi = ((last - dot(v, v)) / mass - v[0] - cos * dot3(v, e_z)) / reach
            sin_phi = sqrt(1.0 - cos_phi * cos_phi)
            factor = factor / (mass * reach * sin_phi)
        else:
            cos_phi, sin_phi = cos_and_sin(last)
        for root in range(2 if len(own_2) else 1):
            aim = add(
                add(scaled(e_z, cos), e_x, sin * cos_phi), e_y, (1.0 - 2 * root) * sin * sin_phi
            )
            nu = boosted(on_shell(scaled(aim, 0.5 * mass), 0.0), pair, mass, 1.0)
            if append(p, jacobian, i, factor, both(pair[0], nu[0]), out, n):
                store(out.p, n, first, on_shell(nu, 0.0))
                store(out.p, n, second, on_shell(add(pair, nu, -1.0), 0.0))
                n += 1
    return filled(out, n)
