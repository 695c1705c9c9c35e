"""The first lines of a bisection's report: what broke, where, and what to pin.

The terminal, the Markdown and the dashboard all open with these.
"""

from dataclasses import dataclass

from runners.builds.build import Kind
from runners.common.words import counted
from runners.results.result import Outcome
from service.bisect import wording
from service.bisect.answer import Bisection, FoundChange, Tested
from service.checks.check import Direction

_MOST_PLACES, _MOST_OTHERS = 2, 3


@dataclass(frozen=True)
class Fact:
    label: str
    lines: list[str]
    is_code: bool = False


def headline(bisection: Bisection) -> str:
    if bisection.status != "done":
        state = "failed" if bisection.status == "failed" else f"is {bisection.status}"
        return f"The bisection of {bisection.repro} {state}. {bisection.summary}".strip()
    if not bisection.changes:
        return f"No change was found in {bisection.repro}. {bisection.summary}"
    return change_headline(bisection, bisection.changes[0])


def change_headline(bisection: Bisection, change: FoundChange) -> str:
    """It names releases, since those are what people install. `Cause` has the narrower range."""
    before, after = change.rungs[0].tested
    package, repro, old, new = bisection.package, bisection.repro, before.version, after.version
    direction = change.direction
    if direction is Direction.CHANGED and Outcome.PASS in (before.outcome, after.outcome):
        direction = Direction.REGRESSION if change.bug_is_new else Direction.FIX
    other = " This is another bug than the one that was asked about." * change.other_bug
    if direction is Direction.CHANGED:
        return f"{repro} fails on {package} {old} and on {new}, but in different ways.{other}"
    is_fix = direction is Direction.FIX
    was, now = ("fails", "works") if is_fix else ("works", "fails")
    if change.untested != [] or before.kind is not Kind.RELEASE:  # a build between may be the one
        gap = " The releases between them were not tested." * bool(change.untested)
        return f"{repro} {was} on {package} {old} and {now} on {new}.{gap}{other}"
    is_last = change is bisection.changes[-1] and bisection.fixed is is_fix
    last = (
        f"{old} is the last release that {was}."
        if is_last
        else f"The release before it, {old}, {was}."
    )
    return f"{package} {new} {'fixed' if is_fix else 'broke'} {repro}. {last}{other}"


def facts(bisection: Bisection) -> list[Fact]:
    """What follows the headline. The error and the cause are those of the first change."""
    others = [change_headline(bisection, change) for change in bisection.changes[1:]]
    found = [
        *(fact for change in bisection.changes[:1] for fact in change_facts(change)),
        Fact("Fixed?", _is_it_fixed(bisection)),
        Fact("Pin", [bisection.pin] if bisection.pin else [], is_code=True),
        Fact("Also", _at_most(others, _MOST_OTHERS)),
        Fact("Note", bisection.notes),
    ]
    return [fact for fact in found if fact.lines]


def change_facts(change: FoundChange) -> list[Fact]:
    bad = change.bad
    error = (
        "timeout: it does not finish in time" if bad.outcome is Outcome.TIMEOUT else bad.signature
    )
    flaky = f"It failed in {bad.failures} of {counted(bad.runs, 'run')} on {bad.version}."
    found = [
        Fact("Error", [error] if error else [], is_code=True),
        Fact("Cause" if change.bug_is_new else "Fix", _cause(change)),
        Fact("Flaky", [flaky] * change.flaky),
    ]
    return [fact for fact in found if fact.lines]


def _cause(change: FoundChange) -> list[str]:
    lines = []
    for suspect in change.suspects[:1]:
        commit = f"commit {suspect.commit[:9]}: {suspect.title}"
        if change.commits == 1 or suspect.revert_flips:
            lines.append(commit)
        elif suspect.wrote_lines and suspect.revert_flips is None:
            lines.append(f"probably {commit}")
    if places := [wording.place(each) for each in change.lines if not each.needed]:
        lines += [*_at_most(places, _MOST_PLACES), wording.proof(change)]
    if not lines:
        ends = f"between {change.before.version} and {change.after.version}"
        where = f"one of {change.commits} commits" if (change.commits or 0) > 1 else "somewhere"
        lines.append(f"Not known exactly. It is {where} {ends}.")
        lines += [f"An unconfirmed lead: {wording.lead(each)}" for each in change.leads[:1]]
    good, bad = change.good, change.bad
    if good.compiled_nothing:
        compiles = f" {bad.version} compiles it." if bad.graphs else ""
        lines.append(
            f"On {good.version}, torch.compile left the repro's code uncompiled.{compiles}"
        )
    return lines


def _is_it_fixed(bisection: Bisection) -> list[str]:
    if not bisection.newest:
        return []
    answer = {True: "Yes.", False: "No.", None: "Cannot tell."}[bisection.fixed]
    return [" ".join([answer, *(_newest(bisection, each) for each in bisection.newest)])]


def _newest(bisection: Bisection, build: Tested) -> str:
    what = "the newest nightly" if build.kind is Kind.NIGHTLY else "the latest release"
    if build.outcome is Outcome.PASS:
        did = "works, but compiled no graph" if build.compiled_nothing else "works"
    elif not build.outcome.is_failure:
        did = f"could not be tested: {build.signature}"
    elif bisection.fixed is False:
        did = "fails too"
    else:
        did = f"fails with another error: {build.signature}"
    return f"{build.version}, {what}, {did.removesuffix('.')}."


def _at_most(lines: list[str], count: int) -> list[str]:
    more = len(lines) - count
    return lines if more <= 1 else [*lines[:count], f"and {more} more, listed below"]
