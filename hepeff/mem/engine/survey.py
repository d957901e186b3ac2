"""Two-phase sampling: many points with the stand-in, then a few of them with the amplitude."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._jit import Floats, Ints, kernel
from hepeff.mem.engine.integrand import Points, Term
from hepeff.mem.engine.proposal import Proposal
from hepeff.mem.lanes.core import LANES
from hepeff.mem.lanes.functions import exp
from hepeff.mem.lanes.primitives import get, lane_sum, lanes, put

# This share of the points is spread evenly, in case an assignment has been underrated.
_EVEN_SHARE = 0.04

# glibc returns freed arrays to the system until it has seen a larger one freed. Without this, page
# faults on each round's fresh arrays cost more than the arithmetic.
np.empty(30 << 20, np.uint8)


class Draw(NamedTuple):
    """One term's part of a round: its cheap points, and the weight of those `picked`."""

    points: Points
    picked: Ints
    weight: Floats


class Round(NamedTuple):
    """An unbiased estimate of the integral, with the variance of each phase over its square.

    `value` and the draws' weights are in units of exp(`log_unit`), which keeps them from underflow.
    """

    draws: list[Draw]
    value: float
    log_unit: float
    cheap_variance: float
    exact_variance: float

    @property
    def error(self) -> float:
        return math.sqrt(self.cheap_variance + self.exact_variance)


