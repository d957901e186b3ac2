"""Finding slanted and curved vetoes: bands in two variables that hold no selected event.

A mass veto is such a band in square Dalitz variables, or in two other masses. It is found as a
track is. The plane is cut into slabs, each slab is searched for empty parallelograms, and those
that touch are chained. The evidence of an empty area is minus the logarithm of the chance that no
event there was selected, at the smoothed efficiency around it. The edges of a significant chain are
then pushed out to the nearest selected events, as broken lines.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import linprog

from hepeff._arrays import Flags, Floats, Singles
from hepeff.eff.learn.band_kernel import best_chain
from hepeff.eff.learn.holes import FAR

MAX_AXES, MAX_TRIES = 5, 6
SLABS = (32, 16, 8)
# Each link is the best of many that touch the one before it. With this penalty the best chain in a
# plane without a veto has an evidence of about 10, and seldom 15.
PENALTY, SIGNIFICANT = 6.0, 20.0
# The efficiency is smoothed on a grid of so many cells, over two of them.
_GRID = 32
# The efficiency right beside a band is measured from so many selected events in each slab, and
# must be at least this share of that from eight times as many.
_FLANK, _SHARP = 8, 0.75
_EVENTS_IN_A_SLAB, _STRETCHES = 300, 2000
# An edge has one of these numbers of pieces, and at most four for each link. By chance a further
# one gains about one event.
_PIECES, _KNOT_COST = (1, 2, 4, 8, 16, 32, 64), 1.7
# Finer images take four times as long, and pay only with few planes and many events.
_COARSE, _FINE, _EVENTS_FOR_FINE = 256, 512, 20_000


@dataclass(frozen=True)
class Band:
    """The rows between two broken lines of the variable `across`, over `knots` of `along`.

    `span` limits `along`, and `expected` is the number of selected events that the band lacks.
    Moving an edge by its `room` gains or loses one event for each of its own knots.
    """

    along: int
    across: int
    span: tuple[float, float]
    knots: Floats
    low: Floats
    high: Floats
    room: tuple[float, float]
    expected: float = 0.0

    def contains(self, x: Singles) -> Flags:
        u, v = x[self.along], x[self.across]
        inside = (v >= np.interp(u, self.knots, self.low)) & (
            v <= np.interp(u, self.knots, self.high)
        )
        return inside & (u >= self.span[0]) & (u <= self.span[1])

    def narrowed(self, events: float) -> tuple[Floats, Floats]:
        """The edges moved inwards, each by the room for so many events at every knot."""
        most = np.maximum(self.high - self.low, 0.0) / 4
        lower, upper = (np.minimum(events * room, most) for room in self.room)
        return self.low + lower, self.high - upper


@dataclass(frozen=True)
class _Chain:
    """The links of `best_chain`, in units of the variables: borders, and edges at both of them."""

    evidence: float
    along: int
    across: int
    borders: Floats
    low: Floats
    high: Floats


def empty_bands(x: Singles, selected: Flags, original: Flags, explained: Flags) -> Iterator[Band]:
    """Yield the bands without a selected row; rows that are `explained` are no evidence for one.

    Only the numbers of rows count, not their weights: a veto removes events of any weight.
    """
    axes = [k for k, values in enumerate(x) if len(np.unique(values[:2000])) > 2 * _GRID][:MAX_AXES]
    fine = len(axes) <= 3 and selected.sum() >= _EVENTS_FOR_FINE
    image = _Image(x, axes, _FINE if fine else _COARSE)
    subset = bool(original[selected].mean() > 0.5)
    original, pairs = original.copy(), list(combinations(axes, 2))
    for _ in range(MAX_TRIES):
        chains = {pair: image.best_chain(pair, selected, original, subset) for pair in pairs}
        pairs = [pair for pair, chain in chains.items() if chain.evidence > SIGNIFICANT]
        if not pairs:
            return
        chain = max(chains.values(), key=lambda chain: chain.evidence)
        band = _widened(chain, x, selected, original)
        evidence, expected = _judged(band, len(chain.low), x, selected, original, explained, subset)
        if evidence > SIGNIFICANT:
            yield replace(band, expected=expected)
        original &= ~band.contains(x)


def _evidence_per_row(ratio: Floats, subset: bool) -> Floats:
    """Minus the logarithm of the chance that a row is not a selected one."""
    # A few failures must not pass for a veto just because the efficiency is estimated as 1.
    return -np.log1p(-np.minimum(ratio, 0.7)) if subset else np.log1p(ratio)


class _Image:
    """The bins of the rows along each axis."""

    def __init__(self, x: Singles, axes: list[int], bins: int) -> None:
        self.bins = bins
        self.start = {k: float(x[k].min()) for k in axes}
        self.step = {k: float(np.ptp(x[k])) / (bins - 0.01) for k in axes}
        self.index = {k: ((x[k] - self.start[k]) / self.step[k]).astype(np.int32) for k in axes}

    def best_chain(
        self, pair: tuple[int, int], selected: Flags, original: Flags, subset: bool
    ) -> _Chain:
        bins, block = self.bins, self.bins // _GRID
        cell = self.index[pair[0]] * bins + self.index[pair[1]]
        found, reference = (
            np.bincount(cell[rows], minlength=bins**2).reshape(bins, bins).astype(np.float32)
            for rows in (selected, original)
        )
        smooth = [
            gaussian_filter(counts.reshape(_GRID, block, _GRID, block).sum(axis=(1, 3)), 2.0)
            for counts in (found, reference)
        ]
        worth = _evidence_per_row(smooth[0] / np.maximum(smooth[1], 1e-9), subset)
        evidence = reference * worth.repeat(block, axis=0).repeat(block, axis=1).astype(np.float32)
        planes = [(pair, found, evidence), (pair[::-1], found.T.copy(), evidence.T.copy())]
        chains = (
            self._chain(*axes, slabs, *best_chain(events, gains, slabs, bins // 8 + 1, PENALTY))
            for axes, events, gains in planes
            for slabs in SLABS
        )
        return max(chains, key=lambda chain: chain.evidence)

    def _chain(self, along: int, across: int, slabs: int, evidence: float, links: Floats) -> _Chain:
        slab, low, high, rise = links.T
        borders = np.r_[slab, slab[-1:] + 1] * (self.bins // slabs)
        tilt = np.outer(rise, [-0.5, 0.5])
        edges = (self.start[across] + self.step[across] * (e[:, None] + tilt) for e in (low, high))
        return _Chain(
            evidence, along, across, self.start[along] + self.step[along] * borders, *edges
        )


def _judged(
    band: Band,
    links: int,
    x: Singles,
    selected: Flags,
    original: Flags,
    explained: Flags,
    subset: bool,
) -> tuple[float, float]:
    """The evidence again, from the efficiency beside the band, and the events that it lacks.

    Beside a cut the efficiency is as high as further off. Where it is much lower it only fades,
    which the smooth fit describes better, and there is no evidence.
    """
    u, v = x[band.along], x[band.across]
    # More slabs than the chain has, if there are the events, tell a cut better from a slope.
    penalty = (PENALTY + 2) * links  # Each edge has been pushed out by about one event more.
    spanned = np.count_nonzero(selected & (u >= band.knots[0]) & (u <= band.knots[-1]))
    links = int(np.clip(spanned // _EVENTS_IN_A_SLAB, links, max(SLABS)))
    link = np.floor((u - band.knots[0]) / (band.knots[-1] - band.knots[0]) * links)
    distances = np.interp(u, band.knots, band.low) - v, v - np.interp(u, band.knots, band.high)
    # By side, near and far, and link: the selected and the original rows.
    counts = np.zeros((2, 2, links, 2))
    for side, distance in enumerate(distances):
        beside = np.flatnonzero(distance > 0)
        for k in range(links):
            rows = beside[link[beside] == k]
            found, reference = (
                np.sort(distance[rows[kind[rows]]]) for kind in (selected, original)
            )
            # The edge was pushed up to the first events, so they say nothing.
            first = min(len(band.knots) // links, _FLANK // 2)
            if len(found) > first + _FLANK:
                ends = np.minimum([first, first + _FLANK, first + 8 * _FLANK], len(found) - 1)
                behind = np.searchsorted(reference, found[ends], "right")
                counts[side, :, k] = np.c_[ends[1:] - first, behind[1:] - behind[0]]
    near, far = counts[:, 0], counts[:, 1]
    rates = far[..., 0] / (far[..., 1] + 1)
    found, foreseen = near[..., 0].sum(axis=1), (rates * near[..., 1]).sum(axis=1)
    # With events on one side only, as at every fading end of phase space, that must be shown.
    doubt = np.sqrt(found) * (found.min() < found.max() / 2) * (found == found.max())
    if np.any(found - 1.5 * doubt < _SHARP * foreseen):
        return 0.0, 0.0
    rate = np.nan_to_num(np.fmin(*np.where(rates > 0, rates, np.nan)))
    inside = original & band.contains(x)
    within, new = (
        np.bincount(np.clip(link[rows], 0, links - 1).astype(np.int64), minlength=links)
        for rows in (inside, inside & ~explained)
    )
    evidence = np.maximum(_evidence_per_row(rate, subset) * new - penalty / links, 0.0)
    # One link alone proves little: the efficiency beside it may have fluctuated.
    return float(evidence.sum() - evidence.max()), float(rate @ within)


def _widened(chain: _Chain, x: Singles, selected: Flags, original: Flags) -> Band:
    """The widest band around a chain that holds no selected event."""
    # Where two links meet, what they have in common.
    low, high = (
        np.c_[np.r_[e[0, 0], e[:, 1]], np.r_[e[:, 0], e[-1, 1]]] for e in (chain.low, chain.high)
    )
    borders, middle = chain.borders, (low.max(axis=1) + high.min(axis=1)) / 2
    reach = 1.5 * (high - low).min(axis=1)
    rows = np.flatnonzero((x[chain.along] >= borders[0]) & (x[chain.along] <= borders[-1]))
    u, v = (x[axis, rows].astype(np.float64) for axis in (chain.along, chain.across))
    offset, limit = v - np.interp(u, borders, middle), np.interp(u, borders, reach)
    edges = []
    for side in (-1, 1):
        beside = (side * offset >= 0) & (side * offset < limit)
        events, others = (
            np.array([u, side * v])[:, beside & kind[rows]] for kind in (selected, original)
        )
        ceiling = np.array([borders, side * middle + reach])
        edges.append(_edge(events, others, ceiling, selected.sum() / original.sum()))
    (low_knots, lower, low_room), (high_knots, upper, high_room) = edges
    knots = np.unique(np.r_[low_knots, high_knots])
    slack = 1e-3 * (borders[1] - borders[0])
    return Band(
        chain.along,
        chain.across,
        (
            -FAR if borders[0] <= x[chain.along].min() + slack else borders[0],
            FAR if borders[-1] >= x[chain.along].max() - slack else borders[-1],
        ),
        knots,
        -np.interp(knots, low_knots, lower),
        np.interp(knots, high_knots, upper),
        (low_room, high_room),
    )


def _edge(
    events: Floats, others: Floats, ceiling: Floats, rate: float
) -> tuple[Floats, Floats, float]:
    """The knots, heights and room of the highest broken line below the events and the ceiling.

    All three arguments are (2, points). For each number of pieces this is a linear programme. The
    line is taken that has the most `others` below it, if they would have given enough selected
    events to pay for its knots. So a straight cut gets a straight edge.
    """
    start, end = ceiling[0, [0, -1]]
    # Of the events in each short stretch, only the lowest can touch the edge.
    lowest = events[:, np.argsort(events[1])]
    stretch = (_STRETCHES * (lowest[0] - start) / (end - start)).astype(np.int64)
    limits = np.hstack([lowest[:, np.unique(stretch, return_index=True)[1]], ceiling])
    candidates = []
    for pieces in (n for n in _PIECES if n <= 4 * (len(ceiling[0]) - 1)):
        knots = np.linspace(start, end, pieces + 1)
        hats = np.maximum(1 - np.abs(limits[0, :, None] - knots) / (knots[1] - knots[0]), 0)
        area = np.r_[0.5, np.ones(pieces - 1), 0.5]
        highest = np.interp(knots, *ceiling)
        bounds = [(None, top + np.ptp(highest) * (pieces < len(ceiling[0]))) for top in highest]
        heights = linprog(-area, hats, limits[1], bounds=bounds).x
        below = np.count_nonzero(others[1] < np.interp(others[0], knots, heights))
        candidates.append((rate * below - _KNOT_COST * pieces, knots, heights))
    _, knots, heights = max(candidates, key=lambda candidate: candidate[0])
    gaps, nearest = np.sort(events[1] - np.interp(events[0], knots, heights)), 4 * len(knots)
    return knots, heights, float(gaps[nearest]) / 3 if len(gaps) > nearest else 0.0
