import numpy as np
import pytest

from hepeff.errors import InputError
from hepeff.mem.analysis.likelihood import likelihood_scan

GRID = np.linspace(0.85, 1.15, 7)


def toy(rng, count=400):
    """Lifetimes of mean 1 that are seen only above 1, so that the normalisation matters."""
    times = 1 + rng.exponential(1, count)
    return times, -times / GRID[:, None] - np.log(GRID[:, None]), np.exp(-1 / GRID)


def test_estimate_and_error_are_the_analytic_ones():
    times, logp, visible = toy(np.random.default_rng(0), 2000)
    result = likelihood_scan(GRID[::-1], logp[::-1], visible[::-1])
    assert result.best == pytest.approx(times.mean() - 1, abs=0.003)
    assert result.error == pytest.approx(times.std() / np.sqrt(2000), rel=0.06)
    assert not likelihood_scan(GRID, logp, np.ones(7)).is_valid


def test_error_covers_with_weights_and_integration_noise():
    rng = np.random.default_rng(1)
    pulls = []
    for _ in range(200):
        _, logp, visible = toy(rng, 1500)
        noisy = logp + rng.normal(0, 0.03, logp.shape)
        result = likelihood_scan(GRID, noisy, visible, weights=rng.uniform(-1, 9, 1500))
        pulls.append((result.best - 1) / result.error)
    assert abs(np.mean(pulls)) < 0.25
    assert np.std(pulls) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("missing", [-np.inf, -999])
def test_an_event_needs_a_weight_at_every_point(missing):
    _, logp, visible = toy(np.random.default_rng(2))
    clean = likelihood_scan(GRID, logp[:, 1:], visible)
    logp[3, 0] = missing
    result = likelihood_scan(GRID, logp, visible)
    assert (result.best, result.events_left_out) == (clean.best, 1)


def test_two_values_are_too_few():
    with pytest.raises(InputError, match="three or more"):
        likelihood_scan([1, 2], np.zeros((2, 5)), [1, 1])
