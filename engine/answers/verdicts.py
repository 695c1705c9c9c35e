"""A triage's verdict in words: for its first line, for an issue, and for a reply."""

from torchbisect.engine.answers import pull_requests
from torchbisect.engine.answers.document import Fact, TextTable
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect import wording
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.triage.verdict import Seen, SeenSymptom, Sighting

_NOUNS = {
    "error": "the report's error",
    "crash": "the report's crash",
    "hang": "the report's hang",
    "warning": "the report's warning",
    "log": "the report's log line",
    "output": "the report's output",
    "wrong": "a wrong result",
    "time": "a slowdown",
    "memory": "a rise in memory",
    "compile": "other graphs or recompiles",
}
_SEEN: dict[Seen, str] = {
    "yes": "shows the bug",
    "no": "does not show it",
    "other_failure": "fails in another way",
    "needs_hardware": "needs another device",
    "untested": "could not be tested",
}
_MOST_LISTED, _MOST_SYMPTOM_LINES, _LONGEST_LINE = 4, 4, 240


def headline(found: Triage) -> str:
    bisection = found.bisection
    if found.verdict is None:
        if found.was_cut_short and not bisection.changes:
            return f"The triage of {bisection.repro} stopped before it had a verdict."
        return bisection.summary
    if not (found.is_reproduced and bisection.changes):
        own = [] if found.reported or found.verdict == "always" else [bisection.summary]
        return " ".join([opening(found), *own])
    change, more = bisection.changes[0], []
    names_fix = change.reference or (not change.bug_is_new and change.check in ("exit", "output"))
    if found.verdict == "fixed" and not names_fix:
        more = [f"{_named(found, found.symptom.fixed_in)} has the fix."]
    return " ".join([f"Verdict: {found.verdict}.", *more, bisection.summary, *_caveats(found)])


def opening(found: Triage) -> str:
    """Say the verdict without the repro's name, which nobody else knows."""
    return " ".join([f"Verdict: {found.verdict}.", _evidence(found), *_caveats(found)])


def _evidence(found: Triage) -> str:
    symptom, noun = found.symptom, _NOUNS.get(found.symptom.kind or "", "a bug")
    having, lacking = _listed(found, "yes"), _listed(found, "no")
    match found.verdict:
        case "regression":
            good = _named(found, symptom.last_good)
            return f"The bug shows on {having}, and not on {good}."
        case "fixed":
            return f"The bug shows on {having}, and {_named(found, symptom.fixed_in)} has the fix."
        case "always":
            return f"The bug shows on each release that was tried and runs the repro: {having}."
        case "not_reproduced":
            return f"The repro ran on {lacking}, and never showed {noun}."
        case "needs_hardware" if symptom.versions("no"):
            return f"It is about {_hardware(found)}. On the CPU, {lacking} did not show {noun}."
        case "needs_hardware":
            return f"The repro needs {_hardware(found)}, and does not run on the CPU."
        case "other_failure":
            return _other_failure(found)
    assert found.reported
    read, named = found.bisection.conclusion, found.reported.bad or found.reported.torch
    unchecked = named and f"It is about torch {named}, which no run has checked."
    return " ".join(filter(None, [found.reported.lacks, read or unchecked]))


def _hardware(found: Triage) -> str:
    return (found.reported and found.reported.hardware) or "a GPU"


def _other_failure(found: Triage) -> str:
    builds = found.symptom.builds
    failed = [each for each in builds if each.seen == "other_failure"] or builds
    if not failed:
        return "The repro could not be run."
    last, version = failed[-1], _named(found, failed[-1].version)
    if last.seen == "untested":
        return f"The repro could not be run on {version}: {last.detail.removesuffix('.')}."
    why = "for a reason that is no bug of torch"
    if found.symptom.is_shown:
        why = "for another reason than the report's"
    elif found.symptom.kind:
        why = f"with an error, and the report is about {_NOUNS[found.symptom.kind]}"
    return f"The repro fails on {version} {why}: {last.detail.removesuffix('.')}."


