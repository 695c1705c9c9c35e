"""The time that a command, or one of its searches, may take, and why work stops early."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

from torchbisect.runners.common.parallel import stopping_on
from torchbisect.runners.common.progress import Progress

# A search ends before the command's time does, so that what it has found can still be confirmed.
_SHARE_OF_THE_REST = 0.8


class Stop(StrEnum):
    """Why an answer is not whole."""

    BUDGET = "budget"  # a search used up its time, and the command went on
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"  # by Ctrl-C, SIGTERM, or a cancelled job
    KILLED = "killed"  # its process is gone, and could not say why


class Budget:
    def __init__(
        self, seconds: float | None, progress: Progress, whole: "Budget | None" = None
    ) -> None:
        """With no `seconds` there is no limit. `whole` is the budget that this one is a part of."""
        self.seconds = seconds or math.inf
        self._progress = progress
        self._started = time.monotonic()
        self._allowed = whole.left * _SHARE_OF_THE_REST if whole else math.inf
        self._whole = whole
        self.ran_out = False
        self.cut_a_part = False  # whether a part ran out only because this budget was nearly spent

    def part(self, seconds: float | None) -> "Budget":
        """Return the budget of one search, which starts now."""
        return Budget(seconds, self._progress, self)

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    @property
    def left(self) -> float:
        return max(min(self.seconds, self._allowed) - self.spent, 0)

    @contextmanager
    def up_to(self, share: float = 1) -> Iterator[None]:
        """End the block and its runs, with no error, when this share of the budget is spent.

        `ran_out` then says so. Long work that runs nothing must call `progress.stop_if_cancelled`.
        """
        left = share * min(self.seconds, self._allowed) - self.spent
        expired = threading.Event()
        timer = threading.Timer(left, expired.set)
        if left <= 0:
            expired.set()
        elif left < threading.TIMEOUT_MAX:
            timer.start()
        try:
            with stopping_on(expired, self._progress):
                yield
                return
        finally:
            timer.cancel()
        self.ran_out = True
        if self._whole and self._allowed < self.seconds:
            self._whole.cut_a_part = True
