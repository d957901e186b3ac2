"""NLopt behind one guard, so that no algorithm can hang, raise or lose its best point."""

import contextlib
import math
import weakref
from collections.abc import Callable

import nlopt
import numpy as np

from hepeff._arrays import Floats

# What an algorithm sees where the objective has no value; a slope leads back to the start.
_FLOOR = -1000.0


def optimise(
    algorithm: str,
    objective: Callable[[Floats, Floats], float],
    start: Floats,
    reach: float,
    *,
    tolerance: float,
    budget: int,
    seed: int,
) -> tuple[Floats, float]:
    """The best point within `reach` of `start` in each variable, and its value or -inf.

    `objective(x, gradient)` fills the gradient if that is not empty. It stops at a change of
    `tolerance` in the value or a tenth of that in the variables, or after `budget` evaluations.
    """
    low, high = start - reach, start + reach
    best_x, best_value, evaluations = start, -math.inf, 0
    if not len(start):
        return start, objective(start, start)
    optimizer = nlopt.opt(getattr(nlopt, algorithm), len(start))
    # NLopt holds `guarded` where the garbage collector cannot see it, so a cycle would leak.
    running = weakref.proxy(optimizer)

    def guarded(x: Floats, gradient: Floats) -> float:
        nonlocal best_x, best_value, evaluations
        evaluations += 1
        if evaluations > budget or not np.isfinite(x).all():
            running.force_stop()
            return _FLOOR
        inside = np.minimum(np.maximum(x, low), high)  # LN_NEWUOA ignores its bounds.
        value = objective(inside, gradient)
        if best_value < value < math.inf:
            best_x, best_value = inside, value
        if not (_FLOOR < value < math.inf and np.isfinite(gradient).all()):
            gradient[:] = -2 * (x[: len(gradient)] - start[: len(gradient)])
            return _FLOOR - float(((x - start) ** 2).sum())
        return value - 10 * float(np.abs(x - inside).sum())

    nlopt.srand(seed)
    optimizer.set_max_objective(guarded)
    optimizer.set_lower_bounds(low)
    optimizer.set_upper_bounds(high)
    optimizer.set_ftol_abs(tolerance)
    optimizer.set_xtol_abs(tolerance / 10)
    optimizer.set_maxeval(budget)
    # Each of these only ends the search early; the best point so far stands.
    with contextlib.suppress(nlopt.RoundoffLimited, nlopt.ForcedStop, nlopt.runtime_error):
        optimizer.optimize(start)
    return best_x, best_value
