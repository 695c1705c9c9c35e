"""The range that the rungs hand on, and the search run on real builds inside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from runners.builds.build import BuildRef
from runners.failures.failure import Failure
from runners.failures.same_bug import same_bug
from runners.failures.signature import matches
from runners.results.result import Result
from service.bisect.answer import Request
from service.bisect.build_runs import BuildRuns
from service.checks.changes import Sameness
from service.search.boundary import Search, Verdict


class RungSkippedError(Exception):
    """Says why a rung passes its range on."""


@dataclass(frozen=True)
class BuildRange:
    """Two tested builds, of which one has the bug that is followed and the other has not."""

    old: BuildRef
    new: BuildRef
    bug_is_new: bool
    see: Callable[[Result], Verdict]
    confidence: float = 0
    flaky: bool = False
    hidden_at: BuildRef | None = None  # inside, next to the bug: a build that fails in another way

    @property
    def bug(self) -> BuildRef:
        return self.new if self.bug_is_new else self.old

    @property
    def pair(self) -> tuple[BuildRef, BuildRef]:
        """The narrowest two that differ, oldest first."""
        if self.hidden_at is None:
            return self.old, self.new
        return (self.hidden_at, self.new) if self.bug_is_new else (self.old, self.hidden_at)


def sameness(request: Request) -> Sameness:
    """When two failures count as one bug."""

    def same(a: Failure, b: Failure) -> bool:
        if request.match is not None and (matches(request.match, a) or matches(request.match, b)):
            return matches(request.match, a) and matches(request.match, b)
        return request.any_failure or same_bug(a, b)

    return same


def follower(
    bug: Failure, other_end: Failure | None, same: Sameness
) -> Callable[[Result], Verdict]:
    """If the other end fails too, its failure counts as the absence of the bug."""

    def see(result: Result) -> Verdict:
        if not result.outcome.is_evidence:
            return Verdict.UNKNOWN
        if result.failure and same(result.failure, bug):
            return Verdict.BAD
        clear = not result.failure or (other_end and same(result.failure, other_end))
        return Verdict.GOOD if clear else Verdict.OTHER

    return see


def narrow(
    runs: BuildRuns,
    build_range: BuildRange,
    between: Sequence[BuildRef | None],
    *,
    steady: bool,
    checkpoints: Sequence[BuildRef | None] = (),
) -> BuildRange | None:
    """`between` is oldest first, with None for what cannot be tested.

    Gives None if the ends do not hold: the bug shows at both, or at neither.
    """
    line = [build_range.old, *between, build_range.new][:: 1 if build_range.bug_is_new else -1]
    builds = {position: build_ref for position, build_ref in enumerate(line) if build_ref}
    search = Search(
        len(line),
        steady=steady,
        untestable=set(range(len(line))) - builds.keys(),
        checkpoints=[
            position for position, build_ref in builds.items() if build_ref in checkpoints
        ],
    )
    stored, cached = runs.ever_run(build_range.old.package), runs.pipeline.cache.installed()
    for position, build_ref in builds.items():
        if build_ref in (build_range.old, build_range.new) or build_ref.name in stored:
            for result in runs.results(build_ref):
                search.record(position, build_range.see(result), fresh=runs.is_fresh(result))
    installed = {
        position
        for position, build_ref in builds.items()
        if (build_ref.distribution or build_ref.package, build_ref.name) in cached
    }
    while (following := search.next(installed)) is not None:
        _show(runs, build_range, between, None)
        runs.fetch_ahead(builds[position] for position in search.upcoming(following, installed))
        search.record(following, build_range.see(runs.run(builds[following])))
    boundary = search.boundary()
    if boundary is None:
        return None
    old, new = [builds[boundary.clear], builds[boundary.bug]][
        :: 1 if build_range.bug_is_new else -1
    ]
    hidden_at = None if boundary.hidden_at is None else builds[boundary.hidden_at]
    if hidden_at is None and {old, new} == {build_range.old, build_range.new}:
        hidden_at = build_range.hidden_at
    flaky = build_range.flaky or boundary.flaky
    _show(runs, build_range, between, (old, new))
    return replace(
        build_range,
        old=old,
        new=new,
        confidence=boundary.confidence,
        flaky=flaky,
        hidden_at=hidden_at,
    )


def _show(
    runs: BuildRuns,
    build_range: BuildRange,
    between: Sequence[BuildRef | None],
    found: Sequence[BuildRef] | None,
) -> None:
    """Until a pair is `found`: the first build with the bug, and the clear one before it."""
    if not between:
        return
    line = [build_range.old, *between, build_range.new]
    if found is None:
        tried = [w for w in line if w and runs.was_tried(w)][:: 1 if build_range.bug_is_new else -1]
        seen = {build_ref: build_range.see(runs.deciding_result(build_ref)) for build_ref in tried}
        bug = next((build_ref for build_ref in tried if seen[build_ref] is Verdict.BAD), tried[-1])
        clear = [
            build_ref for build_ref in tried[: tried.index(bug)] if seen[build_ref] is Verdict.GOOD
        ]
        found = [(clear or tried[:1])[-1], bug]
    first, last = sorted(map(line.index, found))
    runs.ladder.show(len(line) - 1, runs.marks(line), [(first, last)])
