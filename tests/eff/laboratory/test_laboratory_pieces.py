import numpy as np
import pytest
import vector
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from hepeff import kinematics
from hepeff.eff.laboratory.candidates import Candidates, interactions, variants
from hepeff.eff.laboratory.evidence import VARIANCES, choose_variances
from hepeff.eff.laboratory.observables import Observable, Values
from hepeff.eff.laboratory.placements import Placements, Tracks, at_rest
from hepeff.eff.laboratory.regression import regress
from hepeff.eff.laboratory.selection import fit_selection
from hepeff.eff.laboratory.series import Series
from hepeff.eff.laboratory.update import update
from hepeff.eff.recipe import Recipe, run

MASSES = [0.494, 0.14, 0.14, 0.14, 0.106, 0.938]
quick = settings(max_examples=5, deadline=None, derandomize=True)


def decays(size, daughters, rng):
    """Decays of parents that fly in any direction."""
    pt, eta = 1 + rng.exponential(6, size), rng.uniform(-3, 3, size)
    parents = kinematics.from_pt_eta_phi_mass(pt, eta, rng.uniform(-np.pi, np.pi, size), 5.0)
    resting = kinematics.phase_space(5.0, MASSES[:daughters], size, rng)
    return kinematics.from_rest_frame(resting, parents[:, None])


@quick
@given(st.integers(3, 6), st.integers(0, 1000))
def test_a_placement_keeps_the_decay_and_gives_it_the_parent(daughters, seed):
    rng = np.random.default_rng(seed)
    lab = decays(50, daughters, rng)
    placed = Placements.draw(Tracks.of(lab).velocity, np.ones(50), rng).place(at_rest(lab), 4, rng)
    momenta = placed.momenta.T.astype(float)
    energies = np.sqrt((momenta**2).sum(axis=2) + np.square(MASSES[:daughters]))
    four = np.dstack([energies, momenta])
    # Single precision, times the square of a boost of up to 50, against masses of up to 5.
    for pair in ([0, 1], [1, 2], list(range(daughters))):
        expected = np.repeat(kinematics.mass(lab[:, pair].sum(axis=1)), 4)
        assert kinematics.mass(four[:, pair].sum(axis=1)) == pytest.approx(expected, abs=2e-3)
    parent = np.insert(5 * placed.velocity.T, 1, 0.0, axis=1)
    assert momenta.sum(axis=1) == pytest.approx(parent, rel=1e-4, abs=1e-3)


def test_observables_agree_with_the_vector_package():
    lab = decays(200, 3, np.random.default_rng(0))
    a, b, parent = (
        vector.array(dict(zip(("E", "px", "py", "pz"), p.T, strict=True)))
        for p in (lab[:, 0], lab[:, 1], lab.sum(axis=1))
    )
    values = Values(Tracks.of(lab))
    expected = {
        ("pT", 0): a.pt,
        ("eta", 0): np.exp(a.eta),
        ("angle", 0): np.sin(a.deltaangle(parent)),
        ("impact", 0): np.sin(a.deltaangle(parent)) * parent.p / 5,
        ("transverse impact", 0): np.abs(np.sin(a.deltaphi(parent))) * parent.pt / 5,
        ("pair pT", 0, 1): (a + b).pt,
        ("opening angle", 0, 1): 2 * np.sin(a.deltaangle(b) / 2),
        ("separation", 0, 1): 2 * (np.cosh(a.deltaeta(b)) - np.cos(a.deltaphi(b))),
        ("parent rapidity",): np.exp(parent.rapidity),
    }
    for key, truth in expected.items():
        assert values.of(*key) == pytest.approx(truth, rel=1e-3), key
    second = values[Observable("pT", ((0,), (1,), (2,)), "second largest")]
    assert second == pytest.approx(np.sort(np.hypot(lab[..., 1], lab[..., 2]))[:, -2], rel=1e-5)


def test_a_sharp_cut_is_found_and_no_cut_is_none():
    rng = np.random.default_rng(1)
    lab, tracks = decays(6000, 3, rng), ((0,), (1,), (2,))
    candidates = Candidates(tracks, [(0,), (1, 2)], 2.0)
    assert fit_selection(lab, np.ones(len(lab)), candidates, rng).isotropic

    kept = lab[np.hypot(lab[..., 1], lab[..., 2]).min(axis=1) > 0.8]
    (cut,) = fit_selection(kept, np.ones(len(kept)), candidates, rng).cuts
    assert (cut.observable, cut.lower) == (Observable("pT", tracks, "least"), True)
    # There are about 4000 events in each GeV near the cut: ten are expected within this margin.
    assert 0.8 < cut.limit < 0.8025


@pytest.mark.parametrize("identical", [[(0,), (1, 2)], [(0,), (1,), (2,), (3,)], [(0, 1, 2, 3, 4)]])
def test_every_candidate_is_a_number_that_is_not_negative(identical):
    values = Values(Tracks.of(decays(20, sum(map(len, identical)), np.random.default_rng(0))))
    candidates = Candidates(identical, identical, 2.0, known_thresholds=(1.3,))
    fixed = candidates.arguments
    grown = [*candidates.regrouped(fixed), *interactions(fixed)]
    grown += [each for arguments in fixed for each in variants(arguments, 2.0)]
    for observable in {each for arguments in fixed + grown for copy in arguments for each in copy}:
        assert values[observable].dtype == np.float32, observable
        assert np.all(values[observable] >= 0), observable


