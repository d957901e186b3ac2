"""Corrected minus original, row by row, and the test of its sums in bins."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import hist
import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, ndtr

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.checks.results import Comparison, Discrepancy
from hepeff.eff.histograms import weighted_histogram
from hepeff.eff.statistics import bin_sums, simes

# A bin is tested only if this many effective events make its sum roughly Gaussian.
FEWEST_IN_BIN = 15.0
# However flexible a fit is, it is not assumed to absorb more than this of any fluctuation.
MOST_ABSORBED = 0.85


@dataclass(frozen=True)
class Residuals:
    """The rows that the model gives a weight, in random order.

    Attributes
    ----------
    original, selected, corrected
        Each row's weight in the three samples.
    variance
        Of corrected − original. Summed in a bin, it is what a right model would have.
    skew
        Its third cumulant, in the same sense.
    variations
        For the first rows only: the relative change of the efficiency in each variation.
    stand_for
        How many rows each of those stands for.
    normalised
        Whether the corrected sample was scaled to the sum of the original.
    own
        Whether the model was fitted to these samples.
    """

    original: Floats
    selected: Floats
    corrected: Floats
    variance: Floats
    skew: Floats
    variations: Singles
    stand_for: float
    normalised: bool
    own: bool

    def __len__(self) -> int:
        return len(self.original)

    @cached_property
    def shifts(self) -> Singles:
        """What each variation does to the expected corrected weight of the first rows."""
        weights = self.stand_for * self.original[: len(self.variations), None]
        return self.variations * weights.astype(np.float32)

    def take(self, rows: Ints) -> Self:
        """Rows in ascending order."""
        arrays = {f.name: getattr(self, f.name)[rows] for f in fields(self)[:5]}
        return replace(
            self, **arrays, variations=self.variations[rows[rows < len(self.variations)]]
        )


def bin_edges(values: Floats, bins: int) -> Floats:
    """Even bins that long tails do not stretch, or one bin for each of a few values."""
    values = values[:50_000]
    if len(levels := np.unique(values)) <= max(bins, 12):
        padding = np.diff(levels).min(initial=2 * max(abs(levels[0]), 0.5)) / 2
        return np.r_[levels[0] - padding, (levels[1:] + levels[:-1]) / 2, levels[-1] + padding]
    low, high = np.quantile(values, [0.005, 0.995])
    reach = (high - low) / 10 or np.inf
    return np.linspace(max(levels[0], low - reach), min(levels[-1], high + reach), bins + 1)


def decimals(span: float) -> int:
    """How many tell apart the edges of bins across such a range."""
    return 1 - int(np.floor(np.log10(span / 2)))


def bin_index(values: Floats, edges: Floats) -> Ints:
    """The outer bins also hold what lies beyond them."""
    return np.searchsorted(edges[1:-1], values, side="right")


def histogram(name: str, edges: Floats, values: Floats, variances: Floats) -> hist.Hist[Any]:
    return weighted_histogram([hist.axis.Variable(edges, name="x", label=name)], values, variances)


def filled(name: str, edges: Floats, index: Ints, weights: Floats) -> hist.Hist[Any]:
    sums = (bin_sums(index, w, len(edges) - 1) for w in (weights, weights**2))
    return histogram(name, edges, next(sums), next(sums))


def gaussian_pulls(difference: Any, variance: Any, skew: Any) -> Any:
    """The Gaussian equivalent of a skewed sum (Wilson and Hilferty's cube root)."""
    pull, skewness = difference / np.sqrt(variance), np.clip(skew / variance**1.5, -1, 1)
    inner = 1 + skewness * pull / 2
    # The same as 6 / skewness * (cbrt(inner) - 1), without the division; linear in the far tail.
    root = np.cbrt(np.maximum(inner, 0.2))
    return 3 * pull / (root**2 + root + 1) + skewness / 6


def compare(
    rows: Residuals, share: float, variable: str, values: Floats, edges: Floats, region: str
) -> tuple[Comparison, list[Discrepancy]]:
    """Histogram and test the rows, which hold this `share` of the whole variance."""
    index, bins = bin_index(values, edges), len(edges) - 1
    original, selected, corrected = (
        filled(variable, edges, index, w) for w in (rows.original, rows.selected, rows.corrected)
    )
    variance, skew = (bin_sums(index, w, bins) for w in (rows.variance, rows.skew))
    probes = len(rows.shifts)
    members = csr_array(
        (np.ones(probes, np.float32), (index[:probes], np.arange(probes))), (bins, probes)
    )
    shifts = (members @ rows.shifts).astype(np.float64)
    model_variance = np.sum(shifts**2, axis=1)
    content, difference = original.values(), corrected.values() - original.values()
    used = (variance > 0) & (content > 0) & (content**2 > FEWEST_IN_BIN * variance)
    used &= skew**2 < variance**3 / 4

    pulls, errors = np.zeros(bins), np.sqrt(variance + model_variance * (not rows.own))
    pulls[used] = gaussian_pulls(difference[used], errors[used] ** 2, skew[used])
    scaled = shifts[used] / np.sqrt(variance[used, None])
    covariance = np.eye(used.sum()) + (-1 if rows.own else 1) * scaled @ scaled.T
    if rows.normalised and used.any():
        # The corrected sample was scaled to the original's sum, which takes out one fluctuation.
        direction = np.sqrt(share * variance[used] / variance.sum())
        covariance -= np.outer(direction, direction)
    z = pulls[used] * errors[used] / np.sqrt(variance[used])
    chi2, ndf, p_value = _chi_square(z, covariance, rows.own)

    comparison = Comparison(
        variable,
        region,
        original,
        selected,
        corrected,
        histogram(variable, edges, pulls, used.astype(float)),
        np.sqrt(model_variance),
        chi2,
        ndf,
        p_value,
    )
    return comparison, _largest(comparison, used, errors, shifts, variance)


def _chi_square(z: Floats, covariance: Floats, own: bool) -> tuple[float, float, float]:
    """χ², its mean for a right model, and its p-value."""
    values, vectors = np.linalg.eigh(covariance)
    if not own:
        kept = values > 1 - MOST_ABSORBED
        chi2, ndf = float(np.sum((z @ vectors[:, kept]) ** 2 / values[kept])), int(kept.sum())
        return chi2, float(ndf), float(chdtrc(ndf, chi2)) if ndf else 1.0
    # What the fit absorbed is known only roughly, so the covariance is not inverted: the plain
    # χ² is matched to a scaled χ² distribution with the same mean and variance.
    values = np.maximum(values, 1 - MOST_ABSORBED)
    chi2, mean = float(z @ z), float(values.sum())
    if not mean:
        return 0.0, 0.0, 1.0
    scale = values @ values / mean
    return chi2, mean, float(chdtrc(mean / scale, chi2 / scale))


def _largest(
    comparison: Comparison, used: Any, errors: Floats, shifts: Floats, variance: Floats
) -> list[Discrepancy]:
    """The most significant run of neighbouring bins, if any bin was tested."""
    if not used.any():
        return []
    edges, content = comparison.original.axes[0].edges, comparison.original.values() * used
    deviations = comparison.pulls.values() * errors
    model = shifts * (errors**2 > variance * (1 + 1e-9))[:, None]

    def runs(values: Floats) -> Floats:
        sums = np.cumsum(np.insert(values, 0, 0.0, axis=0), axis=0)
        first, last = np.triu_indices(len(sums), 1)
        return sums[last] - sums[first]

    spread = np.sqrt(runs(variance * used) + np.sum(runs(model * used[:, None]) ** 2, axis=1))
    pulls = runs(deviations) / np.where(runs(content) > 0, spread, np.inf)
    best = int(np.argmax(np.where(runs(content) > 0, np.abs(pulls), -1)))
    first, last = (int(ends[best]) for ends in np.triu_indices(len(edges), 1))
    low, high = edges[[first, last]].round(1 + decimals(np.ptp(edges))) + 0.0
    where = f"{low:.6g} < {comparison.variable} < {high:.6g}"
    total = runs(content)[best]
    size = runs((comparison.corrected.values() - comparison.original.values()) * used)[best] / total
    name = f"{comparison.region} and {where}" if comparison.region else where
    return [Discrepancy(name, float(size), float(spread[best] / total), float(pulls[best]))]


def combined(comparisons: list[Comparison]) -> float | None:
    """One p-value for the comparisons that had bins to test, or None if none had."""
    p_values = [comparison.p_value for comparison in comparisons if comparison.ndf]
    return simes(p_values) if p_values else None


def largest_of_many(found: list[Discrepancy], comparisons: list[Comparison]) -> float | None:
    """The chance that some run of bins is as far off as the worst one, which a χ² would dilute."""
    if not found:
        return None
    bins = np.array([np.count_nonzero(c.pulls.variances()) for c in comparisons])
    # Runs overlap: about half of them count as independent looks.
    looks = max(float(np.sum(bins * (bins + 1))) / 4, 1.0)
    single = 2 * ndtr(-max(abs(discrepancy.pull) for discrepancy in found))
    return float(-np.expm1(-looks * single))
