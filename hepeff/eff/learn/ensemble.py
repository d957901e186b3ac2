"""The members of a model: one fit for each fold, blended and boosted on the held-out events."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hepeff._jit import Floats
from hepeff.eff.learn.boosting import boost
from hepeff.eff.learn.dense import Layers
from hepeff.eff.learn.evidence import Architecture, train
from hepeff.eff.learn.problem import Problem
from hepeff.eff.parts import Layer, Network, Part


FOLDS = {"auto": 5, "mlp": 4, "xgboost": 4, "legendre": 4, "paper": 2}


@dataclass(frozen=True)
class Plan:
    """How to fit: networks to blend in each member, and whether trees follow."""

    folds: int
    networks: tuple[Architecture, ...]
    trees: bool


def plan_for(method: str, problem: Problem, hidden: Sequence[int] | None) -> Plan:
    """Size the learners by what the samples can determine."""
    features, size = len(problem.x), problem.information / 100_000
    given: Layers = tuple((width, "tanh") for width in hidden or ())
    if method == "xgboost":
        return Plan(FOLDS[method], (), trees=True)
    if method == "paper":
        design = Architecture(given or ((features + 10, "tanh"),), 30, relevance=False)
        return Plan(FOLDS[method], (design,), trees=False)

    # Many features need fewer neurons to combine them, and make each round dearer.
    thrift = min((8 / features) ** 0.3, 1.0)
    width = 4 * round(np.clip(6 * size**0.3 * thrift, 2, 8))
    rounds = round(np.clip(28 * size**0.2 * thrift, 12, 28))
    caution = float(np.clip(1 + 0.35 * np.log10(size * thrift**2), 0.6, 1.0))
    # Sums of ridges and of their products suit smooth shapes; tanh suits edges and plateaus.
    smooth: Layers = ((width, "hyperbola"), (8, "square"))
    stepped: Layers = ((max(width - 4, 8), "tanh"), (8, "tanh"))
    if size < 0.2:
        smooth, stepped = smooth[:1], stepped[:1]
    shapes = [given or stepped] if method == "mlp" else [smooth, stepped]
    networks = tuple(Architecture(layers, rounds, caution=caution) for layers in shapes)
    return Plan(FOLDS[method], networks, trees=method == "auto")


def fit_members(
    problem: Problem,
    plan: Plan,
    axes: Sequence[int],
    seed: int,
    jobs: int,
    advance: Callable[[], object],
) -> tuple[list[list[Part]], Floats]:
    """Return the parts of each member, and its score on all rows."""

    def fit_one(task: tuple[int, int]) -> tuple[Network, ...]:
        fold, kind = task
        rng = np.random.default_rng([seed, fold, kind])
        return train(problem, np.flatnonzero(problem.fold != fold), plan.networks[kind], rng)

    tasks = [(fold, kind) for fold in range(plan.folds) for kind in range(len(plan.networks))]
    networks = {}
    held_out = np.zeros((len(plan.networks), len(problem)))
    with ThreadPoolExecutor(jobs) as pool:
        for (fold, kind), parts in zip(tasks, pool.map(fit_one, tasks), strict=True):
            networks[fold, kind] = parts
            rows = problem.fold == fold
            held_out[kind, rows] = problem.take(rows).score(parts)
            advance()
    shares = _blend(problem, held_out)
    members: list[list[Part]] = [
        _weighted_sum([networks[fold, kind] for kind in range(len(shares))], shares, problem)
        for fold in range(plan.folds)
    ]
    scores = np.array([problem.score(parts) for parts in members])
    if plan.trees:
        for fold, trees in enumerate(boost(problem, axes, scores, bool(plan.networks))):
            members[fold].append(trees)
            scores[fold] += problem.score([trees])
    advance()
    return members, scores


def _blend(problem: Problem, held_out: Floats) -> Floats:
    """Shares of two kinds of network: even, unless the held-out events prefer one."""
    if len(held_out) != 2:
        return np.ones(len(held_out))
    gradient, hessian = problem.derivatives(held_out.mean(axis=0))
    difference = held_out[0] - held_out[1]
    shift = -(gradient @ difference) / (hessian @ difference**2 + 1 / 0.4**2)
    shift = np.clip(shift, -0.5, 0.5)
    return np.array([0.5 + shift, 0.5 - shift])


def _weighted_sum(fits: list[tuple[Network, ...]], shares: Floats, problem: Problem) -> list[Part]:
    """Scale the output of each fit, and merge their direct terms into one."""
    parts: list[Part] = []
    weights, bias = np.zeros((1, len(problem.registers))), np.zeros(1)
    for (hidden, direct), share in zip(fits, shares, strict=True):
        weights += share * direct.layers[0].weights
        bias += share * direct.layers[0].bias
        if share:
            *inner, last = hidden.layers
            last = Layer(weights=share * last.weights, bias=share * last.bias, activation="linear")
            parts.append(Network(inputs=hidden.inputs, layers=(*inner, last)))
    layer = Layer(weights=weights, bias=bias, activation="linear")
    return [*parts, Network(inputs=problem.registers, layers=(layer,))]
