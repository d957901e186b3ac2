"""A classifier on the matrix-element weights and the event, which can be saved and applied.

Events fall into five folds by their event numbers, and each fold has trees that were trained on the
other four. An event is always scored by the trees of its fold, whether it was in the training
sample or not, and under every variation. So all simulated events can be used again for templates,
and data and simulation are treated alike.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from hepeff._arrays import Flags, Floats, Ints
from hepeff._atomic import atomic
from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.boosting import FOLDS, MIN_EVENTS, Trees, folds_of, log_odds, train_folds
from hepeff.mem.analysis.discriminants import event_weights, roc_curve
from hepeff.mem.analysis.ratio import discriminant, fit_factors, log_ratios
from hepeff.mem.analysis.samples import Sample, Varied, labelled
from hepeff.mem.analysis.separation import Branches, Discriminant, feature_branches, weight_features
from hepeff.mem.analysis.variables import PREFIX
from hepeff.mem.status import MISSING

ALL = "all backgrounds"
_KIND, _FORMAT = "hepeff classifier", 1
# Of each sample. The trees gain little from more, and the features would fill the memory.
MOST_EVENTS = 200_000


@dataclass(frozen=True)
class Classifier:
    """The discriminant of `hypotheses`, and trees that improve on it. See `train_classifier`.

    Attributes
    ----------
    hypotheses
        The signal, and then the backgrounds.
    factors
        κ of each background, for `discriminant`.
    branches, expressions
        The trees' inputs: branches of the hypotheses, and other branches or expressions.
    features
        The names of what is made of those, in the order in which the trees take them.
    folds
        The trees of each fold; none if only the discriminant was fitted.
    provenance
        What it was trained on.
    """

    hypotheses: tuple[str, ...]
    factors: dict[str, float]
    branches: tuple[str, ...] = ()
    expressions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    folds: tuple[Trees, ...] = field(default=(), repr=False)
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def discriminant(self, branches: Branches, variation: str = "") -> Floats:
        """P_s / (P_s + Σ κ P_b) for each event, or -999; under a variation if one is named."""
        return discriminant(Varied(branches, variation), self.hypotheses[0], self.factors)

    def score(
        self, branches: Branches, event_ids: ArrayLike | None = None, variation: str = ""
    ) -> Floats:
        """The trees' probability of signal, or -999 where there is no discriminant.

        `event_ids` are by default the branch ``event``. For events that it was trained on, they
        must be the numbers that they had then.
        """
        if not self.folds:
            msg = "this classifier has no trees, only its discriminant"
            raise InputError(msg)
        varied = Varied(branches, variation)
        ratios, rows = log_ratios(varied, self.hypotheses)
        named = self._features(varied, ratios, rows)
        table = np.column_stack([named[name] for name in self.features])
        scores = np.full(len(rows), MISSING)
        scores[rows] = expit(log_odds(self.folds, table, _folds(varied, event_ids)[rows]))
        return scores

    def _features(self, varied: Varied, ratios: Floats, rows: Flags) -> dict[str, Floats]:
        signal, *backgrounds = self.hypotheses
        found = {
            f"ln P({signal})/P({b})": x for b, x in zip(backgrounds, ratios[rows].T, strict=True)
        }
        own = {name: np.asarray(varied[name])[rows] for name in self.branches}
        found |= weight_features(own, self.hypotheses)
        return found | {text: varied.column(text)[rows] for text in self.expressions}

    @property
    def importances(self) -> dict[str, float]:
        """Each feature's share in what the trees gain over the discriminant, the largest first."""
        gains = np.zeros(len(self.features))
        for trees in self.folds:
            for key, gain in trees.booster.get_score(importance_type="total_gain").items():
                gains[int(key.removeprefix("f"))] += gain
        return {self.features[i]: gains[i] / gains.sum() for i in np.argsort(-gains) if gains[i]}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, with the trees in XGBoost's own JSON format."""
        stored = {"kind": _KIND, "format": _FORMAT} | vars(self)
        stored |= {"folds": [each.to_json() for each in self.folds]}
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(stored) + "\n", encoding="utf-8")


def load_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Read what `Classifier.save` or `hepeff mem train` wrote. It holds no code."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["kind"] != _KIND or len(stored["folds"]) not in (0, FOLDS):
            raise ValueError
        if stored["format"] <= _FORMAT:
            lists = ("hypotheses", "branches", "expressions", "features")
            return Classifier(
                factors={name: float(stored["factors"][name]) for name in stored["hypotheses"][1:]},
                folds=tuple(map(Trees.from_json, stored["folds"])),
                provenance=dict(stored["provenance"]),
                **{key: tuple(map(str, stored[key])) for key in lists},
            )
        msg = f"{path} was written by a later version of hepeff; upgrade to read it"
    except OSError as error:
        msg = f"cannot read the classifier {path}: {error.strerror}"
    except (ValueError, KeyError, TypeError, RecursionError):
        msg = f"{path} is not a whole classifier.json of `hepeff mem train`"
    raise InputError(msg)


