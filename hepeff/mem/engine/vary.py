"""Events' results under systematic variations, from the nominal points and maxima."""

from collections.abc import Collection

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.branches import Columns, Fits, blank, fill, posterior_branches
from hepeff.mem.engine.cases import Cases, by_weigher
from hepeff.mem.engine.climb import Peaks, climb
from hepeff.mem.engine.maximise import Maxima
from hepeff.mem.engine.reweight import Match, Sample, match
from hepeff.mem.engine.term import Chart
from hepeff.mem.engine.tuning import TUNING
from hepeff.mem.engine.weigher import Outcome, Weigher
from hepeff.mem.status import MISSING, has_weight


def weigh_variations(
    cases: Cases, weighers: list[Weigher], detailed: Collection[int], results: list[Columns]
) -> None:
    """Fill in each version's `results`. An event's first version is weighed as if it were alone.

    A version that its points cannot stand for is integrated afresh, and its points then serve those
    that are left. Of a reweighted version, only one in `detailed` gets more than the weights.
    """
    is_waiting, grouped = cases.event >= 0, by_weigher(weighers)
    while is_waiting.any():
        first, has_more = is_waiting.argmax(axis=0), is_waiting.any(axis=0)
        for weigher, versions in grouped.items():
            (own,) = np.nonzero(has_more & np.isin(first, versions))
            if not len(own):
                continue
            source = np.full(len(cases.rows), -1)
            source[own], is_waiting[first[own], own] = cases.event[first[own], own], False
            outcome = weigher(cases.batch, source[own], keeps_points=len(weighers) > 1)
            for version in versions:
                (rows,) = np.nonzero((source >= 0) & (first == version))
                found = {name: values[source[rows]] for name, values in outcome.columns.items()}
                fill(results[version], cases.rows[rows], found)
            if outcome.integrals is None or not is_waiting[:, own].any():
                continue
            source[~has_weight(outcome.columns["status"][source])] = -1
            matches = {
                other: match(cases.batch, weigher, other, cases.targets(theirs, source, is_waiting))
                for other, theirs in grouped.items()
            }
            wanted = np.any([(each.target >= 0).any(axis=0) for each in matches.values()], axis=0)
            more = np.maximum(outcome.integrals.points, TUNING.varying.more_points)
            outcome.integrals.run(TUNING.varying.precision, wanted, more)
            sample = Sample(outcome.integrals, wanted)
            for other, theirs in grouped.items():
                is_detailed = np.isin(theirs, list(detailed))
                is_done, varied = _reweighted(sample, outcome, matches[other], is_detailed, other)
                for version, done, columns in zip(theirs, is_done, varied, strict=True):
                    (rows,) = np.nonzero((source >= 0) & done[source])
                    found = {name: values[source[rows]] for name, values in columns.items()}
                    fill(results[version], cases.rows[rows], found)
                    is_waiting[version, rows] = False


def _reweighted(
    sample: Sample, nominal: Outcome, found: Match, is_detailed: Flags, weigher: Weigher
) -> tuple[Flags, list[Columns]]:
    """For each version, which events' shifts are known better than a new integral would know them,
    and the branches of all events."""
    events, before = found.target.shape[1], nominal.columns
    log_factors = sample.log_factors(found)
    peak = np.array([groups.largest(sample.event, each, events) for each in log_factors])
    factors = np.exp(log_factors - peak[:, sample.event])
    mean = sample.mean(factors)
    factors /= mean[:, sample.event]
    logp, error = before["logp"] + peak + np.log(mean), np.sqrt(sample.variance(factors))
    is_good = (sample.mean(factors**2) < TUNING.varying.divergence) & (logp > MISSING)
    is_good &= error < np.maximum(sample.integrals.precision, before["logp_err"])
    varied = [
        blank(weigher.columns if whole else ["logw"], events)
        | {
            "logp": value,
            "logp_err": np.hypot(before["logp_err"], shift),
            "status": before["status"],
        }
        for whole, value, shift in zip(is_detailed, logp, error, strict=True)
    ]
    integrating = weigher.settings.method == "integrate"
    if weigher.settings.fit:
        needs_fit = is_good & (is_detailed | (not integrating))[:, None]
        has_fit, sampler = np.zeros_like(is_good), sample.integrals.sampler
        for version, event, row, peaks in [
            *_refitted(nominal.maxima, found, needs_fit),
            # The assignment that the nominal event reports stays, unless it is integrated afresh.
            *_refitted(nominal.fits, found, needs_fit & is_detailed[:, None]),
        ]:
            has_fit[version, event] = True
            fits = (
                Fits.of(peaks).branches() if is_detailed[version].any() else {"logw": peaks.value}
            )
            for n in np.unique(version).tolist():
                (own,) = np.nonzero(version == n)
                fit = {name: values[own] for name, values in fits.items()}
                if not integrating:
                    fit["logw"] = np.fmax(fit["logw"], varied[n]["logw"][event[own]])
                fill(varied[n], event[own], fit)
                if is_detailed[n]:
                    shares = sampler.pooled(sample.shares(nominal.shares, factors[n]))
                    varied[n]["assignment_prob"][event[own]] = shares[row[own]]
                    # An integral's fit is that of the most probable assignment, which may change.
                    most = groups.largest(sampler.event, shares, events)[event[own]]
                    has_fit[n, event[own]] = (shares[row[own]] >= most) | (not integrating)
        is_good &= has_fit | ~needs_fit
    for n in np.flatnonzero(is_detailed):
        varied[n] |= _moved_posterior(sample, before, factors[n], integrating)
    return is_good, varied


def _moved_posterior(
    sample: Sample, nominal: Columns, factors: Floats, of_neutrinos: bool
) -> Columns:
    """The nominal means and spreads, changed by as much as the factors change them."""
    before, after = (
        posterior_branches(*sample.neutrinos(x), of_neutrinos=of_neutrinos)
        for x in (factors**0, factors)
    )
    moved = {name: nominal[name] + after[name] - before[name] for name in after if name in nominal}
    return {name: np.maximum(x, 0.0) if name.endswith("_std") else x for name, x in moved.items()}


def _refitted(
    maxima: tuple[Maxima, ...], found: Match, wanted: Flags
) -> list[tuple[Ints, Ints, Ints, Peaks]]:
    """The best maximum of each wanted version and event, after a climb from the nominal ones.

    For each term: the versions, the nominal events and rows, and the maxima.
    """
    tuning, climbed = TUNING.varying, []
    for peaks, row in maxima:
        version, own = np.nonzero(wanted[:, peaks.event])
        if len(own) and peaks.variant is not None:
            chart = Chart(found.term(peaks.chart.term, version, own), peaks.chart.mapping)
            y = peaks.y[own] * peaks.chart.width[own] / chart.width
            starts = Peaks(chart, y, peaks.variant[own], peaks.value[own])
            # Versions may share an event of the batch, so none competes with another here.
            summits = climb(starts, tuning.steps, tuning.tolerance)
            climbed.append((version, peaks.event[own], row[own], summits))
    if not climbed:
        return []
    case = np.concatenate([version * wanted.shape[1] + event for version, event, _, _ in climbed])
    value = np.concatenate([summits.value for *_, summits in climbed])
    is_best = np.zeros(len(case), dtype=bool)
    is_best[groups.best(case, np.where(value > MISSING, value, -np.inf))] = True
    parts = map(np.flatnonzero, np.split(is_best, np.cumsum([len(x[0]) for x in climbed])[:-1]))
    return [
        (version[own], event[own], row[own], summits.take(own))
        for (version, event, row, summits), own in zip(climbed, parts, strict=True)
        if len(own)
    ]
