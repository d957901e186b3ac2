from functools import cache

import numpy as np
import pytest

from hepeff import eff
from hepeff.samples import generate

AWKWARD_NAME = 'y */ "<$?\\ ??/ é'


@cache
def _fitted(case):
    """A small model, and events for it: some from its training, some new, some bad."""
    method, _, kind = case.partition("-")
    rng = np.random.default_rng(1)
    if kind == "decay":
        made = generate("d0_tight", 2000)
        options = {"decay": made.daughters, "identical": [("pi1", "pi2")]}
        model = eff.fit(made.original, made.selected, variables=["m12"], method=method, **options)
        return model, generate("d0_tight", 2300).original[1800:]
    x, y = rng.uniform(-1, 1, (2, 6300))
    passed = rng.random(6300) < (0.5 + 0.3 * x * y + 0.1 * x) * ((x < 0.8) | (kind != "veto"))
    training = {"x": x[:6000], AWKWARD_NAME: y[:6000]}
    if kind == "relative":
        samples = {"selected": {name: v[3000:][passed[3000:6000]] for name, v in training.items()}}
        training = {name: values[:3000] for name, values in training.items()}
    else:
        samples = {"passed": passed[:6000]}
    model = eff.fit(training, **samples, variables=list(training), method=method)
    x[-5:] = 3.0, -999.0, np.nan, np.inf, -1.5
    return model, {"x": x[5700:], AWKWARD_NAME: y[5700:]}


@pytest.fixture
def fitted():
    return _fitted
