"""The integrand of one event: exact and cheap, over its assignments of objects to legs."""

import math
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import put
from hepeff.mem.engine.assignments import (
    JetAssignments,
    jet_assignments,
    lepton_assignments,
    log_prior,
)
from hepeff.mem.engine.model import Model
from hepeff.mem.engine.observation import Observation, Versions
from hepeff.mem.engine.response import Detector, log_response
from hepeff.mem.engine.standin import collision, log_cheap_integrand
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.one_neutrino import ResonanceChain
from hepeff.mem.phasespace.steps import indices
from hepeff.mem.phasespace.variables import coordinates_of, values_at
from hepeff.mem.phasespace.vectors import boosted, load, vector
from hepeff.mem.status import NotANumberError, Status

# Within this many widths, the narrow-width approximation has counted a resonance.
_POLE_REACH = 1000.0


class Points(NamedTuple):
    """Packs of phase-space points with the cheap integrand.

    `log_cheap` is ln(stand-in × W), of which `log_response` is ln W. Times `measure`, the
    integrand adds up to the weight. `origin` is the pack of coordinates that gave the pack. A
    point's row is its index in the flattened (packs, lanes).
    """

    p: Floats
    assignment: Ints
    origin: Ints
    log_response: Floats
    log_cheap: Floats
    measure: Floats

    def momenta(self, rows: Ints) -> Floats:
        """Of shape (rows, legs, 4)."""
        return self.p[rows // LANES, :, :, rows % LANES]


class Term:
    """The assignments that share a process, an order of the leptons and a lost leg.

    Each assignment belongs to one `version` of the event, by default the first, and its jets are
    counted within that version. With `off_shell`, the narrow resonances of jets lie far from their
    poles: see `continuum`.
    """

    def __init__(
        self,
        model: Model,
        versions: Versions,
        order: tuple[int, ...],
        jets: JetAssignments,
        version: Ints | None = None,
        *,
        off_shell: bool = False,
    ) -> None:
        self.model, self._versions, self.order, self.off_shell = model, versions, order, off_shell
        self.lost, self.jet = jets
        self.mapping, self.stand_in = model.mapping(jets.lost, False, off_shell), model.stand_in
        if off_shell:
            self.stand_in = self.stand_in._replace(poles=self.stand_in.poles.copy())
            self.stand_in.poles[self._freed(), 2] = _POLE_REACH
        self._density = model.density(tuple(versions.pdg[list(order)].tolist()))
        topology, settings, response = model.topology, model.settings, versions.response
        version = np.zeros(len(self), np.int64) if version is None else version
        legs = indices(leg for leg in topology.jets if leg != jets.lost)
        is_b = np.array([topology.roles[leg] is Role.B_JET for leg in legs], dtype=bool)
        jet = jets.jet[:, legs] + versions.first[version, None]
        row = np.ascontiguousarray(2 * jet + is_b)
        self._measured = np.zeros((len(self), len(topology.legs), 4))
        self._measured[:, topology.exact] = versions.exact[list(order)]
        self._measured[:, legs] = versions.jets[jet]
        recoil = versions.met[version] + self._measured[:, :, 1:3].sum(axis=1)
        momentum_squared = (self._measured[:, :, 1:] ** 2).sum(axis=2)
        self._measured[:, :, 0] = np.sqrt(momentum_squared + topology.masses**2) * (
            momentum_squared > 0
        )
        # Of a balanced event: the pT of the jets left over, against which the process recoils.
        self.spare = np.zeros((len(self), 2))
        if model.balanced and topology.invisible and versions.counts.max() > len(legs):
            all_jets = np.column_stack([versions.total(versions.jets[:, k]) for k in (1, 2)])
            self.spare = all_jets[version] - versions.jets[jet, 1:3].sum(axis=1)
            self._measured[:, topology.invisible[-1], 1:3] = -self.spare
        if self.mapping.has_circles:
            self._measured[:, topology.invisible[-1], 1:3] = recoil
        # A lepton or photon is a density in (E, θ, φ), so d³p/2E leaves pT/2.
        exact = self._measured[0, topology.exact]
        self._constant = model.constant * np.prod(np.hypot(exact[:, 1], exact[:, 2]) / 2)
        self.jet_centre, self.jet_width = response.centre[row], response.width[row]
        self.detector = Detector(
            log_prior(versions, version, jet, is_b, settings),
            legs,
            row,
            response.table,
            response.measured,
            indices(self.mapping.balancing),
            recoil,
            0.0 if model.balanced else settings.recoil_resolution,
            -1 if jets.lost is None else jets.lost,
            *settings.jet_cuts,
        )
        self._measured = self._measured[..., None].repeat(LANES, axis=3)
        self._centre, self._width = self.ranges(self.mapping)

    def __len__(self) -> int:
        return len(self.jet)

    def continuum(self) -> "list[Term]":
        """The term, if there is one, in which a narrow resonance of jets is far off its pole.

        It is about 1e-5 of a weight that fits well, and all of one whose jets do not fit at all.
        """
        if self.lost is not None or not self._freed():
            return []
        jets = JetAssignments(None, self.jet)
        return [Term(self.model, self._versions, self.order, jets, off_shell=True)]

    def _freed(self) -> list[int]:
        on, off = (self.model.mapping(self.lost, False, far).unmapped for far in (False, True))
        return sorted(set(off) - set(on))

    def varied(
        self, model: Model, versions: Versions, positions: Ints, version: Ints, assignment: Ints
    ) -> "Term":
        """Each of these assignments in its `version` of the event, and under another model.

        `positions[v, j]` is where version v has this event's jet j; a last column holds -1.
        """
        jets = JetAssignments(self.lost, positions[version[:, None], self.jet[assignment]])
        return Term(model, versions, self.order, jets, version, off_shell=self.off_shell)

    def ranges(self, mapping: Mapping) -> tuple[Floats, Floats]:
        """The centre and width of each variable, of shape (assignments, variables)."""
        centre, width = np.empty((2, len(self), len(mapping.variables)))
        legs = self.detector.legs.tolist()
        for k, variable in enumerate(mapping.variables):
            if variable.leg is not None:
                column = legs.index(variable.leg)
                centre[:, k], width[:, k] = self.jet_centre[:, column], self.jet_width[:, column]
            elif variable.axis is not None:
                centre[:, k] = self.detector.recoil[:, variable.axis]
                width[:, k] = self.detector.resolution
            elif variable.beside is not None:
                px, py = self._measured[:, variable.beside, 1:3, 0].T
                centre[:, k], width[:, k] = np.arctan2(py, px), variable.width
            else:
                centre[:, k], width[:, k] = variable.centre, variable.width
        return centre, width

    def at_coordinates(
        self,
        t: Floats,
        assignment: Ints,
        volume: Floats,
        shapes: Ints,
        rng: np.random.Generator | None = None,
    ) -> Points:
        """All solutions at packs of coordinates, each point of which stands for this volume.

        `rng` gives the flat variables, if the mapping has any.
        """
        jacobian = self._constant * volume
        x = values_at(t, assignment, shapes, self._centre, self._width, jacobian)
        if rng is not None and len(self.mapping.flat):
            x[:, self.mapping.flat] = rng.random((len(x), len(self.mapping.flat), LANES))
        return self._points(self.mapping, x, assignment, jacobian)

    def coordinates(self, p: Floats, assignment: Ints) -> Floats:
        """About the coordinates that give these momenta (points, legs, 4)."""
        ranges = self._centre[assignment], self._width[assignment]
        return coordinates_of(self.mapping.read(p), self.mapping.shapes, *ranges)

    def at_values(self, mapping: Mapping, x: Floats, assignment: Ints) -> Points:
        """The points at packs of a smooth mapping's variables."""
        return self._points(mapping, x, assignment, np.full((len(x), LANES), self._constant))

    def at_momenta(self, p: Floats, assignment: Ints) -> Points:
        """Packs of given momenta. The measure is that of Π d³p/2E, up to a constant."""
        measure, response = np.ones((len(p), LANES)), log_response(p, assignment, self.detector)
        cheap = log_cheap_integrand(p, measure, response, self.stand_in)
        return Points(p, assignment, np.arange(len(p)), response, cheap, measure)

    def _points(self, mapping: Mapping, x: Floats, assignment: Ints, jacobian: Floats) -> Points:
        placed = self._measured.take(assignment, 0)
        p, jacobian, origin = mapping.solve(x, placed, jacobian)
        if mapping.block is None or isinstance(mapping.block, ResonanceChain):
            response = log_response(p, assignment.take(origin), self.detector)
        else:  # The solutions of one point differ in their neutrinos alone.
            response = log_response(placed, assignment, self.detector).take(origin, 0)
        cheap = log_cheap_integrand(p, jacobian, response, self.stand_in)
        return Points(p, assignment.take(origin), origin, response, cheap, jacobian)

    def log_exact(self, points: Points, rows: Ints, variant: Ints) -> Floats:
        """ln(Σ f f |M|² W) at some of the points, each in one of the topology's variants."""
        density = self._density(partons(points.p, rows, self.model.topology.variants, variant))
        density = density[: len(rows)]
        # A point without a solution has momenta that mean nothing, and may give anything.
        if not math.isfinite(density.sum()):
            is_solution = points.log_cheap.take(rows) > -np.inf
            if not np.isfinite(density[is_solution]).all():
                raise NotANumberError
        # A PDF can dip below zero at large x.
        return np.log(np.fmax(density, 0.0)) + points.log_response.take(rows)


def terms_of(model: Model, event: Observation) -> list[Term] | Status:
    """The parts of this event's integrand, or why it has none."""
    leptons = lepton_assignments(event, model.flavours)
    if not leptons:
        return Status.WRONG_LEPTONS
    groups = jet_assignments(model.topology, event, balanced=model.balanced)
    versions = Versions([event])
    terms = [Term(model, versions, order, group) for order in leptons for group in groups]
    return terms or Status.TOO_FEW_JETS


@kernel
def partons(p: Floats, rows: Ints, variants: Ints, variant: Ints) -> Floats:
    """Beams and legs as (particles, 4, points), with the recoil boosted away, in whole packs."""
    legs = p.shape[1]
    out = np.zeros((legs + 2, 4, -(-len(rows) // LANES) * LANES))
    pack = np.empty((1, legs, 4, LANES))
    for start in range(0, len(rows), LANES):
        for lane in range(LANES):
            n = min(start + lane, len(rows) - 1)
            source, own_lane = divmod(rows[n], LANES)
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
