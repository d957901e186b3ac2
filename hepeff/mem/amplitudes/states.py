"""The helicity states of particles on their mass shell, built from two-component spinors.

They are defined in the frame of the momenta, with ε⁰ = 0 for a transverse vector, as in HELAS
(Murayama, Watanabe and Hagiwara, KEK Report 91-11).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hepeff.errors import InputError
from hepeff.mem.amplitudes import program
from hepeff.mem.amplitudes.algebra import Algebra
from hepeff.mem.amplitudes.graph import Current, Graph, Term, Value, term
from hepeff.mem.amplitudes.program import LEFT, RIGHT, SCALE, SPIN, VECTOR
from hepeff.mem.amplitudes.templates import Blocks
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


class States(NamedTuple):
    """The states of one particle.

    Attributes
    ----------
    leg
        Which of the interpreter's momenta it has.
    label
        The place of its helicity among those that |M|² sums over. None for a single state that is
        added to others in the amplitude.
    """

    graph: Graph
    particle: Species
    leg: int
    is_incoming: bool
    label: int | None

    def momentum(self) -> Value:
        """As it flows into the diagram."""
        return 1.0 if self.is_incoming else -1.0, self._prepared(program.MOMENTUM)[1]

    def blocks(self, helicities: frozenset[int] = frozenset()) -> Blocks:
        """`helicities` holds the signs of those to keep, or is empty for all."""
        graph, particle = self.graph, self.particle
        # An outgoing state acts as an incoming one of the opposite helicity.
        sign = 1 if self.is_incoming else -1
        signs = {_MINUS: -sign, _PLUS: sign} | ({_LONGITUDINAL: 0} if particle.mass else {})
        kept = [state for state, h in signs.items() if h in helicities or not helicities]
        if particle.spin == model.SCALAR:
            return (graph.one,)
        if particle.spin == model.VECTOR:
            return (graph.sum(VECTOR, [each for h in kept for each in self._polarisation(h, h)]),)
        if particle.spin == model.TENSOR:
            return tuple(graph.sum(VECTOR, self._tensor(k)) for k in range(4))
        large, small = self._prepared(program.LARGE), self._prepared(program.SMALL)
        minus, plus = (
            self._prepared(at, state) if state in kept else None
            for at, state in ((program.MINUS, _MINUS), (program.PLUS, _PLUS))
        )
        flipped = small if particle.mass else None  # With `sign`, v is γ5 u.
        left = term(SCALE, large, minus) + term(SCALE, flipped, plus)
        right = term(SCALE, large, plus, sign) + term(SCALE, flipped, minus, sign)
        return graph.sum(LEFT, left), graph.sum(RIGHT, right)

    def _prepared(self, address: int, helicity: int | None = None) -> tuple[complex, Current]:
        address += program.FIRST_LEG + self.leg * program.LEG_SIZE
        if self.label is None or helicity is None:
            return self.graph.prepared(address)
        return self.graph.prepared(address, self.label, helicity)

    def _polarisation(self, state: int, helicity: int) -> list[Term]:
        """A state of spin 1, counted as this helicity of the particle."""
        spinors = [self._prepared(at, helicity) for at in (program.MINUS, program.PLUS)]
        if state != _LONGITUDINAL:
            return term(SPIN, spinors[state], spinors[state], math.sqrt(2))
        terms = []
        for at, order in (program.LARGE, 1), (program.SMALL, -1):
            root = self._prepared(at)
            a, b = (self.graph.sum(LEFT, term(SCALE, root, end)) for end in spinors[::order])
            terms += term(SPIN, a, b, 1.0, f"{self.particle.mass}^-1")
        return terms

    def _tensor(self, block: int) -> Iterator[Term]:
        check_massive_tensor(self.particle)
        algebra = Algebra(self.graph)
        for helicity, parts in enumerate(_TENSOR_STATES):
            for number, *states in parts:
                first, second = (
                    self.graph.sum(VECTOR, self._polarisation(state, helicity)) for state in states
                )
                yield from term(SCALE, algebra.dot(algebra.dual(block), first), second, number)


def check_massive_tensor(particle: Species) -> None:
    if not particle.mass:
        msg = f"{particle.name} is massless with spin 2, which is not supported"
        raise InputError(msg)
