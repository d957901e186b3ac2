"""What each part of the learner earns: the error and the CPU time with that part switched off.

    python macros/benchmarks/efficiency_ablation.py                       every part
    python macros/benchmarks/efficiency_ablation.py "Sobol points" --cases tiny,b0

Each column is a case of efficiency.py, or `table`: an efficiency that is constant in 40 bins, or
`four_body`: 20,000 decays without laboratory momenta, or `angular`: 100,000 events of `b0`.
"""

import argparse
from functools import partial
from unittest.mock import patch

import numpy as np
from efficiency import shape_error, timed
from efficiency_cases import CASES, KAON, PION, analytic, cube, paper_decay, tracked_decay

from hepeff import eff
from hepeff.eff.learn import score
from hepeff.eff.learn.tuning import TUNING

NEVER = 10**9


def tuned(**constants):
    return patch.dict(vars(TUNING), constants)


SWITCHES = {
    "nothing": tuned(),
    "series": tuned(least_stored_chi2=NEVER),
    "network": tuned(series_share=0.999, share_spread=1e-3),
    "edge factors": tuned(edge_widths=()),
    "polar factors": tuned(polar_orders=0),
    "joint parities": tuned(effect_spreads=TUNING.effect_spreads._replace(joint_parity=0.0)),
    "parsimony": tuned(parsimony=0.0),
    "boost features": patch.object(score, "with_boosts", lambda data, settings: data),
    "Sobol points": tuned(fewest_flat_events=NEVER),
    "jumps": tuned(most_jumps=0),
    "cells": tuned(least_rows_per_cell=NEVER),
    "polishing": tuned(polish_rounds=0),
    "unshrinking": tuned(noise_margin=NEVER),
}


def table(x0, x1):
    values = np.random.default_rng(0).uniform(0.4, 0.9, (8, 5))
    return values[(8 * x0).astype(int), (5 * x1).astype(int)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(SWITCHES)}")
    parser.add_argument("--cases", default="decay_time,ripples,table,four_body,angular")
    arguments = parser.parse_args()
    daughters = {"K1": KAON, "K2": KAON, "pi1": PION, "pi2": PION}
    known = CASES | {
        "table": partial(analytic, partial(cube, size=2), table, 50_000),
        "four_body": partial(tracked_decay, 5.37, daughters, [], [0.9, 0.9, 0.5, 0.8], 20_000),
        "angular": partial(paper_decay, "b0", 100_000, {}),
    }
    cases = {name: known[name]() for name in arguments.cases.split(",")}
    # The first fit also loads the compiled kernels, which is not to be timed.
    warm = CASES["tiny"]()
    eff.fit(warm.original, warm.selected, variables=warm.variables)
    print("| switched off | " + " | ".join(cases) + " |\n" + "|---" * (len(cases) + 1) + "|")
    for part in arguments.parts or SWITCHES:
        cells = [part]
        for case in cases.values():
            options = case.options | {"variables": case.variables}
            with SWITCHES[part]:
                model, seconds = timed(eff.fit, case.original, case.selected, **options)
            cells.append(f"{shape_error(model(case.probes).eff, case):.2%} ({seconds:.1f})")
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
