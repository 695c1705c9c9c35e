"""Stop a block of work, and the runs that it started, at a deadline."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.progress import Progress


class OutOfTimeError(Exception):
    pass


@contextmanager
def stopping_on(flag: threading.Event, progress: Progress) -> Iterator[None]:
    """Setting the flag ends the block early, with no error."""
    outer = progress.stop_flags
    progress.set_stop_flags([*outer, flag])
    try:
        yield
    except CancelledError:
        if not flag.is_set() or any(each.is_set() for each in outer):
            raise
    finally:
        progress.set_stop_flags(outer)


@contextmanager
def until(deadline: float, progress: Progress) -> Iterator[None]:
    """Raises OutOfTimeError when `time.monotonic()` reaches the deadline."""
    expired, left = threading.Event(), deadline - time.monotonic()
    timer = threading.Timer(min(left, threading.TIMEOUT_MAX), expired.set)
    if left > 0:
        timer.start()
    else:
        expired.set()
    try:
        with stopping_on(expired, progress):
            yield
            return
    finally:
        timer.cancel()
    raise OutOfTimeError
