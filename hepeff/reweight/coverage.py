"""Where there are data, but too little simulation for any weight to describe them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hist import Hist
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats
from hepeff.eff import cut_efficiency
from hepeff.eff.checks.binning import bin_index, whereabouts
from hepeff.eff.checks.comparison import histogram
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import Table
from hepeff.reweight.reweighter import Reweighter, Status

BINS = 40


@dataclass(frozen=True)
class Gap:
    """A share of the data, with its error, and in words where it lies."""

    where: str
    share: float
    error: float

    def __str__(self) -> str:
        return f"{self.share:.2%} ± {self.error:.2%} of the data lie {self.where}"


@dataclass(frozen=True)
class Spectra:
    """One variable over the range of both samples. The simulation is scaled to the data's sum."""

    variable: str
    data: Hist[Any]
    simulation: Hist[Any]
    uncovered: Hist[Any]


@dataclass(frozen=True)
class Coverage:
    """The data with a non-zero status: all of them, by cause with the largest first, and binned."""

    uncovered: Gap
    gaps: list[Gap]
    spectra: list[Spectra]


def coverage(reweighter: Reweighter, table: Table, status: NDArray[Any]) -> Coverage:
    """From each row's status."""
    data = np.flatnonzero(table.passed)
    columns = dict(zip(reweighter.variables, table.inputs, strict=False))

    def gap(where: str, rows: Flags) -> Gap:
        found = cut_efficiency(rows[data], table.passed[data])
        return Gap(where, found.value, found.error)

    causes, outside = {}, status == Status.OUTSIDE
    corners = outside.copy()
    for name, (low, high) in reweighter.ratio.ranges.items():
        simulated = columns[name][table.total != 0]
        sides = {
            f"below the simulation's lowest {name}, {simulated.min():.4g}": columns[name] < low,
            f"above the simulation's highest {name}, {simulated.max():.4g}": columns[name] > high,
        }
        for where, rows in sides.items():
            causes[where] = rows
            corners &= ~rows
    causes["in corners of two variables that the simulation leaves empty"] = corners
    if (thin := (status == Status.THIN) & (table.passed != 0)).any():
        causes[f"where the simulation is thin, mostly at {whereabouts(columns, thin)}"] = thin
    gaps = [gap(where, rows) for where, rows in causes.items() if rows[data].any()]
    uncovered = status != Status.GOOD
    return Coverage(
        gap("where the simulation does not cover them", uncovered),
        sorted(gaps, key=lambda each: -each.share),
        [_spectra(name, values, table, uncovered) for name, values in columns.items()],
    )


def _spectra(name: str, values: Floats, table: Table, uncovered: Flags) -> Spectra:
    edges = _edges(values)
    index = bin_index(values, edges)
    scaled = table.total * (table.passed.sum() / table.total.sum())
    filled = (
        histogram(name, edges, *(bin_sums(index, w, len(edges) - 1) for w in (weight, weight**2)))
        for weight in (table.passed, scaled, table.passed * uncovered)
    )
    return Spectra(name, *filled)


def _edges(values: Floats) -> Floats:
    """Over all values: even, or logarithmic for a long tail, or around whole numbers."""
    low, high = float(values.min()), float(values.max())
    if np.all(values == np.rint(values)) or low == high:
        return np.arange(low - 0.5, high + 0.5 + (step := np.ceil((high - low + 1) / BINS)), step)
    if low > 0 and high - low > 20 * (np.median(values) - low):
        return np.geomspace(max(low, np.quantile(values, 0.001)), high, BINS + 1)
    return np.linspace(low, high, BINS + 1)
