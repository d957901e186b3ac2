"""Which measured object stands for which leg, and how probable each choice is beforehand."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff.mem.engine.observation import Observation, Versions
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.settings import Settings

# Jets beyond those of the hard process: their mean number, with a spectrum of 1/pT² and flat in η.
EXTRA_JETS = 1.5
# At most this many jets beyond the legs take part, and fewer if they would give more assignments.
MAX_SPARE_JETS, MAX_ASSIGNMENTS = 3, 2000
# Only the leading leptons and photons are searched for a set that fits.
MAX_EXACT_OBJECTS = 10


class JetAssignments(NamedTuple):
    """`jet` (assignments, legs) is each leg's jet or -1; `lost` is the jet leg that has none."""

    lost: int | None
    jet: Ints


def lepton_assignments(
    event: Observation, flavours: frozenset[tuple[int, ...]]
) -> list[tuple[int, ...]]:
    """All orders, for the exactly measured legs, of the leading set of objects that fits them."""
    pt = np.hypot(event.exact[:, 1], event.exact[:, 2])
    leading = np.argsort(-pt, kind="stable")[:MAX_EXACT_OBJECTS].tolist()
    orders = fitting_orders(tuple(event.pdg[leading].tolist()), flavours)
    return [tuple(leading[i] for i in order) for order in orders]


@lru_cache(maxsize=4096)
def fitting_orders(
    pdg: tuple[int, ...], flavours: frozenset[tuple[int, ...]]
) -> list[tuple[int, ...]]:
    """The orders, as places in `pdg`, of the first objects that have one of these flavours."""
    contents = {tuple(sorted(final)) for final in flavours}
    for chosen in itertools.combinations(range(len(pdg)), len(next(iter(flavours)))):
        if tuple(sorted(pdg[i] for i in chosen)) in contents:
            orders = itertools.permutations(chosen)
            return [order for order in orders if tuple(pdg[i] for i in order) in flavours]
    return []


def jet_assignments(
    topology: Topology, event: Observation, *, balanced: bool
) -> list[JetAssignments]:
    """The assignments that leave the fewest tagged jets off the b legs.

    One leg may be lost: always if a jet is lacking, and also where the event may recoil, since
    radiation can then have taken its place.
    """
    ranked = candidate_jets(topology, event)
    tagged = 0 if event.tags is None else int(event.tags[ranked].sum())
    may_lose = len(ranked) < len(topology.jets) or not balanced
    # The index -1 of a leg without a jet finds the entry appended last.
    return [
        JetAssignments(lost, np.append(ranked, -1)[ranks])
        for lost, ranks in _dealt(topology, len(ranked), tagged, may_lose)
    ]


def candidate_jets(topology: Topology, event: Observation) -> Ints:
    """The jets that take part in the assignments: the tagged ones first, then by falling pT."""
    tags = np.zeros(len(event.jets), np.int64) if event.tags is None else event.tags
    return np.lexsort((-event.jet_pt, -tags))[: _jets_considered(topology)]


def log_prior(
    versions: Versions, version: Ints, jet: Ints, is_b: Flags, settings: Settings
) -> Floats:
    """ln of the density of the jets left over, times the tags' probability over that of right tags.

    `jet` (assignments, legs with a jet) points into the jets of all `versions`, `version` says
    whose they are, and `is_b` marks the b legs.
    """
    log_extra = log_extra_density(versions.jet_pt, settings)
    value = versions.total(log_extra)[version] - log_extra[jet].sum(axis=1)
    if versions.tags is not None:
        right = versions.tags[jet[:, is_b]].sum(axis=1)
        value += log_tag_odds(
            versions.total(versions.tags)[version] - right, is_b.sum() - right, settings
        )
    return value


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


def losable(topology: Topology) -> list[int]:
    """One leg of each class. Losing a massless parton of the production would diverge."""
    last = (group[-1] for group in topology.classes)
    return [leg for leg in last if topology.legs[leg].mother >= 0 or topology.masses[leg] > 0]


@lru_cache(maxsize=1024)
def _jets_considered(topology: Topology) -> int:
    least = len(topology.jets)
    sizes = range(least, least + MAX_SPARE_JETS + 1)
    return max(
        (n for n in sizes if count_assignments(topology, n) <= MAX_ASSIGNMENTS), default=least
    )


@lru_cache(maxsize=1024)
def _dealt(
    topology: Topology, jets: int, tagged: int, may_lose: bool
) -> list[tuple[int | None, Ints]]:
    """For each lost leg, the rank of each leg's jet; the first `tagged` ranks are tagged."""
    is_b = [role is Role.B_JET for role in topology.roles]
    found = []
    for lost in [None, *losable(topology)] if may_lose else [None]:
        classes = [[leg for leg in group if leg != lost] for group in topology.classes]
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
