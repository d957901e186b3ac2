"""The options of every command that writes a report."""

import functools
from typing import Any

import click

from hepeff.cli import options

__all__ = ["report_options"]


def report_options(function: options.Callback) -> options.Callback:
    """--style, --label, --tex and --plots, passed on as the ReportOptions `report`."""

    @click.option(
        "--style",
        type=options.Choice(["plain", "LHCb", "CMS", "ATLAS"]),
        default="plain",
        help="The mplhep style of the plots.",
    )
    @click.option("--label", default="", help="Text above each plot, such as 'LHCb simulation'.")
    @click.option(
        "--tex", is_flag=True, help="In the texts that you give for plots, $...$ is a formula."
    )
    @click.option(
        "--plots",
        type=options.Choice(["png", "pdf"]),
        multiple=True,
        help="Also write each plot of the report to DIR/plots/ in this format. May be repeated.",
    )
    @functools.wraps(function)
    def with_report(
        style: str, label: str, tex: bool, plots: tuple[str, ...], **values: Any
    ) -> Any:
        from hepeff.plot import Style
        from hepeff.workflows.report import ReportOptions

        return function(report=ReportOptions(Style(style, label, tex), plots), **values)

    return with_report
