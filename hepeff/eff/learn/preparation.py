"""What comes before any training: features, folds, holes and the density of the original."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hepeff._arrays import Flags, Floats, Ints, Singles
from hepeff.eff.learn.counts import Counts, as_effective_counts
from hepeff.eff.learn.features import Features, design_features
from hepeff.eff.learn.flat_density import is_flat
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

    Attributes
    ----------
    counts
        How the weights of the table became those of the problem.
    marked
        Whether the selected events were marked among the original ones.
    plain_original, flat
        The inputs of the original sample if it is unweighted and independent, and whether it fills
        a box evenly.
    typical
        The mean efficiency once the weights are evened out over phase space.
    """

    features: Features
    holes: list[Hole]
    table: Table
    problem: Problem
    counts: Counts
    marked: bool
    plain_original: Floats | None
    flat: bool
    mean: float
    typical: float


def prepare(table: Table, fold: Ints, settings: Settings, mean: float) -> Prepared:
    """Set up the fit of an efficiency with this mean."""
    variables = settings.variables
    classes = [] if settings.method == "legendre" else settings.classes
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
    exact, weights = settings.exact_original, table.total[is_original]
    plain = not (exact or table.passed[is_original].any() or np.ptp(weights))
    flat = exact or (plain and not classes and is_flat(original[list(features.variables)]))

    holes = (
        find_holes(x, even, kept, features, typical) if settings.searches and features.axes else []
    )
    if min(effective_count(even.total[kept]), effective_count(even.passed[kept])) < FEWEST_EVENTS:
        msg = "too few events are left in the part of phase space that both samples fill"
        raise InputError(msg)
    # Of what was left out, only the vetoes are known to hold no selected events.
    vetoed = in_holes(x, features, [hole for hole in holes if hole.status == Status.TOO_LOW])
    fitted, x, fold = table.take(kept), x.compress(kept, axis=1), fold[kept]
    mean *= 1 + table.total[vetoed].sum() / fitted.total.sum()
    counts = as_effective_counts(x[list(features.axes)], fitted.total, fitted.passed, exact)
    problem = as_problem(x, features, counts, fold, exact)
    return Prepared(
        features,
        holes,
        fitted,
        problem,
        counts,
        settings.passed,
        original if plain else None,
        flat,
        mean,
        typical,
    )


def with_boosts(data: Prepared, settings: Settings) -> Prepared:
    """Add the features that stand in for the laboratory stage where a decay's fit has none."""
    table = data.table
    features = data.features.with_boosts(table.inputs[:, table.total != 0], settings.classes)
    x, registers = features(table.inputs)[0], features.registers
    problem = replace(data.problem, x=x, registers=registers, families=features.families)
    return replace(data, features=features, problem=problem)


def as_problem(x: Singles, features: Features, counts: Counts, fold: Ints, exact: bool) -> Problem:
    """Rounding to single precision hides the scale of the weights, down to the last bit."""

    def rounded(values: Any) -> Any:
        return np.float32(values).astype(np.float64)

    return Problem(
        x,
        features.registers,
        features.families,
        rounded(counts.successes),
        rounded(counts.trials),
        rounded(counts.offset),
        fold,
        None if counts.unsigned_trials is None else rounded(counts.unsigned_trials),
        float(rounded(counts.noise)),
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
