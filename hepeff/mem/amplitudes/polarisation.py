"""Which polarisations of a process string are supported."""

import itertools

from hepeff.mem.amplitudes.syntax import Step
from hepeff.mem.amplitudes.theory import Theory
from hepeff.mem.models.model import FERMION, VECTOR

LONGITUDINAL, TRANSVERSE = frozenset([0]), frozenset([-1, 1])


def check_polarisations(step: Step, theory: Theory) -> None:
    """Refuse those that a particle lacks, or that would count a final state twice."""
    for particle in (each for each in step.initial + step.final if each.helicities):
        species, refuse = theory.species[particle.pdgs[0]], particle.place.refuse
        if species.spin not in (FERMION, VECTOR):
            refuse("only particles of spin 1/2 or 1 can be polarised")
        if 0 in particle.helicities and not (species.spin == VECTOR and species.mass):
            refuse(f"{particle.name} has no longitudinal polarisation")
        is_known = species.spin == VECTOR and particle.helicities in (LONGITUDINAL, TRANSVERSE)
        if particle.decay and not is_known:
            refuse("of polarised particles that decay, only vectors with {0} or {T} are supported")
        if len(step.final) == 1 and particle in step.final:
            refuse("a particle that is made alone is at rest, and has no helicity")
    for a, b in itertools.combinations(step.final, 2):
        overlap = not (a.helicities and b.helicities) or a.helicities & b.helicities
        if a.helicities != b.helicities and overlap and set(a.pdgs) & set(b.pdgs):
            b.place.refuse("identical particles need equal polarisations, or none in common")
