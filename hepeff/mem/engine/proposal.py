"""Where to sample: for each assignment, a mixture of bells that adapts to the weights.

This is mixture population Monte Carlo (Cappé, Douc, Guillin, Marin, Robert, arXiv:0710.4242). A
point's weight is the integrand over the density of the whole mixture. The first component is wide
and never moves, which bounds the weights (Hesterberg's defensive mixture). The others are born
where a point was too heavy, as in incremental mixture importance sampling (Raftery and Bao, 2010),
and then follow the weighted mean and covariance of their own points.
"""

import math

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, clip, exp, log
from hepeff._lanes.primitives import Lanes, fabs, floor, get, if_positive, lane_sum, lanes, put
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE

# The most components of one assignment, with the defensive one.
SLOTS = 6
# Multiples of these, modulo 1, fill the unit cube more evenly than random points (Richtmyer).
_GENERATORS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67]) % 1
# The share of the unit matrix in every covariance, so that no direction is ever given up.
_FLOOR = 0.015
# A resonance's core ends at this coordinate, about fifteen widths from its pole.
_CORE = 1.8
# A wrong assignment's weight often lies in a narrow bump far off one resonance's shell. So this
# share of the defensive points is spread evenly over the tails of one resonance at a time, which
# end at these coordinates.
_IN_TAILS, _LOWEST, _HIGHEST = 0.6, -2.7, 3.0
_TAILS = _HIGHEST - _LOWEST - 2 * _CORE
# The widths of a new component: beyond a resonance's core, where coordinates are dense, and else.
_TAIL_WIDTH, _WIDTH = 0.3, 0.9
# Weights are capped at _CAP / √points of their sum, and a fit keeps _MEMORY of its experience.
_CAP, _MEMORY = 2.0, 0.85
# Capping narrows the fit; this widens it again.
_INFLATION = 1.1


class Proposal:
    """The components of one term, in `SLOTS` cells for each assignment.

    A component is a product of logistic distributions, mixed by a covariance's Cholesky factor and
    shifted. `is_mass` marks the coordinates of resonances.
    """

    def __init__(self, assignments: int, is_mass: Flags, spread: float) -> None:
        cells, d = assignments * SLOTS, len(is_mass)
        self._is_mass, self.is_alive = is_mass, np.arange(cells) % SLOTS == 0
        self._mean, self._experience = np.zeros((cells, d)), np.zeros(cells)
        self._covariance, self._factor = np.zeros((2, cells, d, d))
        self.widen(spread)

    def __len__(self) -> int:
        return len(self._mean)

    def widen(self, spread: float) -> None:
        """Set the width of the defensive components in all but the masses."""
        self._factor[::SLOTS] = np.diag(np.where(self._is_mass, 1.0, spread))

    def start_at(self, t: Floats, cell: Ints) -> None:
        """Put a new component on each point."""
        width = np.where(self._is_mass & (np.abs(t) > _CORE), _TAIL_WIDTH, _WIDTH)
        factor = width[:, None] * np.eye(t.shape[1])
        self._mean[cell], self._factor[cell], self._covariance[cell] = t, factor, factor**2
        self.is_alive[cell], self._experience[cell] = True, 0.0

    def draw(
        self, packs: Ints, expected: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Ints, Floats]:
        """So many packs in each cell: their coordinates and cell, and each point's volume."""
        shifts = rng.random((np.count_nonzero(packs), len(self._is_mass) + 1))
        masses = np.flatnonzero(self._is_mass)
        return _draw(packs, expected, shifts, self._mean, self._factor, masses)

    @property
    def strain(self) -> Floats:
        """How far each cell's bell has moved, as a squared distance."""
        return (self._mean**2).sum(axis=1)

    def adapt(self, t: Floats, packs: Ints, weight: Floats) -> None:
        """Move towards the mean and covariance of a weighted draw."""
        _adapt(t, packs, weight, self._mean, self._covariance, self._factor, self._experience)


