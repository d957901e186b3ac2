"""Error point by point, pulls and CPU time of `hepeff.eff.fit`, beside what users pick today.

    python macros/benchmarks/efficiency.py                   every case but "huge"
    python macros/benchmarks/efficiency.py vetoes b0 --peers xgboost
    python macros/benchmarks/efficiency.py FOLDER --decay K,pi1,pi2,pi3 --identical pi1,pi2

A folder holds original.root, selected.root and probe.root (see `from_folder`). The peers need
CatBoost, hep_ml and scikit-learn. They get the inputs that hepeff gets: the variables and, for a
decay, the rest-frame features that hepeff makes of its four-momenta. Everything runs on one core.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import efficiency_cases
import laboratory_cases
import numpy as np
import xgboost
from efficiency_cases import Case, from_folder
from scipy.special import logit
from threadpoolctl import threadpool_limits

from hepeff import eff
from hepeff.eff.learn.features import design_features

CASES = efficiency_cases.CASES | laboratory_cases.CASES


def shape_error(estimate: np.ndarray, case: Case) -> float:
    """RMS of estimate − truth over the mean, without the normalisation and the truth's noise."""
    difference = estimate * (case.truth.mean() / estimate.mean()) - case.truth
    variance = np.mean(difference**2) - np.mean(case.truth_err**2)
    return float(np.sqrt(max(variance, 0.0)) / case.truth.mean())


def pull_rms(prediction: eff.Prediction, case: Case) -> float:
    """Over the probes that get a weight."""
    scale, good = case.truth.mean() / prediction.eff.mean(), prediction.status == eff.Status.GOOD
    errors = np.hypot(scale * prediction.eff_err, case.truth_err)[good]
    return float(np.sqrt(np.mean(((scale * prediction.eff - case.truth)[good] / errors) ** 2)))


def _classes(original, selected):
    x = np.concatenate([original, selected])
    return x, np.arange(len(x)) >= len(original)


def gb_reweighter(original, selected, probes, **settings):
    from hep_ml.reweight import GBReweighter

    return GBReweighter(**settings).fit(original, selected).predict_weights(probes)


def stopped_xgboost(original, selected, probes):
    x, y = _classes(original, selected)
    stop = np.random.default_rng(0).random(len(y)) < 0.15
    settings = {"objective": "binary:logistic", "eta": 0.05, "max_depth": 4, "subsample": 0.5}
    booster = xgboost.train(
        settings | {"min_child_weight": 100, "nthread": 1},
        xgboost.DMatrix(x[~stop], y[~stop]),
        3000,
        evals=[(xgboost.DMatrix(x[stop], y[stop]), "stop")],
        early_stopping_rounds=50,
        verbose_eval=False,
    )
    return np.exp(
        booster[: booster.best_iteration + 1].inplace_predict(probes, predict_type="margin")
    )


def stock_mlp(original, selected, probes):
    from sklearn.neural_network import MLPClassifier

    x, y = _classes(original, selected)
    mean, spread = x.mean(axis=0), x.std(axis=0)
    network = MLPClassifier((32, 32), batch_size=2048, max_iter=100, tol=1e-5, random_state=0)
    chances = network.fit((x - mean) / spread, y).predict_proba((probes - mean) / spread)
    return chances[:, 1] / chances[:, 0]


def stopped_catboost(original, selected, probes):
    from catboost import CatBoostClassifier

    x, y = _classes(original, selected)
    stop = np.random.default_rng(0).random(len(y)) < 0.15
    model = CatBoostClassifier(
        iterations=3000, learning_rate=0.05, depth=5, thread_count=1, allow_writing_files=False
    )
    model.fit(x[~stop], y[~stop], eval_set=(x[stop], y[stop]), early_stopping_rounds=50, verbose=0)
    return np.exp(model.predict(probes, prediction_type="RawFormulaVal", thread_count=1))


def network_ensemble(original, selected, probes, members=8):
    """The mean log-odds of small networks, each stopped on its own held-out tenth."""
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    x, y = _classes(original, selected)
    mean, spread = x.mean(axis=0), x.std(axis=0)
    x, probes = (((values - mean) / spread).astype(np.float32) for values in (x, probes))
    scores = []
    for seed in range(members):
        stop = np.random.default_rng(seed).random(len(y)) < 0.1
        network = MLPClassifier(
            (24, 24), batch_size=512, learning_rate_init=0.002, random_state=seed
        )
        losses, chances = [], []
        while len(losses) < 100 and (not losses or len(losses) - np.argmin(losses) <= 5):
            network.partial_fit(x[~stop], y[~stop], classes=[False, True])
            losses.append(log_loss(y[stop], network.predict_proba(x[stop])[:, 1]))
            chances.append(network.predict_proba(probes)[:, 1].astype(float))
        scores.append(logit(chances[np.argmin(losses)]))
    return np.exp(np.mean(scores, axis=0))


