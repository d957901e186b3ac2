"""Fit the extra jets: those that a parton has radiated, and those that are unrelated to any.

No jet says which of the two it is, so they are fitted together, as one Poisson process whose
density rises near the partons' jets, and whose jets there are tagged as those are. Each jet's odds
of being radiation then enter the fit of the energy that radiation takes along.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from hepeff._arrays import Floats
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.effects import ExtraJets, Origin, Tagging
from hepeff.mem.transfer.probes import MIN_PROBES, maximum, rows_of
from hepeff.mem.transfer.radiation import Radiation
from hepeff.mem.transfer.simulation import NEAR, Simulation, Table

# The centres and the widths of the priors, for the arguments of `_unrelated` and `_radiated`.
_UNRELATED = (-4, -1, 0, 0, 0), (2, 1, 0.5, 0.1, 0.1)
_RADIATED = (-2, 0, -1, -0.5, -0.3, -1.3, 0), (1.5, 1, 0.5, 0.5, 0.3, 0.3, 2)
# Radiation is kept if it raises ln L by this much. By chance, that has a probability below 0.3%.
_EVIDENCE = 10.0
# The partons' jets are summed over in so many groups of their pT.
_PT_GROUPS = 40


def fit_extra_jets(
    simulation: Simulation, response: Transfer, taggers: dict[str, Tagging | None]
) -> tuple[ExtraJets | None, Radiation | None]:
    """`taggers` are the fitted models by the probes' column."""
    count, (pt_min, eta_max) = len(simulation.extra_jets["pt"]), simulation.acceptance
    if count < MIN_PROBES:
        return None, None
    jets = rows_of(simulation.extra_jets, np.ones(count, bool))
    share = len(jets["pt"]) / count
    events, parents = share * len(simulation.events["ht"]), simulation.parents["pt"]
    typical = np.quantile(parents, (np.arange(_PT_GROUPS) + 0.5) / _PT_GROUPS)
    radius = float(np.clip(np.quantile(jets["distance"], 0.002, method="lower"), 0.1, NEAR))
    cones = (len(parents) + count) / len(simulation.events["ht"]) * np.pi * radius**2
    covered, tag_gain = -np.expm1(-cones / (4 * np.pi * eta_max)), _tag_gain(jets, taggers)

    def log_likelihood(c: Any) -> float:
        unrelated = _unrelated(c[:5], covered)
        log_density = unrelated.log_density(jets["pt"], jets["eta"])
        expected = events * unrelated.expected(pt_min, eta_max)
        if len(c) > 5:
            radiation = _radiated(c[5:], radius)
            log_radiated = _log_radiated(radiation, jets) + radiation.log_tag_odds(tag_gain)
            log_density = np.logaddexp(log_density, log_radiated)
            expected += share * len(parents) * radiation.expected(typical, pt_min).mean()
        return float(log_density.sum() - expected)

    plain = maximum(log_likelihood, *_UNRELATED)
    both = maximum(log_likelihood, *(a + b for a, b in zip(_UNRELATED, _RADIATED, strict=True)))
    if log_likelihood(both) < log_likelihood(plain) + _EVIDENCE:
        return _unrelated(plain, covered), None
    unrelated, radiation = _unrelated(both[:5], covered), _radiated(both[5:], radius)
    near = rows_of(jets, jets["distance"] < 2 * NEAR)
    log_odds = radiation.log_tag_odds(_tag_gain(near, taggers))
    chance = chance_of_radiation(radiation, unrelated, near, log_odds)
    energy_share = _energy_share(near, chance, response, pt_min)
    return unrelated, radiation.model_copy(update={"energy_share": energy_share})


def chance_of_radiation(
    radiation: Radiation, unrelated: ExtraJets, jets: Table, log_odds: Floats | float = 0.0
) -> Floats:
    """For each of these extra jets, by where it lies, and by any other odds."""
    log_unrelated = unrelated.log_density(jets["pt"], jets["eta"])
    return np.asarray(expit(log_odds + _log_radiated(radiation, jets) - log_unrelated))


def _log_radiated(radiation: Radiation, jets: Table) -> Floats:
    """ln of the density of these extra jets, as radiation of the nearest jet of a parton."""
    return radiation.log_density(jets["pt"], jets["parent_pt"], jets["distance"])


def _unrelated(c: Any, covered: float) -> ExtraJets:
    return ExtraJets(spectrum=tuple(c[:3]), narrowing=tuple(c[3:]), covered=covered)


def _radiated(c: Any, radius: float) -> Radiation:
    spread, reach = np.exp(c[4:6])
    shape = {"spread": spread, "radius": radius, "reach": reach}
    return Radiation(rate=tuple(c[:2]), softness=tuple(c[2:4]), same_flavour=expit(c[6]), **shape)


def _tag_gain(jets: Table, taggers: dict[str, Tagging | None]) -> Floats:
    """ln of the odds of each jet's tag, if it has its parent's flavour. The last tagger counts."""
    gain = np.zeros(len(jets["pt"]))
    for key, tagger in taggers.items():
        if tagger is not None:
            log_tags = tagger.log_probability(jets[key], jets["pt"])
            own = np.take_along_axis(log_tags, jets["parent_origin"][:, None], axis=1)[:, 0]
            gain = own - log_tags[:, Origin.EXTRA]
    return gain


def _energy_share(jets: Table, chance: Floats, response: Transfer, pt_min: float) -> float:
    stretch = np.cosh(jets["parent_eta"])
    parton = jets["parent_pt"] * stretch * np.exp(-jets["parent_response"])
    given = parton, jets["parent_eta"], jets["parent_origin"]

    def density(added: Floats | float) -> Floats:
        """Of the parent's measured energy, given that it has passed the cut."""
        passing = 1 - response.response_cdf((pt_min + added) * stretch, *given)
        log_w = response.log_response((jets["parent_pt"] + added) * stretch, *given)
        return np.asarray(np.exp(log_w) / np.maximum(passing, 1e-6))

    alone = (1 - chance) * density(0.0) + 1e-12

    def log_likelihood(c: Floats) -> Floats:
        return np.asarray(np.log(alone + chance * density(expit(c[0]) * jets["pt"])))

    return float(expit(maximum(log_likelihood, (0,), (2,))[0]))
