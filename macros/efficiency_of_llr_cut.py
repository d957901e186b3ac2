"""Both halves together: where in phase space does a cut on `llr` lose ttH events?

Usage: python macros/efficiency_of_llr_cut.py TTH.lhe.gz -o DIR [--events N] [--cut X]

The cut is not flat in the Higgs boson's kinematics, so a differential measurement must correct for
it. DIR gets model.json and report.html.
"""

import argparse
from pathlib import Path

import numpy as np

from hepeff import eff, mem, plot
from hepeff.ntuple import Objects, Source

LABELS = {
    "higgs_pt": "Higgs $p_T$ [GeV]",
    "bb_distance": r"$\Delta R(b, \bar b)$",
    "top_pair_mass": r"$m(t\bar t)$ [GeV]",
    "softest_b_pt": "Softest b quark's $p_T$ [GeV]",
}


def true_kinematics(particles):
    """In MadGraph's order: the three products of each top quark, then those of the Higgs boson."""
    legs = [particles[:, i] for i in range(8)]
    columns = (
        (legs[6] + legs[7]).pt,
        legs[6].deltaR(legs[7]),
        sum(legs[1:6], legs[0]).mass,
        np.min([legs[i].pt.to_numpy() for i in (2, 5, 6, 7)], axis=0),
    )
    return {name: np.asarray(column) for name, column in zip(LABELS, columns, strict=True)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", metavar="LHE", help="dileptonic ttH events")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--events", type=int, default=3000)
    parser.add_argument("--cut", type=float, default=-0.5, help="keep llr above it")
    asked = parser.parse_args()
    source = Source(asked.file)
    particles = Objects(source, ["particles"]).read(source.chunk(0, asked.events)).particles

    weights = mem.weigh(mem.generator_events(particles, smear=0.15), ["tth", "ttbb"])
    passed = weights["llr"] > asked.cut

    truth = true_kinematics(particles)
    model = eff.fit(truth, variables=list(truth), passed=passed)
    closure = eff.closure(model, truth, passed=passed)

    found = model(truth)
    low, high = np.quantile(found.eff, [0.05, 0.95])
    print(f"llr > {asked.cut:g} keeps {passed.mean():.1%} of {len(passed)} events")
    print(f"the efficiency lies between {low:.0%} and {high:.0%} for nine events in ten")
    print(f"closure: p = {closure.p_value:.2f}")
    boosted = truth["higgs_pt"] > 200
    print(
        f"Higgs pT > 200 GeV: {boosted.sum()} events; corrected by the model "
        f"{found.weight[passed & boosted].sum():.0f}, by the mean efficiency "
        f"{np.sum(passed & boosted) / passed.mean():.0f}"
    )
    section = plot.efficiency_section(model, closure, labels=LABELS)
    asked.output.mkdir(parents=True, exist_ok=True)
    model.save(asked.output / "model.json")
    report = plot.render_report(f"Efficiency of llr > {asked.cut:g}", [section])
    (asked.output / "report.html").write_text(report.html, encoding="utf-8")


if __name__ == "__main__":
    main()
