"""The variables and the steps of a mapping, while they are being chosen."""

from functools import partial

from hepeff.mem.phasespace import steps
from hepeff.mem.phasespace.blocks import Block
from hepeff.mem.phasespace.channels import Pole
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.sisters import OnOrOffShell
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
        Whether that sum is measured, and not known exactly: see `circles.expected_of_neutrinos`.
    collision
        The squared mass of all legs, where two lepton beams hold it within their spread; or None.
    squeezed
        The pole and the cut of each mass, by its name, that awaits a step of `sisters`.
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
        self.collision: Variable | None = None
        self.squeezed: dict[str, tuple[Pole, float]] = {}

    def take(self, *variables: Variable) -> int:
        """Add variables and return the column of the first."""
        self.variables += variables
        return len(self.variables) - len(variables)

    def peak(self, index: int, *, exact: bool = False) -> Variable:
        """A resonance's squared mass as a Breit-Wigner. From now on it counts as mapped.

        If the step gives it `exact`ly, a narrow resonance that all diagrams have stays on its pole.
        """
        self.mapped.add(index)
        resonance = self.topology.resonances[index]
        name, width = f"m²({self.topology.resonance_names[index]})", resonance.width
        read = partial(mass_squared, legs=resonance.legs)
        shape = Shape.POLE if exact and self.stays_on_pole(index) else Shape.RESONANCE
        return Variable(name, shape, resonance.mass**2, resonance.mass * width, read=read)

    def stays_on_pole(self, index: int) -> bool:
        """Whether a resonance is narrow, and all diagrams have it."""
        topology = self.topology
        return topology.resonances[index].width < NARROW_WIDTH and index not in topology.extra

    def mass(self, index: int, *, exact: bool = False) -> Variable:
        """As `peak`, but reaching far below the pole where the mother is too light for it.

        That of all legs follows the `collision`, which may lie far from its pole.
        """
        peak, own = self.peak(index, exact=exact), self.topology.resonances[index]
        if self.collision and index in self.topology.whole and peak.shape != Shape.POLE:
            return self.collision._replace(read=peak.read)
        if (room := self.topology.room(own)) >= own.mass:
            return peak
        if not self.conditional:
            return peak._replace(shape=Shape.RESONANCE, width=own.mass**2 / 5)
        # With its sisters on their poles, or a few widths below, it is at most this heavy.
        heaviest = max(room, 0.0) + 3 * own.width
        self.squeezed[peak.name] = Pole(peak.centre, peak.width), heaviest**2
        return Variable(peak.name, Shape.LINEAR)

    def finish(self) -> None:
        """Begin with the steps that turn the coordinates of such masses into their values."""
        names = [variable.name for variable in self.variables]
        for name, (pole, cut) in self.squeezed.items():
            choice = self.take(Variable("", Shape.FLAT))
            self.steps.insert(0, OnOrOffShell(names.index(name), choice, pole, cut))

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
