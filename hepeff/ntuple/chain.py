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

_OPEN_FILES = 2


class Chain:
    """Only the model and the last few files that were read stay open.

    Attributes
    ----------
    edges
        The first entry of each file, and the number of entries.
    model
        The first file with entries. Its branches count as those of the chain.
    """

    def __init__(self, specs: Specs) -> None:
        found, self.lists = expand(specs)
        if len({is_lhe(path) for path, _ in found}) > 1:
            msg = "LHE and ROOT files cannot be mixed in one source"
            raise InputError(msg)
        self.files: list[File] = [
            LheFile(path) if is_lhe(path) else RootFile(path, tree) for path, tree in found
        ]
        self.model = max(self.files, key=lambda file: (file.entries > 0, file.tree is not None))
        self.edges = [0, *accumulate(file.entries for file in self.files)]
        self._recent: list[File] = []

    def __len__(self) -> int:
        return self.edges[-1]

    def __str__(self) -> str:
        more = len(self.files) - 1
        return (
            f"{self.files[0]} and {more} more file{'s' * (more > 1)}" if more else str(self.model)
        )

    def close(self) -> None:
        for file in (self.model, *self._recent):
            file.close()

    def locate(self, entry: int) -> tuple[File, int]:
        """The file that holds an entry, and the entry's number there."""
        index = min(bisect_right(self.edges, entry), len(self.files)) - 1
        return self.files[index], entry - self.edges[index]

    def read(self, name: str, start: int, stop: int) -> Any:
        pieces = []
        while start < stop:
            file, first = self.locate(start)
            if file is not self.model and file not in self._recent:
                self._recent.append(file)
                if len(self._recent) > _OPEN_FILES:
                    self._recent.pop(0).close()
            count = min(stop - start, file.entries - first)
            pieces.append(file.read(name, first, first + count))
            start += count
        return concatenate(pieces) if pieces else self.model.read(name, 0, 0)
