"""A named set of processes that an event is tested against, and the built-in ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hepeff.errors import InputError, suggest
from hepeff.mem.particles import NEUTRINOS
from hepeff.mem.plugins import load_process
from hepeff.mem.process import Process

# The value of the default PDF set, with which MadWeight's weights are compared.
DEFAULT_ALPHA_S = 0.130

_TOP, _ANTITOP = "(t > w+ b, w+ > l+ vl)", "(t~ > w- b~, w- > l- vl~)"
_DILEPTONIC = (f"{_TOP}, {_ANTITOP}",)
_SEMILEPTONIC = (f"{_TOP}, (t~ > w- b~, w- > j j)", f"(t > w+ b, w+ > j j), {_ANTITOP}")
_W_DECAYS = {"w+": "w+ > l+ vl", "w-": "w- > l- vl~"}


def _with_tops(extra: str, decays: Sequence[str], extra_decay: str = "") -> tuple[str, ...]:
    return tuple(f"p p > t t~{extra}, {tops}{extra_decay}" for tops in decays)


BUILT_IN: dict[str, tuple[str, ...]] = {
    "tt_dilep": _with_tops("", _DILEPTONIC),
    "tt_semilep": _with_tops("", _SEMILEPTONIC),
    "tth": _with_tops(" h", _DILEPTONIC, ", h > b b~"),
    "tth_semilep": _with_tops(" h", _SEMILEPTONIC, ", h > b b~"),
    "ttbb": _with_tops(" b b~", _DILEPTONIC),
    "ttbb_semilep": _with_tops(" b b~", _SEMILEPTONIC),
    "ttz": _with_tops(" z", _DILEPTONIC, ", z > b b~"),
    "ttz_semilep": _with_tops(" z", _SEMILEPTONIC, ", z > b b~"),
    "ttz_3l": _with_tops(" z", _SEMILEPTONIC, ", z > l+ l-"),
    "ww": ("p p > w+ w-, w+ > l+ vl, w- > l- vl~",),
    "wh": tuple(f"p p > {w} h, {decay}, h > b b~" for w, decay in _W_DECAYS.items()),
    "wbb": tuple(f"p p > {w} b b~, {decay}" for w, decay in _W_DECAYS.items()),
    "zh": ("p p > z h, z > l+ l-, h > b b~",),
    "zbb": ("p p > z b b~, z > l+ l-",),
}


@dataclass(frozen=True, init=False)
class Hypothesis:
    """A name for the output branches, and processes whose weights are summed.

    An event is weighed with those processes that its leptons fit, so charge conjugates can
    stand side by side.
    """

    name: str
    processes: tuple[Process, ...]

    def __init__(self, name: str, processes: Process | Sequence[Process]) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
            msg = (
                f"the hypothesis name {name[:80]!r} starts branch names, so it must begin with a "
                "letter and hold at most 64 letters, digits and underscores"
            )
            raise InputError(msg)
        listed = tuple(processes) if isinstance(processes, Sequence) else (processes,)
        if not listed:
            msg = f"the hypothesis {name!r} needs at least one process"
            raise InputError(msg)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "processes", listed)

    @classmethod
    def parse(cls, text: str, **parameters: Any) -> "Hypothesis":
        """From a built-in name, ``NAME=BUILT_IN``, or ``NAME=PROCESS`` with ``;`` between several.

        `parameters` are those of `Process`, but `alpha_s` defaults to 0.130.
        """
        name, equals, definition = (part.strip() for part in text.partition("="))
        if ">" in name or "@" in name:
            msg = f"give the process a name for its branches, as in 'sig={text[:200]}'"
            raise InputError(msg)
        definition = definition if equals else name
        if ">" in definition or "@" in definition:
            strings = tuple(part.strip() for part in definition.split(";") if part.strip())
        elif definition.lower() in BUILT_IN:
            strings = BUILT_IN[definition.lower()]
        else:
            msg = (
                f"{definition[:80]!r} is neither a process such as 'NAME=p p > z h, ...' nor one "
                f"of {', '.join(BUILT_IN)}{suggest(definition[:80], BUILT_IN)}"
            )
            raise InputError(msg)
        if len(strings) > 16:
            msg = f"a hypothesis may sum at most 16 processes, and {name[:80]!r} has {len(strings)}"
            raise InputError(msg)
        parameters = {"alpha_s": DEFAULT_ALPHA_S} | parameters
        return cls(name, [load_process(string, **parameters) for string in strings])

    def replace(self, name: str | None = None, **parameters: Any) -> "Hypothesis":
        """The same processes under another name, or with other masses, widths or couplings."""
        processes = [p.replace(**parameters) if parameters else p for p in self.processes]
        return Hypothesis(name or self.name, processes)

    @property
    def has_invisible(self) -> bool:
        """Whether a neutrino takes part."""
        legs = (leg for process in self.processes for leg in process.legs)
        return any(abs(pdg) in NEUTRINOS for leg in legs for pdg in leg.pdgs)
