"""Weigh one event under one hypothesis, and name the results."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hepeff._arrays import Floats
from hepeff.mem.engine.explore import explore
from hepeff.mem.engine.integrand import Term, terms_of
from hepeff.mem.engine.integrate import Integral
from hepeff.mem.engine.maximise import Maximum, log_peak_volume, maximise, maximise_plainly
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.observation import Observation
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING, NotANumberError, Status

_AXES = ("px", "py", "pz")

Row = dict[str, float]


class Outcome(NamedTuple):
    """An event's named results, and the integral and the maximum that they come from.

    `shares` holds, for each term, each assignment's share of the integral.
    """

    row: Row
    integral: Integral | None = None
    maximum: Maximum | None = None
    shares: tuple[Floats, ...] = ()


class Weigher:
    """One hypothesis under fixed settings. Its results are rows of named numbers."""

    def __init__(self, hypothesis: Hypothesis, settings: Settings) -> None:
        self.settings = settings
        pdf = PDF(settings.pdf)
        self.models = [Model(p, settings, pdf) for p in hypothesis.processes]
        self.columns = list(dict.fromkeys(self._columns()))
        # Whether every leg is measured exactly, which leaves nothing to integrate.
        self.is_direct = not any(m.topology.jets or m.topology.invisible for m in self.models)

    def _columns(self) -> Iterator[str]:
        integrating, fit = self.settings.method == "integrate", self.settings.fit
        yield from ["logw"] * (fit and not integrating)
        yield from ("logp", "logp_err", "status")
        yield from ("log_me", "assignment_prob") * fit
        for topology in (model.topology for model in self.models):
            names = topology.leg_names
            for leg in topology.invisible:
                for suffix in ("", "_std") if integrating else ("",) * fit:
                    yield from (f"{names[leg]}_{axis}{suffix}" for axis in _AXES)
            if fit:
                yield from (f"{names[leg]}_jet" for leg in topology.jets)
                yield from (f"fit_{name}_{part}" for name in names for part in ("E", *_AXES))
                yield from (f"{name}_mass" for name in topology.resonance_names)

    def __call__(self, event: Observation, seed: int) -> Outcome:
        """A weight of zero is an ordinary outcome at a point: have NumPy's warnings off."""
        try:
            return self._weighed(event, np.random.default_rng(seed))
        except NotANumberError:
            return Outcome({"status": Status.NOT_A_NUMBER})

    def _weighed(self, event: Observation, rng: np.random.Generator) -> Outcome:
        found = [terms_of(model, event) for model in self.models]
        terms = [term for each in found if isinstance(each, list) for term in each]
        if not terms:
            return Outcome({"status": max(each for each in found if isinstance(each, Status))})
        if self.settings.optimizer:
            outcome = Outcome(self._plainly(terms, rng))
        else:
            outcome = self._surveyed(terms, rng)
        row = outcome.row
        if not row or min(row["logp"], row.get("logw", 0.0)) <= MISSING:
            return Outcome({"status": Status.NO_SOLUTION})
        if not all(map(math.isfinite, row.values())):
            raise NotANumberError
        is_short = row.get("logp_err", 0.0) > (self.settings.target_precision or math.inf)
        return outcome._replace(row=row | {"status": Status.IMPRECISE if is_short else Status.GOOD})

    def _integrated(
        self, terms: list[Term], rng: np.random.Generator
    ) -> tuple[Survey, list[Round], Integral]:
        settings, precision = self.settings, self.settings.target_precision
        assert precision is not None
        thorough = settings.method == "integrate" or settings.precision is not None
        survey, rounds = explore(terms, rng, thorough=thorough)
        integral = Integral(survey, precision)
        if rounds:
            integral.run(precision)
        return survey, rounds + integral.last_rounds, integral

    def _surveyed(self, terms: list[Term], rng: np.random.Generator) -> Outcome:
        integrating = self.settings.method == "integrate"
        survey, rounds, integral = self._integrated(terms, rng)
        if not integral.exists:
            return Outcome({})
        shares, terms, maximum = survey.shares(), survey.terms, None
        row = {"logp": integral.log_value, "logp_err": integral.error}
        if self.settings.fit:
            largest = max(each.max() for each in shares)
            most_probable = [each == largest for each in shares]
            # A maximum over a lost jet has other dimensions than one without: they never compete.
            complete = [np.full(len(term), term.lost is None) for term in terms]
            for allowed in [most_probable] * integrating + [complete, [~each for each in complete]]:
                maximum = maximum or maximise(survey, rounds, allowed)
            if maximum is None:
                return Outcome({})
            row |= best_point(maximum)
            row["assignment_prob"] = shares[terms.index(maximum.term)][maximum.assignment]
        if integrating:
            row |= posterior(terms, *integral.neutrinos)
        return Outcome(row, integral, maximum, tuple(shares))

    def _plainly(self, terms: list[Term], rng: np.random.Generator) -> Row:
        complete = [term for term in terms if term.lost is None]
        seed = int(rng.integers(2**31))
        found = (maximise_plainly(term, self.settings, seed) for term in complete or terms)
        maximum = max(filter(None, found), key=lambda each: each.log_weight, default=None)
        if maximum is None:
            return {}
        row = best_point(maximum)
        if self.settings.precision is None:
            return row | {"logp": maximum.log_weight + log_peak_volume(maximum)}
        *_, integral = self._integrated(terms, rng)
        if not integral.exists:
            return {}
        return row | {"logp": integral.log_value, "logp_err": integral.error}


def posterior(terms: list[Term], mean: Floats, spread: Floats) -> Row:
    """The branches of the neutrinos' mean and spread."""
    row: Row = {}
    for n in range(max(len(term.model.topology.invisible) for term in terms)):
        for k, axis in enumerate(_AXES):
            row |= {f"nu{n + 1}_{axis}": mean[n, k], f"nu{n + 1}_{axis}_std": spread[n, k]}
    return row


def best_point(maximum: Maximum) -> Row:
    """The branches of the best fit."""
    term = maximum.term
    topology = term.model.topology
    names, order = topology.leg_names, topology.variants[maximum.variant]
    p, jet = maximum.p[order], term.jet[maximum.assignment, order]
    row = {"logw": maximum.log_weight, "log_me": maximum.log_weight - maximum.log_response}
    row |= {f"{names[leg]}_jet": jet[leg] for leg in topology.jets}
    return row | leg_branches(topology, p)


def leg_branches(topology: Topology, p: Floats) -> dict[str, Any]:
    """The branches of fitted momenta, of shape (legs, 4) or (events, legs, 4)."""
    names, p = topology.leg_names, p.T
    row = {
        f"fit_{name}_{part}": p[k, leg]
        for leg, name in enumerate(names)
        for k, part in enumerate(("E", *_AXES))
    }
    for leg in topology.invisible:
        row |= {f"{names[leg]}_{axis}": row[f"fit_{names[leg]}_{axis}"] for axis in _AXES}
    for name, resonance in zip(topology.resonance_names, topology.resonances, strict=True):
        e, px, py, pz = p[:, resonance.legs].sum(axis=1)
        row[f"{name}_mass"] = np.sqrt(np.maximum(e * e - (px * px + py * py + pz * pz), 0))
    return row
