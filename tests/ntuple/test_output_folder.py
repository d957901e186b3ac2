import errno
import shutil

import pytest

from hepeff.errors import OutputError
from hepeff.ntuple import OutputFolder

NAMES = ("model.json", "other.json", "report.html")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def fill(folder, files, error=None):
    with folder.writing() as place:
        for name, text in files.items():
            (place / name).parent.mkdir(exist_ok=True)
            (place / name).write_text(text)
        if error:
            raise error


OLD = {"model.json": "old", "other.json": "old", "plots/a.png": "old", "plots/b.png": "old"}
MINE = {"notes.txt": "mine", "plots/sketch.png": "mine"}


@pytest.fixture
def used(tmp_path):
    fill(OutputFolder(tmp_path, NAMES), OLD)
    for name, text in MINE.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_nothing_of_an_earlier_run_stays_and_all_of_the_users_does(used):
    new = {"model.json": "new", "plots/a.png": "new"}
    fill(OutputFolder(used, NAMES, force=True), new)
    assert contents(used) == new | MINE


def test_plots_are_not_replaced_unasked(tmp_path):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/a.png").write_text("mine")
    with pytest.raises(OutputError, match="--force"):
        OutputFolder(tmp_path, NAMES, patterns=["plots/*.png"])


def test_a_full_disk_changes_nothing(used):
    full = OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(OutputError, match="No space"):
        fill(OutputFolder(used, NAMES, force=True), {"report.html": "new"}, full)
    assert contents(used) == OLD | MINE


@pytest.mark.parametrize("failing", range(8))
def test_a_failure_while_files_are_moved_is_undone(used, monkeypatch, failing):
    move, calls = shutil.move, []

    def unreliable(here, there):
        calls.append(here)
        if len(calls) == failing + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return move(here, there)

    monkeypatch.setattr(shutil, "move", unreliable)
    with pytest.raises(OutputError):
        fill(OutputFolder(used, NAMES, force=True), {"model.json": "new", "plots/c.png": "new"})
    assert contents(used) == OLD | MINE


@pytest.mark.parametrize("force", [False, True])
def test_of_two_runs_the_second_fails(tmp_path, force):
    first, second = (OutputFolder(tmp_path, NAMES, force=force) for _ in range(2))
    fill(first, {"model.json": "first"})
    with pytest.raises(OutputError, match="another run"):
        fill(second, {"model.json": "second", "other.json": "second"})
    assert contents(tmp_path) == {"model.json": "first"}


def test_the_list_of_files_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "fit").mkdir()
    (tmp_path / "data.root").write_text("mine")
    (tmp_path / "fit/.hepeff-files").write_text(f"../data.root\n{tmp_path}/data.root\n")
    fill(OutputFolder(tmp_path / "fit", NAMES, force=True), {"model.json": "new"})
    assert contents(tmp_path) == {"data.root": "mine", "fit/model.json": "new"}
