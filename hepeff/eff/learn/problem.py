"""The fit as one logistic regression, for independent samples and for subsets alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.parts import Part
from hepeff.eff.table import Table


@dataclass(frozen=True)
class Problem:
    """Row i succeeds with probability logistic(offset + score), in `trials[i]` weighted trials.

    For independent samples a success is a selected event and a failure an original one, so the
    score is the logarithm of the relative efficiency. For a subset it is the log-odds to pass,
    minus that of the mean. Weights are scaled so that their sums count effective events.

    The loss is the cross-entropy, unless some weights are negative. It would then fall without
    end wherever their sum happens to be negative too, so the squared error of the probability
    takes its place: bounded, with the same minimum and, at score zero, the same curvature.

    Attributes
    ----------
    x
        The features, shape (features, rows), near zero with a spread near one.
    registers
        Where the feature program leaves each of them.
    families
        Features with the same number are likely to matter together.
    signed
        Whether some weights are negative.
    exact_failures
        Whether the failures stand for a known density, and so do not fluctuate.
    """

    x: Singles
    registers: tuple[int, ...]
    families: Ints
    successes: Floats
    trials: Floats
    offset: float
    fold: Ints
    signed: bool = False
    exact_failures: bool = False

    def __len__(self) -> int:
        return len(self.trials)

    def evaluate(self, *parts: Part) -> Floats:
        """The sum of stored parts on every row, shape (outputs, rows)."""
        return evaluate(parts, self.x, self.registers)

    def score(self, parts: Sequence[Part]) -> Floats:
        return self.evaluate(*parts)[0]

    def take(self, rows: Any) -> Self:
        return replace(
            self,
            x=self.x[:, rows],
            successes=self.successes[rows],
            trials=self.trials[rows],
            fold=self.fold[rows],
        )

    @property
    def information(self) -> float:
        """1 / variance of the mean score: the squared error is about parameters / information."""
        return float(self.trials.sum() / (2 * np.cosh(self.offset / 2)) ** 2)

    @cached_property
    def weights(self) -> tuple[Floats, Floats, float]:
        """The successes, trials and offset that enter the loss: if signed, with even odds."""
        if not self.signed:
            return self.successes, self.trials, self.offset
        rate = 1 / (1 + np.exp(-self.offset))
        successes = 2 * (1 - rate) * self.successes
        return successes, successes + 2 * rate * (self.trials - self.successes), 0.0

    @cached_property
    def signs(self) -> float:
        """Σ weight / Σ |weight|: a curvature takes each weight as its size times this."""
        return float(self.weights[1].sum() / np.abs(self.weights[1]).sum())

    def derivatives(self, score: Floats) -> tuple[Floats, Floats]:
        """The derivative of the loss by each row's score, and its expected second derivative."""
        successes, trials, offset = self.weights
        rate = 0.5 + 0.5 * np.tanh(0.5 * (score + offset))
        slope = rate * (1 - rate)
        if not self.signed:
            return trials * rate - successes, trials * slope
        return 4 * slope * (trials * rate - successes), 4 * self.signs * np.abs(trials) * slope**2

    def losses(self, score: Floats) -> Floats:
        successes, trials, offset = self.weights
        if self.signed:
            rate = 0.5 + 0.5 * np.tanh(0.5 * score)
            return 2 * rate * (trials * rate - 2 * successes)
        return trials * np.logaddexp(0.0, score + offset) - successes * (score + offset)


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


def as_counts(weights: Floats) -> float:
    """The factor that makes the sum of the weights equal to its variance."""
    return float(weights.sum() / (weights @ weights))


def trial_counts(table: Table) -> tuple[Floats, Floats, float]:
    """Return the successes, the trials and the offset of a `Problem`."""
    if table.binomial:
        scale = as_counts(table.total)
        successes, trials = scale * table.passed, scale * table.total
    else:
        successes = as_counts(table.passed) * table.passed
        trials = successes + as_counts(table.total) * table.total
    # Jeffreys' half events keep the odds finite when every event passes.
    failures = max(trials.sum() - successes.sum(), 0.0)
    return successes, trials, float(np.log((successes.sum() + 0.5) / (failures + 0.5)))
