"""The passes of a dense tanh network over tiles of rows: where the time of a fit goes.

A tile holds TILE rows of every unit: the features, a one, each hidden layer followed by a one, and
the score. A map is five integers: its first input unit and their count, its first output unit and
their count, and where its matrix starts among the parameters. The last two maps lead to the score.
"""

from typing import Any

import numpy as np

from hepeff._arrays import Ints, Singles
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import SINGLE_LANES as LANES
from hepeff._lanes.primitives import (
    Lanes,
    fabs,
    get,
    if_positive,
    larger,
    put,
    singles,
    split_singles,
    sqrt,
)

TILE = 128
# The rows of a tile that follow its features.
SUCCESSES, TRIALS, OFFSET, EXPOSURE, EXTRA_ROWS = range(5)


@inlined
def _load(array: Singles, at: int) -> Lanes:
    return get(array, (at,))


@inlined
def _store(array: Singles, at: int, value: Lanes) -> None:
    put(array, (at,), value)


@inlined
def _exp(x: Lanes) -> Lanes:
    """exp(x) for x up to 16, to a few parts in a million: a series for x / 32, squared 5 times."""
    y = larger(x, -16.0) * (1 / 32)
    e = ((y * (1 / 5040) + 1 / 720) * y + 1 / 120) * y + 1 / 24
    e = (((e * y + 1 / 6) * y + 0.5) * y + 1.0) * y + 1.0
    for _ in range(5):
        e = e * e
    return e


@inlined
def _log(x: Lanes) -> Lanes:
    """ln(m 2^k) = k ln 2 + 2 atanh(s), with s = (m − 1) / (m + 1) below 0.18."""
    exponent, mantissa = split_singles(x)
    s, series = (mantissa - 1.0) / (mantissa + 1.0), singles(0.0)
    for order in range(7, 0, -2):
        series = series * s * s + 2 / order
    return exponent * np.log(2.0) + s * series


@inlined
def _rates(z: Lanes) -> tuple[Lanes, Lanes]:
    """ρ and 1 − ρ at log-odds z, each to full precision."""
    odds = _exp(0.0 - fabs(z))
    likelier = 1.0 / (1.0 + odds)
    return if_positive(z, likelier, odds * likelier), if_positive(z, odds * likelier, likelier)


@inlined
def _loss(z: Lanes, successes: Lanes, trials: Lanes, mixing: float) -> tuple[Lanes, Lanes, Lanes]:
    """The loss of a `Problem` at log-odds z, its slope, and its curvature for one trial."""
    rate, miss = _rates(z)
    kept = 1.0 - 2.0 * mixing
    mixed_rate, mixed_miss = mixing + kept * rate, mixing + kept * miss
    mixed_successes = mixing * trials + kept * successes
    loss = (mixed_successes - trials) * _log(mixed_miss) - mixed_successes * _log(mixed_rate)
    damping = kept * kept * rate * miss / (mixed_rate * mixed_miss)
    return loss, damping * (trials * rate - successes), damping * rate * miss


@inlined
def _single_product(
    w: Singles, start: int, step: int, source: Singles, into: Singles, units: Any
) -> None:
    """`_product` for one output, with four sums over different rows."""
    first, count, target, _ = units
    for lane in range(0, TILE, 4 * LANES):
        a = b = c = d = singles(0.0)
        for i in range(count):
            at, weight = (first + i) * TILE + lane, w[np.uint64(start + i * step)]
            a, b = a + _load(source, at) * weight, b + _load(source, at + LANES) * weight
            c = c + _load(source, at + 2 * LANES) * weight
            d = d + _load(source, at + 3 * LANES) * weight
        for k, total in enumerate((a, b, c, d)):
            _store(into, target * TILE + lane + k * LANES, total)


@inlined
def _product(
    w: Singles, start: int, steps: Any, source: Singles, into: Singles, units: Any
) -> None:
    """into[j] = Σ w[start + j steps[0] + i steps[1]] source[i], four j at a time."""
    first, count, target, outputs = units
    if outputs == 1:
        _single_product(w, start, steps[1], source, into, units)
        return
    for j in range(0, outputs, 4):
        # Past the end, the last output is simply computed again.
        j1, j2, j3 = min(j + 1, outputs - 1), min(j + 2, outputs - 1), min(j + 3, outputs - 1)
        for lane in range(0, TILE, LANES):
            out = target * TILE + lane
            a = b = c = d = singles(0.0)
            for i in range(count):
                x, k = _load(source, (first + i) * TILE + lane), start + i * steps[1]
                a = a + x * w[np.uint64(k + j * steps[0])]
                b = b + x * w[np.uint64(k + j1 * steps[0])]
                c = c + x * w[np.uint64(k + j2 * steps[0])]
                d = d + x * w[np.uint64(k + j3 * steps[0])]
            _store(into, out + j3 * TILE, d)
            _store(into, out + j2 * TILE, c)
            _store(into, out + j1 * TILE, b)
            _store(into, out + j * TILE, a)


