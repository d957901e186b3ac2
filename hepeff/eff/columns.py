"""From the caller's columns to plain arrays, with errors that name the column and the row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError, suggest
from hepeff.kinematics import as_array
from hepeff.kinematics.decay_variables import daughters_in, named_mass

PLACEHOLDERS = tuple(
    sign * float(value)
    for value in (99, 999, 1000, 9999, 10_000, 99_999, 999_999, 9_999_999)
    for sign in (-1, 1)
)
LARGEST = 1e25
# Of the variables that are computed from the daughters, such as decay.m12.
PREFIX = "decay."


class BadValueError(InputError):
    """A value in a sample that no fit can use.

    Attributes
    ----------
    sample
        ``"original"`` or ``"selected"``.
    column
        The variable, the daughter, or ``"weight"``.
    row, value
        The first bad row, counted from 0, and what it holds.
    cure
        A cut that removes such rows, with ``{}`` in place of the column's name.
    """

    def __init__(self, sample: str, column: str, row: int, value: float, cure: str) -> None:
        super().__init__(sample, column, row, value, cure)
        self.sample, self.column, self.row, self.value, self.cure = sample, column, row, value, cure

    def __str__(self) -> str:
        return (
            f"{self.column} is {self.value:g} in row {self.row} of the {self.sample} sample; "
            f"remove such rows with the cut {self.cure.format(self.column)}"
        )


def numbers(values: ArrayLike, what: str) -> Floats:
    """One number for each event; a missing one becomes NaN."""
    try:
        array = np.ma.asarray(_to_numpy(values), dtype=np.float64).filled(np.nan)
    except (TypeError, ValueError) as error:
        msg = f"{what} must hold one number for each event, not lists or text"
        raise InputError(msg) from error
    if array.ndim > 1:
        msg = f"{what} must hold one number for each event, but has shape {array.shape}"
        raise InputError(msg)
    return np.atleast_1d(array)


def _to_numpy(values: Any) -> Any:
    # Only its own conversion turns an awkward array's missing values into a mask.
    return values.to_numpy() if hasattr(values, "to_numpy") else values


def _column(events: Any, name: str, what: str, decay: Sequence[str] = ()) -> Any:
    if isinstance(events, Mapping):
        known = list(events)
    else:
        record = getattr(getattr(events, "dtype", None), "names", None)
        known = list(record or getattr(events, "fields", getattr(events, "columns", ())))
    short = name.removeprefix(PREFIX)
    if name not in known and short != name and daughters_in(short, len(decay)):
        with np.errstate(all="ignore"):
            return named_mass(short, [_column(events, daughter, what) for daughter in decay])
    if name not in known:
        msg = f"no column {name!r} in {what}{suggest(name, map(str, known))}"
        raise InputError(msg)
    return events[name]


def input_rows(
    events: Any,
    variables: Sequence[str],
    decay: Sequence[str],
    what: str,
    spectators: Sequence[str] = (),
) -> Floats:
    """Stack the variables, E, px, py, pz of each daughter, and spectators: (inputs, events)."""

    def plain(names: Sequence[str]) -> list[Floats]:
        return [
            numbers(_column(events, name, what, decay), f"{name!r} of {what}") for name in names
        ]

    rows = plain(variables)
    for name in decay:
        momenta = np.atleast_2d(as_array(_column(events, name, what)))
        rows.extend(numbers(part, f"{name!r} of {what}") for part in np.moveaxis(momenta, -1, 0))
    rows += plain(spectators)
    lengths = dict(zip(input_names(variables, decay, spectators), map(len, rows), strict=True))
    if len(set(lengths.values())) > 1:
        msg = f"the columns of {what} differ in length: {lengths}"
        raise InputError(msg)
    return np.stack(rows)


def input_names(
    variables: Sequence[str], decay: Sequence[str], spectators: Sequence[str]
) -> list[str]:
    """The column that each row of `input_rows` comes from."""
    return [*variables, *(name for name in decay for _ in range(4)), *spectators]


def usable(values: Floats) -> Flags:
    """False for NaN, infinities, and numbers as large as the placeholder FLT_MAX."""
    return np.abs(values) < LARGEST


def check_values(values: Floats, sample: str, column: str) -> None:
    """Raise `BadValueError` for the first NaN, infinity or placeholder such as −999."""
    for bad, cure in _faults(values):
        row = int(np.argmax(bad))
        raise BadValueError(sample, column, row, float(values[row]), cure)


def _faults(values: Floats) -> Iterator[tuple[Flags, str]]:
    if not (good := usable(values)).all():
        yield ~good, f"abs({{}}) < {LARGEST:g}"
    low, high = values.min(), values.max()
    for extreme in {low, high}.intersection(PLACEHOLDERS):
        rest = values[values != extreme]
        # A real value has neighbours; a placeholder stands apart from all the others. A large
        # positive one may also be a plain factor, such as a prescale among unit weights.
        if len(rest) and (extreme < 0 or np.ptp(rest) > 0):
            gap = np.abs(rest - extreme).min()
            bulk = np.subtract(*np.quantile(rest, [0.99, 0.01]))
            if gap > 0.5 * abs(extreme) and (extreme < 0 or gap > 10 * bulk):
                yield values == extreme, f"{{}} != {extreme:.0f}"
