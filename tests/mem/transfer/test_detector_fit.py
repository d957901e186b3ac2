"""The whole detector model, fitted to a toy detector whose answers are known."""

import json
from dataclasses import replace
from functools import cache

import awkward as ak
import numpy as np
import pytest
from scipy.integrate import dblquad, quad
from scipy.special import expit

from hepeff import mem
from hepeff.errors import InputError
from hepeff.kinematics import from_pt_eta_phi_mass, mass
from hepeff.mem.transfer import matching
from hepeff.mem.transfer.effects import JetMasses, Origin
from hepeff.mem.transfer.fitted import FittedTransfer

TAG_RATES = {5: 0.7, 4: 0.2, 1: 0.02, 0: 0.05}
LOSS, EXTRA_JETS, JET_SHARE, NOISE, LEPTON_WIDTH = 0.1, 1.2, 0.5, 12.0, 0.02


def toy(codes, hardness, count, seed):
    """Quarks at even steps in φ, a muon and a neutrino; and extra jets beyond the quarks' η."""
    rng, shape = np.random.default_rng(seed), (count, len(codes))
    true = 40 + rng.exponential(hardness, shape)
    eta = rng.uniform(-1, 1, shape)
    phi = np.linspace(-np.pi, np.pi, len(codes), endpoint=False) + np.zeros(shape)
    seen = np.where(rng.random(shape) < LOSS, 0, true * np.exp(rng.normal(-0.05, 0.1, shape)))
    more = np.where(np.arange(8) < rng.poisson(EXTRA_JETS, (count, 1)), 1, 0)
    extra = more * 20 * np.exp(rng.exponential(0.5, more.shape))
    rates = np.array([TAG_RATES[code] for code in (*codes, *[0] * 8)])
    score = expit(rng.logistic(size=(count, len(rates))) + np.log(rates / (1 - rates)))
    jets = {
        "pt": np.c_[seen, extra],
        "eta": np.c_[eta, rng.uniform(2, 2.5, more.shape) * rng.choice([-1, 1], more.shape)],
        "phi": np.c_[phi, rng.uniform(-np.pi, np.pi, more.shape)],
        "mass": 0.0,
        "btag": score > 0.5,
        "btag_score": score,
    }
    neutrino = rng.normal(0, 40, count) + 1j * rng.normal(0, 40, count)
    missed = np.where(seen > 0, (true - seen) * np.exp(1j * phi), 0).sum(axis=1)
    met = neutrino + JET_SHARE * missed + rng.normal(0, NOISE, (count, 2)) @ [1, 1j]
    muon = {"pt": rng.uniform(30, 90, (count, 1)), "eta": 1.5, "phi": 0.5, "mass": 0.0}
    partons = {
        "pt": np.c_[true, muon["pt"], abs(neutrino)],
        "eta": np.c_[eta, np.full((count, 2), 1.5)],
        "phi": np.c_[phi, np.full(count, 0.5), np.angle(neutrino)],
        "mass": 0.0,
        "pdgId": np.tile([*codes, 13, -14], (count, 1)),
    }
    muon |= {"pt": muon["pt"] * np.exp(rng.normal(0, LEPTON_WIDTH, (count, 1))), "charge": -1}
    events = mem.reconstructed_events(
        jets=ak.from_regular(ak.zip(jets)),
        muons=ak.from_regular(ak.zip(muon)),
        met=ak.zip({"px": met.real, "py": met.imag}),
    )
    return mem.select_objects(events, mem.Selection(overlap=0)), ak.from_regular(ak.zip(partons))


@cache
def fitted(is_skimmed):
    """Two processes: a soft one as it comes, and a hard one with more quarks after a tight skim."""
    if is_skimmed:
        events, partons = toy((5, 5, 5, 5, 4, 1), 90, 9000, seed=1)
        kept = (ak.num(events.jets) >= 6) & (ak.sum(events.jets.btag, axis=1) >= 3)
        events, partons = events[kept], partons[kept]
    else:
        events, partons = toy((5, 5, 4, 1), 40, 3000, seed=2)
    return mem.fit_transfer(mem.match_events(events, partons), eta_edges=())


