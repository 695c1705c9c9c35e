"""The interface of a check. Code outside this folder asks a check, and never judges by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from runners.results.result import Result
from service.search.verdict import Verdict


class Direction(StrEnum):
    REGRESSION = "regression"
    FIX = "fix"
    CHANGED = "changed"


@dataclass(frozen=True)
class CheckOptions:
    match: str | None = None  # the bug is any failure that matches this regular expression
    any_failure: bool = False


class Check(Protocol):
    def verdict(self, result: Result) -> Verdict: ...

    def describe(self, result: Result) -> str:
        """What the check saw in the result, in a few words for a line of progress."""

    def direction(self, before: Result, after: Result) -> Direction | None:
        """How the repro changed from one build to a newer one. None if it did not."""

    def following(self, good: Result, bad: Result) -> "Check":
        """The check for one change: only the bug that `bad` shows is BAD."""

    def for_hybrids(self, good: Result, bad: Result) -> "Check":
        """A stricter check for the lines rung, given a traced run of each end."""

    def asked_about(self, results: Sequence[Result], bad: Result | None) -> list[Result] | None:
        """The results that show the bug that the user named. None if the user named none.

        `results` are oldest first, and `bad` is the one of the build given as `--bad`.
        """
