import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The project's own example events and reference values."""
    return Path(__file__).parent.parent / "data"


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
