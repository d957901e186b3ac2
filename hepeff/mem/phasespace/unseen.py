"""Choose the variables of neutrinos and lost jets.

They are placed one after another. A resonance's mass is a variable of the last unseen particle in
it, since its other legs are known by then. One or two neutrinos, the `closing` ones, take up the
missing momentum, and any others come before them.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Ints
from hepeff.mem.phasespace import circles, guided, sisters, steps
from hepeff.mem.phasespace.channels import Pole
from hepeff.mem.phasespace.energies import add_energies
from hepeff.mem.phasespace.layout import NEUTRINO_SPREAD, Layout
from hepeff.mem.phasespace.leftover import Leftover
from hepeff.mem.phasespace.one_neutrino import OneResonance, ResonanceChain
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.thresholds import NestedMasses
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.two_neutrinos import CELL, CommonMother, TwoChains
from hepeff.mem.phasespace.variables import Shape, Variable


def split_neutrinos(topology: Topology) -> tuple[list[int], list[int]]:
    """Those that come first, and the closing ones: if possible two with resonances of their own."""
    invisible = topology.invisible

    def depth(leg: int) -> int:
        return len(topology.holding([leg], set(invisible) - {leg}))

    pairs = itertools.combinations(invisible, min(2, len(invisible)))
    closing = max(pairs, key=lambda pair: (not topology.holding(pair), sum(map(depth, pair))))
    return [leg for leg in invisible if leg not in closing], list(closing)


def _chains(topology: Topology, order: Sequence[int]) -> dict[int, list[int]]:
    """For unseen legs that are placed in this order, the resonances that each one completes."""
    return {leg: topology.holding([leg], order[n + 1 :]) for n, leg in enumerate(order)}


def add_circles(layout: Layout, resolution: float) -> bool:
    """All legs; or False, with nothing added, unless each closing neutrino has a resonance."""
    topology, (early, closing) = layout.topology, split_neutrinos(layout.topology)
    # The lost jets come last, since the missing momentum does not depend on them.
    lost = sorted(layout.lost, key=lambda leg: -len(topology.holding([leg])))
    chains = _chains(topology, [*early, *closing, *lost])
    if not all(map(chains.get, closing)) or (len(closing) == 2 and topology.holding(closing)):
        return False
    lost = [leg for leg in lost if chains[leg]]
    add_energies(layout, placed_later=lost)
    add_early(layout, early, closing + lost)
    if closing:
        column, layout.carrier, layout.has_circles = len(layout.variables), closing[-1], True
        planes = np.array([_add_planes(layout, leg, chains[leg], lost) for leg in closing])
        layout.take(Variable("", Shape.FLAT), Variable("", Shape.WIDTH, width=resolution, axis=0))
        inner, outer = planes[:, 0].copy(), planes[:, 1].copy()
        others = indices(leg for leg in layout.balancing if leg not in closing)
        for n, leg in enumerate(closing):
            own = column + 3 * n
            _nest(layout, own, leg, inner[n], outer[n])
            if _takes_energy(layout, own, outer[n]):
                layout.steps.append(
                    guided.EnergyFromMissing(own, inner[n], indices(closing), others, resolution)
                )
        layout.steps.append(
            circles.NeutrinosOnCircles(column, indices(closing), inner, outer, others)
        )
    for n, leg in enumerate(lost):
        _add_circle(layout, leg, chains[leg], lost[n + 1 :])
    return True


def add_early(layout: Layout, early: list[int], later: list[int]) -> None:
    """Neutrinos that the missing momentum does not constrain: on circles, where they have one."""
    chains = _chains(layout.topology, early + later)
    for n, leg in enumerate(early):
        if chains[leg]:
            _add_circle(layout, leg, chains[leg], [*early[n + 1 :], *later])
        else:
            add_cartesian(layout, leg)


def add_cartesian(layout: Layout, leg: int) -> None:
    column = layout.take(*(layout.component(axis, leg) for axis in "xyz"))
    layout.steps.append(steps.FreeNeutrino(column, leg, 1))


def _add_circle(layout: Layout, leg: int, chain: list[int], later: list[int]) -> None:
    column, (inner, outer) = len(layout.variables), _add_planes(layout, leg, chain, later)
    _nest(layout, column, leg, inner, outer)
    mass = layout.topology.masses[leg]
    if _takes_energy(layout, column, outer):
        layout.steps.append(guided.EnergyInRange(column, inner, mass))
    is_guided = layout.conditional and leg in layout.lost
    choice = layout.take(Variable("", Shape.FLAT)) if is_guided else -1
    layout.steps.append(circles.OnCircle(column, leg, mass, inner, outer, choice))


def _takes_energy(layout: Layout, column: int, outer: Ints) -> bool:
    """Whether a step is to find the circle's energy; its variable then becomes a coordinate."""
    if is_guided := bool(layout.conditional and outer[0] < 0):
        layout.variables[column + 1] = Variable(layout.variables[column + 1].name, Shape.LINEAR)
    return is_guided


