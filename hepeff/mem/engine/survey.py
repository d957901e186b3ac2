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
from hepeff.mem.engine.proposal import SLOTS, Proposal, outlier_centres
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.phasespace.variables import Shape
from hepeff.mem.status import NotANumberError

# A new component gets this many packs at first, whatever its share seems to be.
_FIRST_PACKS = 3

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
    `spike` is the share of the heaviest cheap point.
    """

    draws: list[Draw]
    value: float
    log_unit: float
    cheap_variance: float
    exact_variance: float
    spike: float

    @property
    def error(self) -> float:
        return math.sqrt(self.cheap_variance + self.exact_variance)


_EMPTY = Round([], 0.0, 0.0, math.inf, math.inf, 0.0)


class Survey:
    """What has been learnt about an event's integrand, in arrays over all proposals' cells."""

    def __init__(self, terms: list[Term], rng: np.random.Generator) -> None:
        self.terms, self.proposals = list[Term](), list[Proposal]()
        self._parts: list[slice] = []
        # For each cell: the cheap integral, with the packs that it rests on; and the sum of the
        # exact integrand over the cheap one, with its number of points.
        self._sums = np.zeros((4, 0))
        self.rng, self._log_unit = rng, -1e300
        self.extend(terms)

    def extend(self, terms: list[Term]) -> None:
        for term in terms:
            shapes = term.mapping.shapes[term.mapping.shapes < Shape.POLE]
            self.terms.append(term)
            self.proposals.append(Proposal(len(term), shapes == Shape.RESONANCE, TUNING.spread))
        stops = itertools.accumulate(map(len, self.proposals), initial=0)
        self._parts = list(itertools.starmap(slice, itertools.pairwise(stops)))
        self.cells = self._parts[-1].stop
        self.assignments = self.cells // SLOTS
        self._sums = np.hstack([self._sums, np.zeros((4, self.cells - self._sums.shape[1]))])
        self._volume, self._packs, self._ratio_sum, self._picks = self._sums
        self._ratio = self._mean_ratio(self._ratio_sum, self._picks)

    def shares(self) -> list[Floats]:
        """For each term, each assignment's share of the integral."""
        shares = self._cell_shares()
        return [_by_assignment(shares[part]) for part in self._parts]

    def ratio(self, index: int) -> Floats:
        """For each assignment of a term, the exact integrand over the cheap one."""
        part = self._parts[index]
        return self._mean_ratio(*map(_by_assignment, (self._ratio_sum[part], self._picks[part])))

    @property
    def strain(self) -> float:
        """How far the weight lies in the tails of the resolutions and resonances."""
        return float(self._cell_shares() @ np.concatenate([p.strain for p in self.proposals]))

    def start_at(self, index: int, t: Floats, assignment: Ints, integral: Floats) -> None:
        """New components in one term, each worth about this `integral`, in rising order.

        A component takes the place of its assignment's smallest, if there is no room otherwise.
        """
        part, proposal = self._parts[index], self.proposals[index]
        worth = np.where(proposal.is_alive, self._volume[part] * self._ratio[part], -1.0)
        worth[::SLOTS], worth[proposal.is_alive & (self._packs[part] == 0)] = np.inf, np.inf
        worth = worth.reshape(-1, SLOTS)[assignment]
        is_taken = worth.min(axis=1) < integral
        cell = (assignment * SLOTS + worth.argmin(axis=1))[is_taken]
        proposal.start_at(t[is_taken], cell)
        self._sums[:, part.start + cell] = 0.0
        self._volume[part.start + cell] = integral[is_taken] / self._ratio[part.start + cell]

    def run(self, points: int, exact: int, *, exploring: bool) -> Round:
        """Sample about this many cheap and exact points, and learn from them."""
        focus = TUNING.focus_exploring if exploring else TUNING.focus
        defence = TUNING.defence_exploring if exploring else TUNING.defence
        wanted = self._allotment(points / LANES, focus, defence)
        packs = (wanted + self.rng.random(self.cells)).astype(np.int64)
        drawn = []
        for term, proposal, part in zip(self.terms, self.proposals, self._parts, strict=True):
            t, cell, each = proposal.draw(packs[part], wanted[part], self.rng)
            found = term.at_coordinates(t, cell // SLOTS, each, term.mapping.shapes, self.rng)
            drawn.append((t, cell.take(found.origin), found))
        log_unit = max(found.log_cheap.max(initial=self._log_unit) for _, _, found in drawn)
        self._volume *= math.exp(self._log_unit - log_unit)
        self._log_unit = log_unit
        volume, scatter, heaviest = np.empty((3, self.cells))
        sampled, weighted = [], []
        for (t, cell, found), proposal, part in zip(
            drawn, self.proposals, self._parts, strict=True
        ):
            sums = volume[part], scatter[part], heaviest[part]
            weight, by_origin = _tally(found, log_unit, packs[part], *sums)
            proposal.adapt(t, packs[part], by_origin)
            sampled.append((found, cell, weight))
            weighted.append((t, packs[part], by_origin))
        # Later rounds, from better proposals, count for more.
        self._packs[:] = 0.7 * self._packs + wanted
        latest = wanted / np.maximum(self._packs, 1e-300)
        self._volume[:] = (1 - latest) * self._volume + latest * volume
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
        heaviest *= self._ratio
        spike = float(heaviest.max() / (volume @ self._ratio))
        self._cover_outliers(weighted, heaviest, points)
        return Round(draws, value, log_unit, cheap_variance, exact_variance, spike)

    def _cover_outliers(
        self, weighted: list[tuple[Floats, Ints, Floats]], heaviest: Floats, points: int
    ) -> None:
        """Start a component wherever a cell's `heaviest` point was too heavy."""
        is_outlier = heaviest > TUNING.outlier * (self._volume @ self._ratio) / points
        for index, (draw, part) in enumerate(zip(weighted, self._parts, strict=True)):
            (cells,) = is_outlier[part].nonzero()
            if len(cells):
                cells = cells[np.argsort(heaviest[part][cells])]
                centres = outlier_centres(*draw, cells)
                self.start_at(index, centres, cells // SLOTS, heaviest[part][cells] / 2)

    def _mean_ratio(self, sums: Floats, picks: Floats) -> Floats:
        """What has few exact points leans on the mean of all."""
        mean = self._ratio_sum.sum() / self._picks.sum() if self._ratio_sum.any() else 1.0
        return (sums + 0.5 * mean) / (picks + 0.5)

    def _cell_shares(self) -> Floats:
        integral = self._volume * self._ratio
        return integral / integral.sum()

    def _allotment(self, packs: float, focus: float, defence: float) -> Floats:
        """The packs that each cell may expect: mostly by its share to the power `focus`.

        The defensive components get their part where a share may have been missed: half of it
        evenly, and half of it in the assignments that are known to count.
        """
        integral = self._volume * self._ratio
        wanted = np.zeros(self.cells)
        is_alive = np.concatenate([each.is_alive for each in self.proposals])
        if integral.any():
            wanted[is_alive] = (integral[is_alive] / integral.max()) ** focus
            wanted *= (1 - defence) * packs / wanted.sum()
            known = _by_assignment(integral) ** (focus / 2)
            wanted[::SLOTS] += defence * packs / 2 * (known / known.sum() + 1 / self.assignments)
            is_new = is_alive & (self._packs == 0)
            wanted[is_new] = np.maximum(wanted[is_new], _FIRST_PACKS)
        else:
            wanted[is_alive] = packs / is_alive.sum()
        return np.where(wanted < 1, wanted, wanted.round())

    def _refine(
        self, sampled: list[tuple[Points, Ints, Floats]], volume: Floats, exact: int, focus: float
    ) -> list[Draw]:
        """Resample in proportion to the cheap weight, and correct the picks by the amplitude."""
        wanted = (volume * self._ratio) ** focus
        stands_for = volume / (wanted * (exact / wanted.sum()))
        stands_for[~(stands_for > 0)] = np.inf
        draws, position = [], self.rng.random()
        for term, part, (points, cell, weight) in zip(
            self.terms, self._parts, sampled, strict=True
        ):
            picked, position = _resample(weight, cell, stands_for[part], position, exact + 1)
            ratio, cell = np.empty(0), cell.take(picked // LANES) + part.start
            variants, variant = len(term.model.topology.variants), picked
            if len(picked):
                variant = self.rng.integers(variants, size=len(picked))
                log_ratio = term.log_exact(points, picked, variant) - points.log_cheap.take(picked)
                ratio = variants * np.exp(log_ratio)
                self._ratio_sum += np.bincount(cell, ratio, self.cells)
                self._picks += np.bincount(cell, minlength=self.cells)
            draws.append(Draw(points, picked, variant, ratio * stands_for.take(cell)))
        self._ratio = self._mean_ratio(self._ratio_sum, self._picks)
        return draws


def _by_assignment(values: Floats) -> Floats:
    return values.reshape(-1, SLOTS) @ np.ones(SLOTS)


@kernel
def _tally(
    points: Points, log_unit: float, packs: Ints, volume: Floats, scatter: Floats, heaviest: Floats
) -> tuple[Floats, Floats]:
    """The cheap weights, and their sums over the solutions of each point of the cube.

    Fills in each cell's sum, that sum's relative variance, and its largest term.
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
        volume[a], scatter[a], heaviest[a] = lane_sum(total), 0.0, 0.0
        if volume[a] < 1e-290:
            volume[a] = 0.0
            continue
        for i in range(start, stop):
            deviation = get(summed, (i, 0)) * (1 / volume[a]) - 1 / (LANES * packs[a])
            squares += deviation * deviation
            for lane in range(LANES):
                heaviest[a] = max(heaviest[a], summed[i, lane])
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
