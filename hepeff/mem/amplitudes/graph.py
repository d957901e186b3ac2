"""A graph of scalars, Weyl spinors and vectors, in which equal parts exist once.

A current stands for all the helicities of its legs; it records those for which it does not vanish.
Helicities are integers with three bits a leg, so those of a product are the OR of its factors'.

The interpreter's coefficients are real. Here a number is real or imaginary: a common phase stays
outside of a current, and only a sum of both kinds costs a multiplication by i.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hepeff.mem.amplitudes import program

_UNPOLARISED = frozenset([0])
# Numbers are ratios of small integers and their roots, so anything below this has cancelled.
_ROUNDING = 1e-13


@dataclass(eq=False, slots=True)
class Current:
    """A sum of `terms`, of one of the kinds of node in `program`. `index` counts them as made."""

    index: int
    kind: int
    terms: tuple["Term", ...]
    helicities: frozenset[int]
    bits: int  # where its legs stand in a helicity
    depth: int = 0  # the longest chain of currents below it
    address: int = -1  # of a current that the interpreter prepares itself
    part: "tuple[Current, int] | None" = None  # of a scalar that is a component of this vector
    pole: "Pole | None" = None  # of a propagator


class Pole(NamedTuple):
    """The mask of the legs whose momenta a propagator carries, and the names of its m² and m Γ."""

    legs: int
    squared_mass: str
    damping: str


class Term(NamedTuple):
    """number × coupling × (a ∘ b); the coupling is the name of a real number."""

    product: int
    a: Current
    b: Current
    coupling: str
    number: complex


# A multiple of a current, so that currents which differ by a factor are shared. None is zero.
Value = tuple[complex, Current] | None


def term(
    product: int, a: Value, b: Value, number: complex = 1.0, coupling: str = "1"
) -> list[Term]:
    """The term as a list, which is empty if a factor vanishes."""
    if a is None or b is None:
        return []
    return [Term(product, a[1], b[1], coupling, number * a[0] * b[0])]


def scaled(terms: Iterable[Term], factor: complex, coupling: str = "") -> list[Term]:
    """The terms times a factor; `coupling` replaces theirs."""
    return [Term(product, a, b, coupling or own, x * factor) for product, a, b, own, x in terms]


class Graph:
    """Makes currents. `spend` is told the number of terms of each, counted over its helicities."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self.spend = spend
        self._currents: dict[object, Current] = {}
        self._products: dict[tuple[frozenset[int], frozenset[int]], frozenset[int]] = {}
        self.one = self.prepared(program.ONE)

    def prepared(
        self, address: int, leg: int = 0, helicity: int | None = None
    ) -> tuple[complex, Current]:
        """What the interpreter keeps at this address, counted as one helicity of a leg if given."""
        key = address, helicity, leg * (helicity is not None)
        if key not in self._currents:
            helicities = frozenset([(helicity or 0) << 3 * leg])
            bits = 0 if helicity is None else 7 << 3 * leg
            self._currents[key] = Current(
                len(self._currents), -1, (), helicities, bits, address=address
            )
        return 1.0, self._currents[key]

    def copy(self, value: Value, number: complex = 1.0, coupling: str = "1") -> list[Term]:
        """The term that is a multiple of one current."""
        return term(program.COPY, self.one, value, number, coupling)

    def sum(self, kind: int, terms: Iterable[Term]) -> Value:
        """The current that is this sum. One that differs only by a factor is used again."""
        numbers: dict[tuple[int, int, int, str], complex] = {}
        examples = {}
        for each in terms:
            place = each.product, each.a.index, each.b.index, each.coupling
            numbers[place] = numbers.get(place, 0.0) + each.number
            examples[place] = each
        real = [(place, x.real) for place, x in numbers.items() if abs(x.real) > _ROUNDING]
        imaginary = [(place, x.imag) for place, x in numbers.items() if abs(x.imag) > _ROUNDING]
        if real and imaginary:
            first, second = (
                [examples[place]._replace(number=x) for place, x in part]
                for part in (real, imaginary)
            )
            rest = term(program.SCALE, self.prepared(program.IMAGINARY), self.sum(kind, second))
            return self.sum(kind, first + rest)
        kept, phase = sorted(real or imaginary), 1.0 if real else 1j
        if not kept:
            return None
        factor = kept[0][1]
        if len(kept) == 1 and kept[0][0][::3] == (program.COPY, "1"):
            return phase * factor, examples[kept[0][0]].b
        key = kind, *((place, round(number / factor, 13)) for place, number in kept)
        if key not in self._currents:
            own = tuple(Term(*examples[place][:4], number / factor) for place, number in kept)
            self.spend(sum(len(t.a.helicities) * len(t.b.helicities) for t in own))
            helicities = frozenset().union(*{self._product(t.a, t.b) for t in own})
            bits = own[0].a.bits | own[0].b.bits
            depth = 1 + max(max(t.a.depth, t.b.depth) for t in own)
            self._currents[key] = Current(len(self._currents), kind, own, helicities, bits, depth)
        return phase * factor, self._currents[key]

    def component(self, vector: Value, k: int) -> Value:
        """A scalar that costs nothing: it is read where the vector is stored."""
        if vector is None:
            return None
        factor, current = vector
        if (key := (current, k)) not in self._currents:
            shape = current.helicities, current.bits, current.depth
            self._currents[key] = Current(len(self._currents), program.SCALAR, (), *shape, part=key)
        return factor, self._currents[key]

    def propagator(self, pole: Pole) -> tuple[complex, Current]:
        """1 / (p² - m² + i m Γ)."""
        if pole not in self._currents:
            index = len(self._currents)
            self._currents[pole] = Current(
                index, program.PROPAGATOR, (), _UNPOLARISED, 0, pole=pole
            )
        return 1.0, self._currents[pole]

    def merged(self, kind: int, current: Current) -> Current:
        """A NORM or a DIRECTION, which stands for all the helicities of a current."""
        if (key := (kind, current)) not in self._currents:
            terms = tuple(self.copy((1.0, current)))
            self._currents[key] = Current(
                len(self._currents), kind, terms, _UNPOLARISED, 0, current.depth + 1
            )
        return self._currents[key]

    def _product(self, a: Current, b: Current) -> frozenset[int]:
        key = a.helicities, b.helicities
        if key not in self._products:
            self._products[key] = frozenset([x | y for x in a.helicities for y in b.helicities])
        return self._products[key]
