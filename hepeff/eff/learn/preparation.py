"""What comes before any training: features, folds, holes and the density of the original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.folds import assign_folds
from hepeff.eff.learn.features import Features, Style, design_features
from hepeff.eff.learn.flat_density import is_flat, quasi_random_twin
from hepeff.eff.learn.holes import empty_boxes
from hepeff.eff.learn.jumps import find_jumps, with_jumps
from hepeff.eff.learn.problem import Problem, as_counts, trial_counts
from hepeff.eff.learn.signs import with_signed_weights
from hepeff.eff.model import Hole, Interval
from hepeff.eff.prediction import Status
from hepeff.eff.table import FEWEST_EVENTS, Table, effective_count
from hepeff.errors import InputError

# How many original events a quasi-random sample counts as, for each selected one.
TWIN_WORTH = 6.0


@dataclass(frozen=True)
class Prepared:
    """The rows that are fitted, as a `table` and as a `problem`, and their `mean` efficiency.

    `training` is the problem again, with a quasi-random twin for an original sample that is flat.
    `complexity` is the effective number of parameters of a pilot fit, if there was one.
    """

    features: Features
    holes: list[Hole]
    table: Table
    problem: Problem
    training: Problem
    flat: bool
    mean: float
    complexity: float


def prepare(
    table: Table,
    variables: Sequence[str],
    classes: Sequence[tuple[int, ...]],
    style: Style,
    folds: int,
    seed: int,
    mean: float,
    search: bool,
) -> Prepared:
    """Set up the fit; `search` allows holes, jumps and the twin."""
    fold = assign_folds(table.ids, folds, seed)
    is_original = table.total != 0
    original = table.inputs[:, is_original]
    features = design_features(original, len(variables), classes, style)
    x, kept = features(table.inputs)
    _check_overlap(table, kept, features, variables)
    independent = not classes and not (is_original & (table.passed != 0)).any()
    flat = independent and is_flat(original[list(features.variables)], table.total[is_original])

    holes = _find_holes(x, table, kept, features, mean) if search and features.axes else []
    fitted = table.take(kept)
    if min(effective_count(fitted.total), effective_count(fitted.passed)) < FEWEST_EVENTS:
        msg = "too few events are left in the part of phase space that both samples fill"
        raise InputError(msg)
    # Of what was left out, only the vetoes are known to hold no selected events.
    vetoed = _in_holes(x, features, [hole for hole in holes if hole.status == Status.TOO_LOW])
    mean *= 1 + table.total[vetoed].sum() / fitted.total.sum()
    successes, trials, offset = trial_counts(fitted)
    problem = Problem(
        x[:, kept], features.registers, features.families, successes, trials, offset, fold[kept]
    )
    if min(fitted.total.min(), fitted.passed.min()) < 0:
        problem = with_signed_weights(problem, fitted.binomial, seed)
    twinned = flat and search and not problem.signed and original.shape[1] < 3 * successes.sum()
    training = _with_twin(problem, original, features, holes, seed) if twinned else problem
    complexity = np.inf
    if search and features.axes:
        cuts, complexity = find_jumps(training, features, seed)
        training, extended = with_jumps(training, features, cuts)
        problem, features = (
            (with_jumps(problem, features, cuts)[0] if twinned else training),
            extended,
        )
    return Prepared(features, holes, fitted, problem, training, flat, mean, complexity)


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


def _find_holes(
    x: Singles, table: Table, kept: Flags, features: Features, mean: float
) -> list[Hole]:
    """Find the holes, and strike their rows from `kept`."""
    axes = x[list(features.axes)]
    holes = []

    def add(
        limits: dict[int, tuple[float, float]], status: Status, eff: float, error: float
    ) -> None:
        sides = [
            Interval(index=features.registers[features.axes[axis]], low=low, high=high)
            for axis, (low, high) in limits.items()
        ]
        holes.append(
            Hole.model_validate({"sides": sides, "status": status, "eff": eff, "eff_err": error})
        )

    searches = [(table.total, Status.UNDETERMINED)] if (table.total < 0).any() else []
    for weights, status in [*searches, (table.passed, Status.TOO_LOW)]:
        found = as_counts(weights) * weights * kept
        reference = np.abs(table.total) * kept
        if found.sum() <= 0:
            continue
        for box in empty_boxes(axes, found, reference * (found.sum() / reference.sum())):
            kept &= ~box.rows
            if status == Status.UNDETERMINED:
                add(box.limits, status, mean, mean)
                continue
            # The true edge lies a few events inside the last one seen: be unsure of that rim.
            add(box.limits, status, 0.0, mean)
            noise = np.sqrt(1 + found[box.rows] @ found[box.rows])
            add(box.core(axes, 8.0), status, 0.0, float(mean * noise / box.expected))
    return holes


def _in_holes(x: Singles, features: Features, holes: list[Hole]) -> Flags:
    registers = dict(zip(features.registers, x, strict=True))
    return np.any(
        [np.zeros(x.shape[1], bool), *(hole.contains(registers) for hole in holes)], axis=0
    )


def _with_twin(
    problem: Problem, original: Floats, features: Features, holes: list[Hole], seed: int
) -> Problem:
    selected = problem.take(problem.successes != 0)
    size = max(len(selected) * 2 // 3, 8192)
    inputs = np.repeat(original[:, :1], size, axis=1)
    used = list(features.variables)
    inputs[used], weights = quasi_random_twin(original[used], size, seed)
    x = features(inputs)[0]
    kept = ~_in_holes(x, features, holes)
    weights = weights[kept] * (TWIN_WORTH * selected.successes.sum() / weights[kept].sum())
    # Any unbroken stretch of the sequence is itself evenly spread.
    fold = np.arange(size) * (problem.fold.max() + 1) // size
    return replace(
        problem,
        x=np.concatenate([selected.x, x[:, kept]], axis=1),
        successes=np.r_[selected.successes, np.zeros(len(weights))],
        trials=np.r_[selected.successes, weights],
        offset=-float(np.log(TWIN_WORTH)),
        fold=np.r_[selected.fold, fold[kept]],
        exact_failures=True,
    )
