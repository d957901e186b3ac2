"""Smooth factors of a selection, each a function of one or two observables.

An observable is replaced by its quantile q among the placements, and the logarithm of a factor is
a Chebyshev series in 2q − 1. That series is tabulated at LEVELS values of each observable, which
are evenly spaced in arccos(1 − 2q) and so resolve the tails.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel
from hepeff.eff.laboratory.observables import Arguments, Observable, Values
from hepeff.eff.laboratory.placements import Tracks

LEVELS = 64
Bytes = NDArray[np.uint8]
Scales = dict[Observable, Bytes]
# The highest total order of the coarse and of the fine part of a series, by its dimension.
ORDERS = {1: (10, 30), 2: (5, 9)}
# A coefficient of order k has a prior width k^−SMOOTHNESS, between that of a step and of a kink.
SMOOTHNESS = 1.5


class Factor(NamedTuple):
    """The coarse or the fine part of a series; the events must call for each on its own."""

    arguments: Arguments
    fine: bool = False

    @property
    def quantities(self) -> frozenset[str]:
        return frozenset(observable.quantity for observable in self.arguments[0])

    @property
    def basis(self) -> Singles:
        """The terms at each level, or pair of levels, times their prior width: (cells, terms)."""
        return _basis(len(self.arguments[0]), self.fine)


@cache
def _basis(dimension: int, fine: bool) -> Singles:
    coarse, highest = ORDERS[dimension]
    orders = np.indices((highest + 1,) * dimension).reshape(dimension, -1)
    total = orders.sum(axis=0)
    orders = orders[:, (total > coarse * fine) & (total <= (highest if fine else coarse))]
    angles = np.pi * (np.indices((LEVELS,) * dimension).reshape(dimension, -1) + 0.5) / LEVELS
    terms = np.cos(angles[::-1, :, None] * orders[:, None]).prod(axis=0)
    return (terms * np.linalg.norm(orders, axis=0) ** -SMOOTHNESS).astype(np.float32)


def _leading_bits(values: Singles) -> NDArray[np.uint32]:
    """These rise with a positive number in 128 steps to the octave: a logarithm for free."""
    return values.view(np.uint32) >> np.uint32(16)


def _scale_of(observable: Observable) -> Observable:
    """All tracks, and all pairs, share their levels, so that they can share a factor."""
    return observable if observable.summary else Observable(observable.quantity, ())


def choose_scales(observables: Iterable[Observable], values: Values) -> Scales:
    """Tables from the leading bits of an observable to its level, from these decays' quantiles."""
    pooled: dict[Observable, list[Singles]] = {}
    for observable in observables:
        pooled.setdefault(_scale_of(observable), []).append(values[observable])
    quantiles = 0.5 - 0.5 * np.cos(np.pi * np.arange(1, LEVELS) / LEVELS)
    scales = {}
    for key, arrays in pooled.items():
        bits = np.sort(_leading_bits(np.concatenate(arrays)))
        borders = np.r_[0, bits[(quantiles * len(bits)).astype(int)], 1 << 16]
        scales[key] = np.repeat(np.arange(LEVELS, dtype=np.uint8), np.diff(borders))
    return scales


class Levels(dict[Observable, Bytes]):
    """The level of each observable in each row, found when it is first read."""

    def __init__(self, scales: Scales, values: Values) -> None:
        self._scales, self._values = scales, values
        self._zeros = np.zeros(values.rows, np.uint8)

    @classmethod
    def of_all(
        cls, scales: Scales, pieces: Sequence[Tracks], observables: list[Observable]
    ) -> "Levels":
        """Join the levels of several pieces, without ever holding all their values."""
        ends = np.cumsum([len(piece) for piece in pieces])
        joined = cls(scales, Values(pieces[0]))
        joined._zeros = np.zeros(ends[-1], np.uint8)
        joined.update({key: np.empty(ends[-1], np.uint8) for key in observables})
        for piece, end in zip(pieces, ends, strict=True):
            levels = cls(scales, Values(piece))
            for key in observables:
                joined[key][end - len(piece) : end] = levels[key]
        return joined

    def __missing__(self, key: Observable) -> Bytes:
        self[key] = np.empty(self._values.rows, np.uint8)
        _look_up(self._scales[_scale_of(key)], self._values[key].view(np.uint32), self[key])
        return self[key]

    def _pair(self, copy: tuple[Observable, ...]) -> tuple[Bytes, Bytes]:
        return self[copy[0]], self[copy[1]] if len(copy) > 1 else self._zeros

    def logarithm(self, tables: dict[Arguments, Singles], rows: int) -> Singles:
        """The logarithm of the product of tabulated factors, in the first rows."""
        total = np.zeros(rows, np.float32)
        for arguments, table in tables.items():
            for copy in arguments:
                _add_entries(table, *self._pair(copy), total)
        return total

    def histograms(self, factors: Sequence[Factor], weights: Singles) -> list[Singles]:
        """For each factor, the sum of the first rows' weights in each cell, over its copies."""
        sums = {}
        for copy in {copy for factor in factors for copy in factor.arguments}:
            sums[copy] = np.zeros(LEVELS ** len(copy))
            _add_weights(weights, *self._pair(copy), sums[copy])
        return [np.sum([sums[c] for c in f.arguments], 0, np.float32) for f in factors]

    def terms(self, factors: Sequence[Factor], rows: Ints, weights: Singles) -> Singles:
        """Weighted sums of the factors' terms, shape (sums, terms), over `rows` (sums, k)."""
        blocks = []
        for factor in factors:
            blocks.append(np.zeros((len(rows), factor.basis.shape[1]), np.float32))
            for copy in factor.arguments:
                _add_terms(factor.basis, *self._pair(copy), rows, weights, blocks[-1])
        return np.hstack([np.empty((len(rows), 0), np.float32), *blocks])


def tabulate(factors: Sequence[Factor], coefficients: Floats) -> dict[Arguments, Singles]:
    """The logarithm of each factor in each of its cells, coarse and fine parts together."""
    tables: dict[Arguments, Singles] = {}
    for factor, columns in zip(factors, columns_of(factors), strict=True):
        table = factor.basis @ coefficients[columns].astype(np.float32)
        tables[factor.arguments] = tables.get(factor.arguments, 0) + table
    return tables


def columns_of(factors: Sequence[Factor]) -> list[slice]:
    """Where each factor's terms stand among all."""
    ends = np.cumsum([0, *(factor.basis.shape[1] for factor in factors)])
    return list(map(slice, ends[:-1], ends[1:]))


@kernel
def _look_up(scale: Bytes, bits: NDArray[np.uint32], out: Bytes) -> None:
    for row in range(len(out)):
        out[row] = scale[np.uint64(bits[row] >> 16)]


@kernel
def _add_entries(table: Singles, first: Bytes, second: Bytes, total: Singles) -> None:
    for row in range(len(total)):
        total[row] += table[np.uint64(first[row] + LEVELS * second[row])]


@kernel
def _add_weights(weights: Singles, first: Bytes, second: Bytes, sums: Floats) -> None:
    for row in range(len(weights)):
        sums[np.uint64(first[row] + LEVELS * second[row])] += weights[row]


@kernel
def _add_terms(
    basis: Singles, first: Bytes, second: Bytes, rows: Ints, weights: Singles, out: Singles
) -> None:
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            row, weight = np.uint64(rows[i, k]), weights[i, k]
            cell = np.uint64(first[row] + LEVELS * second[row])
            for term in range(basis.shape[1]):
                out[i, term] += weight * basis[cell, term]
