"""NanoAOD's conventions, and the way from a source or an array to selected events."""

import os
import pickle
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

from hepeff.errors import InputError
from hepeff.mem import EventOptions, Hypothesis, Settings, read_events
from hepeff.mem.events.objects import jet_cuts_of, usual_energy_of
from hepeff.mem.events.reading import EventReader
from hepeff.ntuple import Objects, Source

TOPS = [Hypothesis.parse("tt_dilep")]
TAG = "Jet_btagDeepFlavB>0.3"


def listed(prefix, count, **fields):
    """One event with objects whose pT, 100, 101 and so on, tells them apart."""
    usual = {"pt": 100.0 + np.arange(count), "eta": 0.0, "phi": np.arange(count), "mass": 1.0}
    return {
        f"{prefix}_{key}": [np.broadcast_to(value, count).tolist()]
        for key, value in (usual | {"charge": 1} | fields).items()
    }


def met(**sizes):
    return {
        f"{prefix}_{k}": [x] for prefix, pt in sizes.items() for k, x in (("pt", pt), ("phi", 0))
    }


def kept(name, branches, layout=None, **options):
    source = Source(ak.Array(branches), layout=layout)
    return [
        int(pt) - 100 for pt in Objects(source, [name], **options).read(source.chunk())[name].pt[0]
    ]


def test_tracks_are_no_muons():
    kinds = {"isPFcand": [1, 0, 1, 1, 1], "isGlobal": [1, 1, 0, 0, 1], "isTracker": [0, 1, 0, 1, 1]}
    muons = listed("Muon", 5, **kinds, looseId=False, pfRelIso04_all=[0, 0, 0, 0, 0.3])
    assert kept("muons", muons) == [0, 3]
    assert kept("muons", muons, {"muons.where": "Muon_pt > 100"}) == [3]
    assert kept("muons", muons, {"muons.where": "Muon_pt > 100"}, ids={"muons": "1"}) == [
        1,
        2,
        3,
        4,
    ]
    assert kept("muons", muons, identify=False) == [0, 1, 2, 3, 4]
    assert kept("muons", listed("Muon", 2, looseId=[False, True])) == [1]
    with pytest.raises(InputError, match=r"not filled.*--muon-id"):
        kept("muons", listed("Muon", 30, looseId=False))


@pytest.mark.parametrize("quality", [{"cutBased": [0, 1, 3]}, {"cutBasedBitmap": [6, 1, 7]}])
@pytest.mark.parametrize("veto", [{"electronVeto": [1, 1, 0]}, {"pixelSeed": [0, 0, 1]}])
def test_electrons_are_no_photons(quality, veto):
    assert kept("photons", listed("Photon", 3, **quality, **veto)) == [1]


def test_a_photon_on_an_electron_is_dropped_in_any_layout():
    branches = listed("Photon", 2) | listed("Electron", 1) | met(MET=20.0)
    events = read_events(ak.Array(branches), ["wa=p p > w+ a, w+ > l+ vl"])
    assert np.round(events.photons.pt).to_list() == [[101]]


def test_the_jet_id_of_each_version():
    eta = [0, 0, 2.65, 2.8, 2.8, 3.5, 3.5]
    fractions = {"neHEF": [0, 0, 0.95, 0.995, 0, 0, 0], "neEmEF": [0, 0, 0, 0, 0, 0.5, 0.3]}
    jets = listed("Jet", 7, eta=eta, chHEF=[0.5, 0.005, 0, 0, 0, 0, 0], **fractions)
    flags = {"Jet_jetId": [[4, 6, 2, 6, 6, 6, 6]]}
    counts = {"Jet_chMultiplicity": [[2] * 7], "Jet_neMultiplicity": [[2] * 7]}
    assert kept("jets", jets | flags | {"Jet_puId": [[7] * 7]}) == [1, 2, 3, 4, 5, 6]
    assert kept("jets", jets | flags | {"Jet_btagPNetB": [[0.5] * 7]}) == [1, 2, 4, 6]
    assert kept("jets", jets | flags | counts) == kept("jets", jets | counts) == [0, 4, 6]


def test_the_missing_momentum_goes_with_the_jets():
    def chosen(branches, layout=None):
        source = Source(ak.Array(branches), layout=layout)
        return Objects(source, ["met"]).read(source.chunk()).met.pt[0]

    both = met(MET=10.0, PuppiMET=20.0)
    assert chosen(both | {"Jet_puId": [[7]]}) == 10
    assert chosen(both | {"Jet_btagPNetB": [[0.5]]}) == chosen(met(PFMET=10.0, PuppiMET=20.0)) == 20
    assert chosen(both, {"met": "MET"}) == 10
    with pytest.raises(InputError, match="--layout met=PuppiMET"):
        chosen(both)


@pytest.mark.parametrize(
    ("first", "later", "reason"),
    [
        ({"Jet_puId": [[7]]}, {"Jet_btagPNetB": [[0.5]]}, "another missing momentum"),
        ({}, {"Jet_jetId": [[6]]}, "another identification of the jets"),
        ({}, listed("Muon", 1), "its muons"),
        ({}, {"Jet_btag": [[1]]}, "its b tags"),
        ({}, listed("Jet", 20, pt=5e4), "in MeV"),
    ],
)
def test_files_that_need_other_rules_cannot_be_chained(tmp_path, first, later, reason):
    missing = met(MET=10.0, PuppiMET=20.0) if first else met(MET=10.0)
    for name, more, events in (("a", first, 200), ("b", later, 1)):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            branches = ak.Array(listed("Jet", 1) | missing | more)[[0] * events]
            file.mktree("Events", {key: branches[key] for key in branches.fields})
    source = Source(tmp_path / "?.root")
    with pytest.raises(InputError, match=rf"b\.root:Events .*{reason}"):
        Objects(source, ["jets", "met"], optional=["muons"]).read(source.chunk())


