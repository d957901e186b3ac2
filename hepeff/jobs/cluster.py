"""Entry ranges on the workers of a dask.distributed scheduler."""

import functools
import logging
import pickle
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hepeff import __version__
from hepeff.errors import HepeffError, InputError
from hepeff.jobs.work import Columns, Executor, Results, Work, in_window

_CONNECT_SECONDS = 10
# Enough ranges on offer for an adaptive cluster to see that it should grow.
_SPARE_RANGES = 32

_this_thread = threading.local()


@contextmanager
def on_cluster(work: Work, address: str) -> Iterator[Executor]:
    """Workers may come and go: dask runs the ranges of a lost one again elsewhere."""
    try:
        import distributed
    except ImportError:
        msg = "--scheduler needs dask: pip install 'hepeff[dask]'"
        raise InputError(msg) from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        msg = f"no dask scheduler answers at {address}: {error}"
        raise InputError(msg) from error

    @functools.lru_cache(maxsize=1)
    def threads_at(_second: int) -> int:
        return sum(client.nthreads().values())

    def threads() -> int:
        return threads_at(int(time.monotonic()))

    def run(parts: Sequence[range]) -> Results:
        token = secrets.token_hex(8)
        # As a task, and not scattered, the scheduler can hand it out again if its holder dies.
        parcel = client.submit(bytes, pickle.dumps(work), key=f"hepeff-work-{token}")

        def submit(part: range) -> Any:
            key = f"hepeff-{token}-{part.start}"
            arguments = (__version__, token, parcel, part.start, part.stop)
            return client.submit(_run_on_worker, *arguments, key=key, priority=-part.start)

        try:
            yield from in_window(parts, submit, lambda: 2 * threads() + _SPARE_RANGES)
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            msg = f"the cluster at {address} failed ({error}); run the same command again to resume"
            raise HepeffError(msg) from error

    with client:
        if not threads():
            logging.getLogger(__name__).warning("Waiting for workers to join %s", address)
        yield Executor(threads() + _SPARE_RANGES // 4, run)


def _run_on_worker(version: str, token: str, parcel: bytes, start: int, stop: int) -> Columns:
    if version != __version__:
        msg = f"a dask worker has hepeff {__version__}, but this run uses {version}"
        raise HepeffError(msg)
    # Each thread has its own copy, since open files and the kernels' work space cannot be shared.
    if getattr(_this_thread, "token", None) != token:
        _this_thread.work, _this_thread.token = pickle.loads(parcel), token
    return _this_thread.work(range(start, stop))
