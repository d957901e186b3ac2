"""The orders of a Legendre series."""

import numpy as np
import pytest

from hepeff import eff
from hepeff.eff.learn.moments import overlap_from, term_sums
from hepeff.eff.parts import legendre_halves


def test_the_overlap_from_single_sums_is_that_of_the_terms():
    rng = np.random.default_rng(0)
    x, weights = rng.uniform(-1, 1, (3, 300)), rng.normal(1, 1, 300)
    left, right = legendre_halves(x, (2, 0, 3))
    terms = (left[:, None] * right).reshape(-1, 300)
    sums = term_sums(x, (5, 1, 6), weights, np.zeros(300, int)).reshape(6, 2, 7)
    np.testing.assert_allclose(overlap_from(sums, (2, 0, 3)), terms * weights @ terms.T, atol=1e-10)


@pytest.mark.parametrize("flat", [False, True])
def test_held_out_events_find_the_order_that_each_variable_needs(toy, flat):
    def truth(events):
        return 0.5 + 0.3 * np.polynomial.Legendre.basis(4)(events["x"]) + 0.1 * events["y"]

    original, selected = toy.samples(20_000, efficiency=truth)
    if flat:
        events = dict(zip("xy", np.random.default_rng(1).uniform(-1, 1, (2, 40_000)), strict=True))
        selected = toy.take(events, np.random.default_rng(2).random(40_000) < truth(events))
        original = eff.FlatBox({"x": (-1, 1), "y": (-1, 1)})
    model = eff.fit(original, selected, variables=toy.variables, method="legendre")
    orders = model.summary()["orders"]
    assert 4 <= orders["x"] <= 7
    assert 1 <= orders["y"] <= 3
    assert toy.errors(model, truth)[1] < 2


def test_given_orders_are_kept(toy):
    model = eff.fit(*toy.samples(1000), variables=["y", "x"], method="legendre", orders=(3, 1))
    assert model.orders == {"y": 3, "x": 1}
