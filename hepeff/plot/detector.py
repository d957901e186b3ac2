"""Figures of a detector model's tags, losses, extra jets and missing momentum."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hepeff._arrays import Flags, Floats
from hepeff.mem.transfer import fit_effects
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.effects import (
    LEAST_LOG_MASS,
    Effects,
    ExtraJets,
    JetMasses,
    Losses,
    MissingMomentum,
    Origin,
    Tagging,
    quadrature,
)
from hepeff.mem.transfer.fit_radiation import chance_of_radiation
from hepeff.mem.transfer.probes import MIN_PROBES, rows_of
from hepeff.mem.transfer.radiation import Radiation
from hepeff.mem.transfer.simulation import NEAR, Simulation
from hepeff.plot.report import Plot
from hepeff.plot.style import BLUE

_BINS = 8
_ORIGINS = Origin.B, Origin.CHARM, Origin.LIGHT, Origin.GLUON, Origin.EXTRA
_JET_PT, _PARTON_PT = "Jet $p_T$ [GeV]", "Parton $p_T$ [GeV]"


def effects_plots(transfer: Transfer, simulation: Simulation) -> list[Plot]:
    """One figure for each part of the model that was fitted."""
    effects = transfer.effects
    parts: list[tuple[str, object, Callable[..., None], str, float]] = [
        ("tags", effects.working_point, partial(_tags, "btag"), "The b tags", 1),
        ("score", effects.score, partial(_tags, "btag_score"), "The b-tag score", 1),
        ("losses", effects.losses, partial(_losses, transfer), "Partons without a jet", 1),
        ("extra_jets", effects.extra_jets, partial(_extra_jets, effects), "Extra jets", 2),
        ("radiation", effects.radiation, partial(_radiation, effects), "Radiated jets", 1),
        ("jet_masses", effects.jet_masses, _masses, "The jets' masses", 1),
        ("missing_momentum", effects.missing_momentum, _missing, "The missing momentum", 1),
    ]
    return [
        Plot(name, partial(draw, part, simulation), caption, (panels, 1))
        for name, part, draw, caption, panels in parts
        if part is not None
    ]


def _rates(ax: Axes, x: Floats, happened: Flags, chance: Floats, label: str) -> None:
    """The observed and the expected rate in groups of equal size along x."""
    if len(x) < MIN_PROBES:
        return
    groups = np.array_split(np.argsort(x), _BINS)
    centres = [np.median(x[rows]) for rows in groups]
    observed, expected = (np.array([y[rows].mean() for rows in groups]) for y in (happened, chance))
    (line,) = ax.plot(centres, expected)
    error = np.sqrt(expected * (1 - expected) * _BINS / len(x))
    ax.errorbar(centres, observed, error, fmt="o", color=line.get_color(), label=label)
    ax.legend(loc="upper right", ncols=2)


def _tags(key: str, model: Tagging, simulation: Simulation, figure: Figure) -> None:
    ax, middle = figure.subplots(), len(model.edges) // 2
    above, probes = [*model.edges[middle + 1 :], np.inf], simulation.probes
    for origin in _ORIGINS:
        jets = rows_of(probes, (probes["origin"] == origin) & ~fit_effects.may_be_radiated(probes))
        chance = sum(np.exp(model.log_probability(each, jets["pt"])[:, origin]) for each in above)
        _rates(ax, jets["pt"], jets[key] > model.edges[middle], np.asarray(chance), origin.key)
    label = "Tagged" if key == "btag" else f"Score above {model.edges[middle]:.3g}"
    ax.set(xlabel=_JET_PT, ylabel=label, ylim=(0, 1.2))


def _losses(transfer: Transfer, model: Losses, simulation: Simulation, figure: Figure) -> None:
    (pt_min, eta_max), ax = simulation.acceptance, figure.subplots()
    partons = fit_effects.central(simulation.partons, eta_max)
    passing = fit_effects.chance_of_passing(transfer, partons, pt_min)
    lost, chance = ~partons["has_jet"], 1 - fit_effects.chance_of_jet(model, partons, passing)
    is_b = partons["origin"] == Origin.B
    for label, rows in {"b": is_b, "others": ~is_b}.items():
        _rates(ax, partons["pt"][rows], lost[rows], chance[rows], label)
    ax.set(xlabel=_PARTON_PT, ylabel="Without a jet", ylim=(0, 1.1))


def _masses(model: JetMasses, simulation: Simulation, figure: Figure) -> None:
    ax, probes, edges = figure.subplots(), simulation.probes, np.linspace(-3.2, -0.8, 25)
    centres = (edges[1:] + edges[:-1]) / 2
    for origin in _ORIGINS:
        is_own = (probes["origin"] == origin) & (probes["log_mass"] > LEAST_LOG_MASS)
        jets = rows_of(probes, is_own)
        if (count := len(jets["pt"])) >= MIN_PROBES:
            columns = centres[:, None], jets["pt"], jets["response"]
            density = np.exp(model.log_density(model.coefficients[origin], *columns))
            (line,) = ax.plot(centres, density.mean(axis=1))
            found = np.histogram(jets["log_mass"], edges)[0] / (count * np.diff(edges))
            ax.plot(centres, found, "o", color=line.get_color(), label=origin.key)
    ax.set(xlabel=r"$\ln(m / p_T)$", ylabel="Density", ylim=(0, 1.3 * ax.get_ylim()[1]))
    ax.legend(loc="upper right", ncols=2)


def _counts(ax: Axes, x: Floats, edges: Floats, expected: Floats) -> None:
    counts = np.ma.masked_equal(np.histogram(x, edges)[0], 0)
    ax.errorbar((edges[1:] + edges[:-1]) / 2, counts, np.sqrt(counts), fmt="ok", label="Simulation")
    ax.stairs(expected, edges, color=BLUE, linewidth=2, label="Model", baseline=None)
    ax.legend(loc="upper right")


def _extra_jets(effects: Effects, model: ExtraJets, simulation: Simulation, figure: Figure) -> None:
    (pt_min, eta_max), (left, right) = simulation.acceptance, figure.subplots(1, 2)
    jets, events = simulation.extra_jets, len(simulation.events["ht"])
    parents, radiation = simulation.parents["pt"], effects.radiation

    def radiated(pt: float) -> float:
        return float(radiation.expected(parents, pt).sum()) if radiation else 0.0

    edges = np.geomspace(max(pt_min, 1), jets["pt"].max(), 21)
    above = [events * model.expected(pt, eta_max) + radiated(pt) for pt in edges]
    _counts(left, jets["pt"], edges, -np.diff(above))
    left.set(xlabel=_JET_PT, ylabel="Jets per bin", xscale="log", yscale="log")
    edges = np.linspace(0, eta_max, 11)
    within = [events * model.expected(pt_min, eta) for eta in edges]
    # Radiated jets lie where their parents do.
    shares = np.histogram(np.abs(simulation.parents["eta"]), edges)[0] / len(parents)
    _counts(right, np.abs(jets["eta"]), edges, np.diff(within) + shares * radiated(pt_min))
    right.set(xlabel=r"Jet $|\eta|$", ylim=(0, 1.3 * right.get_ylim()[1]))


def _radiation(effects: Effects, model: Radiation, simulation: Simulation, figure: Figure) -> None:
    """The tags of extra jets beside b jets; without tags, the share that is radiation."""
    assert effects.extra_jets is not None
    ax, jets = figure.subplots(), simulation.extra_jets
    jets = rows_of(jets, (jets["distance"] < 1.5 * NEAR) & (jets["parent_origin"] == Origin.B))
    chance = chance_of_radiation(model, effects.extra_jets, jets)
    if effects.working_point is None:
        ax.plot(jets["distance"], chance, ".")
        ax.set(ylabel="Chance of being radiation")
    else:
        rates = np.exp(effects.working_point.log_probability(1, jets["pt"]))
        same = chance * model.same_flavour
        expected = same * rates[:, Origin.B] + (1 - same) * rates[:, Origin.EXTRA]
        _rates(ax, jets["distance"], jets["btag"] > 0, expected, "extra jets")
        ax.set(ylabel="Tagged")
    ax.set(xlabel=r"$\Delta R$ to the nearest b jet", ylim=(0, 1))


def _missing(model: MissingMomentum, simulation: Simulation, figure: Figure) -> None:
    ax, events = figure.subplots(), simulation.events
    events = rows_of(events, np.isfinite(events["excess"]))
    pull = np.abs(fit_effects.noise_of(model, events)) / model.width(events["ht"])
    edges, unit = np.linspace(0, 8, 25), float(model.width(0))
    radius, steps = quadrature(unit * edges[:-1], unit * edges[1:], 4)
    share = (2 * np.pi * radius * np.exp(model.log_density(radius, 0)) * steps).sum(axis=1)
    _counts(ax, pull, edges, len(pull) * share)
    ax.set(xlabel="Noise / its width in the event", ylabel="Events per bin", yscale="log")
