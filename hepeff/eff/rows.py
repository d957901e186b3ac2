"""From the samples as the user has them to the rows of a `Table`, for `fit` and `closure` alike.

On the way a flat original sample is drawn, lists become one row for each object, the original
sample is cut, and it is given the categories that only the selected sample has.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats, Ints
from hepeff.eff.categories import MOST_CATEGORIES, labels_of
from hepeff.eff.columns import BadValueError, check_values, column, numbers
from hepeff.eff.flat import FlatBox, FlatPhaseSpace
from hepeff.eff.generated import (
    Generated,
    Productions,
    conditions_and_counts,
    entries_in,
    production_of,
)
from hepeff.eff.model import Model
from hepeff.eff.objects import for_each_object, is_list, list_lengths
from hepeff.eff.table import Sample, Table, build_table
from hepeff.errors import InputError


@dataclass(frozen=True)
class Columns:
    """What to read. `by` is part of `variables`, and `daughters` give the ``decay.`` names."""

    variables: Sequence[str]
    decay: Sequence[str] = ()
    by: Sequence[str] = ()
    spectators: Sequence[str] = ()
    daughters: Sequence[str] = ()


class Piece(NamedTuple):
    """The rows of one chunk.

    `keys` are random numbers that the rows of an event share, and `entries` is what `entries_of`
    gives for the chunk.
    """

    table: Table
    keys: Ints
    entries: Floats


@dataclass(frozen=True)
class Rows:
    """The table, and what its making has shown.

    Attributes
    ----------
    selected_only, combinations
        The categories that the original sample lacks, and (combinations, categories) their values
        in the selected sample. Each original row was given one of these at random.
    shares
        The chance of each combination.
    exact_original
        Whether the original rows are quasi-random points, which do not fluctuate.
    productions
        The generated counts, if there are any.
    pieces
        Reads all events, if the table holds only a random part of them.
    """

    table: Table
    selected_only: tuple[str, ...]
    combinations: Floats
    shares: Floats
    exact_original: bool
    productions: Productions | None
    pieces: Callable[[], Iterable[Piece]] | None = None

    def tables(self) -> Iterable[Table]:
        """All events, in one table or in several."""
        return (piece.table for piece in self.pieces()) if self.pieces else [self.table]


def make_rows(
    original: Sample,
    selected: Sample,
    passed: ArrayLike | None,
    columns: Columns,
    *,
    original_cut: ArrayLike | str | None = None,
    generated: Generated | None = None,
    seed: int = 0,
    check_units: bool = True,
) -> Rows:
    """Check the samples, and join them."""
    if generated is not None and passed is not None:
        msg = "the generated count goes with a selected sample; with `passed` it is not needed"
        raise InputError(msg)
    entries: dict[str, Ints | None] = {}
    try:
        if selected.events is not None:
            selected = replace(selected, events=gather(selected, columns))
            selected, _, entries["selected"] = one_row_each(selected, columns, [], None)
        exact = isinstance(original.events, FlatBox)
        if isinstance(original.events, FlatBox | FlatPhaseSpace):
            original, columns = _drawn(original, selected, columns, seed)
        if isinstance(original_cut, str):
            original_cut = column(
                original.events, original_cut, "the original sample", columns.daughters
            )
        optional = columns.by if passed is None else ()
        uncut = original = replace(original, events=gather(original, columns, optional))
        flags = [passed, selected.weight] if passed is not None else []
        original, flags, entries["original"] = one_row_each(original, columns, flags, original_cut)
        if flags:
            passed, selected = flags[0], replace(selected, weight=flags[1])
        lacking = tuple(name for name in columns.by if name not in original.events)
        combinations, shares = _combinations(selected, lacking)
        original = with_categories(original, lacking, combinations, shares, exact, seed)
        names = columns.variables, columns.decay, columns.spectators
        table = build_table(original, selected, passed, *names, check_units=check_units)
    except BadValueError as error:
        rows = entries.get(error.sample, entries.get("original"))
        row = error.row if rows is None else int(rows[error.row])
        raise BadValueError(error.sample, error.column, row, error.value, error.cure) from None
    made = Rows(table, lacking, combinations, shares, exact, None)
    if generated is None:
        return made
    counts = conditions_and_counts(generated, columns.by)
    sizes, events = entries_of(made, [*counts], uncut, columns.by, selected.weight is None)
    # A subset's table has its original weights on the scale of the selected ones.
    given = (
        _size(original.events) if original.weight is None else np.sum(original.weight, dtype=float)
    )
    sizes *= table.total.sum() / given
    productions = Productions(tuple(counts), np.array([*counts.values()]), sizes, events)
    return replace(made, productions=productions)


def entries_of(
    rows: Rows, conditions: Sequence[str], uncut: Sample, by: Sequence[str], shaping: bool
) -> Floats:
    """n, and the original events behind it, for each production: shape (2, productions).

    Weights on the original sample alone are `shaping`: they only shape it like the selected one,
    and have no scale of their own. n is then their sum.
    """
    cases = [dict(zip(rows.selected_only, values, strict=True)) for values in rows.combinations]
    shared = {n: x for n, x in uncut.events.items() if n in by and not is_list(x)}
    weights = np.ones(_size(uncut.events))
    if shaping and uncut.weight is not None and not is_list(uncut.weight):
        weights = np.nan_to_num(numbers(uncut.weight, "the original weight"), posinf=0, neginf=0)
    return np.transpose([entries_in(text, shared, cases, weights) for text in conditions])


def samples_of(given: Mapping[str, Any]) -> tuple[Sample, Sample]:
    """The original and the selected sample, from the arguments of `fit` by name."""
    original, selected = (
        Sample(name, given.get(name), given.get(f"{name}_weight"), given.get(f"{name}_ids"))
        for name in ("original", "selected")
    )
    return original, selected


def table_for(
    model: Model,
    original: Sample,
    selected: Sample,
    passed: ArrayLike | None,
    spectators: Sequence[str] = (),
    *,
    original_cut: ArrayLike | str | None = None,
    generated: Generated | None = None,
    check_units: bool = True,
) -> tuple[Rows, Floats | None]:
    """The rows on which to test a model; the first inputs are those of `Model.evaluate`.

    The original weights are scaled so that 1 / ε leads to them in every category, also where only
    the selected sample has it, or where productions differ in size. With `generated`, the second
    result is the weight of generated events that each row stands for: over any region, its sum
    should equal Σ passed / ε.
    """
    by = model.categories.by if model.categories else ()
    rows = make_rows(
        original,
        selected,
        passed,
        Columns(model.variables, model.decay, by, spectators, model.daughters or model.decay),
        original_cut=original_cut,
        generated=generated,
        seed=model.training.seed,
        check_units=check_units,
    )
    table = rows.table
    values = {name: table.inputs[model.variables.index(name)] for name in by}
    if rows.selected_only:
        given = labels_of(np.array([values[name] for name in rows.selected_only]).T)
        share = rows.shares[np.unique(given, axis=0, return_inverse=True)[1]]
        table = replace(table, total=table.total / share)
    factors = rows.productions.factors if rows.productions else {}
    if (
        not factors
        and passed is None
        and model.categories
        and len(model.categories.productions) > 1
    ):
        factors = model.categories.productions
        if table.digest(len(model.variables) + 4 * len(model.decay)) != model.training.digest:
            msg = "the model has a generated count for each category: give those of these samples"
            raise InputError(msg)
    if not factors:
        return replace(rows, table=table), None
    expected = (
        table.total * np.array([*factors.values()])[production_of(factors, values, len(table))]
    )
    if len(factors) > 1:
        table = replace(table, total=expected * (table.total.sum() / expected.sum()))
    return replace(rows, table=table), expected if rows.productions else None


def _size(events: dict[str, Any]) -> int:
    first = next(iter(events.values()))
    return len(first) if hasattr(first, "__len__") else 1


def gather(sample: Sample, columns: Columns, optional: Sequence[str] = ()) -> dict[str, Any]:
    """The columns by name, as arrays; of the `optional` ones, those that the sample has."""
    what, found = f"the {sample.name} sample", {}
    for name in (*columns.variables, *columns.decay, *columns.spectators):
        try:
            values = column(sample.events, name, what, columns.daughters)
        except InputError:
            if name not in optional or len(optional) == len(columns.variables) + len(columns.decay):
                raise
        else:
            is_category = name in columns.by and not is_list(values)
            found[name] = numbers(values, f"{name!r} of {what}") if is_category else values
    return found


def _drawn(
    original: Sample, selected: Sample, columns: Columns, seed: int
) -> tuple[Sample, Columns]:
    flat = original.events
    if selected.events is None or original.weight is not None or original.ids is not None:
        msg = "a flat original sample goes with a selected sample, and has no weights or event ids"
        raise InputError(msg)
    if isinstance(flat, FlatBox):
        flat.check_names([*columns.variables, *columns.spectators])
    else:
        columns = replace(columns, daughters=tuple(flat.masses))
    return replace(original, events=flat.draw(_size(selected.events), seed)), columns


def one_row_each(
    sample: Sample, columns: Columns, more: list[Any], cut: Any
) -> tuple[Sample, list[Any], Ints | None]:
    """Flatten and cut a sample and `more` of its arrays; also return the event of each row."""
    what = f"the {sample.name} sample"
    lists = {name: x for name, x in sample.events.items() if name not in columns.decay}
    lists |= dict(zip(("passed", "the selected weight"), more, strict=False))
    counts = list_lengths(lists | {"the weight": sample.weight, "the cut": cut}, what)
    if counts is None and cut is None:
        return sample, more, None
    ids = sample.ids
    if counts is None:
        counts = np.ones(_size(sample.events), np.int64)
    elif ids is None:
        # Event 5 of one sample is not event 5 of the other.
        ids = np.arange(len(counts)) * 2 + (sample.name == "selected")
    kept: Any = slice(None)
    if cut is not None:
        kept = np.flatnonzero(numbers(for_each_object(cut, counts, "the cut"), "the cut"))

    def rows(values: Any, name: str) -> Any:
        return (
            None if values is None else for_each_object(values, counts, f"{name} of {what}")[kept]
        )

    flat = Sample(
        sample.name,
        {name: rows(values, name) for name, values in sample.events.items()},
        rows(sample.weight, "the weight"),
        rows(None if ids is None else np.asarray(ids), "the event ids"),
    )
    return flat, [rows(x, "a column") for x in more], rows(np.arange(len(counts)), "the rows")


def _combinations(selected: Sample, names: Sequence[str]) -> tuple[Floats, Floats]:
    """The combinations of these categories in the selected sample, and a share for each."""
    if not names:
        return np.empty((1, 0)), np.ones(1)
    values = [numbers(selected.events[name], name) for name in names]
    for name, x in zip(names, values, strict=True):
        check_values(x, "selected", name)
    found, counts = np.unique(labels_of(np.array(values).T), axis=0, return_counts=True)
    if len(found) > MOST_CATEGORIES:
        msg = (
            f"{', '.join(names)} take {len(found):,} values; categories may take {MOST_CATEGORIES}"
        )
        raise InputError(msg)
    # In proportion to the selected events, but a rare category must still see all of phase space.
    shares = counts + 0.25 * counts.mean()
    return found, shares / shares.sum()


def with_categories(
    original: Sample, names: Sequence[str], found: Floats, shares: Floats, exact: bool, seed: int
) -> Sample:
    """Deal the original events to the categories.

    A copy of the sample for each would pass off its fluctuations as so many times more significant.
    """
    if not names:
        return original
    chosen = np.random.default_rng([seed, 2]).choice(len(found), _size(original.events), p=shares)
    # Any unbroken stretch of a Sobol sequence is itself evenly spread.
    values = found[np.sort(chosen) if exact else chosen].T
    return replace(original, events=original.events | dict(zip(names, values, strict=True)))
