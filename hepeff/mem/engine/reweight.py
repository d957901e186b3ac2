"""Integrals of nearby integrands from the points of one: correlated sampling.

A variation of the jets' energies, the missing momentum, the detector's response, the PDFs, the
scale or a coupling leaves every parton-level point valid, and only changes the integrand there from
f to f'. With the points' weights w,

    p' / p = Σ w (f' / f) / Σ w.

The noise of that ratio vanishes with the variation, where that of two separate integrals would not.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine.assignments import candidate_jets
from hepeff.mem.engine.integrand import Term
from hepeff.mem.engine.integrate import Integral, Picks, mean_and_spread, neutrino_moments
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.observation import Observation, Versions
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.phasespace.hidden import NARROW_WIDTH

# The points are sampled to at least this error. A jet-energy variation of 1.5% changes their
# weights by about a fifth, which then leaves a noise of 0.01 in the shift.
SAMPLE_PRECISION = 0.045
# The largest mean square of the factors, over their squared mean: one plus the χ² divergence.
# Beyond it, the varied integrand may have much of its weight where no point lies.
MOST_DIVERGENCE = 3.0


class Case(NamedTuple):
    """What one integral is of: a hypothesis under its settings, and an event as measured."""

    weigher: Weigher
    event: Observation


class Match(NamedTuple):
    """Cases of one weigher that a sample can stand for; `positions` is that of `Term.varied`."""

    models: dict[Model, Model]
    versions: Versions
    positions: Ints

    def term(self, term: Term, version: Ints, assignment: Ints) -> Term:
        model = self.models[term.model]
        return term.varied(model, self.versions, self.positions, version, assignment)


class _Part:
    """One term's points, in packs that each hold one assignment."""

    def __init__(self, term: Term, picks: list[Picks]) -> None:
        self.term = term
        p, assignment, variant, log_weight = map(np.concatenate, zip(*picks, strict=True))
        order = np.flatnonzero(log_weight > -np.inf)
        order = order[np.argsort(assignment[order], kind="stable")]
        self.p, self.variant, self.log_weight = p[order], variant[order], log_weight[order]
        self.assignments, first, counts = np.unique(
            assignment[order], return_index=True, return_counts=True
        )
        packs, each = -(-counts // LANES), np.arange(len(counts))
        self._of_pack, self.of_point = each.repeat(packs), each.repeat(counts)
        gaps = LANES * (np.cumsum(packs) - packs) - first
        self._rows = np.arange(len(order)) + gaps[self.of_point]
        # A lane that is left over repeats the point before it.
        source = np.searchsorted(self._rows, np.arange(LANES * packs.sum()), "right") - 1
        self._packs = self.p[source.reshape(-1, LANES)].transpose(0, 2, 3, 1).copy()
        self._points = term.at_momenta(self._packs, self.assignments[self._of_pack])

    @cached_property
    def _log_exact(self) -> Floats:
        return self.term.log_exact(self._points, self._rows, self.variant)

    def log_factors(self, match: Match) -> Floats:
        """ln(f' / f), of shape (versions, points)."""
        count, assignments = len(match.positions), len(self.assignments)
        each = np.arange(count)[:, None]
        term = match.term(self.term, each.repeat(assignments), np.tile(self.assignments, count))
        p = np.tile(self._packs, (count, 1, 1, 1))
        assignment = (self._of_pack + assignments * each).ravel()
        rows = (self._rows + LANES * len(self._packs) * each).ravel()
        recoil = term.spare - np.tile(self.term.spare[self.assignments], (count, 1))
        is_moved = bool(np.abs(recoil).max() > 1e-9)
        jacobian = _take_up(term, p, recoil[assignment]) if is_moved else 1.0
        points, own = term.at_momenta(p, assignment), self._points
        if is_moved or term.model.physics != self.term.model.physics:
            new, old = term.log_exact(points, rows, np.tile(self.variant, count)), self._log_exact
        else:
            new, old = points.log_response.take(rows), own.log_response.take(self._rows)
        new = np.where(points.measure.take(rows) > 0, new, -np.inf)
        new += np.log((points.measure * jacobian).take(rows))
        return new.reshape(count, -1) - (old + np.log(own.measure.take(self._rows)))


def _take_up(term: Term, p: Floats, recoil: Floats) -> Floats:
    """Let the last neutrino balance a change in the spare jets, and return what d³p/2E gains.

    It is NaN if that would take a narrow resonance off its pole.
    """
    topology = term.model.topology
    leg = topology.invisible[-1]
    before = p[:, leg, 0].copy()
    p[:, leg, 1:3] -= recoil[:, :, None]
    p[:, leg, 0] = np.linalg.norm(p[:, leg, 1:], axis=1)
    is_free = all(r.width >= NARROW_WIDTH for r in topology.resonances if leg in r.legs)
    return before / p[:, leg, 0] * (1.0 if is_free else np.nan)


class Sample:
    """The exact points of one integral, whose `weight` sums to 1.

    They are drawn on first use, so that a sample costs nothing if it matches no other case.
    """

    def __init__(self, case: Case, integral: Integral) -> None:
        self.case, self.integral = case, integral

    @cached_property
    def _parts(self) -> list[_Part]:
        self.integral.run(SAMPLE_PRECISION)
        found = zip(self.integral.survey.terms, self.integral.picks, strict=True)
        return [
            _Part(term, picks)
            for term, picks in found
            if any(each.log_weight.max() > -np.inf for each in picks)
        ]

    @cached_property
    def weight(self) -> Floats:
        log_weight = np.concatenate([part.log_weight for part in self._parts])
        weight = np.exp(log_weight - log_weight.max())
        return weight / weight.sum()

    def match(self, weigher: Weigher, events: list[Observation]) -> tuple[list[int], Match | None]:
        """Which of these events have, under that weigher, this one's assignments and phase space.

        That fails where a lepton, or a jet that takes part in the assignments, has crossed a cut.
        """
        models = dict(zip(self.case.weigher.models, weigher.models, strict=True))
        if any(own.space != other.space for own, other in models.items()):
            return [], None
        # Whether a jet takes part depends on the number of legs and of their swaps alone.
        kinds = {(len(m.topology.jets), len(m.topology.variants)): m.topology for m in models}
        own = {each: candidate_jets(each, self.case.event) for each in kinds.values()}
        found = {}
        for n, event in enumerate(events):
            positions = self.case.event.positions_in(event)
            if positions is not None and all(
                sorted(positions[jets].tolist()) == sorted(candidate_jets(each, event).tolist())
                for each, jets in own.items()
            ):
                found[n] = np.append(positions, -1)
        if not found:
            return [], None
        versions = Versions([events[n] for n in found])
        return list(found), Match(models, versions, np.array(list(found.values())))

    def log_factors(self, match: Match) -> Floats:
        """ln(f' / f), of shape (versions, points)."""
        return np.hstack([part.log_factors(match) for part in self._parts])

    def variance(self, factors: Floats) -> Floats:
        """That of the weighted mean of each row of `factors`, of shape (rows, points).

        One heavy cheap point may have been picked many times, so the points are worth no more
        than the integral's own error says.
        """
        deviation = self.weight * (factors - (factors @ self.weight)[:, None])
        inflation = max(self.integral.picks_error**2 / (self.weight @ self.weight), 1.0)
        return (deviation**2).sum(axis=1) * inflation

    def shares(self, nominal: tuple[Floats, ...], factors: Floats) -> list[Floats]:
        """Each assignment's share of the integral, given factors of mean 1 on the points."""
        shares, terms = [each.copy() for each in nominal], self.integral.survey.terms
        for part, before, after in zip(
            self._parts, self._split(self.weight), self._split(self.weight * factors), strict=True
        ):
            change = np.bincount(part.of_point, after) / np.bincount(part.of_point, before)
            shares[terms.index(part.term)][part.assignments] *= np.nan_to_num(change, nan=1.0)
        total = math.fsum(each.sum() for each in shares)
        return [each / total for each in shares]

    def neutrinos(self, factors: Floats) -> tuple[Floats, Floats]:
        """Their mean and spread, given factors of mean 1 on the points."""
        weighted = zip(self._parts, self._split(self.weight * factors), strict=True)
        moments = [neutrino_moments(part.term, part.p, weight) for part, weight in weighted]
        return mean_and_spread(np.sum(moments, axis=0))

    def _split(self, values: Floats) -> list[Floats]:
        return np.split(values, np.cumsum([len(part.p) for part in self._parts[:-1]], dtype=int))


def by_weigher(cases: dict[int, Case]) -> dict[Weigher, list[int]]:
    """The keys of the cases, in the groups that can be reweighted to at once."""
    groups: dict[Weigher, list[int]] = {}
    for key, case in cases.items():
        groups.setdefault(case.weigher, []).append(key)
    return groups
