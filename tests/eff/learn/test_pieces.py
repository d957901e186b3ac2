from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepeff import eff, kinematics
from hepeff.eff.folds import assign_folds
from hepeff.eff.learn.boosting import boost
from hepeff.eff.learn.decay_features import RestFrame, decay_families
from hepeff.eff.learn.dense import Dense
from hepeff.eff.learn.flat_density import is_flat, quasi_random_twin
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tiles import tiles_of
from hepeff.eff.recipe import Recipe
from hepeff.eff.table import Sample, build_table


def problem_of(x, rate, rng):
    size = x.shape[1]
    registers, successes = tuple(range(len(x))), (rng.random(size) < rate) * 1.0
    families, fold = np.array(registers), np.arange(size) % 3
    return Problem(x.astype("f4"), registers, families, successes, np.ones(size), 0.2, fold)


LAYERS = st.integers(1, 7)


@given(
    st.lists(LAYERS, min_size=1, max_size=3), st.integers(1, 5), st.integers(1, 300), st.booleans()
)
def test_the_kernel_agrees_with_the_stored_network(layers, features, size, signed):
    rng = np.random.default_rng(size)
    problem = replace(
        problem_of(rng.normal(size=(features, size)), 0.5, rng), noise=0.1 if signed else 1e-5
    )
    net = Dense(problem, tuple(layers))
    theta, step = rng.normal(size=(2, net.size)) * [[0.3], [1e-6]]
    tiles = tiles_of(problem, np.arange(size))
    low, score, high = (
        problem.score(net.stored(theta + sign * step, problem.registers)) for sign in (-1, 0, 1)
    )
    loss, gradient = net.loss_and_gradient(theta, tiles)
    first, second = problem.derivatives(score)
    slope = (high - low) / 2
    assert loss == pytest.approx(problem.losses(score).sum(), rel=1e-4, abs=1e-4)
    assert gradient @ step == pytest.approx(first @ slope, rel=1e-3, abs=1e-4 * np.abs(slope).sum())
    upper = np.triu(net.curvature(theta, tiles))
    assert step @ (upper + np.triu(upper, 1).T) @ step == pytest.approx(second @ slope**2, rel=1e-2)


def test_trees_find_a_step_between_whole_numbers():
    rng = np.random.default_rng(0)
    x = np.array([rng.integers(0, 5, 9000) * 0.1, rng.normal(size=9000)])
    problem = problem_of(x, np.where(x[0] > 0.25, 0.8, 0.3), rng)
    trees = boost(problem, [0, 1])
    odds = np.mean([part(np.array([[0.2, 0.3], [0.0, 0.0]]))[0] for part in trees], axis=0) + 0.2
    np.testing.assert_allclose(1 / (1 + np.exp(-odds)), [0.3, 0.8], atol=0.03)


@given(st.lists(st.integers(0, 30), min_size=10, max_size=100), st.integers(0, 5))
def test_an_event_never_lies_in_two_folds(events, seed):
    rows = np.arange(len(events))
    original = Sample("original", {"x": np.sqrt(rows)}, None, np.column_stack([0 * rows, events]))
    table = build_table(original, Sample("selected", None, None, None), rows >= 0, ["x"], [])
    fold = assign_folds(table.ids, 5, seed)
    assert len(set(zip(events, fold, strict=True))) == len(set(events))


@pytest.mark.parametrize(
    "classes", [[(0,), (1, 2), (3,)], [(0, 2), (1, 3)], [(0, 1, 3), (2,), (4,)], [(0, 1), (2,)]]
)
def test_decay_features_are_symmetric_as_declared(classes):
    masses = {i: 0.1 + 0.1 * k for k, group in enumerate(classes) for i in group}
    p = kinematics.phase_space(3.0, [masses[i] for i in sorted(masses)], 50)

    def features(p):
        recipe = Recipe(p.reshape(50, -1).T)
        families = decay_families(RestFrame(recipe, 0, len(masses)), classes)
        return np.array([recipe.values[register] for family in families for register in family])

    for group in classes:
        order = np.arange(len(masses))
        order[[group[0], group[-1]]] = group[-1], group[0]
        np.testing.assert_allclose(features(p[:, order]), features(p), atol=1e-9)
    mirrored = features(p * [1, -1, 1, 1])
    assert np.allclose(mirrored, features(p)) == (len(masses) == 3)


def test_only_a_flat_sample_is_replaced_and_its_slope_is_kept():
    rng = np.random.default_rng(0)
    x = rng.random((3, 30_000))
    assert is_flat(x)
    for keep in (
        x[0] > 0.1 * rng.random(30_000),
        (x - 0.5).prod(axis=0) + 0.3 > 0.3 * rng.random(30_000),
    ):
        assert not is_flat(x[:, keep])
    x[0] **= 0.96
    twin, weights = quasi_random_twin(x, 16_384, seed=0)
    assert x[0].mean() > 0.51
    np.testing.assert_allclose(np.average(twin, 1, weights), [x[0].mean(), 0.5, 0.5], atol=1.5e-3)


def test_intervals_of_a_corrected_yield_cover(toy):
    """Yields in quadrants over repeated fits: the spread of the pulls is one."""
    data = toy.samples(1, seed=77, selected_from=20_000)[1]
    quadrant = 2 * (data["x"] > 0.1) + (data["y"] > 0)
    pulls = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        events = toy.draw(4000, rng)
        passed = rng.random(4000) < toy.efficiency(events)
        prediction = eff.fit(events, passed=passed, variables=toy.variables)(data, variations=True)
        for region in (quadrant == k for k in range(4)):
            value, error = prediction.total(region)
            pulls.append((value - np.sum(region / toy.efficiency(data))) / error)
    assert 0.7 < np.sqrt(np.mean(np.square(pulls))) < 1.35
