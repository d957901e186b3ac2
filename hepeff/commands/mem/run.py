"""`hepeff mem run`: a friend tree of matrix-element weights."""

import functools
import re
from collections.abc import Callable, Iterable

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff import mem
from hepeff._arrays import Flags
from hepeff.commands.mem.options import Run
from hepeff.commands.mem.physics import Setup, grid_of
from hepeff.commands.results import conclude
from hepeff.commands.shared import FriendTree
from hepeff.errors import InputError
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.mem.grid import GridWeigher
from hepeff.mem.weights import Columns
from hepeff.ntuple import Chunk, Provenance, Source

TREE = "mem"

# What is written for each variation of the jet energies.
_VARIED = ("logw", "logp", "logp_err", "status")
_WEIGHINGS_IN_CHUNK = 200


class _Task:
    def __init__(self, setup: Setup, variations: Iterable[str], grid: mem.Grid | None) -> None:
        self._setup, self._variations = setup, list(variations)
        self._on_grid = GridWeigher(setup.hypotheses, grid) if grid else None

    def __call__(self, chunk: Chunk) -> Columns:
        (events, passes), *varied = self._setup.reader.read(chunk)
        columns = self._weigh(events, passes)
        if self._on_grid:
            weigh = functools.partial(self._on_grid, settings=self._setup.settings)
            columns |= _for_passing(weigh, events, passes)
        kept = [f"{name}_{kind}" for name in self._setup.names for kind in _VARIED] + ["llr", "chi"]
        for name, (events, passes) in zip(self._variations, varied, strict=True):
            result = self._weigh(events, passes)
            columns |= {f"{name}_{branch}": result[branch] for branch in kept if branch in result}
        return columns

    def _weigh(self, events: ak.Array, passes: Flags) -> Columns:
        setup = self._setup
        weigh = functools.partial(mem.weigh, hypotheses=setup.hypotheses, settings=setup.settings)
        columns = _for_passing(weigh, events, passes)
        for each in setup.names:
            columns[f"{each}_status"][~passes] = mem.Status.NOT_SELECTED
            for name in filter(re.compile(rf"{each}_[bj]\d+_jet").fullmatch, columns):
                columns[name] = _input_positions(columns[name], events.jets)
        return columns


def _for_passing(weigh: Callable[[ak.Array], Columns], events: ak.Array, passes: Flags) -> Columns:
    """Weigh the events that pass. One without objects goes first, and gives the others' row."""
    rows = np.flatnonzero(passes)
    chosen = events[np.r_[0, rows] if len(events) else rows]
    is_real = np.arange(len(chosen)) > 0
    for name in set(chosen.fields) - {"met"}:
        keep = ak.broadcast_arrays(is_real, chosen[name].px)[0]
        chosen = ak.with_field(chosen, chosen[name][keep], name)
    return {name: values[np.cumsum(passes) * passes] for name, values in weigh(chosen).items()}


def _input_positions(selected: NDArray[np.int32], jets: ak.Array) -> NDArray[np.int32]:
    """Positions among the selected jets as positions in the input; −1 stays."""
    if "index" not in jets.fields:
        return selected
    counts = ak.to_numpy(ak.num(jets))
    positions = np.append(ak.to_numpy(ak.flatten(jets["index"])), -1).astype(np.int32)
    return positions[np.where(selected < 0, -1, np.cumsum(counts) - counts + selected)]


def run(options: Run) -> JobResult | None:
    """Write the tree `mem`, row for row with the input. There is no result after a dry run."""
    source, grid = options.open(layout=options.layout), grid_of(options)
    variations = options.jet_variation
    setup = Setup(source, options, variations=list(variations.values()))
    _check_names(setup.names, variations)
    config = setup.record() | {"jet_variations": variations, "grid": grid}
    repeats = 1 + len(variations) + (len(grid.values) if grid else 0)
    weighings = repeats * setup.reader.passing_share
    result = run_job(
        _Task(setup, variations, grid),
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("mem run", config, files=setup.files),
        chunk_size=int(np.clip(_WEIGHINGS_IN_CHUNK / weighings, 20, 20_000)),
        smallest_chunk=10,
        expressions=setup.reader.expressions,
        plan="\n".join([*setup.summary(), mem.describe(setup.hypotheses, setup.settings)]),
    )
    if result:
        conclude(*setup.summary(), f"Wrote {result.entries:,} rows to {options.output}:{TREE}")
        for name in setup.names:
            _tally(name, result, setup, options)
    return result


def _check_names(hypotheses: list[str], variations: dict[str, str]) -> None:
    for name in variations:
        if not re.fullmatch(r"[A-Za-z]\w{0,63}", name, flags=re.ASCII):
            msg = f"the jet variation {name!r} starts branch names: use letters, digits and _"
            raise InputError(msg)
    prefixes = [*hypotheses, *(f"{name}_{each}" for name in variations for each in hypotheses)]
    if len(set(prefixes)) < len(prefixes):
        msg = f"two of the prefixes {', '.join(prefixes)} are the same: rename one, as in NAME=tth"
        raise InputError(msg)


def _tally(name: str, result: JobResult, setup: Setup, options: Run) -> None:
    counts = result.status_counts.get(f"{name}_status", {})
    words = [f"{count:,} {mem.Status(status).name} ({status})" for status, count in counts.items()]
    conclude(f"  {name}_status: {', '.join(words) or 'no events'}")
    if options.precision or options.method == "integrate":
        errors = f"{options.prefix}{name}_logp_err"
        cut = f"{errors} > {setup.settings.target_precision!r}"
        chunks = Source({str(options.output): TREE}).chunks()
        if short := sum(int(chunk.passes(cut).sum()) for chunk in chunks):
            conclude(f"    {short:,} reached the limit of points first: see {errors}")
