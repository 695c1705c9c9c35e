"""Verdicts by what a repro prints."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from torchbisect.engine.checks.check import CheckName, Direction, Evidence, Run, Seen
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.checks.output.comparison import Difference, Output, compare
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.results.measurements import Sample
from torchbisect.runners.results.result import Conditions, Outcome, Result

_QUIET_RUNS = 3  # in a row that show no new noise, and twice that if the output has varied
_MOST_RUNS = 16


@dataclass(frozen=True)
class OutputCheck:
    """With two ends it follows the difference between them, and ignores every other one.

    With one end, a build has the other verdict if it differs from that end. With none, every
    build is GOOD, and each difference is a change.
    """

    tolerance: float | None = None
    good: Result | None = None
    bad: Result | None = None
    _outputs: dict[UUID, Output] = field(default_factory=dict, compare=False)
    _verdicts: dict[UUID, Verdict] = field(default_factory=dict, compare=False, init=False)

    name: CheckName = field(default="output", init=False)
    is_measured = compares_output = True
    varies_by_server = False
    baseline: Conditions | None = field(default=None, init=False)

    def against(self, baseline: Conditions) -> "OutputCheck":
        return self

    def can_judge(self, result: Result) -> bool:
        return result.measurements is None or result.measurements.baseline is None

    def needs_more_runs(self, result: Result) -> bool:
        output = self._learn(result)
        if output is None or len(result.samples) >= _MOST_RUNS:
            return False
        return output.quiet_runs < (2 * _QUIET_RUNS if output.varies else _QUIET_RUNS)

    def verdict(self, result: Result) -> Verdict:
        if result.id not in self._verdicts:
            self._verdicts[result.id] = self._judge(result)
        return self._verdicts[result.id]

    def describe(self, result: Result) -> str:
        if why := self.why_unknown(result):
            return why
        if not (self.good or self.bad):
            return "its output is recorded"
        words = {Verdict.GOOD: "the good output", Verdict.BAD: "the bad output"}
        return words.get(self.verdict(result), "neither the good nor the bad output")

    def describe_alike(self, result: Result) -> str:
        return "its output is the same"

    def values(self, samples: Sequence[Sample]) -> list[float]:
        return []

    def why_unknown(self, result: Result) -> str | None:
        if EXIT.verdict(result) is not Verdict.GOOD:
            return result.signature
        if (output := self._output(result)) is None:
            return "its output was not recorded, since no Python process ended normally"
        return "all of its output differs from run to run" if output.is_all_noise else None

    def direction(self, before: Result, after: Result) -> Direction | None:
        old, new = self.verdict(before), self.verdict(after)
        if old is not new:
            is_worse = new is Verdict.BAD or old is Verdict.GOOD
            return Direction.REGRESSION if is_worse else Direction.FIX
        is_open = old is Verdict.OTHER or not (self.good or self.bad)
        return Direction.CHANGED if is_open and self.difference(before, after) else None

    def evidence(self, before: Result, after: Result) -> Evidence:
        found = self.difference(before, after)
        return Evidence(self.name, difference=found.diff() if found else None)

    def following(self, good: Result, bad: Result) -> "OutputCheck":
        return replace(self, good=good, bad=bad)

    def for_hybrids(self, good: Result, bad: Result) -> "OutputCheck":
        """A traced run is a single run, so the ends whose noise is known stay the ends."""
        return self

    def for_variants(self, good: Result, bad: Result) -> "OutputCheck":
        """A smaller script prints other things, so any steady difference counts."""
        return OutputCheck(self.tolerance)

    def shown_by(self, run_good: Run, run_bad: Run) -> Seen | None:
        if not _printed(bad := run_bad()):
            return None
        if not (_printed(good := run_good()) and self._differ([good], [bad])):
            return None
        # A second run of each tells noise from a change.
        return Seen(good, bad) if self._differ([good, run_good()], [bad, run_bad()]) else None

    def tightened(self, seen: Seen) -> "OutputCheck":
        return self

    def asked_about(self, results: Sequence[Result], bad: Result | None) -> None:
        return None

    def difference(self, before: Result, after: Result) -> Difference | None:
        old, new = self._output(before), self._output(after)
        return compare(old, new) if old and new else None

    def _differ(self, good: Sequence[Result], bad: Sequence[Result]) -> bool:
        old, new = (Output([*map(_printed, runs)], (), self.tolerance) for runs in (good, bad))
        return bool(compare(old, new))

    def _judge(self, result: Result) -> Verdict:
        if self.why_unknown(result):
            return Verdict.UNKNOWN
        good, bad = self.good, self.bad
        if good and bad and (followed := self.difference(good, bad)):
            like_good, like_bad = (
                (found := self.difference(end, result)) is not None
                and found.old_marks.isdisjoint(from_end.old_marks)
                for end, from_end in ((good, followed), (bad, followed.mirrored))
            )
            if like_good == like_bad:  # it is like both where it has noise
                return Verdict.UNKNOWN if like_good else Verdict.OTHER
            return Verdict.GOOD if like_good else Verdict.BAD
        if good:
            return Verdict.BAD if not bad and self.difference(good, result) else Verdict.GOOD
        return Verdict.BAD if bad and not self.difference(bad, result) else Verdict.GOOD

    def _output(self, result: Result) -> Output | None:
        if result.id not in self._outputs and (output := self._learn(result)):
            self._outputs[result.id] = output
        return self._outputs.get(result.id)

    def _learn(self, result: Result) -> Output | None:
        texts = [sample.output for sample in result.samples if sample.output is not None]
        return Output(texts, _version_strings(result), self.tolerance) if texts else None


def _printed(result: Result) -> str:
    """The output of a run that passed."""
    if result.outcome is not Outcome.PASS or not result.samples:
        return ""
    return result.samples[0].output or ""


def _version_strings(result: Result) -> list[str]:
    """The names of the build that do not look like X.Y.Z. A bare X.Y could be a result too."""
    build = result.conditions.build.installed
    return [name for name in (build.commit, build.commit and build.commit[:7]) if name]
