"""Find the peaks of an event's integrand, and fit the proposals to them."""

import math

import numpy as np

from hepeff.mem.engine.climb import Slope
from hepeff.mem.engine.integrand import Term
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.engine.tuning import TUNING

# A term with more assignments than this is not climbed.
_MOST_SCOUTED = 200
# The climbs of one term: how many in all and in one assignment, of how many steps, and how far
# below the best, in ln w, one is given up, and a summit still gets a component.
_SCOUTS, _SCOUTS_EACH, _SCOUT_STEPS, _SCOUT_REACH, _SUMMIT_WINDOW = 192, 16, 14, 400.0, 12.0


def explore(
    terms: list[Term], rng: np.random.Generator, *, thorough: bool
) -> tuple[Survey, list[Round]]:
    """The survey, ready to integrate, and its rounds so far; none if nothing fits the event.

    The search is longer if `thorough`, and longer still if the event is hard: it fits so badly that
    its best peak may be any assignment's, anywhere.
    """
    survey = Survey(terms, rng)
    points = round_size(survey)
    rounds = [survey.run(points, TUNING.exact, exploring=True) for _ in range(2)]
    if rounds[-1].error > TUNING.settled:
        rounds.append(survey.run(points, TUNING.exact, exploring=True))

    def is_hard() -> bool:
        return rounds[-1].error > TUNING.settled or survey.strain > TUNING.strain

    def search(sizes: tuple[int, ...], unit: int) -> None:
        rounds.extend(survey.run(size * unit, 2 * TUNING.exact, exploring=True) for size in sizes)

    was_hard = is_hard()
    if thorough and not was_hard:
        # Few assignments need few points.
        unit = max(TUNING.round // 2, TUNING.points_per_assignment * survey.assignments)
        search(TUNING.thorough, unit)
    # The longer search may be the first to show where the weight lies.
    if was_hard or is_hard():
        survey.extend([far for term in terms for far in term.continuum()])
        for index, term in enumerate(survey.terms):
            survey.proposals[index].widen(TUNING.spread_if_hard)
            if term.lost is None and not term.off_shell and len(term) <= _MOST_SCOUTED:
                _scout(survey, index, rng)
        search(TUNING.hard, points)
    return survey, [each for each in rounds if each.value > 0]


def round_size(survey: Survey) -> int:
    """The cheap points of a round that visits every assignment."""
    return max(TUNING.round, TUNING.points_per_assignment * survey.assignments)


def _scout(survey: Survey, index: int, rng: np.random.Generator) -> None:
    """Climb to peaks that are too small for sampling to hit, and start components on them."""
    term, slope = survey.terms[index], Slope(survey.terms[index])
    assignment = np.arange(len(term)).repeat(min(math.ceil(_SCOUTS / len(term)), _SCOUTS_EACH))
    summits = slope.climb(
        slope.scattered(assignment, rng), assignment, None, _SCOUT_STEPS, _SCOUT_REACH
    )
    rising = np.argsort(summits.value, kind="stable")
    rising = rising[summits.value[rising] > summits.value.max() - _SUMMIT_WINDOW]
    if len(rising):
        p = slope.points(summits.y[rising], assignment[rising]).p[..., 0]
        t = term.coordinates(p, assignment[rising])
        survey.start_at(index, t, assignment[rising], np.zeros(len(rising)))
