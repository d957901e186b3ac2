"""The integrals of a batch of events, to a requested precision, and the neutrinos' posterior."""

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.sampler import Picks, Round, Sampler
from hepeff.mem.engine.term import Term
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.phasespace.variables import mass_squared


class Integrals:
    """For each event, the mean of those rounds of a sampler that follow the search.

    The search goes on until a round's error is small, which shows that the proposal covers the
    peaks. Its rounds are left out, since their errors cannot be trusted. The others count by their
    numbers of points: weighting them by their own errors would favour those that missed a peak.
    A point so heavy that it would take longer to outweigh than to begin again has shown a peak that
    the search had missed. That now has a component, and the sum begins again.

    Parameters
    ----------
    precision
        The relative error that is aimed at. The smaller it is, the longer is the search.
    cost
        That of an exact point, in cheap points.
    most_picks
        An event keeps the exact points of its rounds until it has so many.
    """

    def __init__(self, sampler: Sampler, precision: float, cost: float, most_picks: int) -> None:
        self.sampler, self.precision = sampler, precision
        self._cost, self._most_picks = cost, most_picks
        events = sampler.events
        self._unit = np.maximum(TUNING.round, TUNING.points_per_assignment * sampler.breadth)
        self._unit *= (TUNING.rough / min(precision, TUNING.rough)) ** TUNING.thoroughness
        self._size = self._unit.copy()
        self._is_searching, self._is_open = np.ones(events, dtype=bool), sampler.breadth > 0
        self._spent, self._exact_share = np.zeros(events), np.full(events, TUNING.exact_share)
        # Over the rounds that count: their points and exact points; and in units of exp(log_unit),
        # the sums of points × value, of the two phases' variances, and of the neutrinos' moments.
        self._points, self._exact, self._total, self._cheap, self._second = np.zeros((5, events))
        self._log_unit = np.full(events, -1e300)
        neutrinos = max(len(term.model.topology.invisible) for term in sampler.terms)
        self._moments = np.zeros((events, 2, neutrinos + 1, 3))
        # For each term and round: its picks, and how many their events had before.
        self._picks: list[list[tuple[Picks, Floats]]] = [[] for _ in sampler.terms]
        self.picks_error = np.full(events, np.inf)

    @property
    def log_value(self) -> Floats:
        """NaN or -inf where an event has no integral."""
        return np.log(self._total / self._points) + self._log_unit

    @property
    def error(self) -> Floats:
        """That of the logarithm."""
        return np.where(self._total > 0, np.sqrt(self._cheap + self._second) / self._total, np.inf)

    @property
    def neutrinos(self) -> tuple[Floats, Floats]:
        """The mean and the spread of their momenta, each of shape (events, neutrinos + 1, 3)."""
        return mean_and_spread(self._moments / self._total[:, None, None, None])

    def picks(self, index: int, most: float = np.inf) -> Picks | None:
        """The kept exact points of one term, with weights in proportion to the integrand.

        They are those of the rounds until an event had the `most`.
        """
        rounds = [picks.take(before < most) for picks, before in self._picks[index]]
        return Picks(*map(np.concatenate, zip(*rounds, strict=True))) if rounds else None

    def run(self, precision: float, wanted: Flags | bool = True) -> None:
        """Add rounds until each of these events has this error, or has spent its points."""
        budget = TUNING.budget / precision**2 + TUNING.longest_search * self._unit
        while True:
            is_active = wanted & self._is_open & (self._spent < budget) & ~(self.error < precision)
            if not is_active.any():
                return
            lacking = self._points * ((self.error / precision) ** 2 - 1) * TUNING.margin
            size = np.where(self._total > 0, lacking, self._size)
            size = np.clip(size, TUNING.round / 2, TUNING.growth * (self._spent + self._unit))
            points = np.where(is_active, np.minimum(size, TUNING.longest_round), 0.0)
            exact = np.maximum(points * self._exact_share, TUNING.least_exact).astype(np.int64)
            counts = is_active & ~self._is_searching
            latest = self.sampler.run(points, exact * counts, self._is_searching)
            self._spent += points
            self._add(latest, points * (counts & (latest.log_value > -np.inf)), exact)
            self._points += points * counts
            self._begin_again(counts & (self._spent < budget / 2), latest, points, precision)
            self._go_on_searching(is_active & self._is_searching, latest, points, precision)
            is_empty = ~self._is_searching & (self._points > TUNING.longest_search * self._unit)
            self._is_open &= ~self.sampler.is_broken & ~(is_empty & (self._total == 0))

    def _go_on_searching(
        self, which: Flags, latest: Round, points: Floats, precision: float
    ) -> None:
        variance = latest.cheap_variance
        is_settled = (variance < TUNING.settled**2) & (
            self._spent >= TUNING.least_search * self._unit
        )
        ends = which & (is_settled | (self._spent > TUNING.longest_search * self._unit))
        self._is_searching &= ~ends
        self._is_open &= ~(ends & (latest.log_value == -np.inf))
        needed = np.minimum(points * variance / precision**2, self._spent)
        self._size = np.where(
            which, np.where(ends, needed, points * TUNING.search_growth), self._size
        )

    def _add(self, latest: Round, points: Floats, exact: Floats) -> None:
        counts = points > 0
        log_unit = np.where(counts, np.fmax(self._log_unit, latest.log_value), self._log_unit)
        rescale, self._log_unit = np.exp(self._log_unit - log_unit), log_unit
        value = np.where(counts, points * np.exp(latest.log_value - log_unit), 0.0)
        # The exact integrand's scatter about the cheap one also widens the first phase's weights.
        cheap = latest.cheap_variance * (1 + TUNING.scatter * exact * latest.exact_variance)
        self._total = rescale * self._total + value
        self._cheap = rescale**2 * self._cheap + np.where(counts, value**2 * cheap, 0.0)
        self._second = rescale**2 * self._second + np.where(
            counts, value**2 * latest.exact_variance, 0.0
        )
        self._moments *= rescale[:, None, None, None]
        keeps = counts & (self._exact < self._most_picks)
        for index, picks in latest.picks.items():
            term = self.sampler.terms[index]
            event = term.event[picks.row]
            picks.log_weight[:] += np.log(points[event])
            weight = np.where(counts[event], np.exp(picks.log_weight - log_unit[event]), 0.0)
            add_moments(self._moments, term, event, picks.p, weight)
            (kept,) = np.nonzero(keeps[event] & (weight > 0))
            self._picks[index].append((picks.take(kept), self._exact[event[kept]]))
        self._exact += exact * counts
        self.picks_error = np.where(keeps, self.error, self.picks_error)
        # Share the time between the two phases so that their joint variance falls fastest.
        spreads = self._second * self._exact / (self._cheap * (self._points + points))
        best = np.clip(np.sqrt(np.nan_to_num(spreads) / self._cost), 1 / 256, 1 / 2)
        self._exact_share = np.where(counts, best, self._exact_share)

    def _begin_again(self, which: Flags, latest: Round, points: Floats, precision: float) -> None:
        spike = latest.spike * points * np.exp(latest.log_value - self._log_unit)
        # Without its heaviest point, the sum would reach about this total by the end.
        needed = TUNING.typical_variance / precision**2
        total = (self._total - spike) * np.maximum(needed / self._points, 1.0)
        again = which & (spike > TUNING.spike * precision * total)
        if not again.any():
            return
        for sums in (self._points, self._exact, self._total, self._cheap, self._second):
            sums[again] = 0.0
        self._moments[again], self._log_unit[again] = 0.0, -1e300
        self._is_searching |= again
        for term, rounds in zip(self.sampler.terms, self._picks, strict=True):
            for picks, before in rounds:
                before[again[term.event[picks.row]]] = np.inf


def add_moments(moments: Floats, term: Term, event: Ints, p: Floats, weight: Floats) -> None:
    """Add to the weighted sums of the neutrinos' (px, py, pz), and of their squares.

    `moments` has the shape (events, 2, neutrinos + 1, 3). The last row is for the mass, pT and pz
    of a pair of taus.
    """
    topology = term.model.topology
    rows = {n: p[:, leg, 1:].T for n, leg in enumerate(topology.invisible)}
    if len(topology.taus) == 2:
        _, px, py, pz = p[:, topology.taus].sum(axis=1).T
        rows[-1] = np.array([np.sqrt(mass_squared(p, topology.taus)), np.hypot(px, py), pz])
    for n, row in rows.items():
        for k, values in enumerate(row):
            moments[:, 0, n, k] += groups.total(event, weight * values, len(moments))
            moments[:, 1, n, k] += groups.total(event, weight * values * values, len(moments))


def mean_and_spread(moments: Floats) -> tuple[Floats, Floats]:
    mean, square = moments[:, 0], moments[:, 1]
    return mean, np.sqrt(np.maximum(square - mean**2, 0))
