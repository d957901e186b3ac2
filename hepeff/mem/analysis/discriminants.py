"""How well a score separates signal from background: ROC curve, its area, and significance.

In every function a larger score is more signal-like. Scores may be infinite, and event weights
negative. An event without a score is left out: one with NaN, or with the ±999 that `weigh` writes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.status import MISSING

# A cut that leaves fewer background events than this is chosen by their fluctuations.
MIN_BACKGROUND_EVENTS = 10


@dataclass(frozen=True)
class Roc:
    """The acceptances of the cuts score ≥ `cuts`, from the tightest to the loosest.

    Attributes
    ----------
    signal, background, signal_error, background_error
        For each cut, the share of events that pass, and its binomial error.
    background_events
        For each cut, the effective number of simulated background events that pass.
    auc, auc_error
        The chance that a signal event outscores a background event, and DeLong's error on it.
    """

    cuts: Floats
    signal: Floats
    background: Floats
    signal_error: Floats
    background_error: Floats
    background_events: Floats
    auc: float
    auc_error: float

    def __repr__(self) -> str:
        return f"Roc(auc={self.auc:.3f} ± {self.auc_error:.3f})"


@dataclass(frozen=True)
class Yields:
    """The factors of Eq. 10 of arXiv:1908.05286. The defaults are its ttH and ttbb.

    Cross sections are in fb, and the luminosity is in 1/fb.
    """

    signal_cross_section: float = 13.45
    background_cross_section: float = 723.62
    signal_efficiency: float = 0.025
    background_efficiency: float = 0.025
    luminosity: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share = name.endswith("efficiency")
            if not (0 < value <= 1 if is_share else 0 < value < np.inf):
                limit = "lie between 0 and 1" if is_share else "be positive"
                msg = f"the {name.replace('_', ' ')} must {limit}, not {value:g}"
                raise InputError(msg)

    @property
    def signal(self) -> float:
        """Signal events before the cut."""
        return self.luminosity * self.signal_cross_section * self.signal_efficiency

    @property
    def background(self) -> float:
        """Background events before the cut."""
        return self.luminosity * self.background_cross_section * self.background_efficiency


@dataclass(frozen=True)
class Significance:
    """Z = S / √(S + B) for each of `cuts`, and the best cut with its Z and simulation error."""

    cuts: Floats
    z: Floats
    best_cut: float
    best_z: float
    best_z_error: float

    def __repr__(self) -> str:
        return (
            f"Significance(best_z={self.best_z:.3g} ± {self.best_z_error:.2g}, "
            f"best_cut={self.best_cut:.4g})"
        )


def chi_direction(background_logw: ArrayLike) -> int:
    """+1 if signal lies at large χ = ln w_s / ln w_b, and −1 if it lies at small χ.

    χ depends on the units of the weights. Where their logarithms are negative, as they are for
    most processes in GeV, a larger signal weight makes χ smaller.
    """
    logw = with_nan(background_logw)
    logw = logw[np.isfinite(logw)]
    return 1 if np.sum(logw > 0) > np.sum(logw < 0) else -1


def with_nan(branch: ArrayLike) -> Floats:
    """A branch of `weigh`, with NaN where it has no value."""
    values = np.asarray(branch, dtype=np.float64)
    return np.where(np.abs(values) == -MISSING, np.nan, values)


def roc_curve(
    signal: ArrayLike,
    background: ArrayLike,
    *,
    signal_weights: ArrayLike = 1.0,
    background_weights: ArrayLike = 1.0,
) -> Roc:
    """Scan all cuts on the scores of a signal and a background sample."""
    samples = [
        _scored(signal, signal_weights, "signal"),
        _scored(background, background_weights, "background"),
    ]
    cuts = np.unique(np.concatenate([scores for scores, _ in samples]))[::-1]
    places = [np.searchsorted(-cuts, -scores) for scores, _ in samples]
    (s, s2), (b, b2) = (
        [np.bincount(place, weights**power, len(cuts)).astype(float) for power in (1, 2)]
        for place, (_, weights) in zip(places, samples, strict=True)
    )
    signal_passing, background_passing = np.cumsum(s), np.cumsum(b)
    # For an event at each score, the share of the other sample that it is rightly ordered with.
    outscored, outscoring = 1 - background_passing + b / 2, signal_passing - s / 2
    auc = float(s @ outscored)
    variance = s2 @ (outscored - auc) ** 2 + b2 @ (outscoring - auc) ** 2
    return Roc(
        cuts=cuts,
        signal=signal_passing,
        background=background_passing,
        signal_error=_binomial_error(signal_passing, s2),
        background_error=_binomial_error(background_passing, b2),
        background_events=np.maximum(background_passing, 0) ** 2
        / np.maximum(np.cumsum(b2), 1e-300),
        auc=auc,
        # Small samples may separate perfectly by chance, and DeLong's error is then zero.
        auc_error=float(max(np.sqrt(variance), s2.sum() / 2, b2.sum() / 2)),
    )


def auc_difference(
    first: tuple[Floats, Floats], second: tuple[Floats, Floats], weights: tuple[Floats, Floats]
) -> tuple[float, float]:
    """By how much one score's area exceeds another's on the same events, and DeLong's error.

    Each argument holds the values of the signal events and of the background events, without NaN.
    """
    shares = [each / each.sum() for each in weights]

    def placements(own: Floats, other: Floats, share: Floats) -> Floats:
        """For each of `own`, the share of `other` below it, with half of what is equal."""
        order = np.argsort(other)
        ends = (np.searchsorted(other[order], own, side) for side in ("left", "right"))
        return np.mean([np.r_[0, np.cumsum(share[order])][each] for each in ends], axis=0)

    signal, background = (
        placements(first[n], first[1 - n], shares[1 - n])
        - placements(second[n], second[1 - n], shares[1 - n])
        for n in (0, 1)
    )
    gain = shares[0] @ signal
    deviations = np.r_[shares[0] * (signal - gain), shares[1] * (background + gain)]
    return float(gain), float(np.linalg.norm(deviations))


def significance_scan(roc: Roc, yields: Yields | None = None) -> Significance:
    """The paper's Eqs. 9 and 10 for each cut that leaves `MIN_BACKGROUND_EVENTS` or more."""
    yields = yields or Yields()
    needed = min(MIN_BACKGROUND_EVENTS, roc.background_events[-1]) - 1e-6
    usable = (roc.background_events >= needed) & (roc.signal >= 0)
    s, b = yields.signal * roc.signal[usable], yields.background * roc.background[usable]
    z = s / np.sqrt(s + b)
    best = int(np.argmax(z))
    s_error = yields.signal * roc.signal_error[usable][best]
    b_error = yields.background * roc.background_error[usable][best]
    s, b = s[best], b[best]
    error = np.hypot((s / 2 + b) * s_error, s / 2 * b_error) / (s + b) ** 1.5
    cuts = roc.cuts[usable]
    return Significance(cuts, z, float(cuts[best]), float(z[best]), float(error))


