"""Steps of a mapping that have one solution: they place legs in `p`, in place.

Each multiplies `jacobian` by its share of Π d³p/2E. A measured direction is fixed in (θ, φ), so a
jet contributes pT/2 dE.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.functions import both, cos_and_sin, exp
from hepeff._lanes.primitives import Lanes, fabs, get, if_positive, lanes, put, sqrt
from hepeff.mem.phasespace.vectors import (
    Vector,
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

LOST_JET_PT = 24.0
# The visible products of a tau are measured with at most this many times its momentum.
TAU_REACH = 1.25


class Step(Protocol):
    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None: ...


def indices(legs: Iterable[int]) -> Ints:
    return np.array(list(legs), dtype=np.int64)


@inlined
def multiply(jacobian: Floats, pack: int, factor: Lanes, valid: Lanes) -> None:
    """Lanes in which `valid` or the product is not positive get 0."""
    product = get(jacobian, (pack, 0)) * factor
    put(jacobian, (pack, 0), if_positive(both(valid, product), product, 0.0))


@inlined
def place_jet(p: Floats, pack: int, leg: int, momentum: Lanes, mass: float) -> Vector:
    """Give a leg this momentum along its direction."""
    jet = on_shell(scaled(per_momentum(load(p, pack, leg)), momentum), mass)
    store(p, pack, leg, jet)
    return jet


@dataclass(frozen=True)
class JetEnergies:
    """Variables: the energy of each of these legs."""

    column: int
    legs: Ints
    masses: Floats

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _set_energies(p, jacobian, x, self.column, self.legs, self.masses)


@kernel
def _set_energies(
    p: Floats, jacobian: Floats, x: Floats, column: int, legs: Ints, masses: Floats
) -> None:
    for i in range(len(p)):
        for k in range(len(legs)):
            energy, mass = get(x, (i, column + k, 0)), masses[legs[k]]
            jet = place_jet(p, i, legs[k], sqrt(energy * energy - mass * mass), mass)
            multiply(jacobian, i, 0.5 * transverse(jet), energy)


@dataclass(frozen=True)
class TauEnergy:
    """Variable: u, where the tau has (1 + eᵘ) / `TAU_REACH` times its measured momentum."""

    column: int
    leg: int
    mass: float

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _restore_tau(p, jacobian, x, self.column, self.leg, self.mass)


@kernel
def _restore_tau(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, mass: float
) -> None:
    for i in range(len(p)):
        seen, gain = load(p, i, leg), exp(get(x, (i, column, 0)))
        least = sqrt(dot3(seen, seen)) * (1 / TAU_REACH)
        momentum = least * (1.0 + gain)
        tau = place_jet(p, i, leg, momentum, mass)
        multiply(jacobian, i, 0.5 * transverse(tau) * momentum / tau[0] * least * gain, momentum)


@dataclass(frozen=True)
class LostJet:
    """Variables: η, φ and, unless a later step finds its energy, pT."""

    column: int
    leg: int
    mass: float
    has_pt: bool

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _aim(p, jacobian, x, self.column, self.leg, self.mass, self.has_pt)


@kernel
def _aim(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, mass: float, has_pt: bool
) -> None:
    for i in range(len(p)):
        forward = exp(get(x, (i, column, 0)))
        cosh, (cos, sin) = 0.5 * (forward + 1.0 / forward), cos_and_sin(get(x, (i, column + 1, 0)))
        pt = get(x, (i, column + 2, 0)) if has_pt else lanes(LOST_JET_PT)
        jet = on_shell(scaled(vector(0.0, cos, sin, forward - cosh), pt), mass)
        store(p, i, leg, jet)
        multiply(jacobian, i, pt * pt * cosh / (2.0 * jet[0]) if has_pt else 1.0 / cosh, pt)


@dataclass(frozen=True)
class EnergyFromMass:
    """Variable: the squared mass of `leg` plus `others`, in place of the leg's energy."""

    column: int
    leg: int
    mass: float
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _match_mass(p, jacobian, x, self.column, self.leg, self.mass, self.others)


