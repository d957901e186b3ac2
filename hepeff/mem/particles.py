"""What a detector makes of each particle, by the size of its PDG code."""

from enum import Enum

ELECTRON, MUON, B_QUARK, PHOTON = 11, 13, 5, 22
LEPTONS = (ELECTRON, MUON)
NEUTRINOS = (12, 14, 16)
JETS = (1, 2, 3, 4, B_QUARK, 21)


class Role(Enum):
    """How a leg is measured. The value is its prefix in branch names."""

    LEPTON = "l"
    PHOTON = "a"
    B_JET = "b"
    LIGHT_JET = "j"
    INVISIBLE = "nu"


ROLES = {
    **dict.fromkeys(LEPTONS, Role.LEPTON),
    **dict.fromkeys(NEUTRINOS, Role.INVISIBLE),
    **dict.fromkeys(JETS, Role.LIGHT_JET),
    B_QUARK: Role.B_JET,
    PHOTON: Role.PHOTON,
}
