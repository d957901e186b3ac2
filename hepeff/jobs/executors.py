"""Three places to run entry ranges, behind one interface: here, local processes, or dask."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.connection import wait

from hepeff._threads import default_to_one_thread
from hepeff.errors import HepeffError
from hepeff.jobs.cluster import on_cluster
from hepeff.jobs.work import Columns, Executor, Results, Work, in_window


def executor(work: Work, jobs: int, scheduler: str | None) -> AbstractContextManager[Executor]:
    if scheduler:
        return on_cluster(work, scheduler)
    return _local(work, jobs)


@contextmanager
def _local(work: Work, jobs: int) -> Iterator[Executor]:
    pools: list[futures.ProcessPoolExecutor] = []

    def run(parts: Sequence[range]) -> Results:
        if jobs == 1 or len(parts) <= 1:
            return ((part, work(part)) for part in parts)
        pools.append(_start_pool(work, min(jobs, len(parts))))
        return in_window(
            parts, lambda part: pools[0].submit(_run_in_worker, part), lambda: 2 * jobs
        )

    before = set(multiprocessing.active_children())
    try:
        yield Executor(jobs, run)
    except BaseException as error:
        for worker in set(multiprocessing.active_children()) - before:
            worker.terminate()
        if isinstance(error, BrokenProcessPool):
            msg = "a worker died, perhaps for lack of memory; run the same command again to resume"
            raise HepeffError(msg) from error
        raise
    finally:
        for pool in pools:
            pool.shutdown(cancel_futures=True)


def can_fork() -> bool:
    """A forked process starts at once, with its parent's imports and compiled kernels.

    That is safe only on Linux, and without other threads.
    """
    return sys.platform == "linux" and threading.active_count() == 1


def _start_pool(work: Work, workers: int) -> futures.ProcessPoolExecutor:
    # Forked workers must not share a position in a file.
    work.source.close()
    context = multiprocessing.get_context("fork" if can_fork() else "spawn")
    return futures.ProcessPoolExecutor(workers, context, _start_worker, (work,))


_work_of_this_process: list[Work] = []


def _start_worker(work: Work) -> None:
    from threadpoolctl import threadpool_limits

    default_to_one_thread()
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _work_of_this_process.append(work)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _run_in_worker(part: range) -> Columns:
    return _work_of_this_process[0](part)
