import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.mem.events.objects import (
    Selection,
    generator_events,
    reconstructed_events,
    select_objects,
)
from hepeff.mem.events.seeding import event_seed


def particle(pt, eta=0.0, phi=0.0, mass=0.0, **more):
    return {"pt": float(pt), "eta": float(eta), "phi": float(phi), "mass": float(mass), **more}


JETS = [
    particle(19, phi=1, btag=1),
    particle(41, phi=2.05, btag=0),
    particle(50, eta=3, btag=0),
    particle(60, eta=1, mass=8, btag=1),
    particle(70, phi=-1, btag=0),
]
ELECTRONS = [particle(40, phi=2, charge=1), particle(6, phi=-1, charge=-1)]
GENERATED = [
    particle(30, 0.5, 1, 4.7, pdgId=-5),
    particle(45, -1, 2, pdgId=12),
    particle(80, 1.5, -2, pdgId=21),
    particle(25, 0, 3, pdgId=13),
]


def detector(jets=(JETS,), scale=1, **options):
    jets = ak.Array(list(jets))
    electrons = ak.Array([ELECTRONS] * len(jets))
    return reconstructed_events(
        jets=ak.with_field(ak.with_field(jets, jets.pt * scale, "pt"), jets.mass * scale, "mass"),
        electrons=ak.with_field(electrons, electrons.pt * scale, "pt"),
        met=ak.Array([{"pt": 30.0 * scale, "phi": 0.0}] * len(jets)),
        **options,
    )


def test_selection_drops_soft_forward_and_lepton_jets():
    event = select_objects(detector())[0]
    assert event.jets["index"].tolist() == [4, 3]
    assert event.jets.btag.tolist() == [False, True]
    assert event.leptons.pdgId.tolist() == [-11]
    loose = Selection(jet_pt_min=0, jet_eta_max=5, overlap=0)
    assert select_objects(detector(), loose).jets["index"].tolist() == [[4, 3, 2, 1, 0]]


def test_variation_moves_jets_over_the_threshold_and_spares_leptons():
    event = select_objects(detector(), jet_scale=1.1)[0]
    assert event.jets.pt.tolist() == pytest.approx([77, 66, 20.9])
    real_jets_px = 19 * np.cos(1) + 50 + 60 + 70 * np.cos(1)
    assert event.met.px == pytest.approx(30 - 0.1 * real_jets_px)


@given(st.lists(st.floats(0.5, 2), min_size=5, max_size=5))
def test_scaling_keeps_the_balance(factors):
    before = detector()
    after = select_objects(before, Selection(0, 9, overlap=0), jet_scale=ak.Array([factors]))
    assert after.met.py[0] + ak.sum(after.jets.py) == pytest.approx(ak.sum(before.jets.py))


@pytest.mark.parametrize("field", ["pt", "eta", "phi", "mass"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_broken_jet_survives_the_selection_and_marks_only_its_event(field, value):
    events = select_objects(detector([JETS, [JETS[0] | {field: value}, *JETS[1:]], JETS]))
    assert ak.any(np.isnan(events.jets.px), axis=1).tolist() == [False, True, False]
    assert events[2].tolist() == select_objects(detector())[0].tolist()


def test_placeholders_are_absent_jets():
    padded = [*JETS, particle(-999, -999, -999, -999, btag=-999)]
    assert select_objects(detector([padded])).tolist() == select_objects(detector()).tolist()


def test_slightly_spacelike_momenta_are_accepted():
    jets = vector.zip({"px": [[30.0]], "py": [[40.0]], "pz": [[0.0]], "E": [[49.99999]]})
    events = reconstructed_events(jets=jets, met=vector.zip({"px": [1.0], "py": [2.0]}))
    assert events.jets.E.tolist() == [[50.0]]
    assert "btag" not in events.jets.fields


def test_mev_must_be_declared():
    with pytest.raises(InputError, match="looks like MeV"):
        detector(scale=1000)
    assert ak.almost_equal(detector(scale=1000, units="MeV"), detector())


def test_unusable_fields_are_explained():
    with pytest.raises(InputError, match="working point"):
        detector(btag=ak.Array([[0.1, 0.9, 0.2, 0.3, 0.4]]))
    with pytest.raises(InputError, match="one value for each jet"):
        detector(btag=ak.Array([[True]]))
    with pytest.raises(InputError, match="the muons need the fields pt, eta"):
        detector(muons=ak.Array([[{"pt": 1.0, "charge": 1}]]))


def test_a_detector_sees_no_neutrinos_charges_or_order():
    events = generator_events(ak.Array([GENERATED]), smear=0.15)
    assert events.jets.fields == ["px", "py", "pz", "E", "btag"]
    assert events.leptons.pdgId.tolist() == [[13]]
    assert events.met.px[0] == pytest.approx(-ak.sum(events.jets.px) - ak.sum(events.leptons.px))
    disguised = [GENERATED[3], GENERATED[2], GENERATED[0] | {"pdgId": 5}]
    assert generator_events(ak.Array([disguised]), smear=0.15).tolist() == events.tolist()


def test_smearing_is_the_papers_and_follows_the_content():
    phi = np.linspace(-3, 3, 3000)
    quarks = ak.Array([[particle(50, 1, angle, 4.7, pdgId=5)] for angle in phi])
    true, smeared = (generator_events(quarks, smear=width).jets[:, 0] for width in (None, 0.15))
    assert np.mean(smeared.E / true.E) == pytest.approx(1, abs=0.01)
    assert np.std(smeared.E / true.E) == pytest.approx(0.15, abs=0.006)
    assert np.allclose(smeared.mass, 4.7)
    assert np.allclose(smeared.deltaR(true), 0)
    assert generator_events(quarks[7:8], smear=0.15).jets.E[0, 0] == smeared.E[7]
    assert generator_events(quarks[7:8], smear=0.15, seed=1).jets.E[0, 0] != smeared.E[7]


def test_seed_depends_on_values_alone():
    assert event_seed(0, np.float32([1.5, -0.0])) == event_seed(0, [1.5, 0])
    assert len({event_seed(0, [1.0]), event_seed(1, [1.0]), event_seed(0, [1.0 + 1e-15])}) == 3
