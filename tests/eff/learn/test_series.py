from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hepeff import eff, kinematics
from hepeff.eff.learn.boost_features import boost_features
from hepeff.eff.learn.decay_features import RestFrame
from hepeff.eff.learn.features import design_features
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series import (
    Harmonic,
    Jump,
    PolarSine,
    Series,
    edge_factors,
    smooth_factors,
    unit_range,
)
from hepeff.eff.learn.series_prior import SeriesPrior, Variances
from hepeff.eff.learn.uncertainty import Basis, covariance_of
from hepeff.eff.parts import Layer
from hepeff.eff.recipe import Recipe, run


@pytest.mark.parametrize("seed", range(3))
def test_the_stored_series_is_the_fitted_one(seed):
    rng = np.random.default_rng(seed)
    inputs = np.array(
        [rng.exponential(size=900), rng.uniform(0, 360, 900), rng.integers(0, 4, 900)]
    )
    features = design_features(inputs, 3, [], "rich")
    assert features.periodic == features.axes[1:2]
    x = features(inputs)[0]
    ranges = {k: (float(x[k].min()), float(x[k].max())) for k in features.axes}
    factors = [Jump.at(0, 0.3, x[0]), Jump.at(0, -0.5, x[0])._replace(width=0.2)]
    for k, ends in ranges.items():
        factors += smooth_factors(k, unit_range(x[k], *ends).astype(float), k in features.periodic)
    assert len(factors) == 2 + 16 + 17 + 3
    u = unit_range(x[features.axes[1]], *ranges[features.axes[1]]).astype(float)
    factors += edge_factors(features.axes[1], u)
    factors += [PolarSine(features.axes[1], order) for order in (1, 2, 7)]
    terms = [(), *((n,) for n in range(len(factors)))]
    terms += [tuple(rng.choice(len(factors), 2 + n % 3).tolist()) for n in range(20)]
    series = Series(ranges, factors, terms, rng.normal(size=(2, len(terms))))
    extended, parts = series.stored(features)
    stored = [part(run(extended.steps, inputs))[0] for part in parts]
    np.testing.assert_allclose(stored, series.scores(x), atol=2e-3, rtol=1e-3)


def test_the_prior_learns_a_symmetry_that_reflects_a_cosine_and_turns_an_angle():
    """The samples show which terms of low order exist, and the prior predicts the higher ones."""
    factors = smooth_factors(0, np.linspace(-1, 1, 99), False)[:6]
    factors += [Harmonic(1, order, "cos") for order in range(1, 7)]
    prior, orders = SeriesPrior(factors, 2), range(1, 5)
    terms = [(), *((k - 1, 5 + m) for k in orders for m in orders)]
    sizes = np.array([0, *(0.1 * ((k + m) % 2 == 0) / (k * m) for k in orders for m in orders)])
    variances, names = prior.variances(terms)
    for _ in range(5):
        variances = variances.fitted(1e6 * np.eye(len(terms)), 1e6 * sizes)[0]
    prior.learn(variances, names)
    ranked = prior.likeliest(range(12), 100, 1e-30)
    # Orders (6, 6) are allowed. Without the symmetry, (5, 6) and (6, 5) would come before them.
    assert ranked.index((5, 11)) < min(ranked.index((4, 11)), ranked.index((5, 10)))


def test_the_effects_maximise_the_evidence():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(200, 9))
    curvature, target = design.T @ design, design.T @ (rng.normal(size=200) + design[:, 2] / 2)
    loadings = rng.normal(size=(8, 3))
    best = Variances(np.full(8, -4.0), loadings, np.ones(8), np.zeros(3), np.zeros(8))
    for _ in range(25):
        best = best.fitted(curvature, target)[0]

    def log_evidence(v):
        prior = np.diag(np.r_[4.0, np.exp(v.start + loadings @ v.shared + v.own)])
        covariance = curvature + curvature @ prior @ curvature
        chi2 = target @ np.linalg.solve(covariance, target) + np.linalg.slogdet(covariance)[1]
        return -(chi2 + v.shared @ v.shared + v.own @ v.own) / 2

    for step in 0.03 * rng.normal(size=(20, 11)):
        moved = replace(best, shared=best.shared + step[:3], own=best.own + step[3:])
        assert log_evidence(moved) < log_evidence(best)


