"""With bounds checks on, an access fails exactly when one of its lanes lies outside the array."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from hepeff._lanes.complex_numbers import REGISTER_BYTES, constant, load, store
from hepeff._lanes.core import LANES, SINGLE_LANES
from hepeff._lanes.primitives import gather, get, lane_sum, put

checked = numba.njit(boundscheck=True)


def test_get_and_put_stay_within_a_row():
    @checked
    def copy(array, source, target):
        put(array, target, get(array, source))

    for dtype, count in [(np.float64, LANES), (np.float32, SINGLE_LANES)]:
        array = np.arange(2 * (count + 1), dtype=dtype).reshape(2, -1)
        copy(array, (1, 1), (0, 1))
        assert np.array_equal(array[0, 1:], array[1, 1:])
        for outside in [(0, 2), (2, 0), (-1, 0), (1, -1)]:
            for places in [(outside, (0, 0)), ((0, 0), outside)]:
                with pytest.raises(IndexError):
                    copy(array, *places)


def test_gather_may_cross_rows_but_not_leave_the_array():
    @checked
    def total(array, offsets):
        return lane_sum(gather(array, (0, 1), get(offsets, (0,))))

    array, zeros = np.arange(6.0).reshape(2, 3), [0.0] * (LANES - 1)
    assert total(array, np.array([*zeros, 4])) == LANES - 1 + 5
    for offset in (5, -2):
        with pytest.raises(IndexError):
            total(array, np.array([*zeros, offset]))


def test_complex_numbers_stay_within_the_array():
    @checked
    def stored(array, start, written, read):
        store(array, start, written, constant(array, 1.0, 2.0))
        store(array, 0, 0, load(array, start, read))

    array = np.zeros(4 * REGISTER_BYTES // 8)
    stored(array, 0, 1, 1)
    assert np.all(array.reshape(4, -1).T == [1, 2, 1, 2])
    for places in [(8, 1, 0), (8, 0, 1), (0, -1, 0), (0, 0, 2)]:
        with pytest.raises(IndexError):
            stored(array, *places)


@pytest.mark.parametrize(("features", "count"), [("+avx2,-avx512f", 16), ("+avx2,+avx512f", 32)])
def test_the_lanes_follow_the_target_and_not_the_host(features, count):
    code = "from hepeff._lanes.core import SINGLE_LANES; print(SINGLE_LANES)"
    environment = os.environ | {"NUMBA_CPU_FEATURES": features}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=environment)) == count
