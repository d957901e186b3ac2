"""What a model computes for a block of events. The C++ header follows it line by line."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff import links
from hepeff.eff.columns import PLACEHOLDERS, usable
from hepeff.eff.folds import fingerprints
from hepeff.eff.prediction import Prediction, Status
from hepeff.eff.recipe import run

if TYPE_CHECKING:
    from hepeff.eff.model import Model

# Every block is padded to a multiple of LANES, so that the matrix products treat an event the
# same wherever it stands: a file gives the same bits whole or in pieces.
BLOCK, LANES = 4096, 32


def predict(
    model: Model, inputs: Floats, variations: bool, cross_fit: bool, member: Any
) -> Prediction:
    """See `Model.evaluate`."""
    size = inputs.shape[1]
    result = Prediction.empty(size, model.n_variations if variations else 0, model.identity)
    for start in range(0, size, BLOCK):
        rows = slice(start, min(start + BLOCK, size))
        padded = np.minimum(np.arange(-((start - rows.stop) // LANES) * LANES) + start, size - 1)
        chosen = None if member is None else member[padded]
        with np.errstate(all="ignore"):
            result.fill(rows, _block(model, inputs[:, padded], chosen, cross_fit, variations))
    return result


def _block(
    model: Model, given: Floats, member: Any, cross_fit: bool, variations: bool
) -> Prediction:
    size, link = given.shape[1], (model.link, model.ceiling)
    inputs, vetoed = model.declared(given) if model.declared else (given, np.empty((0, size), bool))
    registers = run(model.features, inputs)
    outside = ~np.logical_and.reduce([side.contains(registers) for side in model.domain])
    if member is None:
        member = _unseen_by(model, inputs) if cross_fit else np.full(size, -1)
    score, shifts = _score_and_shifts(model, registers, member)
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

    sigma = np.sqrt(np.einsum("ij,ij->j", shifts, shifts))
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


def _score_and_shifts(model: Model, registers: Floats, member: Ints) -> tuple[Floats, Floats]:
    """The score of the given member, or the mean of all for −1, and the learnt variations."""
    scores = np.array([each(registers) for each in model.members])
    average = scores.mean(axis=0)
    shifts = model.spread(registers)
    if model.disagreement:
        shifts = np.concatenate([shifts, model.disagreement * (scores - average)])
    return np.where(member < 0, average, scores[member, np.arange(len(average))]), shifts


def _unseen_by(model: Model, inputs: Floats) -> Ints:
    """For an event of the training samples, the member that has not seen it; for others, −1."""
    member = np.full(inputs.shape[1], -1)
    if model.members[0].held_out is not None:
        prints = fingerprints(inputs)
        order = np.argsort(prints)  # Rising values are found three times as fast.
        for index, candidate in enumerate(model.members):
            member[order[candidate.recognises(prints[order])]] = index
    return member
