"""`hepeff reweight fit` and `hepeff reweight apply`.

Files are read as for an efficiency, with the simulation in the place of the original sample.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hepeff import plot, reweight
from hepeff.commands.eff.axes import axes_of, bins_of
from hepeff.commands.eff.weighted import WEIGHT, read_weighted
from hepeff.commands.results import SUMMARY, Results, conclude, write_summary
from hepeff.commands.reweight import options as described
from hepeff.commands.shared import FriendTree
from hepeff.eff.files.reader import Reader, Rows
from hepeff.eff.files.reading import Reading, SampleReading
from hepeff.errors import InputError
from hepeff.jobs import JobOptions, JobResult, progress_bar, run_job
from hepeff.ntuple import Chunk, Provenance, write_text

MODEL, TREE = "model.json", "reweight"
_CHUNK_SIZE = 100_000
_IDS = "the event's ids"
_OWN_WORDS = {
    "--original-units": "--simulation-units",
    "--selected-units": "--data-units",
    "--branch and --decay say": "--branch says",
}
_MEANINGS = {
    reweight.Status.BAD_VALUE: "a bad value, and the weight 1",
    reweight.Status.OUTSIDE: "outside the simulation's range, with the weight at its edge",
    reweight.Status.THIN: "where the simulation is thin, with an uncertain or limited weight",
}


class Fitted(NamedTuple):
    reweighter: reweight.Reweighter
    validation: reweight.Validation


def fit(options: described.Fit) -> Fitted:
    """Fit the weights, and test them on the events that each member of the model has not seen."""
    samples = {"simulation": options.simulation, "data": options.data}
    sources = {role: sample.open(options.units) for role, sample in samples.items()}
    texts = list(dict.fromkeys([*options.vars, *options.spectators]))
    readers = {role: Reader(source, ()) for role, source in sources.items()}
    for reader in readers.values():
        reader.needs([*texts, *options.event_id])
    units = [source.units for source in sources.values()]
    reading = Reading(
        unit="MeV" if units == ["MeV", "MeV"] else "GeV",
        is_declared="GeV" in units,
        original=SampleReading(definitions=sources["simulation"].definitions),
        selected=SampleReading(definitions=sources["data"].definitions),
    )
    with _in_own_words():
        reading.agree_on_unit(dict.fromkeys(readers.values(), texts), options.dimension)
    labels = axes_of(options, reading, texts)
    provenance = Provenance("reweight fit", options.config(), sources)
    results = Results(options, [MODEL, SUMMARY], provenance)

    given: dict[str, Any] = {"seed": options.seed}
    # The library's check cannot know what was declared. The readers' own has allowed for it.
    given["check_units"] = not (any(units) or options.dimension)
    for role, sample in samples.items():
        given |= _read(readers[role], role, sample, texts, options)
    bins = bins_of(options, given["simulation"])
    with progress_bar(1, "fit", unit="step", quiet=options.quiet) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        stored = provenance.record() | {"reading": reading.model_dump(mode="json")}
        fitted = reweight.fit(
            **given, variables=options.vars, jobs=options.jobs, provenance=stored, progress=advance
        )
    found = reweight.validate(fitted, **given, spectators=options.spectators, bins=bins)
    section = plot.reweighting_section(fitted, found, labels=labels)
    with results.writing("hepeff reweight fit", [section]) as place:
        write_text(place / MODEL, fitted.to_json())
        write_summary(place, fitted.summary() | {"validation": found.summary()}, provenance)
    conclude(found.verdict, f"The results are in {results.path}")
    return Fitted(fitted, found)


def _read(
    reader: Reader,
    role: str,
    sample: described.Sample,
    texts: Sequence[str],
    options: described.Fit,
) -> dict[str, Any]:
    """The library's arguments for one sample."""

    def columns_of(rows: Rows) -> dict[str, Any]:
        chunk = rows.chunk
        ids = [chunk.one_each(chunk.value(text), text).filled(-1) for text in options.event_id]
        return rows.events(texts, ()) | ({_IDS: np.stack(ids, axis=1)} if ids else {})

    events = read_weighted(
        reader,
        columns_of,
        sample.cut,
        sample.weight,
        f"--{role}-",
        checked=texts,
        quiet=options.quiet,
    )
    weight, ids = events.pop(WEIGHT), events.pop(_IDS, None)
    return {role: events, f"{role}_weight": weight, f"{role}_ids": ids}


@dataclass(frozen=True)
class _Task:
    reweighter: reweight.Reweighter
    reader: Reader
    variations: bool

    def __call__(self, chunk: Chunk) -> dict[str, np.ndarray]:
        events = Rows(self.reader, chunk).events(self.reweighter.variables, ())
        found = self.reweighter(events, variations=self.variations)
        varied = {"rw_var": found.variations.astype(np.float32)} if self.variations else {}
        return {
            "rw_weight": found.weight,
            "rw_err": found.error,
            "rw_status": found.status,
            **varied,
        }


def apply(options: described.Apply) -> JobResult | None:
    """Write the TTree `reweight`, row for row with the input. A dry run has no result."""
    reweighter, source = reweight.load(options.model), options.open()
    texts = reweighter.variables
    with _in_own_words():
        reader = Reading.of(reweighter.ratio).reader(
            source, texts, "original", (), options.dimension
        )
    reader.log_notes()
    config = options.config() | {"inherited": reader.aliases, "factors": reader.factors}
    result = run_job(
        _Task(reweighter, reader, options.variations),
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("reweight apply", config, files=[options.model]),
        chunk_size=_CHUNK_SIZE,
        expressions=reader.needs(texts),
        plan=f"Weights: {options.model}",
    )
    if result:
        conclude(f"Wrote the weights of {result.entries:,} entries to {options.output}:{TREE}")
        for status, count in result.status_counts.get("rw_status", {}).items():
            if status != reweight.Status.GOOD:
                conclude(f"  {count:,} have status {status}: {_MEANINGS[reweight.Status(status)]}")
    return result


@contextmanager
def _in_own_words() -> Iterator[None]:
    """The checks of names and units name the options of `hepeff eff`; these have others."""
    try:
        yield
    except InputError as error:
        msg = re.sub("|".join(_OWN_WORDS), lambda found: _OWN_WORDS[found[0]], str(error))
        raise InputError(msg) from None
