"""A model for given parameters, split into the shape that a plan depends on and the numbers.

The shape says which masses and couplings vanish, which couplings are real or imaginary, and which
are equal. A scan of a parameter rarely changes it, so that one plan serves the whole scan.
"""

import cmath
import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepeff.errors import InputError
from hepeff.mem.models.expressions import Expression, NoValueError, Scope
from hepeff.mem.models.model import Model, Species

# Couplings count as equal, and a real or imaginary part as absent, to this many digits.
_DIGITS = 14
# The swaps of the first two generations of quarks and of leptons.
_SWAPS = tuple(
    {s * (first + a): s * (first + (a ^ 2)) for a in range(4) for s in (1, -1)} for first in (1, 11)
)


class Coupling(NamedTuple):
    """A coupling over i is a sum of phase × the real number of that name, over its `parts`."""

    parts: tuple[tuple[complex, str], ...]
    power: int | None  # of the strong coupling; None if it depends on that in another way
    problem: str = ""


@dataclass(eq=False)
class Interaction:
    """The terms colour × Lorentz structure × coupling that share their particles and orders."""

    particles: tuple[Species, ...]  # outgoing
    orders: dict[str, int]
    terms: list[tuple[Expression, Expression, Coupling]]


class Fusion(NamedTuple):
    """An interaction seen from the particle `root`, which the others make."""

    pdg: int
    interaction: Interaction
    root: int
    slots: tuple[int, ...]  # of the lines that come in, in the order of their PDG codes


def specialise(model: Model, parameters: Mapping[str, float]) -> tuple["Theory", dict[str, float]]:
    """The shape, and the real numbers that a plan refers to by name."""
    numbers = {"1": 1.0, "1^-1": 1.0, "0": 0.0}
    for each in model.species.values():
        if mass := parameters.get(each.mass):
            numbers |= {f"{each.mass}^{power}": mass**power for power in (1, 2, -1, -2)}
            numbers[f"{each.mass} {each.width}"] = abs(mass * parameters.get(each.width, 0.0))
    scope = model.scope(parameters)
    doubled = model.scope({**parameters, "alpha_s": 4 * parameters["alpha_s"]})
    names: dict[tuple[str, int | None], str] = {}
    couplings = []
    for formula in _formulas(model):
        try:
            value = -1j * scope(formula)
        except NoValueError as error:
            couplings.append(Coupling((), 0, str(error)))
            continue
        power = _strong_power(formula, 1j * value, doubled) if value else 0
        parts = []
        for phase, part in (1.0, value.real), (1j, value.imag):
            if abs(part) > abs(value) * 10.0**-_DIGITS:
                name = names.setdefault((f"{abs(part):.{_DIGITS}e}", power), f"#{len(names)}")
                parts.append(
                    (phase * math.copysign(1, part * numbers.setdefault(name, part)), name)
                )
        couplings.append(Coupling(tuple(parts), power))
    massive = frozenset(pdg for pdg, each in model.species.items() if parameters.get(each.mass))
    return _cached_theory(model, massive, tuple(couplings), model.partons(parameters)), numbers


@functools.lru_cache(maxsize=16)
def _formulas(model: Model) -> tuple[Expression, ...]:
    return tuple(dict.fromkeys(vertex.coupling for vertex in model.vertices))


def _strong_power(formula: Expression, value: complex, doubled: Scope) -> int | None:
    """From the coupling's value with twice the strong coupling."""
    try:
        ratio = doubled(formula) / value
    except NoValueError:
        return None
    return next((k for k in range(9) if cmath.isclose(ratio, 2**k, rel_tol=1e-11)), None)


