"""The parts of the importance sampler, on densities whose integrals are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from hepeff.mem.engine import groups
from hepeff.mem.engine.adaptation import adapt
from hepeff.mem.engine.mixture import Allotment, Mixtures, draw, quantiles
from hepeff.mem.engine.streams import Use, children, uniform
from hepeff.mem.engine.tuning import TUNING

PEAKS = np.array([[0.0, 0.0, 0.0], [1.0, 2.5, 0.0], [0.0, 0.0, -2.2]])


def one_round(mixtures, packs, seed):
    """The weights of a sum of three normalised Gaussians, after which the mixture has adapted."""
    row, place = np.zeros(packs, int), np.arange(packs)
    key = children(np.zeros(1, np.uint64), seed)
    allotment = Allotment(np.array([packs]), np.array([float(packs)]), np.array([0.1]), key)
    t, volume = draw(mixtures, allotment, row, place, 0, quantiles())
    t = np.ascontiguousarray(t.transpose(0, 2, 1).reshape(-1, 3))
    bells = np.exp(-0.5 * ((t[:, None] - PEAKS) ** 2).sum(axis=2) / 0.3**2)
    weight = bells.sum(axis=1) / (2 * np.pi * 0.3**2) ** 1.5 * volume.ravel()
    share, sample = weight / weight.sum(), (np.zeros(len(t), int), t)
    adapt(mixtures, allotment, *sample, share, share * len(t) / 10, np.ones(1), TUNING.adaptation)
    return weight


def test_a_mixture_stays_unbiased_while_it_learns_three_peaks():
    mixtures = Mixtures.defensive(1, np.full(3, 1.3)).with_room(10)
    variances = []
    for seed in range(12):
        weight = one_round(mixtures, 1000, seed)
        assert weight.sum() == pytest.approx(3, abs=4 * np.sqrt((weight**2).sum()))
        variances.append(len(weight) * weight.var() * len(weight) / 9)
    # One Gaussian of the best shape would leave a relative variance of about 8.
    assert variances[0] > 20
    assert variances[-1] < 2


def test_the_numbers_of_neighbouring_keys_are_uniform_and_independent():
    keys = children(np.zeros(40_000, np.uint64), np.arange(40_000))
    one, two = uniform(keys, Use.PACKS), uniform(keys, Use.PICKS)
    for x, y in ((one, two), (one[:-1], one[1:])):
        counts, _, _ = np.histogram2d(x, y, bins=10, range=[[0, 1]] * 2)
        assert ((counts - 400) ** 2 / 400).sum() == pytest.approx(99, abs=4 * np.sqrt(2 * 99))


@settings(max_examples=25, derandomize=True)
@given(st.integers(0, 2**32))
def test_sums_and_resampling_keep_groups_apart(seed):
    rng = np.random.default_rng(seed)
    group, logs = rng.integers(4, size=30), 300 * rng.normal(size=30)
    expected = [logsumexp(np.append(logs[group == n], -np.inf)) for n in range(5)]
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(groups.log_total(group, logs, 5), expected)
    wanted = 7 * groups.shares(group, rng.exponential(size=30), 5)
    taken = groups.systematic(group, wanted, rng.random(5))
    assert np.all(np.abs(taken - wanted) < 1)
    assert set(groups.total(group, taken, 5)) <= {0, 7}
