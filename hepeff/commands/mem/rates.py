"""`hepeff mem cross-section` and `hepeff mem likelihood`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from hepeff import mem, plot
from hepeff.commands.mem import groups
from hepeff.commands.mem import options as described
from hepeff.commands.mem.physics import Hypotheses, grid_of
from hepeff.commands.results import REPORT, SUMMARY, Results, aligned, conclude, write_summary
from hepeff.errors import InputError
from hepeff.jobs import progress_bar
from hepeff.mem.analysis.stored import choose_hypotheses, common_record
from hepeff.mem.grid import JET_SCALE
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Chunk, Provenance

# An event with one of these does not belong to the sample. With any other it counts, if only as
# one that is left out.
_OTHER_EVENTS = mem.Status.WRONG_LEPTONS, mem.Status.TOO_FEW_JETS, mem.Status.NOT_SELECTED


def cross_section(options: described.CrossSection) -> list[dict[str, Any]]:
    """One row for each hypothesis and value of the grid."""
    grid, cuts = grid_of(options), mem.Cuts(**options.given(described.VisibleCuts))
    asked = options.given(groups.Collisions, described.Integration)
    if options.transfer:
        asked["transfer"] = mem.load_transfer(options.transfer)
    rows, hypotheses = [], Hypotheses(options).built
    with progress_bar(len(hypotheses), "cross section", unit="", quiet=options.quiet) as bar:
        for each in hypotheses:
            scan = mem.hypothesis_cross_sections(each, grid, cuts, **asked)
            for x, sigma, error in zip(scan.values, scan.cross_sections, scan.errors, strict=True):
                point = {"hypothesis": each.name} | ({grid.parameter: x} if grid else {})
                rows.append(point | {"cross_section_pb": sigma, "error_pb": error})
            bar.update()
    cells = [[x if isinstance(x, str) else f"{x:.5g}" for x in row.values()] for row in rows]
    conclude(
        json.dumps(rows, indent=1) if options.as_json else aligned(plot.Table(cells, [*rows[0]]))
    )
    return rows


def likelihood(options: described.Likelihood) -> mem.Measurement:
    from hepeff.plot.mem_report import likelihood_section, likelihood_verdict

    source = options.open()
    record = common_record([source], ["events", "grid"])
    config, prefix = record["config"], record.get("prefix", "")
    asked = [prefix + options.hypothesis.partition("=")[0].strip()] if options.hypothesis else []
    (branch,) = choose_hypotheses(source, asked, 1)
    name = branch.removeprefix(prefix)
    if not config.get("grid") or name not in config["hypotheses"]:
        msg = f"{source} has no grid for {name}; make one as in `mem run --grid mt=169:177:2`"
        raise InputError(msg)
    if not isinstance(config["grid"], dict) or config["grid"]["parameter"] == JET_SCALE:
        msg = (
            f"this measures one parameter of the process, and the grid of {source} has several or "
            f"the jet scale; fit its branch {branch}_grid_logp yourself, or run one grid for each"
        )
        raise InputError(msg)
    provenance = Provenance("mem likelihood", options.config(), {"input": source})
    results, grid = Results(options, [SUMMARY], provenance), mem.Grid(**config["grid"])

    def on_grid(chunk: Chunk) -> dict[str, Any]:
        return {
            "logp": np.asarray(chunk.branch(f"{branch}_grid_logp")).reshape(-1, len(grid.values))
        }

    counts = " && ".join(f"{branch}_status != {status:d}" for status in _OTHER_EVENTS)
    table = source.read({"weight": options.weight or "1"}, counts, function=on_grid).columns
    normalisation: dict[str, Any] = {"cross_sections": options.cross_sections}
    if not options.cross_sections:
        normalisation = {"acceptance": _acceptance(config["events"], options.separation)}
        normalisation["hypothesis"] = _hypothesis(name, record, options.hypothesis or "")
    measured = mem.measure(
        table["logp"], grid, _settings(config), weights=table["weight"], **normalisation
    )
    found, sigma = measured
    figures = {
        key: None if isinstance(value, float) and np.isnan(value) else np.asarray(value).tolist()
        for key, value in (
            vars(found) | {"parameter": grid.parameter, "cross_sections": sigma}
        ).items()
        if key != "curve"
    }
    section = likelihood_section(found, name, grid.parameter, sigma, config)
    with results.writing("Matrix-element likelihood", [section]) as place:
        write_summary(place, figures, provenance)
    verdict = likelihood_verdict(found, grid.parameter)
    conclude(verdict.headline, verdict.detail, f"Report: {options.output / REPORT}")
    return measured


def _settings(config: Mapping[str, Any]) -> mem.Settings:
    stored, fitted = config["settings"], config["transfer"]
    transfer = FittedTransfer.from_json(fitted["json"]) if fitted else stored["transfer"]
    # Files of format 1 from before other beams name none, and are of two protons.
    collisions = {k: v for k, v in stored.items() if k in groups.Collisions.model_fields}
    return mem.Settings(transfer=transfer, **collisions)


def _acceptance(events: Mapping[str, Any], separation: float) -> mem.Acceptance:
    if events["cut"]:
        msg = (
            f"the visible cross section cannot follow the run's --cut {events['cut']!r}: weigh "
            "again without it, or give your own with --cross-sections"
        )
        raise InputError(msg)
    selection = mem.Selection(**{key: float(value) for key, value in events["cuts"].items()})
    return mem.Acceptance(selection, events["min_jets"], separation)


def _hypothesis(name: str, record: Mapping[str, Any], typed: str) -> mem.Hypothesis:
    """That of the run. A file may come from anyone, so only the user's own words may load code."""
    stored = record["config"]["hypotheses"][name]
    is_typed = typed.split() == stored["definition"].split()
    if ("=" in typed or "@" in stored["definition"]) and not is_typed:
        msg = (
            f"the events were weighed with {stored['definition']!r}. A plug-in runs only if you "
            "give that as --hypothesis; otherwise give just its name, or your own --cross-sections"
        )
        raise InputError(msg)
    hypothesis = mem.Hypothesis.parse(stored["definition"], stored["set"], plugins=is_typed)
    files = [path for process in hypothesis.processes for path in process.files]
    known = {file["identity"] for file in record["files"]}
    for file in Provenance("", files=files).record()["files"]:
        if file["identity"] not in known:
            msg = f"{file['path']} has changed since the events were weighed; weigh them again"
            raise InputError(msg)
    return hypothesis
