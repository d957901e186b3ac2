"""The real intersections of two conics, through a degenerate member of their pencil.

Unlike a quartic in one coordinate, this stays accurate when two solutions share that coordinate.
A conic is the tuple (a, b, c, d, e, f) of a x² + b y² + c + 2 d xy + 2 e x + 2 f y = 0. Whatever
is complex comes out as NaN.
"""

from hepeff._jit import inlined
from hepeff._lanes.primitives import (
    Lanes,
    fabs,
    floor,
    if_positive,
    lanes,
    nearest_exponent,
    power_of_two,
    sqrt,
)
from hepeff.mem.phasespace.vectors import Vector, dot

Conic = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]
Line = tuple[Lanes, Lanes, Lanes]
Point = tuple[Lanes, Lanes]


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
def crossing(one: Conic, two: Conic, x: Lanes, y: Lanes) -> Lanes:
    """|∂(one, two)/∂(x, y)|, which vanishes where two solutions merge."""
    return 4.0 * fabs(
        (one[0] * x + one[3] * y + one[4]) * (two[3] * x + two[1] * y + two[5])
        - (one[3] * x + one[1] * y + one[5]) * (two[0] * x + two[3] * y + two[4])
    )


@inlined
def determinant(q: Conic) -> Lanes:
    """That of its matrix. For a `light_cone`, it is positive if the ellipse is real."""
    return _trace(_adjugate(q), q) * (1 / 3)


@inlined
def discriminant(one: Conic, two: Conic) -> Lanes:
    """That of the cubic det(one + λ two), which changes its sign where two solutions merge."""
    a, b = determinant(one), _trace(_adjugate(one), two)
    d, c = determinant(two), _trace(_adjugate(two), one)
    ad, bc = a * d, b * c
    return bc * (bc + 18.0 * ad) - 27.0 * ad * ad - 4.0 * (a * c * c * c + d * b * b * b)


@inlined
def intersect(one: Conic, two: Conic) -> tuple[Point, Point, Point, Point]:
    """Four points, the real ones first."""
    adjugate_one, adjugate_two = _adjugate(one), _adjugate(two)
    det_one, det_two = _trace(adjugate_one, one), _trace(adjugate_two, two)
    mixed_one, mixed_two = _trace(adjugate_one, two), _trace(adjugate_two, one)
    size = _trace(two, two) / _trace(one, one)
    # Solve det(one + λ two) = 0 or det(λ one + two) = 0, whichever has the larger leading term.
    swap = det_one * det_one * size * size * size - det_two * det_two
    inverse = 1.0 / if_positive(swap, det_one, det_two)
    root = _isolated_root(
        3.0 * inverse * if_positive(swap, mixed_one, mixed_two),
        3.0 * inverse * if_positive(swap, mixed_two, mixed_one),
        inverse * if_positive(swap, det_two, det_one),
    )
    u, v = if_positive(swap, root, 1.0), if_positive(swap, lanes(1.0), root)
    first, second = _split(_mixture(u, one, v, two))
    # The lines are cut with the conic that they resemble less.
    mostly_one = if_positive(u * u - v * v * size, lanes(1.0), 0.0)
    conic = _mixture(1.0 - mostly_one, one, mostly_one, two)
    a, b, is_real = _cut(conic, first)
    c, d, _ = _cut(conic, second)
    return (
        _either(is_real, a, c),
        _either(is_real, b, d),
        _either(is_real, c, a),
        _either(is_real, d, b),
    )


@inlined
def _either(test: Lanes, yes: Point, no: Point) -> Point:
    return if_positive(test, yes[0], no[0]), if_positive(test, yes[1], no[1])


@inlined
def _mixture(u: Lanes, q: Conic, v: Lanes, r: Conic) -> Conic:
    return (
        u * q[0] + v * r[0],
        u * q[1] + v * r[1],
        u * q[2] + v * r[2],
        u * q[3] + v * r[3],
        u * q[4] + v * r[4],
        u * q[5] + v * r[5],
    )


@inlined
def _adjugate(q: Conic) -> Conic:
    a, b, c, d, e, f = q
    return b * c - f * f, a * c - e * e, a * b - d * d, e * f - d * c, d * f - e * b, d * e - a * f


