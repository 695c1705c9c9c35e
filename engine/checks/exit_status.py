"""The exit check: a repro that fails, crashes or times out shows a bug."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torchbisect.engine.checks.check import CheckName, CheckOptions, Direction, Evidence
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.patterns import is_found
from torchbisect.runners.failures.failure import Failure
from torchbisect.runners.failures.same_bug import same_bug
from torchbisect.runners.failures.signature import matches, root_cause, signature
from torchbisect.runners.repro.header import Header
from torchbisect.runners.results.result import Conditions, Result


@dataclass(frozen=True)
class ExitCheck:
    """Every failure is BAD, until `following` names the two ends of one change."""

    options: CheckOptions = field(default_factory=CheckOptions)
    good: Result | None = None  # if it failed too, its failure counts as GOOD
    bad: Result | None = None

    name: CheckName = field(default="exit", init=False)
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
            return Verdict.GOOD
        if self.bad is None or self._fail_alike(result, self.bad):
            return Verdict.BAD
        return Verdict.GOOD if self.good and self._fail_alike(result, self.good) else Verdict.OTHER

    def describe(self, result: Result) -> str:
        return result.outcome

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
            _root_signature(traced.failure) == _root_signature(plain.failure)
            for traced, plain in ((good, self.good), (bad, self.bad))
            if plain and plain.failure and traced.failure
        )
        return _HybridCheck(good=good, bad=bad, same_signature=is_steady)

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

    def _fail_alike(self, first: Result, second: Result) -> bool:
        a, b = first.failure, second.failure
        if not (a and b):
            return False
        if self._matches(a) or self._matches(b):
            return self._matches(a) and self._matches(b)
        return self.options.any_failure or same_bug(a, b)

    def _matches(self, failure: Failure) -> bool:
        pattern = self.options.match
        return pattern is not None and matches(pattern, failure, self.options.variables)


@dataclass(frozen=True)
class _HybridCheck(ExitCheck):
    same_signature: bool = True

    def verdict(self, result: Result) -> Verdict:
        for end, verdict in ((self.bad, Verdict.BAD), (self.good, Verdict.GOOD)):
            if end and end_alike(result, end) and self._has_signature_of(result, end):
                return verdict
        return Verdict.OTHER

    def _has_signature_of(self, result: Result, end: Result) -> bool:
        if not (self.same_signature and result.failure and end.failure):
            return True
        # A broken hybrid raises Python's own types. A package rewords its own from time to time.
        is_of_package = bool(end.failure.chain) and "." in root_cause(end.failure).type
        return is_of_package or _root_signature(result.failure) == _root_signature(end.failure)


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


def _root_signature(failure: Failure) -> str:
    """The signature without the exceptions that wrap the cause, which differ between builds."""
    return signature(replace(failure, chain=(root_cause(failure),)) if failure.chain else failure)
