"""Training a network by Gauss-Newton steps, with its weight decay set by the evidence.

Each round estimates the curvature on a subsample, updates the prior on the weights, and takes a
few L-BFGS steps on all rows with the damped curvature as their preconditioner.
"""

from collections import deque
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.dense import Dense, Layers, tiles_of
from hepeff.eff.learn.dense_kernel import TILE
from hepeff.eff.learn.prior import Prior
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Network

STEPS_PER_ROUND = 8
ROWS_PER_WEIGHT = 5
MAX_DAMPING = 300.0
# A round that gains less log-likelihood than this has changed nothing that the data can see.
SETTLED = 1.0
# The first rounds only find the rough shape, for which a part of a large sample will do: each
# halving takes so many rounds, down to so many tiles.
ROUNDS_PER_SIZE, FEWEST_TILES = 4, 1_000_000 // TILE


@dataclass(frozen=True)
class Architecture:
    """What to train.

    Attributes
    ----------
    layers
        The width and the activation of each hidden layer.
    relevance
        Give each feature and each weight a prior of its own, and add the direct term.
    stages
        Pairs of a caution and a number of rounds; each gives a network, and the next goes on from
        it. The caution scales the variance that the evidence asks for. MacKay's rule treats the
        network as linear in its weights, and lets it grow too flexible if the truth is simple.
    """

    layers: Layers
    stages: tuple[tuple[float, int], ...]
    relevance: bool = True


class Fit(NamedTuple):
    """The hidden layers and the direct term, and how many weights the data determine."""

    parts: tuple[Network, Network]
    determined: float


class Descent:
    """L-BFGS on loss plus prior, whose memory outlasts changes of the prior."""

    def __init__(self, net: Dense, theta: Floats, tiles: Singles) -> None:
        self.net, self.theta, self.tiles = net, theta, tiles
        self.loss, self.gradient = net.loss_and_gradient(theta, tiles)
        self.damping = 30.0
        self._memory: deque[tuple[Floats, Floats]] = deque(maxlen=12)

    def widen(self, tiles: Singles) -> float:
        """Go on with more tiles, and return by what factor the loss has grown."""
        factor = len(tiles) / len(self.tiles)
        self.tiles = tiles
        self.loss, self.gradient = self.net.loss_and_gradient(self.theta, tiles)
        self._memory = deque(((s, factor * y) for s, y in self._memory), self._memory.maxlen)
        return factor

    def _direction(self, gradient: Floats, factor: Floats, sigma: Floats) -> Floats:
        pairs = [(s, y + s / sigma**2) for s, y in self._memory]
        pairs = [(s, y) for s, y in pairs if s @ y > 0]
        direction, shares = gradient.copy(), []
        for s, y in reversed(pairs):
            shares.append(s @ direction / (s @ y))
            direction -= shares[-1] * y
        direction = sigma * dpotrs(factor, sigma * direction)[0]
        for (s, y), share in zip(pairs, reversed(shares), strict=True):
            direction += s * (share - y @ direction / (s @ y))
        return direction

    def step(self, factor: Floats, sigma: Floats) -> float:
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
                self._memory.append((theta - self.theta, new_gradient - self.gradient))
                self.theta, self.loss, self.gradient = theta, loss, new_gradient
                return gain
            # The minimum of the parabola through what is known.
            length *= max(0.1, 0.5 * slope * length / (slope * length + abs(gain)))
        self._memory.clear()
        return 0.0


def _cholesky(curvature: Floats, sigma: Floats, damping: float) -> Floats:
    """Factorise curvature plus prior, in units of the prior's widths."""
    matrix = curvature * sigma
    matrix *= sigma[:, None]
    # The relative term covers the rounding of a curvature summed in single precision.
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 2e-5) + 1 + damping)
    return dpotrf(matrix, overwrite_a=True)[0]


def _sizes(tiles: int, rounds: int) -> list[int]:
    """How many tiles each round of the first stage works on; the last ones take all."""
    halvings = np.arange(rounds)[::-1] // ROUNDS_PER_SIZE
    return np.maximum(tiles >> halvings, min(tiles, FEWEST_TILES)).tolist()


def train(
    problem: Problem, rows: Ints, design: Architecture, rng: np.random.Generator
) -> list[Fit]:
    """Fit a network to these rows, and return it as it is after each stage."""
    net = Dense(problem, design.layers)
    prior = Prior(net, problem, design.relevance)
    theta = rng.normal(size=net.size) * prior.sigma
    *_, output, direct = net.split(theta)
    output *= 0.1
    output[:, -1] = direct[:] = 0.0
    tiles = tiles_of(problem, rows)
    sizes = _sizes(len(tiles), design.stages[0][1])
    descent = Descent(net, theta, tiles[: sizes[0]])
    curvature = np.zeros((net.size, net.size), order="F")
    fits, done = [], 0
    for caution, rounds in design.stages:
        quiet_rounds = 0
        for _ in range(rounds):
            if (size := sizes[min(done, len(sizes) - 1)]) > len(descent.tiles):
                curvature *= descent.widen(tiles[:size])
            count = min(max(size // 60, ROWS_PER_WEIGHT * net.size // TILE, 8), size)
            stand_for = size / count
            sample = tiles[rng.choice(size, count, replace=False)]
            renewal = 0.4 if done and count < size else 1.0
            curvature *= 1 - renewal
            curvature += renewal * stand_for * net.curvature(descent.theta, sample)
            # At first the weights are still random, and say nothing about their prior.
            if (done := done + 1) > 2:
                inverse = dtrtri(_cholesky(curvature, prior.sigma, 0.0), overwrite_c=True)[0]
                determined = 1 - np.einsum("ij,ij->i", inverse, inverse)
                prior.update(descent.theta, determined, caution)
            factor = _cholesky(curvature, prior.sigma, descent.damping)
            steps = (descent.step(factor, prior.sigma) for _ in range(STEPS_PER_ROUND))
            settled = sum(takewhile(bool, steps)) < SETTLED and done > 4 and size == len(tiles)
            if (quiet_rounds := (quiet_rounds + 1) * settled) == 2:
                break
        fits.append(Fit(net.stored(descent.theta, problem.registers), float(determined.sum())))
    return fits
