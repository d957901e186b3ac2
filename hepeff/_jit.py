"""The numba options of every compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add only: full fast-math would drop the tests for NaN and reorder sums.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper of kernels that LLVM merges into its caller, so that its loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
