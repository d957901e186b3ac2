"""A real dask scheduler and two worker processes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from hepeff.errors import HepeffError, InputError

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tasks, tmp_path_factory, wait_for):
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--protocol", "tcp", *LOOPBACK]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        notice = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", notice)
        wait_for(lambda: notice.exists() and notice.read_text().rstrip().endswith("}"))
        address = json.loads(notice.read_text())["address"]
        for threads in "12":
            start("worker", address, "--nthreads", threads, "--no-nanny")
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, scheduler=scheduler)


def test_bit_for_bit_also_when_a_worker_is_killed(
    tasks, events, log, tmp_path, bits, serial, cluster, wait_for
):
    def run(name, **behaviour):
        task = tasks.Task(log, **behaviour)
        tasks.run(events, tmp_path / name, task, smallest_chunk=10, scheduler=cluster.address)
        return bits(tmp_path / name)

    def holders_of(entry):
        logged = (map(int, path.name.split("-")) for path in log.glob("*-*"))
        return [pid for start, stop, pid, _ in logged if start <= entry < stop]

    with ThreadPoolExecutor(1) as background:
        result = background.submit(run, "killed.root", gate=150)
        (victim,) = wait_for(lambda: holders_of(150))
        os.kill(victim, signal.SIGKILL)
        (log / "open").touch()
        assert result.result() == serial
    assert len(set(holders_of(150)) - {victim, os.getpid()}) == 1
    assert run("undisturbed.root") == serial
    with pytest.raises(InputError, match="150"):
        run("failed.root", fail_at=150)


def test_a_lost_scheduler_is_reported_and_the_run_resumes(
    tasks, events, log, tmp_path, bits, serial, cluster, wait_for, monkeypatch
):
    monkeypatch.setattr("hepeff.jobs.cluster._CONNECT_SECONDS", 1)
    output = tmp_path / "out.root"
    with ThreadPoolExecutor(1) as background:
        task = tasks.Task(log, gate=150)
        result = background.submit(tasks.run, events, output, task, scheduler=cluster.address)
        wait_for(lambda: list(tmp_path.glob(".*/*/[0-9]*")))
        cluster.scheduler.kill()
        with pytest.raises(HepeffError, match=r"the cluster at .* failed"):
            result.result()
    assert tasks.run(events, output, tasks.Task(log)).resumed > 0
    assert bits(output) == serial


def test_no_scheduler(tasks, events, log, tmp_path, monkeypatch):
    monkeypatch.setattr("hepeff.jobs.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound, so that nobody else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="no dask scheduler answers"):
            tasks.run(events, tmp_path / "out.root", tasks.Task(log), scheduler=address)
