"""LHAPDF's log-cubic interpolation, compiled.

It is a cubic Hermite spline in ln x and ln Q whose slopes are finite differences, so on each axis
a value is a weighted sum of four neighbouring knots. A knot that stands twice ends a subgrid.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import log
from hepeff._lanes.primitives import get, lanes, larger, put
from hepeff._lanes.views import borrowed, entry

# An axis is cut into this many equal cells, so that few of them hold a knot.
_CELLS = 4096


class Axis(NamedTuple):
    """The knots of ln x or ln Q, and for each of its equal cells the interval before the cell."""

    knots: Floats
    cells_per_unit: float
    intervals: NDArray[np.int32]

    @classmethod
    def of(cls, knots: Floats) -> "Axis":
        step = (knots[-1] - knots[0]) / _CELLS
        before = knots[0] + step * (np.arange(_CELLS + 1) - 0.01)  # The margin is for rounding.
        intervals = np.clip(np.searchsorted(knots, before, "right") - 1, 0, len(knots) - 2)
        return cls(knots, 1 / step, intervals.astype(np.int32))


@inlined
def _borrowed(axis: Axis) -> Axis:
    return Axis(borrowed(axis.knots), axis.cells_per_unit, borrowed(axis.intervals))


@inlined
def _interval(axis: Axis, value: float) -> int:
    """The last interval that starts at or below the value, or else the first."""
    knots = axis.knots
    cell = (value - knots[0]) * axis.cells_per_unit
    i = np.int64(entry(axis.intervals, int(min(cell, _CELLS)) if cell > 0 else 0))
    while i + 2 < len(knots) and entry(knots, i + 1) <= value:
        i += 1
    return i  # type: ignore[return-value]


@inlined
def _logarithms(x: Floats) -> Floats:
    """ln x, followed by some padding."""
    out = np.ones(len(x) + LANES)
    for point in range(len(x)):
        out[point] = x[point]
    for start in range(0, len(x), LANES):
        put(out, (start,), log(get(out, (start,))))
    return out


@inlined
def _is_lone(knots: Floats, i: int) -> bool:
    """Whether interval i is a whole subgrid."""
    first = i == 0 or knots[i - 1] == knots[i]
    return first and (i + 2 == len(knots) or knots[i + 2] == knots[i + 1])


@inlined
def _weights(knots: Floats, i: int, value: float, linear: bool) -> tuple[float, ...]:
    """Weights of the knots i-1 to i+2, frozen beyond the ends of the axis."""
    step = knots[i + 1] - knots[i]
    t = min(max((value - knots[i]) / step, 0.0), 1.0)
    if linear:
        return 0.0, 1 - t, t, 0.0
    high = t * t * (3 - 2 * t)
    slope_low, slope_high = t * (1 - t) * (1 - t), t * t * (t - 1)
    before = after = 0.0
    if i > 0 and knots[i - 1] < knots[i]:
        slope_low *= 0.5
        before = slope_low * step / (knots[i] - knots[i - 1])
    if i + 2 < len(knots) and knots[i + 2] > knots[i + 1]:
        slope_high *= 0.5
        after = slope_high * step / (knots[i + 2] - knots[i + 1])
    high += slope_low + slope_high
    return -before, 1 - high + before, high - after, after


@inlined
def _all_flavours(log_x: Axis, log_q: Axis, table: Floats, u: float, v: float, out: Floats) -> None:
    """x f of every column of the table, at ln x = u and ln Q = v."""
    i, j = _interval(log_x, u), _interval(log_q, v)
    linear = _is_lone(log_q.knots, j)
    along_x, along_q = _weights(log_x.knots, i, u, linear), _weights(log_q.knots, j, v, linear)
    for f in range(0, len(out), LANES):
        total = lanes(0.0)
        for k in range(4):
            row = lanes(0.0)
            for n in range(4):
                row += along_x[n] * get(table, (j + k, i + n, f))
            total += along_q[k] * row
        put(out, (f,), total)


@kernel
def interpolate(log_x: Axis, log_q: Axis, table: Floats, x: Floats, v: Floats) -> Floats:
    """x f of shape (points, columns) at ln Q = v; 0 outside 0 < x <= 1.

    `table` is (Q, x, flavour), with one row of padding at both ends of Q and of x, and with a
    multiple of `LANES` columns.
    """
    out, u = np.zeros((len(x), table.shape[2])), _logarithms(x)
    tables, rows = (_borrowed(log_x), _borrowed(log_q), borrowed(table)), borrowed(out)
    for point in range(len(x)):
        if 0 < x[point] <= 1:
            _all_flavours(*tables, u[point], v[point], rows[point])
    return out


@kernel
def spline(axis: Axis, padded: Floats, slope: float, values: Floats) -> Floats:
    """The same spline in one dimension. Below the first knot it goes on as exp(slope × value)."""
    out, own = np.empty(len(values)), _borrowed(axis)
    for point in range(len(values)):
        i = _interval(own, values[point])
        a, b, c, d = _weights(own.knots, i, values[point], False)
        out[point] = a * padded[i] + b * padded[i + 1] + c * padded[i + 2] + d * padded[i + 3]
        if not values[point] >= own.knots[0]:
            out[point] *= np.exp(slope * (values[point] - own.knots[0]))
    return out


@inlined
def _at_one_scale(log_x: Axis, cubics: Floats, u: float, out: Floats) -> None:
    """`_all_flavours` from `cubics` (interval, power, column), polynomials in ln x - ln x_knot."""
    i = _interval(log_x, u)
    t = u - entry(log_x.knots, i)
    for f in range(0, len(out), LANES):
        upper = get(cubics, (i, 2, f)) + t * get(cubics, (i, 3, f))
        put(out, (f,), get(cubics, (i, 0, f)) + t * (get(cubics, (i, 1, f)) + t * upper))


class Pairs(NamedTuple):
    """The columns of both partons of each pair, and where each channel's pairs end."""

    first: Ints
    second: Ints
    ends: Ints


