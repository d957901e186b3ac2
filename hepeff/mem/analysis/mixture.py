"""A likelihood of signal and background, and the errors at its maximum.

The likelihood of the events x, with weights w, is

    ln L(θ, f) = Σ w ln[(1 − f) s(x | θ) + f b(x | θ)],

where s and b are the signal's and the background's weight over its visible cross section. The share
f is fixed, or maximises L at each θ.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import event_weights

SHARE = "background_share"
# Derivatives are differences over this share of the range in which a parameter varies.
STEP = 1e-3
# The share stays this far from 0 and 1, where an event that only one hypothesis fits has no ln L.
_EDGE = 1e-9
# Points times events that are held in memory at once.
_BLOCK = 2_000_000

Values = Mapping[str, Floats]


class Density(NamedTuple):
    """One hypothesis's density of the events, as functions of the parameters at several points.

    Attributes
    ----------
    log_weights
        ln p, of shape (points, events); -inf where an event has no weight.
    log_rates
        ln σ, of shape (points, 1 + modes): the visible cross section, and then that with each
        independent mode of its integration error added.
    has_weight
        Of shape (events,).
    """

    log_weights: Callable[[Values], Floats]
    log_rates: Callable[[Values], Floats]
    has_weight: Flags


class Mixture:
    """The likelihood at points of shape (points, parameters)."""

    def __init__(
        self,
        names: list[str],
        signal: Density,
        background: Density | None,
        share: float | None,
        weights: ArrayLike,
    ) -> None:
        self.names, self.share = names, share
        self.densities = [signal, background] if background else [signal]
        self.rows: Flags = np.logical_or.reduce([each.has_weight for each in self.densities])
        weight = event_weights(weights, len(self.rows), "measured", self.rows)[self.rows]
        if np.count_nonzero(weight) < 2 or not weight.sum() > 0:
            msg = f"only {np.count_nonzero(weight)} of {len(self.rows)} events have a weight"
            raise InputError(msg)
        # So scaled, the weights sum to the effective number of events.
        self.weight = weight * weight.sum() / (weight @ weight)

    def values(self, points: Floats) -> Values:
        return dict(zip(self.names, points.T, strict=True))

    def logs(self, points: Floats) -> list[Floats]:
        """ln s, and ln b if there is a background, each of shape (points, events)."""
        at = self.values(points)
        return [x.log_weights(at)[:, self.rows] - x.log_rates(at)[:, :1] for x in self.densities]

    def shares(self, logs: list[Floats]) -> Floats:
        """The best share at each point, by Newton's method within a shrinking bracket."""
        if self.share is not None or len(logs) == 1:
            return np.full(len(logs[0]), self.share or 0.0)
        # (b − s) / (b + s), in which the likelihood is Π (1 + (2f − 1) contrast).
        contrast = np.tanh((logs[1] - logs[0]) / 2)
        low, f, high = np.full((len(contrast), 3), [_EDGE, 0.5, 1 - _EDGE]).T
        for _ in range(50):
            slopes = 2 * contrast / (1 + (2 * f[:, None] - 1) * contrast)
            slope = slopes @ self.weight
            low, high = np.where(slope > 0, f, low), np.where(slope > 0, high, f)
            step = slope / np.maximum(slopes**2 @ self.weight, 1e-9)
            step = np.clip(step, 0.99 * (low - f), 0.99 * (high - f))
            f = f + step
            if np.abs(slope * step).max() < 1e-7:
                break
        return f

    def log_densities(self, points: Floats) -> Iterator[Floats]:
        """Each event's ln L at the best share, of shape (points, events), for a few at a time."""
        blocks = min(len(points), 1 + len(points) * len(self.rows) // _BLOCK)
        logs = map(self.logs, np.array_split(points, blocks))
        return (_mixed(each, self.shares(each)) for each in logs)

    def deviance(self, points: Floats) -> Floats:
        """−2 ln L, at the best share."""
        return np.concatenate([-2 * each @ self.weight for each in self.log_densities(points)])


def _mixed(logs: list[Floats], shares: Floats) -> Floats:
    if len(logs) == 1:
        return logs[0]
    return np.logaddexp(logs[0] + np.log1p(-shares)[:, None], logs[1] + np.log(shares)[:, None])


class AtBest(NamedTuple):
    """Of the parameters and then a fitted share. −2 Δ ln L is too large by `inflation`."""

    values: Floats
    covariance: Floats
    normalisation: Floats
    inflation: float


def errors_at(mixture: Mixture, best: Floats, steps: Floats, is_inside: bool) -> AtBest:
    """By finite differences over `steps`. There are no errors unless the maximum `is_inside`."""
    count, weight = len(best), mixture.weight
    share = float(mixture.shares(mixture.logs(best[None]))[0])
    values = np.append(best, [share] * (len(mixture.densities) == 2 and mixture.share is None))
    # A share that ends on 0 or 1 counts as fixed there.
    if len(values) > count and min(share, 1 - share) > 1e3 * _EDGE:
        steps = np.append(steps, STEP * min(share, 1 - share))
    size = len(steps)

    def slopes(shift: Floats, density: int = 0, mode: int = 0) -> Floats:
        """Each event's gradient, (parameters, events), in units of `steps`."""
        points = values[:size] + steps * (shift + np.vstack([np.eye(size), -np.eye(size)]))
        logs, at = mixture.logs(points[:, :count]), mixture.values(points[:, :count])
        rates = mixture.densities[density].log_rates(at)
        logs[density] = logs[density] + (rates[:, 0] - rates[:, mode])[:, None]
        mixed = _mixed(logs, points[:, count] if size > count else np.full(2 * size, share))
        return (mixed[:size] - mixed[size:]) / 2

    each = slopes(np.zeros(size))
    spread, information = (each * weight**2) @ each.T, (each * weight) @ each.T
    curvature = np.array([(slopes(-x) - slopes(x)) @ weight / 2 for x in np.eye(size)])
    # Weights that go with the gradients widen the intervals (Rao and Scott, 1981).
    inverse = np.linalg.pinv(information, rtol=1e-10)
    ratio = np.trace(inverse @ spread) / max(np.trace(inverse @ information), 1e-9)
    covariance, normalisation = np.full((len(values),) * 2, np.nan), np.full(len(values), np.nan)
    if is_inside and np.linalg.eigvalsh(curvature).min() > 0:
        response = steps[:, None] * np.linalg.inv(curvature)
        covariance[:size, :size] = response @ spread @ response.T
        shifts = [
            response @ (slopes(np.zeros(size), n, mode) - each) @ weight
            for n, density in enumerate(mixture.densities)
            for mode in range(density.log_rates(mixture.values(best[None])).shape[1])
        ]
        normalisation[:size] = np.linalg.norm(shifts, axis=0)
    return AtBest(values, covariance, normalisation, float(ratio) if ratio > 0 else 1.0)
