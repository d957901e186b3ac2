"""An efficiency by counting, such as that of the cuts in an event generator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr

from hepeff._arrays import Floats
from hepeff.eff.analysis.estimate import ALL, Estimate
from hepeff.eff.analysis.events import (
    Regions,
    Summands,
    count_statuses,
    stacked,
)
from hepeff.eff.analysis.means import check_sums, covariance_of
from hepeff.eff.columns import numbers
from hepeff.errors import InputError

_TAIL = float(ndtr(-1.0))


@dataclass(frozen=True, repr=False, eq=False)
class Counted(Estimate):
    """An `Estimate` of fractions. `interval`, shape (2, n), is Clopper and Pearson's, at 68%."""

    interval: Floats

    def summary(self) -> dict[str, Any]:
        intervals = dict(zip(self.names, self.interval.T.tolist(), strict=True))
        return super().summary() | {"intervals": intervals}


def cut_efficiency(
    passed: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    regions: Regions | None = None,
    events: Any = None,
) -> Counted:
    """The fraction ε = Σ w pass / Σ w of events generated without the cut, with its error.

    The variance is Σ w² (pass − ε)² / (Σ w)², which is ε (1 − ε) / N for equal weights. With
    weights, the interval is that of the number of unweighted events with this variance (Korn and
    Graubard). `events` is needed only for `regions` that are given by ranges.
    """
    summands = Summands(events, len(numbers(passed, "passed")))
    weights, masks = summands.weights(weight), summands.masks(regions)
    chosen = summands.flags(passed, "passed")
    total, squares, kept = (
        np.array([terms.sum(where=mask) for mask in masks.values()])
        for terms in (weights, weights**2, weights * chosen)
    )
    check_sums(total, masks)
    values = kept / total

    def influence(part: slice) -> Floats:
        return weights[part, None] * stacked(masks, part) * (chosen[part, None] - values) / total

    covariance = covariance_of(influence, len(weights))
    counts = count_statuses(np.zeros(len(weights), np.int8), weights)
    return _counted(tuple(masks), values, covariance, total**2 / squares, counts)


def cut_efficiency_of_counts(accepted: int, generated: int) -> Counted:
    """The same from two numbers of unweighted events, as a generator's log gives them."""
    if not 0 <= accepted <= generated or generated == 0:
        msg = f"{accepted:g} events cannot be accepted out of {generated:g} generated"
        raise InputError(msg)
    value = np.array([accepted / generated])
    return _counted((ALL,), value, np.diag(value * (1 - value) / generated), [generated], {})


def _counted(
    names: tuple[str, ...], values: Floats, covariance: Floats, effective: ArrayLike, counts: Any
) -> Counted:
    fraction, variance = np.clip(values, 0.0, 1.0), covariance.diagonal()
    binomial = fraction * (1 - fraction)
    events = np.divide(
        binomial, variance, np.array(effective, float), where=binomial * variance > 0
    )
    passes, failures = events * fraction, events * (1 - fraction)
    low = np.where(passes > 0, betaincinv(passes, failures + 1, _TAIL), 0.0)
    high = np.where(failures > 0, betaincinv(passes + 1, failures, 1 - _TAIL), 1.0)
    # If all events pass, or none, the error is not zero: it is the width of the interval.
    covariance = covariance + np.diag(np.where(variance > 1e-30, 0.0, (high - low) ** 2))
    none = np.zeros((0, len(names)))
    return Counted(names, values, covariance, none, none, counts, np.array([low, high]))
