"""Plots of a reweighted simulation, and the part of a report that holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepeff.plot import panels
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.labels import Label, Labels, axis_of
from hepeff.plot.panels import GREY, contents, over
from hepeff.plot.report import Plot, Section, Table, Verdict, decisions
from hepeff.plot.style import BLUE, RED

if TYPE_CHECKING:
    from hepeff.reweight import Reweighter, Validation
    from hepeff.reweight.coverage import Spectra
    from hepeff.reweight.validation import BeforeAndAfter


def plot_reweighted(
    compared: BeforeAndAfter, *, ax: Axes | Sequence[Axes] | None = None, label: Label = None
) -> tuple[Axes, Axes, Axes]:
    """The data and the simulation before and after reweighting, their ratios, and the pulls after.

    `ax` is one subplot, which is split in three, or those three.
    """
    main, ratio, pull = panels.three_panels(ax)
    before, after, axis = compared.before, compared.after, axis_of(compared.variable, label)
    edges, widths = panels.drawn_edges(after.edges, after.levels), panels.bin_widths(after, axis)
    data, error = contents(after.original)
    heights = np.array([data, before.corrected.values(), data + after.difference]) / widths
    x = panels.centres(edges, axis)
    panels.points(main, x, heights[0], error / widths, "black", label="Data")
    main.stairs(heights[1], edges, baseline=None, color=RED, linewidth=1.5, label="Before")
    main.stairs(heights[2], edges, baseline=None, color=BLUE, linewidth=2, label="After")
    unweighted = over(heights[1], heights[0])
    ratio.stairs(unweighted, edges, baseline=None, color=RED, linewidth=1.5)
    panels.finish_comparison(
        (main, ratio, pull),
        after,
        axis,
        heights=heights,
        before=unweighted,
        legend_rows=1,
        ratio_label="Sim. / data",
    )
    main.legend(ncols=3, loc="upper center", columnspacing=1, handlelength=1.3)
    fits = f"{before.chi2:.0f}/{before.ndf:.0f} $\\to$ {after.chi2:.0f}/{after.ndf:.0f}"
    main.set_title(f"$\\chi^2$/ndf: {fits}", loc="right")
    return main, ratio, pull


def plot_weight_spread(validation: Validation, *, ax: Axes | None = None) -> Axes:
    """The distribution of the weights over the simulation."""
    ax, counts = axes_or_new(ax), validation.spread.histogram
    edges = counts.axes[0].edges
    ax.stairs(counts.values(), edges, fill=True, color=BLUE)
    ax.set(xscale="log", yscale="log", xlim=edges[[0, -1]], ylim=(0.5, None))
    ax.set(xlabel="Weight", ylabel="Simulated events / bin")
    panels.plain_log_ticks(ax.xaxis, edges[0], edges[-1])
    return ax


def plot_coverage(spectra: Spectra, *, ax: Axes | None = None, label: Label = None) -> Axes:
    """Both samples out to their last events, and the data that the simulation does not cover."""
    ax, edges = axes_or_new(ax), spectra.data.axes[0].edges
    simulated, (data, error) = spectra.simulation.values(), contents(spectra.data)
    ax.stairs(simulated, edges, fill=True, color=GREY, label="Simulation")
    ax.stairs(spectra.uncovered.values(), edges, fill=True, color=RED, alpha=0.7, label="Uncovered")
    both, widths = np.r_[simulated, data], np.diff(edges)
    axis = replace(axis_of(spectra.variable, label), log_x=bool(widths[-1] > 2 * widths[0]))
    x = panels.centres(edges, axis)
    panels.points(ax, x, np.where(data > 0, data, np.nan), error, "black", label="Data")
    highest = both.max()
    lowest = max(both[both > 0].min(), 1e-6 * highest) / 2
    ax.set(yscale="log", ylim=(lowest, highest * (highest / lowest) ** 0.25), xlim=edges[[0, -1]])
    ax.set_ylabel("Events / bin")
    panels.set_axis(ax, axis, edges)
    ax.legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1, handletextpad=0.4)
    return ax


def reweighting_section(
    reweighter: Reweighter,
    validation: Validation,
    *,
    labels: Labels | None = None,
    appendix: Sequence[Section] = (),
) -> Section:
    """The verdict first, then the evidence for it; `labels` are matplotlib texts by variable."""

    def drawn(stem: str, plot: Any, items: Sequence[Any], height: float) -> list[Plot]:
        def draw(item: Any, figure: Figure) -> None:
            plot(item, ax=figure.subplots(), label=(labels or {}).get(item.variable))

        numbered = enumerate(items, 1)
        return [Plot(f"{stem}_{n}", partial(draw, item), "", (1.0, height)) for n, item in numbered]

    warnings, gaps = validation.warnings(), validation.coverage.gaps
    detail = validation.verdict.removeprefix(f"{validation.headline}. ")
    level: Any = "bad" if not validation.passed else "warning" if warnings else "good"
    blocks: list[Any] = [
        Verdict(validation.headline, detail, level),
        decisions(_decisions(validation)),
    ]
    explained = (
        "The simulation before and after reweighting, scaled to the data. Only what the simulation "
        "covers is shown. The bars of the ratio hold the errors of both samples, as the pulls do."
    )
    plots = drawn("reweighted", plot_reweighted, validation.variables, 1.25)
    blocks.append(Section("Before and after", [explained, *plots]))
    if validation.spectators:
        explained = (
            "The weights were not fitted in these. If one that matters to you still differs, add "
            "it to the variables."
        )
        plots = drawn("spectator", plot_reweighted, validation.spectators, 1.25)
        blocks.append(Section("Spectators", [explained, *plots]))
    spread = Plot("weights", lambda figure: plot_weight_spread(validation, ax=figure.subplots()))
    blocks.append(Section("The weights", [spread]))
    covered = [f"{gap}." for gap in gaps] or ["The simulation covers all the data."]
    plots = drawn("coverage", plot_coverage, validation.coverage.spectra, 1.0)
    blocks.append(Section("Where the simulation covers the data", [*covered, *plots]))
    tests = [(kind, f"{p_value:.2g}") for kind, p_value in validation.tests.items()]
    tests.append(("all together", f"{validation.p_value:.2g}"))
    blocks.append(
        Section(
            "The weights in numbers, and the tests",
            [Table(_facts(reweighter, validation)), Table(tests, ("Test", "p-value"))],
        )
    )
    return Section("Reweighting", [*blocks, *appendix])


def _decisions(validation: Validation) -> list[tuple[str, str, str]]:
    spread, gap = validation.spread, validation.coverage.uncovered
    rows = [
        (
            "Can the weights be used?",
            f"{validation.headline}.",
            "Yes, for what depends on the variables of the fit."
            if validation.passed
            else "Not yet. Check that both samples have the same selection, and that the variables "
            "are independent of the mass from which sWeights were made.",
        ),
        (
            "Is enough simulation left?",
            f"Its effective size is {spread.effective_after:,.0f} events, "
            f"{spread.effective_after / spread.effective_before:.0%} of what it was. A weight is "
            f"known to {spread.median_error:.1%} in the median.",
            "Carry the weights' error to your result with hepeff reweight apply --variations.",
        ),
        (
            "Does the simulation cover the data?",
            f"{gap.share:.2%} ± {gap.error:.2%} of the data lie where it does not.",
            "No weight makes up for those. If they matter, cut them or simulate them.",
        ),
    ]
    if validation.spectators:
        worst = min(validation.spectators, key=lambda each: each.after.p_value)
        found = (
            f"The spectator that agrees least is {worst.variable} (p = {worst.after.p_value:.2g})."
        )
        advice = "If one differs and matters to you, add it to the variables."
        rows.append(("Is a variable missing?", found, advice))
    return rows


def _facts(reweighter: Reweighter, validation: Validation) -> list[tuple[str, str]]:
    spread, gap = validation.spread, validation.coverage.uncovered
    lowest, low, _, high, highest = (f"{value:.3g}" for value in spread.quantiles)
    kept = spread.effective_after / spread.effective_before
    sizes = f"{spread.effective_before:,.0f} before, {spread.effective_after:,.0f} after"
    tested = "The fit's events, each by the part of the model that has not seen it"
    return [
        ("Depends on", ", ".join(reweighter.variables)),
        ("Weights", f"{low} to {high} for 68% of the events, {lowest} to {highest} for 98%"),
        ("Their spread", f"RMS {spread.rms:.2g}; the largest is {spread.largest:.3g}"),
        ("Uncertainty of a weight", f"{spread.median_error:.1%}, in the median"),
        ("Effective sample size", f"{sizes} ({kept:.0%})"),
        ("Data not covered", f"{gap.share:.2%} ± {gap.error:.2%}"),
        ("Simulated events with a status", f"{spread.flagged:,}"),
        ("Tested on", tested if validation.cross_fitted else "Other events than those of the fit"),
    ]
