import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepeff import eff, kinematics
from hepeff.eff.learn.counts import as_effective_counts
from hepeff.eff.learn.flat_decays import agreement, quasi_random_decays


def tag_and_probe(seed, size=4000):
    rng = np.random.default_rng(seed)
    x = rng.random((2, size))
    return x, rng.random(size) < 0.95 / (1 + np.exp((0.6 - x[0]) / 0.05))


@given(st.integers(0, 100), st.floats(1e-6, 1e6), st.floats(0.5, 1.5))
def test_plain_counts_and_a_constant_scale_factor_are_binomial(seed, scale, factor):
    x, passed = tag_and_probe(seed, 300)
    counts = as_effective_counts(x.astype("f4"), np.full(300, scale), scale * factor * passed)
    np.testing.assert_allclose(counts.successes, passed)
    np.testing.assert_allclose(counts.trials, 1)
    assert counts.ceiling == pytest.approx(factor)


@given(st.integers(0, 100), st.booleans())
def test_counts_have_the_variance_that_the_likelihood_takes_them_to_have(seed, subset):
    """Σ (s − nρ)² = Σ nρ(1 − ρ) for signed weights; 15% is five times the noise of that sum."""
    rng = np.random.default_rng(seed)
    x, chosen = rng.random((1, 4000), "f4"), rng.random(4000) < 0.4
    weights = rng.normal(1.0, 1.0, 4000) * 10.0 ** np.floor(3 * x[0])
    counts = as_effective_counts(x, weights * (subset | ~chosen), weights * chosen)
    rate = 1 / (1 + np.exp(-counts.offset))
    observed = np.sum((counts.successes - counts.trials * rate) ** 2)
    assert observed == pytest.approx(np.sum(counts.trials * rate * (1 - rate)), rel=0.15)


def test_weights_that_depend_on_the_variables_alone_change_nothing_at_a_point():
    x, passed = tag_and_probe(0)
    options = {"passed": passed, "variables": ("x", "y")}
    points = {"x": np.linspace(0.55, 0.95, 9), "y": np.full(9, 0.5)}
    plain, weighted = (
        eff.fit({"x": x[0], "y": x[1]}, original_weight=weights, **options)(points)
        for weights in (None, 10 ** (-9 * x[0]))
    )
    assert np.all(np.abs(weighted.eff - plain.eff) < 0.5 * plain.eff_err)
    np.testing.assert_allclose(weighted.eff_err, plain.eff_err, rtol=0.35)


@pytest.mark.parametrize("masses", [(0.5, 0.14, 0.14), (0.5, 0.14, 0.14, 0.0), (0.1,) * 5])
def test_quasi_random_decays_fill_phase_space_and_a_resonance_does_not(masses):
    def energies_and_masses(p):
        p = p.transpose(0, 2, 1)
        x = np.array([*p[..., 0], *map(kinematics.mass_squared, p + np.roll(p, 1, axis=0))])
        return x.astype("f4")

    decays = kinematics.phase_space(2.0, masses, 20_000, 1).transpose(1, 2, 0)
    twin, weights = quasi_random_decays(decays, 30_000, 0)
    np.testing.assert_allclose(twin.sum(axis=0).T - [2.0, 0, 0, 0], 0, atol=1e-6)
    x, twin = energies_and_masses(decays), energies_and_masses(twin)
    x, twin = ((v - x.mean(axis=1)[:, None]) / x.std(axis=1)[:, None] for v in (x, twin))
    assert agreement(x, twin, weights) > 0.005
    peaked = (np.abs(x[-1]) < 0.3) | (np.arange(20_000) % 5 > 0)
    assert agreement(x[:, peaked], twin, weights) < 1e-4
