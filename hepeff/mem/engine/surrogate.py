"""The surrogate: a cheap likeness of Σ f f |M|², which decides where exact amplitudes are spent.

It is the product of the parton luminosity, the Breit-Wigners, the unpolarised decays of top quarks
and power counting for the production. Every result is corrected by the exact value, so a poor
likeness costs time, not accuracy.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import both, clip, log
from hepeff._lanes.primitives import (
    Lanes,
    any_positive,
    floor,
    gather,
    get,
    if_positive,
    lanes,
    put,
    sqrt,
)
from hepeff.mem.beams import Beams
from hepeff.mem.engine.response import boost_damping, boosted_mt_squared
from hepeff.mem.particles import Role
from hepeff.mem.pdf import PDF, PartonLuminosity
from hepeff.mem.phasespace.hidden import NARROW_WIDTH, identity, peak_height
from hepeff.mem.phasespace.partition import padded
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.vectors import Vector, add, dot, load, vector
from hepeff.mem.process import Process

_LOWEST_LOG_X, _NODES = -13.0, 131
_STEP = -_LOWEST_LOG_X / (_NODES - 1)
# Below this transverse mass, in GeV, radiation is taken not to grow any further.
_SOFT, _SOFTEST = 15.0, 5.0
# The rate of jets that are radiated one by one, over that of a gluon which splits into them. It is
# fitted to ttbb, and suits Wbb as well.
_ONE_BY_ONE = 0.03


# A resonance: its m² and mΓ in GeV², and the height of its peak if only some diagrams have it.
# A narrow one's decay into two legs has the factor s/m² = 1 + growth × (s - m²) / mΓ.
# Where masses are free, the pole may be at the mass of its `twin`, which is otherwise -1, and the
# rate may have a factor (m²)^-falling.
POLE = np.dtype(
    [(name, float) for name in ("mass_squared", "mass_width", "hidden_height", "growth")]
    + [("falling", np.int64), ("twin", np.int64)]
)
# The legs of t > b w+, w+ > down up; the last two can be swapped if both are jets.
TOP = np.dtype([("b", int), ("down", int), ("up", int), ("can_swap", float)])


class Surrogate(NamedTuple):
    """The tables of one process.

    Attributes
    ----------
    poles, members
        For each resonance its `POLE`, and its legs, padded with -1.
    diagrams
        A row lists the hidden resonances that stand together in a diagram, padded with -1.
    tops
        A `TOP` for each top quark.
    radiated, emitted
        The jets of the production; and those with its photons.
    luminosity
        A logarithm, on a grid in (ln x₁, ln x₂).
    beam_energies, is_lepton, beam_spread
        The x of a lepton beam is Gaussian around 1 with this spread, unless the mapping fixes it.
    """

    members: Ints
    poles: NDArray[np.void]
    diagrams: Ints
    tops: NDArray[np.void]
    radiated: Ints
    emitted: Ints
    luminosity: Floats
    beam_energies: tuple[float, float]
    is_lepton: tuple[bool, bool]
    beam_spread: float


def surrogate(
    process: Process, topology: Topology, pdf: PDF, beams: Beams, spread: float, scale: float | str
) -> Surrogate:
    resonances, legs = topology.resonances, topology.legs
    radiated = indices(leg for leg in topology.jets if legs[leg].mother < 0)
    photons = (leg for leg in topology.exact if topology.roles[leg] is Role.PHOTON)
    emitted = indices([*radiated, *(leg for leg in photons if legs[leg].mother < 0)])
    x = np.exp(np.linspace(_LOWEST_LOG_X, -1e-9, _NODES))
    x1, x2 = np.repeat(x, _NODES), np.tile(x, _NODES)
    energy = beams.sqrt_s * np.sqrt(x1 * x2)
    initials = sorted({initial for channel in process.channels for initial, _ in channel.flavours})
    q = np.clip(energy / 2, 10.0, 1000.0) if isinstance(scale, str) else float(scale)
    # A likeness needs no extrapolation, which not every set has.
    x1, x2 = np.clip([x1, x2], *pdf.x_range)
    (partons,) = PartonLuminosity(pdf, [initials], beams)(x1, x2, np.clip(q, *pdf.q_range))
    produced = sum(leg.mother < 0 for leg in legs) + sum(r.mother < 0 for r in resonances)
    luminosity = np.log(np.maximum(partons, 1e-12)) + 2 * min(
        2 - produced + len(radiated), 0
    ) * np.log(energy)
    return Surrogate(
        *_peaks(topology),
        _tops(topology),
        radiated,
        emitted,
        luminosity.reshape(_NODES, -1),
        beams.energies,
        beams.is_lepton,
        spread,
    )


def _peaks(topology: Topology) -> tuple[Ints, NDArray[np.void], Ints]:
    """`members`, `poles` and `diagrams`; the topology's resonances come first, in its order."""
    peaks = {identity(r): r for each in (topology.resonances, *topology.diagrams) for r in each}
    named, places = set(map(identity, topology.named)), {key: n for n, key in enumerate(peaks)}
    poles = []
    for key, r in peaks.items():
        height = 0.0 if key in named else peak_height(r)
        growth = r.width / r.mass if len(r.legs) == 2 and r.width < NARROW_WIDTH else 0.0
        poles.append((r.mass**2, r.mass * r.width, height, growth, 0, -1))
    rows = [[places[identity(r)] for r in diagram] for diagram in topology.diagrams]
    return padded([r.legs for r in peaks.values()]), np.array(poles, POLE), padded(rows)


