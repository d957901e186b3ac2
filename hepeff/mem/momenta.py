"""Users' momenta, in any coordinates and precision, as Cartesian doubles in GeV.

A broken value becomes NaN here and raises nothing, so that it costs only its own event.
"""

from typing import Any, Literal

import awkward as ak
import numpy as np
import vector
from vector.backends.awkward import behavior

from hepeff._jit import Floats
from hepeff.errors import InputError

Units = Literal["GeV", "MeV"]
COMPONENTS = ("px", "py", "pz", "E")

_USERS_NAMES = ("px", "py", "pz", "pt", "eta", "phi", "mass", "E", "energy")
_VECTORS_NAMES = ("x", "y", "z", "rho", "theta", "t", "tau")
# No sample in GeV has a median pT of 2 TeV, and no detector stores a median below 2000 MeV.
_LARGEST_MEDIAN_PT = 2000.0


def zip_momenta(columns: dict[str, Any]) -> ak.Array:
    """Records that act as `vector` momenta and keep the names of their fields."""
    name = "Momentum4D" if "E" in columns else "Momentum2D"
    return ak.zip(columns, with_name=name, behavior=behavior)


def four_momenta(
    records: ak.Array, name: str, units: Units | None = None, **extra: ak.Array
) -> ak.Array:
    """Convert lists of `records`, called `name` in errors, and give them the `extra` fields.

    A negative pT, as in the placeholder −999, marks an absent object and becomes zero.
    """
    if records.ndim != 2:
        msg = f"the {name} must be one list of objects for each event"
        raise InputError(msg)
    with np.errstate(all="ignore"):
        vectors = _as_vectors(ak.flatten(records), negative_pt=0.0)
        if not isinstance(vectors, vector.Vector4D):
            msg = (
                f"the {name} need the fields pt, eta, phi, mass or px, py, pz, E; "
                f"they have {', '.join(records.fields) or 'none'}"
            )
            raise InputError(msg)
        p, energy = vectors.mag, vectors.t
        parts = np.array([vectors.x, vectors.y, vectors.z, np.maximum(energy, p)])
        # Single precision leaves light particles a little spacelike; far more is a broken value.
        is_sound = np.isfinite(parts).all(axis=0) & (energy >= 0.99 * p)
        parts = np.where(vectors.rho == 0, 0.0, np.where(is_sound, parts, np.nan)) * _to_gev(units)
    columns = dict(zip(COMPONENTS, parts, strict=True))
    columns |= {key: ak.to_numpy(ak.flatten(values)) for key, values in extra.items()}
    return ak.unflatten(zip_momenta(columns), ak.num(records))


def transverse_momenta(records: ak.Array, name: str, units: Units | None = None) -> ak.Array:
    """Convert one record for each event, such as the missing momentum."""
    with np.errstate(all="ignore"):
        vectors = _as_vectors(records, negative_pt=np.nan) if records.ndim == 1 else None
        if vectors is None:
            msg = (
                f"{name} must be one record of pt, phi or px, py for each event, not {records.type}"
            )
            raise InputError(msg)
        parts = np.array([vectors.x, vectors.y]) * _to_gev(units)
    px, py = np.where(np.isfinite(parts), parts, np.nan)
    return zip_momenta({"px": px, "py": py})


def refuse_mev(*collections: ak.Array) -> None:
    """Raise if these lists of four-momenta, taken together, cannot be in GeV."""
    pt = np.concatenate([ak.to_numpy(ak.flatten(objects.pt)) for objects in collections])
    pt = pt[pt > 0]
    if len(pt) and np.median(pt) > _LARGEST_MEDIAN_PT:
        msg = (
            f"the median pT of the jets and leptons is {np.median(pt):.0f}, which looks like MeV, "
            "not GeV: declare it with --units MeV (units='MeV')"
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
