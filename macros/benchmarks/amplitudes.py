"""CPU time of the matrix elements, alone or beside MadGraph's standalone code.

    python macros/benchmarks/amplitudes.py ['PROCESS' ...] [--standalone FOLDER ...] [--density]

A folder is MadGraph's `output standalone`. It is compiled with -O3 -march=native -ffast-math, and
both programs then compute the same subprocesses at the same points, in turns.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from hepeff.mem import BUILT_IN, PDF, Beams, Process, StandaloneProcess
from hepeff.mem.probing import generic_points
from hepeff.mem.scales import PartonicDensity

TOPS = "(t > w+ b, w+ > l+ vl), (t~ > w- b~, w- > l- vl~)"
PROCESSES = [
    "p p > z h, z > l+ l-, h > b b~",
    f"p p > t t~, {TOPS}",
    f"p p > t t~ h, {TOPS}, h > b b~",
    f"p p > t t~ b b~, {TOPS}",
    f"p p > t t~ j j, {TOPS}",
    f"p p > t t~ t t~, {TOPS}",
    "p p > w+ j j j j, w+ > l+ vl",
    "p p > e+ ve b mu- vm~ b~ b b~",
]
# Not a power of two, which would send all components of a point to one line of the cache.
POINTS = 520


def microseconds(*calls: Callable[[], object], turns: int = 9) -> np.ndarray:
    """The median CPU time of each call, measured in turns of 30 ms."""
    times = np.empty((turns, len(calls)))
    for call in calls:
        call()
    for turn in times:
        for index, call in enumerate(calls):
            start, count = time.process_time(), 0
            while time.process_time() - start < 0.03:
                for _ in range(count // 4 + 1):
                    call()
                count += count // 4 + 1
            turn[index] = (time.process_time() - start) / count
    return 1e6 * np.median(times, axis=0)


def alone(strings: list[str]) -> None:
    print("| Process | Channels | Build, s | µs a point | µs a call with 8 points |")
    print("|---|---|---|---|---|")
    for string in strings:
        start = time.process_time()
        process = Process(string)
        evaluate = process.evaluator()
        build = time.process_time() - start
        many, few = microseconds(
            *(partial(evaluate, generic_points(process, n)) for n in (POINTS, 8))
        )
        figures = f"{len(process.channels)} | {build:.2f} | {many / POINTS:.3g} | {few:.1f}"
        print(f"| `{string}` | {figures} |")


def densities() -> None:
    """Σ f f |M|² of all subprocesses, as the weights call it."""
    print("| Hypothesis | Fixed scale, µs | In single precision | And with `half_ht` |")
    print("|---|---|---|---|")
    for name in ("tt_dilep", "tth", "tth_semilep", "ttbb", "ttbb_semilep"):
        process = Process(BUILT_IN[name][0])
        calls = [
            PartonicDensity(process, PDF(), Beams(), scale, tolerance=tolerance)
            for scale, tolerance in ((91.188, 0), (91.188, 1e-4), ("half_ht", 1e-4))
        ]
        momenta = generic_points(process, 2000)
        times = microseconds(*(partial(call, momenta) for call in calls), turns=5) / 2000
        print(f"| `{name}` | {' | '.join(f'{time:.2f}' for time in times)} |")


def both_programs(folder: str) -> tuple[Process, Process, list[tuple[int, int]]]:
    """MadGraph's process, ours, and the pairs of channels that are the same."""
    os.environ["FFLAGS"] = "-O3 -march=native -ffast-math -fno-semantic-interposition"
    theirs = StandaloneProcess(folder)
    ours = Process(theirs.string, **theirs.parameters)
    ours_of = {pair: i for i, channel in enumerate(ours.channels) for pair in channel.flavours}
    # MadGraph lists a few final states in another order; then no point is common to both.
    pairs = [
        (i, ours_of[channel.flavours[0]])
        for i, channel in enumerate(theirs.channels)
        if channel.flavours[0] in ours_of
    ]
    return theirs, ours, pairs


def both_calls(theirs: Process, ours: Process, pairs: list, momenta: np.ndarray) -> list:
    # Where we find two channels equal, MadGraph is spared the second as well.
    distinct = {j: i for i, j in reversed(pairs)}
    return [
        partial(process.evaluator(list(channels)), momenta)
        for process, channels in ((theirs, distinct.values()), (ours, distinct))
    ]


def beside_madgraph(folder: str) -> None:
    theirs, ours, pairs = both_programs(folder)
    momenta = generic_points(ours, POINTS)
    rows = {str(theirs.channels[i].flavours[0][0]): [(i, j)] for i, j in pairs} | {"all": pairs}
    print(
        f"\n`{ours.string}`\n\n| Beams | MadGraph, µs | hepeff, µs | Ratio | Largest difference |"
    )
    print("|---|---|---|---|---|")
    for label, chosen in rows.items():
        calls = both_calls(theirs, ours, chosen, momenta)
        slow, fast = microseconds(*calls) / POINTS
        difference = np.abs(calls[1]() / calls[0]() - 1).max()
        print(f"| {label} | {slow:.3g} | {fast:.3g} | {slow / fast:.0f} | {difference:.0e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("process", nargs="*", help="by default a list from small to large")
    parser.add_argument("--standalone", nargs="+", default=[], metavar="FOLDER")
    parser.add_argument("--density", action="store_true", help="with the parton densities")
    arguments = parser.parse_args()
    if arguments.density:
        densities()
    if arguments.process or not (arguments.standalone or arguments.density):
        alone(arguments.process or PROCESSES)
    for folder in arguments.standalone:
        beside_madgraph(folder)


if __name__ == "__main__":
    main()
