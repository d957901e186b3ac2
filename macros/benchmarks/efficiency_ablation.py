"""What each part of the learner earns: the error and the CPU time with that part switched off.

    python macros/benchmarks/efficiency_ablation.py                       every part
    python macros/benchmarks/efficiency_ablation.py "Sobol points" --cases d0_small,b0

Each column is a case of efficiency.py, or `table`: an efficiency that is constant in 40 bins.
"""

import argparse
from functools import partial
from unittest.mock import patch

import numpy as np
from efficiency import shape_error, timed
from efficiency_cases import CASES, analytic, cube

from hepeff import eff
from hepeff.eff.learn.tuning import TUNING

NEVER = 10**9
SWITCHES = {
    "nothing": {},
    "Sobol points": {"fewest_flat_events": NEVER},
    "jumps": {"jump_significance": NEVER},
    "cells": {"least_rows_per_cell": NEVER},
    "renewal of cells": {"renewal_rounds": NEVER},
    "polishing": {"polish_rounds": 0},
    "cautious stage": {"cautious_stages": ()},
    "unshrinking": {"noise_margin": NEVER},
}


def table(x0, x1):
    values = np.random.default_rng(0).uniform(0.4, 0.9, (8, 5))
    return values[(8 * x0).astype(int), (5 * x1).astype(int)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(SWITCHES)}")
    parser.add_argument("--cases", default="d0_small,ripples,decay_time,vetoes,table")
    arguments = parser.parse_args()
    known = CASES | {"table": partial(analytic, partial(cube, size=2), table, 50_000)}
    cases = {name: known[name]() for name in arguments.cases.split(",")}
    print("| switched off | " + " | ".join(cases) + " |\n" + "|---" * (len(cases) + 1) + "|")
    for part in arguments.parts or SWITCHES:
        cells = [part]
        for case in cases.values():
            options = case.options | {"variables": case.variables}
            with patch.dict(vars(TUNING), SWITCHES[part]):
                model, seconds = timed(eff.fit, case.original, case.selected, **options)
            cells.append(f"{shape_error(model(case.probes).eff, case):.2%} ({seconds:.1f})")
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
