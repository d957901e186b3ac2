"""Figures of transfer functions and likelihoods."""

from functools import partial

import hist
import numpy as np
from matplotlib.axes import Axes

from hepeff.mem.analysis.likelihood import Likelihood
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.matching import MatchedJets
from hepeff.plot.canvas import axes_or_new
from hepeff.plot.style import BLUE, plain_text

_MAX_JETS = 3000


def plot_transfer(
    transfer: Transfer, jets: MatchedJets, *, pt_min: float = 0.0, ax: Axes | None = None
) -> Axes:
    """The response of the jets above `pt_min`, and what `transfer` predicts for their partons."""
    ax = axes_or_new(ax)
    jets = jets[jets.pt_obs > pt_min]
    measured = hist.new.Reg(40, 0, 2.4).Double().fill(jets.e_obs / jets.e_true)
    some = jets[np.arange(0, len(jets), 1 + len(jets) // _MAX_JETS)]
    threshold = some.energy_threshold(pt_min)
    cdf = partial(transfer.response_cdf, e_true=some.e_true, eta=some.eta, origin=some.origin)
    edges = measured.axes[0].edges
    below = cdf(np.maximum(edges[:, None] * some.e_true, threshold))
    passing = 1 - cdf(threshold)
    expected = len(jets) * np.mean(np.diff(below, axis=0) / passing, axis=1)
    counts = np.ma.masked_equal(measured.values(), 0)
    ax.errorbar(measured.axes[0].centers, counts, np.sqrt(counts), fmt="ok", label="Jets")
    ax.stairs(expected, edges, color=BLUE, linewidth=2, label=plain_text(transfer.name))
    ax.set(xlabel=r"$E_\mathrm{jet}\,/\,E_\mathrm{parton}$", ylabel="Jets per bin", yscale="log")
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0.5, 10 * measured.values().max() + 1))
    ax.legend(loc="upper right")
    return ax


def plot_likelihood(
    likelihood: Likelihood, *, label: str = "Parameter", ax: Axes | None = None
) -> Axes:
    """−2 ln L on the grid, with the fitted curve and the estimate."""
    ax = axes_or_new(ax)
    ax.plot(likelihood.values, likelihood.deviance, "o", color="black", label="Grid")
    ax.plot(*likelihood.curve, color=BLUE, label="Fit")
    if likelihood.is_valid:
        low, high = likelihood.best - likelihood.error, likelihood.best + likelihood.error
        result = f"{likelihood.best:.5g} ± {likelihood.error:.2g}"
        ax.axvspan(low, high, ymax=0.8, color=BLUE, alpha=0.15, linewidth=0, label=result)
    ax.set(xlabel=plain_text(label), ylabel=r"$-2\,\Delta\ln L$")
    ax.set_ylim(top=1.3 * ax.get_ylim()[1])
    ax.legend(loc="upper center", ncols=3, columnspacing=1, handlelength=1.2)
    return ax
