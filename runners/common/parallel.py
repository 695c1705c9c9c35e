"""Run work on threads that can be stopped without stopping their caller."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from torchbisect.runners.common.errors import CancelledError
from torchbisect.runners.common.progress import Progress

Item = TypeVar("Item")
Value = TypeVar("Value")


@contextmanager
def thread_pool(workers: int, progress: Progress) -> Iterator[ThreadPoolExecutor]:
    """Leaving the block cancels the work that is still going on in the pool, and no other work."""
    stop = threading.Event()
    flags = [*progress.stop_flags, stop]
    pool = ThreadPoolExecutor(workers, initializer=progress.set_stop_flags, initargs=(flags,))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def in_parallel(
    work: Callable[[Item], Value], items: Iterable[Item], workers: int, progress: Progress
) -> list[Value]:
    """Ctrl-C, or an error in one item, stops all the items."""
    with thread_pool(workers, progress) as pool:
        futures = [pool.submit(work, item) for item in items]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
    return [future.result() for future in futures]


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
