"""The input branches that go into a friend tree beside the results."""

import copy
import fnmatch
from collections.abc import Iterable, Iterator, Sequence

from hepeff.errors import InputError
from hepeff.ntuple import Chunk, Source
from hepeff.ntuple.namespace import plain_name
from hepeff.ntuple.root_writer import (
    COUNTER_SUFFIX,
    Columns,
    is_writable,
    rows_at_a_time,
    rows_of,
)
from hepeff.ntuple.widening import ColumnType, widened, widest


class Kept:
    """The run and event numbers, and the branches that match `patterns`.

    A wildcard passes over branches that a flat tree cannot hold; a name does not. Each branch gets
    the widest type that it has in the source's first file and in the files of `entries`.
    """

    def __init__(self, source: Source, patterns: Iterable[str], entries: range) -> None:
        patterns = [patterns] if isinstance(patterns, str) else list(patterns)
        self.event_numbers = source.event_numbers
        first = source.chunk(0, 1)
        self.names = _matches(source, first, patterns)
        self._input_names: set[str] = set()
        seen: dict[str, dict[ColumnType, str]] = {}
        for chunk in (
            first,
            *(source.chunk(p.start, p.start + 1) for p in source.by_file(entries)),
        ):
            if differing := set(_matches(source, chunk, patterns)) ^ set(self.names):
                name = min(differing)
                msg = (
                    f"--keep: only one of {first.file} and {chunk.file} has {name!r}; keep it with "
                    f"a value for the other, as in --branch 'NEW=Alt$({name}, 0)' --keep NEW"
                )
                raise InputError(msg)
            self._input_names.update(chunk.names)
            for name, column in self._stored(chunk).items():
                seen.setdefault(name, {}).setdefault(ColumnType.of(column), chunk.file)
        self._types = {name: widest(name, types) for name, types in seen.items()}
        self._input_names -= {name for name in source.definitions if not source.stores(name)}
        # It reads behind the task, and would make a shared file rewind and decode again.
        self._source = copy.deepcopy(source) if self.names else source

    def _stored(self, chunk: Chunk) -> Columns:
        return chunk.event_numbers() | {plain_name(n): chunk.branch(n) for n in self.names}

    def check_against(self, results: Sequence[str]) -> None:
        """Refuse a name that would stand for two things in the output, or in it and the input.

        Where a tree and its friend share a name, ROOT takes the tree's branch without a word.
        """
        numbers = {plain_name(name) for name in self.event_numbers}
        if hidden := [name for name in results if name in self._input_names or name in numbers]:
            more = f" and {len(hidden) - 5} more" if len(hidden) > 5 else ""
            msg = (
                f"the output would have {', '.join(hidden[:5])}{more}, as {self._source} or a "
                "friend of it has already, and ROOT would read the input's in its place; "
                "choose other names with --prefix, as in --prefix new_"
            )
            raise InputError(msg)
        lists = [name for name, kind in self._types.items() if kind.length is None]
        taken = {*results, *numbers}
        taken |= {name + COUNTER_SUFFIX for name in lists}
        for name in self.names:
            if plain_name(name) in taken:
                msg = (
                    f"--keep: the output has its own {plain_name(name)!r}; "
                    f"rename the input's with --branch NEW={name} --keep NEW"
                )
                raise InputError(msg)
            taken.add(plain_name(name))
            if name in self._source.definitions and name in self._input_names:
                msg = (
                    f"--keep: {name!r} is defined anew, and ROOT would read the input's own in its "
                    "place; keep it under another name, as in --branch NEW=EXPR --keep NEW"
                )
                raise InputError(msg)

    def columns(self, chunk: Chunk) -> dict[str, object]:
        """The kept branches of some entries, under the names and in the types of the output."""
        return {k: widened(k, column, self._types[k]) for k, column in self._stored(chunk).items()}

    def beside(self, batches: Iterable[Columns], start: int) -> Iterator[Columns]:
        """Add them to consecutive batches of results, the first of which begins at `start`."""
        size = rows_at_a_time(len(self.names))
        for batch in batches:
            stop = start + rows_of(batch)
            for chunk in self._source.chunks(size, slice(start, stop)):
                rows = slice(chunk.start - start, chunk.stop - start)
                yield self.columns(chunk) | {name: column[rows] for name, column in batch.items()}
            start = stop


def _matches(source: Source, chunk: Chunk, patterns: list[str]) -> list[str]:
    """The branches of a chunk's file that the patterns name."""
    names = []
    for pattern in patterns:
        if pattern in source or source.is_blank or not set(pattern) & set("*?"):
            if not is_writable(chunk.branch(pattern)):
                msg = f"--keep: {pattern!r} holds neither numbers nor lists of numbers"
                raise InputError(msg)
            names.append(pattern)
            continue
        named = [name for name in chunk.names if fnmatch.fnmatchcase(name, pattern)]
        source.branches_of(name for name in named if name in source)
        if not (
            matches := [name for name in named if name not in source or _can_keep(chunk, name)]
        ):
            msg = f"--keep: no branch of numbers in {chunk.file} matches {pattern!r}"
            raise InputError(msg)
        names += matches
    return [name for name in dict.fromkeys(names) if name not in source.event_numbers]


def _can_keep(chunk: Chunk, name: str) -> bool:
    try:
        return is_writable(chunk.branch(name))
    except InputError:
        return False
