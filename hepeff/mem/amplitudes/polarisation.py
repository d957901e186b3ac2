"""Which polarisations of a process string are supported."""

import itertools

from hepeff.mem.amplitudes.syntax import Step
from hepeff.mem.amplitudes.theory import Theory
from hepeff.mem.models.model import FERMION, SCALAR, VECTOR


def check_polarisations(step: Step, theory: Theory) -> None:
    """Refuse those that a particle lacks, or that would count a final state twice."""
    for particle in (each for each in step.initial + step.final if each.helicities):
        species, refuse = theory.species[particle.pdgs[0]], particle.place.refuse
        if species.spin not in (FERMION, VECTOR):
            refuse("only particles of spin 1/2 or 1 can be polarised")
        if 0 in particle.helicities and not (species.spin == VECTOR and species.mass):
            refuse(f"{particle.name} has no longitudinal polarisation")
        # The relative phase of the states in production and in decay is fixed only for these.
        is_transverse = species.spin == VECTOR and particle.helicities == {-1, 1}
        if particle.decay and len(particle.helicities) > 1 and not is_transverse:
            refuse("a particle that decays takes one helicity, or {T} if it is a vector")
        if len(step.final) == 1 and particle in step.final:
            refuse("a particle that is made alone is at rest, and has no helicity")
    for particle in (each for each in step.initial + step.final if each.is_uncorrelated):
        if not particle.decay or theory.species[particle.pdgs[0]].spin == SCALAR:
            particle.place.refuse("{U} averages a decay over the spin, so it needs both of them")
    for a, b in itertools.combinations(step.final, 2):
        overlap = not (a.helicities and b.helicities) or a.helicities & b.helicities
        differ = (a.helicities, a.is_uncorrelated) != (b.helicities, b.is_uncorrelated)
        if differ and overlap and set(a.pdgs) & set(b.pdgs):
            b.place.refuse("identical particles need equal polarisations, or none in common")
