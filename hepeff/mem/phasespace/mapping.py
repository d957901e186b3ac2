"""Choose the variables for a decay tree: every resonance mass that a jet or neutrino can buy."""

import math
from functools import partial

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.errors import InputError
from hepeff.mem.phasespace import blocks, channels, circles, steps
from hepeff.mem.phasespace.blocks import Solutions
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.one_neutrino import OneResonance, ResonanceChain
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.two_neutrinos import CommonMother, TwoChains
from hepeff.mem.phasespace.variables import Shape, Variable, component, lost_jet, mass_squared

# The spread, in GeV, with which sampling starts for a neutrino component. It then adapts.
_NEUTRINO_SPREAD = 70.0
_AXES = {"x": 1, "y": 2, "z": 3}


class Mapping:
    """From variables to momenta, for one decay tree.

    Parameters
    ----------
    balanced
        The total transverse momentum is zero. Otherwise it is free, and the missing momentum
        measures it.
    lost
        The jet leg that has no measured jet, if any.
    smooth
        Use the neutrinos' components as variables. There is then one solution and no edge where
        two merge, which suits a local optimiser, and `read` is exact.
    off_shell
        Let no narrow resonance replace a jet's energy, to reach the far side of its peak.
    resolution
        That of the missing momentum. If it is given, unseen particles are placed on `circles`
        where the decay tree allows it.
    conditional
        Use the steps of `channels`, in which a mass's range follows from the legs placed before
        it. They cover the peaks off the poles too, those of narrow resonances included.
    """

    def __init__(
        self,
        topology: Topology,
        *,
        balanced: bool,
        lost: int | None = None,
        smooth: bool = False,
        off_shell: bool = False,
        resolution: float | None = None,
        conditional: bool = False,
    ) -> None:
        self.topology, self.balanced, self.lost = topology, balanced, lost
        self.variables: list[Variable] = []
        self.block: blocks.Block | None = None
        self._steps: list[steps.Step] = []
        # The legs whose transverse momenta sum to zero or to what the missing momentum measures.
        self.balancing = [leg for leg in range(len(topology.legs)) if balanced or leg != lost]
        self._off_shell, self._conditional = off_shell, conditional and not smooth
        self._mapped: set[int] = set()
        # Whether `solve` expects the measured total pT in the last neutrino's place.
        self.has_circles = False
        if resolution is None or smooth or balanced or not self._add_circles(resolution):
            self._add_blocks(smooth)
        self.shapes = indices(variable.shape for variable in self.variables)
        self.dimensions = int(np.count_nonzero(self.shapes < Shape.POLE))
        self.flat = np.flatnonzero(self.shapes == Shape.FLAT)

    def _add_blocks(self, smooth: bool) -> None:
        topology = self.topology
        chain_jet = None if smooth else self._chain_jet()
        solved = self._balancing_jets() if chain_jet is None else [chain_jet]
        self._add_jets(solved)
        if not topology.invisible:
            if solved:
                others = indices(leg for leg in self.balancing if leg not in solved)
                self._steps.append(
                    steps.EnergiesFromBalance(indices(solved), topology.masses, others)
                )
        elif smooth or not (len(topology.invisible) == 2 or topology.chain(topology.invisible[0])):
            self._add_free_neutrinos()
        else:
            self._add_balance([*topology.invisible, *solved])
            single = len(topology.invisible) == 1
            self.block = self._one_neutrino(chain_jet) if single else self._two_neutrinos()

    def _add_circles(self, resolution: float) -> bool:
        """False, with nothing added, unless each neutrino has a resonance of its own."""
        topology, lost = self.topology, self.lost
        # A lost jet comes last, since the missing momentum does not depend on it.
        with_lost = [i for i, each in enumerate(topology.resonances) if lost in each.legs]
        chains = [
            [i for i in topology.chain(leg) if i not in with_lost] for leg in topology.invisible
        ]
        if not all(chains) or (len(chains) == 2 and topology.holding(set(topology.invisible))):
            return False
        self._add_jets(
            [lost] if lost is not None and with_lost else [], placed_later=bool(with_lost)
        )
        if chains:
            column, self.has_circles = len(self.variables), True
            sets = np.array(list(map(self._planes, topology.invisible, chains)))
            self._take(Variable("", Shape.FLAT))
            others = indices(leg for leg in self.balancing if leg not in topology.invisible)
            inner, outer = sets[:, 0].copy(), sets[:, 1].copy()
            for n, leg in enumerate(topology.invisible):
                self._nest(column + 3 * n, leg, inner[n], outer[n])
            self._steps.append(
                circles.NeutrinosOnCircles(
                    column, indices(topology.invisible), inner, outer, others, resolution
                )
            )
        if lost is not None and with_lost:
            column, (inner, outer) = len(self.variables), self._planes(lost, with_lost)
            self._nest(column, lost, inner, outer)
            self._steps.append(
                circles.JetOnCircle(column, lost, topology.masses[lost], inner, outer)
            )
        return True

    def _planes(self, leg: int, chain: list[int]) -> Ints:
        """Add a circle's variables, and return the other legs of its two resonances."""
        name, outer = self.topology.leg_names[leg], self.topology.narrowest(chain[1:])
        energy = Variable(f"E'({name})", Shape.POSITIVE, _NEUTRINO_SPREAD, 0.7)
        self._take(
            self._mass(chain[0], exact=True),
            energy if outer is None else self._mass(outer, exact=True),
            Variable(f"φ'({name})", Shape.FLAT),
        )
        sets = np.full((2, len(self.topology.legs)), -1)
        for row, index in zip(sets, (chain[0], outer), strict=True):
            legs = [] if index is None else sorted({*self.topology.resonances[index].legs} - {leg})
            row[: len(legs)] = legs
        return sets

    def _nest(self, column: int, leg: int, inner: Ints, outer: Ints) -> None:
        """Keep the two masses at `column` above their threshold, if both have a Breit-Wigner."""
        masses = self.variables[column : column + 2]
        if not self._conditional or any(each.shape != Shape.RESONANCE for each in masses):
            return
        first, second = (channels.Pole(each.centre, each.width) for each in masses)
        self.variables[column] = Variable(masses[0].name, Shape.RESONANCE)
        self.variables[column + 1] = Variable(masses[1].name, Shape.LINEAR)
        choice, mass = self._take(Variable("", Shape.FLAT)), self.topology.masses[leg]
        self._steps.append(
            channels.NestedMasses(column, choice, mass, inner, outer, (first, second))
        )

    @property
    def unmapped(self) -> list[int]:
        """The resonances whose mass is not a variable."""
        return [r for r in range(len(self.topology.resonances)) if r not in self._mapped]

    def solve(self, x: Floats, p: Floats, jacobian: Floats) -> Solutions:
        """All solutions at `x`, with `jacobian` times Π d³p/2E δ²(pT) / dx.

        `p` holds the measured momenta, and zeros for the rest. It and `jacobian` are left as they
        were before the block. A conditional mapping also overwrites some of `x`.
        """
        for step in self._steps:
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

    def _take(self, *variables: Variable) -> int:
        """Add variables and return the column of the first."""
        self.variables += variables
        return len(self.variables) - len(variables)

    def _mass(self, index: int, *, exact: bool = False) -> Variable:
        """`exact`: the step gives just this mass, so a narrow resonance may stay on its pole."""
        self._mapped.add(index)
        resonances = self.topology.resonances
        resonance = resonances[index]
        width = resonance.width
        if resonance.mother >= 0:
            family = sum(r.mass for r in resonances if r.mother == resonance.mother)
            if family > resonances[resonance.mother].mass:
                width = resonance.mass / 5  # As in h > w+ w-: one of them is far off its shell.
        name = f"m²({self.topology.resonance_names[index]})"
        shape = Shape.POLE if exact and width < NARROW_WIDTH else Shape.RESONANCE
        read = partial(mass_squared, legs=resonance.legs)
        return Variable(name, shape, resonance.mass**2, resonance.mass * width, read=read)

    def _chain_jet(self) -> int | None:
        """The b of t > b w+, w+ > l+ vl where that is the only neutrino."""
        invisible = self.topology.invisible
        chain = self.topology.chain(invisible[0]) if len(invisible) == 1 else []
        if len(chain) < 2:
            return None
        inner, outer = (set(self.topology.resonances[i].legs) for i in chain[:2])
        added = outer - inner
        return added.pop() if len(added) == 1 and added <= set(self.topology.jets) else None

    def _balancing_jets(self) -> list[int]:
        topology = self.topology
        if topology.invisible or not self.balanced:
            return []
        if len(topology.jets) < 2:
            msg = "recoil 'none' needs a neutrino or two jets to balance the event; use 'met'"
            raise InputError(msg)
        return sorted(topology.jets, key=lambda leg: topology.legs[leg].mother >= 0)[:2]

    def _trades(self, solved: list[int]) -> dict[int, int]:
        """For each visible resonance that can have one, the jet whose energy its mass replaces."""
        topology = self.topology
        trades: dict[int, int] = {}
        for index in topology.holding(set()):
            resonance = topology.resonances[index]
            if set(resonance.legs) & set(solved) or (
                self._off_shell and resonance.width < NARROW_WIDTH
            ):
                continue
            own = [leg for leg in topology.jets if topology.legs[leg].mother == index]
            inner = [i for i in trades if topology.resonances[i].mother == index]
            if own:
                trades[index] = self.lost if self.lost is not None and self.lost in own else own[-1]
            elif inner and topology.narrowest([inner[-1], index]) == index:
                trades[index] = trades.pop(inner[-1])
        return trades

    def _add_jets(self, solved: list[int], *, placed_later: bool = False) -> None:
        topology, lost = self.topology, self.lost
        names, masses = topology.leg_names, topology.masses
        trades = self._trades(solved)
        free = [leg for leg in topology.jets if leg not in [*solved, *trades.values()]]
        if measured := [leg for leg in free if leg != lost]:
            energies = (
                Variable(f"E({names[leg]})", Shape.LINEAR, leg=leg, read=component([leg], 0))
                for leg in measured
            )
            self._steps.append(steps.JetEnergies(self._take(*energies), indices(measured), masses))
        if lost is not None and not placed_later:
            (kin,) = (group for group in topology.classes if lost in group)
            partner = next((leg for leg in kin if leg != lost), None)
            eta, phi, pt = lost_jet(names[lost], lost, steps.LOST_JET_PT, partner)
            column = self._take(eta, phi, pt) if lost in free else self._take(eta, phi)
            self._steps.append(steps.LostJet(column, lost, masses[lost], lost in free))
        for index, leg in trades.items():
            others = indices(other for other in topology.visible(index) if other != leg)
            peak = self._mass(index, exact=True)
            if leg == lost or not self._conditional:
                self._steps.append(steps.EnergyFromMass(self._take(peak), leg, masses[leg], others))
                continue
            column = self._take(
                Variable(peak.name, Shape.LINEAR),
                Variable("", Shape.FLAT),
                Variable("", Shape.CENTRE, leg=leg),
                Variable("", Shape.WIDTH, leg=leg),
            )
            pole, is_narrow = channels.Pole(peak.centre, peak.width), peak.shape == Shape.POLE
            self._steps.append(
                channels.PoleOrMeasured(column, leg, masses[leg], others, pole, is_narrow)
            )

    def _add_balance(self, unknown: list[int]) -> None:
        totals = [
            Variable(f"total p{name}", Shape.LINEAR, axis=k, read=component(self.balancing, 1 + k))
            for k, name in enumerate("xy")
        ]
        column = -1 if self.balanced else self._take(*totals)
        others = indices(leg for leg in self.balancing if leg not in unknown)
        self._steps.append(steps.Balance(column, self.topology.invisible[-1], others))

    def _component(self, axis: str, leg: int) -> Variable:
        name = f"p{axis}({self.topology.leg_names[leg]})"
        read = component([leg], _AXES[axis]) if axis in _AXES else None
        return Variable(name, Shape.LINEAR, width=_NEUTRINO_SPREAD, read=read)

    def _add_free_neutrinos(self) -> None:
        *leading, last = self.topology.invisible
        for leg in leading:
            column = self._take(*(self._component(axis, leg) for axis in "xyz"))
            self._steps.append(steps.FreeNeutrino(column, leg, 1))
        self._add_balance([last])
        pz = self._component("z", last)._replace(shape=Shape.PEAK)
        self._steps.append(steps.FreeNeutrino(self._take(pz), last, 3))

    def _one_neutrino(self, jet: int | None) -> blocks.Block:
        (neutrino,) = self.topology.invisible
        chain = self.topology.chain(neutrino)
        if jet is None:
            index = self.topology.narrowest(chain)
            assert index is not None
            return OneResonance(
                self._take(self._mass(index, exact=True)), neutrino, self.topology.visible(index)
            )
        column = self._take(self._mass(chain[0]), self._mass(chain[1]))
        mass, share = self.topology.masses[jet], float(jet in self.balancing)
        return ResonanceChain(column, neutrino, self.topology.visible(chain[0]), jet, mass, share)

    def _two_neutrinos(self) -> blocks.Block:
        first, second = self.topology.invisible
        chains = self.topology.chain(first), self.topology.chain(second)
        shared = self.topology.narrowest(self.topology.holding({first, second}))
        column = len(self.variables)
        inner = [chain[0] if chain else None for chain in chains]
        own = self.topology.visible(inner[0]), self.topology.visible(inner[1])
        if shared is None and all(chains):
            outer = [self.topology.narrowest(chain[1:]) for chain in chains]
            for leg, chain, index in zip((first, second), chains, outer, strict=True):
                other = self._component("z'", leg) if index is None else self._mass(index)
                self._take(self._mass(chain[0]), other)
            whole = self.topology.visible(outer[0]), self.topology.visible(outer[1])
            for n, leg in enumerate((first, second)):
                self._nest(column + 2 * n, leg, own[n], whole[n])
            return TwoChains(column, (first, second), own, whole)
        pair = Variable("m²(nu1 nu2)", Shape.POSITIVE, _NEUTRINO_SPREAD**2, 1.5)
        self._take(
            pair if shared is None else self._mass(shared, exact=True),
            Variable("y(nu1 nu2)", Shape.LINEAR, width=1.3),
            Variable("cos θ*", Shape.BOUNDED) if inner[0] is None else self._mass(inner[0]),
            Variable("φ*", Shape.BOUNDED, width=math.pi)
            if inner[1] is None
            else self._mass(inner[1]),
        )
        return CommonMother(column, (first, second), self.topology.visible(shared), own)
