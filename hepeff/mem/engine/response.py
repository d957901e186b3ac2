"""The transfer function W of a whole event: jets, missing momentum, and the loss of a jet."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._jit import Floats, Ints, inlined, kernel
from hepeff.mem.engine.observation import RATIO_GRID
from hepeff.mem.phasespace.vectors import Vector, load, total, transverse

# The share of partons within the acceptance that merge into another jet or a lepton's cone.
MERGED = 0.13

_FIRST, _STEP, _NODES = float(RATIO_GRID[0]), float(RATIO_GRID[1] - RATIO_GRID[0]), len(RATIO_GRID)


class Detector(NamedTuple):
    """What was measured, for each assignment of a group.

    `row` (assignments, measured legs) points into `table` and `measured`. The transverse momenta
    of the `balancing` legs sum to `recoil` within `resolution`; 0 means that they balance exactly.
    """

    log_prior: Floats
    legs: Ints
    row: Ints
    table: Floats
    measured: Floats
    balancing: Ints
    recoil: Floats
    resolution: float
    lost: int
    pt_min: float
    eta_max: float


@kernel
def log_response(p: Floats, assignment: Ints, detector: Detector) -> Floats:
    """ln W, with the assignment's prior, at each point."""
    log_prior, legs, row, table, measured, balancing, recoil, resolution, lost = detector[:9]
    out = np.empty(len(p))
    normalisation = math.log(2 * math.pi * resolution**2)
    for i in range(len(p)):
        a = assignment[i]
        value = log_prior[a]
        for k in range(len(legs)):
            value += _interpolate(table, row[a, k], p[i, legs[k], 0] / measured[row[a, k]])
        if resolution > 0:
            v = total(p, i, balancing)
            miss = (v[1] - recoil[a, 0]) ** 2 + (v[2] - recoil[a, 1]) ** 2
            value -= miss / (2 * resolution**2) + normalisation
        if lost >= 0:
            value += math.log(_chance_of_loss(load(p, i, lost), detector.pt_min, detector.eta_max))
        out[i] = value
    return out


@inlined
def _interpolate(table: Floats, row: int, ratio: float) -> float:
    """A Catmull-Rom spline, which falls on in a straight line beyond the table."""
    position = (ratio - _FIRST) * (1 / _STEP)
    inside = min(position, _NODES - 2.0) if position > 1.0 else 1.0
    node = min(int(inside), _NODES - 3)
    f = inside - node
    a, b, c, d = table[row, node - 1], table[row, node], table[row, node + 1], table[row, node + 2]
    value = b + f / 2 * (c - a + f * (2 * a - 5 * b + 4 * c - d + f * (3 * (b - c) + d - a)))
    return value - abs(position - inside) * (abs(c - b) + 0.01)


@inlined
def _chance_of_loss(parton: Vector, pt_min: float, eta_max: float) -> float:
    """Smooth turn-ons at the jet cuts, as wide as a jet's resolution in pT and in η."""
    pt = transverse(parton)
    soft = (1.5 * pt_min / pt) ** 4
    forward = math.exp(min((math.asinh(abs(parton[3]) / pt) - eta_max) / 0.05, 50.0))
    return 1 - (1 - MERGED) / ((1 + soft) * (1 + forward))
