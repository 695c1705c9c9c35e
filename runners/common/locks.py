"""Locks between threads and processes. The kernel drops them when their holder dies."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from torchbisect.runners.common.file_locks import try_lock
from torchbisect.runners.common.progress import Progress

_QUIET_ATTEMPTS = 20


class Locks:
    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder = folder
        self._progress = progress

    def exists(self, name: str) -> bool:
        return Path(name).name == name and (self._folder / f"{name}.lock").exists()

    def discard(self, name: str) -> None:
        """Delete a lock's file. This is only safe if the name will never be used again."""
        if self.exists(name):
            (self._folder / f"{name}.lock").unlink(missing_ok=True)

    @contextmanager
    def if_free(self, name: str, *, shared: bool = False) -> Iterator[bool]:
        """Try to take the lock without waiting, and yield whether that worked."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with try_lock(self._folder / f"{name}.lock", shared=shared, create=True) as taken:
            yield taken

    def names(self, pattern: str = "*") -> list[str]:
        return [path.stem for path in self._folder.glob(f"{pattern}.lock")]

    def is_abandoned(self, name: str) -> bool:
        """Whether the lock's file exists, and nobody holds it."""
        with try_lock(self._folder / f"{name}.lock") as taken:
            return taken

    def remove_if_free(self, name: str) -> None:
        with try_lock(path := self._folder / f"{name}.lock") as taken:
            if taken:
                path.unlink()

    @contextmanager
    def any_of(
        self, names: Sequence[str], *, shared: bool = False, if_waiting: str = ""
    ) -> Iterator[str]:
        """Wait for one of these locks, and yield its name. `if_waiting` is said after a second.

        The wait polls, so that it can be cancelled.
        """
        for attempt in itertools.count():
            for name in names:
                with self.if_free(name, shared=shared) as taken:
                    if taken:
                        yield name
                        return
            if if_waiting and attempt == _QUIET_ATTEMPTS:
                self._progress.say(if_waiting)
            self._progress.stop_if_cancelled()
            time.sleep(0.05)

    @contextmanager
    def numbered(self, stem: str) -> Iterator[int]:
        """Lock and yield the lowest number that nobody else holds for this stem."""
        for number in itertools.count():
            with self.if_free(f"{stem}-{number}") as taken:
                if taken:
                    yield number
                    return

    @contextmanager
    def hold(self, name: str, *, shared: bool = False, if_waiting: str = "") -> Iterator[None]:
        with self.any_of([name], shared=shared, if_waiting=if_waiting):
            yield
