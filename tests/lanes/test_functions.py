import numba
import numpy as np

from hepeff._lanes.functions import clip, cos_and_sin, exp, log
from hepeff._lanes.primitives import get, put


@numba.njit
def evaluate(x):
    out = np.empty((5, len(x)))
    for i in range(0, len(x), 8):
        value = get(x, (i,))
        cos, sin = cos_and_sin(value)
        for row, result in enumerate((exp(value), log(value), cos, sin, clip(value, 1.0, 2.0))):
            put(out, (row, i), result)
    return out


def test_agree_with_numpy():
    rng = np.random.default_rng(0)
    x = rng.uniform(-700, 700, 8000)
    np.testing.assert_allclose(evaluate(x)[0], np.exp(x), rtol=2e-13)
    np.testing.assert_allclose(evaluate(np.exp(0.9 * x))[1], np.log(np.exp(0.9 * x)), rtol=1e-14)
    np.testing.assert_allclose(evaluate(x / 30)[2:4], [np.cos(x / 30), np.sin(x / 30)], atol=1e-14)


def test_nothing_invalid_gets_through():
    x = np.array([np.nan, -np.inf, -1000.0, np.inf, 0.0, 1.0, 1.5, 3.0])
    exps, logs, _, _, clipped = evaluate(x)
    assert exps[:3].tolist() == [0, 0, 0]
    assert np.isfinite(exps).all()
    assert logs[[0, 1, 2, 4, 5]].tolist() == [-np.inf] * 4 + [0]
    assert clipped.tolist() == [1, 1, 1, 2, 1, 1, 1.5, 2]