class Survey:
    """What has been learnt about an event's integrand, in arrays over all terms' assignments.

    Sampling starts `spread` times as wide as the resolutions and resonances.

    Attributes
    ----------
    ratio
        The exact integrand over the cheap one.
    """

    def __init__(self, terms: list[Term], rng: np.random.Generator, spread: float) -> None:
        self.terms, self._rng = terms, rng
        stops = np.cumsum([len(term) for term in terms]).tolist()
        self.parts = [
            slice(stop - len(term), stop) for term, stop in zip(terms, stops, strict=True)
        ]
        self.size = stops[-1]
        self._proposals = [Proposal(len(term), term.mapping.dimensions, spread) for term in terms]
        self._volume, self._points = np.zeros(self.size), np.zeros(self.size)
        self._ratio_sum, self._picks = np.zeros(self.size), np.zeros(self.size)
        self.ratio = np.ones(self.size)
        self._log_unit = -1e300

    @property
    def shares(self) -> Floats:
        """Each assignment's share of the integral."""
        integral = self._volume * self.ratio
        return integral / integral.sum()

    @property
    def is_strained(self) -> bool:
        """Whether the weight lies in the tails of the resolutions or resonances: a bad fit."""
        return bool(self.shares @ np.concatenate([each.strain for each in self._proposals]) > 4)

    def run(self, points: int, exact: int, focus: float) -> Round:
        """Sample about this many cheap and exact points, and learn from them.

        Assignments get points in proportion to their share to the power `focus`: below 1 explores,
        and 1 gives the least variance once the shares are known.
        """
        packs = np.ceil(points / LANES * self._allotment(focus)).astype(np.int64)
        drawn = []
        for term, proposal, part in zip(self.terms, self._proposals, self.parts, strict=True):
            t, assignment, cell = proposal.draw(packs[part], self._rng)
            drawn.append((t, term.at_coordinates(t, assignment, cell, term.mapping.shapes)))
        log_unit = max(found.log_cheap.max(initial=self._log_unit) for _, found in drawn)
        self._volume *= math.exp(self._log_unit - log_unit)
        self._log_unit = log_unit
        volume, scatter = np.empty((2, self.size))
        sampled = []
        for (t, found), proposal, part in zip(drawn, self._proposals, self.parts, strict=True):
            weight, by_origin = _tally(found, log_unit, packs[part], volume[part], scatter[part])
            proposal.adapt(t, packs[part], by_origin)
            sampled.append((found, weight))
        # Later rounds, from better proposals, count for more.
        self._points = 0.7 * self._points + packs
        self._volume += (volume - self._volume) * packs / self._points
        if not volume.any():
            return Round([], 0.0, 0.0, math.inf, math.inf)
        draws = self._refine(sampled, volume, exact, focus)
        weights = np.concatenate([draw.weight for draw in draws])
        value = float(weights.sum())
        if not value > 0:
            return Round([], 0.0, 0.0, math.inf, math.inf)
        # The picks are systematic, so neighbours differ by what the stratification leaves.
        exact_variance = float((np.diff(weights / value) ** 2).sum() / 2)
        share = volume * self.ratio / (volume @ self.ratio)
        cheap_variance = float(share**2 @ scatter) * (1 + exact * exact_variance)
        return Round(draws, value, self._log_unit, cheap_variance, exact_variance)

    def _allotment(self, focus: float) -> Floats:
        if not (self._volume @ self.ratio) > 0:
            return np.full(self.size, 1 / self.size)
        wanted = self.shares**focus
        return (1 - _EVEN_SHARE) * wanted / wanted.sum() + _EVEN_SHARE / self.size

    def _refine(
        self, sampled: list[tuple[Points, Floats]], volume: Floats, exact: int, focus: float
    ) -> list[Draw]:
        """Resample in proportion to the cheap weight, and correct the picks by the amplitude."""
        wanted = (volume * self.ratio) ** focus
        stands_for = volume / (wanted * (exact / wanted.sum()))
        stands_for[~(stands_for > 0)] = np.inf
        draws, position = [], self._rng.random()
        for term, part, (points, weight) in zip(self.terms, self.parts, sampled, strict=True):
            picked, position = _resample(
                weight, points.assignment, stands_for[part], position, exact + 1
            )
            ratio = np.empty(0)
            if len(picked):
                variants = len(term.model.topology.variants)
                variant = self._rng.integers(variants, size=len(picked))
                log_ratio = term.log_exact(points, picked, variant) - points.log_cheap.take(picked)
                ratio = variants * np.exp(log_ratio)
            assignment = points.assignment[picked // LANES]
            self._ratio_sum[part] += np.bincount(assignment, ratio, len(term))
            self._picks[part] += np.bincount(assignment, minlength=len(term))
            draws.append(Draw(points, picked, ratio * stands_for[part][assignment]))
        if self._ratio_sum.any():
            # An assignment with few exact points leans on the mean of all.
            mean = self._ratio_sum.sum() / self._picks.sum()
            self.ratio = (self._ratio_sum + 0.5 * mean) / (self._picks + 0.5)
        return draws


@kernel
def _tally(
    points: Points, log_unit: float, packs: Ints, volume: Floats, scatter: Floats
) -> tuple[Floats, Floats]:
    """The cheap weights, and their sums over the solutions of each point of the cube.

    Fills in each assignment's sum, and that sum's relative variance.
    """
    log_cheap, measure, origin = points.log_cheap, points.measure, points.origin
    weight, summed = np.empty_like(measure), np.zeros((packs.sum(), LANES))
    for i in range(len(weight)):
        put(weight, (i, 0), exp(get(log_cheap, (i, 0)) - log_unit) * get(measure, (i, 0)))
        put(summed, (origin[i], 0), get(summed, (origin[i], 0)) + get(weight, (i, 0)))
    stop = 0
    for a in range(len(packs)):
        start, stop = stop, stop + packs[a]
        total = squares = lanes(0.0)
        for i in range(start, stop):
            total += get(summed, (i, 0))
        volume[a], scatter[a] = lane_sum(total), 0.0
        if volume[a] < 1e-290:
            volume[a] = 0.0
            continue
        for i in range(start, stop):
            deviation = get(summed, (i, 0)) * (1 / volume[a]) - 1 / (LANES * packs[a])
            squares += deviation * deviation
        scatter[a] = lane_sum(squares)
    return weight, summed


@kernel
def _resample(
    weight: Floats, assignment: Ints, stands_for: Floats, position: float, most: int
) -> tuple[Ints, float]:
    """Systematic: a row is picked each time that the running sum of weight / stands_for passes 1."""
    picked, count = np.empty(most, np.int64), 0
    for i in range(len(weight)):
        scale = 1 / stands_for[assignment[i]]
        step = lane_sum(get(weight, (i, 0))) * scale
        if position + step < 1:
            position += step
            continue
        for lane in range(LANES):
            position += weight[i, lane] * scale
            while position >= 1 and count < most:
                picked[count], count, position = i * LANES + lane, count + 1, position - 1
    return picked[:count], position
