"""The real intersections of two conics, through a degenerate member of their pencil.

Unlike a quartic in one coordinate, this stays accurate when two solutions share that coordinate.
A conic is the tuple (a, b, c, d, e, f) of a x² + b y² + c + 2 d xy + 2 e x + 2 f y = 0.
"""

import math

from hepeff._jit import Floats, inlined
from hepeff.mem.phasespace.vectors import Vector, dot

Conic = tuple[float, float, float, float, float, float]
Line = tuple[float, float, float]


@inlined
def light_cone(origin: Vector, along_x: Vector, along_y: Vector) -> Conic:
    """Where origin + x along_x + y along_y is massless."""
    return (
        dot(along_x, along_x),
        dot(along_y, along_y),
        dot(origin, origin),
        dot(along_x, along_y),
        dot(origin, along_x),
        dot(origin, along_y),
    )


@inlined
def crossing(one: Conic, two: Conic, x: float, y: float) -> float:
    """|∂(one, two)/∂(x, y)|, which vanishes where two solutions merge."""
    return 4 * abs(
        (one[0] * x + one[3] * y + one[4]) * (two[3] * x + two[1] * y + two[5])
        - (one[3] * x + one[1] * y + one[5]) * (two[0] * x + two[3] * y + two[4])
    )


@inlined
def intersect(one: Conic, two: Conic, out: Floats) -> int:
    """Write up to four points (x, y) to `out`, and return how many."""
    adjugate_one, adjugate_two = _adjugate(one), _adjugate(two)
    det_one, det_two = _trace(adjugate_one, one) / 3, _trace(adjugate_two, two) / 3
    mixed_one, mixed_two = _trace(adjugate_one, two), _trace(adjugate_two, one)
    size_one, size_two = _trace(one, one), _trace(two, two)
    # Divide the cubic det(one + λ two) by the determinant that is further from zero.
    if det_one * det_one * size_two**3 > det_two * det_two * size_one**3:
        one, two, det_one, det_two = two, one, det_two, det_one
        mixed_one, mixed_two, size_one, size_two = mixed_two, mixed_one, size_two, size_one
    root = _isolated_root(mixed_two / det_two, mixed_one / det_two, det_one / det_two)
    first, second, is_real = _split(
        (
            one[0] + root * two[0],
            one[1] + root * two[1],
            one[2] + root * two[2],
            one[3] + root * two[3],
            one[4] + root * two[4],
            one[5] + root * two[5],
        )
    )
    if not is_real:
        return 0
    unlike_the_lines = two if root * root * size_two < size_one else one
    return _cut(unlike_the_lines, second, out, _cut(unlike_the_lines, first, out, 0))


@inlined
def _adjugate(q: Conic) -> Conic:
    a, b, c, d, e, f = q
    return b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - e * b, d * e - a * f


@inlined
def _trace(q: Conic, r: Conic) -> float:
    return q[0] * r[0] + q[1] * r[1] + q[2] * r[2] + 2 * (q[3] * r[3] + q[4] * r[4] + q[5] * r[5])


@inlined
def _isolated_root(a: float, b: float, c: float) -> float:
    """The real root of x³ + a x² + b x + c that lies furthest from the other two."""
    q, r = (a * a - 3 * b) / 9, (2 * a * a * a - 9 * a * b + 27 * c) / 54
    if r * r < q * q * q:
        size = 2 * math.sqrt(q) * math.cos(math.acos(min(abs(r) / (q * math.sqrt(q)), 1.0)) / 3)
    else:
        cube_root = math.exp(math.log(abs(r) + math.sqrt(r * r - q * q * q)) / 3)
        size = cube_root + q / cube_root
    x = -math.copysign(size, r) - a / 3
    return x - (((x + a) * x + b) * x + c) / ((3 * x + 2 * a) * x + b)


@inlined
def _split(q: Conic) -> tuple[Line, Line, bool]:
    """The two lines of a degenerate conic, and whether they are real."""
    g = _adjugate(q)
    if abs(g[0]) >= max(abs(g[1]), abs(g[2])):
        pivot, x, y, z = g[0], g[0], g[3], g[4]
    elif abs(g[1]) >= abs(g[2]):
        pivot, x, y, z = g[1], g[3], g[1], g[5]
    else:
        pivot, x, y, z = g[2], g[4], g[5], g[2]
    # Adding the cross-product matrix of the lines' meeting point leaves their outer product.
    scale = 1 / math.sqrt(abs(pivot))
    x, y, z = x * scale, y * scale, z * scale
    a, b, c, d, e, f = q
    row = _longest((a, d + z, e - y), (d - z, b, f + x), (e + y, f - x, c))
    column = _longest((a, d - z, e + y), (d + z, b, f - x), (e - y, f + x, c))
    return row, column, pivot < 0


@inlined
def _longest(u: Line, v: Line, w: Line) -> Line:
    if abs(v[0]) + abs(v[1]) + abs(v[2]) > abs(u[0]) + abs(u[1]) + abs(u[2]):
        u = v
    return w if abs(w[0]) + abs(w[1]) + abs(w[2]) > abs(u[0]) + abs(u[1]) + abs(u[2]) else u


@inlined
def _cut(q: Conic, line: Line, out: Floats, count: int) -> int:
    """Append the points where a line crosses a conic."""
    dx, dy = -line[1], line[0]
    shift = -line[2] / (dx * dx + dy * dy)
    x, y = shift * line[0], shift * line[1]
    slope_x, slope_y = q[0] * x + q[3] * y + q[4], q[3] * x + q[1] * y + q[5]
    first, second = quadratic_roots(
        q[0] * dx * dx + 2 * q[3] * dx * dy + q[1] * dy * dy,
        slope_x * dx + slope_y * dy,
        (slope_x + q[4]) * x + (slope_y + q[5]) * y + q[2],
    )
    if not math.isfinite(first + second):
        return count
    out[count, 0], out[count, 1] = x + first * dx, y + first * dy
    out[count + 1, 0], out[count + 1, 1] = x + second * dx, y + second * dy
    return count + 2


@inlined
def quadratic_roots(a: float, half_b: float, c: float) -> tuple[float, float]:
    """Both roots of a t² + 2 half_b t + c without cancellation; NaN if they are complex."""
    discriminant = half_b * half_b - a * c
    if not discriminant > 0:
        return math.nan, math.nan
    k = -half_b - math.copysign(math.sqrt(discriminant), half_b)
    return k / a, c / k
