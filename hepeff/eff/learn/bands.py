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
_STRETCHES = 2000
# Finer images take four times as long, and pay only with few planes and many events.
_COARSE, _FINE, _EVENTS_FOR_FINE = 256, 512, 20_000


@dataclass(frozen=True)
class Band:
    """The rows between two broken lines of the variable `across`, over `knots` of `along`.

    `span` limits `along`, and `expected` is the number of selected events that the band lacks.
    """

    along: int
    across: int
    span: tuple[float, float]
    knots: Floats
    low: Floats
    high: Floats
    expected: float

    def contains(self, x: Singles) -> Flags:
        u, v = x[self.along], x[self.across]
        inside = (v >= np.interp(u, self.knots, self.low)) & (
            v <= np.interp(u, self.knots, self.high)
        )
        return inside & (u >= self.span[0]) & (u <= self.span[1])

    def narrowed(self, events: float) -> tuple[Floats, Floats]:
        """The edges moved inwards, each by the room for so many events at every knot."""
        room = (self.high - self.low) * min(events * len(self.knots) / self.expected, 0.25)
        return self.low + room, self.high - room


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
        band = _widened(chain, x, selected)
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
            first = _FLANK // 2
            if len(found) > first + _FLANK:
                ends = np.minimum([first, first + _FLANK, first + 8 * _FLANK], len(found) - 1)
                behind = np.searchsorted(reference, found[ends], "right")
                counts[side, :, k] = np.c_[ends[1:] - first, behind[1:] - behind[0]]
    near, far = counts[:, 0], counts[:, 1]
    rates = far[..., 0] / (far[..., 1] + 1)
    if np.any(near[..., 0].sum(axis=1) < _SHARP * (rates * near[..., 1]).sum(axis=1)):
        return 0.0, 0.0
    rate = np.nan_to_num(np.fmin(*np.where(rates > 0, rates, np.nan)))
    inside = original & band.contains(x)
    within, new = (
        np.bincount(np.clip(link[rows], 0, links - 1).astype(np.int64), minlength=links)
        for rows in (inside, inside & ~explained)
    )
    # Each knot of the edges has gained about one event more.
    penalty = PENALTY + 2 * len(band.knots) / links
    evidence = np.maximum(_evidence_per_row(rate, subset) * new - penalty, 0.0)
    # One link alone proves little: the efficiency beside it may have fluctuated.
    return float(evidence.sum() - evidence.max()), float(rate @ within)


def _widened(chain: _Chain, x: Singles, selected: Flags) -> Band:
    """The widest band around a chain that holds no selected event, by linear programming."""
    links = len(chain.low)
    # A knot more in each link follows the curvature better, if there are the events to place it.
    pieces = int(np.clip((chain.evidence / links + PENALTY) / 15, 1, 4))
    knots = np.linspace(chain.borders[0], chain.borders[-1], pieces * links + 1)
    # Where two links meet, the middle of what they have in common.
    low, high = (
        np.c_[np.r_[e[0, 0], e[:, 1]], np.r_[e[:, 0], e[-1, 1]]] for e in (chain.low, chain.high)
    )
    centre = np.interp(knots, chain.borders, (low.max(axis=1) + high.min(axis=1)) / 2)
    reach = np.interp(knots, chain.borders, 1.5 * (high - low).min(axis=1))

    u, v = (x[axis, selected].astype(np.float64) for axis in (chain.along, chain.across))
    offset = v - np.interp(u, knots, centre)
    near = (u >= knots[0]) & (u <= knots[-1]) & (np.abs(offset) < np.interp(u, knots, reach))
    edges = []
    for side in (-1, 1):
        rows = np.flatnonzero(near & (side * offset >= 0))
        # Of the events in each short stretch, only the nearest can touch the edge.
        rows = rows[np.argsort(np.abs(offset[rows]))]
        stretch = (_STRETCHES * (u[rows] - knots[0]) / (knots[-1] - knots[0])).astype(np.int64)
        rows = rows[np.unique(stretch, return_index=True)[1]]
        hats = np.maximum(1 - np.abs(u[rows, None] - knots) / (knots[1] - knots[0]), 0)
        area = np.r_[0.5, np.ones(len(knots) - 2), 0.5]
        best = linprog(-area, hats, side * offset[rows], bounds=np.c_[0 * reach, reach])
        edges.append(centre + side * best.x)
    ends, slack = (x[chain.along].min(), x[chain.along].max()), 1e-3 * (knots[1] - knots[0])
    span = (
        -FAR if knots[0] <= ends[0] + slack else knots[0],
        FAR if knots[-1] >= ends[1] - slack else knots[-1],
    )
    return Band(chain.along, chain.across, span, knots, edges[0], edges[1], chain.evidence)
