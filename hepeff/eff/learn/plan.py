"""Sizing the learners by what the samples can determine."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.learn.dense import Layers
from hepeff.eff.learn.evidence import Architecture
from hepeff.eff.learn.features import Features
from hepeff.eff.learn.pilot import Pilot
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.settings import Settings
from hepeff.eff.learn.tuning import TUNING


@dataclass(frozen=True)
class Plan:
    """How to fit.

    Attributes
    ----------
    networks
        Each member trains these, and blends them.
    tree_axes
        The features that boosted trees cut on; none for no trees.
    cell_scales, cell_depth
        The arguments of `Cells.around`, for a sample that is large enough to start on cells.
    """

    folds: int
    networks: tuple[Architecture, ...]
    tree_axes: Sequence[int]
    cell_scales: Floats | None
    cell_depth: int


def plan_for(settings: Settings, problem: Problem, known: Features, pilot: Pilot | None) -> Plan:
    """Choose the learners for a problem with these features."""
    features, axes = len(problem.x), known.axes
    depth = round(np.log2(TUNING.cells * len(problem) ** (2 / 3)))
    scales = None
    resolved = depth >= TUNING.least_cuts_per_dimension * known.dimensions
    if resolved and len(problem) > TUNING.least_rows_per_cell << depth:
        scales = pilot.cell_scales(features) if pilot else np.ones(features)
    given: Layers = tuple((width, "tanh") for width in settings.hidden or ())
    if settings.method == "xgboost":
        return Plan(problem.folds, (), axes, None, depth)
    if settings.method == "paper":
        design = Architecture(given or ((features + 10, "tanh"),), ((1.0, 80),), relevance=False)
        return Plan(problem.folds, (design,), (), None, depth)
    smooth, stepped, stages = _shapes(problem, len(axes), pilot.fit.determined if pilot else np.inf)
    shapes = [given or stepped] if settings.method == "mlp" else [smooth, stepped]
    networks = tuple(Architecture(layers, stages) for layers in shapes)
    return Plan(
        problem.folds,
        networks,
        (),
        scales,
        depth,
    )


def _shapes(
    problem: Problem, axes: int, complexity: float
) -> tuple[Layers, Layers, tuple[tuple[float, int], ...]]:
    """Two networks and their stages, given the number of weights that the pilot determined.

    Sums of ridges and of their products suit smooth shapes; tanh suits edges and plateaus. The
    widths are generous, since the prior removes what is not needed: they only bound the time.
    """
    features, size = len(problem.x), problem.information / 100_000
    # Many features need fewer neurons to combine them, and make each round dearer.
    thrift = min((8 / features) ** 0.3, 1.0)
    growth = min(size**0.3, size**0.08)
    width = min(26 * growth * thrift, 6 + complexity / 3, 4 + 6 * axes)
    width = 4 * round(np.clip(width / 4, 2, 8))
    rounds = round(np.clip(min(30 * size**0.2 * thrift, 1.25 * width), 12, 30))
    smooth: Layers = ((width, "hyperbola"), (4 if width < 16 else 8, "square"))
    stepped: Layers = ((width if size > 2 else max(width - 4, 8), "tanh"), (smooth[1][0], "tanh"))
    if size < 0.2:
        smooth, stepped = smooth[:1], stepped[:1]
    elif features > 28:
        # So many features, as a decay brings, hold the products already.
        smooth = ((width + 4, "hyperbola"),)
    return smooth, stepped, ((TUNING.caution, rounds), *TUNING.cautious_stages)
