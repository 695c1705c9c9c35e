"""The bisection of one package, from start to end."""

from functools import cache, partial

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.build_runs import BuildRuns, WarmDisagreedError
from torchbisect.engine.bisect.check_choice import CheckChoice, choose_check
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.compared import add_what_was_compared
from torchbisect.engine.bisect.findings import conclude
from torchbisect.engine.bisect.first_look import MisledError, first_look
from torchbisect.engine.bisect.narrowing import ChangeNarrower
from torchbisect.engine.bisect.one_build.run import bisect_one_build
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.releases.cost_steps import CostScan
from torchbisect.engine.bisect.releases.later import LaterReleases
from torchbisect.engine.bisect.releases.rung import ReleaseScan, plan_releases
from torchbisect.engine.bisect.setup import (
    asked_check,
    catalog_in,
    choose_fixed_inputs,
    package_source,
)
from torchbisect.engine.bisect.stored import (
    builds_hash,
    go_on,
    is_up_to_date,
    new_bisection,
    recording_bisection,
    save,
    whole_answer,
)
from torchbisect.engine.checks.changes import Change
from torchbisect.engine.checks.check import CheckOptions, Direction
from torchbisect.engine.checks.exit_status import ExitCheck
from torchbisect.engine.checks.time_and_memory import CostCheck
from torchbisect.engine.history.sources import Repository, torch_repository
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.trials.budget import Stop
from torchbisect.engine.trials.kept import forget_trials
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.builds.versions import select_versions, with_patches_between
from torchbisect.runners.builds.web import host_of
from torchbisect.runners.common.errors import TorchbisectError, UnreachableError
from torchbisect.runners.pipeline.preparations import prepare_command
from torchbisect.runners.results.result import Outcome


def run_bisection(session: Session, command: Command, bisection: Bisection) -> None:
    """Fill a new bisection. If one that asked the same was cut short, this goes on from there."""
    if command.request.reference:
        bisect_one_build(session, command, bisection)
    else:
        _Bisector(session, command, bisection).run()


def stored_or_new_bisection(session: Session, command: Command) -> Bisection:
    """Return the whole answer to the same command, or else bring it up to date or find it."""
    bisection = new_bisection(command, session.options)
    bisection.started = session.started  # the runs of the command's earlier steps are its own
    if command.request.reference:
        return bisect_one_build(session, command, bisection, may_reuse=True)
    bisector = _Bisector(session, command, bisection)
    stored = whole_answer(session, command.repro, bisection)
    if stored and is_up_to_date(session, command.repro, stored, bisector.catalog):
        session.found(stored)
        return stored
    bisector.run(outdated=stored)
    return bisection


