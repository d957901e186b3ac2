"""Run the examples of each page of the manual, in order, in an empty folder with `data` in it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = sorted((PROJECT / "docs").glob("*.md"))


def as_script(page):
    """One Python program, so that a block can use the names of those before it."""
    text, lines = page.read_text(encoding="utf-8"), ["import subprocess as _subprocess"]
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "bash":
            code = f"_subprocess.run(['bash', '-e', '-o', 'pipefail', '-c', {code!r}], check=True)"
        # Blank lines make a traceback name the line of the page.
        padded = "\n" * text.count("\n", 0, block.start(2)) + code
        lines.append(f"exec(compile({padded!r}, {str(page)!r}, 'exec'))")
    return "\n".join(lines)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text(encoding="utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    (tmp_path / "data").symlink_to(PROJECT / "data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", as_script(page)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]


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
