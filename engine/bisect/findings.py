"""The conclusions of a bisection: its summary, its notes and its pins."""

from collections.abc import Sequence

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.releases.pins import pin_specifier, shut_out
from torchbisect.engine.bisect.releases.rung import ReleaseScan, version_of
from torchbisect.engine.checks.changes import Change
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted


def conclude(
    bisection: Bisection,
    runs: BuildRuns,
    scan: ReleaseScan,
    later: dict[Version, Tested],
    found: Sequence[tuple[Change, FoundChange]],
    releases: Sequence[Version],
) -> None:
    """Fill the answer with all that is known so far. `later` were run only to find the fix."""
    tested = dict(sorted((scan.tested() | later).items()))
    known = {Version(each.version): each for each in bisection.newest} | tested
    passing = {version for version, each in known.items() if each.verdict is Verdict.GOOD}
    failing = {v for v, each in known.items() if each.verdict in (Verdict.BAD, Verdict.OTHER)}
    for change, answer in found:
        before, after = version_of(change.before), version_of(change.after)
        # The pin of one change covers only the releases from its passing end, or from the last pass
        # before it.
        start = (
            before
            if change.direction is Direction.FIX
            else version_of(change.last_pass or change.after)
        )
        answer.pin = pin_specifier(
            bisection.package, [v for v in releases if start <= v <= after], passing, failing
        )
        inside = [str(version) for version in releases if before < version < after]
        answer.untested = inside
        note = f"These releases in between have no usable result: {', '.join(inside)}."
        are_the_ends = (answer.before.version, answer.after.version) == (str(before), str(after))
        if inside and are_the_ends and note not in answer.notes:
            answer.notes.append(note)
    bisection.changes = [answer for _, answer in found]
    bisection.tested = list(tested.values())
    bisection.pin = pin_specifier(bisection.package, releases, passing, failing)
    bisection.conclusion = _summary(bisection, scan)
    bisection.notes = _notes(scan, tested, bisection)
    untested = [release for release in releases if release not in known]
    if excluded := shut_out(bisection.pin, untested):
        bisection.notes.append(f"The pin also shuts out {_untested(excluded)}.")
    if bisection.pin and bisection.fixed_in:
        fix = Version(bisection.fixed_in)
        if allowed := [v for v in untested if v > fix and v not in excluded]:
            bisection.notes.append(f"After the fix, the pin allows {_untested(allowed)}.")
    arguments = runs.repro.pytest_arguments
    if arguments is not None and not (runs.repro.test or any("::" in a for a in arguments)):
        bisection.notes.append(
            "The search followed the first test that fails. Choose another with --test FILE::TEST."
        )


def _untested(releases: list[Version]) -> str:
    span = f"{releases[0]} to {releases[-1]}" if len(releases) > 1 else str(releases[0])
    return f"{counted(len(releases), 'untested release')}: {span}"


def _summary(bisection: Bisection, scan: ReleaseScan) -> str:
    evidence = {v: each for v, each in scan.verdicts().items() if each is not Verdict.UNKNOWN}
    failures = [version for version in evidence if evidence[version] is not Verdict.GOOD]
    if scan.unreliable and not bisection.changes:
        flaky = ", ".join(map(str, sorted(scan.unreliable)))
        return f"No change can be trusted: the repro is flaky on {flaky}."
    if bisection.check != "exit" and not bisection.changes:
        return _no_difference(bisection, scan)
    if not evidence:
        return "The repro could not be run on any of these builds."
    first, last = min(evidence), max(evidence)
    span = f"{first}, the only build that could be tested"
    if first != last:
        span = f"all {len(evidence)} builds tested, from {first} to {last}"
    if not failures and not bisection.changes:
        return f"The repro never failed: it passes on {span}."
    if len(failures) == len(evidence) and bisection.check == "exit":
        rest = (
            "The way in which it fails changes."
            if bisection.changes
            else "There is nothing to bisect."
        )
        return f"The repro never passed: it fails on {span}. {rest}"
    return (
        f"{counted(len(bisection.changes), 'change')} from {bisection.package} {first} to {last}."
    )


def _no_difference(bisection: Bisection, scan: ReleaseScan) -> str:
    what, verdicts = bisection.quantity or bisection.check, scan.verdicts()
    judged = [version for version in verdicts if verdicts[version] is not Verdict.UNKNOWN]
    ends = (end for end in (scan.plan.good, scan.plan.bad) if end)
    if len(judged) < 2 or not all(end in judged for end in ends):
        return f"It is unknown whether its {what} changes."
    return f"Its {what} is the same on {min(judged)} and on {max(judged)}."


def _notes(
    scan: ReleaseScan,
    tested: dict[Version, Tested],
    bisection: Bisection,
) -> list[str]:
    good, bad = scan.plan.good, scan.plan.bad
    notes = []
    is_exit = bisection.check == "exit"
    if good in tested and tested[good].verdict is Verdict.BAD:
        notes.append(f"{good} was given as good, but it {'fails' if is_exit else 'is worse'}.")
    if bad in tested and (is_exit or bisection.changes) and tested[bad].verdict is Verdict.GOOD:
        notes.append(f"{bad} was given as bad, but it {'passes' if is_exit else 'is no worse'}.")
        if is_exit and not (good or bisection.changes):
            notes.append(
                "To compare its output, time and memory, name a good version too: --good VERSION."
            )
    if bisection.request.match is not None and not any(map(scan.is_followed, scan.results())):
        notes.append(f"No failure matches {bisection.request.match!r}.")
    for version, each in tested.items():
        if version in scan.unreliable:
            notes.append(f"{version} is left out: it failed, but the failure did not repeat.")
        elif each.verdict is Verdict.UNKNOWN:
            notes.append(f"{version} could not be tested: {each.seen or each.signature}")
    eager = [each.version for each in tested.values() if each.compiled_nothing]
    if eager and not bisection.changes:
        notes.append(f"{', '.join(eager)} compiled no graph, so the code ran eagerly there.")
    return notes
