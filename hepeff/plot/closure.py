"""Plots of the closure of an efficiency. A `label` is matplotlib text, or an `Axis`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from hepeff.plot import panels
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.labels import Label, Labels, axis_of, region_label
from hepeff.plot.panels import GREY, OTHERS, contents, over
from hepeff.plot.style import BLUE, RED, plain_text

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison


def plot_closure(
    comparison: Comparison,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    label: Label = None,
    others: Mapping[str, Comparison] | None = None,
    region: str | None = None,
) -> tuple[Axes, Axes, Axes]:
    """The original, selected and corrected distributions, their ratios, and the pulls.

    `ax` is one subplot, which is split in three, or those three. `others` are the same comparison
    for other models, by name; they appear in the ratio panel. `region` is the text for a
    comparison in a region.
    """
    main, ratio, pull = panels.three_panels(ax)
    axis = axis_of(comparison.variable, label)
    edges = panels.drawn_edges(comparison.edges, comparison.levels)
    original, selected = comparison.original.values(), comparison.selected.values()
    widths = panels.bin_widths(comparison, axis)
    heights = np.array([original, selected, original + comparison.difference]) / widths
    main.stairs(heights[0], edges, fill=True, color=GREY, label="Original")
    main.stairs(heights[1], edges, color=RED, linewidth=1.5, label="Selected, scaled")
    error = contents(comparison.corrected)[1] / widths
    panels.points(main, panels.centres(edges, axis), heights[2], error, BLUE, label="Corrected")

    uncorrected = over(selected, original)
    ratio.stairs(uncorrected, edges, baseline=None, color=RED, linewidth=1.5)
    for (name, other), colour in zip((others or {}).items(), OTHERS, strict=False):
        x = panels.centres(panels.drawn_edges(other.edges, other.levels), axis)
        look: dict[str, Any] = {
            "color": colour,
            "marker": "s",
            "fillstyle": "none",
            "ms": 8,
            "ls": "",
        }
        ratio.plot(x, 1 + over(other.difference, other.original.values()), **look)
        main.plot([], [], label=f"{plain_text(name)} (ratio)", **look)
    panels.finish_comparison(
        (main, ratio, pull),
        comparison,
        axis,
        heights=heights,
        before=uncorrected,
        legend_rows=1 + bool(others) + bool(comparison.region),
    )
    main.legend(
        ncols=2 if others else 3,
        loc="upper center",
        columnspacing=1,
        handletextpad=0.4,
        borderaxespad=0.9,
        borderpad=0,
        handlelength=1.3,
        title=region or region_label(comparison.region, {}) or None,
    )
    main.set_title(f"$\\chi^2$/ndf = {comparison.chi2:.1f}/{comparison.ndf:.1f}", loc="right")
    return main, ratio, pull


def plot_regions(closure: Closure, *, ax: Axes | None = None, labels: Labels | None = None) -> Axes:
    """How significantly each variable fails to close in each region, in standard deviations."""
    ax, labels = axes_or_new(ax), labels or {}
    regions = list(dict.fromkeys(comparison.region for comparison in closure.regions))
    tested = {comparison.variable for comparison in closure.regions}
    variables = [c.variable for c in closure.projections if c.variable in tested]
    sigmas = np.full((len(regions), len(variables)), np.nan)
    for c in closure.regions:
        sigmas[regions.index(c.region), variables.index(c.variable)] = -ndtri(c.p_value / 2)
    image = ax.imshow(np.minimum(sigmas, 6), cmap="YlOrRd", vmin=0, vmax=6, aspect="auto")
    names = [axis_of(variable, labels.get(variable)).label for variable in variables]
    ax.set_xticks(range(len(variables)), names, rotation=25, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(regions)), [region_label(region, labels) for region in regions])
    ax.minorticks_off()
    ax.tick_params(length=0, labelsize="small")
    ax.figure.colorbar(image, ax=ax, label=r"Significance of $\chi^2$ [$\sigma$]")
    return ax


def plot_score(closure: Closure, *, ax: Axes | None = None) -> Axes:
    """The classifier's score in both samples."""
    ax = axes_or_new(ax)
    original, selected = closure.score.original, closure.score.selected
    edges = original.axes[0].edges
    shapes = [h.values() / h.values().sum() / np.diff(edges) for h in (original, selected)]
    ax.stairs(shapes[0], edges, fill=True, color=GREY, label="Original")
    ax.stairs(shapes[1], edges, color=RED, linewidth=2, label="Selected")
    ax.set(
        xlim=edges[[0, -1]], ylim=(0, 1.3 * np.max(shapes)), xlabel="Score $s$", ylabel="Density"
    )
    ax.legend(ncols=2, loc="upper center")
    return ax
