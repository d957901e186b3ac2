"""Taus in the input: their decays in generator events, and hadronic ones in NanoAOD."""

import awkward as ak
import numpy as np
import pytest
from scipy.stats import kstest

from hepeff.mem import Settings, Variation, generator_events, read_events, weigh


def test_generator_taus_decay_with_the_known_spectrum():
    size = 3000
    fields = {
        "px": 500.0 + np.arange(size) / size,
        "py": 0.0,
        "pz": 0.0,
        "mass": 1.777,
        "pdgId": -15,
    }
    taus = ak.unflatten(ak.zip(fields), 1)
    seen = generator_events(taus, decay_taus=True, units="GeV")
    x = ak.to_numpy(ak.flatten(seen.leptons.E)) / 500.5
    assert len(x) == pytest.approx(0.3521 * size, abs=4 * np.sqrt(0.23 * size))
    assert kstest(x, lambda x: 5 / 3 * x - x**3 + x**4 / 3).pvalue > 1e-3
    assert set(ak.flatten(seen.leptons.pdgId).tolist()) == {-11, -13}
    assert ak.flatten(seen.taus.pdgId).tolist() == [-15] * (size - len(x))
    assert not ak.any(ak.num(generator_events(taus, units="GeV").leptons))


@pytest.fixture
def nanoaod():
    """A muon and a tau, each of which is listed as another object too, and a tau that is a jet."""
    objects = {
        "Muon": {"pt": [30.0], "eta": [0.2], "phi": [0.1], "charge": [1]},
        "Jet": {"pt": [48.0, 60.0], "eta": [-0.5, 1.0], "phi": [2.2, -2.0], "mass": [5.0, 8.0]},
        "Tau": {
            "pt": [45.0, 31.0, 50.0],
            "eta": [-0.5, 0.2, 1.0],
            "phi": [2.2, 0.1, -2.0],
            "mass": [0.8, 0.14, 1.1],
            "charge": [-1, 1, -1],
            "idDeepTau2018v2p5VSjet": [6, 6, 2],
            "idDeepTau2018v2p5VSe": [4, 4, 4],
            "idDeepTau2018v2p5VSmu": [4, 1, 4],
        },
    }
    flat = {f"{kind}_{key}": [x] for kind, own in objects.items() for key, x in own.items()}
    return ak.Array(flat | {"MET_pt": [45.0], "MET_phi": [0.8]})


def test_hadronic_taus_are_read_only_for_a_hypothesis_with_taus(nanoaod):
    events = read_events(nanoaod, ["htautau"])
    assert events.taus.pdgId.tolist() == [[15]]
    assert events.taus.pt[0, 0] == pytest.approx(45)
    assert "taus" not in read_events(nanoaod, ["tt_dilep"]).fields
    assert read_events(nanoaod, ["htautau", "tt_dilep"]).jets["index"].tolist() == [[1]]


def test_the_mass_of_a_pair_follows_the_hypothesis(nanoaod):
    events = read_events(nanoaod, ["htautau"])
    wider = Variation(met_resolution=26.0, detailed=True)
    hypotheses, settings = ["htautau", "ztautau", "tautau"], Settings(met_resolution=25.0)
    found = weigh(events, hypotheses, settings, variations={"wider": wider})
    assert found["htautau_ditau_mass"] == pytest.approx(125, abs=0.1)
    assert found["htautau_h1_mass"] == pytest.approx(125, abs=0.1)
    assert found["ztautau_ditau_mass"] == pytest.approx(91, abs=8)
    assert found["tautau_ditau_mass"] > (events.leptons[0, 0] + events.taus[0, 0]).mass
    assert found["wider_tautau_ditau_mass"] == pytest.approx(found["tautau_ditau_mass"], rel=0.02)
