"""Large samples, with the limits on their size scaled down a thousand times."""

from dataclasses import replace

import numpy as np
import pytest

from hepeff import eff
from hepeff.eff.learn.tuning import TUNING
from hepeff.errors import InputError

SIZE = 40_000
XY = {"variables": ("x", "y")}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    small = replace(TUNING, most_rows=4000, part_rows=3000, summed_depth=8)
    for module in ("methods", "large_samples"):
        monkeypatch.setattr(f"hepeff.eff.learn.{module}.TUNING", small)
    monkeypatch.setattr("hepeff.eff.chunks.WHOLE_EVENTS", 4000)
    monkeypatch.setattr("hepeff.eff.chunks.KEPT_EVENTS", 3000)


def in_pieces(toy, role, events, **more):
    for start in range(0, len(events["x"]), 7000):
        rows = slice(start, start + 7000)
        yield {role: toy.take(events, rows), **toy.take(more, rows)}


def check_precision(toy, model, of_the_part):
    """Ten times more events than the part's must bring the error well below the part's own."""
    found, truth = model(toy.probes()), toy.efficiency(toy.probes())
    assert np.sqrt(np.mean((found.eff - truth) ** 2)) < 0.6 * of_the_part
    assert 0.4 < np.sqrt(np.mean(((found.eff - truth) / found.eff_err) ** 2)) < 1.7


@pytest.mark.parametrize("chunked", [False, True])
def test_all_events_count_though_only_a_part_is_trained_on(toy, chunked):
    rng = np.random.default_rng(0)
    events = toy.draw(SIZE, rng)
    given = {"passed": rng.random(SIZE) < toy.efficiency(events)}
    given["original_weight"] = 10.0 ** -np.floor(2 * events["x"])
    if chunked:
        pieces = list(in_pieces(toy, "original", events, **given))
        events, given = eff.Chunks(lambda: pieces), {}
        assert len(events.samples["passed"]) <= 3000
    check_precision(toy, eff.fit(events, **given, **XY), 0.5 * np.sqrt(10 / 3000))


def test_two_samples_of_unequal_size_with_a_generated_count(toy):
    original, selected = toy.samples(2 * SIZE, selected_from=2 * SIZE)
    chunks = eff.Chunks(
        lambda: [*in_pieces(toy, "original", original), *in_pieces(toy, "selected", selected)]
    )
    assert chunks.shares["original"] < chunks.shares["selected"] < 0.1
    check_precision(toy, eff.fit(chunks, generated=2 * SIZE, **XY), 0.55 * np.sqrt(10 * 2 / 3000))


@pytest.mark.parametrize("kind", ["passed", "generated", "selected only", "sliced"])
def test_categories_are_counted_in_all_events_and_not_in_the_part(toy, kind):
    rng = np.random.default_rng(1)
    events, pool = ({**toy.draw(SIZE, rng), "c": rng.integers(2, size=SIZE)} for _ in "ab")
    passed = rng.random(SIZE) < toy.efficiency(pool) * (1 - 0.1 * pool["c"])
    selected, more, options = toy.take(pool, passed), ({}, {}), {}
    if kind == "generated":
        more = {"original_cut": events["y"] > -0.5}, {}
        selected = toy.take(selected, selected["y"] > -0.5)
        options = {"generated": {c: np.sum(pool["c"] == c) for c in (0, 1)}}
    elif kind == "selected only":
        events = {name: events[name] for name in "xy"}
    elif kind == "sliced":
        weights = (100.0 ** -np.floor(2 * each["x"]) for each in (events, selected))
        more = {"original_weight": next(weights)}, {"selected_weight": next(weights)}
    pieces = [*in_pieces(toy, "original", events, **more[0])]
    pieces += in_pieces(toy, "selected", selected, **more[1])
    given = {"original": events, "selected": selected, **more[0], **more[1]}
    if kind == "passed":
        pieces, events = list(in_pieces(toy, "original", pool, passed=passed)), pool
        given = {"original": pool, "passed": passed}

    chunked = eff.fit(eff.Chunks(lambda: pieces), by="c", **options, **XY)
    whole = eff.fit(**given, by="c", **options, **XY)
    for found, wanted in zip(chunked.categories.means, whole.categories.means, strict=True):
        assert (found.value, found.error) == pytest.approx((wanted.value, wanted.error), rel=1e-6)
        assert found.selected_events == wanted.selected_events
        if kind != "sliced":  # There the model is matched with evened weights.
            (c,) = found.category.values()
            own = (events.get("c", c) == c) & more[0].get("original_cut", np.ones(SIZE, bool))
            points = toy.take(events, own) | {"c": np.full(own.sum(), c)}
            # The part's mean efficiency would be off by 0.25 / √1000.
            mean = chunked(points, cross_fit=False).eff.mean()
            assert mean == pytest.approx(found.value, rel=1e-4)


def test_a_category_that_the_part_lacks_is_refused(toy):
    events = toy.draw(SIZE, np.random.default_rng(0)) | {"c": np.arange(SIZE) == 31_234}
    chunks = eff.Chunks(lambda: in_pieces(toy, "original", events, passed=np.arange(SIZE) % 2))
    with pytest.raises(InputError, match=r"c = 1 is missing .* or too rare"):
        eff.fit(chunks, by="c", **XY)


@pytest.mark.parametrize(("dent", "density"), [(0.0, "flat box"), (0.25, "sample")])
def test_sobol_points_replace_an_original_sample_only_if_all_of_it_is_flat(
    toy, monkeypatch, dent, density
):
    """The dent is 3% of the box: 2 standard deviations in the part, and 12 in the whole sample."""
    monkeypatch.setattr("hepeff.eff.chunks.KEPT_EVENTS", 4000)
    monkeypatch.setattr("hepeff.eff.learn.large_samples.TUNING", replace(TUNING, summed_depth=8))

    def draw(size, rng):
        x, y = rng.uniform(-1, 1, (2, size))
        return toy.take({"x": x, "y": y}, rng.random(size) > dent * ((x > 0.5) & (y > 0.75)))

    original, selected = toy.samples(2 * SIZE, draw=draw, selected_from=3 * SIZE)
    pieces = [*in_pieces(toy, "original", original), *in_pieces(toy, "selected", selected)]
    model = eff.fit(eff.Chunks(lambda: pieces), **XY)
    assert model.training.original_density == density
    # Some ten parameters from 66,000 selected events, and as much again from the original ones.
    assert toy.errors(model)[0] < 2 * np.sqrt(2 * 10 / 66_000)


def test_a_bad_value_is_named_by_its_row_in_the_whole_sample(toy):
    events = toy.draw(SIZE, np.random.default_rng(0))
    events["y"][31_234] = np.nan
    chunks = eff.Chunks(lambda: in_pieces(toy, "original", events, passed=np.arange(SIZE) % 2))
    with pytest.raises(eff.BadValueError, match="y is nan in row 31234 of the original"):
        eff.fit(chunks, **XY)
    with pytest.raises(InputError, match="the method mlp needs whole samples"):
        eff.fit(chunks, **XY, method="mlp")
    with pytest.raises(InputError, match="passed belongs in each chunk"):
        eff.fit(chunks, passed=np.ones(SIZE), **XY)
    with pytest.raises(InputError, match="did you mean 'passed'"):
        eff.Chunks(lambda: [{"original": events, "pased": []}])
