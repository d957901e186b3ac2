"""Progress bars."""

import sys
import threading
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):  # type: ignore[type-arg]
    # A process with a monitoring thread could not fork its workers safely.
    monitor_interval = 0


# tqdm's own lock is a semaphore of the operating system, which a killed run would leak.
_Bar.set_lock(threading.RLock())


def progress_bar(
    total: int | None, label: str, *, unit: str = "event", quiet: bool = False, initial: int = 0
) -> Any:
    """A tqdm bar on stderr, to use in `with`. In a log file it is redrawn twice a minute."""
    return _Bar(
        total=total,
        initial=initial,
        desc=label,
        unit=unit,
        unit_scale=(total or 0) >= 10_000,
        disable=quiet,
        miniters=1,
        mininterval=0.1 if sys.stderr.isatty() else 30,
    )
