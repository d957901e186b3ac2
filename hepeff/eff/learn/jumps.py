"""Finding jumps of the efficiency, such as a crack, a dead sector or the bins of a table.

A smooth fit leaves residuals that change sign at a jump. Each axis is scanned for that with a score
test, in windows of several widths, over all events and in slabs of the other axes. series_fit.py
tries these candidates, and `located` then places each one as a change point. The networks get
"x above the cut" as a feature, and need not spend their neurons on blurring the edge.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series import Jump
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import bin_sums, spread_rows

# An axis is cut in so many slabs, for about so many pairs of axes at most.
SLABS, SLAB_PAIRS = 16, 120
# In units of the fine bins.
WINDOWS = (1, 2, 4, 8, 16, 32)

# The index of a feature, and the value at which the efficiency jumps.
Cut = tuple[int, float]


class Location(NamedTuple):
    """A jump in its best place, and the log-likelihood that is gained by moving it there."""

    jump: Jump
    gain: float
    sharp: bool


class Contrast(NamedTuple):
    """The efficiency jumps at the lower edge of fine bin `edge`, in slabs first to last − 1."""

    significance: float
    axis: int
    edge: int
    window: int
    other: int
    first: int
    last: int


class JumpSearch:
    """The rows of a problem in fine bins along these features."""

    def __init__(self, problem: Problem, axes: Sequence[int]) -> None:
        self._problem, self._axes = problem, axes
        self._bins = SLABS * int(np.clip(problem.information / 600, 1, 16))
        sample = spread_rows(len(problem), 30_000)
        self._fine = [_quantile_bins(problem.x[axis], sample, self._bins) for axis in axes]

    def candidates(self, score: Floats, known: Sequence[Cut]) -> list[Jump]:
        """Where the residuals of a score suggest further jumps, the most significant first."""
        gradient, hessian = self._problem.derivatives(score)
        # Each place is an axis, an edge of the fine bins, and the bins within which it is unsure.
        places: list[tuple[int, int, int]] = []
        taken = set()
        for axis, cut in known:
            index = self._axes.index(axis)
            edge = self._fine[index][self._problem.x[axis] > cut].min(initial=self._bins)
            taken |= {(index, edge), (index, edge + 1)}
        cuts: list[Cut] = []

        def is_new(axis: int, edge: int, window: int) -> bool:
            near = (abs(edge - k) <= max(window, own) for a, k, own in places if a == axis)
            if new := 0 < edge < self._bins and (axis, edge) not in taken and not any(near):
                places.append((axis, edge, window))
            return new

        for jump in sorted(_scan(self._fine, self._bins, gradient, hessian), reverse=True):
            if len(cuts) >= TUNING.jumps_per_round or not is_new(jump.axis, jump.edge, jump.window):
                continue
            width = self._bins // SLABS
            slab = self._fine[jump.other] // width
            rows = (slab >= jump.first) & (slab < jump.last)
            rows &= np.abs(self._fine[jump.axis] - jump.edge + 0.5) < jump.window + 1
            axis = self._axes[jump.axis]
            cuts.append(
                (axis, _best_cut(self._problem.x[axis, rows], gradient[rows], hessian[rows]))
            )
            # A jump in a part of the other axis may be one side of a box: try the other two.
            for edge in (jump.first * width, jump.last * width):
                if is_new(jump.other, edge, width):
                    other = self._axes[jump.other]
                    below = self._problem.x[other, self._fine[jump.other] < edge]
                    cuts += [(other, float(below.max()))] if len(below) else []
        return [Jump.at(k, cut, self._problem.x[k]) for k, cut in cuts if (k, cut) not in known]


def with_jumps(
    problem: Problem, features: Features, cuts: Sequence[Cut]
) -> tuple[Problem, Features]:
    """Add a feature for each cut."""
    if not cuts:
        return problem, features
    features = features.with_cuts(cuts)
    sides = [np.where(problem.x[index] > cut, np.float32(1), np.float32(-1)) for index, cut in cuts]
    x = np.vstack([problem.x, sides])
    return replace(problem, x=x, registers=features.registers, families=features.families), features


def located(
    problem: Problem,
    score: Floats,
    jump: Jump,
    cuts: Sequence[Cut],
    height: Callable[[Singles], Floats],
) -> Location:
    """Find the best place and width of a jump, between its neighbours among the `cuts`.

    `height` gives the score above the jump minus that below, for features (features, rows).
    """
    x, others = problem.x[jump.axis], [cut for axis, cut in cuts if axis == jump.axis]
    # The features have a spread of one, and the height is known only near the cut.
    reach = 0.25 + jump.width
    low = max([jump.cut - reach, *(cut for cut in others if cut < jump.cut)])
    high = min([jump.cut + reach, *(cut for cut in others if cut > jump.cut)])
    rows = np.flatnonzero((x > low) & (x <= high))
    levels, index = np.unique(x[rows], return_inverse=True)
    if len(levels) < 2:
        return Location(jump, 0.0, True)
    near = problem.take(rows)
    step = height(near.x)[0]
    below = score[rows] - step * jump.rise(x[rows])
    # At each level, the loss is taken as a parabola in the rise, exact at 0 and at 1.
    slope = bin_sums(index, near.losses(below + step) - near.losses(below))
    curvature = bin_sums(index, near.derivatives(score[rows])[1] * step**2)

    def loss(trial: Jump) -> float:
        rise = trial.rise(levels)
        return float(rise @ (slope + curvature * (rise - 1) / 2))

    # The median of the posterior of a step's place.
    sums = np.cumsum(slope)[:-1]
    posterior = np.cumsum(np.exp(sums - sums.max()) * np.diff(levels))
    k = int(np.searchsorted(posterior, posterior[-1] / 2))
    sharp = jump._replace(cut=float(levels[k]) / 2 + float(levels[k + 1]) / 2, width=0.0)
    ramps = (
        jump._replace(cut=sharp.cut + shift * width, width=width)
        for width in (
            min(sharp.cut - low, high - sharp.cut) / 2 ** np.arange(0.0, 6.0, 0.75)
        ).tolist()
        for shift in (0.0, -0.3, 0.3)
    )
    best = min([sharp, jump, *ramps], key=loss)
    inside = curvature @ (np.abs(levels - best.cut) < best.width)
    return Location(best, loss(jump) - loss(best), bool(inside < TUNING.sharp_chi2))


def _quantile_bins(values: Singles, sample: Ints, bins: int) -> Ints:
    edges = np.quantile(values[sample], np.arange(1, bins) / bins)
    # A table on a fine grid is several times faster than a search for each row.
    low, span = values.min(), max(float(np.ptp(values)), 1e-30)
    table = np.bincount(
        np.round((edges - low) * (65_535.9 / span)).astype(int), minlength=65_536
    ).cumsum()
    return table.astype(np.int32)[((values - low) * (65_535.9 / span)).astype(np.int32)]


def _scan(fine: list[Ints], bins: int, gradient: Floats, hessian: Floats) -> Iterator[Contrast]:
    """The most significant contrast between neighbouring windows, at every significant edge."""
    # The caller's variables come first, and the many features of a decay after them.
    slabs = [axis * SLABS // bins for axis in fine[: SLAB_PAIRS // max(len(fine), 1)]]
    # Runs of slabs of each length, which overlap by half.
    runs = [(k, k + n) for n in (1, 2, 4, 8, 16) for k in range(0, SLABS - n + 1, max(n // 2, 1))]
    first, last = np.transpose(runs)
    edges = np.arange(1, bins)
    for axis, index in enumerate(fine):
        others = [k for k in range(len(slabs)) if k != axis and axis < len(slabs)]
        for other in others or [axis]:
            cell = index * SLABS + (slabs[other] if others else 0)
            sums = np.array([bin_sums(cell, w, bins * SLABS) for w in (gradient, hessian)])
            sums = (
                np.pad(sums.reshape(2, bins, SLABS), ((0, 0), (1, 0), (1, 0))).cumsum(1).cumsum(2)
            )
            sums = sums[..., last] - sums[..., first] if others else sums[..., -1:]
            for window in WINDOWS[: max(bins.bit_length() - 3, 1)]:
                below = sums[:, edges] - sums[:, np.maximum(edges - window, 0)]
                above = sums[:, np.minimum(edges + window, bins)] - sums[:, edges]
                contrast = _contrast(below, above)
                places = len(fine) * max(SLABS * len(others), 1) * bins / window
                least = np.sqrt(2 * np.log(places) + TUNING.jump_margin)
                for row in np.flatnonzero(contrast.max(axis=1) > least):
                    k = contrast[row].argmax()
                    slab = (first[k], last[k]) if others else (0, SLABS)
                    yield Contrast(contrast[row, k], axis, edges[row], window, other, *slab)


def _contrast(below: Floats, above: Floats) -> Floats:
    """How many standard deviations apart the mean residuals are, given (gradient, hessian) sums."""
    product = below[1] * above[1] * (below[1] + above[1])
    # With less information than this on a side, the tails are far from Gaussian.
    enough = np.minimum(below[1], above[1]) > 4
    return (
        enough * np.abs(below[0] * above[1] - above[0] * below[1]) / np.sqrt(np.maximum(product, 1))
    )


def _best_cut(values: Singles, gradient: Floats, hessian: Floats) -> float:
    levels, index = np.unique(values, return_inverse=True)
    sums = np.cumsum([bin_sums(index, w) for w in (gradient, hessian)], axis=1)
    best = int(np.argmax(_contrast(sums[:, :-1], sums[:, -1:] - sums[:, :-1])))
    return float(levels[best]) / 2 + float(levels[best + 1]) / 2