@inlined
def _accumulate(sums: Singles, start: int, values: Singles, back: Singles, units: Any) -> None:
    """sums[j, i] += back[j] values[i], summed over the tile but kept apart by lane."""
    first, count, target, outputs = units
    for j in range(0, outputs, 2):
        for i in range(0, count, 2):
            # Two by two, so that each load serves two products. An odd last one is done twice.
            j1, i1 = min(j + 1, outputs - 1), min(i + 1, count - 1)
            row, next_row = start + j * count, start + j1 * count
            a, b = _load(sums, (row + i) * LANES), _load(sums, (row + i1) * LANES)
            c, d = _load(sums, (next_row + i) * LANES), _load(sums, (next_row + i1) * LANES)
            for lane in range(0, TILE, LANES):
                x = _load(values, (first + i) * TILE + lane)
                x1 = _load(values, (first + i1) * TILE + lane)
                y = _load(back, (target + j) * TILE + lane)
                a, b = a + x * y, b + x1 * y
                y = _load(back, (target + j1) * TILE + lane)
                c, d = c + x * y, d + x1 * y
            _store(sums, (next_row + i1) * LANES, d)
            _store(sums, (next_row + i) * LANES, c)
            _store(sums, (row + i1) * LANES, b)
            _store(sums, (row + i) * LANES, a)


@inlined
def _row(maps: Ints, m: int) -> tuple[int, int, int, int, int]:
    return maps[m, 0], maps[m, 1], maps[m, 2], maps[m, 3], maps[m, 4]


@inlined
def _forward(w: Singles, maps: Ints, values: Singles, slopes: Singles) -> None:
    """From the features to the score. The direct term is left in the unit after that."""
    hidden = len(maps) - 2
    for m in range(len(maps)):
        first, count, target, outputs, start = _row(maps, m)
        units = (first, count, target + (m > hidden), outputs)
        _product(w, start, (count, 1), values, values, units)
        for at in range(target * TILE, (target + outputs * (m < hidden)) * TILE, LANES):
            h = 2.0 / (1.0 + _exp(0.0 - larger(2.0 * _load(values, at), -16.0))) - 1.0
            _store(slopes, at, 1.0 - h * h)
            _store(values, at, h)


@kernel
def scores(w: Singles, maps: Ints, tiles: Singles, work: Singles, out: Singles) -> None:
    """Fill `out`, shape (tiles, TILE), with each row's score."""
    values, slopes = work[0].reshape(-1), work[1].reshape(-1)
    flat_tiles, flat_out, score = tiles.reshape(-1), out.reshape(-1), maps[-1, 2] * TILE
    for tile in range(len(tiles)):
        for at in range(0, (tiles.shape[1] - EXTRA_ROWS) * TILE, LANES):
            _store(values, at, _load(flat_tiles, tile * tiles.shape[1] * TILE + at))
        _forward(w, maps, values, slopes)
        for lane in range(0, TILE, LANES):
            z = _load(values, score + lane) + _load(values, score + TILE + lane)
            _store(flat_out, tile * TILE + lane, z)


@kernel
def passes(
    w: Singles,
    maps: Ints,
    tiles: Singles,
    mixing: float,
    work: Singles,
    sums: Singles,
    jacobian: Singles,
) -> float:
    """Return the loss, and add its gradient to `sums`, shape (parameters, LANES).

    `tiles` has shape (tiles, features + EXTRA_ROWS, TILE), with the arrays of a `Problem`. If
    `jacobian`, shape (parameters, rows), has any columns, it is filled instead of `sums`: with the
    derivatives of the score, times the root of the loss's curvature.
    """
    values, slopes, back = work[0].reshape(-1), work[1].reshape(-1), work[2].reshape(-1)
    flat_tiles, flat_sums, flat_jacobian = tiles.reshape(-1), sums.reshape(-1), jacobian.reshape(-1)
    features, score = tiles.shape[1] - EXTRA_ROWS, maps[-1, 2] * TILE
    loss, lane_losses = 0.0, np.empty(LANES, np.float32)
    for tile in range(len(tiles)):
        data = tile * tiles.shape[1] * TILE
        for at in range(0, features * TILE, LANES):
            _store(values, at, _load(flat_tiles, data + at))
        _forward(w, maps, values, slopes)

        tile_loss = singles(0.0)
        for lane in range(0, TILE, LANES):
            extra = data + features * TILE + lane
            z = _load(values, score + lane) + _load(values, score + TILE + lane)
            lost, slope, curvature = _loss(
                z + _load(flat_tiles, extra + OFFSET * TILE),
                _load(flat_tiles, extra + SUCCESSES * TILE),
                _load(flat_tiles, extra + TRIALS * TILE),
                mixing,
            )
            tile_loss = tile_loss + lost
            if jacobian.size:
                slope = sqrt(curvature * _load(flat_tiles, extra + EXPOSURE * TILE))
            _store(back, score + lane, slope)
        _store(lane_losses, 0, tile_loss)
        for lane in range(LANES):
            loss += lane_losses[lane]

        for m in range(len(maps) - 1, -1, -1):
            first, count, target, outputs, start = _row(maps, m)
            if jacobian.size:
                for k in range(outputs * count):
                    at = (start + k) * jacobian.shape[1] + tile * TILE
                    i, j = (first + k % count) * TILE, (target + k // count) * TILE
                    for lane in range(0, TILE, LANES):
                        term = _load(values, i + lane) * _load(back, j + lane)
                        _store(flat_jacobian, at + lane, term)
            else:
                _accumulate(flat_sums, start, values, back, (first, count, target, outputs))
            if first:
                _product(w, start, (1, count), back, back, (target, outputs, first, count - 1))
                for at in range(first * TILE, (first + count - 1) * TILE, LANES):
                    _store(back, at, _load(back, at) * _load(slopes, at))
    return loss
