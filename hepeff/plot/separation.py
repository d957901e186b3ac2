"""Figures of how well matrix-element weights separate signal from background.

`names` are matplotlib texts for the two samples, and a `label` is one for the x axis.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import LogLocator
from numpy.typing import ArrayLike

from hepeff.mem.analysis.discriminants import Roc
from hepeff.mem.analysis.scan import ScanRow
from hepeff.mem.analysis.separation import Discriminant, bulk
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.mem_labels import variable_label
from hepeff.plot.style import BLUE, RED, plain_text

SAMPLES = ("Signal", "Background")
_COLOURS = (BLUE, RED)
_CUT: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.5}
_MAX_POINTS = 3000


def plot_weights(
    signal: tuple[ArrayLike, ArrayLike],
    background: tuple[ArrayLike, ArrayLike],
    *,
    labels: tuple[str, str] = ("ln P, signal hypothesis", "ln P, background hypothesis"),
    line: tuple[float, float] | None = None,
    names: Sequence[str] = SAMPLES,
    ax: Axes | None = None,
) -> Axes:
    """Scatter each sample's log weights under the two hypotheses, as in the paper's Fig. 3.

    `line` is the slope and intercept of a cut.
    """
    ax = axes_or_new(ax)
    for name, colour, sample in zip(names, _COLOURS, (signal, background), strict=True):
        x, y = (np.asarray(values)[:_MAX_POINTS] for values in sample)
        size = np.clip(8000 / max(len(x), 1), 8, 25)
        ax.scatter(x, y, s=size, color=colour, alpha=0.6, linewidths=0, label=name)
    ax.set(xlim=bulk(signal[0], background[0]), ylim=bulk(signal[1], background[1]))
    if line is not None:
        x = np.array(ax.get_xlim())
        ax.plot(x, line[0] * x + line[1], label="Best cut", **_CUT)
    ax.set(xlabel=plain_text(labels[0]), ylabel=plain_text(labels[1]))
    ax.legend(loc="upper left", markerscale=2)
    return ax


def plot_discriminant(
    discriminant: Discriminant,
    *,
    names: Sequence[str] = SAMPLES,
    label: str | None = None,
    bins: int | Sequence[float] | None = None,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Both samples' distributions, of unit area; the end bins hold the tails.

    `bins` is their number or their edges, and `log` makes the y axis logarithmic.
    """
    ax = axes_or_new(ax)
    histograms = discriminant.histograms(bins)
    for name, colour, histogram in zip(names, _COLOURS, histograms, strict=True):
        errors = np.sqrt(histogram.variances())
        mplhep.histplot(histogram, ax=ax, yerr=errors, color=colour, label=name, flow="none", lw=2)
    _mark_cut(ax, discriminant)
    ax.set(
        xlabel=label or variable_label(discriminant.label),
        ylabel="Share of events",
        xlim=histogram.axes[0].edges[[0, -1]],
    )
    shares = np.concatenate([each.values() for each in histograms])
    least, top = shares[shares > 0].min() / 2, ax.get_ylim()[1]
    limits = (least, least * (top / least) ** 1.25) if log else (0, 1.3 * top)
    ax.set(yscale="log" if log else "linear", ylim=limits)
    ax.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.4)
    return ax


def plot_significance(discriminant: Discriminant, *, ax: Axes | None = None) -> Axes:
    """S / √(S + B) against the cut, for a discriminant that has a significance scan."""
    ax = axes_or_new(ax)
    scan = discriminant.significance
    if scan is not None:
        ax.step(discriminant.direction * scan.cuts, scan.z, where="post", color="black")
        ax.set_ylim(0, 1.25 * scan.best_z)
    _mark_cut(ax, discriminant)
    side = "Lower" if discriminant.direction > 0 else "Upper"
    ax.set(xlabel=f"{side} cut on {variable_label(discriminant.label)}", ylabel="Significance")
    ax.set_xlim(bulk(discriminant.signal, discriminant.background))
    return ax


def plot_cut(
    discriminant: Discriminant,
    figure: FigureBase,
    *,
    names: Sequence[str] = SAMPLES,
    label: str | None = None,
    bins: int | Sequence[float] | None = None,
    log: bool = False,
) -> Axes:
    """The distributions, above the significance scan if there is one: the paper's Fig. 3.

    Returns the upper axes.
    """
    look: dict[str, Any] = {"names": names, "label": label, "bins": bins, "log": log}
    if discriminant.significance is None:
        return plot_discriminant(discriminant, ax=figure.subplots(), **look)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    plot_significance(discriminant, ax=lower)
    lower.set_xlabel(plot_discriminant(discriminant, ax=upper, **look).get_xlabel())
    upper.set_xlabel("")
    return upper


def _mark_cut(ax: Axes, discriminant: Discriminant) -> None:
    if discriminant.best_cut is not None and np.isfinite(discriminant.best_cut):
        ax.axvline(discriminant.best_cut, ymax=0.8, label="Best cut", **_CUT)


def plot_roc(curves: Mapping[str, Roc], *, ax: Axes | None = None) -> Axes:
    """Background rejection against signal acceptance, with each curve's area."""
    ax = axes_or_new(ax)
    for name, roc in curves.items():
        label = f"{plain_text(name)}: {roc.auc:.3f} ± {roc.auc_error:.3f}"
        ax.plot(np.r_[0, roc.signal], 1 - np.r_[0, roc.background], label=label)
    ax.plot([0, 1], [1, 0], color="grey", linestyle=":", linewidth=1)
    ax.set(xlabel="Signal acceptance", ylabel="Background rejection", xlim=(0, 1), ylim=(0, 1.03))
    ax.legend(loc="lower left", title="Area under the curve", alignment="left")
    return ax


def plot_scan(
    rows: Sequence[ScanRow], *, discriminant: str = "llr", ax: Axes | None = None
) -> Axes:
    """Significance (or else the area under the ROC curve) against CPU time: the paper's Fig. 4.

    The legend stands to the right of the axes.
    """
    ax = axes_or_new(ax)
    markers = iter("osD^v<>PXph" * len(rows))
    look: dict[str, Any]
    for row in rows:
        if discriminant not in row.discriminants:
            continue
        scan, roc = (
            row.discriminants[discriminant].significance,
            row.discriminants[discriminant].roc,
        )
        y, error = (scan.best_z, scan.best_z_error) if scan else (roc.auc, roc.auc_error)
        if row.method.startswith(("GN_", "LN_")):
            colour = BLUE if row.method.startswith("G") else RED
            look = {"marker": next(markers), "color": colour, "markersize": 10, "alpha": 0.8}
        else:
            marker = "o" if row.method == "integrate" else "*"
            look = {"marker": marker, "color": "black", "markersize": 11 if marker == "o" else 18}
        ax.errorbar(1e3 * row.total_time, y, error, ls="", elinewidth=0.5, label=row.method, **look)
        ax.set_ylabel("Significance at the best cut" if scan else "Area under the ROC curve")
    ax.set(xscale="log", xlabel="CPU time per event [ms]")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1.02), fontsize="x-small", labelspacing=0.3)
    return ax
