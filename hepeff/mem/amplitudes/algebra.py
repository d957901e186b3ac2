"""Products of spinors and vectors, and polynomials in scalars, as currents of a graph."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from hepeff.mem.amplitudes import program
from hepeff.mem.amplitudes.graph import Current, Graph, Term, Value, scaled, term
from hepeff.mem.amplitudes.program import DOT, LEFT, RIGHT, SCALAR, SCALE, SPIN, VECTOR

Polynomial = list[tuple[complex, list[Value]]]  # a sum of a number times scalars


def parity(items: Sequence[int]) -> int:
    """The sign of the permutation that sorts the items."""
    return math.prod(-1 for a, b in itertools.combinations(items, 2) if a > b)


def _cost(current: Current) -> tuple[int, int]:
    """What depends on fewer helicities is computed less often, so it is combined first."""
    return current.bits.bit_count(), current.index


def _unit_number(vector: Current) -> int | None:
    is_unit = 0 <= vector.address <= program.ONE
    return (program.ONE - vector.address) // program.COMPLEX if is_unit else None


class Algebra:
    """Lorentz algebra on the currents of a graph. None stands for zero, in and out."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def unit(self, k: int) -> tuple[complex, Current]:
        """The vector or spinor whose component k is one."""
        return self.graph.prepared(program.ONE - k * program.COMPLEX)

    def dual(self, k: int) -> Value:
        """The vector whose product with another is that one's component k."""
        return self.scale(self.unit(3 - k), 2 if k in (0, 3) else -2)

    @staticmethod
    def scale(value: Value, number: complex) -> Value:
        return value and (value[0] * number, value[1])

    def dot(self, a: Value, b: Value) -> Value:
        """a·b with the metric (+, -, -, -). A product with a unit only reads a component."""
        if not (a and b):
            return None
        if a[1].index > b[1].index:
            a, b = b, a
        for (factor, unit), other in (a, b), (b, a):
            if (k := _unit_number(unit)) is not None:
                number = factor * (0.5 if k in (0, 3) else -0.5)
                if (j := _unit_number(other[1])) is None:
                    return self.scale(self.graph.component(other, 3 - k), number)
                return self.scale(self.graph.one, number * other[0]) if j + k == 3 else None
        return self.graph.sum(SCALAR, term(DOT, a, b, 0.5))

    def slash(self, vector: Value, spinor: Value, chirality: int) -> Value:
        """`chirality` is that of the result."""
        return self.graph.sum((LEFT, RIGHT)[chirality], term(SPIN, vector, spinor))

    def bilinear(self, bar: Value, ket: Value, chirality: int) -> Value:
        """The scalar ⟨bar, ket⟩ of two Weyl spinors of this chirality."""
        return self.graph.sum(SCALAR, term(SPIN, bar, ket, (-1) ** chirality))

    def current(self, left: Value, right: Value) -> Value:
        """⟨right, γ left⟩, which equals ⟨left, γ right⟩."""
        return self.graph.sum(VECTOR, term(SPIN, left, right, 2))

    def epsilon(self, vectors: Sequence[Value]) -> Value:
        """ε with ε⁰¹²³ = -1, contracted with four vectors, or with three in its last places.

        As 2×2 matrices, a adj(b) c = (a·b) c - (a·c) b + (b·c) a - i ε(·, a, b, c).
        """
        present = [vector for vector in vectors if vector]
        if len({current for _, current in present}) < len(vectors):
            return None
        order = sorted(range(len(present)), key=lambda k: _cost(present[k][1]), reverse=True)
        *outer, a, b, c = (present[k] for k in order)
        terms = []
        for k, sign in (0, -1), (1, 1):
            column = self.slash(a, self.slash(b, self.slash(c, self.unit(k), 1), 0), 1)
            terms += term(SPIN, self.unit(1 - k), column, sign)
        for x, y, z, sign in (a, b, c, -1), (a, c, b, 1), (b, c, a, -1):
            terms += term(SCALE, self.dot(x, y), z, sign)
        vector = self.scale(self.graph.sum(VECTOR, terms), 1j * parity(order))
        return self.dot(outer[0], vector) if outer else vector

    def times(self, polynomial: Polynomial, head: Current, kind: int) -> list[Term]:
        """The terms of a polynomial times a current of this kind; for a scalar, `head` is one."""
        one = self.graph.one[1]
        monomials = [
            (
                number * math.prod(x[0] for x in scalars if x),
                [x[1] for x in scalars if x and x[1] is not one],
            )
            for number, scalars in polynomial
        ]
        terms = self._horner(monomials)
        return terms if kind == SCALAR else self._scaled(self.graph.sum(SCALAR, terms), head)

    def _horner(self, monomials: list[tuple[complex, list[Current]]]) -> list[Term]:
        """Take out the factor that most monomials have, again and again."""
        terms = []
        while counts := Counter(
            current for _, currents in monomials for current in dict.fromkeys(currents)
        ):
            common = max(counts, key=lambda current: (counts[current], _cost(current)))
            inside = [(number, currents) for number, currents in monomials if common in currents]
            monomials = [
                (number, currents) for number, currents in monomials if common not in currents
            ]
            for _, currents in inside:
                currents.remove(common)
            terms += self._scaled(self.graph.sum(SCALAR, self._horner(inside)), common)
        return terms + [
            t for number, _ in monomials for t in self.graph.copy(self.graph.one, number)
        ]

    def _scaled(self, factor: Value, current: Current) -> list[Term]:
        if not factor or factor[1] is not self.graph.one[1]:
            return term(SCALE, factor, (1.0, current))
        if len(current.terms) == 1:  # That saves a node.
            return scaled(current.terms, factor[0])
        return self.graph.copy((factor[0], current))
