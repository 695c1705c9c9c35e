"""Run a repro on the two builds under the probe, within the rung's budget. Nothing is stored."""

import time
from dataclasses import replace

from torchbisect.engine.bisect.build_range import BuildRange
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.operators.recording import MOST_BYTES, MOST_CALLS, Plan, Recording
from torchbisect.engine.checks.exit_status import end_alike
from torchbisect.runners.execution.overlays import NO_COMPILE
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Conditions, Outcome, Result

GOOD, BAD = 0, 1
_FOLDER = ".torchbisect-operators"
_LEAST_BUDGET, _MOST_BUDGET, _RUNS_IN_BUDGET = 120, 900, 60
_SPARE_SECONDS = 5
_LIMITS = {
    "calls": f"the repro makes more than {MOST_CALLS:,} operator calls",
    "bytes": f"the results that would have to be swapped take more than {MOST_BYTES >> 30} GiB",
}


class StoppedError(Exception):
    """The search cannot go on. The message says why."""


class ActsDifferentlyError(StoppedError):
    """The recording changes what the repro does."""


def stopped_at(limit: str) -> StoppedError:
    return StoppedError(_LIMITS.get(limit, "the recording has reached a limit"))


class OperatorRuns:
    def __init__(
        self, runs: BuildRuns, build_range: BuildRange, budget: float | None, *, eager: bool
    ) -> None:
        """With `eager`, the repro runs with torch.compile turned off."""
        self._started = time.monotonic()
        self.pipeline, self.repro, self.check = runs.pipeline, runs.repro, build_range.check
        pair = sorted(build_range.pair, key=lambda build: build is build_range.bug)
        self.conditions = [runs.conditions(build) for build in pair]
        self.plain = [runs.deciding_result(build) for build in pair]
        self.count = 0
        self._backend = NO_COMPILE if eager else None
        self._hangs = self.plain[BAD].outcome is Outcome.TIMEOUT
        self._longest = max(
            (each.seconds or 0 for each in self.plain if each.outcome is not Outcome.TIMEOUT),
            default=0,
        )
        usual = min(max(_LEAST_BUDGET, _RUNS_IN_BUDGET * self._longest), _MOST_BUDGET)
        self._budget = budget or usual

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def version(self, side: int) -> str:
        return self.conditions[side].build.name

    def acts_like(self, side: int, recording: Recording) -> bool:
        """A recording costs time and memory, so for those checks only the outcome counts."""
        result, plain = recording.result, self.plain[side]
        is_same = self.check.baseline or self.check.verdict(result) is self.check.verdict(plain)
        return bool(is_same) and end_alike(result, plain)

    def record_end(self, side: int, plan: Plan) -> Recording:
        """Record the repro as it is on one build, or raise ActsDifferentlyError."""
        recording = self.record(side, plan)
        build, result = self.conditions[side].build, recording.result
        if not self.acts_like(side, recording):
            saw = result.signature or ("it passes" if self.plain[side].failure else None)
            raise ActsDifferentlyError(
                f"the repro acts differently on {build} when its operator calls are recorded"
                f"{' without torch.compile' * bool(self._backend)}: "
                f"{saw or self.check.describe(result)}"
            )
        if not recording.has_begun:
            raise StoppedError("the repro's first process does not import torch")
        return recording

    def record(
        self, side: int, plan: Plan, donor: Recording | None = None, script: Repro | None = None
    ) -> Recording:
        """Record `script`, or else the repro. The results of `donor` are swapped in."""
        files = {"plan.json": plan.model_dump_json().encode(), **(donor.files if donor else {})}
        variables = {"TORCHBISECT_OPERATORS": _FOLDER}
        if plan.cost == "memory":  # otherwise malloc reuses freed memory, which hides a call's own
            variables["MALLOC_MMAP_THRESHOLD_"] = "65536"
        conditions = self._limited(side).measured
        result, collected = self.pipeline.executor.run_with(
            script or self.repro,
            conditions if script else replace(conditions, backend=self._backend),
            {f"{_FOLDER}/{name}": data for name, data in files.items()},
            variables,
            f"{_FOLDER}/output",
        )
        self._note(result)
        try:
            recording = Recording.read(result, collected)
        except ValueError:
            raise StoppedError("the log of its operator calls is damaged") from None
        if recording.limit and not plan.cost:  # the first calls may show a cost as well as all
            raise stopped_at(recording.limit)
        return recording if plan.saved is not None else replace(recording, files={})

    def run(self, side: int, script: Repro, *, warm: bool) -> Result:
        """Run a script without the recording."""
        result = self.pipeline.executor.run(script, self._limited(side), warm=warm)
        self._note(result)
        return result

    def _limited(self, side: int) -> Conditions:
        """A recorded run is slower, so the budget takes the place of the repro's timeout."""
        self.pipeline.progress.stop_if_cancelled()
        self._require_time()
        left = self._budget - self.seconds
        if self._hangs and side == BAD:
            left = min(left, 3 * self._longest + _SPARE_SECONDS)
        self.count += 1
        return replace(self.conditions[side], timeout=left)

    def _note(self, result: Result) -> None:
        if result.outcome is Outcome.TIMEOUT:
            self._require_time()
        else:
            self._longest = max(self._longest, result.seconds or 0)

    def _require_time(self) -> None:
        if self.seconds >= self._budget:
            raise StoppedError(f"its budget of {self._budget:g} s ran out (--budget)")
