import numpy as np
import pytest
import uproot

from hepeff.mem import Status
from hepeff.ntuple import read_provenance


def config_of(weights):
    return read_provenance(weights["path"])["config"]


def test_generator_events_take_the_papers_setup(weigh, events):
    weights = weigh(events / "tth.lhe.gz", "--smear", 0.15, "--entries", ":5")
    assert weights["llr"] == pytest.approx(weights["tth_logp"] - weights["ttbb_logp"])
    assert weights["chi"] == pytest.approx(weights["tth_logw"] / weights["ttbb_logw"])
    assert {"tth_logp_err", "tth_nu1_px", "ttbb_nu2_pz"} < set(weights)
    settings = config_of(weights)["settings"]
    assert (settings["transfer"], settings["recoil"]) == ("gaussian:0.15", "none")


def test_without_a_neutrino_the_recoil_is_measured(weigh, events):
    process = "zh=p p > z h, z > mu+ mu-, h > b b~"
    weights = weigh(events / "zh.lhe.gz", "--smear", 0.15, "--entries", ":20", hypotheses=[process])
    assert not weights["zh_status"].any()
    assert config_of(weights)["settings"]["recoil"] == "met"


def test_assignments_point_into_the_inputs_jets(weigh, ntuple, reco_event):
    event = reco_event()
    soft = {"pt": 12.0, "eta": 0.0, "phi": 0.0, "mass": 1.0, "btag": 1.0, "partonIdx": -1}
    electron = soft | {key: event[f"Electron_{key}"][0] for key in ("pt", "eta", "phi")}
    shuffled = event | {
        f"Jet_{key}": [soft[key], electron[key], *event[f"Jet_{key}"][::-1]] for key in soft
    }
    weights = weigh(ntuple(event, shuffled))
    assert weights["llr"][0] == weights["llr"][1]
    for leg in ("b1", "b2", "b3", "b4"):
        first, second = weights[f"tth_{leg}_jet"]
        assert second == (5 - first if first >= 0 else -1)
    settings = config_of(weights)["settings"]
    assert (settings["transfer"], settings["recoil"]) == ("delphes-cms", "met")


def test_cuts_skip_events_and_change_no_other(weigh, events):
    options = events / "tth_reco.root", "--entries", ":25"
    whole, cut = weigh(*options), weigh(*options, "--cut", "MET_pt>40", "--min-btags", 2)
    with uproot.open(options[0]) as file:
        a = file["Events"].arrays(["MET_pt", "Jet_btag", "Jet_eta"], entry_stop=25)
    tags = np.sum((a.Jet_btag > 0) & (abs(a.Jet_eta) < 2.5), axis=1)
    passes = ((a.MET_pt > 40) & (tags >= 2)).to_numpy()
    assert (cut["tth_status"] != Status.NOT_SELECTED).tolist() == passes.tolist()
    assert (cut["tth_status"] == Status.GOOD).any()
    assert cut["llr"].tolist() == np.where(passes, whole["llr"], -999).tolist()


def test_a_variation_is_a_run_on_scaled_jets(weigh, ntuple, reco_event):
    event = reco_event(Jet_unc=[0.4] * 4)
    variations = "--jet-variation", "same=1", "--jet-variation", "up=1+Jet_unc"
    options = "--method", "integrate", "--precision", 0.02
    weights = weigh(ntuple(event), *variations, *options, hypotheses=["tth"])
    assert weights["same_tth_logp"] == pytest.approx(weights["tth_logp"], abs=1e-12)
    jets = np.array(event["Jet_pt"]) * np.exp(1j * np.array(event["Jet_phi"]))
    met = event["MET_pt"] * np.exp(1j * event["MET_phi"]) - 0.4 * jets.sum()
    event |= {name: [1.4 * x for x in event[name]] for name in ("Jet_pt", "Jet_mass")}
    event |= {"MET_pt": abs(met), "MET_phi": np.angle(met)}
    scaled = weigh(ntuple(event), *options, hypotheses=["tth"])
    assert weights["up_tth_logp"] == pytest.approx(scaled["tth_logp"], abs=0.1)
    assert abs(weights["up_tth_logp"] - weights["tth_logp"]) > 0.3


def test_a_grid_point_is_a_run_with_that_parameter(weigh, events):
    options = events / "tt_dilep.lhe.gz", "--entries", ":4", "--precision", 0.03
    grid = weigh(*options, "--grid", "mt=170:176:3", hypotheses=["tt_dilep"])
    pair = weigh(*options, "--parameter", "heavy.mt=176", hypotheses=["heavy=tt_dilep", "tt_dilep"])
    assert grid["grid_mt"].tolist() == [[170, 173, 176]] * 4
    for column, name in ((1, "tt_dilep"), (2, "heavy")):
        error = np.hypot(grid["tt_dilep_grid_logp_err"][:, column], pair[f"{name}_logp_err"])
        difference = grid["tt_dilep_grid_logp"][:, column] - pair[f"{name}_logp"]
        assert np.all(np.abs(difference) < 4 * error)


def test_a_grid_takes_several_parameters_and_no_fit(weigh, events):
    grids = "--grid", "mt=170,175", "--grid", "jet_scale=0.98,1,1.02", "--no-fit"
    found = weigh(events / "tt_dilep.lhe.gz", "--entries", ":2", *grids, hypotheses=["tt_dilep"])
    assert found["grid_mt"][0].tolist() == [170] * 3 + [175] * 3
    assert found["grid_jet_scale"][0].tolist() == [0.98, 1, 1.02] * 2
    assert np.all(found["tt_dilep_grid_logp"] > -999)
    assert "tt_dilep_logw" not in found


