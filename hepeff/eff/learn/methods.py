"""The course of a fit, from the table of events to the fields of a model."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.folds import fingerprints, identifies_events
from hepeff.eff.learn.calibration import direct_rate, fitted_ratio
from hepeff.eff.learn.ensemble import FOLDS
from hepeff.eff.learn.jumps import with_jumps
from hepeff.eff.learn.moments import fit_moments
from hepeff.eff.learn.orders import choose_orders
from hepeff.eff.learn.preparation import Prepared, prepare
from hepeff.eff.learn.score import fit_score, held_out
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.uncertainty import variations, with_normalisation
from hepeff.eff.model import Member
from hepeff.eff.parts import Legendre, Part
from hepeff.eff.recipe import Recipe
from hepeff.eff.table import Table, effective_count

__all__ = ["Settings", "learn"]

# An event whose efficiency is below this fraction of the mean gets no weight.
FLOOR = 0.01
# Above this bias on its own events, a model stores their fingerprints.
TOLERATED_BIAS = 1e-3
UNBOUNDED = 1e30
# The part of the members' scatter that counts as an error of their mean.
DISAGREEMENT = 0.6


def learn(
    table: Table, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of the model that the samples decide, and facts for its `Training`."""
    mean = (
        table.passed.sum() / (settings.generated or table.total.sum()) if settings.absolute else 1
    )
    data = prepare(table, settings, FOLDS[settings.method], mean)
    if settings.method == "legendre":
        members, scores, fields, parameters = _moments(data, settings)
        progress(1, 1)
    else:
        members, scores, fields, parameters = _classifiers(data, settings, jobs, progress)
    fields |= {
        "absolute": settings.absolute,
        "mean": float(mean),
        "floor": 1 / UNBOUNDED if settings.density_ratio else FLOOR * float(data.typical),
        "domain": data.features.domain,
        "holes": data.holes,
        "members": _with_fingerprints(members, scores, data),
    }
    flat = data.flat and settings.method in {"auto", "legendre"}
    return fields, {"parameters": parameters, "original_density": "flat box" if flat else "sample"}


Fitted = tuple[list[list[Part]], Floats, dict[str, Any], float]


def _counting_error(data: Prepared) -> float:
    """The relative error of an absolute mean efficiency; it is not zero even if all events pass."""
    selected = effective_count(data.table.passed)
    return float(np.sqrt(max(1 - data.mean, 1 / selected) / selected))


def _classifiers(
    data: Prepared, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> Fitted:
    steps, done = FOLDS[settings.method] + 2, count(1)
    progress(0, steps)
    score = fit_score(data, settings, jobs, lambda: progress(next(done), steps))
    table, members, parameters = data.table, score.members, score.parameters
    training, features = with_jumps(data.training, data.features, score.cuts)
    parts = [part for member in members for part in member]
    rng = np.random.default_rng([settings.seed, 1])
    # An efficiency that takes many parameters has finer structure still, which the fit smooths.
    spread = variations(
        training,
        score.values.mean(axis=0),
        parts,
        parameters * (1 + parameters / (parameters + 300)),
        score.inherited,
        rng,
    )
    problem, scores = training, score.values
    if data.training is not data.problem:
        problem = with_jumps(data.problem, data.features, score.cuts)[0]
        scores = np.array([problem.score(parts) for parts in members])

    recipe = Recipe(scores.mean(axis=0)[None])
    if settings.method == "auto":
        rate = direct_rate(recipe, problem)
    else:
        rate = fitted_ratio(recipe, problem, held_out(scores, problem), settings.method != "paper")
    rates, subset = recipe.values[rate], problem.ceiling < np.inf
    if settings.passed and subset:
        scale, highest = problem.ceiling, data.highest
    else:
        scale = data.mean * table.total.sum() / (table.total @ rates)
        highest = 1.0 if settings.generated is not None else UNBOUNDED
    recipe.add("clip", recipe.affine(rate, scale), constants=(0.0, highest))

    if not settings.passed:
        slope = rates * (1 - rates) if subset else rates
        rows = np.flatnonzero(table.total)[:: 1 + len(table) // 100_000]
        means = np.average(problem.take(rows).evaluate(spread), 1, (table.total * slope)[rows])
        error = (
            settings.absolute
            * _counting_error(data)
            * (table.total @ rates)
            / (table.total @ slope)
        )
        spread = with_normalisation(spread, means, float(error))
    progress(steps, steps)
    fields = {
        "features": features.steps,
        "calibration": recipe.steps,
        "link": "logit" if subset else "log",
        "ceiling": float(scale) if subset else highest,
        "spread": spread,
        "disagreement": DISAGREEMENT / len(members) ** 0.5 if len(members) > 2 else 0.0,
    }
    return members, scores * (1 - rates if subset else 1), fields, parameters


def _moments(data: Prepared, settings: Settings) -> Fitted:
    problem, table = data.problem, data.table
    orders = choose_orders(settings.orders, problem.x, table, problem.fold, data.flat)
    rng = np.random.default_rng([settings.seed, 1])
    series, replicas, parameters = fit_moments(
        problem.x, problem.registers, table, problem.fold, orders, data.flat, rng
    )
    shifts = replicas.coefficients
    if settings.absolute:
        central = np.mean([member.coefficients for member in series], axis=0)
        shifts = np.vstack([_counting_error(data) * central, shifts])
    highest = 1.0 if settings.absolute else UNBOUNDED
    recipe = Recipe(np.zeros((1, 1)))
    recipe.add("clip", recipe.affine(0, data.mean), constants=(0.0, highest))
    fields = {
        "features": data.features.steps,
        "calibration": recipe.steps,
        "link": "identity",
        "ceiling": highest,
        "spread": Legendre(inputs=replicas.inputs, orders=orders, coefficients=data.mean * shifts),
        "disagreement": 0.0,
    }
    members: list[list[Part]] = [[member] for member in series]
    return members, np.array([problem.score(parts) for parts in members]), fields, parameters


def _with_fingerprints(members: list[list[Part]], logs: Floats, data: Prepared) -> list[Member]:
    """Let the members know their held-out events again, if seeing an event biases it.

    Differences in `logs` between members are those in the logarithm of their efficiencies.
    """
    fold, table = data.problem.fold, data.table
    bias = np.average(
        logs.mean(axis=0) - held_out(logs, data.problem), weights=data.problem.successes
    )
    if bias < TOLERATED_BIAS or not identifies_events(table.inputs):
        return [Member(parts=tuple(parts)) for parts in members]
    prints = fingerprints(table.inputs)
    return [
        Member(parts=tuple(parts), held_out=np.unique(prints[fold == k]))
        for k, parts in enumerate(members)
    ]
