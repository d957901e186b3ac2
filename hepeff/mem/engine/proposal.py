"""Where to sample: bells with exponential tails that adapt to the weights."""

import math
from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import clip, log
from hepeff._lanes.primitives import fabs, floor, get, if_positive, lane_sum, lanes, put
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE

# Multiples of these, modulo 1, fill the unit cube more evenly than random points (Richtmyer).
_GENERATORS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61]) % 1
# The share of the unit matrix in every covariance, so that no direction is ever given up.
_DEFENCE = 0.05
# A resonance's core ends at this coordinate, about fifteen widths from its pole.
_CORE = 1.8
# Weights are capped at _CAP / √points of their sum, and a fit keeps _MEMORY of its experience.
_CAP, _MEMORY = 2.0, 0.7
# Capping narrows the fit; this widens it again.
_INFLATION = 1.1


class Proposal:
    """For each cell, logistic distributions, mixed by a covariance's Cholesky factor and shifted.

    Without `tails`, a cell is an assignment. One bell cannot cover both a resonance's peak and a
    bump far off its shell, so `tails` may list coordinates that split each assignment into strata:
    the core, and for each of them the two regions in which it lies furthest out. Sampling starts
    `spread` times as wide as the resolutions.
    """

    def __init__(
        self, assignments: int, dimensions: int, spread: float, tails: Sequence[int] = ()
    ) -> None:
        self.strata, self._tails = 1 + 2 * len(tails), indices(tails)
        mean, width = (
            np.zeros((self.strata, dimensions)),
            np.full((self.strata, dimensions), spread),
        )
        width[:, self._tails] = 0.9
        for n, k in enumerate(tails):
            both_sides = slice(1 + 2 * n, 3 + 2 * n)
            mean[both_sides, k], width[both_sides, k] = (_CORE + 0.6, -_CORE - 0.5), 0.45
        self._mean = np.tile(mean, (assignments, 1))
        self._factor = np.tile(width[:, None] * np.eye(dimensions), (assignments, 1, 1))
        self._covariance = np.minimum(self._factor**2, 1.0)
        self.experience = np.zeros(len(self))

    def start_at(self, t: Floats, assignment: Ints) -> None:
        """Put a narrow bell on each point, in its cell; of two in one cell the later counts."""
        cell = assignment * self.strata
        if self.strata > 1:
            furthest = np.abs(t[:, self._tails]).argmax(axis=1)
            out = t[np.arange(len(t)), self._tails[furthest]]
            cell += (np.abs(out) > _CORE) * (1 + 2 * furthest + (out < 0))
        width = np.ones(t.shape)
        width[:, self._tails] = np.where(np.abs(t[:, self._tails]) > _CORE, 0.25, 1.0)
        self._mean[cell], self._factor[cell] = t, width[:, None] * np.eye(t.shape[1])
        self._covariance[cell] = self._factor[cell] ** 2

    def __len__(self) -> int:
        return len(self._mean)

    def draw(
        self, packs: Ints, expected: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints, Floats]:
        """So many packs in each cell: their coordinates and cell, and each point's volume."""
        t, cell, volume = _draw(
            packs, expected, rng.random(self._mean.shape), self._mean, self._factor
        )
        if self.strata > 1:
            _keep_to_strata(t, cell, self._tails, volume)
        return t, cell, volume

    @property
    def strain(self) -> Floats:
        """How far each cell's bell has moved, as a squared distance."""
        return (self._mean**2).sum(axis=1)

    def adapt(self, t: Floats, packs: Ints, weight: Floats) -> None:
        """Move towards the mean and covariance of a weighted draw."""
        _adapt(t, packs, weight, self._mean, self._covariance, self._factor, self.experience)