class _Bisector:
    def __init__(self, session: Session, command: Command, bisection: Bisection) -> None:
        self._session = session
        self._command = command
        self._bisection = bisection
        pipeline, repro, request = session.pipeline, command.repro, command.request
        self.catalog = catalog_in(pipeline, repro, request)
        self._plan = plan_releases(request, self.catalog, only=session.options.only)
        self._fixed = fixed = choose_fixed_inputs(pipeline, repro, request, self._plan)
        self._build_ref = cache(lambda version: self.catalog.build_ref(version, fixed.target))
        held = [f"torch {fixed.torch.name}"] if fixed.torch else []
        held.append(pipeline.planner.describe(fixed.target, repro))
        if prepare_command(repro, session.options):
            files = pipeline.preparations.files_for(repro)
            held.append(f"prepared on {files.build} ({files.id[:8]})" if files else "not prepared")
        bisection.setting = ", ".join(held)

    def run(self, outdated: Bisection | None = None) -> None:
        session, bisection, repro = self._session, self._bisection, self._command.repro
        repository = self._repository()
        session.store.repros.keep(repro)
        earlier = go_on(session, self._command, bisection, outdated)
        known = earlier.changes if earlier and not earlier.outages else []
        with recording_bisection(session, repro, bisection):
            try:
                self._search(repository, known)
            except WarmDisagreedError as build:
                bisection.changes, bisection.newest, bisection.fixed_in = [], [], None
                self._search(repository, [], doubted=str(build))
                bisection.notes.append(
                    f"A warm and a cold run disagreed on {build}, so only cold runs count. "
                    "The repro may be flaky."
                )
            if any(rung.stopped for change in bisection.changes for rung in change.rungs):
                bisection.stopped = Stop.BUDGET
            bisection.builds_hash = builds_hash(self.catalog, bisection)
            self._note_outages()

    def _search(
        self, repository: Repository, known: list[FoundChange], doubted: str | None = None
    ) -> None:
        session, bisection, plan = self._session, self._bisection, self._plan
        repro, request, build_ref = self._command.repro, self._command.request, self._build_ref
        bisection.ladder = []
        ladder = LadderRecorder(
            bisection.ladder, lambda: save(session, repro, bisection), session.progress
        )
        ladder.begin("release")
        asked = asked_check(repro, request, session.options)
        check = ExitCheck(asked)
        with BuildRuns(session, repro, self._fixed, check, bisection.started, ladder) as first:
            first.hold_dependencies(map(build_ref, sorted(plan.versions, reverse=True)))
            good, bad = (build_ref(end) if end else None for end in (plan.good, plan.bad))
            ends = build_ref(min(plan.versions)), build_ref(max(plan.versions))
            follow = partial(self._follow, first, repository, known, doubted)
            try:
                choice = (
                    first_look(first, asked, good, bad) if good and bad and not doubted else None
                )
                follow(choice or choose_check(first, asked, ends, good, bad, steady=request.steady))
            except MisledError:
                session.progress.say("Further runs disagree with the first, so all get repeats.")
                bisection.changes = []
                bisection.ladder.clear()
                ladder.begin("release")
                follow(choose_check(first, asked, ends, good, bad, steady=request.steady))
            if good and bad and (inside := self._difference_inside(first, asked, ends, good)):
                bisection.ladder.clear()
                ladder.begin("release")
                follow(inside)
            forget_trials(session, repro)

    def _follow(
        self,
        first: BuildRuns,
        repository: Repository,
        known: list[FoundChange],
        doubted: str | None,
        choice: CheckChoice,
    ) -> None:
        """Find the changes that this check shows, and narrow each."""
        bisection, request = self._bisection, self._command.request
        runs, bisection.check = first.judged_by(choice.check), choice.check.name
        cost = choice.check if isinstance(choice.check, CostCheck) else None
        bisection.quantity = cost.quantities[0].name if cost else None
        scan = (CostScan if cost else ReleaseScan)(
            self._plan,
            request,
            runs,
            self._build_ref,
            doubted,
            is_provisional=choice.is_provisional,
        )
        self._run_rungs(runs, scan, repository, known)
        if runs.is_measuring or not bisection.changes:
            bisection.notes += choice.notes
        add_what_was_compared(bisection, choice, scan.results())

    def _difference_inside(
        self, first: BuildRuns, asked: CheckOptions, ends: tuple[BuildRef, BuildRef], good: BuildRef
    ) -> CheckChoice | None:
        """Two ends that are alike may have a release between them that is not."""
        tested = self._bisection.tested
        was_compared = asked.name in ("exit", "time", "memory")
        if was_compared or self._bisection.shows_a_bug:
            return None
        for each in tested[1:-1]:
            if each.verdict is not Verdict.GOOD:
                continue
            build = self._build_ref(Version(each.version))
            choice = choose_check(first, asked, ends, good, build, steady=True)
            has_failed = any(map(first.failed_when_measured, (good, build)))
            if has_failed or isinstance(choice.check, CostCheck):
                return choice
            if first.judged_by(choice.check).verdict(build) is Verdict.BAD:
                return choice
        return None

    def _run_rungs(
        self, runs: BuildRuns, scan: ReleaseScan, repository: Repository, known: list[FoundChange]
    ) -> None:
        bisection, releases = self._bisection, self.catalog.published_releases()
        found: list[tuple[Change, FoundChange]] = []
        later: dict[Version, Tested] = {}
        bisection.awaits_fix = self._command.looks_for_fix_first

        def narrower(change: Change) -> ChangeNarrower:
            build_range, request = scan.build_range(change), self._command.request
            return ChangeNarrower(runs, request, self.catalog, repository, change, build_range)

        def report() -> None:
            conclude(bisection, runs, scan, later, found, releases)
            save(self._session, self._command.repro, bisection)
            if bisection.changes and scan.knows_which_bug_is_followed:
                self._session.found(bisection)

        def report_releases() -> None:
            found[:] = [
                (change, narrower(change).begin(other_bug=other_bug))
                for change, other_bug in scan.ranked_changes()
            ]
            report()

        def report_narrowed(number: int, narrowed: FoundChange) -> None:
            found[number] = found[number][0], narrowed
            report()

        scan.run(report_releases)
        runs.ladder.end()
        report_releases()
        if bisection.awaits_fix:
            later |= self._look_for_fix(runs, scan, found)
            bisection.awaits_fix = False
            report()
        for number, (change, begun) in enumerate(found):
            report_one = partial(report_narrowed, number)
            narrower(change).follow(begun, known, report_one, is_provisional=scan.is_provisional)
        if not self._command.looks_for_fix_first:
            later |= self._look_for_fix(runs, scan, found)
            conclude(bisection, runs, scan, later, found, releases)

    def _look_for_fix(
        self, runs: BuildRuns, scan: ReleaseScan, found: list[tuple[Change, FoundChange]]
    ) -> dict[Version, Tested]:
        """Return the releases that were run for that."""
        bisection = self._bisection
        if not (found and (searched := self._releases_for_fix(runs, scan, *found[0]))):
            return {}
        search = LaterReleases(runs, scan, *searched)
        search.run(bisection, scan.build_range(found[0][0]))
        if search.fix:
            bisection.fixed_after = str(search.fix[0])
            bisection.repeat_as(bisection.invocation, bisection.request)
        return search.tested

    def _releases_for_fix(
        self, runs: BuildRuns, scan: ReleaseScan, change: Change, found: FoundChange
    ) -> tuple[list[Version], list[Version]] | None:
        """Return the releases and the nightlies in which to look for a fix."""
        request, catalog, only = self._command.request, self.catalog, self._session.options.only
        # Where the output only changes, neither form of it is a bug that could be fixed.
        if found.other_bug or (runs.is_measuring and change.direction is Direction.CHANGED):
            return None
        is_bounded = request.package == "torch" and (request.torch is not None or only)
        is_asked = self._command.looks_for_fix_first
        if catalog.published_releases() and not is_bounded:
            is_wanted = is_asked or request.until != "release"
            return (catalog.releases(), catalog.nightlies()) if is_wanted else None
        if not is_asked or (only and request.torch is None):
            return None
        named = select_versions(request.torch or "all", catalog)
        named = named if only else with_patches_between(named, catalog)
        return (named, []) if named[-1] > max(scan.visited) else None

    def _repository(self) -> Repository:
        """For safety, the service reads no repository that only a package's metadata names."""
        pipeline, request = self._session.pipeline, self._command.request
        named = request.repo or package_source(self._command.repro, request).repo
        location = named or pipeline.settings.repositories.get(request.package)
        repository = Repository.at(location, self._known_repository())
        if not (pipeline.is_local or location or request.package == "torch"):
            return Repository(None, repository.page)
        return repository

    def _known_repository(self) -> str | None:
        newest: BuildRef = self._build_ref(max(self._plan.versions))
        if newest.package == "torch":
            return torch_repository(self._session.pipeline.settings)
        try:
            return newest.fetch().repository
        except TorchbisectError:  # its run will say what is wrong
            return None

    def _note_outages(self) -> None:
        indexes, bisection = self._session.pipeline.indexes, self._bisection
        bisection.outages = [
            *indexes.web.outages.values(),
            *filter(None, [indexes.catalog.refusal]),
        ]
        if self._command.will_be_repeated and indexes.web.outages and self._is_widened():
            raise UnreachableError(bisection.outages[0])

    def _is_widened(self) -> bool:
        """Whether a build could not be set up, or the nightlies' host is down and may come back."""
        pipeline, ladder = self._session.pipeline, self._bisection.ladder
        if any(each.outcome is Outcome.ERROR for rung in ladder for each in rung.tested):
            return True
        web, url = pipeline.indexes.web, pipeline.settings.pytorch_index_url
        is_down = host_of(url) in web.outages and not web.backoff(url).is_blocked
        return is_down and any(s.rung == "nightly" and s.status == "skipped" for s in ladder)
