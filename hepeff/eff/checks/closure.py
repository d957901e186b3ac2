"""`closure`: weight the selected sample by 1 / ε, and test whether that gives the original."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from hepeff._arrays import Floats
from hepeff.eff.checks.correction import Correction, correct
from hepeff.eff.checks.residuals import (
    Residuals,
    bin_edges,
    combined,
    compare,
    decimals,
    largest_of_many,
)
from hepeff.eff.checks.results import Closure, Comparison, Discrepancy
from hepeff.eff.checks.second_classifier import classifier_test
from hepeff.eff.model import Model
from hepeff.eff.recipe import run
from hepeff.eff.statistics import simes
from hepeff.eff.table import Sample, build_table, check_generated
from hepeff.errors import InputError
from hepeff.kinematics import mass

Regions = Mapping[str, Mapping[str, tuple[float, float]]]


def slices(variable: str, edges: ArrayLike) -> dict[str, dict[str, tuple[float, float]]]:
    """Regions for `closure`: one between each two neighbouring edges of a variable."""
    return {
        f"{low:.5g} <= {variable} < {high:.5g}": {variable: (low, high)}
        for low, high in pairwise(np.asarray(edges, dtype=np.float64).tolist())
    }


def closure(
    model: Model,
    original: Any,
    selected: Any = None,
    *,
    passed: ArrayLike | None = None,
    original_weight: ArrayLike | None = None,
    selected_weight: ArrayLike | None = None,
    original_ids: ArrayLike | None = None,
    selected_ids: ArrayLike | None = None,
    generated: float | None = None,
    spectators: Sequence[str] = (),
    regions: Regions | None = None,
    seed: int = 0,
) -> Closure:
    """Test a model on samples, which are given as to `fit`.

    They may be new ones, or those that the model was fitted to. It recognises those, and judges
    each event by the member that has not seen it. The normalisation is tested only for an
    absolute model, and `passed` or `generated`; otherwise the shapes are.

    Parameters
    ----------
    spectators
        Further columns to compare. One that does not close is missing from the model's
        variables, or differs between the samples for another reason than the selection.
    regions
        Each region's name, and its ranges ``low <= column < high``; `slices` makes such a
        mapping. By default, slices of every variable.
    """
    limited = [name for ranges in (regions or {}).values() for name in ranges]
    extra = [name for name in dict.fromkeys([*spectators, *limited]) if name not in model.variables]
    table = build_table(
        Sample("original", original, original_weight, original_ids),
        Sample("selected", selected, selected_weight, selected_ids),
        passed,
        model.variables,
        model.decay,
        extra,
    )
    check_generated(generated, table, passed)
    if generated is not None and not model.absolute:
        msg = "the model is relative, so a generated count has nothing to test: leave it out"
        raise InputError(msg)
    with threadpool_limits(1):
        correction = correct(model, table, model.absolute and passed is not None, generated, seed)
        columns = _columns(model, correction.inputs, extra)
        untrained = [name for name in extra if name in spectators]
        trained = [name for name in columns if name not in extra]
        return _test(model, correction, columns, trained, untrained, regions)


def _columns(model: Model, inputs: Floats, extra: Sequence[str]) -> dict[str, Floats]:
    """The variables or, if there are none, the masses of pairs of daughters; then the rest."""
    columns = dict(zip(model.variables, inputs, strict=False))
    if not columns:
        momenta = inputs[: 4 * len(model.decay)].reshape(len(model.decay), 4, -1)
        for (a, p), (b, q) in combinations(zip(model.decay, momenta, strict=True), 2):
            columns[f"m({a} {b})"] = mass((p + q).T)
    return columns | dict(zip(extra, inputs[len(inputs) - len(extra) :], strict=True))


def _default_regions(columns: Mapping[str, Floats], events: float) -> Regions:
    regions: dict[str, dict[str, tuple[float, float]]] = {}
    count = int(np.clip(events / 500, 0, 4 if len(columns) <= 6 else 2))
    for name, values in columns.items():
        if count > 1 and len(columns) > 1:
            edges = np.quantile(values[:50_000], np.linspace(0, 1, count + 1))
            # Edges that read well, and still enclose all values.
            digits = decimals(np.ptp(np.quantile(values[:50_000], [0.25, 0.75])) or np.ptp(values))
            edges[[0, -1]] = values.min() - 0.5 / 10.0**digits, values.max() + 0.51 / 10.0**digits
            regions |= slices(name, np.unique(edges.round(digits) + 0.0))
    return regions


def _test(
    model: Model,
    correction: Correction,
    columns: dict[str, Floats],
    trained: list[str],
    untrained: list[str],
    regions: Regions | None,
) -> Closure:
    rows = correction.residuals
    whole = rows.variance.sum()
    events = min(rows.original.sum() ** 2 / whole, len(rows))
    found: list[Discrepancy] = []

    def compare_all(names: Sequence[str], index: Any, region: str = "") -> list[Comparison]:
        part: Residuals = rows.take(index) if region else rows
        share = part.variance.sum() / whole
        bins = int(np.clip(np.sqrt(events * share / 20), 3, 20 if region else 40))
        comparisons = []
        for name in names:
            values = columns[name][index]
            comparison, largest = compare(
                part, share, name, values, bin_edges(values, bins), region
            )
            comparisons.append(comparison)
            found.extend(largest)
        return comparisons

    varying = [name for name in trained if np.ptp(columns[name]) > 0] or trained[:1]
    projections = compare_all(varying, slice(None))
    spectators = compare_all(untrained, slice(None))
    if regions is None:
        regions = _default_regions({name: columns[name] for name in varying}, events)
    in_regions = []
    for region, ranges in regions.items():
        inside = np.ones(len(rows), bool)
        for name, (low, high) in ranges.items():
            inside &= (columns[name] >= low) & (columns[name] < high)
        if inside.any():
            others = [name for name in varying if name not in ranges] or varying
            in_regions += compare_all(others, np.flatnonzero(inside), region or "everywhere")

    classifier = _second_classifier(model, correction, {n: columns[n] for n in varying + untrained})
    local = largest_of_many(found, projections + spectators + in_regions)
    found += classifier[1] if classifier else []
    tests = {
        "projections": combined(projections),
        "spectators": combined(spectators),
        "regions": combined(in_regions),
        "worst bins": local,
        "classifier": classifier[0].p_value if classifier else None,
    }
    if total := correction.normalisation:
        tests["normalisation"] = math.erfc(abs(total.pull) / math.sqrt(2))
        found.append(total)
    p_values = {name: p for name, p in tests.items() if p is not None}
    overall = simes(list(p_values.values()))
    if correction.unweighted is not None:
        p_value, discrepancy = correction.unweighted
        p_values["no weight"] = p_value
        # This test is one-sided and nearly always 1, so it does not share the others' budget.
        overall = min(overall, 10 * p_value)
        found.append(discrepancy)
    nothing = Discrepancy(
        "all events (no bin has enough events, or failures, to test)",
        0.0,
        events**-0.5,
        0.0,
    )
    return Closure(
        overall,
        p_values,
        max(found, key=lambda discrepancy: abs(discrepancy.pull), default=nothing),
        correction.unrecoverable,
        projections,
        spectators,
        in_regions,
        classifier[0] if classifier else None,
        correction.score,
        rows.own,
        not rows.normalised or total is not None,
    )


def _second_classifier(
    model: Model, correction: Correction, columns: dict[str, Floats]
) -> tuple[Comparison, list[Discrepancy]] | None:
    size = len(correction.residuals.variations)
    rows = replace(correction.residuals.take(np.arange(size)), stand_for=1.0)
    columns = {name: values[:size] for name, values in columns.items()}
    x = list(columns.values())
    if model.decay:
        inputs = correction.inputs[: len(model.variables) + 4 * len(model.decay), :size]
        chunks = np.array_split(inputs, 1 + size // 4096, axis=1)
        x += list(
            np.hstack([run(model.features, c)[list(model.spread.inputs[:16])] for c in chunks])
        )
    return classifier_test(np.array(x, np.float32), rows, correction.half[:size], columns)
