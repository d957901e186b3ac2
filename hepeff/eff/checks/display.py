"""What closure keeps for plots alone. Nothing here enters a verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.eff.checks.binning import Axis, Columns, Ranges, fill
from hepeff.eff.checks.comparison import compare, differences
from hepeff.eff.checks.correction import Evaluated
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.results import Comparison, Examples
from hepeff.eff.columns import numbers
from hepeff.errors import InputError, suggest

Bins = Mapping[str, ArrayLike]

# A pull is a dense matrix problem in the bins, and no plot resolves more than this.
MOST_BINS = 200
# So many events give a projection of the model to a few per mille, and take 10 MB.
MOST_EXAMPLES = 50_000


def checked_bins(bins: Bins | None, variables: Sequence[str]) -> dict[str, Floats]:
    """The edges that a user asks for, by variable."""
    checked = {}
    for name, given in (bins or {}).items():
        if name not in variables:
            msg = f"there are bins for {name!r}, which is not compared{suggest(name, variables)}"
            raise InputError(msg)
        checked[name] = edges = numbers(given, f"the edges of {name}")
        is_rising = np.isfinite(edges).all() and np.all(np.diff(edges) > 0)
        if not is_rising or not 2 <= len(edges) <= MOST_BINS + 1:
            msg = f"the edges of {name} must be 2 to {MOST_BINS + 1} finite, rising numbers"
            raise InputError(msg)
    return checked


def rebinned(
    comparisons: Sequence[Comparison],
    bins: Mapping[str, Floats],
    rows: Residuals,
    probes: Probes,
    columns: Columns,
) -> list[Comparison]:
    """The same comparisons, with those of a variable in `bins` made anew between those edges.

    Events beyond the outer edges are left out, and both edges belong to the range.
    """

    def planned(old: Comparison) -> tuple[str, Ranges, Mapping[str, Axis]]:
        edges = bins[old.variable]
        low, high = old.ranges.get(old.variable, (-np.inf, np.inf))
        shown = max(low, edges[0]), min(high, np.nextafter(edges[-1], np.inf))
        return old.region, {**old.ranges, old.variable: shown}, {old.variable: Axis(edges)}

    plan = [planned(old) for old in comparisons if old.variable in bins]
    new = iter(fill(rows, probes, columns, plan) if plan else ())
    return [
        compare(differences(next(new), rows.normalised), rows) if old.variable in bins else old
        for old in comparisons
    ]


def examples(
    columns: Columns,
    weight: Floats,
    found: Evaluated,
    probes: Probes,
    mean: float,
    *,
    is_absolute: bool,
) -> Examples:
    """Original events from among the probes, and the same share of those without a weight."""
    kept = np.flatnonzero(probes.rows.original)[:MOST_EXAMPLES]
    index, eff = probes.index[kept], found.eff[probes.index[kept]]
    lost = np.flatnonzero(~found.good & (weight != 0))
    share = len(index) / np.count_nonzero(weight[found.good])
    lost = lost[
        np.linspace(0, len(lost) - 1, min(int(share * len(lost)), MOST_EXAMPLES), dtype=int)
    ]

    def at(rows: Any) -> dict[str, Floats]:
        return {name: values[rows] for name, values in columns.items()}

    shifts = probes.variations[kept] * eff[:, None].astype(np.float32)
    is_binomial = is_absolute and probes.rows.subset and not probes.rows.normalised
    return Examples(at(index), weight[index], eff, shifts, at(lost), mean, is_absolute, is_binomial)
