"""The flavour combinations of a process, listed as MadGraph lists them."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hepeff.mem.amplitudes import model
from hepeff.mem.amplitudes.diagrams import Diagrams, VertexTable
from hepeff.mem.amplitudes.size import check_size
from hepeff.mem.amplitudes.syntax import Particle, Step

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
            subprocess = _combine(initial, final, own[initial, final], chosen)
            found.setdefault(subprocess.identity, subprocess)
        return list(found.values())

    return expand(core)


def with_diagrams(step: Step, vertices: VertexTable) -> Allowed:
    """The flavours that have a diagram in the Standard Model."""
    incoming = {pair: _representative(step, *pair) for pair in conserving_flavours(step, {})}
    distinct = set(incoming.values())
    check_size(step, distinct)
    diagrams = {legs: Diagrams(step, legs, vertices) for legs in distinct}
    _select_orders(step, list(diagrams.values()))
    return {pair: diagrams[legs] for pair, legs in incoming.items() if diagrams[legs].ends}


def _combine(
    initial: Flavours, final: Flavours, diagrams: Diagrams, decays: Sequence[Subprocess | None]
) -> Subprocess:
    pairs = list(zip(final, decays, strict=True))
    copies = Counter(decay.identity if decay else pdg for pdg, decay in pairs)
    symmetry = math.prod(map(math.factorial, copies.values()))
    return Subprocess(
        initial,
        tuple(leaf for pdg, decay in pairs for leaf in (decay.final if decay else [pdg])),
        Tree(diagrams, tuple(decay.tree if decay else None for decay in decays)),
        symmetry * math.prod(decay.symmetry for decay in decays if decay),
        (initial, frozenset(copies.items())),
    )


def _select_orders(step: Step, candidates: list[Diagrams]) -> None:
    """Without explicit orders, keep the lowest QED order that any flavour reaches."""
    lowest = min((qed for diagrams in candidates for qed, _ in diagrams.ends), default=None)
    if lowest is None:
        step.place.refuse(
            "no tree-level diagram of the Standard Model gives this"
            if candidates
            else "this conserves no quark and lepton numbers in each generation (CKM is 1)"
        )
    if not step.orders:
        for diagrams in candidates:
            diagrams.ends = [end for end in diagrams.ends if end[0] == lowest]


def conserving_flavours(step: Step, new: Mapping[int, int]) -> Iterator[tuple[Flavours, Flavours]]:
    """Initial and final states with equal charges; `new` gives other particles' in thirds."""

    def total(flavours: Flavours) -> int:
        return sum(new[pdg] if pdg in new else _charges(pdg) for pdg in flavours)

    finals: dict[int, list[Flavours]] = {}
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


@functools.cache
def _charges(pdg: int) -> int:
    """The electric charge and each generation's fermion number, packed so that they add."""
    number = 256 ** model.generation(pdg) if model.is_fermion(pdg) else 0
    return model.three_charges(pdg) + (number if pdg > 0 else -number)


def _representative(step: Step, initial: Flavours, final: Flavours) -> Flavours:
    """The legs as incoming particles, with the massless generations renamed by first appearance."""
    legs = (*(initial if len(initial) == 2 else ()), *map(model.anti, final))
    named = step.forbidden | step.forbidden_s_channels
    named |= {pdg for group in step.required_s_channels for pdg in group}
    for first in (1, 6):
        light = [model.generation(pdg) for pdg in legs if model.generation(pdg) - first in (0, 1)]
        distinguished = any(model.generation(pdg) - first in (0, 1) for pdg in named)
        if light and light[0] != first and not distinguished:
            shift = {first: 2, first + 1: -2}
            legs = tuple(
                pdg + shift.get(model.generation(pdg), 0) * (1 if pdg > 0 else -1) for pdg in legs
            )
    return legs
