import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepeff.eff.checks.results import Examples
from hepeff.plot.smoothing import Cells, project


def examples_of(columns, weight, eff):
    shifts, nothing = 0.1 * eff[:, None], {name: np.empty(0) for name in columns}
    return Examples(columns, weight, eff, shifts, nothing, 1.0, False, False)


def cells(name, count):
    return Cells(name, np.linspace(0, 1, count + 1), None)


@given(st.integers(1, 300), st.integers(0, 2**32), st.booleans(), st.sampled_from(["x", "xy"]))
def test_a_projection_stays_among_the_values_for_any_few_events(size, seed, is_signed, names):
    rng = np.random.default_rng(seed)
    x, y, eff = rng.random((3, size))
    weight = rng.normal(1, 1, size) if is_signed else rng.exponential(1, size)
    examples = examples_of({"x": x**8, "y": y}, weight, eff)
    found = project(examples, [cells(name, 10) for name in names]).eff
    assert found.shape == (10,) * len(names)
    assert np.all(np.isnan(found) | ((eff.min() <= found) & (found <= eff.max())))


def test_a_step_stays_sharp_and_a_common_shift_gives_the_band():
    x = np.random.default_rng(0).random(20_000)
    found = project(
        examples_of({"x": x}, np.ones(len(x)), 0.2 + 0.6 * (x > 0.5)), [cells("x", 100)]
    )
    assert found.eff[:48] == pytest.approx(0.2, abs=0.005)
    assert found.eff[52:] == pytest.approx(0.8, abs=0.005)
    assert found.error[52:] == pytest.approx(0.08, abs=0.001)


def test_negative_weights_subtract_their_events():
    """Half of the positive events have ε = 0.2, and as many negative ones take those away."""
    rng = np.random.default_rng(1)
    weight, eff = np.tile([[1, 1, -1], [0.8, 0.2, 0.2]], 20_000)
    found = project(examples_of({"x": rng.random(len(eff))}, weight, eff), [cells("x", 50)])
    assert found.eff == pytest.approx(0.8, abs=0.05)
