"""Propagators, in Weyl spinors.

A vertex is the term of the classical equation of motion that its incoming fields give; the factors
of i cancel against those of the propagators. Momenta flow in. Massive vectors are in unitary gauge,
massless ones in Feynman gauge, and all widths are fixed.
"""

from collections.abc import Iterator

from hepeff.mem.amplitudes import program
from hepeff.mem.amplitudes.algebra import Algebra
from hepeff.mem.amplitudes.graph import Current, Graph, Pole, Term, Value, term
from hepeff.mem.amplitudes.program import COPY, DOT, LEFT, RIGHT, SCALAR, SCALE, SPIN, VECTOR
from hepeff.mem.amplitudes.states import States, check_massive_tensor
from hepeff.mem.amplitudes.templates import KINDS, Blocks
from hepeff.mem.models import model
from hepeff.mem.models.model import Species

# The helicity of a resonance in its decay has this label after that in its production.
_IN_THE_DECAY = 64


class Rules:
    """The Feynman rules that are not vertices. They add currents to a graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._algebra = graph, Algebra(graph)
        self._massless_spinors: set[Current] = set()

    def external(self, states: States, helicities: frozenset[int]) -> Blocks:
        """The states of a leg of the process."""
        blocks = states.blocks(helicities)
        if states.particle.spin == model.FERMION and not states.particle.mass:
            self._massless_spinors.update(block[1] for block in blocks if block)
        return blocks

    def propagate(self, particle: Species, source: Blocks, p: Value, legs: int) -> Blocks:
        """Apply the propagator to a source S with the momentum p of this mask of legs.

        With D = p² - m² + i m Γ, a scalar gives -S / D, a fermion -(p̸ + m) S / D, and a vector
        (S - p (p·S) / m²) / D.
        """
        graph, mass = self.graph, particle.mass
        inverse = self._inverse(legs, particle)
        if particle.spin == model.SCALAR:
            return (graph.sum(SCALAR, term(SCALE, inverse, source[0], -1)),)
        if particle.spin == model.TENSOR:
            check_massive_tensor(particle)
            numerator = self._tensor_numerator(mass, source, p)
            return tuple(graph.sum(VECTOR, term(SCALE, inverse, x, -1)) for x in numerator)
        p_over = graph.sum(VECTOR, term(SCALE, inverse, p))
        if particle.spin == model.FERMION:
            return tuple(
                graph.sum(
                    kind,
                    term(SPIN, p_over, other, -1)
                    + (term(SCALE, inverse, same, -1, f"{mass}^1") if mass else []),
                )
                for kind, same, other in zip((LEFT, RIGHT), source, source[::-1], strict=True)
            )
        terms = term(SCALE, inverse, source[0])
        if mass and source[0] and not (legs.bit_count() == 2 and self._is_conserved(source[0][1])):
            terms += term(SCALE, self._algebra.dot(p, source[0]), p_over, -1, f"{mass}^-2")
        return (graph.sum(VECTOR, terms),)

    def propagate_on_shell(
        self,
        particle: Species,
        source: Blocks,
        p: Value,
        legs: int,
        leg: int,
        helicities: frozenset[int],
        is_alone: bool,
    ) -> Blocks:
        """A resonance's propagator, whose numerator is a sum over states of the mass √p².

        The interpreter's momentum `leg` is the resonance's four-velocity. With `helicities`, the
        sum keeps only those, as MadGraph's does (Buarque Franzosi et al., arXiv:1912.01725).
        Without any, production and decay each sum over all helicities by themselves, and the decay
        is averaged: their spins are then uncorrelated. `is_alone` says that the source is the
        decay's only colour structure, so that the decay's helicities can be summed at once.
        """
        graph, spin, of_unit_mass = self.graph, particle.spin, particle._replace(mass="1")

        def states(is_incoming: bool, label: int | None) -> States:
            return States(graph, of_unit_mass, leg, is_incoming, label)

        factor = self._inverse(legs, particle)
        if spin == model.FERMION:  # Spinors of unit mass lack the factor √p² = p·v between them.
            mass = self._algebra.dot(p, states(True, None).momentum())
            factor = graph.sum(SCALAR, term(SCALE, factor, mass))
        if helicities:
            pairs = [
                [states(is_incoming, None).blocks(frozenset([h])) for is_incoming in (False, True)]
                for h in sorted(helicities)
            ]
        else:
            factor = self._algebra.scale(factor, spin**-0.5)
            pairs = [[states(False, leg).blocks(), states(True, leg + _IN_THE_DECAY).blocks()]]
        sums: list[list[Term]] = [[] for _ in source]
        for produced, decaying in pairs:
            decay = graph.sum(SCALAR, self.close(spin, decaying, source))
            decay = graph.sum(SCALAR, term(SCALE, factor, decay))
            if decay and is_alone and len(pairs) == 1:
                (decay,) = self.merged(model.SCALAR, (decay,))
            for terms, block in zip(sums, produced, strict=True):
                terms += term(SCALE, decay, block)
        return tuple(map(graph.sum, KINDS[spin], sums))

    def _inverse(self, legs: int, particle: Species) -> Value:
        """1 / (p² - m² + i m Γ), with the momenta of this mask of legs."""
        mass = particle.mass
        names = (f"{mass}^2", f"{mass} {particle.width}") if mass else ("0", "0")
        return self.graph.propagator(Pole(legs, *names))

    def _tensor_numerator(self, mass: str, source: Blocks, p: Value) -> Iterator[Value]:
        """Fierz and Pauli's Π S Π - Π tr(Π S)/3, with Π = g - p p/m² and S the symmetric part."""
        graph, algebra, part = self.graph, self._algebra, self.graph.component

        def total(kind: int, *products: tuple[Value, Value, float]) -> Value:
            return graph.sum(kind, [each for args in products for each in term(SCALE, *args)])

        units, one = [algebra.unit(k) for k in range(4)], graph.one
        symmetric = [
            total(
                VECTOR,
                (one, own, 0.5),
                *((part(x, k), e, 0.5) for x, e in zip(source, units, strict=True)),
            )
            for k, own in enumerate(source)
        ]
        pairs = list(zip(units, symmetric, strict=True))
        p_over = graph.sum(VECTOR, graph.copy(p, 1.0, f"{mass}^-2"))
        w = total(VECTOR, *((algebra.dot(e, p_over), s, 1.0) for e, s in pairs))
        pw = algebra.dot(p, w)
        third = total(SCALAR, (one, pw, -1 / 3), *((one, algebra.dot(*x), 1 / 3) for x in pairs))
        x = total(VECTOR, (one, w, -1.0), (pw, p_over, 1.0), (third, p_over, 1.0))
        for k, own in enumerate(symmetric):
            outer = (part(p, k), x, 1.0), (part(w, k), p, -1.0), (third, algebra.dual(k), -1.0)
            yield total(VECTOR, (one, own, 1.0), *outer)

    def _is_conserved(self, current: Current) -> bool:
        """Whether it is a plain current of two massless external fermions, so that p·J = 0."""
        return bool(current.terms) and all(
            {a, b} <= self._massless_spinors if product == SPIN else self._is_conserved(b)
            for product, a, b, _, _ in current.terms
        )

    def close(self, spin: int, line: Blocks, source: Blocks) -> list[Term]:
        """A line times a source."""
        if spin == model.FERMION:
            return term(SPIN, line[0], source[0]) + term(SPIN, line[1], source[1], -1)
        if spin == model.TENSOR:
            numbers = (0.25, -0.25, -0.25, 0.25)  # with the products of the matrix units
            pairs = zip(line, source[::-1], numbers, strict=True)
            return [each for a, b, number in pairs for each in term(DOT, a, b, number)]
        product, number = (SCALE, 1.0) if spin == model.SCALAR else (DOT, 0.5)
        return term(product, line[0], source[0], number)

    def merged(self, spin: int, source: Blocks) -> Blocks:
        """The source of a decay without its helicities, if they change it only by a factor.

        That holds for a scalar. It also holds for t > b w with w to massless fermions: by a Fierz
        identity the source is the charged lepton's spinor times ⟨b ν⟩.
        """
        first, *others = (block[1] for block in source if block)
        is_parallel = spin == model.FERMION and not others and _direction(first) is not None
        if spin != model.SCALAR and not is_parallel:
            return source
        kind = program.DIRECTION if is_parallel else program.NORM
        return tuple(x and (x[0], self.graph.merged(kind, x[1])) for x in source)


def _direction(current: Current) -> tuple[Current, Current] | None:
    """The two spinors of the one null vector, the same in all helicities, that spans the current.

    A vector is then a multiple of it, and a spinor lies in the range of its slashed matrix.
    """
    found = None
    for product, a, b, _, _ in current.terms:
        if product in (SCALE, COPY):
            own = _direction(b)
        elif current.kind == VECTOR:
            own = (a, b) if len(a.helicities) == len(b.helicities) == 1 else None
        else:
            own = _direction(a)
        if own is None or found not in (None, own):
            return None
        found = own
    return found
