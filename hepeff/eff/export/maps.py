"""A model averaged in bins of a few variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import hist
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from hepeff._arrays import Floats
from hepeff.eff.columns import check_values, input_rows, numbers
from hepeff.eff.histograms import weighted_histogram
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status
from hepeff.errors import InputError

MOST_BINS = 200_000
_BATCH = 20_000


@dataclass(frozen=True)
class EfficiencyMap:
    """The mean efficiency in each bin, with the model's uncertainty as its error.

    `total` is the weight of the original events in each bin. A bin without any has efficiency 0.
    """

    eff: hist.Hist[Any]
    total: hist.Hist[Any]
    absolute: bool

    def as_fraction(self) -> tuple[hist.Hist[Any], hist.Hist[Any]]:
        """Weighted histograms (passed, total), from which ROOT's TEfficiency gets this map.

        Their variances are set so that its binomial error is the model's uncertainty.
        """
        eff, total = self.eff.values(), np.maximum(self.total.values(), 0)
        binomial = np.maximum(eff * (1 - eff), 1e-300)
        variance = np.where(binomial > 1e-12, self.eff.variances() * total**2 / binomial, 0)
        axes = self.eff.axes
        return weighted_histogram(axes, eff * total, eff * variance), weighted_histogram(
            axes, total, variance
        )


def efficiency_map(
    model: Model,
    bins: Mapping[str, ArrayLike],
    original: Any = None,
    weight: ArrayLike | None = None,
) -> EfficiencyMap:
    """Average the model over the original events in each bin; `bins` holds each axis's edges.

    The events decide how the variables that are not binned are averaged, so the map holds for
    their spectrum only. Without events, the model is taken at the centres of the bins, which must
    then span all its variables.
    """
    axes = [_axis(name, edges) for name, edges in bins.items()]
    shape = [len(axis) for axis in axes]
    if not axes or prod(shape) > MOST_BINS:
        msg = f"a map needs at least one axis and at most {MOST_BINS} bins, not {shape}"
        raise InputError(msg)
    if original is None:
        original = _centres(model, axes)
    inputs = input_rows(original, model.variables, model.decay, "the original sample")
    weights = np.ones(inputs.shape[1]) if weight is None else numbers(weight, "the weight")
    check_values(weights, "original", "weight")
    coordinates = input_rows(original, list(bins), (), "the original sample")
    indices = np.array(
        [np.searchsorted(a.edges, x, "right") - 1 for a, x in zip(axes, coordinates, strict=True)]
    )
    inside = np.flatnonzero(((indices >= 0) & (indices < np.c_[shape])).all(axis=0))
    cells = np.ravel_multi_index(tuple(indices[:, inside]), shape)

    # For each bin, the weighted sums of 1, the weight, the efficiency and each variation's shift.
    sums = np.zeros((prod(shape), 3 + model.n_variations))
    for start in range(0, len(inside), _BATCH):
        rows = inside[start : start + _BATCH]
        found = model.evaluate(inputs[:, rows], variations=True, cross_fit=False)
        known = np.flatnonzero(np.isin(found.status, (Status.GOOD, Status.TOO_LOW)))
        terms = np.c_[
            np.ones(len(rows)), weights[rows], found.eff, found.variations - found.eff[:, None]
        ]
        places = (cells[start + known], known)
        sums += coo_array((weights[rows[known]], places), (len(sums), len(rows))).tocsr() @ terms
    total, squares = sums[:, 0], sums[:, 1]
    means = np.divide(
        sums[:, 2:], total[:, None], np.zeros_like(sums[:, 2:]), where=total[:, None] > 0
    )
    eff = np.clip(means[:, 0], 0, 1 if model.absolute else np.inf)
    variance = np.sum(means[:, 1:] ** 2, axis=1)
    return EfficiencyMap(
        weighted_histogram(axes, eff, variance),
        weighted_histogram(axes, total, squares),
        model.absolute,
    )


def _axis(name: str, edges: ArrayLike) -> hist.axis.Variable:
    values = numbers(edges, f"the edges of {name}")
    if len(values) < 2 or not np.all(np.isfinite(values)) or not np.all(np.diff(values) > 0):
        msg = f"the edges of {name} must be two or more finite, rising numbers"
        raise InputError(msg)
    return hist.axis.Variable(values, name=name)


def _centres(model: Model, axes: Sequence[Any]) -> dict[str, Floats]:
    names = [axis.name for axis in axes]
    if model.decay or set(names) != set(model.variables):
        msg = (
            f"a map in {', '.join(names)} needs events to average over, since the model depends on "
            f"{', '.join([*model.variables, *model.decay])}: give the original sample"
        )
        raise InputError(msg)
    grid = np.meshgrid(*(axis.centers for axis in axes))
    return {name: values.ravel() for name, values in zip(names, grid, strict=True)}
