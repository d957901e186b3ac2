"""Weigh a batch of events under one hypothesis."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.batch import Batch
from hepeff.mem.engine.branches import Columns, Fits, blank, branch_names, fill, posterior_branches
from hepeff.mem.engine.integral import Integrals
from hepeff.mem.engine.maximise import Maxima, highest, maximise
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.paper import log_peak_volume, maximise_plainly
from hepeff.mem.engine.sampler import Sampler
from hepeff.mem.engine.term import Term, terms_of
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING, Status, has_weight

# The weighers of a grid or of many variations share one PDF set.
_pdf = lru_cache(maxsize=4)(PDF)


class Outcome(NamedTuple):
    """The branches of all events of a batch, and what they come from.

    `shares` holds each row's share of its event's integral, and `maxima` the local maxima that
    come close to the best. `fits` are those of the likeliest assignments, where these are reported
    instead of the highest.
    """

    columns: Columns
    integrals: Integrals | None = None
    shares: Floats = np.empty(0)
    maxima: tuple[Maxima, ...] = ()
    fits: tuple[Maxima, ...] = ()


class Weigher:
    """One hypothesis under fixed settings."""

    def __init__(
        self, hypothesis: Hypothesis, settings: Settings, model: type[Model] = Model
    ) -> None:
        self.settings = settings
        self.models = [model(p, settings, _pdf(settings.pdf)) for p in hypothesis.processes]
        topologies = [each.topology for each in self.models]
        self.columns = list(dict.fromkeys(branch_names(topologies, settings)))
        # Whether every leg is measured exactly, which leaves nothing to integrate.
        self.is_direct = not any(each.scaled or each.invisible for each in topologies)

    def __call__(self, batch: Batch, events: Ints, *, keeps_points: bool = False) -> Outcome:
        """Weigh these events of the batch. With `keeps_points`, the integrals can be reweighted.

        A weight of zero is an ordinary outcome at a point: have NumPy's warnings off.
        """
        outcome = Outcome(blank(self.columns, len(batch)))
        status, is_broken = outcome.columns["status"], batch.is_broken.copy()
        status[events] = Status.NOT_A_NUMBER
        events = events[~is_broken[events]]
        terms, status[events] = terms_of(self.models, batch, events)
        if not terms:
            return outcome
        if self.settings.optimizer:
            self._search(terms, outcome.columns)
        if (precision := self.settings.target_precision) is not None:
            most_picks = TUNING.varying.picks if keeps_points else TUNING.maximising.picks
            cost = max(model.exact_cost for model in self.models)
            stamina = max(model.stamina for model in self.models)
            integrals = Integrals(Sampler(terms, batch.seed), precision, cost, most_picks, stamina)
            integrals.run(precision)
            outcome = self._read(integrals, outcome.columns)
            is_broken |= integrals.sampler.is_broken
        self._judge(outcome.columns, is_broken)
        return outcome

    def _search(self, terms: list[Term], columns: Columns) -> None:
        """The paper's maximum, and Laplace's estimate of the integral."""
        # A maximum over a lost jet has other dimensions than one without: they never compete.
        complete = np.concatenate([[-1], *(term.event for term in terms if not term.lost)])
        for term in (each for each in terms if each.channel == 0):
            if term.lost:
                term = term.take(np.flatnonzero(~np.isin(term.event, complete)))
            if len(term):
                fits = maximise_plainly(term)
                best = columns["logw"][fits.term.event]
                fits = fits.take(np.flatnonzero(np.isnan(fits.value) | (fits.value > best)))
                if len(fits.term):
                    logp = fits.value + log_peak_volume(fits)
                    fill(columns, fits.term.event, fits.branches() | {"logp": logp})

    def _read(self, integrals: Integrals, columns: Columns) -> Outcome:
        """Fill in the integrals' results, and the best fits that start from their points."""
        sampler, integrating = integrals.sampler, self.settings.method == "integrate"
        (events,) = np.nonzero(integrals.error < np.inf)
        columns["logp"][:] = MISSING
        found = {"logp": integrals.log_value, "logp_err": integrals.error}
        shares, maxima, fits = sampler.shares(), [], []
        if self.settings.fit and not self.settings.optimizer:
            is_complete = np.concatenate([[not t.lost] * len(t) for t in sampler.terms])
            pooled = sampler.pooled(shares)
            most = groups.largest(sampler.event, pooled, sampler.events)
            is_likeliest = pooled == most[sampler.event]
            lacks_fit = integrals.error < np.inf
            # A maximum over a lost jet has other dimensions than one without: they never compete.
            for allowed in [is_likeliest] * integrating + [is_complete, ~is_complete]:
                if (allowed := allowed & lacks_fit[sampler.event]).any():
                    maxima += maximise(integrals, allowed)
                    for each in maxima:
                        lacks_fit[each.peaks.event] = False
            if not integrating:
                fits = _likeliest_fits(integrals, maxima, pooled, is_complete)
            for peaks, row in [*highest(maxima), *highest(fits)]:
                fit = Fits.of(peaks).branches() | {"assignment_prob": pooled[row]}
                if not integrating:
                    fit["logw"] = np.fmax(peaks.value, columns["logw"][peaks.event])
                fill(columns, peaks.event, fit)
            events = events[~lacks_fit[events]]
        found |= posterior_branches(*integrals.neutrinos, of_neutrinos=integrating)
        fill(columns, events, {name: values[events] for name, values in found.items()})
        if self.settings.optimizer:
            return Outcome(columns)
        return Outcome(columns, integrals, shares, (*maxima, *fits), tuple(fits))

    def _judge(self, columns: Columns, is_broken: Flags) -> None:
        """Set the statuses, and blank the events that have no weight."""
        status, logp = columns["status"], columns["logp"]
        is_open = status == Status.GOOD
        is_short = columns["logp_err"] > (self.settings.target_precision or np.inf)
        status[is_open & is_short] = Status.IMPRECISE
        status[is_open & ~np.isfinite(list(columns.values())).all(axis=0)] = Status.NOT_A_NUMBER
        status[is_open & (np.minimum(logp, columns.get("logw", logp)) <= MISSING)] = (
            Status.NO_SOLUTION
        )
        status[is_open & is_broken] = Status.NOT_A_NUMBER
        (failed,) = np.nonzero(~has_weight(status))
        fill(columns, failed, blank([name for name in columns if name != "status"], len(failed)))


def _likeliest_fits(
    integrals: Integrals, maxima: list[Maxima], probability: Floats, is_complete: Flags
) -> list[Maxima]:
    """The maximum of each event's likeliest assignment, which has all jets if it can.

    With a fitted detector model, that is right more often than the assignment with the highest of
    the `maxima`. Other events get none here.
    """
    sampler = integrals.sampler
    event, batch = sampler.event, sampler.terms[0].batch
    has_complete = groups.total(event, is_complete * probability, sampler.events) > 0
    odds = probability * (batch.is_fitted[event] & (is_complete | ~has_complete[event]))
    is_likeliest = (odds > 0) & (odds == groups.largest(event, odds, sampler.events)[event])
    own = ((each, np.flatnonzero(is_likeliest[each.row])) for each in maxima)
    known = [each.take(rows) for each, rows in own if len(rows)]
    for each in known:
        is_likeliest &= ~np.isin(event, each.peaks.event)
    return highest(known + maximise(integrals, is_likeliest))
