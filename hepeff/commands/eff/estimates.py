"""`hepeff eff yield`, `average`, `ratio`, `generator-cut`, `integrals` and `legendre`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import hist
import numpy as np

from hepeff import eff
from hepeff.commands.eff import result_options as described
from hepeff.commands.eff.loader import slice_edges
from hepeff.commands.eff.options import Sample
from hepeff.commands.eff.weighted import WEIGHT, read_weighted
from hepeff.commands.results import SUMMARY, conclude, write_summary
from hepeff.eff.columns import column
from hepeff.eff.decay_variables import PREFIX
from hepeff.eff.files.reader import Columns, Reader, Rows
from hepeff.eff.files.reading import Reading, Role, inputs_of
from hepeff.eff.histograms import weighted_histogram
from hepeff.eff.objects import only_objects
from hepeff.errors import InputError
from hepeff.ntuple import OutputFolder, Provenance, Source, write_root

HISTOGRAMS = "results.root"
# A larger covariance matrix is written to the ROOT file alone.
_MOST_IN_JSON = 200
Found = TypeVar("Found", bound=eff.Estimate)


class _Events(NamedTuple):
    """What the library's functions take after the model."""

    events: Columns
    weight: Any
    regions: dict[str, Any]


class _Output:
    """Opens the inputs, and checks before any work that the folder may be written."""

    def __init__(self, name: str, options: described.Events) -> None:
        self._name, self._path = name, options.output
        over, inputs = getattr(options, "over", None), {"input": options}
        self.sources: dict[str, Source] = {
            role: each.open(computed=PREFIX)
            for role, each in (inputs | {"over": over} if over else inputs).items()
            if each.source
        }
        files = [path for key in ("model", "over_model") if (path := getattr(options, key, None))]
        self._provenance = Provenance(f"eff {name}", options.config(), self.sources, files)
        names = [SUMMARY, HISTOGRAMS]
        self._folder = OutputFolder(self._path, names, self._provenance, force=options.force)

    def write(self, title: str, found: Found, *models: eff.Model) -> Found:
        """Write the folder, and conclude."""
        results = found.summary() | {"shifts": found.shifts.tolist()}
        if len(found.names) <= _MOST_IN_JSON:
            results["covariance"] = found.covariance.tolist()
        facts: dict[str, Any] = {"models": list(dict.fromkeys(each.identity for each in models))}
        if models:
            facts["normalisation"] = models[0].normalisation
        with self._folder.writing() as place:
            write_root(place / HISTOGRAMS, self._provenance, objects=_histograms(found))
            write_summary(place, {self._name.replace("-", "_"): results, **facts}, self._provenance)
        conclude(f"{title}:", *(f"  {line}" for line in repr(found).splitlines()))
        conclude(f"The results are in {self._path}")
        return found


def _histograms(found: eff.Estimate) -> dict[str, Any]:
    names = hist.axis.StrCategory(found.names, overflow=False)
    matrices: dict[str, tuple[Any, Any]] = {"covariance": (names, found.covariance)}
    if count := len(found.shifts):
        matrices["shifts"] = hist.axis.Regular(count, 0, count, label="variation"), found.shifts.T
    return {"values": weighted_histogram([names], found.values, found.errors**2)} | {
        name: weighted_histogram([names, axis], values, 0 * values)
        for name, (axis, values) in matrices.items()
    }


def _read(
    model: eff.Model,
    source: Source,
    role: Role,
    sample: described.OfModel | Sample,
    options: described.OfModel,
    extra: Sequence[str] = (),
    regions: described.Regions | None = None,
) -> _Events:
    """The model's inputs and the `extra` expressions, in its unit."""
    reading, regions = Reading.of(model), regions or described.Regions()
    columns = list(dict.fromkeys([*model.variables, *extra, *regions.slices]))
    texts = [*inputs_of(columns, model.decay), *regions.region.values()]
    reader = reading.reader(source, texts, role, sample.decay, options.dimension)
    prefix = "--" if sample is options else "--over-"
    product = getattr(options, "product", None)
    if reader.lists:
        reader.find_lists([product], always=True)
        reader.find_lists([] if product else [sample.cut, sample.weight, *regions.region.values()])

    def columns_of(rows: Rows) -> Columns:
        events = rows.events(columns, model.decay)
        return only_objects(events, rows.passes(product)) if product and reader.lists else events

    return _with_regions(reader, columns_of, sample, regions, reading.unit, prefix, options.quiet)


