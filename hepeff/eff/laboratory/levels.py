"""Observables as one byte each, and the sums over rows that a fit of factors needs.

With the observables binned into levels, a factor is a table, and the derivative of a likelihood by
its coefficients comes from a histogram, as in histogram-based gradient boosting.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints, Singles
from hepeff._jit import kernel
from hepeff.eff.laboratory.factors import LEVELS, Factor, Tables
from hepeff.eff.laboratory.observables import Observable, Values

Bytes = NDArray[np.uint8]
_QUANTILES = 0.5 - 0.5 * np.cos(np.pi * np.arange(1, LEVELS) / LEVELS)


class Binning:
    """Gives the level of an observable, from its quantiles in some `examples`.

    The leading 16 bits of a positive single-precision number rise with it, in 128 steps to the
    octave. So a table of 2¹⁶ bytes finds the level without a search.
    """

    def __init__(self, examples: Values) -> None:
        self._examples = examples
        self._tables: dict[Observable, Bytes] = {}

    def __call__(self, observable: Observable, values: Values) -> Bytes:
        # All tracks, and all pairs, share their levels, so that they can share a factor.
        key = observable if observable.summary else Observable(observable.quantity, ())
        if key not in self._tables:
            self._tables[key] = self._table(observable)
        levels = np.empty(values.rows, np.uint8)
        _look_up(self._tables[key], values[observable].view(np.uint32), levels)
        return levels

    def _table(self, observable: Observable) -> Bytes:
        values = self._examples[observable]
        if not observable.summary:
            subjects = combinations(range(len(self._examples.x)), len(observable.subjects[0]))
            values = np.concatenate([self._examples.of(observable.quantity, *s) for s in subjects])
        bits = np.sort(values.view(np.uint32) >> np.uint32(16))
        borders = np.r_[0, bits[(_QUANTILES * len(bits)).astype(int)], 1 << 16]
        return np.repeat(np.arange(LEVELS, dtype=np.uint8), np.diff(borders))


class Levels(dict[Observable, Bytes]):
    """The levels of some observables, each of shape (rows,)."""

    @classmethod
    def of(cls, observables: Iterable[Observable], binning: Binning, values: Values) -> "Levels":
        return cls({observable: binning(observable, values) for observable in observables})

    def _pair(self, copy: tuple[Observable, ...]) -> tuple[Bytes, Bytes, int]:
        """Two levels and the stride of the second, so that one kernel serves both dimensions."""
        return self[copy[0]], self[copy[-1]], LEVELS * (len(copy) - 1)

    def logarithm(self, tables: Tables, rows: int) -> Singles:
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


@kernel
def _look_up(table: Bytes, bits: NDArray[np.uint32], out: Bytes) -> None:
    # The kernels index with unsigned numbers, which spares numba the test for negative ones.
    for row in range(len(out)):
        out[row] = table[np.uint64(bits[row] >> 16)]


@kernel
def _add_entries(table: Singles, first: Bytes, second: Bytes, stride: int, total: Singles) -> None:
    for row in range(len(total)):
        total[row] += table[np.uint64(first[row] + stride * second[row])]


@kernel
def _add_weights(weights: Singles, first: Bytes, second: Bytes, stride: int, sums: Floats) -> None:
    for row in range(len(weights)):
        sums[np.uint64(first[row] + stride * second[row])] += weights[row]


@kernel
def _add_terms(
    basis: Singles,
    first: Bytes,
    second: Bytes,
    stride: int,
    rows: Ints,
    weights: Singles,
    out: Singles,
) -> None:
    for i in range(len(rows)):
        for k in range(rows.shape[1]):
            row, weight = np.uint64(rows[i, k]), weights[i, k]
            cell = np.uint64(first[row] + stride * second[row])
            for term in range(basis.shape[1]):
                out[i, term] += weight * basis[cell, term]
