"""`eff export`: a model as a C++ header, as correctionlib JSON, or as a map in a ROOT file."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from uproot.writing import to_TEfficiency

from hepeff import eff
from hepeff._arrays import Floats
from hepeff.eff import export
from hepeff.eff.export.maps import MOST_BINS
from hepeff.errors import InputError
from hepeff.ntuple import Provenance, check_outputs, write_root, write_text
from hepeff.workflows.eff.reading import Reading
from hepeff.workflows.eff.requests import SampleFiles

_DEFAULT_BINS = "20"


@dataclasses.dataclass(frozen=True)
class ExportRequest:
    """`format` is "cpp", "correctionlib" or "root".

    `bins` gives for each axis of a map "N", "N:LOW:HIGH" or its edges as "0,1,2.5", and `original`
    the events over which the model is averaged.
    """

    format: str
    namespace: str = "hepeff"
    bins: Mapping[str, str] = dataclasses.field(default_factory=dict)
    original: SampleFiles = dataclasses.field(default_factory=SampleFiles)


def export_to_file(
    model_path: Path, request: ExportRequest, output: Path, force: bool
) -> eff.Model:
    """Write the export; a ROOT file holds the histogram `eff`, and if that is absolute the
    TEfficiency `efficiency`."""
    model, original = eff.load(model_path), request.original
    config = {"bins": request.bins, "cut": original.cut, "weight": original.weight}
    config["normalisation"] = model.normalisation
    provenance = Provenance("eff export", config, {"original": original.source}, [model_path])
    check_outputs(output, provenance, force=force)
    is_map = bool(request.bins or original.source)
    if request.format == "root":
        write_root(
            output, provenance, objects=_root_objects(_map(model, request), Reading.of(model))
        )
    elif request.format == "correctionlib" and is_map:
        write_text(output, export.map_to_correctionlib(_map(model, request)))
    elif request.format == "correctionlib":
        write_text(output, export.to_correctionlib(model))
    elif is_map:
        msg = "the C++ header is not binned: leave out --bins and --original"
        raise InputError(msg)
    else:
        write_text(output, export.to_cpp(model, request.namespace))
    return model


def _map(model: eff.Model, request: ExportRequest) -> export.EfficiencyMap:
    bins = request.bins or dict.fromkeys(model.variables, _DEFAULT_BINS)
    if request.format == "root" and not 1 <= len(bins) <= 3:
        msg = f"a ROOT histogram has 1 to 3 axes, not {len(bins)}; choose them with --bins"
        raise InputError(msg)
    files, events, weight = request.original, None, None
    spans = {name: np.array(ends) for name, ends in model.ranges.items()}
    if files.source:
        columns = [*model.variables, *bins]
        reading = Reading.of(model)
        reader = reading.reader(files.source, columns, "original", files.prefixes)
        files = reading.completed(files, "original", reader)
        sample = reader.read(
            files.cut,
            lambda rows: rows.events(columns, model.decay),
            lambda rows: {"weight": rows.column(files.weight or "1")},
        )
        events, weight = sample.events, sample.roles["weight"]
        spans |= events
    edges = {name: _edges(name, text, spans.get(name)) for name, text in bins.items()}
    return export.efficiency_map(model, edges, events, weight)


def _edges(name: str, text: str, values: Floats | None) -> Floats:
    try:
        if "," in text:
            return np.array(text.split(","), dtype=float)
        count, *limits = text.split(":")
        if not limits and values is not None:
            finite = values[np.isfinite(values)]
            limits = [finite.min(), np.nextafter(finite.max(), np.inf)]
        low, high = map(float, limits)
        return np.linspace(low, high, min(int(count), MOST_BINS + 1) + 1)
    except ValueError:
        msg = f"--bins {name}={text}: give N:LOW:HIGH, edges such as 0,1,2.5, or N with --original"
        raise InputError(msg) from None


def _root_objects(binned: export.EfficiencyMap, reading: Reading) -> dict[str, Any]:
    title = "absolute efficiency" if binned.absolute else "relative efficiency (mean 1)"
    binned.eff.name = title
    for axis in binned.eff.axes:
        axis.label = reading.labels.get(axis.name, axis.name)
    objects = {"eff": binned.eff}
    if binned.absolute:
        passed, total = binned.as_fraction()
        objects["efficiency"] = to_TEfficiency(
            "efficiency", title, passed, total, "kFNormal", use_weights=True
        )
    return objects
