"""Serve short entry ranges from a file that can only be decoded in long blocks."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np


def concatenate(pieces: Sequence[Any]) -> Any:
    """Join NumPy or awkward arrays."""
    if len(pieces) == 1:
        return pieces[0]
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return np.concatenate(pieces)
    # Unpacked, a slice of lists would bring along all that it was cut from.
    return ak.concatenate([ak.to_packed(piece) for piece in pieces])


def simplest(array: Any) -> Any:
    """As a NumPy array if it has one number an entry."""
    if isinstance(array, np.ndarray) or not isinstance(array.type.content, ak.types.NumpyType):
        return array
    return ak.to_numpy(array)


class BlockCache:
    """Keeps the last blocks read, so that ascending ranges decode each block once.

    Without it, a hundred entries at a time from a basket of a million would take quadratic time.

    Parameters
    ----------
    edges
        The first entry of each block, and the number of entries.
    decode
        Reads from one edge to another.
    """

    def __init__(self, edges: Sequence[int], decode: Callable[[int, int], Any]) -> None:
        self._edges, self._decode = edges, decode
        self._start = self._stop = 0
        self._held: Any = None

    def read(self, start: int, stop: int) -> Any:
        if self._held is None or not self._start <= start <= stop <= self._stop:
            end = self._edges[bisect_left(self._edges, stop)]
            if self._start <= start < self._stop:
                rest = self._held[start - self._start :]
                self._held = concatenate([rest, self._decode(self._stop, end)])
                self._start = start
            else:
                first = self._edges[bisect_right(self._edges, start) - 1]
                self._held, self._start = self._decode(first, end), first
            self._stop = end
        return self._held[start - self._start : stop - self._start]
