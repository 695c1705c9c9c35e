"""One change of the release rung, taken down the other rungs."""

from collections.abc import Iterable
from functools import cached_property

from runners.builds.build import Kind, Wanted
from runners.builds.versions import AnyCatalog
from runners.result import Outcome, Result
from service.bisect.answer import RUNGS, FoundChange, Request, Rung, RungReport, Tested
from service.bisect.commit import CommitFindings, CommitRung
from service.bisect.layers import find_layer
from service.bisect.nightly import search_nightlies
from service.bisect.span import RungSkippedError, Span, sameness
from service.bisect.trials import Trials
from service.changes import Change, Direction, compile_remark, direction_between
from service.history.commit import History, HistoryError
from service.history.sources import Repository, open_history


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
        request, trials = self._request, self._trials
        rungs = [self._report("release", span, [span.old, span.new])]
        commits = None
        for rung in RUNGS[1 : RUNGS.index(request.until) + 1]:
            try:
                if rung in request.skip or other_bug:
                    raise RungSkippedError(
                        "this is another bug" if other_bug else "--skip names it"
                    )
                if rung == "nightly":
                    span, line = search_nightlies(
                        trials, span, self._catalog, steady=request.steady
                    )
                elif rung == "commit":
                    commits = self._search_commits(span)
                    span, line = (
                        commits.span,
                        sorted(commits.positions, key=commits.positions.__getitem__),
                    )
                else:
                    raise RungSkippedError("this version of torchbisect has no such rung")
            except (RungSkippedError, HistoryError) as error:
                rungs.append(RungReport(rung=rung, status="skipped", reason=str(error)))
            else:
                rungs.append(self._report(rung, span, line))
        found = self._found(change, span, rungs, commits)
        found.other_bug = other_bug
        if not other_bug and request.until != "release":
            found.layer = find_layer(trials, span)
        return found

    def _search_commits(self, span: Span) -> CommitFindings:
        if isinstance(history := self._history, HistoryError):
            raise history
        commits = CommitRung(
            self._trials, span, self._repository, history, steady=self._request.steady
        ).search()
        self._shas |= commits.shas
        return commits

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

    def _found(
        self, change: Change, span: Span, rungs: list[RungReport], commits: CommitFindings | None
    ) -> FoundChange:
        trials = self._trials
        old, new = span.pair
        for end in (old, new):
            trials.confirm_cold(end)
        before, after = trials.verdict(old), trials.verdict(new)
        direction = direction_between(before, after, sameness(self._request)) or change.direction
        passed = trials.verdict(span.old).outcome is Outcome.PASS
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
            flaky=span.flaky,
            moved=_moved(before, after),
            commits=commits.count if commits else None,
            notes=notes + (commits.notes if commits else []),
            suspects=commits.suspects if commits else [],
            rungs=rungs,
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
