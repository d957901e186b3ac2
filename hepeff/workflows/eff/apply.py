"""`eff apply`: a friend tree with the efficiency of each entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepeff import eff
from hepeff.jobs import JobOptions, JobResult, run_job
from hepeff.ntuple import Chunk, Provenance, Source
from hepeff.workflows.eff.reader import Reader
from hepeff.workflows.eff.reading import Reading

TREE = "eff"
_CHUNK_SIZE = 200_000
_VARIED_VALUES_IN_A_CHUNK = 3_000_000


@dataclass(frozen=True)
class _Task:
    model: eff.Model
    reader: Reader
    variations: bool

    def __call__(self, chunk: Chunk) -> dict[str, np.ndarray]:
        events = self.reader.open(chunk).events(self.model.variables, self.model.decay)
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


def apply_to_files(
    model_path: Path,
    source: Source,
    job: JobOptions,
    *,
    prefixes: Sequence[str] = (),
    variations: bool = False,
) -> tuple[eff.Model, JobResult | None]:
    """Write the TTree `eff`, row for row with `source`. There is no result after a dry run.

    `prefixes` name the model's daughters in this source. With `variations`, `eff_var` and
    `weight_var` hold the efficiency and the weight under each of the model's variations.
    """
    model = eff.load(model_path)
    reader = Reading.of(model).reader(source, model.variables, "selected", prefixes)
    reader.log_notes()
    config = {
        "normalisation": model.normalisation,
        "variations": variations,
        "decay": list(reader.daughters.values()),
        "inherited": reader.aliases,
        "factors": reader.factors,
    }
    size = _VARIED_VALUES_IN_A_CHUNK // model.n_variations if variations else _CHUNK_SIZE
    return model, run_job(
        _Task(model, reader, variations),
        source,
        job,
        tree=TREE,
        provenance=Provenance("eff apply", config, files=[model_path]),
        chunk_size=min(size, _CHUNK_SIZE),
        expressions=reader.needs(model.variables),
        plan=f"Model: {model_path} ({model.method}, {config['normalisation']})",
    )