@pytest.mark.parametrize("is_skimmed", [False, True])
def test_the_fit_finds_the_detector_whatever_the_process_and_its_skim(is_skimmed):
    """Tolerances are four statistical errors. Plain counting would find 81% of tags in the skim."""
    effects = fitted(is_skimmed).effects
    rates = np.exp(effects.working_point.log_probability(True, 80))
    assert rates[Origin.B] == pytest.approx(0.7, abs=0.035)
    assert rates[Origin.CHARM] == pytest.approx(0.2, abs=0.04)
    assert rates[Origin.LIGHT] == pytest.approx(0.02, abs=0.015)
    assert np.exp(effects.losses.log_found(80, [True, False])) == pytest.approx(1 - LOSS, abs=0.025)
    met = effects.missing_momentum
    assert (met.jet_share, met.lost_share) == pytest.approx((JET_SHARE, 0), abs=0.05)
    assert met.width(400) == pytest.approx(NOISE, rel=0.1)
    assert effects.resolutions.width(13, 60, 1.5) == pytest.approx(LEPTON_WIDTH, rel=0.08)
    assert effects.resolutions.width(11, 60, 1.5) == 0
    assert effects.jet_masses is None
    assert effects.radiation is None
    assert met.width(0) == met.width(met.least_ht) > 0.9 * NOISE


@pytest.mark.parametrize("is_skimmed", [False, True])
def test_the_number_of_extra_jets_does_not_follow_the_skim(is_skimmed):
    extra = fitted(is_skimmed).effects.extra_jets
    assert extra.expected(20, 2.5) == pytest.approx(EXTRA_JETS, abs=0.1)


def test_radiated_jets_are_told_from_unrelated_ones():
    """A fifth of 4000 b quarks radiate a tagged jet; the tolerances are four statistical errors."""
    rng, shape = np.random.default_rng(6), (2000, 2)
    true, phi = rng.uniform(120, 200, shape), np.array([-1.5, 1.5]) + np.zeros(shape)
    soft = (rng.random(shape) < 0.2) * 35 * np.exp(rng.normal(0, 0.15, shape))
    distance, turn = 0.4 + rng.exponential(0.1, shape), rng.uniform(0, 2 * np.pi, shape)
    unrelated = 20 * np.exp(rng.exponential(0.5, shape))
    far = rng.uniform(1.2, 2.5, shape) * [-1, 1], rng.uniform(-np.pi, np.pi, shape)
    jets = {
        "pt": np.c_[true * np.exp(rng.normal(0, 0.06, shape)) - 0.7 * soft, soft, unrelated],
        "eta": np.c_[0 * phi, distance * np.cos(turn), far[0]],
        "phi": np.c_[phi, phi + distance * np.sin(turn), far[1]],
        "mass": 0.0,
        "btag": rng.random((len(phi), 6)) < [0.7, 0.7, 0.7, 0.7, 0.05, 0.05],
    }
    no_met = ak.zip({"px": np.zeros(len(phi)), "py": np.zeros(len(phi))})
    events = mem.reconstructed_events(jets=ak.from_regular(ak.zip(jets)), met=no_met)
    partons = ak.zip({"pt": true, "eta": 0.0, "phi": phi, "mass": 0.0, "pdgId": 5})
    simulation = mem.match_events(mem.select_objects(events), ak.from_regular(partons))
    found = mem.fit_transfer(simulation, eta_edges=()).effects.radiation
    assert found.expected(simulation.parents["pt"], 20).mean() == pytest.approx(0.2, abs=0.03)
    assert found.energy_share == pytest.approx(0.7, abs=0.05)
    assert found.same_flavour > 0.88

    def density(distance, pt):
        return 2 * np.pi * distance * np.exp(found.log_density(pt, 140, distance))

    assert dblquad(density, 20, 200, found.radius, 4)[0] == pytest.approx(
        found.expected(140, 20), rel=1e-3
    )


def test_a_score_tells_more_than_its_working_point_on_another_process():
    """Here that is true of a score with the same spread for b jets and the others."""
    events, partons = toy((5, 5, 5, 1), 60, 1000, seed=3)
    tags, effects = mem.match_events(events, partons).probes, fitted(False).effects

    def log_loss(model, answer):
        chances = np.exp(model.log_probability(answer, tags["pt"]))
        b, light = 3 * chances[:, Origin.B], chances[:, Origin.LIGHT]
        own = np.where(tags["origin"] == Origin.B, b, light) / (b + light)
        return -np.log(own[tags["origin"] <= Origin.B]).mean()

    with_score = log_loss(effects.score, tags["btag_score"])
    assert with_score < 0.85 * log_loss(effects.working_point, tags["btag"])


def test_every_part_is_normalised():
    effects = fitted(False).effects
    answers = np.array([*effects.score.edges, 1.0])
    assert np.exp(effects.score.log_probability(answers, 50)).sum(axis=0) == pytest.approx(1)
    met = effects.missing_momentum.model_copy(update={"dof": 4.0})
    area, _ = quad(lambda r: 2 * np.pi * r * np.exp(met.log_density(r, 300)), 0, np.inf)
    assert area == pytest.approx(1)
    extra = effects.extra_jets
    count, _ = dblquad(lambda eta, pt: np.exp(extra.log_density(pt, eta)), 30, 400, -2, 2)
    count *= 1 - extra.covered
    assert 2 * np.pi * count == pytest.approx(extra.expected(30, 2) - extra.expected(400, 2), 1e-3)


