"""`hepeff mem fit-transfer`: transfer functions from matched simulation."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hepeff.errors import InputError
from hepeff.mem.transfer.fit import MatchedJets, fit_transfer, match_jets
from hepeff.mem.transfer.fitted import FLAVOURS, FittedTransfer
from hepeff.ntuple import Objects, Provenance, Source, check_outputs, write_text
from hepeff.plot import Plot, Section, Table
from hepeff.plot.measurement import plot_transfer
from hepeff.workflows.report import REPORT, ReportOptions, write_report

TRANSFER = "transfer.json"

_USUAL_INDEX = "Jet_partonIdx"
_ENOUGH_JETS = 2_000_000
_PT_SLICES = 3


def fit_transfer_files(
    source: Source,
    folder: Path,
    *,
    name: str = "fitted",
    parton_index: str | None = None,
    eta_edges: Sequence[float] = (1.3,),
    pt_min: float | None = None,
    cut: str | None = None,
    entries: slice | None = None,
    report: ReportOptions | None = None,
    force: bool = False,
) -> FittedTransfer:
    """Write transfer.json, and report.html with the fit drawn over the jets."""
    if source.lhe is not None:
        msg = f"{source} is an LHE file, which has no jets; give simulation with a detector"
        raise InputError(msg)
    index = parton_index or (_USUAL_INDEX if _USUAL_INDEX in source else None)
    config = {"parton_index": index, "cut": cut, "entries": entries}
    provenance = Provenance("mem fit-transfer", config, sources={"input": source})
    check_outputs([folder / TRANSFER, folder / REPORT], provenance, force=force)
    objects = Objects(
        source, ["jets", "partons"], extra={"jets": {"parton": index} if index else {}}
    )
    parts: list[MatchedJets] = []
    for chunk in source.chunks(20_000, entries):
        stored = objects.read(chunk)[chunk.passes(cut)]
        parts.append(
            match_jets(stored.jets, stored.partons, index=stored.jets.parton if index else None)
        )
        if sum(map(len, parts)) >= _ENOUGH_JETS:
            break
    jets = MatchedJets(
        *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
    )
    fitted = fit_transfer(jets, name=name, eta_edges=eta_edges, pt_min=pt_min)
    fitted = dataclasses.replace(fitted, provenance=fitted.provenance | provenance.record())
    write_report(folder, "Transfer functions", [_section(fitted, jets)], report or ReportOptions())
    write_text(folder / TRANSFER, fitted.to_json())
    return fitted


def bins_table(fitted: FittedTransfer) -> Table:
    """The jets in each bin, and which flavour's fit serves it."""
    rows = [
        [row["flavour"], f"{row['eta_from']:g}", f"{row['jets']:,}", f"{row['fitted_to']} jets"]
        for row in fitted.provenance["bins"]
    ]
    return Table(sorted(rows), ["Flavour", "From |η|", "Jets", "Fitted to"])


def _section(fitted: FittedTransfer, jets: MatchedJets) -> Section:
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
