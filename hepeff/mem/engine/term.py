"""The integrand of a batch of events, cheap and exact, over the assignments of objects to legs."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import get, lanes, put
from hepeff.mem.engine.assignments import Assignments, assignments, candidate_jets, log_prior
from hepeff.mem.engine.batch import TABLES, Batch
from hepeff.mem.engine.leptons import responses
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.response import Response, log_response
from hepeff.mem.engine.surrogate import collision, log_cheap_integrand
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.one_neutrino import ResonanceChain
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import values_at
from hepeff.mem.phasespace.vectors import boosted, load, vector
from hepeff.mem.status import Status
from hepeff.mem.transfer.detector import Kind


class Points(NamedTuple):
    """Packs of `LANES` phase-space points, with the cheap integrand.

    Attributes
    ----------
    p
        The momenta, of shape (packs, legs, 4, lanes).
    row, origin
        Each pack's assignment, and the pack of variables that gave it.
    log_response, log_cheap, measure
        Of shape (packs, lanes): ln W; ln(surrogate × W), or -inf where there is no solution; and
        the factor with which the integrand adds up to the weight.
    """

    p: Floats
    row: Ints
    origin: Ints
    log_response: Floats
    log_cheap: Floats
    measure: Floats


class Term:
    """Assignments, of any events of a batch, that share a process, the lost legs and a channel.

    Attributes
    ----------
    event, jet
        For each assignment, or row, its event and each leg's jet in the batch, or -1.
    measured
        The measured momenta, of shape (rows, legs, 4), with zeros for the unseen legs.
    scaled, centre, width
        The legs that have a measured energy and a transfer function; and for each row, the range
        of each one's true energy.
    spare
        Of a balanced event: the (px, py) of the jets left over, against which the process recoils.
    """

    def __init__(
        self, model: Model, batch: Batch, lost: tuple[int, ...], rows: Assignments, channel: int = 0
    ) -> None:
        self.model, self.batch, self.lost, self.rows = model, batch, lost, rows
        self.channel, topology, settings = channel, model.topology, model.settings
        self.event = event = rows.event
        self.jet = candidate_jets(topology, batch)[event[:, None], rows.rank]
        legs = indices(leg for leg in topology.jets if leg not in lost)
        jet = np.ascontiguousarray(self.jet[:, legs])
        self.measured = measured = np.zeros((len(self), len(topology.legs), 4))
        own = event[:, None], rows.exact
        measured[:, topology.exact], pdg = batch.exact[own], batch.pdg[own]
        leptons = responses(topology, batch.exact[own], pdg, batch.resolution[own], settings)
        measured[:, legs] = batch.jets[jet]
        squares = np.einsum("nlk,nlk->nl", measured[:, :, 1:], measured[:, :, 1:])
        measured[:, :, 0] = np.sqrt(squares + topology.masses**2) * (squares > 0)
        self.spare = np.zeros((len(self), 2))
        if model.balanced and topology.invisible:
            all_jets = np.column_stack([batch.total(batch.jets[:, k]) for k in (1, 2)])
            has_more = batch.jet_counts[event] > len(legs)
            self.spare[has_more] = (all_jets[event] - measured[:, legs, 1:3].sum(axis=1))[has_more]
        # A lepton or photon is a density in (E, θ, φ), so d³p/2E leaves pT/2.
        fixed = [leg for leg in topology.exact if leg not in topology.scaled]
        pt = np.hypot(measured[:, fixed, 1], measured[:, fixed, 2])
        self.constant = model.constant * np.prod(pt / 2, axis=1) / rows.listed
        # The integral over two lost legs of one class covers both of their variants.
        self.constant /= math.prod(math.factorial(len({*lost} & {*x})) for x in topology.classes)
        entry = batch.table_of(jet, model.kinds[legs])
        self.scaled = indices([*legs, *topology.smeared, *topology.taus])
        self.centre = np.hstack([batch.centre.take(entry), leptons["centre"]])
        self.width = np.hstack([batch.width.take(entry), leptons["width"]])
        resolution = np.empty(0) if model.balanced else batch.balance["width"][event]
        log_area = 0.0 if model.balanced else np.log(2 * np.pi * resolution**2)
        self.detector = Response(
            log_prior(batch, event, jet, model.kinds[legs]) - log_area,
            legs,
            entry,
            batch.log_transfer.reshape(-1, batch.log_transfer.shape[2]),
            (1 / batch.jets[:, 0]).repeat(TABLES),
            indices(model.mapping(lost).balancing),
            batch.met[event] + measured[:, :, 1:3].sum(axis=1),
            resolution,
            batch.jets[jet, 1:3].sum(axis=1),
            event,
            batch.balance,
            batch.chance_of_jet,
            indices(lost),
            indices(model.kinds[leg] == Kind.B for leg in lost),
            settings.jet_cuts[1],
            leptons,
        )

    def __len__(self) -> int:
        return len(self.event)

    def take(self, rows: Ints) -> "Term":
        """The term of these rows, which may repeat."""
        return Term(self.model, self.batch, self.lost, self.rows.take(rows), self.channel)

    @cached_property
    def open_channels(self) -> Flags:
        """Of shape (rows, channels): which channels share each assignment's integrand."""
        return self.model.partition.within_reach(self.measured)

    def channels(self) -> "list[Term]":
        """This term of the main channel, and those of the others in the rows that they reach."""
        found = [self]
        for channel in range(1, len(self.model.topology.channels)):
            if len(own := np.flatnonzero(self.open_channels[:, channel])):
                found.append(Term(self.model, self.batch, self.lost, self.rows.take(own), channel))
        return found

    def at_momenta(self, p: Floats, row: Ints) -> Points:
        """Packs of given momenta. The measure is that of Π d³p/2E, up to a constant."""
        packs = np.arange(len(p))
        measure, response = np.ones((len(p), LANES)), log_response(p, packs, row, self.detector)
        cheap = log_cheap_integrand(p, measure, response, self.model.surrogate)
        return Points(p, row, packs, response, cheap, measure)

    def log_density(
        self, p: Floats, points: Ints, row: Ints, variant: Ints, *, is_sampled: bool = False
    ) -> Floats:
        """ln Σ f f |M|² at some points, each in its assignment and one of the topology's variants.

        `p` has the shape (packs, legs, 4, any number of lanes), and `points` counts through its
        packs and lanes. The result is NaN where the amplitude or the PDFs are not finite. With
        `is_sampled`, it may be rounded in single precision.
        """
        model, density, flavours = self.model, np.empty(len(points)), self.rows.flavours[row]
        for place in np.flatnonzero(np.bincount(flavours)).tolist():
            (own,) = np.nonzero(flavours == place)
            momenta = partons(p, points[own], model.topology.variants, variant[own])
            density[own] = model.density(model.flavours[place], is_sampled)(momenta)[: len(own)]
        # A PDF can dip below zero at large x.
        return np.where(np.isfinite(density), np.log(np.fmax(density, 0.0)), np.nan)


