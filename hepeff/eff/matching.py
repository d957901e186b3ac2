"""Making a fitted model agree with counting, category by category.

The learner takes categories as variables. So they share their shape, and differ where the events
demand it; but its prior also shrinks a small difference between their means. Each category
therefore gets one more parameter, without a prior, which brings its mean to the counted one. The
learner's variations are shifted so that they keep every such mean, and the covariance of the counts
is added as further variations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from hepeff._arrays import Floats, Ints
from hepeff.eff.asymmetries import asymmetries, means
from hepeff.eff.categories import Categories, Cell, find_cells, name_of
from hepeff.eff.counting import Counts, count
from hepeff.eff.learn.counts import as_effective_counts
from hepeff.eff.learn.methods import FLOOR
from hepeff.eff.links import shifted, slope
from hepeff.eff.model import Model
from hepeff.eff.prediction import Status
from hepeff.eff.rows import Piece, Rows
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import Table, effective_count
from hepeff.errors import InputError

# A value that was not declared a category needs so many selected events for a mean of its own.
# With fewer, counting is off by a third or more, and the neighbouring values know better.
FEWEST_COUNTED = 10
# Weights are evened out if that is worth so many times more events.
_UNEVEN = 3.0
_CHUNK = 16_384
_LARGEST_OFFSET = 30.0
_NEVER = 1e30
# The grid on which efficiencies are summed. Its steps change a matched mean by under 10⁻⁶.
_LOG_ODDS = np.linspace(-16, 16, 8001)


class _Survey(NamedTuple):
    """The model on the original sample.

    `weights` has the weight of each pool at each of the efficiencies `effs`. `drifts` is how far
    each variation moves a pool's Σ weight × ε.
    """

    effs: Floats
    weights: Floats
    drifts: Floats


def matched(
    model: Model, rows: Rows, fitted: Table, counts: Counts, by: Sequence[str]
) -> dict[str, Any]:
    """The fields of `model` that change. `fitted` is the table that it was learnt from."""
    passed, overall = model.absolute, counts.overall
    absolute = passed or rows.productions is not None
    sums = counts
    if (even := _evened_out(model, rows, fitted)) is not rows:
        learnt = model.variables[: len(fitted.inputs) - 4 * len(model.decay)]
        sums = count(even, model.declared, learnt, by, passed)
    pool = _pools(sums, len(by))
    survey = _survey(model, even, sums, pool)
    # What the model predicts for one selected event; 1, unless it is relative.
    predicted = np.sum(survey.weights @ survey.effs) / len(rows.combinations)
    per_event = 1.0 if passed else predicted / sums.passed.sum()
    if even is not rows and not absolute:
        # The mean is to be 1 with the weights as they were given.
        whole = sums.total.sum() / len(rows.combinations)
        level = predicted / whole * rows.table.total.sum() / fitted.total.sum()
        sums = replace(
            sums, mean=level * sums.mean, covariance=level**2 * sums.covariance, overall=level
        )
    cells = _cells(model, sums, pool, survey, per_event, passed and fitted.binomial)
    categories = Categories(
        by=tuple(by),
        selected_only=rows.selected_only,
        crossed=counts.crossed,
        others=counts.others,
        cells=cells,
        productions=counts.productions.factors if counts.productions else {},
        highest=model.highest if passed else 1.0 if absolute else _NEVER,
        means=means(counts),
        asymmetries=asymmetries(counts),
    )
    floor = FLOOR * sums.overall
    return {"categories": categories, "absolute": absolute, "mean": overall, "floor": floor}


def _evened_out(model: Model, rows: Rows, fitted: Table) -> Rows:
    """The rows, or the same with weights that count every part of phase space as it was measured.

    With simulation in slices, a sum of weights rests on a few heavy events, whose noise would
    spoil the efficiency everywhere else. A common factor g(x) leaves the efficiency as it is.
    """
    table, plain = rows.table, effective_count(rows.table.passed)
    if _UNEVEN * plain > np.count_nonzero(table.passed):
        return rows
    sizes = np.abs(table.total), np.abs(table.passed)
    balance_at = as_effective_counts(fitted.inputs.astype(np.float32), *sizes).balance_at

    def evened(table: Table) -> Table:
        folded = model.declared(table.inputs)[0] if model.declared else table.inputs
        factor = balance_at(folded.astype(np.float32))
        return replace(table, total=table.total * factor, passed=table.passed * factor)

    def pieces() -> Iterator[Piece]:
        for piece in rows.pieces() if rows.pieces else ():
            yield piece._replace(table=evened(piece.table))

    even = replace(rows, table=evened(table), pieces=pieces if rows.pieces else None)
    return even if effective_count(even.table.passed) > _UNEVEN * plain else rows


def _cells(
    model: Model,
    sums: Counts,
    pool: Ints,
    survey: _Survey,
    per_event: float,
    bounded: bool,
) -> tuple[Cell, ...]:
    """The adjustment of each cell. If `bounded`, the ceiling of the efficiency must stay."""
    link, (eff, weights, drifts) = (model.link, model.ceiling), survey
    members = np.equal.outer(np.arange(len(weights)), pool) * sums.total
    total = members.sum(axis=1)
    _check_totals(total, pool, sums)
    members /= total[:, None]
    selected, unit = bin_sums(pool, sums.passed), members @ sums.unit
    # Jeffreys' half event stands in where none was selected.
    counted = np.where(selected > 0, selected, 0.5 * unit)
    one_event = sums.mean @ sums.total / sums.passed.sum() / total
    wanted = np.where(selected > 0, members @ sums.mean, counted * one_event)

    offsets, achieved, slopes = np.zeros((3, len(total)))
    for k, weight in enumerate(weights):
        drifts[k] /= weight @ slope(*link, eff) or np.inf
        if model.link == "logit":
            offsets[k] = _offset(model, eff, weight, per_event * counted[k], per_event * unit[k])
        moved = shifted(*link, eff, offsets[k])
        achieved[k], slopes[k] = weight @ moved / total[k], weight @ slope(*link, moved) / total[k]
    scales = np.ones(len(total))
    if not (bounded and model.link == "logit"):
        scales = wanted / np.where(achieved > 0, achieved, model.mean)

    variances, directions = np.linalg.eigh(members @ sums.covariance @ members.T)
    kept = np.flatnonzero(variances > (1e-7 * sums.overall) ** 2)[::-1]
    errors = directions[:, kept] * np.sqrt(variances[kept])
    shifts = np.hstack([-drifts, errors / np.where(slopes > 0, scales * slopes, np.inf)[:, None]])
    if model.absolute and len(total) == 1:
        # The one mean of all events is what the learner has fitted itself.
        offsets, scales, shifts = np.zeros(1), np.ones(1), np.zeros_like(drifts)
    floors = np.where(selected > 0, FLOOR * wanted, _NEVER)
    return tuple(
        Cell(
            values=tuple(values),
            offset=offsets[k],
            scale=scales[k],
            floor=floors[k],
            shifts=shifts[k],
        )
        for values, k in zip(sums.values.tolist(), pool, strict=True)
    )


def _pools(counts: Counts, declared: int) -> Ints:
    """Number the cells, with one number for those that are matched together.

    In each declared category the sparse cells are joined, and if that is still sparse, they go
    with its largest cell.
    """
    events = np.where(counts.total > 0, counts.passed / counts.unit, 0.0)
    category = (
        np.unique(counts.values[:, :declared], axis=0, return_inverse=True)[1]
        if declared
        else np.zeros(len(events), int)
    )
    pool = np.arange(len(events))
    for cells in (np.flatnonzero(category == c) for c in np.unique(category)):
        sparse = cells[events[cells] < FEWEST_COUNTED]
        if len(sparse):
            enough = events[sparse].sum() >= FEWEST_COUNTED
            pool[sparse] = sparse[0] if enough else cells[np.argmax(events[cells])]
    return np.unique(pool, return_inverse=True)[1]


def _check_totals(total: Floats, pool: Ints, counts: Counts) -> None:
    for cell in np.flatnonzero(total[pool] <= 0)[:1]:
        name = name_of(dict(zip(counts.names, counts.values[cell].tolist(), strict=True)))
        msg = f"the original weights with {name} add up to zero or less; cut these events away"
        raise InputError(msg)


def _originals(model: Model, rows: Rows) -> Iterator[tuple[Floats, Floats]]:
    """The original rows in chunks, once in each category that only the selected sample has."""
    lacking = [model.variables.index(name) for name in rows.selected_only]
    for table in rows.tables():
        original = np.flatnonzero(table.total)
        for values, start in product(rows.combinations, range(0, len(original), _CHUNK)):
            chunk = original[start : start + _CHUNK]
            inputs = table.inputs[:, chunk]
            inputs[lacking] = values[:, None]
            yield inputs, table.total[chunk]


def _survey(model: Model, rows: Rows, counts: Counts, pool: Ints) -> _Survey:
    """Each row's weight is shared between the two nearest `effs`, so as to keep Σ weight × ε."""
    effs = model.ceiling * np.r_[0.0, expit(_LOG_ODDS), 1.0]
    pools = np.arange(pool.max() + 1)
    weights, drifts = np.zeros(len(pools) * len(effs)), np.zeros((len(pools), model.n_variations))
    for inputs, weight in _originals(model, rows):
        found = model.evaluate(inputs, variations=True, cross_fit=False)
        folded = model.declared(inputs)[0] if model.declared else inputs
        cell = find_cells(counts.crossed, counts.values, folded)
        known = np.flatnonzero((found.status != Status.BAD_VALUE) & (cell >= 0))
        eff, weight, index = found.eff[known], weight[known], pool[cell[known]]
        drifts += (np.equal.outer(pools, index) * weight) @ (found.variations[known] - eff[:, None])
        below = np.searchsorted(effs[1:-1], eff)
        upper = weight * (eff - effs[below]) / np.diff(effs)[below]
        for step, share in enumerate((weight - upper, upper)):
            weights += bin_sums(index * len(effs) + below + step, share, len(weights))
    return _Survey(effs, weights.reshape(len(pools), -1), drifts)


def _offset(model: Model, eff: Floats, weight: Floats, target: float, unit: float) -> float:
    """The shift of the log-odds that makes the weighted sum of the efficiencies `target`."""
    # If all pass, half an event is taken to fail.
    target = min(target, model.ceiling * weight[eff > 0].sum() - 0.5 * unit)

    def excess(offset: float) -> float:
        return float(weight @ shifted("logit", model.ceiling, eff, offset) - target)

    if not excess(-_LARGEST_OFFSET) < 0 < excess(_LARGEST_OFFSET):
        return 0.0
    return float(brentq(excess, -_LARGEST_OFFSET, _LARGEST_OFFSET, xtol=1e-9))
