"""Training a network by Gauss-Newton steps, with its weight decay set by the evidence.

Each round estimates the curvature on a subsample, updates the Gaussian prior of every group of
weights by MacKay's rule, and takes a few L-BFGS steps on all rows with the damped curvature as
their preconditioner. With one group for each feature, those that do not matter fade out.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from hepeff._jit import Floats, Ints
from hepeff.eff.learn.dense import BLOCK_ROWS, Block, Dense, blocks_of
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Activation, Network

STEPS_PER_ROUND = 4
MAX_DAMPING = 300.0


@dataclass(frozen=True)
class Architecture:
    """What to train.

    Attributes
    ----------
    relevance
        Give each feature a prior of its own, and a direct path to the output.
    caution
        Scales the variance that the evidence asks for. MacKay's rule treats the network as
        linear in its weights and so lets it grow too flexible; below 1 makes up for that.
    """

    widths: tuple[int, ...]
    activation: Activation
    rounds: int
    relevance: bool = True
    caution: float = 0.7


class Prior:
    """A zero-mean Gaussian on every weight, with one width for each group of weights."""

    def __init__(self, net: Dense, design: Architecture, problem: Problem) -> None:
        features, depth = net.features, len(net.widths)
        noise = problem.information**-0.5
        # The groups: first layer by feature, direct term by feature, later layers, biases, constant.
        self.groups: Ints = np.empty(net.size, np.int64)
        g = net.split(self.groups)
        g.hidden[0][:, :-1] = np.arange(features)
        g.direct[:-1] = features + np.arange(features)
        for index, matrix in enumerate([*g.hidden[1:], g.output]):
            matrix[:] = 2 * features + index
        for bias in (g.hidden[0][:, -1], *g.biases):
            bias[:] = 2 * features + depth
        g.direct[-1] = 2 * features + depth + 1
        later = np.array(net.widths) ** -0.5 * np.array([1.0] * (depth - 1) + [0.3])
        direct = 3 * noise + 0.02 if design.relevance else 1e-9
        self.widths = np.r_[[1.5 / features**0.5] * features, [direct] * features, later, 1.5, 2.0]
        self._free = (
            np.r_[[True] * features, [design.relevance] * features, [True] * depth, 0, 0] > 0
        )
        self._caution = np.full(len(self.widths), design.caution)
        self._caution[features : 2 * features] = 1.0
        self._lowest = np.full(len(self.widths), 0.02 * noise)
        self._features = features
        self._families = problem.families if design.relevance else np.zeros(features, np.int64)
        self._pooling = 1.0 if design.relevance else 1e9

    @property
    def sigma(self) -> Floats:
        return self.widths[self.groups]

    def update(self, theta: Floats, determined: Floats) -> None:
        """Set each variance to Σ weight² / Σ how well each weight is determined by the data."""
        square = self._caution * np.bincount(self.groups, theta**2)
        count = np.maximum(np.bincount(self.groups, determined), 1e-9)
        # A feature's few weights say little on their own: borrow from the rest of its family.
        first, family = slice(self._features), self._families
        pooled = (
            np.bincount(family, square[first])[family] / np.bincount(family, count[first])[family]
        )
        square[first] += self._pooling * pooled
        count[first] += self._pooling
        wanted = np.clip(np.sqrt(square / count), self.widths / 2, self.widths * 2)
        self.widths = np.where(self._free, np.clip(wanted, self._lowest, 30.0), self.widths)


class Descent:
    """L-BFGS on loss plus prior, whose memory outlasts changes of the prior."""

    def __init__(self, net: Dense, theta: Floats, blocks: list[Block]) -> None:
        self.net, self.theta, self.blocks = net, theta, blocks
        self.loss, self.gradient = net.loss_and_gradient(theta, blocks)
        self.damping = 30.0
        self._memory: deque[tuple[Floats, Floats]] = deque(maxlen=8)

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
        slope, length = gradient @ direction, 1.0
        while length * slope > 0.02:
            theta = self.theta - length * direction
            loss, new_gradient = self.net.loss_and_gradient(theta, self.blocks)
            gain = start - loss - 0.5 * np.sum((theta / sigma) ** 2)
            if gain > 0:
                change = 1.6 if length < 1 else 0.7 if gain > 0.35 * slope else 1.0
                self.damping = min(self.damping * change, MAX_DAMPING)
                self._memory.append((theta - self.theta, new_gradient - self.gradient))
                self.theta, self.loss, self.gradient = theta, loss, new_gradient
                return float(gain)
            # The minimum of the parabola through what is known.
            length *= max(0.1, 0.5 * slope * length / (slope * length - gain))
        self._memory.clear()
        return 0.0


def _cholesky(curvature: Floats, sigma: Floats, damping: float) -> Floats:
    """Factorise curvature plus prior, in units of the prior's widths."""
    matrix = curvature * np.multiply.outer(sigma, sigma)
    # The relative term covers the rounding of a curvature summed in single precision.
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 2e-5) + 1 + damping)
    return dpotrf(matrix, overwrite_a=True)[0]


def train(
    problem: Problem, rows: Ints, design: Architecture, rng: np.random.Generator
) -> tuple[Network, ...]:
    """Fit one network to these rows. Its hidden layers and its direct term add up to the score."""
    net = Dense(len(problem.x), design.widths, design.activation)
    prior = Prior(net, design, problem)
    theta = rng.normal(size=net.size) * prior.sigma
    net.split(theta).output[:] *= 0.1
    net.split(theta).direct[:] = 0.0
    blocks = blocks_of(problem, rng.permutation(rows))
    descent = Descent(net, theta, blocks)
    count = int(np.clip(len(blocks) // 12, 1 + 6 * net.size // BLOCK_ROWS, 24))
    count = min(count, len(blocks))
    curvature = np.zeros((net.size, net.size))
    for index in range(design.rounds):
        sample = [blocks[(index * count + i) % len(blocks)] for i in range(count)]
        renewal = 0.4 if index and count < len(blocks) else 1.0
        curvature *= 1 - renewal
        curvature += renewal * len(blocks) / count * net.curvature(descent.theta, sample)
        if index >= 2:
            inverse = dtrtri(_cholesky(curvature, prior.sigma, 0.0), overwrite_c=True)[0]
            prior.update(descent.theta, 1 - np.einsum("ij,ij->i", inverse, inverse))
        factor = _cholesky(curvature, prior.sigma, descent.damping)
        for _ in range(STEPS_PER_ROUND):
            if descent.step(factor, prior.sigma) == 0:
                break
    return net.stored(descent.theta, problem.registers)
