"""The hypotheses and settings that were asked for, completed with defaults that suit the input."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hepeff import mem
from hepeff.commands.mem import groups
from hepeff.commands.mem.options import Describe, Physics
from hepeff.commands.results import conclude
from hepeff.errors import InputError, suggest
from hepeff.mem.events.options import cuts_in
from hepeff.mem.events.reading import EventReader, generated_beams
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Source

_SETTINGS = groups.Collisions, groups.Recoil, groups.Weighing, groups.Method


class Hypotheses:
    """The hypotheses of the options, each with its parameters, after those of `first`."""

    def __init__(self, options: groups.Hypotheses, first: Sequence[str] = ()) -> None:
        self._texts = [
            part.strip()
            for text in (*first, *options.hypothesis)
            for part in ([text] if ">" in text or "@" in text else text.split(","))
        ]
        if not self._texts:
            msg = "give a hypothesis, as in --hypothesis tth or --hypothesis 'NAME=p p > ...'"
            raise InputError(msg)
        given = [(*key.rpartition(".")[::2], value) for key, value in options.parameter.items()]
        given += [("", "alpha_s", options.alpha_s)] if options.alpha_s else []
        self._parameters: dict[str, dict[str, float]] = {}
        for owner, key, value in given:
            if self._parameters.setdefault(owner, {}).setdefault(key.lower(), value) != value:
                msg = f"the parameter {key.lower()} is given twice, with different values; keep one"
                raise InputError(msg)
        self.names = [text.partition("=")[0].strip() for text in self._texts]
        for owner in sorted(self._parameters.keys() - {"", *self.names}):
            msg = f"--parameter: no hypothesis is called {owner!r}{suggest(owner, self.names)}"
            raise InputError(msg)
        self.built = list(map(mem.Hypothesis.parse, self._texts, map(self._set_for, self.names)))

    def _set_for(self, name: str) -> dict[str, float]:
        """Those set for all hypotheses, overridden by those set for this one."""
        return self._parameters.get("", {}) | self._parameters.get(name, {})

    def record(self) -> dict[str, Any]:
        return {
            each.name: {
                "processes": [process.string for process in each.processes],
                "parameters": each.processes[0].parameters,
                "definition": text,
                "set": self._set_for(each.name),
            }
            for each, text in zip(self.built, self._texts, strict=True)
        }


def grid_of(options: groups.Scanned) -> mem.Grid | None:
    if len(options.grid) > 1:
        msg = f"a grid has one parameter, not {' and '.join(options.grid)}; run once for each"
        raise InputError(msg)
    return next((mem.Grid(*each) for each in options.grid.items()), None)


def describe(options: Describe) -> str:
    """`hepeff mem describe`."""
    if options.model_fields_set:
        settings = mem.Settings(**options.given(*_SETTINGS))
        text = mem.describe(Hypotheses(options, options.names).built, settings)
    else:
        listed = {name: f"\n{'':20}".join(processes) for name, processes in mem.BUILT_IN.items()}
        text = "\n".join(f"{name:20}{processes}" for name, processes in listed.items())
    conclude(text)
    return text


class Setup:
    """Hypotheses, settings and a reader of events, with the defaults for this kind of input."""

    def __init__(
        self,
        source: Source,
        options: Physics,
        *,
        variations: Sequence[str] = (),
        without: Sequence[str] = (),
    ) -> None:
        """`without` names options that do not stand for the setting of that name."""
        self._hypotheses = Hypotheses(options)
        self.hypotheses, self.names = self._hypotheses.built, self._hypotheses.names
        self._given = {k: v for k, v in options.given(*_SETTINGS).items() if k not in without}
        chosen = mem.Settings(**self._given).with_beams(generated_beams(source), source)
        settings, self._transfer = chosen.with_jet_cuts(cuts_in(options)).for_events(
            reconstructed=source.lhe is None
        )
        settings = settings.with_recoil_for(self.hypotheses)
        self.reader = EventReader(
            source,
            options,
            self.hypotheses,
            seed=settings.seed,
            variations=variations,
            needs_met=settings.recoil == "met",
        )
        self._energy = self.reader.energy
        settings = settings.with_usual_energy(self._energy.sqrt_s if self._energy else None)
        # Loaded once, so that workers need not find the file.
        self.settings = dataclasses.replace(settings, transfer=self._transfer)
        self._detector = settings.detector(self._transfer, reconstructed=source.lhe is None)
        if options.btag_score:
            self._detector.score_model()

    @property
    def files(self) -> list[Path]:
        """What the weights depend on beside the events: plug-ins, transfer function and PDF."""
        files = [path for each in self.hypotheses for p in each.processes for path in p.files]
        if (transfer := Path(self._given.get("transfer", ""))).is_file():
            files.append(transfer)
        return [*files, *(mem.PDF(self.settings.pdf).files if "pdf" in self._given else ())]

    def record(self) -> dict[str, Any]:
        """Every choice as it applies to this input, made or left to its default."""
        fitted = None
        if isinstance(self._transfer, FittedTransfer):
            fitted = {"json": dataclasses.replace(self._transfer, provenance={}).to_json()}
        return {
            "hypotheses": self._hypotheses.record(),
            "settings": self.settings.record() | self._detector.constants(),
            "transfer": fitted,
            "events": self.reader.record(),
        }

    def summary(self) -> list[str]:
        """The choices that an analyst should see without asking."""
        chosen = self.settings.record()
        width = self._detector.constants()["met_resolution"]
        resolution = f" ({width:g} GeV)" if width and chosen["recoil"] == "met" else ""
        parts = [name.replace("_", " ") for name, part in self._detector.effects if part]
        shown = self._energy
        return [
            f"Method: {chosen['optimizer'] or chosen['method']}; transfer function: "
            f"{chosen['transfer']}; recoil: {chosen['recoil']}{resolution}; "
            f"beams: {self.settings.collider}",
            *([f"Fitted to simulation: {', '.join(parts)}"] if parts else []),
            *([f"The file is at {shown.sqrt_s:g} GeV, going by {shown.evidence}"] if shown else []),
            *(f"{each.name}: {note}" for each in self.hypotheses for note in each.notes),
            *self.reader.summary(),
        ]
