"""The passes of a dense network over tiles of rows: where the time of a fit goes.

A tile holds TILE rows of every unit: the features, a one, each hidden layer followed by a one, and
the score. A map is five integers: its first input unit and their count, its first output unit and
their count, and where its matrix starts among the parameters. The last two maps lead to the score.
"""

from typing import Any

import numpy as np

from hepeff._jit import Ints, inlined, kernel
from hepeff.eff.learn.lanes import LANES, larger, load, repeat, root, store
from hepeff.eff.stored import Singles

TILE = 4 * LANES
ACTIVATIONS = ("tanh", "hyperbola", "square")
TANH, HYPERBOLA = 0, 1


@inlined
def _exp(x: Any) -> Any:
    """exp(x) for x up to 16, to a few parts in a million: a series for x / 32, squared 5 times."""
    y = larger(x, -16.0) * (1 / 32)
    e = repeat(1.0)
    for order in range(7, 0, -1):
        e = 1.0 + e * y * (1 / order)
    for _ in range(5):
        e = e * e
    return e


@inlined
def _loss(z: Any, successes: Any, trials: Any, signed: bool) -> Any:
    """The loss of a `Problem` at log-odds z, its slope, and its curvature for positive weights."""
    positive = larger(z, 0.0)
    odds = _exp(z - 2.0 * positive)
    rate, change = _exp(z - positive) / (1.0 + odds), odds / ((1.0 + odds) * (1.0 + odds))
    slope, curvature = trials * rate - successes, larger(trials, 0.0 - trials) * change
    if signed:
        return 2.0 * rate * (slope - successes), 4.0 * change * slope, 4.0 * change * curvature
    # log(1 + odds) = 2 atanh(s), with s below 1/3.
    s, series = odds / (2.0 + odds), repeat(0.0)
    for order in range(11, 0, -2):
        series = series * s * s + 2 / order
    return trials * (positive + s * series) - successes * z, slope, curvature


@inlined
def _product(
    w: Singles, start: int, steps: Any, source: Singles, into: Singles, units: Any
) -> None:
    """into[j] = Σ w[start + j steps[0] + i steps[1]] source[i], four j at a time."""
    first, count, target, outputs = units
    for j in range(0, outputs, 4):
        # Past the end, the last output is simply computed again.
        j1, j2, j3 = min(j + 1, outputs - 1), min(j + 2, outputs - 1), min(j + 3, outputs - 1)
        for lane in range(0, TILE, LANES):
            out = target * TILE + lane
            a = b = c = d = repeat(0.0)
            for i in range(count):
                x, k = load(source, (first + i) * TILE + lane), start + i * steps[1]
                a = a + x * w[np.uint64(k + j * steps[0])]
                b = b + x * w[np.uint64(k + j1 * steps[0])]
                c = c + x * w[np.uint64(k + j2 * steps[0])]
                d = d + x * w[np.uint64(k + j3 * steps[0])]
            store(into, out + j3 * TILE, d)
            store(into, out + j2 * TILE, c)
            store(into, out + j1 * TILE, b)
            store(into, out + j * TILE, a)


@inlined
def _accumulate(sums: Singles, start: int, values: Singles, back: Singles, units: Any) -> None:
    """sums[j, i] += back[j] values[i], summed over the tile but kept apart by lane."""
    first, count, target, outputs = units
    for j in range(outputs):
        row = (target + j) * TILE
        a, b = load(back, row), load(back, row + LANES)
        c, d = load(back, row + 2 * LANES), load(back, row + 3 * LANES)
        for i in range(count):
            at, k = (first + i) * TILE, (start + j * count + i) * LANES
            total = load(sums, k) + a * load(values, at) + b * load(values, at + LANES)
            total = total + c * load(values, at + 2 * LANES) + d * load(values, at + 3 * LANES)
            store(sums, k, total)


@kernel
def passes(
    w: Singles,
    maps: Ints,
    activations: Ints,
    tiles: Singles,
    offset: float,
    signed: bool,
    work: Singles,
    sums: Singles,
    jacobian: Singles,
) -> float:
    """Return the loss, and add its gradient to `sums`, shape (parameters, LANES).

    `tiles` has shape (tiles, features + 2, TILE) and ends with the successes and the trials. If
    `jacobian`, shape (parameters, rows), has any columns, it is filled instead of `sums`: with the
    derivatives of the score, times the root of the loss's curvature.
    """
    values, slopes, back = work[0], work[1], work[2]
    features, hidden, score = tiles.shape[1] - 2, len(maps) - 2, maps[-1, 2] * TILE
    loss, lane_losses = 0.0, np.empty(LANES, np.float32)
    for tile in range(len(tiles)):
        data = tile * (features + 2) * TILE
        for at in range(0, features * TILE, LANES):
            store(values, at, load(tiles, data + at))
        for m in range(len(maps)):
            first, count, target, outputs, start = (
                maps[m, 0],
                maps[m, 1],
                maps[m, 2],
                maps[m, 3],
                maps[m, 4],
            )
            # The direct term is left in the unit after the score.
            units = (first, count, target + (m > hidden), outputs)
            _product(w, start, (count, 1), values, values, units)
            for at in range(target * TILE, (target + outputs * (m < hidden)) * TILE, LANES):
                z = load(values, at)
                if activations[m] == TANH:
                    h = 2.0 / (1.0 + _exp(0.0 - larger(2.0 * z, -16.0))) - 1.0
                    store(slopes, at, 1.0 - h * h)
                elif activations[m] == HYPERBOLA:
                    h = root(1.0 + z * z)
                    store(slopes, at, z / h)
                else:
                    h = z * z
                    store(slopes, at, z + z)
                store(values, at, h)

        tile_loss = repeat(0.0)
        for lane in range(0, TILE, LANES):
            z = load(values, score + lane) + load(values, score + TILE + lane) + offset
            successes = load(tiles, data + features * TILE + lane)
            trials = load(tiles, data + (features + 1) * TILE + lane)
            lost, slope, curvature = _loss(z, successes, trials, signed)
            tile_loss = tile_loss + lost
            store(back, score + lane, root(curvature) if jacobian.size else slope)
        store(lane_losses, 0, tile_loss)
        for lane in range(LANES):
            loss += lane_losses[lane]

        for m in range(len(maps) - 1, -1, -1):
            first, count, target, outputs, start = (
                maps[m, 0],
                maps[m, 1],
                maps[m, 2],
                maps[m, 3],
                maps[m, 4],
            )
            if jacobian.size:
                for k in range(outputs * count):
                    at = (start + k) * jacobian.shape[1] + tile * TILE
                    i, j = (first + k % count) * TILE, (target + k // count) * TILE
                    for lane in range(0, TILE, LANES):
                        store(jacobian, at + lane, load(values, i + lane) * load(back, j + lane))
            else:
                _accumulate(sums, start, values, back, (first, count, target, outputs))
            if first:
                _product(w, start, (1, count), back, back, (target, outputs, first, count - 1))
                for at in range(first * TILE, (first + count - 1) * TILE, LANES):
                    store(back, at, load(back, at) * load(slopes, at))
    return loss
