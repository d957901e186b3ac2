"""Spell out the helicities of a graph as the integer tables that the interpreter runs.

Each current is computed once for each helicity of its own legs, however many amplitudes use it
(helicity recycling). Its place in the workspace is given to another one after its last use, as in a
compiler's linear-scan register allocation.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.amplitudes import interpreter, program
from hepeff.mem.amplitudes.graph import Current, Pole
from hepeff.mem.amplitudes.recursion import Amplitude

_Row = tuple[int, int, int, int, float]  # code, a, b, coupling, number
_UNUSED = ~0
# In GeV. An amplitude with n legs has the dimension 4 - n, and is squared in this unit, so that the
# square stays within the range of singles. A power of two changes no rounding.
_ENERGY_UNIT = 32.0
# Singles have all their digits down to 1e-38; this leaves room for the terms of a sum.
_SMALLEST_SINGLE = 1e-30
_PARTS = 4  # Nodes are numbered in these steps; the numbers between name their components.


@dataclass(frozen=True)
class Plan:
    """A `Program` without the values of the parameters, so that it serves a whole scan."""

    rows: program.Rows  # whose coefficients still lack their couplings
    names: tuple[str, ...]
    couplings: Ints  # each row's index into `names`
    poles: tuple[Pole, ...]
    matrices: Floats
    powers: Ints
    workspace: int
    # An interference is a difference of two sums of squares. These channels have a second sum, and
    # the interpreter returns those after the first sums of all channels.
    with_negative_part: list[int]

    def bind(
        self, couplings: Mapping[str, float], masses: Floats, single: bool
    ) -> Callable[[Floats, Floats], Floats]:
        """|M|² for these parameters, as a function of the momenta and the running αs.

        With `single`, only the points whose |M|² leaves the range of singles get double precision.
        """
        exact = self._program(couplings, masses, np.float64)
        quick = self._program(couplings, masses, np.float32) if single else exact

        def squares(momenta: Floats, running: Floats) -> Floats:
            sums = interpreter.evaluate(quick, momenta, running)
            if single and not np.isfinite(sums).all():
                again = np.flatnonzero(~np.isfinite(sums).all(axis=0))
                own = running[again] if len(running) else running
                sums[:, again] = interpreter.evaluate(exact, momenta.take(again, axis=2), own)
            if self.with_negative_part:
                sums, negative = np.split(sums, [-len(self.with_negative_part)])
                sums[self.with_negative_part] -= negative
            return sums

        return squares

    def _program(
        self, couplings: Mapping[str, float], masses: Floats, precision: type[np.floating[Any]]
    ) -> program.Program:
        rows = self.rows.astype(program.row_type(precision))
        values = np.array([couplings[name] for name in self.names])
        with np.errstate(over="ignore"):  # An infinite coefficient sends all points to doubles.
            rows["coefficient"] = self.rows["coefficient"] * values[self.couplings]
        poles = [(legs, couplings[mass], couplings[damping]) for legs, mass, damping in self.poles]
        scale = _ENERGY_UNIT ** (len(masses) - 4)
        return program.Program(
            rows=rows,
            poles=np.array(poles, program.POLE),
            matrices=(scale * self.matrices).astype(precision),
            masses=masses,
            powers=self.powers,
            unit=scale**-2,
            smallest=_SMALLEST_SINGLE if precision is np.float32 else -1.0,
            workspace=self.workspace,
        )


def make_plan(amplitudes: Sequence[Amplitude], legs: int) -> Plan:
    """Compute only what these amplitudes need, one helicity after the other."""
    sums = program.FIRST_LEG + legs * program.LEG_SIZE
    schedule = _Schedule()
    matrices: list[float] = []
    negative: list[int] = []
    for channel, amplitude in enumerate(amplitudes):
        headings = []
        for sign, strips in _strips(amplitude.gram):
            total = channel if sign > 0 else len(amplitudes) + len(negative)
            negative += [channel] * (sign < 0)
            headings.append(
                (program.SQUARE, ~(sums + total * program.COMPLEX), ~len(matrices), 0, 1.0)
            )
            matrices += strips
        for helicity in sorted(
            frozenset().union(*(current.helicities for current in amplitude.currents))
        ):
            for heading in headings:
                schedule.square(heading, amplitude.currents, helicity)
    powers = np.array([amplitudes[i].powers[0] for i in (*range(len(amplitudes)), *negative)])
    table = np.array([*schedule.rows, (program.END, _UNUSED, _UNUSED, 0, 1.0)])
    codes, a, b, couplings = table[:, :4].T.astype(np.int64)
    places, workspace = _allocate(
        codes, a // _PARTS, b // _PARTS, sums + len(powers) * program.COMPLEX
    )
    rows = np.zeros(len(table), program.row_type(np.float64))
    rows["code"], rows["coefficient"] = codes, table[:, 4]
    for column, names in ("a", a), ("b", b):
        nodes, components = np.divmod(np.maximum(names, 0), _PARTS)
        rows[column] = np.where(names < 0, ~names, places[nodes] + components * program.COMPLEX)
    return Plan(
        rows,
        tuple(schedule.names),
        couplings.copy(),
        tuple(schedule.poles),
        np.array(matrices),
        powers,
        workspace,
        negative,
    )


class _Schedule:
    """The rows before places are given out: a node is named by a number, a fixed address by ~it."""

    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self.names = {"1": 0}
        self.poles: list[Pole] = []
        self._done: dict[tuple[Current, int], int] = {}
        self._pending: list[tuple[int, int, int, int, list[_Row]]] = []

    def square(self, heading: _Row, currents: Sequence[Current], helicity: int) -> None:
        terms = self._copies([(current, helicity) for current in currents])
        # Nodes of one depth do not wait for each other, so the processor overlaps them.
        for _, kind, node, pole, own in sorted(self._pending):
            self.rows += [(kind, node, ~pole, 0, 1.0), *own]
        self._pending.clear()
        self.rows += [heading, *terms]

    def _copies(self, parts: Sequence[tuple[Current, int]]) -> list[_Row]:
        nodes = [self._node(w, h) if h in w.helicities else ~program.ZERO for w, h in parts]
        return [(program.COPY, _UNUSED, node, 0, 1.0) for node in nodes]

    def _node(self, current: Current, helicity: int) -> int:
        if current.address >= 0:
            return ~current.address
        if current.part:
            whole, k = self._node(current.part[0], helicity), current.part[1]
            return whole + k if whole >= 0 else ~(~whole + k * program.COMPLEX)
        node = self._done.get((current, helicity))
        if node is not None:
            return node
        if current.kind in (program.NORM, program.DIRECTION):
            merged = current.terms[0].b
            terms = self._copies([(merged, each) for each in sorted(merged.helicities)])
        else:
            terms = []
            for product, a, b, coupling, number in current.terms:
                of_a, of_b = helicity & a.bits, helicity & b.bits
                if of_a in a.helicities and of_b in b.helicities:
                    name = self.names.setdefault(coupling, len(self.names))
                    terms.append(
                        (product, self._node(a, of_a), self._node(b, of_b), name, number.real)
                    )
        node = self._done[current, helicity] = _PARTS * len(self._done)
        self._pending.append((current.depth, current.kind, node, len(self.poles), terms))
        self.poles += [current.pole] if current.pole else []
        return node


def _allocate(codes: Ints, a: Ints, b: Ints, size: int) -> tuple[Ints, int]:
    """Each node's place, and the total size. The place freed last is still in cache."""
    is_heading = codes >= program.SCALAR
    turns = np.cumsum(is_heading) - 1
    last_turn = np.zeros(len(codes) + 1, np.int64)
    np.maximum.at(last_turn, np.maximum([a, b], -1), [turns, turns])
    free: dict[int, list[int]] = {length: [] for length in program.SIZES.values()}
    expiring: dict[int, list[tuple[int, int]]] = {}
    places = np.zeros(len(codes), np.int64)
    for turn, (kind, node) in enumerate(np.transpose([codes, a])[is_heading].tolist()):
        # A node stores only after it has read everything, so it may overwrite an operand.
        for freed, place in expiring.pop(turn, ()):
            free[freed].append(place)
        if length := program.SIZES.get(kind):
            if not free[length]:
                free[length].append(size)
                size += length * program.COMPLEX
            places[node] = place = free[length].pop()
            expiring.setdefault(int(last_turn[node]), []).append((length, place))
    return places, size


def _strips(gram: Floats) -> Iterator[tuple[float, list[float]]]:
    """Signs and triangular R with Σ ±RᵀR = gram, column by column in strips of rows.

    Only an interference on its own has a negative part.
    """
    # Not Cholesky: with only three colours the matrix can be singular.
    values, vectors = np.linalg.eigh(gram)
    for sign in (1.0, -1.0):
        if (sign * values).max() > 1e-12 * abs(values).max():
            root = np.sqrt(np.maximum(sign * values, 0))[:, None] * vectors.T
            triangle = np.pad(np.linalg.qr(root).R, ((0, -len(gram) % program.STRIP), (0, 0)))
            tops = range(0, len(gram), program.STRIP)
            strips = (triangle[top : top + program.STRIP, top:] for top in tops)
            yield sign, [entry for strip in strips for entry in strip.T.ravel().tolist()]
