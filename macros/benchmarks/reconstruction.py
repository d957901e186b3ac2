"""What a fitted detector model does for reconstructed events, on one core.

Usage: python macros/benchmarks/reconstruction.py PART... --folder FOLDER [--events N]

Parts:
  single      ttH against ttbb with one lepton: the AUC of llr, right assignments, and the time
  classifier  the AUC of the trees on top, by the number of events that they were trained on
  dilepton    the AUC of llr with two leptons
  tops        right assignments in tt, and whether `assignment_prob` tells how often
  mass        the top mass from lepton + jets events
  ablation    the AUC of `single` and the assignments of `tops` without each part of the model
  ceiling     the AUC of `single` with the truth for one ingredient at a time

FOLDER holds tth_1l.root, ttbb_1l.root and tt_1l.root, with a positive lepton and skimmed for six
jets and three tags (tt: four and two), and tth_reco.root and ttbb_reco.root with two leptons. They
have NanoAOD's names, `Jet_partonIdx` and `LHEPart_mother`. The model is fitted to the even entries
of tth_1l and tt_1l, and all figures come from other events. "Constants" has its response alone.
"""

import argparse
import dataclasses
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np
import uproot
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from hepeff import mem
from hepeff.mem.transfer import matching
from hepeff.mem.transfer.effects import Effects

SINGLE, DILEPTON = ["tth_semilep", "ttbb_semilep"], ["tth", "ttbb"]
# The legs of t > b l+ vl, t~ > b~ j j, h > b b~ by their mother's code.
LEGS = {6: ["b1"], -24: ["j1", "j2"], -6: ["b2"], 25: ["b3", "b4"]}
ODD, EVEN, ALL = slice(1, None, 2), slice(0, None, 2), slice(None)
MASSES, TRUE_MASS = np.arange(167.0, 180.0, 3.0), 173.0
EFFECTS = "working_point", "losses", "extra_jets", "radiation", "jet_masses", "missing_momentum"


class Sample(NamedTuple):
    """Selected events, their partons, and each jet's parton within ΔR < 0.3, or -1."""

    events: ak.Array
    partons: ak.Array
    index: ak.Array

    def take(self, rows):
        return Sample._make(column[rows] for column in self)

    def loose_index(self):
        """The fit's own pairing, in which a jet may have been kicked out of that cone."""
        jets = matching.read_jets(self.events.jets, self.index)
        quarks = matching.quarks_of(matching.read_partons(self.partons, self.index))
        with np.errstate(all="ignore"):
            paired = matching.with_leftovers(jets, quarks, matching.pairs(jets, quarks, 0.3))
        index = (paired * (quarks["place"][:, None] + 1)).sum(axis=2) - 1
        return ak.unflatten(index[jets.exists], ak.num(self.index))


def read(path, entries, size=None, **cuts):
    stored = uproot.open(f"{path}:Events").arrays()[entries]
    events = mem.read_events(stored, SINGLE, **cuts)[:size]
    stored = stored[events.entry]
    partons = ak.zip({k[8:]: stored[k] for k in stored.fields if k.startswith("LHEPart_")})
    return Sample(events, partons, stored.Jet_partonIdx[events.jets["index"]])


@cache
def single_lepton(folder, size, is_held_out=True):
    paths, entries = (folder / f"{name}_1l.root" for name in DILEPTON), ODD if is_held_out else EVEN
    return [read(path, entries, size, min_jets=6, min_btags=3) for path in paths]


def top_pairs(arguments):
    files = [(arguments.folder / "tt_1l.root", ODD), *((path, ALL) for path in arguments.more_tt)]
    parts = [read(*each, min_jets=4, min_btags=2) for each in files]
    return Sample._make(map(ak.concatenate, zip(*parts, strict=True))).take(slice(arguments.events))


@cache
def models(folder):
    samples = (read(folder / f"{name}_1l.root", EVEN) for name in ("tth", "tt"))
    fitted = mem.fit_transfer([mem.match_events(*each[:2], index=each.index) for each in samples])
    return {"fitted": fitted, "constants": dataclasses.replace(fitted, fitted_effects=Effects())}


def weigh(events, hypotheses, **settings):
    """The branches, and the CPU time in ms for each event."""
    mem.weigh(events[:8], hypotheses, mem.Settings(**settings))
    start = time.process_time()
    found = mem.weigh(events, hypotheses, mem.Settings(**settings))
    return found, 1e3 * (time.process_time() - start) / len(events)


@cache
def weighed(folder, size, label="fitted", is_held_out=True):
    """Both single-lepton samples, with the default settings."""
    samples = single_lepton(folder, size, is_held_out)
    return [weigh(each.events, SINGLE, transfer=models(folder)[label]) for each in samples]


