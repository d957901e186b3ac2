"""The mean error of a weight: hepeff.reweight beside hep_ml's GBReweighter, on the same inputs.

    python macros/benchmarks/reweighting.py --sizes 10000 100000

The error is the mean of |weight − true weight| over further simulated events, with both of mean 1.
"""

import argparse
import time
from itertools import product

import numpy as np
from reweighting_cases import CASES, make, shifted_terms


def ours(given, probes):
    from hepeff import reweight

    return reweight.fit(**given, variables=list(probes))(probes).weight


def hep_ml(given, probes, **settings):
    from hep_ml.reweight import GBReweighter

    simulation, data, points = (
        np.column_stack(list(events.values()))
        for events in (given["simulation"], given["data"], probes)
    )
    arguments = settings.pop("gb_args", {}) | {"random_state": 0}
    fitted = GBReweighter(**settings, gb_args=arguments).fit(
        simulation, data, given["simulation_weight"], given["data_weight"]
    )
    return fitted.predict_weights(points)


def hep_ml_tuned(given, probes):
    """Slower learning, subsamples and large leaves; small samples get fewer and smaller trees."""
    size = len(given["simulation_weight"])
    trees, depth, leaf = (150, 4, 1000) if size > 30_000 else (80, 3, 400)
    return hep_ml(
        given,
        probes,
        n_estimators=trees,
        learning_rate=0.05,
        max_depth=depth,
        min_samples_leaf=leaf,
        gb_args={"subsample": 0.4},
    )


def known_form(given, probes):
    """For `shifted`, a limit: logistic regression that is told the true weight's nine terms."""
    from sklearn.linear_model import LogisticRegression

    terms = np.vstack([shifted_terms(**given[role]) for role in ("simulation", "data")])
    weights = given["simulation_weight"], given["data_weight"]
    labels = np.repeat([0, 1], list(map(len, weights)))
    fitted = LogisticRegression(C=1e6, tol=1e-8).fit(terms, labels, np.concatenate(weights))
    return np.exp(fitted.decision_function(shifted_terms(**probes)))


def score(method, given, probes, truth):
    """The mean error, and the CPU seconds."""
    start = time.process_time()
    weights = method(given, probes)
    return np.mean(np.abs(weights / weights.mean() - truth)), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10_000, 100_000])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Case | Events | No weights | hepeff | GBReweighter | tuned | Ratio | to tuned |")
    print("|---" * 8 + "|")
    for name, size in product(options.cases, options.sizes):
        made = make(name, size, options.seed)
        results = [score(method, *made) for method in (ours, hep_ml, hep_ml_tuned)]
        cells = " | ".join(f"{error:.1%} ({seconds:.1f} s)" for error, seconds in results)
        ratios = " | ".join(f"{results[0][0] / error:.2f}" for error, _ in results[1:])
        none = np.mean(np.abs(made[2] - 1))
        print(f"| `{name}` | {size:,} | {none:.0%} | {cells} | {ratios} |", flush=True)
        if name == "shifted":
            print(f"| with its form known | | | {score(known_form, *made)[0]:.1%} | | | | |")


if __name__ == "__main__":
    main()
