"""The look of figures. Nothing here leaves a trace in matplotlib's global settings.

Matplotlib is imported only to draw, so that a command without a report does not wait for it.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hepeff.errors import InputError, suggest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STYLES = {"plain": "ROOT", "LHCb": "LHCb2", "CMS": "CMS", "ATLAS": "ATLAS"}
BLUE, RED = "#1d5fc2", "#e42536"
PANEL_INCHES = (8.0, 6.5)
# Of the pictures in a page, and of those written as files, which may fill a slide.
DOTS_PER_INCH, _DOTS_PER_INCH_OF_FILES = 72, 200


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
        from matplotlib.mathtext import MathTextParser

        try:
            MathTextParser("path").parse(given or " ")
        except (ValueError, RecursionError) as error:
            reason = str(error).strip().splitlines()[-1][:200]
            msg = f"matplotlib cannot draw the formula {given[:200]!r}: {reason}"
            raise InputError(msg) from None
        return given

    def add_label(self, ax: "Axes") -> None:
        """Write the label above the axes, with a leading experiment's name in bold."""
        text = self.text(self.label)
        name, _, rest = text.partition(" ")
        if name not in STYLES:
            ax.set_title(text, loc="left")
            return
        title = ax.set_title(name, loc="left", fontweight="bold")
        slant = "italic" if name == "CMS" else "normal"
        ax.annotate(f" {rest}", (1, 0), xycoords=title, va="bottom", size="small", style=slant)

    def context(self) -> AbstractContextManager[None]:
        """Draw and save figures of your own in this style, inside a `with` block."""
        from hepeff.plot.canvas import styled

        return styled(STYLES[self.name])

    def render(
        self,
        draw: Callable[["Figure"], object],
        panels: tuple[float, float] = (1, 1),
        formats: Sequence[str] = (),
    ) -> tuple[bytes, dict[str, bytes]]:
        """Let `draw` fill a figure of `panels` (across, down).

        Returns a small PNG for a page, and its file in each of the `formats`.
        """
        from matplotlib.figure import Figure

        from hepeff.plot.canvas import lay_out, saved

        with self.context():
            size = (PANEL_INCHES[0] * panels[0], PANEL_INCHES[1] * panels[1])
            figure = Figure(size, DOTS_PER_INCH, layout="constrained")
            draw(figure)
            if self.label:
                self.add_label(figure.axes[0])
            lay_out(figure)
            files = {suffix: saved(figure, suffix, _DOTS_PER_INCH_OF_FILES) for suffix in formats}
            return saved(figure, "png", DOTS_PER_INCH), files


def plain_text(text: str) -> str:
    """Protect a user's text from being read as a formula; it may be joined to formulas of ours."""
    return text.replace("$", r"\$")
