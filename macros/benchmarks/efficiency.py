"""Error point by point, pulls and CPU time of `hepeff.eff.fit`, beside what users pick today.

    python macros/benchmarks/efficiency.py                   every case but "huge"
    python macros/benchmarks/efficiency.py vetoes b0 --peers xgboost
    python macros/benchmarks/efficiency.py FOLDER --decay K,pi1,pi2,pi3 --identical pi1,pi2

A folder holds original.root, selected.root and probe.root (see `from_folder`). The peers need
hep_ml and scikit-learn, and see the phase-space variables alone. Everything runs on one core.
"""

from __future__ import annotations

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import xgboost
from efficiency_cases import CASES, Case, from_folder
from threadpoolctl import threadpool_limits

from hepeff import eff


def shape_error(estimate: np.ndarray, case: Case) -> float:
    """RMS of estimate − truth over the mean, without the normalisation and the truth's noise."""
    difference = estimate * (case.truth.mean() / estimate.mean()) - case.truth
    variance = np.mean(difference**2) - np.mean(case.truth_err**2)
    return float(np.sqrt(max(variance, 0.0)) / case.truth.mean())


def pull_rms(prediction: eff.Prediction, case: Case) -> float:
    scale = case.truth.mean() / prediction.eff.mean()
    errors = np.hypot(scale * prediction.eff_err, case.truth_err)
    return float(np.sqrt(np.mean(((scale * prediction.eff - case.truth) / errors) ** 2)))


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
}


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def run_case(name: str, case: Case, method: str, peers: list[str]) -> str:
    """One row of the table."""
    options = case.options | {"variables": case.variables, "method": method}
    model, seconds = timed(eff.fit, case.original, case.selected, **options)
    prediction = model(case.probes)
    many = {key: values[:200_000] for key, values in case.original.items()}
    applied, apply_seconds = timed(model, many)
    cells = [
        f"`{name}`",
        f"{len(case.selected[case.variables[0]]):,}",
        f"{shape_error(np.ones(len(case.truth)), case):.1%}",
        f"**{shape_error(prediction.eff, case):.2%}** ({seconds:.1f})",
        f"{pull_rms(prediction, case):.2f}",
        f"{len(applied.eff) / apply_seconds / 1000:.0f}",
    ]
    tables = [
        np.column_stack([sample[variable] for variable in case.variables])
        for sample in (case.original, case.selected, case.probes)
    ]
    for peer in peers:
        estimate, seconds = timed(PEERS[peer], *tables)
        cells.append(f"{shape_error(estimate, case):.2%} ({seconds:.1f})")
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=f"folders, or any of {', '.join(CASES)}")
    parser.add_argument("--method", default="auto", choices=eff.METHODS)
    parser.add_argument("--peers", type=names, default=list(PEERS), help="'' for none")
    parser.add_argument("--decay", type=names, default=[], help="for folders")
    parser.add_argument("--identical", type=names, default=[], action="append", help="for folders")
    arguments = parser.parse_args()
    titles = ["case", "events", "distortion", arguments.method, "pull RMS", "apply, kHz"]
    print("| " + " | ".join(titles + arguments.peers) + " |")
    print("|---" * len(titles + arguments.peers) + "|")
    with threadpool_limits(1):
        for name in arguments.cases or [name for name in CASES if name != "huge"]:
            if name in CASES:
                case = CASES[name]()
            else:
                case = from_folder(Path(name), arguments.decay, arguments.identical)
            print(run_case(Path(name).name, case, arguments.method, arguments.peers), flush=True)


if __name__ == "__main__":
    main()
