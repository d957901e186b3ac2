"""Weigh one event under one hypothesis, and name the results."""

import math
from collections.abc import Iterator

import numpy as np

from hepeff.mem.engine.explore import explore
from hepeff.mem.engine.integrand import Model, Term
from hepeff.mem.engine.integrate import Integral, integrate
from hepeff.mem.engine.maximise import Maximum, log_peak_volume, maximise, maximise_plainly
from hepeff.mem.engine.observation import Observation
from hepeff.mem.engine.survey import Round, Survey
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.pdf import PDF
from hepeff.mem.phasespace.variables import mass_squared
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING, NotANumberError, Status

_AXES = ("px", "py", "pz")

Row = dict[str, float]


class Weigher:
    """One hypothesis under fixed settings. Its results are rows of named numbers."""

    def __init__(self, hypothesis: Hypothesis, settings: Settings) -> None:
        self._settings = settings
        pdf = PDF(settings.pdf)
        self.models = [Model(p, settings, pdf) for p in hypothesis.processes]
        self.columns = list(dict.fromkeys(self._columns()))

    def _columns(self) -> Iterator[str]:
        integrating = self._settings.method == "integrate"
        yield from ["logp", "logp_err"] if integrating else ["logw", "logp", "logp_err"]
        yield from ("status", "log_me", "assignment_prob")
        for topology in (model.topology for model in self.models):
            names = topology.leg_names
            for leg in topology.invisible:
                for suffix in ("", "_std") if integrating else ("",):
                    yield from (f"{names[leg]}_{axis}{suffix}" for axis in _AXES)
            yield from (f"{names[leg]}_jet" for leg in topology.jets)
            yield from (f"fit_{name}_{part}" for name in names for part in ("E", *_AXES))
            yield from (f"{name}_mass" for name in topology.resonance_names)

    def __call__(self, event: Observation) -> Row:
        if not event.is_usable(self._settings.sqrt_s, needs_met=self._settings.recoil == "met"):
            return {"status": Status.BAD_INPUT}
        try:
            # A weight of zero is an ordinary outcome at a point, and each step handles it.
            with np.errstate(all="ignore"):
                return self._weighed(event)
        except NotANumberError:
            return {"status": Status.NOT_A_NUMBER}

    def _weighed(self, event: Observation) -> Row:
        outcomes = [model.terms(event) for model in self.models]
        terms = [term for each in outcomes if isinstance(each, list) for term in each]
        if not terms:
            return {"status": max(each for each in outcomes if isinstance(each, Status))}
        rng = event.rng(self._settings.seed)
        row = self._plainly(terms, rng) if self._settings.optimizer else self._surveyed(terms, rng)
        if not row or row["logp"] <= MISSING or row["logw"] <= MISSING:
            return {"status": Status.NO_SOLUTION}
        if not all(map(math.isfinite, row.values())):
            raise NotANumberError
        return row | {"status": Status.GOOD}

    def _integrated(
        self, terms: list[Term], rng: np.random.Generator
    ) -> tuple[Survey, list[Round], Integral | None]:
        settings, precision = self._settings, self._settings.target_precision
        assert precision is not None
        integrating = settings.method == "integrate"
        insist = not integrating and settings.precision is not None
        # An error can only be trusted after the search for small peaks.
        survey, rounds = explore(terms, rng, thorough=integrating or insist)
        return survey, rounds, integrate(survey, precision, insist=insist) if rounds else None

    def _surveyed(self, terms: list[Term], rng: np.random.Generator) -> Row:
        integrating = self._settings.method == "integrate"
        survey, rounds, integral = self._integrated(terms, rng)
        if integral is None:
            return {}
        shares, terms = survey.shares(), survey.terms
        largest = max(each.max() for each in shares)
        most_probable = [each == largest for each in shares]
        # A maximum over a lost jet has other dimensions than one without, so they never compete.
        complete = [np.full(len(term), term.lost is None) for term in terms]
        maximum = None
        for allowed in [most_probable] * integrating + [complete, [~each for each in complete]]:
            maximum = maximum or maximise(survey, rounds, allowed)
        if maximum is None:
            return {}
        row = _best_point(maximum) | {"logp": integral.log_value, "logp_err": integral.error}
        row["assignment_prob"] = shares[terms.index(maximum.term)][maximum.assignment]
        if integrating:
            for n in range(len(maximum.term.model.topology.invisible)):
                for axis, mean, spread in zip(
                    _AXES, integral.mean[n], integral.spread[n], strict=True
                ):
                    row |= {f"nu{n + 1}_{axis}": mean, f"nu{n + 1}_{axis}_std": spread}
        return row

    def _plainly(self, terms: list[Term], rng: np.random.Generator) -> Row:
        complete = [term for term in terms if term.lost is None]
        seed = int(rng.integers(2**31))
        found = (maximise_plainly(term, self._settings, seed) for term in complete or terms)
        maximum = max(filter(None, found), key=lambda each: each.log_weight, default=None)
        if maximum is None:
            return {}
        row = _best_point(maximum)
        if self._settings.precision is None:
            return row | {"logp": maximum.log_weight + log_peak_volume(maximum)}
        *_, integral = self._integrated(terms, rng)
        return row | {"logp": integral.log_value, "logp_err": integral.error} if integral else {}


def _best_point(maximum: Maximum) -> Row:
    term = maximum.term
    topology = term.model.topology
    names, order = topology.leg_names, topology.variants[maximum.variant]
    p, jet = maximum.p[order], term.jet[maximum.assignment, order]
    row = {"logw": maximum.log_weight, "log_me": maximum.log_weight - maximum.log_response}
    for name, momentum in zip(names, p.tolist(), strict=True):
        row |= zip((f"fit_{name}_{part}" for part in ("E", *_AXES)), momentum, strict=True)
    for leg in topology.invisible:
        row |= {f"{names[leg]}_{axis}": row[f"fit_{names[leg]}_{axis}"] for axis in _AXES}
    row |= {f"{names[leg]}_jet": jet[leg] for leg in topology.jets}
    for name, resonance in zip(topology.resonance_names, topology.resonances, strict=True):
        row[f"{name}_mass"] = math.sqrt(max(mass_squared(p[None], resonance.legs)[0], 0))
    return row
