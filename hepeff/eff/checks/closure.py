"""`closure`: weight the selected sample by 1 / ε, and test whether that gives the original."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from hepeff._arrays import Floats
from hepeff.eff.categories import name_of
from hepeff.eff.checks.binning import Regions
from hepeff.eff.checks.correction import decay_features, draw_probes, evaluate, score_curve
from hepeff.eff.checks.display import Bins, checked_bins, examples, rebinned
from hepeff.eff.checks.residuals import Residuals
from hepeff.eff.checks.results import Closure, Discrepancy
from hepeff.eff.checks.shapes import compare_shapes
from hepeff.eff.checks.totals import against_generated, without_weight
from hepeff.eff.generated import Generated
from hepeff.eff.model import Model
from hepeff.eff.rows import table_for
from hepeff.eff.statistics import simes
from hepeff.eff.table import FEWEST_EVENTS, Sample, Table, effective_count
from hepeff.errors import InputError
from hepeff.kinematics import mass

# The test of the events without a weight is one-sided and nearly always gives 1. It gets a tenth
# of the others' rate of false failures on top, and not a share of theirs.
NO_WEIGHT_SHARE = 0.1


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
    original_cut: ArrayLike | str | None = None,
    generated: Generated | None = None,
    check_units: bool = True,
    spectators: Sequence[str] = (),
    regions: Regions | None = None,
    bins: Bins | None = None,
    tolerance: float = 0.0,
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
        mapping. By default, slices of every variable. Each of the model's categories is tested too.
    bins
        For a variable or a spectator, the edges of the bins in which the result holds its
        comparisons. The verdict does not depend on them: it rests on bins that closure chooses.
    tolerance
        A relative discrepancy, such as 0.005, that does not count against the model. Millions of
        events make significant what may be far below an analysis's other uncertainties.
    """
    if not 0 <= tolerance < 1:
        msg = f"the tolerance is a fraction from 0 to below 1, such as 0.005, not {tolerance:g}"
        raise InputError(msg)
    limited = [name for ranges in (regions or {}).values() for name in ranges]
    extra = [name for name in dict.fromkeys([*spectators, *limited]) if name not in model.variables]
    made, expected = table_for(
        model,
        Sample("original", original, original_weight, original_ids),
        Sample("selected", selected, selected_weight, selected_ids),
        passed,
        extra,
        original_cut=original_cut,
        generated=generated,
        check_units=check_units,
    )
    table = made.table
    if generated is not None and not model.absolute:
        msg = "the model is relative, so a generated count has nothing to test: leave it out"
        raise InputError(msg)
    columns = _columns(model, table.inputs, extra)
    with threadpool_limits(1):
        return _test(
            model,
            table,
            columns,
            variables=[name for name in columns if name not in extra],
            spectators=[name for name in extra if name in spectators],
            regions=regions,
            bins=checked_bins(bins, list(columns)),
            normalised=not model.absolute or passed is None,
            quasi_random=made.exact_original,
            generated=None if expected is None else float(expected.sum()),
            tolerance=tolerance,
            seed=seed,
        )


def _columns(model: Model, inputs: Floats, extra: Sequence[str]) -> dict[str, Floats]:
    """The variables or, if there are none, the masses of pairs of daughters; then the rest."""
    columns = dict(zip(model.variables, inputs, strict=False))
    if not columns:
        momenta = inputs[: 4 * len(model.decay)].reshape(len(model.decay), 4, -1)
        for (a, p), (b, q) in combinations(zip(model.decay, momenta, strict=True), 2):
            columns[f"m({a} {b})"] = mass((p + q).T)
    return columns | dict(zip(extra, inputs[len(inputs) - len(extra) :], strict=True))


def _categories(model: Model) -> Regions:
    """A region for each of the model's categories."""

    def around(label: float) -> tuple[float, float]:
        """A label that is no whole number is known in single precision."""
        margin = 1e-6 * abs(label) * (label % 1 != 0)
        return label - margin, float(np.nextafter(label + margin, np.inf))

    means = model.categories.means if model.categories else ()
    return {
        name_of(mean.category): {name: around(label) for name, label in mean.category.items()}
        for mean in means
        if mean.category
    }


def _test(
    model: Model,
    table: Table,
    columns: dict[str, Floats],
    *,
    variables: list[str],
    spectators: list[str],
    regions: Regions | None,
    bins: dict[str, Floats],
    normalised: bool,
    quasi_random: bool,
    generated: float | None,
    tolerance: float,
    seed: int,
) -> Closure:
    found = evaluate(model, table)
    events = min(effective_count(w[found.good]) for w in (table.total, table.passed))
    if events < FEWEST_EVENTS:
        msg = (
            "the model gives next to none of these events a weight: check that they have the "
            "units and the definitions of the samples that it was fitted to"
        )
        raise InputError(msg)
    rows = Residuals.of(
        table.total,
        table.passed,
        np.divide(1, found.eff, np.zeros(len(table)), where=found.good),
        normalised=normalised,
        own=found.own,
        quasi_random=quasi_random,
        tolerance=tolerance,
    )
    probes = draw_probes(model, table, rows, seed)
    scale = float(rows.factor[probes.index[0]] * found.eff[probes.index[0]])
    features = decay_features(model, table, probes)
    shapes = compare_shapes(
        rows, probes, columns, variables, spectators, regions, features, _categories(model)
    )

    tests, discrepancies = dict(shapes.tests), list(shapes.discrepancies)
    if generated is not None:
        tests["normalisation"], total = against_generated(table, found, probes, generated)
        discrepancies.append(total)
    overall = simes(list(tests.values()))
    if stray := without_weight(table, found, scale, tolerance):
        tests["no weight"] = stray[0]
        overall = min(overall, stray[0] / NO_WEIGHT_SHARE)
        discrepancies.append(stray[1])
    untested = "all events (no bin has enough events, or failures, to test)"
    nothing = Discrepancy(untested, 0.0, events**-0.5, 0.0)
    return Closure(
        overall,
        tests,
        max(discrepancies, key=lambda discrepancy: abs(discrepancy.pull), default=nothing),
        float(np.clip(table.total[~found.good].sum() / table.total.sum(), 0.0, 1.0)),
        rebinned(shapes.projections, bins, rows, probes, columns),
        rebinned(shapes.spectators, bins, rows, probes, columns),
        rebinned(shapes.regions, bins, rows, probes, columns),
        shapes.classifier,
        score_curve(model, rows, found, scale),
        cross_fitted=found.own,
        tests_scale=not normalised or generated is not None,
        tolerance=tolerance,
        examples=examples(
            columns,
            table.total,
            found,
            probes,
            scale / rows.even_factor,
            is_absolute=model.absolute,
        ),
    )
