import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import awkward as ak
import numpy as np
import psutil
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from hepeff.errors import HepeffError, InputError, OutputError
from hepeff.jobs import merge_shards
from hepeff.jobs.ranges import gaps, split
from hepeff.ntuple import Source, read_provenance


def starts(log):
    """The first entry of each range that was computed, apart from the one-entry trial."""
    ranges = [tuple(map(int, path.name.split("-")[:2])) for path in log.glob("*-*")]
    return sorted(start for start, stop in ranges if stop - start > 1)


def test_rows_event_numbers_and_kept_branches(tasks, events, log, tmp_path):
    output = tmp_path / "out.root"
    keep = ("Muon_*", "MET_pt", "event")
    result = tasks.run(events, output, tasks.Task(log), keep=keep, entries=slice(7, 250))
    with uproot.open(events) as theirs, uproot.open(output) as ours:
        stored, written = theirs["Events"].arrays(entry_start=7, entry_stop=250), ours["result"]
        assert written["pair"].array()[:, 1].to_list() == list(range(7, 250))
        for name in ("run", "event", "MET_pt", "Muon_pt", "Muon_charge"):
            assert ak.array_equal(written[name].array(), stored[name])
    few = int(ak.sum(stored.nJet < 4))
    assert result.status_counts == {"status": {0: 243 - few, 1: few}}
    assert read_provenance(output)["sources"]["input"]["files"][0]["entries"] == 300
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    ("keep", "reason"),
    [("MET_p", "did you mean 'MET_pt'"), ("Tau_*", "matches 'Tau_"), ("value", "has its own")],
)
def test_faults_in_keep(tasks, events, log, tmp_path, keep, reason):
    source = Source(events, definitions={"value": "MET_pt"})
    with pytest.raises(InputError, match=reason):
        tasks.run(source, tmp_path / "out.root", tasks.Task(log), keep=(keep,))
    assert list(tmp_path.iterdir()) == []


def test_an_output_that_the_input_would_hide(tasks, events, log, tmp_path, bits):
    first, second = tmp_path / "first.root", tmp_path / "second.root"
    tasks.run(events, first, tasks.Task(log))
    source = Source(events, friends=[first])
    with pytest.raises(InputError, match=r"would have value, pair, status, .*--prefix"):
        tasks.run(source, second, tasks.Task(log))
    with pytest.raises(InputError, match="letters, digits"):
        tasks.run(source, second, tasks.Task(log), prefix="new.")
    result = tasks.run(source, second, tasks.Task(log), prefix="new_", keep=("value",))
    written = bits(second)
    assert list(written) == ["run", "event", "value", "new_value", "new_pair", "new_status"]
    assert written["new_value"] == written["value"]
    assert list(result.status_counts) == ["status"]
    assert read_provenance(second)["prefix"] == "new_"


def test_a_shard_without_events_has_the_same_branches(tasks, events, log, tmp_path, bits, serial):
    tasks.run(events, tmp_path / "out.root", tasks.Task(log), entries=slice(400, 500))
    assert bits(tmp_path / "out.root") == {name: (kind, []) for name, (kind, _) in serial.items()}


def test_an_input_without_a_tree_gives_an_output_without_one(tasks, log, tmp_path):
    uproot.recreate(tmp_path / "in.root").close()
    tasks.run(f"{tmp_path}/in.root:Events", tmp_path / "out.root", tasks.Task(log), keep=("x",))
    merge_shards(tmp_path / "out.root", tmp_path / "merged.root")
    assert Source(f"{tmp_path}/merged.root:result").is_blank


def test_a_dry_run_reads_and_writes_nothing(tasks, events, log, tmp_path, capsys):
    options = {"dry_run": True, "keep": ("MET_pt",), "entries": slice(5, None)}
    assert tasks.run(events, tmp_path / "new/out.root", tasks.Task(log), **options) is None
    shown = capsys.readouterr().out
    assert "Branches read (5): Jet_pt, nJet, run, event, MET_pt" in shown
    assert "Entries: 5:300" in shown
    assert list(tmp_path.iterdir()) == list(log.iterdir()) == []


def test_guards_come_before_the_work(tasks, events, log, tmp_path):
    copy = shutil.copy(events, tmp_path)
    with pytest.raises(OutputError, match="is an input"):
        tasks.run(copy, copy, tasks.Task(log), force=True)
    with pytest.raises(OutputError, match="--force"):
        tasks.run(events, copy, tasks.Task(log))
    assert list(log.iterdir()) == []


@pytest.mark.parametrize("other_threads", [False, True], ids=["fork", "spawn"])
def test_processes_give_the_serial_result(
    tasks, events, log, tmp_path, bits, serial, other_threads
):
    finished = threading.Event()
    if other_threads:
        threading.Thread(target=finished.wait).start()
    try:
        tasks.run(events, tmp_path / "out.root", tasks.Task(log), smallest_chunk=3, jobs=2)
    finally:
        finished.set()
    assert bits(tmp_path / "out.root") == serial


