"""Reconstructed events under the fitted detector model."""

import itertools
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from hepeff import mem
from hepeff.errors import InputError
from hepeff.kinematics import from_pt_eta_phi_mass
from hepeff.mem.cross_section.counting import CountedCuts, Counter
from hepeff.mem.engine import shortlist
from hepeff.mem.engine.deals import deals, losses
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.transfer.detector import Detector, Kind
from hepeff.mem.transfer.effects import Origin, Tagging
from hepeff.ntuple import Source

MODEL = mem.load_transfer("delphes-cms")
PRECISE = mem.Settings("integrate", precision=0.02, fit=False)
JETS = [f"tt_semilep_{leg}_jet" for leg in ("b1", "j1", "j2", "b2")]


@pytest.fixture(scope="module")
def events(data_dir):
    return mem.read_events(Source(data_dir / "events/tth_1l.root"), "tt_semilep")[:12]


def with_jets(events, jets):
    return ak.with_field(events, jets, "jets")


def with_effects(**parts):
    return replace(MODEL, fitted_effects=MODEL.effects.model_copy(update=parts))


@pytest.mark.parametrize("jets", [2, 3, 5])
def test_the_deals_are_all_ways_to_give_out_the_jets_once(jets):
    topology = Topology(mem.Hypothesis.parse("tt_semilep").processes[0])

    def unordered(rank):
        return tuple(tuple(sorted(rank[leg] for leg in group)) for group in topology.classes)

    found = [unordered(row) for lost in losses(topology, 2) for row in deals(topology, jets, lost)]
    hands = itertools.permutations([*range(jets), -1, -1], len(topology.jets))
    expected = {unordered(dict(zip(topology.jets, hand, strict=True))) for hand in hands}
    assert sorted(found) == sorted(expected)


def test_the_shortlist_holds_the_weight_of_all_assignments(events, monkeypatch):
    five = with_jets(events, events.jets[:, :5])[:4]
    short = mem.weigh(five, "tt_semilep", PRECISE)["tt_semilep_logp"]
    monkeypatch.setattr(shortlist, "COVERAGE", 1.0)
    monkeypatch.setattr(shortlist, "MOST_KEPT", 1000)
    # The guess leaves out 2%, to a factor of about five; the noise is 3% in each event.
    assert abs(np.mean(short - mem.weigh(five, "tt_semilep", PRECISE)["tt_semilep_logp"])) < 0.12


def test_no_tag_rules_an_assignment_out(events):
    """Three jets are tagged, so one of them is on the W or is an extra jet, whichever fits."""
    found = mem.weigh(events, "tt_semilep")
    tags = ak.to_numpy(ak.fill_none(ak.pad_none(events.jets.btag, 12), False))
    on_legs = np.take_along_axis(tags, np.column_stack([found[name] for name in JETS]), axis=1)
    assert on_legs[:, 1:3].any()


def test_all_hadronic_events_get_a_weight_with_two_jets_lost(events):
    for count, lost in ((4, 2), (3, None)):
        found = mem.weigh(with_jets(events, events.jets[:, :count])[:3], "tt_hadronic")
        jets = np.array([values for name, values in found.items() if name.endswith("_jet")])
        if lost:
            assert np.all(found["tt_hadronic_logp"] > mem.MISSING)
            assert np.all((jets < 0).sum(axis=0) == lost)
        else:
            assert np.all(found["tt_hadronic_status"] == mem.Status.TOO_FEW_JETS)


def test_two_b_jets_alone_have_lost_their_w(events):
    found = mem.weigh(with_jets(events, events.jets[events.jets.btag][:, :2]), "tt_semilep")
    assert np.all(found["tt_semilep_logp"] > mem.MISSING)
    assert np.any((found["tt_semilep_j1_jet"] < 0) & (found["tt_semilep_j2_jet"] < 0))


