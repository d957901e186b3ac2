"""Plots of an efficiency and of its closure. A `label` is matplotlib text for the x axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from hepeff._arrays import Floats
from hepeff.plot.labels import axis_label, region_label
from hepeff.plot.style import BLUE, RED, axes_or_new, plain_text

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison
    from hepeff.eff.export import EfficiencyMap

ORIGINAL, SELECTED, CORRECTED = "#c9cdd4", RED, BLUE
OTHERS = ("#f89c20", "#23824a", "#964a8b", "#222222")


def plot_closure(
    comparison: Comparison,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    label: str | None = None,
    others: Mapping[str, Comparison] | None = None,
    region: str | None = None,
) -> tuple[Axes, Axes, Axes]:
    """The original, selected and corrected distributions, their ratios, and the pulls.

    `ax` is one subplot, which is split in three, or those three. `others` are the same comparison
    for other models, by name; they appear in the ratio panel. `region` is the text for a
    comparison in a region.
    """
    main, ratio, pull = _three_panels(ax)
    original, edges = comparison.original.values(), comparison.original.axes[0].edges
    mplhep.histplot(original, edges, ax=main, histtype="fill", color=ORIGINAL, label="Original")
    mplhep.histplot(
        comparison.selected.values(),
        edges,
        ax=main,
        color=SELECTED,
        linewidth=1.5,
        label="Selected, scaled",
    )
    _points(main, edges, *_contents(comparison.corrected), CORRECTED, label="Corrected")

    band = _over(_contents(comparison.original)[1], original)
    ratio.stairs(1 + band, edges, baseline=1 - band, fill=True, color=ORIGINAL)
    uncorrected = _over(comparison.selected.values(), original)
    ratio.stairs(uncorrected, edges, baseline=None, color=SELECTED, linewidth=1.5)
    for (name, other), colour in zip((others or {}).items(), OTHERS, strict=False):
        their_edges = other.corrected.axes[0].edges
        values = _over(other.corrected.values(), other.original.values())
        ratio.stairs(values, their_edges, baseline=None, color=colour, linewidth=2)
        main.plot([], [], color=colour, label=f"{plain_text(name)} (ratio)")
    corrected, error = (_over(values, original) for values in _contents(comparison.corrected))
    _points(ratio, edges, corrected, error, CORRECTED)
    ratio.axhline(1, color="black", linewidth=0.8)
    # Nearly empty bins must not set the scale.
    precise = error < max(0.15, 2 * np.nanmedian(np.append(error, 0)))
    is_off = np.abs(comparison.pulls.values()) > 3
    shown = np.r_[uncorrected[precise], corrected[precise | is_off], 0.96, 1.04]
    margin = 0.15 * np.ptp(shown)
    ratio.set_ylim(shown.min() - margin, shown.max() + margin)
    ratio.yaxis.set_major_locator(MaxNLocator(4, prune="both", steps=[1, 2, 5]))

    pulls = comparison.pulls.values()
    pull.axhspan(-2, 2, color=ORIGINAL, alpha=0.4, linewidth=0)
    pull.stairs(pulls, edges, fill=True, color=CORRECTED)
    reach = max(4.0, 1.15 * np.max(np.abs(pulls), initial=0, where=np.isfinite(pulls)))
    pull.set(ylim=(-reach, reach), yticks=[-round(0.6 * reach), 0, round(0.6 * reach)])

    for panel, text in ((main, "Events / bin"), (ratio, "Ratio"), (pull, "Pull")):
        panel.set_ylabel(text, loc="top" if panel is main else "center")
        panel.set_xlim(edges[0], edges[-1])
        panel.set_xlabel("")
    pull.set_xlabel(label or axis_label(comparison.variable))
    highest = max(
        h.values().max() for h in (comparison.original, comparison.selected, comparison.corrected)
    )
    main.set_ylim(
        min(0, original.min()),
        (1.35 + 0.17 * (bool(others) + bool(comparison.region))) * highest or 1,
    )
    main.legend(
        ncols=3,
        loc="upper center",
        columnspacing=1,
        handletextpad=0.4,
        borderaxespad=0.9,
        borderpad=0,
        handlelength=1.3,
        title=region or region_label(comparison.region, {}) or None,
    )
    fit = f"$\\chi^2$/ndf = {comparison.chi2:.1f}/{comparison.ndf:.1f}"
    main.set_title(fit, loc="right")
    return main, ratio, pull


def plot_efficiency(
    comparison: Comparison,
    mean: float = 1.0,
    *,
    binomial: bool = False,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """The efficiency in one variable, counted and from the model.

    `mean` is the model's mean efficiency. With `binomial`, the error bars are those of selected
    events that are a subset of the original ones.
    """
    ax = axes_or_new(ax)
    edges = comparison.original.axes[0].edges
    (original, original_error), (selected, selected_error) = map(
        _contents, (comparison.original, comparison.selected)
    )
    counted = mean * _over(selected, original)
    shared = 2 * counted if binomial else 0.0
    variance = (1 - shared) * _over(selected_error, selected) ** 2 + _over(
        original_error, original
    ) ** 2
    error = counted * np.sqrt(np.maximum(variance, 0))
    corrected = comparison.corrected.values()
    fitted = mean * _over(selected, corrected)
    band = fitted * _over(comparison.model_error, corrected)
    ax.stairs(fitted + band, edges, baseline=fitted - band, fill=True, color=CORRECTED, alpha=0.3)
    ax.stairs(fitted, edges, baseline=None, color=CORRECTED, linewidth=2, label="Model")
    _points(ax, edges, counted, error, "black", label="Selected / original")
    reach = np.fmax(fitted, np.minimum(counted + error, 1.5 * fitted))
    top = 1.3 * np.max(reach, initial=mean, where=np.isfinite(reach))
    ax.set(xlim=edges[[0, -1]], ylim=(0, top), xlabel=label or axis_label(comparison.variable))
    ax.set_ylabel(_quantity(mean == 1))
    ax.legend(ncols=2, loc="upper center", columnspacing=1)
    return ax


def plot_score(closure: Closure, *, ax: Axes | None = None) -> Axes:
    """The classifier's score in both samples."""
    ax = axes_or_new(ax)
    original, selected = closure.score.original, closure.score.selected
    edges = original.axes[0].edges
    shapes = [h.values() / h.values().sum() / np.diff(edges) for h in (original, selected)]
    mplhep.histplot(shapes[0], edges, ax=ax, histtype="fill", color=ORIGINAL, label="Original")
    mplhep.histplot(shapes[1], edges, ax=ax, color=SELECTED, linewidth=2, label="Selected")
    ax.set(
        xlim=edges[[0, -1]], ylim=(0, 1.3 * np.max(shapes)), xlabel="Score $s$", ylabel="Density"
    )
    ax.legend(ncols=2, loc="upper center")
    return ax