@pytest.mark.parametrize("jobs", [1, 2])
def test_resume_after_a_kill(tasks, events, log, tmp_path, bits, serial, wait_for, jobs):
    output = tmp_path / "out.root"
    arguments = map(str, [tasks.__file__, events, output, log, 150, jobs])
    with subprocess.Popen([sys.executable, *arguments]) as process:
        try:
            wait_for(lambda: len(list(tmp_path.glob(".*/*/[0-9]*"))) == (7 if jobs == 1 else 14))
            workers = psutil.Process(process.pid).children()
        finally:
            process.kill()
    wait_for(lambda: not any(map(is_alive, workers)))
    assert not output.exists()
    again = log / "again"
    again.mkdir()
    result = tasks.run(events, output, tasks.Task(again))
    assert starts(again) == (list(range(140, 300, 20)) if jobs == 1 else [140])
    assert result.resumed == 300 - 20 * len(starts(again))
    assert bits(output) == serial
    assert list(tmp_path.iterdir()) == [output]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_dead_worker_is_reported(tasks, events, log, tmp_path, wait_for):
    def kill_the_waiting_worker():
        (waiting,) = wait_for(lambda: list(log.glob("140-*")))
        os.kill(int(waiting.name.split("-")[2]), signal.SIGKILL)

    threading.Thread(target=kill_the_waiting_worker).start()
    with pytest.raises(HepeffError, match="a worker died"):
        tasks.run(events, tmp_path / "out.root", tasks.Task(log, gate=150), jobs=2)


def test_resume_never_mixes_configs_or_inputs(tasks, events, log, tmp_path, bits, serial):
    def interrupt(source, scale):
        with pytest.raises(InputError, match="150"):
            tasks.run(source, output, tasks.Task(log, scale, fail_at=150))

    output = tmp_path / "out.root"
    with uproot.open(events) as original, uproot.recreate(tmp_path / "in.root") as other:
        other["Events"] = original["Events"].arrays(["Jet_pt", "nJet"])[::-1]
    interrupt(events, 2.0)
    interrupt(Source(events, definitions={"Jet_pt": "2*Jet_pt"}), 1.0)
    interrupt(tmp_path / "in.root", 1.0)
    shutil.copy(events, tmp_path / "in.root")
    assert tasks.run(tmp_path / "in.root", output, tasks.Task(log)).resumed == 0
    assert bits(output) == serial


def test_a_damaged_checkpoint_is_done_again(tasks, events, log, tmp_path, bits, serial):
    with pytest.raises(InputError):
        tasks.run(events, tmp_path / "out.root", tasks.Task(log, fail_at=150))
    first, second, *_ = sorted(tmp_path.glob(".*/*/*.npz"))
    first.write_bytes(first.read_bytes()[:500])
    second.write_bytes(second.read_bytes()[:250] + b"\xff" * 8 + second.read_bytes()[258:])
    assert tasks.run(events, tmp_path / "out.root", tasks.Task(log)).resumed == 100
    assert bits(tmp_path / "out.root") == serial


@contextmanager
def no_file_larger_than(size):
    """The kernel then fails a write part-way, as it does on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("room", "saved"), [(500, 0), (6000, 300), (12_000, 300)])
def test_a_full_disk(tasks, events, log, tmp_path, bits, serial, room, saved):
    output = tmp_path / "out.root"
    output.write_bytes(b"earlier")
    with pytest.raises(OutputError, match=r"cannot write .*out\.root"), no_file_larger_than(room):
        tasks.run(events, output, tasks.Task(log), force=True)
    assert output.read_bytes() == b"earlier"
    assert list(tmp_path.rglob(".*out.root")) == []
    assert tasks.run(events, output, tasks.Task(log), force=True).resumed == saved
    assert bits(output) == serial


@given(
    done=st.lists(st.tuples(st.integers(10, 500), st.integers(10, 500)), max_size=4),
    largest=st.integers(1, 100),
    workers=st.integers(1, 8),
)
def test_ranges_cover_what_is_left_exactly_once(done, largest, workers):
    covered = [range(*ends) for ends in done]
    parts = split(gaps(range(10, 500), covered), largest, 3, workers)
    left = [entry for entry in range(10, 500) if not any(entry in part for part in covered)]
    assert [entry for part in parts for entry in part] == left
    assert all(0 < len(part) <= largest for part in parts)


@pytest.mark.parametrize("entries", [300, 1000, 100_000])
def test_two_workers_finish_together(entries):
    busy = np.zeros(2)
    for part in split([range(entries)], 200, 8, 2):
        busy[busy.argmin()] += len(part)
    assert np.ptp(busy) <= 8
