"""Each event's weights over a grid of parameters, all from the same points.

Some values of the grid, the anchors, are integrated. Every value k then takes the points of all
anchors j, by the balance heuristic of multiple importance sampling (Veach and Guibas, 1995):

    p_k = Σ_j Σ_points w f_k / Σ_l (f_l / p_l),

where l runs over the anchors too, and each anchor's weights w sum to 1. So p_k is as smooth in the
parameters as the integrand is. A coupling needs one anchor, and a mass about one for each width.
"""

from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.engine.cases import Cases, by_weigher
from hepeff.mem.engine.reweight import Sample, match
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.engine.weigher import Weigher
from hepeff.mem.status import MISSING, has_weight


class _Anchor(NamedTuple):
    """One event's integral at the value `key`, with its points' weights, which sum to 1.

    `log_factors` (values, points) is ln(f_k / f_j), or -inf if k has another phase space. The
    points have together the error `points_error`.
    """

    key: int
    log_value: float
    error: float
    points_error: float
    weight: Floats
    log_factors: Floats


def weigh_pooled(cases: Cases, weighers: list[Weigher]) -> tuple[Floats, Floats]:
    """ln p and its error, of shape (values, events), or `MISSING`."""
    anchors: list[list[_Anchor]] = [[] for _ in cases.rows]
    logp, error = np.full((2, *cases.event.shape), MISSING)
    # A value is alone if it was weighed and has no points to share.
    is_open, is_alone = cases.event >= 0, np.zeros(cases.event.shape, dtype=bool)
    # The middle value comes first, and then always the one that is covered worst.
    divergence, grouped = np.ones(cases.event.shape), by_weigher(weighers)
    divergence[len(weighers) // 2] = np.inf
    while (need := np.where(is_open, divergence, 0.0)).any():
        key = need.argmax(axis=0)
        for weigher, keys in grouped.items():
            (rows,) = np.nonzero(need.any(axis=0) & np.isin(key, keys))
            if not len(rows):
                continue
            place = key[rows], rows
            is_open[place], is_alone[place] = False, True
            logp[place], error[place], found = _anchors(cases, weigher, grouped, key, rows)
            for row, anchor in found.items():
                anchors[row].append(anchor)
                is_alone[anchor.key, row] = False
                value, spread, excess = _balanced(anchors[row])
                logp[:, row] = np.where(is_alone[:, row], logp[:, row], value)
                error[:, row] = np.where(is_alone[:, row], error[:, row], spread)
                # An event whose own integral misses the precision gains nothing from more anchors.
                precision = weigher.settings.target_precision or 0.0
                reached = max(precision, anchor.error / TUNING.varying.margin)
                is_covered = (excess < TUNING.varying.divergence) & (spread < reached)
                divergence[:, row] = np.where(is_covered, 0.0, np.nan_to_num(excess, nan=np.inf))
    return np.where(logp > MISSING, logp, MISSING), np.where(logp > MISSING, error, MISSING)


def _anchors(
    cases: Cases, weigher: Weigher, grouped: dict[Weigher, list[int]], key: Ints, rows: Ints
) -> tuple[Floats, Floats, dict[int, _Anchor]]:
    """Integrate these rows, each at its value `key`: ln p, its error, and the anchors."""
    events = cases.event[key[rows], rows]
    columns, integrals, *_ = weigher(cases.batch, events, keeps_points=True)
    logp, error = columns["logp"][events], columns["logp_err"][events]
    if integrals is None:
        return logp, error, {}
    wanted, source = has_weight(columns["status"]), np.full(len(cases.rows), -1)
    varying = TUNING.varying
    integrals.run(min(varying.margin * integrals.precision, varying.precision), wanted)
    wanted &= ~integrals.sampler.is_broken
    source[rows], sample = np.where(wanted[events], events, -1), Sample(integrals, wanted)
    log_factors = np.empty((len(cases.event), len(sample.event)))
    for other, keys in grouped.items():
        target = cases.targets(keys, source, cases.event >= 0)
        log_factors[keys] = sample.log_factors(match(cases.batch, weigher, other, target))
    found, numbers = {}, np.c_[integrals.log_value, integrals.error, integrals.picks_error]
    for row in np.flatnonzero(source >= 0).tolist():
        (own,) = np.nonzero(sample.event == source[row])
        if len(own):
            points = sample.weight[own], log_factors[:, own]
            found[row] = _Anchor._make((key[row], *numbers[source[row]], *points))
    return logp, error, found


def _balanced(anchors: list[_Anchor]) -> tuple[Floats, Floats, Floats]:
    """For each value ln p, its error, and one plus the χ² divergence of its weights."""
    keys = [anchor.key for anchor in anchors]
    own = np.array([anchor.log_value for anchor in anchors])[:, None]
    logs = [x.log_factors - np.logaddexp.reduce(x.log_factors[keys] - own, axis=0) for x in anchors]
    peak = np.max([each.max(axis=1) for each in logs], axis=0)
    total, variance, squares = np.zeros((3, len(peak)))
    for anchor, log_terms in zip(anchors, logs, strict=True):
        terms, weight = np.exp(log_terms - peak[:, None]), anchor.weight
        mean = (terms * weight).sum(axis=1)
        # The points are worth no more than the error of their integral says.
        inflation = max(anchor.points_error**2 / (weight**2).sum(), 1.0)
        scatter = ((weight * (terms - mean[:, None])) ** 2).sum(axis=1) * inflation
        total += mean
        variance += (mean * anchor.error) ** 2 + scatter
        squares += (terms**2 * weight).sum(axis=1)
    return peak + np.log(total), np.sqrt(variance) / total, squares / total**2
