"""What kernels on real lanes need beyond arithmetic: memory, choices, reductions and bits.

Memory is accessed without bounds checks, as everywhere in numba. With NUMBA_BOUNDSCHECK=1 in the
environment, an access with any lane outside its array raises IndexError.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hepeff._lanes.core import (
    LANES,
    REAL,
    SINGLE,
    SINGLE_LANES,
    LanesType,
    check_within,
    intrinsic,
    lower,
)

# Kernels see numba's type; to a type checker it is opaque.
Lanes = Any


_DOUBLES = REAL.vector
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * LANES)


def _elementary(name: str) -> Any:
    """LLVM's own function of that name."""

    def rule(builder: Any, x: list[Any]) -> list[Any]:
        vector = x[0].type
        suffix = f"v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return [builder.call(function, x)]

    return intrinsic(lambda _context, x: (x(x), lower(rule)))


sqrt, fabs, floor = map(_elementary, ("sqrt", "fabs", "floor"))


def _pointer(context: Any, builder: Any, signature: Any, operands: Any, count: int) -> Any:
    """The address of array[index], from which `count` numbers along the last axis are used."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, operands[0])
    parts = zip(cgutils.unpack_tuple(builder, operands[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if context.enable_boundscheck:
        shape = cgutils.unpack_tuple(builder, array.shape)
        last_lane = builder.add(index[-1], index[-1].type(count - 1))
        for place, length in zip([*index, last_lane], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, place, length)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def get(_context: Any, array: Any, index: Any) -> Any:
    """The doubles or singles from array[index] on, along the last axis."""
    kind = LanesType(array.dtype, 1)

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        start = _pointer(context, builder, signature, operands, kind.vector.count)
        start = builder.bitcast(start, kind.vector.as_pointer())
        return cgutils.pack_array(builder, [builder.load(start, align=array.dtype.bitwidth // 8)])

    return kind(array, index), generate


@intrinsic
def put(_context: Any, array: Any, index: Any, value: Any) -> Any:
    kind = LanesType(array.dtype, 1)

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        start = _pointer(context, builder, signature, operands, kind.vector.count)
        start = builder.bitcast(start, kind.vector.as_pointer())
        builder.store(builder.extract_value(operands[2], 0), start, array.dtype.bitwidth // 8)

    return types.void(array, index, kind), generate


@intrinsic
def gather(_context: Any, array: Any, index: Any, offsets: Any) -> Any:
    """For each lane, the number that lies its whole-numbered offset beyond array[index]."""

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        start = _pointer(context, builder, signature, operands, 1)
        whole = context.make_array(signature.args[0])(context, builder, operands[0])
        steps, values = (
            builder.fptosi(builder.extract_value(operands[2], 0), _INTEGERS),
            _DOUBLES(None),
        )
        for lane in map(ir.IntType(32), range(LANES)):
            address = builder.gep(start, [builder.extract_element(steps, lane)])
            check_within(context, builder, whole, address, 1)
            values = builder.insert_element(values, builder.load(address), lane)
        return cgutils.pack_array(builder, [values])

    return REAL(array, index, REAL), generate


@intrinsic
def lanes(_context: Any, value: Any) -> Any:
    """A float in every lane."""
    return REAL(value), lower(lambda _, x: x)


@intrinsic
def singles(_context: Any, value: Any) -> Any:
    """A float in every lane of singles."""
    return SINGLE(value), lower(lambda _, x: x)


@intrinsic
def if_positive(_context: Any, test: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, `yes` where `test` > 0 and `no` elsewhere."""

    def rule(builder: Any, test: list[Any], yes: list[Any], no: list[Any]) -> list[Any]:
        positive = builder.fcmp_ordered(">", test[0], test[0].type(None))
        return [builder.select(positive, a, b) for a, b in zip(yes, no, strict=True)]

    return yes(test, yes, no), lower(rule)


@intrinsic
def larger(_context: Any, x: Any, y: Any) -> Any:
    """Lane by lane; `y` may be a plain number."""

    def rule(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
        return [builder.select(builder.fcmp_ordered(">", *x, *y), *x, *y)]

    return x(x, y), lower(rule)


@intrinsic
def lane_sum(_context: Any, x: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        vector = builder.extract_value(operands[0], 0)
        terms = [builder.extract_element(vector, ir.IntType(32)(lane)) for lane in range(LANES)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    return types.float64(REAL), generate


@intrinsic
def any_positive(_context: Any, x: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        mask = builder.fcmp_ordered(">", builder.extract_value(operands[0], 0), _DOUBLES(None))
        bits = builder.bitcast(mask, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(REAL), generate


@intrinsic
def power_of_two(_context: Any, exponent: Any) -> Any:
    """For whole exponents from -1022 to 1023."""

    def rule(builder: Any, exponent: list[Any]) -> list[Any]:
        biased = builder.add(builder.fptosi(*exponent, _INTEGERS), _integers(1023))
        return [builder.bitcast(builder.shl(biased, _integers(_MANTISSA_BITS)), _DOUBLES)]

    return REAL(exponent), lower(rule)


@intrinsic
def split_singles(_context: Any, x: Any) -> Any:
    """The whole k and the m between √½ and √2 for which x = m 2^k, for positive normal singles."""
    integers = ir.VectorType(ir.IntType(32), SINGLE_LANES)
    sqrt_half, shift = (ir.Constant(integers, [n] * SINGLE_LANES) for n in (0x3F3504F3, 23))

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        bits = builder.bitcast(builder.extract_value(operands[0], 0), integers)
        exponent = builder.ashr(builder.sub(bits, sqrt_half), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), SINGLE.vector)
        halves = (builder.sitofp(exponent, SINGLE.vector), mantissa)
        values = [cgutils.pack_array(builder, [half]) for half in halves]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(SINGLE, 2)(SINGLE), generate


@intrinsic
def nearest_exponent(_context: Any, x: Any) -> Any:
    """The whole k for which x / 2^k lies between √½ and √2, for positive normal x."""

    def rule(builder: Any, x: list[Any]) -> list[Any]:
        above = builder.sub(builder.bitcast(*x, _INTEGERS), _integers(_SQRT_HALF_BITS))
        return [builder.sitofp(builder.ashr(above, _integers(_MANTISSA_BITS)), _DOUBLES)]

    return REAL(x), lower(rule)
