"""The tables of a model's categories: their mean efficiencies, and the asymmetries of those."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from hepeff._arrays import Flags, Floats
from hepeff.eff.categories import Asymmetry, Mean
from hepeff.eff.counting import Counts

_MOST_ASYMMETRIES = 1000


def means(counts: Counts) -> tuple[Mean, ...]:
    """The table of the cells."""
    errors = np.sqrt(np.maximum(counts.covariance.diagonal(), 0))
    rows = zip(counts.values.tolist(), counts.mean, errors, counts.selected_events, strict=True)
    return tuple(
        Mean(
            category=dict(zip(counts.names, values, strict=True)),
            value=float(mean),
            error=float(error),
            selected_events=int(events),
        )
        for values, mean, error, events in rows
        if counts.names
    )


def asymmetries(counts: Counts) -> tuple[Asymmetry, ...]:
    """The table of the asymmetries, as far as there are events to measure them."""
    found = []
    for of, values, first, second, within, cells in _comparisons(counts):
        shares = [counts.shares(cells & (values == value)) for value in (first, second)]
        a, b = (float(share @ counts.mean) for share in shares)
        if all(share.any() for share in shares) and a + b > 0:
            slope = 2 * (b * shares[0] - a * shares[1]) / (a + b) ** 2
            error = counts.error(slope)
            found.append(
                Asymmetry(
                    of=of,
                    first=first,
                    second=second,
                    within=within,
                    value=(a - b) / (a + b),
                    error=error,
                )
            )
    return tuple(found[:_MOST_ASYMMETRIES])


def _comparisons(
    counts: Counts,
) -> Iterator[tuple[str, Floats, float, float, dict[str, float], Flags]]:
    """Each value against the lowest; then products of two-valued variables, such as charge times
    polarity; then each two-valued variable at each value of another."""
    everywhere = np.ones(len(counts.mean), bool)
    columns = dict(zip(counts.names, counts.values.T, strict=True))
    levels = {name: np.unique(values).tolist() for name, values in columns.items()}
    for name, (lowest, *rest) in levels.items():
        for value in rest:
            yield name, columns[name], value, lowest, {}, everywhere
    signs = {
        n: np.where(x == x.max(), 1.0, -1.0) for n, x in columns.items() if len(levels[n]) == 2
    }
    for a, b in combinations(signs, 2):
        yield f"{a} × {b}", signs[a] * signs[b], 1.0, -1.0, {}, everywhere
    for name in signs:
        for other in (other for other in columns if other != name and len(levels[other]) > 1):
            for value in levels[other]:
                low, high = levels[name]
                yield name, columns[name], high, low, {other: value}, columns[other] == value
