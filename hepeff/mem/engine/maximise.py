"""The maximum of Σ f f |M|² W over phase space, assignments and solutions."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff.mem.engine.climb import Slope
from hepeff.mem.engine.integrand import Points, Term
from hepeff.mem.engine.optimizers import optimise
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import Shape, from_unit_cube, plain_shapes
from hepeff.mem.settings import Settings

# Starts for the climb: how many, how many of one assignment, and how far apart in GeV.
_STARTS, _STARTS_PER_ASSIGNMENT, _APART = 48, 8, 30.0
# How far below the best, in ln w, a point is still a start, climbed exactly, and given to NLopt.
_START_WINDOW, _EXACT_WINDOW, _POLISH_WINDOW = 14.0, 3.0, 0.15
_MOST_EXACT = 16
# The packs of points that are tried near the poles: in a term, and at least in each assignment.
_PACKS, _LEAST_PACKS = 128, 4
# The summits that a variation of the event may prefer: how many, and how far below the best.
_MOST_RIVALS, _RIVAL_WINDOW = 4, 2.0


class Candidate(NamedTuple):
    """A summit, in the variables of its `slope`, with the Cholesky factor of its curvature."""

    log_weight: float
    slope: Slope
    assignment: int
    variant: int
    y: Floats
    factor: Floats


class Maximum(NamedTuple):
    """`p` holds the legs in the mapping's order; `variant` says how the amplitude took them.

    `summits` are the distinct local maxima that come close, this one among them.
    """

    log_weight: float
    term: Term
    assignment: int
    variant: int
    p: Floats
    log_response: float
    summits: tuple[Candidate, ...] = ()


def maximum_at(points: Points, row: int, value: float, term: Term, variant: int) -> Maximum:
    pack, lane = divmod(row, LANES)
    p, response = points.p[pack, :, :, lane], points.log_response[pack, lane]
    return Maximum(value, term, points.assignment[pack], variant, p, response)


def maximise(survey: Survey, rounds: list[Round], allowed: list[Floats]) -> Maximum | None:
    """Climb from the best points of each term's `allowed` assignments; NLopt finishes."""
    candidates = []
    for index, (term, mask) in enumerate(zip(survey.terms, allowed, strict=True)):
        if not mask.any():
            continue
        bonus = np.log(survey.ratio(index) * mask)
        sampled = [r.draws[index].points for r in rounds if index < len(r.draws)]
        p, assignment = _starts(term, [*sampled, _near_poles(term, mask, survey.rng)], bonus)
        if len(p):
            candidates += _summits(term, p, assignment, bonus)
    if not candidates:
        return None
    # Most starts end on the same summit, which needs polishing once.
    summits: list[Candidate] = []
    for each in sorted(candidates, key=lambda candidate: -candidate.log_weight):
        is_close = not summits or each.log_weight > summits[0].log_weight - _RIVAL_WINDOW
        if is_close and len(summits) < _MOST_RIVALS and all(_differ(each, c) for c in summits):
            summits.append(each)
    least = summits[0].log_weight - _POLISH_WINDOW
    summits[:2] = [_polish(each) if each.log_weight > least else each for each in summits[:2]]
    best = max(summits, key=lambda candidate: candidate.log_weight)
    points = best.slope.points(best.y[None], np.array([best.assignment]))
    maximum = maximum_at(points, 0, best.log_weight, best.slope.term, best.variant)
    return maximum._replace(summits=tuple(summits))


def _differ(one: Candidate, two: Candidate) -> bool:
    if (one.slope, one.assignment, one.variant) != (two.slope, two.assignment, two.variant):
        return True
    return bool(np.abs(one.y - two.y).max() > 0.3)


