"""The report on fitted transfer functions."""

import itertools
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from hepeff.mem.transfer.fit import MatchedJets
from hepeff.mem.transfer.fitted import FLAVOURS, FittedTransfer
from hepeff.plot.measurement import plot_transfer
from hepeff.plot.report import Plot, Section, Table

_PT_SLICES = 3


def bins_table(fitted: FittedTransfer) -> Table:
    """The jets in each bin, and which flavour's fit serves it."""
    rows = [
        [row["flavour"], f"{row['eta_from']:g}", f"{row['jets']:,}", f"{row['fitted_to']} jets"]
        for row in fitted.provenance["bins"]
    ]
    return Table(sorted(rows), ["Flavour", "From |η|", "Jets", "Fitted to"])


def transfer_section(fitted: FittedTransfer, jets: MatchedJets) -> Section:
    """The fit, drawn over the jets."""
    pt_min, plots = fitted.provenance["pt_min"], []
    limits = dict(itertools.pairwise([0.0, *fitted.eta_edges, np.inf]))
    for row in fitted.provenance["bins"]:
        flavour, low = row["flavour"], row["eta_from"]
        if row["fitted_to"] == flavour:
            inside = (np.abs(jets.eta) >= low) & (np.abs(jets.eta) < limits[low])
            own = jets[inside & (jets.is_b == FLAVOURS.index(flavour)) & (jets.pt_obs > pt_min)]
            eta = f"{low:g} ≤ |η|" + (f" < {limits[low]:g}" if limits[low] < np.inf else "")
            title = f"{flavour} jets, {eta}"
            draw = partial(_draw_slices, fitted, own, title)
            plots.append(Plot(f"transfer_{flavour}_{low:g}", draw, title, (2.7, 0.9)))
    text = (
        f"Three Gaussians in ln(E_jet / E_parton), whose means, widths and shares vary with the "
        f"parton's pT between {fitted.pt_range[0]:.0f} and {fitted.pt_range[1]:.0f} GeV. Jets "
        f"count above pT = {pt_min:.1f} GeV. The curves have that cut too; the saved function "
        "has none, and is normalised in the jet's energy."
    )
    return Section(fitted.name, [text, bins_table(fitted), *plots])


def _draw_slices(fitted: FittedTransfer, jets: MatchedJets, title: str, figure: Figure) -> None:
    order = np.argsort(jets.pt_true)
    for ax, rows in zip(
        figure.subplots(1, _PT_SLICES), np.array_split(order, _PT_SLICES), strict=True
    ):
        some = jets[np.sort(rows)]
        plot_transfer(fitted, some, pt_min=fitted.provenance["pt_min"], ax=ax)
        ax.legend(loc="upper right", title=title, alignment="left")
        ax.set_title(
            f"Parton $p_T$ {some.pt_true.min():.0f}–{some.pt_true.max():.0f} GeV", loc="right"
        )
