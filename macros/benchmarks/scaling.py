"""How the commands scale with the input and with workers, and whether their results stay the same.

    python macros/benchmarks/scaling.py FOLDER [linear] [cores] [identical] [large]

linear     CPU time and peak memory of each command at one and ten times a usual size
cores      wall time of `mem run` on one and two cores; needs a quiet machine
identical  processes, dask with a killed worker, kill and resume, and merge, against a serial run
large      `eff apply` on 50 million events; needs 4 GB of disk

Inputs and outputs go into FOLDER. Linux only. By default all but `large` run.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

EVENTS = Path(__file__).resolve().parents[2] / "data/events"
MASSES = "m12,m23,m34,m123,m234"
HYPOTHESES = "--hypothesis tth --hypothesis ttbb"


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def start(command):
    arguments = [
        sys.executable,
        "-m",
        "hepeff",
        *command.split(),
        *["--force"] * (" -o " in command),
    ]
    with Path("log.txt").open("a") as log:
        return subprocess.Popen(arguments, stdout=log, stderr=log)


def run(command):
    """Memory is that of the largest single process, and CPU time that of all."""
    began, process = time.perf_counter(), start(command)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"`hepeff {command}` failed; see {Path('log.txt').absolute()}")
    return Cost(
        time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def in_another_process(function, *arguments):
    """A child starts with its parent's peak memory, so this one must stay small."""
    code = f"import runpy; runpy.run_path({__file__!r})[{function.__name__!r}](*{arguments!r})"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def write_repeated(path, entries):
    """The masses of d0/selected.root again and again, with event numbers."""
    import numpy as np

    from hepeff.ntuple import Provenance, Source, write_root

    masses = Source("d0/selected.root").read(MASSES.split(",")).columns
    rows = len(masses["m12"])
    batches = (
        {"event": np.arange(first, min(first + rows, entries))}
        | {name: column[: entries - first].astype("f4") for name, column in masses.items()}
        for first in range(0, entries, rows)
    )
    write_root(path, Provenance("scaling"), trees={"events": batches})


def print_digest(path):
    import hashlib

    import uproot

    with uproot.open(path) as file:
        (tree,) = file.values(filter_classname="TTree")
        content = b"".join(branch.array(library="np").tobytes() for branch in tree.values())
    print(hashlib.sha256(content).hexdigest())


def repeated(entries):
    """The name of an ntuple of that length, for the cheap model that this also makes."""
    if not Path("cheap/model.json").exists():
        run("generate d0 -n 100000 -o d0")
        run(f"eff fit {samples('d0')} --vars {MASSES} --method paper --no-report -o cheap")
    if not Path(path := f"masses_{entries}.root").exists():
        in_another_process(write_repeated, path, entries)
    return path


