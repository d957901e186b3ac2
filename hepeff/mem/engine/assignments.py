"""Which measured object stands for which leg, and how probable each choice is beforehand."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.batch import Batch
from hepeff.mem.engine.deals import MAX_LOST, count_assignments, deals, fewest_jets, losable, losses
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.shortlist import MOST_KEPT, shortlist
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.status import Status
from hepeff.mem.transfer.detector import Kind

# At most this many jets beyond the legs take part, and fewer if they would give more assignments:
# than the first number with constant tag rates, or than the second with a `shortlist`.
MAX_SPARE_JETS, MAX_ASSIGNMENTS = (3, 5), (2000, 16000)


class Assignments(NamedTuple):
    """A table with one row for each assignment, sorted by event.

    Attributes
    ----------
    event
        Its place in the batch.
    flavours
        The place, in `Model.flavours`, of the codes of the exactly measured legs.
    exact
        Of shape (rows, exactly measured legs): the place of each among the event's leptons and
        photons.
    rank
        Of shape (rows, legs): the place of each leg's jet among the `candidate_jets`, or -1.
    log_guess
        ln of a rough guess at its weight, up to a constant for each event.
    listed
        The share of all guesses that the event's table holds. Its rows stand for the rest too.
    """

    event: Ints
    flavours: Ints
    exact: Ints
    rank: Ints
    log_guess: Floats
    listed: Floats

    def take(self, rows: Ints) -> "Assignments":
        return Assignments._make(column[rows] for column in self)


def assignments(
    model: Model, batch: Batch, events: Ints
) -> tuple[dict[tuple[int, ...], Assignments], Ints]:
    """The tables of these events for each set of lost legs, and each event's `Status` so far.

    They hold all orders of the leading leptons and photons that fit. A fitted detector model has
    the assignments of its `shortlist`, with up to two lost legs. Constant tag rates keep those that
    leave the fewest tagged jets off the b legs. One leg may then be lost where the event may
    recoil, since radiation can have taken its place, and otherwise as many as jets are lacking.
    """
    topology, candidates = model.topology, candidate_jets(model.topology, batch)[events]
    jets, tagged = (candidates >= 0).sum(axis=1), np.append(batch.tags, 0)[candidates].sum(axis=1)
    is_fitted = batch.is_fitted[events] & bool(topology.jets)
    status = np.full(len(events), Status.GOOD)
    parts: dict[tuple[int, ...], list[Assignments]] = {}
    kinds = np.c_[jets, is_fitted, tagged * ~is_fitted, batch.pdg[events]]
    for (count, fitted, tags, *pdg), members in alike(kinds):
        orders = fitting_orders(tuple(filter(None, pdg)), model.flavours)
        if not orders or count < fewest_jets(topology):
            status[members] = Status.TOO_FEW_JETS if orders else Status.WRONG_LEPTONS
            continue
        most_lost = max(len(topology.jets) - count, (not model.balanced) * (1 + fitted))
        sets = losses(topology, most_lost)
        own = events[members], candidates[members, :count]
        for order in orders:
            if fitted:
                event, loss, rank, guess, listed = shortlist(model, batch, *own, order, most_lost)
            else:
                event, loss, rank, guess = _by_tags(model, batch, *own, tags, most_lost)
                listed = np.ones(len(event))
            flavours = np.full(len(event), model.flavours.index(tuple(pdg[i] for i in order)))
            exact = np.tile(np.array(order, np.int64), (len(event), 1))
            rows = Assignments(event, flavours, exact, rank, guess, listed)
            for number in np.unique(loss).tolist():
                parts.setdefault(sets[number], []).append(rows.take(np.flatnonzero(loss == number)))
    tables = {}
    for lost in filter(parts.__contains__, losses(topology, MAX_LOST)):
        table = Assignments(*map(np.concatenate, zip(*parts[lost], strict=True)))
        tables[lost] = table.take(np.argsort(table.event, kind="stable"))
    return tables, status


def alike(table: Ints) -> Iterator[tuple[tuple[int, ...], Ints]]:
    """Each distinct row, with the places where it stands."""
    found: dict[tuple[int, ...], list[int]] = {}
    for n, row in enumerate(table.tolist()):
        found.setdefault(tuple(row), []).append(n)
    return ((row, np.array(members)) for row, members in found.items())


@lru_cache(maxsize=4096)
def fitting_orders(
    pdg: tuple[int, ...], flavours: tuple[tuple[int, ...], ...]
) -> list[tuple[int, ...]]:
    """The orders, as places in `pdg`, of the first objects that have one of these flavours."""
    contents = {tuple(sorted(final)) for final in flavours}
    for chosen in itertools.combinations(range(len(pdg)), len(flavours[0])):
        if tuple(sorted(pdg[i] for i in chosen)) in contents:
            orders = itertools.permutations(chosen)
            return [order for order in orders if tuple(pdg[i] for i in order) in flavours]
    return []


def candidate_jets(topology: Topology, batch: Batch) -> Ints:
    """The jets that take part in each event's assignments: tagged ones first, then by falling pT.

    The rows are padded with -1, and end with one, which the rank -1 of a leg without a jet finds.
    """
    most = _jets_considered(topology)
    if most not in batch.candidates:
        order = np.lexsort((-batch.jet_pt, -batch.tags, batch.jet_owner))
        rank = groups.places(batch.jet_counts)
        batch.candidates[most] = table = np.full((len(batch), max(most) + 1), -1)
        is_taken = rank < np.take(most, batch.is_fitted[batch.jet_owner])
        table[batch.jet_owner[is_taken], rank[is_taken]] = order[is_taken]
    return batch.candidates[most]


def log_prior(batch: Batch, event: Ints, jet: Ints, kinds: Ints) -> Floats:
    """ln of the probability of the tags, and of the density of the jets left over.

    `jet` has the shape (assignments, legs with a jet), and `kinds` says what those legs are.
    """
    taken = batch.log_tag[jet, kinds] - batch.log_extra[jet]
    return np.asarray(batch.total(batch.log_extra)[event] + taken.sum(axis=1))


def count_rows(topology: Topology, jets: Ints, *, is_fitted: bool) -> Ints:
    """About the most assignments that events with so many jets can have, with any lost leg."""
    most, lost = _jets_considered(topology)[is_fitted], len(losable(topology))
    counts = [
        count_assignments(topology, n) + lost * count_assignments(topology, n + 1) // (n + 1)
        for n in range(most + 1)
    ]
    if (legs := len(topology.jets)) >= MAX_LOST:
        counts[legs - MAX_LOST] = count_assignments(topology, legs)
    found = np.take(counts, np.minimum(jets, most))
    return np.minimum(2 * found, 2 * MOST_KEPT) if is_fitted else found


@lru_cache(maxsize=1024)
def _jets_considered(topology: Topology) -> tuple[int, ...]:
    """With constant tag rates, and with a fitted detector model."""
    legs, found = len(topology.jets), []
    for spare, most in zip(MAX_SPARE_JETS, MAX_ASSIGNMENTS, strict=True):
        sizes = range(legs, legs + spare + 1)
        found.append(
            max((n for n in sizes if count_assignments(topology, n) <= most), default=legs)
        )
    return tuple(found)


def _by_tags(
    model: Model, batch: Batch, events: Ints, jets: Ints, tagged: int, most_lost: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """As `shortlist`, for events whose first `tagged` candidates are tagged."""
    lost, rank = _most_tags_used(model.topology, jets.shape[1], tagged, most_lost)
    # The tags' odds are the same in all these events. The rank -1 finds the row of zeros.
    log_tag, legs = batch.log_tag[jets[0]], model.topology.jets
    gain = np.vstack([log_tag, np.zeros(log_tag.shape[1])])
    gain[:-1] -= log_tag[:, Kind.LIGHT, None]
    guess = gain[rank[:, legs], model.kinds[legs]].sum(axis=1)
    size = len(events)
    return (
        events.repeat(len(rank)),
        np.tile(lost, size),
        np.tile(rank, (size, 1)),
        np.tile(guess, size),
    )


@lru_cache(maxsize=1024)
def _most_tags_used(
    topology: Topology, jets: int, tagged: int, most_lost: int
) -> tuple[Ints, Ints]:
    """Each deal's place in `losses`, and its ranks."""
    ranks = [deals(topology, jets, lost) for lost in losses(topology, most_lost)]
    lost, rank = np.arange(len(ranks)).repeat([len(each) for each in ranks]), np.vstack(ranks)
    is_b = [role is Role.B_JET for role in topology.roles]
    used = ((rank >= 0) & (rank < tagged))[:, is_b].sum(axis=1)
    return lost[used == used.max()], rank[used == used.max()]
