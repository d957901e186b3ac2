"""A matrix element given as a folder that MadGraph's ``output standalone`` wrote."""

import ctypes
import functools
import math
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Self

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.amplitudes.subprocesses import Flavours
from hepeff.mem.amplitudes.syntax import Step
from hepeff.mem.models import standard
from hepeff.mem.plugins._base import Plugin
from hepeff.mem.plugins._folder import read_folder
from hepeff.mem.plugins._fortran import LEARNING_POINTS, load_libraries
from hepeff.mem.plugins._lines import line_of, merged, shape
from hepeff.mem.probing import generic_points
from hepeff.mem.process import Channel


class StandaloneProcess(Plugin):
    """A process of any model that MadGraph can write as Fortran. It needs gfortran.

    The folder is only read. Its code is compiled on first use, into ``~/.cache/hepeff``.

    Parameters
    ----------
    folder
        The result of ``output standalone``.
    string
        By default the folder's own ``generate`` and ``add process`` lines, if they share one decay
        tree; or some of them, joined by ``;``. Any other string gives a decay tree to all of the
        folder's subprocesses, whose final state it must list in the same order.
    **parameters
        Those of ``Cards/param_card.dat``, which holds the defaults, in lower case (``mt``, ``ymt``)
        and with ``alpha_s`` for aS. As in MadGraph, a Yukawa mass does not follow its mass.
    """

    def __init__(self, folder: str | Path, string: str | None = None, **parameters: float) -> None:
        self._folder = read_folder(folder)
        self._own_lines = list(dict.fromkeys(text for text, _ in self._folder.lines))
        super().__init__(string or "; ".join(self._own_lines), **parameters)

    @staticmethod
    def strings_of(folder: str | Path) -> list[str]:
        """One `string` for each decay tree of a folder. Together they hold all its subprocesses."""
        found = read_folder(folder)
        groups: dict[Hashable, list[str]] = {}
        for text in dict.fromkeys(line_of(each, found) for each in found.subprocesses):
            groups.setdefault(shape(found.parse(text), found), []).append(text)
        return ["; ".join(group) for group in groups.values()]

    @property
    def is_polarised(self) -> bool:
        return any("{" in text for text in self._own_lines)

    @property
    def files(self) -> list[Path]:
        return [self._folder.path]

    def _constructor(self) -> Callable[..., Self]:
        return functools.partial(type(self), self._folder.path, self.string)

    def _parameter_names(self) -> Iterable[str]:
        return [*self._folder.parameters, "alpha_s"]

    def _resolve(self, given: dict[str, float]) -> dict[str, float]:
        rows, card = self._folder.parameters, self._folder.card
        values = {name: card.get(row[:-1], math.nan) for name, row in rows.items()} | given
        for name, value in values.items():
            if not math.isfinite(value):
                msg = f"{self._folder.path}: parameter {name} needs a number, here or in the card"
                raise InputError(msg)
        return {"alpha_s": standard.DEFAULTS["alpha_s"]} | values

    def _parse(self) -> Step:
        texts = (" ".join(text.lower().split()) for text in self.string.split(";"))
        self._steps = {text: self._folder.parse(text) for text in texts}
        if len({shape(step, self._folder) for step in self._steps.values()}) > 1:
            msg = (
                f"{self.string!r} holds different decay trees, and a process has one: give one of "
                f"these lines, or take all with Hypothesis.parse('NAME=@ {self._folder.path}')"
            )
            raise InputError(msg)
        return merged(list(self._steps.values()))

    def pole(self, pdg: int) -> tuple[float, float]:
        rows = self._folder.parameters
        card = self._folder.card | {row[:-1]: self.parameters[name] for name, row in rows.items()}
        inputs = {k: v for k, v in self.parameters.items() if k in ("aewm1", "gf", "mz")}
        if len(inputs) == 3 and all(row[:-1] != ("mass", "24") for row in rows.values()):
            card["mass", "24"] = standard.resolve(inputs)["mw"]  # The card's entry is only a note.
        mass, width = (abs(card.get((block, str(abs(pdg))), 0.0)) for block in ("mass", "decay"))
        return mass, width

    def _find_channels(self) -> tuple[Channel, ...]:
        folder = self._folder
        selects = self._steps.keys() <= set(self._own_lines)
        if not selects and len(self.strings_of(folder.path)) > 1:
            lines = "; ".join(self._own_lines)
            self._core.place.refuse(f"the folder has several decay trees: take one of {lines}")
        by_line: dict[str, list[tuple[Flavours, Flavours, int]]] = {}
        for each in folder.subprocesses:
            line = line_of(each, folder) if selects else ""
            if line in self._steps or not selects:
                entry = folder.leaves(each.initial), folder.leaves(each.final), each.matrix
                by_line.setdefault(line, []).append(entry)
        # A route is a matrix.f, and whether it takes the beams swapped: MadGraph writes only one
        # order of them. Flavours have several routes if lines differ in their polarisations or
        # coupling orders, and MadGraph adds those without interference.
        routes: dict[tuple[Flavours, Flavours], dict[tuple[int, bool], None]] = {}
        for line, entries in by_line.items():
            first, second = (beam.pdgs for beam in self._steps.get(line, self._core).initial)
            written = {(initial, final) for initial, final, _ in entries}
            for (a, b), final, matrix in entries:
                routes.setdefault(((a, b), final), {})[matrix, False] = None
                if b in first and a in second and ((b, a), final) not in written:
                    routes.setdefault(((b, a), final), {})[matrix, True] = None
        groups: dict[tuple[tuple[int, bool], ...], list[tuple[Flavours, Flavours]]] = {}
        for flavours, summed in routes.items():
            groups.setdefault(tuple(summed), []).append(flavours)
        self._routes = list(groups)
        return self._checked([Channel(tuple(group), None) for group in groups.values()])

    def _compile(
        self, channels: tuple[int, ...], single: bool
    ) -> Callable[[Floats, Floats], Floats]:
        libraries = load_libraries(self._folder)
        values = np.array([self.parameters[name] for name in self._folder.parameters], float)

        def compute(momenta: Floats, running: Floats, learn: bool = False) -> Floats:
            out, part = np.zeros((len(channels), momenta.shape[2])), np.empty(momenta.shape[2])
            alpha_s = running * self.parameters["alpha_s"]
            count, runs, learns = (
                ctypes.byref(ctypes.c_int(k)) for k in (len(part), len(running), learn)
            )
            for row, channel in zip(out, channels, strict=True):
                for library, swap in self._routes[channel]:
                    order = [int(swap), int(not swap), *range(2, len(momenta))]
                    p = np.ascontiguousarray(momenta[order].transpose(2, 0, 1))
                    libraries[library](
                        values.ctypes, count, p.ctypes, runs, alpha_s.ctypes, learns, part.ctypes
                    )
                    row += part
            return out

        compute(generic_points(self, LEARNING_POINTS), np.empty(0), learn=True)
        return compute
