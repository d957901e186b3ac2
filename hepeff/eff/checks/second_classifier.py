"""The multidimensional test: can a classifier still tell the corrected sample from the original?

Trees learn where the two differ on one half of the events. On the other half, the sum of their
output times (corrected − original) has mean zero if the model is right.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.checks.binning import Axis, Binned, Columns, bin_index, in_bins, whereabouts
from hepeff.eff.checks.comparison import CREDITED, compare, differences
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.results import Comparison, Discrepancy
from hepeff.eff.checks.variance import beyond, significance

NAME = "second classifier"
TREES = 30
# A leaf holds at least this share of the events' weight.
SMALLEST_LEAF = 1 / 300
# The output is shown in bins between these quantiles; the outer two on each side are its tails.
QUANTILES = (0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1)
# The first variations follow whole modes of the model's covariance, and later ones mix several.
LEADING = 8
# The variations give what the trees learn of the model's own error only to about this fraction.
ROUGHNESS = 0.4


def classifier_test(
    x: Singles, probes: Probes, columns: Columns
) -> tuple[Comparison, list[Discrepancy]] | None:
    """Test the probes, whose features are `x`, shape (features, probes), and `columns`."""
    first, second = probes.half, ~probes.half
    # A random half of Sobol points, in leaves of many variables, is as noisy as any sample.
    rows = replace(probes.rows, quasi_random=False)
    learnt, test = rows.take(first), rows.take(second)
    if not all(np.any(half.corrected != half.original) for half in (learnt, test)):
        return None
    output = _train(x[:, first], learnt).inplace_predict(x[:, second].T, predict_type="margin")
    if not test.original.sum() > 0 < learnt.original.sum():
        return None
    # A constant then adds nothing, so the scale of the corrected sample does not matter.
    output = output - np.average(output, weights=test.original)
    edges = np.unique(np.quantile(output, QUANTILES))
    if len(edges) < 3:
        return None

    sums = test.times(output).sums()
    expected, model_variance = _from_the_models_error(probes, output)
    statistic = sums.corrected - sums.original - expected
    excess = beyond(statistic, test.tolerance * np.abs(output) @ test.original)
    pull = float(significance(excess, sums.variance + model_variance, sums.third_cumulant))

    index, shifts = bin_index(output, edges), probes.shifts[second]
    filled = (in_bins(index, terms, len(edges)) for terms in (test.terms(), shifts))
    found = differences(Binned(NAME, "", Axis(edges), *filled), test.normalised)
    comparison = replace(
        compare(found, test),
        chi2=max(pull, 0.0) ** 2,
        ndf=1.0,
        p_value=float(ndtr(-pull)),
    )
    named = {name: values[second] for name, values in columns.items()}
    tails = {-1: index <= min(1, len(edges) - 3), 1: index >= max(len(edges) - 3, 1)}
    described = [
        (side, _discrepancy(test, shifts, tail, named))
        for side, tail in tails.items()
        if test.original[tail].sum() > 0
    ]
    # A tail that is off the other way than the trees predict is no evidence against the model.
    return comparison, [each for side, each in described if side * each.size > 0]


def _train(x: Singles, rows: Residuals) -> Any:
    """Regress corrected / original − 1 by least squares."""
    import xgboost  # Slow to import, and not needed to apply a model.

    data = xgboost.DMatrix(x.T, nthread=1)
    size = (np.abs(rows.original) + np.abs(rows.corrected)) / 2
    difference = rows.corrected - rows.original
    # In this unit each row's gradient has the variance of its hessian, as in a likelihood.
    unit = size.sum() / (difference @ difference)
    difference, size = difference * unit, size * unit
    settings = {"max_depth": 6, "eta": 0.3, "max_bin": 32, "base_score": 0.0, "nthread": 1}
    booster = xgboost.Booster(settings | {"min_child_weight": size.sum() * SMALLEST_LEAF}, [data])
    output = np.zeros(len(size))
    for tree in range(TREES):
        booster.boost(data, tree, grad=size * output - difference, hess=size)
        output = booster.predict(data, output_margin=True)
    return booster


def _from_the_models_error(probes: Probes, output: Floats) -> tuple[float, float]:
    """The mean and the variance that the model's own error gives the statistic.

    Both halves share that error, and the trees partly learn it. The first half measures each
    variation, with a `signal` to noise, and so says what the second should show: the same on new
    samples, and the opposite on the model's own, whose sum the fit has balanced.
    """
    learnt = probes.rows.take(probes.half)
    variations, residuals = probes.variations[probes.half], learnt.corrected - learnt.original
    along = output.astype(np.float32) @ probes.shifts[~probes.half]
    if learnt.normalised:
        variations -= np.average(variations, axis=0, weights=learnt.original)
    precision = learnt.original.sum() / (residuals @ residuals)
    seen = precision * (residuals @ variations)
    signal = precision * np.median(learnt.original @ variations[:, :LEADING] ** 2)
    # Half of a model's own samples cannot hold more than half of its information.
    spread = 1 - np.clip(signal, 0.0, 0.5) if learnt.own else 1 + max(signal, 0.0)
    expected = along @ seen / spread
    if learnt.own:
        return -CREDITED * float(expected), float(ROUGHNESS * expected) ** 2
    # A few random mixtures estimate a product of two vectors with this variance (Hutchinson).
    sampling = (along @ along) * (seen @ seen) / spread**2 / len(seen)
    return float(expected), float(along @ along / spread + sampling + (ROUGHNESS * expected) ** 2)


def _discrepancy(rows: Residuals, shifts: Singles, tail: Flags, columns: Columns) -> Discrepancy:
    """The discrepancy in a tail of the output."""
    sums, where = rows.take(tail).sums(), whereabouts(columns, tail)
    model = 0.0 if rows.own else np.sum(shifts[tail].sum(axis=0, dtype=np.float64) ** 2)
    difference, variance = sums.corrected - sums.original, sums.variance + model
    excess = beyond(difference, rows.tolerance * sums.original)
    return Discrepancy(
        f"the {tail.mean():.0%} of events that the {NAME} picks out, mostly at {where}",
        float(difference / sums.original),
        float(np.sqrt(variance) / sums.original),
        float(significance(excess, variance, sums.third_cumulant)),
    )
