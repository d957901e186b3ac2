"""From the caller's columns to plain arrays, with errors that name the column and the row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff.eff.decay_variables import PREFIX, decay_variable
from hepeff.errors import InputError, suggest
from hepeff.expressions import Value, parse
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.kinematics import as_array

PLACEHOLDERS = tuple(
    sign * float(value)
    for value in (99, 999, 1000, 9999, 10_000, 99_999, 999_999, 9_999_999)
    for sign in (-1, 1)
)
# Slices and prescales do have weights that are powers of ten.
_NO_WEIGHTS = tuple(value for value in PLACEHOLDERS if value not in {1000, 10_000})
LARGEST = 1e25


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


def column(events: Any, text: str, what: str, daughters: Sequence[str] = ()) -> Any:
    """A column of the caller's events, a `decay.` variable, or an expression of those.

    Expressions are those of the command line. One of list columns gives awkward lists.
    """
    return _Events(events, what, daughters).evaluate(text)


class _Events:
    def __init__(self, events: Any, what: str, daughters: Sequence[str]) -> None:
        self._events, self._what, self._daughters = events, what, daughters
        if isinstance(events, Mapping):
            self._known = list(events)
        else:
            record = getattr(getattr(events, "dtype", None), "names", None)
            self._known = list(record or getattr(events, "fields", getattr(events, "columns", ())))

    def stored(self, name: str) -> Any:
        if name not in self._known:
            msg = f"no column {name!r} in {self._what}{suggest(name, map(str, self._known))}"
            raise InputError(msg)
        return self._events[name]

    def evaluate(self, text: str) -> Any:
        if text in self._known:
            return self._events[text]
        value = parse(text).evaluate(self._value)
        data = value.filled(np.nan)
        return data if value.counts is None else ak.unflatten(data, value.counts)

    def _value(self, name: str) -> Value:
        if name not in self._known and name.startswith(PREFIX):
            momenta = [self.stored(daughter) for daughter in self._daughters]
            return Value(decay_variable(name, self._daughters, momenta, self._pdg_code))
        if name not in self._known and name in NAMED_CONSTANTS:
            return Value(np.asarray(NAMED_CONSTANTS[name]))
        stored = self.stored(name)
        try:
            return Value.of(stored if isinstance(stored, ak.Array) else np.atleast_1d(stored))
        except InputError as error:
            msg = f"{name!r} of {self._what} {error}"
            raise InputError(msg) from None

    def _pdg_code(self, daughter: str) -> Floats:
        """The daughter's field pdgId, or else the column named as in K_ID."""
        if "pdgId" in getattr(self.stored(daughter), "fields", ()):
            return numbers(self.stored(daughter)["pdgId"], f"{daughter}.pdgId")
        return numbers(self.stored(f"{daughter}_ID"), f"{daughter}_ID")


def input_rows(
    events: Any,
    variables: Sequence[str],
    decay: Sequence[str],
    what: str,
    spectators: Sequence[str] = (),
    daughters: Sequence[str] = (),
) -> Floats:
    """Stack the variables, E, px, py, pz of each daughter, and spectators: (inputs, events).

    `daughters` serve the `decay.` variables where there is no `decay`.
    """
    columns = _Events(events, what, decay or daughters)

    def plain(texts: Sequence[str]) -> list[Floats]:
        return [numbers(columns.evaluate(text), f"{text!r} of {what}") for text in texts]

    rows = plain(variables)
    for name in decay:
        momenta = np.atleast_2d(as_array(columns.stored(name)))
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
    for bad, cure in _faults(values, _NO_WEIGHTS if column == "weight" else PLACEHOLDERS):
        row = int(np.argmax(bad))
        raise BadValueError(sample, column, row, float(values[row]), cure)


def _faults(values: Floats, placeholders: Sequence[float]) -> Iterator[tuple[Flags, str]]:
    if not (good := usable(values)).all():
        yield ~good, f"abs({{}}) < {LARGEST:g}"
    low, high = values.min(), values.max()
    for extreme in {low, high}.intersection(placeholders):
        rest = values[values != extreme]
        # A real value has neighbours; a placeholder stands apart from all the others. A large
        # positive one may also be a plain factor, such as a prescale among unit weights.
        if len(rest) and (extreme < 0 or np.ptp(rest) > 0):
            gap = np.abs(rest - extreme).min()
            bulk = np.subtract(*np.quantile(rest, [0.99, 0.01]))
            if gap > 0.5 * abs(extreme) and (extreme < 0 or gap > 10 * bulk):
                yield values == extreme, f"{{}} != {extreme:.0f}"
