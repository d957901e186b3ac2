"""The statistics of closure under general weights, with the true efficiency in place of a model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtri
from scipy.stats import poisson

from hepeff.eff.checks.binning import Axis, fill
from hepeff.eff.checks.comparison import compare, differences
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.runs import chance_of_worst, scan
from hepeff.eff.checks.variance import significance

TOYS = 150


def events(kind, size, rng):
    """x, the weights before and after the selection, and the true efficiency."""
    x = rng.random(size)
    truth = 0.3 + 0.65 * x
    chance, weight, factor = truth, np.ones(size), 1.0
    if kind == "sweights":
        background = rng.random(size) < 0.5
        chance = np.where(background, 0.1, truth)
        weight = rng.normal(np.where(background, 0, 1), np.where(background, 0.6, 0.2))
    elif kind == "slices":
        weight = 1e-3 ** (x // 0.25)
    elif kind == "scale factors":
        factor, truth = rng.normal(0.95, 0.1, size), 0.95 * truth
    return x, weight, weight * factor * (rng.random(size) < chance), truth


def p_values(kind, subset, rng):
    x, original, selected, truth = events(kind, 2000, rng)
    if not subset:
        more, _, selected, theirs = events(kind, 3000, rng)
        x, truth = np.r_[x, more], np.r_[truth, theirs]
        original, selected = np.r_[original, 0 * more], np.r_[0 * original, selected]
    rows = Residuals.of(original, selected, 1 / truth, normalised=not subset, own=False)
    none = Probes(np.arange(1), rows.take(slice(1)), np.zeros((1, 1), np.float32), 1.0, np.ones(1))
    (binned,) = fill(rows, none, {"x": x}, [("", {}, {"x": Axis(np.linspace(0, 1, 13))})])
    found = differences(binned, rows.normalised)
    return compare(found, rows).p_value, chance_of_worst([scan(found, rows)])


@pytest.mark.parametrize("subset", [True, False])
@pytest.mark.parametrize("kind", ["unit", "sweights", "slices", "scale factors"])
def test_p_values_are_uniform(kind, subset):
    rng = np.random.default_rng(0)
    chi_square, runs = np.transpose([p_values(kind, subset, rng) for _ in range(TOYS)])
    # 3.5 standard deviations, for sixteen tests. The runs' p-value holds in its tail.
    assert np.mean(chi_square) == pytest.approx(0.5, abs=3.5 / np.sqrt(12 * TOYS))
    assert np.mean(runs < 0.2) == pytest.approx(0.2, abs=3.5 * 0.4 / np.sqrt(TOYS))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 60), st.integers(0, 60), st.floats(0.01, 0.999), st.floats(1e-9, 1e9))
def test_equal_weights_give_the_binomial_cumulants(passes, failures, eff, weight):
    size = passes + failures
    total, passed = np.full(size, weight), weight * (np.arange(size) < passes)
    rows = Residuals(
        total, passed, np.full(size, 1 / eff), 1.0, 1.0, True, False, False, False, 0.0
    )
    sums, odds = rows.sums(), 1 / eff - 1
    assert sums.variance / weight**2 == pytest.approx(size * odds)
    assert sums.third_cumulant / weight**3 == pytest.approx(size * odds * (odds - 1), abs=1e-6)


@pytest.mark.parametrize(("count", "mean"), [(0, 6), (2, 10), (9, 2), (25, 10), (1100, 1000)])
def test_significance_follows_the_poisson_tail(count, mean):
    exact = ndtri(poisson.cdf(count, mean) - poisson.pmf(count, mean) / 2)
    assert significance(count - mean, mean, mean) == pytest.approx(exact, rel=0.12)
    assert significance(mean - count, mean, -mean) == pytest.approx(-exact, rel=0.12)
