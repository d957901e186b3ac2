"""`hepeff mem report`: how well the weights of two samples separate."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hepeff.errors import InputError
from hepeff.mem.analysis.boosting import MIN_EVENTS
from hepeff.mem.analysis.discriminants import Yields
from hepeff.mem.analysis.separation import (
    Discriminant,
    compare_samples,
    feature_branches,
    has_weight,
)
from hepeff.mem.status import Status
from hepeff.ntuple import (
    Provenance,
    Source,
    Table,
    check_outputs,
    write_root,
)
from hepeff.plot import Section, Style
from hepeff.plot.mem_report import separation_section
from hepeff.workflows.mem.outputs import (
    SUMMARY,
    choose_hypotheses,
    common_config,
    figures,
    write_summary,
)
from hepeff.workflows.report import REPORT, ReportOptions, write_report

SAMPLES = ("signal", "background")

_HISTOGRAMS = "separation.root"
# The trees gain little from more events, and their many features would fill the memory.
_MAX_TREE_EVENTS = 50_000


@dataclass(frozen=True)
class Comparison:
    """What to compare, and how to count.

    Attributes
    ----------
    hypotheses
        Signal and background; by default the first two in the files.
    yields
        The fields of `Yields` that the user has set.
    cut, weight
        Expressions of the stored branches.
    legend
        What the plots call the two samples.
    """

    hypotheses: Sequence[str] = ()
    yields: Mapping[str, float] = field(default_factory=dict)
    cut: str | None = None
    weight: str | None = None
    trees: bool = True
    seed: int = 0
    legend: Sequence[str] | None = None


def yields_for(hypotheses: Sequence[str], given: Mapping[str, float]) -> Yields | None:
    """The paper's numbers serve its own processes only; others need both cross sections."""
    if tuple(hypotheses) == ("tth", "ttbb"):
        return Yields(**given)
    if not given:
        return None
    if lacking := [name for name in SAMPLES if f"{name}_cross_section" not in given]:
        msg = (
            f"the significance of {' against '.join(hypotheses)} needs --{lacking[0]}-cross-section"
        )
        raise InputError(msg)
    return Yields(**({"signal_efficiency": 1.0, "background_efficiency": 1.0} | dict(given)))


def report_files(
    signal: Source,
    background: Source,
    folder: Path,
    comparison: Comparison | None = None,
    *,
    report: ReportOptions | None = None,
    force: bool = False,
) -> tuple[dict[str, Discriminant], Section]:
    """Write report.html, summary.json and separation.root from two outputs of `mem run`."""
    comparison, report = comparison or Comparison(), report or ReportOptions()
    sources = {"signal": signal, "background": background}
    provenance = Provenance("mem report", vars(comparison), sources=sources)
    check_outputs(
        [folder / name for name in (REPORT, SUMMARY, _HISTOGRAMS)], provenance, force=force
    )
    found, section = compare_files(signal, background, comparison, style=report.style)
    histograms = {
        f"{name}/{sample}": histogram
        for name, discriminant in found.items()
        for sample, histogram in zip(SAMPLES, discriminant.histograms(), strict=True)
    }
    write_report(folder, "Matrix-element method", [section], report)
    write_root(folder / _HISTOGRAMS, provenance, objects=histograms)
    write_summary(folder, {name: figures(each) for name, each in found.items()}, provenance)
    return found, section


def compare_files(
    signal: Source,
    background: Source,
    comparison: Comparison,
    title: str | None = None,
    style: Style | None = None,
) -> tuple[dict[str, Discriminant], Section]:
    """The discriminants, and the section of a report that shows them."""
    sources = signal, background
    hypotheses = choose_hypotheses(signal, comparison.hypotheses, 2)
    choose_hypotheses(background, hypotheses, 2)
    names = [
        (style or Style()).text(name) for name in comparison.legend or ("Signal", "Background")
    ]
    if len(names) != 2:
        msg = f"--legend takes two names, for signal and background, not {len(names)}"
        raise InputError(msg)
    for source in sources:
        _check_expressions(source, comparison)
    # Two samples may need different cuts, such as one on what was generated.
    config = common_config(sources, ["events"], ignoring=["cut"])
    yields = yields_for([_nominal(name, config) for name in hypotheses], comparison.yields)
    branches = [f"{name}_{kind}" for name in hypotheses for kind in ("logp", "logw", "status")]
    branches = [name for name in branches if all(name in source for source in sources)]

    def read(source: Source, names: Sequence[str], stop: int | None = None) -> Table:
        expressions = {name: name for name in names} | {"weight": comparison.weight or "1"}
        conditions = [f"{hypotheses[0]}_status != {Status.NOT_SELECTED:d}", comparison.cut]
        cut = " && ".join(f"({condition})" for condition in conditions if condition)
        return source.read(expressions, cut, slice(0, stop))

    def compare(tables: Sequence[Table], trees: bool) -> dict[str, Discriminant]:
        s, b = (table.columns for table in tables)
        return compare_samples(
            s,
            b,
            hypotheses,
            yields=yields,
            signal_weights=s["weight"],
            background_weights=b["weight"],
            trees=trees,
            seed=comparison.seed,
        )

    tables = [read(source, branches) for source in sources]
    found = compare(tables, trees=False)
    complete = [
        table.entries[np.logical_and(*(has_weight(table.columns, name) for name in hypotheses))]
        for table in tables
    ]
    if comparison.trees and min(map(len, complete)) >= MIN_EVENTS:
        stored = [name for name in signal.names if name in background]
        features = [*branches, *feature_branches(stored, hypotheses)]
        stops = [
            rows[_MAX_TREE_EVENTS] if len(rows) > _MAX_TREE_EVENTS else None for rows in complete
        ]
        wide = [read(source, features, stop) for source, stop in zip(sources, stops, strict=True)]
        found["trees"] = compare(wide, trees=True)["trees"]
    if str(signal) == str(background):
        msg = f"{signal} is given both as signal and as background"
        raise InputError(msg)
    samples = {name: table.columns for name, table in zip(SAMPLES, tables, strict=True)}
    return found, separation_section(found, samples, hypotheses, yields, config, title, names)


def _check_expressions(source: Source, comparison: Comparison) -> None:
    if replaced := source.definitions.keys() & {"llr", "chi"}:
        msg = (
            f"the report computes {min(replaced)} itself; for a jet variation such as up, choose "
            "its weights, as in --hypotheses up_tth,up_ttbb"
        )
        raise InputError(msg)
    try:
        source.branches_of([comparison.cut, comparison.weight])
    except InputError as error:
        msg = f"{error}; input branches get there by `mem run --keep`, or as --signal-friend"
        raise InputError(msg) from None


def _nominal(hypothesis: str, config: Mapping[str, Any]) -> str:
    """Without the prefix of a jet variation."""
    pairs = itertools.product(config.get("jet_variations", ()), config.get("hypotheses", ()))
    return next((name for varied, name in pairs if f"{varied}_{name}" == hypothesis), hypothesis)
