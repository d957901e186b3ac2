"""`hepeff mem report`: how well the weights of two samples separate."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hepeff import mem
from hepeff.commands.mem import groups
from hepeff.commands.mem.options import Report
from hepeff.commands.results import (
    REPORT,
    SUMMARY,
    Results,
    aligned,
    conclude,
    style_of,
    write_summary,
)
from hepeff.errors import InputError
from hepeff.mem.analysis.boosting import MIN_EVENTS
from hepeff.mem.analysis.separation import LABELS, feature_branches, has_both_weights
from hepeff.mem.analysis.stored import choose_hypotheses, common_record, figures, variations_of
from hepeff.ntuple import Provenance, Source, Table, write_root
from hepeff.plot import Section
from hepeff.plot.mem_report import merit_table, separation_section

SAMPLES = ("signal", "background")

_HISTOGRAMS = "separation.root"
# The trees gain little from more events, and their many features would fill the memory.
_MAX_TREE_EVENTS = 50_000


def yields_for(
    hypotheses: Sequence[str], options: groups.Yields, shares: Callable[[int], float]
) -> mem.Yields | None:
    """`shares` gives that of sample 0 or 1 which has a score, if it must stand for an efficiency.

    The paper's cross sections serve its own processes only, and go with its own efficiencies.
    """
    given, is_papers = options.given(groups.Yields), tuple(hypotheses) == ("tth", "ttbb")
    if not given and not is_papers:
        return None
    for n, name in enumerate(SAMPLES):
        if f"{name}_cross_section" in given:
            given[f"{name}_efficiency"] = given.get(f"{name}_efficiency") or shares(n)
        elif not is_papers:
            msg = f"the significance of {' against '.join(hypotheses)} needs --{name}-cross-section"
            raise InputError(msg)
    return mem.Yields(**given)


def check_different(signal: Source, background: Source) -> None:
    theirs = {file["identity"] for file in background.record()["files"]}
    if shared := [file["path"] for file in signal.record()["files"] if file["identity"] in theirs]:
        msg = f"{shared[0]} is given both as signal and as background"
        raise InputError(msg)


def report(options: Report) -> dict[str, mem.Discriminant]:
    sources = options.sources()
    provenance = Provenance(
        "mem report", options.config(), dict(zip(SAMPLES, sources, strict=True))
    )
    results = Results(options, [SUMMARY, _HISTOGRAMS], provenance)
    found, section = compare(options, *sources)
    histograms = {
        f"{name}/{sample}": histogram
        for name, discriminant in found.items()
        for sample, histogram in zip(
            SAMPLES, discriminant.histograms(_bins(options).get(name)), strict=True
        )
    }
    with results.writing("Matrix-element method", [section]) as place:
        write_root(place / _HISTOGRAMS, provenance, objects=histograms)
        write_summary(place, {name: figures(each) for name, each in found.items()}, provenance)
    verdict: Any = section.blocks[0]
    table = aligned(merit_table(found))
    conclude(verdict.headline, verdict.detail, "", table, f"Report: {options.output / REPORT}")
    return found


def compare(
    options: Report, signal: Source, background: Source, title: str | None = None
) -> tuple[dict[str, mem.Discriminant], Section]:
    """The discriminants, and the section of a report that shows them."""
    sources = signal, background
    hypotheses = choose_hypotheses(signal, options.hypotheses, 2)
    choose_hypotheses(background, hypotheses, 2)
    if len(options.legend) != 2:
        msg = f"--legend takes two names, for signal and background, not {len(options.legend)}"
        raise InputError(msg)
    for source in sources:
        _check_expressions(source, options)
    # Two samples may need different cuts, such as one on what was generated.
    record = common_record(sources, ["events"], ignoring=["cut"])
    branches = [f"{name}_{kind}" for name in hypotheses for kind in ("logp", "logw", "status")]
    branches = [name for name in branches if all(name in source for source in sources)]
    weighed = f"{hypotheses[0]}_status != {mem.Status.NOT_SELECTED:d} && ({options.cut or 1})"

    def read(source: Source, names: Sequence[str], stop: int | None = None) -> Table:
        expressions = {name: name for name in names} | {"weight": options.weight or "1"}
        return source.read(expressions, weighed, slice(0, stop))

    def judge(tables: Sequence[Table], trees: bool) -> dict[str, mem.Discriminant]:
        s, b = (table.columns for table in tables)
        weights = {"signal_weights": s["weight"], "background_weights": b["weight"]}
        return mem.compare_samples(
            s, b, hypotheses, yields=yields, trees=trees, seed=options.seed, **weights
        )

    tables = [read(source, branches) for source in sources]
    complete = [table.entries[has_both_weights(table.columns, hypotheses)] for table in tables]
    yields = yields_for(
        [_nominal(name, record) for name in hypotheses],
        options,
        lambda n: _share(sources[n], complete[n], SAMPLES[n], options.weight),
    )
    found = judge(tables, trees=False)
    check_different(signal, background)
    if options.trees and min(map(len, complete)) >= MIN_EVENTS:
        stored = [name for name in signal.names if name in background]
        features = [*branches, *feature_branches(stored, hypotheses)]
        stops = [
            rows[_MAX_TREE_EVENTS] if len(rows) > _MAX_TREE_EVENTS else None for rows in complete
        ]
        wide = [read(source, features, stop) for source, stop in zip(sources, stops, strict=True)]
        found["trees"] = judge(wide, trees=True)["trees"]
    samples = {name: table.columns for name, table in zip(SAMPLES, tables, strict=True)}
    names = list(map(style_of(options).text, options.legend))
    config = record["config"]
    return found, separation_section(
        found, samples, hypotheses, yields, config, title, names, _bins(options), options.log
    )


def _bins(options: Report) -> dict[str, Any]:
    """Edges are those of llr, and a number of bins holds for all discriminants."""
    return dict.fromkeys(LABELS if isinstance(options.bins, int) else ["llr"], options.bins)


def _share(source: Source, entries: np.ndarray, sample: str, weight: str | None) -> float:
    """Of these entries in the sum of all weights. A sample without any is refused later."""
    weights = source.read({"weight": weight or "1"}).columns["weight"]
    for entry in np.flatnonzero(~np.isfinite(weights))[:1]:
        msg = (
            f"the weight is {weights[entry]} in {source.locate(entry)}, so the {sample} sample has "
            f"no sum of weights and no efficiency: give that with --{sample}-efficiency"
        )
        raise InputError(msg)
    return min(float(weights[entries].sum() / weights.sum()), 1.0) if len(entries) else 1.0


def _check_expressions(source: Source, options: Report) -> None:
    if replaced := source.definitions.keys() & {"llr", "chi"}:
        msg = (
            f"the report computes {min(replaced)} itself; for a jet variation such as up, choose "
            "its weights, as in --hypotheses up_tth,up_ttbb"
        )
        raise InputError(msg)
    try:
        source.branches_of([options.cut, options.weight])
    except InputError as error:
        msg = f"{error}; input branches get there by `mem run --keep`, or as --signal-friend"
        raise InputError(msg) from None


def _nominal(hypothesis: str, record: Mapping[str, Any]) -> str:
    """Without the run's --prefix, and without the name of a variation."""
    name, config = hypothesis.removeprefix(record.get("prefix", "")), record["config"]
    stripped = (name.removeprefix(f"{varied}_") for varied in variations_of(config))
    return next((each for each in (name, *stripped) if each in config.get("hypotheses", ())), name)
