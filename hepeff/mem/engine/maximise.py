"""The maximum of Σ f f |M|² W over phase space, assignments and solutions, by many local climbs.

High points that lie apart climb the surrogate, which puts them on the resonances' ridges. The best
of them go on with the exact objective, whose spin correlations decide which way is up along those.
"""

from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff.mem.engine import groups
from hepeff.mem.engine.climb import Peaks, climb
from hepeff.mem.engine.integral import Integrals
from hepeff.mem.engine.mixture import Allotment, Mixtures, draw, quantiles
from hepeff.mem.engine.streams import Keys, Use, children
from hepeff.mem.engine.term import Chart, Term
from hepeff.mem.engine.tuning import TUNING, Choice
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import Shape, mass_squared


class Maxima(NamedTuple):
    """Local maxima in one term, and each one's place among the rows of all terms."""

    peaks: Peaks
    row: Ints

    def take(self, rows: Ints) -> "Maxima":
        return Maxima(self.peaks.take(rows), self.row[rows])


def maximise(integrals: Integrals, allowed: Flags) -> list[Maxima]:
    """The distinct local maxima that come close to each event's highest in its `allowed` rows."""
    sampler, tuning = integrals.sampler, TUNING.maximising
    found: list[Maxima] = []
    bonus = sampler.log_ratio(np.arange(len(allowed)))
    shares = sampler.shares()
    for index, (chart, part) in enumerate(zip(sampler.charts, sampler.parts, strict=True)):
        if not allowed[part].any():
            continue
        term = chart.term
        # An event with more assignments gets more points and starts.
        rows = groups.total(term.event, allowed[part] * sampler.attention[part], sampler.events)
        effort = np.sqrt(np.maximum(rows * sampler.breadth / tuning.rows, 1.0))
        share = np.where(allowed[part], shares[part] + 1e-300, 0.0) ** tuning.focus
        packs = groups.shares(term.event, share, sampler.events) * (effort**2)[term.event]
        sampled = [_near_poles(chart, (packs * tuning.packs).round(), sampler.key[part])]
        if (picks := integrals.picks(index, tuning.picks)) is not None:
            picks = picks.take(allowed[part][picks.row])
            sampled.append((picks.row, picks.p, picks.log_cheap))
        row, p, height = map(np.concatenate, zip(*sampled, strict=True))
        chosen = _distinct(
            term, row, p, height + bonus[part][row], tuning.sampled, term.event[row], effort
        )
        is_off = _is_off_shell(term, p[chosen])
        for off_shell in np.unique(is_off).tolist():
            own = chosen[is_off == off_shell]
            starts = Peaks.at(term.take(row[own]), p[own], off_shell=off_shell)
            found += _summits(
                Maxima(starts, row[own] + part.start), bonus, _heights(found, sampler.events)
            )
    return _near_best(found, sampler.events, tuning.rivals.window)


def _heights(found: list[Maxima], events: int) -> Floats:
    """The highest value of each event."""
    heights = np.full(events, -np.inf)
    for peaks, _ in found:
        np.fmax.at(heights, peaks.event, peaks.value)
    return heights


def _near_best(found: list[Maxima], events: int, window: float) -> list[Maxima]:
    """Those that lie at most so far below the highest of their event."""
    heights = _heights(found, events)
    close = (np.flatnonzero(x.peaks.value >= heights[x.peaks.event] - window) for x in found)
    return [each.take(rows) for each, rows in zip(found, close, strict=True) if len(rows)]


def highest(found: list[Maxima]) -> list[Maxima]:
    """The first of the highest for each event."""
    if not found:
        return []
    event = np.concatenate([each.peaks.event for each in found])
    is_best = np.zeros(len(event), dtype=bool)
    is_best[groups.best(event, np.concatenate([each.peaks.value for each in found]))] = True
    parts = np.split(is_best, np.cumsum([len(each.row) for each in found])[:-1])
    return [x.take(np.flatnonzero(own)) for x, own in zip(found, parts, strict=True) if own.any()]


