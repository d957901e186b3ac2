"""The integral over phase space, to a requested precision, and the neutrinos' posterior."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats
from hepeff.mem.engine.survey import ROUND, Round, Survey
from hepeff.mem.phasespace.topology import MAX_INVISIBLE

# The cost of a cheap point over an exact one. It is fixed, so that no result depends on a clock.
_COST_RATIO = 0.15
# A little below 1, which would never look again at a cell that seemed empty.
_FOCUS = 0.85
# Points times precision², at which an event stops: about seven times what a typical one needs.
_BUDGET = 100
# To insist is to go on for up to this many budgets. What holds such an event back are rare, heavy
# points in cells that seemed small, so those cells then get more of the points.
_INSISTENCE, _WIDE_FOCUS = 30, 0.5


class Integral(NamedTuple):
    """`error` is that of the logarithm. `mean` and `spread` are the neutrinos' (px, py, pz)."""

    log_value: float
    error: float
    mean: Floats
    spread: Floats


def integrate(survey: Survey, precision: float, *, insist: bool) -> Integral | None:
    """Run rounds until their mean has this relative error, or the budget of points is spent.

    The exploring rounds are left out, since their errors cannot be trusted. These count equally:
    weighting them by their own errors would favour those that missed a peak.
    """
    total = variance = cheap_spread = exact_spread = 0.0
    moments, log_unit = np.zeros((2, MAX_INVISIBLE, 3)), -math.inf
    is_quick = precision > (0.02 if survey.cells < 50 else 0.05)
    # Long rounds share out a round's fixed cost, and sample even the small cells every time.
    points = ROUND if is_quick else ROUND * int(np.clip(2.5e-4 / precision**2, 2, 8))
    exact, rounds = max(64, points // 64), 0
    budget = _BUDGET / precision**2 + 10 * points
    limit = _INSISTENCE * budget if insist else budget
    while rounds * points < limit and not variance < (precision * total) ** 2:
        focus = _FOCUS if rounds * points < budget else _WIDE_FOCUS
        latest, rounds = survey.run(points, exact, focus), rounds + 1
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
