"""Run work on threads, so that Ctrl-C or one failure stops all of it."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from runners.common.progress import Progress

Item = TypeVar("Item")
Value = TypeVar("Value")


def in_parallel(
    work: Callable[[Item], Value], items: Iterable[Item], workers: int, progress: Progress
) -> list[Value]:
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            progress.cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