def significances(lab):
    """Each track's impact parameter over its resolution for a unit decay time, and its pT."""
    values = Values(Tracks.of(lab))
    impact, pt = (np.array([values.of(name, i) for i in range(3)]) for name in ("impact", "pT"))
    return impact * pt / (pt + 1.4), pt


def test_the_resolution_in_a_sharp_cut_is_found():
    rng = np.random.default_rng(2)
    lab = decays(8000, 3, rng)
    kept = lab[significances(lab)[0].min(axis=0) > 0.25]
    candidates = Candidates([(0,), (1,), (2,)], [(0,), (1, 2)], 2.0)
    cut = fit_selection(kept, np.ones(len(kept)), candidates, rng).cuts[0]
    assert (cut.observable.quantity, cut.observable.summary) == ("impact", "least")
    # The search starts at 1 and at 4, and its last step is 2%.
    assert cut.observable.scattering == pytest.approx(1.4, rel=0.05)


def test_two_cuts_on_one_decay_time_become_a_joint_factor():
    rng = np.random.default_rng(3)
    lab = decays(40_000, 3, rng)
    each, pt = significances(lab)
    time = rng.exponential(size=len(lab))
    kept = lab[(time * each.min(axis=0) > 0.25) & (time * (each * (pt > 3)).max(axis=0) > 0.5)]
    candidates = Candidates([(0,), (1,), (2,)], [(0,), (1, 2)], 2.0)
    tables = fit_selection(kept, np.ones(len(kept)), candidates, rng).tables
    kinds = [{(each.summary, each.threshold > 0) for each in key[0]} for key in tables]
    assert {("least", False), ("largest", True)} in kinds


@quick
@given(st.integers(0, 1000))
def test_the_update_takes_from_the_events_only_what_the_prior_leaves_open(seed):
    """The prior widths are 0.0001, 0.1 and 0, and the events measure each coefficient to 0.01."""
    curvature = 1e4 * np.eye(3)
    measured = np.random.default_rng(seed).uniform(-1, 1, 3) * [0.01, 0.1, 0.01]
    result = update(curvature @ measured, curvature, np.diag([1e-4, 0.1, 0.0]))
    # The second gives the events a share of 100/101; the first less than 1% at the widest scale.
    assert result.change == pytest.approx([0.0, measured[1], 0.0], abs=0.001)
    assert np.linalg.norm(result.shifts[:, 1]) == pytest.approx(0.01, rel=0.01)
    assert result.parameters == pytest.approx(1, abs=0.02)


def test_the_update_widens_a_prior_that_the_events_refute():
    """Ten prior widths away, equal errors would meet halfway. Eightfold ones go 64/65 of it."""
    assert update(np.array([10.0]), np.eye(1), np.eye(1)).change[0] > 9


@quick
@given(st.integers(0, 1000))
def test_the_chosen_variance_has_the_most_evidence(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 9))
    x[:, 3:6] += x[:, :3]
    y = x[:, :3] @ [1.0, -1.0, 0.5] + rng.normal(size=60)
    blocks = [slice(0, 3), slice(3, 6), slice(6, 9)]
    variances = choose_variances(x.T @ x, x.T @ y, blocks, np.array([0, 1.0, 0]), [5.0] * 3)
    assert (variances > 0).tolist() == [True, False, False]

    variances = choose_variances(x.T @ x, x.T @ y, blocks, variances, [5.0] * 3)
    outer = x[:, :3] @ x[:, :3].T
    evidence = [multivariate_normal.logpdf(y, cov=np.eye(60) + v * outer) for v in VARIANCES]
    assert variances[0] == VARIANCES[np.argmax(evidence)]


@quick
@given(st.integers(4, 6), st.integers(0, 1000))
def test_the_series_is_symmetric_and_holds_a_function_of_pairs(daughters, seed):
    lab = decays(1500, daughters, np.random.default_rng(seed))
    resting = at_rest(lab).astype(float)[..., 1:]
    truth = (resting[:, :1] * resting[:, 1:4]).sum(axis=2) ** 2 @ np.ones(3) / 100
    recipe = Recipe(lab.reshape(len(lab), -1).T)
    alike = [(0,), (1, 2, 3), *((i,) for i in range(4, daughters))]
    series = Series.design(recipe, 0, alike, 150 * (daughters - 2))
    efficiency = np.exp(truth - truth.mean())
    fitted = regress(
        series.terms(dict(enumerate(recipe.values))), efficiency, efficiency[:100], 0.0
    )
    parts = series.parts(fitted.coefficients)

    def stored(momenta):
        values = run(recipe.steps, momenta.reshape(len(momenta), -1).T)
        return sum(part(values)[0] for part in parts)

    exchanged = lab[:, [0, 3, 1, 2, *range(4, daughters)]]
    assert stored(exchanged) == pytest.approx(stored(lab), abs=1e-8)
    assert np.std(stored(lab) - truth) < 0.05 * truth.std()
