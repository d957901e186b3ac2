"""Categories, and generated counts. Counting is the reference throughout."""

import numpy as np
import pytest

from hepeff import eff
from hepeff.errors import InputError


def shape(x):
    return 0.2 + 0.3 * x


def draw(size, rng, polarity=0.5):
    return {"x": rng.random(size), "polarity": np.where(rng.random(size) < polarity, 1.0, -1.0)}


def select(events, chance, rng):
    kept = rng.random(len(events["x"])) < chance
    return {name: values[kept] for name, values in events.items()}


def mean_and_error(model, events, rows):
    """The model's mean over some events, and its error from the variations."""
    found = model(events, variations=True, cross_fit=False)
    mean = found.eff[rows].mean()
    return mean, np.linalg.norm(found.variations[rows].mean(axis=0) - mean)


@pytest.mark.parametrize(
    "options",
    [
        {"variables": ["x", "charge", "polarity"]},
        {"variables": ["x"], "by": ["charge", "polarity"], "method": "legendre"},
        {"variables": ["x"], "by": ["charge", "polarity"], "method": "xgboost"},
    ],
    ids=["undeclared", "legendre", "xgboost"],
)
def test_each_category_has_the_counted_mean_and_its_binomial_error(options):
    rng = np.random.default_rng(1)
    events = draw(12_000, rng) | {"charge": rng.choice([-1, 1], 12_000)}
    side = events["charge"] * events["polarity"]
    passed = rng.random(12_000) < shape(events["x"]) * (1 + 0.02 * side)
    model = eff.fit(events, passed=passed, **options)
    assert len(model.categories.means) == 4
    for row in model.categories.means:
        rows = np.all([events[name] == value for name, value in row.category.items()], axis=0)
        counted = passed[rows].mean()
        binomial = np.sqrt(counted * (1 - counted) / rows.sum())
        assert (row.value, row.error) == pytest.approx((counted, binomial), rel=1e-9)
        mean, error = mean_and_error(model, events, rows)
        assert mean == pytest.approx(counted, rel=1e-7)
        assert error == pytest.approx(binomial, rel=0.03)

    a, b = passed[side > 0].mean(), passed[side < 0].mean()
    (row,) = (row for row in model.categories.asymmetries if row.of == "charge × polarity")
    assert row.value == pytest.approx((a - b) / (a + b))
    assert row.error == pytest.approx(np.sqrt((1 - passed.mean()) / passed.sum()), rel=0.02)
    varied = model(events, variations=True).variations
    a, b = varied[side > 0].mean(axis=0), varied[side < 0].mean(axis=0)
    assert np.linalg.norm((a - b) / (a + b) - row.value) == pytest.approx(row.error, rel=0.03)


def test_an_unseen_value_or_combination_is_outside():
    rng = np.random.default_rng(2)
    events = draw(3000, rng) | {"year": rng.choice([2016, 2018], 3000)}
    events["polarity"][events["year"] == 2016] = 1
    events["gain"] = np.float32(0.1) * rng.integers(1, 3, 3000).astype(np.float32)
    passed = rng.random(3000) < shape(events["x"])
    model = eff.fit(events, passed=passed, variables=["x", "year", "gain"], by=["polarity"])
    found = model(
        {
            "x": [0.5] * 6,
            "year": [2016, 2017, 2018, 2016, 2018, np.nan],
            "polarity": [1, 1, -1, -1, 1, 1],
            "gain": [0.1, 0.1, 0.2, 0.1, 0.15, 0.1],
        }
    )
    assert found.status.tolist() == [0, 2, 0, 2, 2, 1]
    assert np.all(found.eff_err[[1, 3, 4]] >= found.eff[[1, 3, 4]])


def test_a_category_where_none_or_all_pass_and_a_rare_value():
    rng = np.random.default_rng(3)
    x, kind = rng.random(3000), rng.integers(0, 3, 3000)
    jets = np.where(np.arange(3000) < 6, 7, rng.integers(0, 2, 3000))
    kind[:6] = 1
    passed = rng.random(3000) < np.choose(kind, [0, shape(x), 1])
    passed[:6] = False
    model = eff.fit(
        {"x": x, "kind": kind, "jets": jets}, passed=passed, variables=["x", "jets"], by=["kind"]
    )
    found = model({"x": [0.5] * 4, "kind": [0, 1, 2, 1], "jets": [0, 0, 0, 7]})
    assert found.status.tolist() == [3, 0, 0, 0]
    assert found.eff[0] < 0.005
    assert 0.99 < found.eff[2] <= found.interval[1, 2] <= 1
    assert found.eff[3] > 0.02  # Six events that failed do not make it zero.


