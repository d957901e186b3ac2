"""From the files of both samples to the arrays that `hepeff.eff` takes."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hepeff import eff
from hepeff._arrays import Floats
from hepeff.commands.eff.axes import bins_of
from hepeff.commands.eff.flat import flat_original
from hepeff.commands.eff.options import Study
from hepeff.eff import chunks
from hepeff.eff.columns import column
from hepeff.eff.files.reader import Columns, Reader, Rows
from hepeff.eff.files.reading import Reading, Role, inputs_of
from hepeff.errors import InputError
from hepeff.jobs import progress_bar

# The bins of q² in GeV² in which arXiv:1602.03758 tests its correction.
PAPER_Q2_EDGES = (0.1, 0.98, *range(2, 20))
# Event numbers with more rows each do not count events: some simulations write one throughout.
_MOST_CANDIDATES = 100


class Loader:
    """Reads both samples; `readers` has one entry for each that has files of its own.

    `variables` are all the model's, and `selected_only` those that the original sample lacks.
    """

    def __init__(
        self,
        options: Study,
        readers: Mapping[Role, Reader],
        variables: Sequence[str],
        decay: Sequence[str],
        reading: Reading,
        selected_only: Sequence[str] = (),
    ) -> None:
        if not options.selected.source and not options.passed:
            msg = "give either --selected, or --passed if the selected events are among --original"
            raise InputError(msg)
        self._options, self._readers, self._decay = options, readers, decay
        self._unit = unit = reading.unit
        self._flat, self._selected_only = flat_original(options, reading.daughters), selected_only
        self._columns = list(dict.fromkeys([*variables, *options.spectators, *options.slices]))
        self.original: Columns = {}
        self.bins: dict[str, Floats] = {}
        self.chunks: eff.Chunks | None = None
        self._has_ids: dict[Role, bool] = {}
        self._entries: dict[Role, np.ndarray] = {}
        self._edges = {name: slice_edges(name, text, unit) for name, text in options.slices.items()}
        self.regions = {name: {_flag(cut): (0.5, 1.5)} for name, cut in options.region.items()}
        for variable, edges in self._edges.items():
            self.regions |= eff.slices(variable, edges)
        self._needs = {role: self._needed(role) for role in readers}
        for role, reader in readers.items():
            reading.find_lists(reader, self._texts(role))

    def _columns_of(self, role: Role) -> list[str]:
        return [n for n in self._columns if role == "selected" or n not in self._selected_only]

    def _served_by(self, role: Role) -> dict[Role, Any]:
        """The samples whose cuts and weights are read from the files of `role`."""
        samples = self._options.by_role
        return samples if self._options.passed else {role: samples[role]}

    def _texts(self, role: Role) -> list[str]:
        options = self._options
        texts = [*inputs_of(self._columns_of(role), self._decay), *options.region.values()]
        used = (text for each in self._served_by(role).values() for text in (each.cut, each.weight))
        return [*texts, *filter(None, [*used, options.passed])]

    def _needed(self, role: Role) -> list[str]:
        options, reader = self._options, self._readers[role]
        numbers = [] if options.event_id else reader.source.event_numbers
        return [*reader.needs([*self._texts(role), *options.event_id]), *numbers]

    def describe(self) -> str:
        """What would be read, for a dry run."""
        lines = [f"The original sample is {self._flat}"] if self._flat else []
        for role, reader in self._readers.items():
            lines += [f"The {role} sample", reader.source.describe(self._needs[role])]
            lines += reader.notes()
            for served, sample in self._served_by(role).items():
                used = {"cut": sample.cut, "weight": sample.weight}
                lines += [f"--{served}-{key} {text}" for key, text in used.items() if text]
        return "\n".join(lines)

    def load(self, *, in_chunks: bool = False) -> dict[str, Any]:
        """The keyword arguments for the samples that `eff.fit` and `eff.closure` share.

        With `in_chunks`, those of large samples hold a random part, and `chunks` reads them all.
        """
        for reader in self._readers.values():
            reader.log_notes()
        # The library's check cannot know what was declared. The readers' own has allowed for it.
        declared = [self._options.dimension, *(r.source.units for r in self._readers.values())]
        arguments: dict[str, Any] = {"check_units": not any(declared)}
        sizes = [len(reader.source) for reader in self._readers.values()]
        if in_chunks and max(sizes) > chunks.WHOLE_EVENTS:
            if isinstance(self._flat, eff.FlatBox):
                self._flat.check_names(self._columns)
            self.chunks = eff.Chunks(self._chunks)
            arguments |= self.chunks.samples
        else:
            with progress_bar(sum(sizes), "read", quiet=self._options.quiet) as bar:
                for role, reader in self._readers.items():
                    columns, self._entries[role] = reader.read(*self._reading(role), bar.update)
                    arguments |= self._arguments(role, columns)
            if self._flat:
                arguments |= {"original": self._flat, "original_cut": self._options.original.cut}
        self.original = self._kept_original(arguments)
        self._check_regions(self.original)
        self.bins = bins_of(self._options, self.original, arguments.get("selected", {}))
        ids = {key: values for key, values in arguments.items() if key.endswith("_ids")}
        # Trees that number their events differently share the last number, that of the event.
        shared = min((values.shape[1] for values in ids.values()), default=0)
        return arguments | {key: values[:, -shared:] for key, values in ids.items()}

    def _kept_original(self, arguments: dict[str, Any]) -> Columns:
        """The original events that pass the cut, for checks and plots."""
        given = self._drawn(0, 0) if self._flat else arguments
        events, cut = given["original"], given.get("original_cut")
        return events if cut is None else {name: values[cut] for name, values in events.items()}

    def _drawn(self, selected: int, seed: int) -> dict[str, Any]:
        """The arguments for events of the flat sample, to stand beside so many selected ones."""
        assert self._flat
        drawn, daughters = self._flat.draw(selected, seed), getattr(self._flat, "masses", ())
        cut = self._options.original.cut
        texts = [*self._columns_of("original"), *self._decay]
        texts += map(_flag, filter(None, [*self._options.region.values(), cut]))
        try:
            events = {t: column(drawn, t, "the flat sample", list(daughters)) for t in texts}
        except InputError as error:
            cure = "define it with --original-branch" if daughters else "give its --flat range"
            msg = f"{error}: {cure}"
            raise InputError(msg) from None
        return {"original": events} | ({"original_cut": events[texts[-1]]} if cut else {})

    def _chunks(self) -> Iterator[dict[str, Any]]:
        size = sum(len(reader.source) for reader in self._readers.values())
        with progress_bar(size, "read", quiet=self._options.quiet) as bar:
            for role, reader in self._readers.items():
                for columns, entries in reader.pieces(*self._reading(role), bar.update):
                    if len(entries):
                        arguments = self._arguments(role, columns)
                        # Only the last number, that of the event, is sure to be in both samples.
                        ids = {k: x[:, -1:] for k, x in arguments.items() if k.endswith("_ids")}
                        yield arguments | ids | {"rows": entries}
                        if self._flat:
                            yield self._drawn(len(entries), self._options.seed + int(entries[0]))

    def _reading(self, role: Role) -> tuple[str | None, Callable[[Rows], Columns]]:
        """The cut and the columns that a `Reader` needs."""
        options, reader = self._options, self._readers[role]
        cut = options.by_role[role].cut
        # A generated count is for all events, so the library must see those that the cut removes.
        cut_later = role == "original" and options.generated and cut and cut not in reader.lists

        def columns_of(rows: Rows) -> dict[Any, Any]:
            """The sample's events, and beside them, in keys of one, the arguments that it gives."""
            columns: dict[Any, Any] = rows.events(self._columns_of(role), self._decay)
            for region in options.region.values():
                columns[_flag(region)] = rows.passes(region, converted=True)
            if cut_later:
                columns["original_cut",] = rows.passes(cut)
            for served, sample in self._served_by(role).items():
                if sample.weight:
                    columns[f"{served}_weight",] = rows.column(sample.weight)
            if options.passed:
                columns["passed",] = rows.passes(options.passed) & rows.passes(options.selected.cut)
            chunk = rows.chunk
            ids = [chunk.one_each(chunk.value(text), text).filled(-1) for text in options.event_id]
            if ids := ids or list(chunk.event_numbers().values()):
                columns[f"{role}_ids",] = np.stack(ids, axis=1, dtype=np.int64, casting="unsafe")
            return columns

        return None if cut_later else cut, columns_of

    def _arguments(self, role: Role, events: dict[Any, Any]) -> dict[str, Any]:
        arguments = {key[0]: events.pop(key) for key in list(events) if not isinstance(key, str)}
        ids = None if self._options.event_id else arguments.get(f"{role}_ids")
        if ids is not None and role not in self._has_ids:
            self._has_ids[role] = len(np.unique(ids[:, -1])) * _MOST_CANDIDATES >= len(ids)
        if not self._has_ids.get(role, True):
            del arguments[f"{role}_ids"]
        return arguments | {role: events}

    def _check_regions(self, events: Columns) -> None:
        """One without events would pass every test, and most likely has limits in another unit."""
        regions = self._options.region.items()
        inside = {f"--region {name}": events[_flag(cut)] for name, cut in regions}
        for name, (low, *_, high) in self._edges.items():
            if name in events:
                inside[f"--slices {name}"] = (events[name] >= low) & (events[name] < high)
        for option, rows in inside.items():
            if not np.any(rows):
                msg = f"{option} holds no original event; limits are in the model's {self._unit}"
                raise InputError(msg)

    @contextmanager
    def naming_entries(self) -> Iterator[None]:
        """Turn an error about a row of an array into one about a branch and an entry of a file."""
        try:
            yield
        except eff.BadValueError as error:
            served: Role = "selected" if error.sample == "selected" else "original"
            role: Role = served if served in self._readers else "original"
            if role not in self._readers:
                raise
            reader = self._readers[role]
            entry = error.row if self.chunks else int(self._entries[role][error.row])
            sample = self._options.by_role[served]
            text, value, cure = self._fault(error, reader, entry, sample.weight)
            cure = f"({sample.cut}) && {cure}" if sample.cut else cure
            msg = (
                f"{text} is {value:g} in {reader.source.locate(entry)}; "
                f"leave out such entries with --{served}-cut '{cure}'"
            )
            raise InputError(msg) from None

    def _fault(
        self, error: eff.BadValueError, reader: Reader, entry: int, weight: str | None
    ) -> tuple[str, float, str]:
        """What the user wrote, its value, and the cut that removes it."""
        chunk = reader.source.chunk(entry, entry + 1)
        text = (weight or "1") if error.column == "weight" else error.column
        uses_daughters = text in self._decay or set(reader.needs([text])) - {*reader.names([text])}
        if uses_daughters and reader.prefixes and (fault := Rows(reader, chunk).faulty_daughter()):
            return fault
        if text in self._decay:
            branches = reader.daughters.expressions
            text = min(branches, key=lambda branch: abs(chunk.column(branch)[0] - error.value))
        is_name = reader.parse(text).steps == (text,)
        return text, error.value, error.cure.format(text if is_name else f"({text})")


def _flag(cut: str) -> str:
    """The name of the column that is 1 in a region, which is also how to compute it."""
    return f"({cut}) != 0"


def slice_edges(variable: str, text: str, unit: str) -> list[float]:
    if text == "paper":
        return [edge * (1e6 if unit == "MeV" else 1.0) for edge in PAPER_Q2_EDGES]
    try:
        edges = [float(edge) for edge in text.split(",")]
    except ValueError:
        edges = [math.nan]
    if len(edges) < 2 or not all(low < high for low, high in itertools.pairwise(edges)):
        msg = f"--slices {variable}={text}: give rising edges such as 0,1,2.5, or 'paper'"
        raise InputError(msg)
    return edges
