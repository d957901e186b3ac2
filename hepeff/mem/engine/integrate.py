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
_COST_RATIO = 0.05
# Exploration ends with a round this precise, unless the event is strained.
_SETTLED, _STRAINED = 0.3, 4.0


class Integral(NamedTuple):
    """`error` is relative. `mean` and `spread` are the neutrinos' (px, py, pz)."""

    value: float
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
    if rounds[-1].error > _SETTLED or survey.strain > _STRAINED:
        # The best peak may be any assignment's, far out in its tails: search again, and widely.
        survey = Survey(terms, rng, spread=1.6)
        rounds.append(survey.run(max(12 * _POINTS, points), 128, focus=0.2))
        rounds += [survey.run(2 * _POINTS, 64, focus) for focus in (0.15, 0.2, 0.3, 0.4)]
    return survey, [each for each in rounds if each.value > 0]


def integrate(survey: Survey, explored: list[Round], precision: float) -> Integral:
    """Run rounds until their mean has this relative error, or 200 / precision² points are spent.

    The exploring rounds are left out, since their errors cannot be trusted. The others count
    equally: weighting them by their own errors would favour those that missed a peak.
    """
    unit = explored[-1].value
    total = cheap_variance = exact_variance = cheap_spread = exact_spread = 0.0
    moments = np.zeros((2, MAX_INVISIBLE, 3))
    points = _POINTS if precision > 0.05 else 2 * _POINTS
    exact, error = 48, math.inf
    for done in range(1, 3 + int(200 / precision**2 / points)):
        latest = survey.run(points, exact, focus=0.85)
        if not latest.value > 0:
            continue
        value = latest.value / unit
        total += value
        cheap_variance += value**2 * latest.cheap_variance
        exact_variance += value**2 * latest.exact_variance
        moments += _neutrino_moments(survey, latest) / unit
        error = math.sqrt(cheap_variance + exact_variance) / total
        if error < precision:
            break
        # Share the time between the two phases so that their joint variance falls fastest.
        cheap_spread += latest.cheap_variance * points
        exact_spread += latest.exact_variance * exact
        best = points * math.sqrt(_COST_RATIO * exact_spread / max(cheap_spread, 1e-300))
        exact = 16 * int(min(max(best, 32), points / 2) / 16)
    if total == 0:
        total, done, error, moments = 1.0, 1, 1.0, _neutrino_moments(survey, explored[-1]) / unit
    mean, square = moments / total
    return Integral(unit * total / done, error, mean, np.sqrt(np.maximum(square - mean**2, 0)))


def _neutrino_moments(survey: Survey, latest: Round) -> Floats:
    moments = np.zeros((2, MAX_INVISIBLE, 3))
    for term, (points, picked, weight) in zip(survey.terms, latest.draws, strict=True):
        all_legs = points.momenta(picked)
        for n, leg in enumerate(term.model.topology.invisible):
            momenta = all_legs[:, leg, 1:]
            moments[:, n] += weight @ momenta, weight @ momenta**2
    return moments
