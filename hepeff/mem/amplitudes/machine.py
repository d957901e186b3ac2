"""The one compiled kernel that runs every plan, on eight points at a time.

A plan is a program of nodes. Each node sums terms, coefficient × a ∘ b, in registers and stores one
scalar, Weyl spinor or vector in a workspace. A vector V is the 2×2 matrix V⁰ + V·σ, row by row.
"""

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.complex_numbers import abs2, conjugate, from_parts, load, load_real, real, store
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import if_positive, sqrt

# A program is a list of rows: for each node a heading, then its terms. A heading holds the node's
# kind and, in `a`, where it stores; a term holds its product and where its operands are.
ROW = np.dtype([("code", "u4"), ("a", "u4"), ("b", "u4"), ("coefficient", "f8")], align=True)
Program = NDArray[np.void]

# The products, in the order in which they stand in a node. SPIN is ⟨a b⟩ in a scalar, the slashed
# vector a times b in a spinor, and half the current of a (left) and b (right) in a vector. DOT is
# twice the product of two vectors, SCALE is the scalar a times b, and COPY is b itself.
SPIN, DOT, SCALE, COPY = range(4)
# The kinds of node, and how many complex numbers each stores.
SCALAR, LEFT, RIGHT, VECTOR, PROPAGATOR, NORM, DIRECTION, SQUARE, END = range(4, 13)
SIZES = {SCALAR: 1, LEFT: 2, RIGHT: 2, VECTOR: 4, PROPAGATOR: 1, NORM: 1, DIRECTION: 2}

# The workspace opens with constants, then a block for each leg, then one sum for each channel.
COMPLEX = 2 * LANES
# ONE stands between three zeros on each side, so every unit vector and spinor is there too.
ZERO, ONE, IMAGINARY, RUNNING, FIRST_LEG = (k * COMPLEX for k in (0, 3, 7, 8, 9))
MOMENTUM, PLUS, MINUS, LARGE, SMALL, LEG_SIZE = (k * COMPLEX for k in (0, 4, 6, 8, 9, 10))
STRIP = 4  # rows of a colour matrix, worked on together to hide the latency of the sums


@inlined
def _prepare_leg(
    work: Floats, at: int, points: Floats, start: int, stride: int, mass: float
) -> None:
    """The momentum, the two-spinors of both helicities, and sqrt(E ± |p|)."""
    e, x = load_real(points, start, 0), load_real(points, start + stride, 0)
    y, z = load_real(points, start + 2 * stride, 0), load_real(points, start + 3 * stride, 0)
    transverse = from_parts(x, y)
    store(work, at + MOMENTUM, 0, from_parts(e + z, 0.0))
    store(work, at + MOMENTUM, 1, conjugate(transverse))
    store(work, at + MOMENTUM, 2, transverse)
    store(work, at + MOMENTUM, 3, from_parts(e - z, 0.0))

    # The phases differ between the hemispheres, so that no direction is singular; nor is rest.
    along = if_positive(z, z, -1.0 * z) + 1e-100
    p = sqrt(abs2(transverse) + along * along)
    norm = 1.0 / sqrt(2.0 * p * (p + along))
    major, minor = from_parts(norm * (p + along), 0.0), norm * transverse
    upper, lower = if_positive(z, major, conjugate(minor)), if_positive(z, minor, major)
    store(work, at + PLUS, 0, upper)
    store(work, at + PLUS, 1, lower)
    store(work, at + MINUS, 0, -1.0 * conjugate(lower))
    store(work, at + MINUS, 1, conjugate(upper))
    large = sqrt(e + p)
    store(work, at + LARGE, 0, from_parts(large, 0.0))
    if mass:
        store(work, at + SMALL, 0, from_parts(mass / large, 0.0))


# Each function below runs the node whose heading is row t, and returns the next heading's row.
# Its loops end on a change of code, not on a count: LLVM would unroll those, at a loss.


