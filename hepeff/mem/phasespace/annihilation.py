"""Choose the variables for two lepton beams, which fix the total energy and pz as well."""

import math
from typing import NamedTuple

from hepeff.mem.phasespace import steps, unseen
from hepeff.mem.phasespace.energies import add_direction, add_energies
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.layout import Layout
from hepeff.mem.phasespace.leftover import EnergyFromRecoil, Leftover
from hepeff.mem.phasespace.variables import Shape, Variable


class Annihilation(NamedTuple):
    """The beams' √s and rapidity. Each one's energy has this relative `spread`, which may be 0."""

    sqrt_s: float
    rapidity: float
    spread: float

    @property
    def collision(self) -> Variable:
        """The squared energy in the centre of mass."""
        s = self.sqrt_s**2
        return Variable("ŝ", Shape.LINEAR, s, math.sqrt(2) * s * self.spread)


def add_annihilation(layout: Layout, beams: Annihilation, *, smooth: bool) -> bool:
    """All legs, with neutrinos that take up the four-momentum that the others leave.

    Two neutrinos decay from it. One neutrino must be massless, which fixes the energy of a jet.
    The result is False, with nothing added, if there is no neutrino or no such jet, or if the mass
    of a narrow resonance would then be no variable.
    """
    topology = layout.topology
    narrow = {leg for r in topology.resonances if r.width < NARROW_WIDTH for leg in r.legs}
    jets = [leg for leg in topology.jets if leg not in {*narrow, *layout.lost}]
    early, closing = unseen.split_neutrinos(topology)
    if narrow.intersection(closing) or not (len(closing) == 2 or (closing and jets)):
        return False
    carrier, partner = closing[-1], closing[0]
    if len(closing) == 1:
        # The jet that keeps the fewest masses from being variables.
        partner = min(reversed(jets), key=lambda leg: len(topology.holding([leg], closing)))
    add_energies(layout, [partner])
    if smooth:
        for leg in early:
            unseen.add_cartesian(layout, leg)
    else:
        unseen.add_early(layout, early, closing)
    layout.add_balance(carrier, partner)
    s, column = beams.sqrt_s**2, -1
    if beams.spread:
        column = layout.take(
            beams.collision,
            Variable("y", Shape.LINEAR, beams.rapidity, beams.spread / math.sqrt(2)),
        )
    seen = steps.indices(leg for leg in range(len(topology.legs)) if leg not in (carrier, partner))
    layout.steps.append(Leftover(column, carrier, seen, (s, beams.rapidity)))
    if len(closing) == 2 and not smooth:
        unseen.add_pair_decay(layout, partner, carrier)
        return True
    if len(closing) == 2:
        add_direction(layout, partner, with_pt=False)
    layout.steps.append(EnergyFromRecoil(partner, topology.masses[partner], carrier))
    return True
