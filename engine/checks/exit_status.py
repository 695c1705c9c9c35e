"""The exit check: a repro that fails, crashes or times out shows a bug."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torchbisect.engine.checks.check import CheckName, CheckOptions, Direction, Evidence, Run, Seen
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.patterns import is_found
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.same_bug import Strictness, same_bug
from torchbisect.runners.failures.signature import matches, root_signature
from torchbisect.runners.repro.header import Header
from torchbisect.runners.results.measurements import Sample
from torchbisect.runners.results.result import Conditions, Outcome, Result


@dataclass(frozen=True)
class ExitCheck:
    """Every failure is BAD, until `following` names the two ends of one change."""

    options: CheckOptions = field(default_factory=CheckOptions)
    good: Result | None = None  # if it failed too, its failure counts as GOOD
    bad: Result | None = None
    strictness: Strictness = Strictness.BUG
    is_altered: bool = False  # it judges hybrids or other forms of the script, and not builds

    name: CheckName = field(default="exit", init=False)
    is_measured = compares_output = varies_by_server = False
    baseline: Conditions | None = field(default=None, init=False)

    def against(self, baseline: Conditions) -> "ExitCheck":
        return self

    def can_judge(self, result: Result) -> bool:
        return True

    def needs_more_runs(self, result: Result) -> bool:
        return False

    def why_unknown(self, result: Result) -> str | None:
        return None if result.outcome.is_evidence else result.signature

    def evidence(self, before: Result, after: Result) -> Evidence:
        return Evidence(self.name)

    def verdict(self, result: Result) -> Verdict:
        if not result.outcome.is_evidence:
            return Verdict.UNKNOWN
        if not result.failure:
            is_like_neither = self.is_altered and self.good and self.good.failure
            return Verdict.OTHER if is_like_neither else Verdict.GOOD
        if self.bad is None or self._fail_alike(result, self.bad):
            return Verdict.BAD
        return Verdict.GOOD if self.good and self._fail_alike(result, self.good) else Verdict.OTHER

    def describe(self, result: Result) -> str:
        return result.outcome

    def describe_alike(self, result: Result) -> str:
        return (
            f"it fails on both with {result.signature}" if result.failure else "it passes on both"
        )

    def values(self, samples: Sequence[Sample]) -> list[float]:
        return []

    def direction(self, before: Result, after: Result) -> Direction | None:
        if before.failure and after.failure:
            return None if self._fail_alike(before, after) else Direction.CHANGED
        if before.failure:
            return Direction.FIX
        return Direction.REGRESSION if after.failure else None

    def following(self, good: Result, bad: Result) -> "ExitCheck":
        return replace(self, good=good, bad=bad)

    def for_hybrids(self, good: Result, bad: Result) -> "ExitCheck":
        """With a loose match, every broken hybrid would look like the bug.

        So the signature must be the same to the letter, unless it varies from run to run.
        """
        is_steady = all(
            root_signature(traced.failure) == root_signature(plain.failure)
            for traced, plain in ((good, self.good), (bad, self.bad))
            if plain and plain.failure and traced.failure
        )
        strictness = Strictness.SIGNATURE if is_steady else Strictness.BUG
        return ExitCheck(good=good, bad=bad, strictness=strictness, is_altered=True)

    def for_variants(self, good: Result, bad: Result) -> "ExitCheck":
        """`--match` still names the bug. `--any-failure` would let a script drift to another."""
        options = replace(self.options, any_failure=False)
        return ExitCheck(options, good, bad, Strictness.VARIANT, is_altered=True)

    def shown_by(self, run_good: Run, run_bad: Run) -> Seen | None:
        """Most forms lose the bug, so the bad build goes first, unless it would hang."""
        hangs = self.bad is not None and self.bad.outcome is Outcome.TIMEOUT
        good = run_good() if hangs else None
        if good and not self._ends_like_good(good):
            return None
        if self.verdict(bad := run_bad()) is not Verdict.BAD:
            return None
        good = good or run_good()
        return Seen(good, bad) if self._ends_like_good(good) else None

    def tightened(self, seen: Seen) -> "ExitCheck":
        return self

    def asked_about(self, results: Sequence[Result], bad: Result | None) -> list[Result] | None:
        if self.options.match is not None:
            return [each for each in results if each.failure and self._matches(each.failure)]
        if not (bad and bad.failure):
            return None
        # A message may be reworded a little in each release, so go outwards from the bad one.
        start, found = results.index(bad), [bad]
        for other in [*results[start:], *results[start::-1]]:
            if any(self._fail_alike(other, known) for known in found):
                found.append(other)
        return found

    def _ends_like_good(self, result: Result) -> bool:
        """Two ends can fail so alike that a form of the script matches both."""
        if self.good and self.good.failure:
            return self._fail_alike(result, self.good)
        return result.outcome is Outcome.PASS

    def _fail_alike(self, first: Result, second: Result) -> bool:
        a, b = first.failure, second.failure
        if not (a and b):
            return False
        if self._matches(a) or self._matches(b):
            return self._matches(a) and self._matches(b)
        package = second.conditions.build.package
        return self.options.any_failure or same_bug(a, b, self.strictness, package=package)

    def _matches(self, failure: Failure) -> bool:
        pattern = self.options.match
        return pattern is not None and matches(pattern, failure, self.options.variables)


EXIT = ExitCheck()


def end_alike(a: Result, b: Result) -> bool:
    """Whether two runs have the same outcome, and if they failed, the same bug."""
    return a.outcome is b.outcome and EXIT.direction(a, b) is None


def is_known_bad(header: Header, result: Result) -> bool:
    """Whether the header's `known-bad` lists this environment, and this failure if there is one."""
    environment = result.conditions.environment
    return any(
        environment
        and rule.applies_to(environment.packages)
        and is_found(rule.test, result.test_id or "")
        and (not result.failure or matches(rule.match, result.failure, {}))
        for rule in header.options.known_bad
    )
