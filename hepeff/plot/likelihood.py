"""Figures and the report of a likelihood, in couplings or in the parameters of a grid."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.stats import chi2

from hepeff._arrays import Floats
from hepeff.mem.analysis.likelihood import Likelihood
from hepeff.mem.analysis.mixture import SHARE
from hepeff.mem.analysis.profile import ONE_SIGMA, LikelihoodFit
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.measurement import plot_likelihood
from hepeff.plot.mem_labels import parameter_label
from hepeff.plot.mem_report import settings_section
from hepeff.plot.report import Plot, Section, Table, Verdict, decisions
from hepeff.plot.style import BLUE, RED

CALIBRATE = "The hypotheses are of leading order: calibrate the result on simulation."
LEVELS = {"68%": ONE_SIGMA, "95%": 0.95}
_SHADES = {"68%": "#7fa8e3", "95%": "#d3e1f6"}
# The figures reach to three standard deviations, or in two dimensions to about as much.
_TOP, _TOP_OF_MAP = 9.0, 12.0
# Errors that differ by less than this share agree. One below the other share adds under 5%.
_ALIKE, _NEGLIGIBLE = 0.2, 0.3


def plot_profile(
    fit: LikelihoodFit, name: str, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """The profile of −2 Δ ln L in one parameter, with its intervals. `label` is for the x axis."""
    ax = axes_or_new(ax)
    x, deviance = fit.axes[name], fit.profile(name)
    for text, level in reversed(LEVELS.items()):
        limit = fit.critical(name, level)
        ax.plot(x, limit, color="grey", linestyle=":", linewidth=1)
        shade: dict[str, Any] = {"color": _SHADES[text], "linewidth": 0, "label": f"{text} CL"}
        ax.fill_between(x, deviance, limit, where=deviance <= limit, **shade)
    ax.plot(x, np.where(deviance < 1.1 * _TOP, deviance, np.nan), color=BLUE)
    ax.set(xlabel=label or parameter_label(name), ylabel=r"$-2\,\Delta\ln L$")
    ax.set(xlim=_span(x, deviance < _TOP), ylim=(0, 1.3 * _TOP))
    ax.legend(loc="upper center", ncols=2, reverse=True)
    return ax


def plot_contours(
    fit: LikelihoodFit,
    first: str,
    second: str,
    *,
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The regions that hold two parameters together with 68% and 95% confidence."""
    ax = axes_or_new(ax)
    x, y, deviance = fit.axes[first], fit.axes[second], fit.profile(first, second)
    limits = chi2.ppf(list(LEVELS.values()), 2)
    ax.contourf(x, y, deviance.T, [-1, *limits], colors=list(_SHADES.values()))
    ax.contour(x, y, deviance.T, limits, colors=BLUE, linewidths=1.5)
    (best,) = ax.plot(fit.best[first], fit.best[second], "P", color=RED, ms=12, label="Best fit")
    across, up = labels or map(parameter_label, (first, second))
    low, high = _span(y, deviance.min(axis=0) < _TOP_OF_MAP)
    ax.set(xlabel=across, xlim=_span(x, deviance.min(axis=1) < _TOP_OF_MAP))
    ax.set(ylabel=up, ylim=(low, high + 0.15 * (high - low)))
    regions = [Patch(color=shade, label=f"{text} CL") for text, shade in _SHADES.items()]
    ax.legend(handles=[best, *regions], loc="upper center", ncols=3, columnspacing=1)
    return ax


def _span(x: Any, is_shown: Any) -> tuple[float, float]:
    low, high = x[is_shown][[0, -1]]
    return max(low - 0.08 * (high - low), x[0]), min(high + 0.08 * (high - low), x[-1])


def _rounded(value: float, fit: LikelihoodFit, name: str, sign: str = "-") -> str:
    """To two digits of the parameter's error."""
    width = sum(high - low for low, high in fit.intervals(name)) or np.ptp(fit.axes[name])
    return f"{value:{sign}.{max(1 - int(np.floor(np.log10(width / 2))), 0)}f}"


def _interval_text(fit: LikelihoodFit, name: str, level: float) -> str:
    def end(x: float) -> str:
        return _rounded(x, fit, name) + " (end of the range)" * (x in fit.ranges[name])

    return " or ".join(f"{end(low)} to {end(high)}" for low, high in fit.intervals(name, level))


def _result_text(fit: LikelihoodFit, name: str) -> str:
    best, pieces = fit.best[name], fit.intervals(name)
    text = f"{name} = {_rounded(best, fit, name)}"
    if len(pieces) != 1 or not fit.is_bounded(name):
        return f"{text}, within {_interval_text(fit, name, ONE_SIGMA)}"
    below, above = (_rounded(x - best, fit, name, "+") for x in pieces[0])
    return f"{text} {above} {below}"


def fit_verdict(fit: LikelihoodFit) -> Verdict:
    """The measurement in a line, and what must be done before it is used."""
    left_out = f"; {fit.events_left_out:,} lack a weight" * bool(fit.events_left_out)
    events = f"From the shapes of {fit.events:,} events{left_out}."
    if SHARE in fit.best:
        error = f" ± {fit.errors[SHARE]:.3f}" * bool(np.isfinite(fit.errors[SHARE]))
        events += f" The background's share is {fit.best[SHARE]:.3f}{error}."
    headline = "; ".join(_result_text(fit, name) for name in fit.axes) + " (68% CL, stat.)"
    if unbounded := [name for name in fit.axes if not fit.is_bounded(name, LEVELS["95%"])]:
        cure = (
            f"The 95% interval of {' and '.join(unbounded)} reaches the end of its range: widen "
            "that, or quote a limit on one side."
        )
        is_bad = not all(map(fit.is_bounded, fit.axes))
        return Verdict(headline, f"{cure} {events}", "bad" if is_bad else "warning")
    return Verdict(headline, f"{events} {CALIBRATE}")


