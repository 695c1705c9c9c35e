"""The range that the rungs hand on, and the search run on real builds inside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from runners.builds.build import Wanted
from runners.failures.failure import Failure
from runners.failures.same_bug import same_bug
from runners.failures.signature import matches
from runners.results.result import Result
from service.bisect.answer import Request
from service.bisect.build_runs import Trials
from service.checks.changes import Sameness
from service.search.boundary import Search, Seen


class RungSkippedError(Exception):
    """Says why a rung passes its range on."""


@dataclass(frozen=True)
class Span:
    """Two tested builds, of which one has the bug that is followed and the other has not."""

    old: Wanted
    new: Wanted
    bug_is_new: bool
    see: Callable[[Result], Seen]
    confidence: float = 0
    flaky: bool = False
    hidden_at: Wanted | None = None  # inside, next to the bug: a build that fails in another way

    @property
    def bug(self) -> Wanted:
        return self.new if self.bug_is_new else self.old

    @property
    def pair(self) -> tuple[Wanted, Wanted]:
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


def follower(bug: Failure, other_end: Failure | None, same: Sameness) -> Callable[[Result], Seen]:
    """If the other end fails too, its failure counts as the absence of the bug."""

    def see(result: Result) -> Seen:
        if not result.outcome.is_evidence:
            return Seen.UNTESTABLE
        if result.failure and same(result.failure, bug):
            return Seen.BUG
        clear = not result.failure or (other_end and same(result.failure, other_end))
        return Seen.CLEAR if clear else Seen.OTHER

    return see


def narrow(
    trials: Trials,
    span: Span,
    between: Sequence[Wanted | None],
    *,
    steady: bool,
    checkpoints: Sequence[Wanted | None] = (),
) -> Span | None:
    """`between` is oldest first, with None for what cannot be tested.

    Gives None if the ends do not hold: the bug shows at both, or at neither.
    """
    line = [span.old, *between, span.new][:: 1 if span.bug_is_new else -1]
    builds = {position: wanted for position, wanted in enumerate(line) if wanted}
    search = Search(
        len(line),
        steady=steady,
        untestable=set(range(len(line))) - builds.keys(),
        checkpoints=[position for position, wanted in builds.items() if wanted in checkpoints],
    )
    stored, installed = trials.ever_run(span.old.package), trials.installed()
    for position, wanted in builds.items():
        if wanted in (span.old, span.new) or wanted.name in stored:
            for result in trials.results(wanted):
                search.record(position, span.see(result), fresh=trials.is_fresh(result))
    at_hand = {position for position, wanted in builds.items() if wanted.name in installed}
    while (following := search.next(at_hand)) is not None:
        _show(trials, span, between, None)
        trials.fetch_ahead(builds[position] for position in search.upcoming(following, at_hand))
        search.record(following, span.see(trials.run(builds[following])))
    boundary = search.boundary()
    if boundary is None:
        return None
    old, new = [builds[boundary.clear], builds[boundary.bug]][:: 1 if span.bug_is_new else -1]
    hidden_at = None if boundary.hidden_at is None else builds[boundary.hidden_at]
    if hidden_at is None and {old, new} == {span.old, span.new}:
        hidden_at = span.hidden_at
    flaky = span.flaky or boundary.flaky
    _show(trials, span, between, (old, new))
    return replace(
        span, old=old, new=new, confidence=boundary.confidence, flaky=flaky, hidden_at=hidden_at
    )


def _show(
    trials: Trials, span: Span, between: Sequence[Wanted | None], found: Sequence[Wanted] | None
) -> None:
    """Until a pair is `found`: the first build with the bug, and the clear one before it."""
    if not between:
        return
    line = [span.old, *between, span.new]
    if found is None:
        tried = [w for w in line if w and trials.was_tried(w)][:: 1 if span.bug_is_new else -1]
        seen = {wanted: span.see(trials.deciding_result(wanted)) for wanted in tried}
        bug = next((wanted for wanted in tried if seen[wanted] is Seen.BUG), tried[-1])
        clear = [wanted for wanted in tried[: tried.index(bug)] if seen[wanted] is Seen.CLEAR]
        found = [(clear or tried[:1])[-1], bug]
    first, last = sorted(map(line.index, found))
    trials.trail.show(len(line) - 1, trials.marks(line), [(first, last)])
