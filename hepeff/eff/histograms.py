"""Histograms from sums that are already known."""

from collections.abc import Sequence
from typing import Any

import hist
import numpy as np

from hepeff._arrays import Floats


def weighted_histogram(axes: Sequence[Any], values: Floats, variances: Floats) -> hist.Hist[Any]:
    result = hist.Hist(*axes, storage=hist.storage.Weight())
    result[...] = np.stack([values, variances], axis=-1).reshape(*result.shape, 2)
    return result
