"""Narrow one change of the release rung with each of the later rungs."""

from collections.abc import Callable, Sequence
from functools import partial

from packaging.version import Version

from torchbisect.engine.bisect import first_look
from torchbisect.engine.bisect.answer import FoundChange, RungReport
from torchbisect.engine.bisect.build_range import BuildRange, RungSkippedError
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.causes import Operator
from torchbisect.engine.bisect.commits.attribution import Attribution
from torchbisect.engine.bisect.libraries.rung import LibraryFindings, LibraryRung
from torchbisect.engine.bisect.lines.rung import LinesRung
from torchbisect.engine.bisect.lines.suspects import find_suspects
from torchbisect.engine.bisect.moved import moved_packages
from torchbisect.engine.bisect.narrowed import Narrowed
from torchbisect.engine.bisect.operators.order import is_whole_cause, kernels_come_first
from torchbisect.engine.bisect.operators.rung import OperatorRung
from torchbisect.engine.bisect.operators.suspects import find_kernel_suspects
from torchbisect.engine.bisect.releases.nightlies import search_nightlies
from torchbisect.engine.bisect.request import RUNGS, Request, Rung
from torchbisect.engine.bisect.stage.backends import find_backend
from torchbisect.engine.bisect.stage.search import StageSearch
from torchbisect.engine.checks.changes import Change
from torchbisect.engine.history.commit import HistoryError
from torchbisect.engine.history.sources import Repository, open_github
from torchbisect.runners.builds.versions import AnyCatalog
from torchbisect.runners.common.forced import NO_COMPILE


