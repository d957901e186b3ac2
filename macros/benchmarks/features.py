"""CPU time of every command, on a small and on a large input.

    python macros/benchmarks/features.py FOLDER [efficiency] [weights] [results] [--peers]

Each is timed twice: in a Python session that has run the command before, and from a shell, which
adds the imports and the loading of kernels. Every time includes the files and the report. --peers
adds hep_ml's reweighter, in the session. All files go into FOLDER. Linux only.
"""

import argparse
import os
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

import awkward as ak
import numpy as np
import uproot
from scaling import EVENTS, repeated_lhe, run
from threadpoolctl import threadpool_limits

from hepeff.cli.main import main as hepeff
from hepeff.ntuple import Source

ANGLES = "q2,cos_theta_l,cos_theta_k,phi"
BOX = "--range q2=1.1,6 --range cos_theta_l=-1,1 --range cos_theta_k=-1,1 --range phi=-3.14,3.14"
BOTH = "--hypothesis tth --hypothesis ttbb"
# A measurement needs a normalised transfer function, and cuts inside the generator's.
MEASURED = (
    "--smear 0.15 --transfer normalised-gaussian:0.15 --min-jets 2 --no-fit "
    "--jet-pt-min 35 --jet-eta-max 2.4 --lepton-pt-min 15 --lepton-eta-max 2.4"
)


class Feature(NamedTuple):
    """A command, whose words hold no space. It may use the files of the features before it."""

    command: str
    variant: str
    amount: str
    peer: Callable[[], object] | None = None

    @property
    def name(self):
        words = self.command.split()
        name = " ".join(words[: 2 if words[0] in ("eff", "reweight", "mem") else 1])
        return f"`{name}`" + f", {self.variant}" * bool(self.variant)


def efficiency(large):
    size, kept = 100_000 if large else 5_000, {}
    events, pair = f"{size:,} events", "--original mc/original.root --selected mc/selected.root"

    def table(sample):
        columns = Source(f"mc/{sample}.root").read(ANGLES.split(",")).columns
        return np.column_stack(list(columns.values()))

    def fit_peer():
        from efficiency import PEERS
        from hep_ml.reweight import GBReweighter

        peer = GBReweighter(**PEERS["hep_ml"].keywords)
        kept["peer"] = peer.fit(table("original"), table("selected"))

    def apply_peer():
        kept["peer"].predict_weights(table("selected"))

    model, original, selected = "fit/model.json", "mc/original.root", "mc/selected.root"
    yield Feature(f"generate b0 -n {size} --seed 7 -o mc", "", events)
    yield Feature(
        f"eff fit {pair} --vars {ANGLES} --no-report -o fit", "no report", events, fit_peer
    )
    command = f"eff fit {pair} --decay K,pi,mup,mum --no-report -o laboratory"
    yield Feature(command, "laboratory stage, no report", events)
    yield Feature(f"eff closure {model} {pair} -o closure", "with its report", events)
    yield Feature(f"eff apply {model} {selected} -o eff.root", "", events, apply_peer)
    yield Feature(f"eff export {model} --format cpp -o eff.hpp", "", events)
    yield Feature(f"eff yield {model} {selected} --slices q2=paper -o out", "", events)
    yield Feature(f"eff average {model} {original} --slices q2=paper -o out", "", events)
    yield Feature(f"eff ratio {model} {original} --weight cos_theta_k^2 -o out", "", events)
    yield Feature(f"eff generator-cut {original} --passed K_PZ>10 -o out", "", events)
    command = f"eff integrals {model} {BOX} --basis a=1 --basis b=cos_theta_l -o out"
    yield Feature(command, "", "2 functions")
    order = 6 if large else 2
    orders = f"--orders cos_theta_l={order},cos_theta_k={order},phi={order}"
    yield Feature(f"eff legendre {model} {BOX} {orders} -o out", "", f"{(order + 1) ** 3} terms")
    command = f"reweight fit --simulation {original} --data {selected} --vars {ANGLES} -o rw"
    yield Feature(command, "with its report", events)
    yield Feature(f"reweight apply rw/model.json {original} -o rw.root", "", events)
    for shard, entries in enumerate((f":{size // 2}", f"{size // 2}:")):
        in_session(f"eff apply {model} {selected} --entries {entries} -o shard{shard}.root")
    yield Feature("merge shard?.root -o merged.root", "", events)


def smeared(process, size):
    return f"{repeated_lhe(process, max(size, 100))} --entries :{size}"


def repeated_nanoaod(copies):
    events = uproot.open(f"{EVENTS}/tth_reco.root:Events").arrays(filter_name="[!n]*", how="zip")
    with uproot.recreate(path := "repeated.root") as file:
        branches = {name: ak.concatenate([events[name]] * copies) for name in events.fields}
        file.mktree("Events", branches)
    return path, len(events) * copies


