"""Cells of phase space within which a sample's weights are all alike, or vary only at random.

This is a regression tree (CART) on the size and the sign of the weights. It never looks at which
events passed, and an error in it costs precision but causes no bias.
"""

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.statistics import spread_rows
from hepeff.eff.table import effective_count

# A cell is left whole if it is worth this share of its events, or if splitting gains no more.
EVEN = 0.98
# The χ² that a split must reach; chance gives up to about 15 among so many cuts.
SPLIT_CHI2 = 25.0
FEWEST_ROWS, EXAMINED_ROWS, MAX_DEPTH = 40, 8000, 11


def weight_cells(x: Singles, weights: Floats) -> Ints:
    """The number of the cell of each row of x, shape (variables, rows), even if its weight is 0."""
    cells = np.zeros(len(weights), np.int64)
    for number, rows in enumerate(_split(x, weights, np.arange(len(weights)), MAX_DEPTH)[0]):
        cells[rows] = number
    return cells


def _split(x: Singles, weights: Floats, rows: Ints, depth: int) -> tuple[list[Ints], float]:
    """The cells that these rows fall into, and the sum of their effective counts."""
    events = rows[weights[rows] != 0]
    worth = effective_count(weights[events])
    if depth == 0 or len(events) < 2 * FEWEST_ROWS or worth > EVEN * len(events):
        return [rows], worth
    examined = events[spread_rows(len(events), EXAMINED_ROWS)]
    chi2, axis, cut = _best_cut(x[:, examined], weights[examined])
    if chi2 < SPLIT_CHI2:
        return [rows], worth
    below = x[axis, rows] <= cut
    left, left_worth = _split(x, weights, rows[below], depth - 1)
    right, right_worth = _split(x, weights, rows[~below], depth - 1)
    if worth > EVEN * (left_worth + right_worth):
        return [rows], worth
    return left + right, left_worth + right_worth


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
