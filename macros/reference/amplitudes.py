"""Write data/amplitudes/madgraph.json: MadGraph's |M|² for every subprocess of many processes.

    python macros/reference/amplitudes.py /path/to/mg5_aMC --work DIR

Needs MadGraph5_aMC@NLO and gfortran. Standalone folders in DIR are reused.
"""

import argparse
import hashlib
import json
import subprocess
from pathlib import Path

import numpy as np

from hepeff.kinematics import from_rest_frame
from hepeff.mem.plugins import StandaloneProcess
from hepeff.mem.probing import generic_decays

POINTS = 2
DEFAULTS = {"wt": 1.5, "wh": 0.006382}
TOPS = "(t > w+ b, w+ > e+ ve), (t~ > w- b~, w- > mu- vm~)"
OTHER_PARAMETERS = {
    **{"alpha_s": 0.1, "aewm1": 128.0, "gf": 1.2e-5, "mz": 93.0, "mh": 140.0, "mt": 180.0},
    **{"mb": 6.0, "mta": 3.0, "wz": 3.0, "ww": 1.5, "wh": 0.5, "wt": 2.0},
    **{"ymt": 160.0, "ymb": 3.0, "ymtau": 2.0},
}
PROCESSES = [
    # The built-in hypotheses.
    f"p p > t t~ h, {TOPS}, h > b b~",
    f"p p > t t~ b b~, {TOPS}",
    "p p > t t~, (t > w+ b, w+ > l+ vl), (t~ > w- b~, w- > j j)",
    f"p p > t t~ z, {TOPS}, z > b b~",
    "p p > t t~ w+, (t > b w+, w+ > j j), (t~ > b~ w-, w- > l- vl~), w+ > l+ vl",
    "p p > w+ w-, w+ > l+ vl, w- > l- vl~",
    "p p > w- h, w- > l- vl~, h > b b~",
    "p p > z b b~, z > l+ l-",
    # Colour, and identical quarks and gluons.
    "p p > j j",
    "p p > j j j",
    "g g > g g g g",
    "u u~ > u u~ u u~",
    "p p > t t~ j j",
    "g g > t t~ t t~",
    "g g > b b~ b b~",
    "u d~ > w+ g g g",
    "u u~ > z, z > d d~ g",
    "p p > t t~, t > w+ b g",
    # Electroweak vertices.
    "p p > w+ w- z",
    "u d~ > w+ a a",
    "u d~ > w+ w+ w-",
    "w+ w- > w+ w-",
    "w+ w- > z a h",
    "z z > h h h",
    "h h > h h",
    "u d~ > w+ h h",
    "a a > t t~ h",
    "e+ e- > e+ e- e+ e-",
    "e+ e- > ve ve~ ta+ ta-",
    "e+ e- > ta+ ta- h a",
    "p p > l+ l- a",
    "p p > e+ ve mu- vm~ b b~",
    "u u~ > e+ ve b mu- vm~ b~ b b~",
    # Single top and vector-boson fusion.
    "p p > t b~ j, (t > w+ b, w+ > l+ vl)",
    "u b > t d h",
    "g b > t w-, (t > w+ b, w+ > ta+ vt), w- > d u~",
    "p p > h j j",
    "p p > h j j $$ w+ w- z, h > ta+ ta-",
    "u u > w+ w+ d d QCD=0, w+ > l+ vl",
    # Orders and restrictions.
    "p p > j j QED=2",
    "p p > t t~ b b~ QED=2",
    "u u~ > t t~ b b~ QED==2",
    "u u~ > d d~ z QCD>0",
    "u u~ > b b~ e+ e- WEIGHTED<=8 / h a",
    "u u~ > z > e+ e- g",
    "u u~ > w+ w- > e+ ve e- ve~",
    "u u~ > z | h > b b~ mu+ mu-",
    # Decay chains that are identical, nested or have many bodies.
    "p p > z z j, z > l+ l-",
    "p p > z z, z > l+ l-, z > vl vl~",
    "p p > z h, z > j j, h > e+ e- e+ e-",
    "p p > w+ h, w+ > l+ vl, (h > w+ w-, w+ > l+ vl, w- > j j)",
    "p p > t t~, t > b l+ vl, t~ > b~ j j",
    "b b~ > h h, (h > z z, z > mu+ mu-)",
    # Polarised top quarks that decay, and 14 legs.
    "g g > t{L} t~{R}, t > w+ b, t~ > w- b~",
    "u u~ > t{R} t~{R} g, (t > w+ b, w+ > e+ ve), t~ > w- b~",
    f"u u~ > t t~ t t~, {TOPS}, (t > w+ b, w+ > u d~), (t~ > w- b~, w- > s c~)",
]
CASES = [(string, DEFAULTS) for string in PROCESSES] + [
    ("b b~ > t t~ z QED=3", OTHER_PARAMETERS),
    ("ta+ ta- > w+ w- h", OTHER_PARAMETERS),
    ("u b > t d h QCD=0", DEFAULTS | {"ymt": -173.0, "ymb": -4.7}),
]


def standalone(madgraph: Path, string: str, work: Path) -> Path:
    folder = work / hashlib.sha256(string.encode()).hexdigest()[:12]
    if not folder.exists():
        (work / "script").write_text(f"generate {string}\noutput standalone {folder} -f -nojpeg\n")
        subprocess.run([madgraph, "script"], cwd=work, check=True, capture_output=True)
    return folder


def random_point(process: StandaloneProcess, rng: np.random.Generator) -> np.ndarray:
    """Flat in phase space, so far off every resonance, and boosted along the beams."""
    masses = [leg.mass for leg in process.legs]
    energy = sum(masses) + sum(process.beam_masses) + rng.uniform(200, 900)
    final = generic_decays(energy, masses, 1, int(rng.integers(2**31)))[0]
    m1, m2 = process.beam_masses
    e1 = (energy**2 + m1**2 - m2**2) / (2 * energy)
    p = np.sqrt(e1**2 - m1**2)
    point = np.array([[e1, 0, 0, p], [energy - e1, 0, 0, -p], *final])
    rapidity = rng.uniform(-1, 1)
    return from_rest_frame(point, np.array([np.cosh(rapidity), 0, 0, np.sinh(rapidity)]))


def command_line(description: str) -> tuple[Path, Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("madgraph", type=Path, help="the mg5_aMC executable")
    parser.add_argument("--work", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    return arguments.madgraph.resolve(), arguments.work.resolve()


def reference(madgraph: Path, work: Path, string: str, parameters: dict) -> str:
    """One record of the file, as a line of JSON."""
    print(string, flush=True)
    process = StandaloneProcess(standalone(madgraph, string, work), string, **parameters)
    rng = np.random.default_rng(list(string.encode()))
    momenta = np.array([random_point(process, rng) for _ in range(POINTS)])
    values = process.evaluator()(momenta.transpose(1, 2, 0))
    channels = [
        {"flavours": channel.flavours, "m2": m2.tolist()}
        for channel, m2 in zip(process.channels, values, strict=True)
    ]
    record = {"process": string, "parameters": parameters, "momenta": momenta.tolist()}
    return json.dumps(record | {"channels": channels}, separators=(",", ":"))


def main() -> None:
    madgraph, work = command_line(__doc__)
    records = [reference(madgraph, work, *case) for case in CASES]
    output = Path(__file__).parents[2] / "data/amplitudes/madgraph.json"
    output.write_text("[\n" + ",\n".join(records) + "\n]\n")


if __name__ == "__main__":
    main()
