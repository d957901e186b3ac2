"""Real and complex numbers at eight points at once, as numba types with arithmetic operators.

They are LLVM vectors, so code written with them is vectorised by construction: one instruction on
AVX-512, two on AVX2, four on NEON. Every lane sees the same instructions, and so the same rounding.
In memory a complex number is eight real parts followed by eight imaginary parts.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FUSE = ("contract",)
# numba's own annotation would have callers pass the typing context.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class LanesType(types.Type):
    """A value is an array of one vector if it is real, and of two if it is complex."""

    def __init__(self, parts: int) -> None:
        self.parts = parts
        super().__init__(f"lanes{parts}")


REAL, _COMPLEX = LanesType(1), LanesType(2)


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(VECTOR, kind.parts))


def _unpack(builder: Any, value: Any) -> list[Any]:
    if value.type != ir.DoubleType():
        return cgutils.unpack_tuple(builder, value)
    first = builder.insert_element(VECTOR(None), value, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))]


def lower(rule: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Code generation from a rule that maps the operands' parts to the result's."""

    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        parts = rule(builder, *(_unpack(builder, operand) for operand in operands))
        return cgutils.pack_array(builder, parts)

    return generate


def _add(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=_FUSE) for a, b in zip(x, y, strict=False)]
    return sums + x[len(sums) :] + y[len(sums) :]


def _subtract(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return _add(builder, x, [builder.fneg(part) for part in y])


def _multiply(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    products = [builder.fmul(a, b, flags=_FUSE) for a in x for b in y]
    if len(products) < 4:
        return products
    return _add(builder, products[:2], [builder.fneg(products[3]), products[2]])


def _divide_by_real(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    (divisor,) = y
    return [builder.fdiv(part, divisor) for part in x]


def _binary_typer(_context: Any) -> Callable[..., Any]:
    def result(x: Any, y: Any) -> Any:
        lanes = [kind for kind in (x, y) if isinstance(kind, LanesType)]
        if lanes and all(kind in (REAL, _COMPLEX, types.float64) for kind in (x, y)):
            return _COMPLEX if _COMPLEX in lanes else REAL
        return None

    return result


for _operation, _rule in [
    (operator.add, _add),
    (operator.iadd, _add),
    (operator.sub, _subtract),
    (operator.isub, _subtract),
    (operator.mul, _multiply),
    (operator.truediv, _divide_by_real),
]:
    type_callable(_operation)(_binary_typer)
    for _kinds in [(LanesType, LanesType), (LanesType, types.float64), (types.float64, LanesType)]:
        lower_builtin(_operation, *_kinds)(lower(_rule))


def _address(context: Any, builder: Any, signature: Any, operands: Any, part: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, operands[0]).data
    start = context.cast(builder, operands[1], signature.args[1], types.intp)
    item = context.cast(builder, operands[2], signature.args[2], types.intp)
    pointer = builder.bitcast(builder.gep(data, [start]), VECTOR.as_pointer())
    return builder.gep(pointer, [builder.add(builder.add(item, item), item.type(part))])


def _loader(kind: LanesType) -> Any:
    def load(_context: Any, array: Any, start: Any, item: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            pointers = [_address(context, builder, signature, operands, k) for k in (0, 1)]
            parts = [builder.load(pointer, align=8) for pointer in pointers[: kind.parts]]
            return cgutils.pack_array(builder, parts)

        return kind(array, start, item), generate

    return intrinsic(load)


# load(array, start, item): complex number `item` of those that begin at array[start]. Unchecked.
load, load_real = _loader(_COMPLEX), _loader(REAL)


@intrinsic
def store(_context: Any, array: Any, start: Any, item: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        for k, part in enumerate(_unpack(builder, operands[3])):
            builder.store(part, _address(context, builder, signature, operands, k), align=8)

    return types.void(array, start, item, value), generate


@intrinsic
def from_parts(_context: Any, real: Any, imaginary: Any) -> Any:
    """A complex number from real lanes or floats."""
    return _COMPLEX(real, imaginary), lower(lambda _, x, y: x + y)


@intrinsic
def real(_context: Any, z: Any) -> Any:
    return REAL(z), lower(lambda _, z: z[:1])


@intrinsic
def conjugate(_context: Any, z: Any) -> Any:
    return z(z), lower(lambda builder, z: [z[0], builder.fneg(z[1])])


@intrinsic
def abs2(_context: Any, z: Any) -> Any:
    def rule(builder: Any, z: list[Any]) -> list[Any]:
        return _add(builder, *(_multiply(builder, [part], [part]) for part in z))

    return REAL(z), lower(rule)


@intrinsic
def sqrt(_context: Any, x: Any) -> Any:
    def rule(builder: Any, x: list[Any]) -> list[Any]:
        kind = ir.FunctionType(VECTOR, [VECTOR])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
        return [builder.call(root, x)]

    return REAL(x), lower(rule)


@intrinsic
def if_positive(_context: Any, test: Any, yes: Any, no: Any) -> Any:
    """Lane by lane, `yes` where `test` > 0 and `no` elsewhere."""

    def rule(builder: Any, test: list[Any], yes: list[Any], no: list[Any]) -> list[Any]:
        positive = builder.fcmp_ordered(">", test[0], VECTOR(None))
        return [builder.select(positive, a, b) for a, b in zip(yes, no, strict=True)]

    return yes(test, yes, no), lower(rule)
