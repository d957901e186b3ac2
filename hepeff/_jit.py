"""The numba options of every compiled kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add only: full fast-math would drop the tests for NaN and reorder sums.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}


class _CompileNotice(event.Listener):
    """Say once why a first run stands still."""

    _said = False

    def on_start(self, compilation: Any) -> None:
        if not self._said and compilation.data["dispatcher"].__module__.startswith("hepeff"):
            self._said = True
            logging.getLogger(__name__).info("Compiling kernels, which is done only once")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper of kernels that LLVM merges into its caller, so that its loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
