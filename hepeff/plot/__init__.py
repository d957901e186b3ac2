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
from hepeff.plot.labels import axis_label
from hepeff.plot.measurement import plot_likelihood, plot_transfer
from hepeff.plot.mem_report import scan_section, separation_section
from hepeff.plot.report import Plot, Report, Section, Table, Verdict, render_report
from hepeff.plot.separation import (
    plot_cut,
    plot_discriminant,
    plot_roc,
    plot_scan,
    plot_significance,
    plot_weights,
)
from hepeff.plot.style import Style

__all__ = [
    "Plot",
    "Report",
    "Section",
    "Style",
    "Table",
    "Verdict",
    "axis_label",
    "efficiency_section",
    "plot_closure",
    "plot_cut",
    "plot_discriminant",
    "plot_efficiency",
    "plot_likelihood",
    "plot_regions",
    "plot_roc",
    "plot_scan",
    "plot_score",
    "plot_score_efficiency",
    "plot_significance",
    "plot_transfer",
    "plot_weights",
    "render_report",
    "scan_section",
    "separation_section",
]