def _add_planes(layout: Layout, leg: int, chain: list[int], later: list[int]) -> Ints:
    """Add a circle's variables, and return the other legs of its two planes, padded with -1.

    Without a second resonance, the second variable is the squared mass of what is known of the
    first one's mother before the `later` legs, which bounds it; or else an energy.
    """
    topology = layout.topology
    name, outer = topology.leg_names[leg], topology.narrowest(chain[1:])
    mother = topology.resonances[chain[0]].mother
    planes = [topology.beside(chain[0], leg), topology.beside(outer, leg)]
    second = Variable(f"E'({name})", Shape.POSITIVE, NEUTRINO_SPREAD, 0.7)
    if outer is not None:
        second = layout.mass(outer, exact=True)
    elif mother >= 0 and len(known := topology.beside(mother, leg, *later)) > len(planes[0]):
        typical = 0.5 * topology.resonances[mother].mass ** 2
        second, planes[1] = Variable(f"m²({name} …)", Shape.POSITIVE, typical, 0.5), known
    layout.take(layout.mass(chain[0], exact=True), second, Variable(f"φ'({name})", Shape.FLAT))
    sets = np.full((2, len(topology.legs)), -1)
    for row, legs in zip(sets, planes, strict=True):
        row[: len(legs)] = legs
    return sets


def _nest(layout: Layout, column: int, leg: int, inner: Ints, outer: Ints) -> None:
    """Keep the two masses at `column` above their threshold, if both have a Breit-Wigner."""
    masses = layout.variables[column : column + 2]
    if masses[0].name in layout.squeezed and (outer >= 0).any():
        _squeeze(layout, column, leg, inner, outer)
    if not layout.conditional or any(each.shape != Shape.RESONANCE for each in masses):
        return
    first, second = (Pole(each.centre, each.width) for each in masses)
    layout.variables[column] = Variable(masses[0].name, Shape.DAUGHTER)
    layout.variables[column + 1] = Variable(masses[1].name, Shape.LINEAR)
    choice, mass = layout.take(Variable("", Shape.FLAT)), layout.topology.masses[leg]
    layout.steps.append(NestedMasses(column, choice, mass, inner, outer, (first, second)))


def _squeeze(layout: Layout, column: int, leg: int, inner: Ints, outer: Ints) -> None:
    """Keep the mass at `column` below what its light mother leaves for it, where that is known."""
    topology, (own, second) = layout.topology, layout.variables[column : column + 2]
    legs = topology.masses[leg], inner, outer
    index = topology.holding([leg, *outer[outer >= 0]])[0]
    mother = topology.resonances[index]
    if second.shape in (Shape.POLE, Shape.RESONANCE):
        layout.steps.append(sisters.LastSister(column, *legs, layout.squeezed.pop(own.name)[0]))
    elif second.shape == Shape.POSITIVE and layout.stays_on_pole(index):
        layout.variables[column + 1] = Variable(second.name, Shape.LINEAR)
        choice = layout.take(Variable("", Shape.FLAT), Variable("", Shape.FLAT))
        limits = *layout.squeezed.pop(own.name), mother.mass**2
        layout.steps.append(sisters.FirstSister(column, choice, *legs, *limits))


