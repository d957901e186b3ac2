"""Which factors the events call for, and how strongly each is smoothed.

The coefficients of a factor have a Gaussian prior with one variance, which is zero for a factor
that is left out. The variances maximise the evidence of a quadratic log-likelihood, one factor
at a time, as in Tipping and Faul's fast sparse Bayesian learning (2003).
"""

from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats, Singles

# The prior variances that are tried: from a factor that changes r by 1% to a steep turn-on.
VARIANCES = np.geomspace(1e-4, 30.0, 24)


def best_variance(curvatures: Floats | Singles, slopes: Floats | Singles) -> tuple[float, float]:
    """The prior variance with the most evidence, and that log-evidence against zero variance.

    `curvatures` and `slopes` are those of the log-likelihood, along its principal axes. For
    curvatures h, slopes g and a variance v, the log-evidence is

        Σ [v g² / (1 + v h) − ln(1 + v h)] / 2.
    """
    stiffness = 1 + np.multiply.outer(VARIANCES, curvatures)
    gains = 0.5 * (VARIANCES * (slopes**2 / stiffness).sum(axis=1) - np.log(stiffness).sum(axis=1))
    best = np.argmax(gains)
    return float(VARIANCES[best]), float(gains[best])


class _Marginal:
    """The log-likelihood in further coefficients, with those under the prior integrated out."""

    def __init__(self, curvature: Floats, slope: Floats, blocks: Sequence[slice]) -> None:
        self.curvature, self.slope, self.blocks = curvature.copy(), slope.copy(), blocks
        self.variances = np.zeros(len(blocks))

    def propose(self, index: int) -> tuple[float, float]:
        """The best variance of one factor given those of the others, and its log-evidence."""
        block = self.blocks[index]
        values, axes = np.linalg.eigh(self.curvature[block, block])
        # Take the factor's own prior out again.
        left = np.maximum(1 - self.variances[index] * values, 1e-9)
        return best_variance(np.maximum(values, 0.0) / left, self.slope[block] @ axes / left)

    def set(self, index: int, variance: float) -> None:
        """Change a factor's variance, and update the rest by the Woodbury identity."""
        block, change = self.blocks[index], variance - self.variances[index]
        if change:
            rows = self.curvature[block].copy()
            inner = np.linalg.inv(np.eye(len(rows)) / change + rows[:, block])
            self.slope -= (self.slope[block] @ inner) @ rows
            self.curvature -= rows.T @ (inner @ rows)
            self.variances[index] = variance


def choose_variances(
    curvature: Floats,
    slope: Floats,
    blocks: Sequence[slice],
    variances: Floats,
    costs: Sequence[float],
) -> Floats:
    """Update the factors' prior variances for the log-likelihood slope·θ − θ·curvature·θ / 2.

    A factor is in use if its log-evidence exceeds its cost. `blocks` are the factors' columns.
    """
    marginal = _Marginal(curvature, slope, blocks)

    def offer(index: int) -> tuple[float, float]:
        """What a factor would gain beyond its cost, and with which variance."""
        variance, gain = marginal.propose(index)
        return gain - costs[index], variance

    for index, variance in enumerate(variances):
        marginal.set(index, variance)
    waiting = np.flatnonzero(variances == 0).tolist()
    while waiting:
        offers = {index: offer(index) for index in waiting}
        waiting = [index for index in waiting if offers[index][0] > 0]
        if waiting:
            best = max(waiting, key=offers.__getitem__)
            marginal.set(best, offers[best][1])
            waiting.remove(best)
    # Each factor in use must win its place again, the weakest first: it may only have stood in
    # for one that has now come in, or for one that is too much like it to come in beside it.
    for index in sorted(np.flatnonzero(marginal.variances).tolist(), key=offer):
        rivals = [index]
        if costs[index] > -np.inf:
            marginal.set(index, 0.0)
            rivals = np.flatnonzero(marginal.variances == 0).tolist()
        (profit, variance), best = max((offer(rival), rival) for rival in rivals)
        marginal.set(best, variance * (profit > 0))
    return marginal.variances
