"""The integral over phase space, to a requested precision, and the neutrinos' posterior."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._jit import Floats
from hepeff.mem.engine.integrand import Term
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.phasespace.topology import MAX_INVISIBLE

# A round's cheap points; more would leave the processor's cache.
_POINTS = 2048
_LEAST_POINTS_PER_ASSIGNMENT = 24
# The cost of a cheap point over an exact one. It is fixed, so that no result depends on a clock.
_COST_RATIO = 0.15
# Exploration ends with a round this precise, unless the event is strained.
_SETTLED = 0.3


class Integral(NamedTuple):
    """`error` is that of the logarithm. `mean` and `spread` are the neutrinos' (px, py, pz)."""

    log_value: float
    error: float
    mean: Floats
    spread: Floats


def explore(terms: list[Term], rng: np.random.Generator) -> tuple[Survey, list[Round]]:
    """Find the peaks and fit the proposals. There are no rounds if nothing fits the event."""
    points = max(_POINTS, _LEAST_POINTS_PER_ASSIGNMENT * sum(map(len, terms)))
    survey = Survey(terms, rng, spread=1.15)
    rounds = [survey.run(points, 64, focus=0.4), survey.run(max(_POINTS, points // 2), 64, 0.4)]
    if rounds[-1].error > _SETTLED:
        rounds.append(survey.run(points, 64, focus=0.4))
    if rounds[-1].error > _SETTLED or survey.is_strained:
        # The best peak may be any assignment's, far out in its tails: search again, and widely.
        survey = Survey(
            terms + [far for term in terms for far in term.continuum()], rng, spread=1.6
        )
        rounds.append(survey.run(max(12 * _POINTS, points), 128, focus=0.2))
        rounds += [survey.run(2 * _POINTS, 64, focus) for focus in (0.15, 0.2, 0.3, 0.4)]
    return survey, [each for each in rounds if each.value > 0]


def integrate(survey: Survey, precision: float) -> Integral | None:
    """Run rounds until their mean has this relative error, or 200 / precision² points are spent.

    The exploring rounds are left out, since their errors cannot be trusted. These count equally:
    weighting them by their own errors would favour those that missed a peak.
    """
    total = variance = cheap_spread = exact_spread = 0.0
    moments, log_unit = np.zeros((2, MAX_INVISIBLE, 3)), -math.inf
    points, exact, rounds = _POINTS if precision > 0.05 else 2 * _POINTS, 64, 0
    while rounds < 2 + 200 / precision**2 / points and not variance < (precision * total) ** 2:
        latest, rounds = survey.run(points, exact, focus=0.85), rounds + 1
        if not latest.value > 0:
            continue
        rescale, log_unit = math.exp(log_unit - latest.log_unit), latest.log_unit
        total = rescale * total + latest.value
        variance = rescale**2 * variance + (latest.value * latest.error) ** 2
        moments = rescale * moments + _neutrino_moments(survey, latest)
        # Share the time between the two phases so that their joint variance falls fastest.
        cheap_spread += latest.cheap_variance * points
        exact_spread += latest.exact_variance * exact
        best = points * math.sqrt(_COST_RATIO * exact_spread / max(cheap_spread, 1e-300))
        exact = 16 * int(min(max(best, 32), points / 2) / 16)
    if total == 0:
        return None
    mean, square = moments / total
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return Integral(math.log(total / rounds) + log_unit, math.sqrt(variance) / total, mean, spread)


def _neutrino_moments(survey: Survey, latest: Round) -> Floats:
    moments = np.zeros((2, MAX_INVISIBLE, 3))
    for term, (points, picked, weight) in zip(survey.terms, latest.draws, strict=True):
        all_legs = points.momenta(picked)
        for n, leg in enumerate(term.model.topology.invisible):
            momenta = all_legs[:, leg, 1:]
            moments[:, n] += weight @ momenta, weight @ momenta**2
    return moments