class Chart:
    """A term in the variables of one mapping, whose `centre` and `width` are (rows, variables)."""

    def __init__(self, term: Term, mapping: Mapping) -> None:
        self.term, self.mapping = term, mapping
        detector = term.detector
        self._given = term.measured.copy()
        if mapping.has_circles:
            unfelt = 1 - detector.balance["jet_share"][term.event, None]
            seen = term.measured[:, :, 1:3].sum(axis=1)
            self._given[:, mapping.carrier, :3] = np.hstack(
                [unfelt, detector.recoil - unfelt * seen]
            )
        elif mapping.carrier is not None:
            self._given[:, mapping.carrier, 1:3] = -term.spare
        self.centre, self.width = centre, width = np.empty((2, len(term), len(mapping.variables)))
        for k, variable in enumerate(mapping.variables):
            if variable.leg is not None:
                column = term.scaled.tolist().index(variable.leg)
                centre[:, k], width[:, k] = term.centre[:, column], term.width[:, column]
            elif variable.axis is not None:
                centre[:, k], width[:, k] = detector.recoil[:, variable.axis], detector.resolution
            elif variable.beside is not None:
                px, py = term.measured[:, variable.beside, 1:3].T.copy()
                centre[:, k], width[:, k] = np.arctan2(py, px), variable.width
            else:
                centre[:, k], width[:, k] = variable.centre, variable.width

    def at_coordinates(self, t: Floats, row: Ints, volume: Floats, shapes: Ints) -> Points:
        """All solutions at packs of coordinates, each point of which stands for this volume.

        The numbers from 0 to 1 of the mapping's flat variables follow the coordinates in `t`. The
        array `volume` is used up.
        """
        x = values_at(t, row, shapes, self.centre, self.width, volume)
        if len(self.mapping.flat):
            _fill_flat(x, self.mapping.flat, t)
        return self.at_values(x, row, volume)

    def at_values(self, x: Floats, row: Ints, jacobian: Floats) -> Points:
        """All solutions at packs of the variables. The array `jacobian` is used up."""
        term, block = self.term, self.mapping.block
        placed = _in_all_lanes(self._given, term.constant, row, jacobian)
        p, measure, origin = self.mapping.solve(x, placed, jacobian)
        own = row.take(origin)
        if p is placed or isinstance(block, ResonanceChain):
            response = log_response(p, np.arange(len(p)), own, term.detector)
        else:  # The solutions of one point differ in their neutrinos alone.
            response = log_response(placed, np.arange(len(x)), row, term.detector).take(origin, 0)
        cheap = log_cheap_integrand(p, measure, response, term.model.surrogate)
        if self.mapping.conditional and len(term.model.topology.channels) > 1:
            term.model.partition.apply(term.channel, term.open_channels, p, own, measure)
        return Points(p, own, origin, response, cheap, measure)


