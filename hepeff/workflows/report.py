"""Writing a report and its plots into an output folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hepeff.ntuple import atomic, write_text
from hepeff.plot import Section, Style, render_report

__all__ = ["REPORT", "ReportOptions", "write_report"]

REPORT = "report.html"


@dataclass(frozen=True)
class ReportOptions:
    """The style of the plots, and the formats in which they are also written as files."""

    style: Style = field(default_factory=Style)
    formats: Sequence[str] = ()


def write_report(
    folder: Path, title: str, sections: Sequence[Section], options: ReportOptions
) -> None:
    """Write folder/report.html, and folder/plots/ if any formats are asked for."""
    report = render_report(title, sections, options.style, options.formats)
    for name, content in report.figures.items():
        with atomic(folder / "plots" / name) as temporary:
            temporary.write_bytes(content)
    write_text(folder / REPORT, report.html)
