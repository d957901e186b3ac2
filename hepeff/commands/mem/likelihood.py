"""`hepeff mem likelihood`: parameters or couplings from the stored weights of a run."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hepeff import mem
from hepeff.commands.description import OptionError
from hepeff.commands.mem import groups
from hepeff.commands.mem.result_options import Likelihood
from hepeff.commands.results import (
    REPORT,
    SUMMARY,
    Results,
    aligned,
    conclude,
    style_of,
    write_summary,
)
from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.measurement import normalised_transfer
from hepeff.mem.analysis.rates import check_same_objects
from hepeff.mem.analysis.stored import choose_hypotheses, common_record
from hepeff.mem.couplings import stored_terms
from hepeff.mem.grid import JET_SCALE
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Chunk, Provenance, Source
from hepeff.plot.likelihood import (
    LEVELS,
    fit_section,
    fit_table,
    fit_verdict,
    likelihood_section,
    likelihood_verdict,
)

_TITLE = "Matrix-element likelihood"
# An event with one of these does not belong to the sample. With any other it counts, if only as
# one that is left out.
_OTHER_EVENTS = mem.Status.WRONG_LEPTONS, mem.Status.TOO_FEW_JETS, mem.Status.NOT_SELECTED
# The cross section is integrated to this over √N, for N events. It is then worth 25 N events, and
# adds about a fifth of the statistical error.
_PRECISION_OF_ONE_EVENT, _COARSEST = 0.2, 0.02


def likelihood(options: Likelihood) -> mem.Measurement | mem.LikelihoodFit:
    source = options.open()
    simulation = options.simulation.open(options.units) if options.simulation.source else None
    provenance = Provenance(
        "mem likelihood", options.config(), {"input": source, "simulation": simulation}
    )
    run = _Run(options, source, simulation)
    results = Results(options, [SUMMARY], provenance)
    if options.ranges or not run.grids:
        fit, rates = _fit_couplings(run, options, simulation)
    elif len(run.grids) == len(run.names) == 1 and run.grids[0].parameter != JET_SCALE:
        return _measure_one(run, options, results, provenance)
    else:
        fit, rates = _fit_grid(run, options)
    section = fit_section(fit, " and ".join(fit.axes), run.config, _labels(options, [*fit.axes]))
    intervals = {
        name: {text: fit.intervals(name, level) for text, level in LEVELS.items()}
        for name in fit.axes
    }
    figures = {
        key: x for key, x in vars(fit).items() if key not in ("axes", "deviance", "experiments")
    }
    figures |= {"intervals": intervals, "cross_sections": {x.hypothesis: x.values for x in rates}}
    with results.writing(_TITLE, [section]) as place:
        write_summary(place, _plain(figures), provenance)
    verdict, table = fit_verdict(fit), aligned(fit_table(fit))
    conclude(verdict.headline, verdict.detail, "", table, f"Report: {options.output / REPORT}")
    return fit


class _Run:
    """What `mem run` has stored of the signal hypothesis, and of the background if one is named."""

    def __init__(self, options: Likelihood, source: Source, simulation: Source | None) -> None:
        sources = [source, simulation] if simulation else [source]
        # A simulation may need a further cut, such as one on what was generated.
        ignored = ["cut"] if simulation else []
        self._record = common_record(sources, ["events", "grid", "couplings"], ignored)
        self.config, self._prefix = self._record["config"], self._record.get("prefix", "")
        self._options, self.source = options, source
        self._typed = [options.hypothesis or "", *filter(None, [options.background])]
        self.names = [self._name_of(text) for text in self._typed]
        if len(set(self.names)) < len(self.names):
            msg = f"{self.names[0]} is the signal: name that with --hypothesis"
            raise OptionError(msg, "background")
        grids = self.config.get("grid") or []
        self.grids = [mem.Grid(**each) for each in (grids if isinstance(grids, list) else [grids])]
        if not (self.grids or self.config.get("couplings")):
            msg = (
                f"{source} has no grid and no polynomial; make one as in "
                "`mem run --grid mt=169:177:2` or `mem run --couplings ctGRe`"
            )
            raise InputError(msg)

    def _name_of(self, typed: str) -> str:
        asked = [self._prefix + typed.partition("=")[0].strip()] if typed else []
        name = choose_hypotheses(self.source, asked, 1)[0].removeprefix(self._prefix)
        if name not in self.config.get("hypotheses", [name]):
            msg = f"{name} is a variation, and those have no grid and no polynomial"
            raise InputError(msg)
        return name

    def read(self, source: Source, kinds: Sequence[str], weight: str | None) -> dict[str, Any]:
        """The branches H_KIND..., without the prefix, and "weight", of the events that count."""
        starts = tuple(f"{self._prefix}{name}_{kind}" for name in self.names for kind in kinds)
        wanted = [name for name in source.names if name.startswith(starts)]

        def branches(chunk: Chunk) -> dict[str, Any]:
            return {k.removeprefix(self._prefix): np.asarray(chunk.branch(k)) for k in wanted}

        status = f"{self._prefix}{self.names[0]}_status"
        cut = " && ".join(f"{status} != {code:d}" for code in _OTHER_EVENTS)
        table = source.read({"weight": weight or "1"}, cut, function=branches)
        if not len(table):
            msg = f"no event of {source} has been weighed: see {status}"
            raise InputError(msg)
        return table.columns

    @property
    def settings(self) -> mem.Settings:
        stored, fitted = self.config["settings"], self.config["transfer"]
        transfer = FittedTransfer.from_json(fitted["json"]) if fitted else stored["transfer"]
        # Files of format 1 from before other beams name none, and are of two protons.
        collisions = {k: v for k, v in stored.items() if k in groups.Collisions.model_fields}
        return mem.Settings(transfer=transfer, **collisions)

    @property
    def acceptance(self) -> mem.Acceptance:
        events = self.config["events"]
        if events["cut"]:
            msg = (
                f"the visible cross section cannot follow the run's --cut {events['cut']!r}: weigh "
                "again without it, or give your own with --cross-sections"
            )
            raise InputError(msg + " or --simulation" * bool(self._options.ranges))
        selection = mem.Selection(**{key: float(value) for key, value in events["cuts"].items()})
        counts = events["min_jets"], self._options.separation, events["min_btags"]
        return mem.Acceptance(selection, *counts, reconstructed=events.get("reconstructed", False))

    @property
    def hypotheses(self) -> list[mem.Hypothesis]:
        return list(map(self._hypothesis, self.names, self._typed))

    def _hypothesis(self, name: str, typed: str) -> mem.Hypothesis:
        """A file may come from anyone, so only the user's own words may load code."""
        stored = self.config["hypotheses"][name]
        is_typed = typed.split() == stored["definition"].split()
        weighed = f"the events were weighed with {stored['definition']!r}"
        if "=" in typed and not is_typed:
            msg = f"{weighed}: give that, or just its name"
            raise InputError(msg)
        try:
            hypothesis = mem.Hypothesis.parse(stored["definition"], stored["set"], plugins=is_typed)
        except InputError as error:
            if is_typed:
                raise
            msg = (
                f"{weighed}, which names a plug-in or a model that is not there. A plug-in runs "
                "only if you give all that as the hypothesis; or give your own --cross-sections"
            )
            raise InputError(msg) from error
        files = [path for process in hypothesis.processes for path in process.files]
        known = {file["identity"] for file in self._record["files"]}
        for file in Provenance("", files=files).record()["files"]:
            if file["identity"] not in known:
                msg = f"{file['path']} has changed since the events were weighed; weigh them again"
                raise InputError(msg)
        return hypothesis

    def rates(
        self, compute: Callable[..., mem.Rates], over: Sequence[Any], events: int
    ) -> list[mem.Rates]:
        """The user's own, or what `compute` gives for each hypothesis `over` its parameters."""
        options = self._options
        if options.cross_sections:
            normalised_transfer(self.settings)
            given = options.cross_sections, options.background_cross_sections
            return list(map(mem.Rates, self.names, given))
        acceptance, hypotheses = self.acceptance, self.hypotheses
        check_same_objects(hypotheses)
        precision = min(_PRECISION_OF_ONE_EVENT / math.sqrt(events), _COARSEST)
        pairs = zip(hypotheses, over, strict=True)
        return [compute(*each, self.settings, acceptance, precision) for each in pairs]


