"""An original sample that is flat in a box need not bring its fluctuations into the fit.

It is replaced by a quasi-random one, which halves the variance when both samples have the same
size. The replacement keeps those low moments of the real sample that stand out from its noise, so
that a slope too gentle to fail the test of flatness is not all mistaken for efficiency.
"""

from itertools import combinations

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import chdtrc

from hepeff._arrays import Floats
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import simes

KEPT_ORDER, KEPT_PAIR_ORDER = 4, 2


def to_cube(values: Floats) -> Floats:
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return (values - low) / (high - low)


def _polynomials(cube: Floats) -> Floats:
    """Orthonormal polynomials from order 1, shape (variables, orders, events)."""
    norms = np.sqrt(2 * np.arange(1, KEPT_ORDER + 1, dtype=np.float32) + 1)[:, None]
    return np.array(
        [legvander(2 * u.astype(np.float32) - 1, KEPT_ORDER).T[1:] * norms for u in cube]
    )


def _moments(cube: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The sums of single polynomials, and of products of two of different variables."""
    variables = np.repeat(np.arange(len(cube)), KEPT_PAIR_ORDER)
    single, pairs = np.zeros((len(cube), KEPT_ORDER)), np.zeros((len(variables),) * 2)
    for start in range(0, len(weights), 65_536):
        terms, w = _polynomials(cube[:, start : start + 65_536]), weights[start : start + 65_536]
        low = terms[:, :KEPT_PAIR_ORDER].reshape(len(variables), -1)
        single += terms @ w
        pairs += (low * w) @ low.T
    return single, pairs * np.less.outer(variables, variables)


def is_flat(values: Floats) -> bool:
    """Whether unweighted events, shape (variables, events), are uniform in their box."""
    size = values.shape[1]
    if size < TUNING.fewest_flat_events or not 0 < len(values) <= 12:
        return False
    cube = to_cube(values)

    def uniform(axes: tuple[int, ...], bins: int) -> float:
        cell = np.zeros(size, np.int64)
        for axis in axes:
            cell = cell * bins + (cube[axis] * (bins - 1e-9)).astype(np.int64)
        counts = np.bincount(cell, minlength=bins ** len(axes))
        return float(chdtrc(len(counts) - 1, len(counts) * counts.var() / counts.mean()))

    p_values = [simes([uniform((axis,), bins) for axis in range(len(cube))]) for bins in (10, 100)]
    if min(p_values) < 1e-4:
        return False
    for count, bins in ((2, 8), (3, 3), (min(len(cube), 7), 2)):
        if groups := list(combinations(range(len(cube)), count))[:40]:
            p_values.append(simes([uniform(axes, bins) for axes in groups]))
    single, pairs = _moments(cube, np.ones(size))
    p_values.append(simes(chdtrc(1, np.r_[single.ravel(), pairs[pairs != 0]] ** 2 / size)))
    return simes(p_values) > TUNING.flat_p_value


def twin_size(selected: float) -> int:
    """How many Sobol points stand for the original sample beside so many selected events."""
    return max(round(TUNING.twin_points * 1e5 * (selected / 1e5) ** 0.8), 8192)


def sobol_points(dimensions: int, size: int, seed: int) -> Floats:
    """Scrambled Sobol points inside the unit cube, shape (dimensions, size)."""
    from scipy.stats import qmc  # Slow to import, and needed only here.

    points = qmc.Sobol(dimensions, rng=seed).random_base2(int(np.ceil(np.log2(size))))
    return points.T[:, :size] + 2.0**-31


def quasi_random_twin(values: Floats, size: int, seed: int) -> tuple[Floats, Floats]:
    """Return Sobol points in the box of `values`, and weights that give them its clear moments."""
    cube = sobol_points(len(values), size, seed)
    shares = np.full(values.shape[1], 1 / values.shape[1])
    low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return low + (high - low) * cube, clear_density(to_cube(values), shares, len(shares), cube)


def clear_density(cube: Floats, shares: Floats, events: float, points: Floats) -> Floats:
    """The density at some points, from those moments of so many events that stand out from noise.

    `cube` and `points` have the shape (variables, rows), and `shares` weights the rows of `cube`.
    """
    single, pairs = _moments(cube, shares)
    for moments in (single, pairs):
        # Nothing is kept below two standard deviations, and nearly all far above.
        moments *= 1 - 4 / np.maximum(moments**2 * events, 4)
    density = np.ones(points.shape[1])
    for start in range(0, len(density), 65_536):
        rows = slice(start, start + 65_536)
        terms = _polynomials(points[:, rows])
        low = terms[:, :KEPT_PAIR_ORDER].reshape(len(pairs), -1)
        density[rows] += np.tensordot(single, terms) + (low * (pairs @ low)).sum(axis=0)
    return np.maximum(density, 0.1)
