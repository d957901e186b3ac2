"""The mean efficiency of each category from counting its events, with the full covariance.

In category c let P be the sum of the selected weights and T that of the original ones. The mean is
m = f P / T. The factor f is 1 with `passed`; n / N with a generated count; and ΣT / ΣP, over all
categories, for a relative efficiency. Errors are propagated linearly from Var P = Σ p²,
Var T = Σ t² and Cov(P, T) = Σ p t, which is binomial for a subset and Poisson for independent
samples, under any weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.eff.categories import (
    MOST_CATEGORIES,
    Levels,
    find_cells,
    labels_of,
    name_of,
)
from hepeff.eff.declarations import Declarations
from hepeff.eff.generated import ALL, Productions, production_of
from hepeff.eff.learn.variable_features import FEW_VALUES
from hepeff.eff.rows import Rows
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import Table
from hepeff.errors import InputError

# Variables that merely have few values are crossed with the categories up to so many combinations.
_MOST_UNDECLARED = 128
# In a smaller sample, a few different values do not show that a variable has no others.
_ROWS_FOR_EACH_VALUE = 10


@dataclass(frozen=True)
class Counts:
    """The cells, which are the combinations of the `crossed` variables, and their sums.

    Attributes
    ----------
    values
        Shape (cells, crossed).
    passed, total, unit
        P and T of each cell, and the typical weight of one selected event.
    selected_events
        The number of rows with a selected weight.
    mean, covariance
        m of each cell, and its covariance.
    overall
        The mean efficiency over the whole original sample.
    productions
        The generated counts, with the entries of all events.
    """

    names: tuple[str, ...]
    crossed: tuple[Levels, ...]
    others: tuple[Levels, ...]
    values: Floats
    passed: Floats
    total: Floats
    unit: Floats
    selected_events: Ints
    mean: Floats
    covariance: Floats
    overall: float
    productions: Productions | None

    def shares(self, cells: Flags) -> Floats:
        """The weight of each cell in a mean over the marked ones."""
        weights = self.total * cells
        return weights / (weights.sum() or 1.0)

    def error(self, slopes: Floats) -> float:
        """The error of a function with these derivatives by the means."""
        return max(float(slopes @ self.covariance @ slopes), 0.0) ** 0.5


def few_valued(inputs: Floats, indices: Sequence[int]) -> list[Levels]:
    """The levels of those variables that take only a few values."""
    found = []
    for index in indices:
        if len(np.unique(inputs[index, :1000])) <= FEW_VALUES:
            values = np.unique(labels_of(inputs[index]))
            if 1 < len(values) <= min(FEW_VALUES, inputs.shape[1] / _ROWS_FOR_EACH_VALUE):
                found.append(Levels(index=index, values=values))
    return found


class _Sums(NamedTuple):
    """The sums in each cell, over rows with the weights p and t, of these terms."""

    p: Floats
    t: Floats
    p_squared: Floats
    t_squared: Floats
    p_times_t: Floats
    p_size: Floats
    difference_size: Floats
    selected: Floats

    @classmethod
    def of(cls, table: Table, cell: Ints, cells: int) -> Self:
        p, t = table.passed, table.total
        terms = p, t, p * p, t * t, p * t, np.abs(p), np.abs(p - t), p != 0
        return cls(*(bin_sums(cell + 1, term, cells + 1)[1:] for term in terms))


def count(
    rows: Rows,
    declared: Declarations | None,
    variables: Sequence[str],
    by: Sequence[str],
    absolute: bool,
) -> Counts:
    """Count the categories `by`, and the combinations with other `variables` that have few values.

    The events are counted after any `declared` folding. `absolute` says that `passed` was given.
    """

    def folded(table: Table) -> Table:
        return replace(table, inputs=declared(table.inputs)[0]) if declared else table

    table = folded(rows.table)
    crossed, others = _crossed(table.inputs, table.total != 0, variables, by)
    names = tuple(variables[levels.index] for levels in crossed)
    values, source = _cells(rows, table.inputs, crossed, names)

    def sums_of(table: Table) -> _Sums:
        _check_all_are_known(table, crossed[: len(by)], by, values, rows.pieces is not None)
        return _Sums.of(table, find_cells(crossed, values, table.inputs), len(values))

    made = rows.productions
    if rows.pieces:
        found, entries = np.zeros((len(_Sums._fields), len(values))), np.zeros((2, 1))
        for piece in rows.pieces():
            found, entries = found + sums_of(folded(piece.table)), entries + piece.entries
        sums = _Sums(*found)
        made = made and replace(made, entries=entries[0], original_events=entries[1])
    else:
        sums = sums_of(table)

    # Cells that differ only in what the original sample lacks have one and the same T.
    same = np.equal.outer(source, source).astype(float)
    passed, total = sums.p, same @ sums.t
    typical = np.full(len(values), sums.p_squared.sum() / sums.p_size.sum())
    unit = np.divide(sums.p_squared, sums.p_size, typical, where=passed != 0)
    # No event, or no failure, leaves an error of about one event.
    certain = (passed == 0) | (sums.difference_size == 0)
    both = np.diag(sums.p_times_t * (not rows.selected_only))
    variance = same * (same @ sums.t_squared) * (not rows.exact_original)
    noise = np.block([[np.diag(sums.p_squared + certain * unit**2), both], [both, variance]])

    total = np.where(total > 0, total, np.inf)
    rate, once = passed / total, 1 / same.sum(axis=1)
    whole = once @ np.where(np.isfinite(total), total, 0.0)
    jacobian = np.hstack([np.diag(1 / total), np.diag(-rate / total)])
    factor, extra, copies = np.ones(len(values)), np.zeros_like(same), np.ones(len(values))
    if made:
        factor, extra, copies = _normalised(
            rows, made, dict(zip(names[: len(by)], values.T, strict=False)), same
        )
    elif not absolute:
        factor *= whole / passed.sum()
        jacobian += np.outer(rate, np.r_[np.full(len(once), -1 / passed.sum()), once / whole])
    mean = factor * rate
    jacobian *= factor[:, None]
    covariance = jacobian @ noise @ jacobian.T + extra * np.outer(mean, mean)
    total = np.where(np.isfinite(total), total, 0.0)
    counts = Counts(
        names, crossed, others, values, passed, total, unit, sums.selected.astype(np.int64),
        mean, covariance, float((mean * total / copies).sum() / whole), made,
    )  # fmt: skip
    if made:
        _check_generated(counts, made, by)
    return counts


def _crossed(
    inputs: Floats, original: Flags, variables: Sequence[str], by: Sequence[str]
) -> tuple[tuple[Levels, ...], tuple[Levels, ...]]:
    crossed = []
    for name in by:
        index = variables.index(name)
        values = np.unique(labels_of(inputs[index]))
        crossed.append(Levels(index=index, values=values))
        if (size := _combinations(inputs, crossed)) > MOST_CATEGORIES:
            msg = (
                f"with {name}, which takes {len(values):,} values, there are {size:,} categories; "
                f"{MOST_CATEGORIES} are allowed. Group its values, or make it a variable"
            )
            raise InputError(msg)
    others: list[Levels] = []
    rest = [index for index, name in enumerate(variables) if name not in by]
    for levels in sorted(few_valued(inputs, rest), key=lambda levels: len(levels.values)):
        seen = np.unique(labels_of(inputs[levels.index, original]))
        levels = Levels(index=levels.index, values=seen)
        fits = _combinations(inputs, [*crossed, levels]) <= _MOST_UNDECLARED
        (crossed if fits else others).append(levels)
    return tuple(crossed), tuple(others)


def _first_rows(inputs: Floats, crossed: Sequence[Levels]) -> Ints:
    """The first row with each combination of values, in their order."""
    code = np.zeros(inputs.shape[1], np.int64)
    first = np.zeros(1, np.int64)
    for levels in crossed:
        code = code * (len(levels.values) + 1) + levels.find(inputs)
        _, first, code = np.unique(code, return_index=True, return_inverse=True)
    return first


def _combinations(inputs: Floats, crossed: Sequence[Levels]) -> int:
    return len(_first_rows(inputs, crossed))


def _cells(
    rows: Rows, inputs: Floats, crossed: tuple[Levels, ...], names: Sequence[str]
) -> tuple[Floats, Ints]:
    """The values of each cell, and a number that those cells share that have the same original."""
    original = inputs[: 1 + max((c.index for c in crossed), default=0), rows.table.total != 0]
    shared = [c for c, name in zip(crossed, names, strict=True) if name not in rows.selected_only]
    first = _first_rows(original, shared)
    values = labels_of(original[:, first][[levels.index for levels in crossed]]).T
    values = np.repeat(values, len(rows.combinations), axis=0)
    lacking = [names.index(name) for name in rows.selected_only]
    values[:, lacking] = np.tile(rows.combinations, (len(first), 1))
    if len(values) > MOST_CATEGORIES:
        msg = f"{', '.join(names)} make {len(values)} categories; {MOST_CATEGORIES} are allowed"
        raise InputError(msg)
    return values, np.repeat(np.arange(len(first)), len(rows.combinations))


def _check_all_are_known(
    table: Table, declared: tuple[Levels, ...], by: Sequence[str], values: Floats, in_chunks: bool
) -> None:
    lost = find_cells(declared, values[:, : len(by)], table.inputs) < 0
    for row in np.flatnonzero(lost & ((table.passed != 0) | (table.total != 0)))[:1]:
        name = name_of({n: table.inputs[c.index, row] for n, c in zip(by, declared, strict=True)})
        msg = (
            f"the selected sample has events with {name}, but the original sample has none: add "
            "them to it, or cut them from the selected sample"
        )
        if in_chunks:
            msg = (
                f"the category {name} is missing from the original sample, or too rare to occur in "
                "the random part that sets up so large a fit: join it with another, or cut it away"
            )
        raise InputError(msg)


def _normalised(
    rows: Rows, made: Productions, categories: dict[str, Floats], same: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return n / N, its part in the covariance of ln m, and how many productions share each T."""
    production = production_of(made.conditions, categories, len(same))
    entries, generated = made.entries[production], made.generated[production]
    together = np.equal.outer(production, production)
    # N and n are fixed numbers, of which P and T are parts. But if the original events are
    # themselves among the generated ones, n / N is one more binomial fraction.
    of_original = (together @ same > 0) / made.original_events[production]
    # Chunks do not show which events the two samples share.
    subset = rows.table.binomial and not rows.pieces
    sign = 1.0 if subset else 0.0 if rows.exact_original else -1.0
    extra = sign * of_original - together / generated
    if subset:
        extra = np.maximum(extra, 0.0)
    return entries / generated, extra, (same / (same * together).sum(axis=1)).sum(axis=1)


def _check_generated(counts: Counts, made: Productions, by: Sequence[str]) -> None:
    categories = dict(zip(by, counts.values.T, strict=False))
    production = production_of(made.conditions, categories, len(counts.mean))
    for index, (text, generated) in enumerate(zip(made.conditions, made.generated, strict=True)):
        shares = counts.shares(production == index)
        if (mean := shares @ counts.mean) > 1 + min(5 * counts.error(shares), 0.1):
            where = "" if text == ALL else f" for {text!r}"
            msg = (
                f"the generated count{where}, {generated:g}, cannot be below the number selected: "
                f"the efficiency would be {mean:.3g}. Give all events that were generated, before "
                "any cut, and weights that have the same scale in both samples"
            )
            raise InputError(msg)
