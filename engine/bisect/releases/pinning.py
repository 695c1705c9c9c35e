"""The pins of a bisection, and the notes that say how much its runs show about them."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.build_runs import BuildRuns
from torchbisect.engine.bisect.releases.pins import pin_specifier, shut_out
from torchbisect.engine.bisect.releases.rung import ReleaseScan, version_of
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.checks.exit_status import EXIT
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted
from torchbisect.runners.repro.repro import WHOLE_SUITE
from torchbisect.runners.results.result import Conditions, Outcome, Purpose, Result

_FAILING = (Verdict.BAD, Verdict.OTHER)


def add_pins(
    bisection: Bisection,
    runs: BuildRuns,
    scan: ReleaseScan,
    known: Mapping[Version, Tested],
    releases: Sequence[Version],
) -> None:
    """`known` are the builds that this search has run."""
    bisection.pin, bisection.pin_notes = None, []
    failing = {v for v, each in known.items() if each.verdict in _FAILING}
    if not (bisection.changes and failing.intersection(releases)):
        return
    failing |= {v for v, each in known.items() if each.outcome.is_failure}
    passing = {v for v, each in known.items() if each.verdict is Verdict.GOOD}
    also_failing = _stored_failures(runs, scan, passing, releases) - failing
    failing |= also_failing
    passing -= failing
    for change in bisection.changes:
        its_side = _passing_side(change, passing)
        change.pin = pin_specifier(bisection.package, releases, its_side, failing)
    bisection.pin = pin = pin_specifier(bisection.package, releases, passing, failing)
    notes = bisection.pin_notes
    if also_failing:
        names = ", ".join(map(str, sorted(also_failing)))
        notes.append(f"No pin allows {names}, since the store has a run that failed there.")
    if not pin:
        return
    if excluded := shut_out(pin, [v for v in releases if v not in known and v not in failing]):
        notes.append(f"The pin also shuts out {_untested(excluded)}.")
    allowed = sorted(set(releases) - set(shut_out(pin, releases)))
    untested = [v for v in allowed if v not in passing]
    fix = Version(bisection.fixed_in) if bisection.fixed_in else releases[-1]
    if earlier := [v for v in untested if v <= fix]:
        oldest = min(passing)
        older = f" No release before {oldest} was tested." if earlier[0] < oldest else ""
        notes.append(f"The pin allows {_untested(earlier)}.{older}")
    if later := [v for v in untested if v > fix]:
        notes.append(f"After the fix, the pin allows {_untested(later)}.")
    if doubt := _doubt(known.values(), [known[v] for v in allowed if v in passing]):
        notes.append(doubt)


def _passing_side(change: FoundChange, passing: Collection[Version]) -> list[Version]:
    """The pin of one change keeps to the releases after a fix, and else to those before it."""
    old, new = (Version(end.version) for end in change.releases)
    is_fix = change.direction is Direction.FIX
    return [v for v in passing if (v >= new if is_fix else v <= old)]


def _untested(releases: list[Version]) -> str:
    span = f"{releases[0]} to {releases[-1]}" if len(releases) > 1 else str(releases[0])
    return f"{counted(len(releases), 'untested release')}: {span}"


def _doubt(tested: Collection[Tested], allowed: Sequence[Tested]) -> str | None:
    """Say how likely it is that a release with a flaky bug passed by chance."""
    flaky = [each for each in tested if each.is_flaky]
    if not flaky:
        return None
    failures, runs = sum(each.failures for each in flaky), sum(each.runs for each in flaky)
    least = min(allowed, key=lambda each: each.runs)
    chance = (1 - failures / runs) ** least.runs
    how_often = f"{chance:.0%}" if chance >= 0.01 else "less than 1%"
    return (
        f"The repro is flaky, so the pin is not certain: it failed in {failures} of {runs} runs on "
        f"{', '.join(each.version for each in flaky)}. The pin allows {least.version}, which "
        f"passed {counted(least.runs, 'run')}. A release with that bug does so {how_often} of the "
        "time."
    )


def _stored_failures(
    runs: BuildRuns, scan: ReleaseScan, passing: Collection[Version], releases: Sequence[Version]
) -> set[Version]:
    """Return the releases on which this revision has failed, with any Python and dependencies.

    Where this search saw a release pass, a failure from before the search does not count.
    """
    ours = runs.judged_by(EXIT).conditions(scan.build_ref(max(passing or scan.visited)))
    stored = runs.session.store.results_on(runs.repro, ours.build.package, list(map(str, releases)))
    return {
        version_of(result)
        for result in stored
        if _is_comparable(result, ours)
        and (runs.is_fresh(result) or version_of(result) not in passing)
        and (result.outcome.is_failure or _measures_as_bad(runs, result))
    }


def _measures_as_bad(runs: BuildRuns, result: Result) -> bool:
    check = runs.check
    is_judged = check.compares_output and result.conditions.is_measured and check.can_judge(result)
    return is_judged and check.verdict(result) in _FAILING


def _is_comparable(result: Result, ours: Conditions) -> bool:
    theirs = result.conditions
    had_less_time = result.outcome is Outcome.TIMEOUT and theirs.timeout < ours.timeout
    return (
        theirs.purpose is Purpose.PLAIN
        and theirs.variables_hash in (ours.variables_hash, ours.measured.variables_hash)
        and (theirs.device, theirs.with_) == (ours.device, ours.with_)
        and _held_torch(theirs) == _held_torch(ours)
        and result.test_id != WHOLE_SUITE
        and not had_less_time
    )


def _held_torch(conditions: Conditions) -> str | None:
    """The version of torch, where the builds of another package are searched."""
    if conditions.build.package == "torch" or conditions.environment is None:
        return None
    return conditions.environment.build.version
