"""A function of a decay as a sum over its daughters and their pairs: a cluster expansion.

    s(x) = Σ_i f(√p_i) + Σ_{i<j} g(Q_ij) + Σ_{i<j} h(cos θ_ij, √E_i, √E_j) + Σ_i u(√E_i, a_i, b_i)

Each function is a Legendre series. The momenta p, energies E and opening angles θ are those in the
parent's rest frame, and Q_ij⁴ = m_ij² − (m_i + m_j)². The roots give more room to soft daughters
and to collinear pairs, where an efficiency changes fastest.

The form suits a mean over orientations of cuts on single tracks. Each cut excludes a cone of
orientations (f), and two cones overlap according to their angle (h). With five daughters or more,
three cones often overlap. That is described by each daughter's surroundings a_i = Σ_j cos θ_ij and
b_i = Σ_j cos² θ_ij (u), as in the embedded-atom model of metals. Those replace g, which describes
cuts on a pair's opening angle. Daughters that are alike share their coefficients, which makes the
series exactly symmetric.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander

from hepeff._arrays import Floats, Ints
from hepeff.eff.laboratory.observables import Group
from hepeff.eff.laboratory.tuning import TUNING
from hepeff.eff.learn.decay_features import RestFrame
from hepeff.eff.parts import Legendre
from hepeff.eff.recipe import Recipe

# The coefficients of h for all pairs together, zeros included. This keeps a model small and quick.
MOST_STORED = 25_000
# A stored part has at most 16³ coefficients.
HIGHEST_ORDER = 15
MANY_DAUGHTERS = 5
# An input is constant beyond its last few points, between which a polynomial could swing freely.
END_POINTS = 3


class Block(NamedTuple):
    """One Legendre series, which is applied to several copies of its inputs.

    Attributes
    ----------
    copies
        The registers of each copy's inputs, all within [−1, 1].
    columns
        Has an axis for the order in each input, and holds the number of that term's coefficient
        within the block, or −1 if there is no such term.
    """

    copies: Sequence[tuple[int, ...]]
    columns: Ints

    @classmethod
    def of(cls, copies: Sequence[tuple[int, ...]], order: int, symmetric: bool = False) -> Self:
        """All terms up to a total order. If `symmetric`, the last two inputs may be exchanged."""
        orders = np.indices((order + 1,) * len(copies[0]))
        free = orders.sum(axis=0) <= order
        if symmetric:
            free &= orders[-2] <= orders[-1]
        columns = np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1)
        return cls(copies, np.maximum(columns, columns.swapaxes(-2, -1)) if symmetric else columns)

    @property
    def orders(self) -> Ints:
        """The total order of each coefficient."""
        orders, used = np.empty(self.columns.max() + 1, np.int64), self.columns >= 0
        orders[self.columns[used]] = np.indices(used.shape).sum(axis=0)[used]
        return orders

    def terms(self, registers: Mapping[int, Floats], highest: int) -> Floats:
        """What multiplies the coefficients up to a total order, shape (coefficients, events)."""
        wanted, highest = self.orders <= highest, min(highest, len(self.columns) - 1)
        rows = np.cumsum(wanted) - 1
        total = np.zeros((wanted.sum(), len(registers[self.copies[0][0]])))
        indices = [i for i in np.argwhere(self.columns >= 0).tolist() if sum(i) <= highest]
        for copy in self.copies:
            polynomials = [legvander(registers[each], highest).T for each in copy]
            for index in indices:
                factors = (p[k] for p, k in zip(polynomials, index, strict=True))
                total[rows[self.columns[*index]]] += reduce(np.multiply, factors)
        return total


@dataclass(frozen=True)
class Series:
    """The form of s(x). Its coefficients are those of its blocks, in turn."""

    blocks: list[Block]

    @classmethod
    def design(cls, recipe: Recipe, first: int, alike: Sequence[Group], coefficients: int) -> Self:
        """Add the inputs to a recipe, and give h the highest order with so many coefficients.

        The daughters' four-momenta start at the register `first`.
        """
        frame = RestFrame(recipe, first, sum(map(len, alike)))
        kinds = {i: group for group in alike for i in group}
        pairs = defaultdict(list)
        for i, j in combinations(kinds, 2):
            pairs[kinds[i], kinds[j]].append((i, j))

        def of_daughters(quantity: Callable[[RestFrame, int], int]) -> dict[int, int]:
            scaled = (_to_unit_range(recipe, [quantity(frame, i) for i in g]) for g in alike)
            return dict(zip(kinds, (each for group in scaled for each in group), strict=True))

        momenta, energies = of_daughters(_root_momentum), of_daughters(_root_energy)
        blocks = [Block.of([(momenta[i],) for i in g], TUNING.momentum_order) for g in alike]
        if len(kinds) < MANY_DAUGHTERS:
            for each in pairs.values():
                masses = _to_unit_range(recipe, [_root_excess(frame, i, j) for i, j in each])
                blocks.append(Block.of([(mass,) for mass in masses], TUNING.mass_order))
        else:
            a, b = of_daughters(_sum_of_cosines), of_daughters(_sum_of_squared_cosines)
            around = ([(energies[i], a[i], b[i]) for i in group] for group in alike)
            blocks += [Block.of(copies, TUNING.surroundings_order) for copies in around]

        copies = {
            key: [(frame.cosine(i, j), energies[i], energies[j]) for i, j in each]
            for key, each in pairs.items()
        }
        highest = int((MOST_STORED / sum(map(len, pairs.values()))) ** (1 / 3)) - 1
        for order in range(min(highest, HIGHEST_ORDER), 1, -1):
            joint = [Block.of(each, order, key[0] == key[1]) for key, each in copies.items()]
            if sum(len(block.orders) for block in joint) <= coefficients:
                break
        return cls(joint + blocks)

    @cached_property
    def inputs(self) -> list[int]:
        """The registers that the series reads."""
        return sorted({each for block in self.blocks for copy in block.copies for each in copy})

    @cached_property
    def widths(self) -> Floats:
        """The prior width of each coefficient, up to a common factor."""
        orders = np.concatenate([block.orders for block in self.blocks])
        return (1.0 + orders) ** -TUNING.series_smoothness

    @cached_property
    def coarse(self) -> Ints:
        """The coefficients of low order, which the distributions of decays can determine."""
        return np.flatnonzero(np.concatenate([b.orders <= _coarse_order(b) for b in self.blocks]))

    def terms(self, registers: Mapping[int, Floats], coarse: bool = False) -> Floats:
        """What multiplies each coefficient, or each `coarse` one: shape (coefficients, events)."""
        orders = [_coarse_order(block) if coarse else len(block.columns) for block in self.blocks]
        return np.vstack([b.terms(registers, k) for b, k in zip(self.blocks, orders, strict=True)])

    def parts(self, coefficients: Floats) -> tuple[Legendre, ...]:
        """The series as stored parts, one for each copy of each block."""
        ends, parts = np.cumsum([len(block.orders) for block in self.blocks]), []
        for block, own in zip(self.blocks, np.split(coefficients, ends[:-1]), strict=True):
            table = np.append(own, 0.0)[block.columns].reshape(1, -1)
            orders = tuple(size - 1 for size in block.columns.shape)
            parts += [Legendre(inputs=c, orders=orders, coefficients=table) for c in block.copies]
        return tuple(parts)


def _coarse_order(block: Block) -> int:
    return TUNING.update_orders[block.columns.ndim > 1]


def _to_unit_range(recipe: Recipe, registers: list[int]) -> list[int]:
    """Map several registers to [−1, 1], all in the same way."""
    values = np.sort(np.concatenate([recipe.values[register] for register in registers]))
    low, high = values[END_POINTS], values[-1 - END_POINTS]
    middle, half = (high + low) / 2, (high - low) / 2 + 1e-6
    scaled = (recipe.affine(register, 1 / half, -middle / half) for register in registers)
    return [recipe.add("clip", register, constants=(-1, 1)) for register in scaled]


def _root_momentum(frame: RestFrame, i: int) -> int:
    return frame.recipe.add("sqrt", frame.momentum(i))


def _root_energy(frame: RestFrame, i: int) -> int:
    square = frame.recipe.sum([frame.spatial_dot(i, i), frame.scaled_dot(i, i)])
    return frame.recipe.add("sqrt", frame.recipe.add("sqrt", square))


def _root_excess(frame: RestFrame, i: int, j: int) -> int:
    """Q_ij up to a factor: the 4th root of p_i·p_j − m_i m_j, with the daughters' usual masses."""
    recipe = frame.recipe
    squares = [np.median(recipe.values[frame.scaled_dot(k, k)]) for k in (i, j)]
    excess = recipe.affine(frame.scaled_dot(i, j), 1.0, -np.sqrt(abs(np.prod(squares))))
    return recipe.add("sqrt", recipe.add("sqrt", excess))


def _cosines(frame: RestFrame, i: int) -> list[int]:
    return [frame.cosine(i, j) for j in frame.daughters if j != i]


def _sum_of_cosines(frame: RestFrame, i: int) -> int:
    return frame.recipe.sum(_cosines(frame, i))


def _sum_of_squared_cosines(frame: RestFrame, i: int) -> int:
    return frame.recipe.sum([frame.recipe.add("product", c, c) for c in _cosines(frame, i)])
