"""Samples as they really come, each with its right result."""

import pickle

import awkward as ak
import numpy as np
import pytest

from hepeff import eff
from hepeff.eff.table import Sample, build_table
from hepeff.errors import InputError

XY = {"variables": ("x", "y")}


def signed(events, rng, size, level):
    """Add a background to the events, and subtract it again with a sideband of weight −1."""
    background = {
        "x": rng.normal(0.4, 0.2, 2 * size).clip(-1, 1),
        "y": rng.uniform(-1, 1, 2 * size),
    }
    weights = np.r_[np.ones(len(events["x"]) + size), -np.ones(size)] * level
    return {name: np.r_[events[name], background[name]] for name in events}, weights


def test_a_flat_ten_percent_is_found_whole_or_in_pieces(toy):
    rng = np.random.default_rng(0)
    events = toy.draw(20_000, rng)
    model = eff.fit(events, passed=rng.random(20_000) < 0.1, **XY)
    whole = model(events)
    assert model.absolute
    assert np.all(np.abs(whole.eff - 0.1) < 4 * whole.eff_err)
    assert np.median(whole.eff_err) < 0.006
    pieces = [model(toy.take(events, slice(*ends))) for ends in ((0, 1), (1, 778), (778, None))]
    for name in ("eff", "eff_err"):
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        np.testing.assert_array_equal(joined, getattr(whole, name))


def test_a_generated_count_makes_it_absolute(toy):
    model = eff.fit(*toy.samples(4000, selected_from=9000), generated=9000, **XY)
    prediction = model(toy.probes())
    pulls = (prediction.eff - toy.efficiency(toy.probes())) / prediction.eff_err
    assert model.absolute
    assert prediction.eff.mean() == pytest.approx(toy.efficiency(toy.probes()).mean(), rel=0.025)
    assert np.sqrt(np.mean(pulls**2)) < 1.7


def test_the_scale_of_the_weights_does_not_matter(toy):
    original, selected = toy.samples(3000)
    rng = np.random.default_rng(1)
    a, b = rng.uniform(0.5, 1.5, 3000), rng.uniform(0.5, 1.5, len(selected["x"]))
    first, second = (
        eff.fit(original, selected, original_weight=a * i, selected_weight=b * j, **XY)(
            toy.probes()
        )
        for i, j in ((1, 1), (1e-6, 100))
    )
    np.testing.assert_allclose(first.eff, second.eff, rtol=1e-4)
    np.testing.assert_allclose(first.eff_err, second.eff_err, rtol=1e-3)


