"""One type for a branch that the files of a chain store in different ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepeff.errors import InputError


class ColumnType(NamedTuple):
    """The type of a branch's numbers, and how many an entry has.

    Attributes
    ----------
    dtype
        None for text and objects, which are never converted.
    length
        0 for a single number, n for an array of fixed length, None for a list.
    """

    dtype: np.dtype[Any] | None
    length: int | None

    @classmethod
    def of(cls, column: Any) -> "ColumnType":
        if isinstance(column, np.ndarray):
            return cls(column.dtype, 0)
        content = column.type.content
        inner = getattr(content, "content", None)
        if column.ndim != 2 or not isinstance(inner, ak.types.NumpyType):
            return cls(None, None)
        length = content.size if isinstance(content, ak.types.RegularType) else None
        return cls(np.dtype(inner.primitive), length)

    @property
    def holds(self) -> str:
        if self.dtype is None:
            return "text or objects"
        return "one number" if self.length == 0 else "a list"


def widest(name: str, types: Mapping[ColumnType, str]) -> ColumnType:
    """The type that holds all of these, each of which is given with a file that has it."""
    (first, where), *others = types.items()
    for other, elsewhere in others:
        if other.holds != first.holds:
            msg = (
                f"branch {name!r} holds {first.holds} in {where} and {other.holds} in {elsewhere}; "
                f"run on each kind of file by itself, or take a number such as Max$({name})"
            )
            raise InputError(msg)
    if not others:
        return first
    dtypes = [each.dtype for each in types if each.dtype is not None]
    dtype = np.result_type(*dtypes)
    if dtype.kind == "f" and all(each.kind != "f" for each in dtypes):
        dtype = np.dtype(np.int64)  # NumPy would round 64-bit event numbers to doubles.
    return ColumnType(dtype, first.length if len({each.length for each in types}) == 1 else None)


def widened(name: str, column: Any, wanted: ColumnType) -> Any:
    """The column in a type from `widest`. Raises InputError if a value would change."""
    stored = ColumnType.of(column)
    if stored == wanted:
        return column
    flat = column if stored.length == 0 else ak.to_numpy(ak.flatten(column))
    converted = flat.astype(wanted.dtype)
    if flat.dtype.kind in "iu":
        with np.errstate(invalid="ignore"):
            changed = (converted.astype(flat.dtype) != flat) | ((converted < 0) != (flat < 0))
        if changed.any():
            msg = (
                f"branch {name!r} has the value {flat[changed][0]}, which does not fit the "
                f"{wanted.dtype} that the other files need; run on each kind of file by itself"
            )
            raise InputError(msg)
    if wanted.length == 0:
        return converted
    return ak.unflatten(converted, wanted.length or ak.to_numpy(ak.num(column)))
