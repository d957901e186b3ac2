"""Recover a CP-mixing angle and ctG from MadEvent samples, and test the intervals' coverage.

Usage: python macros/mem_couplings.py --cp TTH.lhe.gz --ctg TT.lhe.gz --smeftsim FOLDER [-o DIR]

Either sample may be left out. The b quarks are smeared by 15%. For each sample this fits all events
together, which tests the bias, and then pseudo-experiments that are drawn from them.

The samples come from these commands of MadGraph5_aMC@NLO 3.5.7. The ttH sample is of the Higgs
Characterisation model, and is weighed with hepeff's own model `higgs`:

    import model HC_NLO_X0_UFO
    generate p p > t t~ x0, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~), x0 > b b~
    output cp
    launch
    set cosa 0.7071068
    set kHtt 1
    set kAtt 1
    set kAbb 0
    set WT 1.5
    set WX0 0.006382
    set nevents 15000

For ctG, copy SMEFTsim's restrict_SMlimit_massless.dat to restrict_ctG.dat, with ctGRe set to 0.9:

    import model SMEFTsim_topU3l_MwScheme_UFO-ctG
    generate p p > t t~ NP<=1 QED<=1 SMHLOOP=0, (t > w+ b NP=0, w+ > e+ ve NP=0), \\
        (t~ > w- b~ NP=0, w- > mu- vm~ NP=0)
    output ctg
    launch
    set ctGRe 1.5
    set nevents 20000

Both go on with the same scales and cuts:

    set use_syst False
    set fixed_ren_scale True
    set fixed_fac_scale True
    set cut_decays True
    set ptb 18
    set etab 2.5
    set drbb 0.4
    set drbl 0.4
    set drll 0
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np

from hepeff import mem, plot
from hepeff.ntuple import Objects, Source

TTH = "p p > t t~ h, (t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~), h > b b~ @ higgs"
TT = (
    "p p > t t~ NP<=1 QED<=1 SMHLOOP=0, (t > w+ b NP=0, w+ > e+ ve NP=0), "
    "(t~ > w- b~ NP=0, w- > mu- vm~ NP=0) @ {}-SMlimit_massless"
)
SMEARING = "normalised-gaussian:0.15"
# A quark below the generator's cut of 18 GeV would need 4.4 standard deviations to pass this one.
CUTS = mem.Selection(jet_pt_min=30, jet_eta_max=2.4, lepton_pt_min=15, lepton_eta_max=2.4)
LEVELS = 0.6827, 0.95


class Study(NamedTuple):
    """One measurement. `couplings` gives each coupling in terms of the fitted `parameter`."""

    file: str
    hypothesis: mem.Hypothesis
    jets: int
    couplings: dict[str, str]
    parameter: str
    limits: tuple[float, float]
    truth: float
    label: str


def studies(asked):
    """Both are weighed at the Standard Model's couplings: the fit is not told the truth."""
    if asked.cp:
        hypothesis = mem.Hypothesis.parse(f"signal={TTH}", kappa_g=0)
        angle = {"kappa_t": "cos(alpha*pi/180)", "kappa_t_odd": "sin(alpha*pi/180)"}
        label = r"CP-mixing angle $\alpha$ [degrees]"
        yield Study(asked.cp, hypothesis, 4, angle, "alpha", (-90, 90), asked.true_alpha, label)
    if asked.ctg:
        hypothesis = mem.Hypothesis.parse(f"signal={TT.format(asked.smeftsim)}")
        label = r"$c_{tG}\,/\,\Lambda^2$ [TeV$^{-2}$]"
        yield Study(
            asked.ctg, hypothesis, 2, {"ctGRe": "ctG"}, "ctG", (-6, 6), asked.true_ctg, label
        )


def weighed(study, asked):
    """The polynomials of the events that pass the cuts, and that of the visible cross section."""
    source = Source(study.file)
    particles = Objects(source, ["particles"]).read(source.chunk(0, asked.events)).particles
    events = mem.generator_events(particles, smear=mem.load_transfer(SMEARING), seed=asked.seed)
    events = mem.select_objects(events, CUTS)
    events = events[(ak.num(events.jets) == study.jets) & (ak.num(events.leptons) == 2)]
    settings, names = mem.Settings(transfer=SMEARING, seed=asked.seed), list(study.couplings)
    branches = mem.weigh_couplings(events, study.hypothesis, names, settings)
    acceptance, precision = mem.Acceptance(CUTS, study.jets), 0.2 / np.sqrt(len(events))
    return branches, mem.coupling_rates(study.hypothesis, names, settings, acceptance, precision)


def report(study, branches, rates, asked):
    name, rng = study.parameter, np.random.default_rng(asked.seed)

    def fit(rows):
        some = {key: values[rows] for key, values in branches.items()}
        return mem.fit_couplings(some, rates, {name: study.limits}, study.couplings)

    whole = fit(slice(None))
    print(
        f"{name} = {whole.best[name]:.3f} ± {whole.errors[name]:.3f} (stat.) ± "
        f"{whole.normalisation_errors[name]:.3f} (normalisation) from {whole.events:,} events, "
        f"beside {whole.events_left_out} without a weight; generated with {study.truth:g}"
    )
    total = whole.events + whole.events_left_out
    for size in asked.size:
        fits = (fit(rng.integers(total, size=size)) for _ in range(asked.experiments))
        rows = [
            [each.best[name], *(covers(each.intervals(name, x), study.truth) for x in LEVELS)]
            for each in fits
        ]
        best, *covered = np.transpose(rows)
        low, median, high = np.quantile(best, [0.16, 0.5, 0.84])
        print(
            f"  {asked.experiments} experiments of {size} events: median {median:.3f}, 68% of them "
            f"from {low:.3f} to {high:.3f}; the 68% and 95% intervals cover in "
            + " and ".join(f"{np.mean(each):.1%}" for each in covered)
        )
    if asked.output:
        with plot.Style().context():
            ax = plot.plot_profile(whole, name, label=study.label)
            ax.axvline(study.truth, ymax=0.77, color="black", linestyle="--", label="Generated")
            ax.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.2)
            ax.figure.set_size_inches(8, 6.5)
            asked.output.mkdir(parents=True, exist_ok=True)
            ax.figure.savefig(asked.output / f"mem_{name}.png", dpi=60)


def covers(pieces, truth):
    return any(low <= truth <= high for low, high in pieces)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cp", metavar="LHE", help="dileptonic ttH events")
    parser.add_argument("--true-alpha", type=float, default=45, help="their angle in degrees")
    parser.add_argument("--ctg", metavar="LHE", help="dileptonic tt events")
    parser.add_argument("--true-ctg", type=float, default=1.5, help="their ctGRe")
    parser.add_argument("--smeftsim", default="SMEFTsim_topU3l_MwScheme_UFO", help="the folder")
    parser.add_argument("--events", type=int, help="before the cuts; by default all")
    parser.add_argument("--size", type=int, nargs="+", default=[100, 400], help="of an experiment")
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, help="a folder for the plots")
    asked = parser.parse_args()
    if not (asked.cp or asked.ctg):
        parser.error("give --cp, --ctg or both")
    for study in studies(asked):
        report(study, *weighed(study, asked), asked)


if __name__ == "__main__":
    main()
