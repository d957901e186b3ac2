"""`hepeff mem scan`: time and separation of each optimiser, the default and the integral."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak

from hepeff.errors import InputError
from hepeff.jobs import progress_bar
from hepeff.mem.analysis.scan import METHODS, ScanRow, scan_method
from hepeff.mem.events.options import EventOptions
from hepeff.ntuple import Provenance, Source, check_outputs
from hepeff.plot.mem_report import scan_section
from hepeff.workflows.mem.outputs import SUMMARY, figures, write_summary
from hepeff.workflows.mem.report import yields_for
from hepeff.workflows.mem.request import Physics, Setup
from hepeff.workflows.report import REPORT, ReportOptions, write_report


def scan_files(
    signal: Source,
    background: Source,
    physics: Physics,
    folder: Path,
    *,
    size: int = 100,
    methods: Sequence[str] = METHODS,
    events: EventOptions | None = None,
    yields: Mapping[str, float] | None = None,
    report: ReportOptions | None = None,
    jobs: int = 1,
    force: bool = False,
    quiet: bool = False,
) -> list[ScanRow]:
    """Write report.html and summary.json for the first `size` selected events of each sample."""
    sources = {"signal": signal, "background": background}
    setups = [Setup(source, physics, events or EventOptions()) for source in sources.values()]
    config = setups[0].record()
    if config["settings"] != setups[1].record()["settings"]:
        msg = f"{signal} and {background} differ in kind or beam energy, so they do not compare"
        raise InputError(msg)
    names = [each.name for each in setups[0].hypotheses]
    expected = yields_for(names, yields or {})
    chosen = {"size": size, "methods": methods, "yields": expected}
    provenance = Provenance("mem scan", config | chosen, sources=sources, files=setups[0].files)
    check_outputs([folder / REPORT, folder / SUMMARY], provenance, force=force)
    s, b = map(partial(_first_selected, size=size), sources.values(), setups)
    scan = partial(scan_method, s, b, setups[0].hypotheses, setups[0].settings, yields=expected)
    rows = []
    with ExitStack() as stack:
        bar = stack.enter_context(
            progress_bar(len(methods), "mem scan", unit="method", quiet=quiet)
        )
        each = stack.enter_context(ProcessPoolExecutor(jobs)).map if jobs > 1 else map
        for row in each(scan, methods):
            rows.append(row)
            bar.update()
    section = scan_section(rows, expected, config)
    write_report(folder, "Matrix-element method: scan", [section], report or ReportOptions())
    results = {row.method: _figures(row) for row in rows}
    events_used = {"signal": len(s), "background": len(b)}
    write_summary(folder, {"events": events_used, "methods": results}, provenance)
    return rows


def _first_selected(source: Source, setup: Setup, size: int) -> ak.Array:
    parts = []
    for chunk in source.chunks(max(size, 1000)):
        events, passes = next(setup.reader.read(chunk))
        parts.append(events[passes])
        if sum(map(len, parts)) >= size:
            break
    return ak.to_packed(ak.concatenate(parts)[:size])


def _figures(row: ScanRow) -> dict[str, Any]:
    names = row.hypotheses
    return {
        "seconds": dict(zip((*names, "total"), (*row.times, row.total_time), strict=True)),
        "spread": dict(zip((*names, "total"), (*row.time_spreads, row.total_spread), strict=True)),
        "zero_share": dict(zip(names, row.zero_shares, strict=True)),
    } | {name: figures(each) for name, each in row.discriminants.items()}
