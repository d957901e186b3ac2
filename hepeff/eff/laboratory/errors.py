"""The errors of the stage, as a network whose outputs are independent shifts of the score.

The learner's variations read its features and not the inputs of the series, so the shifts are
projected on those features.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.laboratory.edges import fit_edges
from hepeff.eff.laboratory.regression import Regression
from hepeff.eff.learn.uncertainty import GENTLE
from hepeff.eff.parts import Layer, Network

# A direction with less than this share of the largest variance only repeats the others.
LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Whitening:
    """z = matrix (x − centre) is uncorrelated, with mean 0 and variance 1."""

    matrix: Floats
    centre: Floats

    @classmethod
    def of(cls, x: Floats | Singles, used: Ints | slice = slice(None)) -> Self:
        """From x of shape (inputs, rows), of which only the inputs `used` enter z."""
        variances, axes = np.linalg.eigh(np.cov(x[used]))
        kept = variances > LEAST_VARIANCE * variances[-1]
        matrix = np.zeros((kept.sum(), len(x)))
        matrix[:, used] = (axes[:, kept] / np.sqrt(variances[kept])).T
        return cls(matrix, x.mean(axis=1, dtype=np.float64))

    def __call__(self, x: Floats | Singles) -> Floats:
        return self.matrix @ (x - self.centre[:, None])


def linear_slopes(x: Floats, targets: Singles) -> Floats:
    """Regress targets (rows, targets) on x (inputs, rows). The shape is (targets, inputs)."""
    whitening = Whitening.of(x)
    moments = (x - whitening.centre[:, None]).astype(np.float32) @ targets / len(targets)
    return moments.T @ whitening.matrix.T @ whitening.matrix


def variations(
    registers: tuple[int, ...], x: Singles, used: Ints, shifts: Floats, series: Regression
) -> Network:
    """Join the errors of the selections, of the series and of its corners.

    Parameters
    ----------
    registers, x
        Where the features stand, and their values at the series' points: (features, points).
    used
        The features that depend on the decay alone.
    shifts
        The shifts of the score that the errors of the selections cause, shape (shifts, points).
        They are given at the first points, which are distributed as the events are.
    """
    typical = x[:, : shifts.shape[1]]
    whitening = Whitening.of(typical, used)
    z = whitening(typical)
    coarse = shifts @ z.T / z.shape[1]
    coarse = np.linalg.qr(coarse).R  # The same covariance, in no more rows than features.
    # The series errs on a fine scale, so its variance is spread evenly over all directions. So is
    # the part of the shifts that the features cannot follow.
    rest = series.variance + max(shifts.var(axis=1).sum() - np.sum(coarse**2), 0.0)
    linear = np.vstack([coarse, np.sqrt(rest / len(z)) * np.eye(len(z))]) @ whitening.matrix
    edges = fit_edges(whitening(x[:, series.points]), series.variances, series.variance)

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
