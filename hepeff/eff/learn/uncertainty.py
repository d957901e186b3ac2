"""The covariance of a fitted score, as a small network whose outputs are its variations.

The score's error is written as a sum of fixed functions: the features, and tanh units along the
directions that the members learnt. Their coefficients get the sandwich covariance of a penalised
fit, which follows the squares of the weights. The penalty is set so that this fit has as many
effective parameters as the real one was measured to have. Being Bayesian, the covariance then
holds the bias from smoothing as well as the variance.
"""

from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Layer, Network, Part

MAX_UNITS = 320
PURE, MIXED = 32, 32
ROWS = 120_000
# tanh(GENTLE x) / GENTLE is x itself, so one layer can hold the features too.
GENTLE = 0.05


def effective_parameters(problem: Problem, average: Floats, held_out: Floats) -> float:
    """Measure how closely the fit follows its own events' noise (Stein's covariance formula)."""
    return max(float(problem.derivatives(average)[0] @ (held_out - average)), 0.0)


def _basis(problem: Problem, parts: Sequence[Part], units: int, rng: np.random.Generator) -> Layer:
    features = len(problem.x)
    networks = [p for p in parts if isinstance(p, Network) and p.inputs == problem.registers]
    learnt = [network.layers[0].weights for network in networks if len(network.layers) > 1]
    first_of_family = np.diff(problem.families, prepend=-1) != 0
    directions = rng.normal(size=(units, features)) * np.where(first_of_family, 1.0, 0.2)
    x = problem.x[:, :: 1 + len(problem) // 4000]
    directions /= (directions @ x).std(axis=1, keepdims=True) + 1e-9
    if learnt:
        pool = np.concatenate(learnt)
        pool = pool[rng.integers(len(pool), size=(2, units))].sum(axis=0)
        # Where the members learnt next to nothing, random directions take over.
        directions = pool + np.where(np.arange(units) % 4, 0.05, 1.0)[:, None] * directions
    projected = directions @ x
    scale = rng.uniform(0.6, 2.2, units) / (projected.std(axis=1) + 1e-9)
    centre = projected[np.arange(units), rng.integers(x.shape[1], size=units)]
    return Layer(
        weights=np.concatenate([GENTLE * np.eye(features), scale[:, None] * directions]),
        bias=np.concatenate([np.zeros(features), -scale * centre]),
        activation="tanh",
    )


def _grams(problem: Problem, score: Floats, basis: Layer, scales: Floats) -> tuple[Floats, Floats]:
    """Σ curvature φφᵀ and Σ residual² φφᵀ over the rows, for φ = (1, scales × basis)."""
    gradient, hessian = problem.derivatives(score)
    if problem.exact_failures:
        gradient *= problem.successes != 0
    # Rows with large residuals, such as the few failures of a high efficiency, are always kept.
    importance = hessian / hessian.sum() + gradient**2 / (gradient @ gradient + 1e-30)
    chance = np.minimum(importance * ROWS / 2, 1.0)
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chance)), prepend=0) > 0)
    weights, bias = basis.weights.astype(np.float32), basis.bias.astype(np.float32)[:, None]
    grams = np.zeros((2, len(bias) + 1, len(bias) + 1))
    for part in np.array_split(rows, 1 + len(rows) // 2048):
        values = np.ones((len(bias) + 1, len(part)), np.float32)
        np.tanh(weights @ problem.x[:, part] + bias, out=values[1:])
        for gram, size in zip(grams, (hessian[part], gradient[part] ** 2), strict=True):
            weighted = values * np.sqrt(size / chance[part]).astype(np.float32)
            gram += weighted @ weighted.T
    grams *= np.multiply.outer(scales, scales)
    return grams[0], grams[1]


def _prior_variance(eigenvalues: Floats, parameters: float) -> float:
    candidates = np.geomspace(1e-3, 1e7, 400) / max(eigenvalues[0], 1e-30)
    signal = np.multiply.outer(candidates, eigenvalues)
    return float(np.interp(parameters, (signal / (1 + signal)).sum(axis=1), candidates))


def variations(
    problem: Problem,
    score: Floats,
    parts: Sequence[Part],
    parameters: float,
    inherited: Part | None,
    rng: np.random.Generator,
) -> Network:
    """Return a network whose outputs are independent one-sigma shifts of the score.

    The first moves the normalisation. The next follow the smoothest modes of the covariance, and
    the last are random mixtures of all further modes, which have their covariance on average.
    """
    basis = _basis(
        problem, parts, int(np.clip(4 * parameters, 96 if inherited else 48, MAX_UNITS)), rng
    )
    scales = np.r_[
        1.0, np.full(len(problem.x), 1 / GENTLE), np.ones(len(basis.bias) - len(problem.x))
    ]
    curvature, noise = _grams(problem, score, basis, scales)

    # The constant has no penalty: take it out of the other functions.
    centred = np.vstack([-curvature[0, 1:] / curvature[0, 0], np.eye(len(basis.bias))])
    eigenvalues, vectors = np.linalg.eigh(centred.T @ curvature @ centred)
    eigenvalues, modes = np.maximum(eigenvalues[::-1], 0.0), centred @ vectors[:, ::-1]
    # With next to no information, as when every event passes, that would allow wild shapes.
    prior = _prior_variance(eigenvalues, min(parameters, 0.3 * problem.information))
    modes = np.column_stack([np.eye(len(scales))[0], modes])
    penalty = np.r_[0.25, np.full(len(eigenvalues), 1 / prior)]
    stiffness = np.r_[curvature[0, 0], eigenvalues] + penalty
    covariance = (modes.T @ noise @ modes + np.diag(penalty)) / np.outer(stiffness, stiffness)
    shifts = modes @ np.linalg.cholesky(covariance + 1e-4 * np.diag(covariance.diagonal()))

    share = eigenvalues / stiffness[1:]
    pure = 1 + int(np.clip(np.sum(share > 0.05), 1, PURE - 1))
    count = min(MIXED, max(pure, 4), shifts.shape[1] - pure)
    mixing = np.linalg.qr(rng.normal(size=(shifts.shape[1] - pure, count)))[0]
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    # A fit with more parameters than the basis can hold has the rest among the fine modes.
    missing = max(parameters - share.sum(), 0.0)
    mixing *= np.sqrt(1 + missing / max(share[pure - 1 :].sum(), 1.0))
    outputs = (np.column_stack([shifts[:, :pure], shifts[:, pure:] @ mixing]) * scales[:, None]).T
    if inherited is not None:
        outputs = np.vstack([outputs, _projected(inherited, problem, basis)])
    last = Layer(weights=outputs[:, 1:], bias=outputs[:, 0], activation="linear")
    return Network(inputs=problem.registers, layers=(basis, last))


def _projected(shifts: Part, problem: Problem, basis: Layer) -> Floats:
    """The leading principal components of some variations, as coefficients of (1, basis)."""
    sample = problem.take(slice(None, None, 1 + len(problem) // 8000))
    terms = np.tanh(basis.weights @ sample.x + basis.bias[:, None])
    terms = np.vstack([np.ones(len(sample)), terms])
    values = sample.evaluate(shifts)
    values = np.linalg.eigh(values @ values.T)[1][:, ::-1][:, :PURE].T @ values
    return np.linalg.lstsq(terms.T, values.T, rcond=1e-5)[0].T


def with_normalisation(spread: Network, means: Floats, error: float) -> Network:
    """Make the variations keep the mean efficiency, and let the first move it by `error`.

    `means` is by how much each variation, as it stands, shifts the score on average.
    """
    basis, last = spread.layers
    bias = last.bias - means
    weights = np.vstack([np.zeros(len(basis.bias)), last.weights]) if error else last.weights
    last = Layer(weights=weights, bias=np.r_[error, bias] if error else bias, activation="linear")
    return Network(inputs=spread.inputs, layers=(basis, last))