def train_classifier(
    signal: Mapping[str, Sample],
    background: Mapping[str, Sample],
    hypotheses: Sequence[str],
    *,
    features: Sequence[str] = (),
    factors: Mapping[str, float] | None = None,
    cut: str | None = None,
    trees: bool = True,
    prefix: str = "",
    seed: int = 0,
) -> Classifier:
    """Fit the discriminant's factors, and train the trees.

    The trees take the weights, the fitted masses and momenta, and the branches of
    `event_variables`, as far as all samples have them.

    Parameters
    ----------
    signal, background
        By name. The weights set the samples' proportions within each of the two. Signal and
        background then count the same in all, so 0.5 is as much one as the other.
    hypotheses
        The signal's, and then those of the backgrounds.
    features
        Further branches or expressions for the trees.
    factors
        κ of those background hypotheses for which it is not to be fitted.
    cut
        Train on the events that pass.
    trees
        If false, only the discriminant is fitted.
    prefix
        What stands before the names of the event variables.
    """
    samples, given = labelled(signal, background), dict(factors or {})
    for name in given.keys() - set(hypotheses[1:]):
        msg = f"{name!r} is no background hypothesis{suggest(name, hypotheses[1:])}"
        raise InputError(msg)
    views = [Varied(each.branches, sample=name) for name, each in samples.items()]
    common = [name for name in views[0] if all(name in each for each in views)]
    variables = [name for name in common if name.startswith(prefix + PREFIX)]
    inputs = tuple(feature_branches(common, hypotheses)), (*dict.fromkeys([*variables, *features]),)
    blank = Classifier(tuple(hypotheses), given, *(inputs if trees else ((), ())))
    tables, weights, labels, folds = [], [], [], []
    for (name, sample), view in zip(samples.items(), views, strict=True):
        ratios, rows = log_ratios(view, hypotheses)
        rows &= view.passes(cut)
        weight = event_weights(sample.weights, len(rows), name, rows)
        rows &= (weight != 0) & (np.cumsum(weight != 0) <= MOST_EVENTS)
        tables.append(blank._features(view, ratios, rows))
        weights.append(weight[rows] * (weight.sum() / (weight[rows].sum() or 1.0)))
        labels.append(np.full(rows.sum(), name in signal))
        folds.append(_folds(view, sample.event_ids)[rows] if trees else labels[-1])
    table = np.vstack([np.column_stack(list(each.values())) for each in tables])
    weight, is_signal, count = np.concatenate(weights), np.concatenate(labels), len(hypotheses) - 1
    for name, rows in ("signal", is_signal), ("background", ~is_signal):
        if np.count_nonzero(weight[rows]) < MIN_EVENTS or not weight[rows].sum() > 0:
            msg = (
                f"a classifier needs {MIN_EVENTS} {name} events with a discriminant, and a "
                f"positive sum of weights; there are {rows.sum()}, of sum {weight[rows].sum():g}"
            )
            raise InputError(msg)
    fixed = np.array([given.get(name, np.nan) for name in hypotheses[1:]])
    kappas = fit_factors(table[:, :count], is_signal, weight, fixed).tolist()
    fitted = replace(blank, factors=dict(zip(hypotheses[1:], kappas, strict=True)) | given)
    if not trees:
        return fitted
    found = train_folds(table, count, is_signal, weight, np.concatenate(folds), seed)
    return replace(fitted, features=tuple(tables[0]), folds=tuple(found))


def judge(
    classifier: Classifier,
    signal: Mapping[str, Sample],
    background: Mapping[str, Sample],
    cut: str | None = None,
) -> dict[str, dict[str, Discriminant]]:
    """The "discriminant" and the "score", against `ALL` backgrounds and against each of several."""
    columns = {}
    for name, sample in labelled(signal, background).items():
        own = {"discriminant": classifier.discriminant(sample.branches)}
        if classifier.folds:
            own["score"] = classifier.score(sample.branches, sample.event_ids)
        rows = Varied(sample.branches).passes(cut) & (own["discriminant"] > MISSING)
        weight = event_weights(sample.weights, len(rows), name, rows)
        columns[name] = {key: x[weight != 0] for key, x in (own | {"weight": weight}).items()}

    def against(names: Sequence[str], key: str) -> Discriminant:
        s, b, s_weight, b_weight = (
            np.concatenate([columns[name][column] for name in kind])
            for column in (key, "weight")
            for kind in (signal, names)
        )
        roc = roc_curve(s, b, signal_weights=s_weight, background_weights=b_weight)
        return Discriminant(key, s, b, (s_weight, b_weight), 1, roc, None)

    apart = [
        name for name in background if len(background) > 1 and columns[name]["weight"].sum() > 0
    ]
    groups = {ALL: list(background)} | {name: [name] for name in apart}
    return {name: {key: against(names, key) for key in own} for name, names in groups.items()}


def _folds(branches: Varied, event_ids: ArrayLike | None) -> Ints:
    if event_ids is None and "event" not in branches:
        msg = "give event_ids: a number for each event that stays with it, which decides its fold"
        raise InputError(msg)
    ids = np.asarray(branches["event"] if event_ids is None else event_ids)
    if ids.shape != (branches.size,) or not np.isfinite(ids).all():
        msg = f"event_ids must hold one whole number for each of the {branches.size:,} events"
        raise InputError(msg)
    return folds_of(ids)
