"""Finding jumps of the efficiency, such as a crack or a dead sector, and making them features.

A smooth pilot fit leaves residuals that change sign at a jump. Each axis is scanned for that,
with windows of several widths, over all events and in slabs of the other axes. The networks then
get "x above the cut" as a feature, and need not spend their neurons on blurring the edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import bin_sums, spread_rows

# Each of the first axes is cut in so many slabs; the windows are in units of the fine bins.
SLABS, SLAB_AXES = 8, 10
WINDOWS = (1, 2, 4, 8, 16, 32)

# The index of a feature, and the value at which the efficiency jumps.
Cut = tuple[int, float]


class Jump(NamedTuple):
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
        self._bins = SLABS * int(np.clip(problem.information / 300, 2, 32))
        sample = spread_rows(len(problem), 30_000)
        self._fine = [_quantile_bins(problem.x[axis], sample, self._bins) for axis in axes]

    def cuts(self, score: Floats) -> list[Cut]:
        """The jumps in the residuals of a score."""
        gradient, hessian = self._problem.derivatives(score)
        cuts = []
        for jump in _separate(list(_scan(self._fine, self._bins, gradient, hessian))):
            slab = self._fine[jump.other] * SLABS // self._bins
            rows = (slab >= jump.first) & (slab < jump.last)
            rows &= np.abs(self._fine[jump.axis] - jump.edge + 0.5) < jump.window + 1
            axis = self._axes[jump.axis]
            cuts.append(
                (axis, _best_cut(self._problem.x[axis, rows], gradient[rows], hessian[rows]))
            )
        return cuts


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


def _quantile_bins(values: Singles, sample: Ints, bins: int) -> Ints:
    edges = np.quantile(values[sample], np.arange(1, bins) / bins)
    # A table on a fine grid is several times faster than a search for each row.
    low, span = values.min(), max(float(np.ptp(values)), 1e-30)
    table = np.searchsorted(edges, low + span * (np.arange(65_536) + 0.5) / 65_536)
    return table.astype(np.int32)[((values - low) * (65_535.9 / span)).astype(np.int32)]


def _scan(fine: list[Ints], bins: int, gradient: Floats, hessian: Floats) -> Iterator[Jump]:
    """The most significant contrast between neighbouring windows, at every significant edge."""
    slabs = [axis * SLABS // bins for axis in fine[:SLAB_AXES]]
    first, last = np.triu_indices(SLABS + 1, 1)
    edges = np.arange(1, bins)
    for axis, index in enumerate(fine):
        others = [k for k in range(len(slabs)) if k != axis and axis < SLAB_AXES]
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
                for row in np.flatnonzero(contrast.max(axis=1) > TUNING.jump_significance):
                    k = contrast[row].argmax()
                    slab = (first[k], last[k]) if others else (0, SLABS)
                    yield Jump(contrast[row, k], axis, edges[row], window, other, *slab)


def _contrast(below: Floats, above: Floats) -> Floats:
    """How many standard deviations apart the mean residuals are, given (gradient, hessian) sums."""
    product = below[1] * above[1] * (below[1] + above[1])
    # With less information than this on a side, the tails are far from Gaussian.
    enough = np.minimum(below[1], above[1]) > 4
    return (
        enough * np.abs(below[0] * above[1] - above[0] * below[1]) / np.sqrt(np.maximum(product, 1))
    )


def _separate(jumps: list[Jump]) -> list[Jump]:
    """The strongest jumps that are not mere echoes of a stronger one."""
    kept: list[Jump] = []
    for jump in sorted(jumps, reverse=True):
        if jump.significance < 0.5 * max(jumps).significance:
            break
        near = (k for k in kept if k.axis == jump.axis)
        if all(abs(k.edge - jump.edge) > 2 * max(k.window, jump.window) for k in near):
            kept.append(jump)
    return kept


def _best_cut(values: Singles, gradient: Floats, hessian: Floats) -> float:
    levels, index = np.unique(values, return_inverse=True)
    sums = np.cumsum([bin_sums(index, w) for w in (gradient, hessian)], axis=1)
    best = int(np.argmax(_contrast(sums[:, :-1], sums[:, -1:] - sums[:, :-1])))
    return float(levels[best]) / 2 + float(levels[best + 1]) / 2
