"""The last step of a mapping: neutrinos from resonance masses, with all their solutions.

On entry the last neutrino holds the transverse momentum that `Balance` left over. The letters are
those of MadWeight's main blocks (Artoisenet, Lemaître, Maltoni, Mattelaer, arXiv:1007.3300).
A resonance of squared mass s with visible decay products V is the plane 2 ν·V = s - V².
The blocks themselves are in `one_neutrino` and `two_neutrinos`.
"""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import Lanes, any_positive, get, put
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.vectors import load, store

# Conics are solved in this unit, in GeV, so that their coefficients are of one size.
UNIT = 100.0


class Solutions(NamedTuple):
    """Points of phase space. `origin` is the pack of variables that gave each pack, in order."""

    p: Floats
    jacobian: Floats
    origin: Ints


class Block(Protocol):
    letter: ClassVar[str]

    def solve(self, p: Floats, jacobian: Floats, x: Floats) -> Solutions: ...


@inlined
def room(p: Floats, roots: int) -> Solutions:
    packs = roots * len(p)
    momenta = np.empty((packs, p.shape[1], 4, LANES))
    return Solutions(momenta, np.empty((packs, LANES)), np.empty(packs, np.int64))


@inlined
def append(
    p: Floats, jacobian: Floats, i: int, factor: Lanes, valid: Lanes, out: Solutions, n: int
) -> bool:
    """Copy pack i to place n of the solutions, unless no lane has one."""
    momenta, jacobians, origin = out
    put(jacobians, (n, 0), get(jacobian, (i, 0)))
    multiply(jacobians, n, factor, valid)
    if not any_positive(get(jacobians, (n, 0))):
        return False
    for leg in range(p.shape[1]):
        store(momenta, n, leg, load(p, i, leg))
    origin[n] = i
    return True


@inlined
def filled(out: Solutions, n: int) -> Solutions:
    return Solutions(out.p[:n], out.jacobian[:n], out.origin[:n])
