"""LHCb's expansion of the efficiency in products of Legendre polynomials.

With every variable scaled to [−1, 1] and an original sample flat in that box, c[k, l, ...] is the
mean over the selected events of Π (2k + 1) P_k. For any other original sample the polynomials are
not orthogonal, and the same moments are multiplied by the inverse of their overlap matrix.
"""

from functools import reduce
from math import prod

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.problem import evaluate
from hepeff.eff.parts import Legendre, legendre_halves
from hepeff.eff.statistics import bin_sums
from hepeff.eff.table import Table, effective_count

REPLICAS = 32
CHUNK = 2048


def norms_of(orders: tuple[int, ...]) -> Floats:
    """Π (2k + 1) for each term: one over its mean square in the box."""
    return reduce(np.kron, [2.0 * np.arange(order + 1) + 1 for order in orders])


def term_sums(x: Singles, orders: tuple[int, ...], weights: Floats, groups: Ints) -> Floats:
    """Σ weight × term over the rows of each group 0, 1, ...: shape (groups, terms)."""
    sums = np.zeros((groups.max() + 1, prod(order + 1 for order in orders)))
    for group, total in enumerate(sums):
        rows = np.flatnonzero((groups == group) & (weights != 0))
        for part in np.array_split(rows, 1 + len(rows) // CHUNK) if len(rows) else ():
            left, right = legendre_halves(x[:, part].astype(np.float64), orders)
            total += ((left * weights[part]) @ right.T).ravel()
    return sums


def overlap_from(sums: Floats, orders: tuple[int, ...]) -> Floats:
    """Σ weight × term × term, from the sums of single terms up to at least twice the orders.

    `sums` has an axis for each variable. A product of two polynomials is a sum of polynomials,
    P_a P_b = Σ A[j, a, b] P_j, and Gauss-Legendre quadrature gives the A exactly.
    """
    for order in orders:
        nodes, weights = leggauss(2 * order + 1)
        p, j = legvander(nodes, 2 * order), np.arange(2 * order + 1)
        low = p[:, : order + 1]
        products = np.einsum("nj,na,nb->jab", p * weights[:, None] * (j + 0.5), low, low)
        sums = np.tensordot(sums[: len(j)], products, axes=(0, 0))
    pairs = np.arange(sums.ndim)
    return sums.transpose(*pairs[::2], *pairs[1::2]).reshape(prod(sums.shape[::2]), -1)


def fit_moments(
    x: Singles,
    registers: tuple[int, ...],
    table: Table,
    fold: Ints,
    orders: tuple[int, ...],
    flat: bool,
    rng: np.random.Generator,
) -> tuple[list[Legendre], Legendre, float]:
    """Return a series of mean 1 for each member, their variations, and the number of terms.

    The variations are replicas of the coefficients' covariance, with its mean over many.
    """
    passed, total = table.passed / table.passed.sum(), table.total / table.total.sum()
    norms = norms_of(orders)
    if flat:
        inverse, parameters = np.diag(norms), float(len(norms))
    else:
        # Combinations that live where the original sample has under a few events are left out.
        root = np.sqrt(norms)
        doubled = tuple(2 * order for order in orders)
        sums = term_sums(x, doubled, total, 0 * fold).reshape(np.add(doubled, 1))
        values, vectors = np.linalg.eigh(overlap_from(sums, orders) * np.outer(root, root))
        kept = values > max(1e-5 * values[-1], 3 / effective_count(total))
        vectors = vectors[:, kept] * root[:, None]
        inverse, parameters = (vectors / values[kept]) @ vectors.T, float(kept.sum())

    def series(coefficients: Floats) -> Legendre:
        return Legendre(inputs=registers, orders=orders, coefficients=np.atleast_2d(coefficients))

    central = series(inverse @ term_sums(x, orders, passed, 0 * fold)[0])
    residuals = passed if flat else passed - total * evaluate([central], x, registers)[0]

    # Each event's influence on the coefficients, summed in random groups: the groups scatter as
    # the whole does, and a member is the whole without the influence of its fold.
    folds = fold.max() + 1
    groups = fold + folds * rng.integers(REPLICAS // folds, size=len(fold))
    influence = term_sums(x, orders, residuals, groups) @ inverse
    if flat:
        shares = bin_sums(groups, passed, len(influence))
        influence -= np.outer(shares, central.coefficients[0])
    members = [
        series(central.coefficients[0] - influence[k::folds].sum(axis=0) * folds / (folds - 1))
        for k in range(folds)
    ]
    return members, series(influence), parameters
