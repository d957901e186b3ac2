"""Pulls and coverage of `hepeff.eff.fit` over repeated toys, for each kind of weight.

    python macros/benchmarks/efficiency_coverage.py                      all eight combinations
    python macros/benchmarks/efficiency_coverage.py sliced --size 50000 --toys 20 --closure

A pull is (fitted − true) / eff_err at a point. The coverage is how often the 68% interval of a
corrected yield holds the truth; with 100 toys it is itself uncertain by 5%.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepeff import eff

REGIONS = {
    "x > 0": lambda x, y: x > 0,
    "x < -0.5": lambda x, y: x < -0.5,
    "highest": lambda x, y: (x > 0) & (y > 0),
    "lowest": lambda x, y: (x < -0.3) & (y > 0.3),
    "centre": lambda x, y: (abs(x) < 0.3) & (abs(y) < 0.4),
    "y < -0.7": lambda x, y: y < -0.7,
}


def efficiency(x, y):
    return (0.6 + 0.25 * x * y + 0.1 * x) * (1 - 0.4 * x**2)


def draw(size, rng):
    """Events that are denser towards large x, and whether each passes."""
    events = {"x": 2 * rng.power(1.3, size) - 1, "y": rng.uniform(-1, 1, size)}
    return events, rng.random(size) < efficiency(**events)


def unit(size, rng):
    """Each kind returns the events, `passed`, and their weights before and after the selection."""
    return *draw(size, rng), np.ones(size), np.ones(size)


def s_weighted(size, rng):
    """A mass peak on as much background, which gathers at low x and passes less often."""
    events, passed = draw(size, rng)
    background = {"x": 2 * rng.random(size) ** 1.5 - 1, "y": rng.uniform(-1, 1, size)}
    mass = np.r_[rng.normal(size=size), rng.uniform(-8, 8, size)]
    shapes = np.array([np.exp(-(mass**2) / 2) / np.sqrt(2 * np.pi), np.full(2 * size, 1 / 16)])
    scaled = shapes / (size * shapes.sum(axis=0))
    weights = np.linalg.solve(scaled @ scaled.T, scaled)[0]
    both = {name: np.r_[events[name], background[name]] for name in events}
    return both, np.r_[passed, rng.random(size) < 0.2], weights, weights


def sliced(size, rng):
    """Six slices, a factor of 30 apart, of a quantity that x follows but does not determine."""
    events, passed = draw(size, rng)
    hardness = events["x"] + rng.normal(0, 0.05, size)
    weights = 30.0 ** -np.clip(np.floor(3 * (hardness + 1)), 0, 5)
    return events, passed, weights, weights


def scale_factor(size, rng):
    """A correction to the selected events, which depends on y and on something unseen."""
    events, passed = draw(size, rng)
    return events, passed, np.ones(size), correction(events["y"]) * rng.uniform(0.9, 1.1, size)


def correction(y):
    return 0.97 + 0.05 * y


KINDS = {kind.__name__: kind for kind in (unit, s_weighted, sliced, scale_factor)}


@dataclass(frozen=True)
class Toy:
    """One kind of weight, with `passed` or with two independent samples."""

    kind: Callable
    subset: bool
    size: int

    def samples(self, seed):
        """The arguments of `fit` and `closure`."""
        rng = np.random.default_rng(seed)
        original, passed, before, after = self.kind(self.size, rng)
        given = {"original": original, "original_weight": before}
        if self.subset:
            return given | {"passed": passed, "selected_weight": after}
        pool, passed, _, after = self.kind(2 * self.size, rng)
        selected = {name: values[passed] for name, values in pool.items()}
        return given | {"selected": selected, "selected_weight": after[passed]}

    def truth(self, events):
        """The efficiency; with two samples, relative to its mean."""

        def absolute(x, y):
            return efficiency(x, y) * (correction(y) if self.kind is scale_factor else 1)

        many, _, weights, _ = (sliced if self.kind is sliced else unit)(
            2_000_000, np.random.default_rng(5)
        )
        mean = 1 if self.subset else np.average(absolute(**many), weights=weights)
        return absolute(**events) / mean


def study(toy, seeds, closure):
    """The RMS pull, the RMS relative error, the yields' pulls by toy and region, and p-values."""
    events, passed = draw(10_000, np.random.default_rng(77))
    data = {name: values[passed] for name, values in events.items()}
    truth, regions = toy.truth(data), [inside(**data) for inside in REGIONS.values()]
    pulls, errors, yields, p_values = [], [], [], []
    for seed in seeds:
        samples = toy.samples(seed)
        model = eff.fit(**samples, variables=["x", "y"])
        found = model(data, variations=True)
        good = found.status == eff.Status.GOOD
        pulls.append(np.mean(((found.eff - truth) / found.eff_err)[good] ** 2))
        errors.append(np.mean((found.eff / truth - 1)[good] ** 2))
        value, error = np.transpose([found.total(region) for region in regions])
        yields.append((value - [np.sum(region * good / truth) for region in regions]) / error)
        if closure:
            p_values.append(eff.closure(model, **samples).p_value)
    return np.sqrt(np.mean(pulls)), np.sqrt(np.mean(errors)), np.array(yields), np.array(p_values)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(KINDS)}")
    parser.add_argument("--size", type=int, default=8000, help="original signal events in a toy")
    parser.add_argument("--toys", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--closure", action="store_true", help="also count closure's p < 0.05")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.toys)
    titles = [
        "weights",
        "samples",
        "error",
        "pull RMS",
        *REGIONS,
        *["p < 0.05"] * arguments.closure,
    ]
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")
    for name in arguments.kinds or KINDS:
        for subset in (True, False):
            toy = Toy(KINDS[name], subset, arguments.size)
            pull, error, yields, p_values = study(toy, seeds, arguments.closure)
            cells = [name, "`passed`" if subset else "two", f"{error:.1%}", f"{pull:.2f}"]
            cells += [f"{share:.0%}" for share in np.mean(np.abs(yields) < 1, axis=0)]
            cells += [f"{np.mean(p_values < 0.05):.0%}"] if arguments.closure else []
            print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
