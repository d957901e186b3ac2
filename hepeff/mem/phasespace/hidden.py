"""Resonances that a process's string does not name, though its diagrams have them.

Examples are the W in ``p p > e+ ve b b~``, and in ttbb a top that is on its pole before it radiates
the b quarks.
"""

from dataclasses import replace

from hepeff.mem.particles import ROLES, Role
from hepeff.mem.process import Leg, Process, Resonance

# Below this width in GeV, integrals take the narrow-width approximation, as MadWeight's do.
NARROW_WIDTH = 0.1
_NAMES = {6: "t", 23: "z", 24: "w", 25: "h"}

Diagram = tuple[Resonance, ...]


def hidden_resonances(process: Process) -> list[Diagram]:
    """The distinct sets of them that stand together in a diagram, in a fixed order.

    Left out are those that cannot come near their mass, and those of leptons and photons alone,
    whose mass is measured.
    """

    def matters(each: Resonance) -> bool:
        roles = {ROLES.get(abs(process.legs[leg].pdgs[0])) for leg in each.legs}
        is_measured = roles <= {Role.LEPTON, Role.PHOTON}
        return each.width > 0 and not is_measured and _lightest(process, each) < each.mass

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


def completed_tree(
    process: Process, diagrams: list[Diagram]
) -> tuple[tuple[Leg, ...], tuple[Resonance, ...]]:
    """The decay tree as if the string had named the resonances of its most resonant diagram.

    That leaves out one which holds a named resonance, and a narrow one unless every diagram has
    it, since nothing but its pole would then be integrated over.
    """

    def can_be_named(each: Resonance) -> bool:
        holds_named = any(set(named.legs) <= set(each.legs) for named in process.resonances)
        is_wide = each.width >= NARROW_WIDTH
        return not holds_named and (is_wide or all(each in other for other in diagrams))

    added = max((list(filter(can_be_named, each)) for each in diagrams), key=len, default=[])
    if not added:
        return process.legs, process.resonances
    ordered = sorted([*process.resonances, *added], key=lambda each: len(each.legs))

    def mother(legs: tuple[int, ...], after: int = -1) -> int:
        holding = (n for n, each in enumerate(ordered) if set(legs) <= set(each.legs))
        return next((n for n in holding if n > after), -1)

    return (
        tuple(replace(leg, mother=mother((n,))) for n, leg in enumerate(process.legs)),
        tuple(replace(each, mother=mother(each.legs, n)) for n, each in enumerate(ordered)),
    )
