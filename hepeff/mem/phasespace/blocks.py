"""The last step of a mapping: neutrinos from resonance masses, with all their solutions.

On entry the last neutrino holds the transverse momentum that `Balance` left over. The letters are
those of MadWeight's main blocks (Artoisenet, Lemaître, Maltoni, Mattelaer, arXiv:1007.3300).
A resonance of squared mass s with visible decay products V is the plane 2 ν·V = s - V².
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, cos_and_sin, exp
from hepeff._lanes.primitives import Lanes, any_positive, fabs, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.conics import crossing, intersect, light_cone, quadratic_roots
from hepeff.mem.phasespace.steps import multiply, place_jet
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
    transverse,
    vector,
)

# Conics are solved in this unit, in GeV, so that their coefficients are of one size.
_UNIT = 100.0


class Solutions(NamedTuple):
    """Points of phase space. `origin` is the pack of variables that gave each pack, in order."""

    p: Floats
    jacobian: Floats
    origin: Ints


class Block(Protocol):
    letter: ClassVar[str]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions: ...


@inlined
def _room(p: Floats, roots: int) -> Solutions:
    packs = roots * len(p)
    momenta = np.empty((packs, p.shape[1], 4, LANES))
    return Solutions(momenta, np.empty((packs, LANES)), np.empty(packs, np.int64))


@inlined
def _append(
    p: Floats, jacobian: Floats, i: int, factor: Lanes, valid: Lanes, out: Solutions, n: int
) -> bool:
    """Copy pack i to place n of the solutions, unless no lane has one."""
    momenta, jacobians, origin = out
    put(jacobians, (n, 0), get(jacobian, (i, 0)))
    multiply(jacobians, n, factor, valid)
    if not any_positive(get(jacobians, (n, 0))):
        return False
    for leg in range(p.shape[1]):
        store(momenta, n, leg, load(p, i, leg))
    origin[n] = i
    return True


@inlined
def _filled(out: Solutions, n: int) -> Solutions:
    return Solutions(out.p[:n], out.jacobian[:n], out.origin[:n])


@inlined
def _on_plane(visible: Vector, product: Lanes, px: Lanes, py: Lanes, pz: Lanes) -> Vector:
    """This three-momentum with the energy that makes ν·visible equal to `product`."""
    return vector(
        (product + visible[1] * px + visible[2] * py + visible[3] * pz) / visible[0], px, py, pz
    )


@dataclass(frozen=True)
class OneResonance:
    """Variable: the squared mass of the neutrino plus `visible`."""

    letter: ClassVar[str] = "B"
    column: int
    neutrino: int
    visible: Ints

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        return _block_b(p, jacobian, x, self.column, self.neutrino, self.visible)


@kernel
def _block_b(
    p: Floats, jacobian: Floats, x: Floats, column: int, neutrino: int, visible: Ints
) -> Solutions:
    out, n = _room(p, 2), 0
    for i in range(len(p)):
        v, (_, px, py, _) = total(p, i, visible), load(p, i, neutrino)
        start = _on_plane(v, 0.5 * (get(x, (i, column, 0)) - dot(v, v)), px, py, 0.0)
        step = _on_plane(v, 0.0, 0.0, 0.0, 1.0)
        for pz in quadratic_roots(dot(step, step), dot(start, step), dot(start, start)):
            nu = add(start, step, pz)
            if _append(p, jacobian, i, 0.25 / (v[0] * fabs(dot(nu, step))), nu[0], out, n):
                store(out.p, n, neutrino, on_shell(nu, 0.0))
                n += 1
    return _filled(out, n)


@dataclass(frozen=True)
class ResonanceChain:
    """Variables: the squared masses of the neutrino plus `visible`, and of those plus `jet`.

    The jet's energy is solved for. It is left out of `Balance`, and `share` (1, or 0 for a lost
    jet that the missing momentum has seen) of its pT is taken from the neutrino here. The second
    mass is computed at the jet's initial velocity, which keeps the equations quadratic: the peak
    moves by a small part of its width, and the Jacobian is exact for the variable as defined.
    """

    letter: ClassVar[str] = "C"
    column: int
    neutrino: int
    visible: Ints
    jet: int
    mass: float
    share: float

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        return _block_c(
            p,
            jacobian,
            x,
            self.column,
            self.neutrino,
            self.visible,
            self.jet,
            self.mass,
            self.share,
        )


@kernel
def _block_c(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    neutrino: int,
    visible: Ints,
    jet: int,
    mass: float,
    share: float,
) -> Solutions:
    out, n = _room(p, 4), 0
    for i in range(len(p)):
        v, (_, px, py, _) = total(p, i, visible), load(p, i, neutrino)
        inner, outer = get(x, (i, column, 0)), get(x, (i, column + 1, 0))
        # The unknowns are the jet's momentum and the neutrino's pz.
        unit = scaled(per_momentum(load(p, i, jet)), _UNIT)
        start = _on_plane(v, 0.5 * (inner - dot(v, v)), px, py, 0.0)
        by_jet = _on_plane(v, 0.0, -share * unit[1], -share * unit[2], 0.0)
        by_pz = _on_plane(v, 0.0, 0.0, 0.0, _UNIT)
        massless, zero = light_cone(start, by_jet, by_pz), lanes(0.0)
        gap, linear = inner + mass * mass - outer, dot(unit, add(v, start, 1.0))
        mother = (2.0 * dot(unit, by_jet), zero, gap, dot(unit, by_pz), linear, zero)
        for size, pz in intersect(massless, mother):
            nu = add(add(start, by_jet, size), by_pz, pz)
            factor = 0.5 * _UNIT**2 / (v[0] * crossing(massless, mother, size, pz))
            if _append(p, jacobian, i, factor, both(size, nu[0]), out, n):
                store(out.p, n, neutrino, on_shell(nu, 0.0))
                b = place_jet(out.p, n, jet, _UNIT * size, mass)
                multiply(out.jacobian, n, 0.5 * transverse(b) * _UNIT * size / b[0], size)
                n += 1
    return _filled(out, n)


@dataclass(frozen=True)
class TwoChains:
    """Variables: for each neutrino, its squared masses with `inner` and with `outer`.

    Where `outer` is empty, the second variable is the neutrino's pz in the frame that moves along
    the beam with `inner`, which covers the ground of block F.
    """

    letter: ClassVar[str] = "D"
    column: int
    neutrinos: tuple[int, int]
    inner: tuple[Ints, Ints]
    outer: tuple[Ints, Ints]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        return _block_d(p, jacobian, x, self.column, *self.neutrinos, *self.inner, *self.outer)


@inlined
def _on_two_planes(
    p: Floats, i: int, inner: Ints, outer: Ints, x: Floats, column: int
) -> tuple[Vector, Vector, Vector, Lanes]:
    """A neutrino at pT = 0, its change per unit of px and of py, and dE dpz / d(variables)."""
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
        scaled(add(add(vector(0.0, 1.0, 0.0, 0.0), by_u, u[1]), by_v, v[1]), _UNIT),
        scaled(add(add(vector(0.0, 0.0, 1.0, 0.0), by_u, u[2]), by_v, v[2]), _UNIT),
        measure * fabs(inverse),
    )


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
    out, n = _room(p, 4), 0
    for i in range(len(p)):
        a, a_x, a_y, a_size = _on_two_planes(p, i, inner_1, outer_1, x, column)
        b, b_x, b_y, b_size = _on_two_planes(p, i, inner_2, outer_2, x, column + 2)
        # The unknowns are the first neutrino's px and py; minus the second is linear in them too.
        missing = scaled(load(p, i, second), 1 / _UNIT)
        b = add(add(b, b_x, missing[1]), b_y, missing[2])
        one, two = light_cone(a, a_x, a_y), light_cone(scaled(b, -1.0), b_x, b_y)
        for px, py in intersect(one, two):
            nu_1, nu_2 = add(add(a, a_x, px), a_y, py), add(add(b, b_x, -px), b_y, -py)
            factor = a_size * b_size * _UNIT**2 / crossing(one, two, px, py)
            if _append(p, jacobian, i, factor, both(nu_1[0], nu_2[0]), out, n):
                store(out.p, n, first, on_shell(nu_1, 0.0))
                store(out.p, n, second, on_shell(nu_2, 0.0))
                n += 1
    return _filled(out, n)


@dataclass(frozen=True)
class CommonMother:
    """Variables: squared mass and rapidity of both neutrinos plus `shared`, then two more.

    Those two are the squared masses of each neutrino with its `own` legs or, where it has none,
    the cosine and the azimuth of the decay in the rest frame of the pair.
    """

    letter: ClassVar[str] = "E"
    column: int
    neutrinos: tuple[int, int]
    shared: Ints
    own: tuple[Ints, Ints]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions:
        return _block_e(p, jacobian, x, self.column, *self.neutrinos, self.shared, *self.own)


@kernel
def _block_e(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    first: int,
    second: int,
    shared: Ints,
    own_1: Ints,
    own_2: Ints,
) -> Solutions:
    out, n = _room(p, 2), 0
    for i in range(len(p)):
        seen, (_, px, py, _) = total(p, i, shared), load(p, i, second)
        all_x, all_y = seen[1] + px, seen[2] + py
        half_mt = 0.5 * sqrt(get(x, (i, column, 0)) + all_x * all_x + all_y * all_y)
        forward = exp(get(x, (i, column + 1, 0)))
        plus, minus = half_mt * forward, half_mt / forward
        pair = (plus + minus - seen[0], px, py, plus - minus - seen[3])
        mass = sqrt(dot(pair, pair))
        factor = lanes(1 / 16)  # dE dpz = ds dy / 2, and two massless bodies give dΩ / 8
        u, v = vector(0.0, 0.0, 0.0, 1.0), vector(0.0, 1.0, 0.0, 0.0)
        cos, last = get(x, (i, column + 2, 0)), get(x, (i, column + 3, 0))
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
            if _append(p, jacobian, i, factor, both(pair[0], nu[0]), out, n):
                store(out.p, n, first, on_shell(nu, 0.0))
                store(out.p, n, second, on_shell(add(pair, nu, -1.0), 0.0))
                n += 1
    return _filled(out, n)
