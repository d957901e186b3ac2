"""A sample of events: its files, friends, definitions and units."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff.errors import InputError
from hepeff.kinematics.records import to_gev
from hepeff.ntuple.blocks import concatenate
from hepeff.ntuple.chain import Chain
from hepeff.ntuple.chunk import Chunk
from hepeff.ntuple.friends import Rows, check_no_row_twice, open_friends, origins
from hepeff.ntuple.lhe_file import LheFile
from hepeff.ntuple.lhe_index import LheHeader
from hepeff.ntuple.namespace import Namespace
from hepeff.ntuple.specs import Spec, Specs

_CHUNK_SIZE = 100_000
# Enough entries to judge how a file is filled, and few enough to read before every run.
_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Table:
    """The rows that passed a cut: their `columns`, and the input `entries` that they came from."""

    columns: dict[str, Any]
    entries: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.entries)


class Source:
    """Events in TTrees, RNTuples or LHE files, of which only what is asked for is read.

    Parameters
    ----------
    specs
        `file.root:tree`, a glob, a URL, an LHE file, a `.txt` list of those, several of them,
        or `{file: tree}`. The tree may be left out where a file has only one, or is NanoAOD.
        Or an awkward array with a record for each event, flat or as coffea's NanoEvents.
    friends
        Sources with the same rows, each optionally as `NAME=spec`. Their branches are found
        as `NAME.branch` or `tree.branch`, and as `branch` if the main tree has none so named.
        An output of hepeff must have been made from these files, unless you vouch for it with
        `same-rows:spec`.
    definitions
        New names, each for an expression of stored branches. They hide branches so named.
    units
        "GeV", "MeV", or None if not declared. Layouts convert momenta; expressions never do.
    layout
        Where `Objects` finds its collections, such as `{"jets": "AnalysisJetsAuxDyn"}`.
    computed
        The prefix of names that the caller computes. A definition that uses one is left to the
        caller, in `deferred`.
    """

    def __init__(
        self,
        specs: Specs | ak.Array,
        *,
        friends: Iterable[Spec] = (),
        definitions: Mapping[str, str] | None = None,
        units: str | None = None,
        layout: Mapping[str, Any] | None = None,
        computed: str | None = None,
    ) -> None:
        self.units, self.to_gev = units, to_gev(units)
        self.layout = _flattened(layout or {})
        self._chain = Chain(specs)
        check_no_row_twice(self._chain)
        befriended = open_friends(friends, self._chain)
        stored = Namespace(self._chain, befriended, {})
        self.deferred = {
            name: text
            for name, text in (definitions or {}).items()
            if computed
            and any(n.startswith(computed) and n not in stored for n in stored.parse(text).names)
        }
        own = {
            name: text for name, text in (definitions or {}).items() if name not in self.deferred
        }
        self._space = Namespace(self._chain, befriended, own)
        self._chains = self._space.chains
        if self.lhe is not None:
            self._check_lhe()

    def _check_lhe(self) -> None:
        if self.units == "MeV":
            msg = f"{self} is an LHE file, which is in GeV; do not declare MeV"
            raise InputError(msg)
        first, *others = (file for file in self._chain.files if isinstance(file, LheFile))
        for file in others:
            first.header.check_same_beams(file.header, f"{first} and {file}")

    def __len__(self) -> int:
        return len(self._chain)

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return str(self._chain)

    def __repr__(self) -> str:
        return f"<Source of {len(self):,} entries: {self}>"

    def __contains__(self, name: str) -> bool:
        return name in self._space

    def stores(self, name: str) -> bool:
        """Whether the files, or those of a friend, have this branch. A definition is not stored."""
        return self._space.find(name) is not None

    def close(self) -> None:
        """Release the files. They are opened again when needed."""
        for chain in self._chains:
            chain.close()

    @property
    def names(self) -> list[str]:
        """All definitions and branches."""
        return self._space.names

    @property
    def definitions(self) -> dict[str, str]:
        """The expression behind each name that the user has defined."""
        return self._space.definitions | self.deferred

    @property
    def is_blank(self) -> bool:
        """Whether it has neither entries nor branches. Any name then reads as an empty column."""
        return self._space.is_blank

    @property
    def paths(self) -> list[str]:
        """Every file that is read, friends and file lists included."""
        listed = [path for chain in self._chains for path in chain.lists]
        return [file.path for chain in self._chains for file in chain.files] + listed

    def origins(self) -> list[Rows]:
        """If it is itself an output of hepeff, the entries that its rows stand for."""
        return origins(self._chain)

    @property
    def event_numbers(self) -> list[str]:
        """The branches that hold the run, luminosity block and event numbers, where present."""
        return self._space.event_numbers

    @property
    def lhe(self) -> LheHeader | None:
        """The header of the first file with events, or None for ROOT input."""
        model = self._chain.model
        return model.header if isinstance(model, LheFile) else None

    def locate(self, entry: int) -> str:
        """An entry as a message names it."""
        file, within = self._chain.locate(entry)
        return f"entry {within} of {file}"

    def names_in(self, expression: str) -> list[str]:
        """The definitions and branches that an expression names."""
        return self._space.parse(expression).names

    def branches_of(self, expressions: Iterable[str | None]) -> list[str]:
        """The stored branches that these need. Raises InputError for an unknown name."""
        needed = [name for text in expressions if text for name in self._space.branches_of(text)]
        return list(dict.fromkeys(needed))

    def describe(self, expressions: Iterable[str | None] = ()) -> str:
        """What a run with these expressions would read, for a dry run."""
        lines = [
            f"{'Input' if chain is self._chain else 'Friend'}: {file} ({file.entries:,} entries)"
            for chain in self._chains
            for file in chain.files
        ]
        branches = self.branches_of(expressions)
        return "\n".join([*lines, f"Branches read ({len(branches)}): {', '.join(branches)}"])

    def record(self) -> dict[str, Any]:
        """What it is made of, for the provenance of an output."""
        main, *friends = (
            [{"path": str(f), "entries": f.entries, "identity": f.identity} for f in chain.files]
            for chain in self._chains
        )
        reading = {"definitions": self.definitions, "layout": self.layout}
        return {"files": main, "friends": friends, "units": self.units or "GeV", **reading}

    def entry_range(self, entries: slice | None = None) -> range:
        """The entries that a slice selects. Its ends may lie past the last entry."""
        chosen = range(len(self))[entries or slice(None)]
        if chosen.step != 1:
            msg = f"entries must be consecutive, not in steps of {chosen.step}"
            raise InputError(msg)
        return range(chosen.start, max(chosen.start, chosen.stop))

    def chunk(self, start: int = 0, stop: int | None = None) -> Chunk:
        """Consecutive entries, by default all."""
        return Chunk(self._space, self.entry_range(slice(start, stop)))

    def chunks(self, size: int = _CHUNK_SIZE, entries: slice | None = None) -> Iterator[Chunk]:
        """Chunks that cover the entries, each within one file; one empty one if there are none."""
        chosen = self.entry_range(entries)
        if not chosen:
            yield self.chunk(chosen.start, chosen.start)
        for part in self.by_file(chosen):
            for start in part[::size]:
                yield self.chunk(start, min(start + size, part.stop))

    def by_file(self, entries: range) -> list[range]:
        """The entries, cut wherever a file of the source or of a friend ends."""
        return self._space.by_file(entries)

    def sample(self, entry: int = 0) -> Chunk:
        """The first entries of the file that holds an entry, by which to judge that file."""
        file, within = self._chain.locate(entry)
        return self.chunk(entry - within, entry - within + min(file.entries, _SAMPLE_SIZE))

    def samples(self, chunk: Chunk) -> list[Chunk]:
        """The `sample` of each file that a chunk reaches into."""
        return [self.sample(part.start) for part in self.by_file(range(chunk.start, chunk.stop))]

    def read(
        self,
        expressions: Iterable[str] | Mapping[str, str] = (),
        cut: str | None = None,
        entries: slice | None = None,
        function: Callable[[Chunk], Mapping[str, Any]] | None = None,
    ) -> Table:
        """Evaluate expressions, or `{name: expression}`, on the entries that pass `cut`.

        `function` adds NumPy or awkward columns of its own, with a row for each entry of a chunk.
        """
        if not isinstance(expressions, Mapping):
            expressions = {text: text for text in expressions}
        self.branches_of([*expressions.values(), cut])
        pieces: dict[str, list[Any]] = {}
        rows = []
        for chunk in self.chunks(entries=entries):
            passed = np.flatnonzero(chunk.passes(cut))
            rows.append(passed + chunk.start)
            columns = {name: chunk.column(text) for name, text in expressions.items()}
            own = dict(function(chunk)) if function else {}
            if twice := own.keys() & columns.keys():
                msg = f"{min(twice)!r} names both an expression and a column of the function"
                raise InputError(msg)
            for name, column in (columns | own).items():
                pieces.setdefault(name, []).append(column[passed])
        joined = {name: concatenate(pieces.pop(name)) for name in list(pieces)}
        return Table(joined, np.concatenate(rows))


def _flattened(layout: Mapping[str, Any]) -> dict[str, str]:
    """{"jets": {"pt": x}} as {"jets.pt": x}, and a list of prefixes as "a,b"."""
    flat: dict[str, str] = {}
    for key, value in layout.items():
        fields = value.items() if isinstance(value, Mapping) else [("", value)]
        for field, given in fields:
            name = f"{key}.{field}" if field else key
            text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
            if flat.setdefault(name, text) != text:
                msg = f"layout: {name} is both {flat[name]!r} and {text!r}; keep one"
                raise InputError(msg)
    return flat
