"""Combining p-values."""

import numpy as np
from numpy.typing import ArrayLike


def simes(p_values: ArrayLike) -> float:
    """One p-value for many tests (Simes, 1986); 1 for none.

    It is uniform if the tests are independent, and on the safe side if they overlap.
    """
    ordered = np.sort(np.asarray(p_values, dtype=np.float64))
    return float(np.min(ordered * len(ordered) / np.arange(1, len(ordered) + 1), initial=1.0))
