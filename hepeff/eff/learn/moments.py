"""LHCb's expansion of the efficiency in products of Legendre polynomials.

With every variable scaled to [−1, 1] and an original sample flat in that box, c[k, l, ...] is the
mean over the selected events of Π (2k + 1) P_k. For any other original sample the polynomials are
not orthogonal, and the same moments are multiplied by the inverse of their overlap matrix.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

from hepeff._arrays import Floats, Ints, Singles
from hepeff.eff.learn.problem import evaluate
from hepeff.eff.parts import Legendre, legendre_halves
from hepeff.eff.statistics import bin_sums
from hepeff.eff.stored import MAX_WIDTH
from hepeff.eff.table import Table, effective_count
from hepeff.errors import InputError

MAX_VARIABLES = 6
REPLICAS = 32
CHUNK = 2048


def choose_orders(
    given: Sequence[int] | None, variables: int, table: Table, flat: bool
) -> tuple[int, ...]:
    """The caller's orders, or the highest common one that the samples can carry, up to 7."""
    if not 0 < variables <= MAX_VARIABLES:
        msg = f"Legendre moments need 1 to {MAX_VARIABLES} variables that vary, not {variables}"
        raise InputError(msg)
    if given is None:
        events = min(effective_count(table.passed), effective_count(table.total))
        terms = min(events / 200, 2401 if flat else 1024)
        return (int(np.clip(terms ** (1 / variables) + 1e-9 - 1, 0, 7)),) * variables
    if len(given) != variables or min(given) < 0 or max(given) > 32:
        msg = f"orders: give one, from 0 to 32, for each of the {variables} variables that vary"
        raise InputError(msg)
    if prod(order + 1 for order in given) > MAX_WIDTH:
        msg = f"the orders {tuple(given)} make more than {MAX_WIDTH} terms"
        raise InputError(msg)
    return tuple(given)


def _sums(x: Singles, orders: tuple[int, ...], weights: Floats, groups: Ints) -> Floats:
    """Σ weight × term over the rows of each group 0, 1, ...: shape (groups, terms)."""
    sums = np.zeros((groups.max() + 1, prod(order + 1 for order in orders)))
    for group, total in enumerate(sums):
        rows = np.flatnonzero((groups == group) & (weights != 0))
        for part in np.array_split(rows, 1 + len(rows) // CHUNK) if len(rows) else ():
            left, right = legendre_halves(x[:, part].astype(np.float64), orders)
            total += ((left * weights[part]) @ right.T).ravel()
    return sums


def _overlap(x: Singles, orders: tuple[int, ...], weights: Floats) -> Floats:
    overlap = np.zeros((prod(order + 1 for order in orders),) * 2)
    for sign in (1, -1):
        rows = np.flatnonzero(sign * weights > 0)
        for part in np.array_split(rows, 1 + len(rows) // CHUNK) if len(rows) else ():
            left, right = legendre_halves(x[:, part], orders)
            left *= np.sqrt(sign * weights[part]).astype(np.float32)
            terms = (left[:, None] * right).reshape(len(overlap), -1)
            overlap += sign * (terms @ terms.T)
    return overlap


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
    norms = reduce(np.kron, [2.0 * np.arange(order + 1) + 1 for order in orders])
    if flat:
        inverse, parameters = np.diag(norms), float(len(norms))
    else:
        # Combinations that live where the original sample has under a few events are left out.
        root = np.sqrt(norms)
        values, vectors = np.linalg.eigh(_overlap(x, orders, total) * np.outer(root, root))
        kept = values > max(1e-5 * values[-1], 3 / effective_count(total))
        vectors = vectors[:, kept] * root[:, None]
        inverse, parameters = (vectors / values[kept]) @ vectors.T, float(kept.sum())

    def series(coefficients: Floats) -> Legendre:
        return Legendre(inputs=registers, orders=orders, coefficients=np.atleast_2d(coefficients))

    central = series(inverse @ _sums(x, orders, passed, 0 * fold)[0])
    residuals = passed if flat else passed - total * evaluate([central], x, registers)[0]

    # Each event's influence on the coefficients, summed in random groups: the groups scatter as
    # the whole does, and a member is the whole without the influence of its fold.
    folds = fold.max() + 1
    groups = fold + folds * rng.integers(REPLICAS // folds, size=len(fold))
    influence = _sums(x, orders, residuals, groups) @ inverse
    if flat:
        shares = bin_sums(groups, passed, len(influence))
        influence -= np.outer(shares, central.coefficients[0])
    members = [
        series(central.coefficients[0] - influence[k::folds].sum(axis=0) * folds / (folds - 1))
        for k in range(folds)
    ]
    return members, series(influence), parameters
