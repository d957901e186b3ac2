"""Which lines the legs of one scattering or decay can form, by flavour and coupling order alone.

Diagrams are never listed. As in Berends-Giele recursion, all ways in which a set of legs makes one
particle are one line. A scattering is closed at the central vertex of each diagram, so that no line
holds more than half of the legs. Sets of legs are bit masks, and every particle counts as incoming.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hepeff.mem.amplitudes.orders import Orders
from hepeff.mem.amplitudes.syntax import MAX_LEGS, Step
from hepeff.mem.amplitudes.theory import Fusion, Theory

_Rank = tuple[int, int]  # of a line: the number of its legs, and their mask


class Source(NamedTuple):
    """Some legs fused to one particle, without its propagator. `ways` is empty for a leg."""

    legs: int
    pdg: int
    tag: int  # see `Orders`
    ways: list[tuple["Source", ...]]
    fusions: list[Fusion]  # the vertex of each way


class Diagrams:
    """The diagrams of one step with definite flavours. `spend` is told the number of ways.

    `ends` holds, with their tags: for a scattering, pairs of a line and the source that it closes;
    for a decay, each source of the mother alone.
    """

    def __init__(
        self,
        step: Step,
        incoming: tuple[int, ...],
        theory: Theory,
        orders: Orders,
        spend: Callable[[int], None],
    ) -> None:
        self.step, self.incoming, self.theory, self.orders = step, incoming, theory, orders
        self._spend = spend
        self._beams = 0b11 if len(step.initial) == 2 else 0
        self._lines: dict[int, list[Source]] = {
            1 << leg: [Source(1 << leg, pdg, 0, [], [])] for leg, pdg in enumerate(incoming)
        }
        everything = (1 << len(incoming)) - 1
        largest = len(incoming) // 2 if self._beams else len(incoming) - 1
        for legs in range(3, everything):
            if 1 < legs.bit_count() <= largest and (lines := self._propagate(legs)):
                self._lines[legs] = lines
        if self._beams:
            ends = list(self._closings(everything))
        else:
            mother = theory.anti(step.initial[0].pdgs[0])
            ends = [(source,) for source in self._fuse(everything) if source.pdg == mother]
        tagged = [(sum(source.tag for source in end), end) for end in ends]
        self.ends = [(tag, end) for tag, end in tagged if orders.is_allowed(tag)]

    def _closings(self, everything: int) -> Iterator[tuple[Source, ...]]:
        for legs, lines in self._lines.items():
            rest = everything ^ legs
            # A diagram cut in equal halves has two central vertices: take one of them.
            if legs.bit_count() == rest.bit_count() and not legs & 1:
                continue
            for source in self._fuse(rest, below=(legs.bit_count(), legs)):
                wanted = self.theory.anti(source.pdg)
                yield from ((line, source) for line in lines if line.pdg == wanted)

    def _propagate(self, legs: int) -> list[Source]:
        lines = []
        for source in self._fuse(legs):
            anti = self.theory.anti(source.pdg)
            s_channel = {self._beams: source.pdg, 0: anti}.get(legs & self._beams, 0)
            forbidden = abs(source.pdg) in self.step.forbidden
            if not forbidden and s_channel not in self.step.forbidden_s_channels:
                tag = source.tag + self.orders.counters.get(s_channel, 0)
                lines.append(source._replace(tag=tag))
        return lines

    def _fuse(self, legs: int, below: _Rank = (MAX_LEGS, 0)) -> list[Source]:
        """What these legs can make from lines that rank below the given one."""
        sources: dict[tuple[int, int], Source] = {}
        for way, fusions in self._ways(legs, below, (), 0):
            self._spend(len(fusions))
            of_lines = sum([line.tag for line in way])
            for fusion in fusions:
                key = fusion.pdg, of_lines + self.orders.of_vertex(fusion.interaction)
                if self.orders.is_possible(key[1]):
                    source = sources.get(key) or sources.setdefault(key, Source(legs, *key, [], []))
                    source.ways.append(way)
                    source.fusions.append(fusion)
        return list(sources.values())

    def _ways(
        self, legs: int, below: _Rank, chosen: tuple[Source, ...], code: int
    ) -> Iterator[tuple[tuple[Source, ...], list[Fusion]]]:
        """Two or more lines that hold these legs and meet the `chosen` ones in a vertex."""
        theory, codes = self.theory, self.theory.codes
        rest = others = legs & (legs - 1)  # The first line holds the lowest leg.
        while rest:
            first = legs ^ rest
            if first in self._lines and (first.bit_count(), first) < below:
                lasts = self._lines.get(rest, ()) if (rest.bit_count(), rest) < below else ()
                for line in self._lines[first]:
                    longer = code + codes[line.pdg]
                    for last in lasts:
                        if fusions := theory.fusions.get(longer + codes[last.pdg]):
                            yield (*chosen, line, last), fusions
                    if longer in theory.incomplete:
                        yield from self._ways(rest, below, (*chosen, line), longer)
            rest = (rest - 1) & others
