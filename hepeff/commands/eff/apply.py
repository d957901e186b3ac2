"""`hepeff eff apply`: a friend tree with the efficiency of each entry."""

from dataclasses import dataclass

import numpy as np

from hepeff import eff
from hepeff.commands.eff.options import Apply
from hepeff.commands.results import conclude
from hepeff.commands.shared import FriendTree
from hepeff.eff.decay_variables import PREFIX
from hepeff.eff.files.reader import Reader, Rows
from hepeff.eff.files.reading import Reading, inputs_of
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.ntuple import Chunk, Provenance

TREE = "eff"
_CHUNK_SIZE = 200_000
_VARIED_VALUES_IN_A_CHUNK = 3_000_000


@dataclass(frozen=True)
class _Task:
    model: eff.Model
    reader: Reader
    variations: bool

    def __call__(self, chunk: Chunk) -> dict[str, np.ndarray]:
        events = Rows(self.reader, chunk).events(self.model.variables, self.model.decay)
        found = self.model(events, variations=self.variations)
        columns: dict[str, np.ndarray] = {
            "eff": found.eff,
            "eff_err": found.eff_err,
            "weight": found.weight,
            "status": found.status.astype(np.int32),
        }
        if self.variations:
            columns["eff_var"] = found.variations.astype(np.float32)
            varied = 1 / np.fmax(found.variations, self.model.floor)
            columns["weight_var"] = (varied * (found.weight > 0)[:, None]).astype(np.float32)
        return columns


def apply(options: Apply) -> JobResult | None:
    """Write the TTree `eff`, row for row with the input. There is no result after a dry run."""
    model, source = eff.load(options.model), options.open(computed=PREFIX)
    texts = inputs_of(model.variables, model.decay)
    reader = Reading.of(model).reader(source, texts, "selected", options.decay, options.dimension)
    reader.log_notes()
    found = {"decay": reader.prefixes, "inherited": reader.aliases, "factors": reader.factors}
    config = options.config() | found | {"normalisation": model.normalisation}
    size = _VARIED_VALUES_IN_A_CHUNK // model.n_variations if options.variations else _CHUNK_SIZE
    result = run_job(
        _Task(model, reader, options.variations),
        source,
        JobOptions(**options.given(FriendTree)),
        tree=TREE,
        provenance=Provenance("eff apply", config, files=[options.model]),
        chunk_size=min(size, _CHUNK_SIZE),
        expressions=reader.needs(texts),
        plan=f"Model: {options.model} ({model.method}, {model.normalisation})",
    )
    if result:
        what = f"the {model.normalisation} efficiency of {result.entries:,} entries"
        conclude(f"Wrote {what} to {options.output}:{TREE}")
        for status, count in result.status_counts.get("status", {}).items():
            if status != eff.Status.GOOD:
                conclude(
                    f"  {count:,} have status {status} ({eff.Status(status).name}) and weight 0"
                )
            if status == eff.Status.OUTSIDE and model.ranges:
                spans = (f"{name} {a:.4g} to {b:.4g}" for name, (a, b) in model.ranges.items())
                conclude(f"    The model covers {', '.join(spans)}")
    return result
