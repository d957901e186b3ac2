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
def atomic(path: str | os.PathLike[str], *, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    `scratch` is a folder on the same disk to hold it; by default that of `path`.
    """
    target = Path(path).resolve()
    # The leading dot hides it from the globs of other jobs.
    temporary = (scratch or target.parent) / f".{secrets.token_hex(6)}-{target.name[-200:]}"
    try:
        with writing(Path(path)):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            # Network file systems report a full disk only now.
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8, atomically."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
