"""Awkward events and options, each with its right result."""

import numpy as np
import pytest

from hepeff.mem import MISSING, Status


def assert_same_rows(ours, theirs, rows=slice(None), their_rows=slice(None)):
    for name in theirs.keys() - {"path"}:
        np.testing.assert_array_equal(ours[name][rows], theirs[name][their_rows], err_msg=name)


def all_finite(weights):
    return all(np.isfinite(values).all() for name, values in weights.items() if name != "path")


def with_jets(event, count):
    return event | {name: event[name][:count] for name in event if name.startswith("Jet_")}


def test_single_precision_with_negative_mass_squared_is_accepted(weigh, ntuple, reco_event):
    event = reco_event()
    for name in ("Jet", "Electron", "Muon"):
        pt, eta, phi = (np.array(event.pop(f"{name}_{key}")) for key in ("pt", "eta", "phi"))
        del event[f"{name}_mass"]
        parts = (
            pt * np.cos(phi),
            pt * np.sin(phi),
            pt * np.sinh(eta),
            pt * np.cosh(eta) * (1 - 3e-7),
        )
        event |= {
            f"{name}_{k}": v.tolist() for k, v in zip(("px", "py", "pz", "E"), parts, strict=True)
        }
    weights = weigh(ntuple(event, event))
    assert weights["tth_status"].tolist() == weights["ttbb_status"].tolist() == [0, 0]
    assert weigh(ntuple(reco_event(Muon_mass=[-1e-3])))["tth_status"] == 0


def test_events_that_do_not_fit_get_a_weight_or_a_status(weigh, ntuple, reco_event):
    path = ntuple(
        with_jets(reco_event(), 3),
        with_jets(reco_event(), 1),
        reco_event(Muon_charge=[1], Electron_charge=[1]),
        reco_event(),
    )
    weights = weigh(path, hypotheses=["tth", "tt_dilep"])
    assert weights["tth_status"].tolist() == [0, Status.TOO_FEW_JETS, Status.WRONG_LEPTONS, 0]
    assert sorted(weights[f"tth_b{i}_jet"][0] for i in (1, 2, 3, 4)) == [-1, 0, 1, 2]
    assert weights["tt_dilep_status"][3] == 0, "four tags, two b quarks"
    assert weights["llr"][2] == MISSING
    assert all_finite(weights)


@pytest.mark.parametrize(
    "method", [(), ("--method", "integrate"), ("--optimizer", "ln_newuoa_bound")]
)
def test_no_solution_gives_a_status_and_no_nan(weigh, ntuple, reco_event, method):
    # Each momentum is possible by itself, but together they exceed a beam's energy.
    forward = {"Electron_pt": [900.0], "Electron_eta": [2.4], "Muon_pt": [900.0], "Muon_eta": [2.4]}
    weights = weigh(ntuple(reco_event(**forward), reco_event(Electron_pt=[900.0])), *method)
    assert weights["tth_status"][0] == Status.NO_SOLUTION
    assert weights["tth_status"][1] in (Status.GOOD, Status.NO_SOLUTION)
    assert all_finite(weights)


def test_bad_events_leave_their_neighbours_alone(weigh, ntuple, reco_event):
    good = reco_event()
    bad = [
        reco_event(Jet_pt=[np.nan, *good["Jet_pt"][1:]]),
        reco_event(Jet_pt=[1e30, *good["Jet_pt"][1:]]),
        reco_event(Muon_phi=[np.inf]),
        reco_event(Electron_charge=[0]),
        reco_event(MET_pt=-999.0),
    ]
    weights = weigh(ntuple(good, *bad, good))
    assert weights["tth_status"].tolist() == [0, *[Status.BAD_INPUT] * len(bad), 0]
    assert all_finite(weights)
    assert_same_rows(weights, weigh(ntuple(good)), [0, -1], [0, 0])


def test_splitting_a_run_changes_no_number(weigh, events):
    options = events / "tth.lhe.gz", "--smear", 0.15, "--seed", 5
    whole = weigh(*options, "--entries", "0:24")
    assert_same_rows(whole, weigh(*options, "--entries", "17:24"), slice(17, 24))
    assert_same_rows(whole, weigh(*options, "--entries", "0:24", "--jobs", 2))
    assert weigh(*options[:-1], 6, "--entries", ":1")["llr"][0] != whole["llr"][0]


def test_mev_is_refused_unless_declared(weigh, refusal, ntuple, reco_event, tmp_path):
    event = reco_event()
    energies = [name for name in event if name.endswith(("_pt", "_mass"))]
    path = ntuple(event | {name: np.multiply(event[name], 1000).tolist() for name in energies})
    assert "--units MeV" in refusal("run", path, "--hypothesis", "tth", "-o", tmp_path / "o.root")
    precisely = "--method", "integrate", "--precision", 0.01
    declared = weigh(path, "--units", "MeV", *precisely)
    assert declared["llr"] == pytest.approx(weigh(ntuple(event), *precisely)["llr"], abs=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--hypothesis", "x=p p > z h, z > mu+ nu-, h > b b~"], ["nu-", "^"]),
        (["--hypothesis", "x=p p > z h, z > mu+ mu+, h > b b~"], ["charge", "^"]),
        (["--hypothesis", "tthh"], ["did you mean 'tth'"]),
        (["--hypothesis", "tth"], ["rename one"]),
        (["--parameter", "mtop=170"], ["no parameter 'mtop'"]),
        (["--parameter", "ttH.mh=120"], ["did you mean 'tth'"]),
        (["--parameter", "mt=172,5"], ["not a number"]),
        (["--grid", "mt=1:1e9:1"], ["more than 200"]),
        (["--grid", "mt=170:175"], ["START:STOP:STEP"]),
        (["--optimizer", "GN_DIRECT_RAND"], ["did you mean"]),
        (["--smear", "15"], ["--smear"]),
        (["--btag", "Jet_btag>0"], ["LHE"]),
        (["--jet-variation", "a-b=1.1"], ["letters"]),
        (["--variation", "up=1.1"], ["NAME.KEY=VALUE"]),
        (["--variation", "up.mtt=170"], ["mtt"]),
        (["--variation", "up.pfd=other"], ["'pdf'"]),
        (["--detailed-variations"], ["no --variation"]),
        (["--no-fit", "--budget", "9"], ["switched off"]),
        (["--jet-variation", "up=0.03"], ["write 1.03"]),
        (["--sqrt-s", "13"], ["--sqrt-s"]),
        (["--scale", "half_ht", "--alpha-s", "0.118"], ["alpha_s runs"]),
    ],
)
def test_bad_options_are_explained(refusal, events, tmp_path, options, words):
    output = tmp_path / "out.root"
    message = refusal("run", events / "tth.lhe.gz", "--hypothesis", "tth", *options, "-o", output)
    assert all(word in message for word in words), message
    assert not list(tmp_path.iterdir())


def test_scores_are_no_tags(refusal, ntuple, reco_event, tmp_path):
    path = ntuple(reco_event(Jet_btag=[0.9, 0.2, 0.7, 0.01]))
    assert "working point" in refusal("run", path, "--hypothesis", "tth", "-o", tmp_path / "o.root")


def test_an_empty_range_gives_the_same_branches(weigh, events):
    options = events / "tth_reco.root", "--grid", "mt=170,175", "--jet-variation", "up=1.1"
    empty, one = weigh(*options, "--entries", "5:5"), weigh(*options, "--entries", ":1")
    assert list(empty) == list(one)
    assert len(empty["llr"]) == 0
