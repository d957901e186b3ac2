"""Boosted trees with k-fold cross-validation: each event is scored by trees that never saw it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from hepeff._arrays import Flags, Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import event_weights

MIN_EVENTS = 50
FOLDS = 5
# Shallow trees that learn slowly, since samples with matrix-element weights tend to be small.
_TREES = {
    "max_depth": 3,
    "eta": 0.05,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "min_child_weight": 3,
    "max_bin": 64,
    "nthread": 1,
    "base_score": 0.0,
    "disable_default_eval_metric": True,
}
# Training stops when so many trees in a row have not lowered the loss of the watched fold.
_MOST_TREES, _PATIENCE = 1000, 30


@dataclass(frozen=True)
class Trees:
    """The log odds of signal: a straight line in some likelihood ratios, corrected by XGBoost.

    The first columns of a table of features are those ratios. With them as the start, a small
    sample does no worse than they do alone. They have long tails, in which they are far too sure of
    themselves, so each enters as arsinh((ratio − centre) / width).

    Attributes
    ----------
    centres, widths
        One for each ratio.
    line
        The slope in each, and then the intercept.
    booster
        An `xgboost.Booster`.
    """

    centres: Floats
    widths: Floats
    line: Floats
    booster: Any

    def __call__(self, table: Floats) -> Floats:
        """For a table of shape (events, features), in which NaN marks a missing value."""
        correction = self.booster.inplace_predict(_finite(table), predict_type="margin")
        return _basis(table, self.centres, self.widths) @ self.line + correction

    def to_json(self) -> dict[str, Any]:
        numbers = {key: getattr(self, key).tolist() for key in ("centres", "widths", "line")}
        return numbers | {"booster": json.loads(self.booster.save_raw("json"))}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Trees":
        import xgboost

        model = bytearray(json.dumps(stored["booster"]).encode())
        centres, widths, line = (np.array(stored[k], float) for k in ("centres", "widths", "line"))
        return cls(centres, widths, line, xgboost.Booster({"nthread": 1}, model_file=model))


def folds_of(event_ids: ArrayLike) -> Ints:
    """Each event's fold, from its number alone, by the mixing function of SplitMix64.

    The remainder of the number itself would not do: data are often split or prescaled by it.
    """
    x = np.asarray(event_ids).astype(np.int64).view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return ((x ^ (x >> np.uint64(31))) % np.uint64(FOLDS)).astype(np.int64)


def train_folds(
    table: Floats, ratios: int, is_signal: Flags, weight: Floats, fold: Ints, seed: int
) -> list[Trees]:
    """For each fold, trees that know nothing of its events.

    One of the other folds says when to stop. So many trees are then trained on all the others.
    The first `ratios` columns of the table are likelihood ratios. Weights may be negative.
    """
    import xgboost

    found, settings = [], _TREES | {"seed": seed}
    for scored in range(FOLDS):
        seen = fold != scored
        x, y, is_watched = table[seen], is_signal[seen], fold[seen] == (scored + 1) % FOLDS
        totals = np.bincount(y, weight[seen], 2)
        if not (totals > 0).all() or not is_watched.any():
            msg = (
                "a fold of the cross-validation lacks events, or their weights sum to less than "
                "zero: give more events, and check that they have different event numbers"
            )
            raise InputError(msg)
        # Signal and background weigh the same, and together as much as their effective number.
        w = weight[seen] / totals[y.astype(int)]
        w *= w.sum() / (w @ w)
        centres = np.nan_to_num(np.ma.median(np.ma.masked_invalid(x[:, :ratios]), 0).filled(0))
        spreads = np.ma.median(np.ma.masked_invalid(np.abs(x[:, :ratios] - centres)), 0).filled(0)
        widths = np.where(spreads > 0, spreads, 1.0)
        basis = _basis(x, centres, widths)
        line = _logistic(basis, y, w)
        train, watch, every = (
            _Loss(_finite(x[rows]), y[rows], w[rows], basis[rows] @ line)
            for rows in (~is_watched, is_watched, slice(None))
        )
        trial = xgboost.train(
            settings,
            train.matrix,
            _MOST_TREES,
            obj=train.derivatives,
            evals=[(watch.matrix, "watched")],
            custom_metric=watch.value,
            early_stopping_rounds=_PATIENCE,
            verbose_eval=False,
        )
        count = trial.best_iteration + 1
        booster = xgboost.train(settings, every.matrix, count, obj=every.derivatives)
        found.append(Trees(centres, widths, line, booster))
    return found


def log_odds(folds: Sequence[Trees], table: Floats, fold: Ints) -> Floats:
    """Of each event, from the trees of its fold."""
    scores = np.empty(len(table))
    for n in np.unique(fold).tolist():
        scores[fold == n] = folds[n](table[fold == n])
    return scores


class _Loss:
    """The cross entropy with signed weights, which XGBoost's own objectives refuse."""

    def __init__(self, table: Floats, is_signal: Flags, weight: Floats, start: Floats) -> None:
        import xgboost

        self.matrix = xgboost.DMatrix(table, base_margin=start, nthread=1)
        self._is_signal, self._weight = is_signal, weight

    def derivatives(self, odds: Floats, _: Any) -> tuple[Floats, Floats]:
        """The curvature takes the weights' sizes, which shortens a step but moves no minimum."""
        p = expit(odds)
        return self._weight * (p - self._is_signal), np.abs(self._weight) * p * (1 - p)

    def value(self, odds: Floats, _: Any) -> tuple[str, float]:
        return "loss", float(self._weight @ (np.logaddexp(0, odds) - self._is_signal * odds))


