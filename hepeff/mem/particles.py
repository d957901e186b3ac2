"""What a detector makes of each particle, by the size of its PDG code."""

from enum import Enum

ELECTRON, MUON, TAU, B_QUARK, PHOTON = 11, 13, 15, 5, 22
LEPTONS = (ELECTRON, MUON)
NEUTRINOS = (12, 14, 16)
GLUON = 21
JETS = (1, 2, 3, 4, B_QUARK, GLUON)
# A tau's mass in GeV, and how often it is seen as an electron, as a muon and as hadrons.
TAU_MASS, TAU_BRANCHING = 1.777, {ELECTRON: 0.1782, MUON: 0.1739, TAU: 0.6479}


class Role(Enum):
    """How a leg is measured. The value is its prefix in branch names."""

    LEPTON = "l"
    PHOTON = "a"
    TAU = "tau"
    B_JET = "b"
    LIGHT_JET = "j"
    INVISIBLE = "nu"


def seen_as(pdg: int) -> tuple[int, ...]:
    """The codes of the objects that may stand for a lepton, photon or tau."""
    sign = 1 if pdg > 0 else -1
    return tuple(sign * each for each in (*LEPTONS, TAU)) if abs(pdg) == TAU else (pdg,)


ROLES = {
    **dict.fromkeys(LEPTONS, Role.LEPTON),
    **dict.fromkeys(NEUTRINOS, Role.INVISIBLE),
    **dict.fromkeys(JETS, Role.LIGHT_JET),
    B_QUARK: Role.B_JET,
    PHOTON: Role.PHOTON,
    TAU: Role.TAU,
}