def test_negative_weights_give_no_bias_and_wider_errors(toy):
    original, selected = toy.samples(8000)
    mixed, weights = signed(selected, np.random.default_rng(2), len(selected["x"]) // 3, 1.0)
    assert np.mean(weights < 0) == pytest.approx(0.2, abs=0.01)
    model = eff.fit(original, mixed, selected_weight=weights, **XY)
    error, pull = toy.errors(model)
    assert error < 0.1
    assert pull < 1.6
    under_background = {"x": [0.4] * 3, "y": [-0.5, 0, 0.5]}
    assert model(under_background).eff_err.mean() > toy.model()(under_background).eff_err.mean()


@pytest.mark.parametrize("sample", ["original", "selected", "both"])
@pytest.mark.parametrize("negative", [0.5, 0.8])
def test_a_corner_whose_sum_is_not_positive_is_flagged(toy, sample, negative):
    rng = np.random.default_rng(3)
    samples = dict(zip(("original", "selected"), toy.samples(6000), strict=True))
    weights = {}
    for name, events in samples.items():
        flipped = (
            (events["x"] > 0.6) & (events["y"] > 0.6) & (rng.random(len(events["x"])) < negative)
        )
        weights[f"{name}_weight"] = np.where(flipped & (sample in (name, "both")), -1.0, 1.0)
    model = eff.fit(**samples, **weights, **XY)
    assert model({"x": [0.85, 0.0], "y": [0.85, 0.0]}).status.astype(bool).tolist() == [True, False]
    assert np.isfinite(model(toy.probes()).weight).all()


def test_a_dead_region_is_found_and_reported(toy):
    def cut(events):
        return toy.efficiency(events) * (events["x"] < 0.9)

    original, selected = toy.samples(8000, efficiency=cut)
    model = eff.fit(original, selected, **XY)
    prediction = model({"x": [0.89, 0.91, 0.99], "y": [0.0] * 3})
    assert prediction.status.tolist() == [eff.Status.GOOD, eff.Status.TOO_LOW, eff.Status.TOO_LOW]
    last = pytest.approx(0.6835 / cut(original).mean(), abs=3 * prediction.eff_err[0])
    assert prediction.eff.tolist() == [last, 0, 0]
    assert model(original, cross_fit=False).eff.mean() == pytest.approx(1, abs=1e-3)
    result = eff.closure(model, original, selected)
    assert result.unrecoverable == pytest.approx(np.mean(original["x"] > 0.9), abs=2e-3)
    assert "No weight can recover" in result.verdict


def test_points_outside_and_bad_values_get_a_status_and_spare_their_neighbours(toy):
    x = np.array([0.1, 1.2, -999.0, np.nan, np.inf, 1e300, 0.1])
    prediction = toy.model()({"x": x, "y": np.zeros(7)}, variations=True)
    assert prediction.status.tolist() == [0, eff.Status.OUTSIDE, *[eff.Status.BAD_VALUE] * 4, 0]
    assert prediction.eff_err[1] >= prediction.eff[1]
    assert np.isnan(prediction.eff[2:6]).all()
    assert not prediction.weight[1:6].any()
    assert prediction.eff[0] == prediction.eff[6] == toy.model()({"x": 0.1, "y": 0.0}).eff[0]
    missing = toy.model()(ak.Array([{"x": None, "y": 0.0}, {"x": 0.1, "y": 0.0}]))
    assert missing.status.tolist() == [eff.Status.BAD_VALUE, 0]


def test_an_empty_corner_of_the_box_is_outside(toy):
    events = toy.draw(3000, np.random.default_rng(0))
    events = toy.take(events, events["x"] + events["y"] < 0.2)
    model = eff.fit(events, passed=np.arange(len(events["x"])) % 2, method="paper", **XY)
    assert model({"x": [0.8, 0.8], "y": [0.8, -0.8]}).status.tolist() == [eff.Status.OUTSIDE, 0]


@pytest.mark.parametrize(("original", "pool"), [(40_000, 2000), (1000, 60_000)])
def test_very_unequal_samples_have_honest_errors(toy, original, pool):
    error, pull = toy.errors(eff.fit(*toy.samples(original, selected_from=pool), **XY))
    assert error < 0.13
    assert 0.4 < pull < 1.7


@pytest.mark.parametrize("column", ["x", "weight"])
@pytest.mark.parametrize(
    ("value", "cure"),
    [(np.nan, "abs(c) < 1e+25"), (-np.inf, "abs(c) < 1e+25"), (-999, "c != -999")],
)
def test_a_bad_value_is_named_with_its_cure(toy, column, value, cure):
    original, selected = toy.samples(200)
    weight = np.ones(len(selected["x"]))
    (weight if column == "weight" else selected["x"])[17] = value
    with pytest.raises(eff.BadValueError, match=f"{column} is .* row 17 of the selected") as caught:
        eff.fit(original, selected, selected_weight=weight, **XY)
    assert pickle.loads(pickle.dumps(caught.value)).cure.format("c") == cure


def test_a_constant_or_repeated_variable_changes_nothing(toy):
    def extended(events):
        return events | {"again": 1000 * events["y"], "three": np.full(len(events["x"]), 3.0)}

    model = eff.fit(*map(extended, toy.samples(8000)), variables=["x", "y", "x", "again", "three"])
    np.testing.assert_allclose(model(extended(toy.probes())).eff, toy.model()(toy.probes()).eff)


@pytest.mark.parametrize("method", eff.METHODS[:3])
def test_a_fit_whose_only_variable_is_constant_gives_the_mean(method):
    model = eff.fit({"x": np.ones(400)}, passed=np.arange(400) < 100, variables="x", method=method)
    prediction = model({"x": [1.0]})
    assert prediction.eff == pytest.approx(0.25, abs=0.01)
    assert prediction.eff_err == pytest.approx(np.sqrt(0.25 * 0.75 / 400), rel=0.2)


@pytest.mark.parametrize("keep", [lambda x: x < 3, lambda x: x > 3000])
def test_a_cut_that_moves_a_spectrum_far_is_not_taken_for_another_unit(keep):
    chi2, more = np.random.default_rng(0).lognormal(4.5, 2.0, (2, 4000))
    samples = [Sample("any", {"x": x}, None, None) for x in (chi2, more[keep(more)])]
    assert len(build_table(*samples, None, ["x"], [])) > 4000


def test_samples_in_different_units_or_ranges_are_refused(toy):
    original, selected = toy.samples(500)
    with pytest.raises(InputError, match=r"x is typically .* MeV"):
        eff.fit(original, selected | {"x": 1000 * selected["x"]}, **XY)
    with pytest.raises(InputError, match="outside the original sample's range of y"):
        eff.fit(original, selected | {"y": selected["y"] + 1}, **XY)


def test_a_subset_in_its_own_table_is_recognised(toy):
    rng = np.random.default_rng(4)
    events = toy.draw(5000, rng)
    passed = rng.random(5000) < toy.efficiency(events)
    subset = toy.take(events, rng.permutation(np.flatnonzero(passed)))
    apart = eff.fit(events, subset, selected_weight=np.full(passed.sum(), 7.0), **XY)
    marked = eff.fit(events, passed=passed, **XY)
    assert apart.training.subset
    assert not apart.absolute
    relative, absolute = apart(toy.probes()).eff, marked(toy.probes()).eff
    np.testing.assert_allclose(relative * passed.mean(), absolute, rtol=2e-3)


def test_repeated_candidates_are_not_taken_for_more_events(toy):
    samples = toy.samples(8000)
    tripled = [{name: np.repeat(values, 3) for name, values in s.items()} for s in samples]
    once, thrice = toy.model()(toy.probes()), eff.fit(*tripled, **XY)(toy.probes())
    np.testing.assert_allclose(thrice.eff_err, once.eff_err, rtol=0.05)


def test_counts_are_not_taken_for_repeated_events():
    rng = np.random.default_rng(5)
    jets = rng.poisson(1.0, 6000).clip(0, 3)
    model = eff.fit(
        {"jets": jets}, passed=rng.random(6000) < 0.2 + 0.3 * (jets % 2), variables=["jets"]
    )
    np.testing.assert_allclose(model({"jets": [0, 1, 2, 3]}).eff, [0.2, 0.5, 0.2, 0.5], atol=0.05)


@pytest.mark.parametrize("method", eff.METHODS)
@pytest.mark.parametrize("passing", [98, 100])
def test_nearly_all_of_a_hundred_pass(toy, passing, method):
    events = toy.draw(100, np.random.default_rng(6))
    model = eff.fit(events, passed=np.arange(100) < passing, method=method, **XY)
    prediction = model(events, variations=True)
    assert prediction.eff.min() > 0.9
    assert prediction.interval.min() > 0.75
    assert prediction.interval.max() <= 1
    assert prediction.variations.max() <= 1
    assert method == "legendre" or np.all(prediction.eff + prediction.eff_err <= 1)
    assert np.all(prediction.interval[0] < 0.995)
