"""The energy of the collisions in a NanoAOD file, which does not state it."""

from typing import NamedTuple

import numpy as np

from hepeff.ntuple import nanoaod
from hepeff.ntuple.chunk import Chunk

_RUN_3 = 13600.0
# The first and last certified run of each period of proton collisions in CMS, and its energy in
# GeV, from the names of CMS's lists of good runs. The first that fits counts.
_PERIODS = (
    (160404, 180252, 7000.0),
    (190456, 208686, 8000.0),
    (306546, 306826, 5020.0),
    (246908, 325175, 13000.0),
    (387474, 387721, 5360.0),
    (355100, np.inf, _RUN_3),
)
_ENERGIES = np.array([*{energy for _, _, energy in _PERIODS}, 14000.0])
# NanoAOD rounds momenta and fractions to under 1%; the nearest two energies are 3% apart.
_ROUNDING = 0.012


class CollisionEnergy(NamedTuple):
    """√s in GeV, and what shows it."""

    sqrt_s: float
    evidence: str


def collision_energy(sample: Chunk) -> CollisionEnergy | None:
    """From a `Source.sample`; None if nothing in the file tells."""
    if not len(sample):
        return None
    if "LHEPart_incomingpz" in sample and "Generator_x1" in sample:
        # A real emission at next-to-leading order raises the parton's momentum above x's, so the
        # lowest ratios count.
        with np.errstate(all="ignore"):
            ratios = 2 * np.abs(sample.column("LHEPart_incomingpz[0]/Generator_x1"))
        if np.isfinite(ratios).any():
            off = np.abs(np.quantile(ratios[np.isfinite(ratios)], 0.1) / _ENERGIES - 1)
            if off.min() < _ROUNDING:
                return CollisionEnergy(float(_ENERGIES[off.argmin()]), "the incoming partons")
    # Simulation has run 1.
    if "run" in sample and "luminosityBlock" in sample:
        run = int(sample.column("run")[0])
        for first, last, energy in _PERIODS:
            if first <= run <= last:
                return CollisionEnergy(energy, f"CMS's run number {run}")
    # Run 2 has PUPPI jets only where it was reprocessed, and then has weights for prefiring too.
    if nanoaod.kind_of_jets(sample) == "PUPPI" and "L1PreFiringWeight_Nom" not in sample:
        return CollisionEnergy(_RUN_3, "the PUPPI jets of Run 3")
    return None
