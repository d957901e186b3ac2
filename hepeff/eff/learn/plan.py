"""Sizing the learners by what the samples can determine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.evidence import Architecture
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.series_fit import SeriesFit
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.tuning import TUNING


@dataclass(frozen=True)
class Plan:
    """How to fit.

    Attributes
    ----------
    network
        What each member trains.
    tree_axes
        The features that boosted trees cut on; none for no trees.
    cell_scales, cell_depth
        The arguments of `Cells.around`, for a sample that is large enough to start on cells.
    """

    network: Architecture | None
    tree_axes: Sequence[int]
    cell_scales: Floats | None
    cell_depth: int


def plan_for(
    settings: Settings, problem: Problem, known: Features, series: SeriesFit | None
) -> Plan:
    """Choose the learners for a problem with these features."""
    features, axes = len(problem.x), known.axes
    depth = round(np.log2(TUNING.cells * len(problem) ** (2 / 3)))
    scales = None
    resolved = depth >= TUNING.least_cuts_per_dimension * known.dimensions
    if resolved and len(problem) > TUNING.least_rows_per_cell << depth:
        scales = cell_scales(known, series) if series else np.ones(features)
    if settings.method == "xgboost":
        return Plan(None, axes, None, depth)
    if settings.method == "paper":
        design = Architecture(tuple(settings.hidden or [features + 10]), 80, relevance=False)
        return Plan(design, (), None, depth)
    design = _architecture(problem, len(axes), series.determined if series else np.inf)
    if settings.hidden:
        design = replace(design, widths=tuple(settings.hidden))
    return Plan(design, (), scales, depth)


def cell_scales(features: Features, series: SeriesFit) -> Floats:
    """Cells should be narrow where the score is steep, but the series may have missed some."""
    relevance = series.relevance(len(features.registers))
    share = relevance / max(relevance.max(), 1e-30)
    # A further feature of a variable shares that variable's relevance. A jump has no axis.
    for family in np.unique(features.families):
        own = np.flatnonzero(features.families == family)
        if (axes := np.intersect1d(own, features.axes).size) < 2:
            share[own] = share[own].max() / np.sqrt(len(own)) if axes else 0.5
    return np.sqrt(share + TUNING.least_relevance)


def _architecture(problem: Problem, axes: int, complexity: float) -> Architecture:
    """The network for a problem whose series has so many parameters.

    The widths are generous, since the prior removes what is not needed: they only bound the time.
    """
    features, size = len(problem.x), problem.information / 100_000
    # Many features need fewer neurons to combine them, and make each round dearer.
    thrift = min((8 / features) ** 0.3, 1.0)
    growth = min(size**0.3, size**0.08)
    width = min(26 * growth * thrift, 6 + complexity / 3, 4 + 6 * axes)
    width = 4 * round(np.clip(width / 4, 2, 8))
    rounds = round(np.clip(min(30 * size**0.2 * thrift, 1.25 * width), 12, 30))
    widths = (width if size > 2 else max(width - 4, 8), 4 if width < 16 else 8)
    return Architecture(widths[:1] if size < 0.2 else widths, rounds)
