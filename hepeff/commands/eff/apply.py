"""`hepeff eff apply`: a friend tree with the efficiency of each entry, object or track."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepeff import eff
from hepeff.commands.eff.leading import leading_for
from hepeff.commands.eff.options import Apply
from hepeff.commands.results import conclude
from hepeff.commands.shared import FriendTree
from hepeff.eff.decay_variables import PREFIX
from hepeff.eff.files.reader import Reader, Rows
from hepeff.eff.files.reading import Reading, inputs_of
from hepeff.eff.objects import only_objects
from hepeff.errors import InputError
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.ntuple import Chunk, Provenance, Source

TREE = "eff"
_CHUNK_SIZE = 200_000
_VARIED_VALUES_IN_A_CHUNK = 3_000_000
# A variation lowers a product by at most this factor, so that its weight stays finite.
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class _Use:
    """A model, and how its inputs are read."""

    model: eff.Model
    reader: Reader

    @property
    def texts(self) -> list[str]:
        return inputs_of(self.model.variables, self.model.decay)

    def events(self, chunk: Chunk) -> dict[str, Any]:
        return Rows(self.reader, chunk).events(self.model.variables, self.model.decay)


@dataclass(frozen=True)
class _Task:
    """The efficiency of each entry or object; with `product`, also of those that pass it."""

    use: _Use
    variations: bool
    product: str | None
    leading: eff.LeadingVariations | None

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        model, events = self.use.model, self.use.events(chunk)
        found = model(events, variations=self.variations)
        columns = _branches(
            "", found, model.lowest_floor if self.variations else None, self.leading
        )
        if self.product:
            chosen = Rows(self.use.reader, chunk).passes(self.product)
            whole = eff.product(model(only_objects(events, chosen), variations=True))
            columns |= _product_branches("event_", whole, self.variations, self.leading)
        return columns


@dataclass(frozen=True)
class _TracksTask:
    """The efficiency of each track that has branches of its own, and their product."""

    tracks: dict[str, _Use]
    variations: bool

    def __call__(self, chunk: Chunk) -> dict[str, Any]:
        found = {t: use.model(use.events(chunk), variations=True) for t, use in self.tracks.items()}
        columns = _product_branches("", eff.product(*found.values()), self.variations)
        for track, own in found.items():
            columns |= _branches(f"{track}_", own, None)
        return columns


def _product_branches(
    prefix: str,
    found: eff.Prediction,
    variations: bool,
    leading: eff.LeadingVariations | None = None,
) -> dict[str, Any]:
    return _branches(
        prefix, found, _LEAST_SHARE * found.eff[:, None] if variations else None, leading
    )


def _branches(
    prefix: str, found: eff.Prediction, floor: Any, leading: eff.LeadingVariations | None = None
) -> dict[str, Any]:
    """With a `floor` for the varied efficiencies, those too: for objects, one after another."""
    flat = found.flat if isinstance(found, eff.ObjectPrediction) else found
    columns = {name: getattr(flat, name) for name in ("eff", "eff_err", "weight")}
    columns["status"] = flat.status.astype(np.int32)
    if floor is not None:
        variations = flat.variations if leading is None else leading(flat)
        columns["eff_var"] = variations.astype(np.float32)
        varied, good = np.fmax(variations, floor), flat.weight[:, None] > 0
        columns["weight_var"] = np.divide(1, varied, np.zeros_like(varied), where=good).astype(
            np.float32
        )
    if isinstance(found, eff.ObjectPrediction):
        columns = {
            name: ak.unflatten(x.ravel(), found.counts * (x.shape[1] if x.ndim > 1 else 1))
            for name, x in columns.items()
        }
    return {prefix + name: values for name, values in columns.items()}


def apply(options: Apply) -> JobResult | None:
    """Write the TTree `eff`, row for row with the input. There is no result after a dry run."""
    model, source = eff.load(options.model), options.open(computed=PREFIX)
    files, task = [options.model], _task(options, model, source)
    uses = list(task.tracks.values()) if isinstance(task, _TracksTask) else [task.use]
    files += sorted({*_tracks(options).values()} - {options.model})
    files += [Path(path).expanduser() for path in options.variations_for]
    reader = uses[0].reader
    found = {"decay": reader.prefixes, "inherited": reader.aliases, "factors": reader.factors}
    config = options.config() | found | {"normalisation": model.normalisation}
    size = _CHUNK_SIZE
    if task.variations or options.track or options.product:
        size = min(size, _VARIED_VALUES_IN_A_CHUNK // sum(u.model.n_variations for u in uses))
    result = run_job(
        task,
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("eff apply", config, files=files),
        chunk_size=size,
        expressions=[e for use in uses for e in use.reader.needs([*use.texts, options.product])],
        plan=f"Model: {options.model} ({model.method}, {model.normalisation})",
    )
    if result:
        _conclude(options, model, result, "objects " * bool(reader.lists))
    return result


def _tracks(options: Apply) -> dict[str, Path]:
    """The model of each track."""
    given = [text.partition("=") for text in options.track]
    tracks = {
        name.strip(): Path(path).expanduser() if path else options.model for name, _, path in given
    }
    if len(tracks) < len(given):
        msg = "--track names a track twice"
        raise InputError(msg)
    if tracks and options.model not in tracks.values():
        msg = f"no --track uses {options.model}; give one of their models as MODEL"
        raise InputError(msg)
    return tracks


def _task(options: Apply, model: eff.Model, source: Source) -> _Task | _TracksTask:
    if options.track:
        uses = {
            name: _of_track(name, eff.load(path), source, options)
            for name, path in _tracks(options).items()
        }
        return _TracksTask(uses, options.variations)
    texts = inputs_of(model.variables, model.decay)
    reader = Reading.of(model).reader(source, texts, "selected", options.decay, options.dimension)
    reader.log_notes()
    if options.product:
        if not reader.lists:
            msg = (
                "--product multiplies over lists, but the model's variables are no lists here; "
                "for tracks with branches of their own, such as K_P and pi_P, give --track K,pi"
            )
            raise InputError(msg)
        reader.find_lists([options.product], always=True)
    leading = leading_for(options.variations_for, model)
    variations = options.variations or leading is not None
    return _Task(_Use(model, reader), variations, options.product, leading)


def _of_track(track: str, model: eff.Model, source: Source, options: Apply) -> _Use:
    """Each name that the model reads is TRACK_name if there is such a branch, else the event's."""
    reading, texts = Reading.of(model), inputs_of(model.variables, model.decay)
    names = Reader(source, ()).names(texts)
    own = {name: f"{track}_{name}" for name in names if f"{track}_{name}" in source}
    if not own:
        msg = (
            f"--track {track}: {source} has none of {', '.join(f'{track}_{n}' for n in names)}; "
            "define them with --branch"
        )
        raise InputError(msg)
    reader = Reader(source, options.decay or reading.daughters, own)
    reader.needs(texts)
    reading.declare(
        {name: power for name, power in options.dimension.items() if name in names}, names
    )
    reading.convert(reader, texts)
    conclude(f"Track {track}: {', '.join(own.get(name, name) for name in names)}")
    return _Use(model, reader)


def _conclude(options: Apply, model: eff.Model, result: JobResult, objects: str) -> None:
    what = f"the {model.normalisation} efficiency of {result.entries:,} entries"
    conclude(f"Wrote {what} to {options.output}:{TREE}")
    for status, count in result.status_counts.get("status", {}).items():
        if status != eff.Status.GOOD:
            name = eff.Status(status).name
            conclude(f"  {count:,} {objects}have status {status} ({name}) and weight 0")
        if status == eff.Status.OUTSIDE and model.ranges:
            spans = (f"{name} {a:.4g} to {b:.4g}" for name, (a, b) in model.ranges.items())
            seen = ", with only the categories of its report" * bool(model.summary()["categories"])
            conclude(f"    The model covers {', '.join(spans)}{seen}")
