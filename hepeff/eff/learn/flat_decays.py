"""An original sample that is flat in a decay's phase space is replaced by a quasi-random one.

As for a flat box, that halves the variance when both samples have the same size. Cuts at the
generator level or a decay model show in a comparison of the two, and the sample then stays.
"""

from itertools import pairwise

import numpy as np
from scipy.special import chdtrc

from hepeff._arrays import Floats, Singles
from hepeff.eff.learn.flat_density import sobol_points
from hepeff.eff.statistics import bin_sums, simes
from hepeff.kinematics import breakup_momentum, from_rest_frame, mass, mass_squared

# The principal components of the features are tested in growing sets, the smoothest first.
TESTED_COMPONENTS = (3, 8, 24)


def quasi_random_decays(momenta: Floats, size: int, seed: int) -> tuple[Floats, Floats]:
    """Sobol points in the phase space of decays like these, and their weights.

    Both arrays of momenta have the shape (daughters, 4, events). The decay is a chain of two-body
    decays (Raubold and Lynch), in which a subsystem of k daughters takes the fraction f of its
    mother's kinetic energy. Slow daughters have the density f^(a − 1) (1 − f)^½ with
    a = 3 (k − 1) / 2, so f is drawn from Kumaraswamy's like distribution, and weighted.
    """
    examples = momenta[..., :2000].transpose(0, 2, 1)
    masses = np.sqrt(np.maximum(np.median(mass_squared(examples), axis=1), 0.0))
    thresholds = np.cumsum(masses)
    cube = iter(sobol_points(3 * len(masses) - 7, size, seed))
    chain, weights = [np.full(size, np.median(mass(examples.sum(axis=0))))], np.ones(size)
    for k in range(len(masses) - 1, 1, -1):
        a, energy = 1.5 * (k - 1), chain[0] - thresholds[k]
        fraction = (1 - (1 - next(cube)) ** (2 / 3)) ** (1 / a)
        weights *= energy / (fraction ** (a - 1) * np.sqrt(1 - fraction**a))
        chain.insert(0, thresholds[k - 1] + energy * fraction)

    decays = np.empty((len(masses), size, 4))
    for k, (lighter, heavier) in enumerate(pairwise([np.full(size, masses[0]), *chain]), 1):
        # The orientation of the whole decay does not matter, which fixes the first three angles.
        cos = 2 * next(cube) - 1 if k > 1 else np.ones(size)
        phi = 2 * np.pi * next(cube) if k > 2 else np.zeros(size)
        sin, momentum = np.sqrt(1 - cos**2), breakup_momentum(heavier, lighter, masses[k])
        recoil = momentum * np.array([sin * np.cos(phi), sin * np.sin(phi), cos])
        frame = np.vstack([np.hypot(momentum, lighter), recoil]).T
        decays[:k] = from_rest_frame(decays[:k], frame) if k > 1 else frame
        decays[k] = np.vstack([np.hypot(momentum, masses[k]), -recoil]).T
        weights *= momentum
    return decays.transpose(0, 2, 1), weights / weights.mean()


def agreement(x: Singles, twin: Singles, weights: Floats) -> float:
    """The p-value that unweighted events are distributed like weighted quasi-random points.

    Both have the shape (features, rows). The tests are Hotelling's, of the means of the principal
    components, and Pearson's, of each feature's histogram.
    """
    shares = weights / weights.sum()
    # The quasi-random points fluctuate too, though less than random ones.
    variance = 1 / x.shape[1] + 0.2 * (shares @ shares)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(x[:, :50_000])))
    kept = np.flatnonzero(values > 1e-3 * values[-1])[::-1]
    shifts = (x.mean(axis=1, dtype=np.float64) - twin @ shares) @ vectors[:, kept]
    chi2 = shifts**2 / values[kept] / variance
    p_values = [float(chdtrc(len(chi2[:n]), chi2[:n].sum())) for n in TESTED_COMPONENTS]

    histograms = []
    for own, other in zip(x, twin, strict=True):
        found, expected = (
            bin_sums(np.clip(2.5 * z + 8, 0, 15).astype(np.int64), w, 16)
            for z, w in ((own, np.full(len(own), 1 / len(own))), (other, shares))
        )
        filled = np.maximum(found, expected) > 20 * variance
        terms = (found - expected)[filled] ** 2 / ((found + expected)[filled] / 2 * variance)
        histograms.append(chdtrc(max(filled.sum() - 1, 1), terms.sum()))
    return simes([*p_values, simes(histograms)])
