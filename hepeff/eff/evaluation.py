"""What a model computes for a block of events. The C++ header follows it line by line."""

from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff import links
from hepeff.eff.columns import PLACEHOLDERS, usable
from hepeff.eff.model import Model
from hepeff.eff.prediction import Prediction, Status
from hepeff.eff.program_kernel import sum_of_squares
from hepeff.eff.recipe import run

# So many events at a time keep the arrays below in the cache.
BLOCK = 4096


def predict(
    model: Model, inputs: Floats, variations: bool, cross_fit: bool, member: Any
) -> Prediction:
    """See `Model.evaluate`."""
    size = inputs.shape[1]
    result = Prediction.empty(size, model.n_variations if variations else 0, model.identity)
    for start in range(0, size, BLOCK):
        rows = slice(start, min(start + BLOCK, size))
        chosen = None if member is None else member[rows]
        with np.errstate(all="ignore"):
            result.fill(rows, _block(model, inputs[:, rows], chosen, cross_fit, variations))
    return result


def _block(
    model: Model, given: Floats, member: Any, cross_fit: bool, variations: bool
) -> Prediction:
    size, link = given.shape[1], (model.link, model.ceiling)
    inputs, vetoed = model.declared(given) if model.declared else (given, np.empty((0, size), bool))
    with_shifts = variations or model.categories is not None
    scores, score, variance, registers, shifts = model.program(inputs, with_shifts)
    outside = ~np.logical_and.reduce([side.contains(registers) for side in model.domain])
    if member is None and cross_fit and model.held_out:
        member = model.held_out(inputs)
    if member is not None:
        known = np.flatnonzero(member >= 0)
        score[known] = scores[member[known], known]
    eff = run(model.calibration, score[None])[-1]

    scale: Any = 1.0
    floor: Any = model.floor
    if model.categories:
        cell, seen = model.categories.find(inputs)
        outside |= ~seen
        adjustments = model.categories.adjustments.take(cell, axis=1)
        adjustments[3 : 3 + len(shifts)] += shifts
        (offset, scale, floor), shifts = adjustments[:3], adjustments[3:]
        eff = links.shifted(*link, eff, offset)
        variance = sum_of_squares(shifts)

    sigma = np.sqrt(variance)
    error = scale * links.error(*link, eff, sigma)
    interval = scale * links.shifted(*link, eff, np.array([-sigma, sigma]))
    varied = scale * links.shifted(*link, eff, shifts) if variations else np.empty((0, size))
    eff = np.minimum(scale * eff, model.highest)

    status = np.where(eff < floor, Status.TOO_LOW, Status.GOOD)
    for hole in model.holes:
        if (inside := hole.contains(registers)).any():
            factor = np.broadcast_to(scale, size)[inside]
            status[inside], error[inside] = hole.status, factor * hole.eff_err
            eff[inside] = varied[:, inside] = factor * hole.eff
    status[outside] = Status.OUTSIDE
    error[outside] = np.maximum(error, np.maximum(eff, model.mean))[outside]
    if vetoed.any():
        inside = np.logical_or.reduce(vetoed)
        status[inside], eff[inside], error[inside], varied[:, inside] = Status.TOO_LOW, 0, 0, 0
    unfitted = status > Status.GOOD
    interval[:, unfitted] = np.array([eff - error, eff + error])[:, unfitted]
    interval = np.clip(interval, 0.0, np.minimum(scale * model.ceiling, model.highest))

    bad = ~usable(given).all(axis=0) | ~np.isfinite(eff + error)
    bad[outside] |= np.isin(given[:, outside], PLACEHOLDERS).any(axis=0)
    status[bad] = Status.BAD_VALUE
    for values in (eff, error, score, interval, varied):
        values[..., bad] = np.nan
    weight = np.where(status == Status.GOOD, 1 / eff, 0.0)
    return Prediction(eff, error, weight, status, score, interval, varied.T)
