"""The kernel that evaluates a model's features and parts, a tile of events at a time.

It runs the table that `hepeff.eff.program` writes. A unit is one number for each event of the
tile. Every event meets the same instructions wherever it stands, so a file gives the same bits
whole or in pieces.
"""

from typing import Any

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES, SINGLE_LANES
from hepeff._lanes.functions import cos_and_sin, log
from hepeff._lanes.primitives import Lanes, get, if_positive, lanes, larger, put, singles, sqrt
from hepeff.eff.instructions import ACTIVATIONS, Code, Row
from hepeff.eff.recipe import TINY
from hepeff.eff.tree_kernel import add_leaves

TILE = 64
_TANH, _HYPERBOLA, _SQUARE = map(ACTIVATIONS.index, ("tanh", "hyperbola", "square"))


@inlined
def _smaller(x: Lanes, y: Lanes) -> Lanes:
    return -larger(-x, -y)


@inlined
def _activated(z: Lanes, activation: int) -> Lanes:
    if activation == _TANH:
        # Lambert's continued fraction for z / 4, and the double-angle formula twice: within 1e-12.
        y = _smaller(larger(z, -19.0), 19.0) * 0.25
        s = y * y
        p = y * (1.0 + s * (17325 / 135135 + s * (378 / 135135 + s * (1 / 135135))))
        q = 1.0 + s * (62370 / 135135 + s * (3150 / 135135 + s * (28 / 135135)))
        p, q = 2.0 * p * q, p * p + q * q
        return 2.0 * p * q / (p * p + q * q)
    if activation == _HYPERBOLA:
        return sqrt(1.0 + z * z)
    return z * z if activation == _SQUARE else z


@inlined
def _at(array: Any, index: int) -> Any:
    """An element. Slices, and indices that might be negative, cost more than most instructions."""
    return array[np.uint64(index)]


@inlined
def _dense(units: Floats, row: Row, args: Ints, c: Floats) -> None:
    """Two outputs at a time, for 16 events: eight sums in flight fill the pipelines of AVX2."""
    for j in range(0, row.size, 2):
        k = min(j + 1, row.size - 1)
        first, second = row.constant + j * (row.args + 1), row.constant + k * (row.args + 1)
        for at in range(0, TILE, 2 * LANES):
            a = b = lanes(_at(c, first))
            d = e = lanes(_at(c, second))
            for i in range(row.args):
                unit, v, w = _at(args, row.arg + i), _at(c, first + i + 1), _at(c, second + i + 1)
                x, y = get(units, (unit, at)), get(units, (unit, at + LANES))
                a, b, d, e = a + x * v, b + y * v, d + x * w, e + y * w
            put(units, (row.target + k, at), d)
            put(units, (row.target + k, at + LANES), e)
            put(units, (row.target + j, at), a)
            put(units, (row.target + j, at + LANES), b)
    for j in range(row.target, row.target + row.size * (row.option > 0)):
        for at in range(0, TILE, LANES):
            put(units, (j, at), _activated(get(units, (j, at)), row.option))


@inlined
def _dense_single(units: Singles, row: Row, args: Ints, c: Singles) -> None:
    """Four outputs at a time, again for eight sums. The inputs are neighbouring units here."""
    source, last, stride = _at(args, row.arg), row.size - 1, row.args + 1
    for at in range(0, TILE, SINGLE_LANES):
        for j in range(0, row.size, 4):
            # Past the end, the last output is simply computed again.
            k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            p, q = row.constant + j * stride, row.constant + k * stride
            r, s = row.constant + m * stride, row.constant + n * stride
            a, b = singles(_at(c, p)), singles(_at(c, q))
            d, e = singles(_at(c, r)), singles(_at(c, s))
            for i in range(1, stride):
                x = get(units, (source + i - 1, at))
                a, b = a + x * _at(c, p + i), b + x * _at(c, q + i)
                d, e = d + x * _at(c, r + i), e + x * _at(c, s + i)
            put(units, (row.target + n, at), e)
            put(units, (row.target + m, at), d)
            put(units, (row.target + k, at), b)
            put(units, (row.target + j, at), a)
        for j in range(row.target, row.target + row.size * (row.option > 0)):
            put(units, (j, at), _activated(get(units, (j, at)), row.option))


@inlined
def _sum(units: Floats, row: Row, args: Ints, c: Floats) -> None:
    for at in range(0, TILE, 4 * LANES):
        a = b = d = e = lanes(_at(c, row.constant) if row.code == Code.LINEAR else 0.0)
        if row.code == Code.LINEAR:
            for i in range(row.args):
                x, w = _at(args, row.arg + i), _at(c, row.constant + i + 1)
                a, b = a + get(units, (x, at)) * w, b + get(units, (x, at + LANES)) * w
                d = d + get(units, (x, at + 2 * LANES)) * w
                e = e + get(units, (x, at + 3 * LANES)) * w
        else:
            for i in range(row.arg, row.arg + row.args, 2):
                x, y = _at(args, i), _at(args, i + 1)
                a = a + get(units, (x, at)) * get(units, (y, at))
                b = b + get(units, (x, at + LANES)) * get(units, (y, at + LANES))
                d = d + get(units, (x, at + 2 * LANES)) * get(units, (y, at + 2 * LANES))
                e = e + get(units, (x, at + 3 * LANES)) * get(units, (y, at + 3 * LANES))
        put(units, (row.target, at), a)
        put(units, (row.target, at + LANES), b)
        put(units, (row.target, at + 2 * LANES), d)
        put(units, (row.target, at + 3 * LANES), e)


