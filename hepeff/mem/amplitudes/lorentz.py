"""External states and propagators, in Weyl spinors.

A vertex is the term of the classical equation of motion that its incoming fields give; the factors
of i cancel against those of the propagators. Momenta flow in. Massive vectors are in unitary gauge,
massless ones in Feynman gauge, and all widths are fixed.
"""

import math
from collections.abc import Iterator

from hepeff.errors import InputError
from hepeff.mem.amplitudes import machine
from hepeff.mem.amplitudes.algebra import Algebra
from hepeff.mem.amplitudes.machine import COPY, DOT, LEFT, RIGHT, SCALAR, SCALE, SPIN, VECTOR
from hepeff.mem.amplitudes.templates import Blocks
from hepeff.mem.amplitudes.waves import Graph, Term, Value, Wave, term
from hepeff.mem.models import model
from hepeff.mem.models.model import Species

_MINUS, _PLUS, _LONGITUDINAL = range(3)
# The five states of spin 2, each a sum of Clebsch-Gordan coefficients times two states of spin 1.
_TENSOR_STATES: tuple[list[tuple[float, int, int]], ...] = (
    *([(1.0, h, h)] for h in (_MINUS, _PLUS)),
    *([(0.5**0.5, h, _LONGITUDINAL), (0.5**0.5, _LONGITUDINAL, h)] for h in (_MINUS, _PLUS)),
    [
        (6**-0.5, _MINUS, _PLUS),
        (6**-0.5, _PLUS, _MINUS),
        (2 * 6**-0.5, _LONGITUDINAL, _LONGITUDINAL),
    ],
)


