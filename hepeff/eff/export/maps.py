"""A model averaged in bins of a few variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import hist
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from hepeff._arrays import Floats, Ints
from hepeff.eff.columns import check_values, numbers
from hepeff.eff.histograms import weighted_histogram
from hepeff.eff.model import Model
from hepeff.eff.objects import flat_rows, for_each_object
from hepeff.eff.prediction import Status
from hepeff.errors import InputError

MOST_BINS = 200_000
_BATCH = 20_000
# A few steps of single precision, in which π is stored as a number above π.
_ROUNDING = 2.0**-22


@dataclass(frozen=True)
class EfficiencyMap:
    """The mean efficiency in each bin, with the model's uncertainty as its error.

    `total` is the weight of the original events in each bin. A bin without any has efficiency 0,
    and `status` 2; one whose efficiency is too low for a weight has status 3. `shifts`, of shape
    (*bins, variations), is how far each of the model's variations moves each bin.
    """

    eff: hist.Hist[Any]
    total: hist.Hist[Any]
    absolute: bool
    status: Ints
    shifts: Floats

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
    then span all its variables. The outer edges may be infinite.
    """
    axes = [_axis(name, edges) for name, edges in bins.items()]
    shape = [len(axis) for axis in axes]
    if not axes or prod(shape) > MOST_BINS:
        msg = f"a map needs at least one axis and at most {MOST_BINS} bins, not {shape}"
        raise InputError(msg)
    if original is None:
        original = _centres(model, axes)
    inputs, coordinates, weights = _rows(model, list(bins), original, weight)
    indices = np.array(
        [
            np.searchsorted(with_rounding(axis.edges), x, "right") - 1
            for axis, x in zip(axes, coordinates, strict=True)
        ]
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
    status = np.select(
        [total <= 0, eff < model.lowest_floor], [Status.OUTSIDE, Status.TOO_LOW], Status.GOOD
    )
    return EfficiencyMap(
        weighted_histogram(axes, eff, variance),
        weighted_histogram(axes, total, squares),
        model.absolute,
        status.reshape(shape),
        means[:, 1:].reshape(*shape, -1),
    )


def with_rounding(edges: Floats) -> Floats:
    """The outer edges moved out by a hair, so that the ends of a range belong to it."""
    widened = np.array(edges)
    widened[[0, -1]] += np.array([-1, 1]) * np.maximum(_ROUNDING * np.abs(edges[[0, -1]]), 1e-30)
    return widened


def with_finite_edges(binned: EfficiencyMap, model: Model) -> EfficiencyMap:
    """For ROOT, which cannot draw an infinite bin. Such a bin now ends where the model does, and
    the underflow or overflow beside it holds the same."""
    axes, sources = [], []
    for axis in binned.eff.axes:
        axes.append(hist.axis.Variable(_finite(axis, model), name=axis.name))
        ends = np.where(np.isinf(axis.edges[[0, -1]]), [1, len(axis)], [0, len(axis) + 1])
        sources.append(np.r_[ends[0], 1 : len(axis) + 1, ends[1]])
    eff, total = (hist.Hist(*axes, storage=hist.storage.Weight()) for _ in range(2))
    for new, old in ((eff, binned.eff), (total, binned.total)):
        new.view(flow=True)[...] = old.view(flow=True)[np.ix_(*sources)]
    return replace(binned, eff=eff, total=total)


def _finite(axis: Any, model: Model) -> Floats:
    """The edges, with an infinite one at the end of the model's range if that leaves a bin."""
    known = [edge for edge in axis.edges if np.isfinite(edge)] or [0.0]
    low, high = model.ranges.get(axis.name, (known[0], known[-1]))
    step = (known[-1] - known[0]) / len(axis) or 1.0
    low, high = (
        low if low < axis.edges[1] else known[0] - step,
        high if high > axis.edges[-2] else known[-1] + step,
    )
    return np.nan_to_num(axis.edges, neginf=low, posinf=high)


def category_edges(model: Model, name: str) -> Floats | None:
    """A bin for each value of a variable that has only a few, and empty ones for the gaps."""
    values = _levels(model).get(name)
    if values is None:
        return None
    half = 0.5 if np.all(values % 1 == 0) else np.diff(values).min(initial=1.0) / 4
    return np.unique([values - half, values + half])


def _levels(model: Model) -> dict[str, Floats]:
    """The values of each variable that has only a few, and that no symmetry changes."""
    found = model.categories.crossed + model.categories.others if model.categories else ()
    return {
        model.variables[levels.index]: levels.values
        for levels in found
        if not model.declared or model.declared.handed_on[levels.index] == levels.index
    }


def _rows(
    model: Model, names: list[str], events: Any, weight: Any
) -> tuple[Floats, Floats, Floats]:
    """The model's inputs, the coordinates along the axes, and the weights.

    Along a category that only the selected sample has, each original event stands in every bin.
    """
    lacking = model.categories.selected_only if model.categories else ()
    lacking = tuple(n for n in lacking if not (isinstance(events, Mapping) and n in events))
    if not set(lacking) <= set(names):
        msg = f"only selected events have {', '.join(lacking)}, so a map needs an axis for each"
        raise InputError(msg)
    read = [name for name in dict.fromkeys([*model.variables, *names]) if name not in lacking]
    rows, counts = flat_rows(events, read, model.decay, "the original sample", model.daughters)
    if counts is not None:
        weight = for_each_object(weight, counts, "the weight")
    weights = np.ones(rows.shape[1]) if weight is None else numbers(weight, "the weight")
    check_values(weights, "original", "weight")
    cases = np.array(list(product(*(_levels(model)[name] for name in lacking))))
    rows = np.tile(rows, len(cases)) if lacking else rows
    columns = dict(zip(read, rows, strict=False))
    columns |= dict(zip(lacking, np.repeat(cases.T, len(weights), axis=1), strict=True))
    inputs = np.array([*(columns[name] for name in model.variables), *rows[len(read) :]])
    return inputs, np.array([columns[name] for name in names]), np.tile(weights, len(cases))


def _axis(name: str, edges: ArrayLike) -> hist.axis.Variable:
    values = numbers(edges, f"the edges of {name}")
    if len(values) < 2 or not np.all(values[1:] > values[:-1]):
        msg = f"the edges of {name} must be two or more rising numbers"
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
    points = []
    for axis in axes:
        edges = _finite(axis, model)
        points.append(_levels(model).get(axis.name, (edges[1:] + edges[:-1]) / 2))
    return dict(zip(names, (values.ravel() for values in np.meshgrid(*points)), strict=True))
