"""Finding boxes of phase space in which a sample has nothing: vetoes, and sums that cancel.

No smooth function has an edge as sharp as a cut's, so such boxes are taken out of the fit and
stored with their exact limits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.statistics import bin_sums

MAX_BOXES = 12
MAX_FAILURES = 3
# Events that must be missing, judged by the surroundings, in a box with limits on one axis.
MISSING = 22.0
FAR = 1e29


@dataclass(frozen=True)
class Box:
    """Limits by axis, the rows inside, and the events expected there at the mean rate."""

    limits: dict[int, tuple[float, float]]
    rows: Flags
    expected: float

    def core(self, x: Singles, events: float) -> dict[int, tuple[float, float]]:
        """The limits moved inwards, each by the room for so many events."""
        share = min(events / self.expected, 0.25)
        limits = {}
        for axis, (low, high) in self.limits.items():
            inner = np.quantile(x[axis, self.rows], [share, 1 - share]).tolist()
            limits[axis] = (inner[0] if low > -FAR else low, inner[1] if high < FAR else high)
        return limits


def empty_boxes(x: Singles, found: Floats, reference: Floats) -> Iterator[Box]:
    """Yield boxes in which the weights `found` add up to nothing, though `reference` has events.

    Both weights count effective events, and have the same sum; `reference` is not negative.
    """
    # Without negative weights one event disproves a veto. With them, only the sum can tell.
    cost = 4.0 if (found < 0).any() else reference.sum()
    gain = reference - cost * found
    failures = 0
    bins = np.array([_bins(axis) for axis in x])
    for _ in range(MAX_BOXES):
        limits = _seed(x, bins, gain)
        if limits is None or failures == MAX_FAILURES:
            return
        limits = _climb(x, gain, limits)
        rows = _inside(x, limits)
        if _is_hole(x, limits, np.where(gain == 0, 0, found), np.where(gain == 0, 0, reference)):
            yield Box(limits, rows, float(reference[rows].sum()))
        else:
            failures += 1
        gain[rows] = 0.0


def _bins(axis: Singles) -> np.typing.NDArray[np.uint8]:
    return ((axis - axis.min()) * (255.99 / max(float(np.ptp(axis)), 1e-9))).astype(np.uint8)


def _inside(x: Singles, limits: dict[int, tuple[float, float]], but: int | None = None) -> Flags:
    rows = np.ones(x.shape[1], bool)
    for axis, (low, high) in limits.items():
        if axis != but:
            rows &= (x[axis] >= low) & (x[axis] <= high)
    return rows


def _best_run(gains: Floats) -> tuple[float, int, int]:
    """The largest sum of consecutive entries, with its first and last index."""
    sums = np.concatenate([[0.0], np.cumsum(gains)])
    last = int(np.argmax(sums[1:] - np.minimum.accumulate(sums[:-1])))
    first = int(np.argmin(sums[: last + 1]))
    return float(sums[last + 1] - sums[first]), first, last


def _seed(
    x: Singles, bins: np.typing.NDArray[np.uint8], gain: Floats
) -> dict[int, tuple[float, float]] | None:
    """The best run of fine bins on one axis or, failing that, the best coarse cell of two."""
    runs = [_best_run(bin_sums(axis, gain, 256)) for axis in bins]
    axis = int(np.argmax([run[0] for run in runs]))
    best, first, last = runs[axis]
    axes, rows = [axis], (bins[axis] >= first) & (bins[axis] <= last)
    if best < MISSING:
        for pair in combinations(range(min(len(bins), 10)), 2):
            cells = (bins[pair[0]] & 0xF0) | (bins[pair[1]] >> 4)
            sums = bin_sums(cells, gain, 256)
            if sums.max() > best:
                best, axes, rows = sums.max(), list(pair), cells == sums.argmax()
    if best < MISSING / 3:
        return None
    return {axis: (float(x[axis, rows].min()), float(x[axis, rows].max())) for axis in axes}


def _climb(
    x: Singles, gain: Floats, limits: dict[int, tuple[float, float]]
) -> dict[int, tuple[float, float]]:
    """Give each limited axis in turn its best interval, the others held fixed."""
    limits = dict(limits)
    for axis in list(limits) * min(len(limits), 2):
        rows = _inside(x, limits, but=axis)
        values, index = np.unique(x[axis, rows], return_inverse=True)
        _, first, last = _best_run(bin_sums(index, gain[rows]))
        edges = np.r_[-FAR, (values[1:].astype(float) + values[:-1]) / 2, FAR]
        limits[axis] = (float(edges[first]), float(edges[last + 1]))
    return limits


def _is_hole(
    x: Singles, limits: dict[int, tuple[float, float]], found: Floats, reference: Floats
) -> bool:
    """Whether the box is empty, and its surroundings show that it should not be."""
    rows = _inside(x, limits)
    size, content, variance = reference[rows].sum(), found[rows].sum(), found[rows] @ found[rows]
    if size < MISSING or content > 0.02 * size + 2 * np.sqrt(variance):
        return False
    # The surroundings are the nearest rows outside, as many as there are inside.
    distance = np.max([np.maximum(lo - x[k], x[k] - hi) for k, (lo, hi) in limits.items()], axis=0)
    outside = np.flatnonzero(~rows & (reference + np.abs(found) > 0))
    count = min(2 * int(np.count_nonzero(reference[rows])), len(outside))
    if count == 0:
        return False
    near = outside[distance[outside] <= np.partition(distance[outside], count - 1)[count - 1]]
    expected = size * found[near].sum() / max(reference[near].sum(), size / 2)
    # A box with few reference rows says little, however many events those stand for.
    # Weights that cancel have Gaussian tails, and e^−MISSING is z² = 2 MISSING: thrice the limit.
    noise = expected * (1 + reference[rows] @ reference[rows] / size) + 3 * variance
    return bool(
        expected > content and (expected - content) ** 2 > MISSING * len(limits) * noise / 1.5
    )