@inlined
def _scalar(work: Floats, rows: Program, t: int) -> int:
    out, t = rows[t]["a"], t + 1
    total = from_parts(0.0, 0.0)
    while rows[t]["code"] == SPIN:
        a, b, c = rows[t]["a"], rows[t]["b"], rows[t]["coefficient"]
        total += c * (load(work, a, 0) * load(work, b, 1) - load(work, a, 1) * load(work, b, 0))
        t += 1
    while rows[t]["code"] == DOT:
        a, b, c = rows[t]["a"], rows[t]["b"], rows[t]["coefficient"]
        diagonal = load(work, a, 0) * load(work, b, 3) + load(work, a, 3) * load(work, b, 0)
        crossed = load(work, a, 1) * load(work, b, 2) + load(work, a, 2) * load(work, b, 1)
        total += c * (diagonal - crossed)
        t += 1
    while rows[t]["code"] == SCALE:
        a, b, c = rows[t]["a"], rows[t]["b"], rows[t]["coefficient"]
        total += c * (load(work, a, 0) * load(work, b, 0))
        t += 1
    while rows[t]["code"] == COPY:
        total += rows[t]["coefficient"] * load(work, rows[t]["b"], 0)
        t += 1
    store(work, out, 0, total)
    return t


@inlined
def _spinor(work: Floats, rows: Program, t: int) -> int:
    kind, out, t = rows[t]["code"], rows[t]["a"], t + 1
    upper = lower = from_parts(0.0, 0.0)
    while rows[t]["code"] == SPIN:
        a, b, c = rows[t]["a"], rows[t]["b"], rows[t]["coefficient"]
        b0, b1 = load(work, b, 0), load(work, b, 1)
        if kind == RIGHT:
            upper += c * (load(work, a, 0) * b0 + load(work, a, 1) * b1)
            lower += c * (load(work, a, 2) * b0 + load(work, a, 3) * b1)
        else:  # V⁰ - V·σ is the adjugate.
            upper += c * (load(work, a, 3) * b0 - load(work, a, 1) * b1)
            lower += c * (load(work, a, 0) * b1 - load(work, a, 2) * b0)
        t += 1
    while rows[t]["code"] == SCALE:
        scale, b = rows[t]["coefficient"] * load(work, rows[t]["a"], 0), rows[t]["b"]
        upper += scale * load(work, b, 0)
        lower += scale * load(work, b, 1)
        t += 1
    while rows[t]["code"] == COPY:
        b, c = rows[t]["b"], rows[t]["coefficient"]
        upper += c * load(work, b, 0)
        lower += c * load(work, b, 1)
        t += 1
    store(work, out, 0, upper)
    store(work, out, 1, lower)
    return t


@inlined
def _vector(work: Floats, rows: Program, t: int) -> int:
    out, t = rows[t]["a"], t + 1
    v0 = v1 = v2 = v3 = from_parts(0.0, 0.0)
    while rows[t]["code"] == SPIN:
        a, b, c = rows[t]["a"], rows[t]["b"], rows[t]["coefficient"]
        a0, a1 = c * load(work, a, 0), c * load(work, a, 1)
        b0, b1 = load(work, b, 0), load(work, b, 1)
        v0, v1, v2, v3 = v0 - b0 * a1, v1 + b0 * a0, v2 - b1 * a1, v3 + b1 * a0
        t += 1
    while rows[t]["code"] == SCALE:
        scale, b = rows[t]["coefficient"] * load(work, rows[t]["a"], 0), rows[t]["b"]
        v0, v1 = v0 + scale * load(work, b, 0), v1 + scale * load(work, b, 1)
        v2, v3 = v2 + scale * load(work, b, 2), v3 + scale * load(work, b, 3)
        t += 1
    while rows[t]["code"] == COPY:
        b, c = rows[t]["b"], rows[t]["coefficient"]
        v0, v1 = v0 + c * load(work, b, 0), v1 + c * load(work, b, 1)
        v2, v3 = v2 + c * load(work, b, 2), v3 + c * load(work, b, 3)
        t += 1
    store(work, out, 0, v0)
    store(work, out, 1, v1)
    store(work, out, 2, v2)
    store(work, out, 3, v3)
    return t


@inlined
def _propagator(work: Floats, rows: Program, t: int) -> int:
    """1 / (p² - m² + i m Γ); the two terms carry m² and m Γ."""
    p, squared_mass, damping = (
        rows[t + 1]["b"],
        rows[t + 1]["coefficient"],
        rows[t + 2]["coefficient"],
    )
    virtuality = load_real(work, p, 0) * load_real(work, p, 3) - abs2(load(work, p, 1))
    denominator = from_parts(virtuality - squared_mass, damping)
    store(work, rows[t]["a"], 0, conjugate(denominator) * (1.0 / abs2(denominator)))
    return t + 3


