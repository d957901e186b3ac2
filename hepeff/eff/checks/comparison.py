"""The χ² test of one variable in one region."""

from dataclasses import dataclass
from typing import Any

import hist
import numpy as np
from scipy.special import chdtrc

from hepeff._arrays import Floats
from hepeff.eff.checks.binning import Binned
from hepeff.eff.checks.residuals import Residuals
from hepeff.eff.checks.results import Comparison
from hepeff.eff.checks.variance import Sums, beyond, significance
from hepeff.eff.histograms import weighted_histogram

# The usual rule for a χ²: a bin must expect so many events. Emptier ones are tested in runs.
FEWEST_IN_BIN = 5.0
# However flexible a fit is, it is not assumed to absorb more than this of any fluctuation.
MOST_ABSORBED = 0.85
# The variations tell how much a fit has absorbed in all, but only roughly where. A search for the
# worst place finds one where they overstate it, so the searches credit only this part. Crediting
# all of it doubled their rate of false failures in toys.
CREDITED = 0.5


@dataclass(frozen=True)
class Differences:
    """Corrected − original in each bin, after the common scale is fitted if it is free.

    Their covariance is diag(variance of `sums`) − `scale` `scale`ᵀ ± `shifts` `shifts`ᵀ. The
    model's covariance adds to that of new samples. On its own it is what the fit took away, since
    an efficient estimate is uncorrelated with any residual (Hausman).
    """

    binned: Binned
    sums: Floats
    values: Floats
    scale: Floats
    shifts: Floats


def differences(binned: Binned, normalised: bool) -> Differences:
    """Fit the scale by least squares, to the bins and to what lies outside the region.

    The plain ratio of the sums would do for even weights. With uneven ones it is known only as
    well as the heaviest events allow, and would shift all other bins by many of their errors.
    """
    sums, shifts = Sums.from_columns(binned.sums), binned.shifts
    values, scale = sums.corrected - sums.original, np.zeros(len(shifts))
    if normalised:
        content, variance = (sums.corrected + sums.original) / 2, sums.variance
        precision = np.maximum(content, 0.0) / np.where(variance > 0, variance, np.inf)
        if (information := precision @ content) > 0:
            values = values - content * (precision @ values / information)
            shifts = shifts - np.outer(content, precision @ shifts / information)
            scale = content / np.sqrt(information)
    return Differences(binned, binned.sums[:-1], values[:-1], scale[:-1], shifts[:-1])


def histogram(name: str, edges: Floats, values: Floats, variances: Floats) -> hist.Hist[Any]:
    return weighted_histogram([hist.axis.Variable(edges, name="x", label=name)], values, variances)


def compare(found: Differences, rows: Residuals) -> Comparison:
    """The histograms and their χ²."""
    binned, sums = found.binned, Sums.from_columns(found.sums)
    used, variance = sums.events >= FEWEST_IN_BIN, sums.variance
    total = variance + np.sum(found.shifts**2, axis=1) * (not rows.own)
    excess = beyond(found.values, rows.tolerance * sums.original)
    pulls = significance(excess, total, sums.third_cumulant) * used

    errors = np.sqrt(variance[used])
    chi2, ndf, p_value = _chi_square(
        pulls[used] * np.sqrt(total[used]) / errors,
        found.scale[used] / errors,
        found.shifts[used] / errors[:, None],
        rows.own,
    )

    def filled(values: Floats, variances: Floats) -> hist.Hist[Any]:
        return histogram(binned.variable, binned.axis.edges, values, variances)

    return Comparison(
        binned.variable,
        binned.region,
        filled(sums.original, sums.original_square),
        filled(rows.even_factor * sums.selected, rows.even_factor**2 * sums.selected_square),
        filled(sums.corrected, sums.corrected_square),
        filled(pulls, used.astype(float)),
        np.linalg.norm(found.shifts, axis=1),
        chi2,
        ndf,
        p_value,
        found.values,
        np.sqrt(np.maximum(total, 0.0)),
        binned.axis.levels,
        binned.ranges,
    )


def _chi_square(z: Floats, scale: Floats, shifts: Floats, own: bool) -> tuple[float, float, float]:
    """χ², its mean for a right model, and its p-value; all in units of the bins' own errors.

    Modes of the covariance that are wider than a bin's own error are scaled down to it. Narrower
    ones, which a fit has absorbed, are not scaled up, since their width is known only roughly. The
    sum is matched to a χ² distribution with the same mean and variance (Satterthwaite).
    """
    if not len(z):
        return 0.0, 0.0, 1.0
    model, modes = np.linalg.eigh(shifts @ shifts.T)
    model = -np.minimum(model, MOST_ABSORBED) if own else model
    covariance = np.eye(len(z)) - np.outer(scale, scale) + (modes * model) @ modes.T
    widths, modes = np.linalg.eigh(covariance)
    # The fitted scale leaves one mode without any freedom.
    free = widths > (1 - MOST_ABSORBED) / 2
    if not free.any():
        return 0.0, 0.0, 1.0
    chi2 = float(np.sum((z @ modes[:, free]) ** 2 / np.maximum(widths[free], 1.0)))
    shares = np.minimum(widths[free], 1.0)
    unit = shares @ shares / shares.sum()
    return chi2, float(shares.sum()), float(chdtrc(shares.sum() / unit, chi2 / unit))
