"""The kernel that evaluates a model's features and parts, a tile of events at a time.

It runs the table that `hepeff.eff.program` writes. A unit is one number for each event of the
tile. Every event meets the same instructions wherever it stands, so a file gives the same bits
whole or in pieces.
"""

from enum import IntEnum

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES, SINGLE_LANES
from hepeff._lanes.functions import cos_and_sin, log
from hepeff._lanes.primitives import Lanes, get, if_positive, lanes, larger, put, singles, sqrt
from hepeff.eff.recipe import TINY
from hepeff.eff.tree_kernel import add_leaves

TILE = 64


class Code(IntEnum):
    """What an instruction does. Those up to SELECT are the operations of a `Step`."""

    LINEAR = 0
    PRODUCT = 1
    RATIO = 2
    MIN = 3
    MAX = 4
    SQRT = 5
    LOG = 6
    COS = 7
    SIN = 8
    ABOVE = 9
    CLIP = 10
    POLYNOMIAL = 11
    INTERPOLATE = 12
    EXP = 13
    LOGISTIC = 14
    DIVIDE = 15
    POWER = 16
    LN = 17
    ATAN2 = 18
    LESS = 19
    LESS_EQUAL = 20
    SELECT = 21
    #: x0 x1 + x2 x3 + ...
    DOT = 22
    #: A layer of `size` units. Each has a bias and then its weights among the constants.
    DENSE = 23
    #: The same in single precision, on units of their own; TO_SINGLE and TO_DOUBLE copy units over.
    DENSE_SINGLE = 24
    TO_SINGLE = 25
    TO_DOUBLE = 26
    #: `size` trees: their features are the arguments, and thresholds and leaves the constants.
    TREES = 27


ACTIVATIONS = ("linear", "tanh", "hyperbola", "square")
_TANH, _HYPERBOLA, _SQUARE = 1, 2, 3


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
def _dense(units: Floats, target: int, size: int, args: Ints, c: Floats, activation: int) -> None:
    """Two outputs at a time, for 16 events: eight sums in flight fill the pipelines of AVX2."""
    for j in range(0, size, 2):
        k = min(j + 1, size - 1)
        first, second = c[j * (len(args) + 1) :], c[k * (len(args) + 1) :]
        for at in range(0, TILE, 2 * LANES):
            a = b = lanes(first[0])
            d = e = lanes(second[0])
            for i in range(len(args)):
                x, y = get(units, (args[i], at)), get(units, (args[i], at + LANES))
                a, b = a + x * first[i + 1], b + y * first[i + 1]
                d, e = d + x * second[i + 1], e + y * second[i + 1]
            put(units, (target + k, at), d)
            put(units, (target + k, at + LANES), e)
            put(units, (target + j, at), a)
            put(units, (target + j, at + LANES), b)
    for j in range(target, target + size * (activation > 0)):
        for at in range(0, TILE, LANES):
            put(units, (j, at), _activated(get(units, (j, at)), activation))


@inlined
def _dense_single(
    units: Singles, target: int, size: int, args: Ints, c: Singles, activation: int
) -> None:
    for at in range(0, TILE, SINGLE_LANES):
        for j in range(0, size, 2):
            k = min(j + 1, size - 1)
            first, second = c[j * (len(args) + 1) :], c[k * (len(args) + 1) :]
            a, b = singles(first[0]), singles(second[0])
            for i in range(len(args)):
                x = get(units, (args[i], at))
                a, b = a + x * first[i + 1], b + x * second[i + 1]
            put(units, (target + k, at), b)
            put(units, (target + j, at), a)
        for j in range(target, target + size * (activation > 0)):
            put(units, (j, at), _activated(get(units, (j, at)), activation))


