"""A matrix element given as a Python function."""

import functools
import pkgutil
import runpy
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.amplitudes.subprocesses import Allowed, conserving_flavours, list_subprocesses
from hepeff.mem.amplitudes.syntax import Step, parse
from hepeff.mem.amplitudes.vocabulary import Vocabulary
from hepeff.mem.models import standard
from hepeff.mem.models.model import FERMIONS
from hepeff.mem.plugins._base import Plugin
from hepeff.mem.process import Channel


@dataclass(frozen=True)
class NewParticle:
    """A particle beyond the Standard Model; list its antiparticle too if the string names it.

    Its mass and width in GeV become the parameters ``m<name>`` and ``w<name>``.
    """

    name: str
    pdg: int
    mass: float
    width: float = 0.0
    charge: float = 0.0


class FunctionProcess(Plugin):
    """A process whose |M|² comes from ``function(momenta, initial, final, parameters)``.

    The function follows the conventions of `Process.matrix_element`, and returns one value a point.
    `parameters` is a dict; with a dynamical scale its ``alpha_s`` is an array. It is asked for each
    combination of flavours in the string that conserves charge, and the quark and lepton numbers of
    each generation; new particles carry none of those. Three optional attributes of the function
    describe its model:

    ``particles``
        A list of `NewParticle`.
    ``parameters``
        A dict of further parameters with their defaults.
    ``flavours``
        Instead of the combinations above, a list of channels, each a list of (initial, final)
        that share one |M|². The function is asked for the first of each.

    Parameters
    ----------
    function
        The function, or its address as ``package.module:name`` or ``file.py:name``.
    string
        The process string, which gives the order of the particles and the decay tree.
    """

    def __init__(
        self, function: Callable[..., Any] | str, string: str, **parameters: float
    ) -> None:
        self._source = function
        if isinstance(function, str):
            place, _, name = function.rpartition(":")
            if place.endswith(".py"):  # Workers may run in another folder.
                self._source = f"{Path(place).expanduser().resolve()}:{name}"
            function = _load(str(self._source))
        self._function = function
        self._particles: Sequence[NewParticle] = getattr(function, "particles", ())
        super().__init__(string, **parameters)

    @property
    def files(self) -> list[Path]:
        place = self._source.rpartition(":")[0] if isinstance(self._source, str) else ""
        file = place if place.endswith(".py") else getattr(sys.modules.get(place), "__file__", None)
        return [Path(file)] if file else []

    def _constructor(self) -> Callable[..., Self]:
        return functools.partial(type(self), self._source, self.string)

    def _own_parameters(self) -> dict[str, float]:
        own = dict(getattr(self._function, "parameters", {}))
        for new in self._particles:
            own.setdefault(self._name_of("m", new.pdg), new.mass)
            own.setdefault(self._name_of("w", new.pdg), new.width)
        return own

    def _parameter_names(self) -> Iterable[str]:
        return [*standard.PARAMETERS, *self._own_parameters()]

    def _resolve(self, given: dict[str, float]) -> dict[str, float]:
        values = self._own_parameters() | given
        return values | standard.resolve({k: values[k] for k in standard.PARAMETERS if k in values})

    def _parse(self) -> Step:
        names = {new.name.lower(): (new.pdg,) for new in self._particles}
        return parse(self.string, Vocabulary.of_plugin(names))

    def _name_of(self, prefix: str, pdg: int) -> str:
        """A particle and its antiparticle share the parameters of the one listed first."""
        names = (new.name.lower() for new in self._particles if abs(new.pdg) == abs(pdg))
        return next((prefix + name for name in names), "")

    def pole(self, pdg: int) -> tuple[float, float]:
        if not self._name_of("m", pdg):
            return super().pole(pdg)
        return self.parameters[self._name_of("m", pdg)], self.parameters[self._name_of("w", pdg)]

    def _find_channels(self) -> tuple[Channel, ...]:
        charges = {new.pdg: round(3 * new.charge) for new in self._particles}

        def charge(pdg: int) -> int:
            """The electric charge and each generation's fermion number, packed so that they add."""
            number = 256 ** ((abs(pdg) + 1) // 2) if abs(pdg) in FERMIONS else 0
            return charges.get(pdg, standard.three_charges(pdg) + (number if pdg > 0 else -number))

        def allowed(step: Step) -> Allowed:
            found = dict.fromkeys(conserving_flavours(step, charge))
            if not found:
                step.place.refuse(
                    "no flavours conserve the charges; list them as function.flavours"
                )
            return found

        groups = getattr(self._function, "flavours", None) or [
            [(each.initial, each.final)] for each in list_subprocesses(self._core, allowed)
        ]
        return self._checked(
            [Channel(tuple((tuple(a), tuple(b)) for a, b in group), None) for group in groups]
        )

    def _compile(
        self, channels: tuple[int, ...], single: bool
    ) -> Callable[[Floats, Floats], Floats]:
        def compute(momenta: Floats, running: Floats) -> Floats:
            points = momenta.transpose(2, 0, 1)
            points.flags.writeable = False
            parameters: dict[str, Any] = dict(self.parameters)
            if len(running):
                parameters["alpha_s"] *= running
            out = np.empty((len(channels), len(points)))
            for row, index in zip(out, channels, strict=True):
                values = self._function(points, *self.channels[index].flavours[0], parameters)
                is_real = values is not None and not np.iscomplexobj(values)
                if np.shape(values) not in ((), row.shape) or not is_real:
                    msg = f"the plug-in must return one real number for each of {len(row)} points"
                    raise InputError(msg)
                row[:] = values
            return out

        return compute


@functools.cache
def _load(address: str) -> Callable[..., Any]:
    place, _, name = address.rpartition(":")
    try:
        found = (
            runpy.run_path(place)[name] if place.endswith(".py") else pkgutil.resolve_name(address)
        )
    except (OSError, ImportError, SyntaxError, KeyError, AttributeError, ValueError) as error:
        msg = f"cannot load the plug-in {address!r}: {type(error).__name__}: {error}"
        raise InputError(msg) from error
    if not callable(found):
        msg = f"the plug-in {address!r} is not a function"
        raise InputError(msg)
    return found
