"""`hepeff mem fit-transfer`: transfer functions from matched simulation."""

import dataclasses

import numpy as np

from hepeff import mem
from hepeff.commands.mem.options import FitTransfer
from hepeff.commands.results import REPORT, Results, aligned, conclude
from hepeff.errors import InputError
from hepeff.mem.transfer.fit import MatchedJets
from hepeff.mem.transfer.fitted import FittedTransfer
from hepeff.ntuple import Objects, Provenance, write_text
from hepeff.plot.transfer_report import bins_table, transfer_section

TRANSFER = "transfer.json"

_USUAL_INDEX = "Jet_partonIdx"
_ENOUGH_JETS = 2_000_000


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
    extra = {"jets": {"parton": index} if index else {}}
    objects, parts = Objects(source, ["jets", "partons"], extra=extra), []
    for chunk in source.chunks(20_000, options.entries):
        stored = objects.read(chunk)[chunk.passes(options.cut)]
        match = {"index": stored.jets.parton} if index else {"max_distance": options.max_distance}
        parts.append(mem.match_jets(stored.jets, stored.partons, **match))
        if sum(map(len, parts)) >= _ENOUGH_JETS:
            conclude(f"The entries before {chunk.stop:,} hold enough jets; later ones are not read")
            break
    jets = MatchedJets(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    fitted = mem.fit_transfer(
        jets, name=options.name, eta_edges=options.eta_edges, pt_min=options.pt_min
    )
    fitted = dataclasses.replace(fitted, provenance=fitted.provenance | provenance.record())
    with results.writing("Transfer functions", [transfer_section(fitted, jets)]) as place:
        write_text(place / TRANSFER, fitted.to_json())
    conclude(aligned(bins_table(fitted)), f"Report: {options.output / REPORT}")
    conclude(f"For `hepeff mem run`: --transfer {options.output / TRANSFER}")
    return fitted
