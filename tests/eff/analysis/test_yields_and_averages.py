import json
from functools import cache

import awkward as ak
import numpy as np
import pytest
from scipy.stats import binomtest

from hepeff import eff
from hepeff.errors import InputError


def truth(events):
    return 0.5 + 0.25 * events["x"] * events["y"] + 0.15 * events["x"]


def square(size, rng):
    return dict(zip("xy", rng.uniform(-1, 1, (2, size)), strict=True))


@cache
def absolute(seed=0):
    """The truth is a Legendre series, so this model has a statistical error alone."""
    rng = np.random.default_rng([seed, 1])
    events = square(4000, rng)
    passed = rng.random(4000) < truth(events)
    return eff.fit(events, passed=passed, variables=list("xy"), method="legendre", orders=(1, 1))


def test_a_yield_and_its_covariance_in_overlapping_regions(toy):
    rng = np.random.default_rng(0)
    events, w = toy.draw(20_000, rng), rng.normal(1, 1, 20_000)
    regions = {"right": events["x"] > 0, **eff.slices("y", [-1, 0, 1])}
    found = eff.corrected_yield(toy.model(), events, w, regions=regions)
    each = toy.model()(events, variations=True)
    masks = np.array([np.ones(20_000), events["x"] > 0, events["y"] < 0, events["y"] >= 0])
    terms = masks * w * each.weight
    assert found.values == pytest.approx(terms.sum(axis=1))
    assert found.statistical == pytest.approx(terms @ terms.T)
    assert found["right"].efficiency_error == pytest.approx(each.total(w * masks[1])[1])
    total = found.propagate(lambda n: n[2] + n[3])
    assert (total.value, total.error) == pytest.approx((found.value, found.error))
    assert json.loads(json.dumps(found.summary(), allow_nan=False))["value"] == found.value


def test_events_without_a_weight_are_counted_and_widen_the_error():
    events = {"x": np.array([0.0, 0.0, np.nan, 3.0]), "y": np.zeros(4)}
    found = eff.corrected_yield(absolute(), events, [1, 1, 2, 5])
    assert found.value == pytest.approx(2 / 0.5, rel=0.05)
    assert found.counts[eff.Status.OUTSIDE] == (1, 5.0)
    assert found["all"].unmeasured_error == pytest.approx(2 / 0.5 + 5 / 0.65, rel=0.05)
    assert "Status 1: 1 of 4 events with a bad value" in repr(found)

    mean = eff.average(absolute(), events, [1, 1, 2, 2])
    assert mean.value == pytest.approx((0.5 + 0.65) / 2, rel=0.05)
    assert mean["all"].unmeasured_error == pytest.approx(np.hypot(0.65 / 2, 0.575 / 3), rel=0.05)


def test_a_veto_lowers_an_average():
    rng = np.random.default_rng(0)
    events = square(4000, rng)
    passed = (rng.random(4000) < 0.8) & (events["x"] < 0.5)
    model = eff.fit(events, passed=passed, variables=["x"])
    found = eff.average(model, square(50_000, rng))
    assert abs(found.value - 0.6) < 3 * found.error < 0.04


def test_pulls_of_averages_and_of_their_ratios():
    """Under the weight 1 + x the mean is 0.55, and without it 0.5."""
    pulls, toys = [], 50
    for seed in range(toys):
        model, events = absolute(seed), square(1500, np.random.default_rng(seed))
        tilted = eff.Mode(model, events, 1 + events["x"])
        other = square(1000, np.random.default_rng(500 + seed))
        results = [
            (eff.average(*tilted[:3]), 0.55),
            (eff.average_ratio(tilted, eff.Mode(model, events)), 1.1),
            (eff.average_ratio(tilted, eff.Mode(model, other)), 1.1),
            (eff.average_ratio(tilted, eff.Mode(absolute((seed + 1) % toys), events)), 1.1),
        ]
        pulls.append([(found.value - true) / found.error for found, true in results])
    # Three standard deviations of a mean, and of a width, of so many pulls.
    assert np.abs(np.mean(pulls, axis=0)).max() < 3 / np.sqrt(toys)
    assert np.std(pulls, axis=0) == pytest.approx(1, abs=3 / np.sqrt(2 * toys))


