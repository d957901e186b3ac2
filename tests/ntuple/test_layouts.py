import awkward as ak
import numpy as np
import pytest
import uproot
import vector

from hepeff.errors import InputError
from hepeff.ntuple import Daughters, Objects, Source

KAON = vector.array({"px": [300.0, -100], "py": [400.0, 50], "pz": [9e3, 2e4], "mass": [493.7] * 2})
ALL = ["jets", "electrons", "muons", "met"]


def read(source, *collections, **options):
    return Objects(source, *collections, **options).read(source.chunk())


@pytest.mark.parametrize(
    "endings",
    [
        {"PX": "px", "PY": "py", "PZ": "pz", "PE": "E", "PT": "pt", "M": "mass"},
        {"TRUEP_X": "px", "TRUEP_Y": "py", "TRUEP_Z": "pz", "TRUEP_E": "E"},
        {"TRUEPX": "px", "TRUEPY": "py", "TRUEPZ": "pz", "TRUEENERGY": "E"},
        {"px": "px", "py": "py", "pz": "pz", "E": "E"},
        {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "mass"},
    ],
)
def test_daughters_in_each_convention(make_tree, endings):
    path = make_tree(**{f"K_{key}": np.array(getattr(KAON, name)) for key, name in endings.items()})
    source = Source(path, units="MeV")
    kaon = Daughters(source, ["K"]).read(source.chunk())["K"]
    for name in ("px", "py", "pz", "E"):
        np.testing.assert_allclose(getattr(kaon, name), getattr(KAON, name) / 1000)


def test_reconstructed_momenta_come_before_true_ones(make_tree):
    columns = {f"K_P{axis}": np.ones(2) for axis in "XYZE"}
    source = Source(make_tree(**columns, **{f"K_TRUEP_{axis}": np.zeros(2) for axis in "XYZE"}))
    assert Daughters(source, ["K"]).expressions == list(columns)
    assert Daughters(source, ["K_TRUEP"]).expressions == [f"K_TRUEP_{axis}" for axis in "XYZE"]


def test_missing_daughters(make_tree):
    source = Source(make_tree(Kplus_PX=np.ones(2), Kplus_PY=np.ones(2)))
    with pytest.raises(InputError, match="did you mean 'Kplus'"):
        Daughters(source, ["Kpls"])
    with pytest.raises(InputError, match="its prefixes are Kplus"):
        Daughters(source, ["D0"])
    with pytest.raises(InputError, match="only Kplus_PX, Kplus_PY"):
        Daughters(source, ["Kplus"])


def test_nanoaod_names(data_dir):
    path = data_dir / "events/tth_reco.root"
    extra = {"jets": {"parton": "Jet_partonIdx"}}
    events = read(Source(path), [*ALL, "partons"], optional=["photons"], extra=extra)
    with uproot.open(path) as file:
        stored = file["Events"].arrays()
    for ours, theirs in [
        (events.jets.mass, stored.Jet_mass),
        (events.jets.btag, stored.Jet_btag),
        (events.jets.parton, stored.Jet_partonIdx),
        (events.muons.charge, stored.Muon_charge),
        (events.electrons.eta, stored.Electron_eta),
        (events.partons.pdgId, stored.LHEPart_pdgId),
        (events.met.phi, stored.MET_phi),
    ]:
        assert ours.to_list() == theirs.to_list()
    assert ak.sum(ak.num(events.photons)) == 0
    tagged = read(Source(path), ["jets"], btag="Jet_btag>0.5 && Jet_pt>50").jets.btag
    assert tagged.to_list() == ((stored.Jet_btag > 0.5) & (stored.Jet_pt > 50)).to_list()
    assert len(Objects(Source(path), ALL).read(Source(path).chunk(0, 0))) == 0


ATLAS_FLAT = {
    "jets": "jet",
    "muons": {"prefix": "lep", "where": "lep_type == 13"},
    "met": {"pt": "met_et", "phi": "met_phi"},
}


@pytest.fixture
def atlas(make_tree):
    leptons = {"pt": [30e3, 40e3], "eta": [0.0, 1.0], "phi": [0.0, 1.0], "charge": [1, -1]}
    jets = {"pt": [50e3], "eta": [0.0], "phi": [2.0], "E": [130e3]}
    columns = {f"lep_{key}": [row] for key, row in (leptons | {"type": [11, 13]}).items()}
    columns |= {f"jet_{key}": [row] for key, row in jets.items()}
    return make_tree(met_et=np.array([20e3]), met_phi=np.array([0.0]), **columns)


def test_a_mapped_layout_in_mev(atlas):
    event = read(Source(atlas, layout=ATLAS_FLAT, units="MeV"), ["jets", "muons", "met"])[0]
    assert event.jets.mass.to_list() == pytest.approx([120])
    assert (event.muons.pt.to_list(), event.muons.charge.to_list()) == ([40], [-1])
    assert event.muons.mass[0] == pytest.approx(0.10566, rel=1e-4)
    assert event.met.px == 20


def test_only_an_undeclared_unit_is_judged(atlas, data_dir):
    with pytest.raises(InputError, match="seems to be in MeV"):
        Objects(Source(atlas, layout=ATLAS_FLAT), ["jets"])
    assert read(Source(atlas, layout=ATLAS_FLAT, units="GeV"), ["jets"]).jets.pt[0, 0] == 50e3
    soft = Source(data_dir / "events/tth_reco.root", units="MeV")
    assert read(soft, ["jets"]).jets.pt[0, 0] == soft.chunk().column("Jet_pt[0]")[0] * 1e-3


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ({}, "has no jets.*--layout jets="),
        ({"jet": "jet"}, "did you mean 'jets'"),
        ({"jets.mas": "0"}, "did you mean 'mass'"),
        ({"jets.pt": "jet_pt"}, "lack eta, phi"),
        ({"jets": "jet", "jets.pt": "jet_pT"}, "did you mean 'jet_pt'"),
        ({"jets": "jet", "jets.btag": "lep_type"}, "one value for each of the jets"),
    ],
)
def test_faults_in_a_layout(atlas, layout, reason):
    with pytest.raises(InputError, match=reason):
        read(Source(atlas, layout=layout, units="MeV"), ["jets"])
