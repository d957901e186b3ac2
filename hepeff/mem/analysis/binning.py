"""Bins for templates: edges that follow the samples, and the merging of bins that are too thin."""

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats, Ints
from hepeff.errors import InputError

# The outer edges leave this share of the events outside. They are counted in the end bins.
_TAIL = 0.002
_MOST_BINS = 200


def check_bins(bins: ArrayLike) -> None:
    """Refuse what is neither a number of bins nor their edges."""
    given = np.asarray(bins, dtype=np.float64)
    is_count = given.ndim == 0 and given in range(1, _MOST_BINS + 1)
    is_list = given.ndim == 1 and len(given) > 1 and np.isfinite(given).all()
    if not (is_count or (is_list and np.all(np.diff(given) > 0))):
        msg = f"bins must be a number from 1 to {_MOST_BINS}, or rising edges, not {bins!r}"
        raise InputError(msg)


def quantile_edges(samples: list[tuple[Floats, Floats]], count: int) -> Floats:
    """At most `count` bins with equal shares of the samples, each of which counts the same.

    Each sample is its values and weights. With signal and background as the two, the bins are
    narrow where either one is dense. Whole numbers get edges half-way between them.
    """
    values = np.concatenate([x for x, _ in samples])
    weight = np.concatenate([np.abs(w) / (np.abs(w).sum() or 1.0) for _, w in samples])
    values, weight = values[np.isfinite(values)], weight[np.isfinite(values)]
    if not weight.any():
        return np.array([0.0, 1.0])
    shares = np.linspace(0, 1, count + 1).clip(_TAIL, 1 - _TAIL)
    edges = np.quantile(values, shares, weights=weight, method="inverted_cdf")
    if np.all(values == np.round(values)) or edges[0] == edges[-1]:
        few = np.arange(edges[0], edges[-1] + 1) if edges[-1] - edges[0] < count else edges[:-1]
        return np.unique(np.r_[few - 0.5, edges[-1] + 0.5])
    if values.min() >= 0 and values.max() <= 1 and edges[-1] - edges[0] > 0.5:
        edges[[0, -1]] = 0, 1
    edges = np.unique(edges)
    # Round each edge to a tenth or less of the narrower bin beside it.
    gaps = np.diff(edges)
    digits = 1 - np.floor(np.log10(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])))
    return np.array([round(x, int(n)) for x, n in zip(edges.tolist(), digits, strict=True)])


def bin_indices(values: Floats, edges: Floats) -> Ints:
    """Values beyond the edges belong to the end bins. NaN gets the index after the last bin."""
    indices = np.searchsorted(edges[1:-1], values, side="right")
    return np.where(np.isnan(values), len(edges) - 1, indices)


def is_filled(yields: Floats, variance: float, least: float) -> bool:
    """Whether one bin has a positive background under each variation, and `least` effective events.

    `yields` has one number for each variation, the nominal first, whose variance is given.
    """
    return bool(np.all(yields > 0) and yields[0] ** 2 >= least * variance)


def merged_starts(yields: Floats, variances: Floats, least: float) -> Ints:
    """The first bin of each group, such that each `is_filled`; empty if not even all together are.

    Groups grow from the last bin down, where a discriminant has its signal. `yields` are those of
    the background, of shape (variations, bins), and `variances` the nominal ones.
    """
    starts: list[int] = []
    for start in reversed(range(len(variances))):
        group = slice(start, starts[0] if starts else None)
        if is_filled(yields[:, group].sum(axis=1), variances[group].sum(), least):
            starts.insert(0, start)
    # What is left at the low end joins its neighbour, and may take that below the limit.
    while starts and starts[0]:
        group = slice(0, starts[1] if len(starts) > 1 else None)
        is_enough = is_filled(yields[:, group].sum(axis=1), variances[group].sum(), least)
        starts[:1] = [0] if is_enough else []
    return np.array(starts, dtype=np.int64)
