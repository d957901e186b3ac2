"""Toy simulations, and sWeighted data that differ from them by a known weight.

The learner was developed with these in view, on other seeds than the manual's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from closure import s_weights
from scipy.special import expit, gammaincinv, gammaln, ndtr


class Case(NamedTuple):
    """`draw(size, rng, shift)` gives simulation; the background is the same with a `shift`."""

    draw: Callable
    weight: Callable
    background: float  # events for each signal event
    negative: float = 0.0  # the fraction of simulated events with the weight −1


def normals(size, rng, correlations, shift):
    """Correlated unit Gaussians; `correlations` is the lower triangle, row by row."""
    count = round((1 + np.sqrt(1 + 8 * len(correlations))) / 2)
    matrix = np.eye(count)
    matrix[np.tril_indices(count, -1)] = correlations
    signs = (-1.0) ** np.arange(1, count + 1)[:, None]
    return np.linalg.cholesky(matrix) @ rng.normal(size=(count, size)) + shift * signs


def spectrum(z, scale, power):
    """dN/dpT ∝ pT / (1 + (pT / scale)²)^power, from a unit Gaussian."""
    return scale * np.sqrt(ndtr(-z) ** (1 / (1 - power)) - 1)


def gamma(z, shape):
    return gammaincinv(shape, ndtr(z))


def beauty(size, rng, shift=0.0):
    z = normals(size, rng, [-0.35, 0.15, 0.05, -0.1, 0.1, 0.2], shift)
    return {
        "pt": spectrum(z[0], 7.0, 3.0),
        "eta": 2 + 3 * ndtr(0.6 * z[1] - 0.15),
        "ntracks": np.ceil(32 * gamma(z[2], 4.0)),
        "chi2": 2 * gamma(z[3], 2.5),
    }


def beauty_weight(pt, eta, ntracks, chi2):
    """A softer spectrum that changes with η, more tracks, and worse vertices in busy events."""
    production = (1 + (pt / 7) ** 2) ** (-0.25 - 0.08 * (eta - 3.3)) * (1 - 0.12 * (eta - 3.2) ** 2)
    busy = ntracks**1.1 * np.exp(-ntracks / 500)
    return production * busy * (1 + chi2 / 5) ** (0.3 + 0.25 * np.tanh(ntracks / 150 - 1))


def shifted(size, rng, shift=0.0):
    z = normals(size, rng, [0.6, -0.3, 0.3, 0.1, 0.1, 0.0, 0.4, 0.3, 0.0, 0.1], shift)
    values = np.exp(1.5 + 0.6 * z[0]), np.exp(4 + 0.7 * z[1]), 3.3 + 0.5 * z[2]
    return dict(zip(("pt", "p", "eta"), values, strict=True)) | {
        "ntracks": np.ceil(np.exp(4.8 + 0.45 * z[3])),
        "ipchi2": np.exp(1.3 * z[4]),
    }


def shifted_terms(pt, p, eta, ntracks, ipchi2):
    a, b, c = (np.log(pt) - 1.5) / 0.6, (np.log(p) - 4) / 0.7, (eta - 3.3) / 0.5
    d, e = (np.log(ntracks) - 4.8) / 0.45, np.log(ipchi2) / 1.3
    return np.column_stack([a, b, d, e, d**2, e**2, a * c, b * d, c**2])


def shifted_weight(**events):
    """Other means, widths and correlations of the logarithms."""
    return np.exp(
        shifted_terms(**events) @ [-0.2, 0.1, 0.45, 0.15, -0.05, 0.04, 0.08, -0.06, -0.04]
    )


def charm(size, rng, shift=0.0):
    z = normals(size, rng, [-0.45, 0.1, 0.0, 0.3, 0.2, 0.0, -0.1, 0.0, 0.15, 0.1], shift)
    pt, eta = 1 + spectrum(z[0], 3.0, 2.7), 2 + 2.6 * ndtr(0.7 * z[1])
    return {
        "pt": pt,
        "eta": eta,
        "p": pt * np.cosh(eta),
        "nspd": np.ceil(60 * gamma(z[2], 4.5)),
        "fdchi2": 20 + np.exp(5 + 1.4 * z[3]),
        "ipchi2": 2 * gamma(z[4], 1.0),
    }


def charm_weight(pt, eta, p, nspd, fdchi2, ipchi2):
    """A trigger's turn-on, a dip in η, identification that fades with p, and secondary decays."""
    trigger = 0.55 + 0.45 * expit((pt - 3.2) / 0.35)
    dip = 1 - 0.2 * np.exp(-(((eta - 3.9) / 0.25) ** 2))
    identified = 1 - 0.35 * expit((p - 90) / 20) * expit((nspd - 250) / 80)
    secondary = 1 + 0.05 * ipchi2 * np.log10(fdchi2)
    return trigger * dip * identified * secondary * (nspd + 40) ** 0.9


