"""The part of a report that shows the efficiency itself: curves, slices and maps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepeff.plot.efficiency import plot_projection, plot_slices
from hepeff.plot.labels import Labels
from hepeff.plot.maps import pair_maps, plot_maps
from hepeff.plot.report import Plot, Section
from hepeff.plot.smoothing import Cells, project

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison

# A figure of slices has up to so many panels. The table of regions lists all.
_MOST_SLICES = 24
_CELLS_FOR_RANKING = 10


def shape_sections(
    closure: Closure, others: Mapping[str, Closure], labels: Labels
) -> list[Section]:
    """`others` are the closures of the cross-checks, by their names in a legend."""

    def along(variable: str, figure: Figure) -> None:
        plot_projection(closure, variable, others=others, ax=figure.subplots(), labels=labels)

    curves: list[str | Plot] = [
        "The points are selected / original in bins. The curve is the model, averaged over the "
        "original events in the other variables, and the band is its uncertainty."
    ]
    slices: list[str | Plot] = []
    for n, comparison in enumerate(closure.projections, 1):
        variable = comparison.variable
        curves.append(Plot(f"efficiency_{n}", partial(along, variable)))
        if regions := _telling_slices(closure, comparison):
            draw = partial(plot_slices, closure, variable, regions, others=others, labels=labels)
            slices.append(_grid(f"slices_{n}", draw, len(regions), across=4, shared=True))
    sections = [Section("The efficiency in each variable", curves)]
    if slices:
        text = "Each variable is shown in those slices across which its efficiency changes most."
        sections.append(Section("The efficiency in slices", [text, *slices]))
    if maps := pair_maps(closure, labels):
        text = (
            "The model, averaged over the other variables, with the pair that explains most of it "
            "first. White areas have too few original events, or events that get no weight."
        )
        draw = partial(plot_maps, maps, relative=not closure.examples.is_absolute, labels=labels)
        plot = _grid("efficiency_map", draw, len(maps), across=3, shared=False)
        sections.append(Section("The efficiency in pairs of variables", [text, plot]))
    return sections


def _grid(
    name: str, draw: Callable[[list[Axes]], object], count: int, *, across: int, shared: bool
) -> Plot:
    """A figure of `count` panels. With `shared`, each row has one axis of efficiency."""
    rows = ceil(count / across)
    columns = ceil(count / rows)

    def fill(figure: Figure) -> None:
        axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        draw(axes)
        for place, ax in enumerate(axes):
            if shared and place % columns:
                ax.set_ylabel("")
                ax.tick_params(labelleft=False)

    return Plot(name, fill, "", (0.2 + (0.72 if shared else 0.85) * columns, 0.15 + 0.8 * rows))


def _telling_slices(closure: Closure, whole: Comparison) -> list[str]:
    """Of the sets of regions that cut the same variables, the one in which ε differs most."""
    families: dict[frozenset[str], list[Comparison]] = {}
    for comparison in closure.regions:
        if comparison.variable == whole.variable:
            cut = frozenset(comparison.ranges) - {whole.variable}
            families.setdefault(cut, []).append(comparison)
    families.pop(frozenset(), None)  # Slices of the variable itself are parts of its curve.
    cells = [Cells.across(whole, _CELLS_FOR_RANKING)]

    def change(family: list[Comparison]) -> float:
        """How much the shapes differ, apart from their heights."""
        curves = [project(closure.examples, cells, each.ranges).eff for each in family]
        known = np.ma.masked_invalid(curves)
        shapes = known / known.mean(axis=1, keepdims=True)
        return float(np.ma.filled(shapes.var(axis=0).mean(), 0.0))

    chosen = max(families.values(), key=change, default=[])
    return [comparison.region for comparison in chosen[:_MOST_SLICES]]
