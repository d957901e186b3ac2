"""Random numbers that are a function of a key, so that no event depends on those before it.

Keys are derived from an event's seed by the SplitMix64 hash (Steele, Lea and Flood, 2014).
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel

Keys = NDArray[np.uint64]


class Use(IntEnum):
    """What a number is for. Each use derives its own key; a mixture's components follow `DRAW`."""

    PACKS = 0
    THINNING = 1
    PICKS = 2
    VARIANT = 3
    FIT = 4
    COMPONENT = 5
    DRAW = 6


@inlined
def child(key: np.uint64, number: int) -> np.uint64:
    """The key with this number below `key`."""
    z = key + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def fraction(key: np.uint64) -> float:
    """The key as a number from 0 to 1."""
    return float(np.int64(key >> np.uint64(11))) * 2.0**-53


@kernel
def _children(keys: Keys, numbers: Ints) -> Keys:
    out = np.empty_like(keys)
    for n in range(len(keys)):
        out[n] = child(keys[n], numbers[n])
    return out


def children(keys: Keys, numbers: Ints | int) -> Keys:
    return _children(keys, np.zeros(len(keys), np.int64) + numbers)


def uniform(keys: Keys, use: Use) -> Floats:
    """One number from 0 to 1 for each key."""
    return (children(keys, use) >> np.uint64(11)) * 2.0**-53
