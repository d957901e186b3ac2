"""Exact SU(3) algebra in colour flows.

A quark current is a column in colour space, an antiquark current a row, a gluon current a matrix
A^a T^a. Each is a sum of flows: products of Kronecker deltas between the external legs and the
current's own open indices. Coefficients are integers, so equal tensors are recognised exactly.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.amplitudes.model import GLUON, is_quark

_N = 3
_ABSENT, _THROUGH = -1, -2  # no such open index; the two open indices are joined to each other

Links = tuple[tuple[int, int], ...]
# The legs joined to the open row index and to the open column index, and the joined pairs of legs.
Flow = tuple[int, int, Links]
Tensor = tuple[tuple[Flow, int], ...]
_Key = TypeVar("_Key")

_IDENTITY: Tensor = (((_THROUGH, _THROUGH, ()), 1),)


def external(pdg: int, leg: int) -> Tensor:
    """The colour of an incoming particle."""
    row = leg if pdg == GLUON or (is_quark(pdg) and pdg > 0) else _ABSENT
    column = leg if pdg == GLUON or (is_quark(pdg) and pdg < 0) else _ABSENT
    return (((row, column, ()), 1),)


def dimension(pdg: int) -> int:
    return _N * _N - 1 if pdg == GLUON else _N if is_quark(pdg) else 1


def product(left: Tensor, right: Tensor) -> Tensor:
    """The matrix product; an outer product where there is no index to sum over."""
    return _collect((_join(x, y), a * b) for x, a in left for y, b in right)


def commutator(left: Tensor, right: Tensor) -> Tensor:
    return _collect([*product(left, right), *((flow, -c) for flow, c in product(right, left))])


def octet(quark: Tensor, antiquark: Tensor) -> Tensor:
    """Six times T^a (antiquark T^a quark), by the Fierz identity."""
    singlet = product(_IDENTITY, product(antiquark, quark))
    outer = product(quark, antiquark)
    return _collect([*((flow, _N * c) for flow, c in outer), *((flow, -c) for flow, c in singlet)])


def trace(matrix: Tensor) -> Tensor:
    return _collect(
        ((_ABSENT, _ABSENT, links), _N * c)
        if row == _THROUGH
        else ((_ABSENT, _ABSENT, (*links, (column, row))), c)
        for (row, column, links), c in matrix
    )


def primitive(tensor: Tensor) -> tuple[int, Tensor]:
    """Split off the common factor, so that proportional tensors become equal."""
    factor = math.gcd(*(c for _, c in tensor)) * (1 if tensor[0][1] > 0 else -1)
    return factor, tuple((flow, c // factor) for flow, c in tensor)


def _join(left: Flow, right: Flow) -> Flow:
    (row, inner_left, links), (inner_right, column, more) = left, right
    if inner_left == _ABSENT or inner_right == _ABSENT:
        row = inner_right if row == _ABSENT else row
        return row, inner_left if column == _ABSENT else column, links + more
    if row == _THROUGH:
        return inner_right, column, links + more
    if column == _THROUGH:
        return row, inner_left, links + more
    return row, column, (*links, *more, (inner_left, inner_right))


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
    overlaps = float(_N) ** _count_loops(flows, projected_flows)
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
            terms[bypass] = terms.get(bypass, 0.0) - (c if after == gluon else c / _N)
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
