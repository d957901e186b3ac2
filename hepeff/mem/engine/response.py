"""The transfer function W of a whole event: jets, missing momentum, and the loss of a jet."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import clip, exp, log
from hepeff._lanes.primitives import Lanes, fabs, floor, gather, get, if_positive, lanes, put, sqrt
from hepeff.mem.engine.batch import RATIO_GRID
from hepeff.mem.engine.leptons import log_lepton_response
from hepeff.mem.phasespace.vectors import Vector, add, dot3, load, total, transverse, vector
from hepeff.mem.transfer.detector import LOG_PT_GRID
from hepeff.mem.transfer.effects import ETA_EDGE

_FIRST, _STEP, _NODES = float(RATIO_GRID[0]), float(RATIO_GRID[1] - RATIO_GRID[0]), len(RATIO_GRID)
_PT_STEP, _PT_NODES = float(LOG_PT_GRID[1]), len(LOG_PT_GRID)


class Response(NamedTuple):
    """What was measured, for each assignment of a term.

    Attributes
    ----------
    log_prior
        The part of ln W that does not depend on the momenta.
    legs, entry
        The legs that have a jet; and for each assignment and such leg, the row of `table`.
    table, inverse_energy
        ln W on `RATIO_GRID`, and one over the measured energy, for each jet and kind of parton.
    balancing, recoil, resolution
        The transverse momenta of these legs sum to about `recoil`, within each assignment's
        `resolution` in GeV. Without a resolution, they balance exactly.
    jets_pt
        The sum of the assigned jets' (px, py).
    event, balance, chance_of_jet
        Each assignment's event, and those fields of the batch.
    lost, lost_is_b, eta_max
        The legs that have no jet, and 1 for b quarks; and the cut that the jets have passed.
    leptons
        The `leptons.responses`.
    """

    log_prior: Floats
    legs: Ints
    entry: Ints
    table: Floats
    inverse_energy: Floats
    balancing: Ints
    recoil: Floats
    resolution: Floats
    jets_pt: Floats
    event: Ints
    balance: NDArray[np.void]
    chance_of_jet: Floats
    lost: Ints
    lost_is_b: Ints
    eta_max: float
    leptons: NDArray[np.void]


@kernel
def log_response(p: Floats, packs: Ints, row: Ints, detector: Response) -> Floats:
    """ln W, with the prior, at these `packs` of the momenta `p`, each in the assignment `row`."""
    out, legs = np.empty((len(packs), LANES)), detector.legs
    for n in range(len(packs)):
        i, a = packs[n], row[n]
        event = detector.event[a]
        balance = detector.balance[event]
        value = detector.log_prior[a] + log_lepton_response(p, i, detector.leptons, a)
        # What the missing momentum has taken up of the lost partons, and their chance of loss.
        hidden, chance = vector(0.0, 0.0, 0.0, 0.0), lanes(1.0)
        for k in range(len(detector.lost)):
            parton = load(p, i, detector.lost[k])
            chance = chance * (1.0 - _chance_of_jet(parton, detector, event, detector.lost_is_b[k]))
            hidden = add(hidden, parton, balance["lost_share"])
        if len(detector.lost):
            value += log(chance)
        for k in range(len(legs)):
            entry = detector.entry[a, k]
            ratio = get(p, (i, legs[k], 0, 0)) * detector.inverse_energy[entry]
            value += _interpolate(detector.table, entry, ratio)
        if len(detector.resolution):
            v, rest = add(total(p, i, detector.balancing), hidden, 1.0), 1 - balance["jet_share"]
            px, py = v[1] - detector.recoil[a, 0], v[2] - detector.recoil[a, 1]
            if rest > 0:
                _, own_x, own_y, _ = total(p, i, legs)
                px -= rest * (own_x - detector.jets_pt[a, 0])
                py -= rest * (own_y - detector.jets_pt[a, 1])
            squared, dof = (px * px + py * py) * (1 / balance["width"] ** 2), balance["dof"]
            value -= (
                0.5 * squared if dof == math.inf else (dof / 2 + 1) * log(1.0 + squared * (1 / dof))
            )
        put(out, (n, 0), value)
    return out


@inlined
def _interpolate(table: Floats, row: int, ratio: Lanes) -> Lanes:
    """A Catmull-Rom spline. Beyond the table it falls on as a parabola, or at least as a line."""
    position = (ratio - _FIRST) * (1 / _STEP)
    inside = clip(position, 1.0, _NODES - 2.001)
    node = floor(inside)
    f, node = inside - node, node - 1.0
    a, b = gather(table, (row, 0), node), gather(table, (row, 1), node)
    c, d = gather(table, (row, 2), node), gather(table, (row, 3), node)
    bend = 2.0 * a - 5.0 * b + 4.0 * c - d + f * (3.0 * (b - c) + d - a)
    value, beyond = b + 0.5 * f * (c - a + f * bend), fabs(position - inside)
    # Beside a very steep fall the spline would overshoot.
    ceiling = if_positive(b - c, b, c) + 3.0
    slope = 0.5 * fabs(if_positive(position - inside, d - b, c - a)) + 0.01
    curvature = clip(b + c - a - d, 0.0, math.inf)
    return if_positive(ceiling - value, value, ceiling) - beyond * (
        slope + 0.25 * curvature * beyond
    )


@inlined
def _chance_of_jet(parton: Vector, detector: Response, event: int, is_b: int) -> Lanes:
    """Of a parton: the table in its pT, and a smooth edge at the cut in η."""
    pt = transverse(parton)
    position = clip(log(pt) * (1 / _PT_STEP), 0.0, _PT_NODES - 1.001)
    node = floor(position)
    below = gather(detector.chance_of_jet, (event, is_b, 0), node)
    above = gather(detector.chance_of_jet, (event, is_b, 1), node)
    eta = log((fabs(parton[3]) + sqrt(dot3(parton, parton))) / pt)
    outside = exp((eta - detector.eta_max) * (1 / ETA_EDGE))
    return (below + (position - node) * (above - below)) / (1.0 + outside)


@inlined
def boost_damping(p: Floats, i: int, emitted: Ints, everything: Vector, energy: Lanes) -> Lanes:
    """A factor of W that is 1 unless boosting the recoil away halves an emission's transverse mass.

    That boost can turn a hard jet along the beam, where |M|² has a pole that the event has not.
    `energy` is that of `everything` after the boost.
    """
    factor = lanes(1.0)
    for k in range(len(emitted)):
        v = load(p, i, emitted[k])
        change = boosted_mt_squared(v, everything, energy) / (v[0] * v[0] - v[3] * v[3])
        factor = factor * clip(4.0 * change, 0.0, 1.0)
    return factor


@inlined
def boosted_mt_squared(v: Vector, everything: Vector, energy: Lanes) -> Lanes:
    """E² - pz² after the boost that leaves `everything` with this energy and without pT."""
    boosted = (everything[0] * v[0] - everything[1] * v[1] - everything[2] * v[2]) / energy
    return boosted * boosted - v[3] * v[3]