def _near_poles(chart: Chart, expected: Floats, key: Keys) -> tuple[Ints, Floats, Floats]:
    """Points where maxima usually are. The integral has few there if its weight lies elsewhere.

    Of each of the `expected` packs of a row it returns the highest point: its row, its momenta and
    ln(surrogate × W).
    """
    mapping, tuning, term = chart.mapping, TUNING.maximising, chart.term
    packs = expected.astype(np.int64)
    is_mass = [each.is_mass for each in mapping.variables if each.shape < Shape.POLE]
    mixtures = Mixtures.defensive(len(term), np.where(is_mass, tuning.mass_spread, 1.0))
    allotment = Allotment(packs, expected, np.ones(len(term)), children(key, -1 - Use.FIT))
    row, place = np.arange(len(term)).repeat(packs), groups.places(packs)
    found = []
    for part in np.array_split(np.arange(len(row)), len(row) // 512 + 1):
        t, volume = draw(
            mixtures, allotment, row[part], place[part], len(mapping.flat), quantiles()
        )
        points = chart.at_coordinates(t, row[part], volume, mapping.shapes)
        pack, lane = np.arange(len(points.p)), points.log_cheap.argmax(axis=1)
        found.append((points.row, points.p[pack, :, :, lane], points.log_cheap[pack, lane]))
    rows, p, heights = map(np.concatenate, zip(*found, strict=True))
    return rows, p, heights


def _is_off_shell(term: Term, p: Floats) -> Flags:
    """Whether a resonance that integrals keep on its pole is far from it."""
    is_off = np.zeros(len(p), dtype=bool)
    for each in term.model.topology.resonances:
        if each.width < NARROW_WIDTH:
            is_off |= (
                np.abs(mass_squared(p, each.legs) - each.mass**2) > 100 * each.mass * each.width
            )
    return is_off


def _summits(starts: Maxima, bonus: Floats, known: Floats) -> list[Maxima]:
    """The highest local maxima near these starts.

    `bonus` corrects the surrogate in each row, and `known` is each event's best from other terms.
    """
    tuning, term = TUNING.maximising, starts.peaks.chart.term
    peaks = climb(
        starts.peaks,
        tuning.cheap_steps,
        tuning.cheap_tolerance,
        (tuning.sampled.window, tuning.climbed.window),
    )
    points, variants = peaks.points(), len(term.model.topology.variants)
    score = peaks.value + bonus[starts.row]
    chosen = _distinct(term, starts.row, points.p[..., 0], score, tuning.climbed, term.event)
    chosen, variant = chosen.repeat(variants), np.tile(np.arange(variants), len(chosen))
    exact = term.log_density(points.p, LANES * chosen, chosen, variant)
    exact += points.log_response[chosen, 0]
    # Variants that the amplitude does not tell apart are one hill.
    table = exact.reshape(-1, variants)
    is_copy = np.tril(np.abs(table[:, :, None] - table[:, None, :]) < 1e-8, -1).any(axis=2)
    is_out = is_copy.ravel() | (exact < known[term.event[chosen]] - tuning.exact.window)
    best = _leading(term.event[chosen], np.where(is_out, -np.inf, exact), tuning.exact)
    if not len(best):
        return []
    budget, tolerance = term.model.settings.search_limits
    found = Maxima(peaks, starts.row).take(chosen[best])
    peaks = climb(
        found.peaks._replace(variant=variant[best]),
        budget,
        tolerance,
        (tuning.exact.window, tuning.last_reach),
    )
    assert peaks.variant is not None
    hill, term = found.row * variants + peaks.variant, peaks.chart.term
    p = peaks.points().p[..., 0]
    chosen = _distinct(term, hill, p, peaks.value, tuning.rivals, term.event)
    return [Maxima(peaks, found.row).take(chosen)]


def _leading(event: Ints, score: Floats, choice: Choice, effort: Floats | None = None) -> Ints:
    """The best of each event, highest first. `effort` multiplies each event's number."""
    most = choice.most if effort is None else (choice.most * effort[event]).astype(np.int64)
    order = groups.best(event, np.nan_to_num(score, nan=-np.inf, neginf=-np.inf), most)
    first = np.searchsorted(event[order], event[order])
    return order[score[order] > score[order][first] - choice.window]


def _distinct(
    term: Term,
    kind: Ints,
    p: Floats,
    score: Floats,
    choice: Choice,
    event: Ints,
    effort: Floats | None = None,
) -> Ints:
    """The best points of each event whose unseen legs differ from those of better ones.

    Only points of one `kind`, such as a row, are compared.
    """
    topology = term.model.topology
    unseen = indices([*topology.invisible, *term.lost, *topology.taus])
    momenta = np.ascontiguousarray(p[:, unseen, 1:]).reshape(len(p), 3 * len(unseen))
    chosen = _thinned(momenta, kind, np.lexsort((-score, kind)), choice.apart, choice.most)
    score = score[chosen] - choice.sibling * groups.ranks(kind[chosen])
    return chosen[_leading(event[chosen], score, choice, effort)]


@kernel
def _thinned(x: Floats, kind: Ints, order: Ints, apart: float, most: int) -> Ints:
    """Those points in `order`, at `most` so many of a kind, that lie `apart` from earlier ones."""
    taken, first, count = np.empty(len(order), np.int64), 0, 0
    for point in order:
        if count > first and kind[taken[first]] != kind[point]:
            first = count
        is_new = count - first < most
        for other in range(first, count if is_new else first):
            distance = 0.0
            for k in range(x.shape[1]):
                distance += (x[point, k] - x[taken[other], k]) ** 2
            is_new &= distance > apart * apart
        if is_new:
            taken[count], count = point, count + 1
    return taken[:count]
