"""Numbers at several points at once, as numba types with arithmetic operators.

They are LLVM vectors, so code written with them is vectorised by construction: eight doubles take
one instruction on AVX-512, two on AVX2, four on NEON. Every lane sees the same instructions, and so
the same rounding. Singles come two registers at a time: more would spill, and fewer would stall.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
# The features of the processor that numba compiles for: the host's, unless NUMBA_CPU_FEATURES or
# NUMBA_CPU_NAME=generic says otherwise. They are part of the name of each cached kernel.
_FEATURES: str | None = vars(config)["CPU_FEATURES"]
if _FEATURES is None:
    _FEATURES = codegen.get_host_cpu_features()
SINGLE_LANES = 32 if "+avx512f" in _FEATURES.split(",") else 16
_FUSE = ("contract",)
# numba's own annotation would have callers pass the typing context.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class LanesType(types.Type):
    """A value is an array of one vector if it is real, and of two if it is complex."""

    def __init__(self, number: Any, parts: int) -> None:
        self.number, self.parts = number, parts
        super().__init__(f"lanes({number}, {parts})")

    @property
    def vector(self) -> Any:
        if self.number == types.float32:
            return ir.VectorType(ir.FloatType(), SINGLE_LANES)
        return ir.VectorType(ir.DoubleType(), LANES)


REAL, COMPLEX = LanesType(types.float64, 1), LanesType(types.float64, 2)
SINGLE = LanesType(types.float32, 1)


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.vector, kind.parts))


def lower(rule: Callable[..., list[Any]]) -> Callable[..., Any]:
    """Code generation from a rule that maps the operands' parts to the result's.

    An operand that is a plain number is repeated in every lane.
    """

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        result = signature.return_type

        def parts_of(value: Any, kind: Any) -> list[Any]:
            if isinstance(kind, LanesType):
                return cgutils.unpack_tuple(builder, value)
            number = context.cast(builder, value, kind, result.number)
            first = builder.insert_element(result.vector(None), number, ir.IntType(32)(0))
            everywhere = ir.VectorType(ir.IntType(32), result.vector.count)(None)
            return [builder.shuffle_vector(first, first, everywhere)]

        return cgutils.pack_array(builder, rule(builder, *map(parts_of, operands, signature.args)))

    return generate


def check_within(context: Any, builder: Any, array: Any, pointer: Any, count: int) -> None:
    """With NUMBA_BOUNDSCHECK=1, raise IndexError unless `array` holds `count` numbers at `pointer`.

    This is for addresses that are computed in the flat memory of a contiguous array.
    """
    if context.enable_boundscheck:
        address, origin = (builder.ptrtoint(p, cgutils.intp_t) for p in (pointer, array.data))
        first = builder.sdiv(builder.sub(address, origin), array.itemsize)
        for place in (first, builder.add(first, first.type(count - 1))):
            cgutils.do_boundscheck(context, builder, place, array.nitems)


def add(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=_FUSE) for a, b in zip(x, y, strict=False)]
    return sums + x[len(sums) :] + y[len(sums) :]


def _subtract(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    return add(builder, x, [builder.fneg(part) for part in y])


def multiply(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    products = [builder.fmul(a, b, flags=_FUSE) for a in x for b in y]
    if len(products) < 4:
        return products
    return add(builder, products[:2], [builder.fneg(products[3]), products[2]])


def _divide_by_real(builder: Any, x: list[Any], y: list[Any]) -> list[Any]:
    (divisor,) = y
    return [builder.fdiv(part, divisor) for part in x]


def _binary_typer(_context: Any) -> Callable[..., Any]:
    def result(x: Any, y: Any) -> Any:
        lanes = [kind for kind in (x, y) if not isinstance(kind, types.Float)]
        if {*lanes} <= {REAL, COMPLEX} or {*lanes} == {SINGLE}:
            return max(lanes, key=lambda kind: kind.parts, default=None)
        return None

    return result


for _operation, _rule in [
    (operator.add, add),
    (operator.iadd, add),
    (operator.sub, _subtract),
    (operator.isub, _subtract),
    (operator.mul, multiply),
    (operator.truediv, _divide_by_real),
]:
    type_callable(_operation)(_binary_typer)
    for _kinds in [(LanesType, LanesType), (LanesType, types.Float), (types.Float, LanesType)]:
        lower_builtin(_operation, *_kinds)(lower(_rule))

type_callable(operator.neg)(lambda _: lambda x: x if x in (REAL, SINGLE) else None)
lower_builtin(operator.neg, LanesType)(lower(lambda builder, x: [builder.fneg(*x)]))
