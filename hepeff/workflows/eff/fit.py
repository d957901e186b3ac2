"""`eff fit` and `eff closure`."""

import dataclasses
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from hepeff import eff
from hepeff.errors import InputError
from hepeff.jobs import progress_bar
from hepeff.ntuple import Provenance, check_outputs
from hepeff.workflows.eff import units
from hepeff.workflows.eff.labels import axis_labels
from hepeff.workflows.eff.loader import Loader
from hepeff.workflows.eff.reader import Reader
from hepeff.workflows.eff.reading import Reading, SampleReading, pair_up
from hepeff.workflows.eff.requests import Checks, FitRequest, Role, SamplePair
from hepeff.workflows.eff.study import RESULT_FILES, RunOptions, Study, model_file
from hepeff.workflows.report import REPORT

_LOG = logging.getLogger(__name__)


def fit_files(
    pair: SamplePair, request: FitRequest, checks: Checks, run: RunOptions
) -> Study | None:
    """Fit a model, test it on the events that each of its members has not seen, and write
    model.json, summary.json, closure.root and report.html. Returns None after a dry run."""
    readers, reading = _open_for_fit(pair, request, checks)
    loader = Loader(pair, readers, request.variables, request.decay, checks, reading.unit)
    texts = [*request.variables, *checks.expressions]
    labels = axis_labels(reading, checks.labels, texts, run.report)
    config = dataclasses.asdict(request) | _shared_config(pair, checks, run)
    provenance = Provenance("eff fit", config, pair.sources)
    others = [method for method in dict.fromkeys(request.cross_checks) if method != request.method]
    plan = f"Would fit {' and '.join([request.method, *others])}, and test closure"
    if not _may_start(
        loader, provenance, run, [model_file(name) for name in [None, *others]], plan
    ):
        return None

    samples = loader.load(run.quiet)
    stored = provenance.record() | {"reading": reading.model_dump(mode="json")}
    tested = {}
    with loader.naming_entries():
        for method in [*others, request.method]:
            model = _fit(samples, request, method, stored, run)
            tested[method] = model, _closure(model, samples, loader, checks, run)
    model, closure = tested.pop(request.method)
    study = Study(model, closure, provenance, labels, samples["original"], tested)
    study.write(run, with_models=True)
    return study


def closure_of_files(
    model_path: Path,
    pair: SamplePair,
    checks: Checks,
    run: RunOptions,
    generated: float | None = None,
) -> Study | None:
    """Test a model, and write summary.json, closure.root and report.html.

    Names, cuts, weights and spectators that are not given are those of the fit. Returns None
    after a dry run.
    """
    model = eff.load(model_path)
    reading = Reading.of(model)
    checks = _with_spectators(checks, model, pair, reading)
    texts = [*model.variables, *checks.expressions]
    readers = {
        role: reading.reader(files.source, texts, role, files.prefixes)
        for role, files in pair.by_role.items()
        if files.source
    }
    # The model knows nothing of the size of a branch that only these checks use.
    _agree_on_unit(readers, texts, reading.unit, reading.sizes)
    pair = _completed(pair, reading, readers)
    loader = Loader(pair, readers, model.variables, model.decay, checks, reading.unit)
    labels = axis_labels(reading, checks.labels, texts, run.report)
    config = _shared_config(pair, checks, run) | {"generated": generated}
    provenance = Provenance("eff closure", config, pair.sources, [model_path])
    if not _may_start(loader, provenance, run, [], f"Would test closure of {model_path}"):
        return None

    samples = loader.load(run.quiet)
    with loader.naming_entries():
        closure = _closure(model, samples | {"generated": generated}, loader, checks, run)
    study = Study(model, closure, provenance, labels, samples["original"])
    study.write(run, with_models=False)
    return study


def _with_spectators(
    checks: Checks, model: eff.Model, pair: SamplePair, reading: Reading
) -> Checks:
    """Unless others are given, those of the fit that these samples have."""
    config: Any = model.provenance.get("config", {})
    kept = []
    for text in () if checks.spectators else config.get("spectators", ()):
        try:
            for role, files in pair.by_role.items():
                if files.source:
                    reading.reader(files.source, [text], role, files.prefixes)
        except InputError as error:
            _LOG.warning("The fit's spectator %s is not tested: %s", text, error)
        else:
            kept.append(text)
    return dataclasses.replace(checks, spectators=checks.spectators or tuple(kept))