def test_all_errors_cancel_in_the_ratio_of_a_mean_to_itself():
    events = square(500, np.random.default_rng(0))
    mode = eff.Mode(absolute(), events, regions={"left": events["x"] < 0})
    same = eff.average_ratio(mode, mode)
    assert same.values == pytest.approx(1)
    assert same.errors == pytest.approx(0, abs=1e-12)
    to_all = eff.average_ratio(mode, mode._replace(regions=None))["left"]
    assert abs(to_all.value - 0.425 / 0.5) < 3 * to_all.error


@pytest.mark.parametrize(("passes", "size"), [(0, 20), (7, 20), (98, 100), (20, 20)])
def test_a_counted_efficiency_has_the_exact_interval(passes, size):
    exact = binomtest(passes, size).proportion_ci(0.682689492)
    weighted = eff.cut_efficiency(np.arange(size) < passes, 1e-3)
    for found in (weighted, eff.cut_efficiency_of_counts(passes, size)):
        assert found.value == pytest.approx(passes / size)
        assert found.interval[:, 0] == pytest.approx(exact, abs=1e-8)
        binomial = np.sqrt(passes * (size - passes) / size**3)
        assert found.error == pytest.approx(binomial or exact.high - exact.low)


def test_a_counted_efficiency_with_weights_that_know_about_passing():
    rng = np.random.default_rng(0)
    passed = rng.random((400, 500)) < 0.3
    weights = rng.normal(np.where(passed, 2, 1), np.where(passed, 3, 1))
    found = [eff.cut_efficiency(*toy) for toy in zip(passed, weights, strict=True)]
    pulls = [(each.value - 0.6 / 1.3) / each.error for each in found]
    assert np.std(pulls) == pytest.approx(1, abs=3 / np.sqrt(800))


def test_what_cannot_be_summed_is_refused(toy):
    model, events = absolute(), square(50, np.random.default_rng(0))
    relative = eff.Mode(toy.model(), events)
    for call, message in [
        (lambda: eff.average(model, events, np.ones(3)), "3 values for 50 events"),
        (lambda: eff.average(model, events, np.r_[np.nan, np.ones(49)]), "weight is nan in row 0"),
        (lambda: eff.average(model, events, regions={"none": events["x"] > 5}), "'none' add up"),
        (lambda: eff.average(model, events, regions={"x": events["x"]}), "true or false"),
        (lambda: eff.corrected_yield(model, {"x": [5e3], "y": [0.0]}), "units"),
        (lambda: eff.average_ratio(relative, eff.Mode(model, events)), "both to be absolute"),
        (lambda: eff.cut_efficiency_of_counts(11, 10), "cannot be accepted"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_product_over_an_events_tracks():
    tracks = {"x": ak.Array([[0.0, 0.0], [], [0.0]]), "y": np.zeros(3)}
    one = eff.average(absolute(), {"x": [0.0], "y": [0.0]})["all"]
    found = eff.average(absolute(), tracks, product=True)["all"]
    assert found.value == pytest.approx((one.value**2 + 1 + one.value) / 3)
    assert found.efficiency_error == pytest.approx((2 * one.value + 1) / 3 * one.error, rel=0.02)
    corrected = eff.corrected_yield(absolute(), tracks, product=True)
    assert corrected.value == pytest.approx(one.value**-2 + 1 + 1 / one.value)


def test_the_objects_of_an_event_fluctuate_together():
    jets = {"x": ak.Array([[0.0, 0.0], [], [0.0, 0.5]]), "y": np.zeros(3)}
    one = absolute()({"x": [0.0], "y": [0.0]}).weight[0]
    found = eff.corrected_yield(absolute(), jets, [3, 5, 1], regions=eff.slices("x", [-1, 0.1]))
    central = found["-1 <= x < 0.1"]
    assert (central.value, central.statistical_error) == pytest.approx((7 * one, 37**0.5 * one))
    assert eff.average(absolute(), jets, jets["x"] < 0.1).value == pytest.approx(1 / one)