PEERS = {
    "hep_ml": partial(
        gb_reweighter,
        n_estimators=200,
        learning_rate=0.05,
        max_depth=4,
        min_samples_leaf=1000,
        gb_args={"subsample": 0.4},
    ),
    "xgboost": stopped_xgboost,
    "sklearn": stock_mlp,
    "catboost": stopped_catboost,
    "ensemble": network_ensemble,
}
# If both of these run, the geometric mean of their estimates is scored too.
BLENDED = {"catboost", "ensemble"}


def peer_inputs(case: Case) -> list[np.ndarray]:
    """The original sample, the selected one and the probes, each of shape (events, inputs).

    Laboratory momenta as they stand would teach a peer the cuts, and not the efficiency.
    """
    decay, identical = (list(case.options.get(key, ())) for key in ("decay", "identical"))
    tables = [
        np.column_stack([sample[name] for name in (*case.variables, *decay)])
        for sample in (case.original, case.selected, case.probes)
    ]
    if not decay:
        return tables
    groups = identical + [[name] for name in decay if not any(name in g for g in identical)]
    classes = [tuple(map(decay.index, group)) for group in groups]
    count = len(case.variables)
    features = design_features(tables[0].T[count:], 0, classes, "plain")
    return [np.hstack([x[:, :count], features(x.T[count:])[0].T]) for x in tables]


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


class Scores(NamedTuple):
    """What is measured on a case. `errors` and `seconds` have our method first, then the peers."""

    events: float
    distortion: float
    pull_rms: float
    applied_mhz: float
    errors: np.ndarray
    seconds: np.ndarray


def score(case: Case, method: str = "auto", peers: Sequence[str] = ()) -> Scores:
    options = case.options | {"variables": case.variables, "method": method}
    model, seconds = timed(eff.fit, case.original, case.selected, **options)
    prediction = model(case.probes)
    many = {key: values[:200_000] for key, values in case.original.items()}
    applied, apply_seconds = timed(model, many)
    fits = {method: (prediction.eff, seconds)}
    if peers and "selected_weight" not in options:  # The peers are set up for unweighted samples.
        tables = peer_inputs(case)
        fits |= {peer: timed(PEERS[peer], *tables) for peer in peers}
    if fits.keys() >= BLENDED:
        estimates, times = zip(*(fits[peer] for peer in BLENDED), strict=True)
        fits["blend"] = np.sqrt(np.prod(estimates, axis=0)), sum(times)
    return Scores(
        events=len(case.selected[case.variables[0]]),
        distortion=shape_error(np.ones(len(case.truth)), case),
        pull_rms=pull_rms(prediction, case),
        applied_mhz=len(applied.eff) / apply_seconds / 1e6,
        errors=np.array([shape_error(estimate, case) for estimate, _ in fits.values()]),
        seconds=np.array([seconds for _, seconds in fits.values()]),
    )


def mean(scores: Iterable[Scores]) -> Scores:
    return Scores(*(np.mean(values, axis=0) for values in zip(*scores, strict=True)))


def row(name: str, found: Scores) -> str:
    ours, *peers = (
        f"{error:.2%} ({seconds:.1f})"
        for error, seconds in zip(found.errors, found.seconds, strict=True)
    )
    cells = [f"`{name}`", f"{found.events:,.0f}", f"{found.distortion:.1%}", ours]
    cells += [f"{found.pull_rms:.2f}", f"{found.applied_mhz:.1f}", *peers]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"folders, or any of {', '.join(CASES)}")
    parser.add_argument("--method", default="auto", choices=eff.METHODS)
    parser.add_argument(
        "--seed", type=names, default=["0"], help="several give the mean; 0 was tuned on"
    )
    parser.add_argument("--peers", type=names, default=list(PEERS), help="'' for none")
    parser.add_argument("--decay", type=names, default=[], help="for folders")
    parser.add_argument("--identical", type=names, default=[], action="append", help="for folders")
    arguments = parser.parse_args()
    titles = ["case", "events", "distortion", arguments.method, "pull RMS", "applied, MHz"]
    titles += arguments.peers + ["blend"] * (set(arguments.peers) >= BLENDED)
    print("| " + " | ".join(titles) + " |")
    print("|---" * len(titles) + "|")
    with threadpool_limits(1):
        for name in arguments.cases or [name for name in CASES if name != "huge"]:
            if name in CASES:
                cases = (CASES[name](seed=int(seed)) for seed in arguments.seed)
            else:
                cases = [from_folder(Path(name), arguments.decay, arguments.identical)]
            found = mean(score(case, arguments.method, arguments.peers) for case in cases)
            print(row(Path(name).name, found), flush=True)


if __name__ == "__main__":
    main()
