"""The pins of a bisection, and the notes that say how much its runs show about them."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.releases.pins import pin_specifier, shut_out
from torchbisect.engine.checks.check import Direction
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.common.words import counted

_FAILING = (Verdict.BAD, Verdict.OTHER)


def add_pins(
    bisection: Bisection,
    known: Mapping[Version, Tested],
    stored: Collection[Version],
    releases: Sequence[Version],
) -> None:
    """`known` are the builds that this search has run, and `stored` have a failure in the store."""
    bisection.pin, bisection.pin_notes = None, []
    failing = {v for v, each in known.items() if each.verdict in _FAILING}
    if not (bisection.changes and failing.intersection(releases)):
        return
    failing |= {v for v, each in known.items() if each.outcome.is_failure}
    passing = {v for v, each in known.items() if each.verdict is Verdict.GOOD}
    also_failing = set(stored).intersection(releases) - failing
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
