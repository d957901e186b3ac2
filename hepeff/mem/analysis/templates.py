"""Histograms of simulation and data for a binned fit, with their systematic variations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import hist
import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Flags, Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.binning import (
    bin_indices,
    check_bins,
    is_filled,
    merged_starts,
    quantile_edges,
)
from hepeff.mem.analysis.discriminants import MIN_BACKGROUND_EVENTS, event_weights
from hepeff.mem.analysis.samples import Sample, Varied, labelled
from hepeff.mem.analysis.separation import Branches
from hepeff.mem.status import Status

NOMINAL, DATA, NO_VALUE = "nominal", "data", "_no_value"


@dataclass(frozen=True)
class Templates:
    """What `make_templates` has filled. `BinnedModel` makes a statistical model of it.

    Attributes
    ----------
    variable, signal
        The expression that is binned, and the names of the signal samples.
    simulation
        For each region a `hist.Hist` with the axes "process", "variation" and "value", and the
        sums of weights and of their squares. So ``simulation["all"]["tth", "nominal", :]`` is one
        template. Selected events without a value have a region of one bin, such as "all_no_value".
    data
        For each region a `hist.Hist` with the axis "value"; empty without data.
    fitted
        The regions that have enough simulated background to be fitted.
    typical_weights
        For each sample, the root mean square of its selected events' weights.
    notes
        What the analyst must know: bins that were merged, events left out, branches not varied.
    """

    variable: str
    signal: tuple[str, ...]
    simulation: dict[str, Any]
    data: dict[str, Any]
    fitted: tuple[str, ...]
    typical_weights: dict[str, float]
    notes: tuple[str, ...]

    @property
    def samples(self) -> list[str]:
        return list(self.typical_weights)

    @property
    def variations(self) -> list[str]:
        """Their names, "nominal" first."""
        return list(self.simulation[self.fitted[0]].axes["variation"])

    def histograms(self) -> dict[str, Any]:
        """Each in one dimension, under a ROOT file's path: REGION/SAMPLE, and SAMPLE_VARIATION."""
        found = {
            f"{region}/{sample}" + f"_{variation}" * (variation != NOMINAL): h[sample, variation, :]
            for region, h in self.simulation.items()
            for sample in self.samples
            for variation in self.variations
        }
        return found | {f"{region}/{DATA}": h for region, h in self.data.items()}


def make_templates(
    signal: Mapping[str, Sample],
    background: Mapping[str, Sample],
    variable: str,
    *,
    data: Branches | None = None,
    bins: int | Sequence[float] = 10,
    cut: str | None = None,
    regions: Mapping[str, str] | None = None,
    variations: Sequence[str] = (),
) -> Templates:
    """Fill the templates of each sample, nominally and under each variation.

    Parameters
    ----------
    signal, background
        By name, with weights that count expected events.
    variable, cut
        Expressions of the branches. Values beyond the edges are counted in the end bins.
    data
        The branches of the observed events.
    bins
        The edges, or the most bins, which then take equal shares of signal and background. Bins are
        merged until each has a positive background under every variation and, unless you gave the
        edges, ten effective simulated background events.
    regions
        By name, the cut of each. No event may pass two. By default there is one, "all".
    variations
        Names of variations of `weigh`. Under "up", each branch X in the variable and in the cuts is
        read as ``up_X``, so events move between bins and regions, and in and out of the selection.
    """
    samples, cuts = labelled(signal, background), dict(regions or {"all": "1"})
    weighted = [name for each in samples.values() for name in each.weight_variations]
    names = list(dict.fromkeys([NOMINAL, *variations, *weighted]))
    _check_names(list(samples), [*variations, *weighted], list(cuts))
    unvaried: set[str] = set()

    def filled_by(name: str, variation: str) -> Iterator[tuple[Floats, Floats]]:
        """Each region's values and weights."""
        sample = samples[name]
        view = Varied(sample.branches, variation * (variation in variations), name)
        values, rows = view.column(variable), _in_regions(view, cut, cuts, name)
        weight = np.ones(view.size)
        for factor in sample.weights, sample.weight_variations.get(variation, 1.0):
            weight = weight * event_weights(factor, view.size, name, np.any(rows, axis=0))
        unvaried.update(view.unvaried)
        return ((values[each], weight[each]) for each in rows)

    nominal = {name: list(filled_by(name, NOMINAL)) for name in samples}
    edges = [
        _edges(bins, [[nominal[name][n] for name in kind] for kind in (signal, background)])
        for n in range(len(cuts))
    ]
    # For each region (samples, variations, bins + 1, 2): the sums of w and w², then of no value.
    sums = [np.zeros((len(samples), len(names), len(each), 2)) for each in edges]
    for i, name in enumerate(samples):
        for j, variation in enumerate(names):
            each = nominal[name] if variation == NOMINAL else filled_by(name, variation)
            for table, own, (values, weight) in zip(sums, edges, each, strict=True):
                table[i, j] = _sums(values, weight, own)
    counts: list[Floats | None] = [None] * len(cuts)
    if data is not None:
        view = Varied(data, sample="the data")
        values, rows = view.column(variable), _in_regions(view, cut, cuts, "the data")
        counts = [_sums(values[x], np.ones(x.sum()), e) for x, e in zip(rows, edges, strict=True)]

    least = MIN_BACKGROUND_EVENTS if np.ndim(bins) == 0 else 0
    found = _Regions(list(samples), names, len(signal), variable)
    for region, own, table, observed in zip(cuts, edges, sums, counts, strict=True):
        found.add(region, own, table, observed, least)
    if unvaried:
        found.notes.append(
            f"{', '.join(sorted(unvaried))} did not follow the variations, for lack of a branch "
            f"such as {variations[0]}_{min(unvaried)}. Check that it does not depend on them."
        )
    given = [each.branches for each in samples.values()] + ([] if data is None else [data])
    if count := sum(np.sum(Varied(each).status == Status.WRONG_LEPTONS) for each in given):
        found.notes.append(
            f"{count:,} rows lack the leptons or photons of the first hypothesis. They are of "
            "another final state, and are not selected."
        )
    weights = {name: np.concatenate([w for _, w in each]) for name, each in nominal.items()}
    typical = {
        name: float(np.sqrt(w @ w / max(np.count_nonzero(w), 1))) for name, w in weights.items()
    }
    found.notes += [f"No event of {name} is selected." for name, x in typical.items() if not x]
    fitted, notes = tuple(found.fitted), tuple(found.notes)
    return Templates(variable, tuple(signal), found.simulation, found.data, fitted, typical, notes)


