"""The correction of the series by the samples' distributions of decays.

The selections are fitted given each event's decay, so how often each decay occurs in the two
samples is independent information. It enters by Bayes' rule, with the errors of the selections as
the prior of the series' coarse coefficients. That prior has the covariance

    K = α² SᵀS + β² W²,

where the rows of S are the shifts that the errors of r cause, and W holds the prior widths of the
series. The scale α exceeds 1 if a factor of r has the wrong form. The size β is not zero if the
placements cannot show a factor at all. That happens if the parent's boost hardly varies, as at a
B factory: a track's p and η then fix its momentum in the rest frame. The result is the average
over a few values of α and β, each weighted with its evidence.
"""

from collections.abc import Callable
from itertools import product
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

    The shapes are (coefficients,) and (shifts, coefficients). `hidden` is the posterior probability
    that β is not zero.
    """

    change: Floats
    shifts: Floats
    hidden: float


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


def update(slope: Floats, curvature: Floats, shifts: Floats, widths: Floats) -> Update:
    """Combine the log-likelihood g·c − c·H·c / 2 with the prior of the `shifts` S and `widths` W.

    For each K the posterior has the covariance C = (1 + K H)⁻¹ K and the mean C g, and the
    logarithm of the evidence is (g·C·g − ln det(1 + K H)) / 2.
    """
    covariances, logarithms = [], []
    priors = list(product(TUNING.error_scales, (0.0, *TUNING.hidden_sizes)))
    for scale, size in priors:
        prior = scale**2 * (shifts.T @ shifts) + np.diag((size * widths) ** 2)
        stiffness = np.eye(len(slope)) + prior @ curvature
        covariances.append(np.linalg.solve(stiffness, prior))
        odds = TUNING.doubling_odds ** np.log2(scale) * (TUNING.hidden_odds if size else 1.0)
        evidence = (slope @ covariances[-1] @ slope - np.linalg.slogdet(stiffness)[1]) / 2
        logarithms.append(evidence + np.log(odds))
    weights = np.exp(np.subtract(logarithms, max(logarithms)))
    covariance = np.average(covariances, axis=0, weights=weights)
    variances, axes = np.linalg.eigh(covariance)
    hidden = float(np.average([size > 0 for _, size in priors], weights=weights))
    return Update(covariance @ slope, (axes * np.sqrt(np.maximum(variances, 0.0))).T, hidden)
