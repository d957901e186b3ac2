"""Sums in bins, subsamples, and combining p-values."""

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats, Ints

# Not a seed that a toy study would use: its events would then decide which of them are drawn.
_SEED = 0x5EED_0F_2B17


def bin_sums(index: ArrayLike, weights: ArrayLike, bins: int = 0) -> Floats:
    """The sum of the weights at each index, for at least so many bins."""
    return np.asarray(np.bincount(index, weights, bins), dtype=np.float64)


def spread_rows(size: int, most: int) -> Ints:
    """At most so many of `size` rows, in order, and always the same ones.

    They are drawn at random: every nth point of a Sobol sequence covers only a part of space.
    """
    if size <= most:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False, shuffle=False))


def important_rows(importance: Floats, count: int) -> tuple[Ints, Floats]:
    """About so many rows, drawn in proportion to their importance, and what each stands for."""
    chance = np.minimum(importance * (count / importance.sum()), 1.0)
    rows = np.flatnonzero(np.random.default_rng(_SEED).random(len(chance)) < chance)
    return rows, 1 / chance[rows]


def simes(p_values: ArrayLike) -> float:
    """One p-value for many tests (Simes, 1986); 1 for none.

    It is uniform if the tests are independent, and on the safe side if they overlap.
    """
    ordered = np.sort(np.asarray(p_values, dtype=np.float64))
    return float(np.min(ordered * len(ordered) / np.arange(1, len(ordered) + 1), initial=1.0))