@inlined
def _trace(q: Conic, r: Conic) -> Lanes:
    """Of the product of their matrices; with a conic's own adjugate, three determinants."""
    return q[0] * r[0] + q[1] * r[1] + q[2] * r[2] + 2.0 * (q[3] * r[3] + q[4] * r[4] + q[5] * r[5])


@inlined
def _rough_cube_root(x: Lanes) -> Lanes:
    """Within 3%, from a parabola for the mantissa between √⅛ and √8."""
    k = floor(nearest_exponent(x) * (1 / 3) + 0.5)
    m = x * power_of_two(-3.0 * k)
    return power_of_two(k) * (0.548 + m * (0.528 - 0.0826 * m))


@inlined
def _isolated_root(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """The real root of x³ + a x² + b x + c that lies furthest from the other two."""
    third = a * (1 / 3)
    q, r = a * third - b, (2.0 * third * third - b) * third + c
    # With x = ∓t - a/3, t³ - q t - |r| has one positive root. Halley's steps fall to it from above.
    t = _rough_cube_root(fabs(r) + 1e-300)
    t = if_positive(q, t + 0.8 * sqrt(q), t * fabs(r) / (fabs(r) - 0.6 * q * t + 1e-300))
    for _ in range(2):
        value, slope = (t * t - q) * t - fabs(r), 3.0 * t * t - q
        t -= value * slope / (slope * slope - 3.0 * t * value)
    x = if_positive(r, -t, t) - third
    return x - (((x + a) * x + b) * x + c) / ((3.0 * x + 2.0 * a) * x + b)


@inlined
def _split(q: Conic) -> tuple[Line, Line]:
    """The two lines of a degenerate conic."""
    g = _adjugate(q)
    # The adjugate is minus the outer product of the point where the lines meet.
    x, y, z = _longest((g[0], g[3], g[4]), (g[3], g[1], g[5]), (g[4], g[5], g[2]))
    scale = sqrt(-(g[0] + g[1] + g[2]) / (x * x + y * y + z * z))
    x, y, z = x * scale, y * scale, z * scale
    # Adding that point's cross-product matrix leaves the outer product of the lines.
    a, b, c, d, e, f = q
    row = _longest((a, d + z, e - y), (d - z, b, f + x), (e + y, f - x, c))
    return row, _longest((a, d - z, e + y), (d + z, b, f - x), (e - y, f + x, c))


@inlined
def _longer(u: Line, v: Line) -> Line:
    test = fabs(u[0]) + fabs(u[1]) + fabs(u[2]) - (fabs(v[0]) + fabs(v[1]) + fabs(v[2]))
    return (
        if_positive(test, u[0], v[0]),
        if_positive(test, u[1], v[1]),
        if_positive(test, u[2], v[2]),
    )


@inlined
def _longest(u: Line, v: Line, w: Line) -> Line:
    return _longer(_longer(u, v), w)


@inlined
def _cut(q: Conic, line: Line) -> tuple[Point, Point, Lanes]:
    """Where a line crosses a conic, and a number that is positive if it does."""
    dx, dy = -line[1], line[0]
    shift = -line[2] / (dx * dx + dy * dy)
    x, y = shift * line[0], shift * line[1]
    slope_x, slope_y = q[0] * x + q[3] * y + q[4], q[3] * x + q[1] * y + q[5]
    s, t = quadratic_roots(
        q[0] * dx * dx + 2.0 * q[3] * dx * dy + q[1] * dy * dy,
        slope_x * dx + slope_y * dy,
        (slope_x + q[4]) * x + (slope_y + q[5]) * y + q[2],
    )
    return (x + s * dx, y + s * dy), (x + t * dx, y + t * dy), fabs(t) + 1.0


@inlined
def quadratic_roots(a: Lanes, half_b: Lanes, c: Lanes) -> tuple[Lanes, Lanes]:
    """Both roots of a t² + 2 half_b t + c, without cancellation."""
    root = sqrt(half_b * half_b - a * c)
    k = if_positive(half_b, -root, root) - half_b
    return k / a, c / k
