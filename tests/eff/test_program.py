"""The compiled evaluation, against the NumPy forms of the steps and the parts."""

import itertools
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff.eff.parts import Activation, Layer, Legendre, Network, Trees
from hepeff.eff.program import Program
from hepeff.eff.recipe import Operation, Step, run

INPUTS = np.random.default_rng(0).uniform(-1, 1, (3, 70))
CONSTANTS = {"linear": 4, "above": 1, "clip": 2, "polynomial": 3, "interpolate": 8}
ARGUMENTS = {"linear": 3, "select": 3} | dict.fromkeys(
    ["product", "ratio", "min", "max", "divide", "power", "atan2", "less", "less_equal"], 2
)


def network(rng, outputs, single=False):
    widths = [3, *rng.integers(1, 10, rng.integers(3)), outputs]
    layers = [
        Layer(
            weights=rng.normal(size=(after, before)),
            bias=rng.normal(size=after),
            activation=rng.choice(get_args(Activation)),
        )
        for before, after in itertools.pairwise(widths)
    ]
    return Network(inputs=(2, 0, 1), layers=layers, single=single)


def series(rng, outputs):
    orders = rng.integers(0, 6, rng.integers(1, 4))
    shape = outputs, np.prod(orders + 1)
    coefficients = rng.normal(size=shape) * (rng.random(shape) < 0.5)
    return Legendre(
        inputs=rng.permutation(3)[: len(orders)].tolist(),
        orders=orders.tolist(),
        coefficients=coefficients,
    )


@pytest.mark.parametrize("op", get_args(Operation))
def test_every_step(op):
    rng = np.random.default_rng(1)
    constants = np.sort(rng.uniform(-3, 3, CONSTANTS.get(op, 0))).tolist()
    step = Step(op=op, args=range(ARGUMENTS.get(op, 1)), constants=constants)
    inputs = np.c_[5 * INPUTS, [0, 0, 1], [2, 2, 1]]
    with np.errstate(all="ignore"):
        expected = run([step], inputs)[-1]
    found = Program(3, [step], [[series(rng, 1)]], series(rng, 1), [3])(inputs).registers[3]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-13)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_any_parts(seed):
    rng = np.random.default_rng(seed)
    trees = Trees(
        features=rng.integers(0, 3, (2, 7)),
        thresholds=rng.uniform(-1, 1, (2, 7)),
        leaves=rng.normal(size=(2, 8)),
    )
    shared = series(rng, 1)
    members = [[network(rng, 1), shared, trees], [series(rng, 1), shared, network(rng, 1)]]
    spread = [series(rng, 3), network(rng, 5), network(rng, 5, single=True)][seed % 3]
    scores, _, variance, _, shifts = Program(3, [], members, spread, [])(INPUTS)
    np.testing.assert_allclose(variance, np.sum(shifts**2, axis=0))
    expected = [sum(part(INPUTS)[0] for part in parts) for parts in members]
    np.testing.assert_allclose(scores, expected, rtol=1e-9, atol=1e-9)
    precision = 1e-4 if seed % 3 == 2 else 1e-10
    np.testing.assert_allclose(shifts, spread(INPUTS), atol=precision * np.abs(shifts).max())


@pytest.mark.parametrize("method", ["auto", "legendre", "xgboost"])
def test_the_same_bits_whole_or_in_pieces(toy, method):
    model = toy.model(method)
    inputs = model.inputs(toy.samples(8000)[1])[0]
    whole = model.evaluate(inputs, variations=True)
    pieces = [
        model.evaluate(x, variations=True) for x in np.split(inputs, [1, 3, 100, 4500], axis=1)
    ]
    for name in ("eff", "eff_err", "variations"):
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        np.testing.assert_array_equal(joined, getattr(whole, name))