def placements(signal, background):
    """DeLong's placement values: the mean of either is the AUC. A missing llr ranks lowest."""
    ranks = np.split(rankdata(np.r_[signal, background]), [len(signal)])
    above = (ranks[0] - rankdata(signal)) / len(background)
    return above, 1 - (ranks[1] - rankdata(background)) / len(signal)


def with_error(placed, reference=(0, 0)):
    first, second = (own - other for own, other in zip(placed, reference, strict=True))
    error = np.sqrt(first.var() / len(first) + second.var() / len(second))
    return f"{first.mean():.4f} ± {error:.4f}"


def report_separation(label, results, reference=None):
    """Print the AUC, and its paired difference from the placements `reference`."""
    (signal, cost), (background, other_cost) = results
    placed = placements(signal["llr"], background["llr"])
    change = f", change {with_error(placed, reference)}" if reference else ""
    statuses = np.concatenate([x[key] for x, _ in results for key in x if key.endswith("_status")])
    print(
        f"{label}: AUC {with_error(placed)}{change}; {(cost + other_cost) / 2:.1f} ms; "
        f"status 7: {np.mean(statuses == 7):.1%}, no weight: {np.mean(statuses % 7 > 0):.1%}"
    )
    return placed


def assignments(found, name, sample, index):
    """Whether every quark has a jet; and whether the reported jets are those, or lost as those."""
    is_quark = abs(sample.partons.pdgId) <= 5
    possible, right = np.ones((2, len(index)), dtype=bool)
    mothers = ak.where(index >= 0, (sample.partons.mother * is_quark)[np.maximum(index, 0)], 0)
    for mother, legs in LEGS.items():
        if f"{name}_{legs[0]}_jet" in found:
            true = ak.pad_none(ak.local_index(index)[mothers == mother], len(legs), clip=True)
            true = np.sort(ak.to_numpy(ak.fill_none(true, -1)), axis=1)
            possible &= true[:, 0] >= 0
            given = np.sort([found[f"{name}_{leg}_jet"] for leg in legs], axis=0).T
            right &= (given == true).all(axis=1)
    return possible, right


def mean_of(values):
    return f"{values.mean():.1%} ± {values.std() / np.sqrt(len(values)):.1%}"


def report_assignments(found, name, sample):
    possible, right = assignments(found, name, sample, sample.index)
    print(f"  every jet right in {mean_of(right[possible])} of {possible.sum()} events")
    _, roughly = assignments(found, name, sample, sample.loose_index())
    chance = found[f"{name}_assignment_prob"]
    print("  assignment_prob in all events: its mean, right as in the fit, right within 0.3")
    for rows in (np.digitize(chance, [0, 0.1, 0.3, 0.5, 0.7]) == n for n in range(1, 6)):
        if rows.any():
            shares = f"{mean_of(roughly[rows])}, {mean_of(right[rows])}"
            print(f"    {chance[rows].mean():.1%}, {shares} of {rows.sum()}")


def single(arguments):
    reference, given = None, (arguments.folder, arguments.events)
    for label in models(arguments.folder):
        results = weighed(*given, label, True)
        placed = report_separation(label, results, reference)
        report_assignments(results[0][0], SINGLE[0], single_lepton(*given)[0])
        reference = reference or placed


def classifier(arguments):
    def tables(is_held_out):
        given = arguments.folder, arguments.events
        results, samples = (
            weighed(*given, "fitted", is_held_out),
            single_lepton(*given, is_held_out),
        )
        for (found, _), sample in zip(results, samples, strict=True):
            number = {"event": np.arange(len(sample.events))}
            yield found | mem.event_variables(sample.events) | number

    known, held = list(tables(False)), list(tables(True))
    reference = placements(*(each["llr"] for each in held))
    for step in (1, 10):
        parts = [{key: column[::step] for key, column in each.items()} for each in known]
        samples = ({name: mem.Sample(part)} for name, part in zip(DILEPTON, parts, strict=True))
        trained = mem.train_classifier(*samples, SINGLE)
        placed = placements(*map(trained.score, held))
        size = sum(len(part["llr"]) for part in parts)
        print(f"{size} events: AUC {with_error(placed)}, over llr {with_error(placed, reference)}")


def dilepton(arguments):
    samples, reference = [], None
    for name in DILEPTON:
        events = read(arguments.folder / f"{name}_reco.root", ALL, min_jets=4, min_btags=3).events
        samples.append(events[ak.num(events.leptons) >= 2][: arguments.events])
    print(f"{len(samples[0])} ttH and {len(samples[1])} ttbb events")
    for label, transfer in models(arguments.folder).items():
        results = [weigh(each, DILEPTON, transfer=transfer) for each in samples]
        placed = report_separation(label, results, reference)
        reference = reference or placed


def tops(arguments):
    sample = top_pairs(arguments)
    for label, transfer in models(arguments.folder).items():
        found, cost = weigh(sample.events, ["tt_semilep"], transfer=transfer)
        print(f"{label}: {cost:.1f} ms")
        report_assignments(found, "tt_semilep", sample)


