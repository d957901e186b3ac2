"""The two samples of a closure test, row by row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.checks.variance import Side, Sums

# In bins of one or two variables, Sobol points have at most this share of a Poisson variance.
QUASI_RANDOM_NOISE = 0.02


@dataclass(frozen=True)
class Residuals:
    """A selected sample that `factor` should turn into the original one.

    Attributes
    ----------
    original, selected
        Each row's weight in the two samples; zero where it is absent or is not to be tested.
    factor
        1 / ε, times the scale that gives both samples one sum if they are `normalised`.
    even_factor
        What gives the selected sample the sum of the original one, without any correction.
    worth
        A selected event stands for worth × factor original events, whatever their weights.
    subset
        Whether the selected events are among the original ones.
    normalised
        Whether only the shapes are compared.
    own
        Whether the model was fitted to these samples.
    quasi_random
        Whether the original rows are Sobol points that stand for a known density.
    tolerance
        The relative difference that does not count against the model.
    """

    original: Floats
    selected: Floats
    factor: Floats
    even_factor: float
    worth: float
    subset: bool
    normalised: bool
    own: bool
    quasi_random: bool
    tolerance: float

    @classmethod
    def of(
        cls,
        original: Floats,
        selected: Floats,
        weight: Floats,
        *,
        normalised: bool,
        own: bool,
        quasi_random: bool = False,
        tolerance: float = 0.0,
    ) -> Self:
        """From each row's weight 1 / ε, which is 0 for a row that is not to be tested."""
        original, selected = original * (weight > 0), selected * (weight > 0)
        factor = weight * (original.sum() / (selected @ weight)) if normalised else weight
        chosen = selected != 0
        worth = np.count_nonzero(original) / float(factor.sum(where=chosen))
        subset = bool(np.count_nonzero(original[chosen]) > chosen.sum() / 2)
        even = float(original.sum() / selected.sum())
        return cls(
            original,
            selected,
            factor,
            even,
            worth,
            subset,
            normalised,
            own,
            quasi_random,
            tolerance,
        )

    def __len__(self) -> int:
        return len(self.original)

    @property
    def corrected(self) -> Floats:
        return self.selected * self.factor

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(
            self,
            original=self.original[rows],
            selected=self.selected[rows],
            factor=self.factor[rows],
        )

    def times(self, function: Floats) -> Self:
        """Both samples, weighted by a function of phase space."""
        return replace(self, original=self.original * function, selected=self.selected * function)

    def terms(self) -> Floats:
        """What each row adds to the `Sums` of its bin, shape (rows, columns)."""
        weight, corrected = self.original, self.corrected
        # What an original row lets one expect, if its weight knows nothing of passing: a selected
        # event with the chance 1 / count, and otherwise, or besides, the row itself unmatched.
        count = np.maximum(self.worth * self.factor, 1 + 1e-9 if self.subset else 1e-9)
        step = QUASI_RANDOM_NOISE if self.quasi_random else 1.0
        outcomes = [
            (weight * (count - self.subset), 1 / count),
            (-weight * step, (1 - self.subset / count) / step),
        ]
        noise = np.where(corrected == 0, step, 1.0)
        above = Side.of(corrected - weight, noise, outcomes)
        below = Side.of(weight - corrected, noise, [(-value, chance) for value, chance in outcomes])
        return Sums(
            weight,
            weight**2,
            self.selected,
            self.selected**2,
            corrected,
            corrected**2,
            above,
            below,
        ).columns()

    def sums(self) -> Sums:
        return Sums.from_columns(self.terms().sum(axis=0))


@dataclass(frozen=True)
class Probes:
    """A random part of the rows, on which the model's variations are evaluated.

    Attributes
    ----------
    index
        Their numbers among all rows, in random order.
    variations
        Shape (probes, variations): the relative change of the efficiency.
    stand_for
        How many rows each of them stands for.
    half
        Splits them in two, with all candidates of an event on one side.
    """

    index: Ints
    rows: Residuals
    variations: Singles
    stand_for: float
    half: NDArray[np.bool_]

    @cached_property
    def shifts(self) -> Singles:
        """What each variation does to a row's expected residual, up to its sign."""
        return self.variations * self.rows.original[:, None].astype(np.float32)
