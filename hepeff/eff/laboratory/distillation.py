"""From the selections of both samples to stored parts, and their variations.

The efficiency of a decay x is A_selected(x) / A_original(x), where A is the mean of a sample's r
over its placements. That ratio is computed by Monte Carlo at some thousand decays, each with
placements of its own, and the fit of a series through them averages the noise away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.laboratory.errors import posterior, smoothed_shifts, variations
from hepeff.eff.laboratory.observables import Group
from hepeff.eff.laboratory.pair_series import PairSeries
from hepeff.eff.laboratory.placements import at_rest
from hepeff.eff.laboratory.regression import regress
from hepeff.eff.laboratory.selection import Selection
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import FirstStage
from hepeff.eff.learn.problem import Problem
from hepeff.eff.program import Program
from hepeff.eff.recipe import Recipe, run

# For N selected events the series has up to COEFFICIENTS N^0.4 coefficients, and r is evaluated
# EVALUATIONS N^1.3 times. The series' noise then stays below the statistical error.
COEFFICIENTS, EVALUATIONS = 12.0, 21.0
POINTS_PER_COEFFICIENT = 16
# One point in so many is computed twice, to tell what the series cannot follow from the noise.
REPEAT_ONE_IN = 8
# Daughters are alike if their exchange changes the mean r by less than this fraction.
ALIKE = 0.01
# The least mean r of a decay, over that of all: it keeps the ratio of two such means finite.
LEAST = 0.003
HIGHEST_RATE = 0.999


@dataclass(frozen=True)
class Fitted:
    """The selection of a sample, the rows of the table that it was fitted to, and its power.

    The power is 1 for the selected sample and −1 for the original one.
    """

    selection: Selection
    rows: Ints
    power: int


def decays_of(inputs: Floats, daughters: int) -> Floats:
    """The four-momenta among a table's inputs, shape (events, daughters, 4)."""
    return inputs[-4 * daughters :].T.reshape(-1, daughters, 4)


def distil(
    fits: Sequence[Fitted],
    inputs: Floats,
    pool: Ints,
    features: Features,
    problem: Problem,
    groups: tuple[Sequence[Group], Sequence[Group]],
    events: float,
    rng: np.random.Generator,
) -> FirstStage:
    """Fit the series at rows from `pool`, as precisely as so many selected `events` deserve.

    `groups` are the identical daughters and those of equal mass.
    """
    daughters, coefficients = sum(map(len, groups[0])), int(COEFFICIENTS * events**0.4)
    evaluations = EVALUATIONS * events**1.3
    count = 2 ** round(np.log2(evaluations / (POINTS_PER_COEFFICIENT * coefficients)))
    rows = np.resize(pool, int(evaluations / count))
    points = inputs[:, rows]
    resting = at_rest(decays_of(points, daughters))
    ratio = _ratio(fits, resting, count, rng)
    repeats = _ratio(fits, resting[: len(resting) // REPEAT_ONE_IN], count, rng)

    recipe, first = Recipe(run(features.steps, points)), len(inputs) - 4 * daughters
    series = PairSeries.design(recipe, first, _alike(fits, resting, *groups), coefficients)
    terms = series.terms(np.array(recipe.values))
    terms *= series.widths[:, None]
    rate = 0.0
    if problem.ceiling < np.inf:
        rate = float(np.clip(problem.successes.sum() / problem.trials.sum(), 0.0, HIGHEST_RATE))
    fitted = regress(terms, ratio / ratio.mean(), repeats / ratio.mean(), rate)
    parts = series.parts(series.widths * fitted.coefficients)
    program = Program(len(inputs), features.steps + recipe.steps, [parts], parts[0], [])
    values = program(inputs)[0][0]

    used = _of_decay_alone(features, points[:, :256], first)
    shifts = []
    for fit in fits:
        # A shift of ln ε is 1 / (1 − ε) times as large in its logit.
        noisy = fit.selection.sensitivity / np.float32(1 - rate)
        shifts.append(smoothed_shifts(problem.x.take(fit.rows[: len(noisy)], axis=1), used, noisy))
    correction, remaining = posterior(problem, values, np.concatenate(shifts))
    spread = variations(problem.registers, problem.x.take(rows, axis=1), used, remaining, fitted)
    values += problem.score([correction])
    return FirstStage((*parts, correction), spread, steps=recipe.steps, values=values)


def _ratio(
    fits: Sequence[Fitted], resting: Singles, count: int, rng: np.random.Generator
) -> Floats:
    """The efficiency of each decay at rest, up to a factor."""
    ratio = np.ones(len(resting))
    for fit in fits:
        # Generator cuts are loose, so that their mean is the less noisy.
        mean = fit.selection.average(resting, count if fit.power > 0 else count // 4, rng)
        ratio *= np.maximum(mean, LEAST * mean.mean()) ** fit.power
    return ratio


def _alike(
    fits: Sequence[Fitted], resting: Singles, identical: Sequence[Group], masses: Sequence[Group]
) -> list[Group]:
    """Join the classes of identical daughters that have one mass and that r does not tell apart."""

    def means(order: Sequence[int]) -> Floats:
        # With the same placements each time, a symmetric r gives the very same means.
        decays = resting[:64].take(order, axis=1)
        return np.array([f.selection.average(decays, 1024, np.random.default_rng(0)) for f in fits])

    order = list(range(resting.shape[1]))
    plain, joined = means(order), {group: group for group in identical}
    for a, b in combinations(identical, 2):
        if joined[a] != joined[b] and any({*a, *b} <= set(group) for group in masses):
            swapped = means([{a[0]: b[0], b[0]: a[0]}.get(i, i) for i in order])
            if np.all((swapped - plain).std(axis=1) < ALIKE * plain.mean(axis=1)):
                both = joined[a] + joined[b]
                joined = {key: both if key[0] in both else group for key, group in joined.items()}
    return list(dict.fromkeys(joined.values()))


def _of_decay_alone(features: Features, points: Floats, variables: int) -> Ints:
    """The features that stay as they are when each decay gets the variables of another."""
    mixed = np.concatenate([points[:variables, ::-1], points[variables:]])
    return np.flatnonzero((features(points)[0] == features(mixed)[0]).all(axis=1))
