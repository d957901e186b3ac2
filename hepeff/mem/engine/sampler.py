"""Rounds of adaptive importance sampling in two phases (double sampling: Neyman, 1938).

The first phase weighs many points with the surrogate g, which gives G = ∫ g W. The second resamples
a few of them by that weight, and takes the mean of F / (g W) there, with F the exact integrand.
The product of the two is an unbiased estimate of ∫ F.
"""

from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine import groups
from hepeff.mem.engine.adaptation import adapt
from hepeff.mem.engine.mixture import Allotment, Mixtures
from hepeff.mem.engine.streams import Keys, Use, children, uniform
from hepeff.mem.engine.survey import Kept, Survey, survey
from hepeff.mem.engine.term import Chart, Term
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import Shape, mass_squared


class Picks(NamedTuple):
    """The points of one term that have met the exact amplitude.

    `p` has the shape (points, legs, 4), `variant` says how the amplitude took the legs, and
    the weights of an event sum to its integral.
    """

    row: Ints
    p: Floats
    variant: Ints
    log_cheap: Floats
    log_weight: Floats

    def take(self, points: Ints | Flags) -> "Picks":
        return Picks._make(column[points] for column in self)


class Round(NamedTuple):
    """For each event: ln of the integral, the relative variances of the two phases, the share of
    the heaviest point, and the weighted mean of `_remoteness`. The picks are by term."""

    log_value: Floats
    cheap_variance: Floats
    exact_variance: Floats
    spike: Floats
    remoteness: Floats
    picks: dict[int, Picks]


