"""Events that are in memory already, seen as a tree."""

import secrets
from typing import Any

import awkward as ak

from hepeff.errors import InputError
from hepeff.ntuple.blocks import simplest


class MemoryFile:
    """Reads an awkward array of records by entry range, like RootFile.

    A collection's members get NanoAOD's flat names: coffea's `events.Jet.pt` is `Jet_pt`.
    """

    tree = None
    is_output = False
    path = "the array in memory"

    def __init__(self, events: ak.Array) -> None:
        if events.ndim != 1 or not events.fields:
            msg = f"an array of events must hold one record for each, not {events.type!s:.200}"
            raise InputError(msg)
        self._events, self.entries = events, len(events)
        # Nothing tells whether two arrays are the same, so no run resumes from one.
        self.identity = secrets.token_hex(16)
        self._places: dict[str, tuple[str, ...]] = {}
        for field in events.fields:
            members = events[field].fields
            self._places |= {f"{field}_{each}": (field, each) for each in members} or {
                field: (field,)
            }
        self.names = list(self._places)

    def __str__(self) -> str:
        return self.path

    def close(self) -> None:
        """There is nothing to release."""

    def has(self, name: str) -> bool:
        return name in self._places

    def read(self, name: str, start: int, stop: int) -> Any:
        """A NumPy array for one number an entry, otherwise an awkward array."""
        return simplest(ak.Array(self._events[self._places[name]][start:stop].layout))
