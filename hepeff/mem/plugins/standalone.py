"""A matrix element given as a folder that MadGraph's ``output standalone`` wrote."""

import ctypes
import functools
import math
from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.amplitudes import model
from hepeff.mem.amplitudes.syntax import Step, parse
from hepeff.mem.plugins._base import Plugin
from hepeff.mem.plugins._folder import read_folder
from hepeff.mem.plugins._fortran import load_libraries
from hepeff.mem.process import Channel


class StandaloneProcess(Plugin):
    """A process of any model that MadGraph can write as Fortran. It needs gfortran.

    The folder is only read. Its code is compiled on first use, into ``~/.cache/hepeff``.

    Parameters
    ----------
    folder
        The result of ``output standalone``.
    string
        Gives the decay tree; by default the folder's own ``generate`` line. Its final state must
        come in the folder's order.
    **parameters
        Those of ``Cards/param_card.dat``, which holds the defaults, in lower case (``mt``, ``ymt``)
        and with ``alpha_s`` for aS. As in MadGraph, a Yukawa mass does not follow its mass.
    """

    def __init__(self, folder: str | Path, string: str | None = None, **parameters: float) -> None:
        self._folder = read_folder(Path(folder).expanduser().resolve())
        super().__init__(string or self._folder.string, **parameters)

    @property
    def files(self) -> list[Path]:
        return [self._folder.path]

    def _constructor(self) -> Callable[..., Self]:
        return functools.partial(type(self), self._folder.path, self.string)

    def _resolve(self, given: dict[str, float]) -> dict[str, float]:
        rows, card = self._folder.parameters, self._folder.card
        model.check_names(given, [*rows, "alpha_s"])
        values = {name: card.get(row[:-1], math.nan) for name, row in rows.items()} | given
        for name, value in values.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                msg = f"{self._folder.path}: parameter {name} needs a number, here or in the card"
                raise InputError(msg)
        return {"alpha_s": model.DEFAULTS["alpha_s"]} | values

    def _parse(self) -> Step:
        return parse(self.string, self._folder.particles)

    def pole(self, pdg: int) -> tuple[float, float]:
        rows = self._folder.parameters
        card = self._folder.card | {row[:-1]: self.parameters[name] for name, row in rows.items()}
        inputs = {k: v for k, v in self.parameters.items() if k in ("aewm1", "gf", "mz")}
        if len(inputs) == 3 and all(row[:-1] != ("mass", "24") for row in rows.values()):
            card["mass", "24"] = model.resolve(inputs)["mw"]  # The card's entry is only a note.
        mass, width = (abs(card.get((block, str(abs(pdg))), 0.0)) for block in ("mass", "decay"))
        return mass, width

    def _find_channels(self) -> tuple[Channel, ...]:
        def codes(names: tuple[str, ...]) -> tuple[int, ...]:
            if unknown := set(names) - set(self._folder.particles):
                msg = f"{self._folder.path}: no QNUMBERS block of its card names {min(unknown)!r}"
                raise InputError(msg)
            return tuple(self._folder.particles[name][0] for name in names)

        listed = [
            tuple(dict.fromkeys((codes(initial), codes(final)) for initial, final in group))
            for group in self._folder.subprocesses.values()
        ]
        written = {flavours for group in listed for flavours in group}
        first, second = (beam.pdgs for beam in self._core.initial)
        channels, self._routes = [], []
        for library, group in enumerate(listed):
            # MadGraph writes only one order of the beams.
            swapped = [((b, a), final) for (a, b), final in group if b in first and a in second]
            mirrored = tuple(flavours for flavours in swapped if flavours not in written)
            for flavours, is_swapped in (group, False), (mirrored, True):
                if flavours:
                    channels.append(Channel(flavours, None))
                    self._routes.append((library, is_swapped))
        return self._checked(channels)

    def _compile(self, channels: tuple[int, ...]) -> Callable[[Floats, Floats], Floats]:
        libraries = load_libraries(self._folder.path)
        values = np.array([self.parameters[name] for name in self._folder.parameters], float)

        def compute(momenta: Floats, running: Floats) -> Floats:
            out = np.empty((len(channels), momenta.shape[2]))
            alpha_s = running * self.parameters["alpha_s"]
            count, runs = (ctypes.byref(ctypes.c_int(k)) for k in (out.shape[1], len(running)))
            for row, channel in zip(out, channels, strict=True):
                library, swap = self._routes[channel]
                order = [int(swap), int(not swap), *range(2, len(momenta))]
                points = np.ascontiguousarray(momenta[order].transpose(2, 0, 1))
                libraries[library](
                    values.ctypes, count, points.ctypes, runs, alpha_s.ctypes, row.ctypes
                )
            return out

        return compute
