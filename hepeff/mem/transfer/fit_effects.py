"""Fit tags, losses, extra jets, jet masses, the missing momentum and the leptons' resolution.

Each is an unbinned maximum-likelihood fit with wide Gaussian priors, which matter only where there
are few probes. A part that the simulation cannot determine is None.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from hepeff._arrays import Flags, Floats
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.effects import (
    LEAST_LOG_MASS,
    SPECIES,
    Effects,
    JetMasses,
    Losses,
    MissingMomentum,
    Origin,
    Resolutions,
    Tagging,
)
from hepeff.mem.transfer.fit_radiation import fit_extra_jets
from hepeff.mem.transfer.gaussians import log_gaussian
from hepeff.mem.transfer.parts import pt_coordinate
from hepeff.mem.transfer.probes import MIN_PROBES, maximum, rows_of
from hepeff.mem.transfer.simulation import NEAR, Simulation, Table

# The prior's widths for the constant, slope and curvature of a parabola.
_WIDE = (5.0, 1.0, 0.5)
# A score is divided at the working points that keep these shares of the b jets.
_B_EFFICIENCIES = (0.95, 0.9, 0.85, 0.77, 0.7, 0.6, 0.4, 0.2)
# An origin with too few probes takes the tags and masses of the first of these that has enough.
_SIMILAR = {
    Origin.LIGHT: (Origin.GLUON,),
    Origin.CHARM: (Origin.LIGHT, Origin.GLUON),
    Origin.GLUON: (Origin.LIGHT,),
}
# The fit of the losses stays this far in η from the edge of the acceptance.
_INSIDE = 0.3
# Leptons and photons that have radiated or were mismeasured lie flat within this ln(pT ratio).
_OUTLIERS = 0.5


def fit_effects(simulation: Simulation, response: Transfer) -> Effects:
    """All parts that there are enough probes for."""
    tags, (pt_min, eta_max) = simulation.probes, simulation.acceptance
    partons = central(simulation.partons, eta_max)
    taggers = {key: _tagging(tags, key) if key in tags else None for key in ("btag", "btag_score")}
    extra_jets, radiation = fit_extra_jets(simulation, response, taggers)
    return Effects(
        working_point=taggers["btag"],
        score=taggers["btag_score"],
        losses=_losses(partons, response, pt_min),
        extra_jets=extra_jets,
        radiation=radiation,
        jet_masses=_jet_masses(tags),
        missing_momentum=_missing_momentum(simulation.events),
        resolutions=_resolutions(simulation.particles),
    )


def central(partons: Table, eta_max: float) -> Table:
    return rows_of(partons, np.abs(partons["eta"]) < eta_max - _INSIDE)


def may_be_radiated(probes: Table) -> Flags:
    """Such extra jets may have their parent's flavour, so they do not count for the tag rates."""
    return np.asarray((probes["origin"] == Origin.EXTRA) & (probes["distance"] < NEAR))


def _by_origin(probes: Table, kept: Flags) -> dict[Origin, Table]:
    """The probes of those origins that have enough."""
    origins = {each: rows_of(probes, kept & (probes["origin"] == each)) for each in Origin}
    return {each: table for each, table in origins.items() if len(table["pt"]) >= MIN_PROBES}


def _for_all(fits: dict[Origin, Any]) -> list[Any]:
    choices = ((each, *_SIMILAR.get(each, ()), Origin.EXTRA) for each in Origin)
    return [fits[next(filter(fits.__contains__, choice))] for choice in choices]


def _tagging(tags: Table, key: str) -> Tagging | None:
    enough = _by_origin(tags, np.isfinite(tags[key]) & ~may_be_radiated(tags))
    if not {Origin.B, Origin.EXTRA} <= enough.keys() or np.ptp(tags[key]) == 0:
        return None
    edges = np.array([0.5])
    if key == "btag_score":
        scores = enough[Origin.B][key]
        edges = np.quantile(scores, 1 - np.array(_B_EFFICIENCIES), method="lower")
        edges = np.unique(edges[edges < tags[key].max()]) if edges[0] < edges[-1] else np.zeros(0)
        edges = edges if len(edges) else np.array([tags[key].min()])

    def logit(table: Table, edge: int) -> Any:
        level = np.searchsorted(edges, table[key])
        sign = np.where(level > edge, 1.0, -1.0)[level >= edge]
        powers = np.vander(pt_coordinate(table["pt"][level >= edge]), 3, increasing=True)
        return maximum(lambda c: log_expit(sign * (powers @ c)), (0, 0, 0), _WIDE)

    fits = {each: [logit(table, k) for k in range(len(edges))] for each, table in enough.items()}
    return Tagging.model_validate({"edges": edges.tolist(), "logits": _for_all(fits)})


