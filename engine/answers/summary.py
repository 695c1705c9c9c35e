"""The first lines of a bisection's report: what broke, where, and what to pin.

The terminal, the Markdown and the dashboard all open with these.
"""

from dataclasses import fields

from torchbisect.engine.answers import differences, pull_requests
from torchbisect.engine.answers.document import Fact
from torchbisect.engine.bisect import wording
from torchbisect.engine.bisect.answer import Bisection, FoundChange, MovedPackage, Tested
from torchbisect.engine.checks.check import Direction, Evidence
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.common.words import counted
from torchbisect.runners.results.result import Outcome

_MOST_PLACES, _MOST_OTHERS = 2, 3
_GO_ON = "The same command goes on from there."
_MEASURED_VERDICTS: dict[Verdict | None, str] = {
    Verdict.GOOD: "is like the good build",
    Verdict.BAD: "is like the bad build",
    Verdict.OTHER: "is like neither build",
}


def headline(bisection: Bisection) -> str:
    if bisection.status != "done":
        state = "failed" if bisection.status == "failed" else f"is {bisection.status}"
        return f"The bisection of {bisection.repro} {state}. {bisection.summary}".strip()
    if bisection.packages and (bisection.packages[1:] or not bisection.changes):
        moves = " together with ".join(map(_move, bisection.packages))
        return f"The difference in {bisection.repro} comes from {moves}."
    if not bisection.changes:
        return f"No change was found in {bisection.repro}. {bisection.summary}"
    return change_headline(bisection, bisection.changes[0])


def _move(package: MovedPackage) -> str:
    if package.before and package.after:
        return f"moving {package.name} from {package.before} to {package.after}"
    verb = "adding" if package.after else "removing"
    return f"{verb} {package.name} {package.after or package.before}"


def change_headline(bisection: Bisection, change: FoundChange) -> str:
    """It names releases, since those are what people install. `Cause` has the narrower range."""
    before, after = change.releases
    package, repro = change.package or bisection.package, change.repro or bisection.repro
    old, new = before.version, after.version
    direction = change.direction
    if change.check != "exit":
        return _measured_headline(bisection, change, old, new)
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


def _measured_headline(bisection: Bisection, change: FoundChange, old: str, new: str) -> str:
    package, repro = change.package or bisection.package, change.repro or bisection.repro
    gap = " The releases between them were not tested." * bool(change.untested)
    if change.check != "output":
        how = differences.how_much(change.check, change.ratio)
        return f"{repro} {how} on {package} {new} than on {old}.{gap}"
    is_judged = bisection.request.good or bisection.request.bad
    are_neighbours = not (change.untested or change.before.kind is Kind.INSTALLED)
    if change.direction is Direction.CHANGED or not (are_neighbours and is_judged):
        return f"{repro} prints something else on {package} {new} than on {old}.{gap}"
    verb, kind = ("changed", "good") if change.bug_is_new else ("fixed", "bad")
    last = f"The release before it, {old}, has the {kind} output."
    return f"{package} {new} {verb} what {repro} prints. {last}"


def facts(bisection: Bisection) -> list[Fact]:
    """What follows the headline. The error and the cause are those of the first change."""
    others = [change_headline(bisection, change) for change in bisection.changes[1:]]
    found = [
        Fact("Packages", [bisection.summary] * bool(bisection.packages)),
        Fact(
            "Change",
            [
                change_headline(bisection, c)
                for c in bisection.changes[:1]
                if bisection.packages[1:]
            ],
        ),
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
    pull = change.pull_request
    links = (pull.url, *(entry.url for entry in pull.release_notes)) if pull else ()
    found = [
        Fact("Error", [error] if error else [], is_code=True),
        Fact(change.check.capitalize(), _measured(change), is_code=True),
        Fact("Cause" if change.bug_is_new else "Fix", _cause(change), links=links),
        Fact("Operator", _operators(change)),
        Fact("Intended?", pull_requests.intent(change), links=links),
        Fact("Missing", change.unread + [_GO_ON] * bool(change.unread)),
        Fact("Flaky", [flaky] * change.flaky),
    ]
    return [fact for fact in found if fact.lines]


def _measured(change: FoundChange) -> list[str]:
    evidence = Evidence(**change.model_dump(include={each.name for each in fields(Evidence)}))
    ends = change.before.version, change.after.version
    return differences.brief(evidence, *ends) if change.check != "exit" else []


def _cause(change: FoundChange) -> list[str]:
    named = pull_requests.cause(change)
    is_guess = named and not (change.commits == 1 or change.suspects[0].wrote_lines)
    lines = [] if is_guess else list(named)
    if places := [wording.place(each) for each in change.lines if not each.needed]:
        lines += [*_at_most(places, _MOST_PLACES), wording.proof(change)]
        lines += ["The time ran out, so some of them may not be needed."] * change.lines_unfinished
    if not lines and (native := [each for each in change.operators if each.proof]):
        files = [file for each in native for file in each.files]
        ends = f"between {change.before.version} and {change.after.version}"
        lines.append(f"A change to {' and '.join(each.name for each in native)}, {ends}.")
        lines += [f"Its kernels are in {', '.join(dict.fromkeys(files))}."] * bool(files)
        lines += named
    if not lines:
        ends = f"between {change.before.version} and {change.after.version}"
        where = f"one of {change.commits} commits" if (change.commits or 0) > 1 else "somewhere"
        lines.append(f"Not known exactly. It is {where} {ends}.")
        lines += [f"An unconfirmed lead: {wording.lead(each)}" for each in change.leads[:1]]
    good, bad = change.good, change.bad
    if good.compiled_nothing and not bad.compiled_nothing:
        compiles = f" {bad.version} compiles it." if bad.graphs else ""
        lines.append(
            f"On {good.version}, torch.compile left the repro's code uncompiled.{compiles}"
        )
    return lines


def _operators(change: FoundChange) -> list[str]:
    return [line for each in change.operators for line in wording.operator_cause(change, each)]


def _is_it_fixed(bisection: Bisection) -> list[str]:
    if not bisection.newest:
        return []
    answer = {True: "Yes.", False: "No.", None: "Cannot tell."}[bisection.fixed]
    if bisection.fixed and bisection.fixed_in:
        answer = f"Yes, in {bisection.fixed_in}."
    lines = [" ".join([answer, *(_newest(bisection, each) for each in bisection.newest)])]
    if bisection.fixed_in and not bisection.fixed:
        lines.append(f"It was fixed once, in {bisection.fixed_in}.")
    return lines + [f"To find that fix: {bisection.fix_command}"] * bool(bisection.fix_command)


def _newest(bisection: Bisection, build: Tested) -> str:
    what = "the newest nightly" if build.kind is Kind.NIGHTLY else "the latest release"
    if bisection.check != "exit":
        did = _MEASURED_VERDICTS.get(build.verdict) or f"could not be judged: {build.seen}"
    elif build.outcome is Outcome.PASS:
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
