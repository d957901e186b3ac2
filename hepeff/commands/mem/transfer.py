"""`hepeff mem fit-transfer`: the detector model from matched simulation."""

import dataclasses

import awkward as ak
import numpy as np

from hepeff import mem
from hepeff.commands.mem.options import FitTransfer
from hepeff.commands.results import REPORT, Results, aligned, conclude
from hepeff.errors import InputError
from hepeff.mem.events.options import cuts_in, ids_in
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Objects, Provenance, write_text
from hepeff.plot.transfer_report import bins_table, effects_table, transfer_section

TRANSFER = "transfer.json"

_USUAL_INDEX = "Jet_partonIdx"
_ENOUGH_JETS = 2_000_000
_OTHER_OBJECTS = "met", "electrons", "muons", "photons"


def fit_transfer(options: FitTransfer) -> FittedTransfer:
    source = options.open(layout=options.layout)
    if source.lhe is not None:
        msg = f"{source} is an LHE file, which has no jets; give simulation with a detector"
        raise InputError(msg)
    # A distance asks for matching by angle.
    by_angle = "max_distance" in options.model_fields_set
    if by_angle and options.parton_index:
        msg = "jets are matched either by --parton-index or within --max-distance; give one"
        raise InputError(msg)
    index = options.parton_index or (
        _USUAL_INDEX if _USUAL_INDEX in source and not by_angle else None
    )
    config = options.config() | {"parton_index": index}
    provenance = Provenance("mem fit-transfer", config, {"input": source})
    results = Results(options, [TRANSFER], provenance)
    fields = {"parton": index, "btag_score": options.btag_score}
    objects = Objects(
        source,
        ["jets", "partons"],
        optional=_OTHER_OBJECTS,
        btag=options.btag,
        extra={"jets": {key: text for key, text in fields.items() if text}},
        ids=ids_in(options),
    )
    # The usual cut on the jets must not take away what --pt-min asks to fit.
    usual = min(mem.Selection.jet_pt_min, np.inf if options.pt_min is None else options.pt_min)
    selection = mem.Selection(**{"jet_pt_min": usual} | cuts_in(options))
    parts = []
    # A chunk lies within one file, so each file may have its own skim.
    for chunk in source.chunks(10_000, options.entries):
        stored = objects.read(chunk)[chunk.passes(options.cut)]
        parts.append(_matched(stored, selection, options.max_distance))
        if sum(len(part.jets) for part in parts) >= _ENOUGH_JETS:
            conclude(f"The entries before {chunk.stop:,} hold enough jets; later ones are not read")
            break
    simulation = mem.Simulation.joined(parts)
    fitted = mem.fit_transfer(
        simulation, name=options.name, eta_edges=options.eta_edges, pt_min=options.pt_min
    )
    fitted = dataclasses.replace(fitted, provenance=fitted.provenance | provenance.record())
    with results.writing("Detector model", [transfer_section(fitted, simulation)]) as place:
        write_text(place / TRANSFER, fitted.to_json())
    conclude(aligned(bins_table(fitted)), aligned(effects_table(fitted, simulation)))
    conclude(f"Report: {options.output / REPORT}")
    conclude(f"For `hepeff mem run`: --transfer {options.output / TRANSFER}")
    return fitted


def _matched(stored: ak.Array, selection: mem.Selection, max_distance: float) -> mem.Simulation:
    no_met = ak.zip({"px": np.zeros(len(stored)), "py": np.zeros(len(stored))})
    measured = {name: stored[name] for name in stored.fields if name != "partons"}
    events = mem.reconstructed_events(**{"met": no_met} | measured, units="GeV")
    events = mem.select_objects(events, selection)
    index = stored.jets.parton[events.jets["index"]] if "parton" in stored.jets.fields else None
    if "met" not in measured:
        events = ak.without_field(events, "met")
    return mem.match_events(events, stored.partons, index=index, max_distance=max_distance)
