"""Writes that happen in full or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hepeff.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write, as on a full disk, into a message."""
    try:
        yield
    except OSError as error:
        msg = f"cannot write {path}: {error.strerror or error}; no earlier output was harmed"
        raise OutputError(msg) from error


@contextmanager
def atomic(
    path: str | os.PathLike[str], *, scratch: Path | None = None, replace: bool = True
) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block succeeds.

    `scratch` is a folder on the same disk to hold it; by default that of `path`. With `replace`
    false, a file that another run has put at `path` in the meantime stays, and this one fails.
    """
    target = Path(path).resolve()
    # The leading dot hides it from the globs of other jobs.
    temporary = (scratch or target.parent) / f".{secrets.token_hex(6)}-{target.name[-200:]}"
    try:
        with writing(Path(path)):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            flush(temporary)
            if not replace:
                _claim(target)
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def flush(path: Path) -> None:
    """Make a file reach the disk. Network file systems report a full one only now."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _claim(path: Path) -> None:
    """Of several runs that create one file exclusively, exactly one succeeds."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        msg = f"another run has written {path} in the meantime; give each its own output"
        raise OutputError(msg) from None


def write_text(path: str | os.PathLike[str], text: str, *, replace: bool = True) -> None:
    """Write UTF-8, atomically."""
    with atomic(path, replace=replace) as temporary:
        temporary.write_text(text, encoding="utf-8")
