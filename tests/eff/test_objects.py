"""An efficiency for each object, and the product over the tracks of an event."""

from functools import cache

import awkward as ak
import numpy as np
import pytest

from hepeff import eff
from hepeff.eff.rows import Columns, make_rows
from hepeff.eff.table import Sample
from hepeff.errors import InputError


def truth(events):
    return 0.4 + events["pt"] / 500 - 0.2 * events["pileup"]


def jets(size, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 5, size)
    events = {
        "pt": ak.unflatten(rng.uniform(20, 200, counts.sum()), counts),
        "pileup": rng.random(size),
    }
    return events, ak.unflatten(rng.random(counts.sum()), counts) < truth(events)


@cache
def fitted(seed=0):
    events, tagged = jets(3000, seed)
    weight = 1 + events["pileup"]
    return eff.fit(events, passed=tagged, variables=["pt", "pileup"], original_weight=weight)


def test_lists_go_in_and_come_out():
    events, tagged = jets(500, 1)
    found = fitted()(ak.zip(events, depth_limit=1), variations=True)
    assert (
        ak.num(found.eff).tolist() == ak.num(found.variations).tolist() == ak.num(tagged).tolist()
    )
    assert np.sqrt(ak.mean(((found.eff - truth(events)) / found.eff_err) ** 2)) < 2
    assert ak.all((found.interval[0] < found.eff) & (found.eff < found.interval[1]))
    assert found.total(tagged)[0] == pytest.approx(ak.sum(tagged * found.weight))
    assert eff.closure(fitted(), events, passed=tagged).passed
    assert fitted()({"pt": ak.Array([[], [50.0]])[:1], "pileup": [0.5]}).eff.tolist() == [[]]


def test_the_objects_of_an_event_share_its_id_weight_and_row_in_a_message():
    events, tagged = jets(200, 2)
    samples = (
        Sample("original", events, np.arange(1.0, 201), None),
        Sample("selected", None, None, None),
    )
    table = make_rows(
        *samples, tagged, Columns(["pt", "pileup"]), original_cut=events["pt"] > 50
    ).table
    assert len(table) == ak.sum(events["pt"] > 50)
    assert (
        len(np.unique(table.ids))
        == len(np.unique(table.total))
        == ak.sum(ak.any(events["pt"] > 50, axis=1))
    )

    row = int(np.flatnonzero(ak.num(tagged))[-1])
    events["pileup"][row] = np.nan
    with pytest.raises(eff.BadValueError, match=f"row {row} "):
        eff.fit(events, passed=tagged, variables=["pt", "pileup"])
    with pytest.raises(InputError, match="different objects"):
        eff.fit(events, passed=tagged[::-1], variables=["pt"])


def test_errors_of_a_product_add_coherently_within_a_model_and_not_between_models():
    track = {"pt": [100.0], "pileup": [0.5]}
    one, other = (fitted(seed)(track, variations=True) for seed in (0, 1))
    twice, mixed = eff.product(one, one), eff.product(one, other)
    assert twice.eff == pytest.approx(one.eff**2)
    assert twice.eff_err / twice.eff == pytest.approx(2 * one.eff_err / one.eff)
    expected = np.hypot(one.eff_err / one.eff, other.eff_err / other.eff)
    assert mixed.eff_err / mixed.eff == pytest.approx(expected)
    assert mixed.total()[1] == pytest.approx(mixed.weight * expected)
    with pytest.raises(InputError, match="variations=True"):
        eff.product(fitted()(track))


def test_a_product_over_lists_is_that_over_their_tracks():
    events = {"pt": ak.Array([[50.0, 120.0], [], [80.0, 9e3], [np.nan, 9e3]]), "pileup": [0.3] * 4}
    found = eff.product(fitted()(events, variations=True))
    tracks = (fitted()({"pt": [pt], "pileup": [0.3]}, variations=True) for pt in (50, 120))
    flat = eff.product(*tracks)
    assert (found.eff[0], found.eff_err[0]) == pytest.approx((flat.eff[0], flat.eff_err[0]))
    assert (found.eff[1], found.eff_err[1]) == (1, 0)
    assert found.status.tolist() == [0, 0, 2, 1]
    assert found.weight[2:].tolist() == [0, 0]