def _caveats(found: Triage) -> list[str]:
    symptom, bisection, caveats = found.symptom, found.bisection, []
    if not found.is_reproduced:
        failing = symptom.versions("other_failure") if symptom.versions("no") else []
        return [f"It fails in another way on {_listed(found, 'other_failure')}."] if failing else []
    if symptom.builds and symptom.builds[-1].seen not in ("yes", "no"):
        newest = symptom.builds[-1]
        caveats.append(f"{newest.version}, the newest that was searched, {_SEEN[newest.seen]}.")
    if found.reported and symptom.on_cpu and found.verdict == "fixed":
        caveats.append(f"That holds for the CPU, and the report is about {_hardware(found)}.")
    if found.reported and not symptom.matched:
        why = "No error or output of the report was compared"
        if symptom.kind:
            why = f"No run showed exactly {_NOUNS[symptom.kind]}"
        caveats.append(f"{why}, so check that this is the bug that it means.")
    elif found.verdict == "fixed" and symptom.kind == "output":
        caveats.append("It prints something else there, so check that this is right.")
    is_unjudged = not (bisection.request.good or bisection.request.bad)
    if bisection.check == "output" and bisection.changes and is_unjudged:
        caveats.append("The older output was taken as right. If it is not, give --good and --bad.")
    return caveats


def _named(found: Triage, version: str | None) -> str:
    return f"{found.bisection.package} {version}"


def _listed(found: Triage, seen: Seen) -> str:
    versions = found.symptom.versions(seen)
    if len(versions) > _MOST_LISTED:
        return f"{len(versions)} releases from {_named(found, versions[0])} to {versions[-1]}"
    return _named(found, " and ".join(filter(None, [", ".join(versions[:-1]), *versions[-1:]])))


def questions(found: Triage) -> list[str]:
    """Return the one or two things to ask the reporter for."""
    report, symptom = found.reported, found.symptom
    dump = "The output of `python -m torch.utils.collect_env`"
    if report is None:
        if found.verdict == "other_failure":
            return ["Put right what the repro lacks, and run it again."]
        return ["Check that the repro has all the steps, and runs on the device that had the bug."]
    match found.verdict:
        case "no_repro":
            asks = ["A script that runs by itself and shows the problem, with made-up inputs"]
        case "other_failure":
            asks = ["The script as you run it, with its command, its files and its packages"]
        case "needs_hardware":
            return ["Whether it still happens on the latest release, with your device"]
        case _ if symptom.is_shown:
            asks = ["Whether this script shows it in a new environment, and with which command"]
        case _:
            asks = ["What the script prints for you, and what you expected. An `assert` is best"]
    if found.verdict == "no_repro" and symptom.kind is None:
        return [*asks, "The whole error or output that you get"]
    return asks if report.has_dump else [*asks, dump]


def symptom_lines(symptom: SeenSymptom) -> list[str]:
    lines = [line[:_LONGEST_LINE] for line in symptom.text.split("\n") if line]
    more = len(lines) - _MOST_SYMPTOM_LINES
    return [*lines[:_MOST_SYMPTOM_LINES], f"and {more} more lines"] if more > 1 else lines


def in_words(build: Sighting) -> str:
    has_detail = build.detail and build.seen != "no"
    return f"{_SEEN[build.seen]}: {build.detail}" if has_detail else _SEEN[build.seen]


def table_of(symptom: SeenSymptom) -> list[TextTable]:
    rows = [[each.version, in_words(each)] for each in symptom.builds]
    return [TextTable(["build", "what it does"], rows)] if rows else []


def what_was_read(bisection: Bisection) -> list[Fact]:
    """Return the facts of a change that was found in the wheels."""
    facts = []
    for change in bisection.changes:
        old, new = change.releases
        facts.append(Fact("Between", [f"torch {old.version} and {new.version}"]))
        facts.append(Fact("Lines", list(map(wording.place, change.lines)), is_code=True))
        facts.append(Fact("Pull request", pull_requests.cause(change)))
        facts.append(Fact("Intended?", pull_requests.intent(change)))
        facts.append(Fact("Missing", change.unread))
    return facts
