"""How long work tells its caller what it is doing, and learns that it should stop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from runners.common.errors import CancelledError


class Progress:
    """Shows nothing. A front overrides `say` and `step`; both are called from threads."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.notices: list[str] = []

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def notice(self, text: str) -> None:
        """Say something worth keeping, once."""
        if text not in self.notices:
            self.notices.append(text)
            self.say(text)

    def say(self, text: str) -> None:
        """Tell of something that has just happened."""

    @contextmanager
    def step(self, text: str) -> Iterator[Callable[[str], None]]:
        """Mark a piece of work. The block may pass details to the function that it is given."""
        yield lambda _detail: None
