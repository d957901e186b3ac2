"""Files read one after the other, as ROOT's TChain does."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

from hepeff.errors import InputError
from hepeff.ntuple.blocks import concatenate
from hepeff.ntuple.lhe_file import LheFile
from hepeff.ntuple.root_file import RootFile
from hepeff.ntuple.specs import Specs, expand, is_lhe

File = RootFile | LheFile


class Chain:
    """At most two files are open at a time: the model, and the one being read.

    Attributes
    ----------
    model
        The first file with entries. Its branches count as those of the chain.
    """

    def __init__(self, specs: Specs) -> None:
        found, self.lists = expand(specs)
        if len({is_lhe(path) for path, _ in found}) > 1:
            msg = "LHE and ROOT files cannot be mixed in one source"
            raise InputError(msg)
        self.files: list[File] = []
        has_entries = False
        for path, tree in found:
            file = LheFile(path) if is_lhe(path) else RootFile(path, tree)
            self.files.append(file)
            if has_entries or not file.entries:
                file.close()
            has_entries = has_entries or file.entries > 0
        self.model = max(self.files, key=lambda file: (file.entries > 0, file.tree is not None))
        self._edges = [0, *accumulate(file.entries for file in self.files)]
        self._current = self.model

    def __len__(self) -> int:
        return self._edges[-1]

    def __str__(self) -> str:
        more = len(self.files) - 1
        return (
            f"{self.files[0]} and {more} more file{'s' * (more > 1)}" if more else str(self.model)
        )

    def close(self) -> None:
        self.model.close()
        self._current.close()

    def locate(self, entry: int) -> tuple[File, int]:
        """The file that holds an entry, and the entry's number there."""
        index = min(bisect_right(self._edges, entry), len(self.files)) - 1
        return self.files[index], entry - self._edges[index]

    def read(self, name: str, start: int, stop: int) -> Any:
        pieces = []
        while start < stop:
            file, first = self.locate(start)
            if file is not self._current and self._current is not self.model:
                self._current.close()
            self._current = file
            count = min(stop - start, file.entries - first)
            pieces.append(file.read(name, first, first + count))
            start += count
        return concatenate(pieces) if pieces else self.model.read(name, 0, 0)
