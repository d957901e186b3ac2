"""`hepeff mem run`: a friend tree of matrix-element weights."""

import dataclasses
import re
from collections.abc import Sequence

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff import mem
from hepeff.commands.mem.options import Run
from hepeff.commands.mem.physics import Setup
from hepeff.commands.mem.variations import Variations
from hepeff.commands.results import conclude
from hepeff.commands.shared import FriendTree
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.mem.couplings import expansions
from hepeff.mem.grid import grid_points
from hepeff.mem.kinematic import fitters
from hepeff.mem.weights import Columns, check_names, prepare
from hepeff.ntuple import Chunk, Provenance

TREE = "mem"

_WEIGHINGS_IN_CHUNK = 200
# What a variation costs, and a weight with nothing to integrate, in ordinary weighings.
_VARIATION_COST, _DIRECT_COST = 0.1, 0.002


@dataclasses.dataclass(frozen=True)
class _Task:
    setup: Setup
    variations: Variations
    grids: Sequence[mem.Grid]
    couplings: Sequence[str]
    event_variables: bool
    assignments: int
    free_masses: Sequence[str]

    def __call__(self, chunk: Chunk) -> Columns:
        setup = self.setup
        (events, passes), *scaled = setup.reader.read(chunk)
        variations = self.variations.of(chunk, events, scaled)
        columns = mem.weigh(
            events, setup.hypotheses, setup.settings, variations=variations, selected=passes
        )
        if self.assignments:
            columns |= mem.fit_kinematics(
                events,
                setup.hypotheses,
                setup.settings,
                best=self.assignments,
                free=self.free_masses,
                variations={name: each for name, each in variations.items() if each.detailed},
                selected=passes,
            )
        seen = {f"{name}_": each.events for name, each in variations.items()} | {"": events}
        for prefix, own in seen.items():
            jets = (events if own is None else own).jets
            pattern = re.compile(rf"{prefix}({'|'.join(setup.names)})_([bj]\d+|kin_\w+)_jet")
            for name in filter(pattern.fullmatch, columns):
                columns[name] = _input_positions(columns[name], jets)
        for prefix, own in seen.items() if self.event_variables else ():
            variables = mem.event_variables(events if own is None else own)
            columns |= {prefix + name: values for name, values in variables.items()}
        if self.grids:
            columns |= mem.weigh_grid(
                events, setup.hypotheses, self.grids, setup.settings, selected=passes
            )
        if self.couplings:
            columns |= mem.weigh_couplings(
                events, setup.hypotheses, self.couplings, setup.settings, selected=passes
            )
        return columns


def _input_positions(selected: NDArray[np.int32], jets: ak.Array) -> NDArray[np.int32]:
    """Positions among the selected jets as positions in the input; negative ones stay."""
    if "index" not in jets.fields:
        return selected
    counts = ak.to_numpy(ak.num(jets))
    positions = np.append(ak.to_numpy(ak.flatten(jets["index"])), -1).astype(np.int32)
    places = np.where(selected < 0, -1, (np.cumsum(counts) - counts + selected.T).T)
    return np.where(selected < 0, selected, positions[places])


def run(options: Run) -> JobResult | None:
    """Write the tree `mem`, row for row with the input. There is no result after a dry run."""
    source, grids = (
        options.open(layout=options.layout),
        [mem.Grid(*x) for x in options.grid.items()],
    )
    setup = Setup(source, options, variations=list(options.jet_variation.values()))
    variations = Variations(options, setup, source)
    check_names(setup.names, variations.names)
    grid = grids[0] if len(grids) == 1 else grids or None
    config = setup.record() | variations.record() | {"grid": grid}
    repeats = (
        1 + _VARIATION_COST * len(variations.names) + (len(grid_points(grids)) if grids else 0)
    )
    expanded = expansions(setup.hypotheses, options.couplings) if options.couplings else {}
    repeats += max((len(each.nodes) for each in expanded.values()), default=0)
    if expanded:
        config["couplings"] = {
            each.name: expansion.record() for each, expansion in expanded.items()
        }
    if options.event_variables:
        config["event_variables"] = True
    prepared = prepare(setup.hypotheses, setup.settings)
    assignments = options.kinematic_fit or int(bool(options.free_mass))
    fitted: list[str] = []
    if assignments:
        config["kinematic_fit"] = {"best": assignments, "free": list(options.free_mass)}
        fitted = list(fitters(setup.hypotheses, prepared, assignments, options.free_mass))
    weighings = repeats * setup.reader.passing_share
    if all(weigher.is_direct for weigher in prepared.values()):
        weighings *= _DIRECT_COST
    result = run_job(
        _Task(
            setup,
            variations,
            grids,
            options.couplings,
            options.event_variables,
            assignments,
            options.free_mass,
        ),
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("mem run", config, files=[*setup.files, *variations.files]),
        chunk_size=int(np.clip(_WEIGHINGS_IN_CHUNK / weighings, 20, 20_000)),
        smallest_chunk=10,
        expressions=[*setup.reader.expressions, *variations.expressions],
        plan="\n".join([*setup.summary(), mem.describe(setup.hypotheses, setup.settings)]),
    )
    if result:
        conclude(*setup.summary(), f"Wrote {result.entries:,} rows to {options.output}:{TREE}")
        for name in [*setup.names, *(f"{each}_kin" for each in fitted)]:
            _tally(name, result)
        for each, expansion in expanded.items():
            conclude(f"  {each.name}_poly has the terms {', '.join(expansion.terms.names)}")
    return result


def _tally(name: str, result: JobResult) -> None:
    counts = result.status_counts.get(f"{name}_status", {})
    words = [f"{count:,} {mem.Status(status).name} ({status})" for status, count in counts.items()]
    conclude(f"  {name}_status: {', '.join(words) or 'no events'}")
