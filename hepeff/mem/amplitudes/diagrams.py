"""Which lines the legs of one scattering or decay can form, by flavour and coupling order alone.

Diagrams are never listed. As in Berends-Giele recursion, all ways in which a set of legs makes one
particle are one line. A scattering is closed at the central vertex of each diagram, so that no line
holds more than half of the legs. Sets of legs are bit masks, and every particle counts as incoming.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hepeff.mem.amplitudes.model import anti, is_fermion
from hepeff.mem.amplitudes.syntax import Step

VertexTable = dict[tuple[int, ...], list[tuple[int, int]]]
# A tag counts in base 16: the QED order, then the lines of each required s-channel particle.
_BASE = 16


class Source(NamedTuple):
    """Some legs fused to one particle, without its propagator. `ways` is empty for a leg."""

    legs: int
    pdg: int
    tag: int
    ways: list[tuple["Source", ...]]


class Diagrams:
    """The diagrams of one step with definite flavours.

    `ends` holds, for a scattering, pairs of a line and the source that it closes; for a decay,
    each source of the mother alone.
    """

    def __init__(self, step: Step, incoming: tuple[int, ...], vertices: VertexTable) -> None:
        self.step, self.incoming, self._vertices = step, incoming, vertices
        self._beams = 0b11 if len(step.initial) == 2 else 0
        required = sorted({pdg for group in step.required_s_channels for pdg in group})
        self._counters = {pdg: _BASE ** (1 + i) for i, pdg in enumerate(required)}
        self._lines: dict[int, list[Source]] = {
            1 << leg: [Source(1 << leg, pdg, 0, [])] for leg, pdg in enumerate(incoming)
        }
        everything = (1 << len(incoming)) - 1
        largest = len(incoming) // 2 if self._beams else len(incoming) - 1
        for legs in range(3, everything):
            if 1 < legs.bit_count() <= largest and (lines := self._propagate(legs)):
                self._lines[legs] = lines
        if self._beams:
            ends = list(self._closings(everything))
        else:
            mother = anti(step.initial[0].pdgs[0])
            ends = [(source,) for source in self._fuse(everything) if source.pdg == mother]
        tagged = [(sum(source.tag for source in end), end) for end in ends]
        self.ends = [(tag % _BASE, end) for tag, end in tagged if self._is_allowed(tag)]

    def _closings(self, everything: int) -> Iterator[tuple[Source, ...]]:
        for legs, lines in self._lines.items():
            rest = everything ^ legs
            # A diagram cut in equal halves has two central vertices: take one of them.
            if legs.bit_count() == rest.bit_count() and not legs & 1:
                continue
            for source in self._fuse(rest, below=(legs.bit_count(), legs)):
                yield from ((line, source) for line in lines if line.pdg == anti(source.pdg))

    def _propagate(self, legs: int) -> list[Source]:
        lines = []
        for source in self._fuse(legs):
            s_channel = {self._beams: source.pdg, 0: anti(source.pdg)}.get(legs & self._beams, 0)
            forbidden = abs(source.pdg) in self.step.forbidden
            if not forbidden and s_channel not in self.step.forbidden_s_channels:
                lines.append(source._replace(tag=source.tag + self._counters.get(s_channel, 0)))
        return lines

    def _fuse(self, legs: int, below: tuple[int, int] = (_BASE, 0)) -> list[Source]:
        """What these legs can make from lines that rank below the given size and mask."""
        if legs.bit_count() > 3 * below[0]:
            return []
        ways: dict[tuple[int, int], list[tuple[Source, ...]]] = {}
        for masks in self._partitions(legs):
            if all((mask.bit_count(), mask) < below for mask in masks):
                for lines in itertools.product(*map(self._lines.__getitem__, masks)):
                    for pdg, qed in self._vertices.get(tuple([line.pdg for line in lines]), ()):
                        tag = qed + sum([line.tag for line in lines])
                        ways.setdefault((pdg, tag), []).append(lines)
        return [Source(legs, pdg, tag, found) for (pdg, tag), found in ways.items()]

    def _partitions(self, legs: int) -> Iterator[tuple[int, ...]]:
        for first, rest in self._splits(legs):
            if rest in self._lines:
                yield first, rest
            if not is_fermion(self._lines[first][0].pdg):  # Only bosons meet in fours.
                yield from ((first, *two) for two in self._splits(rest) if two[1] in self._lines)

    def _splits(self, legs: int) -> Iterator[tuple[int, int]]:
        """Each line that holds the lowest of these legs but not all, and the legs left over."""
        rest = others = legs & (legs - 1)
        while rest:
            if legs ^ rest in self._lines:
                yield legs ^ rest, rest
            rest = (rest - 1) & others

    def _is_allowed(self, tag: int) -> bool:
        qed = tag % _BASE
        qcd = len(self.step.initial) + len(self.step.final) - 2 - qed
        for coupling, relation, bound in self.step.orders:
            order = {"QED": qed, "QCD": qcd, "WEIGHTED": qcd + 2 * qed}[coupling]
            if not {"==": order == bound, ">": order > bound}.get(relation, order <= bound):
                return False
        seen = Counter({pdg: tag // unit % _BASE for pdg, unit in self._counters.items()})
        return any(Counter(group) <= seen for group in self.step.required_s_channels or [[]])
