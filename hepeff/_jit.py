"""The numba options of every compiled kernel, and the cache of their machine code.

numba's own cache looks at the kernel's file alone, so it would go on serving a helper or a
constant that has since changed in another file. Here the names of the cached files hold a digest
of all that goes into the machine code. Releases, and nodes with different processors, can then
share one ``NUMBA_CACHE_DIR``. A cache that cannot be read or written only costs time.

With ``NUMBA_BOUNDSCHECK=1`` in the environment, kernels check every index and raise IndexError.
Such a build is cached beside the usual one.
"""

import functools
import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event, sigutils

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add only: full fast-math would drop the tests for NaN and reorder sums.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}

# Kernels use these without naming them: the options above, and the operators of the lanes types.
_IMPLICIT_SOURCES = [Path(__file__), *sorted(Path(__file__).with_name("_lanes").glob("*.py"))]
_IMPLICIT = hashlib.sha256(b"".join(map(Path.read_bytes, _IMPLICIT_SOURCES))).hexdigest()


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where that is possible."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _KernelCache(dispatcher)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """A helper of kernels that LLVM merges into its caller, so that its loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


class _KernelCache(caching.NullCache):
    """numba's cache, with its own pair of files for each version and signature of a kernel."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._name(sig, target_context.codegen())
        # Unpickling a damaged file can raise anything; None has the kernel compiled.
        with suppress(Exception):
            return self._files(name).load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        name = self._name(sig, cres.codegen)
        with suppress(OSError, RuntimeError):  # The latter if numba finds no folder to write to.
            files = self._files(name)
            files.flush()  # The index may be the damaged file.
            files.save_overload(sig, cres)

    def _files(self, name: str) -> Any:
        files = caching.FunctionCache(self._dispatcher.py_func)
        files._cache_file = caching.IndexDataCacheFile(files.cache_path, name, source_stamp=name)
        return files

    def _name(self, sig: Any, codegen: Any) -> str:
        arguments, _ = sigutils.normalize_signature(sig)
        is_checked = bool(self._dispatcher.targetctx.enable_boundscheck)
        tools = numba.__version__, np.__version__, codegen.magic_tuple(), is_checked
        parts = [_IMPLICIT, repr(tools), *map(_spelt_type, arguments)]
        reached = [self._dispatcher]
        for dispatcher in reached:
            text, callees = _spelt_function(dispatcher)
            parts.append(text)
            reached += [callee for callee in callees if callee not in reached]
        digest = hashlib.sha256("\n".join(parts).encode()).hexdigest()
        return f"{self._dispatcher.__name__}-{digest[:32]}"


def _spelt_type(argument: Any) -> str:
    """numba's name of a named tuple leaves out the fields, whose order the machine code knows."""
    members = getattr(argument, "types", ())
    return f"{argument}{getattr(argument, 'fields', '')}{list(map(_spelt_type, members))}"


@functools.cache
def _spelt_function(dispatcher: Any) -> tuple[str, tuple[Any, ...]]:
    """The bytecode and the values of the names in it, and the compiled functions among those.

    It is taken from memory and not from the files, which may be replaced while a job runs.
    """
    function = dispatcher.py_func
    package = function.__module__.partition(".")[0]
    callees: dict[Any, None] = {}

    def spell(value: Any, names: tuple[str, ...] = ()) -> Iterator[Any]:
        if isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames, value.co_freevars
            yield from spell(value.co_consts)
            for name in value.co_names:
                yield from spell(function.__globals__.get(name), value.co_names)
        elif isinstance(value, ModuleType):
            yield value.__name__
            if value.__name__.partition(".")[0] == package:
                for name in names:
                    others = tuple(other for other in names if other != name)
                    yield from spell(getattr(value, name, None), others)
        elif isinstance(value, numba.core.dispatcher.Dispatcher):
            callees[value] = None
            yield value.py_func.__module__, value.py_func.__qualname__
        elif isinstance(value, tuple):
            yield len(value), getattr(value, "_fields", ())
            for member in value:
                yield from spell(member)
        elif isinstance(value, np.ndarray | np.generic):
            yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, EnumType):
            yield list(value.__members__.items())
        elif isinstance(value, int | float | complex | str | None):
            yield value
        else:  # A function or a class: NumPy's, a named tuple, or an extension of numba.
            yield getattr(value, "__name__", type(value).__name__)
            yield getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
            source = inspect.unwrap(value)
            if isinstance(source, FunctionType) and source.__module__.startswith(package):
                yield hashlib.sha256(Path(source.__code__.co_filename).read_bytes()).digest()

    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    text = repr(list(spell((function.__code__, function.__defaults__, closure))))
    return text, tuple(callees)


class _CompileNotice(event.Listener):
    """Say once why a first run stands still."""

    _said = False

    def on_start(self, compilation: Any) -> None:
        if not self._said and compilation.data["dispatcher"].__module__.startswith("hepeff"):
            self._said = True
            logging.getLogger(__name__).info(
                "Compiling kernels; later runs reuse them if the installation, the home folder or "
                "NUMBA_CACHE_DIR can be written to"
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
