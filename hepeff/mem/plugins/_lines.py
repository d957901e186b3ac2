"""The ``generate`` and ``add process`` lines of a MadGraph folder, and what each one made."""

import dataclasses
from collections.abc import Hashable, Sequence

from hepeff.mem.amplitudes.syntax import Particle, Step
from hepeff.mem.particles import ROLES
from hepeff.mem.plugins._folder import Folder, Subprocess, Tree


def line_of(subprocess: Subprocess, folder: Folder) -> str:
    """The line that made a subprocess: one that fits it, and if possible has its number."""

    def merit(line: tuple[str, int]) -> tuple[bool, bool]:
        step = folder.parse(line[0])
        fits = _fits(step.initial, subprocess.initial, folder)
        return fits and _fits(step.final, subprocess.final, folder), line[1] == subprocess.number

    return (max(folder.lines, key=merit) if len(folder.lines) > 1 else folder.lines[0])[0]


def _fits(particles: Sequence[Particle], tree: Tree, folder: Folder) -> bool:
    return len(particles) == len(tree) and all(
        folder.code(name) in particle.pdgs
        and _fits(particle.decay.final if particle.decay else (), daughters, folder)
        for particle, (name, daughters) in zip(particles, tree, strict=True)
    )


def shape(step: Step, folder: Folder) -> Hashable:
    """Equal for lines with one phase space: the same resonances, masses and measured objects."""

    def mass(particle: Particle) -> float:
        return folder.card.get(("mass", str(abs(particle.pdgs[0]))), 0.0)

    def of(particle: Particle) -> Hashable:
        if particle.decay:
            return abs(particle.pdgs[0]), tuple(map(of, particle.decay.final))
        return frozenset(ROLES.get(abs(pdg), abs(pdg)) for pdg in particle.pdgs), mass(particle)

    return tuple(map(mass, step.initial)), tuple(map(of, step.final))


def merged(steps: Sequence[Step]) -> Step:
    """Lines of one shape as one, in which each particle stands for the flavours of all."""

    def union(*particles: Particle) -> Particle:
        decays = [each.decay for each in particles if each.decay]
        names = dict.fromkeys(each.name for each in particles[: 1 if decays else None])
        pdgs = tuple(dict.fromkeys(pdg for each in particles for pdg in each.pdgs))
        return Particle(
            "/".join(names), pdgs, particles[0].place, merged(decays) if decays else None
        )

    return dataclasses.replace(
        steps[0],
        initial=list(map(union, *(step.initial for step in steps))),
        final=list(map(union, *(step.final for step in steps))),
    )
