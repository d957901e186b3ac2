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
from vector.backends.awkward import behavior

from hepeff._jit import Floats, Ints
from hepeff.errors import InputError

Units = Literal["GeV", "MeV"]
COMPONENTS = ("px", "py", "pz", "E")

_USERS_NAMES = ("px", "py", "pz", "pt", "eta", "phi", "mass", "E", "energy")
_VECTORS_NAMES = ("x", "y", "z", "rho", "theta", "t", "tau")
# No sample in GeV has a median pT of 2 TeV, and no detector stores a median below 2000 MeV.
_LARGEST_MEDIAN_PT = 2000.0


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
        columns = dict(zip(COMPONENTS, parts * _to_gev(units), strict=True))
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
        offsets = ak.index.Index64(np.concatenate([[0], np.cumsum(self.counts)]))
        return ak.contents.ListOffsetArray(offsets, momentum_layout(self.columns))


def momentum_layout(columns: dict[str, NDArray[Any]]) -> ak.contents.Content:
    """Records that act as `vector` momenta and keep the names of their fields."""
    contents = [ak.contents.NumpyArray(np.ascontiguousarray(each)) for each in columns.values()]
    name = "Momentum4D" if "E" in columns else "Momentum2D"
    return ak.contents.RecordArray(contents, list(columns), parameters={"__record__": name})


def four_momenta(
    records: ak.Array, name: str, units: Units | None = None, keep: Iterable[str] = ()
) -> ak.Array:
    """`Collection.read`, as an awkward array."""
    return ak.Array(Collection.read(records, name, units, keep).layout(), behavior=behavior)


def read_transverse(records: ak.Array, name: str, units: Units | None = None) -> Floats:
    """px and py, with shape (2, events), of one record an event, such as the missing momentum."""
    with np.errstate(all="ignore"):
        vectors = _as_vectors(records, negative_pt=np.nan) if records.ndim == 1 else None
        if vectors is None:
            msg = f"{name} must be one record of pt, phi or px, py an event, not {records.type}"
            raise InputError(msg)
        parts = np.array([vectors.x, vectors.y]) * _to_gev(units)
    return np.where(np.isfinite(parts), parts, np.nan)


def refuse_mev(*collections: Collection) -> None:
    """Raise if these objects, taken together, cannot be in GeV."""
    pt = np.concatenate([objects.pt for objects in collections])
    pt = pt[pt > 0]
    if len(pt) and np.median(pt) > _LARGEST_MEDIAN_PT:
        msg = (
            f"the median pT of the objects is {np.median(pt):.0f}, which looks like MeV, not GeV: "
            "declare it with --units MeV (units='MeV')"
        )
        raise InputError(msg)


def _to_gev(units: Units | None) -> float:
    if units not in (None, "GeV", "MeV"):
        msg = f"the units must be 'GeV' or 'MeV', not {units!r}"
        raise InputError(msg)
    return 1e-3 if units == "MeV" else 1.0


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
