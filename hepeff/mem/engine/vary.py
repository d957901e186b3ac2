"""One event's results under systematic variations, from the nominal points and summits."""

import math
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from hepeff._arrays import Floats
from hepeff._lanes.core import LANES
from hepeff.mem.engine.climb import Slope
from hepeff.mem.engine.maximise import Candidate, Maximum, maximum_at
from hepeff.mem.engine.reweight import MOST_DIVERGENCE, Case, Match, Sample, by_weigher
from hepeff.mem.engine.weigher import Outcome, Row, best_point, posterior
from hepeff.mem.status import MISSING, NotANumberError

# A summit that starts this far below a variation's best, in ln w, is not climbed. The others have
# moved by a fraction of their width, which takes few steps.
_WINDOW, _STEPS = 0.5, 8


def weigh_variations(
    cases: dict[int, Case], seed: int, detailed: Collection[int]
) -> dict[int, Row]:
    """The rows of these cases, of which the first is integrated as if there were no others.

    A case that its points cannot stand for is integrated afresh, and its points then serve those
    that are left. Of a reweighted case, only one in `detailed` gets more than the weights.
    """
    waiting, rows = dict(cases), {}
    while waiting:
        key = next(iter(waiting))
        case = waiting.pop(key)
        # The same random numbers keep an optimizer, which has no points to reweight, on its path.
        outcome = case.weigher(case.event, seed)
        rows[key] = outcome.row
        if outcome.integral is None or not waiting:
            continue
        sample = Sample(case, outcome.integral)
        for weigher, keys in by_weigher(waiting).items():
            # Whatever fails here is integrated afresh, and gets its own status there.
            with suppress(NotANumberError):
                matched, match = sample.match(weigher, [waiting[each].event for each in keys])
                if match is not None:
                    keys = [keys[n] for n in matched]
                    wanted = [each in detailed for each in keys]
                    for n, row in _reweighted(sample, outcome, match, wanted).items():
                        rows[keys[n]] = row
                        del waiting[keys[n]]
    return rows


def _reweighted(
    sample: Sample, nominal: Outcome, match: Match, detailed: list[bool]
) -> dict[int, Row]:
    """The rows of those versions whose shift is known better than a new integral would know it."""
    log_factors = sample.log_factors(match)
    peak = log_factors.max(axis=1)
    factors = np.exp(log_factors - peak[:, None])
    mean = factors @ sample.weight
    factors /= mean[:, None]
    shift, error = peak + np.log(mean), np.sqrt(sample.variance(factors))
    is_good = factors**2 @ sample.weight < MOST_DIVERGENCE
    is_good &= error < max(sample.integral.precision, nominal.row["logp_err"])
    good = np.flatnonzero(is_good & (nominal.row["logp"] + shift > MISSING)).tolist()
    rows = {
        n: {
            "logp": nominal.row["logp"] + shift[n],
            "logp_err": math.hypot(nominal.row["logp_err"], error[n]),
            "status": nominal.row["status"],
        }
        for n in good
    }
    integrating, terms = (
        sample.case.weigher.settings.method == "integrate",
        sample.integral.survey.terms,
    )
    if nominal.maximum is not None:
        fitted = [n for n in good if detailed[n] or not integrating]
        maxima = _refitted(nominal.maximum.summits, match, fitted)
        for n in fitted:
            if n not in maxima:
                del rows[n]
            elif not detailed[n]:
                rows[n]["logw"] = maxima[n][1].log_weight
            else:
                (start, maximum), shares = maxima[n], sample.shares(nominal.shares, factors[n])
                share = shares[terms.index(start.slope.term)][start.assignment]
                rows[n] |= best_point(maximum) | {"assignment_prob": share}
                # An integral's fit is that of the most probable assignment, which may have changed.
                if integrating and share < max(each.max() for each in shares):
                    del rows[n]
    for n, row in rows.items():
        if integrating and detailed[n]:
            row |= posterior(terms, *_moved(sample, nominal.row, factors[n]))
    return rows


def _moved(sample: Sample, nominal: Row, factors: Floats) -> tuple[Floats, Floats]:
    """The neutrinos' nominal mean and spread, changed by as much as the factors change them."""
    before, after = sample.neutrinos(np.ones_like(factors)), sample.neutrinos(factors)
    mean, spread = (
        np.array([[nominal.get(f"nu{n + 1}_p{k}{end}", 0.0) for k in "xyz"] for n in range(len(a))])
        for end, a in zip(("", "_std"), before, strict=True)
    )
    return mean + after[0] - before[0], np.maximum(spread + after[1] - before[1], 0.0)


def _refitted(
    summits: tuple[Candidate, ...], match: Match, versions: list[int]
) -> dict[int, tuple[Candidate, Maximum]]:
    """For each of these versions, the best summit after a climb from its nominal place."""
    best: dict[int, tuple[Candidate, Maximum]] = {}
    for nominal in dict.fromkeys(each.slope for each in summits if versions):
        own = [each for each in summits if each.slope is nominal]
        start, version = np.tile(np.arange(len(own)), len(versions)), np.repeat(versions, len(own))
        assignment = np.array([each.assignment for each in own])[start]
        variant, rows = np.array([each.variant for each in own])[start], np.arange(len(start))
        slope = Slope(match.term(nominal.term, version, assignment))
        y = np.array([each.y for each in own])[start] * nominal.width[assignment] / slope.width
        heights = slope.heights(y, rows, variant, np.zeros((1, y.shape[1])))[1]
        heights = heights.reshape(len(versions), -1)
        rows = np.flatnonzero(heights > heights.max(axis=1, keepdims=True) - _WINDOW)
        if not len(rows):
            continue
        found = slope.climb(y[rows], rows, variant[rows], _STEPS, math.inf)
        points = slope.points(found.y, rows)
        for k, row in enumerate(rows.tolist()):
            n, value = int(version[row]), float(found.value[k])
            if value > (best[n][1].log_weight if n in best else MISSING):
                maximum = maximum_at(points, k * LANES, value, slope.term, variant[row])
                best[n] = own[start[row]], maximum
    return best
