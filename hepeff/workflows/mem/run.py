"""`hepeff mem run`: a friend tree of matrix-element weights."""

import re
from collections.abc import Mapping, Sequence

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.mem.description import describe
from hepeff.mem.events.options import EventOptions
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.status import Status
from hepeff.mem.weights import Columns, weigh
from hepeff.ntuple import Chunk, Provenance, Source
from hepeff.workflows.mem.request import Grid, Physics, Setup, with_parameters

TREE = "mem"

# What is written for each variation of the jet energies.
_VARIED = ("logw", "logp", "logp_err", "status")
_WEIGHINGS_IN_CHUNK = 200


class _Task:
    def __init__(self, setup: Setup, variations: Sequence[str], grid: Grid | None) -> None:
        self._setup, self._variations, self._grid = setup, variations, grid
        points = [{grid.parameter: value} for value in grid.values] if grid else []
        self._points = [[with_parameters(each, at) for each in setup.hypotheses] for at in points]

    def __call__(self, chunk: Chunk) -> Columns:
        (events, passes), *varied = self._setup.reader.read(chunk)
        hypotheses = self._setup.hypotheses
        columns = self._weigh(events, passes, hypotheses)
        if self._grid:
            points = [self._weigh(events, passes, point) for point in self._points]
            columns[f"grid_{self._grid.parameter}"] = np.tile(self._grid.values, (len(chunk), 1))
            for each in hypotheses:
                for kind in ("logp", "logp_err"):
                    values = [point[f"{each.name}_{kind}"] for point in points]
                    columns[f"{each.name}_grid_{kind}"] = np.column_stack(values)
        kept = [f"{each.name}_{kind}" for each in hypotheses for kind in _VARIED] + ["llr", "chi"]
        for name, (events, passes) in zip(self._variations, varied, strict=True):
            result = self._weigh(events, passes, hypotheses)
            columns |= {f"{name}_{branch}": result[branch] for branch in kept if branch in result}
        return columns

    def _weigh(self, events: ak.Array, passes: Flags, hypotheses: Sequence[Hypothesis]) -> Columns:
        # An event without objects goes first: it gives the row of all that fail the cuts.
        rows = np.flatnonzero(passes)
        chosen = events[np.r_[0, rows] if len(events) else rows]
        is_real = np.arange(len(chosen)) > 0
        for name in set(chosen.fields) - {"met"}:
            keep = ak.broadcast_arrays(is_real, chosen[name].px)[0]
            chosen = ak.with_field(chosen, chosen[name][keep], name)
        result = weigh(chosen, hypotheses, self._setup.settings)
        columns = {name: values[np.cumsum(passes) * passes] for name, values in result.items()}
        for each in hypotheses:
            columns[f"{each.name}_status"][~passes] = Status.NOT_SELECTED
            for name in filter(re.compile(rf"{each.name}_[bj]\d+_jet").fullmatch, columns):
                columns[name] = _input_positions(columns[name], events.jets)
        return columns


def _input_positions(selected: NDArray[np.int32], jets: ak.Array) -> NDArray[np.int32]:
    """Positions among the selected jets as positions in the input; −1 stays."""
    if "index" not in jets.fields:
        return selected
    counts = ak.to_numpy(ak.num(jets))
    positions = np.append(ak.to_numpy(ak.flatten(jets["index"])), -1).astype(np.int32)
    return positions[np.where(selected < 0, -1, np.cumsum(counts) - counts + selected)]


def run_files(
    source: Source,
    physics: Physics,
    job: JobOptions,
    *,
    events: EventOptions | None = None,
    variations: Mapping[str, str] | None = None,
    grid: Grid | None = None,
) -> str | None:
    """Write the tree `mem`, row for row with `source`. Returns a summary, or None after a dry run.

    `variations` maps a prefix for branch names to the factor on each jet's four-momentum.
    """
    variations = dict(variations or {})
    setup = Setup(source, physics, events or EventOptions(), list(variations.values()))
    _check_names([each.name for each in setup.hypotheses], variations)
    plan = f"{setup.summary()}\n{describe(setup.hypotheses, setup.settings)}"
    config = setup.record() | {"jet_variations": variations, "grid": grid}
    repeats = 1 + len(variations) + (len(grid.values) if grid else 0)
    weighings = repeats * setup.reader.passing_share
    result = run_job(
        _Task(setup, list(variations), grid),
        source,
        job,
        tree=TREE,
        provenance=Provenance("mem run", config, files=setup.files),
        chunk_size=int(np.clip(_WEIGHINGS_IN_CHUNK / weighings, 20, 20_000)),
        smallest_chunk=10,
        expressions=setup.reader.expressions,
        plan=plan,
    )
    return "\n".join([setup.summary(), *_tally(result, setup, job)]) if result else None


def _check_names(hypotheses: Sequence[str], variations: Mapping[str, str]) -> None:
    for name in variations:
        if not re.fullmatch(r"[A-Za-z]\w{0,63}", name, flags=re.ASCII):
            msg = f"the jet variation {name!r} starts branch names: use letters, digits and _"
            raise InputError(msg)
    prefixes = [*hypotheses, *(f"{name}_{each}" for name in variations for each in hypotheses)]
    if len(set(prefixes)) < len(prefixes):
        msg = f"two of the prefixes {', '.join(prefixes)} are the same: rename one, as in NAME=tth"
        raise InputError(msg)


def _tally(result: JobResult, setup: Setup, job: JobOptions) -> list[str]:
    lines = [f"Wrote {result.entries:,} rows to {job.output}:{TREE}"]
    for each in setup.hypotheses:
        counts = result.status_counts.get(f"{each.name}_status", {})
        words = [f"{count:,} {Status(status).name} ({status})" for status, count in counts.items()]
        lines.append(f"  {each.name}_status: {', '.join(words) or 'no events'}")
        if short := _short_of_precision(each.name, setup, job):
            lines.append(
                f"    {short:,} reached the limit of points first: see {each.name}_logp_err"
            )
    return lines


def _short_of_precision(hypothesis: str, setup: Setup, job: JobOptions) -> int:
    if setup.settings.method != "integrate":
        return 0
    cut = f"{hypothesis}_logp_err > {setup.settings.target_precision!r}"
    return sum(int(chunk.passes(cut).sum()) for chunk in Source({str(job.output): TREE}).chunks())
