"""The first lines of a bisection's document: what broke, where, and what to pin.

A bisection that is still running has them too. Each fact says whether it is final.
"""

from dataclasses import fields, replace

from torchbisect.engine.answers import differences, images, pull_requests
from torchbisect.engine.answers.document import Fact, Settled, optional
from torchbisect.engine.answers.stage import stage_facts
from torchbisect.engine.bisect import wording
from torchbisect.engine.bisect.answer import Bisection, FoundChange, Tested
from torchbisect.engine.bisect.headline import change_headline
from torchbisect.engine.bisect.request import RUNGS, Rung
from torchbisect.engine.checks.check import Evidence
from torchbisect.engine.search.verdict import Verdict
from torchbisect.runners.builds.build import Kind
from torchbisect.runners.common.words import counted
from torchbisect.runners.results.result import Outcome

_MOST_PLACES, _MOST_OTHERS = 2, 3
_MOST_REUSED = 4
_GO_ON = "The same command goes on from there."
_SIDES_VERDICTS = {
    Verdict.GOOD: "shows no difference between its two sides",
    Verdict.BAD: "shows a difference too",
    Verdict.OTHER: "shows another difference",
}
_MEASURED_VERDICTS: dict[Verdict | None, str] = {
    Verdict.GOOD: "is like the good build",
    Verdict.BAD: "is like the bad build",
    Verdict.OTHER: "is like neither build",
}


def is_under_way(bisection: Bisection) -> bool:
    return bisection.status in ("queued", "running") and not bisection.was_cut_short


def settled(bisection: Bisection) -> Settled:
    if not is_under_way(bisection):
        return Settled.ALL
    # One guilty package is bisected next, and its release then makes the headline.
    return Settled.START if bisection.changes or len(bisection.packages) > 1 else Settled.NOTHING


def facts(bisection: Bisection) -> list[Fact]:
    """Return what follows the headline. The error and the cause are those of the first change.

    A fact with no lines is kept only while it may still get some.
    """
    is_over = not is_under_way(bisection)
    found = []
    if bisection.packages:
        found.append(Fact("Packages", optional(bisection.conclusion), is_final=is_over))
    if bisection.changes:
        first = bisection.changes[0]
        if len(bisection.packages) > 1:
            found.append(Fact("Change", [change_headline(bisection, first)]))
        found += change_facts(bisection, first)
    others = [change_headline(bisection, change) for change in bisection.changes[1:]]
    last = [
        Fact("Fixed?", _is_it_fixed(bisection)),
        Fact("Pin", optional(bisection.pin), is_code=True),
        Fact("Also", _at_most(others, _MOST_OTHERS)),
        Fact("Compared", [] if bisection.changes else optional(", ".join(bisection.compared))),
        Fact("Left out", bisection.not_compared),
        Fact("Tolerance", [] if bisection.changes else optional(bisection.tolerance)),
        Fact("Note", bisection.notes),
        Fact("Reused", _reused(bisection)),
    ]
    if bisection.status == "failed" and bisection.changes:
        last.append(Fact("Failed", optional(bisection.conclusion)))
    found += [replace(fact, is_final=is_over) for fact in last]
    return [fact for fact in found if fact.lines or not fact.is_final]


def change_facts(bisection: Bisection, change: FoundChange) -> list[Fact]:
    is_over, until = not is_under_way(bisection), bisection.request.until
    if change.reference:
        return _one_build_facts(change, is_over=is_over or change.finished)
    has_all_rungs = _is_past(change, until, until)
    pull = change.pull_request
    is_attributed = is_over or pull is not None or (has_all_rungs and not change.suspects)
    links = (pull.url, *(entry.url for entry in pull.release_notes)) if pull else ()
    commit = pull_requests.cause(change)
    if code := _guilty_lines(change) or _guilty_kernels(change):
        cause, is_cause_final = wording.library_cause(change) + code, True
    elif change.libraries:
        is_whole_cause = not change.libraries_need_the_build and _is_past(change, "library", until)
        cause, is_cause_final = wording.library_cause(change), is_over or is_whole_cause
    else:
        is_guess = bool(commit) and not (change.commits == 1 or change.suspects[0].wrote_lines)
        cause = commit if commit and not is_guess else _range(bisection, change)
        commit, is_cause_final = [], is_over or (has_all_rungs and is_attributed)
    stage = change.stage if change.stage and change.stage.step else None  # else it is a detail
    return [
        *images.image_facts(change),
        Fact("Error", optional(_error(change)), is_code=True),
        Fact(
            change.check.capitalize(),
            _measured(change),
            is_code=True,
            is_final=is_over or _is_past(change, "commit", until),
        ),
        Fact(
            "Cause" if change.bug_is_new else "Fix",
            cause + _uncompiled(change),
            links=links,
            is_final=is_cause_final,
        ),
        Fact("Pull request" if pull else "Commit", commit, links=links, is_final=is_attributed),
        Fact("Intended?", pull_requests.intent(change), links=links, is_final=is_attributed),
        *stage_facts(stage, is_over=is_over or has_all_rungs),
        Fact("Operator", _operators(change), is_final=is_over or has_all_rungs),
        Fact("Missing", [*change.unread, _GO_ON] if change.unread else [], is_final=is_over),
        Fact("Flaky", _flaky(change), is_final=is_over),
    ]


