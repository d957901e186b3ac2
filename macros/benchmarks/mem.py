"""Speed and quality of the matrix-element method, for ttH against ttbb, on one core.

Usage: python macros/benchmarks/mem.py PART... [--signal FILE --background FILE] [--events N]

Parts:
  speed       CPU time for both hypotheses, by method and precision
  separation  AUC and significance of both methods, events with a status, and the neutrinos
  errors      the quoted integration errors against the spread over seeds, and the cost
  variations  the cost of ten jet-energy variations, and the noise of their shifts
  maxima      the default maximiser against a long GN_CRS2_LM search
  ablation    the points and the accuracy with each mechanism of the sampler switched off
  madweight   the stored MadWeight weights, and our time on those events
  overhead    a first call of Process.matrix_element on 50,000 points, over its kernel's time

`speed`, `errors`, `variations` and `ablation` take other --hypotheses, and also two ROOT files. Of
those they weigh the last N events that have three tags and a jet for every quark.
"""

import argparse
import json
import time
from pathlib import Path
from unittest import mock

import awkward as ak
import numpy as np
from threadpoolctl import threadpool_limits

from hepeff import mem
from hepeff.mem.engine import integral, sampler
from hepeff.mem.engine.tuning import TUNING, Stage
from hepeff.mem.probing import generic_points
from hepeff.ntuple import Objects, Source

DATA = Path(__file__).resolve().parents[2] / "data"
BOTH = ["tth", "ttbb"]
NO_CUTS = mem.Selection(0, 9, 0, 9, 0, 9, 0)
METHODS = {
    "maximise": mem.Settings(),
    "integrate 3%": mem.Settings("integrate"),
    "integrate 0.5%": mem.Settings("integrate", precision=0.005),
}


def read(path, collections, size):
    source = Source(path)
    return Objects(source, collections).read(source.chunk(0, size))


def smeared(files, size):
    truth = [read(path, ["particles"], size).particles for path in files]
    return [mem.generator_events(particles, smear=0.15) for particles in truth]


def samples_of(files, size):
    if not str(files[0]).endswith(".root"):
        return smeared(files, size)
    leptons = 1 if "semilep" in BOTH[0] else 2
    cuts = {"min_jets": 8 - 2 * leptons, "min_btags": 3}
    found = [mem.read_events(Source(path), BOTH, **cuts) for path in files]
    return [events[ak.num(events.leptons) >= leptons][-size:] for events in found]


def timed(events, hypotheses, settings):
    """The weights, and the CPU milliseconds for one event once the kernels are loaded."""
    mem.weigh(events[:4], hypotheses, settings)
    start = time.process_time()
    weights = mem.weigh(events, hypotheses, settings)
    return weights, 1e3 * (time.process_time() - start) / len(events)


def compare(name, samples, settings):
    (signal, one), (background, two) = (timed(events, BOTH, settings) for events in samples)
    roc = mem.roc_curve(signal["llr"], background["llr"])
    scan = mem.significance_scan(roc, mem.Yields())
    failed = [[np.mean(w[f"{h}_status"] != 0) for h in BOTH] for w in (signal, background)]
    print(
        f"{name}: {len(samples[0])} + {len(samples[1])} events, {(one + two) / 2:.1f} ms, "
        f"AUC {roc.auc:.4f} ± {roc.auc_error:.4f}, Z {scan.best_z:.4f} ± {scan.best_z_error:.4f}; "
        f"status not 0: {np.trace(failed) / 2:.2%} under the true hypothesis, "
        f"{np.trace(failed[::-1]) / 2:.2%} under the other"
    )
    return signal


def speed(files, size):
    events = ak.concatenate(samples_of(files, size))
    for name, settings in METHODS.items():
        if settings.precision and "index" in events.jets.fields:
            continue  # It takes seconds for a reconstructed event, which no analysis needs.
        weights, cost = timed(events, BOTH, settings)
        reached = np.mean([weights[f"{h}_logp_err"] <= settings.target_precision for h in BOTH])
        note = f", {reached:.1%} reach the precision" if settings.method == "integrate" else ""
        print(f"{name}: {cost:.3g} ms{note}")


