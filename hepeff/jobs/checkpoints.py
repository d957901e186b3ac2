"""The finished ranges of a run, kept on disk beside the output until it is written."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hepeff._atomic import writing
from hepeff.ntuple.provenance import essence


class Checkpoints:
    """One `.npz` file for each range, in a folder named by a hash of the provenance.

    A run with another config, input or library version thus never sees these files, and an
    interrupted run loses nothing if it is first restarted with a mistyped option.
    """

    def __init__(self, output: Path, record: Mapping[str, Any]) -> None:
        self._output = output
        target = output.resolve()
        self._root = target.with_name(f".{target.name[-200:]}.parts")
        decisive = json.dumps([essence(record), record["versions"]], sort_keys=True)
        self.folder = self._root / hashlib.sha256(decisive.encode()).hexdigest()[:24]

    def _path(self, part: range) -> Path:
        return self.folder / f"{part.start}-{part.stop}.npz"

    def finished(self, whole: range) -> list[range]:
        """Intact ranges within `whole` that do not overlap, in order."""
        names = (re.fullmatch(r"(\d+)-(\d+)\.npz", path.name) for path in self.folder.glob("*"))
        found, position = [], whole.start
        for start, stop in sorted((int(name[1]), int(name[2])) for name in names if name):
            if position <= start < stop <= whole.stop and self._is_intact(range(start, stop)):
                found.append(range(start, stop))
                position = stop
        return found

    def _is_intact(self, part: range) -> bool:
        """A kill or a power cut in mid-write leaves a file whose checksums fail."""
        try:
            with zipfile.ZipFile(self._path(part)) as archive:
                return archive.testzip() is None
        except (zipfile.BadZipFile, EOFError, OSError):
            return False

    def open(self) -> None:
        """Make the folder, and drop the half-written output of a run that was killed."""
        with writing(self._output):
            self.folder.mkdir(parents=True, exist_ok=True)
            for leftover in self.folder.glob(".*"):
                leftover.unlink()

    def save(self, part: range, columns: Mapping[str, Any]) -> None:
        unfinished = self.folder / f".{part.start}-{part.stop}-{os.getpid()}.npz"
        with writing(self._output):
            try:
                np.savez(unfinished, **{f"_{name}": column for name, column in columns.items()})
                unfinished.replace(self._path(part))
            finally:
                unfinished.unlink(missing_ok=True)

    def load(self, part: range) -> dict[str, Any]:
        with np.load(self._path(part), allow_pickle=False) as stored:
            return {name[1:]: stored[name] for name in stored.files}

    def remove(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            self.folder.rmdir()
            self._root.rmdir()
