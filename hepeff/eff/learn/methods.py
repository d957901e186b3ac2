"""The course of a fit, from the table of events to the fields of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.folds import fingerprints, identifies_events
from hepeff.eff.learn.calibration import direct_rate, fitted_ratio
from hepeff.eff.learn.ensemble import FOLDS, fit_members, plan_for
from hepeff.eff.learn.features import Style
from hepeff.eff.learn.moments import choose_orders, fit_moments
from hepeff.eff.learn.preparation import Prepared, prepare
from hepeff.eff.learn.uncertainty import effective_parameters, variations, with_normalisation
from hepeff.eff.model import Member
from hepeff.eff.parts import Legendre, Part
from hepeff.eff.recipe import Recipe
from hepeff.eff.table import Table, effective_count

# An event whose efficiency is below this fraction of the mean gets no weight.
FLOOR = 0.01
# Above this bias on its own events, a model stores their fingerprints.
TOLERATED_BIAS = 1e-3
UNBOUNDED = 1e30
# The part of the members' scatter that counts as an error of their mean.
DISAGREEMENT = 0.6


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit` that shape the model."""

    method: str
    variables: tuple[str, ...]
    classes: list[tuple[int, ...]]
    passed: bool
    generated: float | None
    hidden: Sequence[int] | None
    gaussianise: bool
    orders: Sequence[int] | None
    seed: int

    @property
    def absolute(self) -> bool:
        return self.passed or self.generated is not None

    @property
    def style(self) -> Style:
        if self.gaussianise:
            return "gaussian"
        return "rich" if self.method in {"auto", "mlp"} else "plain"


def learn(
    table: Table, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of the model that the samples decide, and facts for its `Training`."""
    mean = (
        table.passed.sum() / (settings.generated or table.total.sum()) if settings.absolute else 1
    )
    data = prepare(
        table,
        settings.variables,
        [] if settings.method == "legendre" else settings.classes,
        settings.style,
        FOLDS[settings.method],
        settings.seed,
        mean,
        search=settings.method == "auto",
    )
    if settings.method == "legendre":
        members, scores, fields, parameters = _moments(data, settings)
        progress(1, 1)
    else:
        members, scores, fields, parameters = _classifiers(data, settings, jobs, progress)
    fields |= {
        "absolute": settings.absolute,
        "mean": float(mean),
        "floor": FLOOR * float(mean),
        "features": data.features.steps,
        "domain": data.features.domain,
        "holes": data.holes,
        "members": _with_fingerprints(members, scores, data),
    }
    flat = data.flat and settings.method in {"auto", "legendre"}
    return fields, {"parameters": parameters, "original_density": "flat box" if flat else "sample"}


Fitted = tuple[list[list[Part]], Floats, dict[str, Any], float]


def _own(scores: Floats, fold: Any) -> Floats:
    """Each row's score from the member that has not seen it."""
    return scores[fold, np.arange(len(fold))]


def _counting_error(data: Prepared) -> float:
    """The relative error of an absolute mean efficiency; it is not zero even if all events pass."""
    selected = effective_count(data.table.passed)
    return float(np.sqrt(max(1 - data.mean, 1 / selected) / selected))


def _classifiers(
    data: Prepared, settings: Settings, jobs: int, progress: Callable[[int, int], object]
) -> Fitted:
    table, problem, training = data.table, data.problem, data.training
    plan = plan_for(settings.method, data, settings.hidden)
    steps, done = plan.folds + 2, count(1)
    progress(0, steps)
    members, scores, determined = fit_members(
        training, plan, data.features.axes, settings.seed, jobs, lambda: progress(next(done), steps)
    )
    parameters = effective_parameters(training, scores.mean(axis=0), _own(scores, training.fold))
    # That measurement is noisy, and must not fluctuate far below the networks' own count, nor
    # below that of the slopes in each variable, which are always fitted at nearly full size.
    parameters = max(parameters, 0.7 * determined, 0.8 * len(data.features.variables), 0.1)
    parts = [part for member in members for part in member]
    rng = np.random.default_rng([settings.seed, 1])
    # An efficiency that takes many parameters has finer structure still, which the fit smooths.
    spread = variations(
        training,
        scores.mean(axis=0),
        parts,
        parameters * (1 + parameters / (parameters + 300)),
        rng,
    )
    if training is not problem:
        scores = np.array([problem.score(parts) for parts in members])
    average = scores.mean(axis=0)

    recipe = Recipe(average[None])
    if settings.method == "auto":
        rate = direct_rate(recipe, problem, table.binomial)
    else:
        unseen = _own(scores, problem.fold)
        rate = fitted_ratio(recipe, problem, unseen, table.binomial, settings.method != "paper")
    rates = recipe.values[rate]
    counted = settings.passed and table.binomial
    scale = 1.0 if counted else data.mean * table.total.sum() / (table.total @ rates)
    highest = 1.0 if settings.generated is not None else UNBOUNDED
    recipe.add("clip", recipe.affine(rate, scale), constants=(0.0, highest))

    if not settings.passed:
        slope = rates * (1 - rates) if table.binomial else rates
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
        "calibration": recipe.steps,
        "link": "logit" if table.binomial else "log",
        "ceiling": float(scale) if table.binomial else highest,
        "spread": spread,
        "disagreement": DISAGREEMENT / plan.folds**0.5 if plan.folds > 2 else 0.0,
    }
    return members, scores * (1 - rates if table.binomial else 1), fields, parameters


def _moments(data: Prepared, settings: Settings) -> Fitted:
    problem, table = data.problem, data.table
    orders = choose_orders(settings.orders, len(data.features.variables), table, data.flat)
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
    bias = np.average(logs.mean(axis=0) - _own(logs, fold), weights=table.passed)
    if bias < TOLERATED_BIAS or not identifies_events(table.inputs):
        return [Member(parts=tuple(parts)) for parts in members]
    prints = fingerprints(table.inputs)
    return [
        Member(parts=tuple(parts), held_out=np.unique(prints[fold == k]))
        for k, parts in enumerate(members)
    ]
