import importlib
import os
import time
from pathlib import Path

import pytest
import uproot


@pytest.fixture
def tasks(monkeypatch):
    """The module job_tasks, importable here and in every process that a test starts."""
    folder = str(Path(__file__).parent)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    return importlib.import_module("job_tasks")


@pytest.fixture
def events(data_dir):
    """300 entries with NanoAOD's names."""
    return data_dir / "events/tth_reco.root"


@pytest.fixture
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log")


@pytest.fixture(scope="session")
def bits():
    """Each branch of a file's only tree, so that == compares bit for bit."""

    def read(path):
        with uproot.open(path) as file:
            (tree,) = file.values(filter_classname="TTree")
            return {
                name: (branch.typename, [row.tobytes() for row in branch.array(library="np")])
                for name, branch in tree.items()
            }

    return read


@pytest.fixture
def serial(tasks, events, tmp_path_factory, bits):
    folder = tmp_path_factory.mktemp("serial")
    tasks.run(events, folder / "out.root", tasks.Task(folder))
    return bits(folder / "out.root")


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result

    return wait
