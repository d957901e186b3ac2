"""CPU time of every feature, from Python and from the command line, on a small and a large input.

    python macros/benchmarks/features.py FOLDER [--peers]

A command's time includes starting Python, the files and the report; a call from Python is warm.
--peers adds hep_ml's reweighter. amplitudes.py and mem.py compare with MadGraph and MadWeight.
Inputs and outputs go into FOLDER. Linux only.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scaling import EVENTS, repeated_lhe, run
from threadpoolctl import threadpool_limits

from hepeff import eff, mem, samples
from hepeff.eff.export import to_cpp
from hepeff.ntuple import Objects, Source

BOTH = ["tth", "ttbb"]


def efficiency_features(size, peers):
    """Rows of name, amount, call from Python, command, and the peer's call."""
    made, kept = samples.generate("b0", size, seed=7), {}
    pair, names = (made.original, made.selected), list(made.variables)
    files = "--original mc/original.root --selected mc/selected.root"
    tables = [np.column_stack([sample[name] for name in names]) for sample in pair]

    def fit():
        kept["model"] = eff.fit(*pair, variables=names)

    def fit_peer():
        from efficiency import PEERS
        from hep_ml.reweight import GBReweighter

        kept["peer"] = GBReweighter(**PEERS["hep_ml"].keywords).fit(*tables)

    def apply_peer():
        kept["peer"].predict_weights(tables[1])

    amount = f"{size:,} events"
    generate = f"generate b0 -n {size} --seed 7 -o mc"
    yield "generate", amount, lambda: samples.generate("b0", size, seed=7), generate, None
    command = f"eff fit {files} --vars {','.join(names)} -o fit"
    yield "eff fit", amount, fit, command, fit_peer if peers else None
    command = f"eff closure fit/model.json {files} -o closure"
    yield "eff closure", amount, lambda: eff.closure(kept["model"], *pair), command, None
    command = "eff apply fit/model.json mc/selected.root -o eff.root"
    yield (
        "eff apply",
        amount,
        lambda: kept["model"](pair[1]),
        command,
        apply_peer if peers else None,
    )
    command = "eff export fit/model.json --format cpp -o eff.hpp"
    yield "eff export", amount, lambda: to_cpp(kept["model"]), command, None


def read(path, collections, size):
    source = Source(str(path))
    return Objects(source, collections).read(source.chunk(0, size))


def weighing(path, size, names, method="maximise", output="mem.root"):
    events = mem.generator_events(read(path, ["particles"], size).particles, smear=0.15)
    hypotheses = " ".join(f"--hypothesis {name}" for name in names)
    command = f"mem run {path} {hypotheses} --smear 0.15 --method {method} --entries :{size}"
    return lambda: mem.weigh(events, names, mem.Settings(method)), f"{command} -o {output}"


def mem_features(size):
    amount, hundreds = f"{size:,} event" + "s" * (size > 1), max(size, 100)
    for process, names in {"wh": ["wh", "wbb"], "zh": ["zh", "zbb"], "tth": BOTH}.items():
        path = repeated_lhe(process, hundreds)
        for method in ("maximise", "integrate"):
            name = f"mem run, {' and '.join(names)}, {method}"
            yield name, amount, *weighing(path, size, names, method), None
    weights = []
    for process in BOTH:
        call, command = weighing(
            repeated_lhe(process, hundreds), hundreds, BOTH, output=f"{process}.root"
        )
        weights.append(call())
        run(command)
    command = "mem report --signal tth.root --background ttbb.root -o report"
    yield (
        "mem report",
        f"{hundreds:,} events",
        lambda: mem.compare_samples(*weights, BOTH, trees=True),
        command,
        None,
    )
    precision = 0.02 if size < 100 else 0.003
    (process,) = mem.Hypothesis.parse("tt_dilep").processes
    command = f"mem cross-section --hypothesis tt_dilep --precision {precision}"
    yield (
        "mem cross-section",
        f"to {precision:.1%}",
        lambda: mem.visible_cross_section(process, precision=precision),
        command,
        None,
    )


def other_features():
    path = EVENTS / "*_reco.root"
    stored = read(path, ["jets", "partons"], 600)
    command = f"mem fit-transfer {path} -o transfer"
    yield (
        "mem fit-transfer",
        "600 events",
        lambda: mem.fit_transfer(mem.match_jets(stored.jets, stored.partons)),
        command,
        None,
    )
    yield "mem describe", "", lambda: mem.describe("tth"), "mem describe --hypothesis tth", None
    scan = f"mem scan --signal {EVENTS}/tth.lhe.gz --background {EVENTS}/ttbb.lhe.gz --smear 0.15"
    yield (
        "mem scan, LN_SBPLX",
        "10 events",
        None,
        f"{scan} --optimizer LN_SBPLX -n 10 -o scan",
        None,
    )
    yield "merge", "", None, "merge tth.root -o merged.root", None
    yield "demo", "", None, "demo -o demo", None


def seconds(call, *, warm_up):
    if call is None:
        return ""
    if warm_up:
        call()
    start = time.process_time()
    call()
    return f"{time.process_time() - start:.3g}"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", action="store_true")
    asked = parser.parse_args()
    asked.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(asked.folder)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hepeff", "--help"], check=True, capture_output=True)
    print(f"hepeff --help: {time.perf_counter() - start:.2f} s\n")
    print("| Feature | Input | Python [s] | Command [s] | Peer [s] |\n|---|---|---|---|---|")
    groups = [
        (efficiency_features(5_000, asked.peers), True),
        (efficiency_features(100_000, asked.peers), False),
        (mem_features(1), True),
        (mem_features(500), False),
        (other_features(), True),
    ]
    with threadpool_limits(1):
        for rows, warm_up in groups:
            for name, amount, call, command, peer in rows:
                ours, theirs = seconds(call, warm_up=warm_up), seconds(peer, warm_up=False)
                print(
                    f"| {name} | {amount} | {ours} | {run(command).cpu:.1f} | {theirs} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
