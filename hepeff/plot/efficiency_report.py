"""The part of a report that is about an efficiency."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hepeff.plot import efficiency as plots
from hepeff.plot.efficiency_categories import category_sections
from hepeff.plot.labels import region_label
from hepeff.plot.report import Plot, Section, Table, Verdict

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison, Model
    from hepeff.eff.export import EfficiencyMap

_TALL = (1.0, 1.25)
_MOST_REGIONS_DRAWN = 120


def efficiency_section(
    model: Model,
    closure: Closure,
    *,
    labels: Mapping[str, str] | None = None,
    cross_checks: Mapping[str, Closure] | None = None,
    facts: Sequence[tuple[str, str]] = (),
    binned: EfficiencyMap | None = None,
    appendix: Sequence[Section] = (),
) -> Section:
    """The verdict first, then the evidence for it.

    `labels` are matplotlib texts by variable, `cross_checks` the closure of other models on the
    same events, `facts` more rows for the opening table, and `binned` a map in two variables.
    """
    labels, cross_checks = labels or {}, cross_checks or {}

    def closure_plot(name: str, comparison: Comparison, caption: str = "") -> Plot:
        others = {
            method.capitalize(): other
            for method, theirs in cross_checks.items()
            for other in _comparisons(theirs)
            if (other.variable, other.region) == (comparison.variable, comparison.region)
        }
        label, region = labels.get(comparison.variable), region_label(comparison.region, labels)
        draw = _drawing(plots.plot_closure, comparison, label=label, others=others, region=region)
        return Plot(name, draw, caption, _TALL)

    def numbered(stem: str, comparisons: Sequence[Comparison]) -> list[Plot]:
        return [closure_plot(f"{stem}_{n}", c) for n, c in enumerate(comparisons, 1)]

    blocks: list[Any] = [_verdict(closure), Table([*_facts(model, closure), *facts])]
    blocks += category_sections(model)
    projections: list[str | Plot] = [
        "The selected events, weighted by 1/ε, should match the original ones. Before that they "
        "are shown scaled to the same sum. The ratios are to the original, whose own error is the "
        "grey band; the pulls count every error.",
        *numbered("closure", closure.projections),
    ]
    blocks.append(Section("Closure in each variable", projections))
    if closure.spectators:
        untrained: list[str | Plot] = [
            "One that does not close is missing from the model, or differs between the samples for "
            "another reason than the selection.",
            *numbered("spectator", closure.spectators),
        ]
        blocks.append(Section("Variables that were not trained on", untrained))
    if closure.regions:
        worst = min(closure.regions, key=lambda comparison: comparison.p_value)
        caption = "The comparison with the smallest p-value of all regions."
        drawn = [*_region_map(closure, labels), closure_plot("worst_region", worst, caption)]
        blocks.append(Section("Closure in regions", [*drawn, _region_table(closure)]))
    if closure.classifier:
        caption = "A second classifier looks for any difference between corrected and original."
        second = closure_plot("classifier", closure.classifier, caption)
        blocks.append(Section("Closure in all variables at once", [second]))
    efficiency = _efficiency_plots(model, closure, labels)
    if binned:
        caption = "The model's plain mean over the original events in each bin."
        draw = _drawing(plots.plot_map, binned, labels=labels)
        efficiency.insert(0, Plot("efficiency_map", draw, caption))
    blocks.append(Section("The efficiency", efficiency))
    blocks.append(Section("The tests", [_test_table(model, closure, cross_checks)]))
    return Section("Efficiency", [*blocks, *appendix])


def _drawing(
    plot: Callable[..., object], *arguments: Any, **options: Any
) -> Callable[[Any], object]:
    return lambda figure: plot(*arguments, ax=figure.subplots(), **options)


def _comparisons(closure: Closure) -> list[Comparison]:
    return [*closure.projections, *closure.spectators, *closure.regions]


def _verdict(closure: Closure) -> Verdict:
    headline, _, detail = closure.verdict.partition(". ")
    return Verdict(headline, detail, "good" if closure.passed else "bad")


def _facts(model: Model, closure: Closure) -> list[tuple[str, str]]:
    worst = closure.worst
    significance = f"{abs(worst.pull):.1f} σ, the most of all the bins tested"
    kind = "Relative: its mean over the original sample is 1"
    if model.absolute:
        kind = f"Absolute: its mean over the original sample is {model.mean:.4g}"
    daughters = [f"the four-momenta of {', '.join(model.decay)}"] if model.decay else []
    tested = "The training events, each by the part of the model that has not seen it"
    apart = "Taken as independent of the original one"
    if model.absolute and not (closure.tests_scale or closure.cross_fitted):
        kind += ". Only its shape is tested here"
    return [
        ("Largest discrepancy", f"{worst.size:+.1%} ± {worst.error:.1%} ({significance})"),
        ("Worst region", worst.region),
        ("Efficiency", kind),
        ("Depends on", ", ".join([*model.variables, *daughters])),
        *_assumptions(model),
        ("Selected sample", "A subset, with binomial errors" if model.training.subset else apart),
        ("Tested on", tested if closure.cross_fitted else "Other events than those of the fit"),
        ("No weight can recover", f"{closure.unrecoverable:.2%} of the original sample"),
    ]


def _assumptions(model: Model) -> list[tuple[str, str]]:
    """The method, and what was declared to the fit or found by it, as far as there is any."""
    facts = model.summary()
    orders = ", ".join(f"{order} in {name}" for name, order in (model.orders or {}).items())
    holes = ", ".join(f"{shape}: {count}" for shape, count in model.holes_found.items() if count)
    density = model.training.original_density
    rows = [
        ("Method", f"{model.method}, with the orders {orders}" if orders else model.method),
        ("Laboratory stage", model.training.laboratory),
        ("Original sample", f"Taken as {density}" if density != "sample" else ""),
        *(("Declared veto", text) for text in facts["vetoes"]),
        *(("Declared symmetry", text) for text in facts["symmetries"]),
        ("Regions found empty", holes),
    ]
    return [row for row in rows if row[1]]


def _region_map(closure: Closure, labels: Mapping[str, str]) -> list[Plot]:
    count = len({comparison.region for comparison in closure.regions})
    if count > _MOST_REGIONS_DRAWN:
        return []
    caption = "Among so many tests, a few near 3 σ are expected. A region's own variable is blank."
    draw = _drawing(plots.plot_regions, closure, labels=labels)
    return [Plot("regions", draw, caption, (1.6, max(0.6, 0.3 + count / 18)))]


def _region_table(closure: Closure) -> Section:
    rows = [
        (c.region, c.variable, f"{c.chi2:.1f} / {c.ndf:.1f}", f"{c.p_value:.2g}")
        for c in closure.regions
    ]
    table = Table(rows, ("Region", "Variable", "χ² / ndf", "p-value"))
    return Section("Every region (the histograms are in closure.root)", [table], folded=True)


def _efficiency_plots(model: Model, closure: Closure, labels: Mapping[str, str]) -> list[Plot]:
    mean = model.mean if model.absolute else 1.0
    binomial = model.absolute and model.training.subset and closure.cross_fitted
    along = [
        Plot(
            f"efficiency_{n}",
            _drawing(
                plots.plot_efficiency, c, mean, binomial=binomial, label=labels.get(c.variable)
            ),
        )
        for n, c in enumerate(closure.projections, 1)
    ]
    return [
        *along,
        Plot("score", _drawing(plots.plot_score, closure), "The score sums up all the variables."),
        Plot(
            "score_efficiency",
            _drawing(plots.plot_score_efficiency, closure, relative=not model.absolute),
            "The efficiency is a function of the score alone.",
        ),
    ]


def _test_table(model: Model, closure: Closure, cross_checks: Mapping[str, Closure]) -> Table:
    closures = {model.method: closure, **cross_checks}
    rows = [
        [
            family,
            *(f"{c.tests[family]:.2g}" if family in c.tests else "" for c in closures.values()),
        ]
        for family in closure.tests
    ]
    rows.append(["all together", *(f"{c.p_value:.2g}" for c in closures.values())])
    return Table(rows, ["Test", *(f"p-value, {method}" for method in closures)])
