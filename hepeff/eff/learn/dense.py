"""A small dense tanh network in training: its loss, gradient and Gauss-Newton matrix."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ssyrk

from hepeff._arrays import Floats, Singles
from hepeff._lanes.core import SINGLE_LANES
from hepeff.eff.learn.dense_kernel import TILE, passes, scores
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tiles import aligned_zeros
from hepeff.eff.parts import Layer, Network


class Dense:
    """The shape of a network; its parameters are passed to each method as one vector.

    The vector holds a matrix for each hidden layer, one for the output, and one for the direct
    term, which leads straight from the features to the score. Each has its biases as last column.
    """

    def __init__(self, problem: Problem, widths: Sequence[int]) -> None:
        features, self._mixing = len(problem.x), problem.mixing
        self.features, self.widths = features, widths
        sizes = [features, *self.widths, 1]
        firsts = np.cumsum([0] + [size + 1 for size in sizes]).tolist()
        maps = [(firsts[i], a + 1, firsts[i + 1], b) for i, (a, b) in enumerate(pairwise(sizes))]
        maps.append((0, features + 1, firsts[-2], 1))
        starts = np.cumsum([0] + [count * outputs for _, count, _, outputs in maps])
        self._maps, self.size = np.column_stack([maps, starts[:-1]]), int(starts[-1])
        self._work = aligned_zeros(3, firsts[-1], TILE)
        self._work[0] = 1.0
        self._sums = aligned_zeros(self.size, SINGLE_LANES)

    def split(self, vector: NDArray[Any]) -> list[NDArray[Any]]:
        """The matrices, as views of the vector."""
        return [vector[start : start + n * m].reshape(m, n) for _, n, _, m, start in self._maps]

    def _passes(self, theta: Floats, tiles: Singles, jacobian: Singles) -> float:
        return passes(
            theta.astype(np.float32),
            self._maps,
            tiles,
            self._mixing,
            self._work,
            self._sums,
            jacobian,
        )

    def scores(self, theta: Floats, tiles: Singles) -> Singles:
        """Each row's score, shape (tiles, TILE)."""
        out = np.empty((len(tiles), TILE), np.float32)
        scores(theta.astype(np.float32), self._maps, tiles, self._work, out)
        return out

    def loss_and_gradient(self, theta: Floats, tiles: Singles) -> tuple[float, Floats]:
        loss, gradient = 0.0, np.zeros(self.size)
        # In pieces, so that the sums in single precision stay short.
        for start in range(0, len(tiles), 1024):
            self._sums[:] = 0.0
            loss += self._passes(theta, tiles[start : start + 1024], np.empty((0, 0), np.float32))
            with np.errstate(all="ignore"):  # A step that overflows is rejected by its caller.
                gradient += self._sums @ np.ones(SINGLE_LANES, np.float32)
        return loss, gradient

    def curvature(self, theta: Floats, tiles: Singles) -> Singles:
        """The upper triangle of the Gauss-Newton matrix."""
        matrix = np.zeros((self.size, self.size), np.float32, order="F")
        for piece in np.array_split(tiles, -(-len(tiles) // 7)):
            jacobian = np.empty((self.size, len(piece) * TILE), np.float32)
            self._passes(theta, piece, jacobian)
            matrix = ssyrk(1.0, jacobian.T, 1.0, matrix, trans=1, overwrite_c=True)
        return matrix

    def stored(self, theta: Floats, registers: tuple[int, ...]) -> tuple[Network, Network]:
        """The hidden layers and the direct term, whose sum is the score."""
        *layers, direct = (
            Layer(
                weights=matrix[:, :-1],
                bias=matrix[:, -1],
                activation="tanh" if depth < len(self.widths) else "linear",
            )
            for depth, matrix in enumerate(self.split(theta))
        )
        return Network(inputs=registers, layers=tuple(layers)), Network(
            inputs=registers, layers=(direct,)
        )
