"""The efficiency of an event as the product of those of its tracks, with correlated errors."""

from typing import Any, NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff.prediction import ObjectPrediction, Prediction, Status
from hepeff.errors import InputError

# An event has the status of its track that comes last here.
_SEVERITY = np.array(
    [Status.GOOD, Status.TOO_LOW, Status.UNDETERMINED, Status.OUTSIDE, Status.BAD_VALUE], np.int32
)


class _Factor(NamedTuple):
    """One track in each of some events: `tracks` are its rows in `found`."""

    found: Prediction
    tracks: Any
    events: Any


def product(*predictions: Prediction) -> Prediction:
    """Multiply efficiencies event by event, as PIDCalib2 does for the tracks of a candidate.

    Each argument is a result of ``model(tracks, variations=True)``: one track for each event, or a
    list of them, of which an empty one counts as 1. Tracks judged by the same model share its
    variations, so their errors add coherently: two tracks in the same place, each known to 1%, give
    2% and not 1.4%. Different models count as independent, and their variations follow each other
    in the result. Errors are propagated linearly.

    The product assumes that the tracks pass or fail independently, given their variables.
    """
    sizes = {len(found.eff) for found in predictions}
    if len(sizes) != 1:
        msg = f"a product needs predictions for the same events, not for {sorted(sizes)} of them"
        raise InputError(msg)
    (size,) = sizes
    factors = [factor for found in predictions for factor in _factors(found)]
    widths = {factor.found.model: factor.found.variations.shape[1] for factor in factors}
    if not all(factor.found.variations.shape[1] for factor in factors):
        msg = "the uncertainty of a product needs model(events, variations=True)"
        raise InputError(msg)
    starts = dict(zip(widths, np.cumsum([0, *widths.values()]).tolist(), strict=False))

    eff, unshared = np.ones(size), np.zeros(size)
    shifts, severity = np.zeros((size, sum(widths.values()))), np.zeros(size, np.int64)
    for found, tracks, events in factors:
        own = found.eff[tracks]
        moves, rest = _moves(own, found.eff_err[tracks], found.variations[tracks])
        columns = slice(starts[found.model], starts[found.model] + widths[found.model])
        shifts[events] *= own[:, None]
        shifts[events, columns] += eff[events, None] * moves
        unshared[events] = np.hypot(unshared[events] * own, eff[events] * rest)
        eff[events] *= own
        severity[events] = np.maximum(severity[events], np.argsort(_SEVERITY)[found.status[tracks]])
    error = np.hypot(np.linalg.norm(shifts, axis=1), unshared)
    status = _SEVERITY[severity]
    weight = np.divide(1, eff, np.zeros(size), where=status == Status.GOOD)
    # A product of efficiencies up to 1 cannot exceed 1 either.
    relative = any(np.nanmax(factor.found.interval, initial=0) > 1 for factor in factors)
    interval = np.clip([eff - error, eff + error], 0.0, np.inf if relative else 1.0)
    varied = np.maximum(eff[:, None] + shifts, 0.0)
    return Prediction(
        eff, error, weight, status, np.full(size, np.nan), interval, varied, " ".join(widths)
    )


def _factors(found: Prediction) -> list[_Factor]:
    if not isinstance(found, ObjectPrediction):
        return [_Factor(found, slice(None), slice(None))]
    counts: Ints = found.counts
    first = np.cumsum(counts) - counts
    places = range(max(counts.max(initial=0), 1))
    having = (np.flatnonzero(counts > place) for place in places)
    return [_Factor(found.flat, first[rows] + place, rows) for place, rows in enumerate(having)]


def _moves(eff: Floats, error: Floats, varied: Floats) -> tuple[Floats, Floats]:
    """The variations' shifts, scaled to add up to the error; where none moves, the error itself."""
    moves = varied - eff[:, None]
    size = np.linalg.norm(moves, axis=1)
    scale = np.divide(error, size, np.zeros_like(size), where=size > 0)
    return moves * scale[:, None], np.where(size > 0, 0.0, error)