def _open_for_fit(
    pair: SamplePair, request: FitRequest, checks: Checks
) -> tuple[dict[Role, Reader], Reading]:
    daughters, texts = request.decay or request.daughters, [*request.variables, *checks.expressions]
    readers = {}
    for role, files in pair.by_role.items():
        if files.source:
            prefixes = pair_up(daughters, files.prefixes)
            try:
                readers[role] = Reader(files.source, prefixes)
            except InputError as error:
                msg = f"{error}; --{role}-decay gives the prefixes of this sample alone"
                raise InputError(msg) from None
            readers[role].needs(texts)
    in_mev = all(source.units == "MeV" for source in pair.sources.values())
    unit: Literal["GeV", "MeV"] = "MeV" if in_mev else "GeV"
    sizes = _agree_on_unit(readers, texts, unit, {})

    def as_read(role: Role) -> SampleReading:
        reader, files = readers.get(role, readers["original"]), pair.by_role[role]
        return SampleReading(
            definitions=reader.source.definitions,
            prefixes=tuple(reader.daughters.values()),
            cut=files.cut,
            weight=files.weight,
            converted=bool(reader.factors),
        )

    return readers, Reading(
        unit=unit,
        sizes=sizes,
        daughters=daughters,
        original=as_read("original"),
        selected=as_read("selected"),
        passed=pair.passed,
        event_id=pair.event_id,
        labels=dict(checks.labels),
    )


def _completed(pair: SamplePair, reading: Reading, readers: dict[Role, Reader]) -> SamplePair:
    """With the cuts and weights of the fit, if the samples are given in the same way as there."""
    has_selected = "selected" in readers
    if has_selected == (reading.passed is not None):
        return pair
    original, selected = (
        reading.completed(files, role, readers.get(role, readers["original"]))
        for role, files in pair.by_role.items()
    )
    passed = pair.passed or reading.passed
    return SamplePair(original, selected, passed, pair.event_id or reading.event_id)


def _agree_on_unit(
    readers: dict[Role, Reader], texts: Sequence[str], unit: str, sizes: dict[str, units.Size]
) -> dict[str, units.Size]:
    """Convert each source to `unit`, measured against one that is in it; return the sizes there."""
    for reader in readers.values():
        if units.unit_of(reader.source) == unit:
            sizes = units.sizes_in(reader, texts) | sizes
    for reader in readers.values():
        units.convert(reader, texts, unit, sizes)
    return sizes


def _shared_config(pair: SamplePair, checks: Checks, run: RunOptions) -> dict[str, Any]:
    return {**pair.config(), **dataclasses.asdict(checks), "seed": run.seed}


def _may_start(
    loader: Loader, provenance: Provenance, run: RunOptions, models: Sequence[str], plan: str
) -> bool:
    paths = [run.output / name for name in (*models, *RESULT_FILES)]
    check_outputs(paths, provenance, force=run.force)
    if run.dry_run:
        written = ", ".join(str(path) for path in paths if run.report or path.name != REPORT)
        sys.stdout.write(f"{loader.describe()}\n{plan}\nWould write: {written}\n")
    return not run.dry_run


def _fit(
    samples: dict[str, Any],
    request: FitRequest,
    method: str,
    stored: dict[str, Any],
    run: RunOptions,
) -> eff.Model:
    # The moments expand in the variables alone.
    with_momenta = method == request.method or method != "legendre"
    with progress_bar(1, f"fit {method}", unit="step", quiet=run.quiet) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        try:
            return eff.fit(
                **samples,
                variables=request.variables,
                decay=request.decay if with_momenta else (),
                identical=request.identical if with_momenta else (),
                generated=request.generated,
                method=method,
                seed=run.seed,
                jobs=run.jobs,
                provenance=stored,
                progress=advance,
            )
        except eff.BadValueError:
            raise
        except InputError as error:
            msg = str(error) if method == request.method else f"--cross-check {method}: {error}"
            raise InputError(msg) from None


def _closure(
    model: eff.Model, samples: dict[str, Any], loader: Loader, checks: Checks, run: RunOptions
) -> eff.Closure:
    with progress_bar(1, f"closure {model.method}", unit="test", quiet=run.quiet) as bar:
        closure = eff.closure(
            model,
            **samples,
            spectators=checks.spectators,
            regions=loader.regions or None,
            seed=run.seed,
        )
        bar.update()
    return closure
