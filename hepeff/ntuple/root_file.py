"""One TTree or RNTuple in one ROOT file."""

import functools
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uproot

from hepeff.errors import HepeffError, InputError, suggest
from hepeff.ntuple.blocks import BlockCache, simplest
from hepeff.ntuple.specs import is_remote

PROVENANCE_KEY = "hepeff_provenance"
_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# What NanoAOD keeps beside its tree Events.
_BOOKKEEPING = {"Runs", "LuminosityBlocks", "MetaData", "ParameterSets"}
_BYTES_FOR_IDENTITY = 1 << 20


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Name the file in whatever a damaged or unreachable one makes the libraries raise."""
    try:
        yield
    except (HepeffError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:300] or type(error).__name__
        msg = f"cannot read {what}: {reason}"
        raise InputError(msg) from error


def open_root(path: str) -> Any:
    """The top directory of a ROOT file that is whole. The caller closes it."""
    with reading(path):
        if path.startswith(("http://", "https://")):
            options = {"handler": uproot.HTTPSource}
        elif is_remote(path):
            options = {}
        else:
            _check_local(Path(path))
            # No threads, so that workers can fork, and no memory map, which grows with the file.
            options = {"handler": uproot.MultithreadedFileSource, "use_threads": False}
        return uproot.open({path: None}, array_cache=None, **options)


def stored_records(path: str) -> list[dict[str, Any]]:
    """The provenance records in a file: none, one, or one for each part that `hadd` has joined."""
    with open_root(path) as top, reading(path):
        keys = top.keys(recursive=False, filter_name=PROVENANCE_KEY)
        return [json.loads(str(top[key])) for key in sorted(keys, key=lambda k: top.key(k).fCycle)]


def _check_local(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(20)
    size = path.stat().st_size
    if not header.startswith(b"root"):
        found = "is empty (0 bytes)" if size == 0 else "is not a ROOT file"
        msg = f"{path} {found}; hepeff reads ROOT files, LHE (.lhe, .events) and file lists (.txt)"
        raise InputError(msg)
    has_long_offsets = int.from_bytes(header[4:8]) >= 1_000_000
    declared = int.from_bytes(header[12:20] if has_long_offsets else header[12:16])
    if size < max(declared, 100):
        msg = f"{path} is truncated: it ends after {size:,} bytes; copy or make it again"
        raise InputError(msg)


def _find_tree(top: Any, path: str, wanted: str | None) -> str | None:
    """The tree's name, or None for a file without content, as a job without events leaves."""
    classes = top.classnames(cycle=False)
    classes.pop(PROVENANCE_KEY, None)
    trees = [name for name, kind in classes.items() if kind in _TREE_CLASSES]
    others = [f"{name} ({kind})" for name, kind in classes.items() if "TDirectory" not in kind]
    if not others:
        if top.fSeekKeys == 0:
            msg = f"{path} lacks its list of contents: it is damaged, or its job never closed it"
            raise InputError(msg)
        return None
    if not trees:
        msg = f"{path} holds no TTree or RNTuple, only {', '.join(others[:10])}"
        raise InputError(msg)
    if wanted is None:
        if len(trees) == 1:
            return trees[0]
        if set(trees) - _BOOKKEEPING == {"Events"}:
            return "Events"
        msg = f"{path} holds several trees: {', '.join(trees)}; name one, as in FILE.root:TREE"
        raise InputError(msg)
    name = wanted.strip("/").partition(";")[0]
    if name not in trees:
        in_folders = [tree for tree in trees if tree.endswith(f"/{name}")]
        hint = suggest(in_folders[0] if in_folders else name, trees)
        msg = f"{path} has no tree {name!r}{hint or '; it holds ' + ', '.join(trees)}"
        raise InputError(msg)
    return wanted.strip("/")


def _count_entries(top: Any, tree: str) -> int:
    """As `uproot.num_entries`: fifty times quicker for NanoAOD than reading its branches' list."""
    if top.classnames(cycle=False)[tree.partition(";")[0]] != "TTree":
        return int(top[tree].num_entries)
    top.file.custom_classes = {"TTree": uproot.models.TTree.Model_TTree_NumEntries}
    return int(top[tree].all_members["fEntries"][0])


