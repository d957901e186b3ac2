"""Figures in mplhep styles, and the HTML report.

Functions named `plot_*` draw on the axes given as `ax=` and leave styling and saving to the
caller; `Style.context` gives them the look of the report.
"""

from hepeff.plot.report import Plot, Report, Section, Table, Verdict, render_report
from hepeff.plot.style import Style

__all__ = ["Plot", "Report", "Section", "Style", "Table", "Verdict", "render_report"]
