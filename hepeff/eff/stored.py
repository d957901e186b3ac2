"""The base class and the array types of everything that model.json holds."""

import base64
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, TypeAdapter

from hepeff._arrays import Floats, Ints

Hashes = NDArray[np.uint32]

MAX_REGISTERS = 4096
MAX_WIDTH = 4096

# The bound keeps every sum and product of an evaluation far from overflow.
Number = Annotated[float, Field(strict=True, ge=-1e30, le=1e30)]
Register = Annotated[int, Field(strict=True, ge=0, lt=MAX_REGISTERS)]


class Stored(BaseModel):
    """Immutable, checked on construction, and written to JSON field by field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def require(condition: object, message: str) -> None:
    """Fail the validation of a stored object."""
    if not condition:
        raise ValueError(message)


def _array(element: Any, dtype: type, dimensions: int) -> Callable[[Any], NDArray[Any]]:
    for _ in range(dimensions):
        element = Annotated[list[element], Field(fail_fast=True)]
    nested_lists: TypeAdapter[Any] = TypeAdapter(element)

    def convert(value: Any) -> NDArray[Any]:
        if not isinstance(value, np.ndarray):
            value = nested_lists.validate_python(value)
        array: NDArray[Any] = np.array(value, dtype=dtype, order="C")
        require(array.ndim == dimensions and array.size, f"expected {dimensions} filled dimensions")
        return array

    return convert


def _hashes(value: Any) -> Hashes:
    if isinstance(value, str):
        value = np.frombuffer(base64.b64decode(value, validate=True), dtype="<u4")
    require(isinstance(value, np.ndarray), "expected base64 text")
    require(np.all(value[1:] > value[:-1]), "fingerprints must ascend")
    return value.astype(np.uint32)


_AS_LISTS = PlainSerializer(lambda array: array.tolist())
Vector = Annotated[Floats, PlainValidator(_array(Number, np.float64, 1)), _AS_LISTS]
Matrix = Annotated[Floats, PlainValidator(_array(Number, np.float64, 2)), _AS_LISTS]
RegisterMatrix = Annotated[Ints, PlainValidator(_array(Register, np.int64, 2)), _AS_LISTS]
Fingerprints = Annotated[
    Hashes,
    PlainValidator(_hashes),
    PlainSerializer(lambda array: base64.b64encode(array.astype("<u4").tobytes()).decode()),
]
