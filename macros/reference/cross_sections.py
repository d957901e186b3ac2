"""Write data/amplitudes/cross_sections.json: MadEvent's cross sections with the default `Cuts`.

    python macros/reference/cross_sections.py /path/to/mg5_aMC --work DIR

Needs MadGraph5_aMC@NLO and gfortran. Finished runs in DIR are reused.
"""

import hashlib
import json
import re
import subprocess
from pathlib import Path

from amplitudes import TOPS, command_line

# The process, our scale, the least mass of two leptons, and the number of events.
CASES = [
    (f"p p > t t~, {TOPS}", "half_ht", 0, 10000),
    ("p p > e+ e- j", "partonic_energy", 20, 10000),
    ("p p > e+ ve mu- vm~", 91.188, 0, 10000),
    ("p p > j j a", "ht", 0, 5000),
    (f"p p > t t~ b b~, {TOPS}", 91.188, 0, 2000),
]
CHOICES = {"ht": 2, "half_ht": 3, "partonic_energy": 4}
SETTINGS = {
    **{"wt": 1.5, "wh": 0.006382, "use_syst": False, "cut_decays": True, "iseed": 1},
    **{"ptj": 20, "ptb": 20, "ptl": 10, "pta": 20, "drll": 0},
    **{f"eta{kind}": 2.5 for kind in "jbla"},
    **{f"dr{pair}": 0.4 for pair in ("jj", "bb", "bj", "jl", "bl", "aj")},
    "ptgmin": 0,
}


def run(madgraph: Path, work: Path, string: str, settings: dict[str, object]) -> list[float]:
    commands = "".join(f"set {name} {value}\n" for name, value in settings.items())
    folder = work / hashlib.sha256((string + commands).encode()).hexdigest()[:12]
    results = folder / "SubProcesses/results.dat"
    if not results.exists():
        script = f"generate {string}\noutput {folder} -f -nojpeg\nlaunch\ndone\n{commands}done\n"
        (work / "script").write_text(script)
        subprocess.run([madgraph, "script"], cwd=work, check=True, capture_output=True)
    return [float(word) for word in re.split(r"\s+", results.read_text().strip())[:2]]


def main() -> None:
    madgraph, work = command_line(__doc__)
    records = []
    for string, scale, lepton_mass, events in CASES:
        settings = SETTINGS | {"nevents": events, "mmll": lepton_mass}
        if scale in CHOICES:
            settings["dynamical_scale_choice"] = CHOICES[scale]
        else:  # The run card's own fixed scales are 91.188 GeV.
            settings |= {"fixed_ren_scale": True, "fixed_fac_scale": True}
        pb, error = run(madgraph, work, string, settings)
        record = {"process": string, "scale": scale, "lepton_mass_min": lepton_mass}
        records.append(record | {"pb": pb, "error": error})
        print(records[-1], flush=True)
    output = Path(__file__).parents[2] / "data/amplitudes/cross_sections.json"
    output.write_text(json.dumps(records, indent=1) + "\n")


if __name__ == "__main__":
    main()
