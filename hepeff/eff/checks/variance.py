"""How far a sum of residuals is from zero, for weights of any size and sign.

Each row has the residual d = corrected − original, which is w (pass / ε − 1) for a subset. The
rows are independent, and for a right model Σd has mean zero and the variance Σd², whatever the
weights know about passing. The binomial w² (1 − ε) / ε does not: it fails for sWeights, whose
background passes at another rate.

As it stands, Σd² is too small in just the bins that have fluctuated down. So the positive and the
negative residuals are summed apart, to P and M, and each sum is taken as a Poisson count times a
unit u = Σd² / Σ|d| (the scaled Poisson distribution of Bohm and Zech). If both have one mean, then

    variance = P u₋ + M u₊,        third cumulant = variance × (u₊ − u₋).

That is Σd² where P = M, and for unit weights and one efficiency it is the binomial variance,
whatever was observed. docs/closure.md gives the measured rates of false failures.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from hepeff._arrays import Floats

# A bin may have seen no residual of one sign, or none of the rare large ones. Each unit therefore
# also counts at most this much of one residual as the model expects it (Jeffreys' half event).
PRIOR_EVENTS = 0.5
_TINY = 1e-300


class Side(NamedTuple):
    """Sums over the residuals of one sign: observed, and as the model expects them."""

    size: Floats
    square: Floats
    expected_square: Floats
    expected_cube: Floats

    @classmethod
    def of(cls, residual: Floats, noise: Any, outcomes: list[tuple[Floats, Floats]]) -> Self:
        """The positive side of single rows; `outcomes` are their possible (residual, chance).

        `noise` is a row's variance over that of an independent event.
        """
        seen = np.maximum(residual, 0.0)
        square, cube = np.zeros((2, len(seen)))
        for value, chance in outcomes:
            value = np.maximum(value, 0.0)
            part = chance * value * value
            square += part
            cube += part * value
        return cls(seen, noise * seen * seen, square, cube)

    @property
    def unit(self) -> Floats:
        typical = self.expected_cube / (self.expected_square + _TINY)
        # So many residuals of that size are expected. A rare one must not count as half seen.
        expected = self.expected_square / (typical**2 + _TINY)
        prior = PRIOR_EVENTS * expected / (1 + expected)
        return (self.square + prior * typical**2) / (self.size + prior * typical + _TINY)


class Sums(NamedTuple):
    """All that the tests need of a set of rows. Every field adds up over rows and over bins."""

    original: Floats
    original_square: Floats
    selected: Floats
    selected_square: Floats
    corrected: Floats
    corrected_square: Floats
    above: Side
    below: Side

    @classmethod
    def from_columns(cls, table: Floats) -> Self:
        """The inverse of `columns`."""
        fields, side = list(table.T), len(Side._fields)
        *plain, above, below = *fields[: -2 * side], fields[-2 * side : -side], fields[-side:]
        return cls._make([*plain, Side(*above), Side(*below)])

    def columns(self) -> Floats:
        """Shape (rows or bins, `COLUMNS`)."""
        return np.stack([*self[:-2], *self.above, *self.below], axis=-1)

    @property
    def variance(self) -> Floats:
        """Of corrected − original, if the model is right."""
        return self.above.size * self.below.unit + self.below.size * self.above.unit

    @property
    def third_cumulant(self) -> Floats:
        return self.variance * (self.above.unit - self.below.unit)

    @property
    def events(self) -> Floats:
        """The effective number of residuals of the rarer sign that a right model would have."""
        above, below = self.above.unit, self.below.unit
        return self.variance / ((above + below) * np.maximum(above, below) + _TINY)


COLUMNS = len(Sums._fields) - 2 + 2 * len(Side._fields)


def significance(difference: Any, variance: Any, third_cumulant: Any) -> Any:
    """The Gaussian equivalent of a skewed sum of mean zero; 0 where it has no variance.

    The sum is matched to a Poisson count n of mean μ with the same skewness γ = 1 / √μ. The result
    is the signed root of the likelihood ratio, 2 (n ln(n / μ) − n + μ). A sixth of an event is
    added to n, which centres that root on zero.
    """
    error = np.sqrt(np.where(variance > 0, variance, np.inf))
    skewness = third_cumulant / error / error**2
    pull = difference / error + np.clip(skewness, -1, 1) / 6
    excess = np.maximum(skewness * pull, -1.0)  # n / μ − 1
    # The ratio to the Gaussian χ² goes to 1 with the excess, where the formula is 0 / 0.
    excess = np.where(np.abs(excess) < 1e-4, 1e-4, excess)
    ratio = 2 * (xlogy(1 + excess, 1 + excess) - excess) / excess**2
    return pull * np.sqrt(ratio)


def beyond(difference: Any, allowed: Any) -> Any:
    """The part of a difference that exceeds what is tolerated."""
    return np.sign(difference) * np.maximum(np.abs(difference) - np.abs(allowed), 0.0)
