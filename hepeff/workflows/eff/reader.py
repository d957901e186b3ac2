"""Reads what a model needs from one source, under the model's names and in the model's unit."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.columns import PREFIX
from hepeff.errors import InputError
from hepeff.expressions import Expression, Value, parse
from hepeff.ntuple import Chunk, Source
from hepeff.workflows.eff.decay_columns import PARENT_MASS, DecayColumns

Columns = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Sample:
    """The rows that passed a cut: the model's columns, those that say how each row counts, such as
    weights, and the entries that they came from."""

    events: Columns
    roles: Columns
    entries: np.ndarray


class Reader:
    """Evaluates expressions on a source, with the `decay.` variables added to its branches.

    Attributes
    ----------
    daughters
        The prefix in this source of each daughter, by the model's name for it.
    aliases
        The definitions that the source does not evaluate itself: those that use `decay.`
        variables, and those taken over from the fit.
    factors
        What each name is multiplied by to reach the model's unit; `PARENT_MASS` also stands for
        the daughters' momenta.
    """

    def __init__(
        self, source: Source, daughters: Mapping[str, str], aliases: Mapping[str, str] | None = None
    ) -> None:
        self.source, self.daughters = source, dict(daughters)
        self.aliases = dict(aliases or {}) | source.deferred
        self.decay = DecayColumns(source, list(daughters.values()))
        self.factors: dict[str, float] = {}

    def names(self, texts: Iterable[str | None]) -> list[str]:
        """The names that expressions use, each once."""
        names = (name for text in texts if text for name in self.parse(text).names)
        return list(dict.fromkeys(names))

    def needs(self, texts: Iterable[str | None]) -> list[str]:
        """Expressions for the source itself that cover all that is read, checked against it."""
        needed = list(self.decay.daughters.expressions)
        for name in self.names(texts):
            for part in self.meaning(name).names:
                needed += self.decay.needs(part) if self.is_computed(part) else [part]
        self.source.branches_of(needed)
        return needed

    def notes(self) -> list[str]:
        """Each way in which it reads more than the user has spelt out."""
        scaled = {
            "the daughters' momenta" if n == PARENT_MASS else n: f for n, f in self.factors.items()
        }
        return [
            *(
                f"Reading {name} as {text}, as the fit did"
                for name, text in self.aliases.items()
                if name not in self.source.deferred
            ),
            *(
                f"Multiplying {name} of {self.source} by {factor:g}"
                for name, factor in scaled.items()
            ),
        ]

    def log_notes(self) -> None:
        for note in self.notes():
            logging.getLogger(__name__).info(note)

    def parse(self, text: str) -> Expression:
        is_name = text in self.source or text in self.aliases
        return Expression(text, (text,)) if is_name else parse(text)

    def meaning(self, name: str) -> Expression:
        """A name in terms of the source's own and the `decay.` variables."""
        text = self.aliases.get(name, name)
        return Expression(text, (text,)) if text == name or text in self.source else parse(text)

    def is_computed(self, name: str) -> bool:
        return name.startswith(PREFIX) and name not in self.source and name not in self.aliases

    def open(self, chunk: Chunk) -> "Rows":
        return Rows(self, chunk)

    def read(
        self,
        cut: str | None,
        events_of: Callable[["Rows"], Columns],
        roles_of: Callable[["Rows"], Columns],
        progress: Callable[[int], object] = lambda entries: None,
    ) -> Sample:
        """Collect two sets of columns, chunk by chunk, for the entries that pass the cut."""
        events, roles, entries = [], [], []
        for chunk in self.source.chunks():
            rows = self.open(chunk)
            kept = np.flatnonzero(rows.passes(cut))
            events.append({name: column[kept] for name, column in events_of(rows).items()})
            roles.append({name: column[kept] for name, column in roles_of(rows).items()})
            entries.append(kept + chunk.start)
            progress(len(chunk))
        if not any(map(len, entries)):
            passing = f" that pass the cut {cut!r}" if len(self.source) else ""
            msg = f"{self.source} has no entries{passing}"
            raise InputError(msg)
        return Sample(_join(events), _join(roles), np.concatenate(entries))


def _join(pieces: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])}


class Rows:
    """One chunk, as a `Reader` sees it."""

    def __init__(self, reader: Reader, chunk: Chunk) -> None:
        self._reader, self.chunk = reader, chunk

    def events(self, variables: Iterable[str], decay: Sequence[str]) -> Columns:
        """The columns that `hepeff.eff` takes, in the model's unit."""
        events = {text: self.column(text, self._reader.factors) for text in variables}
        if decay:
            factor = self._reader.factors.get(PARENT_MASS, 1.0)
            events |= {name: p * factor for name, p in zip(decay, self._momenta, strict=True)}
        return events

    def column(self, text: str, factors: Mapping[str, float] | None = None) -> Floats:
        """One number for each entry, NaN where there is none; by default in the source's unit."""
        return self._evaluate(text, factors or {}, self.chunk.column, np.nan).astype(np.float64)

    def passes(self, cut: str | None, factors: Mapping[str, float] | None = None) -> np.ndarray:
        if not cut:
            return np.ones(len(self.chunk), bool)
        return self._evaluate(cut, factors or {}, self.chunk.passes, 0) != 0

    def value(self, name: str) -> Value:
        """What a name stands for, in the source's unit."""
        return self._reader.meaning(name).evaluate(self._unaliased)

    def _unaliased(self, name: str) -> Value:
        if self._reader.is_computed(name):
            return Value(self._reader.decay.compute(name, self._momenta, self.chunk))
        return self.chunk.value(name)

    @functools.cached_property
    def _momenta(self) -> list[Floats]:
        return self._reader.decay.momenta(self.chunk)

    def _evaluate(
        self, text: str, factors: Mapping[str, float], plain: Callable[[str], Any], absent: float
    ) -> np.ndarray:
        reader, expression = self._reader, self._reader.parse(text)
        special = [
            n in factors or n in reader.aliases or reader.is_computed(n) for n in expression.names
        ]
        if not any(special):
            return plain(text)

        # Each branch is converted before it is used, so that log(pt) and pt>2 come out right.
        def look_up(name: str) -> Value:
            value = self.value(name)
            return (
                dataclasses.replace(value, data=value.data * factors[name])
                if name in factors
                else value
            )

        return self.chunk.one_each(expression.evaluate(look_up), text).filled(absent)