def test_the_likeliest_assignment_with_all_jets_is_reported_also_under_a_variation(events):
    null = mem.Variation(mem.select_objects(events, jet_scale=1.000001), detailed=True)
    found = mem.weigh(events, "tt_semilep", variations={"null": null})
    ranked = mem.fit_kinematics(events, "tt_semilep", best=12)
    is_complete = ranked["tt_semilep_kin_lost"] == 0
    likeliest = (ranked["tt_semilep_kin_prob"] * is_complete).max(axis=1)
    listed = is_complete.any(axis=1)
    assert listed.sum() > 6
    np.testing.assert_allclose(found["tt_semilep_assignment_prob"][listed], likeliest[listed])
    for name in JETS:
        np.testing.assert_array_equal(found[f"null_{name}"], found[name])


def test_a_score_of_two_values_weighs_as_its_working_point(events):
    scored = with_jets(events, ak.with_field(events.jets, 0.8 * events.jets.btag, "btag_score"))[:3]
    with pytest.raises(InputError, match="was not fitted to one"):
        mem.weigh(scored, "tt_semilep")
    score = Tagging(edges=(0.4,), logits=MODEL.effects.working_point.logits)
    found = mem.weigh(scored, "tt_semilep", mem.Settings(transfer=with_effects(score=score)))
    assert found["tt_semilep_logp"] == pytest.approx(
        mem.weigh(events[:3], "tt_semilep")["tt_semilep_logp"]
    )


def test_radiation_that_takes_no_energy_multiplies_the_weight_by_its_odds():
    """Of three jets, the last is radiation of the first, and too soft to be a daughter of the Z."""
    columns = {"pt": [60.0, 38.0, 21.0], "eta": [0.0, 0.2, 0.45], "phi": [0.0, 3.0, 0.0]}
    jets = ak.zip({key: [x] for key, x in columns.items()} | {"mass": 0.0})
    met = ak.zip({"px": [0.0], "py": [0.0]})
    events = mem.select_objects(mem.reconstructed_events(jets=jets, met=met))
    radiation = MODEL.effects.radiation.model_copy(update={"energy_share": 0.0})
    found = [
        mem.weigh(events, "z=p p > z, z > b b~", mem.Settings(transfer=with_effects(radiation=x)))
        for x in (radiation, None)
    ]
    assert {found[0]["z_b1_jet"][0], found[0]["z_b2_jet"][0]} == {0, 1}
    odds = radiation.log_density(21, 60, 0.45) - MODEL.effects.extra_jets.log_density(21, 0.45)
    expected = np.logaddexp(0, odds) - radiation.expected([60, 38], 20).sum()
    assert expected > 0.2
    assert found[0]["z_logw"] - found[1]["z_logw"] == pytest.approx(expected, abs=0.02)


def test_the_chance_of_enough_jets_and_tags_is_that_of_throwing_dice():
    legs = mem.Hypothesis.parse("z=p p > z, z > b b~").processes[0].legs
    pt, eta, size = np.array([35.0, 90.0]), np.array([0.5, 2.45]), 200_000
    final = from_pt_eta_phi_mass(pt, eta, np.array([0.0, 2.0]), np.zeros(2))[..., None]
    cuts = CountedCuts(jet_pt_min=20, jet_eta_max=2.5, min_jets=3, min_btags=1)
    rng, detector = np.random.default_rng(0), Detector(MODEL, MODEL.effects, 20, 2.5)
    has_jet = rng.random((size, 2)) < detector.chance_of_jet_at(pt, eta, Kind.B)
    radiated = has_jet * rng.poisson(MODEL.effects.radiation.expected(pt, 20), (size, 2))
    extra = rng.poisson(MODEL.effects.extra_jets.expected(20, 2.5), size)
    tags = rng.binomial(has_jet + radiated, detector.tag_rates(pt)[:, Origin.B]).sum(axis=1)
    tags += rng.binomial(extra, detector.tag_rates(np.array([60.0]))[0, Origin.EXTRA])
    passes = ((has_jet + radiated).sum(axis=1) + extra >= 3) & (tags >= 1)
    assert Counter(cuts, legs, MODEL)(final) == pytest.approx(passes.mean(), abs=0.005)
