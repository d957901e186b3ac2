"""From a task and a source to a friend tree."""

import dataclasses
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.jobs.checkpoints import Checkpoints
from hepeff.jobs.executors import executor
from hepeff.jobs.kept import Kept
from hepeff.jobs.progress import progress_bar
from hepeff.jobs.ranges import gaps, split
from hepeff.jobs.work import Columns, Results, Task, Work
from hepeff.ntuple import Provenance, Source, check_outputs, write_root
from hepeff.ntuple.root_writer import rebatched


@dataclass(frozen=True)
class JobOptions:
    """Where and how a job runs. None of it changes a number in the result.

    Attributes
    ----------
    entries
        The input entries to run on; None for all.
    jobs
        Local processes, unless `scheduler` gives the address of a dask scheduler.
    keep
        Input branches to copy to the output; * and ? are wildcards.
    prefix
        Goes before the name of each computed branch, and not of event numbers or kept branches.
    """

    output: Path
    force: bool = False
    dry_run: bool = False
    entries: slice | None = None
    jobs: int = 1
    scheduler: str | None = None
    keep: tuple[str, ...] = ()
    quiet: bool = False
    prefix: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([A-Za-z_]\w*)?", self.prefix, flags=re.ASCII):
            msg = (
                f"--prefix {self.prefix!r} starts the names of branches: "
                "use letters, digits and _, and no digit first, as in acc_"
            )
            raise InputError(msg)


@dataclass(frozen=True)
class JobResult:
    """The rows written, how many of them an interrupted run had left, and a tally of each
    branch whose name ends in "status", under its name without the prefix."""

    entries: int
    resumed: int
    status_counts: dict[str, dict[int, int]]


def run_job(
    task: Task,
    source: Source,
    options: JobOptions,
    *,
    tree: str,
    provenance: Provenance,
    chunk_size: int,
    smallest_chunk: int | None = None,
    expressions: Iterable[str | None] = (),
    plan: str = "",
) -> JobResult | None:
    """Write `task`'s columns, row for row with `source`. Returns None after a dry run.

    Finished ranges are kept on disk, and a later call with the same provenance resumes.

    Parameters
    ----------
    task
        Picklable; turns a chunk, even an empty one, into NumPy arrays or awkward lists of numbers
        with a row for each entry. A row must not depend on the other entries of its chunk.
    provenance
        All that decides the result. `source` is added to it.
    chunk_size, smallest_chunk
        Entries in a range. With `smallest_chunk`, ranges shrink towards the end of a parallel
        run; without it they are the same for any number of workers.
    expressions, plan
        What the task reads, and what else a dry run should say.
    """
    output, whole = Path(options.output), source.entry_range(options.entries)
    if not any(source is known for known in provenance.sources.values()):
        provenance = dataclasses.replace(
            provenance, sources={**provenance.sources, "input": source}
        )
    check_outputs(output, provenance, force=options.force)
    kept = Kept(source, options.keep, whole)
    reads = [*expressions, *kept.event_numbers, *kept.names]
    source.branches_of(reads)
    record = provenance.record()
    checkpoints = Checkpoints(output, record)
    if options.dry_run:
        resumed = sum(map(len, checkpoints.finished(whole)))
        lines = [source.describe(reads), plan, _plan(options, whole, resumed, tree)]
        sys.stdout.write("\n".join(filter(None, lines)) + "\n")
        return None

    role = next(role for role, known in provenance.sources.items() if known is source)
    record["shard"] = {"tree": tree, "start": whole.start, "stop": whole.stop, "of": len(source)}
    record["shard"] |= {"role": role, "origins": source.origins()}
    record["prefix"] = options.prefix
    work = Work(task, source)
    status_counts: dict[str, Counter[int]] = {}
    with executor(work, options.jobs, options.scheduler) as pool, checkpoints.claimed():
        # One entry shows the branches and any fault at once, and compiles for all workers.
        blank = {k: column[:0] for k, column in work(_probe(whole, len(source))).items()}
        kept.check_against([options.prefix + name for name in blank])
        finished = checkpoints.finished(whole)
        resumed = sum(map(len, finished))
        todo = [part for gap in gaps(whole, finished) for part in source.by_file(gap)]
        parts = split(todo, chunk_size, smallest_chunk or chunk_size, pool.workers)
        label = provenance.command
        with progress_bar(len(whole), label, quiet=options.quiet, initial=resumed) as bar:
            results = _in_order(finished, parts, pool.run(parts), checkpoints, bar)
            batches = _tallied(rebatched(results) if whole else [blank], status_counts)
            named = ({options.prefix + k: v for k, v in batch.items()} for batch in batches)
            rows = rebatched(kept.beside(named, whole.start))
            # Without an input tree the kept branches are unknown, and a first file that lacks
            # them would make hadd drop them from all others. It passes over a missing tree.
            trees = {} if source.is_blank else {tree: rows}
            write_root(
                output, record, trees=trees, scratch=checkpoints.folder, replace=options.force
            )
    tallies = {name: dict(sorted(counts.items())) for name, counts in status_counts.items()}
    return JobResult(len(whole), resumed, tallies)


def _probe(whole: range, entries: int) -> range:
    return whole[:1] or range(min(1, entries))


def _plan(options: JobOptions, whole: range, resumed: int, tree: str) -> str:
    place = f"the dask cluster at {options.scheduler}" if options.scheduler else ""
    done = f", of which an interrupted run has finished {resumed:,}" if resumed else ""
    return (
        f"Entries: {whole.start}:{whole.stop}{done}\n"
        f"Runs on: {place or f'{options.jobs} local process(es)'}\n"
        f"Would write: {options.output}:{tree}"
    )


def _in_order(
    finished: list[range], parts: list[range], results: Results, store: Checkpoints, bar: Any
) -> Iterator[Columns]:
    """Save each result as it comes. One that is early waits on disk, not in memory."""
    on_disk = set(finished)
    for wanted in sorted([*finished, *parts], key=lambda part: part.start):
        if wanted in on_disk:
            yield store.load(wanted)
            continue
        for part, columns in results:
            store.save(part, columns)
            bar.update(len(part))
            if part == wanted:
                yield columns
                break
            on_disk.add(part)


def _tallied(batches: Iterable[Any], counts: dict[str, Counter[int]]) -> Iterator[Columns]:
    for batch in batches:
        for name in batch:
            if name.endswith("status"):
                values, numbers = np.unique(np.asarray(ak.ravel(batch[name])), return_counts=True)
                tally = dict(zip(values.tolist(), numbers.tolist(), strict=True))
                counts.setdefault(name, Counter()).update(tally)
        yield batch
