"""Compare the weights of a signal and a background sample."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import vector
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError, suggest
from hepeff.mem import status
from hepeff.mem.analysis.binning import check_bins
from hepeff.mem.analysis.boosting import boosted_scores
from hepeff.mem.analysis.discriminants import (
    Roc,
    Significance,
    Yields,
    chi_direction,
    event_weights,
    roc_curve,
    significance_scan,
    with_nan,
)

Branches = Mapping[str, ArrayLike]
LABELS = {"llr": "llr", "chi": "χ", "trees": "XGBoost score"}


@dataclass(frozen=True)
class Discriminant:
    """One variable's values in both samples, and how well they separate.

    Attributes
    ----------
    signal, background
        NaN where an event lacks one of the two weights. Such events are left out of everything.
    weights
        Of the signal events and of the background events.
    direction
        +1 if signal lies at large values, −1 if at small ones. The cuts of `roc` and
        `significance` are on `direction` × value.
    """

    label: str
    signal: Floats
    background: Floats
    weights: tuple[Floats, Floats]
    direction: int
    roc: Roc
    significance: Significance | None

    @property
    def best_cut(self) -> float | None:
        """The cut on the value itself that gives the largest significance."""
        return None if self.significance is None else self.direction * self.significance.best_cut

    def __repr__(self) -> str:
        relation = "≥" if self.direction > 0 else "≤"
        scan = self.significance
        best = f", Z = {scan.best_z:.3g} for {relation} {self.best_cut:.4g}" if scan else ""
        lacking = [int(np.isnan(values).sum()) for values in (self.signal, self.background)]
        if any(lacking):
            best += f"; {lacking[0]:,} signal and {lacking[1]:,} background events have no value"
        return f"<{self.label}: AUC {self.roc.auc:.3f} ± {self.roc.auc_error:.3f}{best}>"

    def histograms(self, bins: int | Sequence[float] | None = None) -> tuple[Any, Any]:
        """Signal and background as `hist.Hist` of unit sum; the end bins hold the tails.

        `bins` is their number or their edges. By default it grows with the smaller sample.
        """
        import hist

        fewest = min(np.sum(~np.isnan(values)) for values in (self.signal, self.background))
        bins = int(np.clip(np.sqrt(fewest), 10, 50)) if bins is None else bins
        check_bins(bins)
        is_share = self.label in ("discriminant", "score")
        ends = (0, 1) if is_share else bulk(self.signal, self.background)
        names: dict[str, Any] = {"name": "value", "label": self.label}
        axis = (
            hist.axis.Regular(bins, *ends, **names)
            if isinstance(bins, int)
            else hist.axis.Variable(bins, **names)
        )

        def filled(values: Floats, weights: Floats) -> Any:
            scored = ~np.isnan(values)
            inside = np.clip(values[scored], *axis.centers[[0, -1]])
            empty = hist.Hist(axis, storage=hist.storage.Weight())
            return empty.fill(inside, weight=weights[scored] / weights[scored].sum())

        return filled(self.signal, self.weights[0]), filled(self.background, self.weights[1])


def bulk(*samples: ArrayLike) -> tuple[float, float]:
    """A range that leaves out the far tails of these values."""
    values = np.concatenate([np.ravel(sample) for sample in samples])
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, lower, upper, high = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    low, high = max(low, lower - 3 * (upper - lower)), min(high, upper + 3 * (upper - lower))
    margin = 0.05 * (high - low) or 0.5
    return float(low - margin), float(high + margin)


def compare_samples(
    signal: Branches,
    background: Branches,
    hypotheses: Sequence[str],
    *,
    yields: Yields | None = None,
    signal_weights: ArrayLike = 1.0,
    background_weights: ArrayLike = 1.0,
    trees: bool = False,
    seed: int = 0,
) -> dict[str, Discriminant]:
    """Judge "llr", the paper's "chi" if there are maxima, and "trees" if asked for.

    Parameters
    ----------
    signal, background
        What `weigh` returned for each sample.
    hypotheses
        The names of the signal and the background hypothesis.
    yields
        For the significance; without them there is only the ROC curve. Their efficiencies are
        those of reaching the events that have both weights.
    trees
        Also train cross-validated XGBoost on the weights, fitted momenta and resonance masses.
    """
    first, second = hypotheses
    samples = [
        {name: each[name] for name in each.fields} if hasattr(each, "fields") else each
        for each in (signal, background)
    ]
    for sample, name in itertools.product(samples, (f"{first}_logp", f"{second}_logp")):
        if name not in sample:
            msg = f"the weights have no branch {name}{suggest(name, sample)}"
            raise InputError(msg)
    scored = [has_both_weights(each, hypotheses) for each in samples]
    weights = (
        event_weights(signal_weights, len(scored[0]), "signal", scored[0]),
        event_weights(background_weights, len(scored[1]), "background", scored[1]),
    )
    for rows, name in zip(scored, ("signal", "background"), strict=True):
        if not rows.any():
            msg = (
                f"none of the {len(rows):,} {name} events has a weight under both {first} and "
                f"{second}: see {first}_status and {second}_status"
            )
            raise InputError(msg)

    def judged(name: str, scores: Sequence[Floats], direction: int = 1) -> Discriminant:
        s, b = (np.where(rows, x, np.nan) for x, rows in zip(scores, scored, strict=True))
        roc = roc_curve(s, b, signal_weights=weights[0], background_weights=weights[1])
        scan = significance_scan(roc, yields) if yields else None
        return Discriminant(
            LABELS[name], direction * s, direction * b, weights, direction, roc, scan
        )

    llr = [_numbers(each, f"{first}_logp") - _numbers(each, f"{second}_logp") for each in samples]
    found = {"llr": judged("llr", llr)}
    if all(f"{first}_logw" in each for each in samples):
        below = [_numbers(each, f"{second}_logw") for each in samples]
        direction = chi_direction(np.concatenate(below))
        chi = [_numbers(each, f"{first}_logw") / b for each, b in zip(samples, below, strict=True)]
        found["chi"] = judged("chi", [direction * values for values in chi], direction)
    if trees:
        s, b = (
            {"llr": x} | weight_features(y, hypotheses) for x, y in zip(llr, samples, strict=True)
        )
        scores = boosted_scores(
            s, b, signal_weights=weights[0], background_weights=weights[1], seed=seed
        )
        found["trees"] = judged("trees", scores)
    return found


def feature_branches(names: Sequence[str], hypotheses: Sequence[str]) -> list[str]:
    """Those of `names` that the trees take."""
    owners = "|".join(map(re.escape, hypotheses))
    kinds = r"logp|logw|log_me|assignment_prob|[a-z]+\d+_mass|fit_[a-z]+\d+_(E|px|py|pz)"
    return [name for name in names if re.fullmatch(f"({owners})_({kinds})", name)]


def has_weight(branches: Branches, hypothesis: str) -> Flags:
    """Which events have a weight under this hypothesis."""
    return status.has_weight(branches[f"{hypothesis}_status"])


def has_both_weights(branches: Branches, hypotheses: Sequence[str]) -> Flags:
    """Which events have an llr."""
    return np.logical_and(*(has_weight(branches, name) for name in hypotheses))


def _numbers(branches: Branches, name: str) -> Floats:
    return with_nan(branches[name])


def weight_features(branches: Branches, hypotheses: Sequence[str]) -> dict[str, Floats]:
    """The inputs of trees, with NaN for no value.

    Trees cut along one axis at a time, so momenta come as the quantities that one cuts on.
    """
    names = feature_branches(list(branches), hypotheses)
    features = {name: _numbers(branches, name) for name in names if "_fit_" not in name}
    for hypothesis in hypotheses:
        prefix = f"{hypothesis}_fit_"
        legs: dict[str, Any] = {
            name[len(prefix) : -2]: vector.array(
                {part: _numbers(branches, name[:-1] + part) for part in ("px", "py", "pz", "E")}
            )
            for name in names
            if name.startswith(prefix) and name.endswith("_E")
        }
        jets = [leg for leg in legs if leg[0] in "bj"]
        with np.errstate(all="ignore"):
            for leg, p in legs.items():
                features |= {f"{prefix}{leg}_pt": p.pt, f"{prefix}{leg}_eta": np.abs(p.eta)}
            for a, b in itertools.combinations(jets, 2):
                features[f"{prefix}{a}{b}_mass"] = (legs[a] + legs[b]).mass
                features[f"{prefix}{a}{b}_distance"] = legs[a].deltaR(legs[b])
    return features
