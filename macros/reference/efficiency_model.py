"""Write a small model in the current format with its values, which every later release must give.

python macros/reference/efficiency_model.py data/efficiency
"""

import json
import sys
from pathlib import Path

import numpy as np

from hepeff import eff

rng = np.random.default_rng(0)
x, y = rng.uniform(-1, 1, (2, 1500))
passed = rng.random(1500) < (0.5 + 0.4 * x * y) * (x < 0.8)
model = eff.fit({"x": x, "y": y}, passed=passed, variables=["x", "y"])

# Events of the training, new ones, one in the veto and one outside.
events = {"x": [*x[:4], -0.5, 0.1, 0.9, 2.0], "y": [*y[:4], 0.7, -0.3, 0.0, 0.0]}
values = {name: getattr(model(events), name).tolist() for name in ("eff", "eff_err", "status")}
stem = Path(sys.argv[1]) / f"model_v{model.version}"
model.save(f"{stem}.json")
Path(f"{stem}_values.json").write_text(json.dumps(events | values, indent=1) + "\n")
