"""Toy B0 → K*0 μ+ μ− data, through the efficiency, to FL, AFB and S5. Needs iminuit.

    python macros/angular_fit.py --toys 100

Every toy has its own data and its own simulation, and fits the efficiency anew. Both pass the
simulated selection of `hepeff.samples`, which the efficiency model only approximates. So the pulls
test the model's error, and any bias of it, together with the data's statistical error.
"""

import argparse

import numpy as np
from iminuit import Minuit

from hepeff import eff, samples
from hepeff.kinematics import breakup_momentum

Q2 = (1.1, 6.0)
BIN = {"q2": Q2, "cos_theta_l": (-1, 1), "cos_theta_k": (-1, 1), "phi": (-np.pi, np.pi)}
TRUE = {"FL": 0.69, "AFB": -0.075, "S5": -0.2, "S3": 0.01, "S4": -0.15, "S7": 0, "S8": 0, "S9": 0}
SHOWN = ("FL", "AFB", "S5")


def basis(events):
    """The P-wave rate is the first function plus each other one times its observable."""
    cos_l, cos_k, phi = (np.asarray(events[name]) for name in list(BIN)[1:])
    sin_l, sin_k, cos_2l = np.sqrt(1 - cos_l**2), np.sqrt(1 - cos_k**2), 2 * cos_l**2 - 1
    sin_2l, sin_2k = 2 * sin_l * cos_l, 2 * sin_k * cos_k
    transverse = sin_k**2 * (3 + cos_2l) / 4
    return {
        "transverse": transverse,
        "FL": cos_k**2 * (1 - cos_2l) - transverse,
        "AFB": 4 / 3 * sin_k**2 * cos_l,
        "S5": sin_2k * sin_l * np.cos(phi),
        "S3": (sin_k * sin_l) ** 2 * np.cos(2 * phi),
        "S4": sin_2k * sin_2l * np.cos(phi),
        "S7": sin_2k * sin_l * np.sin(phi),
        "S8": sin_2k * sin_2l * np.sin(phi),
        "S9": (sin_k * sin_l) ** 2 * np.sin(2 * phi),
    }


def toy_data(size, seed):
    """Selected phase-space events, thinned to the true angular rate and a flat q² spectrum."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < size:
        pool = samples.generate("b0", 5 * size, rng.integers(2**32, 2**63)).selected
        pool = pool[(pool.q2 > Q2[0]) & (pool.q2 < Q2[1])][list(BIN)]
        rate = np.array([1, *TRUE.values()]) @ np.array(list(basis(pool).values()))
        rate /= phase_space(np.asarray(pool.q2)) / phase_space(np.array(Q2)).min()
        # No angles give a rate above 1.5.
        parts.append(pool[1.5 * rng.random(len(pool)) < rate])
    return np.concatenate(parts)[:size]


def phase_space(q2):
    """The q² spectrum of the simulation, for a K* at its pole."""
    return breakup_momentum(5.27966, 0.89555, np.sqrt(q2)) * np.sqrt(1 - 4 * 0.105658**2 / q2)


def fit(functions, integrals):
    """Maximise Π (a · f) / (a · I) over a = (1, observables); `functions` holds f of each event."""

    def cost(observables):
        a = np.r_[1, observables]
        rates = np.maximum(a @ functions, 1e-12)
        return len(rates) * np.log(a @ integrals) - np.log(rates).sum()

    minuit = Minuit(cost, [0.5, *[0.0] * (len(TRUE) - 1)], name=list(TRUE))
    minuit.errordef, minuit.errors, minuit.tol = Minuit.LIKELIHOOD, 0.01, 1e-3
    if not minuit.migrad().hesse().valid:
        msg = "the angular fit did not converge"
        raise RuntimeError(msg)
    return minuit


def analyse(data, mc):
    """The observables, their statistical errors, and their errors from the efficiency."""
    functions = np.array(list(basis(data).values()))

    # All that the analysis says about the efficiency:
    model = eff.fit(mc.original, mc.selected, variables=mc.variables)
    integrals = eff.integrals(model, basis, ranges=BIN)
    result = integrals.propagate(lambda values: fit(functions, values).values, names=list(TRUE))

    return result.values, np.array(fit(functions, integrals.values).errors), result.errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toys", type=int, default=1)
    parser.add_argument("--events", type=int, default=2000, help="of data, in the q² bin")
    parser.add_argument("--simulated", type=int, default=20_000, help="in each sample, at any q²")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    results = []
    for seed in range(options.first_seed, options.first_seed + options.toys):
        mc = samples.generate("b0", options.simulated, seed)
        results.append(analyse(toy_data(options.events, seed), mc))
    values, statistical, systematic = np.transpose(results, (1, 2, 0))

    print("| | True | Fitted | Statistical | Efficiency | Pull mean | width | without efficiency |")
    print("|---|---|---|---|---|---|---|---|")
    for index, name in enumerate(SHOWN):
        difference = values[index] - TRUE[name]
        pulls = difference / np.hypot(statistical[index], systematic[index])
        means = " | ".join(f"{x[index].mean():.3f}" for x in (values, statistical, systematic))
        widths = f"{pulls.std():.2f} | {np.std(difference / statistical[index]):.2f}"
        print(f"| {name} | {TRUE[name]} | {means} | {pulls.mean():+.2f} | {widths} |")


if __name__ == "__main__":
    main()
