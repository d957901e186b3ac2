"""The last step of a mapping: neutrinos from resonance masses, with all their solutions.

On entry the last neutrino holds the transverse momentum that `Balance` left over. The letters are
those of MadWeight's main blocks (Artoisenet, Lemaître, Maltoni, Mattelaer, arXiv:1007.3300).
A resonance of squared mass s with visible decay products V is the plane 2 ν·V = s - V².
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.phasespace.conics import crossing, intersect, light_cone, quadratic_roots
from hepeff.mem.phasespace.steps import place_jet
from hepeff.mem.phasespace.vectors import (
    Vector,
    add,
    boosted,
    dot,
    dot3,
    load,
    on_shell,
    store,
    total,
    transverse,
)

# Conics are solved in this unit, in GeV, so that their coefficients are of one size.
_UNIT = 100.0


class Solutions(NamedTuple):
    """Points of phase space. `origin` is the row of the variables that gave each, in order."""

    p: Floats
    jacobian: Floats
    origin: Ints


class Block(Protocol):
    letter: ClassVar[str]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions: ...


@inlined
def _room(p: Floats, roots: int) -> Solutions:
    rows = roots * len(p)
    return Solutions(np.empty((rows, p.shape[1], 4)), np.empty(rows), np.empty(rows, np.int64))


@inlined
def _copy(p: Floats, i: int, jacobian: float, out: Solutions, n: int) -> None:
    for leg in range(p.shape[1]):
        store(out.p, n, leg, load(p, i, leg))
    out.jacobian[n], out.origin[n] = jacobian, i


@inlined
def _filled(out: Solutions, n: int) -> Solutions:
    return Solutions(out.p[:n], out.jacobian[:n], out.origin[:n])


@inlined
def _on_plane(visible: Vector, product: float, v: Vector) -> Vector:
    """This three-momentum with the energy that makes ν·visible equal to `product`."""
    return (product + dot3(visible, v)) / visible[0], v[1], v[2], v[3]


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
        if not jacobian[i] > 0:
            continue
        v = total(p, i, visible)
        missing = (0.0, p[i, neutrino, 1], p[i, neutrino, 2], 0.0)
        start = _on_plane(v, (x[i, column] - dot(v, v)) / 2, missing)
        step = _on_plane(v, 0.0, (0.0, 0.0, 0.0, 1.0))
        for pz in quadratic_roots(dot(step, step), dot(start, step), dot(start, start)):
            nu = add(start, step, pz)
            if nu[0] > 0:
                _copy(p, i, jacobian[i] / (4 * v[0] * abs(dot(nu, step))), out, n)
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
    out, n, roots = _room(p, 4), 0, np.empty((4, 2))
    for i in range(len(p)):
        if not jacobian[i] > 0:
            continue
        v, b = total(p, i, visible), load(p, i, jet)
        # The unknowns are the jet's momentum and the neutrino's pz.
        unit = add((0.0, 0.0, 0.0, 0.0), b, _UNIT / math.sqrt(dot3(b, b)))
        missing = (0.0, p[i, neutrino, 1], p[i, neutrino, 2], 0.0)
        start = _on_plane(v, (x[i, column] - dot(v, v)) / 2, missing)
        by_jet = _on_plane(v, 0.0, (0.0, -share * unit[1], -share * unit[2], 0.0))
        by_pz = _on_plane(v, 0.0, (0.0, 0.0, 0.0, _UNIT))
        massless = light_cone(start, by_jet, by_pz)
        gap = x[i, column] + mass * mass - x[i, column + 1]
        mother = (2 * dot(unit, by_jet), 0.0, gap, dot(unit, by_pz), dot(unit, add(v, start)), 0.0)
        for k in range(intersect(massless, mother, roots)):
            size, pz = roots[k, 0], roots[k, 1]
            nu = add(add(start, by_jet, size), by_pz, pz)
            if size > 0 and nu[0] > 0:
                factor = _UNIT**2 / (2 * v[0] * crossing(massless, mother, size, pz))
                _copy(p, i, jacobian[i] * factor, out, n)
                store(out.p, n, neutrino, on_shell(nu, 0.0))
                b = place_jet(out.p, n, jet, _UNIT * size, mass)
                out.jacobian[n] *= transverse(b) / 2 * _UNIT * size / b[0]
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
    p: Floats, i: int, inner: Ints, outer: Ints, first: float, second: float
) -> tuple[Vector, Vector, Vector, float]:
    """A neutrino at pT = 0, its change per unit of px and of py, and dE dpz / d(variables)."""
    u = total(p, i, inner)
    on_u = (first - dot(u, u)) / 2
    if len(outer):
        v = total(p, i, outer)
        v, on_v, measure = add(v, u, -1.0), (second - dot(v, v)) / 2 - on_u, 0.25
    else:
        mt = math.sqrt(u[0] * u[0] - u[3] * u[3])
        v, on_v, measure = (-u[3] / mt, 0.0, 0.0, -u[0] / mt), second, 0.5
    if abs(u[3] * v[0] - u[0] * v[3]) < 1e-4 * u[0] * abs(v[0]):
        # At equal rapidities the planes do not fix E and pz. Tilting one only redefines a variable.
        v = (v[0], v[1], v[2], v[3] + 2e-4 * v[0])
    inverse = 1 / (u[3] * v[0] - u[0] * v[3])
    e_u, e_v, z_u, z_v = -v[3] * inverse, u[3] * inverse, -v[0] * inverse, u[0] * inverse
    return (
        (e_u * on_u + e_v * on_v, 0.0, 0.0, z_u * on_u + z_v * on_v),
        (_UNIT * (e_u * u[1] + e_v * v[1]), _UNIT, 0.0, _UNIT * (z_u * u[1] + z_v * v[1])),
        (_UNIT * (e_u * u[2] + e_v * v[2]), 0.0, _UNIT, _UNIT * (z_u * u[2] + z_v * v[2])),
        measure * abs(inverse),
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
    out, n, roots = _room(p, 4), 0, np.empty((4, 2))
    for i in range(len(p)):
        if not jacobian[i] > 0:
            continue
        a, a_x, a_y, a_size = _on_two_planes(p, i, inner_1, outer_1, x[i, column], x[i, column + 1])
        b, b_x, b_y, b_size = _on_two_planes(
            p, i, inner_2, outer_2, x[i, column + 2], x[i, column + 3]
        )
        # The unknowns are the first neutrino's px and py; minus the second is linear in them too.
        b = add(add(b, b_x, p[i, second, 1] / _UNIT), b_y, p[i, second, 2] / _UNIT)
        one, two = light_cone(a, a_x, a_y), light_cone((-b[0], -b[1], -b[2], -b[3]), b_x, b_y)
        for k in range(intersect(one, two, roots)):
            px, py = roots[k, 0], roots[k, 1]
            nu_1, nu_2 = add(add(a, a_x, px), a_y, py), add(add(b, b_x, -px), b_y, -py)
            if nu_1[0] > 0 and nu_2[0] > 0:
                factor = a_size * b_size * _UNIT**2 / crossing(one, two, px, py)
                _copy(p, i, jacobian[i] * factor, out, n)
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


@inlined
def _unit(v: Vector) -> Vector:
    return add((0.0, 0.0, 0.0, 0.0), (0.0, v[1], v[2], v[3]), 1 / math.sqrt(dot3(v, v)))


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
        seen, px, py = total(p, i, shared), p[i, second, 1], p[i, second, 2]
        mt = math.sqrt(x[i, column] + (seen[1] + px) ** 2 + (seen[2] + py) ** 2)
        y = x[i, column + 1]
        pair = (mt * math.cosh(y) - seen[0], px, py, mt * math.sinh(y) - seen[3])
        if not (jacobian[i] > 0 and pair[0] > 0 and dot(pair, pair) > 0):
            continue
        mass = math.sqrt(dot(pair, pair))
        factor = jacobian[i] / 16  # dE dpz = ds dy / 2, and two massless bodies give dΩ / 8
        u, v, cos = (0.0, 0.0, 0.0, 1.0), (0.0, 1.0, 0.0, 0.0), x[i, column + 2]
        if len(own_1):
            u = boosted(total(p, i, own_1), pair, mass, -1.0)
            size = math.sqrt(dot3(u, u))
            cos, factor = (u[0] - (cos - dot(u, u)) / mass) / size, factor / (mass * size)
        if len(own_2):
            v = boosted(total(p, i, own_2), pair, mass, -1.0)
        if not abs(cos) < 1:
            continue
        e_z, sin = _unit(u), math.sqrt(1 - cos * cos)
        e_x = _unit(add(v, e_z, -dot3(v, e_z)))
        e_y = (
            0.0,
            e_z[2] * e_x[3] - e_z[3] * e_x[2],
            e_z[3] * e_x[1] - e_z[1] * e_x[3],
            e_z[1] * e_x[2] - e_z[2] * e_x[1],
        )
        cos_phi, sin_phi = math.cos(x[i, column + 3]), math.sin(x[i, column + 3])
        if len(own_2):
            reach = sin * dot3(v, e_x)
            cos_phi = ((x[i, column + 3] - dot(v, v)) / mass - v[0] - cos * dot3(v, e_z)) / reach
            if not abs(cos_phi) < 1:
                continue
            sin_phi = math.sqrt(1 - cos_phi * cos_phi)
            factor /= mass * reach * sin_phi
        for root in range(2 if len(own_2) else 1):
            nu = add((mass / 2, 0.0, 0.0, 0.0), e_z, mass / 2 * cos)
            nu = add(nu, e_x, mass / 2 * sin * cos_phi)
            nu = boosted(add(nu, e_y, mass / 2 * sin * sin_phi * (1 - 2 * root)), pair, mass, 1.0)
            _copy(p, i, factor, out, n)
            store(out.p, n, first, on_shell(nu, 0.0))
            store(out.p, n, second, on_shell(add(pair, nu, -1.0), 0.0))
            n += 1
    return _filled(out, n)
