"""Four-vectors as tuples (E, px, py, pz) of lanes, which stay in registers inside a kernel."""

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined
from hepeff._lanes.primitives import Lanes, get, lanes, put, sqrt

Vector = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def vector(e: Lanes, px: Lanes, py: Lanes, pz: Lanes) -> Vector:
    """From any mixture of floats and lanes."""
    return lanes(e), lanes(px), lanes(py), lanes(pz)


@inlined
def load(p: Floats, pack: int, leg: int) -> Vector:
    return (
        get(p, (pack, leg, 0, 0)),
        get(p, (pack, leg, 1, 0)),
        get(p, (pack, leg, 2, 0)),
        get(p, (pack, leg, 3, 0)),
    )


@inlined
def store(p: Floats, pack: int, leg: int, v: Vector) -> None:
    for k in range(4):
        put(p, (pack, leg, k, 0), v[k])


@inlined
def add(a: Vector, b: Vector, factor: Lanes) -> Vector:
    """a + factor * b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@inlined
def scaled(v: Vector, factor: Lanes) -> Vector:
    return factor * v[0], factor * v[1], factor * v[2], factor * v[3]


@inlined
def total(p: Floats, pack: int, legs: Ints) -> Vector:
    """The sum of these legs, up to the first -1."""
    v = vector(0.0, 0.0, 0.0, 0.0)
    for k in range(len(legs)):
        if legs[k] < 0:
            break
        v = add(v, load(p, pack, legs[k]), 1.0)
    return v


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] - dot3(a, b)


@inlined
def dot3(a: Vector, b: Vector) -> Lanes:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inlined
def on_shell(v: Vector, mass: float) -> Vector:
    """The same three-momentum with the energy of this mass."""
    return sqrt(dot3(v, v) + mass * mass), v[1], v[2], v[3]


@inlined
def per_momentum(v: Vector) -> Vector:
    """(1/β, direction)."""
    return scaled(v, 1.0 / sqrt(dot3(v, v)))


@inlined
def transverse(v: Vector) -> Lanes:
    return sqrt(v[1] * v[1] + v[2] * v[2])


@inlined
def boosted(v: Vector, frame: Vector, mass: Lanes, sign: float) -> Vector:
    """Boost out of (sign = 1) or into (sign = -1) the rest frame of `frame`, of this mass."""
    energy = (frame[0] * v[0] + sign * dot3(frame, v)) / mass
    k = sign * (energy + v[0]) / (frame[0] + mass)
    return energy, v[1] + k * frame[1], v[2] + k * frame[2], v[3] + k * frame[3]
