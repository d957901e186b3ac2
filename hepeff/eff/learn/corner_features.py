"""Features for the corners of a Dalitz plot, where one daughter is nearly at rest.

A daughter's energy in the parent's frame is linear in the squared mass of the other two. So its
momentum, which decides whether it passes the cuts, grows as the root of the distance from the
largest such mass. The efficiency falls there more steeply than any smooth function of the masses.
"""

import numpy as np

from hepeff.eff.learn.variable_features import FEW_VALUES
from hepeff.eff.recipe import Recipe

# Two variables fill a slanted region if their sum spans less than this share of their two ranges.
# For a Dalitz plot it is about a half, and two thirds for one that is folded.
_SLANTED = 0.8
# Keeps the logarithm finite, at a momentum of a twentieth of the largest.
_SOFTEST = 0.05


def corner_features(recipe: Recipe, variables: list[int]) -> list[int]:
    """The three momenta and their logarithms, if the variables could be those of a Dalitz plot.

    That takes two continuous variables, positive and with a sharp upper end, in a slanted region.
    Whether these are masses or their squares is not known, so the third momentum is offered for
    either.
    """
    pair = [r for r in variables if len(np.unique(recipe.values[r][:1000])) > FEW_VALUES]
    if len(pair) != 2:
        return []
    a, b = (recipe.values[register] for register in pair)
    bounded = all(x.min() > 0 and x.max() - np.quantile(x, 0.99) < 0.15 * np.ptp(x) for x in (a, b))
    if not bounded or np.ptp(a + b) > _SLANTED * (np.ptp(a) + np.ptp(b)):
        return []
    squares = [recipe.add("product", register, register) for register in pair]
    features = []
    for register in (*pair, recipe.sum(pair, (-1, -1)), recipe.sum(squares, (-1, -1))):
        high, span = recipe.values[register].max(), np.ptp(recipe.values[register])
        momentum = recipe.add("sqrt", recipe.affine(register, -1 / span, high / span))
        features += [momentum, recipe.add("log", recipe.affine(momentum, 1.0, _SOFTEST))]
    return features
