"""The one compiled kernel that runs every plan, on eight points at a time.

A plan is a list of nodes. Each node sums terms, coefficient × a ∘ b, in registers and stores one
scalar, Weyl spinor or vector in a workspace. A vector V is the 2×2 matrix V⁰ + V·σ, row by row.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepeff._jit import Floats, inlined, kernel
from hepeff.mem.lanes.core import (
    LANES,
    abs2,
    conjugate,
    from_parts,
    if_positive,
    load,
    load_real,
    real,
    sqrt,
    store,
)

Table = NDArray[np.uint32]

# The kinds of node, and how many complex numbers each stores.
SCALAR, LEFT, RIGHT, VECTOR, PROPAGATOR, NORM, DIRECTION, SQUARE = range(8)
SIZES = (1, 2, 2, 4, 1, 1, 2, 0)
# The products in a node's terms, in the order in which they stand. SPIN is ⟨a b⟩ in a scalar, the
# slashed vector a times b in a spinor, and half the current of a (left) and b (right) in a vector.
# SCALE is the scalar a times b. DOT is twice the product of two vectors.
SPIN, SCALE, DOT = range(3)

# The workspace opens with constants, then a block for each leg, then one sum for each channel.
COMPLEX = 2 * LANES
ZERO, ONE, RUNNING, FIRST_LEG = range(0, 4 * COMPLEX, COMPLEX)
MOMENTUM, PLUS, MINUS, LARGE, SMALL, LEG_SIZE = (k * COMPLEX for k in (0, 4, 6, 8, 9, 10))
ROWS = 4  # of a colour matrix, worked on together to hide the latency of the sums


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


@inlined
def _scalar(work: Floats, node: Any, first: int, operands: Table, coefficients: Floats) -> None:
    total = from_parts(0.0, 0.0)
    for t in range(first, node[2]):
        a, b = operands[t, 0], operands[t, 1]
        bracket = load(work, a, 0) * load(work, b, 1) - load(work, a, 1) * load(work, b, 0)
        total += coefficients[t] * bracket
    for t in range(node[2], node[3]):
        total += coefficients[t] * (load(work, operands[t, 0], 0) * load(work, operands[t, 1], 0))
    for t in range(node[3], node[4]):
        a, b = operands[t, 0], operands[t, 1]
        diagonal = load(work, a, 0) * load(work, b, 3) + load(work, a, 3) * load(work, b, 0)
        crossed = load(work, a, 1) * load(work, b, 2) + load(work, a, 2) * load(work, b, 1)
        total += coefficients[t] * (diagonal - crossed)
    store(work, node[1], 0, total)


@inlined
def _spinor(work: Floats, node: Any, first: int, operands: Table, coefficients: Floats) -> None:
    upper = lower = from_parts(0.0, 0.0)
    for t in range(first, node[2]):
        a, b, c = operands[t, 0], operands[t, 1], coefficients[t]
        b0, b1 = load(work, b, 0), load(work, b, 1)
        if node[0] == RIGHT:
            upper += c * (load(work, a, 0) * b0 + load(work, a, 1) * b1)
            lower += c * (load(work, a, 2) * b0 + load(work, a, 3) * b1)
        else:  # V⁰ - V·σ is the adjugate.
            upper += c * (load(work, a, 3) * b0 - load(work, a, 1) * b1)
            lower += c * (load(work, a, 0) * b1 - load(work, a, 2) * b0)
    for t in range(node[2], node[3]):
        scale, b = coefficients[t] * load(work, operands[t, 0], 0), operands[t, 1]
        upper += scale * load(work, b, 0)
        lower += scale * load(work, b, 1)
    store(work, node[1], 0, upper)
    store(work, node[1], 1, lower)


@inlined
def _vector(work: Floats, node: Any, first: int, operands: Table, coefficients: Floats) -> None:
    v0 = v1 = v2 = v3 = from_parts(0.0, 0.0)
    for t in range(first, node[2]):
        a, b, c = operands[t, 0], operands[t, 1], coefficients[t]
        a0, a1 = c * load(work, a, 0), c * load(work, a, 1)
        b0, b1 = load(work, b, 0), load(work, b, 1)
        v0 -= b0 * a1
        v1 += b0 * a0
        v2 -= b1 * a1
        v3 += b1 * a0
    for t in range(node[2], node[3]):
        scale, b = coefficients[t] * load(work, operands[t, 0], 0), operands[t, 1]
        v0 += scale * load(work, b, 0)
        v1 += scale * load(work, b, 1)
        v2 += scale * load(work, b, 2)
        v3 += scale * load(work, b, 3)
    store(work, node[1], 0, v0)
    store(work, node[1], 1, v1)
    store(work, node[1], 2, v2)
    store(work, node[1], 3, v3)


@inlined
def _propagator(work: Floats, node: Any, first: int, operands: Table, coefficients: Floats) -> None:
    """1 / (p² - m² + i m Γ); the two terms carry m² and m Γ."""
    p = operands[first, 0]
    virtuality = load_real(work, p, 0) * load_real(work, p, 3) - abs2(load(work, p, 1))
    denominator = from_parts(virtuality - coefficients[first], coefficients[first + 1])
    store(work, node[1], 0, conjugate(denominator) * (1.0 / abs2(denominator)))


@inlined
def _merge(work: Floats, node: Any, first: int, operands: Table) -> None:
    """One scalar or spinor with the density matrix of several that are parallel."""
    upper = lower = real(from_parts(0.0, 0.0))
    mixed = from_parts(0.0, 0.0)
    for t in range(first, node[4]):
        a0 = load(work, operands[t, 0], 0)
        upper += abs2(a0)
        if node[0] == DIRECTION:
            a1 = load(work, operands[t, 0], 1)
            lower += abs2(a1)
            mixed += a1 * conjugate(a0)
    store(work, node[1], 0, from_parts(sqrt(upper), 0.0))
    if node[0] == DIRECTION:
        alone = from_parts(sqrt(lower), 0.0)
        store(work, node[1], 1, if_positive(upper, mixed * (1.0 / sqrt(upper)), alone))


@inlined
def _square(work: Floats, node: Any, first: int, operands: Table, matrices: Floats) -> None:
    """Add |R A|² to a channel's sum; R is triangular, and stored in strips of four rows."""
    total = real(from_parts(0.0, 0.0))
    at = np.uint64(node[2])
    for top in range(first, node[4], ROWS):
        r0 = r1 = r2 = r3 = from_parts(0.0, 0.0)
        for t in range(top, node[4]):
            amplitude = load(work, operands[np.uint64(t), 0], 0)
            r0 += matrices[at] * amplitude
            r1 += matrices[at + np.uint64(1)] * amplitude
            r2 += matrices[at + np.uint64(2)] * amplitude
            r3 += matrices[at + np.uint64(3)] * amplitude
            at += np.uint64(ROWS)
        total += (abs2(r0) + abs2(r1)) + (abs2(r2) + abs2(r3))
    for _ in range(node[3]):
        total = total * load_real(work, RUNNING, 0) * load_real(work, RUNNING, 0)
    store(work, node[1], 0, load_real(work, node[1], 0) + total)


