"""From what the user types for a source to a list of files and tree names."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hepeff.errors import InputError, suggest

Spec = str | os.PathLike[str]
Specs = Spec | Iterable[Spec] | Mapping[str, str]

# URLs and folders have colons too. One starts the tree's name after a known ending (grid jobs
# leave `a.root.1`, and a URL may have a query), or in a local path if no dot follows it.
_WITH_TREE = re.compile(
    r"(.*\.(?:root(?:\.\d+)?(?:\?[^:]*)?|txt|list)|(?!.*://).+(?=:[^.]*$)):(.*)", re.IGNORECASE
)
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
        for path in _matches(pattern, [Path()]):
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
    match = _WITH_TREE.fullmatch(spec)
    return (match[1], match[2] or None) if match else (spec, None)


def _matches(pattern: str, folders: list[Path]) -> list[str]:
    """The files of a name or glob, which must mean the same from each folder that has it."""
    if is_remote(pattern):
        return _remote_matches(pattern) if "*" in pattern else [pattern]
    path = Path(os.path.expandvars(pattern)).expanduser()
    found = [matches for folder in folders if (matches := _local_matches(path, folder))]
    if not found:
        if glob.has_magic(pattern):
            msg = f"no file matches {pattern!r}"
        else:
            neighbours = [
                other.name for each in folders for other in (each / path).parent.glob("*")
            ]
            msg = f"{pattern}: no such file{suggest(path.name, neighbours)}"
        raise InputError(msg)
    if len({tuple(match.resolve() for match in matches) for matches in found}) > 1:
        msg = (
            f"{pattern!r} exists both in {folders[0]} and in the current folder; give its full path"
        )
        raise InputError(msg)
    if folder := next((match for match in found[0] if match.is_dir()), None):
        msg = f"{str(folder)!r} is a folder; name its files, as in '{folder / '*.root'}'"
        raise InputError(msg)
    return [str(match.absolute()) for match in found[0]]


def _local_matches(path: Path, folder: Path) -> list[Path]:
    if (folder / path).exists():
        return [folder / path]
    # Path.glob takes no absolute pattern.
    matches = glob.glob(str(path), root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder / match for match in sorted(matches)]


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
    try:
        lines = listing.read_text("utf-8-sig").splitlines()
    except (UnicodeDecodeError, OSError) as error:
        msg = f"cannot read {listing} as a list of files in UTF-8: {error}"
        raise InputError(msg) from None
    for number, line in enumerate(lines, start=1):
        spec = re.sub(r"(^|\s)#.*", "", line).strip().rstrip(",").strip("\"'")
        if not spec:
            continue
        pattern, tree = _split(spec)
        try:
            if tree and default_tree and tree != default_tree:
                msg = f"it names the tree {tree!r}, but the list was given with {default_tree!r}"
                raise InputError(msg)
            paths = _matches(pattern, [listing.parent, Path()])
        except ValueError as error:
            msg = f"{listing}, line {number}: {error}"
            raise InputError(msg) from None
        yield from ((path, tree or default_tree) for path in paths)
