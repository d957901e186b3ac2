"""Compare UFO models with MadGraph's standalone code, and time both on the same points.

    python macros/reference/models.py /path/to/mg5_aMC --work DIR ['PROCESS @ FOLDER[-CARD]' ...]

Without processes it takes those of data/models/toy, and writes data/amplitudes/toy.json. Needs
MadGraph5_aMC@NLO and gfortran. Unlike hepeff, MadGraph runs the model's code.
"""

import argparse
import hashlib
import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from amplitudes import POINTS, random_point

from hepeff.mem import Process, StandaloneProcess
from hepeff.mem.models.built_in import split_restriction

DATA = Path(__file__).parents[2] / "data"
TOY_PROCESSES = [
    "u u~ > chi chi zp",  # a negative Majorana mass, inside and outside
    "u u > sq sq",  # clashing arrows
    "u u~ > go go g QED=2",  # an octet Majorana fermion, with complex couplings
    "g g > t t~ s0 NP=2",  # sigma, epsilon with gamma matrices, gamma5, the colour tensor d
    "u u~ > t t~ g NP<=1 NP^2==1",  # four fermions, and interference alone
    "e+ e- > e+ e- NP=1 QED=2",  # four identical fermions, and spin 2 inside
    "e+ e- > y zp",  # spin 2 outside
    "u u~ > zp s0 s0 NP=1 QED=3",  # five legs, epsilon, a squared momentum
    "u u~ > sq sq~ QED=2, (sq > u chi), (sq~ > u~ go)",
    "u{L} u~ > t{R} t~ zp{0} g{+}",  # polarised beams and products
    "e+ e- > zp{0} zp{T}, zp > u u~",
    "e+ e- > zp{T} s0, zp > chi chi",  # a current that is not conserved
]
# What MadGraph needs besides the declarations. It is taken from its own model.
LIBRARY = ("__init__.py", "object_library.py", "function_library.py", "write_param_card.py")


def standalone(madgraph: Path, string: str, model: Path, restriction: str, work: Path) -> Path:
    folder = work / hashlib.sha256(f"{string} {model.name} {restriction}".encode()).hexdigest()[:12]
    if not (copy := work / model.name).exists():  # MadGraph rewrites a Python 2 model.
        shutil.copytree(model, copy)
        for name in (name for name in LIBRARY if not (copy / name).exists()):
            shutil.copy(madgraph.parents[1] / "models/sm" / name, copy)
    if not folder.exists():
        suffix = "" if restriction == "default" else f"-{restriction}"
        commands = ["set auto_convert_model T --no_save", f"import model {copy}{suffix}"]
        commands += [f"generate {string}", f"output standalone {folder} -f -nojpeg"]
        (work / "script").write_text("\n".join(commands) + "\n")
        subprocess.run([madgraph, "script"], cwd=work, check=True, capture_output=True)
    return folder


def microseconds(process: Process, channel: int, points: np.ndarray) -> float:
    evaluate, momenta = process.evaluator([channel]), points.transpose(1, 2, 0).copy()
    times = []
    for _ in range(5):
        start = time.process_time()
        evaluate(momenta)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / len(points)


def compare(madgraph: Path, text: str, work: Path, **parameters: float) -> dict:
    """Both take MadGraph's card, so that its rounding makes no difference."""
    string, source = (part.strip() for part in text.split("@"))
    model, restriction = split_restriction(source)
    folder = standalone(madgraph, string, Path(model), restriction, work)
    theirs = StandaloneProcess(folder, string, **parameters)
    card = folder / "Cards/param_card.dat"
    ours = Process(string, model=model, restriction=restriction, card=card, **parameters)
    rng = np.random.default_rng(list(string.encode()))
    points = np.tile([random_point(ours, rng) for _ in range(16)], (33, 1, 1))
    worst, channels = 0.0, []
    values = theirs.evaluator()(points.transpose(1, 2, 0))
    for channel, m2 in zip(theirs.channels, values, strict=True):
        # We drop a subprocess whose couplings are zero, and MadGraph keeps it.
        for flavours in channel.flavours if m2.any() else ():
            worst = max(worst, np.abs(ours.matrix_element(points, *flavours) / m2 - 1).max())
        channels.append({"flavours": channel.flavours, "m2": m2[:POINTS].tolist()})
    counts = [sum(len(each.flavours) for each in p.channels) for p in (ours, theirs)]
    ours_of = {pair: i for i, channel in enumerate(ours.channels) for pair in channel.flavours}
    times = [
        (microseconds(theirs, i, points), microseconds(ours, ours_of[channel.flavours[0]], points))
        for i, channel in enumerate(theirs.channels)
        if channel.flavours[0] in ours_of
    ]
    speeds = [f"{slow:.3g} against {fast:.3g} µs ({slow / fast:.1f} times)" for slow, fast in times]
    print(
        f"{string} @ {Path(source).name}: {counts[0]} of {counts[1]} subprocesses, largest "
        f"difference {worst:.0e}; {', '.join(speeds)}",
        flush=True,
    )
    return {"process": string, "momenta": points[:POINTS].tolist(), "channels": channels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("madgraph", type=Path, help="MG5_aMC/bin/mg5_aMC")
    parser.add_argument("processes", nargs="*")
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_intermixed_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    texts = arguments.processes or [f"{each} @ {DATA / 'models/toy'}" for each in TOY_PROCESSES]
    madgraph, work = arguments.madgraph.resolve(), arguments.work.resolve()
    records = [json.dumps(compare(madgraph, each, work), separators=(",", ":")) for each in texts]
    if not arguments.processes:
        (DATA / "amplitudes/toy.json").write_text("[\n" + ",\n".join(records) + "\n]\n")


if __name__ == "__main__":
    main()
