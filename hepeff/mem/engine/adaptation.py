"""Fit each assignment's mixture to the weighted points of a round.

This is mixture population Monte Carlo (Cappé, Douc, Guillin, Marin, Robert, arXiv:0710.4242): one
step of expectation-maximisation after each round. New components are born where a point was too
heavy, as in incremental mixture importance sampling (Raftery and Bao, 2010).
"""

import math

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import get, lane_sum, lanes, put
from hepeff.mem.engine.mixture import HEIGHT, SLOTS, Allotment, Mixtures, density, fill_shares
from hepeff.mem.engine.tuning import Adaptation

# A row is fitted to at most so many of its points, to which a larger sample is thinned.
_MOST_POINTS = 512


@kernel
def adapt(
    mixtures: Mixtures,
    allotment: Allotment,
    row: Ints,
    t: Floats,
    weight: Floats,
    excess: Floats,
    novelty: Floats,
    tuning: Adaptation,
) -> None:
    """Move the components towards a sample, and start a new one where a point is too heavy.

    Parameters
    ----------
    row, t, weight
        The sample, sorted by row. A row's weights sum to 1.
    excess
        Each point's own weight over the one beyond which it gets a component.
    novelty
        For each row, the share of this round in what is known of its integral.
    """
    d = mixtures.mean.shape[1]
    packed, weights = np.zeros((_MOST_POINTS // LANES, d, LANES)), np.zeros(_MOST_POINTS)
    owned = np.empty((SLOTS, _MOST_POINTS))
    offset, sums = np.ones((d + 1, LANES)), np.empty((d + 1, d + 1, LANES))
    shares, stop = np.empty(SLOTS), 0
    while stop < len(row):
        start, a, heaviest = stop, row[stop], stop
        while stop < len(row) and row[stop] == a:
            heaviest = stop if excess[stop] > excess[heaviest] else heaviest
            stop += 1
        if mixtures.slots[a, 1] >= 0:
            packs = _pack(t[start:stop], weight[start:stop], packed, weights)
            fill_shares(mixtures, a, allotment.defence[a], shares)
            _share_out(mixtures, a, shares, packed[:packs], weights, owned, offset)
            for slot in range(SLOTS):
                component = mixtures.slots[a, slot]
                if component < 0:
                    break
                mass = owned[slot, : packs * LANES].sum()
                mixtures.mass[a, slot] += novelty[a] * (mass - mixtures.mass[a, slot])
                if slot > 0 and mass > 1e-6:
                    _fit(mixtures, component, packed[:packs], owned[slot], offset, sums, tuning)
        if excess[heaviest] > 1:
            _start_component(mixtures, a, t[heaviest], novelty[a] * weight[heaviest], tuning)


@inlined
def _pack(t: Floats, weight: Floats, packed: Floats, weights: Floats) -> int:
    """Lay a row's points into packs, merging neighbours if they are too many; return the packs."""
    least = 0.0 if len(t) <= len(weights) else 1.001 / len(weights)
    count, waiting = 0, 0.0
    for n in range(len(t)):
        waiting += weight[n]
        if waiting > least and count < len(weights):
            for k in range(packed.shape[1]):
                packed[count // LANES, k, count % LANES] = t[n, k]
            rest = waiting % least if least else 0.0
            weights[count], count, waiting = waiting - rest, count + 1, rest
    packs = -(-count // LANES)
    weights[count : packs * LANES] = 0.0
    return packs


@inlined
def _share_out(
    mixtures: Mixtures,
    row: int,
    shares: Floats,
    t: Floats,
    weights: Floats,
    owned: Floats,
    offset: Floats,
) -> None:
    """The expectation step: split each point's weight among the components by their densities."""
    for i in range(len(t)):
        mixed = lanes(1e-300)
        for slot in range(SLOTS):
            own = lanes(0.0)
            if shares[slot] > 0:
                own = shares[slot] * density(t, i, mixtures, mixtures.slots[row, slot], offset)
            put(owned, (slot, i * LANES), own)
            mixed += own
        scale = get(weights, (i * LANES,)) / mixed
        for slot in range(SLOTS):
            put(owned, (slot, i * LANES), get(owned, (slot, i * LANES)) * scale)


@inlined
def _fit(
    mixtures: Mixtures,
    c: int,
    t: Floats,
    weights: Floats,
    offset: Floats,
    sums: Floats,
    tuning: Adaptation,
) -> None:
    """The maximisation step: move component c towards the mean and covariance of its points.

    `sums` takes the sums of w and of w times one and two offsets from the mean; the last offset is
    always 1.
    """
    d, squares = t.shape[1], lanes(0.0)
    sums[:] = 0.0
    for i in range(len(t)):
        w = get(weights, (i * LANES,))
        squares += w * w
        for k in range(d):
            put(offset, (k, 0), get(t, (i, k, 0)) - mixtures.mean[c, k])
        for k in range(d + 1):
            weighted = w * get(offset, (k, 0))
            for j in range(k + 1):
                put(sums, (k, j, 0), get(sums, (k, j, 0)) + weighted * get(offset, (j, 0)))
    whole = lane_sum(get(sums, (d, d, 0)))
    effective, experience = whole * whole / lane_sum(squares), mixtures.experience[c]
    step = effective / (effective + experience + tuning.points_for_mean)
    trust = effective / (effective + experience + tuning.points_for_shape * d)
    mixtures.experience[c] = tuning.memory * (experience + effective)
    for k in range(d):
        shift = lane_sum(get(sums, (d, k, 0))) / whole
        mixtures.mean[c, k] += step * shift
        for j in range(k + 1):
            moved = step * (2 - step) * shift * lane_sum(get(sums, (d, j, 0)))
            scatter = tuning.inflation * (lane_sum(get(sums, (k, j, 0))) - moved) / whole
            mixtures.covariance[c, k, j] += trust * (scatter - mixtures.covariance[c, k, j])
    _factorise(mixtures, c, tuning.floor)


@inlined
def _start_component(
    mixtures: Mixtures, row: int, t: Floats, mass: float, tuning: Adaptation
) -> None:
    """It takes a free slot, or that of the smallest component if that has less mass."""
    slot = 1
    for other in range(2, SLOTS):
        if mixtures.slots[row, slot] >= 0 and mixtures.mass[row, other] < mixtures.mass[row, slot]:
            slot = other
        if mixtures.slots[row, other] < 0 <= mixtures.slots[row, slot]:
            slot = other
    if mixtures.slots[row, slot] < 0:
        mixtures.slots[row, slot] = mixtures.used[0]
        mixtures.used[0] += 1
    elif mixtures.mass[row, slot] > mass / 2:
        return
    c = mixtures.slots[row, slot]
    mixtures.mass[row, slot], mixtures.experience[c], mixtures.covariance[c] = mass, 0.0, 0.0
    for k in range(mixtures.mean.shape[1]):
        # One point says little about a coordinate in which it is ordinary.
        is_ordinary = abs(t[k]) < tuning.core
        mixtures.mean[c, k] = t[k] / 2 if is_ordinary else t[k]
        mixtures.covariance[c, k, k] = (tuning.width if is_ordinary else tuning.tail_width) ** 2
    _factorise(mixtures, c, tuning.floor)


@kernel
def _factorise(mixtures: Mixtures, c: int, floor: float) -> None:
    """Set a component's factor, inverse and height from its covariance plus `floor` × 1."""
    factor, inverse, height = mixtures.factor, mixtures.inverse, 1.0
    for k in range(factor.shape[1]):
        for j in range(k + 1):
            factor[c, k, j] = mixtures.covariance[c, k, j] + (floor if j == k else 0.0)
    cholesky(factor, c)
    for k in range(factor.shape[1]):
        inverse[c, k, k] = 1 / factor[c, k, k]
        height *= HEIGHT * inverse[c, k, k]
        for j in range(k):
            value = 0.0
            for m in range(j, k):
                value -= factor[c, k, m] * inverse[c, m, j]
            inverse[c, k, j] = value * inverse[c, k, k]
    mixtures.height[c] = height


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
