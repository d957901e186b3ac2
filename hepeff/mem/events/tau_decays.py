"""Decay the stable taus of generator events, without polarisation."""

import numpy as np

from hepeff.mem.events.momenta import COMPONENTS, Collection
from hepeff.mem.events.seeding import event_seed
from hepeff.mem.particles import TAU, TAU_BRANCHING, TAU_MASS

# The masses of π, ρ and a₁ in GeV, and about their shares of the hadronic decays.
_HADRON_MASSES, _HADRON_SHARES = (0.1396, 0.775, 1.23), (0.18, 0.41, 0.41)


def with_taus_decayed(particles: Collection, seed: int) -> Collection:
    """Each tau becomes its visible product: an electron, a muon, or hadrons with the tau's code."""
    (taus,) = np.nonzero(np.abs(particles["pdgId"]) == TAU)
    p, pdg = np.column_stack([particles[key] for key in COMPONENTS]), particles["pdgId"].copy()
    for n in taus:
        rng = np.random.default_rng(event_seed(seed, p[n]))
        code = rng.choice(list(TAU_BRANCHING), p=list(TAU_BRANCHING.values()))
        if code == TAU:
            mass = rng.choice(_HADRON_MASSES, p=_HADRON_SHARES)
            size = (TAU_MASS**2 - mass**2) / (2 * TAU_MASS)
        else:
            # Michel's spectrum 2y²(3 - 2y) is two thirds of 3y², and a third of 12y²(1 - y).
            mass, size = 0.0, TAU_MASS / 2 * rng.beta(3, 1 if rng.random() < 2 / 3 else 2)
        q, energy = rng.normal(size=3), np.hypot(size, mass)
        q *= size / np.linalg.norm(q)
        tau, whole = p[n, :3].copy(), np.hypot(np.linalg.norm(p[n, :3]), TAU_MASS)
        p[n, 3] = (whole * energy + tau @ q) / TAU_MASS
        p[n, :3] = q + tau * (p[n, 3] + energy) / (whole + TAU_MASS)
        pdg[n] = np.sign(pdg[n]) * code
    return particles.replace(pdgId=pdg, **dict(zip(COMPONENTS, p.T.copy(), strict=True)))
