"""Write TTrees and histograms that ROOT opens, befriends and joins with hadd."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from hepeff._atomic import atomic
from hepeff.errors import InputError
from hepeff.ntuple.blocks import concatenate
from hepeff.ntuple.provenance import Provenance
from hepeff.ntuple.root_file import PROVENANCE_KEY
from hepeff.ntuple.specs import Spec

Columns = Mapping[str, Any]

COUNTER_SUFFIX = "_size"
_BASKET_ROWS = 100_000
_BATCH_BYTES = 1 << 23


def write_root(
    path: Spec,
    provenance: Provenance | Mapping[str, Any],
    *,
    trees: Mapping[str, Columns | Iterable[Columns]] | None = None,
    objects: Mapping[str, Any] | None = None,
    scratch: Path | None = None,
    replace: bool = True,
) -> None:
    """Write a ROOT file atomically, by default replacing any at `path`: call `check_outputs` first.

    Parameters
    ----------
    provenance
        Stored as JSON in the TObjString `hepeff_provenance`.
    trees
        By name: columns of equal length, or at least one such batch after another. A column is
        a NumPy array, with a row for each entry, or an awkward array of lists of numbers.
    objects
        By name, with folders as "a/b": histograms, text, or whatever else uproot writes.
    scratch, replace
        As for `atomic`.
    """
    record = provenance.record() if isinstance(provenance, Provenance) else provenance
    with (
        atomic(path, scratch=scratch, replace=replace) as temporary,
        temporary.open("w+b") as stream,
        uproot.recreate(stream, compression=uproot.ZSTD(1)) as file,
    ):
        for name, content in (trees or {}).items():
            _write_tree(file, name, [content] if isinstance(content, Mapping) else content)
        for name, item in (objects or {}).items():
            file[name] = item
        file[PROVENANCE_KEY] = json.dumps(record, indent=1)


def _write_tree(file: Any, name: str, batches: Iterable[Columns]) -> None:
    tree, types = None, {}
    for batch in batches:
        columns = {key: _as_written(column) for key, column in batch.items()}
        if tree is None:
            types = {key: _type_of(column) for key, column in columns.items()}
            # Assigning a dict would write an RNTuple, which ROOT cannot befriend.
            tree = file.mktree(name, types, counter_name=lambda branch: branch + COUNTER_SUFFIX)
        for key, column in columns.items():
            _check_fits(key, column, types[key])
        for start in range(0, rows_of(columns), _BASKET_ROWS):
            tree.extend({k: column[start : start + _BASKET_ROWS] for k, column in columns.items()})


def _as_written(column: Any) -> Any:
    if isinstance(column, ak.Array) and (column.ndim > 1 or "string" in str(column.type)):
        return (
            ak.to_numpy(column) if isinstance(column.type.content, ak.types.RegularType) else column
        )
    return np.asarray(column)


def _type_of(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return np.dtype((column.dtype, column.shape[1:]))
    return "string" if column.ndim == 1 else ak.without_parameters(column).type.content


def _check_fits(name: str, column: Any, stored: Any) -> None:
    """The first batch has fixed the branch's type, and uproot would cast a later one silently."""
    if isinstance(column, np.ndarray):
        numbers, dtype = column, stored.base
    elif column.ndim == 2:
        numbers, dtype = ak.to_numpy(ak.flatten(column)), np.dtype(stored.content.primitive)
    else:
        return
    with np.errstate(all="ignore"):
        if numbers.dtype == dtype or np.array_equal(numbers.astype(dtype), numbers, equal_nan=True):
            return
    msg = (
        f"branch {name!r} is {dtype} in its first rows, which cannot hold its later {numbers.dtype}"
    )
    raise InputError(msg)


def is_writable(column: Any) -> bool:
    """Whether a TTree branch can hold it: numbers, lists of numbers, or text."""
    if isinstance(column, np.ndarray):
        return column.dtype.kind in "biuf"
    inner = getattr(column.type.content, "content", None)
    return isinstance(inner, ak.types.NumpyType)


def rows_at_a_time(branches: int) -> int:
    """How many entries of so many branches to copy at once, in bounded memory."""
    return min(_BASKET_ROWS, _BATCH_BYTES // (8 * branches + 1))


def rows_of(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def rebatched(batches: Iterable[Columns]) -> Iterator[Columns]:
    """Join short batches, since a basket of a few rows is slow to write and to read."""
    held: list[Columns] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows += rows_of(batch)
        # Each small array weighs more than its numbers.
        size += sum(column.nbytes + 200 for column in batch.values())
        if rows >= _BASKET_ROWS or size >= _BATCH_BYTES:
            yield _joined(held)
            held, rows, size = [], 0, 0
    if held:
        yield _joined(held)


def _joined(batches: list[Columns]) -> Columns:
    return {key: concatenate([batch[key] for batch in batches]) for key in batches[0]}
