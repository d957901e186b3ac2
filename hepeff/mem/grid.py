"""Weights and cross sections at several values of parameters, such as the top mass."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.cross_section import (
    CrossSectionScan,
    Cuts,
    cross_section_scan,
    visible_cross_section,
)
from hepeff.mem.engine.cases import in_batches
from hepeff.mem.engine.direct import weigh_directly
from hepeff.mem.engine.pool import weigh_pooled
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.settings import Settings
from hepeff.mem.status import MISSING
from hepeff.mem.transfer.scaled import ScaledTransfer
from hepeff.mem.variations import Variation
from hepeff.mem.weights import Columns, Hypotheses, Weighing, parsed

# Not a parameter of the process: the measured jet energies over those of the transfer function.
JET_SCALE = "jet_scale"
# Every value takes the points of the others, so the time grows faster than the grid does.
_MOST_POINTS = 400


@dataclass(frozen=True, init=False)
class Grid:
    """One parameter, by its name in `Process` or ``jet_scale``, and its values in rising order."""

    parameter: str
    values: tuple[float, ...]

    def __init__(self, parameter: str, values: Sequence[float]) -> None:
        if not len(values):
            msg = f"the grid of {parameter} has no values"
            raise InputError(msg)
        object.__setattr__(self, "parameter", parameter.lower())
        object.__setattr__(self, "values", tuple(sorted(set(map(float, values)))))


def weigh_grid(
    events: ak.Array,
    hypotheses: Hypotheses,
    grid: Grid | Sequence[Grid],
    settings: Settings | None = None,
    *,
    selected: ArrayLike | None = None,
) -> Columns:
    """The branches ``grid_KEY``, ``H_grid_logp`` and ``H_grid_logp_err``, each (events, points).

    Several grids give all combinations of their values, the last one changing fastest. An event's
    weights come from common points, so its curve is smooth. The other arguments are those of
    `weigh`. Where an event has no weight, its ``logp`` is -999.
    """
    points = grid_points([grid] if isinstance(grid, Grid) else grid)
    columns = {
        f"grid_{key}": np.tile([point[key] for point in points], (len(events), 1))
        for key in points[0]
    }
    found = weigh_at(events, hypotheses, points, settings, selected=selected)
    for name, (logp, error) in found.items():
        columns[f"{name}_grid_logp"], columns[f"{name}_grid_logp_err"] = logp, error
    return columns


def weigh_at(
    events: ak.Array,
    hypotheses: Hypotheses,
    points: Sequence[Mapping[str, float]],
    settings: Settings | None = None,
    *,
    selected: ArrayLike | None = None,
) -> dict[str, tuple[Floats, Floats]]:
    """For each hypothesis ln p and its error, of shape (events, points), or -999.

    Each of `points` gives values of parameters, and the middle one is integrated first. All weights
    of an event are sums over the same phase-space points with the same measure. So they are linear
    in the integrand: where |M|² is a polynomial in the parameters, p is one too, to rounding.
    """
    settings = settings or Settings()
    if not settings.optimizer:
        settings = replace(settings, fit=False, budget=None, tolerance=None)
    nominal = Weighing.of(events, parsed(hypotheses), settings, selected)
    weighings = [nominal.varied("grid", _variation(point, nominal)) for point in points]
    versions, weights = [each.version for each in weighings], {}
    for name, weigher in nominal.weighers.items():
        weighers = [each.weighers[name] for each in weighings]
        logp, error = np.full((2, len(events), len(points)), MISSING)
        weights[name] = logp, error
        with np.errstate(all="ignore"):
            if weigher.is_direct:
                (rows,) = np.nonzero(versions[0].wanted)
                for n, each in enumerate(weighers):
                    direct = weigh_directly(each, nominal.observations, nominal.detector, rows)
                    logp[rows, n], error[rows, n] = direct["logp"], direct["logp_err"]
            else:
                for cases in in_batches(versions, [weigher]):
                    logp.T[:, cases.rows], error.T[:, cases.rows] = weigh_pooled(cases, weighers)
    return weights


def grid_points(grids: Sequence[Grid]) -> list[dict[str, float]]:
    """All combinations of the grids' values."""
    keys = [grid.parameter for grid in grids]
    if not keys or len(set(keys)) < len(keys):
        msg = f"give one grid for each parameter, not [{', '.join(keys)}]"
        raise InputError(msg)
    if (size := math.prod(len(grid.values) for grid in grids)) > _MOST_POINTS:
        msg = f"the grid has {size:,} points, and may have {_MOST_POINTS}: take larger steps"
        raise InputError(msg)
    combinations = itertools.product(*(grid.values for grid in grids))
    return [dict(zip(keys, values, strict=True)) for values in combinations]


def _variation(point: Mapping[str, float], nominal: Weighing) -> Variation:
    parameters = dict(point)
    scale = parameters.pop(JET_SCALE, 1.0)
    transfer = nominal.detector.transfer
    transfer = transfer if scale == 1 else ScaledTransfer(transfer, scale)
    return Variation(parameters=parameters, transfer=transfer)


def hypothesis_cross_sections(
    hypothesis: Hypothesis, grid: Grid | None = None, cuts: Cuts | None = None, **options: Any
) -> CrossSectionScan:
    """The visible cross section in pb, summed over the processes: one, or one for each value.

    `options` are those of `visible_cross_section`.
    """
    scans = []
    for i, process in enumerate(hypothesis.processes):
        # Each process has its own random numbers, so that the covariances add.
        own = options | {"seed": options.get("seed", 0) + i}
        if grid:
            scans.append(cross_section_scan(process, grid.parameter, grid.values, cuts, **own))
        else:
            one = visible_cross_section(process, cuts, **own)
            scans.append(CrossSectionScan(np.zeros(1), np.r_[one.value], np.c_[one.error**2]))
    return CrossSectionScan(
        scans[0].values,
        np.sum([scan.cross_sections for scan in scans], axis=0),
        np.sum([scan.covariance for scan in scans], axis=0),
    )
