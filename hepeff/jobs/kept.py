"""The input branches that go into a friend tree beside the results."""

import copy
import fnmatch
from collections.abc import Iterable, Iterator

from hepeff.errors import InputError
from hepeff.ntuple import Chunk, Source
from hepeff.ntuple.namespace import plain_name
from hepeff.ntuple.root_writer import Columns, is_writable, rows_at_a_time, rows_of


class Kept:
    """The run and event numbers, and the branches that match `patterns`.

    A wildcard passes over branches that a flat tree cannot hold; a name does not.
    """

    def __init__(self, source: Source, patterns: Iterable[str]) -> None:
        self.names: list[str] = []
        first = source.chunk(0, 1)
        for pattern in patterns:
            if pattern in source or source.is_blank or not set(pattern) & set("*?"):
                if not is_writable(first.branch(pattern)):
                    msg = f"--keep: {pattern!r} holds neither numbers nor lists of numbers"
                    raise InputError(msg)
                matches = [pattern]
            else:
                named = (name for name in source.names if fnmatch.fnmatchcase(name, pattern))
                matches = [name for name in named if _can_keep(first, name)]
            if not matches:
                msg = f"--keep: no branch of numbers in {source} matches {pattern!r}"
                raise InputError(msg)
            self.names += [name for name in matches if name not in source.event_numbers]
        self.names = list(dict.fromkeys(self.names))
        self.event_numbers = source.event_numbers
        # It reads behind the task, and would make a shared file rewind and decode again.
        self._source = copy.deepcopy(source) if self.names else source

    def check_against(self, results: Iterable[str]) -> None:
        taken = set(results) | set(map(plain_name, self.event_numbers))
        for name in self.names:
            if plain_name(name) in taken:
                msg = (
                    f"--keep: the output has its own {plain_name(name)!r}; "
                    f"rename the input's with --branch NEW={name} --keep NEW"
                )
                raise InputError(msg)
            taken.add(plain_name(name))

    def beside(self, batches: Iterable[Columns], start: int) -> Iterator[Columns]:
        """Add them to consecutive batches of results, the first of which begins at `start`."""
        size = rows_at_a_time(len(self.names))
        for batch in batches:
            stop = start + rows_of(batch)
            for chunk in self._source.chunks(size, slice(start, stop)):
                rows = slice(chunk.start - start, chunk.stop - start)
                yield (
                    chunk.event_numbers()
                    | {plain_name(name): chunk.branch(name) for name in self.names}
                    | {name: column[rows] for name, column in batch.items()}
                )
            start = stop


def _can_keep(chunk: Chunk, name: str) -> bool:
    try:
        return is_writable(chunk.branch(name))
    except InputError:
        return False
