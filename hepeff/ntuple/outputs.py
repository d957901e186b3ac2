"""The guard on output paths, and folders of results that are written as one."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hepeff._atomic import flush, writing
from hepeff.errors import OutputError
from hepeff.ntuple.provenance import Provenance
from hepeff.ntuple.specs import Spec, is_remote

_LISTING, _BEING_WRITTEN = ".hepeff-files", ".hepeff-writing"


def check_outputs(
    paths: Spec | Iterable[Spec], inputs: Provenance | Iterable[Spec] = (), *, force: bool = False
) -> None:
    """Refuse, before any work is done, to replace an input, or any file without `force`."""
    read = inputs.paths if isinstance(inputs, Provenance) else [os.fspath(p) for p in inputs]
    local = [path.removeprefix("file://") for path in read]
    local = [path for path in local if not is_remote(path) and Path(path).exists()]
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.parts and path.parts[0].endswith(":") and len(path.parts[0]) > 2:
            msg = f"{path} is remote; write to a local file, and copy that"
        elif ".root:" in path.name:
            msg = f"{path}: an output is a whole file, and its trees have fixed names; drop the ':'"
        elif not path.exists():
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if folder.is_dir() and os.access(folder, os.W_OK | os.X_OK):
                continue
            problem = "read-only" if folder.is_dir() else "a file, not a folder"
            msg = f"cannot write {path}: {folder} is {problem}"
        elif any(path.samefile(other) for other in local):
            msg = f"{path} is an input, and inputs are never overwritten; choose another output"
        elif not path.is_file():
            msg = f"{path} is {'a folder' if path.is_dir() else 'not a plain file'}; name a file"
        elif not force:
            msg = f"{path} exists; pass --force to replace it"
        else:
            continue
        raise OutputError(msg)


class OutputFolder:
    """A folder whose results are replaced all at once, or not at all. Other files stay.

    Making one refuses what `check_outputs` refuses, before any work is done.

    Parameters
    ----------
    names
        Every file that the command can write. One that this run does not write is removed, so
        that nothing of an earlier run stays beside the new results.
    patterns
        Globs for files whose names are not known yet, such as plots. The folder keeps a list of
        those that were written, by which the next run removes them and no others.
    """

    def __init__(
        self,
        path: Spec,
        names: Iterable[str],
        inputs: Provenance | Iterable[Spec] = (),
        *,
        patterns: Iterable[str] = (),
        force: bool = False,
    ) -> None:
        self._path, self._names = Path(path), list(names)
        self._earlier = self._state()
        matches = [match for pattern in patterns for match in sorted(self._path.glob(pattern))]
        check_outputs([*self._earlier, *matches], inputs, force=force)

    def _state(self) -> dict[Path, int | None]:
        """The files that belong to the results, each with the time of its last change."""
        listing = self._path / _LISTING
        listed = listing.read_text(encoding="utf-8").splitlines() if listing.is_file() else []
        # The list may have been edited, and must not lead out of the folder.
        inside = [name for name in listed if re.fullmatch(r"(\w+/)+\w[^/\\]*", name)]
        paths = [self._path / name for name in (*self._names, *inside, _LISTING)]
        return {path: path.stat().st_mtime_ns if path.exists() else None for path in paths}

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty folder, whose files become the results if the block succeeds."""
        draft = self._path.absolute() / f".draft-{secrets.token_hex(6)}"
        is_new = not self._path.exists()
        try:
            with writing(self._path):
                (draft / "new").mkdir(parents=True)
                yield draft / "new"
                self._publish(draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if is_new:
                with suppress(OSError):
                    self._path.rmdir()  # only if the run has failed, and left it empty

    def _publish(self, draft: Path) -> None:
        new = draft / "new"
        names = sorted(p.relative_to(new).as_posix() for p in new.rglob("*") if p.is_file())
        if unnamed := [name for name in names if name not in self._names]:
            (new / _LISTING).write_text("\n".join(unnamed) + "\n", encoding="utf-8")
            names.append(_LISTING)
        for name in names:
            flush(new / name)
        # Renaming onto a folder that is not empty fails, so one run at a time gets past this.
        turn = self._path / _BEING_WRITTEN
        if turn.exists():
            msg = f"another run is writing {self._path}; if it has been killed, remove {turn}"
            raise OutputError(msg)
        draft.rename(turn)
        moved: list[tuple[Path, Path]] = []
        try:
            if self._state() != self._earlier:
                msg = f"another run has written {self._path} meanwhile; give each its own output"
                raise OutputError(msg)
            # All old files leave before a new one arrives, so that no moment shows a mixture.
            old = filter(Path.exists, {*self._earlier, *(self._path / name for name in names)})
            moves = [(path, turn / f"old-{i}") for i, path in enumerate(old)]
            for here, there in moves + [(turn / "new" / n, self._path / n) for n in names]:
                there.parent.mkdir(parents=True, exist_ok=True)
                moved.append((here, Path(shutil.move(here, there))))
        except BaseException:
            for here, there in reversed(moved):
                shutil.move(there, here)
            turn.rename(draft)
            raise
        turn.rename(draft)
