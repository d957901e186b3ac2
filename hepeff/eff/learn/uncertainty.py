"""The covariance of a fitted score, in a basis of fixed functions.

The functions φ are a constant, the features, and tanh units along the directions that the members
learnt. Their coefficients get the sandwich covariance of a penalised fit,

    (H + A)⁻¹ (B + A) (H + A)⁻¹,    H = Σ curvature φφᵀ,    B = Σ residual² φφᵀ.

B makes it follow the squares of any weights (Huber, 1967). The penalty A is set so that this fit
has as many effective parameters as the real one was measured to have. Being Bayesian, the
covariance then holds the bias from smoothing as well as the variance (Wahba, 1983).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.parts import Layer, Network, Part
from hepeff.eff.statistics import important_rows, spread_rows

# tanh(GENTLE x) / GENTLE is x itself, so one layer can hold the features too.
GENTLE = 0.05
# The prior on the score's constant, as 1 / variance. It matters only if every event passes.
CONSTANT_PENALTY = 0.25


@dataclass(frozen=True)
class Basis:
    """φ = scales × (1, the outputs of a tanh layer)."""

    layer: Layer
    scales: Floats

    def __call__(self, x: Singles) -> Singles:
        """Shape (functions, rows)."""
        values = np.ones((len(self.scales), x.shape[1]), np.float32)
        weights, bias = self.layer.weights.astype(np.float32), self.layer.bias.astype(np.float32)
        np.tanh(weights @ x + bias[:, None], out=values[1:])
        return values * self.scales.astype(np.float32)[:, None]

    def with_units_of(self, part: Part | None) -> "Basis":
        """Add the tanh units of a network that reads the first features, but no gentle one."""
        if not isinstance(part, Network) or part.layers[0].activation != "tanh":
            return self
        own, features = part.layers[0], len(part.inputs)
        weights = np.pad(own.weights, ((0, 0), (0, self.layer.weights.shape[1] - features)))
        layer = Layer(
            weights=np.concatenate([self.layer.weights, weights[features:]]),
            bias=np.r_[self.layer.bias, own.bias[features:]],
            activation="tanh",
        )
        return Basis(layer, np.r_[self.scales, np.ones(len(weights) - features)])


@dataclass(frozen=True)
class Covariance:
    """The covariance of the basis' coefficients is shifts @ shifts.T.

    Attributes
    ----------
    curvature
        H.
    missing
        The effective parameters of the real fit that the basis is too small to hold.
    """

    basis: Basis
    shifts: Floats
    curvature: Floats
    missing: float


def effective_parameters(problem: Problem, average: Floats, held_out: Floats) -> float:
    """Measure how closely the fit follows its own events' noise (Stein's covariance formula)."""
    return max(float(problem.derivatives(average)[0] @ (held_out - average)), 0.0)


def choose_basis(
    problem: Problem, parts: Sequence[Part], units: int, rng: np.random.Generator
) -> Basis:
    """Tanh units that are centred on events, with a mix of learnt and random directions."""
    features = len(problem.x)
    networks = [p for p in parts if isinstance(p, Network) and p.inputs == problem.registers]
    learnt = [network.layers[0].weights for network in networks if len(network.layers) > 1]
    first_of_family = np.diff(problem.families, prepend=-1) != 0
    directions = rng.normal(size=(units, features)) * np.where(first_of_family, 1.0, 0.2)
    x = problem.x[:, spread_rows(len(problem), 2000)]
    directions /= (directions @ x).std(axis=1, keepdims=True) + 1e-9
    if learnt:
        pool = np.concatenate(learnt)
        pool = pool[rng.integers(len(pool), size=(2, units))].sum(axis=0)
        # Where the members learnt next to nothing, random directions take over.
        directions = pool + np.where(np.arange(units) % 4, 0.05, 1.0)[:, None] * directions
    projected = directions @ x
    spread = projected.std(axis=1)
    scale = rng.uniform(0.6, 2.2, units) / np.where(spread > 0, spread, np.inf)
    centre = projected[np.arange(units), rng.integers(x.shape[1], size=units)]
    layer = Layer(
        weights=np.concatenate([GENTLE * np.eye(features), scale[:, None] * directions]),
        bias=np.concatenate([np.zeros(features), -scale * centre]),
        activation="tanh",
    )
    return Basis(layer, np.r_[1.0, np.full(features, 1 / GENTLE), np.ones(units)])


def covariance_of(problem: Problem, score: Floats, basis: Basis, parameters: float) -> Covariance:
    """The covariance of a score that was fitted with so many effective parameters."""
    curvature, noise = _sums(problem, score, basis)
    # The constant has next to no penalty: take it out of the other functions.
    centred = np.vstack([-curvature[0, 1:] / curvature[0, 0], np.eye(len(curvature) - 1)])
    eigenvalues, vectors = np.linalg.eigh(centred.T @ curvature @ centred)
    eigenvalues = np.maximum(eigenvalues, 0.0)
    modes = np.column_stack([np.eye(len(curvature))[0], centred @ vectors])
    # With next to no information, as when every event passes, that would allow wild shapes.
    parameters = min(parameters, 0.3 * problem.information)
    prior = prior_variance(eigenvalues, min(parameters, 0.6 * len(eigenvalues)))
    penalty = np.r_[CONSTANT_PENALTY, np.full(len(eigenvalues), 1 / prior)]
    stiffness = np.r_[curvature[0, 0], eigenvalues] + penalty
    covariance = (modes.T @ noise @ modes + np.diag(penalty)) / np.outer(stiffness, stiffness)
    variances, directions = np.linalg.eigh(covariance * np.sqrt(np.outer(stiffness, stiffness)))
    shifts = (modes / np.sqrt(stiffness)) @ (directions * np.sqrt(np.maximum(variances, 0.0)))
    missing = max(parameters - float(np.sum(eigenvalues / stiffness[1:])), 0.0)
    return Covariance(basis, shifts, curvature, missing)


def _sums(problem: Problem, score: Floats, basis: Basis) -> tuple[Floats, Floats]:
    """H and B."""
    gradient, hessian = problem.derivatives(score)
    if problem.exact_failures:
        gradient *= problem.successes != 0
    # Rows with large residuals, such as the few failures of a high efficiency, are always kept.
    importance = hessian / hessian.sum() + gradient**2 / (gradient @ gradient + 1e-30)
    rows, stand_for = important_rows(importance, TUNING.rows_per_function * len(basis.scales))
    # Where weights cancel more than around them, only their signed sum shows how little is known.
    signed = hessian * problem.trials / np.where(hessian > 0, problem.exposure, 1.0)
    sums = np.zeros((2, len(basis.scales), len(basis.scales)))
    for piece in np.array_split(np.arange(len(rows)), 1 + len(rows) // 2048):
        own = rows[piece]
        values = basis(problem.x.take(own, axis=1))
        for total, size in zip(sums, (signed[own], gradient[own] ** 2), strict=True):
            total += (values * (size * stand_for[piece]).astype(np.float32)) @ values.T
    # In a sample of few effective events, even the signed sum of all weights may come out as zero.
    sums[0, 0, 0] = max(sums[0, 0, 0], hessian.sum() / 2)
    return sums[0], sums[1]


def prior_variance(eigenvalues: Floats, parameters: float) -> float:
    """The variance v for which Σ λv / (1 + λv) is the number of parameters."""
    candidates = np.geomspace(1e-3, 1e7, 400) / max(eigenvalues.max(), 1e-3)
    signal = np.multiply.outer(candidates, eigenvalues)
    return float(np.interp(parameters, (signal / (1 + signal)).sum(axis=1), candidates))
