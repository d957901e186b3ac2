"""From the selections of both samples to stored parts, and their variations.

The efficiency of a decay x is A_selected(x) / A_original(x), where A is the mean of a sample's r
over its placements. That ratio is computed by Monte Carlo at some thousand decays, each with
placements of its own, and the fit of a series through them averages the noise away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.laboratory.candidates import Candidates
from hepeff.eff.laboratory.errors import linear_slopes, variations
from hepeff.eff.laboratory.observables import Group
from hepeff.eff.laboratory.placements import at_rest
from hepeff.eff.laboratory.regression import regress
from hepeff.eff.laboratory.selection import Selection
from hepeff.eff.laboratory.series import Series
from hepeff.eff.laboratory.tuning import TUNING
from hepeff.eff.laboratory.update import Update, chunks_of, expand_likelihood, update
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.first_stage import FirstStage
from hepeff.eff.learn.problem import Problem
from hepeff.eff.program import Outputs, Program
from hepeff.eff.recipe import Recipe, run

# One point in so many is computed twice, to tell what the series cannot follow from the noise.
REPEAT_ONE_IN = 8
# The events among which the corners are sought.
CORNER_POOL = 65_536
# The least mean r of a decay, over that of all: it keeps the ratio of two such means finite.
LEAST = 0.003
# The logit of a mean efficiency must stay finite.
HIGHEST_RATE = 0.999
# So many decays, placed so many times each, show whether r tells two daughters apart.
EXCHANGE_DECAYS, EXCHANGE_PLACEMENTS = 64, 1024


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
    candidates: Candidates,
    events: float,
    rng: np.random.Generator,
) -> tuple[FirstStage, float]:
    """Fit the series at rows from `pool`, as precisely as so many selected `events` deserve.

    `inputs` are those of the table, shape (inputs, rows), and `problem` has the same rows. The
    second result is the effective number of parameters that the distributions of decays decided.
    """
    daughters = len(candidates.groups[0])
    coefficients, size, count = _budget(events, daughters)
    corners = _corners(decays_of(inputs[:, pool[:CORNER_POOL]], daughters), size)
    rows = np.r_[np.resize(pool, size), pool[corners]]
    points = inputs[:, rows]
    resting = at_rest(decays_of(points, daughters))
    ratio = _ratio(fits, resting, count, rng)
    repeats = _ratio(fits, resting[: size // REPEAT_ONE_IN], count, rng)

    recipe, first = Recipe(run(features.steps, points)), len(inputs) - 4 * daughters
    series = Series.design(recipe, first, _alike(fits, resting, candidates), coefficients)
    terms = series.terms(dict(enumerate(recipe.values)))
    coarse_terms = terms[series.coarse]
    terms *= series.widths[:, None]
    rate = 0.0
    if problem.ceiling < np.inf:
        rate = float(np.clip(problem.successes.sum() / problem.trials.sum(), 0.0, HIGHEST_RATE))
    mean = ratio[:size].mean()
    fitted = regress(terms, ratio / mean, repeats / mean, rate)

    values = series.widths * fitted.coefficients
    parts = series.parts(values)
    program = Program(len(inputs), features.steps + recipe.steps, [parts], parts[-1], series.inputs)
    score, (change, shifts, parameters) = _updated(fits, series, problem, program(inputs), rate)
    values[series.coarse] += change
    used = _of_decay_alone(features, points[:, :256], first)
    x = problem.x[:, rows]
    spread = variations(problem.registers, x, used, shifts @ coarse_terms[:, :size], fitted)
    return FirstStage(series.parts(values), spread, steps=recipe.steps, values=score), parameters


def _budget(events: float, daughters: int) -> tuple[int, int, int]:
    """The coefficients of the pairs' terms, the decays to fit at, and the placements of each."""
    # A Dalitz plot has two dimensions, where the constants were chosen for five.
    coefficients = int(TUNING.coefficients * events**0.4 * (2 / 5 if daughters == 3 else 1))
    evaluations = TUNING.evaluations * events**0.9
    count = 2 ** round(np.log2(evaluations / TUNING.points_per_coefficient))
    return coefficients, int(coefficients * evaluations / count), count


def _corners(decays: Floats, points: int) -> Ints:
    """The decays with the softest daughters and the lightest pairs, to add to so many `points`.

    The efficiency changes fastest there, but phase space leaves few events.
    """
    resting = at_rest(decays).astype(np.float64).swapaxes(0, 1)
    sizes = [np.linalg.norm(daughter[:, 1:], axis=1) for daughter in resting]
    sizes += [kinematics.mass_squared(a + b) for a, b in combinations(resting, 2)]
    each = int(TUNING.corner_share * points / len(sizes))
    return np.unique(np.argsort(sizes, axis=1)[:, :each])


def _updated(
    fits: Sequence[Fitted], series: Series, problem: Problem, outputs: Outputs, rate: float
) -> tuple[Floats, Update]:
    """The updated series on the problem's rows, and the update of its coarse coefficients.

    `outputs` holds the series as it was fitted, and its inputs, on those rows.
    """

    def terms(rows: Ints | slice) -> Floats:
        return series.terms({key: x[rows] for key, x in outputs.registers.items()}, coarse=True)

    sensitivities = [(fit.rows, fit.selection.sensitivity) for fit in fits]
    shifts = np.vstack([linear_slopes(terms(rows[: len(s)]), s) for rows, s in sensitivities])
    # A shift of ln ε is 1 / (1 − ε) times as large in its logit.
    result = update(*expand_likelihood(problem, outputs.mean, terms), shifts / (1 - rate))
    changes = [result.change @ terms(rows) for rows in chunks_of(problem)]
    return outputs.mean + np.concatenate(changes), result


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


def _alike(fits: Sequence[Fitted], resting: Singles, candidates: Candidates) -> list[Group]:
    """Join the classes of identical daughters that have one mass and that r does not tell apart."""

    def means(order: Sequence[int]) -> Floats:
        # With the same placements each time, a symmetric r gives the very same means.
        decays, rng = resting[:EXCHANGE_DECAYS].take(order, axis=1), np.random.default_rng(0)
        return np.array([fit.selection.average(decays, EXCHANGE_PLACEMENTS, rng) for fit in fits])

    identical, masses = candidates.identical, candidates.masses
    order = list(range(resting.shape[1]))
    plain, joined = means(order), {group: group for group in identical}
    for a, b in combinations(identical, 2):
        if joined[a] != joined[b] and any({*a, *b} <= set(group) for group in masses):
            swapped = means([{a[0]: b[0], b[0]: a[0]}.get(i, i) for i in order])
            if np.all((swapped - plain).std(axis=1) < TUNING.alike * plain.mean(axis=1)):
                both = joined[a] + joined[b]
                joined = {key: both if key[0] in both else group for key, group in joined.items()}
    return list(dict.fromkeys(joined.values()))


def _of_decay_alone(features: Features, points: Floats, variables: int) -> Ints:
    """The features that stay as they are when each decay gets the variables of another."""
    mixed = np.concatenate([points[:variables, ::-1], points[variables:]])
    return np.flatnonzero((features(points)[0] == features(mixed)[0]).all(axis=1))
