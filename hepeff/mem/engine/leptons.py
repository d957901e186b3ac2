"""The transfer functions of leptons and photons that have a resolution, and of taus.

Their directions are exact. A lepton's or photon's energy is Gaussian, with a width in proportion
to the true energy. A tau's products are collinear with it, and the visible ones carry the fraction
x of its momentum. As in SVfit (Bianchini and others, arXiv:1603.05910), the tau is unpolarised:

    to an electron or muon:   f(x) = 5/3 - 3 x² + 4/3 x³,
    to hadrons of mass m:     f(x) is flat from (m / m_τ)² to 1,

each times its branching fraction. The hadrons' resolution rounds the two edges.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined
from hepeff._lanes.functions import exp, log
from hepeff._lanes.primitives import Lanes, if_positive, lanes, sqrt
from hepeff.mem.particles import TAU, TAU_BRANCHING, TAU_MASS, Role
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.vectors import dot3, load
from hepeff.mem.process import Preset
from hepeff.mem.settings import Settings

# A leg's measured momentum in GeV, and the range in which its true energy is first sought. `scale`
# is the normalisation, and `shape` the relative resolution or the least x of a hadronic tau.
RESPONSE = np.dtype(
    [("leg", int), ("kind", int)]
    + [(name, float) for name in ("momentum", "centre", "width", "scale", "shape")]
)
_GAUSSIAN, _LEPTONIC, _HADRONIC = range(3)
_RHO_MASS, _PION_MASS = 0.775, 0.1396
# Hardly any decay has a larger visible mass. Above it, the object is a jet whose mass says nothing
# about the decay, and that of the commonest one is taken.
_HEAVIEST = 1.6
# The scale of the logistic edges, for a resolution of 7% in the hadrons' energy.
_EDGE = 0.04
# A tau's energy is sought around this multiple of the visible one, with this spread.
_TAU_RANGE = 2.0, 1.5
_SHARPEST = 1e-4


def responses(
    topology: Topology, objects: Floats, pdg: Ints, fitted: Floats, settings: Settings
) -> NDArray[np.void]:
    """A `RESPONSE` for each assignment, and each smeared leg and tau.

    The arguments hold, for each assignment and each of the topology's `exact` legs, the object's
    (E, px, py, pz), its code, and the σ(E)/E that holds unless the user has stated one.
    """
    legs = topology.smeared + topology.taus
    table = np.zeros((len(objects), len(legs)), RESPONSE)
    for own, leg in zip(table.T, legs, strict=True):
        place = topology.exact.index(leg)
        energy, code = objects[:, place, 0], np.abs(pdg[:, place])
        size = np.linalg.norm(objects[:, place, 1:], axis=1)
        own["leg"], own["momentum"] = leg, size
        if leg in topology.taus:
            mass = np.sqrt(np.maximum(energy**2 - size**2, _PION_MASS**2))
            least = (np.where(mass > _HEAVIEST, _RHO_MASS, mass) / TAU_MASS) ** 2
            share = np.select(
                [code == each for each in TAU_BRANCHING], list(TAU_BRANCHING.values())
            )
            own["kind"], own["shape"] = np.where(code == TAU, _HADRONIC, _LEPTONIC), least
            own["scale"] = share / np.where(code == TAU, 1 - least, 1.0)
            own["centre"], own["width"] = np.outer(_TAU_RANGE, size)
        else:
            is_photon = topology.roles[leg] is Role.PHOTON
            stated = settings.photon_resolution if is_photon else settings.lepton_resolution
            resolution = fitted[:, place] if isinstance(stated, Preset | None) else stated
            own["kind"], own["shape"] = _GAUSSIAN, np.maximum(resolution, _SHARPEST)
            own["scale"] = 1 / (math.sqrt(2 * math.pi) * own["shape"])
            own["centre"], own["width"] = size, size * own["shape"]
    return table


@inlined
def log_lepton_response(p: Floats, i: int, table: NDArray[np.void], row: int) -> Lanes:
    """ln W of these legs in pack i, as a density in the measured momenta, in 1/GeV."""
    value = lanes(0.0)
    for k in range(table.shape[1]):
        own = table[row, k]
        v = load(p, i, own.leg)
        inverse = 1.0 / sqrt(dot3(v, v))
        x, density = own.momentum * inverse, own.scale * inverse
        if own.kind == _GAUSSIAN:
            pull = (x - 1.0) * (1 / own.shape)
            value -= 0.5 * pull * pull
        elif own.kind == _LEPTONIC:
            density = if_positive(1.0 - x, density * (5 / 3 + x * x * (4 / 3 * x - 3.0)), 0.0)
        else:
            above, below = (x - 1.0) * (1 / _EDGE), (1.0 - x * (1 / own.shape)) * (1 / _EDGE)
            density = density / ((1.0 + exp(above)) * (1.0 + exp(below)))
        value += log(density)
    return value
