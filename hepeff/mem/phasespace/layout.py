"""The variables and the steps of a mapping, while they are being chosen."""

from functools import partial

from hepeff.mem.phasespace import steps
from hepeff.mem.phasespace.blocks import Block
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import Shape, Variable, component, mass_squared

# The spread, in GeV, with which sampling starts for a neutrino component. It then adapts.
NEUTRINO_SPREAD = 70.0
_AXES = {"x": 1, "y": 2, "z": 3}


class Layout:
    """The arguments are those of `Mapping`.

    Attributes
    ----------
    balancing
        The legs whose transverse momenta sum to zero, or to what the missing momentum measures.
    mapped
        The resonances whose masses are variables.
    carrier
        The neutrino in whose place `solve` expects that sum, or None.
    has_circles
        Whether that is the measured sum, and not one that is known exactly.
    """

    def __init__(
        self,
        topology: Topology,
        *,
        balanced: bool,
        lost: tuple[int, ...],
        conditional: bool,
        off_shell: bool,
    ) -> None:
        self.topology, self.balanced, self.lost = topology, balanced, lost
        self.conditional, self.off_shell = conditional, off_shell
        self.balancing = [leg for leg in range(len(topology.legs)) if balanced or leg not in lost]
        self.variables: list[Variable] = []
        self.steps: list[steps.Step] = []
        self.block: Block | None = None
        self.mapped: set[int] = set()
        self.carrier: int | None = None
        self.has_circles = False

    def take(self, *variables: Variable) -> int:
        """Add variables and return the column of the first."""
        self.variables += variables
        return len(self.variables) - len(variables)

    def mass(self, index: int, *, exact: bool = False) -> Variable:
        """A resonance's squared mass, which from now on counts as mapped.

        If the step gives it `exact`ly, a narrow resonance that all diagrams have stays on its pole.
        """
        self.mapped.add(index)
        resonances = self.topology.resonances
        resonance = resonances[index]
        width = resonance.width
        if resonance.mother >= 0:
            family = sum(r.mass for r in resonances if r.mother == resonance.mother)
            if family > resonances[resonance.mother].mass:
                width = resonance.mass / 5  # As in h > w+ w-: one of them is far off its shell.
        name = f"m²({self.topology.resonance_names[index]})"
        on_pole = exact and width < NARROW_WIDTH and index not in self.topology.extra
        read = partial(mass_squared, legs=resonance.legs)
        shape = Shape.POLE if on_pole else Shape.RESONANCE
        return Variable(name, shape, resonance.mass**2, resonance.mass * width, read=read)

    def component(self, axis: str, leg: int) -> Variable:
        """A component of a neutrino's momentum."""
        name = f"p{axis}({self.topology.leg_names[leg]})"
        read = component([leg], _AXES[axis]) if axis in _AXES else None
        return Variable(name, Shape.LINEAR, width=NEUTRINO_SPREAD, read=read)

    def add_balance(self, carrier: int, *unknown: int) -> None:
        """Leave in the `carrier` the transverse momentum of itself and the other `unknown` legs."""
        totals = [
            Variable(f"total p{name}", Shape.LINEAR, axis=k, read=component(self.balancing, 1 + k))
            for k, name in enumerate("xy")
        ]
        column, self.carrier = -1 if self.balanced else self.take(*totals), carrier
        others = steps.indices(leg for leg in self.balancing if leg not in (carrier, *unknown))
        self.steps.append(steps.Balance(column, carrier, others))
