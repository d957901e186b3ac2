"""Fits of D → K π π, against a true efficiency found by turning and boosting each probe."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import expit

from hepeff import eff, kinematics

NAMES, EVENTS, PROBES = ["K", "pi1", "pi2"], 5000, 100
# The learner alone has an error of about sqrt(15 parameters × 2 / EVENTS) = 8% here. The
# laboratory stage is meant to leave less than 0.4 of that.
TOLERANCE = 0.032


def in_flight(resting, rng):
    pt, eta = 3 + rng.exponential(2, len(resting)), rng.uniform(2, 4.5, len(resting))
    parents = kinematics.from_pt_eta_phi_mass(pt, eta, rng.uniform(-3, 3, len(resting)), 1.87)
    return kinematics.from_rest_frame(resting, parents[:, None])


def generate(size, seed):
    rng = np.random.default_rng(seed)
    return in_flight(kinematics.phase_space(1.87, [0.494, 0.14, 0.14], size, rng), rng)


def track_pt(lab):
    return np.hypot(lab[..., 1], lab[..., 2])


def chance(lab):
    return (track_pt(lab) > 0.6).all(axis=1) * expit((track_pt(lab).max(axis=1) - 2.5) / 0.5)


def generator_cut(lab):
    return (track_pt(lab) > 0.35).all(axis=1)


def selected(size, seed):
    lab = generate(5 * size, seed)
    return lab[np.random.default_rng([seed, 1]).random(len(lab)) < chance(lab)][:size]


def columns(lab):
    return dict(zip(NAMES, lab.swapaxes(0, 1), strict=True))


def fit(original, chosen=None, **options):
    samples = [columns(lab) for lab in (original, chosen) if lab is not None]
    return eff.fit(*samples, decay=NAMES, identical=[NAMES[1:]], **options)


@cache
def probes():
    """Decays, and the chances that each passes the selection and the generator cut, to 1%."""
    rng, lab = np.random.default_rng(9), generate(PROBES, 9)
    turns = Rotation.random(12_000, rng).as_matrix()
    axes = np.tile(np.eye(4), (len(turns), 1, 1))
    axes[:, 1:, 1:] = turns
    matrices = in_flight(axes, rng)
    resting = kinematics.to_rest_frame(lab, lab.sum(axis=1, keepdims=True))
    placed = (np.tensordot(matrices, decay, (1, 1)).swapaxes(1, 2) for decay in resting)
    return lab, *np.transpose([(chance(p).mean(), generator_cut(p).mean()) for p in placed])


def check(model, truth, unit=1.0):
    assert model.summary()["laboratory"].startswith("The selection was learnt in the laboratory")
    prediction = model(columns(unit * probes()[0]))
    # The search for holes, which comes before the stage, may take a few probes out.
    good = prediction.status == eff.Status.GOOD
    assert good.mean() > 0.97
    values, errors = prediction.eff[good], prediction.eff_err[good]
    truth = truth[good] * values.mean() / truth[good].mean()
    assert np.std(values - truth) < TOLERANCE * truth.mean()
    # A few modes carry the error, so the RMS of one fit's pulls scatters widely.
    pulls = (values - truth) / np.hypot(errors, 0.01 * truth)
    assert 0.3 < pulls.std() < 2
    return prediction


def test_the_shape_is_right_symmetric_and_closes(tmp_path):
    original, chosen = generate(EVENTS, 0), selected(EVENTS, 1)
    fit(original, chosen).save(tmp_path / "model.json")
    model = eff.load(tmp_path / "model.json")
    prediction = check(model, probes()[1])
    lab = probes()[0]
    resting = kinematics.to_rest_frame(lab, lab.sum(axis=1, keepdims=True))
    assert model(columns(resting[:, [0, 2, 1]])).eff == pytest.approx(prediction.eff, rel=1e-6)
    assert eff.closure(model, columns(original), columns(chosen)).p_value > 0.003


def test_generator_cuts_are_divided_out_in_any_unit():
    original = generate(2 * EVENTS, 2)
    model = fit(1000 * original[generator_cut(original)], 1000 * selected(EVENTS, 3))
    _, passes, generated = probes()
    assert np.std(generated) > 2 * TOLERANCE * generated.mean()
    check(model, passes / generated, unit=1000)
    assert "generator cuts" in model.training.laboratory


def test_a_subset_keeps_its_absolute_efficiency():
    lab = generate(3 * EVENTS, 4)
    model = fit(lab, passed=np.random.default_rng([4, 1]).random(len(lab)) < chance(lab))
    prediction = check(model, probes()[1])
    # Three standard deviations of the count and of the truth.
    assert prediction.eff.mean() == pytest.approx(probes()[1].mean(), rel=0.05)


def test_a_subtracted_background_leaves_the_signal():
    background = generate(EVENTS, 5)
    background = background[(track_pt(background) > 0.6).all(axis=1)]
    signal = selected(2 * EVENTS, 6)
    weights = np.r_[np.ones(len(signal)), np.resize([1.0, -1.0], len(background))]
    mixed = np.concatenate([signal, background])
    check(fit(generate(EVENTS, 7), mixed, selected_weight=weights), probes()[1])


@pytest.mark.parametrize(
    ("least_pt", "verdict"), [(0.025, "counting the events that pass"), (0.15, "was learnt")]
)
def test_counting_is_left_to_describe_an_efficiency_near_one(least_pt, verdict):
    """One event in 300 fails the first cut, and one in 11 the second."""
    lab = generate(2 * EVENTS, 8)
    passed = (track_pt(lab) > least_pt).all(axis=1)
    model = fit(lab, passed=passed)
    assert verdict in model.training.laboratory
    assert model(columns(lab)).eff.mean() == pytest.approx(passed.mean(), abs=0.002)


def test_one_boost_for_all_parents_is_no_generator_cut():
    rng, parent = np.random.default_rng(15), np.array([1.943, 0.0, 0.0, 0.528])
    resting = kinematics.phase_space(1.87, [0.494, 0.14, 0.14], 2 * EVENTS, rng)
    original, lab = np.split(kinematics.from_rest_frame(resting, parent), 2)
    model = fit(original, lab[(track_pt(lab) > 0.15).all(axis=1)])
    assert model.training.laboratory == "The selection was learnt in the laboratory."


def test_a_polarised_parent_is_reported():
    def polarised(lab):
        resting, flight = at_rest(lab), lab.sum(axis=1)[:, 1:]
        kaon = resting[:, 0, 1:]
        along = np.sum(kaon * flight, axis=1) ** 2 / (kaon**2).sum(axis=1) / (flight**2).sum(axis=1)
        return lab[np.random.default_rng(0).random(len(lab)) < 0.1 + 0.9 * along]

    model = fit(polarised(generate(3 * EVENTS, 16)), polarised(selected(3 * EVENTS, 17)))
    assert "polarisation of the original sample. The gain is reduced" in model.training.laboratory


def test_a_beam_along_another_axis_does_no_harm():
    original, chosen = (lab[..., [0, 3, 1, 2]] for lab in (generate(3000, 13), selected(3000, 14)))
    lab, truth, _ = probes()
    values = fit(original, chosen)(columns(lab)).eff
    # The error of the learner alone, as above, is 10% for so few events.
    assert np.std(values / values.mean() - truth / truth.mean()) < 0.1


def at_rest(lab):
    return kinematics.to_rest_frame(lab, lab.sum(axis=1, keepdims=True))


def turned_into_a_plane(lab):
    """The kaon leaves along z, and the pions in the xz plane, before the parent's boost."""
    resting = at_rest(lab)
    axes = np.linalg.qr(resting[:, :, 1:].swapaxes(1, 2))[0]
    resting[..., [3, 1, 2]] = resting[..., 1:] @ axes
    return kinematics.from_rest_frame(resting, np.array([10.0, 3.0, 0.0, 9.0]))


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("rest frame", at_rest),
        ("are needed", lambda lab: lab[:500]),
        ("no orientation", lambda _: generate(1200, 12)),
        ("had been rotated", turned_into_a_plane),
    ],
)
def test_the_model_says_why_there_is_no_stage(reason, change):
    verdict = fit(generate(1200, 10), change(selected(1200, 11))).training.laboratory
    assert verdict.startswith("The laboratory stage was not used")
    assert reason in verdict