def _tops(topology: Topology) -> NDArray[np.void]:
    rows = []
    for w in topology.resonances:
        top = topology.resonances[w.mother]
        if w.mother >= 0 and abs(top.pdg) == 6 and len(w.legs) == 2 and len(top.legs) == 3:
            (b,) = set(top.legs) - set(w.legs)
            down, up = sorted(w.legs, key=lambda leg: topology.roles[leg] is Role.INVISIBLE)
            rows.append((b, down, up, topology.roles[up] is not Role.INVISIBLE))
    return np.array(rows, TOP)


@inlined
def offshellness(
    p: Floats, i: int, members: Ints, poles: NDArray[np.void], resonance: int
) -> Lanes:
    """(s - m²) / mΓ."""
    pole = lanes(poles[resonance].mass_squared)
    if poles[resonance].twin >= 0:
        pole = _mass_squared(p, i, members, poles[resonance].twin)
    return (_mass_squared(p, i, members, resonance) - pole) * (1 / poles[resonance].mass_width)


@inlined
def _mass_squared(p: Floats, i: int, members: Ints, resonance: int) -> Lanes:
    v, k = load(p, i, members[resonance, 0]), 1
    while members[resonance, k] >= 0:
        v, k = add(v, load(p, i, members[resonance, k]), 1.0), k + 1
    return dot(v, v)


@inlined
def collision(p: Floats, i: int) -> tuple[Vector, Lanes]:
    """The total momentum, and its energy once a transverse boost has taken its pT away."""
    v = load(p, i, 0)
    for leg in range(1, p.shape[1]):
        v = add(v, load(p, i, leg), 1.0)
    return v, sqrt(v[0] * v[0] - v[1] * v[1] - v[2] * v[2])


