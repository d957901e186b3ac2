"""Users' momenta, in any coordinates and precision, as Cartesian doubles in GeV.

A broken value becomes NaN here and raises nothing, so that it costs only its own event.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import awkward as ak
import numpy as np
import vector
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff.errors import InputError
from hepeff.kinematics.records import (
    LARGEST_MEDIAN_PT,
    momentum_layout,
    to_gev,
)

Units = Literal["GeV", "MeV"]
COMPONENTS = ("px", "py", "pz", "E")

_USERS_NAMES = ("px", "py", "pz", "pt", "eta", "phi", "mass", "E", "energy")
_VECTORS_NAMES = ("x", "y", "z", "rho", "theta", "t", "tau")


@dataclass(frozen=True)
class Collection:
    """The objects of all events in flat columns, on which one event costs little.

    `owner` is the event of each object, in rising order; `size` is the number of events.
    """

    size: int
    owner: Ints
    columns: dict[str, NDArray[Any]]

    @classmethod
    def read(
        cls, records: ak.Array, name: str, units: Units | None = None, keep: Iterable[str] = ()
    ) -> "Collection":
        """From lists of `records`, called `name` in errors, with their further fields `keep`.

        A negative pT, as in the placeholder −999, marks an absent object and becomes zero.
        """
        if records.ndim != 2:
            msg = f"the {name} must be one list of objects for each event"
            raise InputError(msg)
        flat = ak.flatten(records)
        if lacking := [key for key in keep if key not in flat.fields]:
            msg = f"the {name} need a field {lacking[0]}; they have {', '.join(flat.fields)}"
            raise InputError(msg)
        with np.errstate(all="ignore"):
            vectors = _as_vectors(flat, negative_pt=0.0)
            if not isinstance(vectors, vector.Vector4D):
                msg = (
                    f"the {name} need the fields pt, eta, phi, mass or px, py, pz, E; "
                    f"they have {', '.join(flat.fields) or 'none'}"
                )
                raise InputError(msg)
            p, energy = vectors.mag, vectors.t
            parts = np.array([vectors.x, vectors.y, vectors.z, np.maximum(energy, p)])
            # Single precision leaves light particles a little spacelike; far more is a fault.
            is_sound = np.isfinite(parts).all(axis=0) & (energy >= 0.99 * p)
            parts = np.where(vectors.rho == 0, 0.0, np.where(is_sound, parts, np.nan))
        columns = dict(zip(COMPONENTS, parts * to_gev(units), strict=True))
        columns |= {key: np.ma.filled(ak.to_numpy(flat[key]), 0) for key in keep}
        counts = ak.to_numpy(ak.fill_none(ak.num(records), 0))
        return cls(len(records), np.repeat(np.arange(len(records)), counts), columns)

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self.columns[key]

    def take(self, rows: NDArray[Any]) -> "Collection":
        """Some objects; `rows` must leave the events in order."""
        columns = {key: column[rows] for key, column in self.columns.items()}
        return Collection(self.size, self.owner[rows], columns)

    def replace(self, **columns: NDArray[Any] | None) -> "Collection":
        """With these columns set, or removed if None."""
        merged = {k: column for k, column in (self.columns | columns).items() if column is not None}
        return Collection(self.size, self.owner, merged)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.owner, minlength=self.size)

    @property
    def pt(self) -> Floats:
        return np.hypot(self["px"], self["py"])

    @property
    def eta(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.arcsinh(self["pz"] / self.pt)

    @property
    def phi(self) -> Floats:
        return np.arctan2(self["py"], self["px"])

    def transverse_sum(self) -> Floats:
        """px and py of each event's objects together, with shape (2, events)."""
        sums = [np.bincount(self.owner, self[key], self.size) for key in ("px", "py")]
        return np.array(sums, dtype=np.float64)

    def by_falling_pt(self) -> "Collection":
        """Broken objects come first, and pz breaks the tie between two that are back to back."""
        return self.take(np.lexsort((self["pz"], -np.nan_to_num(self.pt, nan=np.inf), self.owner)))

    def layout(self) -> ak.contents.Content:
        """As lists of `vector` momenta."""
        return momentum_layout(self.columns, self.counts)


def read_transverse(records: ak.Array, name: str, units: Units | None = None) -> Floats:
    """px and py, with shape (2, events), of one record an event, such as the missing momentum."""
    with np.errstate(all="ignore"):
        vectors = _as_vectors(records, negative_pt=np.nan) if records.ndim == 1 else None
        if vectors is None:
            msg = f"{name} must be one record of pt, phi or px, py an event, not {records.type}"
            raise InputError(msg)
        parts = np.array([vectors.x, vectors.y]) * to_gev(units)
    return np.where(np.isfinite(parts), parts, np.nan)


def refuse_mev(*collections: Collection) -> None:
    """Raise if these objects, taken together, cannot be in GeV."""
    pt = np.concatenate([objects.pt for objects in collections])
    pt = pt[pt > 0]
    if len(pt) and np.median(pt) > LARGEST_MEDIAN_PT:
        msg = (
            f"the median pT of the objects is {np.median(pt):.0f}, which looks like MeV, not GeV: "
            "declare it with --units MeV (units='MeV'), or declare GeV if it is not"
        )
        raise InputError(msg)


def _as_vectors(flat: ak.Array, negative_pt: float) -> Any:
    """A NumPy array of `vector`, or None if the fields make no vector."""
    # In a plain record, a field such as `rho` or `t` is no coordinate.
    is_vector = isinstance(flat, vector.Vector)
    names = _USERS_NAMES + (_VECTORS_NAMES if is_vector else ())
    columns: dict[str, Floats] = {
        key: np.ma.filled(ak.to_numpy(flat[key]).astype(np.float64), np.nan)
        for key in names
        if key in flat.fields
    }
    for key in {"pt", "rho"} & set(columns):
        columns[key] = np.where(columns[key] < 0, negative_pt, columns[key])
    try:
        return vector.array(columns)
    except (TypeError, ValueError):
        return None
