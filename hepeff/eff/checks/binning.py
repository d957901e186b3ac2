"""The bins and the regions of a closure test, and the sums of the rows in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from hepeff._arrays import Flags, Floats, Ints, Singles
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.variance import COLUMNS

Ranges = Mapping[str, tuple[float, float]]
Regions = Mapping[str, Ranges]
Columns = Mapping[str, Floats]

# Rows are summed in pieces of this size, so that the memory does not grow with the samples.
CHUNK = 32_768
# Edges are chosen from so many values.
EXAMPLES = 50_000


class Axis(NamedTuple):
    """The edges of bins and, if each bin holds one value, those `levels`."""

    edges: Floats
    levels: Floats | None = None

    def describe(self, variable: str, first: int, last: int) -> str:
        """These bins, in words."""
        if self.levels is None:
            low, high = self.edges[[first, last + 1]].round(1 + decimals(np.ptp(self.edges))) + 0.0
            return f"{low:.6g} < {variable} < {high:.6g}"
        low, high = self.levels[[first, last]]
        return (
            f"{variable} = {low:.7g}" if low == high else f"{low:.7g} <= {variable} <= {high:.7g}"
        )


@dataclass(frozen=True)
class Binned:
    """One variable in one region. A last bin holds all rows outside the region.

    Attributes
    ----------
    sums
        Shape (bins + 1, columns of `Sums`).
    shifts
        Shape (bins + 1, variations): what each variation of the model does to the residuals.
    """

    variable: str
    region: str
    axis: Axis
    sums: Floats
    shifts: Floats
    ranges: Ranges = field(default_factory=dict, kw_only=True)


def slices(variable: str, edges: ArrayLike) -> dict[str, dict[str, tuple[float, float]]]:
    """Regions for `closure`: one between each two neighbouring edges of a variable."""
    return {
        f"{low:.5g} <= {variable} < {high:.5g}": {variable: (low, high)}
        for low, high in pairwise(np.asarray(edges, dtype=np.float64).tolist())
    }


def default_regions(columns: Columns, probes: Ints, events: float) -> Regions:
    """Up to four slices of every variable, each with 500 events or more."""
    regions: dict[str, dict[str, tuple[float, float]]] = {}
    count = int(np.clip(events / 500, 0, 4 if len(columns) <= 6 else 2))
    for name, column in columns.items() if count > 1 and len(columns) > 1 else ():
        values = column[probes]
        edges = np.quantile(values[:EXAMPLES], np.linspace(0, 1, count + 1))
        # Edges that read well, and still enclose all values.
        digits = decimals(np.ptp(np.quantile(values[:EXAMPLES], [0.25, 0.75])) or np.ptp(values))
        edges[[0, -1]] = values.min() - 0.5 / 10.0**digits, values.max() + 0.51 / 10.0**digits
        regions |= slices(name, np.unique(edges.round(digits) + 0.0))
    return regions


def bin_count(events: float, most: int) -> int:
    """Bins grow with the root of the events, so that each also gets fuller."""
    return int(np.clip(np.sqrt(events / 10), 3, most))


def axis_for(values: Floats, bins: int) -> Axis:
    """Even bins that long tails do not stretch, or one bin for each of a few values."""
    values = values[:: 1 + len(values) // EXAMPLES]
    if len(levels := np.unique(values)) <= max(bins, 12):
        padding = np.diff(levels).min(initial=2 * max(abs(levels[0]), 0.5)) / 2
        between = (levels[1:] + levels[:-1]) / 2
        return Axis(np.r_[levels[0] - padding, between, levels[-1] + padding], levels)
    low, high = np.quantile(values, [0.005, 0.995])
    reach = (high - low) / 10 or np.inf
    return Axis(np.linspace(max(levels[0], low - reach), min(levels[-1], high + reach), bins + 1))


def decimals(span: float) -> int:
    """How many tell apart the edges of bins across such a range."""
    return 1 - int(np.floor(np.log10(span / 2)))


def bin_index(values: Floats | Singles, edges: Floats) -> Ints:
    """The outer bins also hold what lies beyond them."""
    return np.searchsorted(edges[1:-1], values, side="right")


def in_bins(index: Ints, terms: Any, bins: int) -> Floats:
    """Sum the rows of `terms` in the bins `index`; the result has shape (bins, columns)."""
    size = len(index)
    members = csc_array((np.ones(size, terms.dtype), index, np.arange(size + 1)), (bins, size))
    return np.asarray(members @ terms, np.float64)


def inside(columns: Columns, ranges: Ranges, rows: Any = slice(None)) -> Flags:
    """Which of these rows have low <= column < high for all the ranges."""
    found = np.ones(len(next(iter(columns.values()))[rows]), bool)
    for name, (low, high) in ranges.items():
        values = columns[name][rows]
        found &= (values >= low) & (values < high)
    return found


def whereabouts(columns: Columns, rows: Flags) -> str:
    """The ranges that hold 80% of these rows, in up to three variables that confine them most."""
    ranges = []
    for name, values in columns.items():
        low, high = np.quantile(values[rows], [0.1, 0.9])
        share = np.mean((values >= low) & (values <= high))
        ranges.append((share, f"{low:.4g} < {name} < {high:.4g}"))
    tightest, *others = sorted(ranges)[:3]
    # Rows that are not confined at all would have 80% of the others in their range too.
    return " and ".join([tightest[1], *(text for share, text in others if share < 0.6)])


def fill(
    rows: Residuals,
    probes: Probes,
    columns: Columns,
    plan: Sequence[tuple[str, Ranges, Mapping[str, Axis]]],
) -> list[Binned]:
    """Sum all rows in one pass; `plan` holds each region's name, ranges and axes by variable."""
    groups = [
        [
            Binned(
                name,
                region,
                axis,
                np.zeros((len(axis.edges), COLUMNS)),
                np.zeros((len(axis.edges), probes.variations.shape[1])),
                ranges=ranges,
            )
            for name, axis in axes.items()
        ]
        for region, ranges, axes in plan
    ]

    def add(field: str, numbers: Any, terms: Any) -> None:
        piece = {name: values[numbers] for name, values in columns.items()}
        for (_, ranges, _), group in zip(plan, groups, strict=True):
            chosen = inside(piece, ranges)
            within, rest = terms.compress(chosen, axis=0), (~chosen).astype(terms.dtype) @ terms
            for binned in group:
                index = bin_index(piece[binned.variable][chosen], binned.axis.edges)
                target = getattr(binned, field)
                target[:-1] += in_bins(index, within, len(target) - 1)
                target[-1] += rest

    for start in range(0, len(rows), CHUNK):
        part = slice(start, start + CHUNK)
        add("sums", part, rows.take(part).terms())
    for start in range(0, len(probes.index), CHUNK):
        part = slice(start, start + CHUNK)
        add("shifts", probes.index[part], probes.shifts[part] * np.float32(probes.stand_for))
    return [binned for group in groups for binned in group]
