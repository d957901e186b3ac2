"""The one compiled kernel that runs every `Program`, one vector register of points at a time.

It computes in the precision of the program's numbers. The propagators' denominators, where most
digits cancel, are always taken from the momenta in double precision.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hepeff._arrays import Floats
from hepeff._jit import inlined, kernel
from hepeff._lanes.complex_numbers import (
    REGISTER_BYTES,
    abs2,
    conjugate,
    constant,
    from_parts,
    load_real,
    narrowed,
    read_doubles,
    store,
    widened,
    write_doubles,
)
from hepeff._lanes.primitives import Lanes, fabs, if_positive, sqrt
from hepeff._lanes.views import borrowed, entry
from hepeff.mem.amplitudes import nodes
from hepeff.mem.amplitudes.nodes import code
from hepeff.mem.amplitudes.program import (
    COMPLEX,
    END,
    FIRST_LEG,
    IMAGINARY,
    LARGE,
    LEFT,
    LEG_SIZE,
    MINUS,
    MOMENTUM,
    ONE,
    PLUS,
    PROPAGATOR,
    RIGHT,
    RUNNING,
    SCALAR,
    SMALL,
    SQUARE,
    VECTOR,
    ZERO,
    Numbers,
    Program,
    Rows,
)

_CACHE_LINE = 64
# Added to |pz| in GeV, so that a particle at rest has a direction. Its square is a normal single.
_NUDGE = 1e-17


@inlined
def _momentum(momenta: Floats, leg: int, start: int, work: Numbers) -> tuple[Lanes, ...]:
    """E, px, py and pz of one leg at the points from `start` on, in double precision."""
    n = momenta.shape[2]
    at = 4 * leg * n + start
    e, x = read_doubles(momenta, at, work), read_doubles(momenta, at + n, work)
    return e, x, read_doubles(momenta, at + 2 * n, work), read_doubles(momenta, at + 3 * n, work)


@inlined
def _prepare_leg(work: Numbers, leg: int, momenta: Floats, start: int, mass: float) -> None:
    """The momentum, the two-spinors of both helicities, and √(E ± |p|)."""
    at = FIRST_LEG + leg * LEG_SIZE
    e, x, y, z = _momentum(momenta, leg, start, work)
    transverse = narrowed(from_parts(x, y), work)
    store(work, at + MOMENTUM, 0, from_parts(narrowed(e + z, work), 0.0))
    store(work, at + MOMENTUM, 1, conjugate(transverse))
    store(work, at + MOMENTUM, 2, transverse)
    store(work, at + MOMENTUM, 3, from_parts(narrowed(e - z, work), 0.0))

    # The phases differ between the hemispheres, so that no direction is singular.
    pz = narrowed(z, work)
    along = fabs(pz) + _NUDGE
    p = sqrt(abs2(transverse) + along * along)
    norm = 1.0 / sqrt(2.0 * p * (p + along))
    major, minor = from_parts(norm * (p + along), 0.0), norm * transverse
    upper, lower = if_positive(pz, major, conjugate(minor)), if_positive(pz, minor, major)
    store(work, at + PLUS, 0, upper)
    store(work, at + PLUS, 1, lower)
    store(work, at + MINUS, 0, -1.0 * conjugate(lower))
    store(work, at + MINUS, 1, conjugate(upper))
    large = sqrt(narrowed(e, work) + p)
    store(work, at + LARGE, 0, from_parts(large, 0.0))
    if mass:
        store(work, at + SMALL, 0, from_parts(mass / large, 0.0))


@inlined
def _propagator(work: Numbers, out: int, pole: Any, momenta: Floats, start: int) -> None:
    """1 / (p² - m² + i m Γ), where p flows in with the two beams and out with the other legs."""
    e = x = y = z = widened(load_real(work, ZERO, 0))
    legs = pole["legs"]
    while legs:
        leg: int = trailing_zeros(legs)  # type: ignore[call-arg]
        sign, p = 1.0 if leg < 2 else -1.0, _momentum(momenta, leg, start, work)
        e, x, y, z = e + sign * p[0], x + sign * p[1], y + sign * p[2], z + sign * p[3]
        legs &= legs - 1
    virtuality = (e + z) * (e - z) - (x * x + y * y) - pole["squared_mass"]
    denominator = from_parts(narrowed(virtuality, work), pole["damping"])
    store(work, out, 0, conjugate(denominator) * (1.0 / abs2(denominator)))


@inlined
def _run_nodes(
    rows: Rows, poles: Rows, matrices: Numbers, work: Numbers, momenta: Floats, start: int
) -> None:
    """Nodes of one kind stand together, so each kind has a loop of its own."""
    t: Any = np.int64(0)  # A literal would have every node compiled twice.
    while code(rows, t) != END:
        while code(rows, t) == SCALAR:
            t = nodes.scalar(work, rows, t)
        while code(rows, t) == LEFT:
            t = nodes.spinor(work, rows, t, False)
        while code(rows, t) == RIGHT:
            t = nodes.spinor(work, rows, t, True)
        while code(rows, t) == VECTOR:
            t = nodes.vector(work, rows, t)
        while code(rows, t) == PROPAGATOR:
            heading, t = entry(rows, t), t + 1
            _propagator(work, heading["a"], entry(poles, heading["b"]), momenta, start)
        while PROPAGATOR < code(rows, t) < SQUARE:
            t = nodes.merge(work, rows, t)
        while code(rows, t) == SQUARE:
            t = nodes.square(work, rows, t, matrices)


@kernel
def run(program: Program, momenta: Floats, running: Floats, memory: Numbers) -> Floats:
    """The program's sums, of shape (sums, n), from C-contiguous momenta of shape (legs, 4, n).

    n must be at least the number of lanes. `running` is empty, or holds each point's αs relative to
    that of the coefficients. `memory` has room for the workspace from its first cache line on.
    """
    size, n = program.matrices.itemsize, momenta.shape[2]
    out = np.empty((len(program.powers), n))
    work = borrowed(memory[-np.int64(memory.ctypes.data) % _CACHE_LINE // size :])
    rows, poles, matrices = (
        borrowed(program.rows),
        borrowed(program.poles),
        borrowed(program.matrices),
    )
    points = borrowed(momenta)
    sums = FIRST_LEG + len(program.masses) * LEG_SIZE
    for zero in range(IMAGINARY // COMPLEX):
        store(work, ZERO, zero, constant(work, 0.0, 0.0))
    store(work, ONE, 0, constant(work, 1.0, 0.0))
    store(work, IMAGINARY, 0, constant(work, 0.0, 1.0))
    store(work, RUNNING, 0, constant(work, 1.0, 0.0))
    for first in range(0, n, REGISTER_BYTES // size):
        start = min(first, n - REGISTER_BYTES // size)  # The last points may be computed twice.
        for leg in range(len(program.masses)):
            _prepare_leg(work, leg, points, start, program.masses[leg])
        if len(running):
            store(work, RUNNING, 0, narrowed(sqrt(read_doubles(running, start, work)), work))
        for channel in range(len(out)):
            store(work, sums, channel, constant(work, 0.0, 0.0))
        _run_nodes(rows, poles, matrices, work, points, start)
        for channel in range(len(out)):
            total = widened(load_real(work, sums, channel))
            total = program.unit * if_positive(total - program.smallest, total, np.nan)
            for _ in range(program.powers[channel] if len(running) else 0):
                total = total * read_doubles(running, start, work)
            write_doubles(out, channel * n + start, total)
    return out


def evaluate(program: Program, momenta: Floats, running: Floats) -> Floats:
    """`run` for any number of points."""
    n, size = momenta.shape[2], program.matrices.itemsize
    memory = np.empty((program.workspace + _CACHE_LINE) // size, program.matrices.dtype)
    if n >= REGISTER_BYTES // size or not n:
        return run(program, momenta, running, memory)
    filled = np.minimum(np.arange(REGISTER_BYTES // size), n - 1)
    running = running.take(filled) if len(running) else running
    return run(program, momenta.take(filled, axis=2), running, memory)[:, :n].copy()
