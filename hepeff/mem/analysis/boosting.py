"""Separation in more dimensions than one: boosted trees on the weights and fitted momenta."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import event_weights

MIN_EVENTS = 50
_FOLDS = 5
_TREES = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "eta": 0.05,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "min_child_weight": 3,
    "max_bin": 64,
    "nthread": 1,
}


def boosted_scores(
    signal: Mapping[str, ArrayLike],
    background: Mapping[str, ArrayLike],
    *,
    start: str = "llr",
    signal_weights: ArrayLike = 1.0,
    background_weights: ArrayLike = 1.0,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """Score each event with XGBoost trees that were trained and stopped on other events.

    The trees correct the feature `start`, so that a small sample does no worse than it does alone.
    Where that feature is not finite, it is returned as the score. Events of negative weight are
    scored, but not trained on.

    Parameters
    ----------
    signal, background
        The features by name; NaN marks a missing value.

    Returns
    -------
    The log odds of signal, for the signal events and for the background events.
    """
    names = [start, *(name for name in signal if name != start)]
    tables = [np.column_stack([sample[name] for name in names]) for sample in (signal, background)]
    weights = []
    for table, given, sample in zip(
        tables, (signal_weights, background_weights), ("signal", "background"), strict=True
    ):
        usable = event_weights(given, len(table), sample).clip(min=0) * np.isfinite(table[:, 0])
        if (count := np.count_nonzero(usable)) < MIN_EVENTS:
            msg = f"the trees need {MIN_EVENTS} {sample} events with a finite {start}, not {count}"
            raise InputError(msg)
        weights.append(usable / usable.sum())
    features = np.concatenate(tables).astype(np.float64)
    scores = features[:, 0].copy()
    rows = np.isfinite(scores)
    is_signal = np.arange(len(scores)) < len(tables[0])
    weight = np.concatenate(weights)[rows] * rows.sum() / 2
    scores[rows] = _cross_validate(features[rows], is_signal[rows], weight, seed)
    return scores[is_signal], scores[~is_signal]


def _cross_validate(features: Floats, is_signal: Flags, weight: Floats, seed: int) -> Floats:
    import xgboost

    features = np.where(np.abs(features) < 1e30, features, np.nan)
    shuffled = np.random.default_rng(seed).permutation(len(features))
    fold = np.empty(len(features), dtype=int)
    fold[shuffled[np.argsort(is_signal[shuffled], kind="stable")]] = np.arange(len(fold)) % _FOLDS
    # Likelihood ratios have long tails, in which they are far too sure of themselves.
    start = np.nan_to_num(features[:, 0] - np.nanmedian(features[:, 0]))
    start = np.arcsinh(start / (np.median(np.abs(start)) or 1.0))
    scores = np.empty(len(features))
    for scored in range(_FOLDS):
        seen = fold != scored
        margin = _logistic(start, is_signal, weight * seen)
        watched = fold == (scored + 1) % _FOLDS
        train, watch, score = (
            xgboost.DMatrix(
                features[rows], is_signal[rows], weight=weight[rows], base_margin=margin[rows]
            )
            for rows in (seen & ~watched, watched, ~seen)
        )
        trees = xgboost.train(
            _TREES | {"seed": seed},
            train,
            num_boost_round=500,
            evals=[(watch, "watched")],
            early_stopping_rounds=25,
            verbose_eval=False,
        )
        scores[~seen] = trees[: trees.best_iteration + 1].predict(score, output_margin=True)
    return scores


def _logistic(x: Floats, is_signal: Flags, weight: Floats) -> Floats:
    """The straight line in `x` that best gives the log odds of signal."""
    from scipy.optimize import minimize

    basis = np.vander(x, 2)

    def cost(line: Floats) -> tuple[float, Floats]:
        odds = basis @ line
        loss = weight @ (np.logaddexp(0, odds) - is_signal * odds) + line @ line / 2
        return float(loss), (weight * (expit(odds) - is_signal)) @ basis + line

    return basis @ minimize(cost, np.zeros(2), jac=True).x
