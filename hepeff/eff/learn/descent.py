"""L-BFGS (Nocedal, 1980) with the damped Gauss-Newton matrix as its preconditioner."""

import numpy as np
from scipy.linalg.lapack import dtrtrs, spotrf, spotrs

from hepeff._arrays import Floats, Singles
from hepeff.eff.learn.dense import Dense

FIRST_DAMPING, MAX_DAMPING = 30.0, 300.0
REMEMBERED_STEPS = 12


class Descent:
    """L-BFGS on loss plus prior, whose memory outlasts changes of the prior and of the rows."""

    def __init__(self, net: Dense, theta: Floats, tiles: Singles) -> None:
        self.net, self.theta, self.damping = net, theta, FIRST_DAMPING
        self._steps = self._changes = np.empty((0, net.size))
        self.use(tiles)

    def use(self, tiles: Singles) -> None:
        self.tiles = tiles
        self.loss, self.gradient = self.net.loss_and_gradient(self.theta, tiles)

    def _direction(self, gradient: Floats, factor: Singles, sigma: Floats) -> Floats:
        """The two-loop recursion, with each loop written as one triangular system."""
        s, y = self._steps, self._changes + self._steps / sigma**2
        products = s @ y.T
        if not (convex := products.diagonal() > 0).all():
            s, y, products = s[convex], y[convex], products[convex][:, convex]
        if len(s) == 0:
            return sigma * spotrs(factor, sigma * gradient)[0]
        shares = dtrtrs(products, s @ gradient)[0]
        direction = sigma * spotrs(factor, sigma * (gradient - shares @ y))[0]
        rest = products.diagonal() * shares - y @ direction
        return direction + dtrtrs(products, rest, trans=1)[0] @ s

    def step(self, factor: Singles, sigma: Floats) -> float:
        """Take one step downhill, and return how much it gained."""
        gradient = self.gradient + self.theta / sigma**2
        start = self.loss + 0.5 * np.sum((self.theta / sigma) ** 2)
        direction = self._direction(gradient, factor, sigma)
        slope, length = float(gradient @ direction), 1.0
        while length * slope > 0.02:
            theta = self.theta - length * direction
            loss, new_gradient = self.net.loss_and_gradient(theta, self.tiles)
            gain = float(start - loss - 0.5 * np.sum((theta / sigma) ** 2))
            if gain > 0 and np.isfinite(new_gradient).all():
                change = 1.6 if length < 1 else 0.7 if gain > 0.35 * slope else 1.0
                self.damping = min(self.damping * change, MAX_DAMPING)
                self._steps = np.vstack([self._steps[1 - REMEMBERED_STEPS :], theta - self.theta])
                self._changes = np.vstack(
                    [self._changes[1 - REMEMBERED_STEPS :], new_gradient - self.gradient]
                )
                self.theta, self.loss, self.gradient = theta, loss, new_gradient
                return gain
            # The minimum of the parabola through what is known.
            length *= max(0.1, 0.5 * slope * length / (slope * length + abs(gain)))
        self._steps = self._changes = self._steps[:0]
        return 0.0


def cholesky(curvature: Singles, sigma: Floats, damping: float) -> Singles:
    """Factorise curvature plus prior, in units of the prior's widths."""
    widths = sigma.astype(np.float32)
    for rounding in 2e-5 * 10.0 ** np.arange(6):
        matrix = curvature * widths
        matrix *= widths[:, None]
        # The relative term covers the rounding of single precision.
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + rounding) + 1 + damping)
        factor, failed = spotrf(matrix, overwrite_a=True, clean=False)
        if not failed:
            break
    return factor
