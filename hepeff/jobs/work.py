"""What a worker is given, and what every place to run it offers."""

import queue
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import awkward as ak
import numpy as np

from hepeff.ntuple import Chunk, Source

Columns = dict[str, Any]
Task = Callable[[Chunk], Mapping[str, Any]]
Results = Iterator[tuple[range, Columns]]


@dataclass(frozen=True)
class Work:
    """What a worker is given once, and keeps: the task with its compiled code, and open files."""

    task: Task
    source: Source

    def __call__(self, part: range) -> Columns:
        computed = self.task(self.source.chunk(part.start, part.stop))
        columns = {
            name: column if isinstance(column, ak.Array) else np.asarray(column)
            for name, column in computed.items()
        }
        if any(len(column) != len(part) for column in columns.values()):
            msg = "a task must return one row for each entry"
            raise ValueError(msg)
        return columns


@dataclass(frozen=True)
class Executor:
    """`run` yields each range with its result, as they finish."""

    workers: int
    run: Callable[[Sequence[range]], Results]


def in_window(
    parts: Sequence[range], submit: Callable[[range], Any], width: Callable[[], int]
) -> Results:
    """Keep only `width()` ranges under way, so that memory does not grow with the input."""
    waiting = iter(parts)
    running: dict[Any, range] = {}
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while True:
        for part in islice(waiting, max(width() - len(running), 0)):
            future = submit(part)
            running[future] = part
            future.add_done_callback(done.put)
        if not running:
            return
        future = done.get()
        yield running.pop(future), future.result()