@kernel
def _match_mass(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, mass: float, others: Ints
) -> None:
    for i in range(len(p)):
        rest = total(p, i, others)
        product = 0.5 * (get(x, (i, column, 0)) - dot(rest, rest) - mass * mass)
        place_with_product(p, jacobian, i, leg, mass, rest, product)


@inlined
def momentum_at(product: Lanes, energy: Lanes, along: Lanes, root: Lanes, mass: float) -> Lanes:
    """The p at which energy × E - along × p = product, given √(product² - (energy² - along²) m²).

    The other root, a jet slower than the rest, needs TeV boosts. The second form stays finite for
    massless jets that are back to back.
    """
    above = if_positive(
        along, product * along + energy * root, product * product - energy * energy * (mass * mass)
    )
    return above / if_positive(
        along, energy * energy - along * along, energy * root - product * along
    )


@inlined
def place_with_product(
    p: Floats, jacobian: Floats, i: int, leg: int, mass: float, rest: Vector, product: Lanes
) -> Vector:
    """Give the leg the energy at which its product with `rest` is this, per d(2 product)."""
    along = dot3(rest, per_momentum(load(p, i, leg)))
    across = rest[0] * rest[0] - along * along
    root = sqrt(product * product - across * (mass * mass))
    momentum = momentum_at(product, rest[0], along, root, mass)
    jet = place_jet(p, i, leg, momentum, mass)
    factor = 0.25 * transverse(jet) * momentum / (rest[0] * momentum - along * jet[0])
    multiply(jacobian, i, factor, both(product, momentum))
    return jet


@dataclass(frozen=True)
class EnergiesFromBalance:
    """No variable: two jets cancel the transverse momentum of `others` (MadWeight's block A)."""

    legs: Ints
    masses: Floats
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _cancel(p, jacobian, self.legs, self.masses, self.others)


@kernel
def _cancel(p: Floats, jacobian: Floats, legs: Ints, masses: Floats, others: Ints) -> None:
    for i in range(len(p)):
        rest = total(p, i, others)
        u, v = per_momentum(load(p, i, legs[0])), per_momentum(load(p, i, legs[1]))
        cross = u[1] * v[2] - u[2] * v[1]
        sizes = (rest[2] * v[1] - rest[1] * v[2]) / cross, (rest[1] * u[2] - rest[2] * u[1]) / cross
        for k in range(2):
            jet = place_jet(p, i, legs[k], sizes[k], masses[legs[k]])
            multiply(jacobian, i, 0.5 * transverse(jet) * sizes[k] / jet[0], sizes[k])
        multiply(jacobian, i, 1.0 / fabs(cross), fabs(cross))


@dataclass(frozen=True)
class Balance:
    """Give `leg` the transverse momentum that `others` leave over.

    Variables: the total px and py, or none (`column` is -1): `leg` then holds them on entry.
    """

    column: int
    leg: int
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _balance(p, x, self.column, self.leg, self.others)


@kernel
def _balance(p: Floats, x: Floats, column: int, leg: int, others: Ints) -> None:
    for i in range(len(p)):
        rest = total(p, i, others)
        for k in range(2):
            wanted = get(x, (i, column + k, 0)) if column >= 0 else get(p, (i, leg, 1 + k, 0))
            put(p, (i, leg, 1 + k, 0), wanted - rest[1 + k])


@dataclass(frozen=True)
class FreeNeutrino:
    """Variables: px, py and pz, or pz alone (`first` is 3) after `Balance`."""

    column: int
    leg: int
    first: int

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _set_components(p, jacobian, x, self.column, self.leg, self.first)


@kernel
def _set_components(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, first: int
) -> None:
    for i in range(len(p)):
        for k in range(first, 4):
            put(p, (i, leg, k, 0), get(x, (i, column + k - first, 0)))
        neutrino = on_shell(load(p, i, leg), 0.0)
        store(p, i, leg, neutrino)
        multiply(jacobian, i, 0.5 / neutrino[0], neutrino[0])
