"""The orders of a Legendre series: the caller's, or those that predict held-out events best."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import prod

import numpy as np

from hepeff._arrays import Ints, Singles
from hepeff.eff.learn.moments import norms_of, overlap_from, term_sums
from hepeff.eff.learn.variable_features import FEW_VALUES
from hepeff.eff.stored import MAX_WIDTH
from hepeff.eff.table import Table, effective_count
from hepeff.errors import InputError

Orders = tuple[int, ...]

HIGHEST_ORDER = 32
# The search goes up to this order, by the number of variables. The overlap of the polynomials takes
# (2 order + 1) ** variables sums over the original sample, which this keeps below 60,000.
SEARCHED = {1: 12, 2: 12, 3: 10, 4: 7, 5: 4, 6: 2}
# The overlap matrix is factorised for every candidate, unless the original sample is flat.
MOST_TERMS = 1300


def choose_orders(
    given: Sequence[int] | None, x: Singles, table: Table, fold: Ints, flat: bool
) -> Orders:
    """Check the caller's orders, or choose them. Those of categories, which come last, may lack."""
    if not 0 < len(x) <= max(SEARCHED) or not np.ptp(x):
        msg = f"Legendre moments need 1 to {max(SEARCHED)} variables that vary, categories included"
        raise InputError(msg)
    # A polynomial through n values has the order n − 1.
    useful = [len(np.unique(values[:: 1 + len(values) // 5000])) - 1 for values in x]
    if given is None:
        highest = tuple(min(order, SEARCHED[len(x)]) for order in useful)
        return _search(
            _held_out_loss(x, table, fold, highest, flat),
            highest,
            MAX_WIDTH if flat else MOST_TERMS,
        )
    rest = useful[len(given) :]
    orders = (*given, *rest)
    if (
        len(orders) > len(x)
        or max(rest, default=0) >= FEW_VALUES
        or not 0 <= min(orders) <= max(orders) <= HIGHEST_ORDER
    ):
        msg = f"orders: give one, from 0 to {HIGHEST_ORDER}, for each variable that varies"
        raise InputError(msg)
    if prod(order + 1 for order in orders) > MAX_WIDTH:
        msg = f"the orders {orders} make more than {MAX_WIDTH} terms"
        raise InputError(msg)
    return orders


def _held_out_loss(
    x: Singles, table: Table, fold: Ints, highest: Orders, flat: bool
) -> Callable[[Orders], float]:
    """The mean squared error of the series as a function of its orders, up to a constant.

    For coefficients c, the overlap matrix G and the moments b of the selected events it is
    cᵀ G c − 2 cᵀ b. Each fold gives G and b, and the other folds c. That estimate scatters by
    √(2 terms) times the variance of one term. Twice this is added, so that a higher order is not
    taken for a chance gain.
    """
    folds, doubled = fold.max() + 1, tuple(2 * order for order in highest)
    selected = term_sums(x, highest, table.passed / table.passed.sum(), fold)
    original = None if flat else term_sums(x, doubled, table.total / table.total.sum(), fold)
    # As in the fit, combinations that live where the original has under a few events fade out.
    ridge = 3 / effective_count(table.total)
    variance = 1 / effective_count(table.passed) + (not flat) / effective_count(table.total)

    @cache
    def loss(orders: Orders) -> float:
        root = np.sqrt(norms_of(orders))
        corner = (slice(None), *(slice(order + 1) for order in orders))
        b = selected.reshape(folds, *np.add(highest, 1))[corner].reshape(folds, -1) * root
        total = 2 * np.sqrt(2 * len(root)) * variance
        if original is None:
            c = (b.sum(axis=0) - b) * folds / (folds - 1)
            return float(total + np.sum(c * (c / folds - 2 * b)))
        shaped = original.reshape(folds, *np.add(doubled, 1))
        overlaps = [overlap_from(sums, orders) * np.outer(root, root) for sums in shaped]
        whole = sum(overlaps) + ridge * np.eye(len(root))
        for overlap, moments in zip(overlaps, b, strict=True):
            c = np.linalg.solve(whole - overlap, b.sum(axis=0) - moments)
            total += c @ (overlap @ c - 2 * moments)
        return float(total)

    return loss


def _search(loss: Callable[[Orders], float], highest: Orders, most_terms: int) -> Orders:
    """Give each variable in turn its best order, the others held fixed, until nothing changes.

    The start is the second order in all, so that a term that needs two variables is not missed.
    """

    def line(orders: Orders, axis: int) -> Iterator[Orders]:
        for order in range(highest[axis] + 1):
            other = (*orders[:axis], order, *orders[axis + 1 :])
            if prod(each + 1 for each in other) <= most_terms:
                yield other

    best, before = tuple(min(order, 2) for order in highest), None
    while best != before:
        before = best
        for axis in range(len(best)):
            best = min(line(best, axis), key=loss)
    return best
