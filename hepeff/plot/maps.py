"""Maps of an efficiency in two variables."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from hepeff.plot import panels
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.efficiency import quantity
from hepeff.plot.labels import Labels, axis_of
from hepeff.plot.smoothing import Cells, Projection, cells_of_map, project

if TYPE_CHECKING:
    from hepeff.eff import Closure
    from hepeff.eff.export import EfficiencyMap

# All pairs of six variables.
MOST_MAPS = 15
# Pairs are ranked on a grid so coarse that the ranking costs next to nothing.
_CELLS_FOR_RANKING = 8


def pair_maps(closure: Closure, labels: Labels | None = None) -> list[Projection]:
    """The model in each pair of its variables, with the pair that explains most of it first.

    Beyond six variables, only the fifteen first pairs are returned.
    """
    logs = {name for name, label in (labels or {}).items() if axis_of(name, label).log_x}

    def ranked(pairs: Sequence[tuple[str, ...]], count: int) -> list[Projection]:
        cells = {
            c.variable: Cells.across(c, count, log=c.variable in logs) for c in closure.projections
        }
        maps = (project(closure.examples, [cells[name] for name in pair]) for pair in pairs)
        return sorted(maps, key=lambda each: -each.variance)

    pairs: list[tuple[str, ...]] = list(combinations((c.variable for c in closure.projections), 2))
    if len(pairs) > MOST_MAPS:
        coarse = ranked(pairs, _CELLS_FOR_RANKING)[:MOST_MAPS]
        pairs = [tuple(cells.variable for cells in each.cells) for each in coarse]
    return ranked(pairs, cells_of_map(closure.examples))


def plot_maps(
    maps: Sequence[Projection],
    axes: Sequence[Axes],
    *,
    relative: bool = False,
    labels: Labels | None = None,
) -> None:
    """Draw each of the `pair_maps` on its axes, with one scale of colours for all."""
    values = np.concatenate([each.eff[np.isfinite(each.eff)] for each in maps])
    scale = Normalize(values.min(), values.max()) if len(values) else Normalize(0, 1)
    for each, ax in zip(maps, axes, strict=True):
        edges = [panels.drawn_edges(cells.edges, cells.levels) for cells in each.cells]
        mesh = ax.pcolormesh(*edges, each.eff.T, cmap="viridis", norm=scale, rasterized=True)
        for which, cells in zip("xy", each.cells, strict=True):
            axis = axis_of(cells.variable, (labels or {}).get(cells.variable))
            panels.set_axis(ax, axis, cells.edges, cells.levels, which=which)
    rows = len({ax.get_position().y0 for ax in axes})
    label = quantity(relative=relative)
    axes[0].figure.colorbar(mesh, ax=list(axes), label=label, aspect=20 * rows, pad=0.02)


def plot_map(
    binned: EfficiencyMap, *, ax: Axes | None = None, labels: Labels | None = None
) -> Axes:
    """An `efficiency_map` in two variables; bins without events stay white."""
    ax = axes_or_new(ax)
    cells = tuple(Cells(axis.name, axis.edges, None) for axis in binned.eff.axes)
    values = np.where(binned.total.values() > 0, binned.eff.values(), np.nan)
    drawn = Projection(cells, values, None, 0.0)
    plot_maps([drawn], [ax], relative=not binned.absolute, labels=labels)
    return ax