class Sampler:
    """What has been learnt about the integrands of a batch, in arrays over all terms' rows.

    Attributes
    ----------
    event, key
        Each row's event, and the key of its random numbers.
    parts
        The rows of each term.
    attention, breadth
        Each row's share of its event's first points; and each event's effective number of rows.
    listed
        As in `Assignments`.
    is_broken
        For each event, whether its integrand has been NaN.
    """

    def __init__(self, terms: list[Term], seed: Keys) -> None:
        self.terms, self.events, self._seed = terms, len(seed), seed
        self.charts = [Chart(term, term.model.mapping(term.lost, term.channel)) for term in terms]
        self._mixtures = [_first_mixtures(chart) for chart in self.charts]
        stops = np.cumsum([len(term) for term in terms]).tolist()
        self.parts = [slice(stop - len(t), stop) for t, stop in zip(terms, stops, strict=True)]
        self.event = event = np.concatenate([term.event for term in terms])
        order, number = np.argsort(event, kind="stable"), np.empty_like(event)
        number[order] = groups.ranks(event[order])
        self.key = children(seed[event], number)
        # Before anything is known, rows get points as the square roots of their guesses.
        odds = np.concatenate([term.rows.log_guess for term in terms])
        attention = np.exp((odds - groups.largest(event, odds, self.events)[event]) / 2)
        self.breadth = groups.total(event, attention, self.events)
        self.attention = attention / self.breadth[event]
        self.listed = np.concatenate([term.rows.listed for term in terms])
        self.is_broken = np.zeros(self.events, dtype=bool)
        self._rounds = np.zeros(self.events, np.int64)
        # For each row: ln of the cheap integral, with the packs that it rests on; and the sum of
        # the exact integrand over the cheap one, with its number of points.
        self._log_volume = np.full(len(event), -np.inf)
        self._packs, self._ratio_sum, self._picks = np.zeros((3, len(event)))

    def shares(self) -> Floats:
        """Each row's share of its event's integral."""
        rows = np.arange(len(self.event))
        return self._shares(rows, self._log_volume + self.log_ratio(rows))

    def pooled(self, shares: Floats) -> Floats:
        """For each row, the probability of its assignment: its own shares in all channels."""
        home = np.arange(len(shares))
        for term, part in zip(self.terms, self.parts, strict=True):
            if term.channel == 0:
                main, first = term, part.start
            else:
                home[part] = first + np.flatnonzero(main.open_channels[:, term.channel])
        return groups.total(home, shares * self.listed, len(shares))[home]

    def log_ratio(self, rows: Ints) -> Floats:
        """ln of the exact integrand over the cheap one, in all rows of some events.

        A row with few exact points leans on the mean of its event.
        """
        event, sums, picks = self.event[rows], self._ratio_sum[rows], self._picks[rows]
        mean = groups.total(event, sums, self.events) / groups.total(event, picks, self.events)
        mean, trust = np.where(mean > 0, mean, 1.0), TUNING.sampling.picks_for_ratio
        return np.log((sums + trust * mean[event]) / (picks + trust))

    def run(self, points: Floats, exact: Ints, is_searching: Flags) -> Round:
        """Sample about so many cheap and exact points in each event, and learn from them."""
        (rows,) = np.nonzero(points[self.event])
        log_ratio = np.zeros(len(self.event))
        log_ratio[rows] = self.log_ratio(rows)
        allotment = self._allotment(rows, log_ratio[rows], points, is_searching)
        wanted = np.minimum(
            TUNING.sampling.kept_share * points, TUNING.sampling.kept_to_adapt * self.breadth
        )
        kept_share = np.maximum(wanted, TUNING.sampling.kept_per_pick * exact) / points
        surveys = {}
        for n, part in enumerate(self.parts):
            if allotment.packs[part].any():
                own = Allotment._make(column[part] for column in allotment)
                share = kept_share[self.event[part]]
                surveys[n] = own, survey(self.charts[n], self._mixtures[n], own, share)
        log_sum, variance = np.full(len(self.event), -np.inf), np.zeros(len(self.event))
        for n, (_, found) in surveys.items():
            log_sum[self.parts[n]][found.row] = found.log_sum
            variance[self.parts[n]][found.row] = found.variance
        event = self.event[rows]
        log_total = groups.log_total(event, (log_sum + log_ratio)[rows], self.events)
        share = self._shares(rows, (log_sum + log_ratio)[rows])
        cheap_variance = groups.total(event, share**2 * variance[rows], self.events)
        novelty = self._remember(rows, log_sum, allotment.expected)
        log_known = groups.log_total(event, (self._log_volume + log_ratio)[rows], self.events)
        log_outlier = log_known + np.log(TUNING.adaptation.outlier / points)
        spike, remoteness = np.zeros((2, self.events))
        key = children(self._seed, -1 - self._rounds)
        second = _SecondPhase(exact, log_total, uniform(key, Use.PICKS), key)
        for n, (own, found) in surveys.items():
            part, kept = self.parts[n], found.kept
            owner, own_ratio = self.event[part][kept.row], log_ratio[part][kept.row]
            log_own = kept.log_own + own_ratio
            np.fmax.at(spike, owner, np.exp(log_own - log_total[owner]))
            if is_searching.any():
                own_share = np.exp(kept.log_weight + own_ratio - log_total[owner])
                each = _remoteness(self.terms[n].model.topology, kept)
                remoteness += groups.total(owner, own_share * each, self.events)
            excess = np.exp(log_own - log_outlier[owner])
            weight = np.exp(kept.log_weight - log_sum[part][kept.row])
            births = len(np.unique(kept.row[excess > 1]))
            self._mixtures[n] = mixtures = self._mixtures[n].with_room(births)
            adapt(mixtures, own, kept.row, kept.t, weight, excess, novelty[part], TUNING.adaptation)
            if exact[owner].any():
                row, ratio = second.add(n, self.terms[n], found, own_ratio)
                self._ratio_sum[part] += groups.total(row, ratio, len(self.terms[n]))
                self._picks[part] += np.bincount(row, minlength=len(self.terms[n]))
        self._rounds += points > 0
        self.is_broken |= np.isnan(second.mean)
        mean = np.where(exact > 0, second.mean, 1.0)
        # The picks may all agree and still have missed a row whose share is about that of one.
        exact_variance = second.variance / mean**2 + np.where(exact > 0, 0.25 / exact**2, 0.0)
        cheap_variance = np.where(log_total > -np.inf, cheap_variance, np.inf)
        variances = cheap_variance, exact_variance
        return Round(log_total + np.log(mean), *variances, spike, remoteness, second.picks)

    def _shares(self, rows: Ints, logs: Floats) -> Floats:
        event = self.event[rows]
        return np.exp(logs - np.fmax(groups.log_total(event, logs, self.events), -1e300)[event])

    def _allotment(
        self, rows: Ints, log_ratio: Floats, points: Floats, is_searching: Flags
    ) -> Allotment:
        """Share out each event's points among its rows: mostly by a power of their integrals."""
        event = self.event[rows]
        search, final = TUNING.sampling.searching, TUNING.sampling.integrating
        focus, blind, defence = (
            np.where(is_searching, one, two)[event] for one, two in zip(search, final, strict=True)
        )
        known = self._shares(rows, focus * (self._log_volume[rows] + log_ratio))
        share = groups.shares(
            event, (1 - blind) * known + blind * self.attention[rows], self.events
        )
        expected = share * points[event] / LANES
        expected = np.where(expected < 1, expected, expected.round())
        key = children(self.key[rows], self._rounds[event])
        packs = (expected + uniform(key, Use.PACKS)).astype(np.int64)
        allotment = Allotment(
            *(np.zeros(len(self.event), x.dtype) for x in (packs, share, share, key))
        )
        for column, values in zip(allotment, (packs, expected, defence, key), strict=True):
            column[rows] = values
        return allotment

    def _remember(self, rows: Ints, log_sum: Floats, expected: Floats) -> Floats:
        """Update the rows' cheap integrals, and return the share of this round in them."""
        self._packs[rows] = TUNING.sampling.memory * self._packs[rows] + expected[rows]
        latest = expected[rows] / self._packs[rows]
        new, novelty = log_sum[rows] + np.log(latest), np.zeros(len(self.event))
        self._log_volume[rows] = np.logaddexp(self._log_volume[rows] + np.log1p(-latest), new)
        novelty[rows] = np.exp(new - self._log_volume[rows])
        return novelty


