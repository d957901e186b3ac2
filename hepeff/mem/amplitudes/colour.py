"""Exact SU(3) algebra in the colour-flow basis (Maltoni et al., hep-ph/0209271).

A triplet current is a column in colour space, an antitriplet current a row, an octet current a
matrix A^a T^a. Each is a sum of flows: products of Kronecker deltas between the external legs and
its own open indices. Coefficients are integers, so equal tensors are recognised exactly.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from hepeff._arrays import Floats, Ints

N = 3
_ABSENT, _THROUGH = -1, -2  # no such open index; the two open indices are joined to each other

Links = tuple[tuple[int, int], ...]
# The legs joined to the open row index and to the open column index, and the joined pairs of legs.
Flow = tuple[int, int, Links]
Tensor = tuple[tuple[Flow, int], ...]
_Key = TypeVar("_Key")


class Wiring(NamedTuple):
    """A sum of integers times pairs of slots: the column index of one is the row of the other.

    The slot `root` stands for the line that the result will be multiplied with.
    """

    root: int
    terms: tuple[tuple[Links, int], ...]


def external(colour: int, leg: int) -> Tensor:
    """The colour of an incoming particle in this representation."""
    return (((leg if colour in (3, 8) else _ABSENT, leg if colour in (-3, 8) else _ABSENT, ()), 1),)


def contract(wiring: Wiring, tensors: Sequence[Tensor]) -> tuple[int, Tensor]:
    """The tensors of the slots, joined. The common factor is split off, or is zero."""
    root = wiring.root
    factors = [external(1, 0) if slot == root else each for slot, each in enumerate(tensors)]
    terms = []
    for choice in itertools.product(*factors):
        flows, numbers = zip(*choice, strict=True)
        for pairs, number in wiring.terms:
            flow, loops = _join(dict(pairs), flows, root)
            terms.append((flow, number * math.prod(numbers) * N**loops))
    tensor = _collect(terms)
    return primitive(tensor) if tensor else (0, ())


def primitive(tensor: Tensor) -> tuple[int, Tensor]:
    """Split off the common factor, so that proportional tensors become equal."""
    factor = math.gcd(*(c for _, c in tensor)) * (1 if tensor[0][1] > 0 else -1)
    return factor, tuple((flow, c // factor) for flow, c in tensor)


def _join(following: dict[int, int], flows: Sequence[Flow], root: int) -> tuple[Flow, int]:
    """The flow, and the number of closed loops."""
    loops, row, column = 0, _ABSENT, _ABSENT
    links = [link for flow in flows for link in flow[2]]
    for slot, flow in enumerate(flows):
        if flow[0] == _THROUGH:
            loops += bypass(following, slot)
    for left, right in following.items():
        if left == root:
            row = _THROUGH if right == root else flows[right][0]
        if right == root:
            column = _THROUGH if left == root else flows[left][1]
        elif left != root:
            links.append((flows[left][1], flows[right][0]))
    return (row, column, tuple(links)), loops


def bypass(following: dict[_Key, _Key], node: _Key) -> bool:
    """Put the unit matrix in the place of a node of the chains. Returns if that closes a loop."""
    after = following.pop(node)
    following.update({before: after for before, each in following.items() if each == node})
    return after == node


def _collect(terms: Iterable[tuple[Flow, int]]) -> Tensor:
    sums: dict[Flow, int] = {}
    for (row, column, links), c in terms:
        if all(a != b for a, b in links):  # A gluon joined to itself is tr T^a = 0.
            flow = row, column, tuple(sorted(links))
            sums[flow] = sums.get(flow, 0) + c
    return tuple(sorted(term for term in sums.items() if term[1]))


def choose_basis(tensors: Sequence[Tensor]) -> tuple[list[Tensor], Floats]:
    """Some of the tensors that span them all, and each tensor's coordinates (tensors, basis)."""
    _, rows = _as_matrix([dict(tensor) for tensor in tensors])
    basis, remainder = [], rows.copy()
    # Short tensors first: the others then need few of them.
    for index in np.argsort(np.count_nonzero(rows, axis=1), kind="stable"):
        if (norm := np.linalg.norm(remainder[index])) > 1e-8:
            basis.append(index)
            unit = remainder[index] / norm
            remainder -= np.outer(remainder @ unit, unit)
    coordinates = np.linalg.lstsq(rows[basis].T, rows.T)[0].T
    # They are simple fractions; rounding restores the exact zeros and ones.
    nearest = np.round(coordinates * 5040) / 5040
    exact = np.where(np.abs(coordinates - nearest) < 1e-9, nearest, coordinates)
    return [tensors[index] for index in basis], exact


def gram_matrix(tensors: Sequence[Tensor]) -> Floats:
    """The sums over all colours of the products of tensors without open indices."""
    flows, rows = _as_matrix([{flow[2]: c for flow, c in tensor} for tensor in tensors])
    gluons = {a for a, _ in flows[0]} & {b for _, b in flows[0]}
    projected_flows, projection = _as_matrix([_project(flow, gluons) for flow in flows])
    overlaps = float(N) ** _count_loops(flows, projected_flows)
    return (rows @ overlaps) @ (rows @ projection).T / 2 ** len(gluons)


def _as_matrix(sums: Sequence[Mapping[_Key, float]]) -> tuple[list[_Key], Floats]:
    columns = {flow: i for i, flow in enumerate(dict.fromkeys(f for terms in sums for f in terms))}
    matrix = np.zeros((len(sums), len(columns)))
    for row, terms in zip(matrix, sums, strict=True):
        row[[columns[flow] for flow in terms]] = list(terms.values())
    return list(columns), matrix


def _project(flow: Links, gluons: set[int]) -> dict[Links, float]:
    """Remove the U(1) part of every external gluon."""
    terms = {flow: 1.0}
    for gluon in sorted(gluons):
        for links, c in list(terms.items()):
            after = dict(links)[gluon]
            bypass = tuple((a, a if a == gluon else after if b == gluon else b) for a, b in links)
            terms[bypass] = terms.get(bypass, 0.0) - (c if after == gluon else c / N)
    return terms


def _count_loops(left: list[Links], right: list[Links]) -> Ints:
    """The closed colour loops in each flow of `left` times the conjugate of each of `right`."""
    loops = np.zeros((len(left), len(right)), np.int64)
    # Links are sorted by their first leg, so the second legs spell out a permutation.
    forward, backward = (np.argsort([[b for _, b in f] for f in side]) for side in (left, right))
    backward = np.argsort(backward)
    lines = np.arange(len(left[0]))
    offsets = len(lines) * np.arange(len(right))[:, None]
    for row, permutation in zip(loops, forward, strict=True):
        following, lowest = (permutation[backward] + offsets).ravel(), (lines + offsets).ravel()
        for _ in range(len(lines).bit_length()):
            lowest, following = np.minimum(lowest, lowest[following]), following[following]
        row[:] = (lowest.reshape(len(right), -1) - offsets == lines).sum(axis=1)
    return loops
