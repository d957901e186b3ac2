"""Cells of phase space within which a sample's weights are all alike, or vary only at random.

This is a regression tree (CART) on the size and the sign of the weights. It never looks at which
events passed, and an error in it costs precision but causes no bias.
"""

from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import spread_rows
from hepeff.eff.table import effective_count

# The rows of a cell, those that choose its cut, and the depth: these only bound the time.
FEWEST_ROWS, EXAMINED_ROWS, MAX_DEPTH = 40, 8000, 11


@dataclass(frozen=True)
class WeightCells:
    """One cell or, with `sides`, those up to a cut on one axis followed by those above it."""

    count: int = 1
    axis: int = 0
    cut: float = 0.0
    sides: tuple["WeightCells", "WeightCells"] | None = None

    def __call__(self, x: Singles) -> Ints:
        """The number of the cell of each row of x, shape (variables, rows)."""
        cells = np.zeros(x.shape[1], np.int64)
        self._number(x, np.arange(len(cells)), 0, cells)
        return cells

    def _number(self, x: Singles, rows: Ints, first: int, cells: Ints) -> None:
        if self.sides is None:
            cells[rows] = first
            return
        below, (left, right) = x[self.axis, rows] <= self.cut, self.sides
        left._number(x, rows[below], first, cells)
        right._number(x, rows[~below], first + left.count, cells)


def weight_cells(x: Singles, weights: Floats) -> WeightCells:
    """Grow the tree on the rows whose weight is not zero."""
    return _split(x, weights, np.flatnonzero(weights), MAX_DEPTH)[0]


def _split(x: Singles, weights: Floats, rows: Ints, depth: int) -> tuple[WeightCells, float]:
    """The cells that these rows fall into, and the sum of their effective counts."""
    whole = WeightCells(), (worth := effective_count(weights[rows]))
    if depth == 0 or len(rows) < 2 * FEWEST_ROWS or worth > TUNING.even_share * len(rows):
        return whole
    examined = rows[spread_rows(len(rows), EXAMINED_ROWS)]
    chi2, axis, cut = _best_cut(x[:, examined], weights[examined])
    if chi2 < TUNING.split_chi2:
        return whole
    below = x[axis, rows] <= cut
    left, left_worth = _split(x, weights, rows[below], depth - 1)
    right, right_worth = _split(x, weights, rows[~below], depth - 1)
    if worth > TUNING.even_share * (left_worth + right_worth):
        return whole
    return WeightCells(left.count + right.count, axis, cut, (left, right)), left_worth + right_worth


def _best_cut(x: Singles, weights: Floats) -> tuple[float, int, float]:
    """The largest χ² between the means of ln |w| and of sign w on two sides, its axis and cut."""
    targets = np.array([np.log(np.abs(weights)), np.sign(weights)])
    targets -= targets.mean(axis=1, keepdims=True)
    targets /= targets.std(axis=1, keepdims=True) + 1e-6
    left = np.arange(1, len(weights))
    right = left[::-1]
    scale = (np.minimum(left, right) >= FEWEST_ROWS) * (1 / left + 1 / right)
    best = (0.0, 0, 0.0)
    for axis, values in enumerate(x):
        order = np.argsort(values)
        chi2 = np.sum(np.cumsum(targets[:, order[:-1]], axis=1) ** 2, axis=0) * scale
        chi2 *= np.diff(values[order]) > 0
        best = max(best, (float(chi2.max()), axis, float(values[order[chi2.argmax()]])))
    return best
