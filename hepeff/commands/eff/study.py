"""The results of a fit or a closure test, and the files that hold them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from hepeff import eff, plot
from hepeff.commands.results import Results, conclude, write_summary
from hepeff.eff.objects import for_each_object, list_lengths
from hepeff.ntuple import Provenance, write_root, write_text
from hepeff.plot import Axis, Section, Table

HISTOGRAMS = "closure.root"
_EVENTS_SURVEYED = 20_000
_ASYMMETRIES_PRINTED = 8


def model_file(cross_check: str | None = None) -> str:
    return f"model-{cross_check}.json" if cross_check else "model.json"


@dataclass(frozen=True)
class Study:
    """A model and its closure, with the other methods that were fitted as cross-checks."""

    model: eff.Model
    closure: eff.Closure
    provenance: Provenance
    labels: Mapping[str, Axis]
    original: Mapping[str, Any] = field(repr=False)
    cross_checks: Mapping[str, tuple[eff.Model, eff.Closure]] = field(default_factory=dict)

    def conclusions(self) -> list[str]:
        """What a user must know, a line each."""
        kind = self.model.normalisation
        mean = f"{self.model.mean:.4g}" if self.model.absolute else "1"
        lines = [f"The efficiency is {kind}, with mean {mean}.", self.closure.verdict]
        if orders := self.model.orders:
            lines.append(f"Legendre orders: {', '.join(f'{n} {k}' for n, k in orders.items())}")
        if self.model.absolute and not (self.closure.tests_scale or self.closure.cross_fitted):
            lines.append("Only its shape was tested; --generated N also tests its scale.")
        return (
            lines
            + self._category_lines()
            + [f"{name}: {text}" for name, text in self._cross_check_facts()]
        )

    def _category_lines(self) -> list[str]:
        if not (categories := self.model.categories):
            return []
        lines = [
            f"The original sample has no {name}: this is the efficiency to be selected with each "
            "of its values."
            for name in categories.shared_out
        ]
        declared = (row for row in categories.asymmetries if row.of in categories.by)
        return lines + [
            f"Asymmetry in {row.of}, {row.first:g} against {row.second:g}: {row.text}"
            for row in islice((row for row in declared if not row.within), _ASYMMETRIES_PRINTED)
        ]

    def summary(self) -> dict[str, Any]:
        """What summary.json holds, beside the provenance."""
        cross_checks = {
            method: {"rms_difference": self._difference(method), "closure": closure.summary()}
            for method, (_, closure) in self.cross_checks.items()
        }
        return {
            "format": 1,
            **self.model.summary(),
            "closure": self.closure.summary(),
            "cross_checks": cross_checks,
        }

    def section(self) -> Section:
        """Its part of a report."""
        return plot.efficiency_section(
            self.model,
            self.closure,
            labels=self.labels,
            cross_checks={method: closure for method, (_, closure) in self.cross_checks.items()},
            differences={method: self._difference(method) for method in self.cross_checks},
            appendix=[Section("Inputs and options", [Table(self._inputs())], folded=True)],
        )

    def write(self, results: Results, *, with_models: bool) -> None:
        """Write the folder, and conclude."""
        models = {model_file(method): model for method, (model, _) in self.cross_checks.items()}
        models = models | {model_file(): self.model} if with_models else {}
        record = self.provenance.record() | {"normalisation": self.model.normalisation}
        sections = [self.section()] if results.has_report else []
        with results.writing(f"hepeff {self.provenance.command}", sections) as place:
            for name, model in models.items():
                write_text(place / name, model.to_json())
            write_root(place / HISTOGRAMS, record, objects=self._histograms())
            write_summary(place, self.summary(), self.provenance)
        conclude(*self.conclusions(), f"The results are in {results.path}")

    @cached_property
    def _some_original(self) -> dict[str, Any]:
        """Flat columns, with the categories that only selected events have dealt in turn."""
        categories = self.model.categories
        events = {name: x[:: 1 + len(x) // _EVENTS_SURVEYED] for name, x in self.original.items()}
        if (counts := list_lengths(events, "the original sample")) is not None:
            events = {name: for_each_object(x, counts, name) for name, x in events.items()}
        size = len(next(iter(events.values())))
        if categories:
            for name in categories.selected_only:
                events[name] = np.resize([row.category[name] for row in categories.means], size)
        return events

    @cached_property
    def _surveyed(self) -> dict[str, eff.Prediction]:
        """Each model on some of the original events."""
        events = self._some_original
        models = [self.model, *(model for model, _ in self.cross_checks.values())]
        return {model.method: model(events, cross_fit=False) for model in models}

    def _difference(self, method: str) -> float:
        difference = self._surveyed[method].eff - self._surveyed[self.model.method].eff
        return float(np.sqrt(np.mean(difference**2)) / self.model.mean)

    def _cross_check_facts(self) -> list[tuple[str, str]]:
        return [
            (
                f"Cross-check, {method}",
                f"{closure.verdict.partition('. ')[0]}. "
                f"The two efficiencies differ by {self._difference(method):.1%} RMS.",
            )
            for method, (_, closure) in self.cross_checks.items()
        ]

    def _inputs(self) -> list[tuple[str, str]]:
        record = self.provenance.record()
        rows = []
        for role, source in self.provenance.sources.items():
            read = {key: record["sources"][role][key] for key in ("units", "definitions")}
            rows.append((role, f"{source}: {len(source or ()):,} entries, {_shown(read)}"))
        rows += [("model", file["path"]) for file in record["files"]]
        options = record["config"] | {"versions": record["versions"]}
        return rows + [
            (key.replace("_", " "), _shown(value)) for key, value in options.items() if value
        ]

    def _histograms(self) -> dict[str, Any]:
        closure, score = self.closure, self.closure.score
        objects = {
            f"score/{name}": getattr(score, name) for name in ("original", "selected", "ratio")
        }
        folders: dict[str, str] = {}

        def folder(text: str) -> str:
            """A name that ROOT accepts, numbered if another text has already given it."""
            spelt = re.sub(r"(?<=\d)\.(?=\d)", "p", re.sub(r"-(?=\d)", "m", text))
            name = re.sub(r"\W+", "_", spelt, flags=re.ASCII).strip("_")[:100] or "x"
            return folders.setdefault(
                text, f"{name}_{len(folders)}" if name in folders.values() else name
            )

        groups = {"projections": closure.projections, "spectators": closure.spectators}
        places = [
            (f"{key}/{folder(c.variable)}", c) for key, group in groups.items() for c in group
        ]
        places += [(f"regions/{folder(c.region)}/{folder(c.variable)}", c) for c in closure.regions]
        places += [("classifier", closure.classifier)] if closure.classifier else []
        for place, comparison in places:
            for name in ("original", "selected", "corrected", "pulls"):
                objects[f"{place}/{name}"] = getattr(comparison, name)
        return objects


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {_shown(item)}" for key, item in value.items() if item)
    return ", ".join(map(_shown, value)) if isinstance(value, list | tuple) else str(value)
