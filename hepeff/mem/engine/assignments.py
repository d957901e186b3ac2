"""Which measured object stands for which leg, and how probable each choice is beforehand."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine import groups
from hepeff.mem.engine.batch import Batch
from hepeff.mem.engine.model import Model
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.settings import Settings
from hepeff.mem.status import Status

# Jets beyond those of the hard process: their mean number, with a spectrum of 1/pT² and flat in η.
EXTRA_JETS = 1.5
# At most this many jets beyond the legs take part, and fewer if they would give more assignments.
MAX_SPARE_JETS, MAX_ASSIGNMENTS = 3, 2000
# With more lost jets than this, an event says little about any hypothesis.
MAX_LOST = 2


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
    """

    event: Ints
    flavours: Ints
    exact: Ints
    rank: Ints

    def take(self, rows: Ints) -> "Assignments":
        return Assignments(*(column[rows] for column in self))


def assignments(
    model: Model, batch: Batch, events: Ints
) -> tuple[dict[tuple[int, ...], Assignments], Ints]:
    """The tables of these events for each set of lost legs, and each event's `Status` so far.

    They hold all orders of the leading leptons and photons that fit, with those assignments of
    jets that leave the fewest tagged jets off the b legs. One leg may be lost: always if a jet is
    lacking, and also where the event may recoil, since radiation can then have taken its place.
    Two are lost if two jets are lacking, and at least as many are measured.
    """
    topology, candidates = model.topology, candidate_jets(model.topology, batch)[events]
    jets, tagged = (candidates >= 0).sum(axis=1), np.append(batch.tags, 0)[candidates].sum(axis=1)
    status = np.full(len(events), Status.GOOD)
    parts: dict[tuple[int, ...], list[Assignments]] = {}
    for (count, tags, *pdg), members in alike(np.c_[jets, tagged, batch.pdg[events]]):
        orders = fitting_orders(tuple(filter(None, pdg)), model.flavours)
        deals = _dealt(topology, count, tags, max(len(topology.jets) - count, not model.balanced))
        if not (orders and deals):
            status[members] = Status.TOO_FEW_JETS if orders else Status.WRONG_LEPTONS
        for order, (lost, rank) in itertools.product(orders, deals):
            event = events[members].repeat(len(rank))
            flavours = np.full(len(event), model.flavours.index(tuple(pdg[i] for i in order)))
            exact = np.tile(np.array(order, np.int64), (len(event), 1))
            part = Assignments(event, flavours, exact, np.tile(rank, (len(members), 1)))
            parts.setdefault(lost, []).append(part)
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
    order = np.lexsort((-batch.jet_pt, -batch.tags, batch.jet_owner))
    rank, most = groups.places(batch.jet_counts), _jets_considered(topology)
    table, is_taken = np.full((len(batch), most + 1), -1), rank < most
    table[batch.jet_owner[is_taken], rank[is_taken]] = order[is_taken]
    return table


def log_priors(
    batch: Batch, event: Ints, jet: Ints, is_b: Flags, settings: Settings
) -> tuple[Floats, Floats]:
    """ln of the density of the jets left over, and ln of the tags' odds against right tags.

    `jet` has the shape (assignments, legs with a jet), and `is_b` marks the b legs among those.
    """
    log_extra, right = log_extra_density(batch.jet_pt, settings), batch.tags[jet[:, is_b]].sum(1)
    log_odds = log_tag_odds(batch.total(batch.tags)[event] - right, is_b.sum() - right, settings)
    left_over = batch.total(log_extra)[event] - log_extra[jet].sum(axis=1)
    return left_over, log_odds * batch.has_tags[event]


def log_extra_density(pt: Floats, settings: Settings) -> Floats:
    """ln of the density of a jet that no leg takes."""
    pt_min, eta_max = settings.jet_cuts
    threshold = max(pt_min, 1.0)
    return np.log(EXTRA_JETS * threshold / (4 * np.pi * eta_max * np.maximum(pt, threshold) ** 2))


def log_tag_odds(mistags: Floats | Ints, missed: Floats | float, settings: Settings) -> Floats:
    """What it costs that tagged jets are no b quarks, and that b quarks are not tagged."""
    efficiency, rate = settings.tag_efficiency, settings.mistag_rate
    return mistags * math.log(rate / efficiency) + missed * math.log((1 - efficiency) / (1 - rate))


def count_assignments(topology: Topology, jets: int) -> int:
    """With a jet on every leg, before tags prune them; swaps within a class count once."""
    return math.perm(jets, len(topology.jets)) // len(topology.variants)


def count_rows(topology: Topology, jets: Ints) -> Ints:
    """About the most assignments that events with so many jets can have, with any lost leg."""
    considered, lost = np.minimum(jets, _jets_considered(topology)), len(losable(topology))
    counts = [
        count_assignments(topology, n) + lost * count_assignments(topology, n + 1) // (n + 1)
        for n in range(_jets_considered(topology) + 1)
    ]
    if (legs := len(topology.jets)) >= MAX_LOST:
        counts[legs - MAX_LOST] = count_assignments(topology, legs)
    return np.take(counts, considered)


def losable(topology: Topology) -> list[int]:
    """One leg of each class. Losing a massless parton of the production would diverge."""
    last = (group[-1] for group in topology.classes)
    return [leg for leg in last if topology.legs[leg].mother >= 0 or topology.masses[leg] > 0]


@lru_cache(maxsize=1024)
def losses(topology: Topology, most: int) -> list[tuple[int, ...]]:
    """The sets of up to so many legs that may be lost together: the last of their classes."""
    classes = [group for group in topology.classes if group[-1] in losable(topology)]
    found = []
    for size in range(min(most, MAX_LOST, max(len(topology.jets) // 2, 1)) + 1):
        for chosen in itertools.combinations_with_replacement(classes, size):
            legs = {leg for group in chosen for leg in group[-chosen.count(group) :]}
            found += [tuple(sorted(legs))] * (len(legs) == size)
    return found


@lru_cache(maxsize=1024)
def _jets_considered(topology: Topology) -> int:
    least = len(topology.jets)
    sizes = range(least, least + MAX_SPARE_JETS + 1)
    return max(
        (n for n in sizes if count_assignments(topology, n) <= MAX_ASSIGNMENTS), default=least
    )


@lru_cache(maxsize=1024)
def _dealt(
    topology: Topology, jets: int, tagged: int, most_lost: int
) -> list[tuple[tuple[int, ...], Ints]]:
    """For each set of lost legs, the rank of each leg's jet; the first `tagged` are tagged."""
    is_b = [role is Role.B_JET for role in topology.roles]
    found = []
    for lost in losses(topology, most_lost):
        classes = [[leg for leg in group if leg not in lost] for group in topology.classes]
        deals = list(_deals([len(group) for group in classes], range(jets)))
        if deals:
            ranks = np.full((len(deals), len(topology.legs)), -1)
            ranks[:, list(itertools.chain(*classes))] = deals
            found.append((lost, ranks, ((ranks >= 0) & (ranks < tagged))[:, is_b].sum(axis=1)))
    most = max((used.max() for _, _, used in found), default=0)
    return [(lost, ranks[used == most]) for lost, ranks, used in found if used.max() == most]


def _deals(sizes: Sequence[int], jets: Sequence[int]) -> Iterator[tuple[int, ...]]:
    if not sizes:
        yield ()
        return
    for hand in itertools.combinations(jets, sizes[0]):
        for rest in _deals(sizes[1:], [jet for jet in jets if jet not in hand]):
            yield hand + rest
