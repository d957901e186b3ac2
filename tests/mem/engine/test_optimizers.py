import gc
import math
import weakref

import numpy as np
import pytest

from hepeff.mem import OPTIMIZERS
from hepeff.mem.engine.optimizers import optimise


@pytest.mark.parametrize("algorithm", OPTIMIZERS)
@pytest.mark.parametrize("broken", [math.nan, -math.inf])
def test_keeps_to_bounds_and_budget_where_the_objective_has_holes(algorithm, broken):
    seen = []

    def objective(x, _gradient):
        seen.append(x.copy())
        return broken if x[0] < 0.4 else -((x - [0.7, 2.0]) ** 2).sum()

    x, value = optimise(algorithm, objective, np.full(2, 0.5), 0.5, tolerance=0, budget=150, seed=1)
    assert len(seen) <= 150
    assert 0 <= np.min(seen) <= np.max(seen) <= 1
    assert value == objective(x, None) > -1.6


def test_the_objective_is_freed():
    def objective(x, _gradient):
        return -x @ x

    optimise("LN_SBPLX", objective, np.ones(2), 2.0, tolerance=0.01, budget=20, seed=0)
    reference = weakref.ref(objective)
    del objective
    gc.collect()
    assert reference() is None
