"""A self-contained HTML page made of sections. All text is escaped; figures are embedded."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import jinja2

from hepeff import __version__
from hepeff.plot.style import DOTS_PER_INCH, PANEL_INCHES, Style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Verdict:
    """The conclusion of a section, in a coloured box."""

    headline: str
    detail: str = ""
    level: Literal["good", "warning", "bad", "neutral"] = "neutral"


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells; with no `columns`, the first cell of each row is its heading."""

    rows: Sequence[Sequence[str]]
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """A figure that `draw` fills once the style is known; `name` is the stem of its files."""

    name: str
    draw: Callable[["Figure"], object]
    caption: str = ""
    panels: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class Section:
    """A heading and what stands below it: paragraphs (strings), verdicts, tables and plots.

    Sections may hold sections. A `folded` one shows only its heading until it is clicked.
    """

    title: str
    blocks: Sequence["str | Verdict | Table | Plot | Section"]
    folded: bool = False


def decisions(rows: Sequence[tuple[str, str, str]]) -> Table:
    """The table with which a report opens: each question, its finding, and what follows from it."""
    return Table(rows, ("To decide", "What was found", "What to do"))


@dataclass(frozen=True)
class Report:
    """The page, and its figures as the contents of files, by file name."""

    html: str
    figures: Mapping[str, bytes]


def render_report(
    title: str, sections: Sequence[Section], style: Style | None = None, formats: Sequence[str] = ()
) -> Report:
    """Draw every plot and lay out the page; also keep the plots in `formats` ("png", "pdf")."""
    figures: dict[str, bytes] = {}

    def embed(plot: Plot) -> str:
        picture, files = (style or Style()).render(plot.draw, plot.panels, formats)
        figures.update({f"{plot.name}.{suffix}": files[suffix] for suffix in formats})
        return base64.b64encode(picture).decode()

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hepeff.plot"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("report.html").render(
        title=title,
        sections=sections,
        version=__version__,
        embed=embed,
        kind=lambda block: type(block).__name__,
        panel_pixels=PANEL_INCHES[0] * DOTS_PER_INCH,
    )
    return Report(html, figures)
