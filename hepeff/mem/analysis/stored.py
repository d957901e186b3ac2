"""Reading back what `hepeff mem run` wrote, and summarising what is made of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hepeff._arrays import Ints
from hepeff.errors import InputError, suggest
from hepeff.mem.analysis.separation import Discriminant
from hepeff.ntuple import Chunk, Source, read_provenance
from hepeff.ntuple.namespace import EVENT

# The parts of a run's config that decide what a weight means.
_WEIGHING = "hypotheses", "settings", "transfer"
# Two runs may differ in these and still give weights that compare.
_HARMLESS = {"seed", "definition", "set", "precision", "budget", "tolerance", "fit"}


def choose_hypotheses(source: Source, wanted: Sequence[str], count: int) -> list[str]:
    """The `count` hypotheses that were asked for, or else the first in an output of `mem run`."""
    stored = [name.removesuffix("_status") for name in source.names if name.endswith("_status")]
    stored = [name for name in stored if f"{name}_logp" in source]
    if not stored:
        msg = f"{source} holds no matrix-element weights; give the output of `hepeff mem run`"
        raise InputError(msg)
    chosen = list(wanted or stored[:count])
    if len(set(chosen)) != count:
        msg = f"this needs {count} different hypotheses; {source} has {', '.join(stored)}"
        raise InputError(msg)
    for name in chosen:
        if name not in stored:
            hint = suggest(name, stored) or f"; it has {', '.join(stored)}"
            msg = f"{source} has no weights under the hypothesis {name!r}{hint}"
            raise InputError(msg)
    return chosen


def common_record(
    sources: Sequence[Source], also: Sequence[str] = (), ignoring: Sequence[str] = ()
) -> dict[str, Any]:
    """The provenance of the first of the runs that made these files; empty if none has kept it.

    Files are refused if their versions, hypotheses, settings or the parts of their config that are
    named in `also` differ, in other keys than those that it is `ignoring`.
    """
    records = _records(sources, "mem run")

    def compared(record: dict[str, Any]) -> dict[str, Any]:
        parts = {key: record["config"].get(key) for key in (*_WEIGHING, *also)}
        return {"the version of hepeff": record["versions"]["hepeff"], **parts}

    first = next(iter(records), "")
    for path, record in records.items():
        harmless = {*_HARMLESS, *ignoring}
        if difference := _difference(compared(records[first]), compared(record), "", harmless):
            msg = (
                f"{first} and {path} differ in {difference[1:]}, so their weights do not compare; "
                "weigh both in the same way"
            )
            raise InputError(msg)
    return records.get(first, {"config": {}})


def check_weighed_as(trained: Mapping[str, Any], run: Mapping[str, Any], both: str) -> None:
    """Refuse a run whose hypotheses or settings are not those on which a classifier was trained."""
    ours, theirs = ({key: each[key] for key in _WEIGHING if key in each} for each in (run, trained))
    if difference := _difference(ours, theirs, "", _HARMLESS):
        msg = f"{both} differ in {difference[1:]}; weigh the events as those of the training"
        raise InputError(msg)


def check_one_classifier(sources: Iterable[Source]) -> None:
    """Refuse outputs of `mem score` whose branches of one name come from different classifiers."""
    seen: dict[str, tuple[str, str]] = {}
    for path, record in _records(sources, "mem score").items():
        identity = record["files"][0]["identity"]
        first, theirs = seen.setdefault(record.get("prefix", ""), (path, identity))
        if theirs != identity:
            msg = f"{first} and {path} come from different classifiers; run `mem score` again"
            raise InputError(msg)


def _records(sources: Iterable[Source], command: str) -> dict[str, dict[str, Any]]:
    """By path, the provenance of those of the files that this command wrote."""
    records = {}
    for path in (path for source in sources for path in source.paths):
        with suppress(InputError):
            if (record := read_provenance(path))["command"] == command:
                records[path] = record
    return records


def variations_of(run: Mapping[str, Any], *, of_events: bool = False) -> list[str]:
    """The names in a run's config: all, or those that change the jets or the missing momentum."""
    others = run.get("variations", {})
    chosen = [k for k, x in others.items() if not of_events or x.keys() & {"met_dx", "met_dy"}]
    return list(dict.fromkeys([*run.get("jet_variations", ()), *chosen]))


def skim_of(source: Source) -> str | None:
    """How one of the NanoAOD files that were weighed shows that it lacks events, if it does.

    NanoAOD's tree Runs counts the generated events. Only files on this machine are looked at.
    """
    inputs = [each["sources"]["input"]["files"] for each in _records([source], "mem run").values()]
    for name, entries in {
        file["path"]: file["entries"] for each in inputs for file in each
    }.items():
        path = Path(name.rpartition(":")[0] or name)
        if path.suffix == ".root" and path.is_file():
            with suppress(InputError):
                runs = Source({str(path): "Runs"}).read(["genEventCount", "genEventSumw"]).columns
                if (count := runs["genEventCount"].sum()) > entries:
                    total = f"whose weights sum to {runs['genEventSumw'].sum():.7g}"
                    return f"{path} has {entries:,} of {count:,.0f} events, {total}"
    return None


class StoredBranches(Mapping[str, Any]):
    """The branches of a chunk, each of which is read when it is asked for."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk, self._names = chunk, dict.fromkeys(chunk.names)

    def __getitem__(self, name: str) -> Any:
        return self._chunk.branch(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names or ("." in str(name) and str(name) in self._chunk)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class EventIds:
    """For each row a number that stays with its event, however the files are split or joined.

    That is the value of `expression`, or else the event's entry in the file that was weighed: from
    row `firsts[i]` on, the row plus `offsets[i]`.
    """

    expression: str | None
    firsts: Ints
    offsets: Ints

    @classmethod
    def of(cls, source: Source, expression: str | None = None) -> "EventIds":
        expression = expression or next((x for x in source.event_numbers if x in EVENT), None)
        spans = [] if expression else next(iter(source.origins()), ())
        if not (expression or spans) and len(source):
            msg = (
                f"{source} has no event numbers and does not say where its rows come from, so its "
                "events have no folds; join shards with `hepeff merge`, or train with --event-id"
            )
            raise InputError(msg)
        firsts = np.cumsum([0, *(span.stop - span.start for span in spans)])
        return cls(expression, firsts, np.array([*(span.start for span in spans), 0]) - firsts)

    def __call__(self, chunk: Chunk) -> Any:
        if self.expression:
            return chunk.one_each(chunk.value(self.expression), self.expression).data
        rows = np.arange(chunk.start, chunk.stop)
        return rows + self.offsets[np.searchsorted(self.firsts, rows, side="right") - 1]


def _difference(ours: Any, theirs: Any, key: str, harmless: set[str]) -> str | None:
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return None if ours == theirs else f"{key} ({ours!s:.80} and {theirs!s:.80})"
    shared = [name for name in ours if name in theirs and name not in harmless]
    found = (_difference(ours[name], theirs[name], f"{key}.{name}", harmless) for name in shared)
    return next(filter(None, found), None)


def figures(discriminant: Discriminant) -> dict[str, Any]:
    """A discriminant's figures of merit, for summary.json."""
    roc, scan, cut = discriminant.roc, discriminant.significance, discriminant.best_cut
    found = {"auc": roc.auc, "auc_error": roc.auc_error, "direction": discriminant.direction}
    if scan and cut is not None:
        found |= {"significance": scan.best_z, "significance_error": scan.best_z_error}
        return found | {"best_cut": cut if np.isfinite(cut) else None}
    return found
