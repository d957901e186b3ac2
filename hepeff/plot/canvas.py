"""Matplotlib's figures: their settings, their layout and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

# Each mplhep style assumes a canvas of its own; these sizes make all of them fit ours.
_SIZES: dict[str, Any] = {
    "font.size": 20,
    "axes.labelsize": "medium",
    "axes.titlesize": "small",
    "axes.titley": 1.005,
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "legend.fontsize": "small",
    "legend.title_fontsize": "small",
    "lines.linewidth": 2,
    "lines.markersize": 6,
    "errorbar.capsize": 0,
    "axes.autolimit_mode": "data",
    "savefig.bbox": "standard",
}


@contextmanager
def styled(mplhep_style: str) -> Iterator[None]:
    with plt.style.context(["default", getattr(mplhep.style, mplhep_style), _SIZES]):
        yield


def saved(figure: Figure, suffix: str, dpi: int) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()


def lay_out(figure: Figure) -> None:
    """Fix the layout, and turn each edge's minor ticks into the markers of one line.

    As objects of their own, those ticks would take half the time of a report.
    """
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    locators = {axis: axis.get_minor_locator() for axis in axes if axis.get_scale() == "linear"}
    for axis in locators:
        axis.set_minor_locator(NullLocator())
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    for axis, locator in locators.items():
        low, high = sorted(axis.get_view_interval())
        places = [x for x in locator() if low <= x <= high and axis.axes.axison]
        (tick,) = axis.get_minor_ticks(1)
        for edge, template in enumerate((tick.tick1line, tick.tick2line)):
            points = places, [edge] * len(places)
            marks = Line2D(*(points if axis is axis.axes.xaxis else points[::-1]))
            marks.update_from(template)
            figure.add_artist(marks)


def axes_or_new(ax: Axes | None) -> Axes:
    """The axes that the caller gave, or those of a new pyplot figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax
