"""Integrals of nearby integrands from the points of one: correlated sampling.

A variation of the jets' energies, the missing momentum, the detector's response, the PDFs, the
scale or a coupling leaves every parton-level point valid, and only changes the integrand there from
f to f'. With the points' weights w,

    p' / p = Σ w (f' / f) / Σ w.

The noise of that ratio vanishes with the variation, where that of two separate integrals would not.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine import groups
from hepeff.mem.engine.assignments import candidate_jets
from hepeff.mem.engine.batch import Batch
from hepeff.mem.engine.integral import Integrals, add_moments, mean_and_spread
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.response import log_response
from hepeff.mem.engine.sampler import Picks
from hepeff.mem.engine.term import Term
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.phasespace.hidden import NARROW_WIDTH

# Two jets whose unit vectors agree this well are one jet, also after single precision.
_SAME_DIRECTION = 1e-6


class Match(NamedTuple):
    """Which cases of another weigher the integrals of a batch can stand for.

    Attributes
    ----------
    models
        The other weigher's model for each of the integrals' own.
    target
        Of shape (versions, events): for each integrated event, its variation in the batch, or -1.
    ranks
        For each model, of shape (versions, events, candidates + 1): where each of an event's
        candidate jets stands among those of the variation. The last entry is -1.
    """

    models: dict[Model, Model]
    target: Ints
    ranks: dict[Model, Ints]

    def term(self, term: Term, version: Ints, row: Ints) -> Term:
        """Each of these rows in a version of its event."""
        rows = term.rows.take(row)
        rank = self.ranks[term.model][version[:, None], rows.event[:, None], rows.rank]
        moved = rows._replace(event=self.target[version, rows.event], rank=rank)
        return Term(self.models[term.model], term.batch, term.lost, moved, term.channel)


def match(batch: Batch, own: Weigher, other: Weigher, target: Ints) -> Match:
    """Keep those targets that have their event's assignments and phase space.

    That fails where a lepton or a tag has changed, or where a jet that takes part in the
    assignments has crossed a cut.
    """
    models, ranks = dict(zip(own.models, other.models, strict=True)), {}
    version, event = np.nonzero(target >= 0)
    varied = target[version, event]
    fits = (batch.exact[event] == batch.exact[varied]).all(axis=(1, 2)) & ~batch.is_broken[varied]
    fits &= (batch.pdg[event] == batch.pdg[varied]).all(axis=1)
    fits &= batch.has_tags[event] == batch.has_tags[varied]
    fits &= batch.is_fitted[event] == batch.is_fitted[varied]
    fits &= all(mine.space == theirs.space for mine, theirs in models.items())
    directions = batch.jets[:, 1:] / np.linalg.norm(batch.jets[:, 1:], axis=1, keepdims=True)
    labels = np.vstack([np.c_[directions, batch.tags], np.full(4, np.nan)])
    for model in models:
        candidates = candidate_jets(model.topology, batch)
        before, after = candidates[event], candidates[varied]
        apart = np.abs(labels[before][:, :, None] - labels[after][:, None, :])
        is_same = (apart < _SAME_DIRECTION).all(axis=3)
        fits &= (is_same.sum(axis=2) == (before >= 0)).all(axis=1)
        fits &= (is_same.sum(axis=1) == (after >= 0)).all(axis=1)
        ranks[model] = np.full((*target.shape, candidates.shape[1]), -1)
        ranks[model][version, event] = np.where(before >= 0, is_same.argmax(axis=2), -1)
    kept = np.full_like(target, -1)
    kept[version[fits], event[fits]] = varied[fits]
    return Match(models, kept, ranks)


class _Part:
    """One term's points, sorted by row, and in packs that each hold one row."""

    def __init__(self, term: Term, picks: Picks, first_row: int) -> None:
        self.term, self.first_row = term, first_row
        self.picks = picks = picks.take(np.argsort(picks.row, kind="stable"))
        self.event = term.event[picks.row]
        self._rows, self._counts = np.unique(picks.row, return_counts=True)
        self._packs = -(-self._counts // LANES)
        self._first, self._first_pack = (np.cumsum(x) - x for x in (self._counts, self._packs))
        # A lane that is left over repeats the point before it.
        lane = LANES * groups.places(self._packs)[:, None] + np.arange(LANES)
        last = (self._counts - 1).repeat(self._packs)[:, None]
        source = self._first.repeat(self._packs)[:, None] + np.minimum(lane, last)
        self._p = np.ascontiguousarray(picks.p[source].transpose(0, 2, 3, 1))
        self._point = LANES * self._first_pack.repeat(self._counts) + groups.places(self._counts)

    @cached_property
    def _log_response(self) -> Floats:
        packs, row = np.arange(len(self._p)), self._rows.repeat(self._packs)
        return log_response(self._p, packs, row, self.term.detector).take(self._point)

    @cached_property
    def _log_whole(self) -> Floats:
        points = self.term.at_momenta(self._p, self._rows.repeat(self._packs))
        log_rest = points.log_response + np.log(points.measure)
        density = self.term.log_density(self._p, self._point, self.picks.row, self.picks.variant)
        return density + log_rest.take(self._point)

    def fill(self, log_factors: Floats, found: Match) -> None:
        """Put ln(f' / f) into an array of shape (versions, points), where there is a target."""
        version, own = np.nonzero(found.target[:, self.term.event[self._rows]] >= 0)
        if not len(own):
            return
        term, packs, counts = (
            found.term(self.term, version, self._rows[own]),
            self._packs[own],
            self._counts[own],
        )
        pack = self._first_pack[own].repeat(packs) + groups.places(packs)
        row, place = np.arange(len(own)).repeat(packs), groups.places(counts)
        source = self._first[own].repeat(counts) + place
        point = LANES * (np.cumsum(packs) - packs).repeat(counts) + place
        new = (
            log_response(self._p, pack, row, term.detector).take(point) - self._log_response[source]
        )
        recoil = term.spare - self.term.spare[self._rows[own]]
        is_moved = np.abs(recoil).max(axis=1) > 1e-9
        needs_all = is_moved | (term.model.physics != self.term.model.physics)
        if needs_all.any():
            p, (which,) = self._p[pack], np.nonzero(needs_all.repeat(counts))
            jacobian = _take_up(term, p, recoil[row], is_moved[row])
            points, variant = term.at_momenta(p, row), self.picks.variant[source[which]]
            log_rest = (points.log_response + np.log(points.measure * jacobian)).take(point[which])
            density = term.log_density(p, point[which], row[point[which] // LANES], variant)
            whole = np.where(log_rest == -np.inf, -np.inf, density + log_rest)
            new[which] = whole - self._log_whole[source[which]]
        log_factors[version.repeat(counts), source] = new


def _take_up(term: Term, p: Floats, recoil: Floats, is_moved: Flags) -> Floats:
    """Let the last neutrino balance a change in the spare jets, and return what d³p/2E gains.

    It is NaN if that would take a narrow resonance off its pole, or change the energy that two
    lepton beams fix.
    """
    topology, jacobian = term.model.topology, np.ones((len(p), LANES))
    if is_moved.any():
        leg = topology.invisible[-1]
        neutrino = p[is_moved, leg]
        neutrino[:, 1:3] -= recoil[is_moved, :, None]
        energy = np.linalg.norm(neutrino[:, 1:], axis=1)
        is_free = all(r.width >= NARROW_WIDTH for r in topology.resonances if leg in r.legs)
        is_free &= not all(term.model.settings.collider.is_lepton)
        jacobian[is_moved] = neutrino[:, 0] / energy if is_free else np.nan
        neutrino[:, 0] = energy
        p[is_moved, leg] = neutrino
    return jacobian


class Sample:
    """The exact points of some events' integrals.

    Attributes
    ----------
    event, row, weight
        Of each point: its event, its place among the rows of all terms, and its weight. The
        weights of an event sum to 1.
    """

    def __init__(self, integrals: Integrals, wanted: Flags) -> None:
        self.integrals, sampler = integrals, integrals.sampler
        self._parts = []
        for index, (term, rows) in enumerate(zip(sampler.terms, sampler.parts, strict=True)):
            picks = integrals.picks(index)
            if picks is not None and (is_wanted := wanted[term.event[picks.row]]).any():
                self._parts.append(_Part(term, picks.take(is_wanted), rows.start))
        none = np.empty(0, np.int64)
        self.event = np.concatenate([none, *(part.event for part in self._parts)])
        self.row = np.concatenate([none, *(x.picks.row + x.first_row for x in self._parts)])
        logs = np.concatenate([np.empty(0), *(part.picks.log_weight for part in self._parts)])
        self.weight = np.exp(logs - groups.log_total(self.event, logs, len(wanted))[self.event])

    def log_factors(self, found: Match) -> Floats:
        """ln(f' / f), of shape (versions, points); -inf where there is no target."""
        log_factors = np.full((len(found.target), len(self.event)), -np.inf)
        for part, own in zip(self._parts, self._split(log_factors), strict=True):
            part.fill(own, found)
        return log_factors

    def mean(self, values: Floats) -> Floats:
        """The weighted means, (versions, events), of values of shape (versions, points)."""
        events = self.integrals.sampler.events
        return np.array([groups.total(self.event, self.weight * x, events) for x in values])

    def variance(self, factors: Floats) -> Floats:
        """That of their `mean`.

        One heavy cheap point may have been picked many times, so the points are worth no more
        than the integral's own error says.
        """
        deviation = factors - self.mean(factors)[:, self.event]
        inflation = np.maximum(self.integrals.picks_error**2 / self.mean(self.weight[None]), 1.0)
        return self.mean(self.weight * deviation**2) * inflation

    def shares(self, nominal: Floats, factors: Floats) -> Floats:
        """Each row's share of its event's integral, given factors of mean 1 on the points."""
        before, after = (
            groups.total(self.row, self.weight * x, len(nominal)) for x in (1, factors)
        )
        sampler, change = self.integrals.sampler, np.where(before > 0, after / before, 1.0)
        return groups.shares(sampler.event, nominal * change, sampler.events)

    def neutrinos(self, factors: Floats) -> tuple[Floats, Floats]:
        """Their mean and spread in each event, given factors of mean 1 on the points."""
        events, neutrinos, _ = self.integrals.neutrinos[0].shape
        moments = np.zeros((events, 2, neutrinos, 3))
        for part, weight in zip(self._parts, self._split(self.weight * factors), strict=True):
            add_moments(moments, part.term, part.event, part.picks.p, weight)
        return mean_and_spread(moments)

    def _split(self, values: Floats) -> list[Floats]:
        stops = np.cumsum([len(part.event) for part in self._parts], dtype=int)
        return np.split(values, stops, axis=-1)[:-1]
