"""How long work tells its caller what it is doing, and learns that it should stop."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from torchbisect.runners.common.errors import CancelledError

SLOW_SECONDS = 5
_POLL_SECONDS = 0.1


class Progress:
    """This class shows nothing. A subclass overrides `say` and `step`, for any thread to call."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()  # setting it stops all the work
        self.notices: list[str] = []
        self.status = ""  # how far the whole command is, such as "3 of 30 cells are done"
        self._thread = threading.local()
        self._said_if_slow: set[str] = set()

    @property
    def stop_flags(self) -> Sequence[threading.Event]:
        """The flags that stop this thread: `cancelled`, and one for each pool that it is in."""
        return getattr(self._thread, "flags", [self.cancelled])

    def set_stop_flags(self, flags: Sequence[threading.Event]) -> None:
        self._thread.flags = flags

    def stop_if_cancelled(self) -> None:
        if any(flag.is_set() for flag in self.stop_flags):
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        """Wait, unless the work is cancelled meanwhile."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.stop_if_cancelled()
            time.sleep(min(left, _POLL_SECONDS))

    def notice(self, text: str) -> None:
        """Say something once, and keep it for the JSON output."""
        if text not in self.notices:
            self.notices.append(text)
            self.say(text)

    @contextmanager
    def if_slow(self, text: str) -> Iterator[None]:
        """Say the text if the block lasts for `SLOW_SECONDS`, unless it was said before."""

        def say_once() -> None:
            if text not in self._said_if_slow:
                self._said_if_slow.add(text)
                self.say(text)

        timer = threading.Timer(SLOW_SECONDS, say_once)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def say(self, text: str) -> None:
        """Report something that has just happened."""

    @contextmanager
    def step(self, text: str) -> Iterator[Callable[[str], None]]:
        """Mark a piece of work. The block can report how far it is through the yielded function."""
        yield lambda _detail: None
