"""From the files of both samples to the arrays that `hepeff.eff` takes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hepeff import eff
from hepeff.errors import InputError, suggest
from hepeff.jobs import progress_bar
from hepeff.ntuple import Chunk
from hepeff.workflows.eff.reader import Columns, Reader, Rows, Sample
from hepeff.workflows.eff.requests import Checks, Role, SamplePair

_MOST_CANDIDATES = 100


class Loader:
    """Reads both samples; `readers` has one entry for each of the pair's sources."""

    def __init__(
        self,
        pair: SamplePair,
        readers: Mapping[Role, Reader],
        variables: Sequence[str],
        decay: Sequence[str],
        checks: Checks,
        unit: str,
    ) -> None:
        if (pair.selected.source is None) == (pair.passed is None):
            msg = "give either --selected, or --passed if the selected events are among --original"
            raise InputError(msg)
        self._pair, self._readers, self._decay, self._checks = pair, readers, decay, checks
        self._columns = list(dict.fromkeys([*variables, *checks.spectators, *checks.slices]))
        self._cuts = {"original": pair.original.cut, "selected": pair.selected.cut}
        self._weights = {"original": pair.original.weight, "selected": pair.selected.weight}
        self._samples: dict[Role, Sample] = {}
        self._unit = unit
        self.regions = {name: {_region_column(name): (0.5, 1.5)} for name in checks.regions}
        for variable in checks.slices:
            self.regions |= eff.slices(variable, checks.edges(variable, unit))
        for name in sorted(checks.labels.keys() - self._columns if variables else ()):
            msg = f"--axis {name}: no such variable{suggest(name, self._columns)}"
            raise InputError(msg)
        self._needs = {role: self._needed(role) for role in readers}

    def _needed(self, role: Role) -> list[str]:
        pair, reader = self._pair, self._readers[role]
        texts = [*self._columns, *self._checks.regions.values(), *pair.event_id, pair.passed]
        for served in self._served_by(role):
            texts += [self._cuts[served], self._weights[served]]
        return [*reader.needs(texts), *([] if pair.event_id else reader.source.event_numbers)]

    def _served_by(self, role: Role) -> list[str]:
        return [role] if self._pair.passed is None else ["original", "selected"]

    def describe(self) -> str:
        """What would be read, for a dry run."""
        lines = []
        for role, reader in self._readers.items():
            lines += [f"The {role} sample", reader.source.describe(self._needs[role])]
            lines += reader.notes()
            for served in self._served_by(role):
                used = {"cut": self._cuts[served], "weight": self._weights[served]}
                lines += [f"--{served}-{key} {text}" for key, text in used.items() if text]
        return "\n".join(lines)

    def load(self, quiet: bool) -> dict[str, Any]:
        """The keyword arguments for the samples that `eff.fit` and `eff.closure` share."""
        for reader in self._readers.values():
            reader.log_notes()
        entries = sum(len(reader.source) for reader in self._readers.values())
        with progress_bar(entries, "read", quiet=quiet) as bar:
            self._samples = {role: self._read(role, bar) for role in self._readers}
        self._check_regions()
        arguments: dict[str, Any] = {role: sample.events for role, sample in self._samples.items()}
        for sample in self._samples.values():
            arguments |= sample.roles
        ids = {
            key: arguments.pop(key) for key in ("original_ids", "selected_ids") if key in arguments
        }
        # Trees that number their events differently share the last number, that of the event.
        shared = min((values.shape[1] for values in ids.values()), default=0)
        return arguments | {key: values[:, -shared:] for key, values in ids.items()}

    def _check_regions(self) -> None:
        """One without events would pass every test, and most likely has limits in another unit."""
        events, checks = self._samples["original"].events, self._checks
        inside = {
            f"--region {name}={cut}": events[_region_column(name)]
            for name, cut in checks.regions.items()
        }
        for variable, text in checks.slices.items():
            low, *_, high = checks.edges(variable, self._unit)
            inside[f"--slices {variable}={text}"] = (events[variable] >= low) & (
                events[variable] < high
            )
        for option, rows in inside.items():
            if not rows.any():
                msg = f"{option} holds no original event; limits are in the model's {self._unit}"
                raise InputError(msg)

    def _read(self, role: Role, bar: Any) -> Sample:
        reader, pair = self._readers[role], self._pair

        def events_of(rows: Rows) -> Columns:
            events = rows.events(self._columns, self._decay)
            for name, cut in self._checks.regions.items():
                events[_region_column(name)] = rows.passes(cut, reader.factors)
            return events

        def roles_of(rows: Rows) -> Columns:
            weights = ((served, self._weights[served]) for served in self._served_by(role))
            roles = {f"{served}_weight": rows.column(text) for served, text in weights if text}
            if pair.passed is not None:
                roles["passed"] = rows.passes(pair.passed) & rows.passes(pair.selected.cut)
            if ids := self._event_ids(rows.chunk):
                roles[f"{role}_ids"] = np.stack(ids, axis=1, dtype=np.int64, casting="unsafe")
            return roles

        sample = reader.read(self._cuts[role], events_of, roles_of, bar.update)
        ids = sample.roles.get(f"{role}_ids")
        if ids is not None and not pair.event_id and not _count_events(ids[:, -1]):
            del sample.roles[f"{role}_ids"]
        return sample

    def _event_ids(self, chunk: Chunk) -> list[np.ndarray]:
        if self._pair.event_id:
            return [
                chunk.one_each(chunk.value(text), text).filled(-1) for text in self._pair.event_id
            ]
        return list(chunk.event_numbers().values())

    @contextmanager
    def naming_entries(self) -> Iterator[None]:
        """Turn an error about a row of an array into one about a branch and an entry of a file."""
        try:
            yield
        except eff.BadValueError as error:
            is_own = error.sample == "selected" and "selected" in self._readers
            role: Role = "selected" if is_own else "original"
            reader, entry = self._readers[role], int(self._samples[role].entries[error.row])
            text, value, cure = self._fault(error, reader, entry)
            if earlier := self._cuts[error.sample]:
                cure = f"({earlier}) && {cure}"
            msg = (
                f"{text} is {value:g} in {reader.source.locate(entry)}; "
                f"leave out such entries with --{error.sample}-cut '{cure}'"
            )
            raise InputError(msg) from None

    def _fault(
        self, error: eff.BadValueError, reader: Reader, entry: int
    ) -> tuple[str, float, str]:
        """What the user wrote, its value, and the cut that removes it."""
        chunk = reader.source.chunk(entry, entry + 1)
        if fault := reader.decay.fault(chunk):
            return fault
        text = error.column
        if text in self._decay:
            branches = reader.decay.daughters.expressions
            text = min(branches, key=lambda branch: abs(chunk.column(branch)[0] - error.value))
        elif text == "weight":
            text = self._weights[error.sample] or text
        is_name = reader.parse(text).steps == (text,)
        return text, error.value, error.cure.format(text if is_name else f"({text})")


def _region_column(name: str) -> str:
    return f"in region {name}"


def _count_events(numbers: np.ndarray) -> bool:
    """Whether event numbers tell events apart; some simulations write the same one throughout."""
    return len(np.unique(numbers)) * _MOST_CANDIDATES >= len(numbers)
