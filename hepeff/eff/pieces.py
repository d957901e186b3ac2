"""All events of samples that come in chunks, made into rows as their random part was."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hepeff._arrays import Ints
from hepeff.eff.chunks import Chunks
from hepeff.eff.columns import BadValueError
from hepeff.eff.rows import (
    Columns,
    Piece,
    Rows,
    entries_of,
    gather,
    one_row_each,
    samples_of,
    with_categories,
)
from hepeff.eff.table import piece_of_table


def read_pieces(chunks: Chunks, columns: Columns, part: Rows) -> Iterator[Piece]:
    """Read the chunks once more. `part` holds the rows of their random part."""
    shaping = chunks.samples.get("selected_weight") is None
    for given, numbers, keys in chunks.again():
        with chunks.naming_rows(numbers):
            piece = _piece(given, keys, columns, part, shaping)
        yield piece


def _piece(
    given: Mapping[str, Any], keys: Ints, columns: Columns, part: Rows, shaping: bool
) -> Piece:
    (original, selected), passed = samples_of(given), given.get("passed")
    is_original = "original" in given
    sample, lacking = (original, part.selected_only) if is_original else (selected, ())
    sample = replace(sample, events=gather(sample, columns, lacking))
    entries = np.zeros((2, 1))
    if is_original and part.productions:
        entries = entries_of(part, part.productions.conditions, sample, columns.by, shaping)
    flags = [] if passed is None else [passed, selected.weight]
    sample, flags, events = one_row_each(sample, columns, flags, given.get("original_cut"))
    if flags:
        passed, selected = flags[0], replace(selected, weight=flags[1])
    if events is None:
        events = np.arange(len(keys))
    if len(events) == 0:
        return Piece(part.table.take(events), keys[events], entries)
    sample = with_categories(sample, lacking, part.combinations, part.shares, False, int(keys[0]))
    other = selected if is_original else None
    try:
        table = piece_of_table(sample, other, passed, columns.variables, columns.decay)
    except BadValueError as error:
        row = int(events[error.row])
        raise BadValueError(error.sample, error.column, row, error.value, error.cure) from None
    return Piece(table, keys[events], entries)
