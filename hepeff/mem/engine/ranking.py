"""Each event's likeliest assignments, by their shares of its integral, and the best fit of each."""

from collections.abc import Collection, Iterator

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.branches import Columns, Fits
from hepeff.mem.engine.free_masses import kind_of
from hepeff.mem.engine.maximise import highest, maximise
from hepeff.mem.engine.roles import Roles
from hepeff.mem.engine.term import Term
from hepeff.mem.engine.weigher import Outcome, Weigher
from hepeff.mem.phasespace.variables import mass_squared
from hepeff.mem.status import MISSING, has_weight

_COORDINATES = ("pt", "eta", "phi", "mass")


class Ranking:
    """The `best` so many assignments under one weigher, whose resonances of these kinds are `free`.

    Rows of the integral that give every role the same object are one assignment. So are those that
    swap two hadronic top quarks, and those of different channels.
    """

    def __init__(self, weigher: Weigher, best: int, free: Collection[str]) -> None:
        self.weigher, self._best, self._free = weigher, best, free
        self._roles = {model: Roles(model.topology) for model in weigher.models}

    def blank(self, events: int) -> Columns:
        """The branches of so many events without a fit, each of shape (events, best)."""
        return {
            name: np.full((events, self._best), MISSING, np.int32 if is_whole else np.float64)
            for name, is_whole in self._names()
        }

    def __call__(self, outcome: Outcome) -> Columns:
        """The branches of all events of the outcome's batch."""
        is_weighed = has_weight(outcome.columns["status"])
        columns = self.blank(len(is_weighed))
        if outcome.integrals is None:
            return columns
        sampler = outcome.integrals.sampler
        same = self._assignments(sampler.terms)
        prob, event = (
            np.bincount(same, outcome.shares * sampler.listed),
            np.empty(same.max() + 1, np.int64),
        )
        event[same] = sampler.event
        chosen = groups.best(
            event, np.where(is_weighed[event] & (prob > 0), prob, -np.inf), self._best
        )
        rank = np.full(len(prob), -1)
        rank[chosen] = groups.ranks(event[chosen])
        columns["prob"][is_weighed] = 0.0
        columns["prob"][event[chosen], rank[chosen]] = prob[chosen]
        rank = rank[same]
        for term, part in zip(sampler.terms, sampler.parts, strict=True):
            (own,) = np.nonzero(rank[part] >= 0)
            for name, values in self._jets(term).items():
                columns[name][term.event[own], rank[part][own]] = values[own]
        for place in range(rank.max() + 1):
            for peaks, _ in highest(maximise(outcome.integrals, rank == place)):
                for name, values in self._momenta(Fits.of(peaks)).items():
                    columns[name][peaks.event, place] = values
        return columns

    def _names(self) -> Iterator[tuple[str, bool]]:
        """Each branch, and whether it holds whole numbers."""
        yield from (("prob", False), ("logw", False), ("lost", True))
        yield from ((f"{kind}_mass", False) for kind in self._free)
        for roles in self._roles.values():
            yield from ((f"{name}_jet", True) for name in roles.jets)
            yield from ((f"{name}_{part}", False) for name in roles.names for part in _COORDINATES)

    def _assignments(self, terms: list[Term]) -> Ints:
        """For each row of all terms, the number of its assignment."""
        names = sorted({name for roles in self._roles.values() for name in roles.measured})
        tables = []
        for term in terms:
            objects = term.jet.copy()
            objects[:, term.model.topology.exact] = term.rows.exact
            legs, lacking = self._roles[term.model].legs(term.measured), np.full((len(term), 1), -2)
            own = (np.take_along_axis(objects, legs[x], 1) if x in legs else lacking for x in names)
            tables.append(np.hstack([term.event[:, None], *own]))
        return np.unique(np.vstack(tables), axis=0, return_inverse=True)[1].ravel()

    def _jets(self, term: Term) -> Columns:
        roles, rows = self._roles[term.model], np.arange(len(term))
        legs = roles.legs(term.measured)
        jet = np.where(term.jet >= 0, term.jet - term.batch.jet_first[term.event, None], -1)
        found = {f"{name}_jet": jet[rows, legs[name][:, 0]] for name in roles.jets}
        return found | {"lost": np.full(len(term), len(term.lost))}

    def _momenta(self, fits: Fits) -> Columns:
        term, found = fits.term, {"logw": fits.value}
        for name, legs in self._roles[term.model].legs(term.measured).items():
            p = fits.p[np.arange(len(term))[:, None], legs]
            _, px, py, pz = p.sum(axis=1).T
            pt = np.hypot(px, py)
            mass = _mass(p) if legs.shape[1] > 1 else term.model.topology.masses[legs[:, 0]]
            values = pt, np.arcsinh(pz / pt), np.arctan2(py, px), mass
            found |= {f"{name}_{part}": x for part, x in zip(_COORDINATES, values, strict=True)}
        for kind in self._free:
            own = (each for each in term.model.topology.named if kind_of(each) == kind)
            found[f"{kind}_mass"] = np.mean([_mass(fits.p[:, each.legs]) for each in own], axis=0)
        return found


def _mass(p: Floats) -> Floats:
    """That of the sum of momenta (rows, legs, 4)."""
    return np.sqrt(np.maximum(mass_squared(p, list(range(p.shape[1]))), 0.0))