def separation(files, size):
    samples, truth = smeared(files, size), read(files[0], ["particles"], size).particles
    kind = abs(truth.pdgId)
    neutrinos = truth[(kind == 12) | (kind == 14)]
    true = ak.concatenate([neutrinos[sign * neutrinos.pdgId > 0][:, 0] for sign in (1, -1)])
    for name in ("maximise", "integrate 3%"):
        signal = compare(name, samples, METHODS[name])
        px, py, pz = (
            np.concatenate([signal[f"tth_nu{n}_p{axis}"] for n in (1, 2)]) for axis in "xyz"
        )
        ratio = np.hypot(px, py) / true.pt.to_numpy() - 1
        rms = np.sqrt(np.mean((pz - true.pz.to_numpy()) ** 2))
        print(f"  neutrinos: pT {ratio.mean():+.1%} ± {ratio.std():.0%}, pz RMS {rms:.0f} GeV")


def errors(files, size):
    everything, reached, seconds, count = [], [], 0.0, 0
    for sample, events in zip(("signal", "background"), samples_of(files, size), strict=True):
        mem.weigh(events[:1], BOTH)
        start = time.process_time()
        runs = [mem.weigh(events, BOTH, mem.Settings("integrate", seed=n)) for n in range(2)]
        seconds, count = seconds + time.process_time() - start, count + 2 * len(events)
        for name in BOTH:
            value, error = (
                np.array([r[f"{name}_{k}"] for r in runs]) for k in ("logp", "logp_err")
            )
            has_weight = (value > mem.MISSING).all(axis=0)
            pulls = ((value[0] - value[1]) / np.hypot(*error))[has_weight]
            everything.extend(pulls)
            reached.extend(error[:, has_weight].ravel() <= 0.03)
            print(f"{sample} under {name}: pull RMS {np.sqrt(np.mean(pulls**2)):.2f}")
    rms, largest = np.sqrt(np.mean(np.square(everything))), np.abs(everything).max()
    print(
        f"all {len(everything)}: pull RMS {rms:.2f}, largest {largest:.1f}; {np.mean(reached):.1%} "
        f"reach 3%; {1e3 * seconds / count:.0f} ms for one event"
    )
    return rms, largest, np.mean(reached)


def variations(files, size):
    events = ak.concatenate(samples_of(files, size))
    # The cut lies above the softest stored jets, so that jets cross it in both directions.
    is_reconstructed = "index" in events.jets.fields
    cuts = mem.Selection(25) if is_reconstructed else NO_CUTS
    factors = {"null": 1.000001, "up": 1.015, "down": 0.985, "half": 1.005}
    factors |= {f"by{n + 3}": 1 + n / 100 for n in (-3, -2, -1, 1, 2, 3)}
    varied = {
        name: mem.Variation(mem.select_objects(events, cuts, jet_scale=factor))
        for name, factor in factors.items()
    }
    events = mem.select_objects(events, cuts)
    mem.weigh(events[:10], BOTH)
    _, nominal = timed(events, BOTH, mem.Settings())
    start = time.process_time()
    one = mem.weigh(events, BOTH, variations=varied)
    cost = 1e3 * (time.process_time() - start) / len(events)
    two = mem.weigh(events, BOTH, mem.Settings(seed=1), variations={"up": varied["up"]})
    has_llr = (one["llr"] > mem.MISSING) & (one["up_llr"] > mem.MISSING)
    noise = ((one["up_llr"] - one["llr"]) - (two["up_llr"] - two["llr"])) / np.sqrt(2)
    crosses = ak.to_numpy(ak.num(events.jets) != ak.num(varied["up"].events.jets))
    print(
        f"ten variations: {cost / nominal:.2f} times the nominal {nominal:.1f} ms; a factor of "
        f"1.000001 moves llr by {np.abs(one['null_llr'] - one['llr']).max():.1g} at most; noise of "
        f"the shift from 1.5%: {np.std(noise[has_llr]):.3f}, and "
        f"{np.std(noise[has_llr & ~crosses]):.3f} without the {crosses.sum()} of {len(events)} "
        "events in which a jet crosses the cut"
    )


def maxima(files, size):
    events = ak.concatenate(smeared(files, size))
    default = mem.weigh(events, BOTH)
    long = mem.weigh(events, BOTH, mem.Settings(optimizer="GN_CRS2_LM", budget=8000, tolerance=0))
    for name in BOTH:
        gain = default[f"{name}_logw"] - long[f"{name}_logw"]
        print(
            f"{name}: of {len(gain)} events, ln w is over 0.05 lower in {np.sum(gain < -0.05)} and "
            f"higher in {np.sum(gain > 0.05)}; median gain {np.median(gain):.4f}"
        )