def terms_of(models: list[Model], batch: Batch, events: Ints) -> tuple[list[Term], Ints]:
    """The parts of these events' integrands; and for each event, `GOOD` or why it has none."""
    terms, statuses = [], []
    for model in models:
        tables, status = assignments(model, batch, events)
        for lost, rows in tables.items():
            terms += Term(model, batch, lost, rows).channels()
        statuses.append(status)
    is_good = np.equal(statuses, Status.GOOD).any(axis=0)
    return terms, np.where(is_good, Status.GOOD, np.max(statuses, axis=0))


@kernel
def _fill_flat(x: Floats, columns: Ints, t: Floats) -> None:
    first = t.shape[1] - len(columns)
    for i in range(len(x)):
        for k in range(len(columns)):
            put(x, (i, columns[k], 0), get(t, (i, first + k, 0)))


@kernel
def _in_all_lanes(momenta: Floats, constant: Floats, row: Ints, jacobian: Floats) -> Floats:
    """A pack of each row's momenta. `jacobian` takes up the row's constant."""
    p = np.empty((len(row), momenta.shape[1], 4, LANES))
    for i in range(len(row)):
        put(jacobian, (i, 0), get(jacobian, (i, 0)) * constant[row[i]])
        for leg in range(momenta.shape[1]):
            for k in range(4):
                put(p, (i, leg, k, 0), lanes(momenta[row[i], leg, k]))
    return p


@kernel
def partons(p: Floats, points: Ints, variants: Ints, variant: Ints) -> Floats:
    """Beams and legs as (particles, 4, points), with the recoil boosted away, in whole packs."""
    legs = p.shape[1]
    out = np.zeros((legs + 2, 4, -(-len(points) // LANES) * LANES))
    pack = np.empty((1, legs, 4, LANES))
    for start in range(0, len(points), LANES):
        for lane in range(LANES):
            n = min(start + lane, len(points) - 1)
            source, own_lane = divmod(points[n], p.shape[3])
            for leg in range(legs):
                for k in range(4):
                    pack[0, leg, k, lane] = p[source, variants[variant[n], leg], k, own_lane]
        v, energy = collision(pack, 0)
        for beam, sign in enumerate((1.0, -1.0)):
            put(out, (beam, 0, start), 0.5 * (energy + sign * v[3]))
            put(out, (beam, 3, start), 0.5 * (v[3] + sign * energy))
        for leg in range(legs):
            parton = boosted(load(pack, 0, leg), vector(v[0], v[1], v[2], 0.0), energy, -1.0)
            for k in range(4):
                put(out, (leg + 2, k, start), parton[k])
    return out