def test_a_jets_mass_has_a_density_and_a_massless_jet_says_nothing():
    quark, gluon = (-2, -0.2, 0.1, -0.3, -1.4, 0.1), (-1.8, -0.2, 0.1, 0, -1.3, 0.1)
    area, _ = quad(lambda u: np.exp(JetMasses.log_density(quark, u, 50, -0.2)), -np.inf, np.inf)
    assert area == pytest.approx(1)
    masses = JetMasses(coefficients=(quark,) * 4 + (gluon,))
    odds = masses.log_odds(np.array([-2.3, -1.3, -20]), 50, 0.0, Origin.B)
    assert np.sign(odds).tolist() == [1, -1, 0]


def test_the_file_keeps_every_part_and_names_a_broken_one(tmp_path):
    model, path = fitted(False), tmp_path / "transfer.json"
    assert FittedTransfer.from_json(model.to_json()).effects == model.effects
    content = json.loads(model.to_json())
    content["effects"]["missing_momentum"]["floor"] = -3
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"transfer.json.*effects.missing_momentum.floor.*than 0"):
        mem.load_transfer(path)


def padded(*rows, **columns):
    p = np.array([[from_pt_eta_phi_mass(*row, 0.0) for row in rows]])
    return matching.Padded(p, {key: np.array([values]) for key, values in columns.items()})


def test_leftover_jets_join_the_quark_that_they_account_for():
    quarks = padded((100, 0, 0), (60, 0, 2), (50, 1, -2))
    kicked, radiated, unrelated = (55, 0.4, 2), (35, 0, 0.4), (200, 1.4, -2)
    jets = padded((65, 0, -0.2), kicked, radiated, unrelated)
    paired = matching.with_leftovers(jets, quarks, matching.pairs(jets, quarks, 0.3))
    assert [np.flatnonzero(own).tolist() for own in paired[0].T] == [[0], [1], []]


def test_quarks_along_their_jets_keep_their_bosons_mass():
    quarks = padded((60, 0, 0), (60, 0, 1.468), (60, 0, 3), pdgId=[1, -2, 5])
    seen = padded((50, 0, 0.1), (50, 0, 1.468), (50, 0, 2.9))
    p = matching.along_jets(quarks, seen)[0]
    assert mass(p[0] + p[1]) == pytest.approx(mass(quarks.p[0, :2].sum(axis=0)))
    assert p[2] == pytest.approx(from_pt_eta_phi_mass(60, 0, 2.9, 0.0))


def test_partons_without_recoil_are_boosted_to_their_jets():
    """An LHE record lacks the boost of initial-state radiation, which is no jet's resolution."""
    rng, count = np.random.default_rng(4), 300
    phi = rng.uniform(-3, 3, (count, 1)) + np.pi * np.array([0, 0.5, 1, 1.5])
    before = matching.Padded(from_pt_eta_phi_mass(80 + 0 * phi, 0 * phi, phi, 0 * phi), {})
    after = matching.boosted_to(before, rng.normal(0, 30, (count, 2)), np.zeros(count))

    def records(p, **more):
        return ak.from_regular(
            ak.zip(dict(zip(("E", "px", "py", "pz"), p.T.swapaxes(1, 2), strict=True)) | more)
        )

    no_met = ak.zip({"px": np.zeros(count), "py": np.zeros(count)})
    events = mem.select_objects(mem.reconstructed_events(jets=records(after.p), met=no_met))
    jets = mem.match_events(events, records(before.p, pdgId=21)).jets
    assert np.std(after.p[..., 0]) > 5
    assert (len(jets), *np.unique(jets.origin)) == (4 * count, Origin.GLUON)
    assert jets.e_obs == pytest.approx(jets.e_true, rel=1e-6)


def test_samples_must_agree_and_may_be_empty():
    events, partons = toy((5, 5), 40, 20, seed=5)
    some, none = mem.match_events(events, partons), mem.match_events(events[:0], partons[:0])
    assert len(mem.Simulation.joined([none, some]).jets) == len(some.jets) > 20
    with pytest.raises(InputError, match="the same cuts"):
        mem.fit_transfer([some, replace(some, pt_min=30.0)])
    with pytest.raises(InputError, match="the partons of each"):
        mem.match_events(events, partons[:5])