def chance_of_jet(losses: Losses, partons: Table, passing: Floats) -> Floats:
    """For each probe; `passing` is the chance that its jet, if it makes one, passes the cut."""
    return passing * np.exp(losses.log_found(partons["pt"], partons["origin"] == Origin.B))


def chance_of_passing(response: Transfer, partons: Table, pt_min: float) -> Floats:
    stretch, is_b = np.cosh(partons["eta"]), partons["origin"] == Origin.B
    return 1 - response.cdf(pt_min * stretch, partons["pt"] * stretch, partons["eta"], is_b)


def _losses(partons: Table, response: Transfer, pt_min: float) -> Losses | None:
    has_jet = partons["has_jet"]
    # A sample of fully matched events says nothing about losses.
    if min(has_jet.sum(), (~has_jet).sum()) < MIN_PROBES:
        return None
    passing = chance_of_passing(response, partons, pt_min)

    def model(c: Any) -> Losses:
        # Sharing the prior lets a sample without light quarks give them the b quarks' curve.
        light, b = np.add(c[:3], c[3:]), np.subtract(c[:3], c[3:])
        return Losses(light=tuple(light), b=tuple(b))

    def log_likelihood(c: Floats) -> Floats:
        chance = chance_of_jet(model(c), partons, passing)
        return np.log(np.where(has_jet, chance, 1 - chance) + 1e-6)

    return model(maximum(log_likelihood, (2, 0, 0, 0, 0, 0), (3, 3, 1, 0.3, 0.3, 0.3)))


def _jet_masses(probes: Table) -> JetMasses | None:
    enough = _by_origin(probes, probes["log_mass"] > LEAST_LOG_MASS)
    if Origin.EXTRA not in enough or len(enough) < 2:
        return None

    def fit(jets: Table) -> list[float]:
        columns = jets["log_mass"], jets["pt"], jets["response"]
        centre, width = (-2, 0, 0, 0, -1.3, 0), (1, 0.5, 0.3, 0.5, 0.3, 0.2)
        return maximum(lambda c: JetMasses.log_density(c.tolist(), *columns), centre, width)

    fits = {each: fit(jets) for each, jets in enough.items()}
    # Without light quarks to measure, they are likelier to resemble b quarks than radiation.
    if Origin.B in fits:
        fits.setdefault(Origin.LIGHT, fits[Origin.B])
    fits.setdefault(Origin.GLUON, fits[Origin.EXTRA])
    return JetMasses.model_validate({"coefficients": _for_all(fits)})


def noise_of(model: MissingMomentum, events: Table) -> NDArray[np.complex128]:
    expected = model.jet_share * events["missed"] + model.lost_share * events["lost"]
    return np.asarray(events["excess"] - expected)


def _missing_momentum(events: Table) -> MissingMomentum | None:
    if "excess" not in events or np.isfinite(events["excess"]).sum() < MIN_PROBES:
        return None
    known = rows_of(events, np.isfinite(events["excess"]))
    least_ht = np.quantile(known["ht"], 0.01)

    def model(c: Any) -> MissingMomentum:
        values = [*expit(c[:2]), *np.exp(c[2:]), least_ht]
        return MissingMomentum(**dict(zip(MissingMomentum.model_fields, values, strict=True)))

    def log_likelihood(c: Floats) -> Floats:
        return model(c).log_density(np.abs(noise_of(model(c), known)), known["ht"])

    return model(maximum(log_likelihood, (0, 0, np.log(10), 0, np.log(8)), (2, 2, 1, 0.7, 1)))


def _resolutions(particles: Table) -> Resolutions | None:
    fits = {}
    for code, name in SPECIES.items():
        own = rows_of(
            particles, (particles["pdg"] == code) & (abs(particles["response"]) < _OUTLIERS)
        )
        if len(own["pt"]) >= MIN_PROBES:
            fits[name] = _core(own)
    return Resolutions.model_validate(fits) if fits else None


def _core(own: Table) -> list[float]:
    offset = own["response"] - np.median(own["response"])
    terms = np.column_stack([np.ones(len(offset)), pt_coordinate(own["pt"]), own["eta"] ** 2])

    def log_likelihood(c: Floats) -> Floats:
        core = log_expit(c[3]) + log_gaussian(offset, np.exp(terms @ c[:3]))
        return np.logaddexp(core, log_expit(-c[3]) - np.log(2 * _OUTLIERS))

    return maximum(log_likelihood, (np.log(0.02), 0, 0, 3), (1, 0.5, 0.2, 1))[:3]