def _finite(table: Floats) -> Floats:
    return np.where(np.abs(table) < 1e30, table, np.nan)


def _basis(table: Floats, centres: Floats, widths: Floats) -> Floats:
    scaled = np.arcsinh((_finite(table[:, : len(centres)]) - centres) / widths)
    return np.column_stack([np.nan_to_num(scaled), np.ones(len(table))])


def _logistic(basis: Floats, is_signal: Flags, weight: Floats) -> Floats:
    """The coefficients of a logistic regression, with a unit Gaussian prior on each."""
    from scipy.optimize import minimize

    def cost(line: Floats) -> tuple[float, Floats]:
        odds = basis @ line
        loss = weight @ (np.logaddexp(0, odds) - is_signal * odds) + line @ line / 2
        return float(loss), (weight * (expit(odds) - is_signal)) @ basis + line

    return np.asarray(minimize(cost, np.zeros(basis.shape[1]), jac=True).x)


def boosted_scores(
    signal: Mapping[str, ArrayLike],
    background: Mapping[str, ArrayLike],
    *,
    start: str = "llr",
    signal_weights: ArrayLike = 1.0,
    background_weights: ArrayLike = 1.0,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """The cross-validated log odds of signal, for the signal and for the background events.

    `signal` and `background` hold the features by name; NaN marks a missing value. The trees
    correct the feature `start`. Where that is not finite, it is returned as the score.
    """
    names = [start, *(name for name in signal if name != start)]
    tables = [np.column_stack([sample[name] for name in names]) for sample in (signal, background)]
    weights = []
    for table, given, sample in zip(
        tables, (signal_weights, background_weights), ("signal", "background"), strict=True
    ):
        weights.append(event_weights(given, len(table), sample, np.isfinite(table[:, 0])))
        if (count := np.count_nonzero(weights[-1])) < MIN_EVENTS:
            msg = f"the trees need {MIN_EVENTS} {sample} events with a finite {start}, not {count}"
            raise InputError(msg)
    features, weight = np.concatenate(tables).astype(np.float64), np.concatenate(weights)
    scores = features[:, 0].copy()
    rows, is_signal = np.isfinite(scores), np.arange(len(scores)) < len(tables[0])
    fold = folds_of(np.arange(rows.sum()) + seed)
    folds = train_folds(features[rows], 1, is_signal[rows], weight[rows], fold, seed)
    scores[rows] = log_odds(folds, features[rows], fold)
    return scores[is_signal], scores[~is_signal]