ABLATIONS = {
    "nothing": {},
    "adaptive components": {"adaptation": {"outlier": np.inf}},
    "fitting their means and covariances": {
        "adaptation": {"points_for_mean": np.inf, "points_for_shape": np.inf}
    },
    "sharing the points by the assignments' integrals": {
        "sampling": {"searching": Stage(0.5, 1.0, 0.55), "integrating": Stage(0.85, 1.0, 0.12)}
    },
    "the blind and defensive shares": {
        "sampling": {"searching": Stage(0.5, 1e-9, 1e-9), "integrating": Stage(0.85, 1e-9, 1e-9)}
    },
    "the longer search in events that fit badly": {"rounds": {"caution": 0.0}},
    "beginning again": {"rounds": {"patience": np.inf}},
}


def ablation(files, size):
    events, spent, run = ak.concatenate(samples_of(files, size)), [], sampler.Sampler.run

    def counted(self, points, *others):
        spent.append(points.sum())
        return run(self, points, *others)

    def weights(precision, seed):
        found = mem.weigh(events, BOTH, mem.Settings(precision=precision, seed=seed, fit=False))
        return np.array([[found[f"{h}_{key}"] for h in BOTH] for key in ("logp", "logp_err")])

    reference, reference_error = weights(0.015, 1)
    for name, changes in ABLATIONS.items():
        parts = {part: getattr(TUNING, part)._replace(**own) for part, own in changes.items()}
        spent.clear()
        with (
            mock.patch.object(sampler.Sampler, "run", counted),
            mock.patch.object(sampler, "TUNING", TUNING._replace(**parts)),
            mock.patch.object(integral, "TUNING", TUNING._replace(**parts)),
        ):
            value, error = weights(0.03, 0)
        has_weight = (reference > mem.MISSING) & (value > mem.MISSING)
        shift = (value - reference)[has_weight]
        pulls = shift / np.hypot(error, reference_error)[has_weight]
        print(
            f"without {name}: {sum(spent) / len(events):,.0f} points, mean shift "
            f"{shift.mean():+.3f}, pull RMS {np.sqrt(np.mean(pulls**2)):.2f}, largest "
            f"{np.abs(pulls).max():.1f}"
        )


def madweight(_files, _size):
    for n, row in enumerate(json.loads((DATA / "madweight/weights.json").read_text())):
        columns = dict(zip(("E", "px", "py", "pz"), np.transpose(row["momenta"]), strict=True))
        event = mem.generator_events(ak.zip(columns | {"pdgId": row["pdg"]})[None])
        for name, theirs in row["weights"].items():
            # Copies of the event make a batch. Their jets differ by parts in a billion, so that
            # each has its own random numbers.
            results = []
            for settings, count in zip(METHODS.values(), (100, 30, 4), strict=True):
                factors = ak.Array(1 + 1e-9 * np.arange(count))
                copies = mem.select_objects(event[[0] * count], NO_CUTS, jet_scale=factors)
                results.append(timed(copies, name, settings))
            ratio = np.exp(results[-1][0][f"{name}_logp"]).mean() / theirs["weight"]
            costs = ", ".join(f"{cost:.2f}" for _, cost in results)
            print(f"event {n} {name}: ours / MadWeight {ratio:.3f}; {costs} ms")


def overhead(_files, _size):
    for name in BOTH:
        process = mem.Hypothesis.parse(name).processes[0]
        channel = next(n for n, c in enumerate(process.channels) if c.flavours[0][0] == (21, 21))
        points, evaluate = generic_points(process, 50_000), process.evaluator([channel])
        rows = np.ascontiguousarray(points.transpose(2, 0, 1))
        evaluate(points[..., :8].copy())
        start = time.process_time()
        process.matrix_element(rows, initial=(21, 21))
        middle = time.process_time()
        evaluate(points)
        print(f"{name}: {(middle - start) / (time.process_time() - middle):.2f} times its kernel")


def main():
    listed = speed, separation, errors, variations, maxima, ablation, madweight, overhead
    parts = {part.__name__: part for part in listed}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--signal", default=DATA / "events/tth.lhe.gz")
    parser.add_argument("--background", default=DATA / "events/ttbb.lhe.gz")
    parser.add_argument("--events", type=int, default=100, help="of each sample")
    parser.add_argument("--hypotheses", nargs="+", default=BOTH)
    asked = parser.parse_args()
    BOTH[:] = asked.hypotheses
    with threadpool_limits(1):
        for name in asked.parts:
            parts[name]((asked.signal, asked.background), asked.events)


if __name__ == "__main__":
    main()