@inlined
def _merge(work: Floats, rows: Program, t: int) -> int:
    """One scalar or spinor with the density matrix of several that are parallel."""
    kind, out, t = rows[t]["code"], rows[t]["a"], t + 1
    upper = lower = real(from_parts(0.0, 0.0))
    mixed = from_parts(0.0, 0.0)
    while rows[t]["code"] == COPY:
        first = load(work, rows[t]["b"], 0)
        upper += abs2(first)
        if kind == DIRECTION:
            second = load(work, rows[t]["b"], 1)
            lower += abs2(second)
            mixed += second * conjugate(first)
        t += 1
    store(work, out, 0, from_parts(sqrt(upper), 0.0))
    if kind == DIRECTION:
        alone = from_parts(sqrt(lower), 0.0)
        store(work, out, 1, if_positive(upper, mixed * (1.0 / sqrt(upper)), alone))
    return t


@inlined
def _square(work: Floats, rows: Program, t: int, matrices: Floats) -> int:
    """Add |R A|² to a channel's sum. R is triangular, and stored in strips from `b` on."""
    out, at, top = rows[t]["a"], np.int64(rows[t]["b"]), t + 1
    total = load_real(work, out, 0)
    while True:
        r0 = r1 = r2 = r3 = from_parts(0.0, 0.0)
        t = top
        while rows[t]["code"] == COPY:
            amplitude = load(work, rows[t]["b"], 0)
            r0, r1 = r0 + matrices[at] * amplitude, r1 + matrices[at + 1] * amplitude
            r2, r3 = r2 + matrices[at + 2] * amplitude, r3 + matrices[at + 3] * amplitude
            at, t = at + STRIP, t + 1
        total += (abs2(r0) + abs2(r1)) + (abs2(r2) + abs2(r3))
        top += STRIP
        if top >= t:
            store(work, out, 0, total)
            return t


@kernel
def run(
    rows: Program,
    matrices: Floats,
    powers: Ints,
    workspace: int,
    masses: Floats,
    momenta: Floats,
    running: Floats,
) -> Floats:
    """|M|² of shape (channels, n) from C-contiguous momenta of shape (legs, 4, n).

    `running` is empty, or each point's αs relative to that of the coefficients; `powers` holds each
    channel's lowest power of αs.
    """
    legs, channels, n = len(masses), len(powers), momenta.shape[2]
    out = np.empty((channels, n))
    memory = np.empty(workspace + (4 * legs + 1) * LANES)
    work = memory[-(np.int64(memory.ctypes.data) // 8) % LANES :]  # on a cache line
    sums = FIRST_LEG + legs * LEG_SIZE
    for zero in range(IMAGINARY // COMPLEX):
        store(work, ZERO, zero, from_parts(0.0, 0.0))
    store(work, ONE, 0, from_parts(1.0, 0.0))
    store(work, IMAGINARY, 0, from_parts(0.0, 1.0))
    store(work, RUNNING, 0, from_parts(1.0, 0.0))
    for start in range(0, n, LANES):
        points, offset, stride = momenta.reshape(-1), start, n
        if start + LANES > n:
            for row in range(4 * legs):
                for lane in range(LANES):
                    value = points[row * n + min(start + lane, n - 1)]
                    work[workspace + row * LANES + lane] = value
            points, offset, stride = work, workspace, LANES
        for leg in range(legs):
            at = FIRST_LEG + leg * LEG_SIZE
            _prepare_leg(work, at, points, offset + 4 * leg * stride, stride, masses[leg])
        if len(running):
            for lane in range(LANES):
                work[RUNNING + lane] = np.sqrt(running[min(start + lane, n - 1)])
        for channel in range(channels):
            store(work, sums, channel, from_parts(0.0, 0.0))

        t = 0
        while rows[t]["code"] != END:
            if rows[t]["code"] == SCALAR:
                t = _scalar(work, rows, t)
            elif rows[t]["code"] <= RIGHT:
                t = _spinor(work, rows, t)
            elif rows[t]["code"] == VECTOR:
                t = _vector(work, rows, t)
            elif rows[t]["code"] == PROPAGATOR:
                t = _propagator(work, rows, t)
            elif rows[t]["code"] == SQUARE:
                t = _square(work, rows, t, matrices)
            else:
                t = _merge(work, rows, t)

        for channel in range(channels):
            total = load_real(work, sums, channel)
            for _ in range(2 * powers[channel] if len(running) else 0):
                total = total * load_real(work, RUNNING, 0)
            store(work, sums, channel, total)
            for lane in range(min(LANES, n - start)):
                out[channel, start + lane] = work[sums + channel * COMPLEX + lane]
    return out
