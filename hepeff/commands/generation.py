"""`hepeff generate`."""

import awkward as ak
import numpy as np

from hepeff import samples
from hepeff.commands.options import Generate
from hepeff.commands.results import conclude
from hepeff.jobs import progress_bar
from hepeff.ntuple import OutputFolder, Provenance, write_root

_FILES = ("original.root", "selected.root")


def generate(options: Generate) -> samples.Samples:
    folder = OutputFolder(options.output, _FILES, force=options.force)
    with progress_bar(2 * options.events, f"generate {options.case}", quiet=options.quiet) as bar:
        made = samples.generate(options.case, options.events, options.seed, bar.update)
    provenance = Provenance("generate", options.config() | {"generated": made.generated})
    with folder.writing() as place:
        for name, events in zip(_FILES, (made.original, made.selected), strict=True):
            write_root(
                place / name, provenance, trees={"events": _branches(events, made.daughters)}
            )
    paths = " and ".join(str(options.output / name) for name in _FILES)
    conclude(
        f"Wrote {options.events} events each to {paths}",
        f"For `hepeff eff fit`: --vars {','.join(made.variables)} "
        f"--decay {','.join(made.daughters)} --generated {made.generated}",
    )
    return made


def _branches(events: ak.Array, daughters: tuple[str, ...]) -> dict[str, np.ndarray]:
    """With momenta named as in LHCb's DecayTreeTuple."""
    branches = {name: np.asarray(events[name]) for name in events.fields if name not in daughters}
    for name in daughters:
        for suffix, coordinate in {"PE": "t", "PX": "x", "PY": "y", "PZ": "z"}.items():
            branches[f"{name}_{suffix}"] = np.asarray(events[name][coordinate])
    return branches
