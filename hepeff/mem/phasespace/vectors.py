"""Four-vectors as tuples (E, px, py, pz), which stay in registers inside a kernel."""

import math

from hepeff._jit import Floats, Ints, inlined

Vector = tuple[float, float, float, float]


@inlined
def load(p: Floats, row: int, leg: int) -> Vector:
    return p[row, leg, 0], p[row, leg, 1], p[row, leg, 2], p[row, leg, 3]


@inlined
def store(p: Floats, row: int, leg: int, v: Vector) -> None:
    p[row, leg, 0], p[row, leg, 1], p[row, leg, 2], p[row, leg, 3] = v


@inlined
def add(a: Vector, b: Vector, factor: float = 1.0) -> Vector:
    """a + factor * b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@inlined
def total(p: Floats, row: int, legs: Ints) -> Vector:
    v = (0.0, 0.0, 0.0, 0.0)
    for k in range(len(legs)):
        v = add(v, load(p, row, legs[k]))
    return v


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] - dot3(a, b)


@inlined
def dot3(a: Vector, b: Vector) -> float:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def on_shell(v: Vector, mass: float) -> Vector:
    """The same three-momentum with the energy of this mass."""
    return math.sqrt(dot3(v, v) + mass * mass), v[1], v[2], v[3]


@inlined
def resized(v: Vector, momentum: float, mass: float) -> Vector:
    """The same direction with another momentum."""
    scale = momentum / math.sqrt(dot3(v, v))
    return math.sqrt(momentum * momentum + mass * mass), scale * v[1], scale * v[2], scale * v[3]


@inlined
def transverse(v: Vector) -> float:
    return math.sqrt(v[1] * v[1] + v[2] * v[2])


@inlined
def boosted(v: Vector, frame: Vector, mass: float, sign: float) -> Vector:
    """Boost out of (sign = 1) or into (sign = -1) the rest frame of `frame`, of this mass."""
    energy = (frame[0] * v[0] + sign * dot3(frame, v)) / mass
    k = sign * (energy + v[0]) / (frame[0] + mass)
    return energy, v[1] + k * frame[1], v[2] + k * frame[2], v[3] + k * frame[3]