def _with_regions(
    reader: Reader,
    columns_of: Any,
    sample: described.Events | Sample,
    regions: described.Regions,
    unit: str,
    prefix: str,
    quiet: bool,
) -> _Events:
    def with_masks(rows: Rows) -> Columns:
        masks = {(name,): rows.passes(cut, converted=True) for name, cut in regions.region.items()}
        return columns_of(rows) | masks

    sliced = {name: slice_edges(name, text, unit) for name, text in regions.slices.items()}
    events = read_weighted(reader, with_masks, sample.cut, sample.weight, prefix, quiet=quiet)
    found: dict[Any, Any] = {name: events.pop((name,)) for name in regions.region}
    for name, edges in sliced.items():
        found |= eff.slices(name, edges)
        if not np.any((events[name] >= edges[0]) & (events[name] < edges[-1]), axis=None):
            msg = f"--slices {name} holds no event; limits are in the model's {unit}"
            raise InputError(msg)
    return _Events(events, events.pop(WEIGHT), found)


def _kind(model: eff.Model) -> str:
    return "" if model.absolute else ", for an efficiency that is relative to its mean in the fit"


def corrected_yield(options: described.Yield) -> eff.Estimate:
    model, output = eff.load(options.model), _Output("yield", options)
    events, weight, regions = _read(
        model, output.sources["input"], "selected", options, options, (), options
    )
    found = eff.corrected_yield(
        model, events, weight, regions=regions, product=bool(options.product)
    )
    return output.write(f"The corrected yield{_kind(model)}", found, model)


def average(options: described.Average) -> eff.Estimate:
    model, output = eff.load(options.model), _Output("average", options)
    events, weight, regions = _read(
        model, output.sources["input"], "original", options, options, (), options
    )
    found = eff.average(model, events, weight, regions=regions, product=bool(options.product))
    return output.write(f"The mean efficiency{_kind(model)}", found, model)


def ratio(options: described.Ratio) -> eff.Estimate:
    model, output = eff.load(options.model), _Output("ratio", options)
    other = eff.load(options.over_model) if options.over_model else model
    source, over = output.sources["input"], options.over
    top = _read(model, source, "original", options, options, (), options)
    if not over.source:
        over = over.model_copy(update={"cut": options.cut, "decay": options.decay})
    regions = options if options.same_regions else None
    bottom = _read(
        other, output.sources.get("over", source), "original", over, options, (), regions
    )
    shared = top.events.keys() & bottom.events.keys()
    if not over.source and all(_same(top.events[name], bottom.events[name]) for name in shared):
        # One object stands for the same events, whose statistical errors are correlated.
        top.events.update(bottom.events)
        bottom = bottom._replace(events=top.events)
    modes = (
        eff.Mode(model, *top, bool(options.product)),
        eff.Mode(other, *bottom, bool(options.product)),
    )
    return output.write("The ratio of mean efficiencies", eff.average_ratio(*modes), model, other)


def _same(first: Any, second: Any) -> bool:
    first, second = np.ravel(first), np.ravel(second)
    return bool(np.array_equal(np.asarray(first), np.asarray(second), equal_nan=True))


def generator_cut(options: described.GeneratorCut) -> eff.Counted:
    output, title = _Output("generator-cut", options), "The efficiency of the generator's cut"
    if options.accepted is not None and options.generated is not None:
        return output.write(
            title, eff.cut_efficiency_of_counts(options.accepted, options.generated)
        )

    def columns_of(rows: Rows) -> Mapping[Any, Any]:
        return rows.events(options.slices, ()) | {None: rows.passes(options.passed)}

    reader = Reader(output.sources["input"], ())
    reader.needs([options.passed, *options.slices, *options.region.values()])
    unit = options.units or "GeV"
    read: Any = _with_regions(reader, columns_of, options, options, unit, "--", options.quiet)
    passed = read.events.pop(None)
    found = eff.cut_efficiency(passed, read.weight, regions=read.regions, events=read.events)
    return output.write(title, found)


def integrals(options: described.Integrals) -> eff.Estimate:
    model, output = eff.load(options.model), _Output("integrals", options)

    def basis(events: Columns) -> dict[str, Any]:
        return {name: column(events, text, "the box") for name, text in options.basis.items()}

    if not options.source:
        found = eff.integrals(model, basis, ranges=options.range, seed=options.seed)
        return output.write(f"The integrals over the box{_kind(model)}", found, model)
    texts = list(options.basis.values())
    read = _read(model, output.sources["input"], "original", options, options, texts)
    found = eff.integrals(model, basis, read.events, read.weight)
    return output.write(f"The means over the events{_kind(model)}", found, model)


def legendre(options: described.Legendre) -> eff.LegendreSeries:
    model, output = eff.load(options.model), _Output("legendre", options)
    given: Sequence[Any] = ()
    if options.source:
        source = output.sources["input"]
        given = _read(model, source, "original", options, options, list(options.orders))[:2]
    found = eff.legendre_series(model, options.orders, options.range, *given)
    return output.write(f"The Legendre series{_kind(model)}", found, model)
