"""The final state and the resonances of a process string."""

from collections.abc import Callable
from dataclasses import dataclass

from hepeff.mem.amplitudes.syntax import Step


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
            if particle.decay is None:
                legs.append(Leg(particle.name, particle.pdgs, mass, mother))
                continue
            if not mass * width:
                particle.decay.place.refuse(f"{particle.name} needs a mass and a width to decay")
            first = len(legs)
            visit(particle.decay, len(resonances) + count_decays(particle.decay))
            descendants = tuple(range(first, len(legs)))
            resonances.append(Resonance(particle.name, pdg, mass, width, mother, descendants))

    visit(core, -1)
    return tuple(legs), tuple(resonances)
