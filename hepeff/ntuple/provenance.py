"""What made an output: the command, its config, its inputs and the versions."""

import dataclasses
import functools
import hashlib
import json
import os
import platform
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from hepeff import __version__
from hepeff.errors import InputError
from hepeff.ntuple.root_file import PROVENANCE_KEY, stored_records
from hepeff.ntuple.source import Source
from hepeff.ntuple.specs import Spec

FORMAT = 1

_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "awkward",
    "uproot",
    "nlopt",
    "xgboost",
    "xgboost-cpu",
    "vector",
)


@dataclass(frozen=True)
class Provenance:
    """Everything that decides the numbers in an output.

    Attributes
    ----------
    command
        Such as "eff apply".
    config
        Every option that changes the result, and none that does not, such as the cores used.
    sources
        By role, such as "original". None stands for one that was not given.
    files
        The other files or folders that were read, such as a model. They count by their content.
    """

    command: str
    config: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, Source | None] = field(default_factory=dict)
    files: Sequence[Spec] = ()

    @property
    def paths(self) -> list[str]:
        """Every file that was read."""
        read = [path for source in self.sources.values() if source for path in source.paths]
        return read + [os.fspath(path) for path in self.files]

    def record(self) -> dict[str, Any]:
        """As plain lists and dicts, ready for JSON."""
        record = {
            "format": FORMAT,
            "command": self.command,
            "config": dict(self.config),
            "sources": {role: source.record() for role, source in self.sources.items() if source},
            "files": [{"path": os.fspath(p), "identity": _digest(Path(p))} for p in self.files],
            "versions": _versions(),
        }
        return json.loads(json.dumps(record, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    if isinstance(value, slice):
        return [value.start, value.stop]
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(value) if isinstance(value, set | frozenset) else os.fspath(value)


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for member in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if member.is_file():
            with member.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@functools.cache
def _versions() -> dict[str, str]:
    found = {"hepeff": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def essence(record: Mapping[str, Any]) -> dict[str, Any]:
    """What must agree before results are joined, by dotted key.

    Files count by content and not by path, since batch jobs copy them to their own disk.
    """
    contents = {file["path"]: file["identity"] for file in record["files"]}

    def flatten(value: Any, key: str) -> dict[str, Any]:
        if isinstance(value, dict) and "identity" in value:
            return {key: value["identity"]}
        if isinstance(value, dict | list) and value:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return {k: v for name, item in items for k, v in flatten(item, f"{key}.{name}").items()}
        return {key: contents.get(value, value) if isinstance(value, str) else value}

    flat = {"version of hepeff": record["versions"]["hepeff"], "prefix": record.get("prefix", "")}
    for key in ("command", "config", "sources", "files"):
        flat |= flatten(record[key], key)
    return flat


def read_provenance(path: Spec) -> dict[str, Any]:
    """The record in a ROOT file that hepeff wrote; of the last part, if `hadd` joined several."""
    if not (records := stored_records(os.fspath(path))):
        msg = f"{path} was not written by hepeff: it has no {PROVENANCE_KEY}"
        raise InputError(msg)
    record = records[-1]
    if record["format"] > FORMAT:
        msg = f"{path} was written by hepeff {record['versions']['hepeff']}; upgrade to read it"
        raise InputError(msg)
    return record
