"""The systematic variations that `hepeff mem run` was asked for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import awkward as ak

from hepeff import mem
from hepeff._arrays import Flags
from hepeff.commands.description import OptionError
from hepeff.commands.mem.options import Run
from hepeff.commands.mem.physics import Setup
from hepeff.errors import suggest
from hepeff.mem.variations import SETTINGS
from hepeff.mem.weights import prepare, with_parameters
from hepeff.ntuple import Chunk, Source

_MET = {"met_dx": "px", "met_dy": "py"}


class Variations:
    """Those of --jet-variation and --variation. What has one name is one variation.

    Attributes
    ----------
    expressions, files
        What they read beside the nominal events and the jets' factors.
    """

    def __init__(self, options: Run, setup: Setup, source: Source) -> None:
        self._jets = options.jet_variation
        given: dict[str, dict[str, str]] = {name: {} for name in self._jets}
        for spelt, value in options.variation.items():
            name, _, key = spelt.partition(".")
            key = key.lower().replace("-", "_")
            if not key or given.setdefault(name, {}).setdefault(key, value) != value:
                msg = f"give {spelt!r} once, as NAME.KEY=VALUE: for example high.scale=182.4"
                raise OptionError(msg, "variation")
        if options.detailed_variations and not given:
            msg = "there is no --variation or --jet-variation"
            raise OptionError(msg, "detailed_variations")
        self._texts = {name: dict(keys) for name, keys in given.items() if keys}
        self.names, self.files = list(given), list[Path]()
        self._shifts = {
            name: {axis: keys.pop(key) for key, axis in _MET.items() if key in keys}
            for name, keys in given.items()
        }
        self.expressions = [text for each in self._shifts.values() for text in each.values()]
        source.branches_of(self.expressions)
        if self.expressions and setup.settings.recoil == "none":
            msg = "the missing momentum is not used with the recoil 'none'; add --recoil met"
            raise OptionError(msg, "variation")
        self._changes = {
            name: self._change(keys, setup, options.detailed_variations)
            for name, keys in given.items()
        }

    def _change(self, texts: dict[str, str], setup: Setup, detailed: bool) -> mem.Variation:
        values: dict[str, Any] = dict(texts)
        known = [
            *SETTINGS,
            *_MET,
            *(k for h in setup.hypotheses for k in h.processes[0].parameters),
        ]
        for key, text in texts.items():
            if key == "transfer":
                values[key] = mem.load_transfer(text)
                self.files += [Path(text)] * Path(text).is_file()
            elif key == "pdf":
                self.files += mem.PDF(text).files
            else:
                with suppress(ValueError):
                    values[key] = float(text)
                if isinstance(values[key], str) and key != "scale":
                    msg = f"{key} needs a number, not {text!r}{suggest(key, known)}"
                    raise OptionError(msg, "variation")
        settings = {key: values.pop(key) for key in SETTINGS if key in values}
        change = mem.Variation(parameters=values, detailed=detailed, **settings)
        # A mistake shows in a dry run, and not in the job.
        hypotheses = [with_parameters(each, values) for each in setup.hypotheses]
        prepare(hypotheses, replace(change.applied_to(setup.settings), transfer=None))
        return change

    def record(self) -> dict[str, Any]:
        detailed = any(each.detailed for each in self._changes.values())
        others = {"variations": self._texts, "detailed_variations": detailed}
        return {"jet_variations": self._jets} | others

    def of(
        self, chunk: Chunk, nominal: ak.Array, scaled: Sequence[tuple[ak.Array, Flags]]
    ) -> dict[str, mem.Variation]:
        """For one chunk, given its events and those of each --jet-variation with their cuts."""
        found = dict(self._changes)
        for name, (events, passes) in zip(self._jets, scaled, strict=True):
            found[name] = replace(found[name], events=events, selected=passes)
        for name, shifts in self._shifts.items():
            if shifts:
                own = found[name].events
                events = nominal if own is None else own
                met = {
                    axis: getattr(events.met, axis) + chunk.column(shifts.get(axis, "0"))
                    for axis in _MET.values()
                }
                found[name] = replace(found[name], events=ak.with_field(events, ak.zip(met), "met"))
        return found
