"""A rough likelihood of every assignment, which picks those that are worth integrating.

An event with eight jets has 25,000 assignments to ttH, and no tag rules one out. The guess takes
the tags and the extra jets from the detector model, and the resonances' masses from the measured
jets, as a χ² with heavy tails would. It decides where the points go, and it estimates
the share of the weight that lies in the assignments that were left out.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff.kinematics.four_vectors import mass
from hepeff.mem.decay_tree import Resonance
from hepeff.mem.engine.batch import KINDS, Batch
from hepeff.mem.engine.deals import deals, losses
from hepeff.mem.engine.model import Model
from hepeff.mem.phasespace.topology import Topology

# An event keeps its best guesses until they hold this share of all, but not many more than these.
COVERAGE, MOST_KEPT = 0.98, 200
# The constants below are rounded from a regression on the integrals of single-lepton ttH and ttbb.
# A jet of the hard process has about a log-normal pT in GeV, and a Gaussian η.
_MEDIAN_PT, _PT_SPREAD, _ETA_SPREAD = 105.0, 0.85, 1.5
# The odds that a parton is lost: one from a decay, and one from the production, which is softer.
_LOST_DAUGHTER, _LOST_RADIATION = 0.13, 0.6
# The right jets give a resonance's ln m to this width, and are so much likelier to lie on the peak
# than wrong ones. Fitting an inner resonance takes this share of its offset off the outer one's,
# which is then sharper. Where a daughter is unseen, the others' mass ends at `_EDGE`.
_MASS_WIDTH, _PEAK, _INHERITED, _OUTER_WIDTH, _EDGE = 0.14, 4.0, 0.6, 0.11, -0.1
# Two jets of the production have the odds (m / `_PAIR_MASS`) to this power, as from one gluon.
_PAIR_MASS, _PAIR_POWER = 70.0, -1.3
# The mass of a resonance with a larger Γ/m, such as one that a fit leaves free, says nothing.
_WIDEST = 0.25
# Guesses are counted in so many bins of this width below the best.
_BINS, _BIN = 200, 0.1


class Peak(NamedTuple):
    """Legs whose mass counts, and the resonances that they and some of them come from, if any."""

    legs: tuple[int, ...]
    outer: Resonance | None
    inner: Resonance | None
    is_whole: bool


class Deals(NamedTuple):
    """All assignments of so many jets, for every set of lost legs.

    `lost` is each one's place in `losses`, and `rank` is as in `Assignments`. Its guess is its
    `offset` plus the `entries` of an event's row of `_tables`. Each of the `peaks` has a block in
    that row, with an entry for each of its pairs of sets of jets: the whole, and the inner part.
    The last block has an entry for each row of `taken`, which says what has each jet: 1 + the
    `Kind` of its leg, or 0.
    """

    lost: Ints
    rank: Ints
    offset: Floats
    entries: NDArray[np.int32]
    peaks: list[tuple[Peak, Ints, Ints]]
    taken: Ints


def shortlist(
    model: Model, batch: Batch, events: Ints, jets: Ints, order: tuple[int, ...], most_lost: int
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """Each kept assignment's event, place in `losses`, ranks, ln of its guess, and `listed` share.

    `jets` has the shape (events, candidates), and `order` is that of the leptons and photons.
    """
    every = _all_deals(model.topology, tuple(model.kinds), jets.shape[1], most_lost)
    tables = _tables(model, batch, events, jets, order, every)
    event, deal, guess, listed = _best(tables, every.entries, every.offset, COVERAGE, MOST_KEPT)
    return events[event], every.lost[deal], every.rank[deal].astype(np.int64), guess, listed[event]


def _peaks(topology: Topology, lost: tuple[int, ...]) -> Iterator[Peak]:
    jets, unseen = {*topology.jets}, {*lost, *topology.invisible}
    named = [each for each in topology.named if each.width < _WIDEST * each.mass]
    for each in named:
        if jets & {*each.legs} - unseen:
            inner = (x for x in named if {*x.legs} < {*each.legs} & jets)
            yield Peak(each.legs, each, next(inner, None), not unseen & {*each.legs})
    for group in topology.classes:
        if len(group) == 2 and topology.legs[group[0]].mother < 0 and not unseen & {*group}:
            yield Peak(tuple(group), None, None, True)


@lru_cache(maxsize=64)
def _all_deals(topology: Topology, kinds: tuple[int, ...], jets: int, most_lost: int) -> Deals:
    sets = losses(topology, most_lost)
    ranks = [deals(topology, jets, lost) for lost in sets]
    number, rank = np.arange(len(sets)).repeat([len(each) for each in ranks]), np.vstack(ranks)
    # Entry 0 of an event's row is a zero, for whatever a deal lacks.
    entries = [(1 + n * jets + x) * (x >= 0) for n, x in enumerate(rank[:, topology.jets].T)]
    start, peaks, bits = 1 + len(entries) * jets, [], (1 << (rank + 1)) >> 1
    own = [list(_peaks(topology, lost)) for lost in sets]
    columns: dict[tuple[int, ...], Ints] = {}
    for peak in dict.fromkeys(itertools.chain(*own)):
        rows = np.array([peak in each for each in own])[number]
        inner = bits[rows][:, list(peak.inner.legs if peak.inner else ())].sum(axis=1)
        key = bits[rows][:, list(peak.legs)].sum(axis=1) + (inner << jets)
        keys, place = np.unique(key, return_inverse=True)
        columns.setdefault(peak.legs, np.zeros(len(rank), np.int64))[rows] = start + place
        start += len(keys)
        peaks.append((peak, keys % (1 << jets), keys >> jets))
    base = KINDS + 1
    digits = np.where(rank >= 0, base ** np.maximum(rank, 0) * np.add(kinds, 1), 0)
    keys, place = np.unique(digits.sum(axis=1), return_inverse=True)
    taken = keys[:, None] // base ** np.arange(jets) % base
    table = np.column_stack([*entries, *columns.values(), start + place]).astype(np.int32)
    offset = np.array([_log_loss(topology, lost) for lost in sets])[number]
    return Deals(number, rank.astype(np.int8), offset, table, peaks, taken)


def _log_loss(topology: Topology, lost: tuple[int, ...]) -> float:
    odds = [_LOST_DAUGHTER if topology.legs[leg].mother >= 0 else _LOST_RADIATION for leg in lost]
    # A deal stands for all orders within a class, of which two lost legs have but one.
    twins = sum(len({*lost} & {*group}) == 2 for group in topology.classes)
    return float(np.log(odds).sum() - twins * np.log(2))


def _tables(
    model: Model, batch: Batch, events: Ints, jets: Ints, order: tuple[int, ...], every: Deals
) -> Floats:
    """A row for each event: ln of the odds of each jet on each leg, and of the peaks' masses."""
    topology, pt, kinds = model.topology, batch.jet_pt[jets], model.kinds[model.topology.jets]
    eta = np.arcsinh(batch.jets[jets, 3] / pt)
    log_own = -0.5 * ((np.log(pt / _MEDIAN_PT) / _PT_SPREAD) ** 2 + (eta / _ETA_SPREAD) ** 2)
    log_own -= np.log((2 * np.pi) ** 2 * _PT_SPREAD * _ETA_SPREAD * pt) + batch.log_extra[jets]
    blocks = [np.zeros((len(events), 1)), *(log_own + batch.log_tag[jets, k] for k in kinds)]
    p = batch.jets[jets]
    p[..., 0] = np.linalg.norm(p[..., 1:], axis=2)
    p *= (sum(batch.centre[jets, kind] for kind in kinds) / (len(kinds) * p[..., 0]))[..., None]
    subsets = np.zeros((len(events), 1, 4))
    for k in range(jets.shape[1]):
        subsets = np.hstack([subsets, subsets + p[:, k, None]])
    for peak, whole, inner in every.peaks:
        own = [order[n] for n, leg in enumerate(topology.exact) if leg in peak.legs]
        v = subsets[:, whole] + batch.exact[events][:, own].sum(axis=1)[:, None]
        off = _log_mass(v, peak.outer.mass if peak.outer else _PAIR_MASS)
        if peak.outer is None:
            blocks.append(_PAIR_POWER * np.maximum(off, -1.0))
        elif not peak.is_whole:
            blocks.append(_log_student(np.maximum(off - _EDGE, 0) / _OUTER_WIDTH))
        elif peak.inner is None:
            blocks.append(np.log(_PEAK) + _log_student(off / _MASS_WIDTH))
        else:
            off -= _INHERITED * _log_mass(subsets[:, inner], peak.inner.mass)
            blocks.append(np.log(_PEAK) + _log_student(off / _OUTER_WIDTH))
    return np.hstack([*blocks, _radiation(batch, jets, every.taken)])


@kernel
def _radiation_gains(gain: Floats, neighbour: Ints, taken: Ints) -> Floats:
    out = np.zeros((len(gain), len(taken)))
    for e in range(len(gain)):
        for n in range(len(taken)):
            for k in range(taken.shape[1]):
                other = neighbour[e, k]
                if taken[n, k] and (other < 0 or not taken[n, other]):
                    out[e, n] += gain[e, k, taken[n, k] - 1]
    return out


def _radiation(batch: Batch, jets: Ints, taken: Ints) -> Floats:
    """What each row of `taken` gains in ln w, since its legs may have radiated the free jets."""
    is_neighbour = (jets + batch.neighbour[jets])[:, :, None] == jets[:, None]
    neighbour = (is_neighbour * np.arange(1, jets.shape[1] + 1)).sum(axis=2) - 1
    return _radiation_gains(np.logaddexp(0.0, batch.log_radiated[jets]), neighbour, taken)


def _log_mass(p: Floats, unit: float) -> Floats:
    return np.asarray(np.log(np.maximum(mass(p), 1.0) / unit))


def _log_student(pull: Floats) -> Floats:
    return -2.5 * np.log1p(pull**2 / 4)


@kernel
def _best(
    tables: Floats, entries: NDArray[np.int32], offset: Floats, coverage: float, most: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """The event, the deal and the guess of each that is kept; and each event's share in those."""
    room = len(tables) * min(2 * most, len(entries))
    event, deal, kept = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    guess, counts, filled = np.empty(len(entries)), np.empty(_BINS), 0
    weights, listed = np.exp(-_BIN * np.arange(_BINS)), np.empty(len(tables))
    for e in range(len(tables)):
        best = -np.inf
        for n in range(len(entries)):
            value = offset[n]
            for k in range(entries.shape[1]):
                value += tables[e, entries[n, k]]
            guess[n], best = value, max(best, value)
        counts[:] = 0.0
        for n in range(len(entries)):
            if guess[n] > best - _BIN * (_BINS - 1):
                counts[int((best - guess[n]) / _BIN)] += 1
        total = np.sum(counts * weights)
        is_enough = np.cumsum(counts * weights) >= coverage * total
        bins = 1 + np.argmax(is_enough | (np.cumsum(counts) >= most))
        least, listed[e] = best - _BIN * bins, np.sum((counts * weights)[:bins]) / total
        stop = filled + 2 * most
        for n in range(len(entries)):
            if guess[n] > least and filled < stop:
                event[filled], deal[filled], kept[filled] = e, n, guess[n]
                filled += 1
    return event[:filled], deal[:filled], kept[:filled], listed