@inlined
def _common_step(row: Row, x: Lanes, y: Lanes, c: Floats) -> Lanes:
    code, first, last = row.code, row.constant, row.constant + row.constants - 1
    if code == Code.RATIO:
        result = x / larger(y, TINY)
    elif code == Code.MIN:
        result = _smaller(x, y)
    elif code == Code.MAX:
        result = larger(x, y)
    elif code == Code.SQRT:
        result = sqrt(larger(x, 0.0))
    elif code == Code.LOG:
        result = log(larger(x, TINY))
    elif code == Code.ABOVE:
        result = if_positive(x - c[first], lanes(1.0), 0.0)
    elif code == Code.CLIP:
        result = _smaller(larger(x, c[first]), c[last])
    elif code == Code.POLYNOMIAL:
        result = lanes(0.0)
        for k in range(last, first - 1, -1):
            result = result * x + c[k]
    elif code == Code.INTERPOLATE:
        count = row.constants // 2
        result = lanes(c[first + count])
        for k in range(first, first + count - 1):
            slope = (c[count + k + 1] - c[count + k]) / (c[k + 1] - c[k])
            result = if_positive(c[k] - x, result, c[count + k] + slope * (x - c[k]))
        result = if_positive(c[last - count] - x, result, c[last])
    else:
        cos, sin = cos_and_sin(x)
        result = cos if code == Code.COS else sin
    return result


@inlined
def _rare_step(code: int, x: float, y: float, z: float) -> float:
    if code == Code.EXP:
        result = np.exp(x)
    elif code == Code.LOGISTIC:
        result = 1 / (1 + np.exp(-x))
    elif code == Code.DIVIDE:
        result = x / y
    elif code == Code.POWER:
        result = x**y
    elif code == Code.LN:
        result = np.log(x)
    elif code == Code.ATAN2:
        result = np.arctan2(x, y)
    elif code == Code.SELECT:
        result = y if x != 0 else z
    else:
        result = 1.0 if x < y or (x == y and code == Code.LESS_EQUAL) else 0.0
    return float(result)


@inlined
def _copy(source: Any, target: Any) -> None:
    """As many numbers as both hold. numba's own assignment of slices is not vectorised."""
    for k in range(min(len(source), len(target))):
        target[k] = source[k]


@kernel
def _other(
    units: Floats, single_units: Singles, row: Row, arguments: Ints, constants: Floats
) -> None:
    args, target = arguments[row.arg : row.arg + row.args], units[row.target]
    if row.code <= Code.SELECT:
        x, y, z = units[args[0]], units[args[min(1, row.args - 1)]], units[args[-1]]
        for at in range(TILE):
            target[at] = _rare_step(row.code, x[at], y[at], z[at])
    elif row.code == Code.TO_SINGLE:
        for i in range(row.size):
            _copy(units[args[i]], single_units[row.target + i])
    elif row.code == Code.TO_DOUBLE:
        for i in range(row.size):
            _copy(single_units[args[i]], units[row.target + i])
    else:
        c = constants[row.constant : row.constant + row.constants]
        thresholds, leaves = (
            c[: row.args].reshape(row.size, -1),
            c[row.args :].reshape(row.size, -1),
        )
        target[:] = 0.0
        add_leaves(units, args.reshape(row.size, -1), thresholds, leaves, row.option, target)


@kernel
def run_program(
    table: Ints,
    arguments: Ints,
    constants: Floats,
    single_constants: Singles,
    wanted: Ints,
    units: Floats,
    single_units: Singles,
    inputs: Floats,
    outputs: Floats,
) -> None:
    """Fill `outputs`, shape (wanted, events), with the `wanted` units. The inputs are the first.

    Each row of the table is a `Row`.
    """
    for start in range(0, inputs.shape[1], TILE):
        for i in range(len(inputs)):
            _copy(inputs[i, start:], units[i])
        for n in range(len(table)):
            row = Row(
                table[n, 0], table[n, 1], table[n, 2], table[n, 3],
                table[n, 4], table[n, 5], table[n, 6], table[n, 7],
            )  # fmt: skip
            x, y = _at(arguments, row.arg), _at(arguments, row.arg + min(1, row.args - 1))
            if row.code == Code.LINEAR or row.code == Code.DOT:
                _sum(units, row, arguments, constants)
            elif row.code == Code.PRODUCT:
                for at in range(0, TILE, LANES):
                    put(units, (row.target, at), get(units, (x, at)) * get(units, (y, at)))
            elif row.code <= Code.INTERPOLATE:
                for at in range(0, TILE, LANES):
                    value = _common_step(row, get(units, (x, at)), get(units, (y, at)), constants)
                    put(units, (row.target, at), value)
            elif row.code == Code.DENSE:
                _dense(units, row, arguments, constants)
            elif row.code == Code.DENSE_SINGLE:
                _dense_single(single_units, row, arguments, single_constants)
            else:
                _other(units, single_units, row, arguments, constants)
        for i in range(len(wanted)):
            _copy(units[wanted[i]], outputs[i, start:])


@kernel
def sum_of_squares(shifts: Floats) -> Floats:
    """Of each column, always added in the same order."""
    total = np.zeros(shifts.shape[1])
    for row in shifts:
        for event in range(len(total)):
            total[event] += row[event] * row[event]
    return total
