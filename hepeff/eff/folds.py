"""Which events each member of a model is not allowed to see, and how it knows them again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Floats, Ints
from hepeff.eff.stored import Hashes

MULTIPLIER = 0x9E3779B97F4A7C15


def hash_rows(words: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each column of unsigned integers: h = (h ^ word) * MULTIPLIER, then h ^= h >> 32."""
    state = np.ones(words.shape[1], np.uint64)
    for word in words:
        state ^= word
        state *= np.uint64(MULTIPLIER)
        state ^= state >> np.uint64(32)
    return state


def hash_events(inputs: Floats) -> NDArray[np.uint64]:
    """Hash the bits of each event's inputs in single precision, which files and code agree on."""
    hashes = np.empty(inputs.shape[1], np.uint64)
    for start in range(0, len(hashes), 65_536):
        rows = slice(start, start + 65_536)
        hashes[rows] = hash_rows(inputs[:, rows].astype(np.float32).view(np.uint32))
    return hashes


def fingerprints(inputs: Floats) -> Hashes:
    """The low 32 bits of `hash_events`."""
    return hash_events(inputs).astype(np.uint32)


def identifies_events(inputs: Floats) -> bool:
    """Whether two rows with the same values are the same event, and no coincidence.

    They are if some column is continuous. Counts and rounded values repeat by chance; they betray
    themselves by the even steps between their distinct values.
    """
    for column in inputs[:, :: 1 + inputs.shape[1] // 50_000].astype(np.float32):
        steps = np.diff(np.unique(column))
        if len(steps) > len(column) / 16 and np.median(steps) > 3 * steps.min():
            return True
    return False


def assign_folds(ids: NDArray[np.uint64], folds: int, seed: int) -> Ints:
    """Deal the rows to folds of equal size; rows that share a non-zero id stay together."""
    rng = np.random.default_rng([seed, len(ids)])
    if not ids.any():
        return rng.permutation(len(ids)) % folds
    own = np.where(ids, ids, np.arange(len(ids), dtype=np.uint64))
    event = np.unique(own, return_inverse=True)[1]
    return (rng.permutation(event.max() + 1) % folds)[event]
