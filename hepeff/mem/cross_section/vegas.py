"""A separable map of the unit cube that learns where an integrand is large (Lepage's VEGAS)."""

import numpy as np

from hepeff._jit import Floats, Ints

_BINS = 32
_DAMPING = 0.7


class Grid:
    def __init__(self, dimensions: int) -> None:
        self._edges = np.tile(np.linspace(0, 1, _BINS + 1), (dimensions, 1))

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats, Ints]:
        """Points (dimensions, n), their weights, and their bins."""
        position = _BINS * rng.random((len(self._edges), n))
        bins = position.astype(np.int64)
        steps = np.take_along_axis(np.diff(self._edges), bins, axis=1)
        points = np.take_along_axis(self._edges, bins, axis=1) + (position - bins) * steps
        return points, (_BINS * steps).prod(axis=0), bins

    def refine(self, bins: Ints, values: Floats) -> None:
        """Move the edges towards equal shares of the variance, given weighted values."""
        if not values.any():
            return
        squares = (values / np.abs(values).max()) ** 2
        for edges, own in zip(self._edges, bins, strict=True):
            share = np.sqrt(np.bincount(own, squares, _BINS))
            share = np.convolve(np.pad(share, 1, mode="edge"), [1, 6, 1], mode="valid")
            # The floor keeps points in bins that looked empty by chance.
            share = (share / share.mean() + 0.02) ** _DAMPING
            cumulative = np.concatenate([[0], np.cumsum(share)])
            edges[:] = np.interp(np.linspace(0, cumulative[-1], _BINS + 1), cumulative, edges)
