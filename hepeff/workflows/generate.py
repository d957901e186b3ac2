"""The simulated samples as ROOT files."""

from pathlib import Path

import awkward as ak
import numpy as np

from hepeff.jobs import progress_bar
from hepeff.ntuple import Provenance, check_outputs, write_root
from hepeff.samples import Samples, generate

__all__ = ["generate_files"]


def generate_files(
    case: str, size: int, folder: Path, *, seed: int = 0, force: bool = False, quiet: bool = False
) -> Samples:
    """Write original.root and selected.root, with momenta named as in LHCb's DecayTreeTuple."""
    paths = folder / "original.root", folder / "selected.root"
    check_outputs(paths, [], force=force)
    with progress_bar(2 * size, f"generate {case}", unit="event", quiet=quiet) as bar:
        samples = generate(case, size, seed, bar.update)
    config = {"case": case, "events": size, "seed": seed, "generated": samples.generated}
    for path, events in zip(paths, (samples.original, samples.selected), strict=True):
        branches = _branches(events, samples.daughters)
        write_root(path, Provenance("generate", config), trees={"events": branches})
    return samples


def _branches(events: ak.Array, daughters: tuple[str, ...]) -> dict[str, np.ndarray]:
    branches = {name: np.asarray(events[name]) for name in events.fields if name not in daughters}
    for name in daughters:
        for suffix, coordinate in {"PE": "t", "PX": "x", "PY": "y", "PZ": "z"}.items():
            branches[f"{name}_{suffix}"] = np.asarray(events[name][coordinate])
    return branches
