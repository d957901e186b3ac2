"""The prior on a network's weights, whose widths are learnt from the data (the evidence).

Every weight is Gaussian around zero. Its width is that of its group times a factor of its own.
With a group for each feature, those that do not matter fade out; the factors let a neuron use few
features, as a Student-t prior would.
"""

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.eff.learn.dense import Dense
from hepeff.eff.learn.problem import Problem
from hepeff.eff.learn.tuning import TUNING
from hepeff.eff.statistics import bin_sums


class Prior:
    """The groups: the first layer and the direct term by feature, then each later layer."""

    def __init__(self, net: Dense, problem: Problem, relevance: bool) -> None:
        features, depth = net.features, len(net.widths)
        self._first, direct = slice(features), slice(features, 2 * features)
        biases, constants = 2 * features + depth, 2 * features + depth + 1
        self._groups: Ints = np.full(net.size, biases)
        first_layer, *later_layers, direct_term = net.split(self._groups)
        first_layer[:, :-1] = np.arange(features)
        direct_term[:, :-1] = features + np.arange(features)
        for index, matrix in enumerate(later_layers):
            matrix[:, :-1] = 2 * features + index
        later_layers[-1][:, -1] = direct_term[:, -1] = constants

        noise = min(problem.information**-0.5, 0.1)
        self._widths = np.r_[
            np.full(features, 1.5 / features**0.5),
            np.full(features, 3 * noise + 0.02 if relevance else 1e-9),
            np.r_[np.ones(depth - 1), 0.3] / np.sqrt(net.widths),
            1.5,
            2.0,
        ]
        self._factors = np.ones(net.size)
        self._lowest = np.full(len(self._widths), 0.02 * noise)
        # A handful of events cannot justify large weights, however well those would fit.
        self._highest = np.full(len(self._widths), min(0.02 * problem.information, 30.0))
        # The slope in each variable is always fitted: no sample can show that it is exactly zero.
        self._lowest[direct][np.diff(problem.families, prepend=-1) != 0] = 2 * noise
        fixed = [biases, constants, *([] if relevance else range(features, 2 * features))]
        self._lowest[fixed] = self._highest[fixed] = self._widths[fixed]

        self._in_layers = (self._groups < features) | (self._groups >= 2 * features)
        self._sparse = self._in_layers & (self._groups < biases) & relevance
        self._families = problem.families * relevance
        self._prior_scale = TUNING.prior_scale if relevance else 1.0
        self._pooling = 1.0 if relevance else 1e9

    @property
    def sigma(self) -> Floats:
        return self._widths[self._groups] * self._factors

    def update(self, theta: Floats, determined: Floats) -> None:
        """MacKay's rule: variance = Σ weight² / Σ how well each weight is determined (0 to 1)."""
        # A direct term must stand out from the noise to stay.
        squares = np.where(self._in_layers, self._prior_scale, 0.5) * theta**2
        determined = np.maximum(determined, 1e-9)
        square = bin_sums(self._groups, squares / self._factors**2)
        count = bin_sums(self._groups, determined)
        # A feature's few weights say little on their own: borrow from the rest of its family.
        first, family = self._first, self._families
        pooled = bin_sums(family, square[first]) / bin_sums(family, count[first])
        square[first] += self._pooling * pooled[family]
        count[first] += self._pooling

        own = (squares / self._widths[self._groups] ** 2 + TUNING.conformity) / (
            determined + TUNING.conformity
        )
        self._factors = np.where(self._sparse, _towards(self._factors, np.sqrt(own), 1.3), 1.0)
        widths = _towards(self._widths, np.sqrt(square / count), 2.0)
        self._widths = np.minimum(np.maximum(widths, self._lowest), self._highest)


def _towards(old: Floats, new: Floats, most: float) -> Floats:
    """The weights must have time to follow, so a width changes by a limited factor."""
    return np.clip(new, old / most, old * most)
