"""Where to sample: for each assignment, a bell with exponential tails that adapts to the weights."""

import math

import numpy as np

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE

# Multiples of these, modulo 1, fill the unit cube more evenly than random points (Richtmyer).
_GENERATORS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61]) % 1
# The share of the unit matrix in every covariance, so that no direction is ever given up.
_DEFENCE = 0.05


class Proposal:
    """Logistic distributions, mixed by the Cholesky factor of a covariance and shifted."""

    def __init__(self, assignments: int, dimensions: int) -> None:
        self._mean = np.zeros((assignments, dimensions))
        self._covariance = np.tile(np.eye(dimensions), (assignments, 1, 1))
        self._factor = self._covariance.copy()
        self._experience = np.zeros(assignments)

    def draw(self, counts: Ints, rng: np.random.Generator) -> tuple[Floats, Ints, Floats]:
        """Coordinates, their assignment, and the volume that each stands for."""
        odds, assignment, volume = _lattice(counts, rng.random(self._mean.shape), _GENERATORS)
        t = np.log(odds, out=odds)
        _shape(t, counts, self._mean, self._factor, volume)
        return t, assignment, volume

    def widen(self, factor: float) -> None:
        """Search further out for the assignments that have had no solution yet."""
        self._factor[self._experience == 0] *= factor

    def adapt(self, t: Floats, counts: Ints, weight: Floats) -> None:
        """Move towards the mean and covariance of a weighted draw."""
        _adapt(t, counts, weight, self._mean, self._covariance, self._factor, self._experience)


@kernel
def _lattice(counts: Ints, shifts: Floats, generators: Floats) -> tuple[Floats, Ints, Floats]:
    rows, dimensions = counts.sum(), shifts.shape[1]
    odds, assignment, volume = (
        np.empty((rows, dimensions)),
        np.empty(rows, np.int64),
        np.empty(rows),
    )
    i = 0
    for a in range(len(counts)):
        for n in range(counts[a]):
            density = float(counts[a])
            for k in range(dimensions):
                u = shifts[a, k] + n * generators[k]
                u = (u - math.floor(u)) * (1 - 2e-12) + 1e-12
                odds[i, k] = u / (1 - u)
                density *= u * (1 - u)
            assignment[i], volume[i] = a, 1 / density
            i += 1
    return odds, assignment, volume


@kernel
def _shape(t: Floats, counts: Ints, mean: Floats, factor: Floats, volume: Floats) -> None:
    start, dimensions = 0, t.shape[1]
    for a in range(len(counts)):
        determinant = 1.0
        for k in range(dimensions):
            determinant *= factor[a, k, k] / LOGISTIC_SLOPE
        for i in range(start, start + counts[a]):
            for k in range(dimensions - 1, -1, -1):
                value = 0.0
                for j in range(k + 1):
                    value += factor[a, k, j] * t[i, j]
                t[i, k] = mean[a, k] + value * (1 / LOGISTIC_SLOPE)
            volume[i] *= determinant
        start += counts[a]


@kernel
def _adapt(
    t: Floats,
    counts: Ints,
    weight: Floats,
    mean: Floats,
    covariance: Floats,
    factor: Floats,
    experience: Floats,
) -> None:
    stop, d = 0, t.shape[1]
    first, second, offset = np.empty(d), np.empty((d, d)), np.empty(d)
    for a in range(len(counts)):
        start, stop = stop, stop + counts[a]
        total = 0.0
        for i in range(start, stop):
            total += weight[i]
        if not total > 0:
            continue
        # The spikes where two solutions merge would otherwise pull the bell around.
        cap, kept, squares = 2 / math.sqrt(counts[a]), 0.0, 0.0
        first[:], second[:] = 0.0, 0.0
        for i in range(start, stop):
            w = min(weight[i] / total, cap)
            if w * counts[a] > 0.01:
                kept, squares = kept + w, squares + w * w
                for k in range(d):
                    offset[k] = t[i, k] - mean[a, k]
                    first[k] += w * offset[k]
                    for j in range(k + 1):
                        second[k, j] += w * offset[k] * offset[j]
        # The old shape counts as some points: few for the mean, more for the covariance.
        effective = kept * kept / squares
        step = effective / (effective + experience[a] + 1.5)
        trust = effective / (effective + experience[a] + 3 * d)
        experience[a] = 0.7 * (experience[a] + effective)
        for k in range(d):
            mean[a, k] += step * first[k] / kept
            for j in range(k + 1):
                scatter = second[k, j] / kept - step * (2 - step) * first[k] * first[j] / kept**2
                covariance[a, k, j] += trust * (scatter - covariance[a, k, j])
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
