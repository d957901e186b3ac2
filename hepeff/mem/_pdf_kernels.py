"""LHAPDF's log-cubic interpolation, compiled.

It is a cubic Hermite spline in ln x and ln Q whose slopes are finite differences, so on each axis
a value is a weighted sum of four neighbouring knots. A knot that stands twice ends a subgrid.
"""

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel


@inlined
def _interval(knots: Floats, value: float) -> int:
    """The last interval that starts at or below the value; a bisection without branches."""
    low, size = 0, len(knots) - 1
    while size > 1:
        half = size >> 1
        low += half * (knots[low + half] <= value)
        size -= half
    return low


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
def _all_flavours(
    log_x: Floats, log_q: Floats, table: Floats, x: float, q: float, out: Floats
) -> None:
    u, v = np.log(x), np.log(q)
    i, j = _interval(log_x, u), _interval(log_q, v)
    linear = _is_lone(log_q, j)
    a, b, c, d = _weights(log_x, i, u, linear)
    along_q = _weights(log_q, j, v, linear)
    out[:] = 0.0
    for k in range(4):
        for f in range(len(out)):
            low = a * table[j + k, i, f] + b * table[j + k, i + 1, f]
            high = c * table[j + k, i + 2, f] + d * table[j + k, i + 3, f]
            out[f] += along_q[k] * (low + high)


@kernel
def interpolate(log_x: Floats, log_q: Floats, table: Floats, x: Floats, q: Floats) -> Floats:
    """x f of shape (points, flavours); 0 outside 0 < x <= 1.

    `table` is (Q, x, flavour), with one row of padding at both ends of Q and of x.
    """
    out = np.zeros((len(x), table.shape[2]))
    for point in range(len(x)):
        if 0 < x[point] <= 1:
            _all_flavours(log_x, log_q, table, x[point], q[point], out[point])
    return out


@kernel
def spline(knots: Floats, padded: Floats, values: Floats) -> Floats:
    """The same spline in one dimension."""
    out = np.empty(len(values))
    for point, value in enumerate(values):
        i = _interval(knots, value)
        a, b, c, d = _weights(knots, i, value, False)
        out[point] = a * padded[i] + b * padded[i + 1] + c * padded[i + 2] + d * padded[i + 3]
    return out


@kernel
def densities(
    log_x: Floats, log_q: Floats, table: Floats, floor: float, x: Floats, q: Floats
) -> Floats:
    """The number densities f of shape (flavours, points), with x f >= floor; 0 unless 0 < x < 1."""
    out, xf = np.zeros((table.shape[2], len(x))), np.empty(table.shape[2])
    for point in range(len(x)):
        if 0 < x[point] < 1:
            _all_flavours(log_x, log_q, table, x[point], q[point], xf)
            for f in range(len(xf)):
                out[f, point] = max(xf[f], floor) * (1 / x[point])
    return out


@kernel
def densities_at_one_scale(log_x: Floats, cubics: Floats, floor: float, x: Floats) -> Floats:
    """The same from `cubics` (interval, power, flavour), polynomials in ln x - ln x_knot."""
    out = np.zeros((cubics.shape[2], len(x)))
    for point in range(len(x)):
        if 0 < x[point] < 1:
            u = min(max(np.log(x[point]), log_x[0]), log_x[-1])
            i = _interval(log_x, u)
            t = u - log_x[i]
            for f in range(cubics.shape[2]):
                upper = cubics[i, 2, f] + t * cubics[i, 3, f]
                xf = cubics[i, 0, f] + t * (cubics[i, 1, f] + t * upper)
                out[f, point] = max(xf, floor) * (1 / x[point])
    return out


@kernel
def sum_pairs(first: Floats, second: Floats, pairs: Ints, channels: int) -> Floats:
    """Σ f_a f_b by channel; a row of `pairs` is (channel, row of `first`, row of `second`).

    A density of zero gives zero even if the other one is NaN.
    """
    out = np.zeros((channels, first.shape[1]))
    for k in range(len(pairs)):
        total, a, b = out[pairs[k, 0]], first[pairs[k, 1]], second[pairs[k, 2]]
        for point in range(len(total)):
            product = a[point] * b[point]
            total[point] += product if (a[point] != 0) & (b[point] != 0) else 0.0
    return out


@kernel
def beyond_grid(
    x: Floats, q: Floats, x_range: tuple[float, float], q_range: tuple[float, float]
) -> Ints:
    """The points with 0 < x < 1 that do not lie within these ranges."""
    rows, count = np.empty(len(q), np.int64), 0
    for point in range(len(q)):
        is_inside = x_range[0] <= x[point] <= x_range[1] and q_range[0] <= q[point] <= q_range[1]
        if 0 < x[point] < 1 and not is_inside:
            rows[count], count = point, count + 1
    return rows[:count]
