import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hepeff._lanes.primitives import lanes, put
from hepeff.mem.phasespace.conics import intersect


@numba.njit
def _intersect_lanes(one, two):
    out = np.empty((4, 2, 8))
    for n, (x, y) in enumerate(intersect(_spread(one), _spread(two))):
        put(out, (n, 0, 0), x)
        put(out, (n, 1, 0), y)
    return out[:, :, 0]


@numba.njit
def _spread(q):
    return lanes(q[0]), lanes(q[1]), lanes(q[2]), lanes(q[3]), lanes(q[4]), lanes(q[5])


def _intersect(one, two):
    points = _intersect_lanes(one, two)
    return points[np.isfinite(points).all(axis=1)]


def conics_through(points, rng):
    x, y = points.T
    monomials = np.column_stack([x * x, y * y, np.ones(4), 2 * x * y, 2 * x, 2 * y])
    pencil = np.linalg.svd(monomials)[2][4:]
    return [tuple(conic) for conic in rng.normal(size=(2, 2)) @ pencil]


def distance(found, points):
    return np.linalg.norm(found[:, None] - points, axis=2).min(axis=0).max()


@given(st.integers(0, 2**32))
def test_finds_the_four_points_that_define_a_pencil(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(4, 2))
    assert distance(_intersect(*conics_through(points, rng)), points) < 1e-6


def test_solutions_may_share_a_coordinate():
    points = np.array([[1.0, 2.0], [1.0, -2.0], [-1.0, 2.0], [-1.0, -2.0]])
    assert distance(_intersect(*conics_through(points, np.random.default_rng(0))), points) < 1e-9


def test_circles_cross_twice_or_never():
    unit = (1.0, 1.0, -1.0, 0.0, 0.0, 0.0)
    found = _intersect(unit, (1.0, 1.0, 0.0, 0.0, -1.0, 0.0))
    assert len(found) == 2
    assert distance(found, np.array([[0.5, 0.75**0.5], [0.5, -(0.75**0.5)]])) < 1e-12
    assert len(_intersect(unit, (1.0, 1.0, 8.0, 0.0, -3.0, 0.0))) == 0
