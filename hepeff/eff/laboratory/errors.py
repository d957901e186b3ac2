"""The errors of the stage, and its correction by the samples' distributions of decays.

The selections are fitted given each event's decay, so how often each decay occurs in the two
samples is independent information. It enters here, with the selections' errors as the prior.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.laboratory.edges import fit_edges
from hepeff.eff.laboratory.regression import Regression
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.uncertainty import GENTLE
from hepeff.eff.parts import Layer, Network

# A factor of the wrong form errs along the same directions as a right one, but further. These are
# the scales of the error that are considered, and each doubling is so much less likely a priori.
SCALES = np.array([1.0, 2.0, 4.0, 8.0])
DOUBLING_ODDS = 0.2
ROWS, EDGE_POINTS = 65_536, 8192


@dataclass(frozen=True)
class Whitening:
    """z = matrix (x − centre) is uncorrelated, with mean 0 and variance 1."""

    matrix: Floats
    centre: Floats

    @classmethod
    def of(cls, x: Singles, used: Ints) -> Self:
        """From features x, shape (features, rows), of which only those `used` enter z."""
        variances, axes = np.linalg.eigh(np.cov(x[used]))
        kept = variances > 1e-4 * variances[-1]
        matrix = np.zeros((kept.sum(), len(x)))
        matrix[:, used] = (axes[:, kept] / np.sqrt(variances[kept])).T
        return cls(matrix, x.mean(axis=1, dtype=np.float64))

    def __call__(self, x: Singles) -> Floats:
        return self.matrix @ (x - self.centre[:, None])


def smoothed_shifts(x: Singles, used: Ints, sensitivity: Singles) -> Floats:
    """Regress noisy shifts, shape (rows, shifts), on the features: slopes (shifts, features)."""
    whitening = Whitening.of(x, used)
    return (whitening(x) @ sensitivity / len(sensitivity)).T @ whitening.matrix


def posterior(problem: Problem, score: Floats, shifts: Floats) -> tuple[Network, Floats]:
    """A correction to the score, and what remains of its shifts, as slopes in the features.

    The log-likelihood of the `problem` is taken as quadratic in the sizes of the shifts.
    """
    _, sizes, directions = np.linalg.svd(shifts, full_matrices=False)
    shifts, level = sizes[:, None] * directions, 0.0
    for _ in range(5):
        gradient, hessian = problem.derivatives(score + level)
        level -= float(np.clip(gradient.sum() / hessian.sum(), -1, 1))
    centre = np.array([feature @ hessian for feature in problem.x]) / hessian.sum()
    slope, curvature = np.zeros(len(shifts)), np.zeros((len(shifts), len(shifts)))
    for start in range(0, len(problem), ROWS):
        rows = slice(start, start + ROWS)
        terms = shifts @ (problem.x[:, rows] - centre[:, None])
        slope -= terms @ gradient[rows]
        curvature += (terms * hessian[rows]) @ terms.T
    curvatures, axes = np.linalg.eigh(curvature)
    slope, shifts = slope @ axes, axes.T @ shifts

    stiffness = 1 + np.multiply.outer(SCALES**2, np.maximum(curvatures, 0.0))
    variances = SCALES[:, None] ** 2 / stiffness
    evidence = 0.5 * (variances * slope**2 - np.log(stiffness)).sum(axis=1)
    odds = np.exp(evidence - evidence.max()) * DOUBLING_ODDS ** np.log2(SCALES)
    variance = odds @ variances / odds.sum()
    weights = (variance * slope)[None] @ shifts
    layer = Layer(weights=weights, bias=-weights @ centre, activation="linear")
    return Network(inputs=problem.registers, layers=(layer,)), np.sqrt(variance)[:, None] * shifts


def variations(
    registers: tuple[int, ...], x: Singles, used: Ints, shifts: Floats, series: Regression
) -> Network:
    """The `shifts` of the selections and those of the series, whose points have the features x."""
    whitening = Whitening.of(x, used)
    # The series errs on a fine scale, so its variance is spread evenly over all directions.
    fine = whitening.matrix * np.sqrt(series.variance / len(whitening.matrix))
    linear = np.concatenate([shifts, fine])
    some = slice(EDGE_POINTS)
    variances = series.noise[some] + series.variance
    edges = fit_edges(whitening(x[:, some]), series.residuals[some], variances)

    # logistic(t) = (1 + tanh(t / 2)) / 2.
    slopes = edges[:, :-1] @ whitening.matrix / 2
    hidden = Layer(
        weights=np.concatenate([GENTLE * np.eye(len(x)), slopes]),
        bias=np.r_[np.zeros(len(x)), edges[:, -1] / 2 - slopes @ whitening.centre],
        activation="tanh",
    )
    last = Layer(
        weights=block_diag(linear / GENTLE, np.eye(len(edges)) / 2),
        bias=np.r_[-linear @ whitening.centre, np.full(len(edges), 0.5)],
        activation="linear",
    )
    return Network(inputs=registers, layers=(hidden, last))
