from functools import cache

import awkward as ak
import numpy as np
import pytest
from scipy import stats

from hepeff import kinematics
from hepeff.errors import InputError
from hepeff.samples import CASES, generate, true_efficiency

SIZE = 20_000


@cache
def samples(case):
    return generate(case, SIZE)


def tracks(case):
    """The selected daughters as one array (events, 4), and their sum."""
    made = samples(case)
    daughters = ak.concatenate([made.selected[name][:, None] for name in made.daughters], axis=1)
    return ak.from_regular(daughters), ak.sum(daughters, axis=1)


def just_above(values, limit):
    return limit < ak.min(values) < 1.1 * limit


@pytest.mark.parametrize(("case", "track_pt"), [("d0", 0.5), ("d0_tight", 0.6)])
def test_d0_passes_the_cuts_of_the_paper(case, track_pt):
    daughters, parent = tracks(case)
    assert np.allclose(parent.mass, 1.86484)
    assert ak.min(parent.pt) > 3
    assert just_above(daughters.pt, track_pt)
    assert just_above(daughters.p, 3)
    assert ak.min(ak.max(daughters.p, axis=1)) > 10
    assert ak.min(ak.max(daughters.pt, axis=1)) > 1.7
    assert 0.01 < ak.min(daughters.theta) < ak.max(daughters.theta) < 0.4


def test_the_hadron_trigger_is_smeared_and_applies_to_a_third_of_d0():
    below = {case: ak.mean(ak.max(tracks(case)[0].pt, axis=1) < 3.7) for case in ("d0", "d0_tight")}
    assert 0.05 < below["d0_tight"] < 0.4
    assert below["d0"] > 0.7


def test_b0_passes_the_cuts_of_the_paper():
    daughters, parent = tracks("b0")
    events = samples("b0").selected
    ip = 8 * np.sin(daughters.deltaangle(parent))
    assert just_above(parent.pt, 4)
    assert just_above(parent.p, 40)
    assert just_above(np.maximum(events.mup.pt, events.mum.pt), 1.8)
    assert just_above(ak.max(ip, axis=1), 1)
    assert just_above((ip / (0.015 + 0.029 / daughters.pt)) ** 2, 9)
    limit = 0.09 * (events.q2 * 1e6 / 19e6 * np.sin(events.phi) ** 2 * 100)
    assert just_above(abs(1000 * events.m_kpi - 892) / limit, 1)


def test_original_b0_is_flat_in_phase_space():
    events = samples("b0").original
    assert ak.mean(events.B_ID == 511) == pytest.approx(0.5, abs=0.02)
    for angle in (events.cos_theta_l, events.cos_theta_k, events.phi / np.pi):
        assert stats.kstest(angle, stats.uniform(-1, 2).cdf).pvalue > 1e-3
    three_body = kinematics.phase_space(5.27966, [0.89555, 0.105658, 0.105658], SIZE)
    q2 = kinematics.mass_squared(three_body[:, 1:].sum(axis=1))
    assert stats.ks_2samp(events.q2[events.q2 < 18], q2[(q2 > 0.1) & (q2 < 18)]).pvalue > 1e-3


@pytest.mark.parametrize("case", ["d0", "b0"])
def test_decays_built_at_a_point_lie_at_that_point(case):
    decay, rng = CASES[case][0], np.random.default_rng(0)
    points = {name: np.asarray(samples(case).original[name]) for name in decay.variables}
    found = decay.describe(decay.at_points(points, 0.3)[0], rng)
    for name, values in points.items():
        assert np.allclose(found[name], values, atol=1e-5), name


@pytest.mark.parametrize(("case", "size"), [("d0", 8000), ("b0", 1000)])
def test_true_efficiency_turns_the_original_into_the_selected_sample(case, size):
    made = samples(case)
    points = made.original[:size]
    eff = true_efficiency(case, points, trials=20_000).eff
    assert eff.mean() == pytest.approx(SIZE / made.generated, rel=0.15)
    # The variable in which the selection distorts most: the efficiency itself.
    at_selected = true_efficiency(case, made.selected[:size], trials=20_000).eff
    predicted = np.average(eff, weights=eff)
    assert abs(at_selected.mean() - predicted) < 0.4 * (predicted - eff.mean())


def test_points_outside_the_phase_space_have_no_efficiency():
    d0 = dict.fromkeys(("m12", "m23", "m34", "m123", "m234"), (1.5,))
    b0 = {"q2": [25, 5, 5], "cos_theta_l": [0, 1.5, 0], "cos_theta_k": [0] * 3, "phi": [0] * 3}
    assert np.isnan(true_efficiency("d0", d0, 1000).eff).all()
    assert np.isnan(true_efficiency("b0", b0, 1000).eff).tolist() == [True, True, False]


def test_the_seed_fixes_the_events_and_progress_counts_them():
    steps = []
    first, again = generate("b0", 100, 1, steps.append), generate("b0", 100, 1)
    assert sum(steps) == 200
    assert first.selected.q2.tolist() == again.selected.q2.tolist()
    assert first.selected.q2.tolist() != generate("b0", 100, 2).selected.q2.tolist()


@pytest.mark.parametrize(("case", "size"), [("d0tight", 10), ("d0", 0)])
def test_bad_requests_are_refused(case, size):
    with pytest.raises(InputError, match=r"d0_tight'\?|at least 1"):
        generate(case, size)