def add_components(layout: Layout) -> None:
    """All legs, with the neutrinos' components as variables."""
    *leading, last = layout.topology.invisible
    add_energies(layout)
    for leg in leading:
        add_cartesian(layout, leg)
    layout.add_balance(last)
    pz = layout.component("z", last)._replace(shape=Shape.PEAK)
    layout.steps.append(steps.FreeNeutrino(layout.take(pz), last, 3))


def add_block(layout: Layout) -> None:
    """All legs, with the closing neutrinos solved for by one of MadWeight's blocks."""
    topology, (early, closing) = layout.topology, split_neutrinos(layout.topology)
    if len(closing) == 2:
        add_energies(layout)
        add_early(layout, early, closing)
        layout.add_balance(closing[1], closing[0])
        _add_two_neutrinos(layout, closing[0], closing[1])
    elif chain := topology.holding(closing):
        _add_one_neutrino(layout, closing[0], chain)
    else:
        add_components(layout)


def _add_one_neutrino(layout: Layout, neutrino: int, chain: list[int]) -> None:
    topology = layout.topology
    inner = topology.beside(chain[0], neutrino)
    added = topology.beside(chain[1], neutrino, *inner).tolist() if len(chain) > 1 else []
    # The b of t > b w+, w+ > l+ vl.
    solved = added if len(added) == 1 and added[0] in topology.jets else []
    add_energies(layout, solved)
    layout.add_balance(neutrino, *solved)
    if solved:
        (jet,), column = solved, layout.take(layout.mass(chain[0]), layout.mass(chain[1]))
        share = float(jet in layout.balancing)
        layout.block = ResonanceChain(column, neutrino, inner, jet, topology.masses[jet], share)
    else:
        index = topology.narrowest(chain)
        assert index is not None
        column = layout.take(layout.mass(index, exact=True))
        layout.block = OneResonance(column, neutrino, topology.beside(index, neutrino))


def _add_two_neutrinos(layout: Layout, first: int, second: int) -> None:
    topology, column = layout.topology, len(layout.variables)
    chains = topology.holding([first], [second]), topology.holding([second], [first])
    shared = topology.narrowest(topology.holding([first, second]))
    if shared is not None or not all(chains):
        pair = Variable("m²(nu1 nu2)", Shape.POSITIVE, NEUTRINO_SPREAD**2, 1.5)
        pair = pair if shared is None else layout.mass(shared, exact=True)
        layout.take(pair, Variable("y(nu1 nu2)", Shape.LINEAR, width=1.3))
        layout.steps.append(Leftover(column, second, topology.beside(shared, first, second)))
        add_pair_decay(layout, first, second)
        return
    inner, outer = [], []
    for leg, chain in zip((first, second), chains, strict=True):
        index = topology.narrowest(chain[1:])
        other = layout.component("z'", leg) if index is None else layout.mass(index)
        layout.take(layout.mass(chain[0]), other)
        inner.append(topology.beside(chain[0], leg))
        outer.append(topology.beside(index, leg))
    cell = CELL * layout.variables[-1].width
    for n, leg in enumerate((first, second)):
        _nest(layout, column + 2 * n, leg, inner[n], outer[n])
    choice = layout.take(Variable("", Shape.FLAT)) if layout.conditional else None
    planes = (inner[0], inner[1]), (outer[0], outer[1])
    layout.block = TwoChains(column, (first, second), *planes, choice, cell)


def add_pair_decay(layout: Layout, first: int, second: int) -> None:
    """Block E, for two neutrinos whose sum is known."""
    topology = layout.topology
    one = min(topology.holding([first], [second]), default=None)
    two = min(topology.holding([second], [first]), default=None)
    column = layout.take(
        Variable("cos θ*", Shape.BOUNDED) if one is None else layout.mass(one),
        Variable("φ*", Shape.BOUNDED, width=math.pi) if two is None else layout.mass(two),
    )
    own = topology.beside(one, first), topology.beside(two, second)
    layout.block = CommonMother(column, (first, second), own)