def tagged(scores, **options):
    jets = listed("Jet", len(scores), btagDeepFlavB=scores, jetId=[0] + [6] * (len(scores) - 1))
    branches = jets | listed("Muon", 1, eta=2.0) | met(MET=20.0)
    return read_events(ak.Array(branches), TOPS, **options)


def test_jets_keep_their_place_in_the_input():
    jets = tagged([0.9, 0.9, 0.1], btag=TAG).jets
    assert (jets["index"].to_list(), jets.btag.to_list()) == ([[2, 1]], [[False, True]])


def test_tags_that_cannot_be_meant():
    assert not ak.any(tagged([0.1, 0.2], btag=TAG).jets.btag)
    with pytest.raises(InputError, match="can tag no jet"):
        tagged([0.1, 0.2], btag="Jet_btagDeepFlavB>3")
    with pytest.raises(InputError, match="say which count"):
        tagged([0, 1, 2], btag="Jet_btagDeepFlavB")


def test_a_tagger_that_was_not_run_gives_no_tags():
    assert "btag" not in tagged([-3000.0] * 3, btag=TAG).jets.fields
    with pytest.raises(InputError, match="does not fill Jet_btagDeepFlavB"):
        tagged([-3000.0] * 3, btag=TAG, min_btags=1)


def test_files_flat_arrays_and_collections_give_the_same_events(data_dir):
    path = data_dir / "events/tth_reco.root"
    with uproot.open(path) as file:
        flat = file["Events"].arrays()
    nested = {
        prefix: ak.zip(
            {k.partition("_")[2]: flat[k] for k in flat.fields if k.startswith(f"{prefix}_")}
        )
        for prefix in ("Jet", "Electron", "Muon", "MET")
    }
    options = {"btag": "Jet_btag>0.5", "min_jets": 4, "jet_pt_min": 30, "cut": "MET_pt>30"}
    expected = read_events(Source(path), ["tth"], **options)
    assert 0 < len(expected) < 300
    assert ak.all(flat.MET_pt[expected.entry] > 30)
    for array in (flat, ak.zip(nested, depth_limit=1)):
        assert ak.array_equal(read_events(array, ["tth"], **options), expected)


def test_events_of_a_chain_remember_their_cuts(data_dir):
    events = read_events(Source(data_dir / "events/*_reco.root"), ["tth"], jet_pt_min=30)
    assert jet_cuts_of(pickle.loads(pickle.dumps(events)))["jet_pt_min"] == 30
    assert events.entry.to_list() == list(range(len(events)))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nanoAOD_2015_CMS_Open_Data_ttbar", [": MET_pt", "Muon_isPFcand", "is not filled"]),
        ("nano_dy", [": MET_pt", "tight ((Jet_jetId"]),
        ("nano_tt_v12", ["PuppiMET_pt", "version 12"]),
        ("nano_tt_v15", ["PuppiMET_pt", "Jet_chMultiplicity"]),
    ],
)
def test_the_summary_of_real_nanoaod(name, words):
    path = Path(os.environ.get("HEPEFF_TESTDATA", ""), f"{name}.root")
    if not path.exists():
        pytest.skip(f"needs {path.name} in $HEPEFF_TESTDATA")
    summary = "\n".join(EventReader(Source(path), EventOptions(btag=TAG), TOPS).summary())
    assert all(word in summary for word in words), summary


@pytest.mark.parametrize(
    ("branches", "energy"),
    [
        ({}, 13000),
        ({"run": [362000], "luminosityBlock": [3]}, 13600),
        ({"run": [387500], "luminosityBlock": [3]}, 5360),
        ({"run": [200000], "luminosityBlock": [3]}, 8000),
        ({"run": [362000]}, 13000),
        ({"run": [320000], "luminosityBlock": [3], "Jet_btagPNetB": [[0.5]]}, 13000),
        ({"run": [1], "luminosityBlock": [3], "Jet_btagPNetB": [[0.5]]}, 13600),
        ({"Jet_btagPNetB": [[0.5]], "L1PreFiringWeight_Nom": [1.0]}, 13000),
        ({"LHEPart_incomingpz": [[681.0, -50.0]], "Generator_x1": [0.1]}, 13600),
    ],
)
def test_the_collision_energy_follows_the_file_unless_it_is_stated(branches, energy):
    stored = ak.Array(listed("Jet", 2) | listed("Muon", 2) | met(MET=10.0) | branches)
    shown = usual_energy_of(read_events(stored, TOPS)[:1])
    assert Settings().with_usual_energy(shown).sqrt_s == energy
    assert Settings(sqrt_s=13000).with_usual_energy(shown).sqrt_s == 13000


def test_files_of_two_energies_cannot_be_chained(tmp_path):
    for name, run in (("a", 320000), ("b", 362000)):
        numbers = {"run": [run], "luminosityBlock": [1]}
        branches = ak.Array(listed("Jet", 2) | listed("Muon", 2) | met(MET=10.0) | numbers)
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("Events", {key: branches[key] for key in branches.fields})
    with pytest.raises(InputError, match=r"b\.root.* 13600 GeV.* 362000"):
        read_events(Source(tmp_path / "?.root"), TOPS)
