"""The look of figures. Nothing here leaves a trace in matplotlib's global settings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import mplhep
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import NullLocator

from hepeff.errors import InputError, suggest

STYLES = {"plain": "ROOT", "LHCb": "LHCb2", "CMS": "CMS", "ATLAS": "ATLAS"}
BLUE, RED = "#1d5fc2", "#e42536"
PANEL_INCHES = (8.0, 6.5)
# Of the pictures in a page, and of those written as files, which may fill a slide.
DOTS_PER_INCH, _DOTS_PER_INCH_OF_FILES = 72, 200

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


@dataclass(frozen=True)
class Style:
    """An mplhep style, and a label such as "LHCb simulation" to stand above each figure.

    `name` is "plain", "LHCb", "CMS" or "ATLAS". A style never names its experiment by itself.
    With `tex`, what stands between two $ in the label, or in `text`, is a formula.
    """

    name: str = "plain"
    label: str = ""
    tex: bool = False

    def __post_init__(self) -> None:
        if self.name not in STYLES:
            msg = f"no style {self.name!r} among {', '.join(STYLES)}{suggest(self.name, STYLES)}"
            raise InputError(msg)
        self.text(self.label)

    def text(self, given: str) -> str:
        """A user's text for matplotlib."""
        if not self.tex:
            return plain_text(given)
        try:
            MathTextParser("path").parse(given or " ")
        except (ValueError, RecursionError) as error:
            reason = str(error).strip().splitlines()[-1][:200]
            msg = f"matplotlib cannot draw the formula {given[:200]!r}: {reason}"
            raise InputError(msg) from None
        return given

    def add_label(self, ax: Axes) -> None:
        """Write the label above the axes, with a leading experiment's name in bold."""
        text = self.text(self.label)
        name, _, rest = text.partition(" ")
        if name not in STYLES:
            ax.set_title(text, loc="left")
            return
        title = ax.set_title(name, loc="left", fontweight="bold")
        slant = "italic" if name == "CMS" else "normal"
        ax.annotate(f" {rest}", (1, 0), xycoords=title, va="bottom", size="small", style=slant)

    @contextmanager
    def context(self) -> Iterator[None]:
        """Draw and save figures of your own in this style, inside a `with` block."""
        with plt.style.context(["default", getattr(mplhep.style, STYLES[self.name]), _SIZES]):
            yield

    def render(
        self,
        draw: Callable[[Figure], object],
        panels: tuple[float, float] = (1, 1),
        formats: Sequence[str] = (),
    ) -> tuple[bytes, dict[str, bytes]]:
        """Let `draw` fill a figure of `panels` (across, down).

        Returns a small PNG for a page, and its file in each of the `formats`.
        """
        with self.context():
            size = (PANEL_INCHES[0] * panels[0], PANEL_INCHES[1] * panels[1])
            figure = Figure(size, DOTS_PER_INCH, layout="constrained")
            draw(figure)
            if self.label:
                self.add_label(figure.axes[0])
            _lay_out(figure)
            files = {suffix: _saved(figure, suffix, _DOTS_PER_INCH_OF_FILES) for suffix in formats}
            return _saved(figure, "png", DOTS_PER_INCH), files


def _saved(figure: Figure, suffix: str, dpi: int) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()


def _lay_out(figure: Figure) -> None:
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


def plain_text(text: str) -> str:
    """Protect a user's text from being read as a formula; it may be joined to formulas of ours."""
    return text.replace("$", r"\$")


def axes_or_new(ax: Axes | None) -> Axes:
    """The axes that the caller gave, or those of a new pyplot figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax
