"""The colour structure of a vertex as a sum of ways to join the colour lines of its particles.

With f = -2i tr([T, T] T), d = 2 tr({T, T} T) and the Fierz identity for summed octet indices, every
structure is a sum of chains and traces of the particles' colour matrices.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Sequence

from hepeff.mem.amplitudes.colour import N, Wiring, bypass
from hepeff.mem.amplitudes.structures import expand
from hepeff.mem.models.expressions import Expression

_MAX_FACTORS = 6  # Six gluons need four.
_Edges = list[tuple[Hashable, Hashable]]  # the column index of the first is the row of the second


@functools.lru_cache(maxsize=4096)
def wiring(formula: Expression, colours: tuple[int, ...], root: int) -> tuple[complex, Wiring]:
    """A number times the wiring that gives the source of the slot `root`; -1 closes all slots."""
    (number, atoms), *others = expand(formula)
    if others or len(atoms) > _MAX_FACTORS:
        formula.refuse(f"a colour structure must be one product of at most {_MAX_FACTORS} factors")
    octets: Counter[int] = Counter()
    factors = [_factor(name, indices, colours, octets, formula) for name, indices in atoms]
    summed = [index for index in octets if index < 0]
    is_octet = root >= 0 and colours[root] == 8
    number *= math.prod(x for x, _ in factors) / (2 * N) ** (len(summed) + is_octet)
    sums: Counter[tuple[tuple[int, int], ...]] = Counter()
    for choice in itertools.product(*(options for _, options in factors)):
        edges = [edge for _, own in choice for edge in own]
        _check(edges, colours, octets, formula)
        for crossings in itertools.product((True, False), repeat=len(summed)):
            following, weight = dict(edges), math.prod(sign for sign, _ in choice)
            for index, is_crossed in zip(summed, crossings, strict=True):
                a, b = (index, 1), (index, 2)
                if is_crossed:
                    following[a], following[b] = following[b], following[a]
                weight *= N if is_crossed else -1
            for node in [node for node in following if node not in range(len(colours))]:
                weight *= N ** bypass(following, node)
            terms = [(weight, following)]
            if is_octet:  # Remove the trace.
                without = dict(following)
                loop = N ** bypass(without, root)
                terms = [(N * weight, following), (-loop * weight, without | {root: root})]
            for x, joined in terms:
                if all(a != b or a == root for a, b in joined.items()):  # Octets are traceless.
                    sums[tuple(sorted(joined.items()))] += x  # type: ignore[arg-type]
    return number, Wiring(root, tuple((pairs, x) for pairs, x in sums.items() if x))


def _factor(
    name: str,
    indices: tuple[int, ...],
    colours: Sequence[int],
    octets: Counter[int],
    formula: Expression,
) -> tuple[complex, list[tuple[int, _Edges]]]:
    """A number times a signed sum. A node is a slot, or a summed index with its occurrence."""

    def node(index: int, is_octet: bool = False) -> Hashable:
        octets.update([index] * is_octet)
        return index - 1 if index > 0 else (index, octets[index] * is_octet)

    def trace(*nodes: Hashable) -> _Edges:
        return list(itertools.pairwise([*nodes, nodes[0]]))

    match name, indices:
        case "T", (a, i, j):
            return 1, [(1, list(itertools.pairwise([node(i), node(a, True), node(j)])))]
        case (("f" | "d"), (_, _, _)):
            x, y, z = (node(index, True) for index in indices)
            number, sign = (-2j, -1) if name == "f" else (2, 1)
            return number, [(1, trace(x, y, z)), (sign, trace(x, z, y))]
        case "Identity", (i, j) if 0 < max(i, j) <= len(colours):
            outer, other = max(i, j), min(i, j)
            if colours[outer - 1] == 8:
                return 2, [(1, trace(node(i, True), node(j, True)))]
            ends = node(outer), node(other)
            return 1, [(1, [ends if colours[outer - 1] == 3 else ends[::-1]])]
    formula.refuse(f"the colour tensor {name} with these indices is not supported")


def _check(
    edges: _Edges, colours: Sequence[int], octets: Counter[int], formula: Expression
) -> None:
    """Each index of each particle must be joined once, and each summed one twice."""
    inner = {node for edge in edges for node in edge if isinstance(node, tuple)}
    for side, triplet in (0, 3), (1, -3):
        slots = [slot for slot, colour in enumerate(colours) if colour in (8, triplet)]
        is_joined = Counter(edge[side] for edge in edges) == Counter([*slots, *inner])
        if not is_joined or any(n != 1 + (index < 0) for index, n in octets.items()):
            formula.refuse("the colour indices do not fit the particles")
