"""Spell out the helicities of a graph as the integer tables that the machine runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._jit import Floats, Ints
from hepeff.mem.amplitudes import machine
from hepeff.mem.amplitudes.currents import Amplitude
from hepeff.mem.amplitudes.waves import Wave


@dataclass(frozen=True)
class Plan:
    """Holds no parameter's value, so it serves a whole scan. `machine.run` explains the tables."""

    nodes: machine.Table
    operands: machine.Table
    matrices: Floats
    workspace: int
    names: tuple[str, ...]
    couplings: Ints  # each term's index into `names`
    numbers: Floats

    def coefficients(self, values: Mapping[str, float]) -> Floats:
        return self.numbers * np.array([values[name] for name in self.names])[self.couplings]


def make_plan(amplitudes: Sequence[Amplitude], legs: int) -> Plan:
    """Compute only what these amplitudes need, each part just before its first use."""
    sums = machine.FIRST_LEG + legs * machine.LEG_SIZE
    schedule = _Schedule()
    matrices: list[float] = []
    for channel, amplitude in enumerate(amplitudes):
        header = sums + channel * machine.COMPLEX, len(matrices), amplitude.powers[0]
        matrices += _strips(amplitude.gram)
        for helicity in sorted(frozenset().union(*(wave.helicities for wave in amplitude.waves))):
            schedule.square(amplitude.waves, helicity, header)
    nodes = np.array(schedule.nodes, np.int64)
    operands, couplings, numbers = np.split(np.array(schedule.terms), [2, 3], axis=1)
    operands = operands.astype(np.int64)
    workspace = _allocate(nodes, operands, sums + len(amplitudes) * machine.COMPLEX)
    operands = np.where(operands < 0, ~operands, nodes[np.maximum(operands, 0), 1])
    return Plan(
        nodes.astype(np.uint32),
        operands.astype(np.uint32),
        np.array(matrices),
        workspace,
        tuple(schedule.names),
        couplings.ravel().astype(np.int64),
        numbers.flatten(),
    )


class _Schedule:
    """Nodes and terms. An operand is a node number, or ~address if the machine prepares it."""

    def __init__(self) -> None:
        self.nodes: list[tuple[int, ...]] = []
        self.terms: list[tuple[int, int, int, float]] = []
        self.names = {"1": 0}
        self._done: dict[tuple[Wave, int], int] = {}

    def square(self, waves: Sequence[Wave], helicity: int, header: tuple[int, int, int]) -> None:
        parts = [
            self._node(w, helicity) if helicity in w.helicities else ~machine.ZERO for w in waves
        ]
        self.terms += [(part, part, 0, 1.0) for part in parts]
        self.nodes.append((machine.SQUARE, *header, len(self.terms)))

    def _node(self, wave: Wave, helicity: int) -> int:
        if wave.address >= 0:
            return ~wave.address
        index = self._done.get((wave, helicity))
        if index is not None:
            return index
        groups: tuple[list[tuple[int, int, int, float]], ...] = [], [], []
        if wave.kind in (machine.NORM, machine.DIRECTION):
            merged = wave.terms[0].a
            parts = [self._node(merged, each) for each in sorted(merged.helicities)]
            groups[0].extend((part, part, 0, 1.0) for part in parts)
        else:
            for product, a, b, coupling, number in wave.terms:
                of_a, of_b = helicity & a.bits, helicity & b.bits
                if of_a in a.helicities and of_b in b.helicities:
                    name = self.names.setdefault(coupling, len(self.names))
                    groups[product].append((self._node(a, of_a), self._node(b, of_b), name, number))
        ends = []
        for group in groups:
            self.terms += group
            ends.append(len(self.terms))
        index = self._done[wave, helicity] = len(self.nodes)
        self.nodes.append((wave.kind, 0, *ends))
        return index


def _allocate(nodes: Ints, operands: Ints, size: int) -> int:
    """Give each node the most recently freed place, which is still in cache; return the total."""
    readers = np.repeat(np.arange(len(nodes)), np.diff(nodes[:, 4], prepend=0))
    last_reader = np.zeros(len(nodes) + 1, np.int64)
    np.maximum.at(last_reader, np.maximum(operands, -1), readers[:, None])
    sizes = [machine.SIZES[kind] * machine.COMPLEX for kind in nodes[:, 0].tolist()]
    free: dict[int, list[int]] = {length: [] for length in sizes}
    expiring: dict[int, list[tuple[int, int]]] = {}
    places = nodes[:, 1].tolist()
    for index, (length, last) in enumerate(zip(sizes, last_reader.tolist(), strict=False)):
        # A node stores only after it has read everything, so it may overwrite an operand.
        for freed, place in expiring.pop(index, ()):
            free[freed].append(place)
        if length:
            if not free[length]:
                free[length].append(size)
                size += length
            places[index] = free[length].pop()
            expiring.setdefault(last, []).append((length, places[index]))
    nodes[:, 1] = places
    return size


def _strips(gram: Floats) -> list[float]:
    """A triangular R with RᵀR = gram, column by column in strips of rows."""
    # Not Cholesky: with only three colours the matrix can be singular.
    values, vectors = np.linalg.eigh(gram)
    triangle = np.linalg.qr(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T, mode="r")
    triangle = np.pad(triangle, ((0, -len(gram) % machine.ROWS), (0, 0)))
    strips = (triangle[top : top + machine.ROWS, top:] for top in range(0, len(gram), machine.ROWS))
    return [entry for strip in strips for entry in strip.T.ravel().tolist()]
