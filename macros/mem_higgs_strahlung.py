"""From process strings alone: WH against Wbb beside the dijet mass, and weights for ZH.

Usage: python macros/mem_higgs_strahlung.py WH.lhe.gz WBB.lhe.gz ZH.lhe.gz [--events N]
"""

import argparse

import numpy as np

from hepeff import mem
from hepeff.ntuple import Objects, Source

WITH_W = ["wh=p p > w+ h, w+ > e+ ve, h > b b~", "wbb=p p > w+ b b~, w+ > e+ ve"]
WITH_Z = "zh=p p > z h, z > mu+ mu-, h > b b~"


def smeared(path, size):
    source = Source(path)
    particles = Objects(source, ["particles"]).read(source.chunk(0, size)).particles
    return mem.generator_events(particles, smear=0.15)


def dijet_mass(events):
    return (events.jets[:, 0] + events.jets[:, 1]).mass.to_numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs=3, metavar="LHE", help="WH, Wbb and ZH events")
    parser.add_argument("--events", type=int, default=2000, help="of each sample")
    asked = parser.parse_args()
    wh, wbb, zh = (smeared(path, asked.events) for path in asked.files)

    weights = [mem.weigh(events, WITH_W) for events in (wh, wbb)]
    llr = mem.compare_samples(*weights, ["wh", "wbb"])["llr"]
    # The mass gets every advantage: the window's centre is the best one for these very events.
    logs = [np.log(dijet_mass(events)) for events in (wh, wbb)]
    windows = [[-np.abs(x - np.log(centre)) for x in logs] for centre in range(110, 160)]
    window = max(windows, key=lambda scores: mem.roc_curve(*scores).auc)
    print(f"WH against Wbb, {len(wh)} and {len(wbb)} events")
    for name, roc in {"llr": llr.roc, "dijet mass window": mem.roc_curve(*window)}.items():
        kept = np.interp(0.7, roc.signal, roc.background)
        print(f"  {name}: AUC {roc.auc:.3f} ± {roc.auc_error:.3f}; {kept:.1%} of Wbb at 70% of WH")

    rng, gains = np.random.default_rng(0), []
    for _ in range(200):
        s, b = (rng.integers(len(events), size=len(events)) for events in (wh, wbb))
        with_llr = mem.roc_curve(llr.signal[s], llr.background[b]).auc
        gains.append(with_llr - mem.roc_curve(window[0][s], window[1][b]).auc)
    print(f"  gain on the same events: {np.mean(gains):.3f} ± {np.std(gains):.3f}")

    good = mem.weigh(zh, WITH_Z)["zh_status"] == mem.Status.GOOD
    print(f"ZH: {good.sum()} of {len(zh)} events have a weight")


if __name__ == "__main__":
    main()
