"""Collect which builds show the symptom, from single runs and from a bisection."""

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.inputs.reports.reported import Reported
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.store.store import Store
from torchbisect.engine.triage.matching import Matcher, is_of_the_set_up
from torchbisect.engine.triage.verdict import Seen, SeenSymptom, Sighting
from torchbisect.runners.repro.repro import Repro
from torchbisect.runners.results.result import Result

_BY_VERDICT: dict[Verdict, Seen] = {
    Verdict.BAD: "yes",
    Verdict.GOOD: "no",
    Verdict.OTHER: "other_failure",
}


class Sightings:
    def __init__(self, report: Reported | None) -> None:
        """The user's own script comes with no report."""
        self.report, self._has_report = report or Reported(), report is not None
        self.matcher = Matcher(self.report.symptom)
        self.looked_at: dict[Version, Sighting] = {}
        self.on_cpu = False
        self.is_judged_by_sides = False  # the symptom is that compiled and eager differ

    def note(self, version: Version, seen: Seen, detail: str | None) -> Seen:
        self.looked_at[version] = Sighting(version=str(version), seen=seen, detail=detail or "")
        return seen

    def note_device(self, repro: Repro, result: Result) -> None:
        asks = repro.falls_back_to_cpu or "TORCHBISECT_DEVICE" in repro.source
        is_cpu = result.conditions.device == "cpu"
        is_for_gpu = (asks or self.matcher.needs_a_gpu) and not self.report.had_no_gpu
        is_set_up = not (result.failure and is_of_the_set_up(result.failure))
        self.on_cpu = is_cpu and is_set_up and (is_for_gpu or bool(self.report.hardware))
        self.matcher.may_be_the_cpus_error = self.on_cpu and self._has_report

    def versions(self, seen: Seen) -> list[Version]:
        return sorted(version for version, each in self.looked_at.items() if each.seen == seen)

    def symptom(self, store: Store, repro: Repro, bisection: Bisection) -> SeenSymptom:
        """Return all that is known. A build counts as having the symptom if any run showed it."""
        if bisection.request.reference and bisection.fixed_in:  # it has no entry in `newest`
            self.note(Version(bisection.fixed_in), "no", None)
        builds = dict(self.looked_at)
        results = {
            each.version: store.result(each.result_id)
            for each in (*bisection.tested, *bisection.newest)
        }
        for result in filter(None, list(results.values())[:1]):
            self.note_device(repro, result)
        for version, each in self._of_bisection(bisection, results).items():
            if (
                version not in builds
                or (each.seen == "yes" and bisection.check == "exit")
                or (each.seen == "yes" and not self.versions("yes"))
            ):
                builds[version] = each
        symptom = self.report.symptom
        is_seen = any(each.seen == "yes" for each in builds.values())
        is_as_pasted = not symptom.is_shown or self.matcher.has_matched
        return SeenSymptom(
            **symptom.model_dump(),
            matched=is_seen and is_as_pasted if symptom.kind else None,
            builds=[builds[version] for version in sorted(builds)],
            on_cpu=self.on_cpu,
        )

    def _of_bisection(
        self, bisection: Bisection, results: dict[str, Result | None]
    ) -> dict[Version, Sighting]:
        tested = [*bisection.tested, *bisection.newest]
        if bisection.request.reference:
            seen = self._of_one_build(bisection, results)
        elif bisection.check == "exit":
            seen = self._of_failures(bisection, results)
        else:
            seen = self._of_measured_runs(bisection, results)
        return {
            Version(each.version): Sighting(
                version=each.version, seen=seen[each.version], detail=each.signature or ""
            )
            for each in tested
            if each.version in seen
        }

    def _of_one_build(
        self, bisection: Bisection, results: dict[str, Result | None]
    ) -> dict[str, Seen]:
        seen = {
            each.version: _BY_VERDICT.get(each.verdict, "untested") for each in bisection.newest
        }
        for each in bisection.tested[-1:]:
            result = results[each.version]
            alone = self.matcher.seen(result) if result else "untested"
            seen[each.version] = "yes" if bisection.changes and self._takes_any_change else alone
        return seen

    def _of_failures(
        self, bisection: Bisection, results: dict[str, Result | None]
    ) -> dict[str, Seen]:
        known = {version: result for version, result in results.items() if result}
        failing = [version for version, result in known.items() if result.failure]
        followed = [change.releases[change.bug_is_new].version for change in bisection.changes]
        has_passed = any(each.verdict is Verdict.GOOD for each in bisection.tested)
        for version in (followed[:1] if has_passed else []) or failing[-1:]:
            failure = known[version].failure if version in known else None
            # What passes on another release is set up well enough.
            is_any = has_passed and self.report.symptom.kind is None
            is_meant = failure and (is_any or self.matcher.may_be_meant(failure))
            if is_meant and not self.versions("yes"):
                self.matcher.count_as_symptom(known[version])
        for result in (*known.values(), *reversed(known.values())):  # it learns other wordings
            self.matcher.seen(result)
        return {version: self.matcher.seen(result) for version, result in known.items()}

    def _of_measured_runs(
        self, bisection: Bisection, results: dict[str, Result | None]
    ) -> dict[str, Seen]:
        seen: dict[str, Seen] = {}
        for each in (*bisection.tested, *bisection.newest):
            if each.verdict is not Verdict.UNKNOWN and bisection.changes and self._takes_any_change:
                seen[each.version] = _BY_VERDICT[each.verdict]
            elif result := results[each.version]:
                seen[each.version] = self.matcher.seen(result)
        if bisection.changes and self._takes_any_change and "yes" not in seen.values():
            newer = Version(bisection.changes[0].releases[1].version)  # no end was named as bad
            seen |= {v: "yes" for v in seen if Version(v) >= newer and seen[v] == "no"}
        return seen

    @property
    def _takes_any_change(self) -> bool:
        """Whether a difference that a bisection follows counts as the symptom."""
        symptom = self.report.symptom
        return not symptom.is_shown or symptom.kind == "output" or bool(self.versions("yes"))
