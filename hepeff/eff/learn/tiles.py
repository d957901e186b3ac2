"""The rows of a problem in the layout of the compiled kernels, and their coarse copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.dense_kernel import TILE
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


def coarse_tiles(problem: Problem, rows: Ints, representatives: Ints, cell: Ints) -> Singles:
    """One row for each cell, with the sums of these rows, given the cell of every row.

    The offset may vary within a cell. So its successes are set such that, at a score of zero, the
    representative has the summed residuals of all its rows.
    """
    rate = expit(problem.offsets)
    plain, trials, residuals = (
        bin_sums(cell[rows], values[rows], len(representatives))
        for values in (
            problem.successes,
            problem.exposure,
            problem.successes - rate * problem.trials,
        )
    )
    # Beyond these limits the loss would have no minimum.
    limits = np.minimum(plain, 0), np.maximum(plain, trials)
    successes = np.clip(residuals + rate[representatives] * trials, *limits)
    summed = problem.take(representatives)
    return tiles_of(replace(summed, successes=successes, trials=trials, unsigned_trials=None))
