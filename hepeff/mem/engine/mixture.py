"""The proposal density of importance sampling: for each assignment, a mixture of Student's t.

A component draws t = μ + L z. The z are independent, each with a t distribution of seven degrees of
freedom and unit variance, whose density ∝ (1 + z²/5)⁻⁴ needs no exponential. They come from a
randomly shifted Kronecker sequence, which fills the unit cube more evenly than random points.

A point's weight is the integrand over the density of the whole mixture (Owen and Zhou, 2000). The
first component is wide and never moves, which bounds the weights (the defensive mixture of
Hesterberg, 1995). `hepeff.mem.engine.adaptation` fits the others.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel
from hepeff._lanes.core import LANES
from hepeff._lanes.primitives import Lanes, get, lanes, put
from hepeff.mem.engine.streams import Keys, Use, child, fraction

# The most components of one assignment, with the defensive one.
SLOTS = 6
# The height of the t distribution at 0.
HEIGHT = math.gamma(4) / (math.gamma(3.5) * math.sqrt(5 * math.pi))
# It is tabulated at 2^_BITS quantiles, of which the outermost is 7.2.
_BITS = 14
# The steps of the Kronecker sequence, in units of 2⁻⁶⁴: the square roots of primes (Richtmyer).
_PRIMES = [n for n in range(2, 400) if all(n % k for k in range(2, n))]
_STEPS = np.array([math.isqrt(n << 128) % 2**64 for n in _PRIMES], np.uint64)


class Mixtures(NamedTuple):
    """The proposals of one term's rows. The components stand in a pool, the defensive one first.

    Attributes
    ----------
    slots, mass
        Of shape (rows, `SLOTS`): each component's place in the pool, or -1, and its share of the
        row's integral.
    mean, covariance, factor, inverse, height
        Of each component of the pool: μ; the lower triangles of Σ, of L and of L⁻¹; and the
        density at μ.
    experience
        The effective number of points that it was fitted to.
    used
        One number: how much of the pool is taken.
    """

    slots: Ints
    mass: Floats
    mean: Floats
    covariance: Floats
    factor: Floats
    inverse: Floats
    height: Floats
    experience: Floats
    used: Ints

    @classmethod
    def defensive(cls, rows: int, widths: Floats) -> "Mixtures":
        """Mixtures of the defensive component alone, which has these widths about 0."""
        slots, mass = np.full((rows, SLOTS), -1), np.zeros((rows, SLOTS))
        slots[:, 0], mass[:, 0] = 0, 1.0
        matrices = (np.diag(widths**power)[None] for power in (2, 1, -1))
        height = np.prod(HEIGHT / widths, keepdims=True)
        pool = 0 * widths[None], *matrices, height, np.zeros(1)
        return cls._make((slots, mass, *pool, np.ones(1, np.int64)))

    def with_room(self, more: int) -> "Mixtures":
        """The same mixtures, with a pool that has room for so many more components."""
        size = int(self.used[0]) + more
        if size <= len(self.mean):
            return self
        # The spare room takes no memory until it is written to.
        pool = [np.empty((4 * size, *x.shape[1:])) for x in self[2:-1]]
        for new, old in zip(pool, self[2:-1], strict=True):
            new[: self.used[0]] = old[: self.used[0]]
        return Mixtures._make((self.slots, self.mass, *pool, self.used))


class Allotment(NamedTuple):
    """What a round draws in each row of a term.

    Attributes
    ----------
    packs, expected
        The number of packs, and its expectation, since it is rounded at random.
    defence
        The least share of the defensive component.
    key
        Of the row's random numbers in this round.
    """

    packs: Ints
    expected: Floats
    defence: Floats
    key: Keys


@cache
def quantiles() -> Floats:
    lower = stdtrit(7, (np.arange(2 ** (_BITS - 1)) + 0.5) / 2**_BITS) * math.sqrt(5 / 7)
    return np.append(lower, -lower[::-1])


@inlined
def fill_shares(mixtures: Mixtures, row: int, defence: float, shares: Floats) -> None:
    """Each component's share of a row's points: as its mass to the power 3/4."""
    whole = 0.0
    for slot in range(SLOTS):
        root = math.sqrt(mixtures.mass[row, slot])
        shares[slot] = root * math.sqrt(root)
        whole += shares[slot]
    for slot in range(SLOTS):
        shares[slot] *= (1 - defence) / whole
    shares[0] += defence


@inlined
def density(t: Floats, i: int, mixtures: Mixtures, component: int, offset: Floats) -> Lanes:
    """One component's density at a pack. It leaves t - μ in `offset`."""
    product = lanes(1.0)
    for k in range(mixtures.mean.shape[1]):
        put(offset, (k, 0), get(t, (i, k, 0)) - mixtures.mean[component, k])
        z = lanes(0.0)
        for j in range(k if component == 0 else 0, k + 1):
            z += mixtures.inverse[component, k, j] * get(offset, (j, 0))
        product = product * (1.0 + 0.2 * z * z)
    product = product * product
    return mixtures.height[component] / (product * product)


@kernel
def draw(
    mixtures: Mixtures, allotment: Allotment, row: Ints, place: Ints, flat: int, table: Floats
) -> tuple[Floats, Floats]:
    """Packs of points, and the volume that each point stands for.

    Pack i is number `place[i]` of its `row`. The points have the shape (packs, coordinates + flat,
    lanes), and end with so many numbers from 0 to 1. `table` holds the `quantiles`.
    """
    d = mixtures.mean.shape[1]
    t, volume = np.empty((len(row), d + flat, LANES)), np.empty((len(row), LANES))
    z, shares, shifts = np.empty((d, LANES)), np.empty(SLOTS), np.empty(d + flat, np.uint64)
    start = 0.0
    drawing = -1
    for i in range(len(row)):
        a = row[i]
        if i == 0 or a != row[i - 1]:
            fill_shares(mixtures, a, allotment.defence[a], shares)
            start, drawing = fraction(child(allotment.key[a], Use.COMPONENT.value)), -1
        # The components take the row's packs in turn, by systematic sampling.
        slot, mark = 0, (place[i] + start) / allotment.packs[a] - shares[0]
        while mark > 0 and slot + 1 < SLOTS and mixtures.slots[a, slot + 1] >= 0:
            slot += 1
            mark -= shares[slot]
        if slot != drawing:
            drawing, key = slot, child(allotment.key[a], Use.DRAW.value + slot)
            for k in range(d + flat):
                shifts[k] = child(key, k)
        for k in range(d + flat):
            u = shifts[k] + np.uint64(place[i] * LANES) * _STEPS[k]
            for lane in range(LANES):
                if k < d:
                    z[k, lane] = table[u >> np.uint64(64 - _BITS)]
                else:
                    t[i, k, lane] = fraction(u)
                u += _STEPS[k]
        component = mixtures.slots[a, slot]
        for k in range(d):
            value = lanes(mixtures.mean[component, k])
            for j in range(k if component == 0 else 0, k + 1):
                value += mixtures.factor[component, k, j] * get(z, (j, 0))
            put(t, (i, k, 0), value)
        mixed = lanes(0.0)
        for slot in range(SLOTS):
            if shares[slot] > 0:
                mixed += shares[slot] * density(t, i, mixtures, mixtures.slots[a, slot], z)
        put(volume, (i, 0), (1 / (LANES * allotment.expected[a])) / mixed)
    return t, volume
