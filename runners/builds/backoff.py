"""Decide when to ask a server again after a request has failed."""

import time
from collections.abc import Iterator

from runners.common.progress import Progress

PAUSES = (1, 3, 9)  # seconds before the first retries
SKIP_SECONDS = 30  # the time between attempts once those retries have failed too


class Backoff:
    """The recent failures of one server.

    A server that has never answered is probably blocked, so one failure skips it from then on.
    One that has answered will probably come back, so requests wait for it through `PAUSES`.
    After that they fail at once, except for one attempt every `SKIP_SECONDS`.
    """

    def __init__(self, progress: Progress) -> None:
        self.problem: str | None = None  # why the last request failed, if it did
        self._progress = progress
        self._has_answered = False
        self._failures = 0
        self._failed_at = 0.0

    def attempts(self) -> Iterator[int]:
        """Yield whenever a request should be sent. Pass the number to `record_failure`."""
        while self._wait(failures := self._failures):
            yield failures
            if failures >= len(PAUSES):
                return

    def record_answer(self) -> None:
        self._has_answered, self._failures, self.problem = True, 0, None

    def record_failure(self, problem: str, attempt: int) -> None:
        """Count a failure. Threads that fail on the same attempt count as one failure."""
        self.problem, self._failed_at = problem, time.monotonic()
        self._failures = max(self._failures, attempt + 1)

    def _wait(self, failures: int) -> bool:
        """Pause if a retry is due, and return whether to send the request."""
        if not failures:
            return True
        if not self._has_answered:
            return False
        if failures <= len(PAUSES):
            self._progress.sleep(PAUSES[failures - 1])
            return True
        return time.monotonic() - self._failed_at >= SKIP_SECONDS
