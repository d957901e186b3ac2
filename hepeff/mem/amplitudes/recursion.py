"""Berends-Giele recursion, from a subprocess's diagrams to its colour-ordered amplitudes.

The line of a set of legs S is J(S) = D(S) Σ V(J(S₁), J(S₂), ...). D is its propagator, and the sum
runs over all vertices V and all ways to split S. The amplitude is the sum of the closings.
"""

import functools
import itertools

import numpy as np

from hepeff.errors import InputError
from hepeff.mem.amplitudes import colour, program
from hepeff.mem.amplitudes.colour import Tensor
from hepeff.mem.amplitudes.diagrams import Source
from hepeff.mem.amplitudes.graph import Current, Graph, Value, scaled, term
from hepeff.mem.amplitudes.lines import Amplitude, Field, Line, fermion_sign
from hepeff.mem.amplitudes.lorentz import Rules
from hepeff.mem.amplitudes.program import SCALAR, SCALE, VECTOR
from hepeff.mem.amplitudes.states import States
from hepeff.mem.amplitudes.subprocesses import Tree
from hepeff.mem.amplitudes.syntax import Particle
from hepeff.mem.amplitudes.templates import KINDS, Blocks, Sums, Template, template
from hepeff.mem.amplitudes.theory import Fusion, Theory
from hepeff.mem.amplitudes.wiring import wiring
from hepeff.mem.models.expressions import Expression
from hepeff.mem.models.model import FERMION

# What one term of the graph, and one of a Lorentz structure, cost to build, in terms of the plan.
_COST_OF_A_VERTEX, _COST_OF_A_STRUCTURE = 40, 200
_ColourSums = dict[int, dict[Tensor, Sums]]  # by the power of the strong coupling
# One term of a vertex: colour, spin, the power of the strong coupling, and the coupling's parts.
_Rule = tuple[colour.Wiring, Template, int, list[tuple[complex, str]]]
_SINGLET, _IDENTITY = Expression("1"), Expression("Identity(1,2)")


_ROOT = Line(0, 0, 0, [Field(0, (), ())])  # holds the place of the line that a vertex makes


