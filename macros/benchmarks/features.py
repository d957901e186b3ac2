"""CPU time of every feature, from Python and from the command line, on a small and a large input.

    python macros/benchmarks/features.py FOLDER [--peers] [--standalone MADGRAPH_FOLDER]

A command's time includes starting Python, the files and the report; a call from Python is warm.
--peers adds hep_ml's reweighter, and --standalone MadGraph's code for the folder's process.
Inputs and outputs go into FOLDER. Linux only.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from amplitudes import PROCESSES, both_calls, both_programs
from mem import BOTH, read
from scaling import EVENTS, repeated_lhe, run
from threadpoolctl import threadpool_limits

from hepeff import eff, jobs, mem, plot, samples
from hepeff.eff.export import to_cpp
from hepeff.mem.probing import generic_points
from hepeff.ntuple import Source

MASSES = [165.0, 169.0, 173.0, 177.0, 181.0]


class Feature(NamedTuple):
    """A later feature may use the files and the results of an earlier one."""

    name: str
    amount: str
    call: Callable[[], object] | None = None
    command: str | None = None
    peer: Callable[[], object] | None = None


def efficiency_features(large, asked):
    size = 100_000 if large else 5_000
    generate = partial(samples.generate, "b0", size, seed=7)
    made, kept, amount = generate(), {}, f"{size:,} events"
    pair, names = (made.original, made.selected), list(made.variables)
    files = "--original mc/original.root --selected mc/selected.root"
    tables = [np.column_stack([sample[name] for name in names]) for sample in pair]

    def fit():
        kept["model"] = eff.fit(*pair, variables=names)

    def fit_peer():
        from efficiency import PEERS
        from hep_ml.reweight import GBReweighter

        kept["peer"] = GBReweighter(**PEERS["hep_ml"].keywords).fit(*tables)

    def close():
        kept["closure"] = eff.closure(kept["model"], *pair)

    def draw():
        plot.render_report("", [plot.efficiency_section(kept["model"], kept["closure"])])

    yield Feature("`generate b0`", amount, generate, f"generate b0 -n {size} --seed 7 -o mc")
    command = f"eff fit {files} --vars {','.join(names)} -o fit"
    yield Feature("`eff fit`", amount, fit, command, fit_peer if asked.peers else None)
    yield Feature("`eff closure`", amount, close, f"eff closure fit/model.json {files} -o closure")
    yield Feature("its report alone", amount, draw)
    yield Feature(
        "`eff apply`",
        amount,
        lambda: kept["model"](pair[1]),
        "eff apply fit/model.json mc/selected.root -o eff.root",
        (lambda: kept["peer"].predict_weights(tables[1])) if asked.peers else None,
    )
    command = "eff export fit/model.json --format cpp -o eff.hpp"
    yield Feature("`eff export`", amount, lambda: to_cpp(kept["model"]), command)
    for shard, entries in enumerate((f":{size // 2}", f"{size // 2}:")):
        run(f"eff apply fit/model.json mc/selected.root --entries {entries} -o shard{shard}.root")
    merge = partial(jobs.merge_shards, "shard?.root", "merged.root", force=True)
    yield Feature("`merge`", amount, merge, "merge shard?.root -o merged.root")


def smeared(process, size):
    """The name of a file with at least so many events, and those events."""
    path = repeated_lhe(process, max(size, 100))
    return path, mem.generator_events(read(path, ["particles"], size).particles, smear=0.15)


def run_command(path, size, names, options, output="mem.root"):
    hypotheses = " ".join(f"--hypothesis {name}" for name in names)
    return f"mem run {path} {hypotheses} --entries :{size} {options} -o {output}"


def weighing_features(large, asked):
    size = 20_000 if large else 8
    if asked.standalone:
        theirs, ours, pairs = both_programs(asked.standalone)
        # MadGraph's first points also find out which helicities vanish.
        theirs.evaluator()(generic_points(ours, 100))
        peer, call = both_calls(theirs, ours, pairs, generic_points(ours, size))
    else:
        ours = mem.Process(PROCESSES[3])
        peer, call = None, partial(ours.evaluator(), generic_points(ours, size))
    yield Feature("matrix elements", f"{size:,} points", call, None, peer)
    size = 500 if large else 1
    amount = f"{size:,} event" + "s" * large
    for names in (["wh", "wbb"], ["zh", "zbb"], BOTH):
        path, events = smeared(names[0], size)
        for method in ("maximise", "integrate"):
            yield Feature(
                f"`mem run`, {' and '.join(names)}, `{method}`",
                amount,
                partial(mem.weigh, events, names, mem.Settings(method)),
                run_command(path, size, names, f"--smear 0.15 --method {method}"),
            )
    path, size = EVENTS / "ttbb_reco.root", 300 if large else 10
    stored = read(path, ["jets", "met", "electrons", "muons"], size)

    def select_and_weigh():
        events = mem.reconstructed_events(**{name: stored[name] for name in stored.fields})
        mem.weigh(mem.select_objects(events), BOTH)

    command = run_command(path, size, BOTH, "")
    yield Feature("the same on NanoAOD, `maximise`", f"{size} events", select_and_weigh, command)
    name = "ttbb_semilep" if large else "tth"
    describe = partial(mem.describe, name)
    yield Feature("`mem describe`", name, describe, f"mem describe {name}")


def analysis_features(large, _asked):
    size = 500 if large else 100
    amount, hypotheses = f"{size} events", [mem.Hypothesis.parse(name) for name in BOTH]
    paths, events = zip(*(smeared(name, size) for name in BOTH), strict=True)
    for path, name in zip(paths, BOTH, strict=True):
        run(run_command(path, size, BOTH, "--smear 0.15", f"{name}.root"))
    weights = [Source(f"{name}.root") for name in BOTH]
    weights = [each.read(each.names).columns for each in weights]
    compare = partial(mem.compare_samples, *weights, BOTH, trees=True)
    command = "mem report --signal tth.root --background ttbb.root -o report"
    yield Feature("`mem report`", amount, compare, command)

    few = size // 10

    def scan():
        for method in ("maximise", "integrate", "LN_SBPLX"):
            mem.scan_method(*(each[:few] for each in events), hypotheses, mem.Settings(), method)

    command = f"mem scan --signal {paths[0]} --background {paths[1]} --smear 0.15 -n {few}"
    yield Feature("`mem scan`", f"{few} events", scan, f"{command} --optimizer LN_SBPLX -o scan")

    precision = 0.003 if large else 0.02
    (tops,) = mem.Hypothesis.parse("tt_dilep").processes
    integrate = partial(mem.visible_cross_section, tops, precision=precision)
    command = f"mem cross-section --hypothesis tt_dilep --precision {precision}"
    yield Feature("`mem cross-section`, tt", f"to {precision:.1%}", integrate, command)

    transfer, cuts = "normalised-gaussian:0.15", mem.Cuts(35, 2.4, 15, 2.4)
    options = (
        f"--smear 0.15 --grid mt={','.join(map(str, MASSES))} --transfer {transfer} --min-jets 2 "
        "--jet-pt-min 35 --jet-eta-max 2.4 --lepton-pt-min 15 --lepton-eta-max 2.4"
    )
    run(run_command(repeated_lhe("tt_dilep", size), size, ["tt_dilep"], options, "grid.root"))
    logp = np.asarray(Source("grid.root").chunk().branch("tt_dilep_grid_logp")).T

    def measure():
        visible = mem.cross_section_scan(
            tops, "mt", MASSES, cuts, transfer=mem.load_transfer(transfer)
        )
        known = np.where(logp == mem.MISSING, np.nan, logp)
        mem.likelihood_scan(MASSES, known, visible.cross_sections)

    yield Feature("`mem likelihood`", amount, measure, "mem likelihood grid.root -o mass")

    files = [str(EVENTS / f"{name}_reco.root") for name in BOTH] * (20 if large else 1)
    stored = read(files, ["jets", "partons"], None)
    yield Feature(
        "`mem fit-transfer`",
        f"{len(stored):,} events",
        lambda: mem.fit_transfer(mem.match_jets(stored.jets, stored.partons)),
        f"mem fit-transfer {' '.join(files)} -o transfer",
    )


def cells(feature, *, warm_up):
    """On the small input everything runs twice, so that no timed run compiles."""

    def seconds(call):
        start = time.process_time()
        call()
        return time.process_time() - start

    measures = (
        feature.call and partial(seconds, feature.call),
        feature.command and (lambda: run(feature.command).cpu),
        feature.peer and partial(seconds, feature.peer),
    )
    times = [measure and [measure() for _ in range(1 + warm_up)][-1] for measure in measures]
    shown = (
        "" if t is None else np.format_float_positional(t, 2, fractional=False, trim="-")
        for t in times
    )
    return [feature.amount, *shown]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--standalone", type=lambda text: Path(text).resolve())
    asked = parser.parse_args()
    asked.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(asked.folder)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "hepeff", "--help"], check=True, capture_output=True)
    print(f"hepeff --help: {time.perf_counter() - start:.2f} s\n")
    print("| Feature", *(f"| {x} | Python | Command | Peer" for x in ("Small", "Large")), "|")
    print("|---" * 9 + "|")
    with threadpool_limits(1):
        for features in (efficiency_features, weighing_features, analysis_features):
            small = [cells(feature, warm_up=True) for feature in features(False, asked)]
            for first, feature in zip(small, features(True, asked), strict=True):
                row = [feature.name, *first, *cells(feature, warm_up=False)]
                print(f"| {' | '.join(row)} |", flush=True)
    print(f"\nhepeff demo: {run('demo -o demo').cpu:.0f} s")


if __name__ == "__main__":
    main()
