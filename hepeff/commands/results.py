"""What a command leaves behind: its conclusions, and a folder of results."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepeff import plot
from hepeff.commands.shared import Report
from hepeff.ntuple import OutputFolder, Provenance, write_text

if TYPE_CHECKING:
    from hepeff.plot import Section, Style, Table

REPORT, SUMMARY = "report.html", "summary.json"
_CONCLUSIONS = logging.getLogger("hepeff.conclusions")


def conclude(*lines: str) -> None:
    """Log what a user must know. The command line prints this logger to the standard output."""
    _CONCLUSIONS.info("\n".join(lines))


@contextmanager
def unconcluded() -> Iterator[None]:
    """For a command that runs others as its steps, and draws its own conclusion."""
    _CONCLUSIONS.disabled = True
    try:
        yield
    finally:
        _CONCLUSIONS.disabled = False


def aligned(table: "Table") -> str:
    """A table as text."""
    rows = [table.columns, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def style_of(options: Report) -> "Style":
    return plot.Style(options.style, options.label, options.tex)


class Results:
    """The output folder of a command with a report. Making one checks that it may be written.

    `names` and `patterns` are those of `OutputFolder`, beside the report and its plots.
    """

    def __init__(
        self,
        options: Report,
        names: Iterable[str],
        inputs: Provenance | Iterable[str] = (),
        patterns: Iterable[str] = (),
    ) -> None:
        self._options, self.path = options, options.output
        self._style = None if getattr(options, "no_report", False) else style_of(options)
        patterns = [*patterns, *(f"plots/*.{suffix}" for suffix in options.plots)]
        self._folder = OutputFolder(
            options.output, [REPORT, *names], inputs, patterns=patterns, force=options.force
        )

    @property
    def has_report(self) -> bool:
        return self._style is not None

    @contextmanager
    def writing(self, title: str, sections: Sequence["Section"]) -> Iterator[Path]:
        """Yield a place for the files. `sections` may still be filled within the block."""
        with self._folder.writing() as place:
            yield place
            if self._style:
                report = plot.render_report(title, sections, self._style, self._options.plots)
                (place / REPORT).write_text(report.html, encoding="utf-8")
                for name, content in report.figures.items():
                    (place / "plots").mkdir(exist_ok=True)
                    (place / "plots" / name).write_bytes(content)


def write_summary(folder: Path, results: Mapping[str, Any], provenance: Provenance) -> None:
    """Write the results, with what made them, as JSON."""
    summary = {**results, "provenance": provenance.record()}
    write_text(folder / SUMMARY, json.dumps(summary, indent=1) + "\n")