def plot_score_efficiency(
    closure: Closure, *, ax: Axes | None = None, relative: bool = False
) -> Axes:
    """The ratio of the two distributions of the score, and the function ε(s) fitted to it."""
    ax = axes_or_new(ax)
    edges, (scores, fitted) = closure.score.ratio.axes[0].edges, closure.score.curve
    _points(ax, edges, *_contents(closure.score.ratio), "black", label="Selected / original")
    ax.plot(scores, fitted, color=CORRECTED, label=r"$\varepsilon(s)$")
    ax.set(
        xlim=edges[[0, -1]],
        ylim=(0, 1.35 * np.max(fitted)),
        xlabel="Score $s$",
        ylabel=_quantity(relative),
    )
    ax.legend(loc="upper left")
    return ax


def plot_regions(
    closure: Closure, *, ax: Axes | None = None, labels: Mapping[str, str] | None = None
) -> Axes:
    """How significantly each variable fails to close in each region, in standard deviations."""
    ax = axes_or_new(ax)
    regions = list(dict.fromkeys(comparison.region for comparison in closure.regions))
    tested = {comparison.variable for comparison in closure.regions}
    variables = [c.variable for c in closure.projections if c.variable in tested]
    sigmas = np.full((len(regions), len(variables)), np.nan)
    for c in closure.regions:
        sigmas[regions.index(c.region), variables.index(c.variable)] = -ndtri(c.p_value / 2)
    image = ax.imshow(np.minimum(sigmas, 6), cmap="YlOrRd", vmin=0, vmax=6, aspect="auto")
    names = [(labels or {}).get(variable) or axis_label(variable) for variable in variables]
    ax.set_xticks(range(len(variables)), names, rotation=25, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(regions)), [region_label(region, labels or {}) for region in regions])
    ax.minorticks_off()
    ax.tick_params(length=0, labelsize="small")
    ax.figure.colorbar(image, ax=ax, label=r"Significance of $\chi^2$ [$\sigma$]")
    return ax


def plot_map(
    binned: EfficiencyMap, *, ax: Axes | None = None, labels: Mapping[str, str] | None = None
) -> Axes:
    """An `efficiency_map` in two variables; bins without events stay white."""
    ax = axes_or_new(ax)
    x, y = binned.eff.axes
    values = np.ma.masked_where(binned.total.values() <= 0, binned.eff.values())
    mesh = ax.pcolormesh(x.edges, y.edges, values.T, cmap="viridis", rasterized=True)
    xlabel, ylabel = ((labels or {}).get(axis.name) or axis_label(axis.name) for axis in (x, y))
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.figure.colorbar(mesh, ax=ax, label=_quantity(not binned.absolute))
    return ax


def _quantity(relative: bool) -> str:
    return "Relative efficiency" if relative else "Efficiency"


def _three_panels(ax: Axes | Sequence[Axes] | None) -> tuple[Axes, Axes, Axes]:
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


def _contents(histogram: Any) -> tuple[Floats, Floats]:
    return histogram.values(), np.sqrt(histogram.variances())


def _over(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(numerator, denominator, np.full(len(numerator), np.nan), where=denominator > 0)


def _points(ax: Axes, edges: Floats, y: Floats, error: Floats, colour: str, **more: Any) -> None:
    centres = (edges[1:] + edges[:-1]) / 2
    ax.errorbar(
        centres, y, np.abs(error), fmt="o", markersize=5, color=colour, linewidth=1.5, **more
    )
