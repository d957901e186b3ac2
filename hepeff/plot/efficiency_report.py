"""The part of a report that is about an efficiency."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hepeff.eff.checks.results import THRESHOLD
from hepeff.plot.closure import plot_closure, plot_regions, plot_score
from hepeff.plot.efficiency import plot_score_efficiency
from hepeff.plot.efficiency_categories import category_sections
from hepeff.plot.efficiency_shapes import shape_sections
from hepeff.plot.labels import Labels, region_label
from hepeff.plot.report import Plot, Section, Table, Verdict, decisions

if TYPE_CHECKING:
    from hepeff.eff import Closure, Comparison, Model

_TALL = (1.0, 1.25)
_MOST_REGIONS_DRAWN = 120


def efficiency_section(
    model: Model,
    closure: Closure,
    *,
    labels: Labels | None = None,
    cross_checks: Mapping[str, Closure] | None = None,
    differences: Mapping[str, float] | None = None,
    appendix: Sequence[Section] = (),
) -> Section:
    """The verdict and what the reader must decide, then the efficiency, then its closure.

    `labels` are matplotlib texts or `Axis` by variable. `cross_checks` are the closures of other
    methods on the same events, and `differences` their RMS distances from the model, over its mean.
    """
    labels, cross_checks = labels or {}, cross_checks or {}
    named = {_method_name(method): theirs for method, theirs in cross_checks.items()}

    def closure_plot(name: str, comparison: Comparison, caption: str = "") -> Plot:
        others = {
            method: other
            for method, theirs in named.items()
            for other in _comparisons(theirs)
            if (other.variable, other.region) == (comparison.variable, comparison.region)
        }
        label, region = labels.get(comparison.variable), region_label(comparison.region, labels)
        draw = _drawing(plot_closure, comparison, label=label, others=others, region=region)
        return Plot(name, draw, caption, _TALL)

    def numbered(stem: str, comparisons: Sequence[Comparison]) -> list[Plot]:
        return [closure_plot(f"{stem}_{n}", c) for n, c in enumerate(comparisons, 1)]

    blocks: list[Any] = [
        _verdict(closure),
        decisions(_decisions(closure, cross_checks, differences or {})),
        Section("What was fitted and tested", [Table(_facts(model, closure))], folded=True),
        *shape_sections(closure, named, labels),
        *category_sections(model, labels),
    ]
    projections: list[str | Plot] = [
        "The selected events, weighted by 1/ε, should match the original ones. Before that they "
        "are shown scaled to the same sum. The bars of the ratio hold the errors of both samples, "
        "as the pulls do. An open marker is a bin with too few events for a pull.",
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
    together = [
        Plot("score", _drawing(plot_score, closure), "The score sums up all the variables."),
        Plot(
            "score_efficiency",
            _drawing(plot_score_efficiency, closure, relative=not model.absolute),
            "The efficiency is a function of the score alone.",
        ),
    ]
    if closure.classifier:
        caption = "A second classifier looks for any difference between corrected and original."
        together.append(closure_plot("classifier", closure.classifier, caption))
    blocks.append(Section("All variables at once", together))
    blocks.append(Section("The tests", [_test_table(model, closure, cross_checks)]))
    return Section("Efficiency", [*blocks, *appendix])


def _method_name(method: str) -> str:
    """A method as a legend names it."""
    names = {"auto": "Default", "mlp": "Network", "xgboost": "XGBoost", "paper": "Viaud"}
    return names.get(method, method.capitalize())


def _decisions(
    closure: Closure, cross_checks: Mapping[str, Closure], differences: Mapping[str, float]
) -> list[tuple[str, str, str]]:
    worst, examples = closure.worst, closure.examples
    error = np.median(np.linalg.norm(examples.shifts, axis=1) / examples.eff)
    low, high = np.quantile(examples.eff, [0.01, 0.99])
    rows = [
        (
            "Can the model be used?",
            f"Largest discrepancy: {worst.size:+.1%} ± {worst.error:.1%}, which is "
            f"{abs(worst.pull):.1f} σ. Worst region: {worst.region}.",
            "Yes. Among so many bins, the worst one of a right model is off by about 3 σ."
            if closure.passed
            else "Not unless that discrepancy is too small to matter to you. Look at its region "
            "for a missing variable, an undeclared veto, or a cut that only one sample has.",
        ),
        (
            "Is it precise enough?",
            f"The efficiency runs from {low:.3g} to {high:.3g} for 98% of the original events. At "
            f"one point it is known to {error:.1%} of itself, in the median.",
            "A sum over many events is known better. hepeff eff yield, average and integrals give "
            "the error of your result; more simulation reduces it.",
        ),
    ]
    if closure.unrecoverable:
        found = f"No weight can recover {closure.unrecoverable:.2%} of the original sample."
        advice = "Leave those regions out of the result, or take them from a physics model."
        rows.append(("Is a part of phase space lost?", found, advice))
    if closure.spectators:
        least = min(closure.spectators, key=lambda comparison: comparison.p_value)
        found = f"The spectator that closes least is {least.variable} (p = {least.p_value:.2g})."
        is_missing = least.p_value < THRESHOLD / len(closure.spectators)
        advice = "Add it to the variables." if is_missing else "None of the spectators is."
        rows.append(("Is a variable missing?", found, advice))
    for method, theirs in cross_checks.items():
        found = f"Cross-check, {method}: {theirs.verdict.partition('. ')[0]}."
        if method in differences:
            found += f" The two efficiencies differ by {differences[method]:.1%} RMS."
        advice = (
            "Repeat your analysis with it. The change holds its statistical error too."
            if theirs.passed
            else "It does not describe the samples, so its difference is no systematic error."
        )
        rows.append(("Does another method agree?", found, advice))
    return rows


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
    kind = "Relative: its mean over the original sample is 1"
    if model.absolute:
        kind = f"Absolute: its mean over the original sample is {model.mean:.4g}"
    daughters = [f"the four-momenta of {', '.join(model.decay)}"] if model.decay else []
    tested = "The training events, each by the part of the model that has not seen it"
    apart = "Taken as independent of the original one"
    if model.absolute and not (closure.tests_scale or closure.cross_fitted):
        kind += ". Only its shape is tested here"
    return [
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


def _region_map(closure: Closure, labels: Labels) -> list[Plot]:
    count = len({comparison.region for comparison in closure.regions})
    if count > _MOST_REGIONS_DRAWN:
        return []
    caption = "Among so many tests, a few near 3 σ are expected. A region's own variable is blank."
    draw = _drawing(plot_regions, closure, labels=labels)
    return [Plot("regions", draw, caption, (1.6, max(0.6, 0.3 + count / 18)))]


def _region_table(closure: Closure) -> Section:
    rows = [
        (c.region, c.variable, f"{c.chi2:.1f} / {c.ndf:.1f}", f"{c.p_value:.2g}")
        for c in closure.regions
    ]
    table = Table(rows, ("Region", "Variable", "χ² / ndf", "p-value"))
    return Section("Every region (the histograms are in closure.root)", [table], folded=True)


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