def fit_table(fit: LikelihoodFit) -> Table:
    """Each parameter's intervals and errors."""
    rows = [
        [
            name,
            _rounded(fit.best[name], fit, name),
            *(_interval_text(fit, name, level) for level in LEVELS.values()),
            *(f"{x[name]:.2g}".replace("nan", "–") for x in (fit.errors, fit.normalisation_errors)),
        ]
        for name in fit.axes
    ]
    intervals = [f"{text} interval" for text in LEVELS]
    return Table(rows, ["Parameter", "Best", *intervals, "Sandwich error", "Normalisation error"])


def _decisions(fit: LikelihoodFit) -> list[tuple[str, str, str]]:
    rows = []
    for name in fit.axes:
        width = sum(high - low for low, high in fit.intervals(name)) / 2
        ratio, added = fit.errors[name] / width, fit.normalisation_errors[name] / width
        if not np.isfinite(ratio):
            continue
        is_alike = abs(ratio - 1) < _ALIKE
        rows += [
            (
                f"Which error for {name}?",
                f"The sandwich error is {ratio:.2f} times half the 68% interval.",
                "Either: they agree."
                if is_alike
                else "If the profile is far from a parabola, the interval. Otherwise the "
                "hypothesis does not describe the events: take the sandwich error.",
            ),
            (
                f"Is the cross section precise enough for {name}?",
                f"Its error moves the result by {added:.2f} of the statistical error.",
                "Yes." if added < _NEGLIGIBLE else "No: add the normalisation error in quadrature.",
            ),
        ]
    lost = f"{fit.events_left_out:,} of {fit.events + fit.events_left_out:,} have no weight."
    cure = "The cross section does not allow for that: check the result on simulation."
    return [*rows, ("Are events lost?", lost, cure if fit.events_left_out else "Nothing.")]


def fit_section(
    fit: LikelihoodFit, title: str, config: Mapping[str, Any], labels: Mapping[str, str]
) -> Section:
    """The verdict, the intervals, each profile and each pair's contours.

    `labels` are matplotlib texts for those parameters that have one.
    """
    texts = {name: labels.get(name) or parameter_label(name) for name in fit.axes}
    numbers = {name: n for n, name in enumerate(fit.axes, 1)}

    def draw(names: Sequence[str], figure: Figure) -> None:
        if len(names) == 1:
            plot_profile(fit, *names, label=texts[names[0]], ax=figure.subplots())
        else:
            plot_contours(fit, *names, labels=[texts[x] for x in names], ax=figure.subplots())

    plots = [
        Plot(f"mem_profile_{n}", partial(draw, [name]), f"The profile likelihood of {name}.")
        for name, n in numbers.items()
    ]
    for first, second in itertools.combinations(fit.axes, 2):
        i, j = numbers[first], numbers[second]
        correlation = f" Their correlation is {fit.correlation[i - 1, j - 1]:.2f}."
        caption = f"{first} and {second} together." + correlation * ("nan" not in correlation)
        plots.append(Plot(f"mem_contours_{i}_{j}", partial(draw, [first, second]), caption))
    note = (
        "The intervals follow from the profile likelihood, for a single parameter with the "
        "critical values of Feldman and Cousins. The sandwich error follows from the spread "
        "of the events' slopes. The normalisation error is that of the visible cross section's "
        "integral or simulation, and is in neither."
    )
    blocks: list[Any] = [fit_verdict(fit), decisions(_decisions(fit)), fit_table(fit), note, *plots]
    return Section(title, [*blocks, *settings_section(config)])


def likelihood_verdict(result: Likelihood, parameter: str) -> Verdict:
    """The measurement in a line, or why there is none."""
    left_out = f"; {result.events_left_out:,} lack a weight at some value" * bool(
        result.events_left_out
    )
    events = f"From {result.events:,} events{left_out}."
    if not result.is_valid:
        headline = f"The likelihood has no maximum inside the grid of {parameter}"
        return Verdict(headline, f"Extend the grid beyond {result.best:.5g}. {events}", "bad")
    return Verdict(
        f"{parameter} = {result.best:.5g} ± {result.error:.2g} (stat.) ± "
        f"{result.normalisation_error:.2g} (integration of the cross section)",
        f"{events} {CALIBRATE}",
    )


def likelihood_section(
    result: Likelihood,
    hypothesis: str,
    parameter: str,
    visible: Floats,
    config: Mapping[str, Any],
    label: str | None = None,
) -> Section:
    """The measurement, its curve and the numbers on the grid. `label` is for matplotlib."""
    rows = [
        [f"{value:g}", f"{sigma:.5g}", f"{deviance:.2f}"]
        for value, sigma, deviance in zip(result.values, visible, result.deviance, strict=True)
    ]

    def draw(figure: Figure) -> None:
        plot_likelihood(result, ax=figure.subplots()).set_xlabel(
            label or parameter_label(parameter)
        )

    blocks: list[Any] = [
        likelihood_verdict(result, parameter),
        Plot(
            "mem_likelihood",
            draw,
            "Each event's weight is divided by the visible cross section.",
        ),
        Table(rows, [parameter, "Visible cross section [pb]", "−2 Δ ln L"]),
    ]
    return Section(f"{parameter} from {hypothesis}", [*blocks, *settings_section(config)])
