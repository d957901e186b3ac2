import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_hidden_tolerance(monkeypatch):
    """`approx` accepts any difference below 1e-12, and weights are often far smaller than that."""
    approx = pytest.approx

    def strict(expected, rel=None, abs=None, **others):
        if abs is None and isinstance(expected, float) and expected != 0:
            rel, abs = rel or 1e-6, 0
        return approx(expected, rel, abs, **others)

    monkeypatch.setattr(pytest, "approx", strict)


@pytest.fixture(autouse=True)
def own_log_handlers(monkeypatch):
    """The command line adds a handler that prints, which must not outlive the test that ran it."""
    monkeypatch.setattr(logging.getLogger("hepeff"), "handlers", [])


@pytest.fixture(scope="session")
def data_dir():
    """The project's own example events and reference values."""
    return Path(__file__).parent.parent / "data"


@pytest.fixture
def run_page(data_dir, tmp_path):
    """Run the examples of a page of docs/ in `tmp_path`, and `then` more code with their names."""

    def run(page, then=""):
        macro, path = data_dir.parent / "macros/run_page.py", data_dir.parent / "docs" / page
        command = [sys.executable, macro, path, "--then", then]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]

    return run


@pytest.fixture(scope="session")
def public_file():
    """Find a file of scikit-hep-testdata in $HEPEFF_TESTDATA; never download it."""
    folder = os.environ.get("HEPEFF_TESTDATA")

    def find(name):
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"needs {name} from scikit-hep-testdata in $HEPEFF_TESTDATA")
        import skhep_testdata

        return Path(skhep_testdata.data_path(name, cache_dir=folder))

    return find
