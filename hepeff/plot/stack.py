"""Figures of templates: the data against the stacked simulation, and a systematic variation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator
from scipy.stats import gamma, norm

from hepeff._arrays import Floats
from hepeff.mem.analysis.templates import NO_VALUE
from hepeff.mem.analysis.workspace import BinnedModel
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.mem_labels import variable_label
from hepeff.plot.style import BLUE, RED, plain_text

# From Petroff's accessible sequence (arXiv:2107.02270), without its red, which is for the signal.
_BACKGROUNDS = (
    "#3f90da",
    "#ffa90e",
    "#94a4a2",
    "#832db6",
    "#a96b59",
    "#b9ac70",
    "#717581",
    "#92dadd",
)
_SIGNALS = RED, "#e76300", "#bd1f01"
_BAND: dict[str, Any] = {
    "fill": True,
    "facecolor": "none",
    "edgecolor": "0.3",
    "hatch": "////",
    "linewidth": 0,
}
_POINTS: dict[str, Any] = {"fmt": "o", "color": "black", "elinewidth": 1.5, "zorder": 5}


@dataclass(frozen=True)
class Texts:
    """What a figure of templates says, as texts for matplotlib.

    Attributes
    ----------
    axis
        The label of the variable; by default hepeff's own for its branches.
    names
        For samples, regions and nuisance parameters; by default their names.
    conditions
        What stands above the figure on the right, such as the luminosity.
    """

    axis: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    conditions: str = ""

    def of(self, name: str) -> str:
        return self.names.get(name) or plain_text(name)


def plot_stack(
    model: BinnedModel,
    figure: FigureBase,
    region: str | None = None,
    *,
    texts: Texts | None = None,
    log: bool = False,
) -> Axes:
    """The stacked simulation before a fit, and the data, above their ratio. Returns the upper axes.

    The band holds all constrained uncertainties. Without data, the lower axes show the signal over
    the background. A signal too small to be seen is drawn again, magnified.
    """
    templates, texts = model.templates, texts or Texts()
    region = region or templates.fitted[0]
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    edges, yields = templates.simulation[region].axes["value"].edges, model.yields(region)
    count, total, error = len(templates.signal), yields.sum(axis=0), model.errors(region)[1]
    colours = [*np.resize(_SIGNALS, count), *np.resize(_BACKGROUNDS, len(yields) - count)]
    # The smallest background lies lowest, where a logarithmic axis shows it, and the signal on top.
    order = [*(count + np.argsort(yields[count:].sum(axis=1))), *range(count)]
    for n, top in reversed([*zip(order, np.cumsum(yields[order], axis=0), strict=True)]):
        upper.stairs(top, edges, fill=True, color=colours[n], label=texts.of(templates.samples[n]))
    upper.stairs(total + error, edges, baseline=total - error, label="Uncertainty", **_BAND)
    signal, highest = yields[:count].sum(axis=0), (total + error).max()
    if not log and 0 < signal.max() < 0.2 * total.max():
        factor = _round_down(0.8 * total.max() / signal.max())
        upper.stairs(
            factor * signal, edges, baseline=None, color=RED, lw=2.5, label=f"Signal × {factor:g}"
        )
    if templates.data:
        counts, centres = templates.data[region].values(), (edges[1:] + edges[:-1]) / 2
        bars = _garwood(counts)
        upper.errorbar(centres, counts, bars, label="Data", **_POINTS)
        lower.errorbar(centres, counts / total, bars / total, **_POINTS)
        lower.stairs(1 + error / total, edges, baseline=1 - error / total, **_BAND)
        lower.axhline(1, color="black", linewidth=1)
        reach = 1.05 * np.max([error, counts + bars[1] - total, total - counts + bars[0]] / total)
        lower.set(ylabel="Data / sim.", ylim=(max(1 - reach, 0), 1 + reach))
        highest = max(highest, (counts + bars[1]).max())
    else:
        lower.stairs(signal / (total - signal), edges, baseline=None, color=RED, linewidth=2)
        lower.set(ylabel="Sig. / bkg.", ylim=(0, 1.2 * np.max(signal / (total - signal)) or 1))
    title = None if region == "all" else texts.of(region)
    legend = upper.legend(
        loc="upper center", ncols=3, columnspacing=1, handlelength=1.3, title=title
    )
    # The legend gets this share of the height to itself.
    room = min(0.08 + 0.085 * (-(-len(legend.texts) // 3) + bool(title)), 0.6)
    if log:
        least = 0.3 * min(total.min(), signal[signal > 0].min(initial=np.inf))
        least = max(least, 1e-5 * highest)
        upper.set(yscale="log", ylim=(least, least * (highest / least) ** (1 / (1 - room))))
    else:
        upper.set_ylim(0, highest / (1 - room))
    upper.set_ylabel("Events per bin")
    upper.set_title(texts.conditions, loc="right")
    _label_x(lower, model, region, texts)
    return upper


def plot_variation(
    model: BinnedModel,
    nuisance: str,
    region: str | None = None,
    *,
    texts: Texts | None = None,
    ax: Axes | None = None,
) -> Axes:
    """What one of `model.nuisances` does to the background, beside the error of its simulation."""
    templates, texts, ax = model.templates, texts or Texts(), axes_or_new(ax)
    region, rows = region or templates.fitted[0], slice(len(templates.signal), None)
    edges, nominal = (
        templates.simulation[region].axes["value"].edges,
        model.yields(region)[rows].sum(axis=0),
    )
    error = 100 * np.sqrt(model.variances(region)[rows].sum(axis=0)) / nominal
    ax.stairs(error, edges, baseline=-error, fill=True, color="0.88", label="Simulation stat.")
    up, down = model.nuisances[nuisance]
    reach = error.max()
    for name, colour, label in (up, RED, "Up" if down else "Varied"), (down, BLUE, "Down"):
        if name:
            change = 100 * (model.yields(region, name)[rows].sum(axis=0) / nominal - 1)
            ax.stairs(change, edges, baseline=None, color=colour, linewidth=2, label=label)
            reach = max(reach, np.abs(change).max())
    ax.axhline(0, color="black", linewidth=1)
    title = ", ".join(map(texts.of, [nuisance] + [region] * (region != "all")))
    ax.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.3, title=title)
    ax.set(ylabel="Change of the background [%]", ylim=(-1.15 * reach, 1.7 * reach))
    _label_x(ax, model, region, texts)
    return ax


def _label_x(ax: Axes, model: BinnedModel, region: str, texts: Texts) -> None:
    edges = model.templates.simulation[region].axes["value"].edges
    ax.set(xlabel=texts.axis or variable_label(model.templates.variable), xlim=edges[[0, -1]])
    if region.endswith(NO_VALUE):
        ax.set_xticks([0.5], ["No value"])
    elif np.all(edges % 1 == 0.5):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))


def _garwood(counts: Floats) -> Floats:
    """The distances to the ends of the central 68% Poisson interval, of shape (2, bins)."""
    low = np.nan_to_num(gamma.ppf(norm.cdf(-1), counts))
    return np.array([counts - low, gamma.ppf(norm.cdf(1), counts + 1) - counts])


def _round_down(x: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(x))
    return float(max(each for each in (1, 2, 5) if each * power <= x * (1 + 1e-9)) * power)
