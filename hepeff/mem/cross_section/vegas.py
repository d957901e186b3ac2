"""A separable map of the unit cube that learns where an integrand is large (Lepage's VEGAS)."""

import numpy as np

from hepeff._arrays import Floats, Ints

_BINS = 32
_DAMPING = 0.6
_POWER = 1.5  # 2 would minimise the variance, but lets one large value bend every axis.


class Grid:
    def __init__(self, dimensions: int) -> None:
        self._edges = np.tile(np.linspace(0, 1, _BINS + 1), (dimensions, 1))
        self._sums = np.zeros((dimensions, _BINS))

    def draw(self, rng: np.random.Generator, n: int) -> tuple[Floats, Floats, Ints]:
        """Points (dimensions, n), their weights, and their bins."""
        position = _BINS * rng.random((len(self._edges), n))
        bins = position.astype(np.int64)
        steps = np.take_along_axis(np.diff(self._edges), bins, axis=1)
        points = np.take_along_axis(self._edges, bins, axis=1) + (position - bins) * steps
        return points, (_BINS * steps).prod(axis=0), bins

    def record(self, bins: Ints, values: Floats) -> None:
        """Learn from the weighted values at points that `draw` gave."""
        strength = np.abs(values) ** _POWER
        self._sums += [np.bincount(own, strength, _BINS) for own in bins]

    def refine(self) -> None:
        """Move the edges towards equal shares of what was recorded."""
        if not self._sums.any():
            return
        for edges, sums in zip(self._edges, self._sums, strict=True):
            share = np.pad(sums ** (1 / _POWER), 1, mode="edge")
            share = np.convolve(share, [1, 4, 1], mode="valid")
            # The floor keeps points in bins that looked empty by chance.
            share = (share / share.mean() + 0.02) ** _DAMPING
            cumulative = np.concatenate([[0], np.cumsum(share)])
            edges[:] = np.interp(np.linspace(0, cumulative[-1], _BINS + 1), cumulative, edges)
        self._sums[:] = 0
