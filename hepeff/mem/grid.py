"""Weights and cross sections at several values of a parameter, such as the top mass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.mem.cross_section import (
    CrossSectionScan,
    Cuts,
    cross_section_scan,
    visible_cross_section,
)
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.settings import Settings
from hepeff.mem.weights import Columns, weigh


@dataclass(frozen=True, init=False)
class Grid:
    """One parameter, by its name in `Process`, and its values in rising order."""

    parameter: str
    values: tuple[float, ...]

    def __init__(self, parameter: str, values: Sequence[float]) -> None:
        if not len(values):
            msg = f"the grid of {parameter} has no values"
            raise InputError(msg)
        object.__setattr__(self, "parameter", parameter.lower())
        object.__setattr__(self, "values", tuple(sorted(set(map(float, values)))))

    def points(self, hypothesis: Hypothesis) -> list[Hypothesis]:
        """The hypothesis at each value."""
        return [hypothesis.with_parameters({self.parameter: value}) for value in self.values]


class GridWeigher:
    """Weighs events at every point of a grid. Building the hypotheses is slow, so it keeps them."""

    def __init__(self, hypotheses: Sequence[Hypothesis], grid: Grid) -> None:
        self._grid, self._names = grid, [each.name for each in hypotheses]
        self._points = list(zip(*map(grid.points, hypotheses), strict=True))

    def __call__(self, events: ak.Array, settings: Settings | None = None) -> Columns:
        results = [weigh(events, point, settings) for point in self._points]
        columns = {f"grid_{self._grid.parameter}": np.tile(self._grid.values, (len(events), 1))}
        for name in self._names:
            for kind in ("logp", "logp_err"):
                values = [result[f"{name}_{kind}"] for result in results]
                columns[f"{name}_grid_{kind}"] = np.column_stack(values)
        return columns


def weigh_grid(
    events: ak.Array,
    hypotheses: Hypothesis | str | Sequence[Hypothesis | str],
    grid: Grid,
    settings: Settings | None = None,
) -> Columns:
    """The branches ``grid_KEY``, ``H_grid_logp`` and ``H_grid_logp_err``, each (events, values).

    The arguments are those of `weigh`. Where an event has no weight, its ``logp`` is -999.
    """
    listed = [hypotheses] if isinstance(hypotheses, Hypothesis | str) else hypotheses
    parsed = [Hypothesis.parse(each) if isinstance(each, str) else each for each in listed]
    return GridWeigher(parsed, grid)(events, settings)


def hypothesis_cross_sections(
    hypothesis: Hypothesis, grid: Grid | None = None, cuts: Cuts | None = None, **options: Any
) -> CrossSectionScan:
    """The visible cross section in pb, summed over the processes: one, or one for each value.

    `options` are those of `visible_cross_section`.
    """
    scans = []
    for i, process in enumerate(hypothesis.processes):
        # Each process has its own random numbers, so that the covariances add.
        own = options | {"seed": options.get("seed", 0) + i}
        if grid:
            scans.append(cross_section_scan(process, grid.parameter, grid.values, cuts, **own))
        else:
            one = visible_cross_section(process, cuts, **own)
            scans.append(CrossSectionScan(np.zeros(1), np.r_[one.value], np.c_[one.error**2]))
    return CrossSectionScan(
        scans[0].values,
        np.sum([scan.cross_sections for scan in scans], axis=0),
        np.sum([scan.covariance for scan in scans], axis=0),
    )
