from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff import eff
from hepeff.eff.export import efficiency_map
from hepeff.errors import InputError

BOX = {"x": (-1, 1), "y": (-1, 1)}
# The efficiency, as a Legendre series.
TRUE = np.array([[0.5, 0.0], [0.15, 0.25]])


def square(size, seed):
    return dict(zip("xy", np.random.default_rng(seed).uniform(-1, 1, (2, size)), strict=True))


@cache
def model(method="auto"):
    events = square(8000, 0)
    chance = np.polynomial.legendre.legval2d(events["x"], events["y"], TRUE)
    passed = np.random.default_rng(1).random(8000) < chance
    orders = (1, 1) if method == "legendre" else None
    return eff.fit(events, passed=passed, variables=list("xy"), method=method, orders=orders)


def basis(events):
    return {"1": 1.0, "x": events["x"], "xy": events["x"] * events["y"]}


def test_integrals_agree_with_the_truth_over_a_box_and_over_events():
    box = eff.integrals(model(), basis, ranges=BOX)
    assert np.all(np.abs(box.values - [2, 0.2, 1 / 9]) < 3 * box.errors)
    # The first is four times a fraction of 8,000 events.
    assert box.error == pytest.approx(4 * np.sqrt(0.24 / 8000), rel=0.2)
    assert box["1"].statistical_error < 0.02 * box.error
    mean = eff.integrals(model(), basis, square(40_000, 2))
    assert np.all(np.abs(mean.values - box.values / 4) < 3 * np.sqrt(mean.statistical.diagonal()))
    line = eff.integrals(model("legendre"), basis, ranges={"x": (0, 1), "y": 1.0})
    assert abs(line.value - 0.7) < 3 * line.error


def test_the_legendre_series_of_a_model():
    box = eff.legendre_series(model(), {"x": 1, "y": 1}, BOX)
    assert box.names == ("c_0_0", "c_0_1", "c_1_0", "c_1_1")
    assert np.all(np.abs(box.coefficients - TRUE).ravel() < 3 * box.errors)
    # A coefficient is (2k + 1) / 2 times an integral, in each variable.
    moments = eff.integrals(model(), basis, ranges=BOX)
    assert box.shifts[:, 3] == pytest.approx(9 / 4 * moments.shifts[:, 2], abs=1e-5)
    events = square(20_000, 3)
    difference = box(events) - model()(events, cross_fit=False).eff
    assert box.misfit == pytest.approx(np.sqrt(np.mean(difference**2)) / 0.5, rel=0.1)


def test_a_series_is_recovered_exactly_from_uneven_events_and_in_other_ranges():
    events, ranges = square(3000, 4), {"y": (-0.5, 0.9), "x": (0, 0.9)}
    events["x"][0] = np.nan
    orders = {"y": 2, "x": 1}
    found = eff.legendre_series(model("legendre"), orders, ranges, events, np.exp(events["y"]))
    box = eff.legendre_series(model("legendre"), orders, ranges)
    assert found.values == pytest.approx(box.values, abs=1e-9)
    assert found.covariance == pytest.approx(box.covariance, abs=1e-12)
    assert found.misfit < 1e-9


def test_errors_are_propagated_through_a_function():
    found = eff.integrals(model(), basis, square(2000, 5))
    matrix = np.array([[1.0, -2, 0], [0, 1e-6, 1e-6]])
    linear = found.propagate(lambda values: matrix @ values, ["a", "b"])
    assert linear.covariance == pytest.approx(matrix @ found.covariance @ matrix.T, rel=1e-6, abs=0)
    assert linear.shifts == pytest.approx(found.shifts @ matrix.T)


def test_a_few_variations_carry_the_errors_of_a_few_results():
    events = square(5000, 6)
    means = eff.average(model(), events, regions=eff.slices("x", [-1, 0, 1]))
    leading = eff.leading_variations(means)
    assert len(leading) == 2
    found = model()(events, variations=True, cross_fit=False)
    shifts = (leading(found) - found.eff[:, None])[events["x"] < 0].mean(axis=0)
    assert np.linalg.norm(shifts) == pytest.approx(means["-1 <= x < 0"].efficiency_error)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 12), st.integers(1, 12), st.floats(0.1, 1), st.integers(0, 99))
def test_leading_variations_keep_their_share_of_every_error(variations, quantities, share, seed):
    rng = np.random.default_rng(seed)
    shifts = rng.normal(size=(variations, quantities)) * rng.choice([0, 1e-9, 1e9], quantities)
    leading = eff.leading_variations(shifts, share=share)
    kept, whole = (np.linalg.norm(x, axis=0) for x in (leading.mixing @ shifts, shifts))
    assert np.all(kept >= (share - 1e-9) * whole)
    assert kept == pytest.approx(leading.shares * whole)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: eff.integrals(m, basis), "either events"),
        (lambda m: eff.integrals(m, basis, ranges={"x": (0, 1)}), "for y too"),
        (lambda m: eff.integrals(m, basis, ranges=BOX | {"X": 1}), "did you mean 'x'"),
        (lambda m: eff.integrals(m, basis, ranges=BOX | {"x": (1, 0)}), "rising"),
        (lambda m: eff.integrals(m, lambda e: {"f": 1j * e["x"]}, ranges=BOX), "complex"),
        (lambda m: eff.integrals(m, lambda e: {"f": np.nan}, ranges=BOX), "'f' is nan"),
        (lambda m: eff.legendre_series(m, {"x": 40}, BOX), "orders from 0 to 32"),
        (lambda m: eff.legendre_series(m, {"x": 1}, {"x": (5, 6)}, square(9, 0)), "no events"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(model("legendre"))


def test_varied_maps_carry_the_error_of_every_bin():
    binned = efficiency_map(model(), {"x": np.linspace(-1, 1, 7)}, square(5000, 7))
    maps = eff.varied_maps(binned)
    shifts = [varied.values() - binned.eff.values() for varied in maps]
    assert len(maps) < 6
    assert np.sum(np.square(shifts), axis=0) == pytest.approx(binned.eff.variances(), rel=0.04)
