"""Look for a report's symptom on the releases, and choose the two between which to bisect."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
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
from torchbisect.engine.checks.exit_status import ExitCheck
from torchbisect.engine.triage import mending
from torchbisect.engine.triage.matching import is_of_the_set_up
from torchbisect.engine.triage.releases import Releases
from torchbisect.engine.triage.sightings import Sightings
from torchbisect.engine.triage.verdict import Seen
from torchbisect.engine.trials.session import Session
from torchbisect.runners.builds.versions import stands_for
from torchbisect.runners.common.errors import TorchbisectError
from torchbisect.runners.failures.same_bug import same_bug
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Result

_CHECKS = {
    "warning": "warnings",
    "log": "compile",
    "compile": "compile",
    "output": "output",
    "wrong": "output",
    "time": "time",
    "memory": "memory",
}
_MOST_MENDS = 6
_RUNS_FOR_A_FLAKY_ERROR = 5
_MOST_OLDER_FAILURES = 2  # in a row; still older releases will not run the repro either


@dataclass(frozen=True)
class Ends:
    good: Version | None  # None if every release that runs the repro has the bug
    bad: Version
    check: str  # the one that sees the symptom


class _MendedError(Exception):
    """The repro has changed, so the survey starts again."""


class Survey:
    def __init__(self, session: Session, command: Command, sightings: Sightings) -> None:
        self.repro = command.repro
        self.notes: list[str] = []
        self.is_conclusive = False  # no bisection could show the symptom
        self._session, self._request, self._sightings = session, command.request, sightings
        self._catalog = catalog_in(session.pipeline, command.repro, command.request, least=1)
        self._report, self._symptom = sightings.report, sightings.report.symptom
        self._releases = Releases(session, command.request, self._report, self._catalog)
        self._stack = ExitStack()
        self._has_tried_others = command.repro.project is not None

    def run(self) -> Ends | None:
        """Returns None if the symptom was not seen, or if the user has named the ends."""
        with self._stack:
            self._open(self.repro)
            while True:
                with suppress(_MendedError):
                    bad = self._reproduce()
                    return self._ends_around(bad) if bad and not self._releases.are_named else None

    @property
    def check(self) -> str:
        """The one that sees the symptom."""
        having, report = self._sightings.versions("yes"), self._report
        if having and self._result(having[0]).failure:
            return "exit"
        if self._symptom.kind is None:  # between two releases that nobody named, any time differs
            return "output" if having or (report.bad and not report.good) else "auto"
        return _CHECKS.get(self._symptom.kind, "output" if having else "auto")

    def fill(self, bisection: Bisection) -> None:
        """Let a new bisection show the runs of the survey."""
        builds = map(self._build, sorted(self._sightings.looked_at))
        bisection.tested = list(map(self._runs.tested, builds))
        bisection.setting = self._session.pipeline.planner.describe(
            self._runs.fixed.target, self.repro
        )
        bisection.status, bisection.resume = "done", None

    def _open(self, repro: Repro) -> None:
        session, releases = self._session, self._releases
        plan = ReleasePlan(releases.searched, [], releases.saving, None)
        fixed = choose_fixed_inputs(session.pipeline, repro, self._request, plan)
        ladder = LadderRecorder([], lambda: None, session.progress)
        session.store.repros.keep_with_suite(repro)
        runs = BuildRuns(session, repro, fixed, ExitCheck(), session.started, ladder)
        self._build = cache(lambda version: self._catalog.build_ref(version, fixed.target))
        self._runs = self._stack.enter_context(runs)
        self._runs.hold_dependencies(map(self._build, releases.likeliest_first))

    def _reproduce(self) -> Version | None:
        """Return a release that shows the symptom."""
        releases, symptom, sightings = self._releases, self._symptom, self._sightings
        first = releases.likeliest_first[0]
        for version in releases.likeliest_first:
            seen = self._look(version)
            if version == first:
                self._try_other_forms(first, seen)
            if seen == "yes" or self._shows_something_else(version):
                return version
            failure = self._result(version).failure
            if seen == "needs_hardware" or (
                failure and is_of_the_set_up(failure) and version == first
            ):
                self.is_conclusive = True
                return None
            is_worth_more = symptom.is_shown and not (sightings.on_cpu and not self._request.torch)
            if releases.are_named or (version == releases.last_likely and not is_worth_more):
                break
        if symptom.kind in ("error", "crash") and not (self._request.steady or sightings.on_cpu):
            self._runs.repeat_while_good(self._build(first), _RUNS_FOR_A_FLAKY_ERROR)
            if self._judge(first) == "yes":
                return first
        if not sightings.on_cpu and self._may_be_reworded(first):
            sightings.matcher.count_as_symptom(self._result(first))
            self._judge(first)
            return first
        self.is_conclusive = not (releases.are_named or self._may_show_in_a_comparison())
        return None

    def _may_show_in_a_comparison(self) -> bool:
        """Whether two releases may differ as the report says, though no run has matched it."""
        report, kind = self._report, self._symptom.kind
        if report.hardware or not self._sightings.versions("no"):
            return False
        if self._sightings.on_cpu and not (report.good or report.bad):
            return False
        if report.has_users_script:
            return kind in ("time", "memory", "compile")
        return not self._symptom.is_shown or bool(kind == "output" and report.good and report.bad)

    def _may_be_reworded(self, nearest: Version) -> bool:
        """The reporter's release is not searched, and the nearest has a like error of its own."""
        named, failure = self._report.torch or self._report.bad, self._result(nearest).failure
        if not (named and failure and self._sightings.versions("no")) or stands_for(named, nearest):
            return False
        return self._sightings.matcher.has_its_type(failure) and not is_of_the_set_up(failure)

    def _shows_something_else(self, version: Version) -> bool:
        """Where a run cannot be compared with the report, a failed check shows the bug too."""
        result, sightings = self._result(version), self._sightings
        if version not in self._releases.likely:
            return False
        if result.failure and sightings.matcher.may_be_meant(result.failure):
            sightings.matcher.count_as_symptom(result)
            return self._judge(version) == "yes"
        is_about_values = self._symptom.kind in (None, "wrong", "output")
        if (
            is_about_values
            and sightings.looked_at[version].seen == "no"
            and self._sides_differ(version)
        ):
            sightings.is_judged_by_sides = True
            sightings.looked_at.clear()
            sightings.note(version, "yes", "compiled and eager differ")
            return True
        return False

    def _ends_around(self, bad: Version) -> Ends:
        """Of a failure that came and went, the start is followed. Of other symptoms, the end."""
        check = self.check
        if check == "exit":
            ends = self._start(bad) or self._end(bad)
        else:
            ends = self._end(bad) or self._start(bad)
        if ends is None:
            return Ends(None, self._sightings.versions("yes")[-1], check)
        return Ends(*ends, check)

    def _start(self, bad: Version) -> tuple[Version, Version] | None:
        failures = 0
        for version in self._releases.before(bad):
            seen = self._look(version)
            if seen == "no":
                return version, bad
            bad, failures = (version, 0) if seen == "yes" else (bad, failures + 1)
            if failures == _MOST_OLDER_FAILURES:
                break
        return None

    def _end(self, bad: Version) -> tuple[Version, Version] | None:
        """The newest release that runs the repro decides. Only a pass is searched further."""
        left, good = self._releases.after(bad), None
        while left:
            version = left[len(left) // 2] if good else left[-1]
            seen = self._look(version)
            if seen == "yes":
                bad, left = version, [each for each in left if each > version]
            elif seen == "no":
                good, left = version, [each for each in left if each < version]
            else:
                left.remove(version)
        return (good, bad) if good else None

    def _look(self, version: Version) -> Seen:
        sightings = self._sightings
        if version in sightings.looked_at:
            return sightings.looked_at[version].seen
        self._session.progress.status = f"Looking for the report's symptom on {version}"
        seen, result = self._judge(version), self._result(version)
        sightings.note_device(self.repro, result)
        if seen == "no" and self._symptom.kind == "warning":  # a warm run misses those of imports
            self._runs.confirm_cold(self._build(version))
            seen = self._judge(version)
        if (
            seen in ("other_failure", "untested")
            and self.repro.script
            and len(self.notes) < _MOST_MENDS
        ):
            may_install = not self._session.options.existing
            if mend := mending.what_it_lacks(
                self.repro, self._report, result, may_install=may_install
            ):
                self._take(mend)
        # Other wrong values are no fix.
        is_about_values = sightings.is_judged_by_sides or self._symptom.kind == "output"
        if seen == "no" and is_about_values and sightings.versions("yes"):
            differ = self._sides_differ(version)
            if differ or (differ is None and sightings.is_judged_by_sides):
                detail = "compiled and eager differ" if differ else "it could not be compared"
                return sightings.note(version, "yes" if differ else "untested", detail)
        return seen

    def _judge(self, version: Version) -> Seen:
        """A result that is reused comes without its log, so it is read again."""
        first, store = self._result(version), self._session.store
        results = [first, *self._runs.results(self._build(version))]
        seen = [self._sightings.matcher.seen(store.result(each.id) or each) for each in results]
        return self._sightings.note(version, "yes" if "yes" in seen else seen[0], first.signature)

    def _result(self, version: Version) -> Result:
        return self._runs.deciding_result(self._build(version))

    def _sides_differ(self, version: Version) -> bool | None:
        """Whether compiled and eager give other results. None if that is unknown."""
        if not (self.repro.mentions_compile and self._result(version).graphs):
            return None
        try:
            sides = compare_sides(
                self._runs, self._build(version), "eager", CheckOptions(name="auto")
            )
        except TorchbisectError:
            return None
        return sides.differ

    def _try_other_forms(self, version: Version, seen: Seen) -> None:
        """Another form of the repro is taken only if it does better."""
        failure = self._result(version).failure
        is_worth_it = self._symptom.is_shown or seen in ("other_failure", "untested")
        if self._has_tried_others or seen in ("yes", "needs_hardware") or not is_worth_it:
            return
        self._has_tried_others = True
        runs, build = self._runs, self._build
        for mend in self._other_forms(version):
            self._open(mend.repro)
            result = self._result(version)
            is_alike = failure and result.failure and same_bug(result.failure, failure)
            runs_now = result.outcome.is_evidence and not (
                result.failure and is_of_the_set_up(result.failure)
            )
            is_better = runs_now and not is_alike and not self._symptom.is_shown
            whole = self._session.store.result(result.id) or result
            if self._sightings.matcher.seen(whole) == "yes" or is_better:
                self._take(mend)
            self._runs, self._build = runs, build
        self._session.store.repros.keep_with_suite(self.repro)

    def _other_forms(self, version: Version) -> Iterator[mending.Mend]:
        session, repro, report = self._session, self.repro, self._report
        build, fixed = self._build(version), self._runs.fixed
        for source in report.other_scripts if self._symptom.is_shown else ():
            note = "The first reading of the report does not show the symptom, and this one does."
            yield mending.Mend(mending.with_script(repro, source), note)
        if not session.options.existing:
            with suppress(TorchbisectError):  # an index may give no dates
                yield from mending.with_packages_of_its_day(session, repro, report, build, fixed)

    def _take(self, mend: mending.Mend) -> None:
        self.repro = mend.repro
        self.notes.append(mend.note)
        self._session.progress.notice(f"mended: {mend.note}")
        self._sightings.looked_at.clear()
        self._open(self.repro)
        raise _MendedError
