"""The error of the stage, and its correction by the samples' distributions of decays.

The selections are fitted given each event's decay, so how often each decay occurs in the two
samples is independent information. It enters here, with the stage's error as the prior.
"""

from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Layer, Network

# A factor of the wrong form errs along the same directions as a right one, but further. These are
# the scales of the error that are considered, and each doubling is so much less likely a priori.
SCALES = np.array([1.0, 2.0, 4.0, 8.0])
DOUBLING_ODDS = 0.2
ROWS = 65_536


def prior_shifts(
    x: Singles, used: Ints, sensitivities: Sequence[tuple[Ints, Singles]], variance: float
) -> Floats:
    """Independent shifts of the score by one standard deviation, as slopes in x[used].

    `sensitivities` holds, for the selected sample and then for any other, its rows and the
    score's noisy shifts in the first of them. `variance` is that of the series. The series
    errs on a fine scale, so it is spread evenly over all directions.
    """
    shifts: list[Floats] = []
    for rows, sensitivity in sensitivities:
        centred = x[np.ix_(used, rows[: len(sensitivity)])].astype(np.float64)
        centred -= centred.mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(centred @ centred.T / len(sensitivity))
        kept = variances > 1e-4 * variances[-1]
        whitening = (axes[:, kept] / np.sqrt(variances[kept])).T
        if not shifts:
            shifts.append(whitening * np.sqrt(variance / len(whitening)))
        shifts.append((whitening @ (centred @ sensitivity) / len(sensitivity)).T @ whitening)
    _, sizes, directions = np.linalg.svd(np.concatenate(shifts), full_matrices=False)
    return sizes[:, None] * directions


def posterior(
    problem: Problem, used: Ints, score: Floats, shifts: Floats
) -> tuple[Network, Network]:
    """A correction to the score, and the shifts that remain. Both are linear in x[used].

    The log-likelihood of the `problem` is taken as quadratic in the sizes of the prior's shifts.
    """
    level = 0.0
    for _ in range(5):
        gradient, hessian = problem.derivatives(score + level)
        level -= float(np.clip(gradient.sum() / hessian.sum(), -1, 1))
    centre = np.array([problem.x[index] @ hessian for index in used]) / hessian.sum()
    slope, curvature = np.zeros(len(shifts)), np.zeros((len(shifts), len(shifts)))
    for start in range(0, len(problem), ROWS):
        rows = slice(start, start + ROWS)
        terms = shifts @ (problem.x[used, rows] - centre[:, None])
        slope -= terms @ gradient[rows]
        curvature += (terms * hessian[rows]) @ terms.T
    curvatures, axes = np.linalg.eigh(curvature)
    slope, shifts = slope @ axes, axes.T @ shifts

    stiffness = 1 + np.multiply.outer(SCALES**2, np.maximum(curvatures, 0.0))
    variances = SCALES[:, None] ** 2 / stiffness
    evidence = 0.5 * (variances * slope**2 - np.log(stiffness)).sum(axis=1)
    odds = np.exp(evidence - evidence.max()) * DOUBLING_ODDS ** np.log2(SCALES)
    variance = odds @ variances / odds.sum()

    def linear(weights: Floats) -> Network:
        layer = Layer(weights=weights, bias=-weights @ centre, activation="linear")
        return Network(inputs=tuple(problem.registers[index] for index in used), layers=(layer,))

    return linear((variance * slope)[None] @ shifts), linear(np.sqrt(variance)[:, None] * shifts)
