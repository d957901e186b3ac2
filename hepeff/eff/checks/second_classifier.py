"""The multidimensional test: can a classifier still tell the corrected sample from the original?

Trees learn where the two differ on one half of the events. On the other half, the sum of their
output times (corrected − original) has mean zero if the model is right.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.checks.residuals import Residuals, bin_index, compare, gaussian_pulls
from hepeff.eff.checks.results import Comparison, Discrepancy

NAME = "second classifier"
TREES = 30


def _train(x: Singles, rows: Residuals, first: Flags) -> Floats:
    """Regress corrected / original − 1 on the first half; return the output for all rows."""
    import xgboost  # Slow to import, and not needed to apply a model.

    data = xgboost.DMatrix(x[:, first].T, nthread=1)
    # In this unit each row's gradient has the variance of its hessian, as in a likelihood.
    size = (np.abs(rows.original) + np.abs(rows.corrected))[first] / 2
    unit = size.sum() / rows.variance[first].sum()
    difference, size = (rows.corrected - rows.original)[first] * unit, size * unit
    settings = {"max_depth": 6, "eta": 0.3, "max_bin": 32, "base_score": 0.0, "nthread": 1}
    booster = xgboost.Booster(settings | {"min_child_weight": size.sum() / 300}, [data])
    output = np.zeros(len(size))
    for tree in range(TREES):
        booster.boost(data, tree, grad=size * output - difference, hess=size)
        output = booster.predict(data, output_margin=True)
    return booster.inplace_predict(x.T, predict_type="margin").astype(np.float64)


def classifier_test(
    x: Singles, rows: Residuals, first: Flags, columns: Mapping[str, Floats]
) -> tuple[Comparison, list[Discrepancy]] | None:
    """Test rows that all have their variations; `first` marks the half to learn from."""
    if min(rows.variance[first].sum(), rows.variance[~first].sum()) <= 0:
        return None
    output = _train(x, rows, first)
    test, output = rows.take(np.flatnonzero(~first)), output[~first]
    output -= np.average(output, weights=np.abs(test.original))
    edges = np.unique(np.quantile(output, [0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1]))
    if len(edges) < 3:
        return None
    statistic = output @ (test.corrected - test.original)
    variance = output**2 @ test.variance
    if not rows.own:
        # Both halves share the model's own error, which the trees partly learn. The first half
        # says how large each variation is, and so what the second should show.
        along = output @ test.shifts
        learnt = rows.take(np.flatnonzero(first))
        precision = learnt.variations * (learnt.original.sum() / learnt.variance.sum())
        seen = (learnt.corrected - learnt.original) @ precision
        signal = np.median(np.sum(precision[:, :8] * learnt.shifts[:, :8], axis=0))
        expected = along @ seen / (1 + signal)
        statistic -= expected
        variance += along @ along / (1 + signal) + (0.4 * expected) ** 2
    pull = float(gaussian_pulls(statistic, variance, output**3 @ test.skew))

    comparison, _ = compare(test, 0.5, NAME, output, edges, "")
    comparison = replace(comparison, chi2=max(pull, 0.0) ** 2, ndf=1.0, p_value=float(ndtr(-pull)))
    index = bin_index(output, edges)
    tails = [index <= min(1, len(edges) - 3), index >= max(len(edges) - 3, 1)]
    named = {name: values[~first] for name, values in columns.items()}
    found = [
        (side, _discrepancy(test, tail, named))
        for side, tail in zip((-1, 1), tails, strict=True)
        if test.original[tail].sum() > 0
    ]
    # A tail that is off the other way than the trees predict is no evidence against the model.
    return comparison, [each for side, each in found if side * each.size > 0]


def _discrepancy(rows: Residuals, tail: Flags, columns: Mapping[str, Floats]) -> Discrepancy:
    """Describe a tail of the output by the variables in which it is most confined."""
    ranges = []
    for name, values in columns.items():
        low, high = np.quantile(values[tail], [0.1, 0.9])
        share = np.mean((values >= low) & (values <= high))
        ranges.append((share, f"{low:.4g} < {name} < {high:.4g}"))
    tightest, *others = sorted(ranges)[:3]
    where = " and ".join([tightest[1], *(text for share, text in others if share < 0.6)])
    total, difference = rows.original[tail].sum(), (rows.corrected - rows.original)[tail].sum()
    model = 0.0 if rows.own else np.sum(rows.shifts[tail].sum(axis=0, dtype=np.float64) ** 2)
    error = np.sqrt(rows.variance[tail].sum() + model)
    name = f"the {tail.mean():.0%} of events that the {NAME} picks out, mostly at {where}"
    return Discrepancy(
        name, float(difference / total), float(error / total), float(difference / error)
    )
