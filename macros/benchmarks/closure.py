"""How often closure fails a right model, and a wrong one, under each kind of weight.

    python macros/benchmarks/closure.py --toys 100 --size 6000

Each toy fits a model, and tests it on its own events, on new ones, and on new ones whose
efficiency has a dent that the model does not know.
"""

import argparse
from itertools import product

import numpy as np

from hepeff import eff

KINDS = ("unit", "sweights", "slices", "scale factors")
# The dent: the efficiency is lower by this fraction in a sixth of the square.
DENT = 0.3


def efficiency(x, y):
    return (0.62 + 0.25 * (2 * x - 1) * (2 * y - 1) + 0.1 * x) * (1 - 0.5 * np.exp(-x / 0.15))


def dented(x, y):
    return efficiency(x, y) * (1 - DENT * ((x > 0.6) & (y < 0.4)))


def s_weights(rng, signal, background):
    """sPlot weights for a Gaussian peak on a flat background, with the signal events first."""
    mass = np.r_[rng.normal(0, 1, signal), rng.uniform(-6, 6, background)]
    shapes = np.array([np.exp(-(mass**2) / 2) / np.sqrt(2 * np.pi), np.full(len(mass), 1 / 12)])
    yields = np.array([signal, background], float)
    for _ in range(30):
        yields *= (shapes / (yields @ shapes)).sum(axis=1)
    shares = shapes / (yields @ shapes)
    return np.linalg.solve(shares @ shares.T, shares)[0]


def draw(kind, size, rng, truth):
    """Events, which of them pass, and their weights before and after the selection."""
    x, y = rng.power(1.2, size), rng.random(size)
    chance, weight, factor = truth(x, y), np.ones(size), 1.0
    if kind == "sweights":
        # As much background as signal, with another spectrum and another rate of passing.
        x, y = np.r_[x, rng.random(size) ** 2], np.r_[y, rng.random(size)]
        chance, weight = np.r_[chance, np.full(size, 0.2)], s_weights(rng, size, size)
    elif kind == "slices":
        # Four equal productions in a variable that is x, smeared; a factor 10 between each two.
        weight = 10.0 ** -np.clip((x + rng.normal(0, 0.03, size)) // 0.25, 0, 3)
    elif kind == "scale factors":
        factor = (0.95 + 0.05 * y) * rng.normal(1, 0.05, size)
    return {"x": x, "y": y}, rng.random(len(x)) < chance, weight, weight * factor


def samples(kind, form, size, rng, truth=efficiency):
    """The arguments of `fit` and `closure`."""
    events, passed, before, after = draw(kind, size, rng, truth)
    if form == "passed":
        given = {"passed": passed, "original_weight": before, "selected_weight": after}
        return {"original": events, **given}
    pool, passed, _, after = draw(kind, 2 * size, rng, truth)
    selected = {name: values[passed] for name, values in pool.items()}
    given = {"selected": selected, "original_weight": before, "selected_weight": after[passed]}
    return {"original": events, **given}


def toy(kind, form, size, seed):
    """The closure of one model on its own events, on new ones, and on dented ones."""
    rng = np.random.default_rng([seed, KINDS.index(kind), form == "passed"])
    own = samples(kind, form, size, rng)
    model = eff.fit(**own, variables=["x", "y"])
    new, wrong = (samples(kind, form, size, rng, truth) for truth in (efficiency, dented))
    return [eff.closure(model, **given) for given in (own, new, wrong)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=100)
    parser.add_argument("--size", type=int, default=6000, help="original signal events")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    print("| Weights | Samples | Own: p < 0.05 | mean p | New: p < 0.05 | mean p | Dent fails |")
    print("|---|---|---|---|---|---|---|")
    seeds, rows = range(options.first_seed, options.first_seed + options.toys), []

    def show(kind, form, p_values):
        own, new, wrong = np.transpose(p_values)
        cells = [f"{np.mean(p < 0.05):.1%} | {p.mean():.2f}" for p in (own, new)]
        print(
            f"| {kind} | {form} | {' | '.join(cells)} | {np.mean(wrong < 0.003):.0%} |", flush=True
        )

    for kind, form in product(KINDS, ("passed", "two")):
        rows.append([[c.p_value for c in toy(kind, form, options.size, seed)] for seed in seeds])
        show(kind, form, rows[-1])
    show("all", "", np.concatenate(rows))
    print(f"A right model fails at p < 0.003 in {np.mean(np.array(rows)[..., :2] < 0.003):.2%}.")


if __name__ == "__main__":
    main()
