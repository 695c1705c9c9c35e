"""The time limit of the lines rung. It covers the traced runs and the confirmation too."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from torchbisect.engine.bisect.lines.recording import Recording
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.time_limit import OutOfTimeError, until
from torchbisect.runners.results.result import Outcome

_LEAST_SECONDS, _MOST_SECONDS, _RUNS = 240, 900, 100


class Budget:
    def __init__(self, given: float | None, progress: Progress) -> None:
        self._given = given
        self._progress = progress
        self._started = time.monotonic()
        self.seconds = given or _MOST_SECONDS  # until `fit` knows what the repro costs
        self.ran_out = False

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    def fit(self, recording: Recording) -> None:
        """Set the default. The confirmation of a hang may take the repro's whole timeout."""
        usual = min(max(_LEAST_SECONDS, _RUNS * recording.seconds), _MOST_SECONDS)
        hangs = (r.conditions.timeout for r in recording.plain if r.outcome is Outcome.TIMEOUT)
        self.seconds = self._given or usual + max(hangs, default=0)

    @contextmanager
    def up_to(self, share: float = 1) -> Iterator[None]:
        """End the block, and its runs, when this share of the budget is spent."""
        try:
            with until(self._started + share * self.seconds, self._progress):
                yield
        except OutOfTimeError:
            self.ran_out = True