class _SecondPhase:
    """The exact points of one round, term by term.

    For each event, `mean` is the factor that they put on `log_total`, and `variance` its variance.
    """

    def __init__(self, exact: Ints, log_total: Floats, position: Floats, key: Keys) -> None:
        self._exact, self._log_total, self._position, self._key = exact, log_total, position, key
        self.mean, self.variance = np.zeros((2, len(exact)))
        self.picks: dict[int, Picks] = {}

    def add(self, index: int, term: Term, found: Survey, log_ratio: Floats) -> tuple[Ints, Floats]:
        """Resample a term's kept points, whose rows are expected to have this `log_ratio`.

        Return the picks' rows, and the exact integrand over the cheap one at each.
        """
        kept, events = found.kept, len(self._exact)
        event, variants = term.event[kept.row], len(term.model.topology.variants)
        share = np.exp(kept.log_weight + log_ratio - self._log_total[event])
        times = groups.systematic(event, share * self._exact[event], self._position)
        point = np.arange(len(times)).repeat(times)
        row, event, p = kept.row[point], event[point], kept.p[point]
        key = children(self._key[event], groups.ranks(event))
        variant = (uniform(key, Use.VARIANT) * variants).astype(np.int64)
        log_density = term.log_density(
            p[..., None], np.arange(len(p)), row, variant, is_sampled=True
        )
        log_cheap = kept.log_cheap[point]
        ratio = variants * np.exp(log_density + kept.log_response[point] - log_cheap)
        value = ratio * np.exp(-log_ratio[point]) / self._exact[event]
        self.mean += groups.total(event, value, events)
        # The picks are systematic, so neighbours differ by what the stratification leaves.
        steps = np.diff(value) ** 2 / 2 * (event[1:] == event[:-1])
        self.variance += groups.total(event[1:], np.nan_to_num(steps), events)
        log_weight = np.log(value) + self._log_total[event]
        self.picks[index] = Picks(row, p, variant, log_cheap, log_weight)
        return row, ratio


def _remoteness(topology: Topology, kept: Kept) -> Floats:
    """How badly each point fits, as a χ² minus its mean in an event that fits well.

    It has the coordinates and the Breit-Wigners, but for those that a light mother keeps off
    their poles in every event.
    """
    excess = np.einsum("nk,nk->n", kept.t, kept.t) - kept.t.shape[1]
    for each in topology.resonances:
        if topology.room(each) >= each.mass:
            z = (mass_squared(kept.p, each.legs) - each.mass**2) / (each.mass * each.width)
            excess += np.log((1 + z * z) / 4)
    return np.asarray(excess)


def _first_mixtures(chart: Chart) -> Mixtures:
    shapes = chart.mapping.shapes[chart.mapping.shapes < Shape.POLE]
    widths = np.where(shapes >= Shape.RESONANCE, 1.0, TUNING.sampling.spread)
    return Mixtures.defensive(len(chart.term), widths)