def event_weights(weights: ArrayLike, count: int, sample: str, needed: ArrayLike = True) -> Floats:
    """One finite weight for each of `count` events, from one for all or one each.

    An event that is not `needed` may have any weight, and gets 0.
    """
    values = np.asarray(weights, dtype=np.float64)
    if values.shape not in ((), (count,)):
        msg = f"the {sample} sample has {count} events, but its weights have shape {values.shape}"
        raise InputError(msg)
    values = np.where(needed, np.broadcast_to(values, count), 0.0)
    if not np.isfinite(values).all():
        entry = np.flatnonzero(~np.isfinite(values))[0]
        msg = f"the weight of {sample} event {entry} is {values[entry]}"
        raise InputError(msg)
    return values


def _scored(scores: ArrayLike, weights: ArrayLike, sample: str) -> tuple[Floats, Floats]:
    """The events that have a score, with weights that sum to one."""
    values = with_nan(scores)
    has_score = ~np.isnan(values)
    kept = event_weights(weights, len(values), sample, has_score)[has_score]
    if not has_score.any():
        msg = f"none of the {len(values)} {sample} events has a score"
        raise InputError(msg)
    if not kept.sum() > 0:
        msg = f"the weights of the {sample} events sum to {kept.sum():g}; they must be more than 0"
        raise InputError(msg)
    return values[has_score], kept / kept.sum()


def _binomial_error(share: Floats, squared_weights: Floats) -> Floats:
    passing = np.cumsum(squared_weights)
    return np.sqrt((1 - share) ** 2 * passing + share**2 * (passing[-1] - passing))
