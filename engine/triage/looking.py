"""Run a report's repro on one release, mend what it lacks, and note if it shows the symptom."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.command import Command
from torchbisect.engine.bisect.one_build.sides import compare_sides
from torchbisect.engine.bisect.progress import LadderRecorder
from torchbisect.engine.bisect.releases.rung import ReleasePlan
from torchbisect.engine.bisect.setup import catalog_in, choose_fixed_inputs
from torchbisect.engine.checks.check import CheckOptions
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.triage import mending
from torchbisect.engine.triage.matching import is_of_the_set_up
from torchbisect.engine.triage.releases import Releases
from torchbisect.engine.triage.sightings import Sightings
from torchbisect.engine.triage.verdict import Seen
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.build import BuildRef
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.failures.same_bug import same_bug
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.repro.strangers import require_acceptable
from torchbisect.runners.results.result import Result

SIDES_DIFFER = "compiled and eager differ"
_MOST_MENDS = 6
_ANOTHER_SCRIPT = "The first reading of the report does not show the symptom, and this one does."


class MendedError(Exception):
    """The repro has changed, so what was seen so far no longer counts."""


class Looker:
    _runs: BuildRuns  # these two are of the present form of the repro
    _build: Callable[[Version], BuildRef]

    def __init__(self, session: Session, command: Command, sightings: Sightings) -> None:
        self.repro = command.repro
        self.mended: list[str] = []
        self._session, self._request, self._sightings = session, command.request, sightings
        self._catalog = catalog_in(session.pipeline, command.repro, command.request, least=1)
        self._report, self._symptom = sightings.report, sightings.report.symptom
        self.releases = Releases(session, command.request, self._report, self._catalog)
        self._stack = ExitStack()
        self._has_tried_others = command.repro.project is not None

    def __enter__(self) -> None:
        self._open(self.repro)

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def look(self, version: Version) -> Seen:
        """Raises MendedError."""
        sightings = self._sightings
        if version in sightings.looked_at:
            return sightings.looked_at[version].seen
        self._session.progress.status = f"Looking for the report's symptom on {version}"
        seen = self.judge(version)
        sightings.note_device(self.repro, self.result(version))
        if seen == "no" and self._symptom.kind == "warning":  # a warm run misses those of imports
            self._runs.confirm_cold(self._build(version))
            seen = self.judge(version)
        if seen in ("other_failure", "untested"):
            self._add_what_it_lacks(version)
        is_about_values = sightings.is_judged_by_sides or self._symptom.kind == "output"
        if seen == "no" and is_about_values and sightings.versions("yes"):
            differ = self.sides_differ(version)
            if differ:  # other wrong values are no fix
                return sightings.note(version, "yes", SIDES_DIFFER)
            if differ is None and sightings.is_judged_by_sides:
                return sightings.note(version, "untested", "it could not be compared with eager")
        return seen

    def judge(self, version: Version) -> Seen:
        first = self.result(version)
        seen = list(map(self._seen_in, [first, *self._runs.results(self._build(version))]))
        return self._sightings.note(version, "yes" if "yes" in seen else seen[0], first.signature)

    def result(self, version: Version) -> Result:
        return self._runs.deciding_result(self._build(version))

    def repeat_while_it_passes(self, version: Version, most_runs: int) -> None:
        self._runs.repeat_while_good(self._build(version), most_runs)
        self.judge(version)

    def sides_differ(self, version: Version) -> bool | None:
        """Whether compiled and eager give other results. None if that is unknown."""
        if not (self.repro.mentions_compile and self.result(version).graphs):
            return None
        try:
            asked = CheckOptions(name="auto")
            return compare_sides(self._runs, self._build(version), "eager", asked).differ
        except TorchbisectError:
            return None

    def try_other_forms(self, version: Version) -> None:
        """Raises MendedError if another form shows the symptom, or runs where this one does not."""
        seen, failure = self.look(version), self.result(version).failure
        is_worth_it = self._symptom.is_shown or seen in ("other_failure", "untested")
        if self._has_tried_others or seen in ("yes", "needs_hardware") or not is_worth_it:
            return
        self._has_tried_others = True
        runs, build = self._runs, self._build
        for mend in self._other_forms(version):
            self._open(mend.repro)
            result = self.result(version)
            is_stuck = result.failure and (
                is_of_the_set_up(result.failure) or (failure and same_bug(result.failure, failure))
            )
            is_better = result.outcome.is_evidence and not (is_stuck or self._symptom.is_shown)
            if is_better or self._seen_in(result) == "yes":
                self._take(mend)
            self._runs, self._build = runs, build
        self._session.store.repros.keep_with_suite(self.repro)

    def fill(self, bisection: Bisection) -> None:
        """Let a new bisection show these runs."""
        planner, builds = self._session.pipeline.planner, sorted(self._sightings.looked_at)
        bisection.tested = [self._runs.tested(self._build(version)) for version in builds]
        bisection.setting = planner.describe(self._runs.fixed.target, self.repro)
        bisection.status, bisection.resume = "done", None

    def _open(self, repro: Repro) -> None:
        session, releases = self._session, self.releases
        plan = ReleasePlan(releases.searched, [], releases.saving, None)
        fixed = choose_fixed_inputs(session.pipeline, repro, self._request, plan)
        ladder = LadderRecorder([], lambda: None, session.progress)
        session.store.repros.keep_with_suite(repro)
        runs = BuildRuns(session, repro, fixed, EXIT, session.started, ladder)
        self._build = cache(lambda version: self._catalog.build_ref(version, fixed.target))
        self._runs = self._stack.enter_context(runs)
        self._runs.hold_dependencies(map(self._build, releases.likeliest_first))

    def _seen_in(self, result: Result) -> Seen:
        """A result that is reused comes without its log, so it is read again."""
        return self._sightings.matcher.seen(self._session.store.result(result.id) or result)

    def _add_what_it_lacks(self, version: Version) -> None:
        if not self.repro.script or len(self.mended) == _MOST_MENDS:
            return
        result, may_install = self.result(version), not self._session.options.existing
        if mend := mending.what_it_lacks(self.repro, self._report, result, may_install=may_install):
            self._take(mend)

    def _other_forms(self, version: Version) -> Iterator[mending.Mend]:
        session, repro, report = self._session, self.repro, self._report
        build, fixed = self._build(version), self._runs.fixed
        # With a weak sandbox, the user has agreed to the first script and has not seen the others.
        is_kept_in = repro.trust.is_kept_in_by(self._runs.conditions(build).sandbox)
        for source in report.other_scripts if self._symptom.is_shown and is_kept_in else ():
            with suppress(TorchbisectError):
                other = mending.with_script(repro, source)
                require_acceptable(other, session.pipeline.settings.repositories)
                yield mending.Mend(other, _ANOTHER_SCRIPT)
        if not session.options.existing:
            with suppress(TorchbisectError):  # an index may give no dates
                yield from mending.with_packages_of_its_day(session, repro, report, build, fixed)

    def _take(self, mend: mending.Mend) -> None:
        self.repro = mend.repro
        self.mended.append(mend.note)
        self._session.progress.notice(f"mended: {mend.note}")
        self._sightings.looked_at.clear()
        self._open(self.repro)
        raise MendedError
