"""The two tests that count events: against the generated count, and where none should be."""

import numpy as np
from scipy.special import gammainc, ndtr, ndtri

from hepeff.eff.checks.correction import Evaluated
from hepeff.eff.checks.residuals import Probes
from hepeff.eff.checks.results import Discrepancy
from hepeff.eff.checks.variance import beyond
from hepeff.eff.table import Table

# The edge of a hole is known only to the last selected event, so new samples have a few beyond it.
EVENTS_AT_AN_EDGE = 2.0


def against_generated(
    table: Table, found: Evaluated, probes: Probes, generated: float
) -> tuple[float, Discrepancy]:
    """Test that Σ w / ε over the selected events is the generated sum of weights.

    The variance is Σ w² (pass / ε − 1)² over the generated events. Those that failed are not at
    hand, but each selected one stands for (1 − ε) / ε of them, which gives Σ (w / ε)² (1 − ε).
    The share of the generated events that have a weight comes from the original sample.
    """
    tested = table.total.sum(where=found.good) / table.total.sum()
    eff = found.eff[found.good]
    shares = table.passed[found.good] / eff / (generated * tested)
    sampling = np.linalg.norm(table.total * (found.good - tested)) / table.total.sum() / tested
    shifts = probes.shifts.sum(axis=0, dtype=np.float64) / probes.rows.original.sum()
    size = float(shares.sum() - 1)
    error = float(np.sqrt(shares**2 @ np.maximum(1 - eff, 0) + sampling**2 + shifts @ shifts))
    pull = float(beyond(size, probes.rows.tolerance)) / error
    total = Discrepancy("the total, against the generated count", size, error, pull)
    return float(2 * ndtr(-abs(pull))), total


def without_weight(
    table: Table, found: Evaluated, scale: float, tolerance: float
) -> tuple[float, Discrepancy] | None:
    """Test that few events were selected where the model says that few can be.

    Their sum of weights is taken as a Poisson count times the unit Σw² / Σw. `scale` takes the
    selected weights, over ε, to the original ones.
    """
    weights, whole = table.passed[found.low], table.passed.sum()
    if weights.sum() <= 0:
        return None
    allowed = np.abs(table.total[found.low]) @ found.most / scale + tolerance * whole
    unit = (weights @ weights) / weights.sum()
    p_value = float(gammainc(weights.sum() / unit, allowed / unit + EVENTS_AT_AN_EDGE))
    return p_value, Discrepancy(
        "the selected events that get no weight",
        -float(weights.sum() / whole),
        float(np.linalg.norm(weights) / whole),
        float(np.clip(ndtri(max(p_value, 1e-300)), -40, 0)),
    )
