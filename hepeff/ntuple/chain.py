"""Files read one after the other, as ROOT's TChain does."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import awkward as ak

from hepeff.errors import InputError
from hepeff.ntuple.lhe_file import LheFile, is_lhe
from hepeff.ntuple.memory import MemoryFile
from hepeff.ntuple.root_file import RootFile
from hepeff.ntuple.specs import Specs, expand

File = RootFile | LheFile | MemoryFile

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

    def __init__(self, specs: Specs | ak.Array) -> None:
        self.files: list[File]
        self.lists: list[str] = []
        if isinstance(specs, ak.Array):
            self.files = [MemoryFile(specs)]
        else:
            found, self.lists = expand(specs)
            self.files = [_open(path, tree) for path, tree in found]
        if len({type(file) for file in self.files}) > 1:
            msg = "LHE and ROOT files cannot be mixed in one source"
            raise InputError(msg)
        _check_distinct(self.files)
        self.model = max(self.files, key=lambda file: (file.entries > 0, file.tree is not None))
        self.edges = [0, *accumulate(file.entries for file in self.files)]
        self._recent: list[File] = []
        self._is_somewhere: dict[str, bool] = {}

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

    def file_of(self, entries: range) -> File:
        """The one file that holds these entries, ready to be read; the model if there are none."""
        return self._used(self.locate(entries.start)[0]) if entries else self.model

    def read(self, name: str, entries: range) -> Any:
        """A branch in entries that all lie in one file."""
        first = self.locate(entries.start)[1] if entries else 0
        return self.file_of(entries).read(name, first, first + len(entries))

    def has_anywhere(self, name: str) -> bool:
        """Whether any file has a branch. Unlike `model.has`, this may open them all."""
        if name not in self._is_somewhere:
            self._is_somewhere[name] = any(self._used(file).has(name) for file in self.files)
        return self._is_somewhere[name]

    def _used(self, file: File) -> File:
        if file is not self.model and file not in self._recent:
            self._recent.append(file)
            if len(self._recent) > _OPEN_FILES:
                self._recent.pop(0).close()
        return file


def _open(path: str, tree: str | None) -> File:
    return LheFile(path) if is_lhe(path) else RootFile(path, tree)


def _check_distinct(files: list[File]) -> None:
    """Files count by content, so a link or a copy is the same file. Another tree in it is not."""
    seen: dict[str, File] = {}
    for file in files:
        first = seen.setdefault(file.identity.partition(";")[0], file)  # of any cycle
        if first is not file and file.entries:
            twice = "is given twice" if str(first) == str(file) else f"has the events of {first}"
            msg = f"{file} {twice}, and each event would count double; give it once"
            raise InputError(msg)
