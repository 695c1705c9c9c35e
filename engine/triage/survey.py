"""Look for a report's symptom on the releases, and choose the two between which to bisect."""

from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from torchbisect.engine.bisect.request import Request
from torchbisect.engine.triage.looking import SIDES_DIFFER, Looker, MendedError
from torchbisect.engine.triage.matching import is_of_the_set_up
from torchbisect.engine.triage.sightings import Sightings
from torchbisect.runners.builds.versions import stands_for

_CHECKS = {
    "warning": "warnings",
    "log": "compile",
    "compile": "compile",
    "output": "output",
    "wrong": "output",
    "time": "time",
    "memory": "memory",
}
_RUNS_FOR_A_FLAKY_ERROR = 5
_MOST_OLDER_FAILURES = 2  # in a row; still older releases will not run the repro either


@dataclass(frozen=True)
class Ends:
    good: Version | None  # None if every release that runs the repro has the bug
    bad: Version
    check: str  # the one that sees the symptom


class Survey:
    def __init__(self, looker: Looker, sightings: Sightings, request: Request) -> None:
        self.is_conclusive = False  # no bisection could show the symptom
        self._looker, self._sightings, self._request = looker, sightings, request
        self._report, self._symptom = sightings.report, sightings.report.symptom
        self._releases = looker.releases

    def run(self) -> Ends | None:
        """Returns None if the symptom was not seen, or if the user has named the ends."""
        with self._looker:
            while True:
                with suppress(MendedError):
                    bad = self._reproduce()
                    return self._ends_around(bad) if bad and not self._releases.are_named else None

    @property
    def check(self) -> str:
        """The one that sees the symptom."""
        having, report = self._sightings.versions("yes"), self._report
        if having and self._looker.result(having[0]).failure:
            return "exit"
        if self._symptom.kind is None:  # between two releases that nobody named, any time differs
            return "output" if having or (report.bad and not report.good) else "auto"
        return _CHECKS.get(self._symptom.kind, "output" if having else "auto")

    def _reproduce(self) -> Version | None:
        """Return a release that shows the symptom."""
        releases, symptom, sightings = self._releases, self._symptom, self._sightings
        first = releases.likeliest_first[0]
        for version in releases.likeliest_first:
            if version < first and self._rules_out_older(first):
                continue
            seen = self._looker.look(version)
            if version == first:
                self._looker.try_other_forms(first)
            if seen == "yes" or self._shows_something_else(version):
                return version
            failure = self._looker.result(version).failure
            if seen == "needs_hardware" or (
                failure and is_of_the_set_up(failure) and version == first
            ):
                self.is_conclusive = True
                return None
            is_worth_more = symptom.is_shown and not (sightings.on_cpu and not self._request.torch)
            if releases.are_named or (version == releases.last_likely and not is_worth_more):
                break
        if symptom.kind in ("error", "crash") and not (self._request.steady or sightings.on_cpu):
            self._looker.repeat_while_it_passes(first, _RUNS_FOR_A_FLAKY_ERROR)
        if sightings.versions("yes"):
            return first
        if not sightings.on_cpu and self._may_be_reworded(first):
            sightings.matcher.count_as_symptom(self._looker.result(first))
            self._looker.judge(first)
            return first
        self.is_conclusive = not (releases.are_named or self._may_show_in_a_comparison())
        return None

    def _rules_out_older(self, nearest: Version) -> bool:
        """A bug that was gone before the release of the reporter's dump is another one."""
        report = self._report
        if not (report.has_dump and report.bad and report.bad == report.torch):
            return False
        if stands_for(report.bad, nearest):
            return True
        # A later release may have the fix, and an earlier one's error needs a pass beside it.
        return nearest < Version(report.bad) and not self._looker.result(nearest).failure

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
        named, failure = (
            self._report.torch or self._report.bad,
            self._looker.result(nearest).failure,
        )
        if not (named and failure and self._sightings.versions("no")) or stands_for(named, nearest):
            return False
        return self._sightings.matcher.has_its_type(failure) and not is_of_the_set_up(failure)

    def _shows_something_else(self, version: Version) -> bool:
        """Where a run cannot be compared with the report, a failed check shows the bug too."""
        result, sightings = self._looker.result(version), self._sightings
        if version not in self._releases.likely:
            return False
        if result.failure and sightings.matcher.may_be_meant(result.failure):
            sightings.matcher.count_as_symptom(result)
            return self._looker.judge(version) == "yes"
        is_about_values = self._symptom.kind in (None, "wrong", "output")
        if (
            is_about_values
            and sightings.looked_at[version].seen == "no"
            and self._looker.sides_differ(version)
        ):
            sightings.is_judged_by_sides = True
            sightings.looked_at.clear()
            sightings.note(version, "yes", SIDES_DIFFER)
            return True
        return False

    def _ends_around(self, bad: Version) -> Ends:
        """Of a failure that came and went, the start is followed. Of other symptoms, the end."""
        check = self.check
        if check == "exit":
            ends = self._start(bad) or self._end(bad)
        else:
            ends = self._end(bad) or self._start(bad)
        newest = self._releases.searched[-1]
        if ends and ends[0] > ends[1] and self._symptom.kind is None and self._follows(newest):
            return self._ends_around(newest)
        if ends is None:
            return Ends(None, self._sightings.versions("yes")[-1], check)
        return Ends(*ends, check)

    def _follows(self, newest: Version) -> bool:
        """With no symptom, the bug that the newest release has comes before one that has ended."""
        result, sightings = self._looker.result(newest), self._sightings
        if not (result.failure and sightings.matcher.may_be_meant(result.failure)):
            return False
        sightings.matcher.forget()
        sightings.matcher.count_as_symptom(result)
        for version in list(sightings.looked_at):
            self._looker.judge(version)
        return sightings.looked_at[newest].seen == "yes"

    def _start(self, bad: Version) -> tuple[Version, Version] | None:
        failures = 0
        for version in self._releases.before(bad):
            seen = self._looker.look(version)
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
            seen = self._looker.look(version)
            if seen == "yes":
                bad, left = version, [each for each in left if each > version]
            elif seen == "no":
                good, left = version, [each for each in left if each < version]
            else:
                left.remove(version)
        return (good, bad) if good else None
