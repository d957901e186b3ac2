"""Files that others wrote: each is read, or refused with the true reason."""

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml

from hepeff.errors import InputError
from hepeff.ntuple import Objects, Source

ALL = ["jets", "electrons", "muons", "met"]


def read(source, collections):
    objects = Objects(source, collections)
    return ak.concatenate([objects.read(chunk) for chunk in source.chunks(len(source) // 3 + 1)])


def stored(spec, branch):
    with uproot.open(spec) as tree:
        return tree[branch].array()


@pytest.mark.parametrize(
    "name",
    [
        "nanoAOD_2015_CMS_Open_Data_ttbar.root",
        "cmsopendata2015_ttbar_19980_NANOAOD_RNTupleImporter_rntuple_v1-0-0-1.root",
    ],
)
def test_nanoaod(public_file, name):
    source = Source(public_file(name))
    assert source.event_numbers == ["run", "luminosityBlock", "event"]
    tight = stored(str(source), "Jet_pt")[stored(str(source), "Jet_jetId") >= 2]
    assert read(source, ALL).jets.pt.to_list() == tight.to_list()


def test_rntuple_of_muons_alone(public_file):
    source = Source(public_file("Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root"))
    counts = ak.num(read(source, ["muons"]).muons).to_numpy()
    assert source.read(cut="nMuon==2").entries.tolist() == np.flatnonzero(counts == 2).tolist()
    with pytest.raises(InputError, match="has no jets"):
        Objects(source, ALL)


def test_lorentz_vectors_equal_their_flat_twin(public_file):
    flat = Source(public_file("uproot-HZZ.root"))
    layout = {"jets": "jetp4", "muons": "muonp4", "muons.charge": "muonq"}
    objects = Source(public_file("uproot-HZZ-objects.root"), layout=layout)
    ours, twin = (read(source, ["jets", "muons", "met"]) for source in (objects, flat))
    assert ours.jets.energy.to_list() == twin.jets.energy.to_list()
    assert ours.muons.charge.to_list() == twin.muons.charge.to_list()
    assert ours.met.py.to_list() == twin.met.py.to_list()
    for method, name in {"Pt": "pt", "Eta": "eta", "Phi": "phi", "M": "mass"}.items():
        computed = objects.chunk().array(f"jetp4.{method}()")
        np.testing.assert_allclose(ak.flatten(computed), ak.flatten(getattr(twin.jets, name)), 1e-6)


def test_text_branch(public_file):
    source = Source(public_file("uproot-Zmumu.root"))
    assert len(source.read(cut='Type=="GT"')) == ak.sum(stored(str(source), "Type") == "GT") > 0
    assert source.event_numbers == ["Run", "Event"]


def test_delphes(public_file):
    source = Source(public_file("uproot-issue513.root"))
    chunk, expected = source.chunk(), stored(str(source), "Jet/Jet.PT").to_list()
    assert chunk.array("Jet/Jet.PT").to_list() == chunk.array("1*Jet.PT").to_list() == expected
    assert read(source, ["jets"]).jets.pt.to_list() == expected
    numbers = ak.flatten(stored(str(source), "Event.Number"))
    assert chunk.event_numbers()["Event_Number"].tolist() == numbers.to_list()
    with pytest.raises(InputError, match=r"is an object; name a member: .*Jet\.PT"):
        chunk.array("Jet")


def test_physlite_through_the_example_config(public_file, data_dir):
    path = public_file("uproot-issue-951.root")
    with pytest.raises(InputError, match=r"several trees.*CollectionTree"):
        Source(path)
    config = yaml.safe_load((data_dir / "configs/atlas_physlite.yaml").read_text())
    source = Source(f"{path}:CollectionTree", layout=config["layout"], units=config["units"])
    events = read(source, ALL)
    in_mev = ak.flatten(stored(str(source), "AnalysisJetsAuxDyn.pt"))
    np.testing.assert_allclose(ak.flatten(events.jets.pt) * 1000, in_mev, rtol=1e-6)
    assert 5 < np.median(events.met.pt) < 500
    assert list(source.chunk().event_numbers())[-1] == "EventInfoAuxDyn_eventNumber"


def test_physlite_as_an_rntuple_takes_the_same_config(public_file, data_dir):
    spec = f"{public_file('uproot-physlite-rntuple_v1-0-0-0.root')}:EventData"
    config = yaml.safe_load((data_dir / "configs/atlas_physlite.yaml").read_text())
    source = Source(spec, layout=config["layout"], units=config["units"])
    in_mev = ak.flatten(stored(spec, "AnalysisJetsAuxDyn:pt"))
    np.testing.assert_allclose(ak.flatten(read(source, ALL).jets.pt) * 1000, in_mev, rtol=1e-6)
    assert list(source.chunk().event_numbers())[-1] == "EventInfoAuxDyn_eventNumber"


def test_a_file_without_a_tree(public_file):
    with pytest.raises(InputError, match=r"no TTree or RNTuple, only .*\(TEfficiency\)"):
        Source(public_file("uproot-issue209.root"))
