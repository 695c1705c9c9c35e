"""Run a repro on the two builds under the probe that records its operator calls."""

from collections.abc import Callable
from dataclasses import replace

from torchbisect.engine.bisect.operators.recording import MOST_BYTES, MOST_CALLS, Plan, Recording
from torchbisect.engine.trials.pair import Pair, Trial, longest_run
from torchbisect.engine.trials.side import BAD, Side
from torchbisect.runners.execution.overlays import NO_COMPILE
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Result

_FOLDER = ".torchbisect-operators"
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
    def __init__(self, pair: Pair, *, eager: bool, show: Callable[[str], None]) -> None:
        """With `eager`, the repro runs with torch.compile turned off. `show` gets the progress."""
        self.pair = pair
        self.repro, self.check, self.plain = pair.repro, pair.check, pair.results
        self._backend = NO_COMPILE if eager else None
        self._show = show
        self._longest = longest_run(pair.results)

    def version(self, side: Side) -> str:
        return self.pair.conditions[side].build.name

    def acts_like(self, side: Side, recording: Recording) -> bool:
        return self.pair.acts_like(side, recording.result)

    def record_end(self, side: Side, plan: Plan) -> Recording:
        """Record the repro as it is on one build, or raise ActsDifferentlyError."""
        recording = self.record(side, plan)
        build, result = self.pair.conditions[side].build, recording.result
        if not self.acts_like(side, recording):
            saw = result.signature or ("it passes" if self.plain[side].failure else None)
            how = " without torch.compile" if self._backend else ""
            raise ActsDifferentlyError(
                f"the repro acts differently on {build} when its operator calls are recorded{how}: "
                f"{saw or self.check.describe(result)}"
            )
        if not recording.has_begun:
            raise StoppedError("the repro's first process does not import torch")
        return recording

    def record(
        self, side: Side, plan: Plan, donor: Recording | None = None, script: Repro | None = None
    ) -> Recording:
        """Record `script`, or else the repro. The results of `donor` are swapped in."""
        files = {"plan.json": plan.model_dump_json().encode(), **(donor.files if donor else {})}
        variables = {"TORCHBISECT_OPERATORS": _FOLDER}
        if plan.cost == "memory":  # otherwise malloc reuses freed memory, which hides a call's own
            variables["MALLOC_MMAP_THRESHOLD_"] = "65536"
        trial = Trial(
            script=script,
            measured=True,
            backend=None if script else self._backend,
            files={f"{_FOLDER}/{name}": data for name, data in files.items()},
            variables=variables,
            collect=f"{_FOLDER}/output",
        )
        what = "swap the results of" if donor else "record the"
        result = self._trial(side, trial, f"{what} {plan.level} calls")
        try:
            recording = Recording.read(replace(result, collected={}), result.collected)
        except ValueError:
            raise StoppedError("the log of its operator calls is damaged") from None
        if recording.limit and not plan.cost:  # the first calls may show a cost as well as all
            raise stopped_at(recording.limit)
        return recording if plan.saved is not None else replace(recording, files={})

    def run(self, side: Side, script: Repro, *, warm: bool) -> Result:
        """Run a script without the recording."""
        return self._trial(
            side, Trial(script=script, warm=warm, measured=True), "run a script of one call"
        )

    def _trial(self, side: Side, trial: Trial, what: str) -> Result:
        self._show(f"run {self.pair.slots.count + 1}: {what} on {self.version(side)}")
        if self.pair.hangs and side is BAD:
            trial = replace(trial, usual_seconds=self._longest)
        result = self.pair.trial(side, trial)
        self._longest = max(self._longest, longest_run([result]))
        return result
