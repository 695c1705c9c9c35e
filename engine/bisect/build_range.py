"""The range of builds that each rung narrows, and the search of the builds inside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.checks.check import Check
from torchbisect.engine.search.boundary import Search
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.pair import Pair
from torchbisect.engine.trials.side import BAD, GOOD, Side
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.results.result import Result


class RungSkippedError(Exception):
    """A rung cannot run, and leaves the range as it is. The message says why."""


@dataclass(frozen=True)
class BuildRange:
    """Two tested builds, of which one has the bug that is followed and the other has not."""

    old: BuildRef
    new: BuildRef
    bug_is_new: bool
    check: Check  # it follows this one bug
    confidence: float = 0
    flaky: bool = False
    # A build in the range, next to the bad end, that fails in another way.
    hidden_at: BuildRef | None = None

    @property
    def bug(self) -> BuildRef:
        return self.new if self.bug_is_new else self.old

    @property
    def pair(self) -> tuple[BuildRef, BuildRef]:
        """The two closest builds that behave differently, oldest first."""
        if self.hidden_at is None:
            return self.old, self.new
        return (self.hidden_at, self.new) if self.bug_is_new else (self.old, self.hidden_at)

    @property
    def newer(self) -> Side:
        return BAD if self.bug_is_new else GOOD

    def end(self, side: Side) -> BuildRef:
        """The build of `pair` on this side."""
        old, new = self.pair
        return new if side is self.newer else old

    def for_trials(self, runs: BuildRuns, search: str = "rungs") -> Pair:
        return runs.pair(self.end(GOOD), self.end(BAD), self.newer, self.check, search)


def narrow(
    runs: BuildRuns,
    build_range: BuildRange,
    between: Sequence[BuildRef | None],
    *,
    steady: bool,
    checkpoints: Sequence[BuildRef | None] = (),
) -> BuildRange | None:
    """Search the builds inside a range, and return the narrower range.

    `between` is oldest first, with None for a build that cannot be tested. Returns None if more
    runs contradict the ends: the bug shows at both, or at neither.
    """
    line = [build_range.old, *between, build_range.new]
    line = line if build_range.bug_is_new else line[::-1]
    builds = {position: build for position, build in enumerate(line) if build}
    search = Search(
        len(line),
        steady=steady or runs.is_measuring,
        untestable=set(range(len(line))) - builds.keys(),
        checkpoints=[position for position, build in builds.items() if build in checkpoints],
    )

    def record(position: int, result: Result) -> None:
        """A measured result is made of several runs, so it needs no repeat to confirm it."""
        for _ in range(2 if runs.is_measuring else 1):
            fresh = runs.is_measuring or runs.is_fresh(result)
            search.record(position, build_range.check.verdict(result), fresh=fresh)

    stored, cached = runs.ever_run(build_range.old.package), runs.pipeline.cache.installed()
    for position, build in builds.items():
        if build in (build_range.old, build_range.new) or build.name in stored:
            for result in runs.results(build):
                record(position, result)
    installed = {
        position
        for position, build in builds.items()
        if (build.distribution or build.package, build.name) in cached
    }
    while (next_position := search.next(installed)) is not None:
        if (exists := builds[next_position].exists) and not exists():
            search.leave_out(next_position)
            continue
        _show(runs, build_range, between, None)
        runs.fetch_ahead(builds[position] for position in search.upcoming(next_position, installed))
        record(next_position, runs.run(builds[next_position]))
    boundary = search.boundary()
    if boundary is None:
        return None
    good, bad = builds[boundary.clear], builds[boundary.bug]
    old, new = (good, bad) if build_range.bug_is_new else (bad, good)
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
    """Record the range that is left: `found`, or the first bad build and the good one before."""
    if not between:
        return
    line = [build_range.old, *between, build_range.new]
    if found is None:
        tried = [build for build in line if build and runs.was_tried(build)]
        tried = tried if build_range.bug_is_new else tried[::-1]
        verdicts = {
            build: build_range.check.verdict(runs.deciding_result(build)) for build in tried
        }
        first_bad = next((build for build in tried if verdicts[build] is Verdict.BAD), tried[-1])
        good = [
            build for build in tried[: tried.index(first_bad)] if verdicts[build] is Verdict.GOOD
        ]
        found = [good[-1] if good else tried[0], first_bad]
    first, last = sorted(map(line.index, found))
    runs.ladder.show(len(line) - 1, runs.marks(line), [(first, last)])
