"""The ways to deal jets to the legs of a process, some of which may get none."""

import itertools
import math
from functools import lru_cache

import numpy as np

from hepeff._arrays import Ints
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.topology import Topology

# With more lost jets than this, an event says little about any hypothesis.
MAX_LOST = 2


def count_assignments(topology: Topology, jets: int) -> int:
    """With a jet on every leg, before tags prune them; swaps within a class count once."""
    return math.perm(jets, len(topology.jets)) // len(topology.variants)


def losable(topology: Topology) -> list[int]:
    """One leg of each class, but for those whose integral would diverge.

    These are the massless partons of the production, or of a resonance that holds all legs, as at a
    lepton collider. Nor can one of such a resonance's only two daughters be lost: it could lie ever
    closer to the other, with ever more energy.
    """
    legs = topology.legs

    def converges(leg: int) -> bool:
        is_massive = bool(topology.masses[leg] > 0)
        if legs[leg].mother in topology.whole:
            return is_massive and len(legs) > 2
        return is_massive or legs[leg].mother >= 0

    return [group[-1] for group in topology.classes if converges(group[-1])]


@lru_cache(maxsize=1024)
def losses(topology: Topology, most: int) -> list[tuple[int, ...]]:
    """The sets of up to so many legs that may be lost together: the last of their classes.

    Two are lost only where at least as many are measured. One at most is of the production: without
    a pair that a gluon splits into, the event is one of a simpler process, and the integral is
    nearly singular.
    """
    classes = [group for group in topology.classes if group[-1] in losable(topology)]
    found = []
    for size in range(min(most, MAX_LOST, max(len(topology.jets) // 2, 1)) + 1):
        for chosen in itertools.combinations_with_replacement(classes, size):
            legs = {leg for group in chosen for leg in group[-chosen.count(group) :]}
            if len(legs) == size and sum(topology.legs[leg].mother < 0 for leg in legs) < 2:
                found.append(tuple(sorted(legs)))
    return found


@lru_cache(maxsize=1024)
def fewest_jets(topology: Topology) -> int:
    """With fewer jets than these, an event gets no weight.

    An event that must have lost two b quarks has most likely lost those of the production, if there
    is such a pair. `losses` leaves that out, so the weight would be far too low.
    """
    b_quarks = [leg for leg in topology.jets if topology.roles[leg] is Role.B_JET]
    has_pair = sum(topology.legs[leg].mother < 0 for leg in b_quarks) >= 2
    fewest = len(topology.jets) - len(losses(topology, MAX_LOST)[-1])
    return max(fewest, len(b_quarks) - 1) if has_pair else fewest


def deals(topology: Topology, jets: int, lost: tuple[int, ...]) -> Ints:
    """Of shape (deals, legs): each leg's jet, counted from 0, or -1. They rise within a class."""
    rank, used = np.full((1, len(topology.legs)), -1), np.zeros(1, np.int64)
    for group in topology.classes:
        legs = [leg for leg in group if leg not in lost]
        hands = list(itertools.combinations(range(jets), len(legs)))
        table = np.array(hands, np.int64).reshape(len(hands), len(legs))
        taken = (1 << table).sum(axis=1)
        before, hand = np.nonzero(used[:, None] & taken == 0)
        rank, used = rank[before], used[before] | taken[hand]
        rank[:, legs] = table[hand]
    return rank
