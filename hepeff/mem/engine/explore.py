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
_SCOUTS = 192


def explore(
    terms: list[Term], rng: np.random.Generator, *, thorough: bool
) -> tuple[Survey, list[Round]]:
    """The survey, ready to integrate, and its rounds so far; none if nothing fits the event.

    A second search looks at each resonance's tails on their own. It is made if `thorough`, or if
    the event is hard: it fits so badly that its best peak may be any assignment's, anywhere.
    """
    survey = Survey(terms, [Proposal(len(t), t.mapping.dimensions, 1.15) for t in terms], rng)
    points = max(ROUND, _LEAST_POINTS_PER_CELL * survey.cells)
    rounds = [survey.run(points, 64, 0.4), survey.run(max(ROUND, points // 2), 64, 0.4)]
    if rounds[-1].error > _SETTLED:
        rounds.append(survey.run(points, 64, 0.4))
    is_hard = rounds[-1].error > _SETTLED or survey.is_strained
    if is_hard or thorough:
        terms = terms + [far for term in terms if is_hard for far in term.continuum()]
        proposals = [_stratified(term, 1.6 if is_hard else 1.2) for term in terms]
        for term, proposal in zip(terms, proposals, strict=True):
            if _is_main(term):
                _scout(term, proposal, 16 if is_hard else 8, rng)
        survey = Survey(terms, proposals, rng)
        # Few cells need few points, and very many need their minimum.
        enough = min(ROUND, _LEAST_POINTS_PER_CELL * (8 + survey.cells))
        unit = max(ROUND if is_hard else enough, _LEAST_POINTS_PER_CELL * survey.cells // 6)
        schedule = _HARD if is_hard else _THOROUGH
        rounds += [survey.run(size * unit, 128, focus) for size, focus in schedule]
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
    summits = slope.climb(slope.scattered(assignment, rng), assignment, None, 14, 400.0)
    rising = np.argsort(summits.value, kind="stable")
    rising = rising[summits.value[rising] > summits.value.max() - 12]
    if len(rising):
        p = slope.points(summits.y[rising], assignment[rising]).p[..., 0]
        proposal.start_at(term.coordinates(p, assignment[rising]), assignment[rising])
