"""Products of spinors and vectors, and polynomials in scalars, as waves of a graph."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from hepeff.mem.amplitudes import program
from hepeff.mem.amplitudes.program import DOT, LEFT, RIGHT, SCALAR, SCALE, SPIN, VECTOR
from hepeff.mem.amplitudes.waves import Graph, Term, Value, Wave, scaled, term

Polynomial = list[tuple[complex, list[Value]]]  # a sum of a number times scalars


def parity(items: Sequence[int]) -> int:
    """The sign of the permutation that sorts the items."""
    return math.prod(-1 for a, b in itertools.combinations(items, 2) if a > b)


def _cost(wave: Wave) -> tuple[int, int]:
    """What depends on fewer helicities is computed less often, so it is combined first."""
    return wave.bits.bit_count(), wave.index


def _unit_number(vector: Wave) -> int | None:
    is_unit = 0 <= vector.address <= program.ONE
    return (program.ONE - vector.address) // program.COMPLEX if is_unit else None


class Algebra:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def unit(self, k: int) -> tuple[complex, Wave]:
        """The vector or spinor whose component k is one."""
        return self.graph.prepared(program.ONE - k * program.COMPLEX)

    def dual(self, k: int) -> Value:
        """The vector whose product with another is that one's component k."""
        return self.scale(self.unit(3 - k), 2 if k in (0, 3) else -2)

    @staticmethod
    def scale(value: Value, number: complex) -> Value:
        return value and (value[0] * number, value[1])

    def dot(self, a: Value, b: Value) -> Value:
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
        return self.graph.sum(SCALAR, term(SPIN, bar, ket, (-1) ** chirality))

    def current(self, left: Value, right: Value) -> Value:
        """⟨right, γ left⟩, which equals ⟨left, γ right⟩."""
        return self.graph.sum(VECTOR, term(SPIN, left, right, 2))

    def epsilon(self, vectors: Sequence[Value]) -> Value:
        """ε with ε⁰¹²³ = -1, contracted with four vectors, or with three in its last places.

        As 2×2 matrices, a adj(b) c = (a·b) c - (a·c) b + (b·c) a - i ε(·, a, b, c).
        """
        present = [vector for vector in vectors if vector]
        if len({wave for _, wave in present}) < len(vectors):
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

    def times(self, polynomial: Polynomial, head: Wave, kind: int) -> list[Term]:
        """The terms of a polynomial times a wave of this kind; for a scalar, `head` is one."""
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

    def _horner(self, monomials: list[tuple[complex, list[Wave]]]) -> list[Term]:
        """Take out the factor that most monomials have, again and again."""
        terms = []
        while counts := Counter(wave for _, waves in monomials for wave in dict.fromkeys(waves)):
            common = max(counts, key=lambda wave: (counts[wave], _cost(wave)))
            inside = [(number, waves) for number, waves in monomials if common in waves]
            monomials = [(number, waves) for number, waves in monomials if common not in waves]
            for _, waves in inside:
                waves.remove(common)
            terms += self._scaled(self.graph.sum(SCALAR, self._horner(inside)), common)
        return terms + [
            t for number, _ in monomials for t in self.graph.copy(self.graph.one, number)
        ]

    def _scaled(self, factor: Value, wave: Wave) -> list[Term]:
        if not factor or factor[1] is not self.graph.one[1]:
            return term(SCALE, factor, (1.0, wave))
        if len(wave.terms) == 1:  # That saves a node.
            return scaled(wave.terms, factor[0])
        return self.graph.copy((factor[0], wave))
