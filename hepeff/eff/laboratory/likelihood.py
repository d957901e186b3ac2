"""The likelihood of each event's placement, given its decay.

Every event stands beside a few controls: other placements of its own decay. If the sample favours a
placement by the factor r, the chance that the event is the one that was seen is r / Σ r over that
set. This is conditional logistic regression, as for matched case-control studies. Whatever
depends on the decay alone cancels: the physics model, a mass veto, and the efficiency itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel
from hepeff.eff.laboratory.factors import Factor, tabulate
from hepeff.eff.laboratory.levels import Binning, Levels
from hepeff.eff.laboratory.observables import Values
from hepeff.eff.laboratory.placements import Tracks


@dataclass(frozen=True)
class MatchedSets:
    """Event i has the rows from starts[i] up to starts[i + 1], of which the first was seen.

    Attributes
    ----------
    pieces
        The tracks of all rows, in pieces whose observables fit in the processor's cache.
    weights
        Those of the events, scaled so that Σw = Σw². The log-likelihood's curvature is then also
        the variance of its slope, as it is without weights.
    levels
        Those of the observables that were loaded so far.
    """

    pieces: Sequence[Tracks]
    binning: Binning
    starts: Ints
    weights: Singles
    levels: Levels = field(default_factory=Levels)

    def __len__(self) -> int:
        return len(self.weights)

    def first(self, events: int) -> "MatchedSets":
        """The sets of the first events, which share their levels with these."""
        return replace(self, starts=self.starts[: events + 1], weights=self.weights[:events])

    def load(self, factors: Sequence[Factor]) -> None:
        """Find the levels that these factors need. The other methods take that as done."""
        needed = dict.fromkeys(each for factor in factors for each in factor.observables)
        missing = [each for each in needed if len(self.levels.get(each, ())) < self.starts[-1]]
        count = 1 + np.searchsorted(np.cumsum(list(map(len, self.pieces))), self.starts[-1])
        parts = [Levels.of(missing, self.binning, Values(piece)) for piece in self.pieces[:count]]
        self.levels.update({key: np.concatenate([p.pop(key) for p in parts]) for key in missing})

    def logarithm(self, factors: Sequence[Factor], coefficients: Floats) -> Singles:
        """ln r in every row."""
        return self.levels.logarithm(tabulate(factors, coefficients), self.starts[-1])

    def chances(self, logarithm: Singles) -> tuple[Singles, float]:
        """Each row's chance to be the one that was seen, and the log-likelihood."""
        chances = np.exp(_below_largest(logarithm, self.starts))
        _normalise(chances, self.starts)
        return chances, float(self.weights @ np.log(chances[self.starts[:-1]], dtype=np.float64))

    def residuals(self, chances: Singles) -> Singles:
        """The derivative of the log-likelihood by each row's ln r."""
        residuals = -chances * np.repeat(self.weights, np.diff(self.starts))
        residuals[self.starts[:-1]] += self.weights
        return residuals

    def slope(self, factors: Sequence[Factor], chances: Singles) -> Floats:
        """The derivative of the log-likelihood by the factors' coefficients."""
        sums = self.levels.histograms(factors, self.residuals(chances))
        slopes = [each @ factor.basis for each, factor in zip(sums, factors, strict=True)]
        return np.concatenate(slopes, dtype=np.float64)

    def draw(self, chances: Singles, count: int, rng: np.random.Generator) -> Ints:
        """For each event the row that was seen, and `count` more by their chances.

        The shape is (events, 1 + count). The draws are stratified.
        """
        rows = np.repeat(self.starts[:-1, None], 1 + count, axis=1)
        _draw(chances, self.starts, (np.arange(count) + rng.random((len(self), 1))) / count, rows)
        return rows

    def differences(self, factors: Sequence[Factor], pairs: Ints) -> Singles:
        """Rows D, one for each of the first events, such that DᵀD estimates the curvature.

        The curvature is the covariance of the terms within a set: half the mean square of their
        difference between two rows drawn by their chances.
        """
        weights = self.weights[: len(pairs)]
        scale = np.sqrt(0.5 * (self.weights @ self.weights) / (weights @ weights))
        return self.levels.terms(factors, pairs, scale * np.column_stack([weights, -weights]))


@kernel
def _below_largest(values: Singles, starts: Ints) -> Singles:
    """Subtract each set's largest value, and keep the exponential of the rest above zero."""
    lowered = np.empty_like(values)
    for event in range(len(starts) - 1):
        largest = values[starts[event]]
        for row in range(starts[event] + 1, starts[event + 1]):
            largest = max(largest, values[row])
        for row in range(starts[event], starts[event + 1]):
            lowered[row] = max(values[row] - largest, np.float32(-60.0))
    return lowered


@kernel
def _normalise(values: Singles, starts: Ints) -> None:
    """Divide the values of each set by their sum."""
    for event in range(len(starts) - 1):
        own = values[starts[event] : starts[event + 1]]
        scale = np.float32(1.0) / own.sum()
        for row in range(len(own)):
            own[row] *= scale


@kernel
def _draw(chances: Singles, starts: Ints, lots: Floats, rows: Ints) -> None:
    """Invert each set's cumulative chances at its `lots`, which ascend within [0, 1)."""
    for event in range(len(lots)):
        row = starts[event]
        total = chances[row]
        for k in range(lots.shape[1]):
            while total < lots[event, k] and row + 1 < starts[event + 1]:
                row += 1
                total += chances[row]
            rows[event, 1 + k] = row
