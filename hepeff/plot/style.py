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
from matplotlib.ticker import NullLocator

from hepeff.errors import InputError, suggest

STYLES = {"plain": "ROOT", "LHCb": "LHCb2", "CMS": "CMS", "ATLAS": "ATLAS"}
PANEL_INCHES = (8.0, 6.5)
DOTS_PER_INCH = 72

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
    """

    name: str = "plain"
    label: str = ""

    def __post_init__(self) -> None:
        if self.name not in STYLES:
            msg = f"no style {self.name!r} among {', '.join(STYLES)}{suggest(self.name, STYLES)}"
            raise InputError(msg)

    @contextmanager
    def context(self) -> Iterator[None]:
        """Draw and save figures of your own in this style, inside a `with` block."""
        with plt.style.context(["default", getattr(mplhep.style, STYLES[self.name]), _SIZES]):
            yield

    def render(
        self,
        draw: Callable[[Figure], object],
        panels: tuple[float, float] = (1, 1),
        formats: Sequence[str] = ("png",),
    ) -> dict[str, bytes]:
        """Let `draw` fill a figure of `panels` (across, down); return its file by format."""
        with self.context():
            size = (PANEL_INCHES[0] * panels[0], PANEL_INCHES[1] * panels[1])
            figure = Figure(size, DOTS_PER_INCH, layout="constrained")
            draw(figure)
            if self.label:
                figure.axes[0].set_title(plain_text(self.label), loc="left", fontweight="bold")
            _lay_out(figure)
            files = {}
            for suffix in formats:
                buffer = BytesIO()
                figure.savefig(buffer, format=suffix)
                files[suffix] = buffer.getvalue()
            return files


def _lay_out(figure: Figure) -> None:
    """Fix the layout once, without the minor ticks, on which it would spend most of its time."""
    axes = [axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    locators = [(axis, axis.get_minor_locator()) for axis in axes if axis.get_scale() == "linear"]
    for axis, _ in locators:
        axis.set_minor_locator(NullLocator())
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    for axis, locator in locators:
        axis.set_minor_locator(locator)


def plain_text(text: str) -> str:
    """Protect a user's text from being read as a formula; it may be joined to formulas of ours."""
    return text.replace("$", r"\$")


def axes_or_new(ax: Axes | None) -> Axes:
    """The axes that the caller gave, or those of a new pyplot figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax
