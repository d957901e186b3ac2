"""Consecutive entries of a source, read when they are asked for."""

from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags
from hepeff.errors import InputError
from hepeff.expressions import Value
from hepeff.expressions.functions import NAMED_CONSTANTS
from hepeff.expressions.program import quoted
from hepeff.ntuple.chain import Chain
from hepeff.ntuple.namespace import ENTRY, Namespace, plain_name


class Chunk:
    """The entries from `start` up to `stop`. Get one from `Source.chunk` or `Source.chunks`.

    An expression has no value in an entry where it asks for an element that is not there, such
    as `Jet_pt[0]` without jets. As in TTree::Draw, such an entry fails a cut.
    """

    def __init__(self, space: Namespace, entries: range) -> None:
        self.start, self.stop = entries.start, entries.stop
        self._space = space
        self._aligned = [space.main]

    def __len__(self) -> int:
        return self.stop - self.start

    def __repr__(self) -> str:
        return f"<Chunk {self.start}:{self.stop} of {self._space.main}>"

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
        if name not in self._space.definitions:
            return self._stored(name)
        text = self._space.definitions[name]
        if self._space.find(text) is not None:
            return self._stored(text)
        array = self.array(name)
        return ak.to_numpy(array) if array.ndim == 1 else array

    def event_numbers(self) -> dict[str, NDArray[Any]]:
        """The run and event numbers that the source has, under the names that outputs use."""
        found = {}
        for name in self._space.event_numbers:
            stored = self.branch(name)
            is_flat = isinstance(stored, np.ndarray)
            found[plain_name(name)] = stored if is_flat else self._one_each(name).filled(-1)
        return found

    def value(self, expression: str) -> Value:
        """The result as flat arrays, of which the layouts build their lists."""
        return self._evaluate(expression, stored_only=False)

    def _evaluate(self, text: str, *, stored_only: bool) -> Value:
        space = self._space

        def look_up(name: str) -> Value:
            if name in space.definitions and not stored_only:
                return self._evaluate(space.definitions[name], stored_only=True)
            if name == ENTRY:
                return Value(np.arange(self.start, self.stop))
            if space.find(name) is None and not space.is_blank:
                if name in NAMED_CONSTANTS:
                    return Value(np.asarray(NAMED_CONSTANTS[name]))
                raise space.unknown(name, text)
            stored = self._stored(name)
            try:
                return Value.of(stored)
            except InputError as error:
                msg = f"branch {name!r} of {space.main} {error}"
                raise InputError(msg) from None

        expression = space.parse(text, stored_only=stored_only)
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

    def _stored(self, name: str) -> Any:
        found = self._space.find(name)
        if found is None:
            if self._space.is_blank:
                return np.zeros(0)
            raise self._space.unknown(name, name)
        chain, stored = found
        if chain not in self._aligned:
            self._aligned.append(chain)
            self._check_alignment(chain)
        return chain.read(stored, self.start, self.stop)

    def _check_alignment(self, friend: Chain) -> None:
        """ROOT would join the rows of a friend that was merged in another order."""
        for name, ours in self.event_numbers().items():
            if not friend.model.has(name):
                continue
            theirs = friend.read(name, self.start, self.stop)
            if isinstance(theirs, np.ndarray) and (ours != theirs).any():
                row = int(np.argmax(ours != theirs))
                msg = (
                    f"the friend {friend} is not row for row with {self._space.main}: in entry "
                    f"{self.start + row} its {name} is {theirs[row]}, not {ours[row]}"
                )
                raise InputError(msg)
