"""The blocks that solve for one neutrino."""

from dataclasses import dataclass
from typing import ClassVar

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.functions import both
from hepeff._lanes.primitives import Lanes, fabs, get, lanes
from hepeff.mem.phasespace.blocks import UNIT, Solutions, append, filled, room
from hepeff.mem.phasespace.conics import crossing, intersect, light_cone, quadratic_roots
from hepeff.mem.phasespace.steps import multiply, place_jet
from hepeff.mem.phasespace.vectors import (
    Vector,
    add,
    dot,
    load,
    on_shell,
    per_momentum,
    scaled,
    store,
    total,
    transverse,
    vector,
)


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
    out, n = room(p, 2), 0
    for i in range(len(p)):
        v, (_, px, py, _) = total(p, i, visible), load(p, i, neutrino)
        start = _on_plane(v, 0.5 * (get(x, (i, column, 0)) - dot(v, v)), px, py, 0.0)
        step = _on_plane(v, 0.0, 0.0, 0.0, 1.0)
        for pz in quadratic_roots(dot(step, step), dot(start, step), dot(start, start)):
            nu = add(start, step, pz)
            if append(p, jacobian, i, 0.25 / (v[0] * fabs(dot(nu, step))), nu[0], out, n):
                store(out.p, n, neutrino, on_shell(nu, 0.0))
                n += 1
    return filled(out, n)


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
    out, n = room(p, 4), 0
    for i in range(len(p)):
        v, (_, px, py, _) = total(p, i, visible), load(p, i, neutrino)
        inner, outer = get(x, (i, column, 0)), get(x, (i, column + 1, 0))
        # The unknowns are the jet's momentum and the neutrino's pz.
        unit = scaled(per_momentum(load(p, i, jet)), UNIT)
        start = _on_plane(v, 0.5 * (inner - dot(v, v)), px, py, 0.0)
        by_jet = _on_plane(v, 0.0, -share * unit[1], -share * unit[2], 0.0)
        by_pz = _on_plane(v, 0.0, 0.0, 0.0, UNIT)
        massless, zero = light_cone(start, by_jet, by_pz), lanes(0.0)
        gap, linear = inner + mass * mass - outer, dot(unit, add(v, start, 1.0))
        mother = (2.0 * dot(unit, by_jet), zero, gap, dot(unit, by_pz), linear, zero)
        for size, pz in intersect(massless, mother):
            nu = add(add(start, by_jet, size), by_pz, pz)
            factor = 0.5 * UNIT**2 / (v[0] * crossing(massless, mother, size, pz))
            if append(p, jacobian, i, factor, both(size, nu[0]), out, n):
                store(out.p, n, neutrino, on_shell(nu, 0.0))
                b = place_jet(out.p, n, jet, UNIT * size, mass)
                multiply(out.jacobian, n, 0.5 * transverse(b) * UNIT * size / b[0], size)
                n += 1
    return filled(out, n)
