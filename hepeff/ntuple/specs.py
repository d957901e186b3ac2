"""From what the user types for a source to a list of files and tree names."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hepeff.errors import InputError, suggest

Spec = str | os.PathLike[str]
Specs = Spec | Iterable[Spec] | Mapping[str, str]

_WITH_TREE = re.compile(r"(.*\.(?:root(?:\.\d+)?(?:\?[^:]*)?|txt|list)):(.*)", re.IGNORECASE)
_LIST_SUFFIXES = (".txt", ".list")


def is_remote(path: str) -> bool:
    return "://" in path


def expand(specs: Specs) -> tuple[list[tuple[str, str | None]], list[str]]:
    """Each file with its tree, if named, and the file lists that were read.

    Files keep the order in which they were given, and a glob's are sorted as TChain sorts them.
    Local paths become absolute, for workers that run in another folder.
    """
    if isinstance(specs, Mapping):
        pairs: list[tuple[str, str | None]] = [(os.fspath(k), v) for k, v in specs.items()]
    else:
        several = [specs] if isinstance(specs, str | os.PathLike) else specs
        pairs = [_split(os.fspath(spec).strip()) for spec in several]
    files, lists = [], []
    for pattern, tree in pairs:
        for path in _matches(pattern):
            if path.lower().endswith(_LIST_SUFFIXES) and not is_remote(path):
                lists.append(path)
                files += list(_listed(Path(path), tree))
            else:
                files.append((path, tree))
    if not files:
        msg = f"{', '.join(lists)} lists no files" if lists else "no input files were given"
        raise InputError(msg)
    return files, lists


def _split(spec: str) -> tuple[str, str | None]:
    if match := _WITH_TREE.fullmatch(spec):
        return match[1], match[2] or None
    path, colon, tree = spec.rpartition(":")
    if colon and not is_remote(spec) and not Path(spec).exists() and len(path) > 1:
        return path, tree or None
    return spec, None


def _matches(pattern: str) -> list[str]:
    if is_remote(pattern):
        return _remote_matches(pattern) if "*" in pattern else [pattern]
    path = Path(os.path.expandvars(pattern)).expanduser()
    if path.is_dir():
        msg = f"{pattern!r} is a folder; name its files, as in '{path / '*.root'}'"
        raise InputError(msg)
    if path.exists():
        return [str(path.absolute())]
    found = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
    if not found and glob.has_magic(pattern):
        msg = f"no file matches {pattern!r}"
        raise InputError(msg)
    if not found:
        neighbours = [other.name for other in path.parent.glob("*")]
        msg = f"{pattern}: no such file{suggest(path.name, neighbours)}"
        raise InputError(msg)
    return [str(Path(match).absolute()) for match in found]


def _remote_matches(pattern: str) -> list[str]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(pattern)
        found = sorted(system.unstrip_protocol(match) for match in system.glob(path))
    except (ImportError, OSError, ValueError) as error:
        msg = f"cannot list {pattern}: {error}"
        raise InputError(msg) from error
    if not found:
        msg = f"no file matches {pattern!r}"
        raise InputError(msg)
    return found


def _listed(listing: Path, default_tree: str | None) -> Iterator[tuple[str, str | None]]:
    """One source a line. A relative one may count from the list's folder or the current one."""
    lines = listing.read_text("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, start=1):
        spec = re.sub(r"(^|\s)#.*", "", line).strip().rstrip(",").strip("\"'")
        if not spec:
            continue
        try:
            if "\0" in spec:
                msg = "it is not text in UTF-8"
                raise InputError(msg)
            pattern, tree = _split(spec)
            yield from ((path, tree or default_tree) for path in _near(listing.parent, pattern))
        except InputError as error:
            msg = f"{listing}, line {number}: {error}"
            raise InputError(msg) from None


def _near(folder: Path, pattern: str) -> list[str]:
    if is_remote(pattern) or pattern.startswith(("/", "~", "$")) or folder.samefile("."):
        return _matches(pattern)
    beside, here = (next(base.glob(pattern), None) for base in (folder, Path()))
    if beside and here and not beside.samefile(here):
        msg = f"{pattern!r} exists both in {folder} and in the current folder; give its full path"
        raise InputError(msg)
    return _matches(str(folder / pattern) if beside else pattern)
