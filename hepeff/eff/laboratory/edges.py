"""Errors for the corners in which the series fails.

A series cannot follow an efficiency that falls steeply to zero, as it does for a daughter that is
nearly at rest or for a collinear pair. Its relative error there is far above its mean error. A few
variations that act only in such corners are fitted to the residuals, by maximum likelihood.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hepeff._arrays import Floats

EDGES = 4
# The prior width of an edge's slope in each whitened feature.
SLOPE_WIDTH = 3.0
ITERATIONS = 60


def fit_edges(z: Floats, residuals: Floats, variances: Floats) -> Floats:
    """Shifts logistic(w·z + b) whose squares, added to `variances`, describe the residuals.

    `z` holds whitened features, shape (features, points). Each row of the result is w and then b.
    There are no rows if the residuals are no larger than their variances allow.
    """
    terms, squares = np.vstack([z, np.ones(z.shape[1])]), residuals**2
    precision = np.r_[np.full(len(z), SLOPE_WIDTH**-2), 0.0]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(EDGES, -1)
        shifts = expit(weights @ terms)
        total = variances + (shifts**2).sum(axis=0)
        value = np.sum(squares / total + np.log(total)) + np.sum(precision * weights**2)
        slopes = (1 - squares / total) / total * shifts**2 * (1 - shifts)
        return 0.5 * float(value), (slopes @ terms.T + precision * weights).ravel()

    # Each edge starts at the worst point that those before it leave unexplained.
    start, total = np.empty((EDGES, len(terms))), variances.copy()
    for row in start:
        worst = z[:, np.argmax(squares / total)]
        row[:] = np.r_[worst / np.linalg.norm(worst), -np.linalg.norm(worst)]
        total += expit(row @ terms) ** 2
    best = minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    plain = 0.5 * np.sum(squares / variances + np.log(variances))
    weights: Floats = best.x.reshape(EDGES, -1)
    # Schwarz's criterion: each parameter must gain half the logarithm of the number of points.
    return weights if best.fun < plain - start.size * np.log(len(squares)) / 2 else weights[:0]
