"""The flavour combinations of a process, listed as MadGraph lists them."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hepeff.mem.amplitudes.diagrams import Diagrams
from hepeff.mem.amplitudes.orders import Orders
from hepeff.mem.amplitudes.polarisation import check_polarisations
from hepeff.mem.amplitudes.size import check_size
from hepeff.mem.amplitudes.syntax import Particle, Step
from hepeff.mem.amplitudes.theory import Theory

MAX_SUBPROCESSES = 20_000
Flavours = tuple[int, ...]
# Initial and final flavours of one step, with their diagrams; a plug-in has none.
Allowed = Mapping[tuple[Flavours, Flavours], Any]


class Tree(NamedTuple):
    """The diagrams of a step and of its decays. Flavours that only differ in name share one."""

    diagrams: Diagrams
    decays: tuple["Tree | None", ...]  # one for each final particle of the step


class Subprocess(NamedTuple):
    initial: Flavours
    final: Flavours  # after all decays
    tree: Tree
    symmetry: int  # the permutations of identical particles and of identical decay chains
    identity: tuple[object, ...]  # equal for chains that differ only in their order


def list_subprocesses(core: Step, allowed: Callable[[Step], Allowed]) -> list[Subprocess]:
    """Combine the flavours that are allowed in each step."""

    @functools.cache
    def expand(step: Step) -> list[Subprocess]:
        own = allowed(step)
        decays: list[Sequence[Subprocess | None]] = [
            expand(p.decay) if p.decay else [None] for p in step.final
        ]
        if len(own) * math.prod(map(len, decays)) > MAX_SUBPROCESSES:
            step.place.refuse(f"more than {MAX_SUBPROCESSES:,} combinations of flavours")
        found: dict[object, Subprocess] = {}
        for (initial, final), chosen in itertools.product(own, itertools.product(*decays)):
            subprocess = _combine(step, initial, final, own[initial, final], chosen)
            found.setdefault(subprocess.identity, subprocess)
        return list(found.values())

    return expand(core)


def with_diagrams(step: Step, theory: Theory, spend: Callable[[int], None]) -> Allowed:
    """The flavours that have a diagram."""
    check_polarisations(step, theory)
    pairs = conserving_flavours(step, theory.charges.__getitem__)
    incoming = {pair: _representative(step, theory, *pair) for pair in pairs}
    if not incoming:
        step.place.refuse(
            f"this breaks a conservation law of {theory.model.name}, such as those of the quark "
            "and lepton numbers of each generation"
        )
    distinct, orders = set(incoming.values()), Orders(step, theory)
    check_size(step, ([theory.supported(pdg) for pdg in legs] for legs in distinct))
    diagrams = {legs: Diagrams(step, legs, theory, orders, spend) for legs in distinct}
    tags = {tag for each in diagrams.values() for tag, _ in each.ends}
    if not tags:
        step.place.refuse(f"no tree-level diagram of {theory.model.name} gives this")
    if orders.keeps_lowest:  # that any flavour reaches
        lowest = min(map(orders.weight, tags))
        for each in diagrams.values():
            each.ends = [end for end in each.ends if orders.weight(end[0]) == lowest]
    return {pair: diagrams[legs] for pair, legs in incoming.items() if diagrams[legs].ends}


def _combine(
    step: Step,
    initial: Flavours,
    final: Flavours,
    diagrams: Diagrams,
    decays: Sequence[Subprocess | None],
) -> Subprocess:
    pairs = list(zip(final, decays, strict=True))
    kinds = (decay.identity if decay else pdg for pdg, decay in pairs)
    spins = ((particle.helicities, particle.is_uncorrelated) for particle in step.final)
    copies = Counter(zip(kinds, spins, strict=True))
    symmetry = math.prod(map(math.factorial, copies.values()))
    return Subprocess(
        initial,
        tuple(leaf for pdg, decay in pairs for leaf in (decay.final if decay else [pdg])),
        Tree(diagrams, tuple(decay.tree if decay else None for decay in decays)),
        symmetry * math.prod(decay.symmetry for decay in decays if decay),
        (initial, frozenset(copies.items())),
    )


def conserving_flavours(
    step: Step, charge: Callable[[int], float]
) -> Iterator[tuple[Flavours, Flavours]]:
    """Initial and final states with equal sums of the charge of each PDG code."""

    def total(flavours: Flavours) -> float:
        return round(sum(map(charge, flavours)), 6)

    finals: dict[float, list[Flavours]] = {}
    for final in _unordered(step.final):
        finals.setdefault(total(final), []).append(final)
    for initial in itertools.product(*(particle.pdgs for particle in step.initial)):
        yield from ((initial, final) for final in finals.get(total(initial), ()))


def _unordered(particles: list[Particle]) -> list[Flavours]:
    """Each multiset of flavours once, in the order in which it first comes up."""
    first: dict[Flavours, Flavours] = {(): ()}
    for particle in particles:
        shorter, first = first.values(), {}
        for start, pdg in itertools.product(shorter, particle.pdgs):
            first.setdefault(tuple(sorted((*start, pdg))), (*start, pdg))
    return list(first.values())


def _representative(step: Step, theory: Theory, initial: Flavours, final: Flavours) -> Flavours:
    """The legs as incoming particles, with the massless generations renamed by first appearance."""
    legs = (*(initial if len(initial) == 2 else ()), *map(theory.anti, final))
    named = step.forbidden | step.forbidden_s_channels
    named |= {pdg for group in step.required_s_channels for pdg in group}
    named |= set(initial if len(initial) == 1 else ())
    for swap in theory.symmetries:
        first = next((pdg for pdg in legs if pdg in swap), None)
        if first and abs(swap[first]) < abs(first) and not named & swap.keys():
            legs = tuple(swap.get(pdg, pdg) for pdg in legs)
    return legs
