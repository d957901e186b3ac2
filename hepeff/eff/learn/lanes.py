"""A numba type for 32 floats that are computed on together.

LLVM does not keep several running sums in vector registers when it vectorises a loop by itself.
With this type a kernel says so directly, and LLVM splits it into whatever registers exist.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
# A kernel calls an intrinsic without its first argument, which a type checker cannot know.
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let a function of two arguments take lanes, or lanes and a number."""

    @type_callable(function)
    def _result(_: Any) -> Any:
        return lambda a, b: _lanes if _lanes in (a, b) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (
            _as_lanes(context, builder, *pair) for pair in zip(args, signature.args, strict=True)
        )
        return emit(builder, a, b)

    for kinds in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
        lower_builtin(function, *kinds)(generate)


def larger(a: Any, b: Any) -> Any:
    """The larger of two values, lane by lane."""
    return max(a, b)


_FUSED = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@_intrinsic
def load(typing: Any, array: Any, position: Any) -> Any:
    """The lanes that start at a position in the memory of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), generate


@_intrinsic
def store(typing: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.none(array, types.intp, _lanes), generate


@_intrinsic
def repeat(typing: Any, number: Any) -> Any:
    """A number in every lane."""
    return _lanes(number), lambda context, builder, _, args: _as_lanes(
        context, builder, args[0], number
    )


@_intrinsic
def root(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        sqrt = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        return builder.call(sqrt, args)

    return _lanes(_lanes), generate
