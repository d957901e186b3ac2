"""Whether a friend tree has the rows of the tree that it is joined to.

Event numbers cannot tell two samples apart that both count from 1, and many trees have none. But
each output of hepeff records which entries of which files its rows stand for.
"""

import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from hepeff.errors import InputError
from hepeff.ntuple.chain import Chain, File
from hepeff.ntuple.root_file import stored_records
from hepeff.ntuple.specs import Spec

SAME_ROWS = "same-rows:"


class Span(NamedTuple):
    """Consecutive entries of one file."""

    identity: str
    start: int
    stop: int


# The entries that a tree's rows stand for, in order. A tree may have several such descriptions:
# its own files, those that it was made from, and their friends.
Rows = tuple[Span, ...]


class Friend(NamedTuple):
    name: str
    chain: Chain
    is_vouched_for: bool


def open_friends(specs: Iterable[Spec], main: Chain) -> list[Friend]:
    """From `[NAME=][same-rows:]SRC`. Raises InputError for a friend with other rows."""
    friends: list[Friend] = []
    named = set()
    for spec in [specs] if isinstance(specs, str | os.PathLike) else specs:
        parts = re.fullmatch(rf"(?:(\w+)=)?({SAME_ROWS})?(.*)", os.fspath(spec), re.DOTALL)
        assert parts is not None
        name, chain = parts[1], Chain(parts[3])
        if name and name in named:
            msg = f"two friends are called {name!r}; give each its own name"
            raise InputError(msg)
        named.add(name)
        if len(chain) != len(main):
            msg = f"the friend {chain} has {len(chain):,} entries, but {main} has {len(main):,}"
            msg += (
                "; a friend needs a row for each, so make it without --entries, or merge its shards"
            )
            raise InputError(msg)
        tree = re.sub(r".*/|;.*", "", chain.model.tree or "")
        friends.append(Friend(name or tree, chain, bool(parts[2])))
    if friends:
        _check_rows(friends, main)
    return friends


def _check_rows(friends: Sequence[Friend], main: Chain) -> None:
    known = {_own(main), *origins(main)}
    waiting = []
    for friend in friends:
        rows = {_own(friend.chain), *origins(friend.chain)}
        if any(_parts(file) for file in friend.chain.files) and not friend.is_vouched_for:
            waiting.append((friend.chain, rows))
            continue
        if not friend.is_vouched_for:
            _check_order_of_files(friend.chain, main)
        known |= rows
    # One friend may have been made from another.
    while waiting:
        fitting = next((each for each in waiting if each[1] & known), None)
        if fitting is None:
            raise _other_rows(waiting[0][0], main)
        known |= fitting[1]
        waiting.remove(fitting)


def _check_order_of_files(friend: Chain, main: Chain) -> None:
    """Of a tree from another program, only the lengths of its files can be compared here."""
    ours, theirs = (
        [file.entries for file in each.files if file.entries] for each in (main, friend)
    )
    if ours != theirs and sorted(ours) == sorted(theirs):
        msg = (
            f"the files of the friend {friend} have the lengths of those of {main}, but in another "
            f"order; put both in one order or, if the rows agree, write {SAME_ROWS} before the file"
        )
        raise InputError(msg)


def _other_rows(friend: Chain, main: Chain) -> InputError:
    made, records = origins(friend), [record for file in friend.files for record in _parts(file)]
    files = [file for record in records for file in _input_of(record)["files"]]
    paths = list(dict.fromkeys(file["path"] for file in files))
    inputs = ", ".join(paths[:3]) + f" and {len(paths) - 3} more" * (len(paths) > 3)
    if not made:
        problem = "does not say where all its rows come from; join shards with `hepeff merge`"
    elif {file["identity"] for file in files} == {file.identity for file in main.files}:
        problem = (
            f"has the entries of {main} in another order: it was made from {inputs}; "
            "give the files in that order, and join shards with `hepeff merge`"
        )
    else:
        problem = f"was made from {inputs}, not from {main} as it is now; make it again"
    return InputError(
        f"the friend {friend} {problem}. If you know that the rows agree, as in a rewritten copy, "
        f"write {SAME_ROWS} before the friend's file"
    )


def origins(chain: Chain) -> list[Rows]:
    """What the rows of a chain of hepeff's outputs stand for; nothing for any other chain."""
    described = []
    for file in filter(lambda file: file.entries, chain.files):
        parts = [_descriptions(record) for record in _parts(file)]
        # `hadd` keeps the record of each file that it joins, in order. Other tools may not.
        if sum(span.stop - span.start for part in parts for span in part[0]) != file.entries:
            return []
        described += parts
    return [_joined(itertools.chain(*rows)) for rows in zip(*described, strict=False)]


def check_no_row_twice(chain: Chain) -> None:
    """Refuse outputs of one job that overlap, such as shards beside the file merged from them."""
    outputs = [file for file in chain.files if file.is_output]
    spans = sorted(
        (json.dumps([record["command"], record["config"]], sort_keys=True), span, str(file))
        for file in (outputs if len(outputs) > 1 else [])
        for record in _parts(file)
        for span in _descriptions(record)[0]
    )
    for (job, span, file), (next_job, later, next_file) in itertools.pairwise(spans):
        if (job, span.identity) == (next_job, later.identity) and later.start < span.stop:
            msg = (
                f"{file} and {next_file} hold results for the same entries of one input, and each "
                "would count double; give the shards or the file merged from them, not both"
            )
            raise InputError(msg)


def _own(chain: Chain) -> Rows:
    return _joined(Span(file.identity, 0, file.entries) for file in chain.files)


def _parts(file: File) -> list[dict[str, Any]]:
    """The records of the jobs that wrote this tree: one, or several after `hadd`."""
    records = stored_records(file.path) if file.is_output else []
    tree = (file.tree or "").partition(";")[0]
    return [record for record in records if record.get("shard", {}).get("tree") == tree]


def _input_of(record: Mapping[str, Any]) -> Any:
    sources, role = record["sources"], record["shard"].get("role", "input")
    return sources.get(role) or next(iter(sources.values()))


def _descriptions(record: Mapping[str, Any]) -> list[Rows]:
    """The rows of one job's output: as entries of its input, and of its origins and friends."""
    source, shard = _input_of(record), record["shard"]
    own, *friends = (
        [Span(file["identity"], 0, file["entries"]) for file in files]
        for files in (source["files"], *source["friends"])
    )
    earlier = [[Span(*span) for span in rows] for rows in shard.get("origins", [])]
    return [_cut(rows, shard["start"], shard["stop"]) for rows in (own, *earlier, *friends)]


def _cut(rows: Iterable[Span], start: int, stop: int) -> Rows:
    kept = []
    for span in rows:
        entries = range(span.start, span.stop)[max(start, 0) : max(stop, 0)]
        kept.append(Span(span.identity, entries.start, entries.stop))
        start, stop = start - (span.stop - span.start), stop - (span.stop - span.start)
    return _joined(kept)


def _joined(spans: Iterable[Span]) -> Rows:
    """In one spelling: no empty spans, no cycles of trees, and adjoining spans as one."""
    rows: list[Span] = []
    for span in spans:
        identity = span.identity.partition(";")[0]
        if span.start >= span.stop:
            continue
        adjoins = rows and (rows[-1].identity, rows[-1].stop) == (identity, span.start)
        rows.append(Span(identity, rows.pop().start if adjoins else span.start, span.stop))
    return tuple(rows)
