"""Share the integrand out among the decay trees that map its peaks.

This is MadEvent's multichannel method (Maltoni and Stelzer, hep-ph/0208156), with the diagrams'
propagators in place of their squares. A diagram has the weight Π h over its hidden resonances, with

    h = height / (1 + z²),    z = (s - m²) / mΓ,

and a channel takes the share of the integrand that its diagrams have of the sum. A channel whose
tree lacks a named resonance must leave that peak to the others, so its diagrams' weights are
divided by 1 + h of that resonance. The shares add up to 1 at every point, whatever the heights.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import get, if_positive, lanes, put
from hepeff.mem.phasespace.hidden import NARROW_WIDTH, identity, peak_height
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.phasespace.variables import mass_squared
from hepeff.mem.phasespace.vectors import dot, total
from hepeff.mem.process import Resonance

_PEAK = np.dtype([("mass_squared", float), ("mass_width", float), ("height", float)])
# Mismeasured jets change a mass by less than this factor, either way. Where a resonance has unseen
# products too, the seen ones have less than its mass, and rarely that much.
_REACH, _REACH_OF_PART = 1.6, 1.1


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    """A table whose rows all end in -1."""
    table = np.full((len(rows), 1 + max(map(len, rows), default=0)), -1)
    for own, row in zip(table, rows, strict=True):
        own[: len(row)] = row
    return table


class Partition:
    """The shares of a topology's `channels`."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        trees = [set(map(identity, each.resonances)) for each in topology.channels]
        lacking = [[r for r in topology.named if identity(r) not in tree] for tree in trees]
        peaks = {identity(r): r for each in (*topology.diagrams, *lacking) for r in each}
        places = {key: n for n, key in enumerate(peaks)}
        rows = [(r.mass**2, r.mass * r.width, peak_height(r)) for r in peaks.values()]
        self._tables = (
            np.array(rows, _PEAK),
            padded([r.legs for r in peaks.values()]),
            padded([[places[identity(r)] for r in each] for each in topology.diagrams]),
            padded([[places[identity(r)] for r in each] for each in lacking]),
            np.array(topology.channel_of),
        )

    def within_reach(self, measured: Floats) -> Flags:
        """Whether each assignment's masses can reach a channel: one pole, and all narrow ones.

        `measured` has the shape (assignments, legs, 4), with zeros for the unseen legs. The result
        has the shape (assignments, channels), and the main channel is always open.
        """
        topology = self._topology
        is_open = np.ones((len(measured), len(topology.channels)), dtype=bool)
        for channel, tree in enumerate(topology.channels):
            extra = [tree.resonances[index] for index in tree.extra]
            if reached := [self._can_reach(each, measured) for each in extra]:
                narrow = (x for x, r in zip(reached, extra, strict=True) if r.width < NARROW_WIDTH)
                is_open[:, channel] = np.all([np.any(reached, axis=0), *narrow], axis=0)
        return is_open

    def _can_reach(self, peak: Resonance, measured: Floats) -> Flags:
        square = mass_squared(measured, peak.legs) / peak.mass**2
        is_whole = (measured[:, peak.legs, 0] > 0).all(axis=1)
        is_whole &= set(peak.legs).isdisjoint(self._topology.taus)
        is_near = (square > _REACH**-2) & (square < _REACH**2)
        return np.where(is_whole, is_near, square < _REACH_OF_PART**2)

    def apply(self, channel: int, is_open: Flags, p: Floats, row: Ints, measure: Floats) -> None:
        """Multiply packs' `measure` by the channel's share, in each one's assignment `row`.

        The main channel takes the diagrams of those that are not open.
        """
        _take_share(channel, is_open, p, row, measure, *self._tables)


@kernel
def _take_share(
    channel: int,
    is_open: Flags,
    p: Floats,
    row: Ints,
    measure: Floats,
    peaks: NDArray[np.void],
    members: Ints,
    diagrams: Ints,
    lacking: Ints,
    owners: Ints,
) -> None:
    heights = np.empty((len(peaks), LANES))
    for i in range(len(p)):
        count = 0
        for k in range(is_open.shape[1]):
            count += is_open[row[i], k]
        if count == 1:
            continue
        for k in range(len(peaks)):
            v = total(p, i, members[k])
            z = (dot(v, v) - peaks[k].mass_squared) * (1 / peaks[k].mass_width)
            put(heights, (k, 0), peaks[k].height / (1.0 + z * z))
        own = whole = lanes(0.0)
        for k in range(len(diagrams)):
            owner, weight = owners[k] * is_open[row[i], owners[k]], lanes(1.0)
            for n in range(diagrams.shape[1]):
                if diagrams[k, n] >= 0:
                    weight = weight * get(heights, (diagrams[k, n], 0))
            for n in range(lacking.shape[1]):
                if lacking[owner, n] >= 0:
                    weight = weight / (1.0 + get(heights, (lacking[owner, n], 0)))
            own, whole = own + weight * (1.0 * (owner == channel)), whole + weight
        before = get(measure, (i, 0))
        put(measure, (i, 0), if_positive(before, before * own / whole, 0.0))
