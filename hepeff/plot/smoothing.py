"""A model of many variables, projected on one or two of them as a smooth function.

The projection is the mean of ε over the original events at each value of those variables. A plain
mean in bins is a staircase, and it scatters with the other variables of the few events in a bin.
So the events are summed in fine cells, and the means y are smoothed by the method of Whittaker and
Henderson, which is a smoothing spline on a grid. The result f minimises

    Σ w (y − f)² + λ Σ (second difference of f)²,

with w the weight in a cell. Two-fold cross-validation chooses λ. Where ε depends on nothing else,
λ comes out tiny, and a sharp edge stays sharp.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.linalg import solveh_banded

from hepeff._arrays import Flags, Floats, Ints
from hepeff.eff.checks.binning import Ranges, inside
from hepeff.plot.panels import is_labelled

if TYPE_CHECKING:
    from hepeff.eff import Comparison
    from hepeff.eff.checks.results import Examples

CELLS_OF_CURVE = 160
# A map has about so many events in a cell, so that an empty cell marks a limit of phase space.
_EVENTS_IN_CELL, _CELLS_OF_MAP = 6, (8, 64)
# The radius, in cells, of the gaps at the rim of a map that count as empty by chance.
_BAY = 4
# The values of λ that are tried, for a mean weight of 1 in a cell. The width of the smoothing is
# about λ^(1/4) cells.
_PENALTIES = 10.0 ** np.arange(-2, 6)
# The best λ leaves as much noise as bias, but the eye takes the noise for structure, most of all in
# colours. So λ is raised by this factor, for one variable and for two.
_CALMER = {1: 3.0, 2: 10.0}
# This pull towards the overall mean only decides cells that no event and no neighbour does.
_RIDGE = 1e-7
# With events in a single cell, rounding could otherwise make the matrix indefinite.
_ROUNDING = 1e-13


class Cells(NamedTuple):
    """The cells along one variable. Those of a category hold one of the `levels` each."""

    variable: str
    edges: Floats
    levels: Floats | None

    @classmethod
    def across(
        cls, comparison: Comparison, count: int, *, log: bool = False, fine_ends: bool = False
    ) -> Cells:
        """`count` cells over the range of a comparison, or its own bins if it is a category.

        An efficiency often falls steeply at a kinematic limit. With `fine_ends` the cells are five
        times as fine there as in the middle, so that a curve can follow it and still be calm.
        """
        edges = comparison.edges
        if comparison.levels is None:
            share = np.linspace(0, 1, count + 1)
            share -= fine_ends * np.sin(2 * np.pi * share) / (3 * np.pi)
            low, high = edges[0], edges[-1]
            inner = low * (high / low) ** share if log and low > 0 else low + (high - low) * share
            edges = np.r_[low, inner[1:-1], high]
        # A count with many values, such as that of the vertices, is smoothed across them.
        levels = comparison.levels if is_labelled(comparison.levels) else None
        return cls(comparison.variable, edges, levels)


@dataclass(frozen=True)
class Projection:
    """ε in each cell, with one axis for each variable, and NaN where nothing can be said.

    `error` is the model's uncertainty, which only curves have, and `variance` is that of `eff`
    over the original events: it says how much of the efficiency these variables explain.
    """

    cells: tuple[Cells, ...]
    eff: Floats
    error: Floats | None
    variance: float


def cells_of_map(examples: Examples) -> int:
    """How many cells along each axis the events can fill."""
    return int(np.clip(np.sqrt(len(examples.eff) / _EVENTS_IN_CELL), *_CELLS_OF_MAP))


def project(examples: Examples, cells: Sequence[Cells], ranges: Ranges | None = None) -> Projection:
    """The model's mean over the original events within `ranges`, along one or two variables."""
    shape = tuple(len(each.edges) - 1 for each in cells)
    rows, index = _located(examples.columns, cells, ranges or {})
    if not len(rows):
        return Projection(tuple(cells), np.full(shape, np.nan), None, 0.0)
    weight, eff = examples.weight[rows], examples.eff[rows]
    weight = weight * (prod(shape) / np.abs(weight).sum())
    sums = sparse.csr_array((weight, (index, np.arange(len(rows)))), (prod(shape), len(rows)))
    roughness = _roughness(cells)
    penalty = _CALMER[len(cells)] * _cross_validated(abs(sums), eff - eff.mean(), roughness)

    # With signed weights, Σ w ε and Σ w are smoothed alike and divided. Otherwise Σ w gives 1.
    shifts = examples.shifts[rows] if len(cells) == 1 else np.empty((len(rows), 0))
    terms = np.c_[np.ones(len(rows)), eff - eff.mean(), shifts]
    occupancy = abs(sums).sum(axis=1)
    smooth = _solve(occupancy, penalty * roughness, sums @ terms)
    means = smooth[:, 1:] / np.where(smooth[:, :1] > 0, smooth[:, :1], np.nan)
    values = np.clip(eff.mean() + means[:, 0], eff.min(), eff.max())
    variance = float(occupancy @ np.nan_to_num(values - eff.mean()) ** 2 / prod(shape))

    lost = _located(examples.without_weight, cells, ranges or {})[1]
    good, bad = (np.bincount(each, minlength=prod(shape)).reshape(shape) for each in (index, lost))
    values = np.where(_is_known(good, bad, cells), values.reshape(shape), np.nan)
    error = np.linalg.norm(means[:, 1:], axis=1) if len(cells) == 1 else None
    return Projection(tuple(cells), values, error, variance)


