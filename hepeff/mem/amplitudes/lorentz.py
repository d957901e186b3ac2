"""The Feynman rules, in Weyl spinors and with real couplings.

A vertex is the term of the classical equation of motion that its incoming fields give; the factors
of i cancel against those of the propagators. Momenta flow in. A barred spinor is kept as its
charge conjugate, so that it obeys the same rules with the chiral couplings swapped and negated.
Massive vectors are in unitary gauge, massless ones in Feynman gauge, and all widths are fixed.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hepeff.mem.amplitudes import colour, machine, model
from hepeff.mem.amplitudes.colour import Tensor
from hepeff.mem.amplitudes.machine import DOT, LEFT, RIGHT, SCALAR, SCALE, SPIN, VECTOR
from hepeff.mem.amplitudes.model import GLUON, HIGGS, MASS, PHOTON, W, Z, is_fermion
from hepeff.mem.amplitudes.waves import Graph, Term, Value, scaled, term

Blocks = tuple[Value, ...]  # a boson's one wave, or a fermion's left and right spinors
Sums = tuple[list[Term], ...]  # the same before they are made waves


class Field(NamedTuple):
    """One colour structure of a line."""

    pdg: int
    colour: Tensor
    blocks: Blocks
    momentum: Value


def kinds(pdg: int) -> tuple[int, ...]:
    return (LEFT, RIGHT) if is_fermion(pdg) else (SCALAR,) if pdg == HIGGS else (VECTOR,)


class Rules:
    """Builds waves in a graph; `zeros` names the parameters that vanish."""

    def __init__(self, graph: Graph, zeros: frozenset[str]) -> None:
        self.graph = graph
        self.masses = {pdg: name for pdg, name in MASS.items() if name not in zeros}

    def external(self, pdg: int, leg: int) -> Blocks:
        """Helicity states in the frame of the momenta; ε⁰ = 0 if transverse, as in HELAS."""
        graph, mass = self.graph, self.masses.get(abs(pdg))
        start = machine.FIRST_LEG + leg * machine.LEG_SIZE
        large, small = (graph.prepared(start + at) for at in (machine.LARGE, machine.SMALL))

        def unit(address: int, helicity: int) -> Value:
            return graph.prepared(start + address, leg, helicity)

        minus, plus = unit(machine.MINUS, 0), unit(machine.PLUS, 1)
        if pdg == HIGGS:
            return (graph.one,)
        if is_fermion(pdg):
            flipped, sign = small if mass else None, 1 if leg < 2 else -1  # v is γ5 u.
            left = term(SCALE, large, minus) + term(SCALE, flipped, plus)
            right = term(SCALE, large, plus, sign) + term(SCALE, flipped, minus, sign)
            return graph.sum(LEFT, left), graph.sum(RIGHT, right)
        terms = term(SPIN, minus, minus, math.sqrt(2)) + term(SPIN, plus, plus, math.sqrt(2))
        if mass:
            for root, order in (large, 1), (small, -1):
                ends = [unit(address, 2) for address in (machine.MINUS, machine.PLUS)[::order]]
                a, b = (graph.sum(LEFT, term(SCALE, root, end)) for end in ends)
                terms += term(SPIN, a, b, 1.0, f"1/{mass}")
        return (graph.sum(VECTOR, terms),)

    def propagate(self, pdg: int, source: Blocks, p: Value, conserved: bool) -> Blocks:
        """Apply the propagator; `conserved` says that p·J is known to vanish."""
        graph, mass = self.graph, self.masses.get(abs(pdg))
        poles = (f"{mass}^2", f"{mass} width") if mass else ("0", "0")
        inverse = 1.0, graph.special(machine.PROPAGATOR, p, *poles)
        if pdg == HIGGS:
            return (graph.sum(SCALAR, term(SCALE, inverse, source[0], -1)),)
        p_over = graph.sum(VECTOR, term(SCALE, inverse, p))
        if is_fermion(pdg):
            return tuple(
                graph.sum(
                    kind,
                    term(SPIN, p_over, other, -1)
                    + (term(SCALE, inverse, same, -1, mass) if mass else []),
                )
                for kind, same, other in zip((LEFT, RIGHT), source, source[::-1], strict=True)
            )
        terms = term(SCALE, inverse, source[0])
        if mass and not conserved:
            terms += term(SCALE, self._dot(p, source[0]), p_over, -1, f"1/{mass}^2")
        return (graph.sum(VECTOR, terms),)

    def close(self, a: Field, b: Field) -> tuple[Tensor, list[Term]]:
        """A line times a source; of two fermions the antifermion comes first."""
        tensor = colour.product(a.colour, b.colour)
        if is_fermion(a.pdg):
            return tensor, _bilinear(a.blocks, b.blocks, 1, "1")
        if a.pdg == HIGGS:
            return tensor, term(SCALE, a.blocks[0], b.blocks[0])
        if a.pdg == GLUON:  # A^a J^a = 2 tr(A J)
            return colour.trace(tensor), term(DOT, a.blocks[0], b.blocks[0])
        return tensor, term(DOT, a.blocks[0], b.blocks[0], 0.5)

    def vertex(self, pdg: int, fields: Sequence[Field]) -> Iterator[tuple[Tensor, Sums]]:
        """The source of `pdg`. The fields come as antifermion, fermion, vectors, scalars."""
        if is_fermion(pdg):
            yield _absorb(*fields)
        elif is_fermion(fields[0].pdg):
            yield _annihilate(pdg, *fields)
        elif HIGGS in (pdg, fields[-1].pdg):
            tensor = functools.reduce(colour.product, (field.colour for field in fields))
            yield tensor, (self._higgs(pdg, fields),)
        elif len(fields) == 2:
            tensor, number, coupling = _commutators(pdg, fields)
            yield tensor, (self._cubic(fields[0], fields[1], -number, coupling),)
        else:
            for outer in range(3):
                ordered = [*fields[outer:], *fields[:outer]]
                tensor, number, coupling = _commutators(pdg, ordered)
                if number:
                    a, b, c = (field.blocks[0] for field in ordered)
                    terms = term(SCALE, self._dot(a, c), b, number, coupling)
                    yield tensor, (terms + term(SCALE, self._dot(a, b), c, -number, coupling),)

    def _cubic(self, first: Field, second: Field, number: float, coupling: str) -> list[Term]:
        """((p + 2q)·A) B - ((2p + q)·B) A + (A·B) (p - q)."""
        (a,), (b,) = first.blocks, second.blocks

        def mix(x: float, y: float) -> Value:
            graph = self.graph
            return graph.sum(VECTOR, graph.copy(first.momentum, x) + graph.copy(second.momentum, y))

        return [
            *term(SCALE, self._dot(mix(1, 2), a), b, number, coupling),
            *term(SCALE, self._dot(mix(2, 1), b), a, -number, coupling),
            *term(SCALE, self._dot(a, b), mix(1, -1), number, coupling),
        ]

    def _higgs(self, pdg: int, fields: Sequence[Field]) -> list[Term]:
        """2 m_V² / v^k for two vectors and k Higgs bosons; -3 m_h² / v^k among Higgs bosons."""
        number = -3 if fields[0].pdg == HIGGS else 2
        coupling = f"{MASS[abs(fields[0].pdg)]}^2/v^{len(fields) - 1}"
        first, *scalars = (field.blocks[0] for field in fields)
        if pdg == HIGGS and fields[0].pdg != HIGGS:
            first = self._dot(first, scalars.pop(0))
        scale = scalars[0] if scalars else self.graph.one
        if len(scalars) == 2:
            scale = self.graph.sum(SCALAR, term(SCALE, scalars[0], scalars[1]))
        return term(SCALE, scale, first, number, coupling)

    def _dot(self, a: Value, b: Value) -> Value:
        if a and b and a[1].index > b[1].index:
            a, b = b, a
        return self.graph.sum(SCALAR, term(DOT, a, b, 0.5))


def _chiral_couplings(fermion: int, boson: int) -> tuple[tuple[float, str], ...]:
    """Of the left- and the right-handed fermion to a vector, each a number and a name."""
    charge = model.three_charges(abs(fermion))
    if abs(boson) == W:
        return (math.sqrt(0.5), "g"), (0.0, "g")
    if boson == Z:
        isospin = -1 if fermion % 2 else 1
        return (1.0, f"z {charge} {isospin}"), (float(charge != 0), f"z {charge} 0")
    return ((charge / 3, "e") if boson == PHOTON else (1.0, "gs"),) * 2


def _bilinear(bar: Blocks, spinor: Blocks, number: float, coupling: str) -> list[Term]:
    left = term(SPIN, bar[0], spinor[0], number, coupling)
    return left + term(SPIN, bar[1], spinor[1], -number, coupling)


def _absorb(fermion: Field, boson: Field) -> tuple[Tensor, Sums]:
    order = 1 if fermion.pdg > 0 else -1
    tensor = colour.product(*(boson.colour, fermion.colour)[::order])
    if boson.pdg == HIGGS:
        yukawa = f"{model.YUKAWA[abs(fermion.pdg)]}/v"
        return tensor, tuple(term(SCALE, boson.blocks[0], x, -1, yukawa) for x in fermion.blocks)
    couplings = _chiral_couplings(fermion.pdg, boson.pdg)[::order]
    right, left = (
        term(SPIN, boson.blocks[0], spinor, order * number, coupling)
        for spinor, (number, coupling) in zip(fermion.blocks, couplings, strict=True)
    )
    return tensor, (left, right)


def _annihilate(pdg: int, bar: Field, fermion: Field) -> tuple[Tensor, Sums]:
    singlet = colour.product(bar.colour, fermion.colour)
    if pdg == HIGGS:
        yukawa = f"{model.YUKAWA[fermion.pdg]}/v"
        return singlet, (_bilinear(bar.blocks, fermion.blocks, -1, yukawa),)
    left, right = _chiral_couplings(fermion.pdg, pdg)
    terms = term(SPIN, fermion.blocks[0], bar.blocks[1], *left)
    terms += term(SPIN, bar.blocks[0], fermion.blocks[1], *right)
    if pdg == GLUON:
        return colour.octet(fermion.colour, bar.colour), (scaled(terms, 2 / 6),)
    return singlet, (scaled(terms, 2),)


def _commutators(pdg: int, fields: Sequence[Field]) -> tuple[Tensor, float, str]:
    """The group factor [a, b] or [a, [b, c]] of a gauge vertex: colour, number and coupling."""
    inside_out = [field.colour for field in reversed(fields)]
    if pdg == GLUON:
        tensor = functools.reduce(lambda inner, outer: colour.commutator(outer, inner), inside_out)
        return tensor, 1.0, "gs" if len(fields) == 2 else "gs^2"
    pdgs = (pdg, *(field.pdg for field in fields))
    coupling = f"gauge {len(pdgs)} {pdgs.count(Z)} {pdgs.count(PHOTON)}"
    return functools.reduce(colour.product, inside_out), _isospin_factor(pdgs), coupling


@functools.cache
def _isospin_factor(pdgs: tuple[int, ...]) -> float:
    raising = np.array([[0, math.sqrt(0.5)], [0, 0]])
    result, *inputs = ({W: raising, -W: raising.T}.get(pdg, np.diag([0.5, -0.5])) for pdg in pdgs)
    nested = functools.reduce(lambda inner, outer: outer @ inner - inner @ outer, inputs[::-1])
    return round(2 * float(np.sum(result * nested)), 12)
