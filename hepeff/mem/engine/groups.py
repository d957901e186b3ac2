"""Arithmetic on flat arrays whose entries belong to groups, such as the rows of each event."""

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel


def total(group: Ints, values: Floats | Ints, groups: int) -> Floats:
    """The sum in each group."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def largest(group: Ints, values: Floats, groups: int) -> Floats:
    """The maximum in each group, or -inf."""
    peak = np.full(groups, -np.inf)
    np.fmax.at(peak, group, values)
    return peak


def log_total(group: Ints, logs: Floats, groups: int) -> Floats:
    """ln Σ exp in each group."""
    peak = np.fmax(largest(group, logs, groups), -1e300)
    return peak + np.log(total(group, np.exp(logs - peak[group]), groups))


def shares(group: Ints, values: Floats, groups: int) -> Floats:
    """Each value over the sum of its group, or 0 if that is 0."""
    return values / np.maximum(total(group, values, groups), 1e-300)[group]


def places(counts: Ints) -> Ints:
    """0, 1, …, count - 1 for each of these counts, end to end."""
    return np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)


def ranks(group: Ints) -> Ints:
    """Each entry's place in its group; `group` is sorted."""
    return np.arange(len(group)) - np.searchsorted(group, group)


def best(group: Ints, values: Floats, count: Ints | int = 1) -> Ints:
    """The indices of the `count` highest values of each group: by group, and then highest first.

    An array of counts has one for each entry.
    """
    order = np.lexsort((-values, group))
    return order[
        (ranks(group[order]) < np.broadcast_to(count, order.shape)[order])
        & (values[order] > -np.inf)
    ]


@kernel
def systematic(group: Ints, expected: Floats, position: Floats) -> Ints:
    """How often systematic resampling takes each entry (Madow, 1949).

    An entry is taken whenever the running sum of its group's `expected` numbers, which starts at
    that group's random `position`, passes a whole number.
    """
    taken = np.zeros(len(group), np.int64)
    for n in range(len(group)):
        if expected[n] > 0:
            reached = position[group[n]] + expected[n]
            taken[n] = int(reached)
            position[group[n]] = reached - taken[n]
    return taken
