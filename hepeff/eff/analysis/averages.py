"""The mean efficiency under another physics model, and the ratio of two such means."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepeff.eff.analysis.estimate import Estimate
from hepeff.eff.analysis.events import (
    Judge,
    Regions,
    joined_counts,
)
from hepeff.eff.analysis.means import Means, covariance_of, weighted_means
from hepeff.eff.model import Model
from hepeff.errors import InputError


class Mode(NamedTuple):
    """One side of a ratio, such as the signal or the normalisation mode: what `average` takes."""

    model: Model
    events: Any
    weight: ArrayLike | None = None
    regions: Regions | None = None
    product: bool = False


def average(
    model: Model,
    events: Any,
    weight: ArrayLike | None = None,
    *,
    regions: Regions | None = None,
    product: bool = False,
) -> Estimate:
    """The mean efficiency Σ w ε / Σ w, over all events and in each region.

    Events in a veto count with their efficiency of zero. Those outside the model's range count
    with the efficiency at its edge, and its error of 100% is the `unmeasured` error.

    Parameters
    ----------
    events
        Events before any selection, as the physics model distributes them. They need no detector
        simulation. For selected events, such as data, divide their sum by `corrected_yield`.
    weight
        Their weights, such as |amplitude|² for events that are flat in phase space.
    regions
        By name: a mask over the events, or ranges as `slices` gives them.
    product
        For lists of objects, such as tracks: sum over events, each with the product of its objects'
        efficiencies. Otherwise the sum is over the objects.
    """
    return _means(Mode(model, events, weight, regions, product)).estimate()


def average_ratio(numerator: Mode, denominator: Mode) -> Estimate:
    """The ratio of two mean efficiencies, in which what they share cancels.

    If both have the same model, each variation moves both. Two models count as independent, and
    the `shifts` are then those of the first followed by those of the second. If both have the same
    `events`, the very object, their statistical errors are correlated too.

    The result has the regions of the numerator. Each is divided by the denominator's region of
    that name or, if the denominator has no regions, by its mean over all events.
    """
    same_model = numerator.model.identity == denominator.model.identity
    same_events = numerator.events is denominator.events
    if not same_model and not (numerator.model.absolute and denominator.model.absolute):
        msg = (
            "the ratio of two models needs both to be absolute, and a relative one has mean 1 by "
            "construction: fit it with the generated count, or with `passed`"
        )
        raise InputError(msg)
    if denominator.regions and set(denominator.regions) != set(numerator.regions or ()):
        msg = "give the denominator either no regions, or the same names as the numerator"
        raise InputError(msg)
    top, bottom = _means(numerator), _means(denominator)
    partner = [bottom.names.index(name) if denominator.regions else 0 for name in top.names]
    below = bottom.values[partner]
    if not np.all(below > 0):
        msg = f"the denominator's efficiency is zero in {top.names[int(np.argmin(below))]!r}"
        raise InputError(msg)
    ratio = top.values / below

    def of_top(changes: np.ndarray) -> np.ndarray:
        return changes / below

    def of_bottom(changes: np.ndarray) -> np.ndarray:
        return -changes[:, partner] * ratio / below

    def joined(first: np.ndarray, second: np.ndarray, correlated: bool) -> np.ndarray:
        parts = of_top(first), of_bottom(second)
        return np.add(*parts) if correlated else np.vstack(parts)

    def influence(part: slice) -> np.ndarray:
        return joined(top.influence(part), bottom.influence(part), same_events)

    return Estimate(
        top.names,
        ratio,
        covariance_of(influence, max(top.size, bottom.size)),
        joined(top.shifts, bottom.shifts, same_model),
        joined(top.unmeasured, bottom.unmeasured, same_model and same_events),
        joined_counts([top.counts, bottom.counts]),
    )


def _means(mode: Mode) -> Means:
    judge = Judge(mode.model, mode.events, mode.product)
    weights = judge.weights(mode.weight)
    masks = judge.masks(mode.regions)
    return weighted_means(judge, weights, masks, regional=True)