class RootFile:
    """Reads branches by entry range. The file is open from the first read until `close`.

    Attributes
    ----------
    identity
        Tells this content from any other, wherever the file is copied to.
    is_output
        Whether hepeff wrote it.
    """

    def __init__(self, path: str, tree: str | None) -> None:
        self.path = path
        self._top: Any = None
        self._caches: dict[str, BlockCache] = {}
        with open_root(path) as top, reading(path):
            self.tree = _find_tree(top, path, tree)
            self.entries = _count_entries(top, self.tree) if self.tree else 0
            self.identity = self._identify(top)
            self.is_output = PROVENANCE_KEY in top

    def __str__(self) -> str:
        return f"{self.path}:{self.tree}" if self.tree else self.path

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key != "_branches"}
        return kept | {"_top": None, "_caches": {}}

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        if self._top is not None:
            self._top.close()
            self.__dict__ = self.__getstate__()

    def _identify(self, top: Any) -> str:
        stamp, size = top.file.hex_uuid, top.file.fEND
        if not top.file.uuid.int:  # as in RNTuple's own writer, or ROOT's "reproducible" files
            start = top.file.source.chunk(0, min(size, _BYTES_FOR_IDENTITY))
            stamp = hashlib.sha256(start.raw_data.tobytes()).hexdigest()[:32]
        return f"{stamp}:{size}:{self.tree}"

    @functools.cached_property
    def _branches(self) -> dict[str, Any]:
        """Each branch under every name that ROOT or uproot has for it."""
        if self._top is None:
            self._top = open_root(self.path)
            if self._identify(self._top) != self.identity:
                self.close()
                msg = f"{self.path} has changed since the run began"
                raise InputError(msg)
        if self.tree is None:
            return {}
        with reading(str(self)):
            tree = self._top[self.tree]
            return _by_name(tree) if isinstance(tree, uproot.TTree) else _fields(tree)

    @property
    def names(self) -> list[str]:
        return list(self._branches)

    def has(self, name: str) -> bool:
        """Whether it is a branch, or a member of the objects in one, as in `p4.fP.fX`."""
        branch, members = self._resolve(name)
        if branch is not None and not members:
            return True
        if branch is None or self._split_members(branch):
            return False
        array = self.read(branch, 0, min(1, self.entries))
        for member in members:
            if member not in getattr(array, "fields", ()):
                return False
            array = array[member]
        return True

    def _split_members(self, branch: str) -> list[str]:
        """The branches that hold an object's members, if it is split into such."""
        return [member.name for member in getattr(self._branches[branch], "branches", ())]

    def _resolve(self, name: str) -> tuple[str | None, list[str]]:
        # ATLAS's RNTuples have `JetsAuxDyn:pt` where its TTrees have `JetsAuxDyn.pt`.
        for spelling in (name, name.replace(".", ":", 1)):
            if spelling in self._branches:
                return spelling, []
        parts = name.split(".")
        for length in range(min(len(parts), 10), 0, -1):
            if (branch := ".".join(parts[:length])) in self._branches:
                return branch, parts[length:]
        return None, []

    def read(self, name: str, start: int, stop: int) -> Any:
        """A NumPy array for one number an entry, otherwise an awkward array."""
        branch, members = self._resolve(name)
        if branch is None:
            msg = f"{self} has no branch {name!r}{suggest(name, self.names)}"
            raise InputError(msg)
        if parts := self._split_members(branch):
            msg = f"branch {name!r} of {self} is an object; name a member: {', '.join(parts[:12])}"
            raise InputError(msg)
        with reading(f"branch {name!r} of {self}"):
            if branch not in self._caches:
                self._caches[branch] = _cache_for(self._branches[branch], self.entries)
            array = self._caches[branch].read(start, stop)
            return simplest(array[tuple(members)]) if members else array


def _by_name(tree: Any) -> dict[str, Any]:
    """Outer branches come first. A member is also found with all its parents, as `a.b.c`.

    A member's short name is left out if two objects have it, since either might be meant.
    """
    found: dict[str, Any] = {}
    level = [(branch.name.rstrip("."), branch) for branch in tree.branches]
    while level:
        uses = Counter(branch.name for _, branch in level)
        for dotted, branch in level:
            short = [branch.name] if uses[branch.name] == 1 else []
            for name in (*short, dotted, dotted.partition("[")[0]):
                found.setdefault(name, branch)
        level = [
            (f"{dotted}.{member.name.removeprefix(branch.name.rstrip('.') + '.')}", member)
            for dotted, branch in level
            for member in branch.branches
        ]
    return found


def _fields(ntuple: Any) -> dict[str, Any]:
    """As `RNTuple.items`, which takes seconds for NanoAOD's thousand fields."""
    paths: list[str] = []
    for index, record in enumerate(ntuple.field_records):
        parent = paths[record.parent_field_id] if record.parent_field_id != index else ""
        is_anonymous = parent and re.fullmatch(r"_\d+|:_\d+", record.field_name)
        paths.append(parent if is_anonymous else f"{parent}.{record.field_name}".lstrip("."))
    found: dict[str, Any] = {}
    for path, field in zip(paths, ntuple.all_fields, strict=True):
        if not path.startswith("_collection"):  # ROOT's importer shows these under other names
            found.setdefault(path, field)
    return found


def _cache_for(holder: Any, entries: int) -> BlockCache:
    excess = 0
    if isinstance(holder, uproot.TBranch):
        edges = holder.entry_offsets
        interpretation = holder.interpretation
        is_flat = type(interpretation) is uproot.AsDtype and interpretation.to_dtype.kind != "V"
        read = functools.partial(holder.array, library="np" if is_flat else "ak")
        # uproot fails on such objects if the range stops exactly at the end of a basket.
        excess = int(isinstance(interpretation, uproot.AsStridedObjects))
    else:
        edges = [cluster.num_first_entry for cluster in holder.ntuple.cluster_summaries]
        read = holder.array

    def decode(start: int, stop: int) -> Any:
        return simplest(read(entry_start=start, entry_stop=stop + excess)[: stop - start])

    return BlockCache(sorted({0, entries, *(int(e) for e in edges if e < entries)}), decode)
