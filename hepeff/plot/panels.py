"""The pieces that plots of binned comparisons share: axes, points, and the ratio over its pull."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from hepeff._arrays import Floats
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.labels import Axis
from hepeff.plot.style import BLUE

if TYPE_CHECKING:
    from hepeff.eff import Comparison

GREY = "#c9cdd4"
# For cross-checks, in this order.
OTHERS = ("#e76300", "#23824a", "#964a8b", "#222222")
# A variable with up to so many values gets a labelled place for each.
_MOST_LABELLED = 12


def is_labelled(levels: Floats | None) -> bool:
    return levels is not None and len(levels) <= _MOST_LABELLED


def drawn_edges(edges: Floats, levels: Floats | None) -> Floats:
    """Where bins are drawn: those of a category side by side, whatever its values are."""
    return np.arange(len(edges), dtype=np.float64) - 0.5 if is_labelled(levels) else edges


def centres(edges: Floats, axis: Axis) -> Floats:
    """The middle of each bin, as the axis shows it."""
    is_log = axis.log_x and edges[0] > 0
    return np.sqrt(edges[1:] * edges[:-1]) if is_log else (edges[1:] + edges[:-1]) / 2


def set_axis(
    ax: Axes, axis: Axis, edges: Floats, levels: Floats | None = None, *, which: str = "x"
) -> None:
    """Give the x or y axis the label, the range, the scale and the ticks of a variable."""
    line, edges = getattr(ax, f"{which}axis"), drawn_edges(edges, levels)
    if levels is not None and is_labelled(levels):
        names = [axis.name_of(level) for level in levels]
        is_crowded = which == "x" and len(names) * max(map(len, names)) > 40
        tilt = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        line.set_ticks(range(len(levels)), names, **tilt)
        line.set_ticks([], minor=True)
    elif axis.log_x and edges[0] > 0:
        ax.set(**{f"{which}scale": "log"})
        plain_log_ticks(line, edges[0], edges[-1])
    ax.set(**{f"{which}lim": edges[[0, -1]], f"{which}label": axis.label})


def plain_log_ticks(line: Any, low: float, high: float) -> None:
    """Number a logarithmic axis 1, 2, 5, 10 if it is short, and not in powers of ten."""
    if high < 300 * low:
        ticks = LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5)
        line.set_major_locator(ticks)
        line.set_major_formatter(StrMethodFormatter("{x:g}"))
    line.set_minor_formatter(NullFormatter())


def contents(histogram: Any) -> tuple[Floats, Floats]:
    """The values of a histogram, and their errors."""
    return histogram.values(), np.sqrt(histogram.variances())


def over(numerator: Floats, denominator: Floats) -> Floats:
    """Their ratio, and NaN where the denominator is not positive."""
    return np.divide(numerator, denominator, np.full(len(numerator), np.nan), where=denominator > 0)


def points(ax: Axes, x: Floats, y: Floats, error: Floats, colour: str, **more: Any) -> None:
    ax.errorbar(x, y, np.abs(error), fmt="o", markersize=5, color=colour, linewidth=1.5, **more)


def three_panels(ax: Axes | Sequence[Axes] | None) -> tuple[Axes, Axes, Axes]:
    """Split one subplot into those for distributions, ratio and pull, unless three are given."""
    if not isinstance(ax, Axes | None):
        main, ratio, pull = ax
        return main, ratio, pull
    main = axes_or_new(ax)
    place = main.get_subplotspec()
    if place is None:
        msg = "ax must be a subplot, or three axes"
        raise ValueError(msg)
    grid = place.subgridspec(3, 1, height_ratios=(3.2, 1.4, 1), hspace=0)
    main.set_subplotspec(grid[0])
    ratio, pull = (main.figure.add_subplot(grid[row], sharex=main) for row in (1, 2))
    for upper in (main, ratio):
        upper.tick_params(labelbottom=False)
    return main, ratio, pull


def bin_widths(comparison: Comparison, axis: Axis) -> Floats:
    """Relative to the narrowest bin, as the axis shows them, for drawing a density."""
    edges = comparison.edges
    if comparison.levels is not None:
        return np.ones(len(edges) - 1)
    widths = np.diff(np.log(edges) if axis.log_x and edges[0] > 0 else edges)
    return widths / widths.min()


def finish_comparison(
    panels: tuple[Axes, Axes, Axes],
    comparison: Comparison,
    axis: Axis,
    *,
    heights: Floats,
    before: Floats,
    legend_rows: int,
    ratio_label: str = "Ratio",
) -> None:
    """Draw the ratio and the pulls, and set the axes of all three panels.

    The ratio's points are 1 + difference / original, and its bars error / original, with the very
    difference and error of which the pull is made. So a point that is two bars from 1 has a pull of
    about 2. A bin with too few events for a pull gets an open marker. `heights` are all that the
    upper panel shows, and `before` is the ratio without any correction.
    """
    main, ratio, pull = panels
    edges, original = drawn_edges(comparison.edges, comparison.levels), comparison.original.values()
    x, pulls = centres(edges, axis), comparison.pulls.values()
    value, error = 1 + over(comparison.difference, original), over(comparison.error, original)
    is_tested = contents(comparison.pulls)[1] > 0
    for shown, face in ((is_tested, BLUE), (~is_tested, "white")):
        points(ratio, x[shown], value[shown], error[shown], BLUE, markerfacecolor=face)
    ratio.axhline(1, color="black", linewidth=0.8)
    # Nearly empty bins must not set the scale, unless they are what is wrong.
    is_precise = error < max(0.15, 2 * np.nanmedian(np.append(error, 0)))
    # Nor may a large distortion before the correction make the error bars too small to see.
    limit = max(0.25, 8 * np.nanmedian(np.append(error, 0)))
    before = np.clip(before, 1 - limit, 1 + limit)
    seen = np.r_[before[is_precise], value[is_precise | (np.abs(pulls) > 3)], 0.96, 1.04]
    margin = 0.15 * (np.nanmax(seen) - np.nanmin(seen))
    ratio.set_ylim(np.nanmin(seen) - margin, np.nanmax(seen) + margin)
    ratio.yaxis.set_major_locator(MaxNLocator(4, prune="both", steps=[1, 2, 5]))

    pull.axhspan(-2, 2, color=GREY, alpha=0.4, linewidth=0)
    pull.stairs(pulls, edges, fill=True, color=BLUE)
    reach = max(4.0, 1.15 * np.max(np.abs(pulls), initial=0, where=np.isfinite(pulls)))
    pull.set(ylim=(-reach, reach), yticks=[-round(0.6 * reach), 0, round(0.6 * reach)])

    headroom, highest = 1.18 + 0.17 * legend_rows, np.max(heights, initial=0) or 1.0
    if axis.log_y:
        lowest = max(np.min(heights, initial=highest, where=heights > 0), 1e-7 * highest) / 2
        main.set(yscale="log", ylim=(lowest, lowest * (highest / lowest) ** headroom))
    else:
        main.set_ylim(min(0, original.min()), headroom * highest)
    is_even = np.allclose(bin_widths(comparison, axis), 1)
    events = "Events / bin" if is_even else "Events / narrowest bin"
    for panel, text in ((main, events), (ratio, ratio_label), (pull, "Pull")):
        panel.set_ylabel(text, loc="top" if panel is main else "center")
        set_axis(panel, axis, comparison.edges, comparison.levels)
    for upper in (main, ratio):
        upper.set_xlabel("")
