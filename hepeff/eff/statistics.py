"""Sums in bins, and combining p-values."""

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats


def bin_sums(index: ArrayLike, weights: ArrayLike, bins: int = 0) -> Floats:
    """The sum of the weights at each index, for at least so many bins."""
    return np.asarray(np.bincount(index, weights, bins), dtype=np.float64)


def simes(p_values: ArrayLike) -> float:
    """One p-value for many tests (Simes, 1986); 1 for none.

    It is uniform if the tests are independent, and on the safe side if they overlap.
    """
    ordered = np.sort(np.asarray(p_values, dtype=np.float64))
    return float(np.min(ordered * len(ordered) / np.arange(1, len(ordered) + 1), initial=1.0))
