"""The arithmetic of each kind of node, at as many points as fit in a vector register.

Each function runs the node whose heading is row t, and returns the next heading's row. Its loops
end on a change of code and not on a count, because LLVM would unroll those, at a loss.
"""

import numpy as np

from hepeff._jit import inlined
from hepeff._lanes.complex_numbers import (
    abs2,
    conjugate,
    constant,
    from_parts,
    load,
    load_real,
    minus,
    plus,
    real,
    store,
)
from hepeff._lanes.primitives import if_positive, sqrt
from hepeff._lanes.views import entry
from hepeff.mem.amplitudes.program import COPY, DIRECTION, DOT, SCALE, SPIN, STRIP, Numbers, Rows


@inlined
def _term(rows: Rows, t: int) -> tuple[int, int, float]:
    row = entry(rows, t)
    return row["a"], row["b"], row["coefficient"]


@inlined
def code(rows: Rows, t: int) -> int:
    found: int = entry(rows, t)["code"]
    return found


@inlined
def scalar(work: Numbers, rows: Rows, t: int) -> int:
    out, t = entry(rows, t)["a"], t + 1
    total = constant(work, 0.0, 0.0)
    while code(rows, t) == SPIN:
        a, b, c = _term(rows, t)
        total += c * minus(load(work, a, 0) * load(work, b, 1), load(work, a, 1), load(work, b, 0))
        t += 1
    while code(rows, t) == DOT:
        a, b, c = _term(rows, t)
        diagonal = plus(load(work, a, 0) * load(work, b, 3), load(work, a, 3), load(work, b, 0))
        crossed = plus(load(work, a, 1) * load(work, b, 2), load(work, a, 2), load(work, b, 1))
        total += c * (diagonal - crossed)
        t += 1
    while code(rows, t) == SCALE:
        a, b, c = _term(rows, t)
        total += c * (load(work, a, 0) * load(work, b, 0))
        t += 1
    while code(rows, t) == COPY:
        _, b, c = _term(rows, t)
        total += c * load(work, b, 0)
        t += 1
    store(work, out, 0, total)
    return t


@inlined
def spinor(work: Numbers, rows: Rows, t: int, is_right: bool) -> int:
    out, t = entry(rows, t)["a"], t + 1
    upper = lower = constant(work, 0.0, 0.0)
    while code(rows, t) == SPIN:
        a, b, c = _term(rows, t)
        b0, b1 = c * load(work, b, 0), c * load(work, b, 1)
        if is_right:
            upper = plus(plus(upper, load(work, a, 0), b0), load(work, a, 1), b1)
            lower = plus(plus(lower, load(work, a, 2), b0), load(work, a, 3), b1)
        else:  # V⁰ - V·σ is the adjugate.
            upper = minus(plus(upper, load(work, a, 3), b0), load(work, a, 1), b1)
            lower = plus(minus(lower, load(work, a, 2), b0), load(work, a, 0), b1)
        t += 1
    while code(rows, t) == SCALE:
        a, b, c = _term(rows, t)
        scale = c * load(work, a, 0)
        upper, lower = plus(upper, scale, load(work, b, 0)), plus(lower, scale, load(work, b, 1))
        t += 1
    while code(rows, t) == COPY:
        _, b, c = _term(rows, t)
        upper, lower = upper + c * load(work, b, 0), lower + c * load(work, b, 1)
        t += 1
    store(work, out, 0, upper)
    store(work, out, 1, lower)
    return t


@inlined
def vector(work: Numbers, rows: Rows, t: int) -> int:
    out, t = entry(rows, t)["a"], t + 1
    v0 = v1 = v2 = v3 = constant(work, 0.0, 0.0)
    while code(rows, t) == SPIN:
        a, b, c = _term(rows, t)
        a0, a1 = c * load(work, a, 0), c * load(work, a, 1)
        v0, v1 = minus(v0, load(work, b, 0), a1), plus(v1, load(work, b, 0), a0)
        v2, v3 = minus(v2, load(work, b, 1), a1), plus(v3, load(work, b, 1), a0)
        t += 1
    while code(rows, t) == SCALE:
        a, b, c = _term(rows, t)
        scale = c * load(work, a, 0)
        v0, v1 = plus(v0, scale, load(work, b, 0)), plus(v1, scale, load(work, b, 1))
        v2, v3 = plus(v2, scale, load(work, b, 2)), plus(v3, scale, load(work, b, 3))
        t += 1
    while code(rows, t) == COPY:
        _, b, c = _term(rows, t)
        v0, v1 = v0 + c * load(work, b, 0), v1 + c * load(work, b, 1)
        v2, v3 = v2 + c * load(work, b, 2), v3 + c * load(work, b, 3)
        t += 1
    store(work, out, 0, v0)
    store(work, out, 1, v1)
    store(work, out, 2, v2)
    store(work, out, 3, v3)
    return t


@inlined
def merge(work: Numbers, rows: Rows, t: int) -> int:
    """One scalar or spinor with the density matrix of several that are parallel."""
    kind, out, t = code(rows, t), entry(rows, t)["a"], t + 1
    mixed = constant(work, 0.0, 0.0)
    upper = lower = real(mixed)
    while code(rows, t) == COPY:
        first = load(work, entry(rows, t)["b"], 0)
        upper += abs2(first)
        if kind == DIRECTION:
            second = load(work, entry(rows, t)["b"], 1)
            lower += abs2(second)
            mixed += second * conjugate(first)
        t += 1
    store(work, out, 0, from_parts(sqrt(upper), 0.0))
    if kind == DIRECTION:
        alone = from_parts(sqrt(lower), 0.0)
        store(work, out, 1, if_positive(upper, mixed * (1.0 / sqrt(upper)), alone))
    return t


@inlined
def square(work: Numbers, rows: Rows, t: int, matrices: Numbers) -> int:
    """Add |R A|² to a channel's sum, where the terms are the colour-ordered amplitudes A."""
    out, at, top = entry(rows, t)["a"], np.int64(entry(rows, t)["b"]), t + 1
    total = load_real(work, out, 0)
    while True:
        r0 = r1 = r2 = r3 = constant(work, 0.0, 0.0)
        t = top
        while code(rows, t) == COPY:
            a = load(work, entry(rows, t)["b"], 0)
            r0, r1 = r0 + entry(matrices, at) * a, r1 + entry(matrices, at + 1) * a
            r2, r3 = r2 + entry(matrices, at + 2) * a, r3 + entry(matrices, at + 3) * a
            at, t = at + STRIP, t + 1
        total += (abs2(r0) + abs2(r1)) + (abs2(r2) + abs2(r3))
        top += STRIP
        if top >= t:
            store(work, out, 0, total)
            return t
