"""From a subprocess's diagrams to its colour-ordered amplitudes, as waves of one shared graph."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats
from hepeff.mem.amplitudes import colour, machine
from hepeff.mem.amplitudes.colour import Tensor
from hepeff.mem.amplitudes.diagrams import Source
from hepeff.mem.amplitudes.lorentz import Blocks, Field, Rules, Sums, kinds
from hepeff.mem.amplitudes.machine import SCALAR, SCALE, VECTOR
from hepeff.mem.amplitudes.model import GLUON, HIGGS, W, is_fermion
from hepeff.mem.amplitudes.subprocesses import Tree
from hepeff.mem.amplitudes.waves import Graph, Value, Wave, scaled, term

# What building one term of the graph costs, in terms of the plan.
_COST_OF_A_VERTEX = 40
_ColourSums = dict[int, dict[Tensor, Sums]]  # by the power of the strong coupling


class Line(NamedTuple):
    """A current or its source. Masks count the legs of the whole process."""

    pdg: int
    legs: int
    fermions: int
    fields: list[tuple[int, Field]]  # each with its power of the strong coupling


class Amplitude(NamedTuple):
    """|M|² is the sum over helicities of A† `gram` A, where A are the `waves`."""

    waves: tuple[Wave, ...]
    gram: Floats
    powers: tuple[int, ...]  # of the strong coupling, in rising order


class Builder:
    """Builds the subprocesses of one process, sharing whatever they have in common."""

    def __init__(self, graph: Graph, zeros: frozenset[str]) -> None:
        self._graph, self._rules = graph, Rules(graph, zeros)
        self._momenta: dict[int, Value] = {}
        self._decays: dict[tuple[Tree, int], Line] = {}
        self._choose_basis = functools.cache(colour.choose_basis)
        self._gram_matrix = functools.cache(colour.gram_matrix)

    def amplitude(self, tree: Tree) -> Amplitude | None:
        """Summed over all helicities and colours; None if it vanishes."""
        graph, lines = self._graph, self._legs(tree, 0)
        sums: _ColourSums = {}
        for _, (current, source) in tree.diagrams.ends:
            ends = self._line(current, lines), self._source(source.pdg, source.ways, lines)
            first, second = sorted(ends, key=lambda line: line.pdg)
            sign = _fermion_sign([first, second])
            for (i, a), (j, b) in itertools.product(first.fields, second.fields):
                tensor, terms = self._rules.close(a, b)
                self._add(sums.setdefault(i + j, {}), tensor, (terms,), sign)
        powers = sorted(power for power in sums if any(terms for (terms,) in sums[power].values()))
        together: dict[Tensor, Sums] = {}
        for power in powers:
            for tensor, (terms,) in sums[power].items():
                # The machine applies the lowest power of a running coupling; the rest goes in here.
                for _ in range(power - powers[0]):
                    terms = term(SCALE, graph.prepared(machine.RUNNING), graph.sum(SCALAR, terms))
                self._add(together, tensor, (terms,), 1)
        parts = [(x, tensor) for tensor, (x,) in self._in_basis(together, (SCALAR,)) if x]
        if not parts:
            return None
        values, tensors = zip(*sorted(parts, key=lambda part: part[0][1].index), strict=True)
        factors, waves = zip(*values, strict=True)
        return Amplitude(waves, self._gram_matrix(tensors) * np.outer(factors, factors), (*powers,))

    def _in_basis(
        self, sums: dict[Tensor, Sums], kinds: tuple[int, ...]
    ) -> list[tuple[Tensor, Blocks]]:
        """Make waves, one for each independent colour tensor: every later step then has fewer."""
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
        lines: dict[object, Line] = {}
        for index, (pdg, decay) in enumerate(zip(incoming, decays, strict=True)):
            line = self._decay(pdg, decay, leg) if decay else self._external(pdg, leg)
            lines[1 << index, pdg, 0] = line
            leg += line.legs.bit_count()
        return lines

    def _external(self, pdg: int, leg: int) -> Line:
        at = machine.FIRST_LEG + leg * machine.LEG_SIZE + machine.MOMENTUM
        _, momentum = self._graph.prepared(at)
        p = self._momenta[1 << leg] = (1.0 if leg < 2 else -1.0, momentum)
        field = Field(pdg, colour.external(pdg, leg), self._rules.external(pdg, leg), p)
        return Line(pdg, 1 << leg, is_fermion(pdg) << leg, [(0, field)])

    def _decay(self, pdg: int, tree: Tree, leg: int) -> Line:
        if (tree, leg) not in self._decays:
            ways = [way for _, (source,) in tree.diagrams.ends for way in source.ways]
            line = self._propagated(pdg, ways, self._legs(tree, leg), self._has_one_direction(tree))
            self._decays[tree, leg] = line
        return self._decays[tree, leg]

    def _has_one_direction(self, tree: Tree) -> bool:
        """Whether the decay's source differs between helicities only by a factor.

        That holds for a scalar. It also holds for t > b w with w to massless fermions: by a Fierz
        identity the source is the charged lepton's spinor times ⟨b ν⟩.
        """
        mother, daughters = tree.diagrams.step.initial[0].pdgs[0], tree.diagrams.incoming
        decays = [(pdg, d) for pdg, d in zip(daughters, tree.decays, strict=True) if d]
        if not is_fermion(mother) or len(daughters) != 2 or len(decays) != 1:
            return mother == HIGGS
        boson, decay = decays[0]
        return abs(boson) == W and self._is_conserved(decay.diagrams.incoming)

    def _is_conserved(self, pdgs: Sequence[int]) -> bool:
        massless = [is_fermion(pdg) and abs(pdg) not in self._rules.masses for pdg in pdgs]
        return massless == [True, True]

    def _line(self, source: Source, lines: dict[object, Line]) -> Line:
        key = source[:3]
        if key not in lines:
            lines[key] = self._propagated(source.pdg, source.ways, lines, merge=False)
        return lines[key]

    def _propagated(
        self, pdg: int, ways: list[tuple[Source, ...]], lines: dict[object, Line], merge: bool
    ) -> Line:
        source = self._source(pdg, ways, lines)
        inputs = [self._line(part, lines) for part in ways[0]]
        if source.legs not in self._momenta:
            parts = [self._graph.copy(self._momenta[line.legs]) for line in inputs]
            self._momenta[source.legs] = self._graph.sum(VECTOR, itertools.chain(*parts))
        conserved = source.legs.bit_count() == 2 and self._is_conserved([x.pdg for x in inputs])
        fields = []
        for power, (_, tensor, blocks, _) in source.fields:
            if merge and len(source.fields) == 1:
                kind = machine.NORM if pdg == HIGGS else machine.DIRECTION
                blocks = tuple(x and (x[0], self._graph.special(kind, x, "1")) for x in blocks)
            p = self._momenta[source.legs]
            blocks = self._rules.propagate(pdg, blocks, p, conserved)
            fields.append((power, Field(pdg, tensor, blocks, p)))
        return source._replace(fields=fields)

    def _source(self, pdg: int, ways: list[tuple[Source, ...]], lines: dict[object, Line]) -> Line:
        sums: _ColourSums = {}
        for way in ways:
            inputs = sorted((self._line(part, lines) for part in way), key=_vertex_order)
            sign = _fermion_sign(inputs)
            strong = len(inputs) - 1 if GLUON in (pdg, inputs[-1].pdg) else 0
            for choice in itertools.product(*(line.fields for line in inputs)):
                powers, fields = zip(*choice, strict=True)
                for tensor, terms in self._rules.vertex(pdg, fields):
                    self._add(sums.setdefault(strong + sum(powers), {}), tensor, terms, sign)
        found = [
            (power, Field(pdg, tensor, blocks, None))
            for power, by_colour in sums.items()
            for tensor, blocks in self._in_basis(by_colour, kinds(pdg))
        ]
        return Line(pdg, sum(x.legs for x in inputs), sum(x.fermions for x in inputs), found)

    def _add(self, sums: dict[Tensor, Sums], tensor: Tensor, new: Sums, sign: int) -> None:
        self._graph.spend(_COST_OF_A_VERTEX + len(tensor))
        if tensor:
            factor, tensor = colour.primitive(tensor)
            totals = sums.setdefault(tensor, tuple([] for _ in new))
            for total, terms in zip(totals, new, strict=True):
                total += scaled(terms, sign * factor)


def _vertex_order(line: Line) -> tuple[bool, bool, int]:
    return not is_fermion(line.pdg), line.pdg == HIGGS, line.pdg


def _fermion_sign(lines: Iterable[Line]) -> int:
    """The sign of sorting the lines' external fermions by leg."""
    legs = [
        leg
        for line in lines
        for leg in range(line.fermions.bit_length())
        if line.fermions >> leg & 1
    ]
    return math.prod(-1 for a, b in itertools.combinations(legs, 2) if a > b)
