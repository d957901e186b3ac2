"""Applying a model to the samples of a closure test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, ndtri

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.checks.residuals import Residuals, bin_edges, bin_index, filled, histogram
from hepeff.eff.checks.results import Discrepancy, ScoreCurve
from hepeff.eff.folds import assign_folds
from hepeff.eff.model import Model
from hepeff.eff.prediction import Prediction, Status
from hepeff.eff.recipe import run
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import FEWEST_EVENTS, Table, effective_count
from hepeff.errors import InputError

# The variations are evaluated, and the second classifier trained and tested, on so many rows.
PROBES = 200_000


@dataclass(frozen=True)
class Correction:
    """The rows that got a weight, shuffled, and what is known about those that did not.

    Attributes
    ----------
    half
        Splits the rows in two, with all candidates of an event on one side.
    unweighted
        The test of the selected events that lie where the model expects next to none.
    normalisation
        The corrected sum against the generated count, if one was given.
    """

    inputs: Floats
    residuals: Residuals
    half: Flags
    score: ScoreCurve
    unrecoverable: float
    unweighted: tuple[float, Discrepancy] | None
    normalisation: Discrepancy | None


def correct(
    model: Model, table: Table, absolute: bool, generated: float | None, seed: int
) -> Correction:
    """Weight the table; unless `absolute`, scale the corrected sample to the original's sum."""
    size = len(model.variables) + 4 * len(model.decay)
    own = table.digest(size) == model.training.digest
    member = assign_folds(table.ids, len(model.members), model.training.seed) if own else None
    prediction = model.evaluate(table.inputs[:size], member=member)
    good = prediction.status == Status.GOOD
    order = np.random.default_rng(seed).permutation(np.flatnonzero(good))
    rows, eff = table.take(order), prediction.eff[order]
    if min(map(effective_count, (rows.total, rows.passed))) < FEWEST_EVENTS:
        msg = (
            "the model gives next to none of these events a weight: check that they have the "
            "units and the definitions of the samples that it was fitted to"
        )
        raise InputError(msg)

    scale = 1.0 if absolute else rows.total.sum() / (rows.passed / eff).sum()
    corrected = scale * rows.passed / eff
    variance, skew = _cumulants(rows, corrected, scale / eff)
    variations = _variations(model, rows.inputs[:size, :PROBES])
    means = (rows.total[:PROBES] / rows.total[:PROBES].sum()).astype(np.float32) @ variations
    if not absolute:
        variations -= means
    normalisation = None
    if generated is not None:
        expected = generated * rows.total.sum() / table.total.sum()
        normalisation = _normalisation(rows.passed / eff / expected, eff, means)
    residuals = Residuals(
        rows.total,
        rows.passed * (table.total.sum() / table.passed.sum()),
        corrected,
        variance,
        skew,
        variations,
        len(rows) / len(variations),
        not absolute,
        own,
    )
    return Correction(
        rows.inputs,
        residuals,
        assign_folds(rows.ids, 2, seed + 1) == 0,
        _score_curve(model, rows, prediction.score[order], scale),
        float(np.clip(table.total[~good].sum() / table.total.sum(), 0.0, 1.0)),
        _unweighted(table, prediction, scale),
        normalisation,
    )


def _normalisation(shares: Floats, eff: Floats, shifts: Singles) -> Discrepancy:
    """The selected events' `shares` of the generated count should add up to one."""
    size = float(shares.sum() - 1)
    error = float(np.sqrt(shares**2 @ np.maximum(1 - eff, 0) + shifts @ shifts))
    return Discrepancy("the total, against the generated count", size, error, size / error)


def _cumulants(rows: Table, corrected: Floats, factor: Floats) -> tuple[Floats, Floats]:
    """Variance and third cumulant of corrected − original, to be summed over rows.

    Where it can be, each is taken from the original events and the model. One taken from the
    selected events would be too small in just the bins that have fluctuated down.
    """
    w = rows.total
    if rows.binomial:
        odds = np.maximum(factor - 1, 0.5 / len(rows))
        return w**2 * odds, w**3 * odds * (odds - 1)
    difference = corrected - w
    chosen = rows.passed[rows.passed != 0]
    if np.ptp(chosen) > 0 or (w[rows.passed != 0] != 0).any() or (w < 0).any():
        # Weights may vary over phase space in ways that only the events themselves show.
        return difference**2, difference**3
    # With few original events their own sum is the better guide, and the other way round.
    step = chosen[0] * factor
    trust = (w @ w) / (w @ w + w @ step)
    expected = (1 - trust) * w + trust * corrected
    typical = w[w != 0].mean() if np.ptp(w[w != 0]) == 0 else None
    if typical is None:
        return w**2 + expected * step, expected * step**2 - w**3
    return expected * (step + typical), expected * (step**2 - typical**2)


def _variations(model: Model, inputs: Floats) -> Singles:
    relative = np.empty((inputs.shape[1], model.n_variations), np.float32)
    for start in range(0, len(relative), 8192):
        part = model.evaluate(inputs[:, start : start + 8192], variations=True, cross_fit=False)
        eff = np.maximum(part.eff, model.floor)[:, None]
        relative[start : start + 8192] = np.clip((part.variations - part.eff[:, None]) / eff, -1, 1)
    return relative


def _score_curve(model: Model, rows: Table, score: Floats, scale: float) -> ScoreCurve:
    events = min(effective_count(rows.total), effective_count(rows.passed))
    edges = bin_edges(score, int(np.clip(np.sqrt(events / 20), 4, 40)))
    index = bin_index(score, edges)
    original = filled("score", edges, index, rows.total)
    selected = filled("score", edges, index, rows.passed)
    content = np.where(original.values() > 0, original.values(), np.inf)
    ratio = selected.values() / content
    difference = rows.passed - ratio[index] * rows.total
    variance = bin_sums(index, difference**2, len(ratio)) / content**2
    grid = np.linspace(edges[0], edges[-1], 200)
    return ScoreCurve(
        original,
        selected,
        histogram("score", edges, scale * ratio, scale**2 * variance),
        (grid, run(model.calibration, grid[None])[-1]),
    )


def _unweighted(
    table: Table, prediction: Prediction, scale: float
) -> tuple[float, Discrepancy] | None:
    """Test that few events were selected where the model says that few can be."""
    low = prediction.status == Status.TOO_LOW
    weights = table.passed[low]
    if not weights.any() or weights.sum() <= 0:
        return None
    allowed = np.abs(table.total[low]) @ (prediction.eff + 2 * prediction.eff_err)[low] / scale
    unit = (weights @ weights) / weights.sum()
    # The chance of so many events or more, with a few allowed for an edge known to one event.
    p_value = float(gammainc(weights.sum() / unit, allowed / unit + 2))
    lost = weights.sum() / table.passed.sum()
    error = np.sqrt(weights @ weights) / table.passed.sum()
    pull = float(np.clip(ndtri(max(p_value, 1e-300)), -40, 0))
    return p_value, Discrepancy(
        "the selected events that get no weight", -float(lost), float(error), pull
    )
