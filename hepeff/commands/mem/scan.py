"""`hepeff mem scan`: time and separation of each optimiser, the default and the integral."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

import awkward as ak

from hepeff.commands.mem.options import Scan
from hepeff.commands.mem.physics import Setup
from hepeff.commands.mem.report import SAMPLES, check_different, yields_for
from hepeff.commands.results import REPORT, SUMMARY, Results, aligned, conclude, write_summary
from hepeff.errors import InputError, suggest
from hepeff.jobs import progress_bar
from hepeff.mem.analysis.scan import METHODS, ScanRow, scan_method
from hepeff.mem.analysis.stored import figures
from hepeff.ntuple import Provenance, Source
from hepeff.plot.mem_report import scan_section, scan_tables


def scan(options: Scan) -> list[ScanRow]:
    """On the first `size` selected events of each sample."""
    methods, sources = _methods(options), options.sources(layout=options.layout)
    check_different(*sources)
    options = options.model_copy(update={"hypothesis": options.hypothesis or ("tth", "ttbb")})
    setups = [Setup(source, options, without=["optimizer"]) for source in sources]
    record = setups[0].record()
    if record["settings"] != setups[1].record()["settings"]:
        msg = f"{sources[0]} and {sources[1]} differ in kind or beam energy, so they do not compare"
        raise InputError(msg)
    named = dict(zip(SAMPLES, sources, strict=True))
    provenance = Provenance("mem scan", options.config() | record, named, setups[0].files)
    results = Results(options, [SUMMARY], provenance)
    first = map(partial(_first_selected, size=options.size), sources, setups)
    (s, b), shares = zip(*first, strict=True)
    yields = yields_for(setups[0].names, options, shares.__getitem__)
    one = partial(scan_method, s, b, setups[0].hypotheses, setups[0].settings, yields=yields)
    rows = []
    with ExitStack() as stack:
        bar = progress_bar(len(methods), "mem scan", unit="method", quiet=options.quiet)
        stack.enter_context(bar)
        each = (
            stack.enter_context(ProcessPoolExecutor(options.jobs)).map if options.jobs > 1 else map
        )
        for row in each(one, methods):
            rows.append(row)
            bar.update()
    found = {"events": {"signal": len(s), "background": len(b)}}
    with results.writing(
        "Matrix-element method: scan", [scan_section(rows, yields, record)]
    ) as place:
        write_summary(place, found | {"methods": {r.method: _figures(r) for r in rows}}, provenance)
    conclude("\n\n".join(map(aligned, scan_tables(rows))), f"Report: {options.output / REPORT}")
    return rows


def _methods(options: Scan) -> list[str]:
    known = {name.lower(): name for name in METHODS}
    for name in options.optimizer:
        if name.lower() not in known:
            msg = f"no algorithm {name!r}{suggest(name, METHODS) or f' among {METHODS}'}"
            raise InputError(msg)
    named = (known[name.lower()] for name in options.optimizer or METHODS)
    return list(dict.fromkeys([*METHODS[:2], *named]))


def _first_selected(source: Source, setup: Setup, size: int) -> tuple[ak.Array, float]:
    """And the share of the entries that were read which pass the cuts."""
    parts = []
    for chunk in source.chunks(max(size, 1000)):
        events, passes = next(setup.reader.read(chunk))
        parts.append(events[passes])
        if sum(map(len, parts)) >= size:
            break
    passing = ak.concatenate(parts)
    return ak.to_packed(passing[:size]), max(len(passing), 1) / max(chunk.stop, 1)


def _figures(row: ScanRow) -> dict[str, Any]:
    names = row.hypotheses
    return {
        "seconds": dict(zip((*names, "total"), (*row.times, row.total_time), strict=True)),
        "spread": dict(zip((*names, "total"), (*row.time_spreads, row.total_spread), strict=True)),
        "zero_share": dict(zip(names, row.zero_shares, strict=True)),
    } | {name: figures(each) for name, each in row.discriminants.items()}
