"""The conclusions of a bisection: its summary, its notes and its pins."""

from collections.abc import Sequence
from itertools import pairwise

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.releases.pinning import add_pins
from torchbisect.engine.bisect.releases.rung import ReleaseScan, version_of
from torchbisect.engine.bisect.releases.stored_failures import stored_failures
from torchbisect.engine.checks.changes import Change
from torchbisect.engine.checks.output.check import OutputCheck
from torchbisect.engine.checks.symptoms import SYMPTOMS, compiles_nothing
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted
from torchbisect.runners.repro.gpu_detection import FELL_BACK
from torchbisect.runners.results.result import Result

_LIKELY_ENOUGH = 0.05  # a failure could have been missed if all runs pass this often despite it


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
    for change, answer in found:
        before, after = version_of(change.before), version_of(change.after)
        inside = [str(version) for version in releases if before < version < after]
        answer.untested = inside
        note = f"These releases in between have no usable result: {', '.join(inside)}."
        are_the_ends = (answer.before.version, answer.after.version) == (str(before), str(after))
        if inside and are_the_ends and note not in answer.notes:
            answer.notes.append(note)
    bisection.changes = [answer for _, answer in found]
    bisection.tested = list(tested.values())
    known = {Version(each.version): each for each in bisection.newest} | tested
    stored = stored_failures(runs, scan, known, releases)
    add_pins(bisection, known, list(map(version_of, stored)), releases)
    # These are of runs that gave no verdict: warm ones that were dropped, and measured ones.
    uncounted = [each for each in stored if version_of(each) in tested and runs.is_fresh(each)]
    bisection.conclusion = _summary(bisection, scan, uncounted)
    bisection.notes = [*_notes(scan, tested, bisection, uncounted), *bisection.pin_notes]
    bisection.notes += _other_output(runs, scan)
    _say_if_on_cpu(bisection, runs, scan)
    arguments = runs.repro.pytest_arguments
    if arguments is not None and not (runs.repro.test or any("::" in a for a in arguments)):
        bisection.notes.append(
            "The search followed the first test that fails. Choose another with --test FILE::TEST."
        )


def _say_if_on_cpu(bisection: Bisection, runs: BuildRuns, scan: ReleaseScan) -> None:
    """Where no change was found, the device may be the reason. So it belongs in the first line."""
    devices = {each.conditions.device for each in scan.results() if each.outcome.is_evidence}
    if devices != {"cpu"} or not runs.repro.falls_back_to_cpu:
        return
    said = f"It {FELL_BACK}"
    if bisection.changes:
        bisection.notes.append(said)
    else:
        bisection.conclusion += f" {said}"


def _other_output(runs: BuildRuns, scan: ReleaseScan) -> list[str]:
    """Name the differences that were seen beside the one that is followed."""
    check = runs.check
    if not isinstance(check, OutputCheck):
        return []
    differs = check.differs_clearly if check.is_provisional else check.difference
    judged = [each for each in scan.results() if check.verdict(each) is not Verdict.UNKNOWN]
    return [
        f"Its output also changes from {version_of(old)} to {version_of(new)}, in another way. "
        f"To follow that, give those two as --good and --bad."
        for old, new in pairwise(judged)
        if not check.direction(old, new) and differs(old, new)
    ]


def _summary(bisection: Bisection, scan: ReleaseScan, uncounted: Sequence[Result]) -> str:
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
        if cold := sorted({version_of(each) for each in uncounted if not each.warm}):
            names = ", ".join(map(str, cold))
            return f"The repro failed on {names} in a run that was measured, but in no plain run."
        never = "never failed in a cold run" if uncounted else "never failed"
        return f"The repro {never}: it passes on {span}. {_what_was_missed(bisection.tested)}"
    if len(failures) == len(evidence) and bisection.check == "exit":
        rest = (
            "The way in which it fails changes."
            if bisection.changes
            else "There is nothing to bisect."
        )
        if any(each.is_flaky for each in bisection.tested):
            return f"The repro fails on {span}, though not in every run. {rest}"
        return f"The repro never passed: it fails on {span}. {rest}"
    return (
        f"{counted(len(bisection.changes), 'change')} from {bisection.package} {first} to {last}."
    )


def _what_was_missed(tested: Sequence[Tested]) -> str:
    """Say how rare a failure could have passed all these runs."""
    passed = [each for each in tested if each.verdict is Verdict.GOOD]
    most = max(reversed(passed), key=lambda each: each.runs)
    one_in = int(1 / (1 - _LIKELY_ENOUGH ** (1 / most.runs)))
    if one_in < 2:
        runs = "once" if most.runs == 1 else f"at most {most.runs} times"
        return f"It ran {runs} on each, so a flaky failure could have been missed."
    missed = f"a failure that is rarer than 1 run in {one_in} could have been missed"
    if any(each.runs < most.runs for each in passed):
        missed += ", and any flaky one on a build that ran less often"
    return f"In its {most.runs} runs on {most.version}, {missed}."


def _no_difference(bisection: Bisection, scan: ReleaseScan) -> str:
    what, verdicts = bisection.quantity or bisection.check, scan.verdicts()
    judged = [version for version in verdicts if verdicts[version] is not Verdict.UNKNOWN]
    ends = (end for end in (scan.plan.good, scan.plan.bad) if end)
    symptom = SYMPTOMS.get(bisection.check)
    if len(judged) < 2 or not all(end in judged for end in ends):
        change = f"{symptom.subject} change" if symptom else f"{what} changes"
        return f"It is unknown whether its {change}."
    if bisection.check == "compile" and compiles_nothing(scan.results()):
        return "It compiles nothing on any build, so there was nothing to compare."
    if symptom:
        return f"Its {symptom.subject} are the same on {min(judged)} and on {max(judged)}."
    return f"Its {what} is the same on {min(judged)} and on {max(judged)}."


def _notes(
    scan: ReleaseScan,
    tested: dict[Version, Tested],
    bisection: Bisection,
    uncounted: Sequence[Result],
) -> list[str]:
    good, bad = scan.plan.good, scan.plan.bad
    notes = []
    is_exit = bisection.check == "exit"
    if good in tested and tested[good].verdict is Verdict.BAD:
        notes.append(f"{good} was taken as good, but it {'fails' if is_exit else 'is worse'}.")
    is_clear = bad in tested and bad not in map(version_of, uncounted)
    if bad and is_clear and (is_exit or bisection.changes) and tested[bad].verdict is Verdict.GOOD:
        notes.append(f"{bad} was taken as bad, but it {'passes' if is_exit else 'is no worse'}.")
        if is_exit and not (good or bisection.changes):
            notes.append(
                "To compare its output, time and memory, name a good version too: --good VERSION."
            )
    if bisection.request.match is not None and not any(map(scan.is_followed, scan.results())):
        notes.append(f"No failure matches {bisection.request.match!r}.")
    for version, each in tested.items():
        if version in scan.unreliable:
            notes.append(f"{version} is left out: it failed, but the failure did not repeat.")
        elif each.verdict is Verdict.UNKNOWN and each.outcome.is_failure:
            notes.append(f"{version} fails, so it was not compared: {each.signature}")
        elif each.verdict is Verdict.UNKNOWN:
            notes.append(f"{version} could not be tested: {each.seen or each.signature}")
    eager = [each.version for each in tested.values() if each.compiled_nothing]
    if eager and not bisection.changes:
        notes.append(f"{', '.join(eager)} compiled no graph, so the code ran eagerly there.")
    return notes
