"""The first phase of a round: weigh many points with the surrogate, and keep a few of them."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import exp
from hepeff._lanes.primitives import get, lane_sum, lanes, larger, put
from hepeff.mem.engine import groups
from hepeff.mem.engine.mixture import Allotment, Mixtures, draw, quantiles
from hepeff.mem.engine.streams import Use, children, uniform
from hepeff.mem.engine.term import Chart, Points

# A row's packs are thinned in runs of at most this length. About `_CHUNK` packs of whole runs are
# worked on at once: more would leave the processor's cache, and fewer would wait for Python.
_RUN, _CHUNK = 128, 1024

# glibc returns freed arrays to the system until it has seen a larger one freed. Without this, page
# faults on each chunk's fresh arrays cost more than the arithmetic.
np.empty(30 << 20, np.uint8)


class Kept(NamedTuple):
    """The points that thinning has kept, sorted by row.

    Attributes
    ----------
    row, t, p
        Each point's assignment, its coordinates and its momenta (points, legs, 4).
    log_cheap, log_response
        As in `Points`.
    log_own, log_weight
        ln of its own weight, and of the weight of all the points that it stands for.
    """

    row: Ints
    t: Floats
    p: Floats
    log_cheap: Floats
    log_response: Floats
    log_own: Floats
    log_weight: Floats

    def take(self, points: Ints | slice) -> "Kept":
        return Kept._make(column[points] for column in self)


class Survey(NamedTuple):
    """For each row that has drawn points: ln of its cheap integral, and its relative variance."""

    row: Ints
    log_sum: Floats
    variance: Floats
    kept: Kept


class _Runs(NamedTuple):
    """Each run's end, the points that it keeps and its random number; then its results."""

    stop: Ints
    keep: Ints
    position: Floats
    log_sum: Floats
    squares: Floats


def survey(chart: Chart, mixtures: Mixtures, allotment: Allotment, kept_share: Floats) -> Survey:
    """Draw the allotted packs, and keep about each row's `kept_share` of the points."""
    (rows,) = np.nonzero(allotment.packs)
    packs, mapping = allotment.packs[rows], chart.mapping
    counts = -(-packs // _RUN)
    owner, number = np.arange(len(rows)).repeat(counts), groups.places(counts)
    length, of_run = np.minimum(packs[owner] - _RUN * number, _RUN), rows[owner]
    keep = np.ceil(kept_share[of_run] * LANES * length).astype(np.int64)
    position = uniform(children(allotment.key[of_run], -1 - number), Use.THINNING)
    runs = _Runs(np.cumsum(length), keep, position, *np.empty((2, len(owner))))
    room, legs = int(keep.sum()), chart.term.measured.shape[1]
    arrays = np.empty((room, mapping.dimensions)), np.empty((room, legs, 4)), *np.empty((4, room))
    kept = Kept(np.empty(room, np.int64), *arrays)
    row, place = rows.repeat(packs), groups.places(packs)
    ends = np.flatnonzero(np.diff((runs.stop - 1) // _CHUNK, append=-1)) + 1
    first = start = count = 0
    for last, stop in zip(ends.tolist(), runs.stop[ends - 1].tolist(), strict=True):
        own = row[start:stop]
        t, volume = draw(
            mixtures, allotment, own, place[start:stop], len(mapping.flat), quantiles()
        )
        points = chart.at_coordinates(t, own, volume, mapping.shapes)
        count = _thin(points, t, runs, first, last, start, kept, count)
        first, start = last, stop
    log_sum = groups.log_total(owner, runs.log_sum, len(rows))
    squares = runs.squares * np.nan_to_num(np.exp(2 * (runs.log_sum - log_sum[owner])))
    variance = np.maximum(groups.total(owner, squares, len(rows)) - 1 / (LANES * packs), 0.0)
    # A row that is sampled only now and then adds the variance of that chance.
    variance += np.maximum(1 - allotment.expected[rows], 0.0)
    return Survey(rows, log_sum, variance, kept.take(slice(count)))


@kernel
def _thin(
    points: Points,
    t: Floats,
    runs: _Runs,
    first: int,
    last: int,
    start: int,
    kept: Kept,
    count: int,
) -> int:
    """Sum the weights of the runs from `first` to `last`, whose packs begin at `start`.

    Systematic resampling then adds points to `kept`, which holds `count` so far. A run's `squares`
    is Σ w² / (Σ w)², where w is summed over the solutions of one point.
    """
    log_cheap, measure, origin = points.log_cheap, points.measure, points.origin
    weight, highest, stop = np.empty_like(measure), np.empty(LANES), 0
    for run in range(first, last):
        begin, peak = stop, lanes(-math.inf)
        while stop < len(origin) and origin[stop] < runs.stop[run] - start:
            peak, stop = larger(get(log_cheap, (stop, 0)), peak), stop + 1
        put(highest, (0,), peak)
        unit = highest.max()
        total = squares = summed = lanes(0.0)
        for i in range(begin, stop):
            put(weight, (i, 0), exp(get(log_cheap, (i, 0)) - unit) * get(measure, (i, 0)))
            summed += get(weight, (i, 0))
            if i + 1 == stop or origin[i + 1] != origin[i]:
                total, squares, summed = total + summed, squares + summed * summed, lanes(0.0)
        whole = lane_sum(total)
        if not 1e-150 < whole < 1e150:
            runs.log_sum[run], runs.squares[run] = -math.inf, 0.0
            continue
        runs.log_sum[run], runs.squares[run] = unit + math.log(whole), lane_sum(squares) / whole**2
        scale, position, left = runs.keep[run] / whole, runs.position[run], runs.keep[run]
        log_each = unit - math.log(scale)
        for i in range(begin, stop):
            step = lane_sum(get(weight, (i, 0))) * scale
            if position + step < 1:
                position += step
                continue
            for lane in range(LANES):
                position += weight[i, lane] * scale
                if position >= 1 and left > 0:
                    times = int(position)
                    position, left = position - times, left - times
                    kept.row[count] = points.row[i]
                    for k in range(kept.t.shape[1]):
                        kept.t[count, k] = t[origin[i], k, lane]
                    for leg in range(kept.p.shape[1]):
                        for k in range(4):
                            kept.p[count, leg, k] = points.p[i, leg, k, lane]
                    kept.log_cheap[count] = log_cheap[i, lane]
                    kept.log_response[count] = points.log_response[i, lane]
                    kept.log_own[count] = unit + math.log(weight[i, lane])
                    kept.log_weight[count] = log_each + (math.log(times) if times > 1 else 0.0)
                    count += 1
    return count
