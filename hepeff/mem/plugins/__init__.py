"""Matrix elements of other models, with the interface of `Process`."""

from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.plugins.function import FunctionProcess, NewParticle
from hepeff.mem.plugins.standalone import StandaloneProcess
from hepeff.mem.process import Process

__all__ = ["FunctionProcess", "NewParticle", "StandaloneProcess", "load_process"]


def load_process(text: str, **parameters: float) -> Process:
    """From ``PROCESS``, ``PROCESS @ module:function``, ``PROCESS @ FOLDER`` or ``@ FOLDER``."""
    string, at, source = (part.strip() for part in text.partition("@"))
    if not at:
        return Process(text, **parameters)
    if source and Path(source).expanduser().is_dir():
        return StandaloneProcess(source, string or None, **parameters)
    if ":" not in source:
        msg = (
            f"after @ comes a MadGraph standalone folder or file.py:function, not {source[:200]!r}"
        )
        raise InputError(msg)
    return FunctionProcess(source, string, **parameters)
