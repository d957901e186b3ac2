"""Where to sample: for each assignment, a bell with exponential tails that adapts to the weights."""

import math

import numpy as np

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.lanes.core import LANES
from hepeff.mem.lanes.functions import clip, log
from hepeff.mem.lanes.primitives import floor, get, lane_sum, lanes, put
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE

# Multiples of these, modulo 1, fill the unit cube more evenly than random points (Richtmyer).
_GENERATORS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61]) % 1
# The share of the unit matrix in every covariance, so that no direction is ever given up.
_DEFENCE = 0.05
# Weights are capped at _CAP / √points of their sum, and a fit keeps _MEMORY of its experience.
_CAP, _MEMORY = 2.0, 0.7
# Capping narrows the fit; this widens it again.
_INFLATION = 1.1


class Proposal:
    """Logistic distributions, mixed by the Cholesky factor of a covariance and shifted."""

    def __init__(self, assignments: int, dimensions: int, spread: float) -> None:
        self._mean = np.zeros((assignments, dimensions))
        self._covariance = np.tile(np.eye(dimensions), (assignments, 1, 1))
        self._factor = spread * self._covariance
        self._experience = np.zeros(assignments)

    def draw(self, packs: Ints, rng: np.random.Generator) -> tuple[Floats, Ints, Floats]:
        """So many packs for each assignment: coordinates, assignments and each point's volume."""
        return _draw(packs, rng.random(self._mean.shape), self._mean, self._factor)

    @property
    def strain(self) -> Floats:
        """How far each assignment's bell has moved, as a squared distance."""
        return (self._mean**2).sum(axis=1)

    def adapt(self, t: Floats, packs: Ints, weight: Floats) -> None:
        """Move towards the mean and covariance of a weighted draw."""
        _adapt(t, packs, weight, self._mean, self._covariance, self._factor, self._experience)


@kernel
def _draw(packs: Ints, shifts: Floats, mean: Floats, factor: Floats) -> tuple[Floats, Ints, Floats]:
    total, d = packs.sum(), shifts.shape[1]
    t, assignment, volume = (
        np.empty((total, d, LANES)),
        np.empty(total, np.int64),
        np.empty((total, LANES)),
    )
    counting, i = get(np.arange(float(LANES)), (0,)), 0
    for a in range(len(packs)):
        determinant = 1 / (LANES * packs[a])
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
            assignment[i], i = a, i + 1
    return t, assignment, volume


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
