"""Features of a decay for cuts on the softest and the hardest daughter in the laboratory.

If the parent flies fast along the direction n, daughter i takes the share

    z_i = (E_i + p_i · n) / M

of its momentum, where E_i and p_i are in the parent's rest frame. Most selections ask that every
daughter be hard enough, and that one be harder still. The efficiency is then a mean over n of some
function of min z and max z, so the low moments of these two describe most of it. The mean is taken
with Lebedev's quadrature on the sphere, in axes that the decay itself defines.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement, islice

import numpy as np
from scipy.integrate import lebedev_rule

from hepeff.eff.learn.decay_features import Classes, RestFrame
from hepeff.eff.learn.tuning import TUNING


def boost_features(frame: RestFrame, identical: Classes) -> list[int]:
    """ln of the means of a = min z, b = max z and ab, and of their ratios to simpler moments."""
    recipe, points = frame.recipe, _coordinates(frame, identical)
    directions, weights = lebedev_rule(TUNING.lebedev_order)
    samples = []
    for direction in directions.T:
        used = np.flatnonzero(direction)
        shares = [
            recipe.sum([frame.energy[i], *(points[i][k] for k in used)], [1, *direction[used]])
            for i in frame.daughters
        ]
        a, b = (reduce(lambda x, y: recipe.add(op, x, y), shares) for op in ("min", "max"))
        firsts = a, b, recipe.add("product", a, b)
        samples.append([*firsts, *(recipe.add("product", x, x) for x in firsts)])
    means = (recipe.sum(values, weights / weights.sum()) for values in zip(*samples, strict=True))
    a, b, ab, *squares = (recipe.add("log", mean) for mean in means)
    spreads = [recipe.sum(pair, (1, -2)) for pair in zip(squares, (a, b, ab), strict=True)]
    return [a, b, ab, recipe.sum([ab, a, b], (1, -1, -1)), *spreads]


def _coordinates(frame: RestFrame, identical: Classes) -> list[list[int]]:
    """The components of each daughter's momentum, by Gram-Schmidt on the scalar products."""
    recipe, daughters = frame.recipe, frame.daughters
    pairs = list(combinations_with_replacement(daughters, 2))
    dots = {pair: frame.spatial_dot(*pair) for pair in pairs}
    components = []

    def weighted_sum(values: dict[int, int], group: tuple[int, ...], power: int) -> int:
        terms = [values[i] for i in group]
        for _ in range(power):
            terms = [
                recipe.add("product", x, frame.energy[i]) for x, i in zip(terms, group, strict=True)
            ]
        return recipe.sum(terms)

    for group, power in islice(_axes(identical), 3):
        along = {
            i: weighted_sum({j: dots[min(i, j), max(i, j)] for j in group}, group, power)
            for i in daughters
        }
        # The small constant keeps rounding from passing for a direction where the axis vanishes.
        length = recipe.add("sqrt", recipe.affine(weighted_sum(along, group, power), 1.0, 1e-12))
        own = [recipe.add("ratio", along[i], recipe.affine(length, 1.0, 1e-9)) for i in daughters]
        components.append(own)
        if len(components) < 3:
            for i, j in pairs:
                dots[i, j] = recipe.sum(
                    [dots[i, j], recipe.add("product", own[i], own[j])], (1, -1)
                )
    return [list(point) for point in zip(*components, strict=True)]


def _axes(identical: Classes) -> Iterator[tuple[tuple[int, ...], int]]:
    """The vectors Σ E^power p over a class, which no exchange of identical daughters changes."""
    for power in range(max(map(len, identical))):
        # The momenta add up to zero, so the last class brings nothing new at first.
        groups = identical if power else identical[:-1]
        yield from ((group, power) for group in groups if power < len(group))