@kernel
def outlier_centres(t: Floats, packs: Ints, weight: Floats, cells: Ints) -> Floats:
    """Where the variance of each of these cells comes from: the mean of its points by weight².

    One point says little about a coordinate in which it is ordinary, so those are drawn towards 0.
    """
    centres, stops = np.zeros((len(cells), t.shape[1])), np.cumsum(packs)
    for n, cell in enumerate(cells):
        start, stop = stops[cell] - packs[cell], stops[cell]
        whole = squares = fourths = 0.0
        for i in range(start, stop):
            whole += lane_sum(get(weight, (i, 0)))
        for i in range(start, stop):
            w = get(weight, (i, 0)) * (1 / whole)
            w = w * w
            squares, fourths = squares + lane_sum(w), fourths + lane_sum(w * w)
            for k in range(t.shape[1]):
                centres[n, k] += lane_sum(w * get(t, (i, k, 0)))
        for k in range(t.shape[1]):
            centres[n, k] /= squares
            if abs(centres[n, k]) < _CORE:
                centres[n, k] /= 1 + fourths / squares**2
    return centres


@kernel
def _draw(
    packs: Ints, expected: Floats, shifts: Floats, mean: Floats, factor: Floats, masses: Ints
) -> tuple[Floats, Ints, Floats]:
    total, d = packs.sum(), mean.shape[1]
    t, cell = np.empty((total, d, LANES)), np.empty(total, np.int64)
    volume, z = np.empty((total, LANES)), np.empty((d, LANES))
    counting, i, drawn = get(np.arange(float(LANES)), (0,)), 0, 0
    for a in range(len(packs)):
        first = a - a % SLOTS
        for n in range(packs[a]):
            for k in range(d + 1):
                u = shifts[drawn, k] + (counting + float(n * LANES)) * _GENERATORS[k]
                u = clip(u - floor(u), 1e-12, 1 - 1e-12)
                if k < d:
                    put(z, (k, 0), log(u / (1.0 - u)) * (1 / LOGISTIC_SLOPE))
                    value = lanes(mean[a, k])
                    for j in range(k + 1):
                        value += factor[a, k, j] * get(z, (j, 0))
                    put(t, (i, k, 0), value)
                elif a == first:
                    _send_to_tails(t, i, masses, u)
            density = lanes(0.0)
            for other in range(first, first + SLOTS):
                if expected[other] > 0:
                    own = _density(t, i, mean, factor, other, z)
                    if other == first and len(masses):
                        own = own * _with_tails(t, i, masses, z)
                    density += LANES * expected[other] * own
            put(volume, (i, 0), 1.0 / density)
            cell[i], i = a, i + 1
        drawn += packs[a] > 0
    return t, cell, volume


@inlined
def _density(t: Floats, i: int, mean: Floats, factor: Floats, cell: int, z: Floats) -> Lanes:
    """One bell's density at a pack. It leaves e^-|x| of each logistic variable x in `z`."""
    above, below = lanes(1.0), lanes(1.0)
    for k in range(len(z)):
        value = get(t, (i, k, 0)) - mean[cell, k]
        for j in range(k):
            value -= factor[cell, k, j] * get(z, (j, 0))
        inverse = 1 / factor[cell, k, k]
        put(z, (k, 0), value * inverse)
        above = above * (LOGISTIC_SLOPE * inverse)
    for k in range(len(z)):
        tail = exp(-LOGISTIC_SLOPE * fabs(get(z, (k, 0))))
        put(z, (k, 0), tail)
        above, below = above * tail, below * (1.0 + tail)
    return above / (below * below)


@inlined
def _send_to_tails(t: Floats, i: int, masses: Ints, u: Lanes) -> None:
    """A random number u below `_IN_TAILS` picks one mass and a place in its tails."""
    for n in range(len(masses)):
        place = u * (len(masses) / _IN_TAILS) - float(n)
        value = _LOWEST + _TAILS * place
        value = if_positive(value + _CORE, value + 2 * _CORE, value)
        kept = get(t, (i, masses[n], 0))
        put(t, (i, masses[n], 0), if_positive(both(place, 1.0 - place), value, kept))


@inlined
def _with_tails(t: Floats, i: int, masses: Ints, z: Floats) -> Lanes:
    """The defensive component's density over that of its bell; `z` is as `_density` left it."""
    ratio = lanes(1 - _IN_TAILS)
    for k in masses:
        value, tail = get(t, (i, k, 0)), get(z, (k, 0))
        is_inside = both(both(value - _LOWEST, _HIGHEST - value), fabs(value) - _CORE)
        flat = (1.0 + tail) * (1.0 + tail) * (_IN_TAILS / (LOGISTIC_SLOPE * _TAILS * len(masses)))
        ratio += if_positive(is_inside, flat / tail, 0.0)
    return ratio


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
        if start == stop or a % SLOTS == 0:
            continue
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
                factor[a, k, j] = covariance[a, k, j] + (_FLOOR if j == k else 0.0)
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
