"""Steps of a mapping that have one solution: they place legs in `p` (points, legs, 4), in place.

Each multiplies `jacobian` by its share of Π d³p/2E, or sets it to 0 where it has no solution. A
measured direction is fixed in (θ, φ), so a jet contributes pT/2 dE. `read` inverts a step.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.phasespace.vectors import (
    Vector,
    dot,
    dot3,
    load,
    on_shell,
    resized,
    store,
    total,
    transverse,
)

LOST_JET_PT = 30.0


class Step(Protocol):
    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None: ...

    def read(self, p: Floats, x: Floats) -> None: ...


def indices(legs: Iterable[int]) -> Ints:
    return np.array(list(legs), dtype=np.int64)


def mass_squared(p: Floats, legs: Ints) -> Floats:
    v = p[:, legs].sum(axis=1)
    return v[:, 0] ** 2 - (v[:, 1:] ** 2).sum(axis=1)


@inlined
def place_jet(p: Floats, row: int, leg: int, momentum: float, mass: float) -> Vector:
    jet = resized(load(p, row, leg), momentum, mass)
    store(p, row, leg, jet)
    return jet


@dataclass(frozen=True)
class JetEnergies:
    """Variables: the energy of each of these legs."""

    column: int
    legs: Ints
    masses: Floats

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _set_energies(p, jacobian, x, self.column, self.legs, self.masses)

    def read(self, p: Floats, x: Floats) -> None:
        x[:, self.column : self.column + len(self.legs)] = p[:, self.legs, 0]


@kernel
def _set_energies(
    p: Floats, jacobian: Floats, x: Floats, column: int, legs: Ints, masses: Floats
) -> None:
    for i in range(len(p)):
        for k in range(len(legs)):
            energy, mass = x[i, column + k], masses[legs[k]]
            if energy > mass:
                jet = place_jet(p, i, legs[k], math.sqrt(energy * energy - mass * mass), mass)
                jacobian[i] *= transverse(jet) / 2
            else:
                jacobian[i] = 0.0


@dataclass(frozen=True)
class LostJet:
    """Variables: η, φ and, unless a later step finds its energy, pT."""

    column: int
    leg: int
    mass: float
    has_pt: bool

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        eta, phi = x[:, self.column], x[:, self.column + 1]
        pt = x[:, self.column + 2] if self.has_pt else np.full(len(x), LOST_JET_PT)
        stretch = np.cosh(eta)
        energy = np.sqrt((pt * stretch) ** 2 + self.mass**2)
        p[:, self.leg] = np.array([energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)]).T
        jacobian *= (
            np.where(pt > 0, pt * pt * stretch / (2 * energy), 0) if self.has_pt else 1 / stretch
        )

    def read(self, p: Floats, x: Floats) -> None:
        _, px, py, pz = p[:, self.leg].T
        pt = np.hypot(px, py)
        x[:, self.column], x[:, self.column + 1] = np.arcsinh(pz / pt), np.arctan2(py, px)
        if self.has_pt:
            x[:, self.column + 2] = pt


@dataclass(frozen=True)
class EnergyFromMass:
    """Variable: the squared mass of `leg` plus `others`, in place of the leg's energy."""

    column: int
    leg: int
    mass: float
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _match_mass(p, jacobian, x, self.column, self.leg, self.mass, self.others)

    def read(self, p: Floats, x: Floats) -> None:
        x[:, self.column] = mass_squared(p, np.append(self.others, self.leg))


@kernel
def _match_mass(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, mass: float, others: Ints
) -> None:
    for i in range(len(p)):
        rest, jet = total(p, i, others), load(p, i, leg)
        along = dot3(rest, jet) / math.sqrt(dot3(jet, jet))
        product = (x[i, column] - dot(rest, rest) - mass * mass) / 2
        across = rest[0] * rest[0] - along * along
        # rest₀ E - along p = product. Its other root, a jet slower than the rest, needs TeV boosts.
        discriminant = product * product - across * mass * mass
        momentum = (product * along + rest[0] * math.sqrt(max(discriminant, 0.0))) / across
        if product > 0 and discriminant > 0 and momentum > 0:
            jet = place_jet(p, i, leg, momentum, mass)
            jacobian[i] *= transverse(jet) / (4 * (rest[0] - along * jet[0] / momentum))
        else:
            jacobian[i] = 0.0


@dataclass(frozen=True)
class EnergiesFromBalance:
    """No variable: two jets cancel the transverse momentum of `others` (MadWeight's block A)."""

    legs: Ints
    masses: Floats
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _cancel(p, jacobian, self.legs, self.masses, self.others)

    def read(self, p: Floats, x: Floats) -> None:
        """There is nothing to read."""


@kernel
def _cancel(p: Floats, jacobian: Floats, legs: Ints, masses: Floats, others: Ints) -> None:
    for i in range(len(p)):
        rest = total(p, i, others)
        u, v = resized(load(p, i, legs[0]), 1.0, 0.0), resized(load(p, i, legs[1]), 1.0, 0.0)
        cross = u[1] * v[2] - u[2] * v[1]
        sizes = (rest[2] * v[1] - rest[1] * v[2]) / cross, (rest[1] * u[2] - rest[2] * u[1]) / cross
        jacobian[i] /= abs(cross)
        for k in range(2):
            if 0 < sizes[k] < math.inf:
                jet = place_jet(p, i, legs[k], sizes[k], masses[legs[k]])
                jacobian[i] *= transverse(jet) / 2 * sizes[k] / jet[0]
            else:
                jacobian[i] = 0.0


@dataclass(frozen=True)
class Balance:
    """Give `leg` the transverse momentum that `others` leave over.

    Variables: the total px and py, or none (`column` is -1) where they are zero.
    """

    column: int
    leg: int
    others: Ints

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _balance(p, x, self.column, self.leg, self.others)

    def read(self, p: Floats, x: Floats) -> None:
        if self.column >= 0:
            x[:, self.column : self.column + 2] = p[:, [*self.others, self.leg], 1:3].sum(axis=1)


@kernel
def _balance(p: Floats, x: Floats, column: int, leg: int, others: Ints) -> None:
    for i in range(len(p)):
        rest = total(p, i, others)
        for k in range(2):
            p[i, leg, 1 + k] = (x[i, column + k] if column >= 0 else 0.0) - rest[1 + k]


@dataclass(frozen=True)
class FreeNeutrino:
    """Variables: px, py and pz, or pz alone (`first` is 3) after `Balance`."""

    column: int
    leg: int
    first: int

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _set_components(p, jacobian, x, self.column, self.leg, self.first)

    def read(self, p: Floats, x: Floats) -> None:
        x[:, self.column : self.column + 4 - self.first] = p[:, self.leg, self.first :]


@kernel
def _set_components(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, first: int
) -> None:
    for i in range(len(p)):
        for k in range(first, 4):
            p[i, leg, k] = x[i, column + k - first]
        store(p, i, leg, on_shell(load(p, i, leg), 0.0))
        jacobian[i] /= 2 * p[i, leg, 0]