def repeated_lhe(process, events):
    text = gzip.decompress((EVENTS / f"{process}.lhe.gz").read_bytes())
    first, end = text.index(b"<event"), text.index(b"</LesHouchesEvents>")
    with gzip.open(path := f"{process}_{events}.lhe.gz", "wb", compresslevel=1) as file:
        file.writelines([text[:first], *[text[first:end]] * (events // 100), text[end:]])
    return path


def samples(folder):
    return f"--original {folder}/original.root --selected {folder}/selected.root"


def commands(scale):
    """Name, events and command line, in an order in which each finds its input."""
    rows, sample, events = 1_000_000 * scale, 20_000 * scale, 100 * scale
    ntuple, folder = repeated(rows), f"d0_{scale}"
    yield "generate", sample, f"generate d0 -n {sample} -o {folder}"
    yield "eff fit", sample, f"eff fit {samples(folder)} --vars {MASSES} -o fit_{scale}"
    yield "eff closure", sample, f"eff closure cheap/model.json {samples(folder)} -o closure"
    yield "eff apply", rows, f"eff apply cheap/model.json {ntuple} -o eff.root"
    yield "merge", rows, "merge eff.root -o merged.root"
    for process in ("tth", "ttbb"):
        lhe = repeated_lhe(process, events)
        yield (
            f"mem run, {process}",
            events,
            f"mem run {lhe} {HYPOTHESES} --smear 0.15 -o {process}.root",
        )
    yield "mem report", events, "mem report --signal tth.root --background ttbb.root -o report"
    lhe = repeated_lhe("tth", 100 * events)
    yield "mem run, reading only", 100 * events, f"mem run {lhe} {HYPOTHESES} --cut 0 -o none.root"


def linear():
    for _, _, command in commands(1):  # so that no timed run compiles
        run(command)
    small = [(name, size, run(command)) for name, size, command in commands(1)]
    print("| Command | Events | CPU seconds at 1× | at 10× | Ratio | MB at 1× | at 10× |")
    print("|---|---|---|---|---|---|---|")
    for (name, size, one), (_, _, command) in zip(small, commands(10), strict=True):
        ten = run(command)
        times = f"{one.cpu:.1f} | {ten.cpu:.1f} | {ten.cpu / one.cpu:.1f}"
        print(f"| {name} | {size:,} | {times} | {one.megabytes:.0f} | {ten.megabytes:.0f} |")


def cores():
    command = f"mem run {repeated_lhe('tth', 3000)} {HYPOTHESES} --smear 0.15 -o mem.root"
    run(f"{command} --entries 0:2")
    print(f"mem run, warm start on one event: {run(f'{command} --entries 0:1').wall:.2f} s")
    for events in (500, 3000):
        one, two = (run(f"{command} --entries 0:{events} --jobs {jobs}") for jobs in (1, 2))
        print(
            f"mem run, {events} events: {one.wall:.1f} s on one core, {two.wall:.1f} s on two, "
            f"{one.wall / two.wall:.2f} times; CPU {one.cpu:.1f} s and {two.cpu:.1f} s"
        )


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain; see {Path('log.txt').absolute()}")
        time.sleep(0.01)


def under_way(command):
    """Start a run into other.root, and return when it has finished two ranges."""
    process = start(f"{command} -o other.root")
    wait_for(lambda: len(list(Path().glob(".other.root.parts/*/[0-9]*"))) >= 2)
    return process


def on_dask_losing_a_worker(command):
    local = "--protocol tcp --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    notice = Path("scheduler.json")
    notice.unlink(missing_ok=True)
    with ExitStack() as stack:

        def dask(arguments):
            words = [sys.executable, "-m", "dask", *arguments.split(), *local.split()]
            process = stack.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        dask(f"scheduler --port 0 --scheduler-file {notice}")
        wait_for(lambda: notice.exists() and notice.read_text().rstrip().endswith("}"))
        address = json.loads(notice.read_text())["address"]
        workers = [dask(f"worker {address} --nthreads 1 --no-nanny") for _ in range(2)]
        process = under_way(f"{command} --scheduler {address}")
        workers[0].kill()
        process.wait()


def killed_and_resumed(command):
    with under_way(f"{command} --jobs 2") as process:
        process.kill()
    run(f"{command} -o other.root")


def sharded_and_merged(command):
    run(f"{command} --entries 0:137 -o shard_a.root")
    run(f"{command} --entries 137: -o shard_b.root")
    run("merge shard_b.root shard_a.root -o other.root")


def on_two_processes(command):
    run(f"{command} --jobs 2 -o other.root")


def identical():
    ntuple = repeated(3_000_000)
    if not Path("auto/model.json").exists():
        run("generate d0 -n 10000 -o d0_auto")
        run(f"eff fit {samples('d0_auto')} --vars {MASSES} --no-report -o auto")
    for name, command in {
        "eff apply": f"eff apply auto/model.json {ntuple}",
        "mem run": f"mem run {repeated_lhe('tth', 400)} {HYPOTHESES} --smear 0.15",
    }.items():
        run(f"{command} -o serial.root")
        serial = in_another_process(print_digest, "serial.root")
        for way in (
            on_two_processes,
            on_dask_losing_a_worker,
            killed_and_resumed,
            sharded_and_merged,
        ):
            Path("other.root").unlink(missing_ok=True)
            shutil.rmtree(".other.root.parts", ignore_errors=True)
            way(command)
            same = in_another_process(print_digest, "other.root") == serial
            print(
                f"{name}, {way.__name__.replace('_', ' ')}: {'identical' if same else 'DIFFERENT'}"
            )


def large():
    cost = run(f"eff apply cheap/model.json {repeated(50_000_000)} -o eff.root")
    print(f"eff apply, 50,000,000 events: {cost.cpu:.0f} s of CPU, {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (linear, cores, identical, large)}
    if len(sys.argv) < 2 or not parts.keys() >= set(sys.argv[2:]) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    for name in sys.argv[2:] or ("linear", "cores", "identical"):
        parts[name]()
