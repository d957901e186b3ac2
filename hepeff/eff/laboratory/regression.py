"""The fit of a series to Monte Carlo estimates of an efficiency, which may be zero.

The series is the score s, and the efficiency over its mean is μ = eˢ / (1 + c (eˢ − 1)). That is
the logit link for a mean efficiency c, and the logarithmic link for c = 0. The estimates are means
of rare passes, so their variance is taken to be proportional to μ.
"""

from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff.statistics import spread_rows

# The slope dμ/ds that the steps assume is at least this share of its mean. That keeps them short
# where the efficiency is near 0 or 1, and holds the series there.
LEAST_SLOPE = 0.1
# The points at which the variance is given.
ERROR_POINTS = 4096
STEPS = 16
# The penalties that are tried, in units of the largest eigenvalue.
RIDGES = np.geomspace(1e-10, 1.0, 41)


class Regression(NamedTuple):
    """A fitted series.

    Attributes
    ----------
    variance
        The mean variance of the score, from the noise and from the form of the series.
    points, variances
        Some points, and the variance at each of them. It is far larger in the corners.
    """

    coefficients: Floats
    variance: float
    points: Ints
    variances: Floats


def _mean(score: Floats, rate: float) -> Floats:
    odds = np.exp(np.clip(score, -30, 30))
    return odds / (1 + rate * (odds - 1))


def regress(terms: Floats, estimates: Floats, repeats: Floats, rate: float) -> Regression:
    """Fisher scoring with fixed weights, and a ridge that generalised cross-validation chooses.

    That is the ridge with the least Σ residual² / (points − effective parameters)², after Golub,
    Heath and Wahba (1979). With fixed weights, one diagonalisation serves all steps and ridges.

    Parameters
    ----------
    terms
        Shape (coefficients, points), times the coefficients' prior widths. They are overwritten.
    estimates, repeats
        μ at each point, and independent estimates of it at the first points.
    rate
        The constant c of the link.
    """
    # `slopes` are dμ/ds, and `roots` the square roots of the points' weights, (dμ/ds)² / μ.
    start = np.clip(estimates, LEAST_SLOPE, (1 - LEAST_SLOPE * (1 - rate)) / max(rate, 1e-30))
    score = np.log(start * (1 - rate) / (1 - rate * start))
    slopes = start * (1 - rate * start) / (1 - rate)
    roots = slopes / np.sqrt(start)
    roots /= np.sqrt(np.mean(roots**2))
    terms *= roots
    strengths, axes = np.linalg.eigh(terms @ terms.T)
    # For each ridge and each axis: the inverse curvature, and the share that the points determine.
    inverses = 1 / (np.maximum(strengths, 0.0) + RIDGES[:, None] * strengths[-1])
    shares = np.maximum(strengths, 0.0) * inverses
    freedom = len(score) - shares.sum(axis=1)

    def residuals(values: Floats) -> Floats:
        head = slice(len(values))
        return np.clip((values - _mean(score[head], rate)) / slopes[head], -1, 1) * roots[head]

    for _ in range(STEPS):
        targets = roots * score + residuals(estimates)
        moments = (terms @ targets) @ axes
        squares = targets @ targets - (inverses * (2 - shares)) @ moments**2
        best = np.argmin(squares / freedom**2)
        coefficients = axes @ (inverses[best] * moments)
        score = coefficients @ terms / roots

    noise = max(squares[best], 0.0) / freedom[best] * shares[best].sum() / len(score)
    # What two independent estimates agree on, and the series does not follow. The series is sized
    # so that this is about its noise, which a noisy measurement must not undercut.
    missed = np.mean(residuals(estimates[: len(repeats)]) * residuals(repeats))
    variance = float(noise + max(missed, noise))

    # The score is less certain where few points hold it, according to their leverage. And its
    # error does not shrink with μ, so that the relative error grows as 1 / μ, up to 100%.
    some = spread_rows(len(score), ERROR_POINTS)
    leverages = inverses[best] @ (axes.T @ terms[:, some]) ** 2
    sparse = leverages / leverages.mean() / roots[some] ** 2
    variances = variance * np.maximum(sparse, _mean(score[some], rate) ** -2.0)
    return Regression(coefficients, variance, some, np.minimum(variances, 1.0))