def _near_poles(term: Term, allowed: Floats, rng: np.random.Generator) -> Points:
    """Points where maxima usually are. The integral has few there if its weight lies elsewhere."""
    assignment, shapes = np.flatnonzero(allowed), term.mapping.shapes
    assignment = assignment.repeat(max(_LEAST_PACKS, _PACKS // len(assignment)))
    width = np.where(shapes == Shape.RESONANCE, 0.3, 1.0)[shapes < Shape.POLE]
    t = width[:, None] * rng.standard_normal((len(assignment), len(width), LANES))
    return term.at_coordinates(t, assignment, np.ones((len(t), LANES)), shapes, rng)


def _starts(term: Term, sampled: list[Points], bonus: Floats) -> tuple[Floats, Ints]:
    """Momenta and assignments of high points that lie apart. `bonus` corrects the stand-in."""
    highest = []
    for points in sampled:
        lane = points.log_cheap.argmax(axis=1)
        rows = LANES * np.arange(len(lane)) + lane
        score = points.log_cheap.take(rows) + bonus[points.assignment]
        highest.append((points.momenta(rows), points.assignment, score))
    p, assignment, score = map(np.concatenate, zip(*highest, strict=True))
    rows = _distinct(term, p, assignment, _ranked(score, _START_WINDOW), _APART)
    return p[rows], assignment[rows]


def _summits(term: Term, p: Floats, assignment: Ints, bonus: Floats) -> list[Candidate]:
    """The highest local maxima near these starts.

    A few cheap steps put them on the resonances' ridges. The amplitude's spin correlations then
    decide which way is up along those.
    """
    slope = Slope(term)
    y = slope.climb(slope.read(p, assignment), assignment, None, 4, math.inf).y
    points = slope.points(y, assignment)
    rows = _ranked(points.log_cheap[:, 0] + bonus[assignment], 2 * _EXACT_WINDOW)
    rows = _distinct(term, points.p[..., 0], assignment, rows, _APART / 2)
    variants = len(term.model.topology.variants)
    rows, variant = rows.repeat(variants), np.tile(np.arange(variants), len(rows))
    exact = term.log_exact(points, LANES * rows, variant)
    # Variants that the amplitude does not tell apart are one hill.
    chosen = np.unique(exact.round(8), return_index=True)[1]
    chosen = chosen[_ranked(exact[chosen], _EXACT_WINDOW)[:_MOST_EXACT]]
    if not len(chosen):
        return []
    assignment, variant = assignment[rows[chosen]], variant[chosen]
    summits = slope.climb(y[rows[chosen]], assignment, variant, 20, _EXACT_WINDOW)
    return [
        Candidate(
            summits.value[n], slope, assignment[n], variant[n], summits.y[n], summits.factor[n]
        )
        for n in range(len(chosen))
    ]


def _ranked(score: Floats, window: float) -> Ints:
    order = np.argsort(-score, kind="stable")
    return order[score[order] > np.fmax.reduce(score, initial=-np.inf) - window]


def _distinct(term: Term, p: Floats, assignment: Ints, order: Ints, apart: float) -> Ints:
    """The first rows in `order` whose unseen legs differ from those of the rows taken before."""
    unseen = term.model.topology.invisible + ([] if term.lost is None else [term.lost])
    most = max(_STARTS_PER_ASSIGNMENT, _STARTS // len(term))
    return _thinned(np.ascontiguousarray(p), assignment, order, indices(unseen), apart, most)


@kernel
def _thinned(p: Floats, assignment: Ints, order: Ints, legs: Ints, apart: float, most: int) -> Ints:
    taken, count = np.empty(_STARTS, np.int64), 0
    for row in order:
        siblings = 0
        for other in taken[:count]:
            if assignment[other] == assignment[row]:
                distance = 0.0
                for leg in legs:
                    for k in range(1, 4):
                        distance += (p[row, leg, k] - p[other, leg, k]) ** 2
                siblings += 1 if distance > apart * apart else most
        if siblings < most:
            taken[count], count = row, count + 1
            if count == _STARTS:
                break
    return taken[:count]


def _polish(start: Candidate) -> Candidate:
    """Maximise the exact objective, in variables in which the peak is about a unit sphere."""
    slope, d = start.slope, len(start.y)
    axes = np.linalg.inv(start.factor)
    step = 1e-4
    stencil = np.vstack([np.zeros(d), step * axes])
    assignment, variant = np.array([start.assignment]), np.array([start.variant])

    def objective(z: Floats, gradient: Floats) -> float:
        y = (start.y + z @ axes)[None]
        (values,) = slope.heights(y, assignment, variant, stencil[: len(gradient) + 1])[1]
        gradient[:] = (values[1:] - values[0]) / step
        return float(values[0])

    budget, tolerance = slope.term.model.settings.nlopt_limits
    z, value = optimise(
        "LD_SLSQP", objective, np.zeros(d), 6.0, tolerance=tolerance, budget=budget, seed=0
    )
    return start._replace(log_weight=max(value, start.log_weight), y=start.y + z @ axes)


def maximise_plainly(term: Term, settings: Settings, seed: int) -> Maximum | None:
    """The paper's procedure: NLopt on the unit cube, over the best assignment and solution."""
    assert settings.optimizer is not None
    assignment, variants = np.arange(len(term)), len(term.model.topology.variants)
    shapes = plain_shapes(term.mapping.shapes)
    first_lane = np.tile(np.eye(1, LANES), (len(term), 1))
    best: Maximum | None = None

    def objective(u: Floats, gradient: Floats) -> float:
        nonlocal best
        t = np.full((len(term), len(u), LANES), from_unit_cube(u, shapes)[:, None])
        points = term.at_coordinates(t, assignment, first_lane, shapes)
        rows = np.flatnonzero(points.log_cheap > -np.inf).repeat(variants)
        if not len(rows):
            return -math.inf
        values = term.log_exact(points, rows, np.arange(len(rows)) % variants)
        top = int(values.argmax())
        value, row = float(values[top]), rows[top]
        if value > (best.log_weight if best else -math.inf):
            best = maximum_at(points, row, value, term, top % variants)
        return value

    centre = np.full(len(term.mapping.variables), 0.5)
    budget, tolerance = settings.nlopt_limits
    optimise(
        settings.optimizer,
        objective,
        centre,
        0.5 - 1e-9,
        tolerance=tolerance,
        budget=budget,
        seed=seed,
    )
    return best


def log_peak_volume(maximum: Maximum) -> float:
    """ln(integral / height) of one peak, by Laplace's method with Breit-Wigner tails."""
    term, slope = maximum.term, Slope(maximum.term)
    assignment = np.array([maximum.assignment])
    y = slope.read(maximum.p[None], assignment)
    (factor,) = slope.climb(y, assignment, None, 1, math.inf).factor
    widths = math.sqrt(2 * math.pi) * slope.width[maximum.assignment] / np.diag(factor)
    # A Breit-Wigner holds √π times as much as the Gaussian of its height and curvature.
    tails = math.pi ** ((len(term.model.topology.resonances) - len(term.mapping.unmapped)) / 2)
    variants = len(term.model.topology.variants)
    return float(
        np.log(slope.points(y, assignment).measure[0, 0] * widths.prod() * tails * variants)
    )
