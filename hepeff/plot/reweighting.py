"""Plots of a reweighted simulation, and the part of a report that holds them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from hepeff.plot.efficiency import ORIGINAL, _contents, _over, _points, _three_panels
from hepeff.plot.labels import axis_label
from hepeff.plot.report import Plot, Section, Table, Verdict
from hepeff.plot.style import BLUE, RED, axes_or_new

if TYPE_CHECKING:
    from hepeff.reweight import Reweighter, Validation
    from hepeff.reweight.coverage import Spectra
    from hepeff.reweight.validation import BeforeAndAfter


def plot_reweighted(
    compared: BeforeAndAfter, *, ax: Axes | Sequence[Axes] | None = None, label: str | None = None
) -> tuple[Axes, Axes, Axes]:
    """The data and the simulation before and after reweighting, their ratios, and the pulls after.

    `ax` is one subplot, which is split in three, or those three.
    """
    main, ratio, pull = _three_panels(ax)
    before, after = compared.before, compared.after
    edges, (data, error) = after.original.axes[0].edges, _contents(after.original)
    _points(main, edges, data, error, "black", label="Data")
    band = _over(error, data)
    ratio.stairs(1 + band, edges, baseline=1 - band, fill=True, color=ORIGINAL)
    ratio.axhline(1, color="black", linewidth=0.8)
    shown = [np.array([0.95, 1.05])]
    for comparison, colour, name in ((before, RED, "Before"), (after, BLUE, "After")):
        simulated = comparison.corrected.values()
        main.stairs(simulated, edges, baseline=None, color=colour, linewidth=2, label=name)
        ratio.stairs(_over(simulated, data), edges, baseline=None, color=colour, linewidth=2)
        # Nearly empty bins must not set the scale.
        shown.append(_over(simulated, data)[band < 0.15])
    low, high = np.concatenate(shown).min(), np.concatenate(shown).max()
    ratio.set_ylim(low - 0.15 * (high - low), high + 0.15 * (high - low))
    ratio.yaxis.set_major_locator(MaxNLocator(4, prune="both", steps=[1, 2, 5]))

    pulls = after.pulls.values()
    pull.axhspan(-2, 2, color=ORIGINAL, alpha=0.4, linewidth=0)
    pull.stairs(pulls, edges, fill=True, color=BLUE)
    reach = max(4.0, 1.15 * np.abs(pulls).max())
    pull.set(ylim=(-reach, reach), yticks=[-round(0.6 * reach), 0, round(0.6 * reach)])

    for panel, text in ((main, "Events / bin"), (ratio, "Sim. / data"), (pull, "Pull")):
        panel.set_ylabel(text, loc="top" if panel is main else "center")
        panel.set_xlim(edges[0], edges[-1])
    pull.set_xlabel(label or axis_label(compared.variable))
    highest = max(data.max(), before.corrected.values().max(), after.corrected.values().max())
    main.set_ylim(min(0, data.min()), 1.35 * highest)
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
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if edges[-1] < 300 * edges[0] else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


def plot_coverage(spectra: Spectra, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Both samples out to their last events, and the data that the simulation does not cover."""
    ax, edges = axes_or_new(ax), spectra.data.axes[0].edges
    simulated, (data, error) = spectra.simulation.values(), _contents(spectra.data)
    ax.stairs(simulated, edges, fill=True, color=ORIGINAL, label="Simulation")
    ax.stairs(spectra.uncovered.values(), edges, fill=True, color=RED, alpha=0.7, label="Uncovered")
    _points(ax, edges, np.where(data > 0, data, np.nan), error, "black", label="Data")
    both, widths = np.r_[simulated, data], np.diff(edges)
    highest = both.max()
    lowest = max(both[both > 0].min(), 1e-6 * highest) / 2
    ax.set(yscale="log", ylim=(lowest, highest * (highest / lowest) ** 0.25), xlim=edges[[0, -1]])
    ax.set(xlabel=label or axis_label(spectra.variable), ylabel="Events / bin")
    if widths[-1] > 2 * widths[0]:
        ax.set_xscale("log")
    ax.legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1, handletextpad=0.4)
    return ax


def reweighting_section(
    reweighter: Reweighter,
    validation: Validation,
    *,
    labels: Mapping[str, str] | None = None,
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
        Table(_facts(reweighter, validation)),
    ]
    explained = (
        "The simulation before and after reweighting, scaled to the data. Only what the simulation "
        "covers is shown. The grey band is the data's error; the pulls count every error."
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
    blocks.append(Section("The tests", [Table(tests, ("Test", "p-value"))]))
    return Section("Reweighting", [*blocks, *appendix])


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
