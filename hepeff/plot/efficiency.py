"""Plots of an efficiency along one variable. A `label` is matplotlib text, or an `Axis`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.plot import panels
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.labels import Axis, Label, Labels, axis_of, region_label
from hepeff.plot.panels import OTHERS, contents, over
from hepeff.plot.smoothing import CELLS_OF_CURVE, Cells, Projection, project
from hepeff.plot.style import BLUE, plain_text

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison

_COUNTED = "Counted"


def plot_projection(
    closure: Closure,
    variable: str,
    *,
    region: str = "",
    others: Mapping[str, Closure] | None = None,
    ax: Axes | None = None,
    labels: Labels | None = None,
) -> Axes:
    """The efficiency along a variable: counted in bins, and the model as a curve with its band.

    The curve is the model's mean over the original events, so it holds for their distribution in
    the other variables. Events that get no weight, as in a veto, are left out of both.

    Parameters
    ----------
    region
        One of the closure's regions, such as a slice. By default all events.
    others
        The closures of other models on the same samples, by name. Each is drawn as a dashed curve.
    """
    compared = [*closure.projections, *closure.spectators, *closure.regions]
    by_place = {f"{c.variable} in {c.region}" if c.region else c.variable: c for c in compared}
    if (place := f"{variable} in {region}" if region else variable) not in by_place:
        msg = f"the closure has no comparison of {place!r}{suggest(place, by_place)}"
        raise InputError(msg)
    comparison, labels, examples = by_place[place], labels or {}, closure.examples
    ax, axis = axes_or_new(ax), axis_of(variable, labels.get(variable))
    cells = [Cells.across(comparison, CELLS_OF_CURVE, log=axis.log_x, fine_ends=True)]
    curves = {
        name: project(each.examples, cells, comparison.ranges)
        for name, each in {"Model": closure, **(others or {})}.items()
    }
    counted = _counted(comparison, examples.mean, binomial=examples.is_binomial)
    _draw(ax, comparison, axis, counted, curves, relative=not examples.is_absolute)
    if region:
        ax.set_title(region_label(region, labels), loc="right")
    return ax


def plot_slices(
    closure: Closure,
    variable: str,
    regions: Sequence[str],
    axes: Sequence[Axes],
    *,
    others: Mapping[str, Closure] | None = None,
    labels: Labels | None = None,
) -> None:
    """`plot_projection` in each of these regions, on one scale and with one legend."""
    for region, ax in zip(regions, axes, strict=True):
        plot_projection(closure, variable, region=region, others=others, ax=ax, labels=labels)
    top = max(ax.get_ylim()[1] for ax in axes)
    for ax in axes:
        ax.set_ylim(0, top)
    for ax in axes[1:]:
        ax.legend([], [])


def plot_efficiency(
    comparison: Comparison,
    mean: float = 1.0,
    *,
    binomial: bool = False,
    ax: Axes | None = None,
    label: Label = None,
) -> Axes:
    """The efficiency in the bins of one comparison, counted and from the model.

    `mean` is the model's mean efficiency. With `binomial`, the error bars are those of selected
    events that are a subset of the original ones. `plot_projection` draws a smooth curve instead.
    """
    ax, axis = axes_or_new(ax), axis_of(comparison.variable, label)
    corrected = comparison.corrected.values()
    fitted = mean * over(comparison.selected.values(), corrected)
    cells = Cells(comparison.variable, comparison.edges, comparison.levels)
    curve = Projection((cells,), fitted, fitted * over(comparison.model_error, corrected), 0.0)
    counted = _counted(comparison, mean, binomial=binomial)
    _draw(ax, comparison, axis, counted, {"Model": curve}, relative=mean == 1)
    return ax


def plot_score_efficiency(
    closure: Closure, *, ax: Axes | None = None, relative: bool = False
) -> Axes:
    """The ratio of the two distributions of the score, and the function ε(s) fitted to it."""
    ax = axes_or_new(ax)
    edges, (scores, fitted) = closure.score.ratio.axes[0].edges, closure.score.curve
    x = panels.centres(edges, Axis())
    panels.points(ax, x, *contents(closure.score.ratio), "black", label=_COUNTED)
    ax.plot(scores, fitted, color=BLUE, label=r"$\varepsilon(s)$")
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1.35 * np.max(fitted)))
    ax.set(xlabel="Score $s$", ylabel=quantity(relative=relative))
    ax.legend(loc="upper left")
    return ax


def quantity(*, relative: bool) -> str:
    return "Relative efficiency" if relative else "Efficiency"


def _counted(comparison: Comparison, mean: float, *, binomial: bool) -> tuple[Floats, Floats]:
    """Selected / original in each bin, and its errors downwards and upwards, shape (2, bins).

    A binomial one has Wilson's interval, for the number of unweighted events with its variance.
    """
    original, original_error = contents(comparison.original)
    selected, selected_error = (mean * each for each in contents(comparison.selected))
    value = over(selected, original)
    shared = 2 * value if binomial else 0.0
    variance = over((1 - shared) * selected_error**2 + (value * original_error) ** 2, original**2)
    errors = np.tile(np.sqrt(np.maximum(variance, 0)), (2, 1))
    if binomial:
        spread = value * (1 - value)
        is_mixed = spread > 1e-9
        count = np.where(is_mixed, over(spread, variance), over(original, original_error) ** 2)
        middle = (count * value + 0.5) / (count + 1)
        half = np.sqrt(count * np.maximum(spread, 0) + 0.25) / (count + 1)
        wilson = np.array([value - middle + half, middle + half - value])
        errors = np.where((spread > -1e-9) & np.isfinite(count), wilson, errors)
    return value, errors


def _draw(
    ax: Axes,
    comparison: Comparison,
    axis: Axis,
    counted: tuple[Floats, Floats],
    curves: Mapping[str, Projection],
    *,
    relative: bool,
) -> None:
    """The first curve is the model, and has the band."""
    heights = []
    for (name, curve), colour in zip(curves.items(), (BLUE, *OTHERS), strict=False):
        (cells,) = curve.cells
        edges = panels.drawn_edges(cells.edges, cells.levels)
        x, places = panels.centres(edges, axis), np.arange(len(curve.eff))
        if cells.levels is not None:  # A line across each category's own place.
            ends = np.diff(edges)[:, None] * [-0.4, 0.4, np.nan]
            x, places = (x[:, None] + ends).ravel(), np.repeat(places, 3)
        y, is_model = curve.eff[places], colour == BLUE
        ax.plot(x, y, color=colour, linestyle="-" if is_model else "--", label=plain_text(name))
        if is_model and curve.error is not None:
            band = curve.error[places]
            ax.fill_between(x, y - band, y + band, color=colour, alpha=0.3, linewidth=0)
        heights.append(y)
    value, errors = counted
    x = panels.centres(panels.drawn_edges(comparison.edges, comparison.levels), axis)
    panels.points(ax, x, value, errors, "black", label=_COUNTED)
    # A nearly empty bin must not set the scale.
    highest = np.nanmax(np.r_[heights[0], 1e-30])
    top = min(np.nanmax(np.r_[value + errors[1], highest]), 1.25 * highest)
    ax.set(ylim=(0, 1.25 * top), ylabel=quantity(relative=relative))
    panels.set_axis(ax, axis, comparison.edges, comparison.levels)
    ax.legend(ncols=3, loc="upper center", columnspacing=0.9, handlelength=1.3, handletextpad=0.4)
