"""Weights with nothing to integrate, as of four leptons, for many events at once."""

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._lanes.core import LANES
from hepeff.mem.engine import groups
from hepeff.mem.engine.assignments import alike, fitting_orders
from hepeff.mem.engine.branches import Columns, leg_branches
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.observation import Observations
from hepeff.mem.engine.surrogate import log_cheap_integrand
from hepeff.mem.engine.term import partons
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.status import MISSING, Status
from hepeff.mem.transfer.detector import Detector


def weigh_directly(
    weigher: Weigher, events: Observations, detector: Detector, rows: Ints
) -> Columns:
    """The branches of these events, which must be usable.

    The weight is a sum over the processes and over the orders of identical leptons or photons, and
    the best fit is the order of the largest Σ f f |M|² W.
    """
    out = {name: np.full(len(events), MISSING) for name in (*weigher.columns, "logw", "log_me")}
    logp, logw, log_best = np.full((3, len(events)), -np.inf)
    status = np.full(len(events), Status.WRONG_LEPTONS, dtype=np.int32)
    is_broken, log_rest = np.zeros(len(events), dtype=bool), _log_rest(events, detector)
    momenta, codes = events.leading(rows)
    for padded, members in alike(codes):
        own, pdg = rows[members], tuple(filter(None, padded))
        for model in weigher.models:
            for order in fitting_orders(pdg, model.flavours):
                p = momenta[members[:, None], order]
                p[:, :, 0] = np.sqrt((p[:, :, 1:] ** 2).sum(axis=2) + model.topology.masses**2)
                density, log_damping, measure = _evaluate(model, tuple(pdg[i] for i in order), p)
                is_broken[own] |= ~np.isfinite(density)
                log_me = np.log(np.fmax(density, 0.0))
                value = log_me + log_damping + log_rest[own]
                log_part, is_best = value + np.log(measure), value > logw[own]
                status[own], logp[own] = Status.NO_SOLUTION, np.logaddexp(logp[own], log_part)
                best = own[is_best]
                logw[best], log_best[best] = value[is_best], log_part[is_best]
                fit = leg_branches(model.topology, p[is_best]) | {"log_me": log_me[is_best]}
                for name in fit.keys() & out.keys():
                    out[name][best] = fit[name]
    status[np.minimum(logp, logw) > MISSING] = Status.GOOD
    status[is_broken] = Status.NOT_A_NUMBER
    out |= {"logp": logp, "logw": logw, "logp_err": np.zeros(len(events))}
    out["assignment_prob"] = np.exp(log_best - logp)
    found = {name: np.where(status == Status.GOOD, out[name], MISSING) for name in weigher.columns}
    return {name: values[rows] for name, values in (found | {"status": status}).items()}


def _log_rest(events: Observations, detector: Detector) -> Floats:
    """ln W but for the boost's damping: every jet is an extra one, and no momentum is missing."""
    log_extra = events.measured_jets(np.arange(len(events.jets)), detector).log_extra
    ht = groups.total(events.jet_owner, np.hypot(events.jets[:, 1], events.jets[:, 2]), len(events))
    log_met = detector.log_noise(np.hypot(events.met[:, 0], events.met[:, 1]), ht)
    return log_met + np.bincount(events.jet_owner, log_extra, len(events))


def _evaluate(model: Model, flavours: tuple[int, ...], p: Floats) -> tuple[Floats, Floats, Floats]:
    """Σ f f |M|², ln of the boost's damping, and the measure, at momenta (events, legs, 4)."""
    size, rows = len(p), np.arange(len(p))
    padded = np.minimum(np.arange(-(-size // LANES) * LANES), size - 1).reshape(-1, LANES)
    packs = p[padded].transpose(0, 2, 3, 1).copy()
    # A lepton or photon is a density in (E, θ, φ), so d³p/2E leaves pT/2.
    measure = (model.constant * np.prod(np.hypot(p[:, :, 1], p[:, :, 2]) / 2, axis=1))[padded]
    log_damping = np.zeros(padded.shape)
    log_cheap_integrand(packs, measure, log_damping, model.surrogate)
    momenta = partons(packs, rows, model.topology.variants, np.zeros(size, np.int64))
    density, measure = model.density(flavours)(momenta)[:size], measure.take(rows)
    return np.where(measure > 0, density, 0.0), log_damping.take(rows), measure
