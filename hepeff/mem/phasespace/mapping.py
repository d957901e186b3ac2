"""From integration variables to momenta, with as many resonance masses among them as possible."""

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.phasespace import energies, unseen
from hepeff.mem.phasespace.annihilation import Annihilation, add_annihilation
from hepeff.mem.phasespace.blocks import Solutions
from hepeff.mem.phasespace.layout import Layout
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import Shape


class Mapping(Layout):
    """From variables to momenta, for one decay tree.

    Parameters
    ----------
    balanced
        The total transverse momentum is zero. Otherwise it is free, and the missing momentum
        measures it.
    lost
        The jet legs that have no measured jet.
    smooth
        Use the neutrinos' components as variables. There is then one solution and no edge where
        two merge, which suits a local optimiser, and `read` is exact.
    off_shell
        Let no narrow resonance replace an energy, to reach the far side of its peak.
    resolution
        That of the missing momentum. If it is given, unseen particles are placed on `circles`
        where the decay tree allows it.
    conditional
        Use the steps of `channels` and `thresholds`, in which a mass's range follows from the legs
        placed before it. They cover the peaks off the poles too, those of narrow resonances
        included.
    annihilation
        The beams, if both are leptons. In a `balanced` event they fix the total energy and pz.

    Attributes
    ----------
    shapes, dimensions, flat
        Each variable's `Shape`; how many have a coordinate; and the columns of the flat ones.
    """

    def __init__(
        self,
        topology: Topology,
        *,
        balanced: bool,
        lost: tuple[int, ...] = (),
        smooth: bool = False,
        off_shell: bool = False,
        resolution: float | None = None,
        conditional: bool = False,
        annihilation: Annihilation | None = None,
    ) -> None:
        conditional = conditional and not smooth
        super().__init__(
            topology, balanced=balanced, lost=lost, conditional=conditional, off_shell=off_shell
        )
        self._choose(smooth, resolution, annihilation)
        self.finish()
        self.shapes = indices(variable.shape for variable in self.variables)
        self.dimensions = int(np.count_nonzero(self.shapes < Shape.POLE))
        self.flat = np.flatnonzero(self.shapes == Shape.FLAT)

    def _choose(self, smooth: bool, resolution: float | None, beams: Annihilation | None) -> None:
        if beams and (self.balanced or not smooth) and add_annihilation(self, beams, smooth=smooth):
            return
        if beams and self.balanced:
            msg = (
                "with two lepton beams, recoil 'none' needs two neutrinos, or a neutrino and a "
                "jet, that come from no narrow resonance; use 'met'"
            )
            raise InputError(msg)
        if beams:
            self.collision = beams.collision
        if resolution and not (smooth or self.balanced) and unseen.add_circles(self, resolution):
            return
        if self.topology.invisible:
            (unseen.add_components if smooth else unseen.add_block)(self)
        elif self.balanced:
            energies.add_balancing_jets(self)
        else:
            energies.add_energies(self)

    @property
    def unmapped(self) -> list[int]:
        """The resonances whose mass is not a variable."""
        return [r for r in range(len(self.topology.resonances)) if r not in self.mapped]

    def solve(self, x: Floats, p: Floats, jacobian: Floats) -> Solutions:
        """All solutions at `x`, with `jacobian` times Π d³p/2E δ²(pT) / dx.

        `p` holds the measured momenta, and zeros for the rest. It and `jacobian` are left as they
        were before the block. A conditional mapping also overwrites some of `x`.
        """
        for step in self.steps:
            step.place(p, jacobian, x)
        if self.block is None:
            return Solutions(p, jacobian, np.arange(len(p)))
        return self.block.solve(p, jacobian, x)

    def read(self, p: Floats) -> Floats:
        """The variables of momenta (points, legs, 4); those that cannot be read are centred."""
        x = np.empty((len(p), len(self.variables)))
        for k, variable in enumerate(self.variables):
            x[:, k] = variable.read(p) if variable.read else variable.centre
        return x