@kernel
def run(
    nodes: Table,
    operands: Table,
    coefficients: Floats,
    matrices: Floats,
    masses: Floats,
    workspace: int,
    channels: int,
    momenta: Floats,
    running: Floats,
) -> Floats:
    """|M|² of shape (channels, n) from C-contiguous momenta of shape (legs, 4, n).

    A row of `nodes` is its kind, where it stores, and the ends of its SPIN, SCALE and DOT terms; a
    SQUARE has the start of its matrix and its power of αs in place of the first two ends.
    `running` is empty, or each point's αs relative to that of the coefficients.
    """
    legs, n = len(masses), momenta.shape[2]
    out = np.empty((channels, n))
    memory = np.empty(workspace + (4 * legs + 1) * LANES)
    work = memory[-(np.int64(memory.ctypes.data) // 8) % LANES :]  # on a cache line
    sums = FIRST_LEG + legs * LEG_SIZE
    store(work, ZERO, 0, from_parts(0.0, 0.0))
    store(work, ONE, 0, from_parts(1.0, 0.0))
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

        first = np.uint32(0)
        for i in range(len(nodes)):
            node = nodes[i, 0], nodes[i, 1], nodes[i, 2], nodes[i, 3], nodes[i, 4]
            if node[0] == SCALAR:
                _scalar(work, node, first, operands, coefficients)
            elif node[0] <= RIGHT:
                _spinor(work, node, first, operands, coefficients)
            elif node[0] == VECTOR:
                _vector(work, node, first, operands, coefficients)
            elif node[0] == PROPAGATOR:
                _propagator(work, node, first, operands, coefficients)
            elif node[0] == SQUARE:
                _square(work, node, first, operands, matrices)
            else:
                _merge(work, node, first, operands)
            first = node[4]

        for channel in range(channels):
            for lane in range(min(LANES, n - start)):
                out[channel, start + lane] = work[sums + channel * COMPLEX + lane]
    return out
