"""Sums in bins, subsamples, and combining p-values."""

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats, Ints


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


def simes(p_values: ArrayLike) -> float:
    """One p-value for many tests (Simes, 1986); 1 for none.

    It is uniform if the tests are independent, and on the safe side if they overlap.
    """
    ordered = np.sort(np.asarray(p_values, dtype=np.float64))
    return float(np.min(ordered * len(ordered) / np.arange(1, len(ordered) + 1), initial=1.0))
