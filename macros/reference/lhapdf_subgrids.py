"""Write data/pdf/toy, a small set with subgrids and two members, and LHAPDF's values for it.

    python macros/reference/lhapdf_subgrids.py

Needs LHAPDF's Python module.
"""

import json
import math
import random
from pathlib import Path

import lhapdf

FOLDER = Path(__file__).parents[2] / "data/pdf"
X = [1e-4, 1e-3, 0.02, 0.1, 0.3, 0.7, 1.0]
SUBGRIDS = [[1.0, 1.5, 2.5, 4.5], [4.5, 8.0], [8.0, 30.0, 200.0, 1000.0]]
FLAVOURS = [-1, 2, 21]
INFO = """\
SetDesc: "Made-up values that jump between subgrids and turn negative"
Format: lhagrid1
NumMembers: 2
Flavors: [-1, 2, 21]
XMin: 1e-4
XMax: 1
QMin: 1
QMax: 1000
ForcePositive: 0
AlphaS_Type: ipol
AlphaS_OrderQCD: 1
AlphaS_Qs: [1.0, 2.0, 3.0, 4.5, 4.5, 20.0, 100.0, 1000.0]
AlphaS_Vals: [0.5, 0.3, 0.25, 0.22, 0.221, 0.15, 0.117, 0.088]
"""

rng = random.Random(1)
(FOLDER / "toy").mkdir(parents=True, exist_ok=True)
(FOLDER / "toy/toy.info").write_text(INFO)
for member, header in enumerate(["PdfType: central", "PdfType: replica\nForcePositive: 1"]):
    lines = [header, "Format: lhagrid1", "---"]
    for scales in SUBGRIDS:
        lines += [" ".join(map(str, axis)) for axis in (X, scales, FLAVOURS)]
        for _ in range(len(X) * len(scales)):
            lines.append(" ".join(f"{rng.uniform(-0.5, 2):.3f}" for _ in FLAVOURS))
        lines.append("---")
    (FOLDER / f"toy/toy_{member:04d}.dat").write_text("\n".join(lines) + "\n")

lhapdf.setPaths([str(FOLDER), *lhapdf.paths()])
members = lhapdf.mkPDFs("toy")
x = [*X, *(math.exp(rng.uniform(math.log(1e-4), 0)) for _ in range(40))]
q = [1.0, 4.5, 8.0, 1000.0, *(math.exp(rng.uniform(0, 2.5) ** 2) for _ in x[4:])]
alpha_q = [0.5, 2000.0, *q]
# Beyond each edge of the grid, and beyond its two corners at small x.
beyond = [(x, q) for x in (3e-6, 7e-5, 0.05, 0.5) for q in (0.3, 0.9, 20.0, 1100.0, 5000.0)]
answers = {
    "beyond": beyond,
    "xf_beyond": [
        {pdg: [member.xfxQ(pdg, *point) for point in beyond] for pdg in FLAVOURS}
        for member in members
    ],
    "x": x,
    "q": q,
    "xf": [
        {pdg: [member.xfxQ(pdg, *point) for point in zip(x, q, strict=True)] for pdg in FLAVOURS}
        for member in members
    ],
    "alpha_s_q": alpha_q,
    "alpha_s": [members[0].alphasQ(scale) for scale in alpha_q],
}
(FOLDER / "toy.json").write_text(json.dumps(answers) + "\n")
