"""How often the kinematic fit finds the right jets, and which masses it finds if they are free.

    python macros/mem_kinematic_fit.py tt.root --hypothesis tt_semilep --free t
    python macros/mem_kinematic_fit.py tth.root ttz.root ttbb.root --free h --plot mbb.png

The files hold events with one positive lepton, and NanoAOD's names. Their truth, if they have any,
is in Jet_partonIdx and LHEPart_mother. An assignment is right if it gives each matched jet its
role, and has lost the other quarks.
"""

import argparse
import time
from pathlib import Path

import awkward as ak
import matplotlib.pyplot as plt
import numpy as np
import uproot

from hepeff import mem

BEST = 3
# The mothers that each role's quark may have.
MOTHERS = {"t_lep_b": [6], "t_had_b": [-6], "t_had_w_j1": [-24], "t_had_w_j2": [-24]}
MOTHERS |= {"h_had_b1": [23, 25], "h_had_b2": [23, 25]}


def is_right(fit: dict[str, np.ndarray], mothers: ak.Array) -> tuple[np.ndarray, np.ndarray]:
    """For each assignment whether it is right, and for each event whether all quarks have jets."""
    table = ak.to_numpy(ak.fill_none(ak.pad_none(mothers, ak.max(ak.num(mothers))), 0))
    roles = {name: codes for name, codes in MOTHERS.items() if f"{name}_jet" in fit}
    lacking = len(roles) - np.isin(table, np.concatenate(list(roles.values()))).sum(axis=1)
    right = fit["lost"] == lacking[:, None]
    for name, codes in roles.items():
        jet = fit[f"{name}_jet"]
        right &= (jet < 0) | np.isin(np.take_along_axis(table, np.maximum(jet, 0), 1), codes)
    return right, lacking == 0


def spread(masses: np.ndarray) -> str:
    if not len(masses):
        return ""
    low, median, high = np.quantile(masses, [0.1587, 0.5, 0.8413])
    return f"{median:.1f} ± {(high - low) / 2:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--hypothesis", default="tth_semilep")
    parser.add_argument("--free", choices=["t", "h"])
    parser.add_argument("--events", type=int, default=2000)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    name, free = options.hypothesis, options.free or ()
    figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
    print("| File | Events, complete | Right: first, best 3 | Mass: all, right | ms an event |")
    print("|---|---|---|---|---|")
    for path in options.files:
        stored = uproot.open(f"{path}:Events").arrays(entry_stop=options.events)
        events = mem.read_events(stored, [name], btag="Jet_btag > 0.5")
        mothers = ak.zeros_like(events.jets["index"])
        if "LHEPart_mother" in stored.fields:
            parton = stored.Jet_partonIdx[events.entry][events.jets["index"]]
            mothers = stored.LHEPart_mother[events.entry][parton] * (parton >= 0)
        mem.fit_kinematics(events[:2], name, free=free)
        start = time.process_time()
        found = mem.fit_kinematics(events, name, best=BEST, free=free)
        cost = 1e3 * (time.process_time() - start) / len(events)
        fit = {key.removeprefix(f"{name}_kin_"): values for key, values in found.items()}
        right, is_complete = is_right(fit, mothers)
        shares, masses = right[is_complete].sum(axis=0) / max(is_complete.sum(), 1), ""
        if free:
            mass, is_whole = fit[f"{free}_mass"][:, 0], fit["lost"][:, 0] == 0
            masses = f"{spread(mass[is_whole])}, {spread(mass[is_whole & right[:, 0]])}"
            bins = np.arange(0, 301, 10)
            ax.hist(mass[is_whole], bins, histtype="step", density=True, label=path.stem)
        print(
            f"| {path.stem} | {len(events)}, {is_complete.sum()} "
            f"| {shares[0]:.1%}, {shares.sum():.1%} | {masses} | {cost:.1f} |"
        )
    if options.plot:
        ax.set(xlabel=f"Fitted mass of {free} [GeV]", ylabel="Share of events / GeV")
        ax.legend()
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
