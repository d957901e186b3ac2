"""Choose the variables of jets, taus and smeared leptons: their energies, or resonance masses."""

from collections.abc import Collection

from hepeff.errors import InputError
from hepeff.mem.phasespace import channels, guided, steps
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.layout import Layout
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import Shape, Variable, component, lost_jet

# The visible share of a tau's energy is about flat, so its logit has this mean and this spread.
_TAU_LOGIT = 0.6, 1.3
# The half-widths, in Δη and in tan(Δφ / 2), of the peak in which a gluon splits into two jets.
_SPLITTING = 0.6, 0.35


def add_energies(
    layout: Layout, solved: Collection[int] = (), placed_later: Collection[int] = ()
) -> None:
    """Place all legs but the neutrinos.

    A later step finds the energies of the legs `solved`, and the whole momenta of the lost jets
    that are `placed_later`.
    """
    topology, lost = layout.topology, layout.lost
    names, masses, taken = topology.leg_names, topology.masses, {*solved, *placed_later}
    visible = topology.holding((), [*topology.invisible, *taken])
    if layout.off_shell:
        visible = [index for index in visible if topology.resonances[index].width >= NARROW_WIDTH]
    if layout.conditional:
        taken |= _add_sharp_resonances(layout, visible)
    trades = _trades(layout, visible, [leg for leg in topology.scaled if leg not in taken])
    free = [leg for leg in topology.scaled if leg not in {*taken, *trades.values()}]
    taus = [leg for leg in free if leg in topology.taus and layout.conditional]
    if measured := [leg for leg in free if leg not in (*lost, *taus)]:
        shape = Shape.SKEWED if layout.conditional else Shape.LINEAR
        energies = (
            Variable(f"E({names[leg]})", shape, leg=leg, read=component([leg], 0))
            for leg in measured
        )
        layout.steps.append(steps.JetEnergies(layout.take(*energies), indices(measured), masses))
    for leg in taus:
        column = layout.take(Variable(f"E({names[leg]})", Shape.LINEAR, *_TAU_LOGIT))
        layout.steps.append(steps.TauEnergy(column, leg, masses[leg]))
    for leg in lost:
        if leg not in placed_later:
            add_direction(layout, leg, with_pt=leg in free)
    for index, leg in trades.items():
        _add_trade(layout, index, leg)


def add_direction(layout: Layout, leg: int, *, with_pt: bool) -> None:
    """The η and φ of an unseen leg, and perhaps its pT."""
    topology = layout.topology
    kin = (other for group in topology.classes if leg in group for other in group)
    partner = next((other for other in kin if other not in layout.lost), None)
    variables = lost_jet(topology.leg_names[leg], leg, steps.LOST_JET_PT, partner)
    if layout.conditional and with_pt and partner is not None and topology.legs[leg].mother < 0:
        eta, phi, pt = variables
        near = (
            Variable(v.name, Shape.PEAK, width=w)
            for v, w in zip((eta, phi), _SPLITTING, strict=True)
        )
        column = layout.take(*near, pt)
        layout.steps.append(guided.BesidePartner(column, leg, topology.masses[leg], partner))
        return
    column = layout.take(*variables[: 2 + with_pt])
    layout.steps.append(steps.LostJet(column, leg, topology.masses[leg], with_pt))


def add_balancing_jets(layout: Layout) -> None:
    """All legs of an event without neutrinos and without recoil, two of whose jets balance it."""
    topology = layout.topology
    if len(topology.jets) < 2:
        msg = "recoil 'none' needs a neutrino or two jets to balance the event; use 'met'"
        raise InputError(msg)
    solved = sorted(topology.jets, key=lambda leg: topology.legs[leg].mother >= 0)[:2]
    add_energies(layout, solved)
    others = indices(leg for leg in layout.balancing if leg not in solved)
    layout.steps.append(steps.EnergiesFromBalance(indices(solved), topology.masses, others))


def _add_sharp_resonances(layout: Layout, visible: list[int]) -> set[int]:
    """Map the narrowest resonances of smeared leptons and photons, and return those legs."""
    topology, placed = layout.topology, set[int]()
    measured = set(topology.exact) - set(topology.taus)
    resonances = topology.resonances
    for index in sorted(visible, key=lambda i: resonances[i].width / resonances[i].mass):
        own = set(resonances[index].legs)
        legs = sorted(own.intersection(topology.smeared))
        if not legs or not own <= measured - placed:
            continue
        peak, column = layout.peak(index, exact=True), layout.take(Variable("", Shape.FLAT))
        for leg in legs:
            name = peak.name if leg == legs[-1] else f"E({topology.leg_names[leg]})"
            layout.take(Variable(name, Shape.LINEAR), Variable("", Shape.WIDTH, leg=leg))
        others = topology.beside(index, *legs)
        layout.steps.append(
            channels.SharedShift(column, indices(legs), topology.masses, others, *_pole(peak))
        )
        placed.update(legs)
    return placed


def _trades(layout: Layout, visible: list[int], legs: list[int]) -> dict[int, int]:
    """For each visible resonance that can have one, the leg whose energy its mass replaces."""
    topology = layout.topology
    trades: dict[int, int] = {}
    for index in visible:
        own = [leg for leg in legs if topology.legs[leg].mother == index]
        inner = [i for i in trades if topology.resonances[i].mother == index]
        if own:
            trades[index] = max(
                own, key=lambda leg: (leg in layout.lost, leg in topology.jets, leg)
            )
        elif inner and topology.narrowest([inner[-1], index]) == index:
            trades[index] = trades.pop(inner[-1])
    return trades


def _add_trade(layout: Layout, index: int, leg: int) -> None:
    topology = layout.topology
    own = leg, topology.masses[leg], topology.beside(index, leg)
    if leg in layout.lost or not layout.conditional:
        layout.steps.append(steps.EnergyFromMass(layout.take(layout.mass(index, exact=True)), *own))
        return
    peak = layout.peak(index, exact=True)
    column = layout.take(
        Variable(peak.name, Shape.LINEAR),
        Variable("", Shape.FLAT),
        Variable("", Shape.CENTRE, leg=leg),
        Variable("", Shape.WIDTH, leg=leg),
    )
    layout.steps.append(channels.PoleOrMeasured(column, *own, *_pole(peak)))


def _pole(peak: Variable) -> tuple[channels.Pole, bool]:
    return channels.Pole(peak.centre, peak.width), peak.shape == Shape.POLE
