"""A Lorentz structure, seen from one of its particles, in the products that the interpreter has.

A template is a small graph of currents whose leaves stand for the incoming fields and momenta. It
is made once, and copied into the graph of a process at each vertex.

Every fermion is a column of two Weyl spinors; a barred spinor is kept as its charge conjugate. A
chain is then ⟨bar, Γ ket⟩ with the antisymmetric product ⟨χ, ψ⟩ = ⟨χ_L ψ_L⟩ - ⟨χ_R ψ_R⟩, whichever
way the arrows point, so Majorana fermions need no rules of their own (compare Denner et al., Nucl.
Phys. B 387 (1992) 467). A tensor is Σ E_k ⊗ V_k over the four matrix units E_k, kept as the V_k.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from hepeff.mem.amplitudes import program, structures
from hepeff.mem.amplitudes.algebra import Algebra, Polynomial, parity
from hepeff.mem.amplitudes.graph import Current, Graph, Term, Value
from hepeff.mem.amplitudes.program import DOT, LEFT, RIGHT, SCALAR, VECTOR
from hepeff.mem.amplitudes.structures import CHAIN, FIELD, MOMENTUM, SUMMED, Argument, Factor
from hepeff.mem.models import model
from hepeff.mem.models.expressions import Expression

Blocks = tuple[Value, ...]  # the currents of one field
Sums = tuple[list[Term], ...]  # the same before they are made currents
KINDS = {
    model.SCALAR: (SCALAR,),
    model.FERMION: (LEFT, RIGHT),
    model.VECTOR: (VECTOR,),
    model.TENSOR: (VECTOR,) * 4,
}
# The leaves of a template have addresses from FIRST_LEG on: a slot's blocks, then its momentum.
_LEAVES, _MOMENTUM = 5, 4
# Each summed index that closes a loop, and each tensor, multiplies the terms by four.
_MAX_TERMS = 10_000


class Template:
    """The source S of the slot `root`: the structure is that slot's field times S.

    `size` counts the products that were reduced to make it.
    """

    def __init__(self, formula: Expression, spins: tuple[int, ...], root: int) -> None:
        algebra, kinds = Algebra(Graph(lambda _: None)), KINDS[spins[root]]
        heads: list[dict[Current, Polynomial]] = [{} for _ in kinds]
        self.size = len(structures.expand(formula))
        for number, product in structures.normal_form(formula, spins):
            for block, head, scalars in _Reduction(algebra, product, spins, root).parts():
                self.size += 1
                if self.size > _MAX_TERMS:
                    formula.refuse(f"the sums over its indices have more than {_MAX_TERMS} terms")
                if head and all(scalars):
                    heads[block].setdefault(head[1], []).append((number * head[0], scalars))
        self._sums = tuple(
            [term for head, factor in block.items() for term in algebra.times(factor, head, kind)]
            for block, kind in zip(heads, kinds, strict=True)
        )
        needed: dict[Current, None] = {}
        waiting = [
            current for terms in self._sums for each in terms for current in (each.a, each.b)
        ]
        while waiting:
            if (current := waiting.pop()) not in needed:
                needed[current] = None
                waiting += [current.part[0]] if current.part else []
                waiting += [operand for each in current.terms for operand in (each.a, each.b)]
        self._currents = sorted(needed, key=lambda current: current.index)

    def apply(self, graph: Graph, fields: Sequence[tuple[Blocks, Value]]) -> Sums:
        """`fields` holds each slot's blocks and incoming momentum; the root's are not read."""
        values: dict[Current, Value] = {}

        def copied(terms: Sequence[Term]) -> list[Term]:
            found = []
            for product, first, second, _, number in terms:
                if (a := values[first]) and (b := values[second]):
                    if product == DOT and a[1].index > b[1].index:
                        a, b = b, a
                    found.append(Term(product, a[1], b[1], "1", number * a[0] * b[0]))
            return found

        for current in self._currents:
            if current.part:
                values[current] = graph.component(values[current.part[0]], current.part[1])
            elif current.address < 0:
                values[current] = graph.sum(current.kind, copied(current.terms))
            elif current.address < program.FIRST_LEG:
                values[current] = graph.prepared(current.address)
            else:
                slot, block = divmod(current.address - program.FIRST_LEG, _LEAVES)
                values[current] = fields[slot][1] if block == _MOMENTUM else fields[slot][0][block]
        return tuple(map(copied, self._sums))


template = functools.lru_cache(maxsize=4096)(Template)


class _Reduction:
    """One product of a structure as a scalar factor times a head, which carries the open index.

    An index that joins two factors is summed by making one of them a vector. Where that is not
    possible, because the factors are already joined, it is summed over the matrix units.
    """

    def __init__(
        self, algebra: Algebra, product: structures.Product, spins: tuple[int, ...], root: int
    ) -> None:
        self._algebra, self._product, self._spins, self._root = algebra, product, spins, root
        self._places = {
            argument: (at, place)
            for at, factor in enumerate(product)
            for place, argument in enumerate(factor.arguments)
        }
        self._given: dict[Argument, Value] = {}
        self._left: set[int] = set()

    def parts(self) -> Iterator[tuple[int, Value, list[Value]]]:
        """For each term of the sums over units: the block, the head and the scalars."""
        algebra, spins, root = self._algebra, self._spins, self._root
        pairs = [(SUMMED, index) for index in self._loops()]
        pairs += [(FIELD, slot) for slot, spin in enumerate(spins) if spin == model.TENSOR]
        for units in itertools.product(range(4), repeat=len(pairs)):
            block, self._left = 0, set(range(len(self._product)))
            for (kind, key), k in zip(pairs, units, strict=True):
                first, second = (kind, (key, 0)), (kind, (key, 1))
                if (kind, key) == (FIELD, root):
                    block, self._given[first] = k, algebra.dual(k)
                else:
                    self._given[first] = algebra.unit(k)
                    self._given[second] = algebra.dual(k) if kind == SUMMED else self._leaf(key, k)
            head: Value = algebra.graph.one
            if spins[root] == model.FERMION:
                block, head = self._open_chain()
            elif spins[root] != model.SCALAR:
                head = self._open(*self._places[FIELD, (root, spins[root] == model.TENSOR)])
            others = [slot for slot, spin in enumerate(spins) if spin == model.SCALAR]
            scalars = [self._leaf(slot, 0) for slot in others if slot != root]
            while self._left:
                scalars.append(self._scalar(self._product[self._left.pop()]))
            yield block, algebra.scale(head, self._sign()), scalars

    def _loops(self) -> Iterator[float]:
        group = list(range(len(self._product)))
        for index in Counter(data[0] for kind, data in self._places if kind == SUMMED):
            a, b = (group[self._places[SUMMED, (index, end)][0]] for end in (0, 1))
            if a == b:
                yield index
            group = [a if each == b else each for each in group]

    def _sign(self) -> int:
        """Of ordering the anticommuting fields by slot. The root stands first, and is left out."""
        chains = [(f.bar, f.ket) for f in self._product if f.kind == CHAIN]
        chains.sort(key=lambda chain: self._root not in chain)
        return parity([slot for chain in chains for slot in chain if slot != self._root])

    def _leaf(self, slot: float, block: int) -> Value:
        address = program.FIRST_LEG + _LEAVES * int(slot) + block
        return self._algebra.graph.prepared(address, int(slot), None if block == _MOMENTUM else 0)

    def _vector(self, argument: Argument) -> Value:
        kind, data = argument
        if argument in self._given:
            return self._given[argument]
        if kind == FIELD:
            return self._leaf(data[0], 0)
        if kind == MOMENTUM:  # Those of a structure flow out, and those of the lines flow in.
            graph, total = self._algebra.graph, data[self._root]
            parts = (graph.copy(self._leaf(k, _MOMENTUM), total - x) for k, x in enumerate(data))
            return graph.sum(VECTOR, itertools.chain(*parts))
        return self._open(*self._places[SUMMED, (data[0], not data[1])])

    def _slashed(self, arguments: Sequence[Argument], slot: int, chirality: int) -> Value:
        """The slashed arguments, in the order in which they act, on one half of a field."""
        spinor = self._leaf(slot, chirality)
        for k, argument in enumerate(arguments, chirality + 1):
            spinor = self._algebra.slash(self._vector(argument), spinor, k % 2)
        return spinor

    def _open_chain(self) -> tuple[int, Value]:
        at = next(k for k, f in enumerate(self._product) if self._root in (f.bar, f.ket))
        self._left.remove(at)
        _, arguments, bar, ket, chirality = self._product[at]
        other = (chirality + len(arguments)) % 2
        if bar == self._root:
            return other, self._slashed(arguments[::-1], ket, chirality)
        flipped = self._slashed(arguments, bar, other)
        return chirality, self._algebra.scale(flipped, (-1) ** len(arguments))

    def _open(self, at: int, place: int) -> Value:
        """A factor without one of its arguments, as a vector."""
        self._left.remove(at)
        kind, arguments, bar, ket, chirality = self._product[at]
        before, after = arguments[:place], arguments[place + 1 :]
        if kind == CHAIN:
            left = self._slashed(before, bar, (chirality + len(arguments)) % 2)
            spinors = self._slashed(after[::-1], ket, chirality), left
            ordered = spinors[::-1] if (chirality + len(after)) % 2 else spinors
            return self._algebra.scale(self._algebra.current(*ordered), (-1) ** place)
        vectors = [self._vector(argument) for argument in before + after]
        if kind == structures.DOT:
            return vectors[0]
        return self._algebra.scale(self._algebra.epsilon(vectors), (-1) ** place)

    def _scalar(self, factor: Factor) -> Value:
        kind, arguments, bar, ket, chirality = factor
        if kind == CHAIN:
            last = (chirality + len(arguments)) % 2
            spinor = self._slashed(arguments[::-1], ket, chirality)
            return self._algebra.bilinear(self._leaf(bar, last), spinor, last)
        vectors = [self._vector(argument) for argument in arguments]
        if kind == structures.DOT:
            return self._algebra.dot(*vectors)
        return self._algebra.epsilon(vectors)
