"""The efficiency-corrected yield."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff.eff.analysis.estimate import Estimate
from hepeff.eff.analysis.events import (
    Judge,
    Regions,
    batches,
    count_statuses,
    stacked,
)
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status


def corrected_yield(
    model: Model,
    events: Any,
    weight: ArrayLike | None = None,
    *,
    regions: Regions | None = None,
    product: bool = False,
) -> Estimate:
    """N = Σ w / ε over selected events, for all of them and in each region.

    The statistical covariance of two regions is Σ (w / ε)² over the events that they share. With
    a relative model, only ratios of yields have a meaning.

    Events with a non-zero status are not in the sum. They are counted, and what they might have
    added is the `unmeasured` error: w / ε with the efficiency at the nearest edge, or with the mean
    efficiency where there is none or it is too low.

    Parameters
    ----------
    events
        The selected events, with the columns that the model reads.
    weight
        Their own weights, such as sWeights.
    regions
        By name: a mask over the events, or ranges as `slices` gives them. They may overlap.
    product
        For lists of objects, such as tracks: sum over events, each with the product of its objects'
        efficiencies. Otherwise the sum is over the objects.
    """
    judge = Judge(model, events, product)
    weights = judge.weights(weight)
    masks = judge.masks(regions)
    values, unmeasured = np.zeros((2, len(masks)))
    statistical = np.zeros((len(masks), len(masks)))
    shifts = np.zeros((model.n_variations, len(masks)))
    status = np.empty(len(weights), np.int8)
    for part in batches(judge.size):
        found, rows = judge(part, cross_fit=True), judge.rows(part)
        status[rows], good = found.status, found.status == Status.GOOD
        own = weights[rows, None] * stacked(masks, rows)
        corrected = own * found.weight[:, None]
        values += corrected.sum(axis=0)
        by_event = judge.by_event(corrected, part)
        statistical += by_event.T @ by_event
        shifts -= (found.variations[good] / found.eff[good, None] - 1).T @ corrected[good]
        guess = np.where(found.eff >= model.floor, found.eff, model.mean)
        unmeasured += (1 / guess[~good]) @ own[~good]
    counts = count_statuses(status, weights)
    return Estimate(tuple(masks), values, statistical, shifts, unmeasured[None], counts)