def test_other_variations_are_runs_with_those_options(weigh, ntuple, reco_event):
    event = reco_event(MET_shift=4.0)
    changes = "all.scale=150", "all.met_dx=MET_shift", "all.met-resolution=27", "all.ymt=190"
    options = "--method", "integrate", "--precision", 0.02
    varied = [word for change in changes for word in ("--variation", change)]
    found = weigh(ntuple(event), *varied, "--detailed-variations", *options, hypotheses=["tth"])
    met = event["MET_pt"] * np.exp(1j * event["MET_phi"]) + 4
    event |= {"MET_pt": abs(met), "MET_phi": np.angle(met)}
    options += "--scale", 150, "--met-resolution", 27, "--parameter", "ymt=190"
    direct = weigh(ntuple(event), *options, hypotheses=["tth"])
    assert found["all_tth_logp"] == pytest.approx(direct["tth_logp"], abs=0.1)
    assert found["all_tth_b3_jet"] in (direct["tth_b3_jet"], direct["tth_b4_jet"])


def test_alpha_s_enters_with_its_power(weigh, events):
    options = events / "tth.lhe.gz", "--entries", ":2"
    shift = weigh(*options, "--alpha-s", 0.065)["llr"] - weigh(*options)["llr"]
    assert shift == pytest.approx(2 * np.log(2), abs=0.02)


def test_a_plug_in_replaces_the_amplitude_and_is_recorded(weigh, events, tmp_path):
    plugin = tmp_path / "my model.py"
    plugin.write_text("def one(*_): return 1.0\ndef ten(*_): return 10.0\n")
    process = "p p > z h, z > mu+ mu-, h > b b~"
    hypotheses = [f"{name}={process} @ {plugin}:{name}" for name in ("ten", "one")]
    weights = weigh(events / "zh.lhe.gz", "--entries", ":3", hypotheses=hypotheses)
    assert weights["llr"] == pytest.approx(np.log(10), abs=0.01)
    assert read_provenance(weights["path"])["files"][0]["path"] == str(plugin)


def test_dry_run_shows_the_plan(mem, events, tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text("hypothesis: [tth, ttbb]\njet_pt_min: 30\nparameter: {mt: 172.5}\n")
    text = mem(
        "run", events / "tth_reco.root", "--config", config, "-o", tmp_path / "o.root", "--dry-run"
    )
    assert all(words in text for words in ("Jet_btag", "pT > 30", "mass 172.5", "delphes-cms"))
    assert "partonIdx" not in text
    assert list(tmp_path.iterdir()) == [config]


def test_cms_open_data(weigh, public_file):
    path = public_file("nanoAOD_2015_CMS_Open_Data_ttbar.root")
    weights = weigh(path, "--btag", "Jet_btagCSVV2>0.8", hypotheses=["tt_semilep", "tth"])
    assert len(weights["event"]) == 200
    assert np.mean(weights["tth_status"] == Status.WRONG_LEPTONS) > 0.9
    with uproot.open(path) as file:
        has_no_electron = file["Events/nElectron"].array(library="np") == 0
    assert Status.GOOD in weights["tt_semilep_status"]
    # Its Muon_looseId is false throughout, and its muons must count all the same.
    assert np.sum(weights["tt_semilep_status"][has_no_electron] != Status.WRONG_LEPTONS) > 20


def test_beams_that_the_process_does_not_have_are_refused(refusal, public_file, tmp_path):
    path = public_file("pylhe-testfile-sherpa-3.0.1-eejjj.lhe")
    assert "e- e+ at" in refusal("run", path, "--hypothesis", "tth", "-o", tmp_path / "o.root")


def test_the_beams_of_a_lepton_collider_come_from_the_file(weigh, public_file):
    path = public_file("pylhe-testfile-sherpa-3.0.1-eejjj.lhe")
    weights = weigh(path, "--beam-spread", "0.01", hypotheses=["qq=e- e+ > j j"])
    assert set(weights["qq_status"]) == {Status.GOOD}, "also for jets that are exactly back to back"


def test_a_kinematic_fit_points_into_the_inputs_jets_and_changes_no_weight(
    weigh, ntuple, reco_event
):
    event = reco_event()
    soft = {"pt": 12.0, "eta": 0.0, "phi": 0.0, "mass": 1.0, "btag": 1.0, "partonIdx": -1}
    shuffled = event | {f"Jet_{key}": [soft[key], *event[f"Jet_{key}"][::-1]] for key in soft}
    path = ntuple(event, shuffled, event | {"MET_pt": np.nan})
    plain, fit = weigh(path), weigh(path, "--kinematic-fit", 2, "--free-mass", "h")
    assert all(np.array_equal(plain[name], fit[name]) for name in plain.keys() - {"path"})
    first, second, broken = np.array(list(fit["tth_kin_t_lep1_b_jet"]))
    assert second.tolist() == np.where(first >= 0, 4 - first, first).tolist()
    assert broken.tolist() == [-999, -999]
    assert fit["tth_kin_status"][2] == Status.BAD_INPUT
    assert {"tth_kin_h_mass", "ttbb_kin_b1_jet"} < set(fit)
    assert config_of(fit)["kinematic_fit"] == {"best": 2, "free": ["h"]}
