"""The objects of one collection as flat columns, from the expressions that its layout gives."""

import itertools
from typing import Any

import numpy as np

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.expressions import Value
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.layouts import KINDS, Fields

Columns = dict[str, Any]


def read_collection(chunk: Chunk, name: str, parts: list[Fields]) -> tuple[Columns, Any]:
    """The flat columns of the objects that count, and their number in each entry."""
    if not parts:
        nothing: Columns = dict.fromkeys(("pt", "eta", "phi", "mass"), np.zeros(0))
        nothing |= dict.fromkeys(KINDS[name].needs, np.zeros(0, np.int64))
        return nothing, np.zeros(len(chunk), np.int64)
    pieces, before = [], np.zeros(len(chunk), np.int64)
    for fields in parts:
        columns, counts, kept = _stored(chunk, name, fields)
        columns["owner"] = owner = np.repeat(np.arange(len(chunk)), counts)
        if name == "jets":
            columns["index"] = np.arange(len(owner)) + (before + counts - np.cumsum(counts))[owner]
        before += counts
        pieces.append({key: column[kept] for key, column in columns.items()})
    if any(piece.keys() != pieces[0].keys() for piece in pieces):
        msg = f"layout: the prefixes of the {name} differ in their coordinates; map one set for all"
        raise InputError(msg)
    joined = {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
    owner = joined.pop("owner")
    order = np.argsort(owner, kind="stable") if len(parts) > 1 else slice(None)
    return {key: x[order] for key, x in joined.items()}, np.bincount(owner, minlength=len(chunk))


def _stored(chunk: Chunk, name: str, fields: Fields) -> tuple[Columns, Any, Flags]:
    """All objects under one prefix, their number in each entry, and which of them count."""
    values = {key: chunk.value(text) for key, text in fields.items()}
    lists = next(iter(values.values())).counts
    counts = np.ones(len(chunk), np.int64) if lists is None else lists
    columns, kept = {}, np.ones(counts.sum(), bool)
    for key, value in values.items():
        if value.counts is not None and not np.array_equal(value.counts, counts):
            msg = f"{name}.{key}: {fields[key]!r} does not have one value for each of the {name}"
            raise InputError(msg)
        if key in ("where", "identified"):
            kept &= _for_each_object(value, counts, 0) != 0
        else:
            columns[key] = _for_each_object(value, counts, np.nan)
    if "btag" in columns:
        columns["btag"] = columns["btag"].astype(float)
    return columns, counts, kept if lists is not None else kept & ~_is_placeholder(columns)


def _is_placeholder(columns: Columns) -> Flags:
    """Where a tree with one set of branches for each object marks the object as absent.

    Such trees leave a pT or an energy that is not positive, or one filler in every coordinate.
    """
    first, second, third, fourth = itertools.islice(columns.values(), 4)
    is_filler = (first == second) & (first == third) & ((first <= 0) | (first == fourth))
    is_filler |= np.isnan(first) & np.isnan(second) & np.isnan(third)
    return is_filler | (columns.get("pt", 1) <= 0) | (columns.get("energy", 1) <= 0)


def _for_each_object(value: Value, counts: Any, filler: float) -> Any:
    data = value.filled(filler)
    if value.counts is not None:
        return data
    return np.repeat(data, counts if data.ndim else counts.sum())
