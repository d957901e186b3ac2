"""The finished ranges of a run, kept on disk beside the output until it is written."""

import errno
import hashlib
import json
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import awkward as ak
import numpy as np

from hepeff._atomic import writing
from hepeff.errors import OutputError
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

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one run. It is removed if the run succeeds, or has saved nothing."""
        with writing(self._output):
            self._root.mkdir(parents=True, exist_ok=True)
            lock = (self._root / "lock").open("w")
        with lock:
            if not _try_to_lock(lock):
                msg = (
                    f"another run is writing {self._output}; wait for it, or choose another output"
                )
                raise OutputError(msg)
            with writing(self._output):
                self.folder.mkdir(parents=True, exist_ok=True)
                for leftover in self.folder.glob(".*"):  # half-written by a run that was killed
                    leftover.unlink()
            try:
                yield
                shutil.rmtree(self._root, ignore_errors=True)
            finally:
                with suppress(OSError):
                    self.folder.rmdir()
                    (self._root / "lock").unlink()
                    self._root.rmdir()

    def save(self, part: range, columns: Mapping[str, Any]) -> None:
        unfinished = self.folder / f".{part.start}-{part.stop}-{os.getpid()}.npz"
        arrays = {f"_{name}": column for name, column in columns.items()}
        for name, column in columns.items():
            if isinstance(column, ak.Array):  # Lists, as their numbers and their lengths.
                arrays[f"_{name}"] = ak.to_numpy(ak.flatten(column))
                arrays[f"n_{name}"] = ak.to_numpy(ak.num(column))
        with writing(self._output):
            try:
                np.savez(unfinished, **arrays)
                unfinished.replace(self._path(part))
            finally:
                unfinished.unlink(missing_ok=True)

    def load(self, part: range) -> dict[str, Any]:
        with np.load(self._path(part), allow_pickle=False) as stored:
            return {
                key[1:]: ak.unflatten(stored[key], stored[f"n{key}"])
                if f"n{key}" in stored
                else stored[key]
                for key in stored.files
                if key.startswith("_")
            }


def _try_to_lock(file: IO[str]) -> bool:
    """False if another process holds the lock, which ends with that process however it dies.

    Some network file systems have no locks. There the second run fails when it comes to write.
    """
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return error.errno not in (errno.EACCES, errno.EAGAIN)
    return True