def _mixture(options: Likelihood, rates: list[mem.Rates], table: Mapping[str, Any]) -> Any:
    background = rates[1] if len(rates) > 1 else None
    share = options.background_share
    return {"background": background, "background_share": share, "weights": table["weight"]}


def _fit_couplings(
    run: _Run, options: Likelihood, simulation: Source | None
) -> tuple[mem.LikelihoodFit, list[mem.Rates]]:
    table, name = run.read(run.source, ["poly", "power_", "logp"], options.weight), run.names[0]
    if (terms := stored_terms(table, name)) is None:
        msg = (
            f"{run.source} has no polynomial for {name}: choose another with --hypothesis, or "
            "weigh again with --couplings"
        )
        raise InputError(msg)
    if not options.ranges:
        msg = f"say what to fit, as in --range {terms.couplings[0]}=-2:2"
        raise OptionError(msg, "range")
    stored = [run.config["couplings"].get(each, {"nominal": {}})["nominal"] for each in run.names]
    nominal = stored[-1] | stored[0]
    if simulation:
        simulated = run.read(simulation, ["poly"], options.simulation.weight)
        rates = [mem.simulated_rates(simulated, name, simulated["weight"])]
    else:
        rates = run.rates(mem.coupling_rates, list(map(list, stored)), len(table["weight"]))
    named = {key.lower() for key in (*options.ranges, *options.set)}
    couplings = {key: x for key, x in nominal.items() if key.lower() not in named} | options.set
    mixture = _mixture(options, rates, table)
    return mem.fit_couplings(table, rates[0], options.ranges, couplings, **mixture), rates


