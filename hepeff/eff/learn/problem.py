"""The fit as one logistic regression, for independent samples and for subsets alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.parts import Part


@dataclass(frozen=True)
class Problem:
    """Row i has `successes[i]` in `trials[i]`, each with probability ρ = logistic(offset + score).

    `counts.py` derives these from the events' weights, so that their sums count effective events.
    The loss is the quasi-likelihood (Wedderburn, 1974) for a variance ρ(1 − ρ) + κ in each trial:

        d loss / dρ = (trials ρ − successes) / (ρ(1 − ρ) + κ).

    For κ = 0 that is the cross-entropy. The constant κ is the noise of weights that cancel, which
    remains where ρ is 0 or 1. It keeps the loss bounded where a sum of weights is negative.

    Attributes
    ----------
    x
        The features, shape (features, rows), near zero with a spread near one.
    registers
        Where the feature program leaves each of them.
    families
        Features with the same number are likely to matter together.
    offset
        One number, or one for each row.
    unsigned_trials
        Where some trials are negative: a stand-in that is not, and has the same local sums.
    noise
        κ. The default only keeps the loss finite.
    ceiling
        The score is logit(ε / ceiling) + constant, or ln ε + constant if this is infinite.
    exact_failures
        Whether the failures stand for a known density, and so do not fluctuate.
    """

    x: Singles
    registers: tuple[int, ...]
    families: Ints
    successes: Floats
    trials: Floats
    offset: Floats | float
    fold: Ints
    unsigned_trials: Floats | None = None
    noise: float = 1e-6
    ceiling: float = np.inf
    exact_failures: bool = False

    def __len__(self) -> int:
        return len(self.trials)

    def evaluate(self, *parts: Part) -> Floats:
        """The sum of stored parts on every row, shape (outputs, rows)."""
        return evaluate(parts, self.x, self.registers)

    def score(self, parts: Sequence[Part]) -> Floats:
        return self.evaluate(*parts)[0]

    def take(self, rows: Any) -> Self:
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            x=self.x.take(rows, axis=1),
            successes=self.successes[rows],
            trials=self.trials[rows],
            offset=self.offsets[rows] if np.ndim(self.offset) else self.offset,
            fold=self.fold[rows],
            unsigned_trials=None if self.unsigned_trials is None else self.unsigned_trials[rows],
        )

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    @property
    def offsets(self) -> Floats:
        return np.broadcast_to(self.offset, len(self))

    @property
    def exposure(self) -> Floats:
        """The trials as they enter a curvature, which must not be negative."""
        return self.trials if self.unsigned_trials is None else self.unsigned_trials

    @cached_property
    def information(self) -> float:
        """1 / variance of the mean score: the squared error is about parameters / information."""
        return float(self.derivatives(np.zeros(len(self)))[1].sum())

    @property
    def mixing(self) -> float:
        """The loss is the cross-entropy after this share of the outcomes has been swapped."""
        return float(0.5 - 0.5 / np.sqrt(1 + 4 * self.noise))

    def derivatives(self, score: Floats, rows: slice = slice(None)) -> tuple[Floats, Floats]:
        """The derivative of the loss by each row's score, and its expected second derivative."""
        rate = 0.5 + 0.5 * np.tanh(0.5 * (score + self.offsets[rows]))
        slope = rate * (1 - rate)
        damping = slope / (slope + self.noise)
        residual = self.trials[rows] * rate - self.successes[rows]
        return damping * residual, damping * slope * self.exposure[rows]

    def losses(self, score: Floats) -> Floats:
        kept = 1 - 2 * self.mixing
        rate = self.mixing + kept * expit(score + self.offset)
        successes = self.mixing * self.trials + kept * self.successes
        return -successes * np.log(rate) - (self.trials - successes) * np.log1p(-rate)


def evaluate(parts: Sequence[Part], x: Singles, registers: tuple[int, ...]) -> Floats:
    """The sum of stored parts, given the features that stand in these registers."""
    total = np.zeros((parts[0].outputs, x.shape[1]))
    for start in range(0, x.shape[1], 2048):
        rows = slice(start, start + 2048)
        values = np.empty((max(registers) + 1, x[:, rows].shape[1]))
        values[list(registers)] = x[:, rows]
        for part in parts:
            total[:, rows] += part(values)
    return total
