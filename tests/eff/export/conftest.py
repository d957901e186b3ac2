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
    if kind.startswith("declared"):
        return _declared(method, rng, relative=kind.endswith("relative"))
    x, y = rng.uniform(-1, 1, (2, 6300))
    passed = rng.random(6300) < (0.5 + 0.3 * x * y + 0.1 * x) * ((x < 0.8) | (kind != "veto"))
    if kind == "band":
        passed &= np.abs(y - 0.6 * x * x) > 0.1
    training = {"x": x[:6000], AWKWARD_NAME: y[:6000]}
    if kind == "relative":
        samples = {"selected": {name: v[3000:][passed[3000:6000]] for name, v in training.items()}}
        training = {name: values[:3000] for name, values in training.items()}
    else:
        samples = {"passed": passed[:6000]}
    model = eff.fit(training, **samples, variables=list(training), method=method)
    assert model.holes_found["bands"] == (kind == "band")
    x[-5:] = 3.0, -999.0, np.nan, np.inf, -1.5
    return model, {"x": x[5700:], AWKWARD_NAME: y[5700:]}


def _declared(method, rng, relative):
    """With categories, a veto and a symmetry."""
    x, y = rng.uniform(-1, 1, (2, 6300))
    events = {
        "x": x,
        "y": y,
        "gain": rng.choice([0.1, 0.3], 6300),
        "year": rng.choice([16.0, 18], 6300),
    }
    passed = rng.random(6300) < (0.5 + 0.3 * x * y + 0.2 * events["gain"]) * (np.hypot(x, y) > 0.3)
    training = {name: values[:6000] for name, values in events.items()}
    samples = {"passed": passed[:6000]}
    if relative:
        samples = {"selected": {name: v[3000:][passed[3000:6000]] for name, v in training.items()}}
        training = {name: values[:3000] for name, values in training.items()}
    model = eff.fit(
        training,
        **samples,
        variables=["x", "y", "gain"],
        by=["year"],
        vetoes=["sqrt(x^2 + y*y) / 3 <= 0.1 && acos(x) != 7"],
        symmetries=["x <-> y"],
        method=method,
    )
    x[-2:], events["year"][-3], events["gain"][-4] = (3.0, np.nan), 17, 0.2
    return model, {name: values[5700:] for name, values in events.items()}


@pytest.fixture
def fitted():
    return _fitted
