"""Reading the weighted events of one source, with errors that name the entry and the cure."""

from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepeff.eff.columns import BadValueError, check_values
from hepeff.eff.files.reader import Reader, Rows
from hepeff.eff.objects import is_list
from hepeff.errors import InputError
from hepeff.jobs import progress_bar

WEIGHT = "the event's weight"


def read_weighted(
    reader: Reader,
    columns_of: Callable[[Rows], dict[Any, Any]],
    cut: str | None,
    weight: str | None,
    prefix: str,
    *,
    checked: Sequence[str] = (),
    quiet: bool = False,
) -> dict[Any, Any]:
    """The columns of the entries that pass the cut, and their weights under `WEIGHT`.

    A bad value in the weight or in a `checked` column is refused. `prefix` stands before "cut" in
    the option that would remove it.
    """
    reader.needs([cut, weight])
    reader.log_notes()
    with progress_bar(len(reader.source), "read", quiet=quiet) as bar:
        events, entries = reader.read(
            cut, lambda rows: columns_of(rows) | {WEIGHT: rows.column(weight or "1")}, bar.update
        )
    for key, text in {**dict(zip(checked, checked, strict=True)), WEIGHT: weight or "1"}.items():
        values, rows = events[key], entries
        if is_list(values):
            values, rows = np.asarray(ak.flatten(values)), np.repeat(entries, ak.num(values))
        try:
            check_values(values, "", text)
        except BadValueError as error:
            cure = error.cure.format(text if reader.parse(text).steps == (text,) else f"({text})")
            msg = (
                f"{text} is {error.value:g} in {reader.source.locate(int(rows[error.row]))}; "
                f"leave out such entries with {prefix}cut '{f'({cut}) && ' * bool(cut)}{cure}'"
            )
            raise InputError(msg) from None
    return events
