"""One event's weights over a grid of parameters, all from the same points.

Some values of the grid, the anchors, are integrated. Every value k then takes the points of all
anchors j, by the balance heuristic of multiple importance sampling (Veach and Guibas, 1995):

    p_k = Σ_j Σ_points w f_k / Σ_l (f_l / p_l),

where l runs over the anchors too, and each anchor's weights w sum to 1. So p_k is as smooth in the
parameters as the integrand is. A coupling needs one anchor, and a mass about one for each width.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from hepeff._arrays import Floats
from hepeff.mem.engine.reweight import MOST_DIVERGENCE, Case, Sample, by_weigher
from hepeff.mem.status import MISSING, NotANumberError

# Anchors are integrated to this share of the precision, which leaves room for the reweighting.
_MARGIN = 0.85


class _Anchor(NamedTuple):
    """`log_factors` (values, points) is ln(f_k / f_j), or -inf if k has another phase space."""

    key: int
    sample: Sample
    log_factors: Floats


def weigh_pooled(cases: list[Case], seed: int) -> tuple[Floats, Floats]:
    """ln p and its error for each case, or `MISSING`."""
    anchors: list[_Anchor] = []
    logp, error = np.full((2, len(cases)), MISSING)
    is_open, divergence = np.ones(len(cases), dtype=bool), np.full(len(cases), np.inf)
    is_alone, groups = np.zeros(len(cases), dtype=bool), by_weigher(dict(enumerate(cases)))
    key = len(cases) // 2
    while True:
        outcome, is_open[key] = cases[key].weigher(cases[key].event, seed), False
        is_alone[key] = True
        logp[key], error[key] = (outcome.row.get(name, MISSING) for name in ("logp", "logp_err"))
        if outcome.integral is not None:
            with suppress(NotANumberError):
                outcome.integral.run(_MARGIN * outcome.integral.precision)
                sample = Sample(cases[key], outcome.integral)
                log_factors = np.full((len(cases), len(sample.weight)), -np.inf)
                for weigher, keys in groups.items():
                    matched, match = sample.match(weigher, [cases[each].event for each in keys])
                    if match is not None:
                        log_factors[np.take(keys, matched)] = sample.log_factors(match)
                anchors.append(_Anchor(key, sample, log_factors))
                is_alone[key] = False
                value, spread, divergence = _balanced(anchors)
                logp, error = np.where(is_alone, logp, value), np.where(is_alone, error, spread)
                # An event whose own integral misses the precision gains nothing from more anchors.
                reached = max(outcome.integral.precision, outcome.integral.error / _MARGIN)
                is_covered = (divergence < MOST_DIVERGENCE) & (spread < reached)
                divergence = np.where(is_covered, 0.0, np.nan_to_num(divergence, nan=np.inf))
        waiting = is_open & (divergence > 0)
        if not waiting.any():
            has_weight = logp > MISSING
            return np.where(has_weight, logp, MISSING), np.where(has_weight, error, MISSING)
        key = int(np.where(waiting, divergence, 0.0).argmax())


def _balanced(anchors: list[_Anchor]) -> tuple[Floats, Floats, Floats]:
    """For each value ln p, its error, and one plus the χ² divergence of its weights."""
    keys = [anchor.key for anchor in anchors]
    own = np.array([anchor.sample.integral.log_value for anchor in anchors])
    logs = [
        each.log_factors - logsumexp(each.log_factors[keys] - own[:, None], axis=0)
        for each in anchors
    ]
    peak = np.max([each.max(axis=1) for each in logs], axis=0)
    total, variance, squares = np.zeros((3, len(peak)))
    for (_, sample, _), log_terms in zip(anchors, logs, strict=True):
        terms = np.exp(log_terms - peak[:, None])
        mean = terms @ sample.weight
        total += mean
        variance += (mean * sample.integral.error) ** 2 + sample.variance(terms)
        squares += terms**2 @ sample.weight
    return peak + np.log(total), np.sqrt(variance) / total, squares / total**2
