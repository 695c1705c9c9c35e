"""What a bisection comes to as a whole: its first line, its pins, and whether it is fixed yet."""

from collections.abc import Sequence

from packaging.version import Version

from runners.builds.versions import AnyCatalog
from runners.results.result import Outcome, Result
from service.bisect.answer import Bisection, FoundChange, Tested
from service.bisect.build_range import BuildRange
from service.bisect.build_runs import BuildRuns
from service.bisect.pins import pin_specifier
from service.bisect.release import BAD_END_RUNS, ReleaseScan, version_of
from service.checks.changes import Change, Direction, counted
from service.search.boundary import Verdict


def check_newest(
    bisection: Bisection,
    runs: BuildRuns,
    scan: ReleaseScan,
    build_range: BuildRange,
    catalog: AnyCatalog,
) -> None:
    """Run the latest release, and a newer nightly if there is one."""
    latest = catalog.releases()[-1]
    last_bad = max(version_of(r) for r in scan.results() if build_range.see(r) is Verdict.BAD)
    for version in [latest, *(v for v in catalog.nightlies()[-1:] if v > latest)]:
        build_ref = scan.build_ref(version)
        while (
            build_range.flaky
            and runs.deciding_result(build_ref).outcome is Outcome.PASS
            and len(runs.results(build_ref)) < BAD_END_RUNS
        ):
            runs.run(build_ref)
        result = runs.deciding_result(build_ref)
        bisection.newest.append(runs.tested(build_ref))
        # A pass on a build that is older than the last failure shows no fix.
        if result.outcome.is_evidence and (result.failure or version > last_bad):
            bisection.fixed = (
                True
                if not result.failure
                else False
                if build_range.see(result) is Verdict.BAD
                else None
            )


def conclude(
    bisection: Bisection,
    runs: BuildRuns,
    scan: ReleaseScan,
    found: Sequence[tuple[Change, FoundChange]],
    releases: Sequence[Version],
) -> None:
    tested = {version: runs.tested(scan.build_ref(version)) for version in sorted(scan.visited)}
    known = tested | {Version(each.version): each for each in bisection.newest}
    passing = {version for version, each in known.items() if each.outcome is Outcome.PASS}
    failing = {version for version, each in known.items() if each.outcome.is_failure}
    for change, answer in found:
        before, after = version_of(change.before), version_of(change.after)
        # The pin of one change looks no further than the pass beside it, or the last before it.
        start = (
            before
            if change.direction is Direction.FIX
            else version_of(change.last_pass or change.after)
        )
        answer.pin = pin_specifier(
            bisection.package, [v for v in releases if start <= v <= after], passing, failing
        )
        inside = [str(version) for version in releases if before < version < after]
        if inside and (answer.before.version, answer.after.version) == (str(before), str(after)):
            answer.notes.append(f"In between, with no result to go by: {', '.join(inside)}.")
    bisection.changes = [answer for _, answer in found]
    bisection.tested = list(tested.values())
    bisection.pin = pin_specifier(bisection.package, releases, passing, failing)
    bisection.summary = _summary(bisection, scan)
    bisection.notes = _notes(scan, tested, bisection)
    arguments = runs.repro.pytest_arguments
    if arguments is not None and not (runs.repro.test or any("::" in a for a in arguments)):
        bisection.notes.append("It follows the first test that fails. To choose, name FILE::TEST.")


def _summary(bisection: Bisection, scan: ReleaseScan) -> str:
    evidence: list[Result] = [result for result in scan.results() if result.outcome.is_evidence]
    failures = [result for result in evidence if result.failure]
    if scan.unreliable and not bisection.changes:
        flaky = ", ".join(map(str, sorted(scan.unreliable)))
        return f"No change can be trusted: the repro is flaky on {flaky}."
    if not evidence:
        return "The repro could not be run on any of these builds."
    first, last = version_of(evidence[0]), version_of(evidence[-1])
    span = f"{first}, the only build that could be tested"
    if first != last:
        span = f"all {len(evidence)} builds tested, from {first} to {last}"
    if not failures:
        return f"The repro never failed: it passes on {span}."
    if len(failures) == len(evidence):
        rest = (
            "The way in which it fails changes."
            if bisection.changes
            else "There is nothing to bisect."
        )
        return f"The repro never passed: it fails on {span}. {rest}"
    return (
        f"{counted(len(bisection.changes), 'change')} from {bisection.package} {first} to {last}."
    )


def _notes(scan: ReleaseScan, tested: dict[Version, Tested], bisection: Bisection) -> list[str]:
    good, bad = scan.plan.good, scan.plan.bad
    notes = []
    if good and tested[good].outcome.is_failure:
        notes.append(f"{good} was given as good, but it fails.")
    if bad and tested[bad].outcome is Outcome.PASS:
        notes.append(f"{bad} was given as bad, but it passes.")
    if bisection.request.match is not None and not any(map(scan.is_followed, scan.results())):
        notes.append(f"No failure matches {bisection.request.match!r}.")
    for version, each in tested.items():
        if version in scan.unreliable:
            notes.append(
                f"{version} is left out: its runs disagree, and its failure would not repeat."
            )
        elif not each.outcome.is_evidence:
            notes.append(f"{version} could not be tested: {each.signature}")
    eager = [each.version for each in tested.values() if each.compiled_nothing]
    if eager and not bisection.changes:
        notes.append(f"{', '.join(eager)} compiled no graph, so the code ran eagerly there.")
    return notes
