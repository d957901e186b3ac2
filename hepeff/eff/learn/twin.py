"""Replacing a flat original sample by quasi-random points, which fluctuate far less."""

from typing import Literal

import numpy as np

from hepeff.eff.learn.counts import as_effective_counts
from hepeff.eff.learn.flat_decays import agreement, quasi_random_decays
from hepeff.eff.learn.flat_density import quasi_random_twin, twin_size
from hepeff.eff.learn.hole_search import in_holes
from hepeff.eff.learn.preparation import Prepared, as_problem
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.tuning import TUNING

Density = Literal["sample", "flat box", "flat phase space"]


def with_twin(data: Prepared, settings: Settings) -> tuple[Problem, Density]:
    """The problem to train on, and what stands for the original sample in it."""
    problem, features, original = data.problem, data.features, data.plain_original
    unchanged: tuple[Problem, Density] = problem, "sample"
    if original is None or settings.pieces or not settings.searches:
        return unchanged
    if not (data.flat or features.decay_only):
        return unchanged
    if not TUNING.fewest_flat_events <= original.shape[1] < 3 * problem.successes.sum():
        return unchanged
    passed = data.table.passed
    size = twin_size(float(np.count_nonzero(passed)))
    inputs = np.repeat(original[:, :1], size, axis=1)
    if data.flat:
        used = list(features.variables)
        inputs[used], weights = quasi_random_twin(original[used], size, settings.seed)
    else:
        first = len(settings.variables)
        momenta = original[first:].reshape(-1, 4, original.shape[1])
        momenta, weights = quasi_random_decays(momenta, size, settings.seed)
        inputs[first:] = momenta.reshape(-1, size)
    x = features(inputs)[0]
    kept = np.flatnonzero(~in_holes(x, features, data.holes))
    x, weights = x.take(kept, axis=1), weights[kept]
    if (
        not data.flat
        and agreement(problem.x.compress(passed == 0, axis=1), x, weights) < TUNING.flat_p_value
    ):
        return unchanged

    selected = problem.take(passed != 0)
    # Any unbroken stretch of the sequence is itself evenly spread.
    fold = np.r_[selected.fold, kept * problem.folds // size]
    x = np.concatenate([selected.x, x], axis=1)
    total = np.r_[np.zeros(len(selected)), weights]
    passed = np.r_[passed[passed != 0], np.zeros(len(kept))]
    counts = as_effective_counts(x[list(features.axes)], total, passed, exact_original=True)
    density: Density = "flat box" if data.flat else "flat phase space"
    return as_problem(x, features, counts, fold, exact=True), density
