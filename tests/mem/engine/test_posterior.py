"""On events that follow the hypothesis and the transfer function, the posterior must cover."""

import awkward as ak
import numpy as np
import pytest

from hepeff import mem
from hepeff.ntuple import Objects, Source

SETTINGS = mem.Settings("integrate", precision=0.05, transfer="normalised-gaussian:0.15")


@pytest.fixture(scope="module", params=["tt_dilep", "tth"])
def sample(request, data_dir):
    """The true particles, their smeared events, and the results."""
    name, source = request.param, Source(data_dir / f"events/{request.param}.lhe.gz")
    truth = Objects(source, ["particles"]).read(source.chunk(0, 100)).particles
    events = mem.generator_events(truth, smear=0.15)
    found = mem.weigh(events, name, SETTINGS)
    return truth, events, {key.removeprefix(f"{name}_"): x for key, x in found.items()}


def only(truth, *codes):
    particles = truth[(truth.pdgId == codes[0]) | (truth.pdgId == codes[1])]
    return particles[:, 0]


def test_the_neutrinos_scatter_about_their_means_as_their_spreads_say(sample):
    truth, _, found = sample
    pulls = [
        (getattr(only(truth, *codes), axis).to_numpy() - found[f"{name}_{axis}"])
        / found[f"{name}_{axis}_std"]
        for name, codes in (("nu1", (12, 14)), ("nu2", (-12, -14)))
        for axis in ("px", "py", "pz")
    ]
    # Whatever the posterior's shape, a pull has mean 0 and mean square 1. An event's six pulls are
    # worth three, since the neutrinos' pT are tied; with a kurtosis of 5 the limits are 4 σ.
    worth = 3 * len(truth)
    assert np.mean(pulls) == pytest.approx(0, abs=4 / np.sqrt(worth))
    assert np.mean(np.square(pulls)) == pytest.approx(1, abs=4 * np.sqrt(4 / worth))


def test_the_assignment_is_right_as_often_as_its_probability_says(sample):
    truth, events, found = sample
    is_right = np.ones(len(truth), dtype=bool)
    for leg, sign in (("b1", 1), ("b2", -1)):
        w = only(truth, -11 * sign, -13 * sign) + only(truth, 12 * sign, 14 * sign)
        quarks = truth[truth.pdgId == 5 * sign]
        quark = quarks[ak.argmin(abs((quarks + w).mass - 173), axis=1, keepdims=True)][:, 0]
        is_right &= ak.argmin(events.jets.deltaR(quark), axis=1).to_numpy() == found[f"{leg}_jet"]
    chance = found["assignment_prob"]
    for part in (chance < np.median(chance), chance >= np.median(chance)):
        # A binomial's 3.5 σ, and one event for a sum of nearly certain ones.
        spread = np.sqrt((chance * (1 - chance))[part].sum())
        assert is_right[part].sum() == pytest.approx(chance[part].sum(), abs=3.5 * spread + 1)
