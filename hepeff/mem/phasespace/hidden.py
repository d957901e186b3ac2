"""Resonances that a process's string does not name, though its diagrams have them.

Examples are the W in ``p p > e+ ve b b~``, and in ttbb a top that is on its pole before it radiates
the b quarks.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hepeff.mem.particles import ROLES, Role
from hepeff.mem.process import Leg, Process, Resonance

# Below this width in GeV, integrals take the narrow-width approximation, as MadWeight's do.
NARROW_WIDTH = 0.1
# A diagram with a hidden resonance is about this times |m² / (s - m² + i m Γ)|² of one without. A
# narrow resonance couples weakly, so its peak is no higher than the limit.
_STRENGTH, _HIGHEST_PEAK = 0.15, 1e4
# Beyond this many channels, the diagrams with the lowest peaks are left to the main one.
MAX_CHANNELS = 12
_NAMES = {6: "t", 23: "z", 24: "w", 25: "h"}

Diagram = tuple[Resonance, ...]


def is_sharp(legs: Sequence[Leg], each: Resonance, resolutions: Mapping[Role, float]) -> bool:
    """Whether it decays to leptons and photons alone, and is narrower than their resolution."""
    roles = _roles(legs, each)
    resolution = max(resolutions.get(role, 0.0) for role in roles)
    return roles <= {Role.LEPTON, Role.PHOTON} and each.width < resolution * each.mass


def _roles(legs: Sequence[Leg], each: Resonance) -> set[Role]:
    return {ROLES.get(abs(legs[leg].pdgs[0]), Role.INVISIBLE) for leg in each.legs}


def peak_height(hidden: Resonance) -> float:
    """About how far a diagram with this resonance on its pole stands above one without it."""
    return min(_STRENGTH * (hidden.mass / hidden.width) ** 2, _HIGHEST_PEAK)


def hidden_resonances(process: Process, resolutions: Mapping[Role, float]) -> list[Diagram]:
    """The distinct sets of them that stand together in a diagram, in a fixed order.

    Left out are those that cannot come near their mass, and those of leptons and photons alone
    whose mass is measured to better than their width.
    """

    def matters(each: Resonance) -> bool:
        is_measured = _roles(process.legs, each) <= {Role.LEPTON, Role.PHOTON}
        is_known = is_measured and not is_sharp(process.legs, each, resolutions)
        return each.width > 0 and not is_known and _lightest(process, each) < each.mass

    found = set()
    for peaks in process.peaks():
        inside = (
            Resonance(_NAMES.get(pdg, "x"), pdg, *process.pole(pdg), -1, tuple(sorted(legs)))
            for legs, pdg in sorted(peaks)
        )
        found.add(tuple(filter(matters, inside)))
    return sorted(found, key=lambda diagram: [(each.legs, each.pdg) for each in diagram])


def _lightest(process: Process, hidden: Resonance) -> float:
    """Its least mass with the named resonances in it on their poles, but for its own later self."""
    free, mass = set(hidden.legs), 0.0
    for named in reversed(process.resonances):
        if set(named.legs) <= free and abs(named.pdg) != hidden.pdg:
            free, mass = free - set(named.legs), mass + named.mass
    return mass + sum(process.legs[leg].mass for leg in free)


def peak_sets(process: Process, diagram: Diagram) -> list[Diagram]:
    """The sets of a diagram's hidden resonances that have a peak together.

    A wide one that is too light for the resonances in it, as the first Z of Z* → Z H, is usually
    far above its pole while they are on theirs. That is a peak of its own. It is on its pole while
    they are below theirs only if none of them is narrow and heavier.
    """

    def inside(outer: Resonance) -> list[Resonance]:
        return [r for r in (*process.resonances, *diagram) if set(r.legs) < set(outer.legs)]

    def is_squeezed(outer: Resonance) -> bool:
        inner = inside(outer)
        direct = [r for r in inner if not any(set(r.legs) < set(other.legs) for other in inner)]
        return outer.width >= NARROW_WIDTH and sum(r.mass for r in direct) >= outer.mass

    def is_possible(outer: Resonance) -> bool:
        return all(r.width >= NARROW_WIDTH or r.mass <= outer.mass for r in inside(outer))

    return [tuple(filter(is_possible, diagram)), tuple(r for r in diagram if not is_squeezed(r))]


def main_tree(process: Process, diagrams: list[Diagram]) -> Diagram:
    """The resonances of the string, and those of its most resonant diagram.

    That leaves out one which holds a named resonance, and a narrow one unless every diagram has
    it, since nothing but its pole would then be integrated over.
    """

    def can_be_named(each: Resonance) -> bool:
        holds_named = any(set(named.legs) <= set(each.legs) for named in process.resonances)
        is_wide = each.width >= NARROW_WIDTH
        return not holds_named and (is_wide or all(each in other for other in diagrams))

    added = max((list(filter(can_be_named, each)) for each in diagrams), key=len, default=[])
    return _by_size([*process.resonances, *added]) if added else process.resonances


def channel_trees(
    process: Process, main: Diagram, diagrams: list[Diagram]
) -> tuple[list[Diagram], list[int]]:
    """Decay trees that between them map all diagrams' peaks, and the one that maps each diagram's.

    The first is `main`. A tree also serves a diagram that lacks some of its wide resonances. Where
    a particle is on its pole before it radiates, it replaces its later self.
    """

    def tree_of(diagram: Diagram) -> Diagram:
        def is_replaced(named: Resonance) -> bool:
            earlier = (each for each in diagram if each.pdg == abs(named.pdg))
            return any(set(named.legs) < set(each.legs) for each in earlier)

        return _by_size([*(r for r in process.resonances if not is_replaced(r)), *diagram])

    def serves(tree: Diagram, own: Diagram) -> bool:
        has, needs = set(map(identity, tree)), set(map(identity, own))
        return needs <= has and all(width >= NARROW_WIDTH for _, _, width in has - needs)

    trees, owners = [main], [0] * len(diagrams)
    heights = [math.prod(map(peak_height, diagram)) for diagram in diagrams]
    on_pole = {identity(each) for each in main if each.width < NARROW_WIDTH}
    for n in sorted(range(len(diagrams)), key=lambda n: -heights[n]):
        own = tree_of(diagrams[n])
        found = next((k for k, tree in enumerate(trees) if serves(tree, own)), None)
        if found is None and len(trees) < MAX_CHANNELS and on_pole <= set(map(identity, own)):
            found, trees = len(trees), [*trees, own]
        owners[n] = found or 0
    return trees, owners


def identity(resonance: Resonance) -> tuple[tuple[int, ...], float, float]:
    """What makes two resonances the same peak, whatever tree they stand in."""
    return resonance.legs, resonance.mass, resonance.width


def _by_size(resonances: Iterable[Resonance]) -> Diagram:
    return tuple(sorted(resonances, key=lambda each: len(each.legs)))


def linked(legs: Sequence[Leg], ordered: Diagram) -> tuple[tuple[Leg, ...], Diagram]:
    """The legs and the resonances, daughters first, with their mothers among those resonances."""

    def mother(own: tuple[int, ...], after: int = -1) -> int:
        holding = (n for n, each in enumerate(ordered) if set(own) <= set(each.legs))
        return next((n for n in holding if n > after), -1)

    return (
        tuple(replace(leg, mother=mother((n,))) for n, leg in enumerate(legs)),
        tuple(replace(each, mother=mother(each.legs, n)) for n, each in enumerate(ordered)),
    )