def _fit_grid(run: _Run, options: Likelihood) -> tuple[mem.LikelihoodFit, list[mem.Rates]]:
    table = run.read(run.source, ["grid_logp"], options.weight)
    rates = run.rates(mem.grid_rates, [run.grids] * len(run.names), len(table["weight"]))
    return mem.fit_grid(table, rates[0], run.grids, **_mixture(options, rates, table)), rates


def _measure_one(
    run: _Run, options: Likelihood, results: Results, provenance: Provenance
) -> mem.Measurement:
    """One parameter of the process, without a background."""
    (name,), (grid,) = run.names, run.grids
    table = run.read(run.source, ["grid_logp"], options.weight)
    normalisation: dict[str, Any] = {"cross_sections": options.cross_sections}
    if not options.cross_sections:
        normalisation = {"acceptance": run.acceptance, "hypothesis": run.hypotheses[0]}
    logp = table[f"{name}_grid_logp"].reshape(-1, len(grid.values))
    measured = mem.measure(logp, grid, run.settings, weights=table["weight"], **normalisation)
    found, sigma = measured
    figures = {key: x for key, x in vars(found).items() if key != "curve"}
    figures |= {"parameter": grid.parameter, "cross_sections": sigma}
    label = _labels(options, [grid.parameter]).get(grid.parameter)
    section = likelihood_section(found, name, grid.parameter, sigma, run.config, label)
    with results.writing(_TITLE, [section]) as place:
        write_summary(place, _plain(figures), provenance)
    verdict = likelihood_verdict(found, grid.parameter)
    conclude(verdict.headline, verdict.detail, f"Report: {options.output / REPORT}")
    return measured


def _labels(options: Likelihood, parameters: Sequence[str]) -> dict[str, str]:
    spelt = {name.lower(): name for name in parameters}
    for name in (name for name in options.axis if name.lower() not in spelt):
        msg = f"{name!r} is not fitted{suggest(name, parameters)}"
        raise OptionError(msg, "axis")
    return {spelt[name.lower()]: style_of(options).text(x) for name, x in options.axis.items()}


def _plain(value: Any) -> Any:
    """For JSON, which has no NaN."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and math.isnan(value) else value
