"""What a walk along the releases comes to, in words and as an answer."""

from collections.abc import Sequence

from packaging.version import Version

from runners.result import Outcome, Result
from service.bisect.answer import RUNGS, Bisection, FoundChange, Request, RungReport, Tested
from service.bisect.pins import pin_specifier
from service.bisect.release import Route, Walk, concerns, version_of
from service.changes import Change, Direction, compile_remark, counted


def conclude(
    bisection: Bisection, route: Route, walk: Walk, releases: Sequence[Version], repository: str
) -> None:
    results = walk.results()
    tested = {
        version: Tested.of(runs[-1], runs=len(runs), flaky=walk.is_flaky(version))
        for version, runs in sorted(walk.runs.items())
    }
    followed = next((r for r in results if r.failure and version_of(r) == route.bad), None)
    passing = {version_of(result) for result in results if result.outcome is Outcome.PASS}
    failing = {version for version, each in tested.items() if each.flaky or each.outcome.is_failure}
    for change in walk.changes():
        before, after = version_of(change.before), version_of(change.after)
        last_pass = version_of(change.last_pass) if change.last_pass else None
        # The pin of one change looks no further than the pass beside it, or the last before it.
        start = before if change.direction is Direction.FIX else last_pass or after
        near = [version for version in releases if start <= version <= after]
        ends = [tested[end].commit or f"v{end}" for end in (before, after)]
        found = FoundChange(
            direction=change.direction,
            before=tested[before],
            after=tested[after],
            last_pass=str(last_pass) if last_pass else None,
            compare_url=f"{repository}/compare/{ends[0]}...{ends[1]}",
            pin=pin_specifier(bisection.package, near, passing, failing),
            other_bug=followed is not None and not concerns(change, followed, results),
            notes=_change_notes(change, [v for v in releases if before < v < after]),
            rungs=_rungs(bisection.request),
        )
        bisection.changes.append(found)
    bisection.changes.sort(key=lambda found: found.other_bug)
    bisection.tested = list(tested.values())
    bisection.pin = pin_specifier(bisection.package, releases, passing, failing)
    bisection.summary = _summary(bisection, results)
    bisection.notes = _notes(route, tested, bisection.changes)


def _summary(bisection: Bisection, results: Sequence[Result]) -> str:
    evidence = [result for result in results if result.outcome.is_evidence]
    failures = [result for result in evidence if result.failure]
    flaky = [each.version for each in bisection.tested if each.flaky]
    if flaky and not bisection.changes:
        return f"No change can be trusted: the repro is flaky on {', '.join(flaky)}."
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


def _notes(
    route: Route, tested: dict[Version, Tested], changes: Sequence[FoundChange]
) -> list[str]:
    notes = []
    if route.good and tested[route.good].outcome.is_failure and not tested[route.good].flaky:
        notes.append(f"{route.good} was given as good, but it fails.")
    if route.bad and tested[route.bad].outcome is Outcome.PASS and not tested[route.bad].flaky:
        notes.append(f"{route.bad} was given as bad, but it passes.")
    for version, each in tested.items():
        if each.flaky:
            notes.append(f"{version} is left out as flaky: its runs disagree.")
        elif not each.outcome.is_evidence:
            notes.append(f"{version} could not be tested: {each.signature}")
    eager = [each.version for each in tested.values() if each.compiled_nothing]
    if eager and not changes:
        notes.append(f"{', '.join(eager)} compiled no graph, so the code ran eagerly there.")
    return notes


def _change_notes(change: Change, inside: Sequence[Version]) -> list[str]:
    notes = []
    if change.direction is Direction.CHANGED:
        before = version_of(change.before)
        notes.append(f"{before} fails in another way, which may hide this bug: it may be older.")
    if inside:
        notes.append(f"In between, with no result to go by: {', '.join(map(str, inside))}.")
    return notes + list(filter(None, [compile_remark(change)]))


def _rungs(request: Request) -> list[RungReport]:
    reports = [RungReport(rung="release", status="done")]
    for rung in RUNGS[1 : RUNGS.index(request.until) + 1]:
        reason = (
            "--skip names it" if rung in request.skip else "this version of torchbisect lacks it"
        )
        reports.append(RungReport(rung=rung, status="skipped", reason=reason))
    return reports