class Theory:
    """The particles and the interactions that do not vanish, with tables to look them up.

    A set of incoming particles is keyed by the sum of their `codes`.
    """

    def __init__(
        self,
        model: Model,
        massive: frozenset[int],
        couplings: tuple[Coupling, ...],
        partons: tuple[int, ...],
    ) -> None:
        self.model, self.partons = model, partons
        self.species = {
            pdg: each if pdg in massive else each._replace(mass="", width="")
            for pdg, each in model.species.items()
        }
        values = dict(zip(_formulas(model), couplings, strict=True))
        grouped: dict[object, Interaction] = {}
        for pdgs, colour, lorentz, formula, orders in model.vertices:
            if (coupling := values[formula]).parts or coupling.problem:
                particles = tuple(self.species[pdg] for pdg in pdgs)
                found = grouped.setdefault((pdgs, orders), Interaction(particles, dict(orders), []))
                found.terms.append((colour, lorentz, coupling))
        self.interactions = list(grouped.values())
        self.codes = {pdg: 16**index for index, pdg in enumerate(self.species)}
        self.fusions: dict[int, list[Fusion]] = {}
        self.incomplete: set[int] = set()  # sets to which two or more further particles can fuse
        for interaction in self.interactions:
            self._enter(interaction)
        self.charges = self._conserved_charge()
        self.symmetries = [swap for swap in _SWAPS if self._is_symmetric(swap)]

    def anti(self, pdg: int) -> int:
        return self.species[pdg].anti

    def supported(self, pdg: int) -> Species:
        """The particle, for use in an amplitude."""
        if problem := self.species[pdg].problem:
            msg = f"{problem}, which is not supported; the process needs this particle"
            raise InputError(msg)
        return self.species[pdg]

    def _enter(self, interaction: Interaction) -> None:
        particles = interaction.particles
        if len(particles) == 2:
            for pdg in (code for each in particles for code in (each.pdg, each.anti)):
                problem = (
                    f"{interaction.terms[0][0].where}: {particles[0].name} has a two-point vertex"
                )
                self.species[pdg] = self.species[pdg]._replace(problem=problem)
            return
        for pdg, root in {each.pdg: slot for slot, each in enumerate(particles)}.items():
            inputs = sorted(
                (each.anti, slot) for slot, each in enumerate(particles) if slot != root
            )
            codes = [self.codes[anti] for anti, _ in inputs]
            fusion = Fusion(pdg, interaction, root, tuple(slot for _, slot in inputs))
            self.fusions.setdefault(sum(codes), []).append(fusion)
        codes = [self.codes[each.anti] for each in particles]
        for size in range(1, len(codes) - 2):
            self.incomplete.update(map(sum, itertools.combinations(codes, size)))

    def _conserved_charge(self) -> dict[int, float]:
        """A generic mixture of all additive charges that the interactions conserve."""
        column = {pdg: index for index, pdg in enumerate(self.species)}
        rules = {tuple(each.pdg for each in found.particles) for found in self.interactions}
        rules |= {(each.pdg, each.anti) for each in self.species.values()}
        normal = np.zeros((len(column), len(column)))
        for pdgs in rules:
            for a, b in itertools.product(pdgs, pdgs):
                normal[column[a], column[b]] += 1
        values, vectors = np.linalg.eigh(normal)
        conserved = vectors[:, values < 1e-8]
        mixture = conserved @ (conserved.T @ np.random.default_rng(0).normal(size=len(column)))
        return dict(zip(column, mixture.tolist(), strict=True))

    def _is_symmetric(self, swap: Mapping[int, int]) -> bool:
        def rules(renamed: Mapping[int, int]) -> set[object]:
            return {
                (
                    tuple((renamed.get(p.pdg, p.pdg), p.spin, p.colour) for p in each.particles),
                    *each.orders.items(),
                    *((colour.text, lorentz.text, value) for colour, lorentz, value in each.terms),
                )
                for each in self.interactions
            }

        swapped = [self.species.get(pdg) for pdg in swap]
        are_plain = all(each and not each.mass and not each.problem for each in swapped)
        return are_plain and rules(swap) == rules({})


_cached_theory = functools.lru_cache(maxsize=32)(Theory)
