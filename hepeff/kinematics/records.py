"""Flat columns as awkward arrays of `vector` momenta, and the units that they may come in."""

import functools
from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from hepeff.errors import InputError

# No sample in GeV has a median pT of 2 TeV, and no detector stores a median below 2000 MeV.
LARGEST_MEDIAN_PT = 2000.0


def to_gev(units: str | None) -> float:
    """The factor for "GeV", "MeV", or None if nothing was declared."""
    if units not in (None, "GeV", "MeV"):
        msg = f"the units must be 'GeV' or 'MeV', not {units!r}"
        raise InputError(msg)
    return 1e-3 if units == "MeV" else 1.0


def momentum_layout(columns: Mapping[str, Any], counts: Any = None) -> ak.contents.Content:
    """Records that act as momenta, in lists of these lengths if there are `counts`.

    They keep the names of their fields, where `vector.zip` turns pt and mass into rho and tau.
    """
    contents = [ak.contents.NumpyArray(np.ascontiguousarray(each)) for each in columns.values()]
    name = "Momentum4D" if "eta" in columns or "pz" in columns else "Momentum2D"
    records = ak.contents.RecordArray(contents, list(columns), parameters={"__record__": name})
    if counts is None:
        return records
    offsets = ak.index.Index64(np.concatenate([[0], np.cumsum(counts)]))
    return ak.contents.ListOffsetArray(offsets, records)


def with_vector_methods(layout: ak.contents.Content) -> ak.Array:
    """An array whose momenta have `pt`, `deltaR` and so on, and which can still be pickled."""
    return ak.Array(layout, behavior=_behavior())


class _Behavior(dict[Any, Any]):
    """It is pickled by name, since the lambdas in it cannot be."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _behavior, ()


@functools.cache
def _behavior() -> _Behavior:
    from vector.backends.awkward import behavior  # Slow to import, and not needed for flat trees.

    return _Behavior(behavior)
