"""The cache of compiled kernels never serves old code, and never stops a run."""

import importlib
import itertools
import os
import sys

import numba
import pytest

SOURCES = {
    "__init__": "",
    "constants": """
import enum, typing
import numpy as np
OFFSET = 1000
TABLE = np.array([100, 200])
class Kind(enum.IntEnum):
    SMALL = 10
class Pair(typing.NamedTuple):
    first: int
    second: int
""",
    "inner": """
from hepeff._jit import inlined
from tiny.constants import OFFSET
@inlined
def shifted(x, by=0):
    return x + OFFSET + by
""",
    "outer": """
from hepeff._jit import inlined
from tiny import inner
@inlined
def helper(x):
    return inner.shifted(x)
""",
    "main": """
from hepeff._jit import kernel
from tiny.constants import TABLE, Kind
from tiny.outer import helper
@kernel
def total(pair):
    return helper(pair.first) + TABLE[0] + Kind.SMALL.value
""",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Install a tiny package with an edit, import it afresh, and give (value, was it cached)."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "tiny").mkdir()

    def installed(old="", new=""):
        for name, text in SOURCES.items():
            (tmp_path / "tiny" / f"{name}.py").write_text(text.replace(old, new))
            sys.modules.pop(f"tiny.{name}", None)
        sys.modules.pop("tiny", None)
        importlib.invalidate_caches()
        total = importlib.import_module("tiny.main").total
        value = total(sys.modules["tiny.constants"].Pair(first=1, second=2))
        return value, bool(total.stats.cache_hits)

    return installed


def test_an_upgrade_runs_the_new_code(run):
    assert run() == (1111, False)
    edits = [
        ("x + OFFSET", "-x + OFFSET", 1109),
        ("by=0", "by=5", 1116),
        ("OFFSET = 1000", "OFFSET = 2000", 2111),
        ("[100, 200]", "[300, 200]", 1311),
        ("SMALL = 10", "SMALL = 20", 1121),
        ("first: int\n    second: int", "second: int\n    first: int", 1111),
    ]
    for old, new, value in edits:
        assert run(old, new) == (value, False)
    assert run() == (1111, True)


def test_an_edit_that_no_kernel_sees_compiles_nothing(run):
    run()
    assert run("\nfrom", "\nUNUSED = 1\nfrom") == (1111, True)


def test_a_build_with_bounds_checks_is_cached_apart(run, monkeypatch):
    for is_checked, is_cached in [(0, False), (1, False), (1, True), (0, True)]:
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", is_checked)
        assert run() == (1111, is_cached)


def test_a_damaged_file_is_written_again(run, tmp_path):
    run()
    for suffix, share in itertools.product(("nbi", "nbc"), (0, 0.5)):
        (path,) = (tmp_path / "cache").rglob(f"*.{suffix}")
        os.truncate(path, int(share * path.stat().st_size))
        assert [run(), run()] == [(1111, False), (1111, True)]


def test_without_a_folder_to_write_to(run, tmp_path, monkeypatch):
    """A file in a folder's place stops root too, whom permissions do not."""
    for blocked in ("cache", "home", "tiny/__pycache__"):
        (tmp_path / blocked).touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert [run(), run()] == [(1111, False)] * 2