def _check_names(samples: list[str], variations: list[str], regions: list[str]) -> None:
    for name in (*samples, *variations, *regions):
        if not re.fullmatch(r"[A-Za-z]\w{0,63}", name, flags=re.ASCII):
            msg = f"{name!r} names a histogram: use letters, digits and _, with a letter first"
            raise InputError(msg)
        if name in (NOMINAL, DATA) or name.endswith(NO_VALUE):
            msg = f"the templates have their own {name!r}; choose another name"
            raise InputError(msg)
    paths = [*samples, *(f"{name}_{each}" for name in samples for each in set(variations))]
    for path in (path for path in paths if paths.count(path) > 1):
        msg = f"two histograms would be called {path}; rename a sample"
        raise InputError(msg)


def _in_regions(view: Varied, cut: str | None, cuts: Mapping[str, str], name: str) -> list[Flags]:
    selected = view.passes(cut)
    rows = [selected & view.passes(each) for each in cuts.values()]
    for row in np.flatnonzero(np.sum(rows, axis=0) > 1)[:1]:
        both = " and ".join(key for key, each in zip(cuts, rows, strict=True) if each[row])
        msg = f"event {row} of {name} is in the regions {both}, and a fit would count it twice"
        raise InputError(msg)
    return rows


def _edges(bins: ArrayLike, kinds: list[list[tuple[Floats, Floats]]]) -> Floats:
    """Given, or from the values and weights of the signal samples and of the background samples."""
    check_bins(bins)
    if np.ndim(bins):
        return np.asarray(bins, dtype=np.float64)
    joined = [(np.hstack([x for x, _ in each]), np.hstack([w for _, w in each])) for each in kinds]
    return quantile_edges(joined, int(np.asarray(bins)))


def _sums(values: Floats, weight: Floats, edges: Floats) -> Floats:
    indices = bin_indices(values, edges)
    return np.column_stack([np.bincount(indices, weight**n, len(edges)) for n in (1, 2)])


class _Regions:
    """Turns each region's sums into histograms whose bins can be fitted."""

    def __init__(self, samples: list[str], variations: list[str], signals: int, label: str) -> None:
        self._samples, self._variations = samples, variations
        self._signals, self._label = signals, label
        self.simulation: dict[str, Any] = {}
        self.data: dict[str, Any] = {}
        self.fitted: list[str] = []
        self.notes: list[str] = []

    def add(
        self, region: str, edges: Floats, sums: Floats, data: Floats | None, least: float
    ) -> None:
        yields, variances = np.moveaxis(sums[self._signals :].sum(axis=0), -1, 0)
        starts = merged_starts(yields[:, :-1], variances[0, :-1], least)
        if not len(starts):
            msg = (
                f"the region {region} has too little simulated background with a value of "
                f"{self._label} for even one bin: loosen its cuts"
            )
            raise InputError(msg)
        kept = np.r_[edges[starts], edges[-1]]
        if len(kept) < len(edges) and not least:
            self.notes.append(
                f"Some bins of {region} had no positive background, nominally or under a "
                f"variation, and were merged. The edges are {', '.join(f'{x:g}' for x in kept)}."
            )
        groups = np.r_[starts, len(edges) - 1]
        sums = np.add.reduceat(sums, groups, axis=2)
        data = None if data is None else np.add.reduceat(data, groups)
        self._store(region, kept, sums, data, slice(-1))
        self.fitted.append(region)
        observed = 0 if data is None else data[-1, 0]
        if sums[:, :, -1, 1].any() or observed:
            self._store(region + NO_VALUE, np.array([0.0, 1.0]), sums, data, slice(-1, None))
            is_fitted = is_filled(yields[:, -1], variances[0, -1], MIN_BACKGROUND_EVENTS)
            self.fitted += [region + NO_VALUE] * is_fitted
            fate = (
                "They are fitted as a bin of their own"
                if is_fitted
                else ("With so little simulated background they are left out of the fit")
            )
            self.notes.append(
                f"In {region}, {sums[:, 0, -1, 0].sum():.3g} expected"
                + f" and {observed:.0f} observed" * (data is not None)
                + f" events have no value of {self._label}. {fate}: see {region}{NO_VALUE}."
            )

    def _store(
        self, name: str, edges: Floats, sums: Floats, data: Floats | None, bins: slice
    ) -> None:
        value = hist.axis.Variable(edges, name="value", label=self._label, flow=False)
        categories = (
            hist.axis.StrCategory(each, name=key, overflow=False)
            for key, each in (("process", self._samples), ("variation", self._variations))
        )
        self.simulation[name] = hist.Hist(*categories, value, storage=hist.storage.Weight())
        self.simulation[name][...] = sums[:, :, bins]
        if data is not None:
            self.data[name] = hist.Hist(value, data=data[bins, 0])
