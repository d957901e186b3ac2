"""Two-phase sampling: many points with the stand-in, then a few of them with the amplitude."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.functions import exp
from hepeff._lanes.primitives import get, lane_sum, lanes, put
from hepeff.mem.engine.integrand import Points, Term
from hepeff.mem.engine.proposal import Proposal
from hepeff.mem.status import NotANumberError

# The cheap points of an ordinary round; many more would leave the processor's cache.
ROUND = 2048

# glibc returns freed arrays to the system until it has seen a larger one freed. Without this, page
# faults on each round's fresh arrays cost more than the arithmetic.
np.empty(30 << 20, np.uint8)


class Draw(NamedTuple):
    """One term's part of a round: its cheap points, and those `picked` for the amplitude."""

    points: Points
    picked: Ints
    variant: Ints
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


_EMPTY = Round([], 0.0, 0.0, math.inf, math.inf)


class Survey:
    """What has been learnt about an event's integrand, in arrays over all proposals' cells."""

    def __init__(
        self, terms: list[Term], proposals: list[Proposal], rng: np.random.Generator
    ) -> None:
        self.terms, self.proposals, self._rng = terms, proposals, rng
        stops = itertools.accumulate(map(len, proposals), initial=0)
        self._parts = list(itertools.starmap(slice, itertools.pairwise(stops)))
        self.cells = self._parts[-1].stop
        strata = np.repeat([each.strata for each in proposals], [len(term) for term in terms])
        self._assignment = np.arange(len(strata)).repeat(strata)
        # The cheap integral, and the exact integrand over the cheap one, with what they rest on.
        self._volume, self._packs, self._ratio_sum, self._picks = np.zeros((4, self.cells))
        self._ratio = np.ones(self.cells)
        self._log_unit = -1e300

    def shares(self) -> list[Floats]:
        """For each term, each assignment's share of the integral."""
        shares = np.bincount(self._assignment, self._cell_shares())
        return np.split(shares, np.cumsum([len(term) for term in self.terms[:-1]], dtype=int))

    def ratio(self, index: int) -> Floats:
        """For each assignment of a term, the exact integrand over the cheap one."""
        return self._ratio[self._parts[index]][:: self.proposals[index].strata]

    @property
    def is_strained(self) -> bool:
        """Whether the weight lies in the tails of the resolutions or resonances: a bad fit."""
        strain = np.concatenate([proposal.strain for proposal in self.proposals])
        return bool(self._cell_shares() @ strain > 4)

    def run(self, points: int, exact: int, focus: float) -> Round:
        """Sample about this many cheap and exact points, and learn from them.

        Cells get points in proportion to their share to the power `focus`: below 1 explores, and 1
        gives the least variance once the shares are known.
        """
        wanted = points / LANES * self._allotment(focus)
        wanted = np.where(wanted < 1, wanted, wanted.round())
        packs = (wanted + self._rng.random(self.cells)).astype(np.int64)
        drawn = []
        for term, proposal, part in zip(self.terms, self.proposals, self._parts, strict=True):
            t, cell, each = proposal.draw(packs[part], wanted[part], self._rng)
            found = term.at_coordinates(t, cell // proposal.strata, each, term.mapping.shapes)
            drawn.append((t, cell.take(found.origin), found))
        log_unit = max(found.log_cheap.max(initial=self._log_unit) for _, _, found in drawn)
        self._volume *= math.exp(self._log_unit - log_unit)
        self._log_unit = log_unit
        volume, scatter = np.empty((2, self.cells))
        sampled = []
        for (t, cell, found), proposal, part in zip(
            drawn, self.proposals, self._parts, strict=True
        ):
            weight, by_origin = _tally(found, log_unit, packs[part], volume[part], scatter[part])
            proposal.adapt(t, packs[part], by_origin)
            sampled.append((found, cell, weight))
        # Later rounds, from better proposals, count for more.
        self._packs = 0.7 * self._packs + wanted
        self._volume += (volume - self._volume) * wanted / self._packs
        if not math.isfinite(volume.sum()):
            raise NotANumberError
        if not volume.any():
            return _EMPTY
        draws = self._refine(sampled, volume, exact, focus)
        weights = np.concatenate([draw.weight for draw in draws])
        value = float(weights.sum())
        if not math.isfinite(value):
            raise NotANumberError
        if value == 0:
            return _EMPTY
        # The picks are systematic, so neighbours differ by what the stratification leaves.
        exact_variance = float((np.diff(weights / value) ** 2).sum() / 2)
        share = volume * self._ratio / (volume @ self._ratio)
        # A cell that is sampled only now and then adds the variance of that chance.
        scatter += np.maximum(1 - wanted, 0)
        cheap_variance = float(share**2 @ scatter) * (1 + exact * exact_variance)
        return Round(draws, value, log_unit, cheap_variance, exact_variance)

    def _cell_shares(self) -> Floats:
        integral = self._volume * self._ratio
        return integral / integral.sum()

    def _allotment(self, focus: float) -> Floats:
        """Mostly by share. The rest goes where a share may have been missed: to the other strata of
        good assignments, and to cells that have had next to no solutions."""
        integral = self._volume * self._ratio
        if not integral.any():
            return np.full(self.cells, 1 / self.cells)
        by_share = integral**focus
        by_kin = np.bincount(self._assignment, integral)[self._assignment] ** (focus / 3)
        by_ignorance = 1 / (1 + np.concatenate([each.experience for each in self.proposals]))
        doubt = 0.05 + 0.3 * (1 - focus) ** 2
        doubtful = by_kin / by_kin.sum() + by_ignorance / by_ignorance.sum()
        return (1 - 2 * doubt) * by_share / by_share.sum() + doubt * doubtful

    def _refine(
        self, sampled: list[tuple[Points, Ints, Floats]], volume: Floats, exact: int, focus: float
    ) -> list[Draw]:
        """Resample in proportion to the cheap weight, and correct the picks by the amplitude."""
        wanted = (volume * self._ratio) ** focus
        stands_for = volume / (wanted * (exact / wanted.sum()))
        stands_for[~(stands_for > 0)] = np.inf
        draws, position = [], self._rng.random()
        for term, part, (points, cell, weight) in zip(
            self.terms, self._parts, sampled, strict=True
        ):
            picked, position = _resample(weight, cell, stands_for[part], position, exact + 1)
            ratio, cell = np.empty(0), cell.take(picked // LANES) + part.start
            variants, variant = len(term.model.topology.variants), picked
            if len(picked):
                variant = self._rng.integers(variants, size=len(picked))
                log_ratio = term.log_exact(points, picked, variant) - points.log_cheap.take(picked)
                ratio = variants * np.exp(log_ratio)
                self._ratio_sum += np.bincount(cell, ratio, self.cells)
                self._picks += np.bincount(cell, minlength=self.cells)
            draws.append(Draw(points, picked, variant, ratio * stands_for.take(cell)))
        if self._ratio_sum.any():
            # A cell with few exact points leans on the mean of all.
            mean = self._ratio_sum.sum() / self._picks.sum()
            self._ratio = (self._ratio_sum + 0.5 * mean) / (self._picks + 0.5)
        return draws


@kernel
def _tally(
    points: Points, log_unit: float, packs: Ints, volume: Floats, scatter: Floats
) -> tuple[Floats, Floats]:
    """The cheap weights, and their sums over the solutions of each point of the cube.

    Fills in each cell's sum, and that sum's relative variance.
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
    weight: Floats, cell: Ints, stands_for: Floats, position: float, most: int
) -> tuple[Ints, float]:
    """Systematic: a row is picked whenever the running sum of weight / stands_for passes 1."""
    picked, count = np.empty(most, np.int64), 0
    for i in range(len(weight)):
        scale = 1 / stands_for[cell[i]]
        step = lane_sum(get(weight, (i, 0))) * scale
        if position + step < 1:
            position += step
            continue
        for lane in range(LANES):
            position += weight[i, lane] * scale
            while position >= 1 and count < most:
                picked[count], count, position = i * LANES + lane, count + 1, position - 1
    return picked[:count], position
