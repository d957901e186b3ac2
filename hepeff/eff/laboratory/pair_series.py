"""A function of a decay as a sum over its pairs of daughters.

    s(x) = Σ_{i<j} Σ_{k+l+m ≤ order} c_klm P_k(cos θ_ij) P_l(E_i) P_m(E_j),

with Legendre polynomials P of the energies and opening angles in the parent's rest frame. This is
a cluster expansion cut off after the pairs. It suits a mean over orientations of cuts on single
tracks, each of which excludes a cone of orientations: two cones overlap according to their angle.
Daughters that are alike share their coefficients, which makes the series exactly symmetric.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from hepeff._arrays import Floats, Ints
from hepeff.eff.laboratory.observables import Group
from hepeff.eff.learn.decay_features import RestFrame
from hepeff.eff.parts import Legendre
from hepeff.eff.recipe import Recipe

# The coefficients of all pairs together, zeros included. This keeps a model small and quick.
MOST_STORED = 25_000
# A stored part has at most 16³ coefficients.
HIGHEST_ORDER = 15
# The prior width of a coefficient falls with this power of its total order.
SMOOTHNESS = 2.0


@dataclass(frozen=True)
class PairSeries:
    """The form of a series.

    Attributes
    ----------
    inputs
        For each pair, the registers of its cosine and of its two energies, all within [−1, 1].
    columns
        For each pair and each (k, l, m), the number of its coefficient, or −1 if it has none.
    """

    inputs: list[tuple[int, int, int]]
    columns: Ints

    @classmethod
    def design(cls, recipe: Recipe, first: int, alike: Sequence[Group], coefficients: int) -> Self:
        """Add the inputs to a recipe, and take the highest order with at most so many coefficients.

        The daughters' four-momenta start at the register `first`.
        """
        frame = RestFrame(recipe, first, sum(map(len, alike)))
        energies, kinds = {}, {}
        for kind, group in enumerate(alike):
            squares = (recipe.sum([frame.spatial_dot(i, i), frame.scaled_dot(i, i)]) for i in group)
            own = [recipe.add("sqrt", square) for square in squares]
            sizes = [recipe.values[register] for register in own]
            middle, half = (np.max(sizes) + np.min(sizes)) / 2, np.ptp(sizes) / 2 + 1e-6
            for i, register in zip(group, own, strict=True):
                scaled = recipe.affine(register, 1 / half, -middle / half)
                energies[i], kinds[i] = recipe.add("clip", scaled, constants=(-1, 1)), kind
        pairs = list(combinations(energies, 2))
        inputs = [(frame.cosine(i, j), energies[i], energies[j]) for i, j in pairs]
        order = min(int((MOST_STORED / len(pairs)) ** (1 / 3)) - 1, HIGHEST_ORDER)
        while True:
            columns = _columns([(kinds[i], kinds[j]) for i, j in pairs], order)
            if columns.max() < coefficients or order == 2:
                return cls(inputs, columns)
            order -= 1

    @property
    def size(self) -> int:
        return int(self.columns.max()) + 1

    def terms(self, registers: Floats) -> Floats:
        """What multiplies each coefficient, shape (coefficients, events)."""
        total = np.zeros((self.size, registers.shape[1]))
        for inputs, columns in zip(self.inputs, self.columns, strict=True):
            a, b, c = (legvander(registers[i], len(columns) - 1).T for i in inputs)
            for first, second in np.argwhere(columns[0] >= 0):
                product = b[first] * c[second]
                for k, column in enumerate(columns[: len(columns) - first - second, first, second]):
                    total[column] += a[k] * product
        return total

    @property
    def widths(self) -> Floats:
        """The prior width of each coefficient, up to a common factor."""
        widths, used = np.empty(self.size), self.columns >= 0
        orders = np.indices(self.columns.shape)[1:].sum(axis=0)
        widths[self.columns[used]] = (1.0 + orders[used]) ** -SMOOTHNESS
        return widths

    def parts(self, coefficients: Floats) -> tuple[Legendre, ...]:
        """The series as stored parts, one for each pair."""
        padded, orders = np.append(coefficients, 0.0), (self.columns.shape[1] - 1,) * 3
        return tuple(
            Legendre(inputs=inputs, orders=orders, coefficients=padded[columns].reshape(1, -1))
            for inputs, columns in zip(self.inputs, self.columns, strict=True)
        )


def _columns(kinds: list[tuple[int, int]], order: int) -> Ints:
    """Number the coefficients, given the kinds of the two daughters in each pair."""
    k, first, second = np.indices((order + 1,) * 3)
    tables, count = {}, 0
    for kind in dict.fromkeys(kinds):
        symmetric = kind[0] == kind[1]
        free = (k + first + second <= order) & ((first <= second) | (not symmetric))
        table = np.where(free, count + np.cumsum(free).reshape(free.shape) - 1, -1)
        tables[kind] = np.maximum(table, table.swapaxes(1, 2)) if symmetric else table
        count += int(free.sum())
    return np.array([tables[kind] for kind in kinds])
