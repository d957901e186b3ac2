"""All tests of whether the corrected sample has the shape of the original one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Singles
from hepeff.eff.checks.binning import (
    EXAMPLES,
    Axis,
    Columns,
    Ranges,
    Regions,
    axis_for,
    bin_count,
    default_regions,
    fill,
    inside,
)
from hepeff.eff.checks.comparison import compare, differences
from hepeff.eff.checks.residuals import Probes, Residuals
from hepeff.eff.checks.results import Comparison, Discrepancy
from hepeff.eff.checks.runs import chance_of_worst, scan
from hepeff.eff.checks.second_classifier import classifier_test
from hepeff.eff.statistics import simes

MOST_BINS, MOST_BINS_IN_REGION = 40, 20


@dataclass(frozen=True)
class Shapes:
    """The p-value of each kind of test that had something to test, and what the tests found."""

    tests: dict[str, float]
    discrepancies: list[Discrepancy]
    projections: list[Comparison]
    spectators: list[Comparison]
    regions: list[Comparison]
    classifier: Comparison | None


def compare_shapes(
    rows: Residuals,
    probes: Probes,
    columns: Columns,
    variables: Sequence[str],
    spectators: Sequence[str],
    regions: Regions | None,
    features: Singles | None = None,
    categories: Regions | None = None,
) -> Shapes:
    """Compare the `variables` and `spectators` among the `columns`.

    `regions` are by default slices of every variable, and the `categories` are tested besides.
    The second classifier also gets the probes' `features`, shape (features, probes).
    """
    probed = {name: columns[name][probes.index] for name in (*variables, *spectators)}
    varying = [name for name in variables if np.ptp(probed[name]) > 0] or list(variables[:1])
    if regions is None:
        events = _events(rows, np.ones(len(rows), bool))
        fixed = {name for ranges in (categories or {}).values() for name in ranges}
        sliced = {name: columns[name] for name in varying if name not in fixed}
        regions = default_regions(sliced, probes.index, events)

    plan: list[tuple[str, Ranges, Mapping[str, Axis]]] = [
        ("", {}, _axes(rows, columns, {}, [*varying, *spectators]))
    ]
    for region, ranges in {**(categories or {}), **regions}.items():
        others = [name for name in varying if name not in ranges] or varying
        plan.append((region or "everywhere", ranges, _axes(rows, columns, ranges, others)))
    found = [differences(binned, rows.normalised) for binned in fill(rows, probes, columns, plan)]
    comparisons = [compare(each, rows) for each in found]
    scans = [runs for each in found if (runs := scan(each, rows))]

    probed = {name: probed[name] for name in (*varying, *spectators)}
    x = np.array([*probed.values(), *(() if features is None else features)], np.float32)
    classifier, tails = classifier_test(x, probes, probed) or (None, [])
    whole = len(plan[0][2])
    kinds = {
        "projections": comparisons[: len(varying)],
        "spectators": comparisons[len(varying) : whole],
        "regions": comparisons[whole:],
    }
    tests = {kind: _combined(group) for kind, group in kinds.items()}
    tests["worst bins"] = chance_of_worst(scans)
    tests["classifier"] = classifier.p_value if classifier else None
    return Shapes(
        {kind: p_value for kind, p_value in tests.items() if p_value is not None},
        [runs.worst for runs in scans] + tails,
        kinds["projections"],
        kinds["spectators"],
        kinds["regions"],
        classifier,
    )


def project(rows: Residuals, probes: Probes, columns: Columns) -> list[Comparison]:
    """Only the χ² test of each column."""
    filled = fill(rows, probes, columns, [("", {}, _axes(rows, columns, {}, list(columns)))])
    return [compare(differences(binned, rows.normalised), rows) for binned in filled]


def _events(rows: Residuals, chosen: np.ndarray) -> float:
    """The rows of the rarer kind: those that are selected, or those that are not."""
    selected = rows.selected[chosen] != 0
    return float(min(selected.sum(), np.count_nonzero(rows.original[chosen][~selected])))


def _axes(
    rows: Residuals, columns: Columns, ranges: Ranges, names: Sequence[str]
) -> Mapping[str, Axis]:
    """The bins of each variable within a region; none if the region is empty."""
    chosen = inside(columns, ranges) & (rows.factor > 0)
    examples = np.flatnonzero(chosen)
    examples = examples[:: 1 + len(examples) // EXAMPLES]
    bins = bin_count(_events(rows, chosen), MOST_BINS_IN_REGION if ranges else MOST_BINS)
    return {name: axis_for(columns[name][examples], bins) for name in names if len(examples)}


def _combined(comparisons: list[Comparison]) -> float | None:
    """One p-value for the comparisons that had bins to test, or None if none had."""
    p_values = [comparison.p_value for comparison in comparisons if comparison.ndf]
    return simes(p_values) if p_values else None
