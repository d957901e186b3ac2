"""`hepeff mem cross-section` and `hepeff mem likelihood`."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hepeff.errors import InputError
from hepeff.jobs import progress_bar
from hepeff.mem.analysis.likelihood import Likelihood, likelihood_scan
from hepeff.mem.cross_section import CrossSectionScan, Cuts, cross_section_scan
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.status import MISSING, Status
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.mem.transfer.loading import load_transfer
from hepeff.ntuple import Chunk, Provenance, Source, check_outputs
from hepeff.plot.mem_report import likelihood_section
from hepeff.workflows.mem.outputs import SUMMARY, choose_hypotheses, common_config, write_summary
from hepeff.workflows.mem.request import Grid, Physics
from hepeff.workflows.report import REPORT, ReportOptions, write_report

_BEAM_SETTINGS = ("scale", "pdf", "sqrt_s", "seed")


def cross_sections(
    physics: Physics,
    cuts: Mapping[str, Any],
    grid: Grid | None = None,
    *,
    quiet: bool = False,
) -> dict[str, CrossSectionScan]:
    """Each hypothesis's visible cross section in pb: one value, or one for each point of `grid`.

    `cuts` are the fields of `Cuts` that the user has set.
    """
    options = dict(physics.settings)
    if "transfer" in options:
        options["transfer"] = load_transfer(options["transfer"])
    return {
        each.name: _summed(each, grid, Cuts(**cuts), options, quiet) for each in physics.build()
    }


def _summed(
    hypothesis: Hypothesis, grid: Grid | None, cuts: Cuts, options: Mapping[str, Any], quiet: bool
) -> CrossSectionScan:
    scans, label = [], f"cross section of {hypothesis.name}"
    with progress_bar(len(hypothesis.processes), label, unit="process", quiet=quiet) as bar:
        for i, process in enumerate(hypothesis.processes):
            points = grid or Grid("alpha_s", [process.parameters["alpha_s"]])
            # Each process has its own random numbers, so that the covariances add.
            own = {**options, "seed": options.get("seed", 0) + i}
            scans.append(cross_section_scan(process, points.parameter, points.values, cuts, **own))
            bar.update()
    return CrossSectionScan(
        scans[0].values,
        np.sum([scan.cross_sections for scan in scans], axis=0),
        np.sum([scan.covariance for scan in scans], axis=0),
    )


def likelihood_files(
    source: Source,
    folder: Path,
    *,
    hypothesis: str | None = None,
    weight: str | None = None,
    visible: Sequence[float] | None = None,
    separation: float = 0.4,
    report: ReportOptions | None = None,
    force: bool = False,
    quiet: bool = False,
) -> tuple[str, Likelihood]:
    """Write report.html and summary.json from the output of `mem run --grid`.

    Returns the parameter's name and its likelihood. The visible cross sections, unless given, are
    computed with the run's hypothesis, cuts and transfer function. `separation` is the ΔR that the
    jet algorithm or the generator has left around each jet.
    """
    (name,) = choose_hypotheses(source, [hypothesis] if hypothesis else [], 1)
    config = common_config([source], ["events", "grid"])
    if not config.get("grid") or name not in config["hypotheses"]:
        msg = f"{source} has no grid for {name}; make one as in `mem run --grid mt=169:177:2`"
        raise InputError(msg)
    asked = {"hypothesis": name, "weight": weight, "visible": visible, "separation": separation}
    provenance = Provenance("mem likelihood", asked, sources={"input": source})
    check_outputs([folder / REPORT, folder / SUMMARY], provenance, force=force)
    grid, transfer = Grid(**config["grid"]), _transfer_of(config, source)
    if visible is None:
        scan = _visible(name, config, transfer, separation, quiet)
        sigma, errors = scan.cross_sections, scan.shape_errors
    elif len(visible) == len(grid.values):
        sigma, errors = np.array(visible), np.zeros(len(visible))
    else:
        msg = f"the grid has {len(grid.values)} values, but {len(visible)} cross sections are given"
        raise InputError(msg)

    def on_grid(chunk: Chunk) -> dict[str, Any]:
        stored = np.asarray(chunk.branch(f"{name}_grid_logp")).reshape(-1, len(grid.values))
        return {"logp": np.where(stored == MISSING, np.nan, stored)}

    fits = f"{name}_status == {Status.GOOD:d} || {name}_status == {Status.NO_SOLUTION:d}"
    table = source.read({"weight": weight or "1"}, fits, function=on_grid).columns
    result = likelihood_scan(
        grid.values, table["logp"].T, sigma, cross_section_errors=errors, weights=table["weight"]
    )
    section = likelihood_section(result, name, grid.parameter, sigma, config)
    write_report(folder, "Matrix-element likelihood", [section], report or ReportOptions())
    figures = {
        key: None if isinstance(value, float) and np.isnan(value) else np.asarray(value).tolist()
        for key, value in vars(result).items()
        if key != "curve"
    }
    more = {"parameter": grid.parameter, "cross_sections": sigma.tolist()}
    write_summary(folder, more | figures, provenance)
    return grid.parameter, result


def _transfer_of(config: Mapping[str, Any], source: Source) -> Transfer:
    if stored := config["transfer"]:
        return FittedTransfer.from_json(stored["json"])
    transfer = load_transfer(config["settings"]["transfer"])
    if not transfer.is_normalised:
        msg = (
            f"{source} was weighed with {transfer.name}, which is not normalised in the measured "
            f"energy and would bias the result; run again with "
            f"--transfer normalised-{transfer.name}"
        )
        raise InputError(msg)
    return transfer


def _visible(
    name: str, config: Mapping[str, Any], transfer: Transfer, separation: float, quiet: bool
) -> CrossSectionScan:
    """After the run's own cuts; refuses a run whose cuts a cross section cannot follow."""
    stored, events = config["hypotheses"][name], config["events"]
    hypothesis = Hypothesis.parse(stored["definition"], **stored["set"])
    limits: dict[str, Any] = {key: float(value) for key, value in events["cuts"].items()}
    cuts = Cuts(**limits)
    topologies = [Topology(process) for process in hypothesis.processes]
    jets = max(len(topology.jets) for topology in topologies)
    problem = None
    if events["cut"]:
        problem = f"cannot follow the run's --cut {events['cut']!r}: run again without it"
    elif (jets and not cuts.jet_pt_min) or (topologies[0].exact and not cuts.lepton_pt_min):
        problem = (
            "must have the events' cuts, and the generator's are unknown: run again with "
            "--jet-pt-min, --jet-eta-max, --lepton-pt-min and --lepton-eta-max well inside them"
        )
    elif events["min_jets"] < jets:
        problem = f"counts events without a lost jet: run again with --min-jets {jets}"
    if problem:
        msg = f"the visible cross section {problem}, or give your own with --cross-sections"
        raise InputError(msg)
    cuts = dataclasses.replace(
        cuts, jet_separation=separation, overlap=max(cuts.overlap, separation)
    )
    options = {key: config["settings"][key] for key in _BEAM_SETTINGS} | {"transfer": transfer}
    return _summed(hypothesis, Grid(**config["grid"]), cuts, options, quiet)