@kernel
def luminosity(
    log_x: Axis,
    log_q: Axis,
    table: Floats,
    floor: float,
    pairs: Pairs,
    x1: Floats,
    x2: Floats,
    v: Floats,
) -> tuple[Floats, Ints]:
    """Σ f_a f_b of shape (channels, points), with x f >= floor; 0 unless both 0 < x < 1.

    `v` holds each point's ln Q. If it is empty, `table` holds the cubics of one scale instead. The
    second result lists the points on the edge of the grid or beyond it, which are left at 0.
    """
    out, beyond, count = np.zeros((len(pairs.ends), len(x1))), np.empty(len(x1), np.int64), 0
    u1, u2, both = _logarithms(x1), _logarithms(x2), np.empty((2, table.shape[2]))
    along_x, along_q, values = _borrowed(log_x), _borrowed(log_q), borrowed(table)
    first, second = borrowed(both)[0], borrowed(both)[1]
    flat, a, b = both.ravel(), borrowed(pairs.first), borrowed(pairs.second)
    for point in range(len(x1)):
        if not (0 < x1[point] < 1 and 0 < x2[point] < 1):
            continue
        is_inside = _holds(along_x, u1[point]) and _holds(along_x, u2[point])
        if not is_inside or (len(v) and not _holds(along_q, v[point])):
            beyond[count], count = point, count + 1
            continue
        if len(v):
            _all_flavours(along_x, along_q, values, u1[point], v[point], first)
            _all_flavours(along_x, along_q, values, u2[point], v[point], second)
        else:
            _at_one_scale(along_x, values, u1[point], first)
            _at_one_scale(along_x, values, u2[point], second)
        for f in range(0, both.size if floor > -np.inf else 0, LANES):
            put(flat, (f,), larger(get(flat, (f,)), floor))
        k, scale = 0, 1 / (x1[point] * x2[point])
        for channel in range(len(out)):
            total, end = 0.0, pairs.ends[channel]
            while k < end:
                total, k = total + entry(first, entry(a, k)) * entry(second, entry(b, k)), k + 1
            out[channel, point] = scale * total
    return out, beyond[:count]


@inlined
def _holds(axis: Axis, value: float) -> bool:
    return bool(entry(axis.knots, 0) < value < entry(axis.knots, len(axis.knots) - 1))
