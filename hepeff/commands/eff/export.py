"""`hepeff eff export`: a model as a C++ header, as correctionlib JSON, or as a ROOT map."""

from pathlib import Path
from typing import Any

import numpy as np
from uproot.writing import to_TEfficiency

from hepeff import eff
from hepeff._arrays import Floats
from hepeff.commands.eff.leading import leading_for
from hepeff.commands.eff.options import Export
from hepeff.commands.results import conclude
from hepeff.eff import export
from hepeff.eff.decay_variables import PREFIX
from hepeff.eff.export.maps import MOST_BINS, category_edges, with_finite_edges
from hepeff.eff.files.reader import Columns, Rows
from hepeff.eff.files.reading import Reading, inputs_of
from hepeff.errors import InputError
from hepeff.ntuple import Provenance, Source, check_outputs, write_root, write_text

_DEFAULT_BINS, _EACH = "20", "each"
_WEIGHT = "the event's weight"


def export_model(options: Export) -> eff.Model:
    """A ROOT file holds the histogram `eff`, and if it is absolute the TEfficiency `efficiency`."""
    model, output, files = eff.load(options.model), options.output, options.original
    original = files.open(options.units, computed=PREFIX) if files.source else None
    config = options.config() | {"normalisation": model.normalisation}
    read = [options.model, *(Path(path).expanduser() for path in options.variations_for)]
    provenance = Provenance("eff export", config, {"original": original}, read)
    check_outputs(output, provenance, force=options.force)
    if options.format == "root":
        binned = with_finite_edges(_map(model, options, original), model)
        objects = _root_objects(binned, Reading.of(model))
        if options.variations or options.variations_for:
            maps = eff.varied_maps(binned, leading_for(options.variations_for, model))
            objects |= {f"eff_var_{index}": varied for index, varied in enumerate(maps)}
        write_root(output, provenance, objects=objects, replace=options.force)
    else:
        if options.format == "cpp":
            text = export.to_cpp(model, options.namespace)
        elif options.bins or original:
            text = export.map_to_correctionlib(_map(model, options, original))
        else:
            text = export.to_correctionlib(model)
        write_text(output, text, replace=options.force)
    conclude(f"Wrote the {model.normalisation} efficiency to {output}")
    return model


def _map(model: eff.Model, options: Export, original: Source | None) -> export.EfficiencyMap:
    bins = options.bins or {
        name: _DEFAULT_BINS if category_edges(model, name) is None else _EACH
        for name in model.variables
    }
    if options.format == "root" and not 1 <= len(bins) <= 3:
        msg = f"a ROOT histogram has 1 to 3 axes, not {len(bins)}; choose them with --bins"
        raise InputError(msg)
    events, weight = None, None
    spans = {name: np.array(ends) for name, ends in model.ranges.items()}
    if original:
        lacking = model.categories.selected_only if model.categories else ()
        columns = [name for name in (*model.variables, *bins) if name not in lacking]
        reading = Reading.of(model)
        texts, prefixes = inputs_of(columns, model.decay), options.original.decay
        reader = reading.reader(original, texts, "original", prefixes, options.dimension)
        sample = dict(options.original)
        sample |= reading.inherited("original", reader, sample)
        reader.find_lists([sample["cut"], sample["weight"]])

        def columns_of(rows: Rows) -> Columns:
            return rows.events(columns, model.decay) | {
                _WEIGHT: rows.column(sample["weight"] or "1")
            }

        events, _ = reader.read(sample["cut"], columns_of)
        weight = events.pop(_WEIGHT)
        spans |= {name: np.asarray(np.ravel(events[name])) for name in bins if name in events}
    edges = {name: _edges(model, name, text, spans.get(name)) for name, text in bins.items()}
    return export.efficiency_map(model, edges, events, weight)


def _edges(model: eff.Model, name: str, text: str, values: Floats | None) -> Floats:
    if text == _EACH and (edges := category_edges(model, name)) is not None:
        return edges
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
        msg = (
            f"--bins {name}={text}: give N:LOW:HIGH, edges such as 0,1,2.5, N with --original, "
            "or 'each' for a category"
        )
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
