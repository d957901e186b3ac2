"""The final state and the resonances of a process string."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hepeff.mem.amplitudes.syntax import Particle, Step
from hepeff.mem.particles import B_QUARK


@dataclass(frozen=True)
class Leg:
    """A final-state particle; `mother` indexes `Process.resonances`, or is -1."""

    name: str
    pdgs: tuple[int, ...]
    mass: float
    mother: int


@dataclass(frozen=True)
class Resonance:
    """A decaying particle; `legs` are all its descendants, as indices into `Process.legs`."""

    name: str
    pdg: int
    mass: float
    width: float
    mother: int
    legs: tuple[int, ...]


def check_one_mass(particle: Particle, pole: Callable[[int], tuple[float, float]]) -> None:
    """All flavours of a multiparticle share their momenta, which are on one mass shell."""
    if len(masses := sorted({pole(pdg)[0] for pdg in particle.pdgs})) > 1:
        particle.place.refuse(
            f"{particle.name} stands for particles of different masses ({masses[0]:g} to "
            f"{masses[-1]:g} GeV): name one flavour, or set their masses to zero"
        )


def without_idle_b_quarks(legs: Sequence[Leg], finals: Sequence[Sequence[int]]) -> tuple[Leg, ...]:
    """A jet of five flavours is a light jet if no final state has a b quark in its place."""
    return tuple(
        leg
        if B_QUARK in map(abs, flavours)
        else replace(leg, pdgs=tuple(pdg for pdg in leg.pdgs if abs(pdg) != B_QUARK))
        for leg, *flavours in zip(legs, *finals, strict=True)
    )


def decay_tree(
    core: Step, pole: Callable[[int], tuple[float, float]]
) -> tuple[tuple[Leg, ...], tuple[Resonance, ...]]:
    """`pole` gives the mass and the width of a PDG code."""
    legs: list[Leg] = []
    resonances: list[Resonance] = []

    def count_decays(step: Step) -> int:
        return sum(1 + count_decays(p.decay) for p in step.final if p.decay)

    def visit(step: Step, mother: int) -> None:
        for particle in step.final:
            pdg = particle.pdgs[0]
            mass, width = pole(pdg)
            check_one_mass(particle, pole)
            if particle.decay is None:
                legs.append(Leg(particle.name, particle.pdgs, mass, mother))
                continue
            if not mass * width:
                particle.decay.place.refuse(f"{particle.name} needs a mass and a width to decay")
            first = len(legs)
            visit(particle.decay, len(resonances) + count_decays(particle.decay))
            descendants = tuple(range(first, len(legs)))
            resonances.append(Resonance(particle.name, pdg, mass, width, mother, descendants))

    for beam in core.initial:
        check_one_mass(beam, pole)
    visit(core, -1)
    return tuple(legs), tuple(resonances)
