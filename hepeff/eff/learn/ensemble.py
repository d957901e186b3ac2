"""The members of a model: one fit for each fold, blended and boosted on the held-out events."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from hepeff._arrays import Floats
from hepeff.eff.learn.boosting import boost
from hepeff.eff.learn.dense import Layers
from hepeff.eff.learn.evidence import Architecture, Fit, train
from hepeff.eff.learn.first_stage import scaled
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Layer, Network, Part

# How far from even the shares of a blend are expected to be, and their sum from one.
SHARE_SPREAD, SUM_SPREAD = 0.25, 0.12
FOLDS = {"auto": 5, "mlp": 4, "xgboost": 4, "legendre": 4, "paper": 2}


@dataclass(frozen=True)
class Plan:
    """How to fit: networks to blend in each member, and whether trees follow."""

    folds: int
    networks: tuple[Architecture, ...]
    trees: bool


def plan_for(
    method: str, problem: Problem, axes: int, complexity: float, hidden: Sequence[int] | None
) -> Plan:
    """Size the learners by what the samples can determine."""
    features, size = len(problem.x), problem.information / 100_000
    given: Layers = tuple((width, "tanh") for width in hidden or ())
    if method == "xgboost":
        return Plan(FOLDS[method], (), trees=True)
    if method == "paper":
        design = Architecture(given or ((features + 10, "tanh"),), ((1.0, 80),), relevance=False)
        return Plan(FOLDS[method], (design,), trees=False)

    # Many features need fewer neurons to combine them, and make each round dearer.
    thrift = min((8 / features) ** 0.3, 1.0)
    growth = min(size**0.3, size**0.08)
    width = min(26 * growth * thrift, 6 + complexity / 3, 4 + 6 * axes)
    width = 4 * round(np.clip(width / 4, 2, 8))
    rounds = round(np.clip(min(30 * size**0.2 * thrift, 1.25 * width), 12, 30))
    caution = float(np.clip(1 + 0.35 * np.log10(size * thrift**4), 0.6, 1.0))
    # Sums of ridges and of their products suit smooth shapes; tanh suits edges and plateaus.
    smooth: Layers = ((width, "hyperbola"), (4 if width < 16 else 8, "square"))
    stepped: Layers = ((width if size > 2 else max(width - 4, 8), "tanh"), (smooth[1][0], "tanh"))
    if size < 0.2:
        smooth, stepped = smooth[:1], stepped[:1]
    elif features > 28:
        # So many features, as a decay brings, hold the products already.
        smooth = ((width + 4, "hyperbola"),)
    shapes = [given or stepped] if method == "mlp" else [smooth, stepped]
    stages = ((caution, rounds), (0.3, 6))
    networks = tuple(Architecture(layers, stages) for layers in shapes)
    return Plan(FOLDS[method], networks, trees=method == "auto")


def fit_members(
    problem: Problem,
    plan: Plan,
    axes: Sequence[int],
    seed: int,
    jobs: int,
    advance: Callable[[], object],
) -> tuple[list[list[Part]], Floats, float]:
    """Return each member's parts, its score on all rows, and the weights determined on average."""

    def fit_fold(fold: int) -> list[Fit]:
        rows, rng = np.flatnonzero(problem.fold != fold), np.random.default_rng([seed, fold])
        return [fit for design in plan.networks for fit in train(problem, rows, design, rng)]

    fits = []
    with ThreadPoolExecutor(jobs) as pool:
        for candidates in pool.map(fit_fold, range(plan.folds)):
            fits.append(candidates)
            advance()
    shares, constant = _blend(problem, fits)
    members = [_weighted_sum(candidates, shares, constant, problem) for candidates in fits]
    scores = np.array([problem.score(parts) for parts in members])
    if plan.trees and axes:
        for fold, trees in enumerate(boost(problem, axes, scores, bool(plan.networks))):
            members[fold].append(trees)
            scores[fold] += problem.score([trees])
    advance()
    determined = [shares @ [fit.determined for fit in candidates] for candidates in fits]
    return members, scores, float(np.mean(determined))


def _blend(problem: Problem, fits: list[list[Fit]]) -> tuple[Floats, float]:
    """The share of each candidate, and a constant to add to their sum.

    The shares are even and add up to one, unless the held-out events say otherwise. A sum above
    one gives back what the priors took from the main features of the efficiency.
    """
    count = len(fits[0])
    if count < 2:
        return np.ones(count), 0.0
    held_out = np.empty((count, len(problem)))
    for fold, candidates in enumerate(fits):
        rows = problem.fold == fold
        unseen = problem.take(rows)
        held_out[:, rows] = [unseen.score(fit.parts) for fit in candidates]
    gradient, hessian = problem.derivatives(held_out.mean(axis=0))
    means = held_out @ hessian / hessian.sum()
    held_out -= means[:, None]
    slope, curvature = held_out @ gradient, (held_out * hessian) @ held_out.T

    # The model is the mean of the members, in which their scatter averages out: take its cost off.
    stride = 1 + len(problem) // 30_000
    sample = problem.take(slice(None, None, stride))
    scores = np.array([[sample.score(fit.parts) for fit in candidates] for candidates in fits])
    scatter = (scores - scores.mean(axis=0)) * np.sqrt(stride * hessian[::stride] / len(fits))
    covariance = np.einsum("kin,kjn->ij", scatter, scatter)
    slope -= covariance.mean(axis=1)
    values, vectors = np.linalg.eigh(curvature - covariance)
    curvature = (vectors * np.maximum(values, 0.0)) @ vectors.T
    curvature += np.eye(count) / SHARE_SPREAD**2 + 1 / SUM_SPREAD**2

    root = np.linalg.cholesky(curvature).T
    shares = nnls(root, root.mean(axis=1) - np.linalg.solve(root.T, slope))[0]
    # A network with a tiny share is not worth evaluating.
    kept = shares * (shares > 0.04 * shares.sum())
    shares = kept * (shares.sum() / kept.sum()) if kept.any() else kept
    return shares, float(means @ (1 / count - shares))


def _weighted_sum(fits: list[Fit], shares: Floats, constant: float, problem: Problem) -> list[Part]:
    """Scale the output of each fit, and merge their direct terms into one."""
    parts: list[Part] = []
    weights, bias = np.zeros((1, len(problem.registers))), np.full(1, constant)
    for ((hidden, direct), _), share in zip(fits, shares, strict=True):
        weights += share * direct.layers[0].weights
        bias += share * direct.layers[0].bias
        if share:
            parts.append(scaled(hidden, share))
    layer = Layer(weights=weights, bias=bias, activation="linear")
    return [*parts, Network(inputs=problem.registers, layers=(layer,))]
