"""Complex lanes. In memory a number is eight real parts followed by eight imaginary parts."""

from typing import Any

from numba import types
from numba.core import cgutils

from hepeff._lanes.core import (
    COMPLEX,
    LANES,
    REAL,
    LanesType,
    add,
    check_within,
    intrinsic,
    lower,
    multiply,
)


def _address(context: Any, builder: Any, signature: Any, operands: Any, part: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    start = context.cast(builder, operands[1], signature.args[1], types.intp)
    item = context.cast(builder, operands[2], signature.args[2], types.intp)
    pointer = builder.bitcast(builder.gep(array.data, [start]), REAL.vector.as_pointer())
    pointer = builder.gep(pointer, [builder.add(builder.add(item, item), item.type(part))])
    check_within(context, builder, array, pointer, LANES)
    return pointer


def _loader(kind: LanesType) -> Any:
    def load(_context: Any, array: Any, start: Any, item: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            parts = [
                builder.load(_address(context, builder, signature, operands, k), align=8)
                for k in range(kind.parts)
            ]
            return cgutils.pack_array(builder, parts)

        return kind(array, start, item), generate

    return intrinsic(load)


# load(array, start, item): complex number `item` of those that begin at array[start].
load, load_real = _loader(COMPLEX), _loader(REAL)


@intrinsic
def store(_context: Any, array: Any, start: Any, item: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        for k, part in enumerate(cgutils.unpack_tuple(builder, operands[3])):
            builder.store(part, _address(context, builder, signature, operands, k), align=8)

    return types.void(array, start, item, value), generate


@intrinsic
def from_parts(_context: Any, real: Any, imaginary: Any) -> Any:
    """A complex number from real lanes or floats."""
    return COMPLEX(real, imaginary), lower(lambda _, x, y: x + y)


@intrinsic
def real(_context: Any, z: Any) -> Any:
    return REAL(z), lower(lambda _, z: z[:1])


@intrinsic
def conjugate(_context: Any, z: Any) -> Any:
    return z(z), lower(lambda builder, z: [z[0], builder.fneg(z[1])])


@intrinsic
def abs2(_context: Any, z: Any) -> Any:
    def rule(builder: Any, z: list[Any]) -> list[Any]:
        return add(builder, *(multiply(builder, [part], [part]) for part in z))

    return REAL(z), lower(rule)
