"""The correction of the series by the samples' distributions of decays.

The selections are fitted given each event's decay, so how often each decay occurs in the two
samples is independent information. It enters by Bayes' rule, with the errors of the selections as
the prior of the series' coarse coefficients. That matters most where the placements show little.
At a B factory the parent's boost hardly varies, so a track's p and η fix its momentum in the rest
frame, and no placement can show a factor of that momentum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.laboratory.tuning import TUNING
from hepeff.eff.learn.problem import Problem

# The rows whose terms are held at a time.
ROWS = 16_384
NEWTON_STEPS = 5


class Update(NamedTuple):
    """The `change` of the coefficients, and the independent `shifts` of them that remain.

    The shapes are (coefficients,) and (shifts, coefficients). `parameters` is the effective number
    of parameters that the distributions decided, rather than the prior.
    """

    change: Floats
    shifts: Floats
    parameters: float


def chunks_of(problem: Problem) -> list[slice]:
    return [slice(start, start + ROWS) for start in range(0, len(problem), ROWS)]


def expand_likelihood(
    problem: Problem, score: Floats, terms: Callable[[slice], Floats]
) -> tuple[Floats, Floats]:
    """The slope g and the curvature H of the log-likelihood in the coefficients of some terms.

    `terms` gives those for some rows, shape (terms, rows). The constant of the score is free, and
    is profiled out.
    """
    level = 0.0
    for _ in range(NEWTON_STEPS):
        gradient, hessian = problem.derivatives(score + level)
        level -= float(np.clip(gradient.sum() / hessian.sum(), -1, 1))
    size = len(terms(slice(1)))
    slope, sums, curvature = np.zeros(size), np.zeros(size), np.zeros((size, size))
    for rows in chunks_of(problem):
        values = terms(rows)
        slope -= values @ gradient[rows]
        sums += values @ hessian[rows]
        values *= np.sqrt(hessian[rows])
        curvature += values @ values.T
    means = sums / hessian.sum()
    return slope + means * gradient.sum(), curvature - np.outer(means, sums)


def update(slope: Floats, curvature: Floats, shifts: Floats) -> Update:
    """Combine the log-likelihood g·c − c·H·c / 2 with the prior c = α Σ z_k shifts[k].

    Each z_k is standard normal, and the scale α exceeds 1 if a factor of r has the wrong form.
    Along axes in which both are diagonal, the posterior of α z has the variance v = α² / (1 + α² h)
    and the mean v g, and the log-evidence is Σ [v g² − ln(1 + α² h)] / 2. The result is the average
    over a few values of α, each weighted with its posterior probability.
    """
    shifts = np.linalg.qr(shifts).R  # The same covariance, in no more rows than coefficients.
    curvatures, axes = np.linalg.eigh(shifts @ curvature @ shifts.T)
    shifts, scales = axes.T @ shifts, np.array(TUNING.error_scales)
    slopes = shifts @ slope
    stiffness = 1 + np.multiply.outer(scales**2, np.maximum(curvatures, 0.0))
    variances = scales[:, None] ** 2 / stiffness
    evidence = 0.5 * (variances * slopes**2 - np.log(stiffness)).sum(axis=1)
    odds = np.exp(evidence - evidence.max()) * TUNING.doubling_odds ** np.log2(scales)
    variance = odds @ variances / odds.sum()
    remaining = np.sqrt(variance)[:, None] * shifts
    return Update((variance * slopes) @ shifts, remaining, float(variance @ curvatures))