@kernel
def _draw(
    packs: Ints, expected: Floats, shifts: Floats, mean: Floats, factor: Floats
) -> tuple[Floats, Ints, Floats]:
    total, d = packs.sum(), shifts.shape[1]
    t, cell, volume = (
        np.empty((total, d, LANES)),
        np.empty(total, np.int64),
        np.empty((total, LANES)),
    )
    counting, i = get(np.arange(float(LANES)), (0,)), 0
    for a in range(len(packs)):
        determinant = 1 / (LANES * expected[a])
        for k in range(d):
            determinant *= factor[a, k, k] / LOGISTIC_SLOPE
        for n in range(packs[a]):
            density = lanes(1.0)
            for k in range(d):
                u = shifts[a, k] + (counting + float(n * LANES)) * _GENERATORS[k]
                u = clip(u - floor(u), 1e-12, 1 - 1e-12)
                put(t, (i, k, 0), log(u / (1.0 - u)) * (1 / LOGISTIC_SLOPE))
                density = density * u * (1.0 - u)
            for k in range(d - 1, -1, -1):
                value = lanes(mean[a, k])
                for j in range(k + 1):
                    value += factor[a, k, j] * get(t, (i, j, 0))
                put(t, (i, k, 0), value)
            put(volume, (i, 0), determinant / density)
            cell[i], i = a, i + 1
    return t, cell, volume


@kernel
def _keep_to_strata(t: Floats, cell: Ints, tails: Ints, volume: Floats) -> None:
    for i in range(len(t)):
        stratum = cell[i] % (1 + 2 * len(tails))
        own, side = divmod(stratum - 1, 2)
        limit = lanes(_CORE) if stratum == 0 else get(t, (i, tails[own], 0)) * (1.0 - 2 * side)
        kept = if_positive(limit - 0.999999 * _CORE, get(volume, (i, 0)), 0.0)
        for n in range(len(tails)):
            if n != own:
                kept = if_positive(limit - fabs(get(t, (i, tails[n], 0))), kept, 0.0)
        put(volume, (i, 0), kept)


@kernel
def _adapt(
    t: Floats,
    packs: Ints,
    weight: Floats,
    mean: Floats,
    covariance: Floats,
    factor: Floats,
    experience: Floats,
) -> None:
    stop, d = 0, t.shape[1]
    # Sums of w and of w times one and two offsets from the mean; the last offset is always 1.
    sums, offset = np.empty((d + 1, d + 1, LANES)), np.ones((d + 1, LANES))
    for a in range(len(packs)):
        start, stop = stop, stop + packs[a]
        total = squares = lanes(0.0)
        for i in range(start, stop):
            total += get(weight, (i, 0))
        if not lane_sum(total) > 1e-290:
            continue
        scale, sums[:] = 1 / lane_sum(total), 0.0
        for i in range(start, stop):
            # The spikes where two solutions merge would otherwise pull the bell around.
            w = clip(get(weight, (i, 0)) * scale, 0.0, _CAP / math.sqrt(LANES * packs[a]))
            squares += w * w
            for k in range(d):
                put(offset, (k, 0), get(t, (i, k, 0)) - mean[a, k])
            for k in range(d + 1):
                weighted = w * get(offset, (k, 0))
                for j in range(k + 1):
                    put(sums, (k, j, 0), get(sums, (k, j, 0)) + weighted * get(offset, (j, 0)))
        kept = lane_sum(get(sums, (d, d, 0)))
        # The old shape counts as some points: few for the mean, more for the covariance.
        effective = kept * kept / lane_sum(squares)
        step = effective / (effective + experience[a] + 1.5)
        trust = effective / (effective + experience[a] + 3 * d)
        experience[a] = _MEMORY * (experience[a] + effective)
        for k in range(d):
            shift = lane_sum(get(sums, (d, k, 0))) / kept
            mean[a, k] += step * shift
            for j in range(k + 1):
                moved = step * (2 - step) * shift * lane_sum(get(sums, (d, j, 0)))
                scatter = (lane_sum(get(sums, (k, j, 0))) - moved) / kept
                covariance[a, k, j] += trust * (_INFLATION * scatter - covariance[a, k, j])
                factor[a, k, j] = covariance[a, k, j] + (_DEFENCE if j == k else 0.0)
        cholesky(factor, a)


@inlined
def cholesky(matrices: Floats, a: int) -> None:
    """Replace the lower triangle of one positive definite matrix by its Cholesky factor."""
    for k in range(matrices.shape[1]):
        for j in range(k + 1):
            value = matrices[a, k, j]
            for m in range(j):
                value -= matrices[a, k, m] * matrices[a, j, m]
            matrices[a, k, j] = (
                math.sqrt(max(value, 1e-12)) if j == k else value / matrices[a, j, j]
            )
