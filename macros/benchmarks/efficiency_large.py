"""CPU time, peak memory and error of the whole of `hepeff eff fit` on large samples. Linux only.

    python macros/benchmarks/efficiency_large.py FOLDER 5 50     millions of events in each sample
    python macros/benchmarks/efficiency_large.py FOLDER 5 --form categories

The efficiency is that of the case `odd_terms`. The files take 40 bytes for each event.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from scaling import run

PIECE = 1_000_000
BOX = "--flat q2=0.1:19 --flat cos_l=-1:1 --flat cos_k=-1:1 --flat phi=-pi:pi"
FORMS = {
    "plain": "--original original.root",
    "categories": "--original original.root --by polarity",
    "flat": BOX,
}


def write(millions):
    import numpy as np
    import uproot
    from efficiency_cases import angles, odd_terms

    rng = np.random.default_rng(millions)
    for name in ("original", "selected"):
        with uproot.recreate(f"{name}.root", compression=None) as file:
            for first in range(millions):
                events = angles(rng, 2 * PIECE if name == "selected" else PIECE)
                kept = slice(PIECE)
                if name == "selected":
                    kept = np.flatnonzero(rng.random(2 * PIECE) < odd_terms(**events))[:PIECE]
                piece = {key: values[kept].astype(np.float32) for key, values in events.items()}
                piece["polarity"] = rng.choice(np.int32([-1, 1]), PIECE)
                if first == 0:
                    file.mktree("events", {key: values.dtype for key, values in piece.items()})
                file["events"].extend(piece)


def score():
    import numpy as np
    from efficiency import CASES, pull_rms, shape_error

    from hepeff import eff

    case = CASES["tiny"]()
    found = eff.load("fit/model.json")(case.probes | {"polarity": np.ones(len(case.truth))})
    print(f"{shape_error(found.eff, case):.2%} | {pull_rms(found, case):.2f}")


def elsewhere(call):
    """A child starts with its parent's peak memory, so this process must stay small."""
    path = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})"
    code = f"{path}; import efficiency_large; efficiency_large.{call}"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("millions", type=int, nargs="+")
    parser.add_argument("--form", nargs="+", choices=FORMS, default=["plain"])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(options.folder)
    print("| Events in each sample | Form | CPU seconds | Memory | Shape error | Pull RMS |")
    print("|---" * 6 + "|")
    for millions in options.millions:
        elsewhere(f"write({millions})")
        for form in options.form:
            fit = "eff fit --selected selected.root --vars q2,cos_l,cos_k,phi -o fit"
            cost = run(f"{fit} {FORMS[form]}")
            cells = f"{cost.cpu:.0f} | {cost.megabytes / 1024:.2f} GB | {elsewhere('score()')}"
            print(f"| {millions} million | {form} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