@inlined
def _sum(units: Floats, code: int, target: int, args: Ints, c: Floats) -> None:
    for at in range(0, TILE, 4 * LANES):
        a = b = d = e = lanes(c[0] if code == Code.LINEAR else 0.0)
        if code == Code.LINEAR:
            for i in range(len(args)):
                x, w = args[i], c[i + 1]
                a, b = a + get(units, (x, at)) * w, b + get(units, (x, at + LANES)) * w
                d = d + get(units, (x, at + 2 * LANES)) * w
                e = e + get(units, (x, at + 3 * LANES)) * w
        else:
            for i in range(len(args) // 2):
                x, y = args[2 * i], args[2 * i + 1]
                a = a + get(units, (x, at)) * get(units, (y, at))
                b = b + get(units, (x, at + LANES)) * get(units, (y, at + LANES))
                d = d + get(units, (x, at + 2 * LANES)) * get(units, (y, at + 2 * LANES))
                e = e + get(units, (x, at + 3 * LANES)) * get(units, (y, at + 3 * LANES))
        put(units, (target, at), a)
        put(units, (target, at + LANES), b)
        put(units, (target, at + 2 * LANES), d)
        put(units, (target, at + 3 * LANES), e)


@inlined
def _common_step(code: int, x: Lanes, y: Lanes, c: Floats) -> Lanes:
    if code == Code.PRODUCT:
        result = x * y
    elif code == Code.RATIO:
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
        result = if_positive(x - c[0], lanes(1.0), 0.0)
    elif code == Code.CLIP:
        result = _smaller(larger(x, c[0]), c[1])
    elif code == Code.POLYNOMIAL:
        result = lanes(0.0)
        for k in range(len(c) - 1, -1, -1):
            result = result * x + c[k]
    elif code == Code.INTERPOLATE:
        count = len(c) // 2
        result = lanes(c[count])
        for k in range(count - 1):
            slope = (c[count + k + 1] - c[count + k]) / (c[k + 1] - c[k])
            result = if_positive(c[k] - x, result, c[count + k] + slope * (x - c[k]))
        result = if_positive(c[count - 1] - x, result, c[-1])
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

    A row of the table holds the code, the target, the size, the activation, and where the arguments
    and the constants start and end.
    """
    for start in range(0, inputs.shape[1], TILE):
        count = min(TILE, inputs.shape[1] - start)
        for i in range(len(inputs)):
            given = inputs[i, start:]
            for event in range(count):
                units[i, event] = given[event]
        for row in table:
            code, target, size = row[0], row[1], row[2]
            args, c = arguments[row[4] : row[5]], constants[row[6] : row[7]]
            x, y = args[0], args[min(1, len(args) - 1)]
            if code == Code.LINEAR or code == Code.DOT:
                _sum(units, code, target, args, c)
            elif code <= Code.INTERPOLATE:
                for at in range(0, TILE, LANES):
                    value = _common_step(code, get(units, (x, at)), get(units, (y, at)), c)
                    put(units, (target, at), value)
            elif code <= Code.SELECT:
                for at in range(TILE):
                    units[target, at] = _rare_step(
                        code, units[x, at], units[y, at], units[args[-1], at]
                    )
            elif code == Code.DENSE:
                _dense(units, target, size, args, c, row[3])
            elif code == Code.DENSE_SINGLE:
                _dense_single(single_units, target, size, args, single_constants[row[6] :], row[3])
            elif code == Code.TO_SINGLE:
                for i in range(size):
                    source = units[args[i]]
                    for at in range(TILE):
                        single_units[target + i, at] = source[at]
            elif code == Code.TO_DOUBLE:
                for i in range(size):
                    single = single_units[args[i]]
                    for at in range(TILE):
                        units[target + i, at] = single[at]
            else:
                nodes = len(args) // size
                thresholds, leaves = (
                    c[: len(args)].reshape(size, nodes),
                    c[len(args) :].reshape(size, -1),
                )
                units[target] = 0.0
                add_leaves(
                    units, args.reshape(size, nodes), thresholds, leaves, row[3], units[target]
                )
        for i in range(len(wanted)):
            result, source = outputs[i, start:], units[wanted[i]]
            for event in range(count):
                result[event] = source[event]


@kernel
def sum_of_squares(shifts: Floats) -> Floats:
    """Of each column, always added in the same order."""
    total = np.zeros(shifts.shape[1])
    for row in shifts:
        for event in range(len(total)):
            total[event] += row[event] * row[event]
    return total
