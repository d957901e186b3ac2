"""What an expression works on: a number for each entry, or a list of numbers for each entry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff.errors import InputError

Array = NDArray[Any]


@dataclass(frozen=True)
class Value:
    """Flat NumPy arrays, which cost microseconds an operation where awkward costs a millisecond.

    Attributes
    ----------
    data
        bool, int64, float64 or text. A constant has no dimension.
    counts
        The length of each entry's list, or None for one number an entry.
    present
        False where `data` is a filler, as for `Jet_pt[0]` without jets. None if all are there.
    """

    data: Array
    counts: Array | None = None
    present: Array | None = None

    @classmethod
    def of(cls, array: Any) -> "Value":
        """From a branch as it is stored."""
        counts = present = None
        if not isinstance(array, np.ndarray):
            if array.fields or array.ndim > 2:
                holds = "lists of lists" if array.ndim > 2 else "objects"
                members = f" with members {', '.join(array.fields)}" if array.fields else ""
                msg = f"holds {holds}{members}, not numbers or lists of numbers"
                raise InputError(msg)
            if array.ndim == 2:
                counts = ak.to_numpy(ak.fill_none(ak.num(array), 0))
                array = ak.flatten(array)
            array = ak.to_numpy(array)
            if np.ma.isMaskedArray(array):
                array, present = array.data, ~np.ma.getmaskarray(array)
        if array.dtype.kind not in "biufUS":
            msg = f"holds {array.dtype}, not numbers"
            raise InputError(msg)
        # TTreeFormula computes in double precision; integers stay exact for event numbers.
        wide = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(array.dtype.kind, str)
        with np.errstate(invalid="ignore"):
            return cls(array.astype(wide, copy=False), counts, present)

    @classmethod
    def joined(cls, values: Sequence["Value"]) -> "Value":
        """Of consecutive entries. Where some are lists, a single number is a list of one."""
        if len({value.data.dtype.kind == "U" for value in values}) > 1:
            msg = "is text in some files and numbers in others"
            raise InputError(msg)
        counts = present = None
        if any(value.counts is not None for value in values):
            ones = (
                np.ones(len(v.data), np.int64) if v.counts is None else v.counts for v in values
            )
            counts = np.concatenate(list(ones))
        if any(value.present is not None for value in values):
            masks = (np.ones(len(v.data), bool) if v.present is None else v.present for v in values)
            present = np.concatenate(list(masks))
        return cls(np.concatenate([value.data for value in values]), counts, present)

    def for_entries(self, entries: int) -> "Value":
        """With a constant repeated for each entry."""
        return Value(np.full(entries, self.data)) if self.data.ndim == 0 else self

    def filled(self, filler: Any) -> Array:
        """`data`, with `filler` where there is no value."""
        return self.data if self.present is None else np.where(self.present, self.data, filler)


def elementwise(function: Callable[..., Any], *arguments: Value) -> Value:
    """Apply a NumPy function; an entry's single number goes with every element of its lists."""
    counts = next((value.counts for value in arguments if value.counts is not None), None)

    def spread(array: Array, value: Value) -> Array:
        if value.counts is None:
            return array if counts is None or array.ndim == 0 else np.repeat(array, counts)
        if value.counts is not counts and not np.array_equal(value.counts, np.asarray(counts)):
            # TTreeFormula would silently cut the longer list short.
            msg = "it pairs lists of different lengths; index or sum each by itself"
            raise InputError(msg)
        return array

    masks = [spread(value.present, value) for value in arguments if value.present is not None]
    result = np.asarray(function(*(spread(value.data, value) for value in arguments)))
    return Value(result, counts, reduce(np.logical_and, masks) if masks else None)


def fold(operation: np.ufunc, value: Value, empty: float | None) -> Value:
    """Reduce each entry's list to one number: `empty` for an empty list, or none if None."""
    data = np.atleast_1d(value.data)
    counts = np.ones(len(data), np.int64) if value.counts is None else value.counts
    if value.present is not None:
        owner = np.repeat(np.arange(len(counts)), counts)
        counts = np.bincount(owner[value.present], minlength=len(counts))
        data = data[value.present]
    filled = counts > 0
    result = np.full(len(counts), empty or 0, data.dtype)
    result[filled] = operation.reduceat(data, (np.cumsum(counts) - counts)[filled])
    if value.data.ndim == 0:
        return Value(result.reshape(()))
    return Value(result, None, filled if empty is None else None)


def element(lists: Value, index: Value) -> Value:
    """`lists[index]` in each entry. An index outside the list, such as -1, gives no value."""
    if lists.counts is None:
        msg = "it indexes a value that is not a list"
        raise InputError(msg)
    if index.data.dtype == bool:
        msg = "ROOT and NumPy read a condition in [] differently; write as in Sum$(x*(x>30))"
        raise InputError(msg)
    counts, present = lists.counts, lists.present
    starts = Value(np.cumsum(counts) - counts)
    found = elementwise(
        lambda i, start, n: np.where((i >= 0) & (i < n), start + i.astype(np.int64), -1),
        index,
        starts,
        Value(counts),
    )
    position = found.filled(-1)
    # Position -1 lands on the filler that is appended here.
    present = position >= 0 if present is None else np.append(present, False)[position]
    data = np.append(lists.data, np.zeros(1, lists.data.dtype))[position]
    return Value(data, found.counts, present)


def element_from_end(lists: Value, distance: Value) -> Value:
    """`lists[-distance]` in each entry."""
    length = np.asarray(0) if lists.counts is None else lists.counts
    return element(lists, Value(length - distance.data))