class Builder:
    """Builds the subprocesses of one process, sharing whatever they have in common.

    Attributes
    ----------
    velocities
        The resonances that need helicity states: for the mask of each one's legs, its PDG code.
        The interpreter takes their four-velocities, in this order, after the momenta of the `legs`.
    """

    def __init__(self, graph: Graph, theory: Theory, legs: int) -> None:
        self._leg_count = legs
        self.velocities: dict[int, int] = {}
        self._graph, self._theory, self._rules = graph, theory, Rules(graph)
        self._momenta: dict[int, Value] = {0: None}
        self._decays: dict[tuple[Tree, int, Particle], Line] = {}
        self._choose_basis = functools.cache(colour.choose_basis)
        self._gram_matrix = functools.cache(colour.gram_matrix)
        self._contract = functools.cache(colour.contract)
        self._prepared = functools.cache(self._prepare)
        # Whether every coupling that was used is a power of the strong coupling.
        self.can_run = True

    def amplitude(self, tree: Tree) -> Amplitude | None:
        """Summed over all helicities and colours; None if it vanishes."""
        graph, orders, graded = self._graph, tree.diagrams.orders, self._closed(tree)
        powers = {
            power
            for sums in graded.values()
            for power in sums
            if any(terms for (terms,) in sums[power].values())
        }
        parts = []
        for grade, sums in graded.items():
            together: dict[Tensor, Sums] = {}
            for power in powers & sums.keys():
                for tensor, (terms,) in sums[power].items():
                    # The interpreter applies only the lowest power of a running coupling.
                    for _ in range(power - min(powers)):
                        running = graph.prepared(program.RUNNING)
                        terms = term(SCALE, running, graph.sum(SCALAR, terms))
                    self._add(together, tensor, (terms,), 1)
            parts += [(x, t, grade) for t, (x,) in self._in_basis(together, (SCALAR,)) if x]
        if not parts:
            return None
        values, tensors, grades = zip(*sorted(parts, key=lambda x: x[0][1].index), strict=True)
        factors, currents = zip(*(self._in_phase(x, values[0][0]) for x in values), strict=True)
        gram = self._gram_matrix(tensors) * np.outer(factors, factors)
        if tree.diagrams.step.squared_orders:
            gram *= [[orders.interfere(a, b) for a in grades] for b in grades]
        return Amplitude(currents, gram, tuple(sorted(powers))) if gram.any() else None

    def _closed(self, tree: Tree) -> dict[tuple[int, ...], _ColourSums]:
        """The terms of the amplitude, by the orders that the string restricts in its square."""
        lines = self._legs(tree, 0)
        graded: dict[tuple[int, ...], _ColourSums] = {}
        for tag, (line, source) in tree.diagrams.ends:
            sums = graded.setdefault(tree.diagrams.orders.grade(tag), {})
            ends = self._cut(line, source, lines)
            first, second = (self._theory.species[end.pdg] for end in ends)
            structure = _SINGLET if first.colour == 1 else _IDENTITY
            number, wires = wiring(structure, (second.colour, first.colour), -1)
            number *= fermion_sign(ends)
            for a, b in itertools.product(ends[0].fields, ends[1].fields):
                factor, tensor = self._contract(wires, (a.colour, b.colour))
                terms = self._rules.close(first.spin, a.blocks, b.blocks)
                self._add(sums.setdefault(a.power + b.power, {}), tensor, (terms,), number * factor)
        return graded

    def _cut(self, line: Source, source: Source, lines: dict[object, Line]) -> tuple[Line, Line]:
        """The two sides of a closing, the first with the propagator between them.

        Where they have equally many legs, it goes on the side that has fewer numbers to multiply.
        """
        if not line.ways or line.legs.bit_count() != source.legs.bit_count():
            return self._line(line, lines), self._source([source], lines)
        sides = [(self._source([each], lines), each) for each in (line, source)]
        (smaller, origin), (larger, _) = sorted(sides, key=lambda side: side[0].size)
        return self._propagated(smaller, origin, lines), larger

    def _in_phase(
        self, value: tuple[complex, Current], reference: complex
    ) -> tuple[float, Current]:
        """A real factor and a current, whose product is the value without the reference's phase."""
        factor, current = value[0] * abs(reference) / reference, value[1]
        if not factor.imag:
            return factor.real, current
        i = self._graph.prepared(program.IMAGINARY)
        rotated = self._graph.sum(SCALAR, term(SCALE, i, (1.0, current)))
        assert rotated
        return factor.imag, rotated[1]

    def _in_basis(
        self, sums: dict[Tensor, Sums], kinds: tuple[int, ...]
    ) -> list[tuple[Tensor, Blocks]]:
        """Make one field for each independent colour tensor, so that later steps have fewer."""
        graph = self._graph
        sums = {tensor: blocks for tensor, blocks in sums.items() if any(blocks)}
        if len(sums) > 2:
            tensors = tuple(sorted(sums))
            basis, coordinates = self._choose_basis(tensors)
            kept = {tensor: sums[tensor] for tensor in basis}
            for tensor, row in zip(tensors, coordinates, strict=True):
                if tensor not in kept:
                    values = list(map(graph.sum, kinds, sums[tensor]))
                    for index in np.flatnonzero(row):
                        for terms, value in zip(kept[basis[index]], values, strict=True):
                            terms += graph.copy(value, float(row[index]))
            sums = kept
        made = ((tensor, tuple(map(graph.sum, kinds, blocks))) for tensor, blocks in sums.items())
        return [(tensor, blocks) for tensor, blocks in made if any(blocks)]

    def _legs(self, tree: Tree, leg: int) -> dict[object, Line]:
        """The lines of a step's own legs, which begin at this leg of the process."""
        incoming = tree.diagrams.incoming
        decays = (None,) * (len(incoming) - len(tree.decays)) + tree.decays
        particles = (tree.diagrams.step.initial + tree.diagrams.step.final)[-len(incoming) :]
        lines: dict[object, Line] = {}
        for index, (pdg, decay) in enumerate(zip(incoming, decays, strict=True)):
            named = particles[index]
            line = self._decay(decay, leg, named) if decay else self._external(pdg, leg, named)
            lines[1 << index, pdg, 0] = line
            leg += line.legs.bit_count()
        return lines

    def _external(self, pdg: int, leg: int, named: Particle) -> Line:
        particle = self._theory.supported(pdg)
        states = States(self._graph, particle, leg, is_incoming=leg < 2, label=leg)
        self._momenta[1 << leg] = states.momentum()
        blocks = self._rules.external(states, named.helicities)
        field = Field(0, colour.external(particle.colour, leg), blocks)
        return Line(pdg, 1 << leg, (particle.spin == FERMION) << leg, [field])

    def _decay(self, tree: Tree, leg: int, named: Particle) -> Line:
        if (key := (tree, leg, named)) not in self._decays:
            sources = [source for _, (source,) in tree.diagrams.ends]
            lines = self._legs(tree, leg)
            source = self._source(sources, lines)
            self._decays[key] = self._propagated(source, sources[0], lines, named)
        return self._decays[key]

    def _line(self, source: Source, lines: dict[object, Line]) -> Line:
        key = source[:3]
        if key not in lines:
            lines[key] = self._propagated(self._source([source], lines), source, lines)
        return lines[key]

    def _propagated(
        self, source: Line, origin: Source, lines: dict[object, Line], named: Particle | None = None
    ) -> Line:
        """`named` is the line's particle in the string, if the line is a decay."""
        particle = self._theory.species[source.pdg]
        if source.legs not in self._momenta:
            inputs = [self._line(part, lines) for part in origin.ways[0]]
            parts = [self._graph.copy(self._momenta[line.legs]) for line in inputs]
            self._momenta[source.legs] = self._graph.sum(VECTOR, itertools.chain(*parts))
        p, fields = self._momenta[source.legs], []
        is_alone = bool(named) and len(source.fields) == 1
        for power, tensor, blocks in source.fields:
            if is_alone:
                blocks = self._rules.merged(particle.spin, blocks)
            if named and (named.helicities or named.is_uncorrelated):
                self.velocities.setdefault(source.legs, source.pdg)
                leg = self._leg_count + list(self.velocities).index(source.legs)
                blocks = self._rules.propagate_on_shell(
                    particle, blocks, p, source.legs, leg, named.helicities, is_alone
                )
            else:
                blocks = self._rules.propagate(particle, blocks, p, source.legs)
            fields.append(Field(power, tensor, blocks))
        return source._replace(fields=fields)

    def _source(self, sources: list[Source], lines: dict[object, Line]) -> Line:
        """The sum of sources of one particle and one set of legs."""
        particle = self._theory.supported(sources[0].pdg)
        sums: _ColourSums = {}
        for source in sources:
            for way, fusion in zip(source.ways, source.fusions, strict=True):
                inputs = [_ROOT] * (len(way) + 1)
                for slot, part in zip(fusion.slots, sorted(way, key=lambda x: x.pdg), strict=True):
                    inputs[slot] = self._line(part, lines)
                self._vertex(fusion, inputs, sums)
        found = [
            Field(power, tensor, blocks)
            for power, by_colour in sums.items()
            for tensor, blocks in self._in_basis(by_colour, KINDS[particle.spin])
        ]
        legs, fermions = sum(x.legs for x in inputs), sum(x.fermions for x in inputs)
        return Line(particle.pdg, legs, fermions, found)

    def _vertex(self, fusion: Fusion, inputs: list[Line], sums: _ColourSums) -> None:
        """Add to `sums` the source that these lines make, given in the vertex's own order."""
        sign, momenta = fermion_sign(inputs), [self._momenta[line.legs] for line in inputs]
        for choice in itertools.product(*(line.fields for line in inputs)):
            powers, tensors, blocks = zip(*choice, strict=True)
            fields = list(zip(blocks, momenta, strict=True))
            for wires, rule, power, parts in self._prepared(fusion):
                factor, tensor = self._contract(wires, tensors)
                if factor:
                    terms = rule.apply(self._graph, fields)
                    own = sums.setdefault(power + sum(powers), {})
                    for number, name in parts:
                        self._add(own, tensor, terms, sign * factor * number, name)

    def _prepare(self, fusion: Fusion) -> list[_Rule]:
        particles, rules = fusion.interaction.particles, []
        spins, colours = tuple(p.spin for p in particles), tuple(p.colour for p in particles)
        for structure, lorentz, (parts, power, problem) in fusion.interaction.terms:
            if problem:
                raise InputError(problem)
            self.can_run &= power is not None
            number, wires = wiring(structure, colours, fusion.root)
            numbers = [(number * phase, name) for phase, name in parts]
            rule = template(lorentz, spins, fusion.root)
            self._graph.spend(_COST_OF_A_STRUCTURE * rule.size)
            rules.append((wires, rule, power or 0, numbers))
        return rules

    def _add(
        self, sums: dict[Tensor, Sums], tensor: Tensor, new: Sums, number: complex, name: str = ""
    ) -> None:
        """Add `new`, times a number and the coupling of this name, to one colour tensor's sums."""
        self._graph.spend(_COST_OF_A_VERTEX + len(tensor))
        if tensor:
            totals = sums.setdefault(tensor, tuple([] for _ in new))
            for total, terms in zip(totals, new, strict=True):
                total += scaled(terms, number, name)
