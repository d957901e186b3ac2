"""What the user asked for, and its completion with the defaults that suit the input."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hepeff.errors import InputError, suggest
from hepeff.mem.events.options import EventOptions, cuts_in
from hepeff.mem.events.reading import EventReader
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.settings import Settings
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Source


@dataclass(frozen=True)
class Physics:
    """Hypotheses, as the command line states them.

    Attributes
    ----------
    hypotheses
        Each as `Hypothesis.parse` takes it.
    parameters
        By name, such as "mt" for all hypotheses or "tth.mh" for one.
    settings
        The fields of `Settings` that the user has set.
    """

    hypotheses: Sequence[str]
    parameters: Mapping[str, float] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def build(self) -> list[Hypothesis]:
        """The hypotheses, each with its parameters."""
        parsed = [Hypothesis.parse(text) for text in self.hypotheses]
        if not parsed:
            msg = "give a hypothesis, as in --hypothesis tth or --hypothesis 'NAME=p p > ...'"
            raise InputError(msg)
        names = [each.name for each in parsed]
        for key in self.parameters:
            if (owner := key.rpartition(".")[0]) and owner not in names:
                msg = f"parameter {key}: no hypothesis is called {owner!r}{suggest(owner, names)}"
                raise InputError(msg)
        return [with_parameters(each, self.parameters_of(each.name)) for each in parsed]

    def parameters_of(self, hypothesis: str) -> dict[str, float]:
        """Those set for all hypotheses, overridden by those set for this one."""
        split = [(*key.rpartition("."), value) for key, value in self.parameters.items()]
        return {
            name.lower(): value
            for wanted in ("", hypothesis)
            for owner, _, name, value in split
            if owner == wanted
        }


def with_parameters(hypothesis: Hypothesis, parameters: Mapping[str, float]) -> Hypothesis:
    """As `Hypothesis.replace`, for which a user's key "name" would be no parameter."""
    return Hypothesis(
        hypothesis.name, [each.replace(**parameters) for each in hypothesis.processes]
    )


@dataclass(frozen=True)
class Grid:
    """The values of one parameter at which every hypothesis is weighed as well."""

    parameter: str
    values: Sequence[float]


class Setup:
    """Hypotheses, settings and a reader of events, with the defaults for this kind of input."""

    def __init__(
        self, source: Source, physics: Physics, events: EventOptions, variations: Sequence[str] = ()
    ) -> None:
        self._physics, self.hypotheses = physics, physics.build()
        defaults: dict[str, Any] = {}
        if source.lhe is not None:
            defaults["sqrt_s"] = 2 * math.sqrt(math.prod(source.lhe.beam_energies))
        chosen = Settings(**{**defaults, **physics.settings}).with_jet_cuts(cuts_in(events))
        settings, self._transfer = chosen.for_events(reconstructed=source.lhe is None)
        # Loaded once, so that workers need not find the file.
        self.settings = dataclasses.replace(
            settings.with_recoil_for(self.hypotheses), transfer=self._transfer
        )
        self.reader = EventReader(
            source,
            events,
            self.hypotheses,
            seed=settings.seed,
            variations=variations,
            needs_met=self.settings.recoil == "met",
        )

    @property
    def files(self) -> list[Path]:
        """What the weights depend on beside the events: plug-ins, transfer function and PDF."""
        processes = (process for each in self.hypotheses for process in each.processes)
        files = [*(path for each in processes for path in each.files)]
        if (transfer := Path(self._physics.settings.get("transfer", ""))).is_file():
            files.append(transfer)
        if "pdf" in self._physics.settings:
            files += PDF(self.settings.pdf).files
        return files

    def record(self) -> dict[str, Any]:
        """Every choice, made or left to its default, for the provenance."""
        hypotheses = {
            each.name: {
                "processes": [process.string for process in each.processes],
                "parameters": each.processes[0].parameters,
                "definition": text,
                "set": self._physics.parameters_of(each.name),
            }
            for each, text in zip(self.hypotheses, self._physics.hypotheses, strict=True)
        }
        fitted = None
        if isinstance(self._transfer, FittedTransfer):
            fitted = {"json": dataclasses.replace(self._transfer, provenance={}).to_json()}
        return {
            "hypotheses": hypotheses,
            "settings": vars(self.settings) | {"transfer": self._transfer.name},
            "transfer": fitted,
            "events": self.reader.record(),
        }

    def summary(self) -> str:
        """The choices that an analyst should see without asking."""
        settings = self.settings
        recoil = str(settings.recoil)
        if recoil == "met":
            recoil = f"met ({settings.recoil_resolution:g} GeV)"
        lines = [
            f"Method: {settings.optimizer or settings.method}; transfer function: "
            f"{self._transfer.name}; recoil: {recoil}; sqrt(s) = {settings.sqrt_s:g} GeV"
        ]
        return "\n".join([*lines, *self.reader.summary()])