def z_jets(size, rng, shift=0.0):
    z = normals(size, rng, [-0.1, 0.7, -0.1], shift)
    pileup = rng.poisson(rng.gamma(12, 2.5, size)).astype(float)
    ht = 30 * np.exp(0.9 * z[2])
    return {
        "pt": spectrum(z[0], 12.0, 1.9),
        "y": 2.4 * (2 * ndtr(0.8 * z[1]) - 1),
        "ht": ht,
        "njets": np.minimum(rng.poisson(np.log1p(ht / 50)), 5).astype(float),
        "npv": pileup,
    }


def z_jets_weight(pt, y, ht, njets, npv):
    """Another pile-up profile, resummation at low pT, and too few jets."""

    def profile(shape, scale):
        odds = np.log(scale / (1 + scale))
        return gammaln(npv + shape) - gammaln(shape) + npv * odds - shape * np.log1p(scale)

    resummed = 1 + 0.2 * np.exp(-pt / 6) * (1 - 0.1 * y**2) - 0.12 * expit(np.log(pt / 40) * 2)
    return np.exp(profile(16, 2.2) - profile(12, 2.5)) * resummed * 1.12**njets * ht**-0.06


def muons(size, rng, shift=0.0):
    z = normals(size, rng, [-0.5, 0.1, 0.1], shift)
    return {
        "pt": 0.5 + spectrum(z[0], 2.0, 2.3),
        "eta": 1.9 + 3 * ndtr(0.65 * z[1]),
        "chi2": gamma(z[2], 8.0) / 8,
    }


def muons_weight(pt, eta, chi2):
    """Tracks fit worse in data, above all at low momentum, and the spectrum is harder."""
    worse = 1.08 + 0.1 / (1 + pt * np.cosh(eta) / 15)
    return worse**-8 * np.exp(8 * chi2 * (1 - 1 / worse)) * pt**0.2 * (1 + 0.1 * np.sin(2 * eta))


CASES = {
    "beauty": Case(beauty, beauty_weight, 0.5),
    "shifted": Case(shifted, shifted_weight, 1.0),
    "charm": Case(charm, charm_weight, 0.3),
    "z_jets": Case(z_jets, z_jets_weight, 0.1, negative=0.15),
    "muons": Case(muons, muons_weight, 1.5),
}
PROBES = 50_000


def make(name, size, seed):
    """The arguments of `reweight.fit`, further simulated events, and their true weights."""
    case, rng = CASES[name], np.random.default_rng([seed, size, list(CASES).index(name)])
    probes = case.draw(PROBES, rng)
    truth = case.weight(**probes)
    # Accepting and rejecting needs a largest weight, which is then part of the truth.
    highest = np.quantile(truth, 0.999)
    truth = np.minimum(truth, highest)
    pool = case.draw(round(1.2 * size * highest / truth.mean()), rng)
    kept = np.flatnonzero(rng.random(len(pool["pt"])) * highest < case.weight(**pool))[:size]
    background = case.draw(round(case.background * size), rng, 0.4)
    given = {
        "simulation": case.draw(size, rng),
        "data": {key: np.r_[values[kept], background[key]] for key, values in pool.items()},
        "simulation_weight": np.where(rng.random(size) < case.negative, -1.0, 1.0),
        "data_weight": s_weights(rng, len(kept), len(background["pt"])),
    }
    return given, probes, truth / truth.mean()
