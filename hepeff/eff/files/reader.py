"""Reads what a model needs from one source, under the model's names and in the model's unit."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepeff._arrays import Floats
from hepeff.eff.columns import LARGEST
from hepeff.eff.decay_variables import PREFIX, charges_needed, decay_variable
from hepeff.eff.objects import is_list, only_objects
from hepeff.errors import InputError
from hepeff.expressions import Expression, Value, parse
from hepeff.kinematics import as_array
from hepeff.ntuple import Chunk, Daughters, Source
from hepeff.ntuple.blocks import concatenate
from hepeff.ntuple.daughters import pdg_code_branch

Columns = dict[str, Any]
# The mass of all daughters. Wherever a model learns from their momenta, this name stands for them.
PARENT_MASS = f"{PREFIX}mass"
# What kind of values a branch holds is judged from so many entries.
ENTRIES_LOOKED_AT = 20_000


class Reader:
    """Evaluates expressions on a source, with the `decay.` variables added to its branches.

    Attributes
    ----------
    prefixes
        Of the daughters in this source. They are looked for only if something needs them.
    aliases
        The definitions that the source does not evaluate itself: those that use `decay.`
        variables, and those taken over from the fit.
    factors, momentum_factor
        What each name, and the daughters' momenta, are multiplied by to reach the model's
        unit.
    lists
        The expressions that are read as lists of objects; see `find_lists`.
    """

    def __init__(
        self, source: Source, prefixes: Sequence[str], aliases: Mapping[str, str] | None = None
    ) -> None:
        self.source, self.prefixes = source, tuple(prefixes)
        self.aliases = dict(aliases or {}) | source.deferred
        self.factors: dict[str, float] = {}
        self.momentum_factor = 1.0
        self.lists: set[str] = set()

    @functools.cached_property
    def daughters(self) -> Daughters:
        return Daughters(self.source, self.prefixes)

    def names(self, texts: Iterable[str | None]) -> list[str]:
        """The names that expressions use, each once."""
        names = (name for text in texts if text for name in self.parse(text).names)
        return list(dict.fromkeys(names))

    def needs(self, texts: Iterable[str | None]) -> list[str]:
        """Expressions for the source itself that cover all that is read, checked against it."""
        needed = []
        for part in (part for name in self.names(texts) for part in self.meaning(name).names):
            if self.is_computed(part):
                charged = charges_needed(part, self.prefixes)
                needed += self.daughters.expressions
                needed += [pdg_code_branch(self.source, prefix) for prefix in charged]
            else:
                needed.append(part)
        self.source.branches_of(needed)
        return needed

    def has(self, text: str) -> bool:
        """Whether the source has all that an expression needs."""
        try:
            self.needs([text])
        except InputError:
            return False
        return True

    def find_lists(self, texts: Iterable[str | None], *, always: bool = False) -> None:
        """Note which expressions give lists.

        Delphes keeps what an event has once in a list of one. So unless `always`, a list that has
        one element in each of the first entries counts as a number.
        """
        rows = Rows(self, self.source.chunk(0, ENTRIES_LOOKED_AT))
        for text in filter(None, texts):
            counts = rows.unchecked(text).counts
            if counts is not None and (always or (counts != 1).any()):
                self.lists.add(text)

    def notes(self) -> list[str]:
        """Each way in which it reads more than the user has spelt out."""
        inherited = self.aliases.items() - self.source.deferred.items()
        scaled = self.factors | {"the daughters' momenta": self.momentum_factor}
        notes = [f"Reading {name} as {text}, as the fit did" for name, text in sorted(inherited)]
        return notes + [
            f"Multiplying {name} of {self.source} by {factor:g}"
            for name, factor in scaled.items()
            if factor != 1 and (name in self.factors or self.prefixes)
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

    def read(
        self,
        cut: str | None,
        columns_of: Callable[["Rows"], Columns],
        progress: Callable[[int], object] = lambda entries: None,
    ) -> tuple[Columns, np.ndarray]:
        """Collect columns, chunk by chunk, for the entries that pass the cut; and those entries.

        A cut that is one of the `lists` removes objects, and keeps every entry.
        """
        pieces, entries = zip(*self.pieces(cut, columns_of, progress), strict=True)
        joined = {key: concatenate([each.pop(key) for each in pieces]) for key in [*pieces[0]]}
        return joined, np.concatenate(entries)

    def pieces(
        self,
        cut: str | None,
        columns_of: Callable[["Rows"], Columns],
        progress: Callable[[int], object] = lambda entries: None,
    ) -> Iterator[tuple[Columns, np.ndarray]]:
        """`read`, one chunk at a time."""
        found = 0
        for chunk in self.source.chunks():
            rows = Rows(self, chunk)
            passes, columns = rows.passes(cut), columns_of(rows)
            if is_list(passes):
                passes, columns = np.ones(len(chunk), bool), only_objects(columns, passes)
            kept = np.flatnonzero(passes)
            found += len(kept)
            yield {name: column[kept] for name, column in columns.items()}, kept + chunk.start
            progress(len(chunk))
        if not found:
            passing = f" that pass the cut {cut!r}" if len(self.source) else ""
            msg = f"{self.source} has no entries{passing}"
            raise InputError(msg)


class Rows:
    """One chunk, as a `Reader` sees it. Values are in the source's unit unless `converted`."""

    def __init__(self, reader: Reader, chunk: Chunk) -> None:
        self._reader, self.chunk = reader, chunk

    def events(self, variables: Iterable[str], decay: Sequence[str]) -> Columns:
        """The columns that `hepeff.eff` takes, in the model's unit."""
        events = {text: self.column(text, converted=True) for text in variables}
        for name, momenta in zip(decay, self._momenta if decay else (), strict=True):
            events[name] = momenta * self._reader.momentum_factor
        return events

    def column(self, text: str, *, converted: bool = False) -> Any:
        """One number for each entry, NaN where there is none; for one of the `lists`, a list."""
        value = self._evaluate(text, converted)
        return self._shaped(text, value, value.filled(np.nan).astype(np.float64))

    def passes(self, cut: str | None, *, converted: bool = False) -> Any:
        value = self._evaluate(cut or "1", converted)
        return self._shaped(cut, value, value.filled(0) != 0)

    def _shaped(self, text: str | None, value: Value, data: np.ndarray) -> Any:
        return (
            ak.unflatten(data, value.counts)
            if text in self._reader.lists and value.counts is not None
            else data
        )

    def value(self, name: str, *, converted: bool = False) -> Value:
        """What a name stands for."""
        reader = self._reader
        if reader.is_computed(name):
            return self._unaliased(name, reader.momentum_factor if converted else 1.0)
        value = reader.meaning(name).evaluate(self._unaliased)
        if converted and name in reader.factors:
            return dataclasses.replace(value, data=value.data * reader.factors[name])
        return value

    def _unaliased(self, name: str, factor: float = 1.0) -> Value:
        reader = self._reader
        if not reader.is_computed(name):
            return self.chunk.value(name)

        def pdg_code(prefix: str) -> Floats:
            return self.chunk.column(pdg_code_branch(reader.source, prefix))

        momenta = [factor * each for each in self._momenta]
        return Value(decay_variable(name, reader.prefixes, momenta, pdg_code))

    @functools.cached_property
    def _momenta(self) -> list[Floats]:
        """NaN where the energy is not positive: tuples fill a missing true particle with zeros."""
        read, to_gev = self._reader.daughters.read(self.chunk), self._reader.source.to_gev
        with np.errstate(all="ignore"):
            momenta = [as_array(read[prefix]) / to_gev for prefix in self._reader.prefixes]
        for daughter in momenta:
            daughter[daughter[:, 0] <= 0] = np.nan
        return momenta

    def _evaluate(self, text: str, converted: bool) -> Value:
        value = self.unchecked(text, converted=converted)
        if text in self._reader.lists and value.counts is not None:
            return value
        return self.chunk.one_each(value, text)

    def unchecked(self, text: str, *, converted: bool = False) -> Value:
        """An expression's value, whether or not it is one number for each entry."""
        reader, expression = self._reader, self._reader.parse(text)
        own = {*reader.aliases, *(reader.factors if converted else ())}
        if not any(name in own or reader.is_computed(name) for name in expression.names):
            return self.chunk.value(text)
        # Each branch is converted before it is used, so that log(pt) and pt>2 come out right.
        return expression.evaluate(functools.partial(self.value, converted=converted))

    def faulty_daughter(self) -> tuple[str, float, str] | None:
        """If a daughter is unusable in the first entry: a branch, its value, and a cut."""
        for prefix, daughter in zip(self._reader.prefixes, self._momenta, strict=True):
            branches = Daughters(self._reader.source, [prefix]).expressions
            values = {branch: float(self.chunk.column(branch)[0]) for branch in branches}
            for branch, value in values.items():
                if not abs(value) < LARGEST:
                    return branch, value, f"abs({branch}) < {LARGEST:g}"
            if np.isnan(daughter[0, 0]):
                return branches[-1], values[branches[-1]], f"{branches[-1]} > 0"
        return None
