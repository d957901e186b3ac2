"""Features of a decay: momenta and opening angles in the parent's rest frame.

All are built from Lorentz invariants, since anything measured in the laboratory would teach the
cuts themselves. Every feature is symmetric in the daughters declared identical. Daughters of equal
mass usually meet the same cuts, so sums over those are offered too; that imposes nothing, because
the features that tell them apart remain.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from hepeff.eff.recipe import Operation, Recipe

Classes = list[tuple[int, ...]]


class RestFrame:
    """The registers of a decay's invariants, in units of the parent's mass."""

    def __init__(self, recipe: Recipe, first_register: int, daughters: int) -> None:
        self.recipe, self.daughters = recipe, range(daughters)
        self._lab = [[first_register + 4 * i + k for k in range(4)] for i in self.daughters]
        self.products = [
            self._dot(i, j) for i, j in combinations_with_replacement(self.daughters, 2)
        ]
        with_parent = [
            recipe.sum([self._dot(i, j) for j in self.daughters]) for i in self.daughters
        ]
        self.mass_squared = recipe.sum(with_parent)
        self.energy = [recipe.add("ratio", e, self.mass_squared) for e in with_parent]

    def _dot(self, i: int, j: int) -> int:
        pairs = zip(self._lab[min(i, j)], self._lab[max(i, j)], strict=True)
        return self.recipe.sum(
            [self.recipe.add("product", *pair) for pair in pairs], (1, -1, -1, -1)
        )

    def scaled_dot(self, i: int, j: int) -> int:
        return self.recipe.add("ratio", self._dot(i, j), self.mass_squared)

    def spatial_dot(self, i: int, j: int) -> int:
        i, j = sorted((i, j))
        energies = self.recipe.add("product", self.energy[i], self.energy[j])
        return self.recipe.sum([energies, self.scaled_dot(i, j)], (1, -1))

    def momentum(self, i: int) -> int:
        return self.recipe.add("sqrt", self.spatial_dot(i, i))

    def cosine(self, i: int, j: int) -> int:
        sizes = self.recipe.add("product", self.momentum(min(i, j)), self.momentum(max(i, j)))
        ratio = self.recipe.add("ratio", self.spatial_dot(i, j), sizes)
        return self.recipe.add("clip", ratio, constants=(-1, 1))

    def triple_product(self, four: Sequence[int]) -> int:
        """The determinant of four four-momenta, expanded in minors of two rows."""
        add = self.recipe.add

        def minor(i: int, j: int, columns: Sequence[int]) -> int:
            a, b, (k, m) = self._lab[i], self._lab[j], columns
            return self.recipe.sum(
                [add("product", a[k], b[m]), add("product", a[m], b[k])], (1, -1)
            )

        columns = list(combinations(range(4), 2))
        terms = [
            add("product", minor(four[0], four[1], left), minor(four[2], four[3], right))
            for left, right in zip(columns, reversed(columns), strict=True)
        ]
        determinant = self.recipe.sum(terms, (1, -1, 1, 1, -1, 1))
        return add("ratio", determinant, add("product", self.mass_squared, self.mass_squared))

    def determines(self, register: int) -> bool:
        """Whether a variable is one of the decay's invariant masses, or the square of one."""
        values = self.recipe.values
        basis = np.array([np.ones(len(values[0])), *(values[i] for i in self.products)])[:, :5000].T
        for target in (values[register][:5000], values[register][:5000] ** 2):
            rest = target - basis @ np.linalg.lstsq(basis, target)[0]
            if rest.std() < 0.01 * target.std():
                return True
        return False

    def equal_masses(self, identical: Classes) -> Classes:
        """Join the classes of identical daughters whose masses agree."""
        masses = [np.median(self.recipe.values[self.scaled_dot(i, i)]) for i in self.daughters]
        joined: dict[float, tuple[int, ...]] = {}
        for group in identical:
            mass = abs(masses[group[0]]) ** 0.5
            key = next((known for known in joined if abs(known - mass) < 2e-3), mass)
            joined[key] = joined.get(key, ()) + group
        return list(joined.values())


