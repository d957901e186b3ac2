"""Errors for the corners in which the series fails.

A series cannot follow an efficiency that falls steeply to zero, as it does for a daughter that is
nearly at rest or for a collinear pair. Its relative error there is far above its mean error. A few
variations that act only in such corners are fitted to the variance that is expected there.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hepeff._arrays import Floats

EDGES = 4
# The prior width of an edge's slope in each whitened feature.
SLOPE_WIDTH = 3.0
ITERATIONS = 60


def fit_edges(z: Floats, squares: Floats, variance: float) -> Floats:
    """Shifts logistic(w·z + b) whose squares, added to `variance`, describe the points' `squares`.

    `z` holds whitened features, shape (features, points). Each row of the result is w and then b.
    The fit is by maximum likelihood, as if `squares` were those of Gaussian residuals.
    """
    terms = np.vstack([z, np.ones(z.shape[1])])
    precision = np.r_[np.full(len(z), SLOPE_WIDTH**-2), 0.0]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(EDGES, -1)
        shifts = expit(weights @ terms)
        total = variance + (shifts**2).sum(axis=0)
        value = np.sum(squares / total + np.log(total)) + np.sum(precision * weights**2)
        slopes = (1 - squares / total) / total * shifts**2 * (1 - shifts)
        return 0.5 * float(value), (slopes @ terms.T + precision * weights).ravel()

    # Each edge starts at the worst point that those before it leave unexplained.
    start, total = np.empty((EDGES, len(terms))), np.full(len(squares), variance)
    for row in start:
        worst = z[:, np.argmax(squares / total)]
        row[:] = np.r_[worst / np.linalg.norm(worst), -np.linalg.norm(worst)]
        total += expit(row @ terms) ** 2
    best = minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    return np.reshape(best.x, (EDGES, -1))
