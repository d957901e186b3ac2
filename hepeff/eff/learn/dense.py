"""A small dense network in training: its loss, gradient and Gauss-Newton matrix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import ssyrk

from hepeff._jit import Floats, Ints
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Activation, Layer, Network, activate
from hepeff.eff.stored import Singles

# With this many rows the activations of a block stay in the processor's cache.
BLOCK_ROWS = 2048


class Block(NamedTuple):
    """Rows of a problem in single precision; `x` ends with a row of ones for the biases."""

    x: Singles
    successes: Singles
    trials: Singles
    offset: float
    signs: float


def blocks_of(problem: Problem, shuffled: Ints) -> list[Block]:
    """Cut shuffled rows into blocks, each of which is then a fair sample."""
    signs = float(problem.trials.sum() / np.abs(problem.trials).sum())
    blocks = []
    for rows in np.array_split(shuffled, 1 + len(shuffled) // BLOCK_ROWS):
        x = np.ones((len(problem.x) + 1, len(rows)), np.float32)
        rows.sort()
        x[:-1] = problem.x[:, rows]
        weights = (w[rows].astype(np.float32) for w in (problem.successes, problem.trials))
        blocks.append(Block(x, next(weights), next(weights), problem.offset, signs))
    return blocks


class Weights(NamedTuple):
    """Views into one vector of parameters.

    The first matrix of `hidden` holds its biases as a last column, as does `direct`, which leads
    straight from the features to the output. `biases` belong to the later hidden layers.
    """

    hidden: list[NDArray[Any]]
    biases: list[NDArray[Any]]
    output: NDArray[Any]
    direct: NDArray[Any]


@dataclass(frozen=True)
class Dense:
    """The shape of a network; its parameters are passed to each method as one vector."""

    features: int
    widths: tuple[int, ...]
    activation: Activation

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        hidden = zip(self.widths, (self.features + 1, *self.widths), strict=False)
        biases = [(width, 1) for width in self.widths[1:]]
        return [*hidden, *biases, (self.widths[-1],), (self.features + 1,)]

    @property
    def size(self) -> int:
        return sum(int(np.prod(shape)) for shape in self._shapes)

    def split(self, vector: NDArray[Any]) -> Weights:
        """Views of a vector of parameters, or of a matrix with one row for each parameter."""
        views, start, depth = [], 0, len(self.widths)
        for shape in self._shapes:
            stop = start + int(np.prod(shape))
            views.append(vector[start:stop].reshape(*shape, *vector.shape[1:]))
            start = stop
        return Weights(views[:depth], views[depth:-2], views[-2], views[-1])

    def _forward(self, w: Weights, x: Singles) -> tuple[Singles, list[Singles], list[Singles]]:
        """Return the score, the input of every layer, and the slope of every activation."""
        values, slopes = [x], []
        for depth, matrix in enumerate(w.hidden):
            z = matrix @ values[-1]
            if depth:
                z += w.biases[depth - 1]
            if self.activation == "tanh":
                h = activate(z, "tanh")
                slope = h * h
                np.subtract(1, slope, out=slope)
            else:
                h = z * z
                h += 1
                np.sqrt(h, out=h)
                slope = np.divide(z, h, out=z)
            values.append(h)
            slopes.append(slope)
        return w.output @ values[-1] + w.direct @ x, values, slopes

    def _backward(
        self, w: Weights, slopes: list[Singles], seed: Singles
    ) -> Iterator[tuple[int, Singles]]:
        """Yield, from the last layer to the first, `seed` times the derivative by its z."""
        back = np.multiply.outer(w.output, seed)
        for depth in reversed(range(len(slopes))):
            back *= slopes[depth]
            yield depth, back
            if depth:
                back = w.hidden[depth].T @ back

    def loss_and_gradient(self, theta: Floats, blocks: Iterable[Block]) -> tuple[float, Floats]:
        w = self.split(theta.astype(np.float32))
        loss, gradient = 0.0, np.zeros_like(theta)
        g = self.split(gradient)
        for x, successes, trials, offset, _ in blocks:
            z, values, slopes = self._forward(w, x)
            z += offset
            np.clip(z, -40, 40, out=z)
            odds = np.exp(z)
            loss += float(trials @ np.log1p(odds)) - float(successes @ z)
            pull = trials * odds / (1 + odds) - successes
            g.output[:] += values[-1] @ pull
            g.direct[:] += x @ pull
            if len(slopes) == 1:
                # Scaling the inputs instead of the slopes saves two passes over the widest array.
                g.hidden[0] += w.output[:, None] * (slopes[0] @ (x * pull).T)
                continue
            for depth, back in self._backward(w, slopes, pull):
                g.hidden[depth] += back @ values[depth].T
                if depth:
                    g.biases[depth - 1] += back @ x[-1:].T
        return loss, gradient

    def curvature(self, theta: Floats, blocks: Iterable[Block]) -> Floats:
        """The upper triangle of the Gauss-Newton matrix."""
        w = self.split(theta.astype(np.float32))
        matrix = np.zeros((self.size, self.size), np.float32, order="F")
        for x, _, trials, offset, signs in blocks:
            score, values, slopes = self._forward(w, x)
            root = np.sqrt(signs * np.abs(trials)) / (
                2 * np.cosh(np.clip(score + offset, -40, 40) / 2)
            )
            jacobian = np.empty((self.size, len(root)), np.float32)
            rows = self.split(jacobian)
            np.multiply(values[-1], root, out=rows.output)
            np.multiply(x, root, out=rows.direct)
            for depth, back in self._backward(w, slopes, root):
                np.multiply(back[:, None], values[depth], out=rows.hidden[depth])
                if depth:
                    rows.biases[depth - 1][:, 0] = back
            matrix = ssyrk(1.0, jacobian.T, 1.0, matrix, trans=1, overwrite_c=True)
        return matrix.astype(np.float64)

    def stored(self, theta: Floats, registers: tuple[int, ...]) -> tuple[Network, Network]:
        """The hidden layers and the direct term, whose sum is the score."""
        w = self.split(theta)
        matrices = [w.hidden[0][:, :-1], *w.hidden[1:]]
        biases = [w.hidden[0][:, -1], *(bias[:, 0] for bias in w.biases)]
        layers = [
            Layer(weights=matrix, bias=bias, activation=self.activation)
            for matrix, bias in zip(matrices, biases, strict=True)
        ]
        output = Layer(weights=w.output[None], bias=np.zeros(1), activation="linear")
        direct = Layer(weights=w.direct[None, :-1], bias=w.direct[-1:], activation="linear")
        return (
            Network(inputs=registers, layers=(*layers, output)),
            Network(inputs=registers, layers=(direct,)),
        )
