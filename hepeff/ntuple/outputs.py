"""The guard on output paths."""

import os
from collections.abc import Iterable
from pathlib import Path

from hepeff.errors import OutputError
from hepeff.ntuple.provenance import Provenance
from hepeff.ntuple.specs import Spec, is_remote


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
