"""The rows of a problem in the layout of the compiled kernels, and their coarse copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.dense_kernel import EXTRA_ROWS, SUCCESSES, TILE, TRIALS
from hepeff.eff.learn.problem import Problem
from hepeff.eff.statistics import bin_sums


def aligned_zeros(*shape: int) -> Singles:
    """Vector loads that straddle two cache lines take twice as long."""
    memory = np.zeros(int(np.prod(shape)) + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + len(memory) - 16].reshape(shape)


def dealt(values: NDArray[Any]) -> NDArray[Any]:
    """Deal values to tiles in turn, so that every tile is a fair sample: shape (tiles, TILE)."""
    padded = np.zeros(-(-len(values) // TILE) * TILE, values.dtype)
    padded[: len(values)] = values
    return padded.reshape(TILE, -1).T


def undealt(values: Singles, rows: int) -> Floats:
    return values.T.astype(np.float64, order="C").ravel()[:rows]


def tiles_of(problem: Problem, rows: Ints | slice = slice(None)) -> Singles:
    """These rows as the kernels read them, shape (tiles, features + EXTRA_ROWS, TILE)."""
    extra = problem.successes, problem.trials, problem.offsets, problem.exposure
    columns: Sequence[NDArray[Any]] = [*problem.x, *extra]
    tiles = aligned_zeros(-(-len(problem.trials[rows]) // TILE), len(columns), TILE)
    for index, values in enumerate(columns):
        tiles[:, index] = dealt(values[rows])
    return tiles


@dataclass(frozen=True)
class Coarse:
    """The representatives of the cells as `tiles`, and the `cell` of each row of the `fine` tiles.

    `successes` holds the plain sum for each cell.
    """

    fine: Singles
    tiles: Singles
    cell: Ints
    successes: Singles

    @classmethod
    def of(cls, problem: Problem, rows: Ints | slice, representatives: Ints, cell: Ints) -> Self:
        """Sum these rows, given the cell of every row of the problem."""
        successes, trials = (
            bin_sums(cell[rows], values[rows], len(representatives))
            for values in (problem.successes, problem.exposure)
        )
        summed = replace(
            problem.take(representatives), successes=successes, trials=trials, unsigned_trials=None
        )
        tiles = tiles_of(summed)
        plain = tiles[:, SUCCESSES - EXTRA_ROWS].copy()
        return cls(tiles_of(problem, rows), tiles, dealt(cell[rows]).ravel(), plain)

    def renew(self, residuals: Callable[[Singles], Singles]) -> None:
        """Set each cell's successes so that its residual is the sum of those of its rows.

        `residuals` gives successes − trials ρ for tiles, with the score as it stands.
        """
        successes, trials = (self.tiles[:, row - EXTRA_ROWS] for row in (SUCCESSES, TRIALS))
        wanted = bin_sums(self.cell, residuals(self.fine).ravel(), successes.size)
        successes += dealt(wanted) - residuals(self.tiles)
        # Beyond these limits, which only a sharp edge reaches, the loss would have no minimum.
        lowest, highest = np.minimum(self.successes, 0), np.maximum(self.successes, trials)
        np.clip(successes, lowest, highest, out=successes)
