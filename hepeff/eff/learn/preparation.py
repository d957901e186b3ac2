"""What comes before any training: features, folds, holes and the density of the original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Flags, Floats, Ints, Singles
from hepeff.eff.folds import assign_folds
from hepeff.eff.learn.counts import Counts, as_effective_counts
from hepeff.eff.learn.features import Features, design_features
from hepeff.eff.learn.flat_density import is_flat, quasi_random_twin
from hepeff.eff.learn.hole_search import find_holes, in_holes
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.settings import Settings
from hepeff.eff.prediction import Status
from hepeff.eff.regions import Hole
from hepeff.eff.table import FEWEST_EVENTS, Table, effective_count
from hepeff.errors import InputError


@dataclass(frozen=True)
class Prepared:
    """The rows that are fitted, as a `table` and as a `problem`, and their `mean` efficiency.

    `training` is the problem again, with a quasi-random twin for an original sample that is flat.
    `typical` is the mean efficiency once the weights are evened out over phase space, and
    `highest` the largest that the weights allow.
    """

    features: Features
    holes: list[Hole]
    table: Table
    problem: Problem
    training: Problem
    flat: bool
    mean: float
    typical: float
    highest: float


def prepare(table: Table, settings: Settings, folds: int, mean: float) -> Prepared:
    """Set up the fit of an efficiency with this mean."""
    variables, seed = settings.variables, settings.seed
    classes = [] if settings.method == "legendre" else settings.classes
    search = settings.method == "auto" and not settings.density_ratio
    fold = assign_folds(table.ids, folds, seed)
    is_original = table.total != 0
    original = table.inputs[:, is_original]
    features = design_features(original, len(variables), classes, settings.style)
    x, kept = features(table.inputs)
    kept &= is_original | (table.passed != 0)
    # Slices are evened out, but weights that cancel are left for the search for holes to see.
    sizes = np.abs(table.total), np.abs(table.passed)
    balance = as_effective_counts(x[list(features.axes)], *sizes).balance
    even = replace(table, total=table.total * balance, passed=table.passed * balance)
    if not settings.density_ratio:
        _check_overlap(even, kept, features, variables)
    typical = mean * even.passed.sum() / even.total.sum() * table.total.sum() / table.passed.sum()
    independent = not classes and not (is_original & (table.passed != 0)).any()
    flat = independent and is_flat(original[list(features.variables)], table.total[is_original])

    holes = find_holes(x, even, kept, features, typical) if search and features.axes else []
    if min(effective_count(even.total[kept]), effective_count(even.passed[kept])) < FEWEST_EVENTS:
        msg = "too few events are left in the part of phase space that both samples fill"
        raise InputError(msg)
    # Of what was left out, only the vetoes are known to hold no selected events.
    vetoed = in_holes(x, features, [hole for hole in holes if hole.status == Status.TOO_LOW])
    fitted, x, fold = table.take(kept), x[:, kept], fold[kept]
    mean *= 1 + table.total[vetoed].sum() / fitted.total.sum()
    exact = settings.exact_original
    counts = as_effective_counts(x[list(features.axes)], fitted.total, fitted.passed, exact)
    training = problem = _problem(x, features, counts, fold, exact)
    if flat and search and not exact and original.shape[1] < 3 * problem.successes.sum():
        training = _with_twin(problem, fitted.passed, original, features, holes, seed)
    return Prepared(
        features, holes, fitted, problem, training, flat or exact, mean, typical, counts.highest
    )


def _problem(x: Singles, features: Features, counts: Counts, fold: Ints, exact: bool) -> Problem:
    return Problem(
        x,
        features.registers,
        features.families,
        counts.successes,
        counts.trials,
        counts.offset,
        fold,
        counts.unsigned_trials,
        counts.noise,
        counts.ceiling,
        exact,
    )


def _check_overlap(table: Table, inside: Flags, features: Features, names: Sequence[str]) -> None:
    weights = np.abs(table.passed) / np.abs(table.passed).sum()
    if (lost := weights[~inside].sum()) < 0.1 + 3 / effective_count(table.total):
        return
    limits = features.domain[: len(names)]
    outside = [weights[~side.contains(table.inputs)].sum() for side in limits]
    where = f" of {names[int(np.argmax(outside))]}" if max(outside, default=0) > lost / 4 else ""
    msg = (
        f"{lost:.0%} of the selected events lie outside the original sample's range{where}: "
        "check that both have the same units, the same definitions and the same generator cuts"
    )
    raise InputError(msg)


def _with_twin(
    problem: Problem,
    passed: Floats,
    original: Floats,
    features: Features,
    holes: list[Hole],
    seed: int,
) -> Problem:
    selected = problem.take(passed != 0)
    size = max(len(selected) * 2 // 3, 8192)
    inputs = np.repeat(original[:, :1], size, axis=1)
    used = list(features.variables)
    inputs[used], weights = quasi_random_twin(original[used], size, seed)
    x = features(inputs)[0]
    kept = ~in_holes(x, features, holes)
    # Any unbroken stretch of the sequence is itself evenly spread.
    fold = np.arange(size) * (problem.fold.max() + 1) // size
    x = np.concatenate([selected.x, x[:, kept]], axis=1)
    total = np.r_[np.zeros(len(selected)), weights[kept]]
    passed = np.r_[passed[passed != 0], np.zeros(kept.sum())]
    counts = as_effective_counts(x[list(features.axes)], total, passed, exact_original=True)
    return _problem(x, features, counts, np.r_[selected.fold, fold[kept]], exact=True)
