"""Samples that are read piece by piece, so that the memory of a fit does not grow with them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Ints
from hepeff.eff.columns import BadValueError
from hepeff.eff.folds import hash_rows
from hepeff.errors import InputError, suggest

# A sample with up to so many events is kept whole. Of a larger one, at most KEPT_EVENTS stay.
WHOLE_EVENTS, KEPT_EVENTS = 1_250_000, 500_000
_ARGUMENTS = (
    *("original", "original_weight", "original_ids", "original_cut", "passed"),
    *("selected", "selected_weight", "selected_ids"),
)
# The columns of a chunk: its events' under their names, and the other arguments in tuples of one.
Flat = dict[Any, Any]


class Chunks:
    """Samples for `fit` that are too large to hold; give this in place of `original`.

    Parameters
    ----------
    read
        Returns the chunks, the same ones each time; it is called here, and again by `fit`.
        A chunk is a dictionary of `fit`'s arguments for some events of one sample, as
        ``{"original": events, "passed": flags}`` or ``{"selected": events, "selected_weight": w}``.
        It may add ``"rows"``, the numbers by which messages should name its events.

    Attributes
    ----------
    samples
        Those arguments for a random part of each sample, which sets up the fit and can test it:
        ``closure(model, **chunks.samples)``. The fit itself uses all events.
    shares
        The fraction of each sample's events that is in the part.
    """

    def __init__(self, read: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
        self._read = read
        kept: dict[str, list[Flat]] = {}
        seen: dict[str, int] = {}
        limits: dict[str, int] = {}
        for role, chunk in self._numbered():
            seen[role] = seen.get(role, 0) + len(chunk["key",])
            kept.setdefault(role, []).append(_below(chunk, limits.setdefault(role, 2**63)))
            # Halving the limit on the keys keeps a uniform part, whatever the size turns out to be.
            most = KEPT_EVENTS if seen[role] > WHOLE_EVENTS else WHOLE_EVENTS
            while sum(len(piece["key",]) for piece in kept[role]) > most:
                limits[role] //= 2
                kept[role] = [_below(piece, limits[role]) for piece in kept[role]]
        self.samples: dict[str, Any] = {}
        self._rows: dict[str, Ints] = {}
        self.shares: dict[str, float] = {}
        for role, pieces in kept.items():
            joined = {name: _joined([each.pop(name) for each in pieces]) for name in [*pieces[0]]}
            self._rows[role] = joined["rows",]
            self.shares[role] = len(joined["rows",]) / seen[role]
            self.samples |= _arguments(role, joined)

    @property
    def whole(self) -> bool:
        """Whether `samples` holds every event."""
        return all(share == 1 for share in self.shares.values())

    @contextmanager
    def naming_rows(self, rows: Ints | None = None) -> Iterator[None]:
        """Give an error about a row of `samples`, or of one chunk, its row in the whole sample."""
        try:
            yield
        except BadValueError as error:
            if rows is None:
                rows = self._rows.get(error.sample, self._rows.get("original"))
            row = error.row if rows is None else int(rows[error.row])
            raise BadValueError(error.sample, error.column, row, error.value, error.cure) from None

    def again(self) -> Iterator[tuple[dict[str, Any], Ints, Ints]]:
        """Each chunk's arguments, its rows, and a random number that an event's rows share."""
        for role, chunk in self._numbered():
            yield _arguments(role, chunk), chunk["rows",], chunk["key",]

    def _numbered(self) -> Iterator[tuple[str, Flat]]:
        counted = {"original": 0, "selected": 0}
        for given in self._read():
            for name in sorted(given.keys() - {*_ARGUMENTS, "rows"}):
                msg = f"a chunk cannot hold {name!r}{suggest(name, _ARGUMENTS)}"
                raise InputError(msg)
            if len(roles := [role for role in counted if role in given]) != 1:
                msg = "each chunk holds events of one sample, as either 'original' or 'selected'"
                raise InputError(msg)
            (role,), events = roles, given[roles[0]]
            names = events.fields if isinstance(events, ak.Array) else events.keys()
            chunk: Flat = {name: events[name] for name in names}
            chunk |= {(name,): values for name, values in given.items() if name != role}
            chunk = {
                k: x if isinstance(x, ak.Array) else np.asanyarray(x) for k, x in chunk.items()
            }
            if len(sizes := set(map(len, chunk.values()))) != 1:
                msg = f"a chunk of the {role} sample has columns of lengths {sorted(sizes)}"
                raise InputError(msg)
            numbers = counted[role] + np.arange(sizes.pop())
            if len(numbers):
                counted[role] += len(numbers)
                ids = chunk.get((f"{role}_ids",), 2 * numbers + (role == "selected"))
                yield role, {("rows",): numbers} | chunk | {("key",): _keys(np.asarray(ids))}


def _keys(ids: NDArray[Any]) -> Ints:
    """Uniform numbers below 2⁶³, from the last of an event's ids, which all trees share."""
    last = ids.reshape(len(ids), -1)[:, -1].astype(np.int64).view(np.uint64)
    return (hash_rows(np.array([last, last])) >> np.uint64(1)).astype(np.int64)


def _below(chunk: Flat, limit: int) -> Flat:
    rows = np.flatnonzero(chunk["key",] <= limit - 1)
    return {
        name: ak.to_packed(x[rows]) if isinstance(x, ak.Array) else x[rows]
        for name, x in chunk.items()
    }


def _joined(pieces: list[Any]) -> Any:
    if any(isinstance(piece, ak.Array) for piece in pieces):
        return ak.concatenate(pieces)
    masked = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
    return np.ma.concatenate(pieces) if masked else np.concatenate(pieces)


def _arguments(role: str, chunk: Flat) -> dict[str, Any]:
    events = {name: x for name, x in chunk.items() if isinstance(name, str)}
    return {role: events} | {name: chunk[name,] for name in _ARGUMENTS if (name,) in chunk}
