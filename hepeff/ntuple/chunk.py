"""Consecutive entries of a source, read when they are asked for."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.expressions import Value
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.expressions.program import quoted
from hepeff.ntuple.blocks import concatenate
from hepeff.ntuple.chain import Chain
from hepeff.ntuple.namespace import ENTRY, EVENT, Namespace, is_built_in, plain_name
from hepeff.ntuple.widening import ColumnType, widened, widest


class Chunk:
    """The entries from `start` up to `stop`. Get one from `Source.chunk` or `Source.chunks`.

    An expression has no value in an entry where it asks for an element that is not there, such
    as `Jet_pt[0]` without jets. As in TTree::Draw, such an entry fails a cut.
    """

    def __init__(self, space: Namespace, entries: range) -> None:
        self.start, self.stop = entries.start, entries.stop
        self._space, self._entries = space, entries
        self._aligned = [space.main]
        # Files may differ in their branches, so a chunk of several is read one file at a time.
        parts = space.by_file(entries)
        self._parts = [Chunk(space, part) for part in parts] if len(parts) > 1 else []

    def __len__(self) -> int:
        return self.stop - self.start

    def __repr__(self) -> str:
        return f"<Chunk {self.start}:{self.stop} of {self._space.main}>"

    def __contains__(self, name: str) -> bool:
        """Whether it is a definition, or a branch of the files that hold the first entry."""
        if name in self._space.definitions:
            return True
        found = self._space.find(name)
        chain, stored = found or (self._space.main, name)
        return chain.file_of(self._entries).has(stored)

    @property
    def names(self) -> list[str]:
        """The definitions, and the branches of the files that hold the first entry."""
        return self._space.names_at(self._entries)

    @property
    def file(self) -> str:
        """The file that holds the first entry, as a message names it."""
        return str(self._space.main.file_of(self._entries))

    def column(self, expression: str) -> NDArray[np.float64]:
        """One number for each entry; NaN where there is no value."""
        return self._one_each(expression).filled(np.nan).astype(np.float64)

    def passes(self, cut: str | None) -> Flags:
        """Whether each entry passes; all do if `cut` is None."""
        return self._one_each(cut).filled(0) != 0 if cut else np.ones(len(self), bool)

    def array(self, expression: str) -> ak.Array:
        """A number or a list of numbers for each entry; NaN where there is no value."""
        value = self.value(expression).for_entries(len(self))
        data = value.filled(np.nan)
        return ak.Array(data) if value.counts is None else ak.unflatten(data, value.counts)

    def branch(self, name: str) -> Any:
        """In its stored type: a NumPy array for one number an entry, otherwise awkward."""
        if self._parts:
            return self._joined(name, lambda part: part.branch(name))
        if name not in self._space.definitions:
            return self._stored(name)
        text = self._space.definitions[name]
        if self._space.find(text) is not None:
            return self._stored(text)
        array = self.array(name)
        return ak.to_numpy(array) if array.ndim == 1 else array

    def _joined(self, name: str, read: Callable[["Chunk"], Any]) -> Any:
        pieces = [(read(part), part.file) for part in self._parts]
        wanted = widest(name, {ColumnType.of(column): file for column, file in pieces})
        return concatenate([widened(name, column, wanted) for column, _ in pieces])

    def event_numbers(self) -> dict[str, NDArray[Any]]:
        """The run and event numbers that the source has, under the names that outputs use.

        In a file that lacks one, it is 0. An absent event number is −1 − entry, so that no two
        entries count as one event.
        """
        return {plain_name(name): self._number(name) for name in self._space.event_numbers}

    def _number(self, name: str) -> Any:
        if self._parts:
            return self._joined(name, lambda part: part._number(name))
        if name not in self:
            if name in EVENT:
                return -1 - np.arange(self.start, self.stop)
            return np.zeros(len(self), np.uint32)
        stored = self.branch(name)
        return stored if isinstance(stored, np.ndarray) else self._one_each(name).filled(-1)

    def value(self, expression: str) -> Value:
        """The result as flat arrays, of which the layouts build their lists."""
        if not self._parts:
            return self._evaluate(expression, stored_only=False)
        values = [part.value(expression).for_entries(len(part)) for part in self._parts]
        try:
            return Value.joined(values)
        except InputError as error:
            msg = f"{quoted(expression)} {error} of {self._space.main}"
            raise InputError(msg) from None

    def _evaluate(self, text: str, *, stored_only: bool) -> Value:
        space = self._space
        expression = space.parse(text, stored_only=stored_only)

        def look_up(name: str) -> Value | None:
            if name in space.definitions and not stored_only:
                return self._evaluate(space.definitions[name], stored_only=True)
            if name == ENTRY:
                return Value(np.arange(self.start, self.stop))
            if is_built_in(name) and space.find(name) is None:
                return Value(np.asarray(NAMED_CONSTANTS[name]))
            found = space.find(name, anywhere=name not in needed)
            if found is None:
                raise space.unknown(name, text, is_needed=name in needed)
            if name not in needed and not found[0].file_of(self._entries).has(found[1]):
                return None
            stored = self._stored(name, found)
            try:
                return Value.of(stored)
            except InputError as error:
                msg = f"branch {name!r} of {self.file} {error}"
                raise InputError(msg) from None

        needed = expression.needed_names
        return Value(np.zeros(0)) if space.is_blank else expression.evaluate(look_up)

    def _one_each(self, text: str) -> Value:
        return self.one_each(self.value(text), text)

    def one_each(self, value: Value, text: str) -> Value:
        """The result of the expression `text`, checked to be one number for each entry."""
        value = value.for_entries(len(self))
        if value.data.dtype.kind == "U":
            msg = f"{quoted(text)} is text, not a number; leave out the quotes, or compare it"
            raise InputError(msg)
        # Delphes keeps the event's weight and missing momentum in lists of one.
        if value.counts is not None and (value.counts != 1).any():
            row = int(np.argmax(value.counts != 1))
            file, entry = self._space.main.locate(self.start + row)
            msg = (
                f"{quoted(text)} has {value.counts[row]} values in entry {entry} of {file}, "
                "where one is needed; take one as in x[0], or use Sum$(x), Max$(x) or Sum$(x>1)>0"
            )
            raise InputError(msg)
        return value

    def _stored(self, name: str, found: tuple[Chain, str] | None = None) -> Any:
        found = found or self._space.find(name)
        if found is None:
            if self._space.is_blank:
                return np.zeros(0)
            raise self._space.unknown(name, name)
        self._space.check_unambiguous(name)
        chain, stored = found
        if not (file := chain.file_of(self._entries)).has(stored):
            msg = (
                f"{file} has no branch {stored!r}, though other files have; "
                f"give its value for such a file, as in Alt$({name}, 0)"
            )
            raise InputError(msg)
        if chain not in self._aligned:
            self._aligned.append(chain)
            self._check_alignment(chain)
        return chain.read(stored, self._entries)

    def _check_alignment(self, friend: Chain) -> None:
        """ROOT would join the rows of a friend that was merged in another order."""
        for name in filter(self.__contains__, self._space.event_numbers):
            if not friend.file_of(self._entries).has(plain_name(name)):
                continue
            ours, theirs = self._number(name), friend.read(plain_name(name), self._entries)
            if isinstance(theirs, np.ndarray) and (ours != theirs).any():
                row = int(np.argmax(ours != theirs))
                msg = (
                    f"the friend {friend} is not row for row with {self._space.main}: in entry "
                    f"{self.start + row} its {name} is {theirs[row]}, not {ours[row]}"
                )
                raise InputError(msg)
