"""The integrals ∫ ε fᵢ that normalise a fit whose density is a sum of basis functions."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.eff.analysis.box import Box, Limits, check_one_of
from hepeff.eff.analysis.estimate import Estimate
from hepeff.eff.analysis.events import Judge, joined_counts
from hepeff.eff.analysis.means import Means, weighted_means
from hepeff.eff.model import Model
from hepeff.errors import InputError

Basis = Callable[[Any], Mapping[str, ArrayLike]]
# A box is integrated with so many independently scrambled Sobol sequences of 2¹⁴ points. Their
# scatter is the numerical error, which for smooth functions of four variables is about 1e-4.
SEQUENCES, LOG2_POINTS = 8, 14


def integrals(
    model: Model,
    basis: Basis,
    events: Any = None,
    weight: ArrayLike | None = None,
    *,
    ranges: Limits | None = None,
    seed: int = 0,
) -> Estimate:
    """Iᵢ = ∫ ε fᵢ for each basis function, with their covariance.

    For a density Σ aᵢ fᵢ(x), the likelihood of a selected event is Σ aᵢ fᵢ(x) / Σ aᵢ Iᵢ times ε(x),
    which does not depend on the aᵢ. So the fit needs only these integrals of the efficiency.

    Parameters
    ----------
    basis
        Takes events, and returns the real values of the functions by name.
    events, weight
        Events before any selection, distributed as the measure of the integral, such as phase
        space. The result is the mean Σ w ε fᵢ / Σ w.
    ranges
        Instead of events: for each variable of the model, its (low, high) or one value. The result
        is the integral over that box, and the `statistical` error is the numerical one.
    """
    check_one_of(events, ranges, weight)
    if ranges is None:
        return _means(model, basis, events, weight).estimate()

    from scipy.stats import qmc  # Slow to import.

    box, parts = Box.of(model, ranges), []
    for rng in np.random.default_rng(seed).spawn(SEQUENCES):
        cube = qmc.Sobol(len(box.free), rng=rng).random_base2(LOG2_POINTS).T
        parts.append(_means(model, basis, box.events(cube), None))

    def integrated(field: str) -> Floats:
        return box.volume * np.array([getattr(part, field) for part in parts])

    return Estimate(
        parts[0].names,
        integrated("values").mean(axis=0),
        np.atleast_2d(np.cov(integrated("values"), rowvar=False)) / SEQUENCES,
        integrated("shifts").mean(axis=0),
        integrated("unmeasured").mean(axis=0),
        joined_counts([part.counts for part in parts]),
    )


def _means(model: Model, basis: Basis, events: Any, weight: ArrayLike | None) -> Means:
    judge = Judge(model, events)
    weights, given = judge.weights(weight), basis(events)
    if not isinstance(given, Mapping) or not given or any(map(np.iscomplexobj, given.values())):
        msg = (
            "the basis must return one or more real functions by name, such as {'f1': values}; "
            "give the real and the imaginary part of a complex one as two"
        )
        raise InputError(msg)
    functions = {name: judge.column(f, f"the function {name!r}") for name, f in given.items()}
    return weighted_means(judge, weights, functions, regional=False)
