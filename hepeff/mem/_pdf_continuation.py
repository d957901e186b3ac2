"""LHAPDF's default extrapolation, "continuation", which is that of the MSTW sets."""

from collections.abc import Callable

import numpy as np

from hepeff._arrays import Floats

# Values above this are continued as a power, and others as a straight line.
_POSITIVE = 1e-3
# Below the grid: the step in Q² that measures the anomalous dimension, the least size of x f for
# which it is measured, and its lowest value.
_STEP, _MEASURABLE, _LOWEST_POWER = 0.01, 1e-5, -2.5


def continued(
    interpolate: Callable[[Floats, Floats], Floats],
    x_knots: Floats,
    q_knots: Floats,
    x: Floats,
    q: Floats,
) -> Floats:
    """x f of shape (points, flavours), also beyond the knots; NaN above the last one in x.

    Towards small x and large Q the last two knots are continued. Towards small Q, the power of Q²
    goes over from that at the edge to 1, so that the distributions vanish at Q = 0.
    """

    def beyond(along: Callable[[Floats], Floats], at: Floats, edge: float, inner: float) -> Floats:
        first, second = (along(np.full_like(at, knot)) for knot in (edge, inner))
        steps = (np.log(at / edge) / np.log(inner / edge))[:, None]
        power, line = first * (second / first) ** steps, first + steps * (second - first)
        outside = np.where(np.minimum(first, second) > _POSITIVE, power, line)
        return np.where(steps < 0, outside, along(at))

    def at_scales(q: Floats) -> Floats:
        def at_fractions(x: Floats) -> Floats:
            return beyond(lambda scales: interpolate(x, scales), q, q_knots[-1], q_knots[-2])

        return beyond(at_fractions, x, x_knots[0], x_knots[1])

    with np.errstate(all="ignore"):
        values = at_scales(np.maximum(q, q_knots[0]))
        if np.any(q < q_knots[0]):
            above = at_scales(np.full_like(q, q_knots[0] * np.sqrt(1 + _STEP)))
            measured = np.maximum((above / values - 1) / _STEP, _LOWEST_POWER)
            power = np.where(np.abs(values) >= _MEASURABLE, measured, 1.0)
            ratio = np.minimum(q / q_knots[0], 1.0)[:, None] ** 2
            values = values * ratio ** (power * ratio + 1 - ratio)
    return np.where((x > x_knots[-1])[:, None], np.nan, values)
