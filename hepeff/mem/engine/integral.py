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

    The first rounds are a search, in which the proposal finds the peaks. They are left out, since
    their errors cannot be trusted. The others count by their numbers of points: weighting them by
    their own errors would favour those that missed a peak.

    A point so heavy that it would take far longer to outweigh than to begin again has shown a peak
    that the search had missed. That now has a component, and the sum begins again.

    Parameters
    ----------
    precision
        The relative error that is aimed at.
    cost
        That of an exact point, in cheap points.
    most_picks
        An event keeps the exact points of its rounds until it has so many.
    stamina
        A factor on the number of points at which an integral gives up.

    Attributes
    ----------
    picks_error
        For each event, the error of the integral over the points that it has kept.
    """

    def __init__(
        self, sampler: Sampler, precision: float, cost: float, most_picks: int, stamina: float = 1.0
    ) -> None:
        self.sampler, self.precision = sampler, precision
        self._cost, self._most_picks, self._stamina = cost, most_picks, stamina
        events, tuning = sampler.events, TUNING.rounds
        # The points of the shortest search, and those spent so far.
        self._search = np.maximum(tuning.search, tuning.search_per_row * sampler.breadth)
        self._spent = np.zeros(events)
        self._is_searching, self._is_open = np.ones(events, dtype=bool), sampler.breadth > 0
        # What the next round is expected to need: the relative variance of one point, and the
        # number of exact points for each cheap one.
        self._variance = np.full(events, np.nan)
        self._exact_share = np.full(events, tuning.exact_share)
        # Over the rounds that count: their points and exact points; and in units of exp(log_unit),
        # the sums of points × value, of the two phases' variances, and of the neutrinos' moments.
        self._points, self._exact, self._total, self._first, self._second = np.zeros((5, events))
        self._log_unit = np.full(events, -1e300)
        neutrinos = max(len(term.model.topology.invisible) for term in sampler.terms)
        self._moments = np.zeros((events, 2, neutrinos + 1, 3))
        # For each term and round: its picks, and how many their events had before.
        self._picks: list[list[tuple[Picks, Floats]]] = [[] for _ in sampler.terms]
        self.picks_error = np.full(events, np.inf)

    @property
    def points(self) -> Floats:
        """The number of points that each event's sum holds."""
        return self._points

    @property
    def log_value(self) -> Floats:
        """NaN or -inf where an event has no integral."""
        return np.log(self._total / self._points) + self._log_unit

    @property
    def error(self) -> Floats:
        """That of the logarithm."""
        # A sum that has missed the heavy points understates its variance, most so if short.
        predicted = self._variance / self._points * (1 + TUNING.rounds.short / self._points)
        variance = np.fmax((self._first + self._second) / self._total**2, predicted)
        return np.where(self._total > 0, np.sqrt(variance), np.inf)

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

    def run(
        self, precision: float, wanted: Flags | bool = True, more: Floats | None = None
    ) -> None:
        """Add rounds until each of these events has this error, or has spent its points.

        `more` limits them to about so many further ones.
        """
        tuning = TUNING.rounds
        longest_search = tuning.longest_search * self._search
        budget = self._stamina * tuning.budget / precision**2 + longest_search
        if more is not None:
            budget = np.minimum(budget, self._spent + more)
        while True:
            is_active = wanted & self._is_open & (self._spent < budget) & ~(self.error < precision)
            if not is_active.any():
                return
            counts = is_active & ~self._is_searching
            # Rounds grow geometrically, so that the proposal is refitted often while it changes.
            size = np.maximum(tuning.growth * self._spent, tuning.first * self._search)
            size = np.fmin(size, np.where(counts, tuning.margin * self._lacking(precision), np.inf))
            size = np.minimum(size, budget - self._spent)
            points = is_active * np.clip(size, tuning.shortest, tuning.longest)
            exact = counts * np.maximum(points * self._exact_share, tuning.least_exact).astype(int)
            latest = self.sampler.run(points, exact, self._is_searching)
            self._spent += points
            self._add(latest, points * counts, exact)
            self._predict(latest, points, exact)
            is_spoilt = self._lacking(precision) > tuning.patience * self._variance / precision**2
            self._begin_again(counts & is_spoilt & (self._spent < budget / 2))
            # If the weight lies where few points go, other such places may hold as much. A point
            # reaches one with a chance of about exp(-remoteness / 2).
            needed = self._search * np.exp(np.maximum(tuning.caution * latest.remoteness, 0.0))
            is_over = (latest.cheap_variance < np.inf) & (self._spent >= needed)
            self._is_searching &= ~is_over & (self._spent < longest_search)
            is_empty = (self._total == 0) & (self._points > self._search)
            self._is_open &= ~self.sampler.is_broken & ~is_empty

    def _lacking(self, precision: float) -> Floats:
        """The number n of further points, each of variance v, after N that have the error ε.

        It solves (N² ε² + n v) / (N + n)² = precision².
        """
        excess = self._points**2 * np.where(self._total > 0, (self.error / precision) ** 2 - 1, 0.0)
        half = self._variance / precision**2 / 2 - self._points
        return half + np.sqrt(half**2 + np.maximum(excess, 0.0))

    def _add(self, latest: Round, points: Floats, exact: Ints) -> None:
        """Add a round, in which each event has so many points that count."""
        counts = (points > 0) & (latest.log_value > -np.inf)
        log_unit = np.where(counts, np.fmax(self._log_unit, latest.log_value), self._log_unit)
        rescale, self._log_unit = np.exp(self._log_unit - log_unit), log_unit
        value = np.where(counts, points * np.exp(latest.log_value - log_unit), 0.0)
        # The exact integrand's scatter about the cheap one also widens the first phase's weights.
        first = latest.cheap_variance * (1 + exact * latest.exact_variance)
        first, second = np.where(counts, value**2 * [first, latest.exact_variance], 0.0)
        self._first, self._second = rescale**2 * [self._first, self._second] + [first, second]
        self._total = rescale * self._total + value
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
        self._points, self._exact = self._points + points, self._exact + exact
        self.picks_error = np.where(keeps, self.error, self.picks_error)

    def _predict(self, latest: Round, points: Floats, exact: Ints) -> None:
        """Estimate the next round's variance, and how to share it between the two phases."""
        # The heaviest point now has a component, but a round of one point says no more than that.
        cheap = np.maximum(latest.cheap_variance - latest.spike**2, latest.cheap_variance / 4)
        found = points * (cheap + np.where(exact > 0, latest.exact_variance, 0.0))
        # A geometric mean with the earlier rounds', in which a long round counts for more.
        mixed = self._variance * (found / self._variance) ** np.sqrt(points / self._spent)
        is_known = (found > 0) & (found < np.inf)
        self._variance = np.where(is_known, np.where(mixed > 0, mixed, found), self._variance)
        # Neyman's allocation: each phase gets points as the root of its variance over its cost.
        spreads = self._second * self._exact / (self._first * self._points)
        best = np.clip(np.sqrt(np.nan_to_num(spreads) / self._cost), 1 / 256, 1 / 2)
        self._exact_share = np.where((exact > 0) & (self._total > 0), best, self._exact_share)

    def _begin_again(self, which: Flags) -> None:
        if not which.any():
            return
        for sums in (self._points, self._exact, self._total, self._first, self._second):
            sums[which] = 0.0
        self._moments[which], self._log_unit[which] = 0.0, -1e300
        for term, rounds in zip(self.sampler.terms, self._picks, strict=True):
            for picks, before in rounds:
                before[which[term.event[picks.row]]] = np.inf


def add_moments(moments: Floats, term: Term, event: Ints, p: Floats, weight: Floats) -> None:
    """Add to the weighted sums of the neutrinos' (px, py, pz), and of their squares.

    `moments` has the shape (events, 2, neutrinos + 1, 3). The last row is for the mass, pT and pz
    of a pair of taus. The others are filled only for the method `integrate`, which reports them.
    """
    topology = term.model.topology
    neutrinos = topology.invisible if term.model.settings.method == "integrate" else []
    rows = {n: p[:, leg, 1:].T for n, leg in enumerate(neutrinos)}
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