def test_unequal_productions_each_have_their_count():
    rng = np.random.default_rng(4)
    original, counts = draw(8000, rng), {-1: 6000, 1: 18_000}
    parts = [
        select(
            events := draw(size, rng, polarity > 0), shape(events["x"]) * (1 + 0.1 * polarity), rng
        )
        for polarity, size in counts.items()
    ]
    selected = {name: np.concatenate([part[name] for part in parts]) for name in original}
    options = {"variables": ["x"], "by": ["polarity"]}
    model = eff.fit(original, selected, generated=counts, **options)
    for part, (polarity, size) in zip(parts, counts.items(), strict=True):
        counted = len(part["x"]) / size
        mean, error = mean_and_error(model, original, original["polarity"] == polarity)
        assert mean == pytest.approx(counted, rel=1e-7)
        assert error == pytest.approx(np.sqrt(counted * (1 - counted) / size), rel=0.03)
    by_text = {"polarity < 0": 6000, "polarity > 0": 18_000}
    assert eff.closure(model, original, selected, generated=by_text).passed
    assert eff.closure(model, original, selected).passed
    assert not eff.closure(model, original, selected, generated={-1: 7000, 1: 17_000}).passed

    for generated, message in [
        ({1: 18_000}, "0 of the generated counts are for polarity = -1"),
        (counts | {2: 5}, "no such events"),
        ({"polarty == 1": 5}, "did you mean 'polarity'"),
        ({-1: 600, 1: 18_000}, "cannot be below"),
    ]:
        with pytest.raises(InputError, match=message):
            eff.fit(original, selected, generated=generated, **options)
    with pytest.raises(InputError, match="polarity = 1, but the original sample has none"):
        eff.fit(original, selected, original_cut=original["polarity"] < 0, **options)


def test_a_category_of_the_selected_sample_alone_is_a_share_of_the_efficiency():
    rng = np.random.default_rng(5)
    original, pool = {"x": rng.random(20_000)}, {"x": rng.random(30_000)}
    pool["tos"] = rng.random(30_000) < 0.5 + 0.4 * pool["x"]
    selected = select(pool, shape(pool["x"]), rng)
    model = eff.fit(original, selected, variables=["x"], by=["tos"], generated=30_000)
    assert model.categories.selected_only == ("tos",)
    assert model.mean == pytest.approx(len(selected["x"]) / 30_000)
    for tos in (0, 1):
        events = original | {"tos": np.full(20_000, tos)}
        counted = np.sum(selected["tos"] == tos) / 30_000
        mean, error = mean_and_error(model, events, slice(None))
        assert mean == pytest.approx(counted, rel=1e-7)
        assert error == pytest.approx(np.sqrt(counted * (1 - counted) / 30_000), rel=0.03)
        found, x = model(events), events["x"]
        truth = shape(x) * (0.5 + 0.4 * x if tos else 0.5 - 0.4 * x)
        assert np.sqrt(np.mean(((found.eff - truth) / found.eff_err) ** 2)) < 2
    closure = eff.closure(model, original, selected, generated=30_000)
    assert closure.passed
    assert closure.cross_fitted


def test_a_relative_efficiency_keeps_the_counted_ratio_and_mean_one():
    rng = np.random.default_rng(6)
    original, pool = draw(6000, rng, 0.3), draw(20_000, rng, 0.3)
    selected = select(pool, shape(pool["x"]) * (1 + 0.02 * pool["polarity"]), rng)
    model = eff.fit(original, selected, variables=["x"], by=["polarity"])
    mean, error = mean_and_error(model, original, slice(None))
    assert mean == pytest.approx(1)
    assert error < 1e-3
    shares = [np.mean(sample["polarity"] > 0) for sample in (selected, original)]
    mean, error = mean_and_error(model, original, original["polarity"] > 0)
    assert mean == pytest.approx(shares[0] / shares[1])
    variance = sum(
        (1 - f) / f / len(s["x"]) for f, s in zip(shares, (selected, original), strict=True)
    )
    assert error == pytest.approx(mean * np.sqrt(variance), rel=0.03)


@pytest.mark.parametrize("subset", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_plain_generated_count_holds_with_a_cut_and_physics_weights(subset, weighted):
    rng = np.random.default_rng(7)
    pool = {"x": rng.random(30_000)}
    original = pool if subset else {"x": rng.random(20_000)}
    selected = select(pool, shape(pool["x"]) * (pool["x"] > 0.4), rng)
    weights = {
        f"{name}_weight": 5 * sample["x"] ** 2
        for name, sample in (("original", original), ("selected", selected))
        if weighted
    }
    samples = {"generated": 30_000, "original_cut": original["x"] > 0.4, **weights}
    model = eff.fit(original, selected, variables=["x"], **samples)
    x = np.linspace(0.45, 0.95, 20)
    mean, error = mean_and_error(model, {"x": x}, slice(None))
    assert mean == pytest.approx(shape(x).mean(), abs=3 * error)
    # Counting gives up to 1.7%. A count taken as a sum of weights would be 60% off or more.
    assert error < 0.025 * mean
    assert eff.closure(model, original, selected, **samples).passed


def test_slices_do_not_let_a_few_heavy_events_set_the_level():
    rng = np.random.default_rng(8)
    u, events = rng.random(12_000), draw(12_000, rng)
    events["x"] = 20 * 100**u
    passed = rng.random(12_000) < 0.01 + 0.9 / (1 + np.exp((300 - events["x"]) / 30))
    model = eff.fit(
        events, passed=passed, original_weight=100 ** (-4.5 * u), variables=["x"], by=["polarity"]
    )
    found = model({"x": [1000, 1000], "polarity": [-1, 1]})
    assert found.eff == pytest.approx(0.91, abs=0.03)
    assert np.all(found.eff_err < 0.02)
