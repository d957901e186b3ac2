"""Random seeds that follow an event's content, so that its place in a file or job is irrelevant."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike


def event_seed(seed: int, *arrays: ArrayLike) -> int:
    """Hash the user's seed and the numbers of one event into an integer in [0, 2**63).

    The numbers are taken as little-endian doubles, so their type, memory layout and platform do
    not matter. Their order does: pass objects in a fixed one.
    """
    digest = hashlib.blake2b(f"{seed}:".encode(), digest_size=8)
    for array in arrays:
        # Adding zero turns -0.0, which equals 0.0 but has other bytes, into 0.0.
        digest.update((np.asarray(array, dtype=np.float64) + 0.0).astype("<f8").tobytes())
    return int.from_bytes(digest.digest(), "little") >> 1
