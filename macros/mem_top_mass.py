"""The top mass from smeared dileptonic tt events, with and without what keeps it unbiased.

Usage: python macros/mem_top_mass.py TT.lhe.gz [--events N] [--plot FILE]
"""

import argparse

import awkward as ak
import numpy as np

from hepeff import mem, plot
from hepeff.ntuple import Objects, Source

MASSES = np.arange(167.0, 180.0, 2.0)
PROCESS = "tt=p p > t t~, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
SMEARING = mem.load_transfer("normalised-gaussian:0.15")
# A quark below the generator's cut of 20 GeV would need five standard deviations to pass this one.
CUTS = mem.Cuts(jet_pt_min=35, jet_eta_max=2.4, lepton_pt_min=15, lepton_eta_max=2.4)


def log_weights(events, hypothesis, transfer):
    settings = mem.Settings(method="integrate", transfer=transfer)
    logp = [mem.weigh(events, hypothesis.replace(mt=m), settings)["tt_logp"] for m in MASSES]
    return np.where(np.equal(logp, mem.MISSING), np.nan, logp)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", metavar="LHE", help="events generated with mt = 173 GeV")
    parser.add_argument("--events", type=int, default=2000, help="before the cuts")
    parser.add_argument("--seed", type=int, default=0, help="of the smearing")
    parser.add_argument("--plot", help="a file for the likelihood curve")
    asked = parser.parse_args()
    source = Source(asked.file)
    particles = Objects(source, ["particles"]).read(source.chunk(0, asked.events)).particles
    events = mem.generator_events(particles, smear=SMEARING, seed=asked.seed)
    events = mem.select_objects(events, CUTS)
    events = events[(ak.num(events.jets) == 2) & (ak.num(events.leptons) == 2)]

    hypothesis = mem.Hypothesis.parse(PROCESS)
    visible = mem.cross_section_scan(hypothesis.processes[0], "mt", MASSES, CUTS, transfer=SMEARING)
    sigma, errors = visible.cross_sections, visible.shape_errors
    logp = log_weights(events, hypothesis, SMEARING)
    right = mem.likelihood_scan(MASSES, logp, sigma, cross_section_errors=errors)
    print(f"{right.events} of {len(particles)} events pass the cuts and have all weights")
    results = {
        "normalised transfer function, divided by the visible cross section": right,
        "not divided by it": mem.likelihood_scan(MASSES, logp, np.ones(len(MASSES))),
        "divided by it, with the paper's transfer function": mem.likelihood_scan(
            MASSES, log_weights(events, hypothesis, "gaussian:0.15"), sigma
        ),
    }
    for label, result in results.items():
        found = f"{result.best:.2f} ± {result.error:.2f} GeV"
        print(f"{label}: {found if result.is_valid else f'beyond {result.best:g} GeV'}")
    if asked.plot:
        with plot.Style().context():
            ax = plot.plot_likelihood(right, label="Top mass [GeV]")
            ax.figure.set_size_inches(8, 6.5)
            ax.figure.savefig(asked.plot, dpi=60)


if __name__ == "__main__":
    main()