@kernel
def log_cheap_integrand(
    p: Floats, jacobian: Floats, log_response: Floats, tables: Surrogate
) -> Floats:
    """ln(surrogate × W) up to a constant, or -inf.

    In place, it divides `jacobian` by the flux's ŝ, and adds to `log_response` the `boost_damping`
    and the spread of lepton beams.
    """
    members, poles, diagrams, tops, radiated, emitted, luminosity, (first, second) = tables[:8]
    highest_1, highest_2 = 1.0 + tables.is_lepton[0], 1.0 + tables.is_lepton[1]
    out, heights = np.empty((len(p), LANES)), np.empty((len(poles), LANES))
    for i in range(len(p)):
        v, energy = collision(p, i)
        x1, x2 = (energy + v[3]) * (0.5 / first), (energy - v[3]) * (0.5 / second)
        above, below, hidden = lanes(1.0), lanes(1.0), lanes(0.0)
        for resonance in range(len(poles)):
            distance = offshellness(p, i, members, poles, resonance)
            height = poles[resonance].hidden_height
            if height > 0:
                put(heights, (resonance, 0), height / (1.0 + distance * distance))
            else:
                above = above * (1.0 + poles[resonance].growth * distance)
                below = below * (1.0 + distance * distance)
            for _ in range(poles[resonance].falling):
                below = below * (_mass_squared(p, i, members, resonance) + _SOFT**2)
        for k in range(len(diagrams)):
            product, n = lanes(1.0), 0
            while diagrams[k, n] >= 0:
                product, n = product * get(heights, (diagrams[k, n], 0)), n + 1
            hidden += product
        above = above * hidden
        for k in range(len(tops)):
            top = tops[k]
            b, down, up = load(p, i, top.b), load(p, i, top.down), load(p, i, top.up)
            with_down, with_up, w = dot(b, down), dot(b, up), dot(down, up)
            swapped = top.can_swap * (with_up + w) * with_down
            above = above * ((with_down + w) * with_up + swapped)
        if len(radiated):
            above = above * _radiation(p, i, radiated, v, energy)
        value = log(above / below) + _bilinear(luminosity, log(x1), log(x2))
        damping = boost_damping(p, i, emitted, v, energy)
        if any_positive(1.0 - damping):
            put(log_response, (i, 0), get(log_response, (i, 0)) + log(damping))
        for beam, x in enumerate((x1, x2)):
            if tables.is_lepton[beam] and tables.beam_spread > 0:
                pull = (x - 1.0) * (1 / tables.beam_spread)
                normal = -0.5 * pull * pull - math.log(math.sqrt(math.tau) * tables.beam_spread)
                put(log_response, (i, 0), get(log_response, (i, 0)) + normal)
        value += get(log_response, (i, 0))
        measure = get(jacobian, (i, 0)) / (x1 * x2 * (4 * first * second))
        inside = both(highest_1 - x1, highest_2 - x2)
        valid = both(both(inside, 1e300 - measure), both(measure, value + 1e300))
        put(out, (i, 0), if_positive(valid, value, -math.inf))
        put(jacobian, (i, 0), if_positive(valid, measure, 0.0))
    return out


@inlined
def _radiation(p: Floats, i: int, radiated: Ints, everything: Vector, energy: Lanes) -> Lanes:
    """The rate of the jets of the production, once the recoil is boosted away.

    A gluon that splits into them gives 1 / (m² mT²) of their sum, and radiation one by one gives
    1 / mT² of each. The hard scattering does not feel an energetic jet, hence a power of ŝ over the
    squared mass of the rest.
    """
    jets, one_by_one = vector(0.0, 0.0, 0.0, 0.0), lanes(1.0)
    for k in range(len(radiated)):
        jet = load(p, i, radiated[k])
        jets = add(jets, jet, 1.0)
        one_by_one = one_by_one * (boosted_mt_squared(jet, everything, energy) + _SOFTEST**2)
    splitting = lanes(1.0)
    for _ in range(1, len(radiated)):
        splitting = splitting * (boosted_mt_squared(jets, everything, energy) + _SOFT**2)
    rate = _ONE_BY_ONE / one_by_one
    if len(radiated) > 1:
        rate += 1.0 / (splitting * (dot(jets, jets) + _SOFT**2))
    rest = add(everything, jets, -1.0)
    share = (dot(rest, rest) + _SOFT**2) / dot(everything, everything)
    return rate / (share * sqrt(share))


@inlined
def _bilinear(table: Floats, log_x1: Lanes, log_x2: Lanes) -> Lanes:
    u = clip((log_x1 - _LOWEST_LOG_X) * (1 / _STEP), 0.0, _NODES - 1.001)
    v = clip((log_x2 - _LOWEST_LOG_X) * (1 / _STEP), 0.0, _NODES - 1.001)
    node = floor(u) * float(_NODES) + floor(v)
    u, v = u - floor(u), v - floor(v)
    low = (1.0 - v) * gather(table, (0, 0), node) + v * gather(table, (0, 1), node)
    high = (1.0 - v) * gather(table, (1, 0), node) + v * gather(table, (1, 1), node)
    return low + u * (high - low)
