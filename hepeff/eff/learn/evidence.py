"""Training a network, with its weight decay set by the evidence (MacKay, 1992).

Each round updates the prior on the weights from the Gauss-Newton matrix of a subsample, and takes a
few L-BFGS steps on all rows, or on the cells that stand for them.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import strtri

from hepeff._arrays import Floats, Singles
from hepeff.eff.learn.dense import Dense
from hepeff.eff.learn.dense_kernel import TILE
from hepeff.eff.learn.descent import Descent, cholesky
from hepeff.eff.learn.prior import Prior
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tiles import undealt
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.parts import Network


@dataclass(frozen=True)
class Architecture:
    """What to train.

    Attributes
    ----------
    widths
        Those of the hidden layers.
    rounds
        The most updates of the prior.
    relevance
        Give each feature and each weight a prior of its own (automatic relevance determination),
        and add the direct term.
    """

    widths: tuple[int, ...]
    rounds: int
    relevance: bool = True


class Fit(NamedTuple):
    """A trained network, and how many of its weights the data determine."""

    net: Dense
    theta: Floats
    registers: tuple[int, ...]
    determined: float

    @property
    def parts(self) -> tuple[Network, Network]:
        """The hidden layers and the direct term."""
        return self.net.stored(self.theta, self.registers)

    def scores(self, tiles: Singles, rows: int) -> Floats:
        """The score of the rows that were dealt to these tiles."""
        return undealt(self.net.scores(self.theta, tiles), rows)


class Training:
    """The state of one network's training."""

    def __init__(
        self,
        problem: Problem,
        design: Architecture,
        tiles: Singles,
        rng: np.random.Generator,
    ) -> None:
        self.net, self.rng = Dense(problem, design.widths), rng
        self.prior = Prior(self.net, problem, design.relevance)
        theta = rng.normal(size=self.net.size) * self.prior.sigma
        *_, output, direct = self.net.split(theta)
        output *= 0.1
        output[:, -1] = direct[:] = 0.0
        self.descent = Descent(self.net, theta, tiles)
        self.curvature = np.zeros((self.net.size, self.net.size), np.float32, order="F")
        self.rounds, self.determined = 0, 0.0

    def _refresh_curvature(self) -> None:
        size = len(tiles := self.descent.tiles)
        count = min(max(size // 120, TUNING.rows_per_weight * self.net.size // TILE, 8), size)
        sample = tiles[self.rng.choice(size, count, replace=False)]
        renewal = 0.5 if self.rounds and count < size else 1.0
        estimate = size / count * self.net.curvature(self.descent.theta, sample)
        self.curvature = (1 - renewal) * self.curvature + renewal * estimate

    def run(self, rounds: int, share: float, patience: int) -> None:
        """Go on for so many rounds, or until `patience` in a row have gained little.

        Little is `settled_gain`, plus `share` for each determined weight.
        """
        quiet_rounds = 0
        for _ in range(rounds):
            if self.rounds < 4 or self.rounds % TUNING.curvature_rounds == 0:
                self._refresh_curvature()
            self.rounds += 1
            # At first the weights are still random, and say nothing about their prior.
            if self.rounds > 2:
                factor = cholesky(self.curvature, self.prior.sigma, 0.0)
                inverse = strtri(factor, overwrite_c=True)[0]
                determined = 1.0 - np.einsum("ij,ij->i", inverse, inverse).astype(np.float64)
                self.prior.update(self.descent.theta, determined)
                self.determined = float(determined.sum())
            sigma = self.prior.sigma
            factor = cholesky(self.curvature, sigma, self.descent.damping)
            steps = (self.descent.step(factor, sigma) for _ in range(TUNING.steps_per_round))
            settled = sum(takewhile(bool, steps)) < TUNING.settled_gain + share * self.determined
            quiet_rounds = (quiet_rounds + 1) * (settled and self.rounds > 4)
            if quiet_rounds == patience:
                break


def train(
    problem: Problem,
    tiles: Singles,
    coarse: Singles | None,
    design: Architecture,
    rng: np.random.Generator,
) -> Fit:
    """Fit a network to rows that are dealt to tiles, starting on their coarse copy, if any."""
    training = Training(problem, design, tiles if coarse is None else coarse, rng)
    training.run(design.rounds, 0.0, patience=2)
    if coarse is not None:
        training.descent.use(tiles)
        training.run(TUNING.polish_rounds, TUNING.polish_gain, patience=1)
    return Fit(training.net, training.descent.theta, problem.registers, training.determined)
