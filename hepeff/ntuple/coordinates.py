"""Find the coordinates of a momentum among the branches that share a prefix."""

from collections.abc import Iterable, Mapping
from typing import Any

import awkward as ak
import numpy as np

from hepeff.kinematics.records import momentum_layout, with_vector_methods

# The endings that each coordinate has in some layout, in lower case and in order of preference.
_ENDINGS = {
    "px": ("px", "mpx", "fp.fx", "fcoordinates.fx", "fx"),
    "py": ("py", "mpy", "fp.fy", "fcoordinates.fy", "fy"),
    "pz": ("pz", "fp.fz", "fcoordinates.fz"),
    "pt": ("pt", "met", "fcoordinates.fpt"),
    "eta": ("eta", "fcoordinates.feta"),
    "phi": ("phi", "fcoordinates.fphi"),
    "energy": ("pe", "e", "energy", "fe", "fcoordinates.ft", "fcoordinates.fe"),
    "mass": ("mass", "m", "fcoordinates.fm"),
    "charge": ("charge", "q"),
    "pdgId": ("pdgid", "pid"),
    "btag": ("btag",),
}
_MEMBERS = "fP.fX fP.fY fP.fZ fE fX fY".split()  # noqa: SIM905
_MEMBERS += [f"fCoordinates.f{name}" for name in ("X", "Y", "Z", "T", "Pt", "Eta", "Phi", "E", "M")]
# MCDecayTreeTuple, and FunTuple of Run 3.
_TRUE = {
    "px": ("TRUEP_X", "TRUEPX"),
    "py": ("TRUEP_Y", "TRUEPY"),
    "pz": ("TRUEP_Z", "TRUEPZ"),
    "energy": ("TRUEP_E", "TRUEENERGY"),
}

_CARTESIAN, _POLAR = ("px", "py", "pz"), ("pt", "eta", "phi")
SYSTEMS_4D: list[tuple[str, ...]] = [
    (*space, time) for space in (_CARTESIAN, _POLAR) for time in ("energy", "mass")
]
SYSTEMS_2D: list[tuple[str, ...]] = [("pt", "phi"), ("px", "py")]
_ENERGIES = {"px", "py", "pz", "pt", "energy", "mass"}


def with_prefix(source: Any, prefix: str) -> dict[str, str]:
    """An expression for each field of which a branch exists, joined to `prefix` by _, . or :."""
    stem = prefix.rstrip("_.:")
    members = [f"{stem}.{member}" for member in _MEMBERS]
    names = [*source.names, *(member for member in members if member in source)]
    by_ending = {
        name[len(stem) + 1 :].lower(): name
        for name in reversed(names)
        if name.startswith((f"{stem}_", f"{stem}.", f"{stem}:"))
    }
    return {
        field: by_ending[ending]
        for field, endings in _ENDINGS.items()
        for ending in reversed(endings)
        if ending in by_ending
    }


def generated(source: Any, prefix: str) -> dict[str, str]:
    """The true momentum, as LHCb names it."""
    return {
        field: name
        for field, endings in _TRUE.items()
        for ending in endings
        if (name := f"{prefix.rstrip('_')}_{ending}") in source
    }


def complete(found: Mapping[str, str], systems: Iterable[tuple[str, ...]]) -> dict[str, str] | None:
    """The first coordinate system of which every coordinate was found."""
    system = next((system for system in systems if all(key in found for key in system)), None)
    return {key: found[key] for key in system} if system else None


def momenta(columns: Mapping[str, Any], scale: float, counts: Any = None) -> ak.Array:
    """Flat columns as `vector` momenta times `scale`, in double precision; other fields stay."""
    scaled = {
        key: np.asarray(column, float) * scale if key in _ENERGIES else column
        for key, column in columns.items()
    }
    return with_vector_methods(momentum_layout(scaled, counts))
