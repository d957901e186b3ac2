"""Run the examples of the manual and of the docstrings, and check the manual's links."""

import doctest
import importlib
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import hepeff
from hepeff.commands import COMMANDS

PROJECT = Path(__file__).parent.parent
PACKAGE = Path(hepeff.__file__).parent
PAGES = sorted((PROJECT / "docs").rglob("*.md"))
# tests/slow runs the tutorials that it names, at their full size.
SLOW = (PROJECT / "tests/slow/test_tutorials.py").read_text(encoding="utf-8")
# What must hold of a page's own names once it has run.
CHECKS = {
    "tutorials/one-event.md": """
assert abs(by_hand - best["tth_logw"][0]) < 1e-6
assert abs(value - best["tth_logp"][0]) < 3.5 * best["tth_logp_err"][0]
""",
}


def holding(pattern, paths):
    return [path for path in paths if re.search(pattern, path.read_text(encoding="utf-8"), re.M)]


def name_of(page):
    return page.relative_to(PROJECT / "docs").as_posix()


@pytest.mark.parametrize(
    "page",
    [p for p in holding("^```(python|bash)$", PAGES) if f'"{name_of(p)}"' not in SLOW],
    ids=name_of,
)
def test_examples_run(page, run_page, tmp_path):
    (tmp_path / "data").symlink_to(PROJECT / "data")
    run_page(name_of(page), then=CHECKS.get(name_of(page), ""))


@pytest.mark.parametrize("page", holding("^```pycon$", PAGES), ids=name_of)
def test_sessions_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    plt.close("all")
    assert found.attempted
    assert not found.failed


@pytest.mark.parametrize(
    "path", holding("^ *>>> ", sorted(PACKAGE.rglob("*.py"))), ids=lambda p: p.stem
)
def test_docstrings_print_what_they_show(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    found = doctest.testmod(importlib.import_module(".".join(parts).removesuffix(".__init__")))
    assert found.attempted
    assert not found.failed


def test_links_between_files_lead_somewhere():
    for page in [*PAGES, PROJECT / "README.md"]:
        prose = re.sub(
            r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for target in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_reference_of_commands_is_current():
    macro = PROJECT / "macros/command_reference.py"
    current = subprocess.check_output([sys.executable, macro], encoding="utf-8")
    stored = (PROJECT / "docs/commands.md").read_text(encoding="utf-8")
    assert stored == current, "run: python macros/command_reference.py > docs/commands.md"


def test_the_benchmark_of_features_has_every_command():
    """The demo has a figure of its own, that of its first run."""
    source = (PROJECT / "macros/benchmarks/features.py").read_text(encoding="utf-8")
    assert {name for name in COMMANDS if f'"{name} ' not in source} == {"demo"}
