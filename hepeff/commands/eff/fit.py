"""`hepeff eff fit` and `hepeff eff closure`."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import combinations
from typing import Any

from hepeff import eff
from hepeff.commands.eff import options as described
from hepeff.commands.eff.axes import axes_of
from hepeff.commands.eff.loader import Loader
from hepeff.commands.eff.study import HISTOGRAMS, Study, model_file
from hepeff.commands.results import REPORT, SUMMARY, Results
from hepeff.eff.decay_variables import PREFIX
from hepeff.eff.declarations import veto_columns
from hepeff.eff.files.reader import Reader
from hepeff.eff.files.reading import (
    Reading,
    Role,
    SampleReading,
    check_prefixes,
    inputs_of,
)
from hepeff.errors import InputError
from hepeff.jobs import progress_bar
from hepeff.ntuple import Provenance, Source

# The options that belong to some methods alone.
_METHODS_OF = {"hidden": {"mlp", "paper"}, "gaussianise": {"mlp", "paper"}, "orders": {"legendre"}}


def fit(options: described.Fit) -> Study | None:
    """Fit a model, and test it on the events that each of its members has not seen."""
    learnt = list(dict.fromkeys([*options.vars, *options.by]))
    variables, sources = [*learnt, *veto_columns(options.veto, learnt)], _sources(options)
    texts = [*inputs_of(variables, options.decay), *options.tested]
    readers, reading, lacking = _open_for_fit(options, sources, texts)
    loader = Loader(options, readers, variables, options.decay, reading, lacking)
    reading.lists = tuple(n for n in variables if any(n in r.lists for r in readers.values()))
    labels = axes_of(options, reading, _drawn(options, variables, options.decay))
    provenance = Provenance("eff fit", options.config(), dict(sources.items()))
    others = list(dict.fromkeys(options.cross_check))
    for name, methods in _METHODS_OF.items():
        if getattr(options, name) and not methods & {options.method, *others}:
            msg = f"--{name} belongs to --method {' or '.join(sorted(methods))}"
            raise InputError(msg)
    models = [model_file(method) for method in (None, *eff.METHODS)]
    results = Results(options, [SUMMARY, HISTOGRAMS, *models], provenance)
    if options.dry_run:
        plan = f"Would fit {' and '.join([options.method, *others])}, and test closure"
        _print_plan(options, loader, plan, [model_file(method) for method in (None, *others)])
        return None

    samples = loader.load(in_chunks={options.method, *others} == {"auto"})
    stored = provenance.record() | {"reading": reading.model_dump(mode="json")}
    tested: dict[str, tuple[eff.Model, eff.Closure]] = {}
    with loader.naming_entries():
        for method in [*others, options.method]:
            whole = {"original": loader.chunks, "check_units": samples["check_units"]}
            model = _fit(whole if loader.chunks else samples, options, method, stored)
            tested[method] = model, _closure(model, samples, loader, options)
    model, found = tested.pop(options.method)
    study = Study(model, found, provenance, labels, loader.original, tested)
    study.write(results, with_models=True)
    return study


def closure(options: described.Closure) -> Study | None:
    """Test a model. Names, cuts, weights and spectators that are not given are those of the fit."""
    model, sources = eff.load(options.model), _sources(options)
    reading = Reading.of(model)
    options = _with_spectators(options, model, reading, sources)
    texts = [*inputs_of(model.variables, model.decay), *options.tested]
    lacking = model.categories.selected_only if model.categories and options.selected.source else ()
    own = {"selected": texts, "original": [text for text in texts if text not in lacking]}
    readers = {
        role: reading.naming(source, own[role], role, options.by_role[role].decay)
        for role, source in sources.items()
    }
    reading.agree_on_unit(
        {reader: own[role] for role, reader in readers.items()}, options.dimension
    )
    alike = ("selected" in readers) == (reading.passed is None)
    taken: dict[str, Any] = {}
    for role, sample in options.by_role.items():
        reader = readers.get(role) or next(iter(readers.values()))
        if role == "original" and not sample.source:
            fitted = reading.original
            inherited: dict[str, Any] = {"cut": sample.cut or fitted.cut}
            inherited["branch"] = fitted.definitions | sample.branch
        else:
            inherited = reading.inherited(role, reader, dict(sample), alike=alike)
        taken[role] = sample.model_copy(update=inherited)
    taken["passed"] = options.passed or (reading.passed if alike else None)
    taken["event_id"] = options.event_id or reading.event_id
    options = options.model_copy(update=taken)
    loader = Loader(options, readers, model.variables, model.decay, reading, lacking)
    labels = axes_of(options, reading, _drawn(options, model.variables, model.decay))
    provenance = Provenance("eff closure", options.config(), dict(sources.items()), [options.model])
    results = Results(options, [SUMMARY, HISTOGRAMS], provenance)
    if options.dry_run:
        _print_plan(options, loader, f"Would test closure of {options.model}", [])
        return None

    samples = loader.load()
    with loader.naming_entries():
        found = _closure(model, samples | {"generated": options.generated}, loader, options)
    study = Study(model, found, provenance, labels, loader.original)
    study.write(results, with_models=False)
    return study


def _drawn(options: described.Study, variables: Sequence[str], decay: Sequence[str]) -> list[str]:
    """What stands on an axis. A model without variables is tested in the masses of pairs."""
    masses = [f"m({a} {b})" for a, b in combinations(decay, 2)]
    return [*(variables or masses), *options.spectators, *options.slices]


def _sources(options: described.Study) -> dict[Role, Source]:
    given = {role: sample for role, sample in options.by_role.items() if sample.source}
    return {role: sample.open(options.units, computed=PREFIX) for role, sample in given.items()}


def _with_spectators(
    options: described.Closure, model: eff.Model, reading: Reading, sources: Mapping[Role, Source]
) -> described.Closure:
    config: Any = model.provenance.get("config", {})
    if "spectators" in options.model_fields_set or not config.get("spectators"):
        return options
    try:
        for role, source in sources.items():
            reading.naming(source, config["spectators"], role, options.by_role[role].decay)
    except InputError as error:
        msg = f"{error}. That is a spectator of the fit: name others, or none with --spectators ''"
        raise InputError(msg) from None
    return options.model_copy(update={"spectators": tuple(config["spectators"])})


def _open_for_fit(
    options: described.Fit, sources: Mapping[Role, Source], texts: Sequence[str]
) -> tuple[dict[Role, Reader], Reading, list[str]]:
    """Also return the categories that the original sample lacks."""
    daughters, readers = options.decay or options.daughters, {}
    for role, source in sources.items():
        check_prefixes(daughters, options.by_role[role].decay)
        readers[role] = reader = Reader(source, options.by_role[role].decay or daughters)
        try:
            _ = reader.daughters
        except InputError as error:
            msg = f"{error}; --{role}-decay gives the prefixes of this sample alone"
            raise InputError(msg) from None
    lacking = []
    if "selected" in readers:
        original = readers.get("original")
        lacking = [name for name in options.by if not (original and original.has(name))]
    own = {"selected": texts, "original": [text for text in texts if text not in lacking]}
    for role, reader in readers.items():
        reader.needs(own[role])
    reading = Reading(
        unit="MeV" if all(source.units == "MeV" for source in sources.values()) else "GeV",
        is_declared=any(source.units == "GeV" for source in sources.values()),
        daughters=daughters,
        passed=options.passed,
        event_id=options.event_id,
        labels=options.axis,
    )
    reading.agree_on_unit(
        {reader: own[role] for role, reader in readers.items()}, options.dimension
    )
    for role, sample in options.by_role.items():
        as_read = SampleReading(definitions=sample.branch, cut=sample.cut, weight=sample.weight)
        if found := readers.get(role) or readers.get("original"):
            as_read.definitions, as_read.prefixes = found.source.definitions, found.prefixes
            as_read.converted = found.momentum_factor != 1
        setattr(reading, role, as_read)
    return readers, reading, lacking


def _print_plan(options: described.Study, loader: Loader, plan: str, models: Sequence[str]) -> None:
    names = [*models, SUMMARY, HISTOGRAMS, *[REPORT] * (not options.no_report)]
    written = ", ".join(str(options.output / name) for name in names)
    sys.stdout.write(f"{loader.describe()}\n{plan}\nWould write: {written}\n")


def _fit(
    samples: dict[str, Any], options: described.Fit, method: str, stored: dict[str, Any]
) -> eff.Model:
    own = {name: getattr(options, name) for name, kinds in _METHODS_OF.items() if method in kinds}
    if method == options.method or method != "legendre":  # Moments take the variables alone.
        own |= {"decay": options.decay, "identical": options.identical}
    own["daughters"] = () if own.get("decay") else options.decay or options.daughters
    with progress_bar(1, f"fit {method}", unit="step", quiet=options.quiet) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        try:
            return eff.fit(
                **samples,
                **own,
                variables=options.vars,
                by=options.by,
                vetoes=options.veto,
                symmetries=options.symmetry,
                generated=options.generated,
                method=method,
                seed=options.seed,
                jobs=options.jobs,
                provenance=stored,
                progress=advance,
            )
        except InputError as error:
            if method == options.method or isinstance(error, eff.BadValueError):
                raise
            msg = f"--cross-check {method}: {error}"
            raise InputError(msg) from None


def _closure(
    model: eff.Model, samples: dict[str, Any], loader: Loader, options: described.Study
) -> eff.Closure:
    chunks = loader.chunks
    with (
        progress_bar(1, f"closure {model.method}", unit="test", quiet=options.quiet) as bar,
        chunks.naming_rows() if chunks else nullcontext(),
    ):
        found = eff.closure(
            model,
            **samples,
            spectators=options.spectators,
            regions=loader.regions or None,
            bins=loader.bins,
            tolerance=options.tolerance,
            seed=options.seed,
        )
        bar.update()
    return found