def table(x, y):
    return np.random.default_rng(0).uniform(0.2, 0.9, (8, 5))[
        (8 * x).astype(int), (5 * y).astype(int)
    ]


def dead_sector_beside_a_crack(x, y):
    sector = (x < 0.3) & (y > 0.4) & (y < 0.6)
    return (0.5 + 0.4 * x) * (1 - 0.5 * (np.abs(x - 0.2) < 0.03)) * (1 - 0.6 * sector)


@pytest.mark.parametrize(
    ("truth", "numbers", "edges"), [(table, 40, 11), (dead_sector_beside_a_crack, 15, 5)]
)
def test_jumps_are_fitted_nearly_as_well_as_with_their_form_known(truth, numbers, edges):
    """A fitted number costs a χ² of 1 against the truth, and an edge 3. Allow twice the sum."""
    rng = np.random.default_rng(1)
    events, probes = ({"x": rng.random(n), "y": rng.random(n)} for n in (30_000, 20_000))
    model = eff.fit(events, passed=rng.random(30_000) < truth(**events), variables=["x", "y"])
    true = truth(**probes)
    chi2 = 30_000 * np.mean((model(probes).eff - true) ** 2 / (true * (1 - true)))
    assert chi2 < 2 * (numbers + 3 * edges)


@pytest.mark.parametrize(
    "classes", [[(0,), (1, 2), (3,)], [(0, 2), (1, 3)], [(0, 1, 2, 3)], [(0, 1, 3), (2,), (4,)]]
)
def test_boost_features_are_means_over_directions_in_any_frame(classes):
    masses = {i: 0.1 + 0.1 * k for k, group in enumerate(classes) for i in group}
    p = kinematics.phase_space(3.0, [masses[i] for i in sorted(masses)], 50)

    def features(p):
        recipe = Recipe(p.reshape(50, -1).T)
        return np.array(
            [recipe.values[r] for r in boost_features(RestFrame(recipe, 0, len(masses)), classes)]
        )

    directions = Rotation.random(20_000, rng=0).apply([0, 0, 1]).T
    z = (p[..., :1] + p[..., 1:] @ directions) / 3.0
    means = [x.mean(axis=1) for x in (z.min(axis=1), z.max(axis=1), z.min(axis=1) * z.max(axis=1))]
    # With 38 directions, a mean that scatters by about its own size is good to a few per cent.
    assert np.sqrt(np.mean((features(p)[:3] - np.log(means)) ** 2)) < 0.04
    order = np.arange(len(masses))
    group = max(classes, key=len)
    order[[group[0], group[-1]]] = group[-1], group[0]
    moved = kinematics.from_rest_frame(p[:, order], np.array([5.0, 0.0, 4.0, 0.0]))
    np.testing.assert_allclose(features(moved), features(p), atol=1e-6)


def test_the_error_is_larger_where_more_weights_cancel():
    """Each half has the trials 1 and −1. Its mean score has the variance 4 Σw² / (Σw)²."""
    rng, side = np.random.default_rng(0), np.tile([-1.0, 1.0], 4000)
    weights = np.where(rng.random(8000) < np.where(side > 0, 0.35, 0.05), -1.0, 1.0)
    problem = Problem(
        side[None].astype("f4"), (0,), np.zeros(1, int), weights * rng.integers(0, 2, 8000),
        weights, 0.0, np.arange(8000) % 3, unsigned_trials=np.full(8000, weights.mean()),
    )  # fmt: skip
    units = Layer(weights=np.full((4, 1), 20.0), bias=np.zeros(4), activation="tanh")
    basis = Basis(units, np.ones(5))
    shifts = covariance_of(problem, np.zeros(8000), basis, 2.0).shifts
    errors = np.linalg.norm(basis(np.float32([[-1, 1]])).T @ shifts, axis=1)
    expected = [2 * np.sqrt(4000) / weights[side == s].sum() for s in (-1, 1)]
    np.testing.assert_allclose(errors, expected, rtol=0.25)