def weights(large):
    size = 500 if large else 1
    events = f"{size:,} event" + "s" * large
    command = f"mem run {smeared('wh', size)} --hypothesis wh --hypothesis wbb --smear 0.15"
    yield Feature(f"{command} -o mem.root", "WH and Wbb", events)
    command = f"mem run {smeared('tth', size)} {BOTH} --smear 0.15"
    yield Feature(f"{command} -o mem.root", "ttH and ttbb", events)
    yield Feature(f"{command} --method integrate -o mem.root", "the same to 3%", events)
    size = 100 if large else 1
    single = "--hypothesis tth_semilep --hypothesis ttbb_semilep"
    command = f"mem run {EVENTS}/tth_1l.root {single} --entries :{size} -o mem.root"
    yield Feature(command, "one lepton, NanoAOD", f"{size} event" + "s" * large)
    command = command.replace(single, "--hypothesis tt_semilep --kinematic-fit 3 --free-mass t")
    yield Feature(command, "kinematic fit of tt", f"{size} event" + "s" * large)
    name = "ttbb_semilep" if large else "tth"
    yield Feature(f"mem describe {name}", "", name)
    size = 30 if large else 10
    files = f"--signal {EVENTS}/tth.lhe.gz --background {EVENTS}/ttbb.lhe.gz"
    command = f"mem scan {files} --smear 0.15 -n {size} --optimizer LN_SBPLX -o scan"
    yield Feature(command, "", f"{size} events")
    precision = 0.003 if large else 0.02
    command = f"mem cross-section --hypothesis tt_dilep --precision {precision}"
    yield Feature(command, "tt", f"to {precision:.1%}")
    path, size = repeated_nanoaod(100 if large else 2)
    yield Feature(f"mem fit-transfer {path} -o transfer", "", f"{size:,} events")


def results(large):
    size = 2_000 if large else 100
    events = f"{size:,} events"
    varied = "--jet-variation up=1.02 --jet-variation down=0.98 --event-variables --no-fit"
    commands = [
        f"mem run {smeared(name, size)} --hypothesis wh --hypothesis wbb --smear 0.15 {varied} "
        f"-o {name}.root"
        for name in ("wh", "wbb")
    ]
    yield Feature(commands[0], "WH and Wbb, two variations", events)
    in_session(commands[1])
    yield Feature("mem report --signal wh.root --background wbb.root -o report", "", events)
    samples = (
        "--signal wh=wh.root --background wbb=wbb.root --generator-weight 1 "
        "--cross-section wh=40 --cross-section wbb=900"
    )
    yield Feature(f"mem train {samples} -o classifier", "", events)
    yield Feature("mem score classifier/classifier.json wh.root -o score.root", "", events)
    yield Feature(f"mem templates {samples} --variable llr --luminosity 3 -o templates", "", events)
    command = f"mem run {smeared('tt_dilep', size)} --hypothesis tt_dilep --grid mt=165:181:4"
    yield Feature(f"{command} {MEASURED} -o grid.root", "tt at five masses", events)
    yield Feature("mem likelihood grid.root -o mass", "top mass", events)
    Path("zh.yaml").write_text("hypothesis: 'zh=p p > z h, z > l+ l-, h > b b~ @ higgs'")
    command = f"mem run {smeared('zh', size)} --config zh.yaml --couplings c_zz,c_zz_odd"
    yield Feature(f"{command} {MEASURED} -o zh.root", "ZH in two couplings", events)
    command = "mem likelihood zh.root --range c_zz=-6:6 --range c_zz_odd=-6:6 -o couplings"
    yield Feature(command, "two couplings", events)


GROUPS = {group.__name__: group for group in (efficiency, weights, results)}


def in_session(command):
    words = [*command.split(), *["--force"] * (" -o " in command)]
    with Path("log.txt").open("a") as log, redirect_stdout(log), redirect_stderr(log):
        hepeff(words, standalone_mode=False)


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def cells(feature, *, small, peers):
    if small:
        in_session(feature.command)  # This compiles, so that no timed run does.
    times = [seconds(partial(in_session, feature.command)), run(feature.command).cpu]
    times += [seconds(feature.peer) if peers and feature.peer else None]
    shown = (
        "" if t is None else np.format_float_positional(t, 2, fractional=False, trim="-")
        for t in times
    )
    return [feature.amount, *shown]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--peers", action="store_true")
    asked = parser.parse_args()
    for size in ("small", "large"):
        (asked.folder / size).mkdir(parents=True, exist_ok=True)
    os.chdir(asked.folder)
    print(f"hepeff --help: {run('--help').cpu:.2f} s\n")
    print("| Command | Small | Session | Shell | Peer | Large | Session | Shell | Peer |")
    print("|---" * 9 + "|")
    with threadpool_limits(1):
        for group in map(GROUPS.__getitem__, asked.groups):
            with chdir("small"):
                small = [cells(each, small=True, peers=asked.peers) for each in group(False)]
            with chdir("large"):
                for first, each in zip(small, group(True), strict=True):
                    row = [each.name, *first, *cells(each, small=False, peers=asked.peers)]
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
