"""Small cells of phase space, so that one row can stand in for all events of its cell.

The cells are the leaves of a k-d tree. The row nearest to a cell's centre represents it, with the
trials of all its events and with their summed residuals. Unlike a subsample, that keeps the
statistical power of all events for every structure that is wider than a cell. The last steps of a
fit run on the events themselves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel
from hepeff.eff.statistics import spread_rows

_CHUNK = 8192


@kernel
def _grow(points: Singles, axes: Ints, cuts: Singles) -> None:
    """Split each node at the mean of its widest coordinate; `points` is (rows, coordinates)."""
    nodes, level = np.zeros(len(points), np.int64), 1
    while level <= len(axes):
        count = np.zeros(level)
        sums, squares = np.zeros((level, points.shape[1])), np.zeros((level, points.shape[1]))
        for row, node in enumerate(nodes):
            count[node] += 1
            for k in range(points.shape[1]):
                sums[node, k] += points[row, k]
                squares[node, k] += np.float64(points[row, k]) ** 2
        for leaf in range(level):
            size, widest = max(count[leaf], 1.0), -1.0
            for k in range(points.shape[1]):
                spread = squares[leaf, k] - sums[leaf, k] ** 2 / size
                if spread > widest:
                    widest = spread
                    axes[level - 1 + leaf], cuts[level - 1 + leaf] = k, sums[leaf, k] / size
        for row, node in enumerate(nodes):
            nodes[row] = 2 * node + (points[row, axes[level - 1 + node]] > cuts[level - 1 + node])
        level *= 2


@kernel
def _locate(points: Singles, axes: Ints, cuts: Singles, leaves: Ints) -> None:
    # One level at a time for all rows: independent steps keep the pipeline full.
    leaves[:] = 0
    level = 1
    while level <= len(axes):
        for row, leaf in enumerate(leaves):
            node = level - 1 + leaf
            leaves[row] = 2 * leaf + (points[row, axes[node]] > cuts[node])
        level *= 2


@kernel
def _most_central(points: Singles, leaves: Ints, nearest: Ints) -> None:
    centres, count = np.zeros((len(nearest), points.shape[1])), np.zeros(len(nearest))
    for row, leaf in enumerate(leaves):
        count[leaf] += 1
        for k in range(points.shape[1]):
            centres[leaf, k] += points[row, k]
    least = np.full(len(nearest), np.inf)
    for row, leaf in enumerate(leaves):
        distance = 0.0
        for k in range(points.shape[1]):
            distance += (points[row, k] - centres[leaf, k] / count[leaf]) ** 2
        if distance < least[leaf]:
            least[leaf], nearest[leaf] = distance, row


@dataclass(frozen=True)
class Cells:
    """A complete k-d tree, in which node i leads to 2i + 1 up to its cut, and to 2i + 2 above.

    `rows` are the representatives, and `cell_of_leaf` says which of them stands for each leaf.
    """

    scales: Singles
    axes: Ints
    cuts: Singles
    rows: Ints
    cell_of_leaf: Ints

    @classmethod
    def around(cls, x: Singles, scales: Floats, depth: int) -> Self:
        """Up to 2^depth cells around the rows of x, shape (features, rows).

        They are about round, once each feature is multiplied by its scale.
        """
        size, sample = 2**depth, spread_rows(x.shape[1], 12 << depth)
        factors = scales.astype(np.float32)
        points = np.multiply(x.take(sample, axis=1).T, factors, order="C")
        axes, cuts = np.zeros(size - 1, np.int64), np.zeros(size - 1, np.float32)
        _grow(points, axes, cuts)
        leaves, nearest = np.empty(len(points), np.int64), np.full(size, -1)
        _locate(points, axes, cuts, leaves)
        _most_central(points, leaves, nearest)
        # An empty leaf joins the one before it, which shares the most cuts with it.
        cell_of_leaf = np.maximum(np.cumsum(nearest >= 0) - 1, 0)
        return cls(factors, axes, cuts, sample[nearest[nearest >= 0]], cell_of_leaf)

    def locate(self, x: Singles) -> Ints:
        """The cell of each row."""
        leaves = np.empty(x.shape[1], np.int64)
        for start in range(0, len(leaves), _CHUNK):
            rows = slice(start, start + _CHUNK)
            points = np.multiply(x[:, rows].T, self.scales, order="C")
            _locate(points, self.axes, self.cuts, leaves[rows])
        return self.cell_of_leaf[leaves]