class ChangeNarrower:
    def __init__(
        self,
        runs: BuildRuns,
        request: Request,
        catalog: AnyCatalog,
        repository: Repository,
        change: Change,
        build_range: BuildRange,
    ) -> None:
        self._runs = runs.judged_by(build_range.check) if runs.is_measuring else runs
        self._change = change
        self._releases = build_range
        self._request = request
        self._catalog = catalog
        self._repository = repository
        self._github = open_github(repository, runs.pipeline)

    def begin(self, *, other_bug: bool) -> FoundChange:
        """Return the change as far as the release rung knows it."""
        return self._start(other_bug=other_bug).found()

    def follow(
        self,
        begun: FoundChange,
        known: Sequence[FoundChange],
        report: Callable[[FoundChange], None],
        *,
        is_provisional: bool,
    ) -> None:
        """Report the change again whenever more is known. The last report is of the finished one.

        `known` are the changes of the bisection from which this one goes on. Raises MisledError
        if the change is provisional, and its repeats disagree.
        """
        earlier = next((each for each in known if _ends(each) == _ends(begun)), None)
        if earlier and earlier.is_whole:
            report(earlier)
            return
        state = self._start(other_bug=begun.other_bug)
        state.earlier, state.report = earlier, lambda: report(state.found())
        old, new = self._releases.old.name, self._releases.new.name
        within = f"{self._change.direction} from {old} to {new}"
        for rung in RUNGS[1 : RUNGS.index(self._request.until) + 1]:
            if rung == "library" and self._kernels_come_first(state):
                self._runs.ladder.begin("operator", within)
                self._search_kernels(state)
                self._runs.ladder.drop()
            self._runs.ladder.begin(rung, within)
            state.rungs.append(self._run_rung(rung, state))
            self._runs.ladder.end(state.rungs[-1])
            if state.rungs[-1].status == "done":
                state.report()
        if is_provisional and not state.found().has_proven_cause:
            self._repeat_ends(state)
        report(self._finish(state))

    def _repeat_ends(self, state: Narrowed) -> None:
        steady = self._request.steady
        releases = first_look.confirm(self._runs, self._releases, steady=steady)
        state.rungs[0] = state.report_builds("release", releases, [releases.old, releases.new])
        if state.build_range.pair == releases.pair:
            state.build_range = releases
        elif self._runs.is_measuring:  # the later rungs repeat the exit status by themselves
            first_look.confirm(self._runs, state.build_range, steady=steady)

    def _start(self, *, other_bug: bool) -> Narrowed:
        build_range = self._releases
        for end in build_range.pair:
            self._runs.deciding_result(end)  # a step of time or memory has a baseline of its own
        runs, page = self._runs, self._repository.page
        attribution = Attribution(runs, self._request, self._repository, self._github)
        state = Narrowed(runs, self._change, build_range, page, build_range, attribution, other_bug)
        state.rungs.append(
            state.report_builds("release", build_range, [build_range.old, build_range.new])
        )
        if build_range.flaky:
            state.rungs[0].confidence = round(build_range.confidence, 4)
        return state

    def _run_rung(self, rung: Rung, state: Narrowed) -> RungReport:
        steps = {
            "nightly": self._nightly,
            "commit": self._commit,
            "library": self._library,
            "lines": self._lines,
            "operator": self._operator,
        }
        try:
            if state.other_bug:
                raise RungSkippedError("this is another bug")
            if rung in self._request.skip:
                raise RungSkippedError("--skip names it")
            if state.libraries.are_the_cause:
                if rung == "operator" and state.operator_report:
                    return state.operator_report
                raise RungSkippedError("a library is the cause")
            if rung == "lines" and state.operator_report:
                raise RungSkippedError("an operator's kernel is the cause")
            return steps[rung](state)
        except (RungSkippedError, HistoryError) as error:
            return RungReport(rung=rung, status="skipped", reason=str(error))

    def _name_pull_request(self, state: Narrowed) -> None:
        if not state.is_attributed:
            old, new = Version(self._releases.old.name), Version(self._releases.new.name)
            releases = [release for release in self._catalog.releases() if old < release <= new]
            state.pull_request, state.is_attributed = state.attribution.pull_request(releases), True

    def _finish(self, state: Narrowed) -> FoundChange:
        self._name_pull_request(state)
        self._confirm_cold(state.build_range)
        if not (state.other_bug or state.lines_rung) and self._request.until != "release":
            self._find_stage(state, with_step=False)
        found = state.found()
        if state.lines_rung and found.unread:
            state.lines_rung.pair.kept.hold()
        found.finished = True
        if state.library_rung and found.is_whole:
            state.library_rung.pair.kept.release()
        return found

    def _find_stage(self, state: Narrowed, *, with_step: bool) -> None:
        """The step guides the search for the lines, so it is looked for only before that."""
        state.backend = find_backend(self._runs, state.build_range)
        if state.backend and state.backend != NO_COMPILE:
            pair = state.build_range.for_trials(self._runs)
            state.stage_search = StageSearch(pair, state.backend, self._request.budget)
            if with_step:
                state.stage_search.search()

    def _nightly(self, state: Narrowed) -> RungReport:
        state.build_range, line = search_nightlies(
            self._runs, state.build_range, self._catalog, steady=self._request.steady
        )
        return state.report_builds("nightly", state.build_range, line)

    def _commit(self, state: Narrowed) -> RungReport:
        commits = state.attribution.search_commits(state.build_range)
        state.shas |= commits.shas
        state.before_commits, state.build_range = state.build_range, commits.build_range
        line = sorted(commits.positions, key=commits.positions.__getitem__)
        return state.report_builds("commit", state.build_range, line)

    def _library(self, state: Narrowed) -> RungReport:
        """A commit runs with the libraries of the wheel below it, so the wheels are compared."""
        wheels, request = state.before_commits or state.build_range, self._request
        if not all(moved_packages(self._runs, each) for each in (state.build_range, wheels)):
            raise RungSkippedError("no dependency differs between the two builds")
        self._confirm_cold(wheels)
        rung = LibraryRung(self._runs, wheels, request.budget, steady=request.steady)
        state.library_rung = rung
        rung.pair.kept.hold()

        def take(found: LibraryFindings) -> None:
            state.libraries = found
            if found.are_the_cause:  # the commit rung has only found where the wheel changes
                state.build_range = wheels
                state.attribution = Attribution(self._runs, request, self._repository, self._github)
            state.report()

        try:
            state.libraries = rung.search(take)
        except RungSkippedError as why:
            return RungReport(rung="library", status="skipped", reason=str(why), fault=rung.fault)
        state.notes += state.libraries.notes
        return self._report_runs("library", wheels, rung)

    def _lines(self, state: Narrowed) -> RungReport:
        self._confirm_cold(state.build_range)
        self._find_stage(state, with_step=True)
        rung = state.lines_rung = LinesRung(
            self._runs,
            state.build_range,
            self._request.budget,
            steady=self._request.steady,
            backend=state.backend,
            step=state.stage_search.step if state.stage_search else None,
        )
        try:
            state.lines = rung.search()
        except RungSkippedError as why:
            return RungReport(rung="lines", status="skipped", reason=str(why), fault=rung.fault)
        state.notes += state.lines.notes
        report = self._report_runs("lines", state.build_range, rung)
        if state.lines.hunks:
            state.report()
            is_known = state.attribution.count == 1
            find = partial(find_suspects, None if is_known else rung, state.lines.hunks)
            state.attribution.blame(state.build_range, "the guilty lines", find)
            suspects = state.attribution.suspects
            if suspects and suspects[0].wrote_lines:  # no later rung puts another commit first
                self._name_pull_request(state)
        return report

    def _kernels_come_first(self, state: Narrowed) -> bool:
        request = self._request
        is_wanted = request.until == "operator" and not {"lines", "operator"} & {*request.skip}
        if state.other_bug or not is_wanted or (state.earlier and state.earlier.lines):
            return False
        return kernels_come_first(self._runs, state.build_range)

    def _search_kernels(self, state: Narrowed) -> None:
        """Keep what is found only if it is the whole cause. Otherwise the rung runs again later."""
        known = state.earlier.operators if state.earlier else []
        if any(is_whole_cause(each) and each.confirmed for each in known):
            old, new = state.build_range.pair
            state.operators = known
            report = RungReport(rung="operator", status="done", before=old.name, after=new.name)
        else:
            notes = list(state.notes)
            try:
                report = self._search_operators(state, only_kernels=True)
            except RungSkippedError:
                return
            if not any(map(is_whole_cause, state.operators)):
                state.operators, state.notes = [], notes
                return
        state.operator_report = report
        state.report()

    def _operator(self, state: Narrowed) -> RungReport:
        report = (
            state.operator_report or self._earlier_operators(state) or self._search_operators(state)
        )
        if native := [each for each in state.operators if each.files]:
            state.report()
            find = partial(find_kernel_suspects, native)
            state.attribution.blame(state.build_range, "the operator's kernels", find)
        return report

    def _earlier_operators(self, state: Narrowed) -> RungReport | None:
        """A finished search for the operator holds as long as the guilty lines are the same."""
        earlier = state.earlier
        if not (earlier and earlier.operators and earlier.lines == state.lines.lines):
            return None
        report = earlier.rungs[-1]
        if (report.rung, report.status) != ("operator", "done") or report.stopped:
            return None
        state.operators = earlier.operators
        return report

    def _search_operators(self, state: Narrowed, *, only_kernels: bool = False) -> RungReport:
        budget, lines = self._request.budget, state.lines.lines
        rung = OperatorRung(self._runs, state.build_range, budget, lines, only_kernels=only_kernels)

        def take(operators: list[Operator]) -> None:
            if not only_kernels or any(map(is_whole_cause, operators)):
                state.operators = operators
                state.report()

        try:
            found = rung.search(take)
        except RungSkippedError as why:
            return RungReport(
                rung="operator",
                status="skipped",
                reason=str(why),
                stopped=rung.stopped,
                fault=rung.fault,
            )
        state.operators = found.operators
        state.notes += found.notes
        return self._report_runs("operator", state.build_range, rung)

    def _report_runs(
        self, rung: Rung, build_range: BuildRange, search: LibraryRung | LinesRung | OperatorRung
    ) -> RungReport:
        old, new = build_range.pair
        return RungReport(
            rung=rung,
            status="done",
            before=old.name,
            after=new.name,
            runs=search.count,
            seconds=round(search.seconds, 1),
            stopped=search.stopped,
            fault=search.fault,
        )

    def _confirm_cold(self, build_range: BuildRange) -> None:
        for end in build_range.pair:
            self._runs.confirm_cold(end)


def _ends(change: FoundChange) -> list[object]:
    return [(end.version, end.verdict, end.signature) for end in change.releases]