def _located(
    columns: Mapping[str, Floats], cells: Sequence[Cells], ranges: Ranges
) -> tuple[Ints, Ints]:
    """The rows that lie within the ranges and the cells, and the number of the cell of each."""
    spans = {each.variable: (each.edges[0], np.nextafter(each.edges[-1], np.inf)) for each in cells}
    rows = np.flatnonzero(inside(columns, ranges) & inside(columns, spans))
    along = [np.searchsorted(c.edges[1:-1], columns[c.variable][rows], "right") for c in cells]
    return rows, np.asarray(np.ravel_multi_index(along, [len(each.edges) - 1 for each in cells]))


def _roughness(cells: Sequence[Cells]) -> Floats:
    """The matrix of Σ (second difference)², as its lower diagonals. Categories add nothing."""
    sizes = [len(each.edges) - 1 for each in cells]
    diagonals = np.zeros((2 * prod(sizes[1:]) + 1, prod(sizes)))
    for axis, (each, size) in enumerate(zip(cells, sizes, strict=True)):
        if each.levels is None:
            second = np.diff(np.eye(size), 2, axis=0)
            before, stride = prod(sizes[:axis]), prod(sizes[axis + 1 :])
            for offset in range(3):
                along = np.r_[np.diagonal(second.T @ second, -offset), np.zeros(offset)]
                diagonals[offset * stride] += np.tile(np.repeat(along, stride), before)
    return diagonals


def _solve(weight: Floats, penalty: Floats, sums: Floats) -> Floats:
    matrix = penalty.copy()
    matrix[0] += weight + _RIDGE + _ROUNDING * penalty[0]
    return solveh_banded(matrix, sums, overwrite_ab=True, lower=True, check_finite=False)


def _cross_validated(sums: Any, values: Floats, roughness: Floats) -> float:
    """The λ with which either half of the events best predicts the other."""
    halves = [(half.sum(axis=1), half @ values[k::2]) for k in (0, 1) for half in [sums[:, k::2]]]

    def loss(penalty: float) -> float:
        fits = [_solve(weight, penalty * roughness, total) for weight, total in halves]
        return sum(
            w @ f**2 - 2 * total @ f for f, (w, total) in zip(fits, halves[::-1], strict=True)
        )

    return float(min(_PENALTIES, key=loss))


def _is_known(events: Ints, without_weight: Ints, cells: Sequence[Cells]) -> Flags:
    """The cells within phase space and outside vetoes. One that is empty by chance counts too."""
    if len(cells) == 1:
        filled = events > 0
        between = np.logical_or.accumulate(filled) & np.logical_or.accumulate(filled[::-1])[::-1]
        return filled | (between & (without_weight == 0) & (cells[0].levels is None))
    # A cell is within if most of its neighbours have events. A morphological closing then fills the
    # bays that chance leaves in a thin tail, and keeps corners such as those of a Dalitz plot.
    is_smooth = np.array([each.levels is None for each in cells])
    within = ndimage.gaussian_filter(1.0 * (events + without_weight > 0), 1.2 * is_smooth) > 0.5
    rows, columns = (np.arange(-_BAY * each, _BAY * each + 1) for each in is_smooth)
    disc = np.hypot(rows[:, None], columns) <= _BAY + 0.5
    closed = ndimage.binary_closing(np.pad(within, _BAY), disc)[_BAY:-_BAY, _BAY:-_BAY]
    return closed & (without_weight <= events)
