"""Smooth factors of a selection, each a function of one or two observables.

An observable is replaced by its quantile q among the placements, and the logarithm of a factor is
a Chebyshev series in 2q − 1. That series is tabulated at LEVELS values of each observable, which
are evenly spaced in arccos(1 − 2q) and so resolve the tails.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff.eff.laboratory.observables import Arguments, Observable
from hepeff.eff.laboratory.tuning import TUNING

LEVELS = 64
# The logarithm of each factor in its cells: shape (LEVELS,), or (LEVELS²,) for two observables.
Tables = dict[Arguments, Singles]


class Factor(NamedTuple):
    """The coarse or the fine part of a series; the events must call for each on its own."""

    arguments: Arguments
    fine: bool = False

    @property
    def observables(self) -> list[Observable]:
        return [observable for copy in self.arguments for observable in copy]

    @property
    def quantities(self) -> frozenset[str]:
        return frozenset(observable.quantity for observable in self.arguments[0])

    @property
    def basis(self) -> Singles:
        """The terms at each level, or pair of levels, times their prior width: (cells, terms)."""
        return _basis(len(self.arguments[0]), self.fine)


@cache
def _basis(dimension: int, fine: bool) -> Singles:
    coarse, highest = TUNING.factor_orders[dimension - 1]
    orders = np.indices((highest + 1,) * dimension).reshape(dimension, -1)
    total = orders.sum(axis=0)
    orders = orders[:, (total > coarse * fine) & (total <= (highest if fine else coarse))]
    angles = np.pi * (np.indices((LEVELS,) * dimension).reshape(dimension, -1) + 0.5) / LEVELS
    terms = np.cos(angles[::-1, :, None] * orders[:, None]).prod(axis=0)
    return (terms * np.linalg.norm(orders, axis=0) ** -TUNING.factor_smoothness).astype(np.float32)


def tabulate(factors: Sequence[Factor], coefficients: Floats) -> Tables:
    """The logarithm of each factor in each of its cells, coarse and fine parts together."""
    tables: Tables = {}
    for factor, columns in zip(factors, columns_of(factors), strict=True):
        table = factor.basis @ coefficients[columns].astype(np.float32)
        tables[factor.arguments] = tables.get(factor.arguments, 0) + table
    return tables


def columns_of(factors: Sequence[Factor]) -> list[slice]:
    """Where each factor's terms stand among all."""
    ends = np.cumsum([0, *(factor.basis.shape[1] for factor in factors)])
    return list(map(slice, ends[:-1], ends[1:]))
