"""The search for the smooth factors of a selection, and the fit of their coefficients.

Each round shortlists the candidates whose residuals stand out, lets the evidence choose among
those and the factors in use, and takes a few Newton steps.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.laboratory.evidence import best_variance, choose_variances
from hepeff.eff.laboratory.factors import Factor, columns_of
from hepeff.eff.laboratory.likelihood import MatchedSets
from hepeff.eff.laboratory.observables import Arguments, of_parent

# The share of the events and the most rounds on it. The strong factors show in a few events.
SCHEDULE = ((0.15, 3), (0.4, 3), (1.0, 5))
# Candidates in the same quantities are much alike, so a shortlist takes only a few of them.
SHORTLIST, PER_QUANTITY, RELATIVES = 16, 2, 16
# The events that estimate the noise of a shortlist's residuals, and at least those for a curvature.
NOISE_EVENTS, CURVATURE_EVENTS = 2000, 10_000
NEWTON_STEPS = 4
# A step that gains less log-likelihood than this has changed nothing that the events can see.
SETTLED = 2.0
# The log-evidence that a factor must bring is about the logarithm of the number of its kind. The
# momenta and directions of single tracks are few, and all detectors depend on them.
BASIC = frozenset({"pT", "p", "eta"})
BASIC_COST, OTHER_COST = 5.0, 8.0
# The rivals' parents come from the sample itself, so they have been selected once already. These
# factors undo that. They are always there, or factors of the tracks would stand in for them.
PARENT_FACTORS = (
    Factor(of_parent("pT")),
    Factor(of_parent("pT"), fine=True),
    Factor(of_parent("p")),
    Factor(of_parent("pT", "rapidity")),
)


@dataclass(frozen=True)
class Fit:
    """The factors in use, their prior variances, and the posterior of their coefficients."""

    factors: list[Factor] = field(default_factory=list)
    variances: Floats = field(default_factory=lambda: np.zeros(0))
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))
    precision: Floats = field(default_factory=lambda: np.zeros((0, 0)))


def fit_factors(
    sets: MatchedSets, candidates: Sequence[Arguments], has_cuts: bool, rng: np.random.Generator
) -> Fit:
    """Choose and fit the factors. A sample without cuts may well need none: one round tells."""
    fit = Fit()
    for share, rounds in SCHEDULE if has_cuts else [(1.0, 2 * SCHEDULE[-1][1])]:
        part, tried, quiet_rounds = sets.first(int(share * len(sets))), set(fit.factors), 0
        for _ in range(rounds):
            chances = part.chances(part.logarithm(fit.factors, fit.coefficients))[0]
            offered = [Factor(arguments) for arguments in candidates]
            offered += [Factor(factor.arguments, fine=True) for factor in fit.factors]
            new = _shortlist([f for f in dict.fromkeys(offered) if f not in tried], part, chances)
            new += _relatives(fit.factors, [f for f in offered if f not in tried and f not in new])
            tried.update(new)
            fixed = PARENT_FACTORS if has_cuts or fit.factors else ()
            fit = _improve(fit, new, fixed, part, chances, rng)
            quiet_rounds = (quiet_rounds + 1) * set(new).isdisjoint(fit.factors)
            if quiet_rounds == 2 or not fit.factors:
                break
    return fit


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
        if taken[kind] <= PER_QUANTITY:
            chosen.append(factors[index])
    return chosen[:SHORTLIST]


def _relatives(used: Sequence[Factor], others: Sequence[Factor]) -> list[Factor]:
    """The other factors that are most like one in use: their residuals have been absorbed."""
    kinds = {factor.quantities for factor in used if factor not in PARENT_FACTORS}
    related = [f for f in others if not f.fine and any(f.quantities <= kind for kind in kinds)]
    related.sort(key=lambda f: -len({s for copy in f.arguments for s in copy[0].subjects}))
    return related[:RELATIVES]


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
    costs = [
        -np.inf if factor in fixed else BASIC_COST if factor.quantities <= BASIC else OTHER_COST
        for factor in factors
    ]
    variances = np.pad(fit.variances, (0, len(factors) - len(fit.factors)))
    variances = choose_variances(curvature, slope, blocks, variances, costs)
    if not variances.any():
        return Fit()

    prior = np.repeat(variances, [block.stop - block.start for block in blocks])
    used = prior > 0
    factors = [factor for factor, variance in zip(factors, variances, strict=True) if variance]
    precision = curvature[np.ix_(used, used)] + np.diag(1 / prior[used])
    coefficients = _maximise(sets, factors, start[used], prior[used], precision)
    return Fit(factors, variances[variances > 0], coefficients, precision)


def _maximise(
    sets: MatchedSets, factors: list[Factor], theta: Floats, prior: Floats, precision: Floats
) -> Floats:
    """Newton steps with a fixed curvature, each halved until the posterior rises."""
    covariance = np.linalg.inv(precision)
    logarithm = sets.logarithm(factors, theta)
    chances, value = sets.chances(logarithm)
    value -= 0.5 * float(np.sum(theta**2 / prior))
    for _ in range(NEWTON_STEPS):
        step = covariance @ (sets.slope(factors, chances) - theta / prior)
        change = sets.logarithm(factors, step)
        for _ in range(8):
            chances, reached = sets.chances(logarithm + change)
            reached -= 0.5 * float(np.sum((theta + step) ** 2 / prior))
            if reached > value:
                break
            step /= 2
            change /= 2
        else:
            break
        gain, value, theta, logarithm = reached - value, reached, theta + step, logarithm + change
        if gain < SETTLED:
            break
    return theta
