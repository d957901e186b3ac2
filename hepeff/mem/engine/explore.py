"""Find the peaks of an event's integrand, and fit the proposals to them."""

import math

import numpy as np

from hepeff.mem.engine.climb import Slope
from hepeff.mem.engine.integrand import Term
from hepeff.mem.engine.proposal import Proposal
from hepeff.mem.engine.survey import ROUND, Round, Survey
from hepeff.mem.phasespace.variables import Shape

_LEAST_POINTS_PER_CELL = 24
# A term with more assignments than this is not split into strata.
_MOST_STRATIFIED = 200
# The first search has succeeded if its last round is this precise.
_SETTLED = 0.3
# The rounds of a second search: their size in units of ROUND, and their focus.
_THOROUGH = (4, 0.2), (2, 0.25), (2, 0.4)
_HARD = (8, 0.1), (5, 0.15), (3, 0.25), (2, 0.4)
# The exact points of a round, in the first and in the second search; and the first one's focus.
_EXACT, _EXACT_AGAIN, _FOCUS = 64, 128, 0.4
# How much wider than the resolutions sampling starts: at first, again, and for a hard event.
_SPREAD, _SPREAD_AGAIN, _SPREAD_IF_HARD = 1.15, 1.2, 1.6
# The climbs of one term: how many in all, of how many steps, and how far below the best, in ln w,
# one is given up, and a summit still gets a proposal.
_SCOUTS, _SCOUT_STEPS, _SCOUT_REACH, _SUMMIT_WINDOW = 192, 14, 400.0, 12.0


def explore(
    terms: list[Term], rng: np.random.Generator, *, thorough: bool
) -> tuple[Survey, list[Round]]:
    """The survey, ready to integrate, and its rounds so far; none if nothing fits the event.

    A second search looks at each resonance's tails on their own. It is made if `thorough`, or if
    the event is hard: it fits so badly that its best peak may be any assignment's, anywhere.
    """
    survey = Survey(terms, [Proposal(len(t), t.mapping.dimensions, _SPREAD) for t in terms], rng)
    points = max(ROUND, _LEAST_POINTS_PER_CELL * survey.cells)
    rounds = [
        survey.run(points, _EXACT, _FOCUS),
        survey.run(max(ROUND, points // 2), _EXACT, _FOCUS),
    ]
    if rounds[-1].error > _SETTLED:
        rounds.append(survey.run(points, _EXACT, _FOCUS))
    is_hard = rounds[-1].error > _SETTLED or survey.is_strained
    if is_hard or thorough:
        terms = terms + [far for term in terms if is_hard for far in term.continuum()]
        proposals = [
            _stratified(term, _SPREAD_IF_HARD if is_hard else _SPREAD_AGAIN) for term in terms
        ]
        for term, proposal in zip(terms, proposals, strict=True):
            if _is_main(term):
                _scout(term, proposal, 16 if is_hard else 8, rng)
        survey = Survey(terms, proposals, rng)
        # Few cells need few points, and very many need their minimum.
        enough = min(ROUND, _LEAST_POINTS_PER_CELL * (8 + survey.cells))
        unit = max(ROUND if is_hard else enough, _LEAST_POINTS_PER_CELL * survey.cells // 6)
        schedule = _HARD if is_hard else _THOROUGH
        rounds += [survey.run(size * unit, _EXACT_AGAIN, focus) for size, focus in schedule]
    return survey, [each for each in rounds if each.value > 0]


def _is_main(term: Term) -> bool:
    return term.lost is None and not term.off_shell and len(term) <= _MOST_STRATIFIED


def _stratified(term: Term, spread: float) -> Proposal:
    shapes = term.mapping.shapes[term.mapping.shapes != Shape.POLE]
    tails = np.flatnonzero(shapes == Shape.RESONANCE).tolist() if _is_main(term) else []
    return Proposal(len(term), len(shapes), spread, tails)


def _scout(term: Term, proposal: Proposal, starts: int, rng: np.random.Generator) -> None:
    """Climb to peaks that are too small for sampling to hit, and start the proposal on them."""
    slope = Slope(term)
    assignment = np.arange(len(term)).repeat(min(math.ceil(_SCOUTS / len(term)), starts))
    summits = slope.climb(
        slope.scattered(assignment, rng), assignment, None, _SCOUT_STEPS, _SCOUT_REACH
    )
    rising = np.argsort(summits.value, kind="stable")
    rising = rising[summits.value[rising] > summits.value.max() - _SUMMIT_WINDOW]
    if len(rising):
        p = slope.points(summits.y[rising], assignment[rising]).p[..., 0]
        proposal.start_at(term.coordinates(p, assignment[rising]), assignment[rising])