def _pairs(classes: Classes) -> list[list[tuple[int, int]]]:
    """The pairs of daughters, grouped so that an exchange within a class keeps each group."""
    within = [list(combinations(group, 2)) for group in classes if len(group) > 1]
    return within + [list(product(a, b)) for a, b in combinations(classes, 2)]


def _extremes(recipe: Recipe, registers: list[int]) -> list[int]:
    def fold(op: Operation) -> int:
        return reduce(lambda a, b: recipe.add(op, a, b), registers)

    return list(dict.fromkeys([fold("min"), fold("max")]))


def _power_sum(recipe: Recipe, registers: list[int], power: int) -> int:
    monomial = [0] * power + [1]
    return recipe.sum([recipe.add("polynomial", r, constants=monomial) for r in registers])


def _ordered(frame: RestFrame, classes: Classes) -> list[int]:
    """Enough to fix the decay up to an exchange within the classes."""
    recipe, features = frame.recipe, []
    for group in classes:
        momenta = [frame.momentum(i) for i in group]
        features += _extremes(recipe, momenta) + [recipe.sum(momenta)] * (len(group) > 2)
    for pairs in _pairs(classes):
        features += _extremes(recipe, [frame.scaled_dot(i, j) for i, j in pairs])
        features.append(recipe.sum([frame.cosine(i, j) for i, j in pairs]))
        if len(pairs) > 1:
            features.append(recipe.sum([frame.spatial_dot(i, j) for i, j in pairs]))
    return features


def _summed(frame: RestFrame, classes: Classes) -> list[int]:
    """Smooth sums over each class, which can hold a product of cuts on single daughters."""
    recipe = frame.recipe
    # A trigger takes the hardest daughter, whichever that is.
    features = _extremes(recipe, [frame.momentum(i) for i in frame.daughters])[1:]
    for group in classes:
        momenta = [frame.momentum(i) for i in group]
        features += _extremes(recipe, momenta)[:1]
        if len(group) > 1:
            features.append(recipe.sum([recipe.add("sqrt", p) for p in momenta]))
            features += [_power_sum(recipe, momenta, power) for power in (1, 2)]
    for pairs in _pairs(classes):
        cosines = [frame.cosine(i, j) for i, j in pairs]
        features.append(recipe.sum(cosines))
        if len(pairs) > 1:
            features += [_power_sum(recipe, cosines, power) for power in (2, 3)]
            dots = [frame.spatial_dot(i, j) for i, j in pairs]
            features.append(_power_sum(recipe, dots, 2))
    return features


def _handedness(frame: RestFrame, classes: Classes) -> tuple[list[int], list[int]]:
    """Features of the triple products that are even, and odd, under a reflection."""
    recipe, daughters = frame.recipe, list(frame.daughters)
    if len(daughters) < 4:
        return [], []
    class_of = {i: group for group in classes for i in group}
    even = []
    odd: dict[tuple[tuple[int, ...], ...], list[tuple[int, int]]] = {}
    for four in combinations(daughters, 4):
        triple = frame.triple_product(four)
        even.append(recipe.add("product", triple, triple))
        # An exchange flips the sign; so it does that of the difference of the two momenta.
        order = sorted(four, key=lambda i: class_of[i])
        flips = sum(a > b for a, b in combinations(order, 2))
        for i, j in combinations(order, 2):
            if class_of[i] == class_of[j]:
                difference = recipe.sum([frame.momentum(i), frame.momentum(j)], (1, -1))
                triple = recipe.add("product", triple, difference)
        odd.setdefault(tuple(class_of[i] for i in order), []).append((triple, (-1) ** flips))
    size = recipe.add("sqrt", recipe.sum(even))
    signed = [recipe.sum(*zip(*terms, strict=True)) for terms in odd.values()]
    return [size, recipe.add("sqrt", size)], signed[:5]


def decay_families(frame: RestFrame, identical: Classes) -> list[list[int]]:
    """The families of features; `identical` holds every daughter once, alone or with its twins."""
    even, odd = _handedness(frame, identical)
    symmetric = _summed(frame, frame.equal_masses(identical)) + even
    rest = [register for register in _ordered(frame, identical) if register not in symmetric]
    return [family for family in (list(dict.fromkeys(symmetric)), rest, odd) if family]
