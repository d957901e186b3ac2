import awkward as ak
import numpy as np
import pytest
import uproot
import vector

from hepeff.errors import InputError
from hepeff.ntuple import Daughters, Objects, Source
from hepeff.ntuple.daughters import pdg_code_branch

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
        ({"jets": "jet,jet"}, "each once"),
        ({"jets.m": "0", "jets.mass": "1"}, "keep one"),
        ({"jets": {"pt": "1"}, "jets.pt": "2"}, "keep one"),
        ({"jets": "jet", "jets.pt": "jet_pt", "jets.px": "0"}, "cannot have all of pt, px"),
        ({"jets": "jet", "met.where": "1"}, "no field of the met"),
        ({"jets": "jet", "jets.pt": "jet_pT"}, "did you mean 'jet_pt'"),
        ({"jets": "jet", "jets.btag": "lep_type"}, "one value for each of the jets"),
    ],
)
def test_faults_in_a_layout(atlas, layout, reason):
    with pytest.raises(InputError, match=reason):
        read(Source(atlas, layout=layout, units="MeV"), ["jets"])


def test_an_incomplete_measured_momentum_is_not_replaced_by_the_true_one(make_tree):
    names = [f"K_P{axis}" for axis in "XYZ"] + [f"K_TRUEP_{axis}" for axis in "XYZE"]
    with pytest.raises(InputError, match=r"neither its energy nor its mass.*K_TRUEP"):
        Daughters(Source(make_tree(**dict.fromkeys(names, np.ones(2)))), ["K"])


def test_the_branch_with_a_daughters_pdg_code(make_tree):
    source = Source(
        make_tree(**dict.fromkeys(["K_ID", "K_TRUEID", "mu_mcPDG", "mu_PDG"], np.ones(2)))
    )
    found = [pdg_code_branch(source, prefix) for prefix in ("K", "K_TRUEP", "mu")]
    assert found == ["K_ID", "K_TRUEID", "mu_PDG"]
    with pytest.raises(InputError, match="define pi_ID"):
        pdg_code_branch(source, "pi")


@pytest.mark.parametrize("filler", [-999.0, -1.0, 0.0, 9999.0, np.nan])
@pytest.mark.parametrize("axes", [("pt", "eta", "phi", "mass"), ("px", "py", "pz", "E")])
def test_one_set_of_branches_for_each_jet(make_tree, filler, axes):
    # The second entry lacks its first jet, and the third both.
    stored = {"j1": [[50, 1, 2, 60], [filler] * 4, [filler] * 4], "j2": [[30, -1, 0, 40]] * 2}
    stored["j2"].append([filler] * 4)
    columns = {
        f"{j}_{k}": x for j in stored for k, x in zip(axes, np.array(stored[j]).T, strict=True)
    }
    path = make_tree(j1_score=np.full(3, 0.9), j2_score=np.full(3, 0.1), **columns)
    source = Source(path, layout={"jets": ["j1", "j2"]})
    jets = read(source, ["jets"], btag="{}_score > 0.5").jets
    assert jets[axes[0]].to_list() == [[50, 30], [30], []]
    assert jets["index"].to_list() == [[0, 1], [1], []]
    assert jets.btag.to_list() == [[1, 0], [0], []]
    with pytest.raises(InputError, match=r"write '\{\}_score > 0.5'"):
        Objects(source, ["jets"], btag="j1_score > 0.5")


def test_one_set_of_branches_for_each_lepton(make_tree):
    fields = {"pt": [30.0, 40.0], "eta": [0.0, 1.0], "phi": [0.0, 1.0], "id": [-13, 11]}
    path = make_tree(**{f"l{i}_{k}": np.array([x[i]]) for k, x in fields.items() for i in (0, 1)})
    layout = {
        name: {"prefix": "l0,l1", "where": f"abs({{}}_id) == {code}", "charge": "{}_id<0 ? 1 : -1"}
        for name, code in (("electrons", 11), ("muons", 13))
    }
    event = read(Source(path, layout=layout), ["electrons", "muons"])[0]
    assert (event.electrons.pt.to_list(), event.electrons.charge.to_list()) == ([40], [-1])
    assert (event.muons.pt.to_list(), event.muons.charge.to_list()) == ([30], [1])
    with pytest.raises(InputError, match="both electrons and muons"):
        Objects(Source(path, layout=dict.fromkeys(layout, layout["muons"])), list(layout))


@pytest.mark.parametrize("btag", [None, "Jet.BTag"])
def test_only_the_first_bit_of_delphes_is_the_b_tag(make_tree, btag):
    columns = {f"Jet.{name}": [[30.0] * 4] for name in ("PT", "Eta", "Phi", "Mass")}
    source = Source(make_tree(**columns, **{"Jet.BTag": [[0, 1, 2, 3]]}))
    assert read(source, ["jets"], btag=btag).jets.btag.to_list() == [[0, 1, 0, 1]]