class Rules:
    """Builds waves in a graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._algebra = graph, Algebra(graph)
        self._massless_spinors: set[Wave] = set()

    def external(self, particle: Species, leg: int, helicities: frozenset[int]) -> Blocks:
        """Helicity states in the frame of the momenta; ε⁰ = 0 if transverse, as in HELAS.

        `helicities` holds the signs of those to keep, or is empty for all.
        """
        graph, mass = self.graph, particle.mass
        sign = (
            1 if leg < 2 else -1
        )  # An outgoing state acts as an incoming one of opposite helicity.
        signs = {_MINUS: -sign, _PLUS: sign} | ({_LONGITUDINAL: 0} if mass else {})
        kept = [state for state, h in signs.items() if h in helicities or not helicities]
        if particle.spin == model.SCALAR:
            return (graph.one,)
        if particle.spin == model.VECTOR:
            states = (self._polarisation(leg, h, h, mass) for h in kept)
            return (graph.sum(VECTOR, [each for terms in states for each in terms]),)
        if particle.spin == model.TENSOR:
            return tuple(graph.sum(VECTOR, self._tensor(particle, leg, k)) for k in range(4))
        large, small = (self._of_leg(leg, at) for at in (machine.LARGE, machine.SMALL))
        minus, plus = (
            self._of_leg(leg, at, state) if state in kept else None
            for at, state in ((machine.MINUS, _MINUS), (machine.PLUS, _PLUS))
        )
        flipped = small if mass else None  # With `sign`, v is γ5 u.
        left = term(SCALE, large, minus) + term(SCALE, flipped, plus)
        right = term(SCALE, large, plus, sign) + term(SCALE, flipped, minus, sign)
        blocks = graph.sum(LEFT, left), graph.sum(RIGHT, right)
        self._massless_spinors.update(block[1] for block in blocks if block and not mass)
        return blocks

    def _of_leg(self, leg: int, address: int, helicity: int | None = None) -> Value:
        start = machine.FIRST_LEG + leg * machine.LEG_SIZE
        return self.graph.prepared(start + address, leg, helicity)

    def _polarisation(self, leg: int, state: int, helicity: int, mass: str) -> list[Term]:
        """A state of spin 1, counted as this helicity of the leg."""
        spinors = [self._of_leg(leg, at, helicity) for at in (machine.MINUS, machine.PLUS)]
        if state != _LONGITUDINAL:
            return term(SPIN, spinors[state], spinors[state], math.sqrt(2))
        terms = []
        for at, order in (machine.LARGE, 1), (machine.SMALL, -1):
            root = self._of_leg(leg, at)
            a, b = (self.graph.sum(LEFT, term(SCALE, root, end)) for end in spinors[::order])
            terms += term(SPIN, a, b, 1.0, f"{mass}^-1")
        return terms

    def _tensor(self, particle: Species, leg: int, block: int) -> Iterator[Term]:
        mass, dual = _mass_of_tensor(particle), self._algebra.dual(block)
        for helicity, parts in enumerate(_TENSOR_STATES):
            for number, *states in parts:
                first, second = (
                    self.graph.sum(VECTOR, self._polarisation(leg, state, helicity, mass))
                    for state in states
                )
                yield from term(SCALE, self._algebra.dot(dual, first), second, number)

    def propagate(self, particle: Species, source: Blocks, p: Value, legs: int) -> Blocks:
        """Apply the propagator to a source that holds this number of legs."""
        graph, mass = self.graph, particle.mass
        inverse = self._inverse(p, particle)
        if particle.spin == model.SCALAR:
            return (graph.sum(SCALAR, term(SCALE, inverse, source[0], -1)),)
        if particle.spin == model.TENSOR:
            numerator = self._tensor_numerator(_mass_of_tensor(particle), source, p)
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
        if mass and source[0] and not (legs == 2 and self._is_conserved(source[0][1])):
            terms += term(SCALE, self._algebra.dot(p, source[0]), p_over, -1, f"{mass}^-2")
        return (graph.sum(VECTOR, terms),)

    def propagate_polarised(
        self, particle: Species, source: Blocks, p: Value, helicities: frozenset[int]
    ) -> Blocks:
        """Keep the longitudinal or the transverse term of a vector's numerator, as MadGraph does.

        The longitudinal vector is along u = p² n - (p·n) p, with n the time axis of the momenta.
        """
        graph, algebra, (current,) = self.graph, self._algebra, source
        n = graph.sum(VECTOR, graph.copy(algebra.unit(0)) + graph.copy(algebra.unit(3)))
        u = graph.sum(
            VECTOR, term(SCALE, algebra.dot(p, p), n) + term(SCALE, algebra.dot(p, n), p, -1)
        )

        def along(axis: Value, number: float) -> list[Term]:
            over = graph.sum(VECTOR, term(SCALE, self._inverse(axis), axis))
            return term(SCALE, algebra.dot(axis, current), over, number)

        terms = (
            along(u, 1) if 0 in helicities else graph.copy(current) + along(p, -1) + along(u, -1)
        )
        return (
            graph.sum(VECTOR, term(SCALE, self._inverse(p, particle), graph.sum(VECTOR, terms))),
        )

    def _inverse(self, p: Value, particle: Species | None = None) -> Value:
        """1 / (p² - m² + i m Γ) for a momentum; without a particle, 1 / p² for any real vector."""
        assert p
        poles = "0", "0"
        if particle and particle.mass:
            poles = f"{particle.mass}^2", f"{particle.mass} {particle.width}"
        return p[0] ** -2, self.graph.special(machine.PROPAGATOR, p, *poles)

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

    def _is_conserved(self, current: Wave) -> bool:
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
        kind = machine.DIRECTION if is_parallel else machine.NORM
        return tuple(x and (x[0], self.graph.special(kind, x, "1")) for x in source)


def _direction(wave: Wave) -> tuple[Wave, Wave] | None:
    """The two spinors of the one null vector, the same in all helicities, that spans the wave.

    A vector is then a multiple of it, and a spinor lies in the range of its slashed matrix.
    """
    found = None
    for product, a, b, _, _ in wave.terms:
        if product in (SCALE, COPY):
            own = _direction(b)
        elif wave.kind == VECTOR:
            own = (a, b) if len(a.helicities) == len(b.helicities) == 1 else None
        else:
            own = _direction(a)
        if own is None or found not in (None, own):
            return None
        found = own
    return found


def _mass_of_tensor(particle: Species) -> str:
    if not particle.mass:
        msg = f"{particle.name} is massless with spin 2, which is not supported"
        raise InputError(msg)
    return particle.mass
