from .closure import plot_closure, plot_regions, plot_score
from .efficiency import plot_efficiency, plot_projection, plot_score_efficiency, plot_slices
from .efficiency_report import efficiency_section
from .labels import Axis, axis_label
from .likelihood import plot_contours, plot_profile
from .maps import pair_maps, plot_map, plot_maps
from .measurement import plot_likelihood, plot_transfer
from .mem_report import scan_section, separation_section
from .report import Plot, Report, Section, Table, Verdict, render_report
from .reweighting import plot_coverage, plot_reweighted, plot_weight_spread, reweighting_section
from .separation import (
    plot_cut,
    plot_discriminant,
    plot_roc,
    plot_scan,
    plot_significance,
    plot_weights,
)
from .stack import Texts, plot_stack, plot_variation
from .style import Style

__all__ = [
    "Axis",
    "Plot",
    "Report",
    "Section",
    "Style",
    "Table",
    "Texts",
    "Verdict",
    "axis_label",
    "efficiency_section",
    "pair_maps",
    "plot_closure",
    "plot_contours",
    "plot_coverage",
    "plot_cut",
    "plot_discriminant",
    "plot_efficiency",
    "plot_likelihood",
    "plot_map",
    "plot_maps",
    "plot_profile",
    "plot_projection",
    "plot_regions",
    "plot_reweighted",
    "plot_roc",
    "plot_scan",
    "plot_score",
    "plot_score_efficiency",
    "plot_significance",
    "plot_slices",
    "plot_stack",
    "plot_transfer",
    "plot_variation",
    "plot_weight_spread",
    "plot_weights",
    "render_report",
    "reweighting_section",
    "scan_section",
    "separation_section",
]
