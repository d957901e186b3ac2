"""`hepeff mem templates`: from stored weights to histograms and a workspace."""

import json
import math
from typing import Any

from hepeff import mem
from hepeff.commands.mem.result_options import Templates
from hepeff.commands.mem.samples import DATA, OpenSamples, check_known
from hepeff.commands.results import (
    REPORT,
    SUMMARY,
    Results,
    aligned,
    conclude,
    style_of,
    write_summary,
)
from hepeff.mem.analysis.stored import check_one_classifier, common_record, variations_of
from hepeff.ntuple import Provenance, write_root, write_text
from hepeff.plot.mem_report import conditions
from hepeff.plot.stack import Texts
from hepeff.plot.templates_report import templates_section, templates_verdicts, yield_table

_HISTOGRAMS, _WORKSPACE = "templates.root", "workspace.json"


def templates(options: Templates) -> mem.BinnedModel:
    opened = OpenSamples(options, options.data)
    check_one_classifier(opened.sources.values())
    provenance = Provenance("mem templates", options.config(), opened.sources)
    results = Results(options, [_HISTOGRAMS, _WORKSPACE, SUMMARY], provenance)
    owners = [key.rpartition(".")[0] for key in options.weight_variation]
    check_known(filter(None, owners), opened.simulated, "weight_variation")

    def sample(name: str) -> mem.Sample:
        # One that is given for this sample stands in the place of one for all.
        ranked = sorted(options.weight_variation.items(), key=lambda item: "." in item[0])
        texts = {k.rpartition(".")[2]: x for k, x in ranked if k.rpartition(".")[0] in ("", name)}
        factors = {key: opened.column(name, text) for key, text in texts.items()}
        return mem.Sample(opened.branches(name), opened.weights(name, options.luminosity), factors)

    filled = mem.make_templates(
        {name: sample(name) for name in options.signal},
        {name: sample(name) for name in options.background},
        options.variable,
        data=opened.branches(DATA) if options.data else None,
        bins=options.bins,
        cut=options.cut,
        regions=options.region,
        variations=_variations(options, opened),
    )
    model, style = mem.BinnedModel(filled, options.uncertainty, options.free), style_of(options)
    check_known(options.legend, [*filled.samples, *filled.fitted, *model.nuisances], "legend")
    texts = Texts(
        style.text(options.axis),
        {name: style.text(text) for name, text in options.legend.items()},
        conditions(options.luminosity, opened.record["config"]),
    )
    section = templates_section(model, texts, opened.record["config"], log=options.log)
    with results.writing("Templates", [section]) as place:
        write_root(place / _HISTOGRAMS, provenance, objects=filled.histograms())
        write_text(place / _WORKSPACE, json.dumps(model.workspace(), indent=1) + "\n")
        write_summary(place, _figures(model), provenance)
    lines = [text for each in templates_verdicts(model) for text in (each.headline, each.detail)]
    conclude(
        *lines, "", aligned(yield_table(model)), *filled.notes, f"Report: {options.output / REPORT}"
    )
    return model


def _variations(options: Templates, opened: OpenSamples) -> list[str]:
    """A variation of the weights' own settings would change data and simulation alike."""
    if options.variation:
        return [] if options.variation == ("none",) else list(dict.fromkeys(options.variation))
    runs = [common_record([opened.sources[name]])["config"] for name in opened.simulated]
    return list(dict.fromkeys(x for run in runs for x in variations_of(run, of_events=True)))


def _figures(model: mem.BinnedModel) -> dict[str, Any]:
    filled, agreement = model.templates, model.agreement()
    errors = [x if math.isfinite(x) else None for x in model.expected_errors()]
    regions = {
        region: {
            "edges": each.axes["value"].edges.tolist(),
            "yields": dict(zip(filled.samples, model.yields(region).tolist(), strict=True)),
            "errors": model.errors(region)[1].tolist(),
            "data": filled.data[region].values().tolist() if filled.data else None,
            "is_fitted": region in filled.fitted,
        }
        for region, each in filled.simulation.items()
    }
    return {
        "expected_error": dict(zip(("statistical", "total"), errors, strict=True)),
        "agreement": agreement and agreement._asdict(),
        "regions": regions,
        "nuisances": model.nuisances,
        "notes": filled.notes,
    }