def _one_build_facts(change: FoundChange, *, is_over: bool) -> list[Fact]:
    kernels = dict.fromkeys(file for each in change.operators for file in each.files)
    operators = _operators(change) + [f"Its kernels are in {', '.join(kernels)}."] * bool(kernels)
    return [
        Fact("Error", optional(_error(change)), is_code=True),
        Fact(change.check.capitalize(), _measured(change), is_code=True),
        *stage_facts(change.stage, is_over=is_over or bool(change.operators)),
        Fact("Operator", operators, is_final=is_over),
    ]


def _is_past(change: FoundChange, rung: Rung, until: Rung) -> bool:
    """Whether this rung has ended, or the search has ended before it."""
    return RUNGS.index(change.rungs[-1].rung) >= min(RUNGS.index(rung), RUNGS.index(until))


def _error(change: FoundChange) -> str | None:
    old, new = change.releases
    bad = new if change.bug_is_new else old
    if bad.signature == "timeout":
        return "timeout: it does not finish in time"
    return bad.signature


def _reused(bisection: Bisection) -> list[str]:
    builds = list(dict.fromkeys(each.version for each in bisection.evidence if each.cached))
    if not builds:
        return []
    named = ", ".join(builds) if len(builds) <= _MOST_REUSED else counted(len(builds), "build")
    return [f"An earlier command ran {named}. To repeat its runs, add --fresh."]


def _flaky(change: FoundChange) -> list[str]:
    if not change.flaky:
        return []
    bad = change.bad
    return [f"It failed in {bad.failures} of {counted(bad.runs, 'run')} on {bad.version}."]


def _measured(change: FoundChange) -> list[str]:
    evidence = Evidence(**change.model_dump(include={each.name for each in fields(Evidence)}))
    return differences.brief(evidence, *wording.labels(change)) if change.check != "exit" else []


def _guilty_lines(change: FoundChange) -> list[str]:
    places = [wording.place(each) for each in change.lines if not each.needed]
    if not places:
        return []
    lines = [*_at_most(places, _MOST_PLACES), wording.proof(change)]
    if change.lines_unfinished:
        lines.append("The search did not finish, so some of them may not be needed.")
    return lines


def _guilty_kernels(change: FoundChange) -> list[str]:
    operators = [each for each in change.operators if each.proof]
    if not operators:
        return []
    lines = [f"A change to {' and '.join(each.name for each in operators)}, {_between(change)}."]
    if files := dict.fromkeys(file for each in operators for file in each.files):
        lines.append(f"Its kernels are in {', '.join(files)}.")
    return lines


def _range(bisection: Bisection, change: FoundChange) -> list[str]:
    until = bisection.request.until
    start = "Not known exactly." if _is_past(change, until, until) else "Not known yet."
    where = f"one of {change.commits} commits" if (change.commits or 0) > 1 else "somewhere"
    lines = [f"{start} It is {where} {_between(change)}."]
    if change.before.image != change.after.image:
        lines = [f"{start} {images.UNKNOWN_CAUSE}"]
    if change.leads:
        lines.append(f"An unconfirmed lead: {wording.lead(change.leads[0])}")
    return lines


def _between(change: FoundChange) -> str:
    return f"between {change.before.version} and {change.after.version}"


def _uncompiled(change: FoundChange) -> list[str]:
    good, bad = change.good, change.bad
    if bad.compiled_nothing or not good.compiled_nothing:
        return []
    compiles = f" {bad.version} compiles it." if bad.graphs else ""
    return [f"On {good.version}, torch.compile left the repro's code uncompiled.{compiles}"]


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
    if bisection.fix_command:
        lines.append(f"To find that fix: {bisection.fix_command}")
    return lines


def _newest(bisection: Bisection, build: Tested) -> str:
    what = "the newest nightly" if build.kind is Kind.NIGHTLY else "the latest release"
    if (bisection.request.torch and bisection.package == "torch") or build.kind is Kind.INSTALLED:
        what = "the newest that was searched"
    if bisection.request.reference:
        did = _SIDES_VERDICTS.get(build.verdict, "could not be judged")
        what = "the newest that was run"
    elif bisection.check != "exit":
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
