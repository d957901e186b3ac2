"""The format of the programs that `plan` writes and `interpreter` runs, and of their workspace.

A program is a list of nodes. Each node sums terms, coefficient × a ∘ b, and stores one scalar, Weyl
spinor or vector in the workspace. A vector V is the 2×2 matrix V⁰ + V·σ, row by row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._lanes.complex_numbers import REGISTER_BYTES

Rows = NDArray[np.void]
Numbers = NDArray[Any]  # doubles or singles, whichever the program computes in

# The products, in the order in which they stand in a node. SPIN is ⟨a b⟩ in a scalar, the slashed
# vector a times b in a spinor, and half the current of a (left) and b (right) in a vector. DOT is
# twice the product of two vectors, SCALE is the scalar a times b, and COPY is b itself.
SPIN, DOT, SCALE, COPY = range(4)
# The kinds of node, and how many complex numbers each stores. NORM and DIRECTION merge the
# helicities of a decay, and SQUARE adds the colour sum of one helicity to a channel's |M|².
SCALAR, LEFT, RIGHT, VECTOR, PROPAGATOR, NORM, DIRECTION, SQUARE, END = range(4, 13)
SIZES = {SCALAR: 1, LEFT: 2, RIGHT: 2, VECTOR: 4, PROPAGATOR: 1, NORM: 1, DIRECTION: 2}

# Addresses count bytes. The workspace opens with constants, then has a block for each leg, then
# one sum for each channel, and then the nodes.
COMPLEX = 2 * REGISTER_BYTES
# ONE stands between three zeros on each side, so every unit vector and spinor is there too.
ZERO, ONE, IMAGINARY, RUNNING, FIRST_LEG = (k * COMPLEX for k in (0, 3, 7, 8, 9))
# A leg has its momentum, the two-spinors of both helicities, and √(E + |p|) and √(E - |p|).
MOMENTUM, PLUS, MINUS, LARGE, SMALL, LEG_SIZE = (k * COMPLEX for k in (0, 4, 6, 8, 9, 10))
STRIP = 4  # rows of a colour matrix, worked on together to hide the latency of the sums

# A propagator: the mask of the legs whose momenta it carries, m² and m Γ.
POLE = np.dtype([("legs", "i8"), ("squared_mass", "f8"), ("damping", "f8")])


def row_type(precision: type[np.floating[Any]]) -> np.dtype[np.void]:
    """A node is a heading and then its terms, one row each.

    A heading holds the node's kind, in `a` where it stores, and in `b` the index of its pole or of
    its colour matrix, if it has one. A term holds its product and where its operands are.
    """
    return np.dtype([("a", "u4"), ("b", "u4"), ("coefficient", precision), ("code", "u4")])


class Program(NamedTuple):
    """All that the interpreter needs for given parameters.

    Attributes
    ----------
    matrices
        Triangular factors R of the colour matrices, column by column in strips of `STRIP` rows.
    masses
        Of each leg, in GeV.
    powers
        For each sum, the power of αs that the interpreter applies if the coupling runs.
    unit
        The factor from a sum to |M|².
    smallest
        A sum that does not exceed this is returned as NaN, because its terms may have underflowed.
    workspace
        Its size in bytes.
    """

    rows: Rows
    poles: Rows
    matrices: Numbers
    masses: Floats
    powers: Ints
    unit: float
    smallest: float
    workspace: int
