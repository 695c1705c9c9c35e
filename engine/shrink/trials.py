"""Run candidate scripts on the good and the bad build."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import psutil

from torchbisect.engine.bisect.pair import GOOD, Pair
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

_SPARE_SECONDS = 25  # a candidate may need a cold start, or C++ that no run has compiled yet
_SPARE_BYTES = (4 << 30) + (64 << 20) * (os.cpu_count() or 1)  # for torch and its threads


class Trials:
    def __init__(self, pair: Pair, script: Repro, downloads: Path | None, *, warm: bool) -> None:
        self.pair = pair
        self.script = script
        self.downloads = downloads
        self.count = 0
        self.last_error: str | None = None  # why the last run that was an `error` could not work
        self._warm = warm
        pipeline = pair.runs.pipeline
        self._executor = pipeline.executor
        self.workers = 1 if pair.check.baseline else pipeline.workers
        # Most candidates fail on the bad build, so the good one needs fewer warm servers.
        self._slots = [threading.Semaphore(n) for n in (max(self.workers // 2, 1), self.workers)]
        self._seconds: float | None = None
        self._memory_limit = psutil.virtual_memory().total + _SPARE_BYTES

    def set_limits(self, *results: Result) -> None:
        """Candidates get a few times the time and the memory that these runs took."""
        peak = max((s.peak_bytes or 0 for each in results for s in each.samples), default=0)
        self._memory_limit = _SPARE_BYTES + 2 * peak
        self._seconds = 3 * max(each.seconds or 0 for each in results) + _SPARE_SECONDS

    def run(
        self,
        side: int,
        text: str,
        *,
        seconds: float | None = None,
        files: Mapping[str, bytes] | None = None,
        trace: tuple[str, ...] = (),
        hides_secrets: bool = False,
    ) -> Result:
        """The run is seeded and measured, and warm where it can be."""
        conditions = self.pair.conditions[side].measured
        timeout = min(seconds or self._seconds or conditions.timeout, conditions.timeout)
        with self._slots[side is not GOOD]:
            self.count += 1
            result = self._executor.run_trial(
                self.script.with_source(text, **(files or {})).as_candidate(),
                replace(conditions, timeout=timeout),
                warm=self._warm,
                memory_limit=self._memory_limit,
                trace=trace,
                starts_with=self.downloads,
                hides_secrets=hides_secrets,
            )
        if result.outcome is Outcome.ERROR:
            self.last_error = result.reason
        return result

    def run_cold(self, script: Repro, conditions: Conditions) -> Result:
        """A run in a new interpreter, with the repro's whole timeout."""
        self.count += 1
        return self._executor.run_trial(
            script.as_candidate(),
            conditions,
            warm=False,
            memory_limit=self._memory_limit,
            starts_with=self.downloads,
        )
