"""Where, along a row of results, behaviour changes."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from runners.failures.failure import Failure
from runners.failures.same_bug import same_bug
from runners.results.result import Outcome, Result


class Direction(StrEnum):
    REGRESSION = "regression"
    FIX = "fix"
    CHANGED = "changed"


@dataclass(frozen=True)
class Change:
    direction: Direction
    before: Result
    after: Result
    last_pass: Result | None  # the newest pass that is no newer than `before`


Sameness = Callable[[Failure, Failure], bool]


def direction_between(before: Result, after: Result, same: Sameness = same_bug) -> Direction | None:
    if before.failure and after.failure:
        return None if same(before.failure, after.failure) else Direction.CHANGED
    if before.failure:
        return Direction.FIX
    return Direction.REGRESSION if after.failure else None


def find_changes(oldest_first: Iterable[Result], same: Sameness = same_bug) -> list[Change]:
    """Skips and errors say nothing, so a change reaches across them."""
    changes = []
    last_pass = None
    evidence = (result for result in oldest_first if result.outcome.is_evidence)
    for before, after in itertools.pairwise(evidence):
        if before.outcome is Outcome.PASS:
            last_pass = before
        if direction := direction_between(before, after, same):
            changes.append(Change(direction, before, after, last_pass))
    return changes


def compile_remark(before: Result, after: Result) -> str | None:
    """A pass that compiled nothing tells another story than one that did."""
    for passing, failing in [(before, after), (after, before)]:
        if passing.compiled_nothing:
            breaks = (
                f" ({counted(passing.graph_breaks, 'graph break')})" if passing.graph_breaks else ""
            )
            remark = f"{passing.conditions.build.name} compiled no graph{breaks}"
            if failing.graphs:
                other = failing.conditions.build.name
                remark += f", while {other} compiled {counted(failing.graphs, 'graph')}"
            return (
                f"{remark}. Its pass ran the code eagerly, and does not show that compiling worked."
            )
    return None


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
