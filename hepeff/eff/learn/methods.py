"""The course of a fit, from the table of events to the fields of a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.folds import assign_folds, fingerprints, identifies_events
from hepeff.eff.learn.calibration import direct_rate, fitted_ratio
from hepeff.eff.learn.ensemble import held_out
from hepeff.eff.learn.large_samples import pieces_of, random_part
from hepeff.eff.learn.moments import fit_moments
from hepeff.eff.learn.orders import choose_orders
from hepeff.eff.learn.preparation import Prepared, prepare
from hepeff.eff.learn.score import Score, fit_score
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.learn.uncertainty import choose_basis, covariance_of, effective_parameters
from hepeff.eff.learn.unshrinking import unshrunk, with_equal_means
from hepeff.eff.learn.variations import variations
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


def learn(
    table: Table, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of the model that the samples decide, and facts for its `Training`."""
    mean = table.passed.sum() / table.total.sum() if settings.passed else 1.0
    fold = assign_folds(table.ids, settings.folds(len(table)), settings.seed)
    if settings.method == "auto" and (settings.pieces or len(table) > TUNING.most_rows):
        settings = replace(settings, pieces=settings.pieces or partial(pieces_of, table, fold))
        rows = random_part(table)
        table, fold = table.take(rows), fold[rows]
    data = prepare(table, fold, settings, mean)
    if settings.method == "legendre":
        members, scores, fields, facts = _moments(data, settings)
        progress(1, 1)
    else:
        members, scores, fields, facts = _classifiers(data, settings, jobs, progress)
    fields |= {
        "absolute": settings.passed,
        "mean": float(mean),
        "floor": 1 / UNBOUNDED if settings.density_ratio else FLOOR * float(data.typical),
        "domain": data.features.domain,
        "holes": data.holes,
        "members": _with_fingerprints(members, scores, data),
    }
    return fields, facts


Fitted = tuple[list[list[Part]], Floats, dict[str, Any], dict[str, Any]]


def _counting_error(data: Prepared) -> float:
    """The relative error of an absolute mean efficiency; it is not zero even if all events pass."""
    selected = effective_count(data.table.passed)
    return float(np.sqrt(max(1 - data.mean, 1 / selected) / selected))


def _classifiers(
    data: Prepared, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> Fitted:
    steps, done = data.problem.folds + 2, count(1)
    progress(0, steps)
    score = fit_score(data, settings, jobs, lambda: progress(next(done), steps))
    rng = np.random.default_rng([settings.seed, 1])
    parameters = _parameters(score, settings.method)
    parts = [part for member in score.members for part in member]
    # A first stage's errors have more structure than its few parameters suggest.
    units = int(np.clip(4 * parameters, 96 if score.inherited else 48, TUNING.most_units))
    basis = choose_basis(score.training, parts, units, rng).with_units_of(score.inherited)
    average = score.training_values.mean(axis=0)
    covariance = covariance_of(score.training, average, basis, parameters)

    bend = None
    if settings.method == "auto" and score.inherited is None and len(score.members) > 1:
        score, bend = unshrunk(score, parameters)
    problem, members = score.problem, len(score.members)
    recipe = Recipe(score.values.mean(axis=0)[None])
    if settings.method == "auto":
        rate = direct_rate(recipe, bend.add_to(recipe, 0) if bend else 0, problem)
    else:
        unseen = held_out(score.values, problem)
        rate = fitted_ratio(recipe, problem, unseen, prune=settings.method != "paper")
    rates, subset, total = recipe.values[rate], problem.ceiling < np.inf, data.table.total
    if settings.passed and subset:
        scale, highest = problem.ceiling, data.counts.highest
    else:
        scale, highest = data.mean * total.sum() / (total @ rates), UNBOUNDED
    recipe.add("clip", recipe.affine(rate, scale), constants=(0.0, highest))

    # A shift of the score moves ln ε by this much.
    leverage = 1 - rates if subset else 1.0
    response = total * rates * leverage
    if members > 2:
        score = with_equal_means(score, response)
    neutral = None if settings.passed else response
    scatter = TUNING.disagreement if settings.method == "auto" else 1.0
    fields = {
        "features": score.features.steps,
        "calibration": recipe.steps,
        "link": "logit" if subset else "log",
        "ceiling": float(scale) if subset else highest,
        "spread": variations(covariance, problem, score.inherited, neutral, rng),
        "disagreement": scatter / members**0.5 if members > 2 else 0.0,
    }
    progress(steps, steps)
    facts = {"parameters": parameters, "original_density": score.density}
    return score.members, score.values * leverage, fields, facts


def _parameters(score: Score, method: str) -> float:
    """The effective number of parameters behind the errors."""
    if len(score.members) == 1:
        return 0.0
    values, problem = score.training_values, score.training
    measured = effective_parameters(problem, values.mean(axis=0), held_out(values, problem))
    # That measurement is noisy, and must not fluctuate below the learners' own count.
    count = max(measured, score.determined)
    share = count / (count + TUNING.few_parameters) if method == "auto" else TUNING.parameter_share
    # The slopes in each variable are always fitted at nearly full size.
    return max(share * count, 0.7 * len(score.features.variables), 0.1)


def _moments(data: Prepared, settings: Settings) -> Fitted:
    problem, table, flat = data.problem, data.table, data.flat
    orders = choose_orders(settings.orders, problem.x, table, problem.fold, flat)
    rng = np.random.default_rng([settings.seed, 1])
    series, replicas, parameters = fit_moments(
        problem.x, problem.registers, table, problem.fold, orders, flat, rng
    )
    shifts = replicas.coefficients
    if settings.passed:
        central = np.mean([member.coefficients for member in series], axis=0)
        shifts = np.vstack([_counting_error(data) * central, shifts])
    highest = 1.0 if settings.passed else UNBOUNDED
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
    facts = {"parameters": parameters, "original_density": "flat box" if flat else "sample"}
    return members, np.array([problem.score(parts) for parts in members]), fields, facts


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
