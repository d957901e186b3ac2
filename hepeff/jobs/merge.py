"""Join the shards of a batch production, if they make one whole."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from hepeff.errors import InputError
from hepeff.jobs.kept import Kept
from hepeff.jobs.ranges import gaps, spelt
from hepeff.ntuple import Source, check_outputs, read_provenance, write_root
from hepeff.ntuple.namespace import plain_name
from hepeff.ntuple.provenance import essence
from hepeff.ntuple.root_writer import COUNTER_SUFFIX, rebatched, rows_at_a_time
from hepeff.ntuple.specs import Spec, Specs, expand


class _Shard(NamedTuple):
    path: str
    entries: range


def merge_shards(
    shards: Specs,
    output: Spec,
    *,
    entries: slice | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> range:
    """Write the shards' rows in the order of the input, and return the entries that they cover.

    Raises InputError unless they have one config, input and set of branches, and cover
    `entries`, by default the whole input, exactly once.
    """
    files, lists = expand(shards)
    paths = [path for path, _ in files]
    check_outputs(output, [*paths, *lists], force=force)
    record, branches, _ = _inspect(paths[0])
    found = []
    for path in paths:
        other, other_branches, shard = _inspect(path)
        _check_alike(paths[0], essence(record), path, essence(other))
        if differing := set(branches) ^ set(other_branches):
            msg = f"only one of {paths[0]} and {path} has {', '.join(sorted(differing))}"
            raise InputError(msg)
        found.append(shard)
    whole = range(record["shard"]["of"])[entries or slice(None)]
    ordered = _covering(found, whole)
    if not dry_run:
        tree = record["shard"]["tree"]
        record["shard"] |= {"start": whole.start, "stop": whole.stop}
        record["merged"] = [shard.path for shard in ordered]
        rows = _rows([shard.path for shard in ordered or found[:1]], tree, branches)
        write_root(
            Path(output), record, trees={tree: rebatched(rows)} if branches else {}, replace=force
        )
    return whole


def _inspect(path: str) -> tuple[dict[str, Any], list[str], _Shard]:
    record = read_provenance(path)
    if "shard" not in record:
        msg = f"{path} comes from `hepeff {record['command']}`, which writes no shards"
        raise InputError(msg)
    entries = range(record["shard"]["start"], record["shard"]["stop"])
    source = Source({path: record["shard"]["tree"]})
    if len(source) != len(entries):
        msg = (
            f"{path} has {len(source):,} rows, but was written with {len(entries):,}; "
            "give the shards themselves, not a file that hadd has joined"
        )
        raise InputError(msg)
    counters = {name + COUNTER_SUFFIX for name in source.names}
    return record, [name for name in source.names if name not in counters], _Shard(path, entries)


def _check_alike(first: str, ours: dict[str, Any], second: str, theirs: dict[str, Any]) -> None:
    for key in ours | theirs:
        if repr(ours.get(key)) == repr(theirs.get(key)):
            continue
        if ".files." in key or ".friends" in key or key.startswith("files"):
            msg = f"{first} and {second} were made from different input files ({key})"
        else:
            values = f"{ours.get(key)!r} and {theirs.get(key)!r}"
            msg = f"{first} and {second} were made with different configs: {key} is {values}"
        raise InputError(msg)


def _covering(shards: list[_Shard], whole: range) -> list[_Shard]:
    ordered = sorted((s for s in shards if s.entries), key=lambda shard: shard.entries.start)
    for shard in ordered:
        if shard.entries.start < whole.start or shard.entries.stop > whole.stop:
            msg = f"{shard.path} has entries {spelt([shard.entries])}, outside {spelt([whole])}"
            raise InputError(msg)
    for earlier, later in pairwise(ordered):
        if twice := range(later.entries.start, min(earlier.entries.stop, later.entries.stop)):
            msg = f"{earlier.path} and {later.path} overlap: both have entries {spelt([twice])}"
            raise InputError(msg)
    if missing := gaps(whole, [shard.entries for shard in ordered]):
        msg = (
            f"the shards leave a gap: entries {spelt(missing)} are missing; run them with --entries"
        )
        covered = range(ordered[0].entries.start, ordered[-1].entries.stop) if ordered else range(0)
        if covered and not gaps(covered, [shard.entries for shard in ordered]):
            msg += f", or merge this part alone with --entries {spelt([covered])}"
        raise InputError(msg)
    return ordered


def _rows(paths: list[str], tree: str, branches: list[str]) -> Iterator[dict[str, Any]]:
    shards = Source(dict.fromkeys(paths, tree))
    kept = Kept(shards, branches, range(len(shards)))
    for chunk in shards.chunks(rows_at_a_time(len(branches))):
        columns = kept.columns(chunk)
        yield {name: columns[plain_name(name)] for name in branches}
