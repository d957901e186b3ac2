"""Figures in mplhep styles, and the HTML report.

Functions named `plot_*` draw on the axes given as `ax=` and leave styling and saving to the
caller; `Style.context` gives them the look of the report.
"""

from hepeff.plot.efficiency import (
    plot_closure,
    plot_efficiency,
    plot_regions,
    plot_score,
    plot_score_efficiency,
)
from hepeff.plot.efficiency_report import efficiency_section
from hepeff.plot.report import Plot, Report, Section, Table, Verdict, render_report
from hepeff.plot.style import Style

__all__ = [
    "Plot",
    "Report",
    "Section",
    "Style",
    "Table",
    "Verdict",
    "efficiency_section",
    "plot_closure",
    "plot_efficiency",
    "plot_regions",
    "plot_score",
    "plot_score_efficiency",
    "render_report",
]
