"""One change of the release rung, taken down the other rungs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from runners.builds.build import Kind, Wanted
from runners.builds.versions import AnyCatalog
from runners.results.result import Outcome, Result
from service.bisect.answer import RUNGS, FoundChange, Request, Rung, RungReport, Suspect, Tested
from service.bisect.build_range import RungSkippedError, Span, sameness
from service.bisect.build_runs import Trials
from service.bisect.commit import CommitRung
from service.bisect.layers import find_layer
from service.bisect.lines.rung import LinesFindings, LinesRung
from service.bisect.lines.suspects import find_suspects
from service.bisect.nightly import search_nightlies
from service.checks.changes import Change, Direction, compile_remark, direction_between
from service.history.commit import History, HistoryError
from service.history.sources import Repository, open_history


@dataclass
class _Way:
    """What the rungs so far have found."""

    span: Span
    rungs: list[RungReport]
    history: CommitRung | None = None
    commits: int | None = None
    suspects: list[Suspect] = field(default_factory=list)
    lines: LinesFindings = field(default_factory=LinesFindings)
    notes: list[str] = field(default_factory=list)


class Descent:
    def __init__(
        self, trials: Trials, request: Request, catalog: AnyCatalog, repository: Repository
    ) -> None:
        self._trials = trials
        self._request = request
        self._catalog = catalog
        self._repository = repository
        self._shas: dict[Wanted, str] = {}

    def follow(self, change: Change, span: Span, *, other_bug: bool) -> FoundChange:
        request, trail = self._request, self._trials.trail
        way = _Way(span, [self._report("release", span, [span.old, span.new])])
        steps = {"nightly": self._nightly, "commit": self._commit, "lines": self._lines}
        for rung in RUNGS[1 : RUNGS.index(request.until) + 1]:
            trail.begin(rung, f"{change.direction} from {span.old.name} to {span.new.name}")
            try:
                if rung in request.skip or other_bug:
                    raise RungSkippedError(
                        "this is another bug" if other_bug else "--skip names it"
                    )
                way.rungs.append(steps[rung](way))
            except (RungSkippedError, HistoryError) as error:
                way.rungs.append(RungReport(rung=rung, status="skipped", reason=str(error)))
            trail.end(way.rungs[-1])
        found = self._found(change, way)
        found.other_bug = other_bug
        if not other_bug and request.until != "release":
            found.layer = find_layer(self._trials, way.span)
        return found

    def _nightly(self, way: _Way) -> RungReport:
        way.span, line = search_nightlies(
            self._trials, way.span, self._catalog, steady=self._request.steady
        )
        return self._report("nightly", way.span, line)

    def _commit(self, way: _Way) -> RungReport:
        way.history = self._commit_rung(way.span)
        commits = way.history.search()
        self._shas |= commits.shas
        way.span, way.commits, way.suspects = commits.span, commits.count, commits.suspects
        way.notes += commits.notes
        line = sorted(commits.positions, key=commits.positions.__getitem__)
        return self._report("commit", way.span, line)

    def _lines(self, way: _Way) -> RungReport:
        self._confirm_cold(way.span)
        rung = LinesRung(self._trials, way.span, self._request.budget)
        way.lines = rung.search()
        way.notes += way.lines.notes
        if way.lines.hunks:
            self._blame(way, rung)
        old, new = way.span.pair
        return RungReport(
            rung="lines",
            status="done",
            before=old.name,
            after=new.name,
            runs=rung.experiments.count,
            seconds=round(rung.seconds, 1),
        )

    def _blame(self, way: _Way, rung: LinesRung) -> None:
        """Where the commit rung was left out, only a history that the user has named is read."""
        is_named = "commit" in self._request.skip and self._request.repo
        try:
            history = way.history or (self._commit_rung(way.span) if is_named else None)
            if history is None:
                return
            with self._trials.lab.progress.step("look for the commits that wrote those lines"):
                first = find_suspects(rung, way.lines.hunks, history)
        except HistoryError as error:
            way.notes.append(f"The history of the guilty lines cannot be read: {error}")
            return
        way.commits = len(history.steps()) if way.commits is None else way.commits
        named = {suspect.commit for suspect in first}
        way.suspects = first + [each for each in way.suspects if each.commit not in named]

    def _commit_rung(self, span: Span) -> CommitRung:
        if isinstance(history := self._history, HistoryError):
            raise history
        return CommitRung(
            self._trials, span, self._repository, history, steady=self._request.steady
        )

    def _confirm_cold(self, span: Span) -> None:
        for end in span.pair:
            self._trials.confirm_cold(end)

    @cached_property
    def _history(self) -> History | HistoryError:
        try:
            return open_history(self._repository, self._trials.lab)
        except HistoryError as error:
            return error

    def _tested(self, wanted: Wanted) -> Tested:
        tested = self._trials.tested(wanted)
        tested.commit = self._shas.get(wanted, tested.commit)
        return tested

    def _report(self, rung: Rung, span: Span, line: Iterable[Wanted]) -> RungReport:
        tested = [self._tested(wanted) for wanted in line if self._trials.was_tried(wanted)]
        return RungReport(
            rung=rung, status="done", before=span.old.name, after=span.new.name, tested=tested
        )

    def _found(self, change: Change, way: _Way) -> FoundChange:
        trials, span = self._trials, way.span
        old, new = span.pair
        self._confirm_cold(span)
        before, after = trials.deciding_result(old), trials.deciding_result(new)
        direction = direction_between(before, after, sameness(self._request)) or change.direction
        passed = trials.deciding_result(span.old).outcome is Outcome.PASS
        last_pass = (
            span.old.name
            if passed
            else change.last_pass.conditions.build.name
            if change.last_pass
            else None
        )
        ends = [self._tested(old), self._tested(new)]
        notes = []
        if direction is Direction.CHANGED and span.bug_is_new:
            notes.append(
                f"{old.name} fails in another way, which may hide this bug: it may be older."
            )
        elif direction is Direction.CHANGED:
            notes.append(f"{new.name} fails in another way, so this bug may only be hidden.")
        notes += [
            f"{end.version} could not be run again to confirm it."
            for end in ends
            if end.runs < 2 and not span.hidden_at
        ]
        notes += filter(None, [compile_remark(before, after)])
        return FoundChange(
            direction=direction,
            before=ends[0],
            after=ends[1],
            last_pass=last_pass,
            compare_url=self._compare_url(self._tested(span.old), self._tested(span.new)),
            pin=None,
            confidence=round(span.confidence, 4),
            bug_is_new=span.bug_is_new,
            flaky=span.flaky,
            moved=_moved(before, after),
            commits=way.commits,
            notes=notes + way.notes,
            suspects=way.suspects,
            lines=way.lines.lines,
            proof=way.lines.proof,
            leads=way.lines.leads,
            rungs=way.rungs,
        )

    def _compare_url(self, old: Tested, new: Tested) -> str | None:
        names = [
            end.commit or (end.kind is not Kind.NIGHTLY and f"v{end.version}") for end in (old, new)
        ]
        page = self._repository.page
        return f"{page}/compare/{names[0]}...{names[1]}" if page and all(names) else None


def _moved(before: Result, after: Result) -> dict[str, tuple[str | None, str | None]]:
    def contents(result: Result) -> dict[str, str | None]:
        build, environment = result.conditions.build, result.conditions.environment
        assert environment
        own = {build.package, build.wheel and build.wheel.distribution}
        others = {
            name: version for name, version in environment.packages.items() if name not in own
        }
        return {"variant": environment.build.variant, **others}

    old, new = contents(before), contents(after)
    return {
        name: (old.get(name), new.get(name))
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    }
