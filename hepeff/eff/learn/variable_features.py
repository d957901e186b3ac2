"""Features of the caller's variables, chosen from how each is distributed.

An efficiency often changes fastest at the edge of a range, is periodic in an angle, or is simple
in the square of a mass. All such forms are offered, and the evidence keeps those that matter.
"""

from itertools import product

import numpy as np
from scipy.special import ndtr

from hepeff._arrays import Floats
from hepeff.eff.recipe import Recipe

FEW_VALUES = 12


def distinct_variables(recipe: Recipe, variables: list[int]) -> list[int]:
    """Leave out constants, and variables that are an earlier one again up to its unit."""
    kept: list[int] = []
    for register in variables:
        values = recipe.values[register]
        if np.ptp(values) <= 1e-6 * np.abs(values).max():
            continue
        if all(abs(np.corrcoef(values, recipe.values[k])[0, 1]) < 1 - 1e-10 for k in kept):
            kept.append(register)
    return kept


def to_unit_range(recipe: Recipe, register: int) -> int:
    """Map the range of the examples linearly to [−1, 1], and clip what lies beyond."""
    low, high = recipe.values[register].min(), recipe.values[register].max()
    return recipe.add("interpolate", register, constants=(low, high, -1.0, 1.0))


def gaussianised(recipe: Recipe, register: int) -> int:
    """Map a variable through its quantiles to a standard normal one."""
    normal = np.linspace(-3.5, 3.5, 57)
    levels = ndtr(normal)
    knots, first = np.unique(np.quantile(recipe.values[register], levels), return_index=True)
    return recipe.add("interpolate", register, constants=(*knots, *normal[first]))


def shapes_of(recipe: Recipe, register: int) -> list[int]:
    """The family of features of one variable, first the one that rises with it."""
    values = recipe.values[register]
    low, high = float(values.min()), float(values.max())
    if len(levels := np.unique(values)) <= FEW_VALUES:
        steps = [
            recipe.add("above", register, constants=[c]) for c in (levels[1:] + levels[:-1]) / 2
        ]
        return [to_unit_range(recipe, register), *steps] if len(steps) > 1 else steps

    clipped = recipe.add("clip", register, constants=(low, high))
    compact = _without_long_tails(recipe, clipped)
    u = to_unit_range(recipe, compact)
    filled = filled_ends(recipe.values[u])
    if not filled and 0.05 * high < low and compact == clipped:
        # It fades out at both ends, as an invariant mass does. Energies are linear in its square.
        return [recipe.add("product", clipped, clipped)]
    features = [u, recipe.add("product", u, u)]
    features += [recipe.add("log", recipe.affine(u, -sign, 1.02)) for sign in filled]
    if len(filled) == 2:
        features.append(recipe.add("log", recipe.add("polynomial", u, constants=(1.02, 0, -1))))
    count, turn = half_turns(values)
    for harmonic in (1, 2) if count else ():
        angle = recipe.affine(clipped, harmonic * 2 * np.pi / turn)
        features += [recipe.add("cos", angle), recipe.add("sin", angle)]
    return features


def filled_ends(u: Floats) -> list[int]:
    """Those of the ends 1 and −1 of a range at which the events do not fade out."""
    return [end for end in (1, -1) if np.mean(end * u > 0.96) > 0.015]


def half_turns(values: Floats) -> tuple[int, float]:
    """1 if the values span π or 180, 2 if they span twice that, else 0; and the full turn."""
    for turn, count in product((2 * np.pi, 360.0), (1, 2)):
        if abs(2 * np.ptp(values) / turn - count) < 0.02:
            return count, turn
    return 0, np.inf


def is_cosine(values: Floats) -> bool:
    """Whether the values fill the range from −1 to 1."""
    spans = abs(values.min() + 1) < 0.02 and abs(values.max() - 1) < 0.02
    return bool(spans and len(np.unique(values)) > FEW_VALUES)


def _without_long_tails(recipe: Recipe, register: int) -> int:
    """The variable itself, or its asinh if most of its range is nearly empty, as for a pT."""
    values = recipe.values[register]
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    if np.ptp(values) < 3.5 * (high - low) or low == high:
        return register
    # A spectrum that falls from a threshold bends there; two tails bend at the peak.
    start = values.min() if median - values.min() < 1.5 * (high - low) else median
    scale = median - start if start < median else (high - low) / 2
    z = recipe.affine(register, 1 / scale, -start / scale)
    root = recipe.add("sqrt", recipe.add("polynomial", z, constants=(1, 0, 1)))
    return recipe.add("log", recipe.sum([z, root]))


def standardised(recipe: Recipe, register: int) -> int:
    values = recipe.values[register]
    # A rare category must not turn into an enormous outlier.
    spread = max(values.std(), np.ptp(values) / 20)
    return recipe.affine(register, 1 / spread, -values.mean() / spread)
