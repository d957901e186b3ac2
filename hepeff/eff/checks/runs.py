"""The most significant run of neighbouring bins: a local fault, which a χ² would dilute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from hepeff._arrays import Floats
from hepeff.eff.checks.comparison import CREDITED, MOST_ABSORBED, Differences
from hepeff.eff.checks.residuals import Residuals
from hepeff.eff.checks.results import Discrepancy
from hepeff.eff.checks.variance import Sums, beyond, significance


@dataclass(frozen=True)
class Runs:
    """All runs of one comparison.

    Attributes
    ----------
    widths
        The RMS of each run's pull for a right model: below 1 where a fit has absorbed part of it.
    steps
        Shape (4, runs): the error of the bin that a run gains or loses when one of its ends moves
        either way, over that of the run. It is infinite where there is no such move.
    """

    worst: Discrepancy
    widths: Floats
    steps: Floats


def scan(found: Differences, rows: Residuals) -> Runs | None:
    """Test every run of one or more bins; None if there is nothing to test."""
    bins = np.arange(len(found.values))
    first, last = np.triu_indices(len(bins))
    # Not as differences of running sums, in which heavy bins would swamp light ones.
    members = ((bins >= first[:, None]) & (bins <= last[:, None])).astype(float)
    sums = Sums.from_columns(members @ found.sums)
    tested = (sums.variance > 0) & (sums.original > 0)
    if not tested.any():
        return None
    values, model = members @ found.values, np.sum((members @ found.shifts) ** 2, axis=1)
    variance = np.where(tested, sums.variance + model * (not rows.own), np.inf)
    excess = beyond(values, rows.tolerance * sums.original)
    pulls = significance(excess, variance, sums.third_cumulant)

    absorbed = (members @ found.scale) ** 2 + model * rows.own * CREDITED
    widths = np.sqrt(1 - np.minimum(absorbed / variance, MOST_ABSORBED))
    single = np.where(tested, variance, 0.0)[first == last]
    lost = np.where(first < last, single[np.array([first, last])], np.inf)
    gained = _gained(single[::-1])[::-1][first], _gained(single)[last]
    steps = np.sqrt(np.vstack([lost, gained])[:, tested] / variance[tested])

    best = int(np.argmax(np.where(tested, np.abs(pulls), -1)))
    where = found.binned.axis.describe(found.binned.variable, first[best], last[best])
    region, content = found.binned.region, sums.original[best]
    worst = Discrepancy(
        f"{region} and {where}" if region else where,
        float(values[best] / content),
        float(np.sqrt(variance[best]) / content),
        float(pulls[best]),
    )
    return Runs(worst, widths[tested], steps)


def _gained(variances: Floats) -> Floats:
    """The variance of the step beyond each bin. If all further bins hold less, it is the last."""
    further = np.r_[np.cumsum(variances[:0:-1])[::-1], 0.0]
    return np.where(further > variances / 2, np.maximum(np.roll(variances, -1), variances), np.inf)


def chance_of_worst(scans: Sequence[Runs]) -> float | None:
    """The chance that a right model has some run as far off as the worst one.

    Runs overlap, so their excesses come in clumps. The expected number of clumps is the sum over
    runs of the chance to exceed, times the chance to be the highest of its clump. The second is a
    factor x √(ν(x) / 2) for each way to move an end, with x the pull times the size of that step
    (Siegmund's approximation for scan statistics).
    """
    if not scans:
        return None
    worst = max(abs(each.worst.pull) for each in scans)
    clumps = 0.0
    for each in scans:
        level = worst / each.widths
        x = np.clip(level * each.steps / each.widths, 1e-6, 30.0)
        density = np.exp(-(x**2) / 8) / np.sqrt(2 * np.pi)
        highest = x * (ndtr(x / 2) - 0.5) / (x / 2 * ndtr(x / 2) + density)
        clumps += 2 * ndtr(-level) @ np.sqrt(highest.prod(axis=0))
    # The approximation is for high levels. No search is less likely to succeed than one look.
    return float(max(-np.expm1(-clumps), 2 * ndtr(-worst)))
