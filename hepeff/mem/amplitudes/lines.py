"""The records that the recursion passes on: lines, their fields, and finished amplitudes."""

from collections.abc import Iterable
from typing import NamedTuple

from hepeff._arrays import Floats
from hepeff.mem.amplitudes.algebra import parity
from hepeff.mem.amplitudes.colour import Tensor
from hepeff.mem.amplitudes.graph import Current
from hepeff.mem.amplitudes.templates import Blocks


class Field(NamedTuple):
    """The part of a line with one colour structure and one power of the strong coupling."""

    power: int
    colour: Tensor
    blocks: Blocks


class Line(NamedTuple):
    """A particle that some legs form, with or without its propagator.

    `legs` is the bit mask of those among all legs of the process, and `fermions` that of the ones
    that are fermions.
    """

    pdg: int
    legs: int
    fermions: int
    fields: list[Field]

    @property
    def size(self) -> int:
        """The number of its currents, counted over their helicities."""
        blocks = (block for field in self.fields for block in field.blocks if block)
        return sum(len(current.helicities) for _, current in blocks)


class Amplitude(NamedTuple):
    """|M|² is the sum over helicities of A† `gram` A.

    A are the colour-ordered amplitudes, the `currents`, and `gram` is their colour matrix.
    """

    currents: tuple[Current, ...]
    gram: Floats
    powers: tuple[int, ...]  # of the strong coupling, in rising order


def fermion_sign(lines: Iterable[Line]) -> int:
    """The sign of sorting the lines' external fermions by leg, from Fermi statistics."""
    masks = [line.fermions for line in lines]
    return parity([leg for mask in masks for leg in range(mask.bit_length()) if mask >> leg & 1])
