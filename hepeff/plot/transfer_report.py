"""The report on a fitted detector model."""

import itertools
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from hepeff.mem.transfer.effects import SPECIES, TYPICAL_PT, Origin
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.mem.transfer.matching import MatchedJets
from hepeff.mem.transfer.parts import pt_coordinate
from hepeff.mem.transfer.simulation import Simulation
from hepeff.plot.detector import effects_plots
from hepeff.plot.measurement import plot_transfer
from hepeff.plot.report import Plot, Section, Table

_PT_SLICES = 3
_NEEDS = {
    "b tags": "--btag, and 50 b jets and extra jets",
    "b-tag score": "--btag-score, and 50 b jets and extra jets",
    "Lost or merged jets": "50 partons without a jet",
    "Extra jets": "50 jets without a parton",
    "Radiated jets": "a clear excess of extra jets near those of partons",
    "Jet masses": "50 extra and 50 other jets with a mass",
    "Missing momentum": "50 events with it and without taus",
    "Resolutions": "50 leptons or photons, and their truth after initial-state radiation",
}


def bins_table(fitted: FittedTransfer) -> Table:
    """The jets in each bin, and which flavour's fit serves it."""
    rows = [
        [row["flavour"], f"{row['eta_from']:g}", f"{row['jets']:,}", f"{row['fitted_to']} jets"]
        for row in fitted.provenance["bins"]
    ]
    return Table(sorted(rows), ["Flavour", "From |η|", "Jets", "Fitted to"])


def effects_table(fitted: FittedTransfer, simulation: Simulation) -> Table:
    """A few figures of each part of the model, or that the weights will take constants for it."""
    effects, (pt_min, eta_max), found = fitted.effects, simulation.acceptance, {}
    if tagging := effects.working_point:
        rates = np.exp(tagging.log_probability(1, TYPICAL_PT))
        kinds = Origin.B, Origin.CHARM, Origin.LIGHT, Origin.EXTRA
        found["b tags"] = ", ".join(f"{each.key} {rates[each]:.1%}" for each in kinds)
    if tagging := effects.score:
        found["b-tag score"] = "divided at " + ", ".join(f"{edge:.3g}" for edge in tagging.edges)
    if losses := effects.losses:
        light, b = 1 - np.exp(losses.log_found(TYPICAL_PT, [False, True]))
        found["Lost or merged jets"] = f"b {b:.1%}, light {light:.1%}"
    if extra := effects.extra_jets:
        found["Extra jets"] = f"{extra.expected(pt_min, eta_max):.2f} in an event"
    if radiation := effects.radiation:
        found["Radiated jets"] = (
            f"{radiation.expected(TYPICAL_PT, pt_min):.3f} for each parton, "
            f"whose jet lacks {radiation.energy_share:.0%} of their pT"
        )
    if masses := effects.jet_masses:
        means = {
            each: np.polyval(c[2::-1], pt_coordinate(TYPICAL_PT))
            for each, c in zip(Origin, masses.coefficients, strict=True)
        }
        kinds = Origin.B, Origin.CHARM, Origin.LIGHT, Origin.EXTRA
        found["Jet masses"] = ", ".join(
            f"{each.key} {TYPICAL_PT * np.exp(means[each]):.1f} GeV" for each in kinds
        )
    if met := effects.missing_momentum:
        found["Missing momentum"] = (
            f"{met.width(400):.1f} GeV at HT = 400 GeV, and {met.jet_share:.0%} of what jets miss"
        )
    if resolutions := effects.resolutions:
        widths = {name: resolutions.width(pdg, TYPICAL_PT, 0) for pdg, name in SPECIES.items()}
        found["Resolutions"] = ", ".join(f"{name} {x:.1%}" for name, x in widths.items() if x)
    rows = [
        [name, found.get(name, f"not fitted: it needs {need}")] for name, need in _NEEDS.items()
    ]
    return Table(rows, ["Part", f"At pT = {TYPICAL_PT} GeV"])


def transfer_section(fitted: FittedTransfer, simulation: Simulation) -> Section:
    """The fit, drawn over the simulation."""
    text = (
        "Points are the simulation, and lines what the model expects of the same objects. Rates "
        "are measured on objects without which their event would still pass the sample's skim."
    )
    table, plots = effects_table(fitted, simulation), effects_plots(fitted, simulation)
    return Section(fitted.name, [table, text, *plots, _response_section(fitted, simulation.jets)])


def _response_section(fitted: FittedTransfer, jets: MatchedJets) -> Section:
    pt_min, plots = fitted.provenance["pt_min"], []
    limits = dict(itertools.pairwise([0.0, *fitted.eta_edges, np.inf]))
    for row in fitted.provenance["bins"]:
        flavour, low = row["flavour"], row["eta_from"]
        if row["fitted_to"] == flavour:
            inside = (np.abs(jets.eta) >= low) & (np.abs(jets.eta) < limits[low])
            own = jets[inside & (jets.origin == Origin[flavour.upper()]) & (jets.pt_obs > pt_min)]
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
    return Section("The jets' response", [text, bins_table(fitted), *plots])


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
