"""Tests that take too long for CI. A plain `pytest` leaves them out; `pytest tests/slow` runs them.

They hold the accuracy that the manual states. Each reads its figure from the manual's own table,
so that a figure stands once, and a change that makes it worse must change the manual too.
"""

import importlib
import re
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

PROJECT = Path(__file__).parents[2]


@pytest.fixture
def benchmark_macro(monkeypatch):
    """Import a module of macros/benchmarks by its name, and keep to one core as they do."""
    monkeypatch.syspath_prepend(PROJECT / "macros/benchmarks")
    with threadpool_limits(1):
        yield importlib.import_module


@pytest.fixture(scope="session")
def stated():
    """The first number in a cell of a table: by page, start of the row and start of the heading."""

    def find(page, row, column):
        text = (PROJECT / "docs" / page).read_text(encoding="utf-8")
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
            headings, _, *rows = (
                [c.strip() for c in line.split("|")[1:]] for line in table.splitlines()
            )
            places = [k for k, heading in enumerate(headings) if heading.startswith(column)]
            for cells in rows:
                if places and cells[0].startswith(row):
                    return float(re.search(r"\d+(\.\d+)?", cells[places[0]])[0])
        pytest.fail(f"docs/{page} has no table with a row {row} and a column {column}")

    return find
