"""The search for the smooth factors of a selection, and the fit of their coefficients.

This is forward selection with replacement. Each round shortlists the candidates whose residuals
stand out, lets the evidence choose among those and the factors in use, and takes a few Newton
steps. The candidates grow from the factors in use, as in Friedman's MARS (1991).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.laboratory.candidates import Candidates, interactions, of_parent, variants
from hepeff.eff.laboratory.evidence import best_variance, choose_variances
from hepeff.eff.laboratory.factors import Factor, columns_of
from hepeff.eff.laboratory.likelihood import MatchedSets
from hepeff.eff.laboratory.tuning import TUNING

# The events that estimate the noise of a shortlist's residuals, and at least those for a curvature.
NOISE_EVENTS, CURVATURE_EVENTS = 2000, 10_000
NEWTON_STEPS, HALVINGS = 4, 8
# A step that gains less log-likelihood than this has changed nothing that the events can see.
SETTLED = 2.0
BASIC = frozenset({"pT", "p", "eta"})
# The controls' parents come from the sample itself, so they have been selected once already. These
# factors undo that. They are always there, or factors of the tracks would stand in for them.
PARENT_FACTORS = (
    Factor(of_parent("pT")),
    Factor(of_parent("pT"), fine=True),
    Factor(of_parent("p")),
    Factor(of_parent("pT", "rapidity")),
)


@dataclass(frozen=True)
class Fit:
    """The factors in use, their prior variances, and the posterior of their coefficients.

    `variances` has one entry for each factor. `precision` is the inverse of the covariance.
    """

    factors: list[Factor] = field(default_factory=list)
    variances: Floats = field(default_factory=lambda: np.zeros(0))
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))
    precision: Floats = field(default_factory=lambda: np.zeros((0, 0)))


def fit_factors(
    sets: MatchedSets, candidates: Candidates, has_cuts: bool, rng: np.random.Generator
) -> Fit:
    """Choose and fit the factors. A sample without cuts may well need none: one round tells."""
    sets.load([Factor(arguments) for arguments in candidates.arguments])
    fit = Fit()
    if not has_cuts and not (fit := _round(fit, candidates, set(), 2.0, (), sets, rng)).factors:
        return fit
    # A sample whose factors are too weak to make cuts needs all its events to show them.
    for share, rounds, step in TUNING.schedule:
        part = sets.first(int(share * len(sets))) if has_cuts else sets
        part.load(fit.factors)
        tried, quiet_rounds, before = set(fit.factors), 0, _log_likelihood(fit, part)
        for _ in range(rounds):
            proposed = _round(fit, candidates, tried, step, PARENT_FACTORS, part, rng)
            gain = _log_likelihood(proposed, part) - before
            # A simpler fit may lose a little. A larger loss means that the quadratic form failed.
            if gain > -len(fit.coefficients):
                fit, before = proposed, before + gain
            quiet_rounds = quiet_rounds + 1 if gain < TUNING.other_cost else 0
            # Only the last pass decides, so it alone is worth a second try.
            if quiet_rounds == (2 if share == 1 else 1):
                break
    return fit


def _log_likelihood(fit: Fit, sets: MatchedSets) -> float:
    return sets.chances(sets.logarithm(fit.factors, fit.coefficients))[1]


def _round(
    fit: Fit,
    candidates: Candidates,
    tried: set[Factor],
    step: float,
    fixed: Sequence[Factor],
    sets: MatchedSets,
    rng: np.random.Generator,
) -> Fit:
    """Offer factors that are not among those `tried`, and add them to these."""
    chances = sets.chances(sets.logarithm(fit.factors, fit.coefficients))[0]
    used = [f.arguments for f in fit.factors if f not in PARENT_FACTORS and not f.fine]
    grown = [*candidates.regrouped(used), *interactions(used)]
    offered = [Factor(arguments) for arguments in (*candidates.arguments, *grown)]
    offered += [Factor(factor.arguments, fine=True) for factor in fit.factors]
    offered = [factor for factor in dict.fromkeys(offered) if factor not in tried]
    close = [Factor(each) for arguments in used for each in variants(arguments, step)]
    close = [factor for factor in close if factor not in tried]
    sets.load([*offered, *close])
    new = _shortlist(offered, sets, chances) + close
    new += _relatives(fit.factors, [factor for factor in offered if factor not in new])
    tried.update(new)
    return _improve(fit, new, fixed, sets, chances, rng) if new or fixed else fit


def _shortlist(factors: list[Factor], sets: MatchedSets, chances: Singles) -> list[Factor]:
    """The factors with the most evidence, each judged as if its terms were alone in the fit."""
    sums = sets.levels.histograms(factors, sets.residuals(chances))
    few = sets.first(NOISE_EVENTS)
    squares = few.residuals(chances[: few.starts[-1]]) ** 2
    squares *= (sets.weights @ sets.weights) / (few.weights @ few.weights)
    gains = []
    for factor, residuals, noise in zip(
        factors, sums, few.levels.histograms(factors, squares), strict=True
    ):
        centred = factor.basis - noise @ factor.basis / (noise.sum() + 1)
        gains.append(best_variance(noise @ centred**2, residuals @ factor.basis)[1])
    taken: Counter[tuple[bool, frozenset[str]]] = Counter()
    chosen = []
    for index in np.argsort(gains)[::-1]:
        kind = factors[index].fine, factors[index].quantities
        taken[kind] += 1
        if taken[kind] <= TUNING.per_quantity and gains[index] > TUNING.least_gain:
            chosen.append(factors[index])
    return chosen[: TUNING.shortlist]


def _relatives(used: Sequence[Factor], others: Sequence[Factor]) -> list[Factor]:
    """The other factors that are most like one in use: their residuals have been absorbed."""
    kinds = {factor.quantities for factor in used if factor not in PARENT_FACTORS}
    related = [f for f in others if not f.fine and any(f.quantities <= kind for kind in kinds)]
    # Those that act on the most tracks come first, since they are the likeliest.
    related.sort(key=lambda f: -len({s for copy in f.arguments for s in copy[0].subjects}))
    return related[: TUNING.relatives]


def _cost(factor: Factor) -> float:
    """The log-evidence that a factor must bring."""
    observables = factor.arguments[0]
    summaries = sum(bool(each.summary) for each in observables)
    if factor.quantities == {"pT"} or (not summaries and factor.quantities <= BASIC):
        return TUNING.basic_cost
    return TUNING.joint_cost if summaries and len(observables) == 2 else TUNING.other_cost


def _improve(
    fit: Fit,
    new: Sequence[Factor],
    fixed: Sequence[Factor],
    sets: MatchedSets,
    chances: Singles,
    rng: np.random.Generator,
) -> Fit:
    """Let factors come and go, but for the `fixed` ones, and fit the coefficients again."""
    factors = list(dict.fromkeys([*fit.factors, *fixed, *new]))
    blocks = columns_of(factors)
    pairs = sets.draw(chances, 1, rng)[: max(CURVATURE_EVENTS, len(sets) // 4)]
    differences = sets.differences(factors, pairs)
    curvature = (differences.T @ differences).astype(np.float64)
    curvature[np.diag_indices_from(curvature)] *= 1 + 1e-5  # It was summed in single precision.
    start = np.pad(fit.coefficients, (0, len(curvature) - len(fit.coefficients)))
    slope = sets.slope(factors, chances) + curvature @ start
    costs = [-np.inf if factor in fixed else _cost(factor) for factor in factors]
    variances = np.pad(fit.variances, (0, len(factors) - len(fit.factors)))
    variances = choose_variances(curvature, slope, blocks, variances, costs)
    if not variances.any():
        return Fit()

    prior = np.repeat(variances, [block.stop - block.start for block in blocks])
    used = prior > 0
    factors = [factor for factor, variance in zip(factors, variances, strict=True) if variance]
    precision = curvature[np.ix_(used, used)] + np.diag(1 / prior[used])
    # The factors that stay may have to take over from those that went.
    guesses: list[Floats] = [start[used], np.linalg.inv(precision) @ slope[used]]
    coefficients = _maximise(sets, factors, guesses, prior[used], precision)
    return Fit(factors, variances[variances > 0], coefficients, precision)


class _Point(NamedTuple):
    """Coefficients θ, each row's chance, and the logarithm of the posterior."""

    theta: Floats
    chances: Singles
    value: float


def _maximise(
    sets: MatchedSets,
    factors: list[Factor],
    guesses: Sequence[Floats],
    prior: Floats,
    precision: Floats,
) -> Floats:
    """Newton steps with a fixed curvature, each halved until the posterior rises.

    They start from the best of the `guesses`. `prior` is the variance of each coefficient.
    """

    def point(theta: Floats) -> _Point:
        chances, likelihood = sets.chances(sets.logarithm(factors, theta))
        return _Point(theta, chances, likelihood - 0.5 * float(np.sum(theta**2 / prior)))

    best = max(map(point, guesses), key=lambda each: each.value)
    for _ in range(NEWTON_STEPS):
        step = np.linalg.solve(precision, sets.slope(factors, best.chances) - best.theta / prior)
        trials = (point(best.theta + step / 2**k) for k in range(HALVINGS))
        better = next((each for each in trials if each.value > best.value), best)
        gain, best = better.value - best.value, better
        if gain < SETTLED:
            break
    return best.theta
