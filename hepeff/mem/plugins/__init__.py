"""Matrix elements of other models, with the interface of `Process`."""

from collections.abc import Mapping
from pathlib import Path

from hepeff.errors import InputError
from hepeff.mem.models.built_in import split_restriction
from hepeff.mem.plugins.function import FunctionProcess, NewParticle
from hepeff.mem.plugins.standalone import StandaloneProcess
from hepeff.mem.process import Preset, Process

__all__ = ["FunctionProcess", "NewParticle", "StandaloneProcess", "load_processes"]


# The arguments of the constructors, which no parameter can share its name with.
_RESERVED = {"self", "string", "folder", "function", "model", "restriction", "card"}


def load_processes(
    text: str, parameters: Mapping[str, float], plugins: bool = True
) -> list[Process]:
    """From ``PROCESS``, or ``PROCESS @ SOURCE``. With `plugins` false, no code of a source is run.

    The source is ``MODEL[-restriction] [+ CARD]``, ``module:function`` or a MadGraph folder. Before
    such a folder the process can be left out, which gives one for each of its decay trees.
    """
    if reserved := _RESERVED & parameters.keys():
        msg = f"no parameter {min(reserved)!r}"
        raise InputError(msg)
    string, at, source = (part.strip() for part in text.partition("@"))
    name, _, card = source.partition(" + ") if at else ("sm", "", "")
    if found := split_restriction(name.strip()) if at else (name, "default"):
        model, restriction = found
        if card:  # The user's card outranks a value that hepeff would choose.
            parameters = {k: x for k, x in parameters.items() if not isinstance(x, Preset)}
        origin = {"model": model, "restriction": restriction, "card": card.strip() or None}
        return [Process(string if at else text, **origin, **parameters)]  # type: ignore[arg-type]
    if not plugins:
        msg = (
            f"{text[:200]!r} would run the code of a plug-in, which hepeff does only if you name "
            "it yourself"
        )
        raise InputError(msg)
    if source and Path(source).expanduser().is_dir():
        strings = [string] if string else StandaloneProcess.strings_of(source)
        return [StandaloneProcess(source, each, **parameters) for each in strings]
    if ":" not in source:
        msg = (
            "after @ comes sm, higgs, a UFO folder, a MadGraph standalone folder or "
            f"file.py:function, not {source[:200]!r}"
        )
        raise InputError(msg)
    return [FunctionProcess(source, string, **parameters)]
