"""The two beams of a collider: their particles and their energies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import awkward as ak

from hepeff.errors import InputError

__all__ = ["Beams"]

PROTON = 2212
# MadGraph's names. Every beam but a proton or an antiproton is a lepton without substructure.
_PDGS = {"p": PROTON, "p~": -PROTON, "e-": 11, "e+": -11, "mu-": 13, "mu+": -13}
_NAMES = {pdg: name for name, pdg in _PDGS.items()}
_SELF_CONJUGATE = (21, 22)
# Energies that agree to this share are the same; LHE files and users round them.
ROUNDING = 1e-4
_PARAMETER = "hepeff_beams"


@dataclass(frozen=True)
class Beams:
    """Two massless beams in the laboratory. The first runs along +z and the second along -z.

    A parton carries the fraction x of a proton's or an antiproton's momentum, as the PDF set says.
    A lepton collides with all of its energy: x = 1, as with MadGraph's ``lpp = 0``.

    Attributes
    ----------
    particles
        Two of ``p``, ``p~``, ``e-``, ``e+``, ``mu-`` and ``mu+``. PDG codes are taken too.
    energies
        Of each beam, in GeV.
    """

    particles: tuple[str, str] = ("p", "p")
    energies: tuple[float, float] = (6500.0, 6500.0)

    def __post_init__(self) -> None:
        object.__setattr__(self, "particles", beam_particles(self.particles))
        energies = _pair(self.energies, "beam_energies", "27.5,920")
        checked = tuple(positive_energy("a beam's energy", energy) for energy in energies)
        object.__setattr__(self, "energies", checked)

    def __str__(self) -> str:
        if self.rapidity:
            pairs = zip(self.particles, self.energies, strict=True)
            return " on ".join(f"{particle} at {energy:g} GeV" for particle, energy in pairs)
        return f"{' '.join(self.particles)} at sqrt(s) = {self.sqrt_s:g} GeV"

    @property
    def pdgs(self) -> tuple[int, int]:
        return _PDGS[self.particles[0]], _PDGS[self.particles[1]]

    @property
    def is_lepton(self) -> tuple[bool, bool]:
        """For each beam, whether it is a lepton, whose x is 1."""
        return abs(self.pdgs[0]) != PROTON, abs(self.pdgs[1]) != PROTON

    @property
    def sqrt_s(self) -> float:
        """The collision energy, 2 √(E₁ E₂), in GeV."""
        return 2 * math.sqrt(self.energies[0] * self.energies[1])

    @property
    def rapidity(self) -> float:
        """That of the centre of mass in the laboratory, ½ ln(E₁ / E₂)."""
        return 0.5 * math.log(self.energies[0] / self.energies[1])

    def in_proton(self, beam: int, pdg: int) -> int:
        """The parton of a proton that is distributed as `pdg` is in the hadron beam 0 or 1."""
        return -pdg if self.pdgs[beam] == -PROTON and pdg not in _SELF_CONJUGATE else pdg


def as_beams(beams: Beams | float) -> Beams:
    """A number stands for two protons of equal energy with that √s in GeV."""
    if isinstance(beams, Beams):
        return beams
    half = positive_energy("sqrt_s", beams) / 2
    return Beams(energies=(half, half))


def with_beams(events: ak.Array, beams: Beams | None) -> ak.Array:
    """Note the beams on the events' field `entry`, where slices and selections keep them."""
    if beams is None:
        return events
    noted = [list(beams.particles), list(beams.energies)]
    return ak.with_field(events, ak.with_parameter(events["entry"], _PARAMETER, noted), "entry")


def beams_of(events: ak.Array) -> Beams | None:
    """What `with_beams` has noted, if anything."""
    noted = "entry" in events.fields and events["entry"].layout.purelist_parameter(_PARAMETER)
    return Beams(*noted) if noted else None


def beam_particles(given: Any) -> tuple[str, str]:
    """The names of two beams, from their names or their PDG codes."""
    first, second = (
        each.strip().lower() if isinstance(each, str) else _NAMES.get(each, each)
        for each in _pair(given, "beams", "p,p~")
    )
    for name in (first, second):
        if name not in _PDGS:
            msg = f"hepeff has no beam {name!r}; the beams may be {', '.join(_PDGS)}"
            raise InputError(msg)
    return first, second


def positive_energy(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        msg = f"{name} must be a positive number of GeV, not {value!r}"
        raise InputError(msg)
    return float(value)


def _pair(given: Any, name: str, example: str) -> Sequence[Any]:
    values = given.split(",") if isinstance(given, str) else given
    if not hasattr(values, "__len__") or len(values) != 2:
        msg = f"{name} takes two values, that along +z first, as in {example}; not {given!r}"
        raise InputError(msg)
    return tuple(values)
