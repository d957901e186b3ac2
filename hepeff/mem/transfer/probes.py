"""What the fits to the tables of a `Simulation` share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepeff._arrays import Flags, Floats
from hepeff.mem.transfer.simulation import Table

MIN_PROBES = 50
# More probes would not change a curve of three coefficients visibly.
_MAX_PROBES = 50_000


def rows_of(table: Table, kept: Flags) -> Table:
    """At most `_MAX_PROBES` of these rows, evenly from all the files."""
    rows = np.flatnonzero(kept)
    return {key: column[rows[:: 1 + len(rows) // _MAX_PROBES]] for key, column in table.items()}


def maximum(
    log_likelihood: Callable[[Floats], Any], centre: Sequence[float], width: Sequence[float]
) -> list[float]:
    """The parameters at which the sum of these terms and of a Gaussian prior is largest."""
    from scipy.optimize import minimize

    middle, scale = np.array(centre), np.array(width)

    def cost(steps: Floats) -> float:
        return float(0.5 * steps @ steps - np.sum(log_likelihood(middle + scale * steps)))

    bounds, options = [(-6, 6)] * len(middle), {"ftol": 1e-10}
    best = minimize(cost, 0 * middle, method="L-BFGS-B", bounds=bounds, options=options)
    return list(map(float, middle + scale * best.x))
