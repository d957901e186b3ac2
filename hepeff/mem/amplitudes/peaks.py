"""The resonances in a process's diagrams that its string does not name, such as a Z in l+ l-."""

import itertools
from collections.abc import Iterable

from hepeff.mem.amplitudes.diagrams import Source
from hepeff.mem.amplitudes.subprocesses import Tree

# The s-channel propagators of one diagram: each its final-state legs and its particle.
Peaks = frozenset[tuple[tuple[int, ...], int]]


def find_peaks(tree: Tree, first_leg: int = 0) -> set[Peaks]:
    """The distinct sets of unstable s-channel particles, over all diagrams."""
    beams = len(tree.diagrams.incoming) - len(tree.decays)
    spans: list[range] = [range(0)] * beams
    in_decays = []
    for decay in tree.decays:
        spans.append(range(first_leg, first_leg + _size(decay)))
        in_decays += [find_peaks(decay, first_leg)] if decay else []
        first_leg = spans[-1].stop
    done: dict[int, set[Peaks]] = {}

    def inside(source: Source) -> set[Peaks]:
        found = [_combine(map(with_propagator, way)) for way in source.ways]
        return set().union(*found) or {frozenset()}

    def with_propagator(line: Source) -> set[Peaks]:
        if id(line) not in done:
            done[id(line)] = inside(line)
            sides = [line.legs >> beam & 1 for beam in range(beams)]
            if line.ways and tree.diagrams.theory.species[line.pdg].width and len(set(sides)) < 2:
                # A line that holds both beams turns into all the other legs.
                own = ~line.legs if any(sides) else line.legs
                legs = tuple(leg for i, span in enumerate(spans) if own >> i & 1 for leg in span)
                done[id(line)] = {peaks | {(legs, abs(line.pdg))} for peaks in done[id(line)]}
        return done[id(line)]

    ends = (
        _combine([*map(with_propagator, end[:-1]), inside(end[-1])])
        for _, end in tree.diagrams.ends
    )
    return _combine([set().union(*ends), *in_decays])


def _combine(options: Iterable[set[Peaks]]) -> set[Peaks]:
    return {frozenset().union(*choice) for choice in itertools.product(*options)}


def _size(tree: Tree | None) -> int:
    return sum(map(_size, tree.decays)) if tree else 1
