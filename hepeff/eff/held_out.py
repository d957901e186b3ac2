"""Knowing an event of the training samples again, by its fingerprint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff.eff.folds import fingerprints
from hepeff.eff.stored import Hashes


class HeldOut:
    """Finds the member that has not seen an event, given the fingerprints of each one's fold."""

    def __init__(self, folds: Sequence[Hashes]) -> None:
        prints = np.concatenate(folds)
        order = np.argsort(prints, kind="stable")
        self._known = prints[order]
        self._owners = np.repeat(np.arange(len(folds), dtype=np.int8), list(map(len, folds)))[order]
        # About one fingerprint for each value of the top bits.
        self._shift = 32 - len(prints).bit_length()
        counts = np.bincount(
            self._known.astype(np.int64) >> self._shift, minlength=2 ** (32 - self._shift)
        )
        self._starts = np.r_[0, np.cumsum(counts)].astype(np.int32)

    def __call__(self, inputs: Floats) -> Ints:
        """−1 for an event that is not one of the training samples."""
        found = np.full(inputs.shape[1], -1)
        _look_up(fingerprints(inputs), self._known, self._owners, self._starts, self._shift, found)
        return found


@kernel
def _look_up(
    prints: Hashes, known: Hashes, owners: Any, starts: Any, shift: int, found: Ints
) -> None:
    """Set `found` to the last owner of each fingerprint; `starts` indexes `known` by top bits."""
    for event in range(len(prints)):
        bucket = np.int64(prints[event]) >> shift
        for k in range(starts[bucket], starts[bucket + 1]):
            if known[k] == prints[event]:
                found[event] = owners[k]
