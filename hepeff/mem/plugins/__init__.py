"""Matrix elements of other models, with the interface of `Process`."""

from collections.abc import Mapping
from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.plugins.function import FunctionProcess, NewParticle
from hepeff.mem.plugins.standalone import StandaloneProcess
from hepeff.mem.process import Process

__all__ = ["FunctionProcess", "NewParticle", "StandaloneProcess", "load_processes"]


# The arguments of the constructors, which no parameter can share its name with.
_RESERVED = {"self", "string", "folder", "function"}


def load_processes(text: str, parameters: Mapping[str, float]) -> list[Process]:
    """From ``PROCESS``, ``PROCESS @ module:function``, ``PROCESS @ FOLDER`` or ``@ FOLDER``.

    Only the last can give several, if the folder has processes with different decay trees.
    """
    if reserved := _RESERVED & parameters.keys():
        msg = f"no parameter {min(reserved)!r}"
        raise InputError(msg)
    string, at, source = (part.strip() for part in text.partition("@"))
    if not at:
        return [Process(text, **parameters)]
    if source and Path(source).expanduser().is_dir():
        strings = [string] if string else StandaloneProcess.strings_of(source)
        return [StandaloneProcess(source, each, **parameters) for each in strings]
    if ":" not in source:
        msg = (
            f"after @ comes a MadGraph standalone folder or file.py:function, not {source[:200]!r}"
        )
        raise InputError(msg)
    return [FunctionProcess(source, string, **parameters)]