def mass(arguments):
    events, grid = top_pairs(arguments).events, mem.Grid("mt", MASSES)
    hypothesis = mem.Hypothesis.parse("tt_semilep")
    acceptance = mem.Acceptance(mem.Selection(), min_jets=4, min_btags=2, reconstructed=True)
    settings = mem.Settings(transfer=models(arguments.folder)["fitted"])
    logp = mem.weigh_grid(events, hypothesis, grid, settings)["tt_semilep_grid_logp"]
    found, sigma = mem.measure(logp, grid, settings, hypothesis=hypothesis, acceptance=acceptance)
    print(f"{found.best:.2f} ± {found.error:.2f} GeV from {found.events} of {len(events)} events")
    rng = np.random.default_rng(0)
    draws = (logp[rng.integers(len(logp), size=400)] for _ in range(500))
    fits = [mem.measure(each, grid, settings, cross_sections=sigma)[0] for each in draws]
    pulls = np.array([(each.best - TRUE_MASS) / each.error for each in fits])
    covered = ", ".join(f"{np.mean(np.abs(pulls) < n):.1%}" for n in (1, 2))
    print(f"  in draws of 400 events, one and two errors cover the true mass in {covered}")


def ablation(arguments):
    fitted, pairs = models(arguments.folder)["fitted"], top_pairs(arguments)
    reference = right_before = None
    for name in (None, *EFFECTS):
        effects = fitted.effects.model_copy(update={name: None} if name else {})
        transfer = dataclasses.replace(fitted, fitted_effects=effects)
        samples = single_lepton(arguments.folder, arguments.events)
        results = [weigh(each.events, SINGLE, transfer=transfer, fit=False) for each in samples]
        placed = report_separation(f"without {name or 'nothing'}", results, reference)
        found, _ = weigh(pairs.events, ["tt_semilep"], transfer=transfer)
        possible, right = assignments(found, "tt_semilep", pairs, pairs.index)
        if reference is None:
            reference, right_before = placed, right.astype(int)
        print(f"  tt: right assignments change by {mean_of((right - right_before)[possible])}")


def with_truth(sample, ingredient):
    """With the true "tags" or "momenta" of the partons' jets, or with no other "jets"."""
    index, jets, met = sample.loose_index(), sample.events.jets, sample.events.met
    own, has_parton = sample.partons[np.maximum(index, 0)], index >= 0
    fields = {key: getattr(jets, key) for key in ("pt", "eta", "phi", "mass", "btag")}
    if ingredient == "tags":
        fields["btag"] = ak.where(has_parton, abs(own.pdgId) == 5, fields["btag"])
    elif ingredient == "momenta":
        # The partons of the production are stored before initial-state radiation.
        is_known = has_parton & (own.mother != 0)
        fields |= {k: ak.where(is_known, own[k], fields[k]) for k in ("pt", "eta", "phi")}
        fields["mass"] = 0 * fields["mass"]
    jets = ak.zip(fields)[has_parton] if ingredient == "jets" else ak.zip(fields)
    events = mem.reconstructed_events(jets=jets, met=met, units="GeV")
    events = mem.select_objects(events, mem.Selection(jet_pt_min=0, jet_eta_max=5))
    return ak.with_field(events, sample.events.leptons, "leptons")


def ceiling(arguments):
    fitted, reference = models(arguments.folder)["fitted"], None
    sharp = np.zeros_like(fitted.coefficients)
    sharp[:, :, 1, :, 0] = np.log(0.04)
    no_extra = fitted.effects.model_copy(update={"radiation": None})
    cases = {
        "nothing": {},
        "tags": {"tag_efficiency": 0.98, "mistag_rate": 0.01},
        "jets": {"transfer": dataclasses.replace(fitted, fitted_effects=no_extra)},
        "momenta": {"transfer": dataclasses.replace(fitted, coefficients=sharp)},
    }
    for name, changes in cases.items():
        settings = {
            "transfer": fitted,
            "fit": False,
            "jet_pt_min": 20,
            "jet_eta_max": 2.5,
        } | changes
        samples = single_lepton(arguments.folder, arguments.events)
        results = [weigh(with_truth(each, name), SINGLE, **settings) for each in samples]
        # An event that is left with too few jets says nothing.
        for found, _ in results:
            found["llr"][found["llr"] == mem.MISSING] = np.median(results[1][0]["llr"])
        placed = report_separation(f"true {name}", results, reference)
        reference = reference or placed


PARTS = {
    part.__name__: part for part in (single, classifier, dilepton, tops, mass, ablation, ceiling)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--events", type=int, help="the most of each sample")
    parser.add_argument("--more-tt", type=Path, nargs="*", default=[], help="files like tt_1l.root")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            print(f"== {part}")
            PARTS[part](arguments)


if __name__ == "__main__":
    main()
