"""Complex lanes that fill exactly one vector register a part, in double or in single precision.

They serve the amplitudes' kernel, whose sums must stay in registers. A workspace is an array of
doubles or of singles, and fixes the type of all that is read from it: four doubles or eight singles
with AVX2, and twice as many with AVX-512. In a workspace, a number is a register of real parts
followed by one of imaginary parts. Addresses count bytes, so they are the same in both precisions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import register_model, type_callable

from hepeff._lanes.core import (
    SINGLE_LANES,
    LanesType,
    _Model,
    add,
    check_within,
    intrinsic,
    lower,
    multiply,
)

REGISTER_BYTES = 2 * SINGLE_LANES
_FUSE = ("contract",)


class RegisterType(LanesType):
    """Lanes of a stated number. Doubles beside singles have as many, and so fill two registers."""

    def __init__(self, number: Any, parts: int, count: int) -> None:
        self.number, self.parts, self.count = number, parts, count
        types.Type.__init__(self, f"register({number}, {parts}, {count})")

    @property
    def vector(self) -> Any:
        element = ir.FloatType() if self.number == types.float32 else ir.DoubleType()
        return ir.VectorType(element, self.count)

    def with_parts(self, parts: int) -> "RegisterType":
        return RegisterType(self.number, parts, self.count)


register_model(RegisterType)(_Model)


def _result(*operands: Any) -> RegisterType | None:
    """The type of arithmetic on plain floats and on lanes of one precision."""
    lanes = [kind for kind in operands if not isinstance(kind, types.Float)]
    if not all(isinstance(kind, RegisterType) for kind in lanes):
        return None
    is_mixed = len({kind.with_parts(1) for kind in lanes}) != 1
    return None if is_mixed else max(lanes, key=lambda kind: kind.parts)


for _operation in "add iadd sub isub mul truediv".split():  # noqa: SIM905
    type_callable(getattr(operator, _operation))(lambda _: lambda x, y: _result(x, y))


def _held_by(work: Any, parts: int = 1) -> RegisterType:
    return RegisterType(work.dtype, parts, 8 * REGISTER_BYTES // work.dtype.bitwidth)


def _pointers(context: Any, builder: Any, signature: Any, operands: Any, parts: int) -> list[Any]:
    """Those of the parts of a number, from the operands (work, address, item)."""
    kind = _held_by(signature.args[0])
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    address, item = (
        context.cast(builder, operands[k], signature.args[k], types.intp) for k in (1, 2)
    )
    start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [address])
    start = builder.gep(builder.bitcast(start, kind.vector.as_pointer()), [builder.add(item, item)])
    pointers = [builder.gep(start, [item.type(part)]) for part in range(parts)]
    for pointer in pointers:
        check_within(context, builder, array, pointer, kind.count)
    return pointers


def _loader(parts: int) -> Any:
    def load(_context: Any, work: Any, address: Any, item: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            pointers = _pointers(context, builder, signature, operands, parts)
            return cgutils.pack_array(builder, [builder.load(each, align=4) for each in pointers])

        return _held_by(work, parts)(work, address, item), generate

    return intrinsic(load)


# load(work, address, item): complex number `item` of those that begin at this address.
load, load_real = _loader(2), _loader(1)


@intrinsic
def store(_context: Any, work: Any, address: Any, item: Any, value: Any) -> Any:
    """A real value leaves the imaginary part as it is."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        pointers = _pointers(context, builder, signature, operands, value.parts)
        for part, pointer in zip(cgutils.unpack_tuple(builder, operands[3]), pointers, strict=True):
            builder.store(part, pointer, align=4)

    return types.void(work, address, item, _held_by(work, value.parts)), generate


@intrinsic
def constant(_context: Any, work: Any, real: Any, imaginary: Any) -> Any:
    """One complex number in every lane, in the precision of this workspace."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        of_parts = signature.return_type(*signature.args[1:])
        return lower(lambda _, x, y: x + y)(context, builder, of_parts, operands[1:])

    return _held_by(work, 2)(work, real, imaginary), generate


def _doubles(context: Any, builder: Any, signature: Any, operands: Any, kind: RegisterType) -> Any:
    """The pointer to the lanes from array[index] on, from the operands (array, index)."""
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    index = context.cast(builder, operands[1], signature.args[1], types.intp)
    pointer = builder.bitcast(builder.gep(array.data, [index]), kind.vector.as_pointer())
    check_within(context, builder, array, pointer, kind.count)
    return pointer


@intrinsic
def read_doubles(_context: Any, array: Any, index: Any, work: Any) -> Any:
    """From a flat index of a contiguous array on, one double for each lane of the workspace."""
    kind = RegisterType(types.float64, 1, _held_by(work).count)

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        pointer = _doubles(context, builder, signature, operands, kind)
        return cgutils.pack_array(builder, [builder.load(pointer, align=8)])

    return kind(array, index, work), generate


@intrinsic
def write_doubles(_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        pointer = _doubles(context, builder, signature, operands, value)
        builder.store(builder.extract_value(operands[2], 0), pointer, align=8)

    return types.void(array, index, value), generate


def _conversion(result: RegisterType, cast: str) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, operands[0])
        # A cast to the same type is no operation.
        return cgutils.pack_array(
            builder, [getattr(builder, cast)(x, result.vector) for x in parts]
        )

    return generate


@intrinsic
def narrowed(_context: Any, value: Any, work: Any) -> Any:
    """Doubles, rounded to the precision of this workspace."""
    result = _held_by(work, value.parts)
    return result(value, work), _conversion(result, "fptrunc")


@intrinsic
def widened(_context: Any, value: Any) -> Any:
    """In double precision."""
    result = RegisterType(types.float64, value.parts, value.count)
    return result(value), _conversion(result, "fpext")


@intrinsic
def from_parts(_context: Any, real: Any, imaginary: Any) -> Any:
    """A complex number from real lanes; one of the two may be a plain float."""
    kind = _result(real, imaginary)
    return kind and (kind.with_parts(2)(real, imaginary), lower(lambda _, x, y: x + y))


@intrinsic
def real(_context: Any, z: Any) -> Any:
    return z.with_parts(1)(z), lower(lambda _, z: z[:1])


@intrinsic
def conjugate(_context: Any, z: Any) -> Any:
    return z(z), lower(lambda builder, z: [z[0], builder.fneg(z[1])])


@intrinsic
def abs2(_context: Any, z: Any) -> Any:
    def rule(builder: Any, z: list[Any]) -> list[Any]:
        return add(builder, *(multiply(builder, [part], [part]) for part in z))

    return z.with_parts(1)(z), lower(rule)


def _accumulator(is_added: bool) -> Any:
    def rule(builder: Any, total: list[Any], a: list[Any], b: list[Any]) -> list[Any]:
        total = list(total)
        for i, j in (0, 0), (0, 1), (1, 1), (1, 0):
            step = builder.fadd if is_added != (i == j == 1) else builder.fsub
            product = builder.fmul(a[i], b[j], flags=_FUSE)
            total[i ^ j] = step(total[i ^ j], product, flags=_FUSE)
        return total

    return intrinsic(lambda _context, total, a, b: (total(total, a, b), lower(rule)))


# plus(total, a, b) and minus(total, a, b): total ± a b of complex lanes, in four fused operations.
plus, minus = _accumulator(is_added=True), _accumulator(is_added=False)
