"""The sentences of a report, which the terminal and Markdown share."""

from runners.builds.build import Kind
from runners.common.words import counted
from runners.results.result import Outcome
from service.bisect.answer import Bisection, FoundChange, Lead, Lines, RungReport

_OWN_PINS = ("nvidia-", "cuda-")


def headline(package: str, change: FoundChange) -> str:
    other = " (another bug than the one asked about)" if change.other_bug else ""
    ends = f"{change.before.named} to {change.after.named}"
    return f"{change.direction.capitalize()}: {package} {ends}{other}"


def suspects_title(change: FoundChange) -> str:
    if change.commits == 1:
        return "The commit"
    if any(suspect.wrote_lines for suspect in change.suspects):
        return f"Suspects among {change.commits} commits, best first"
    return f"{counted(change.commits or 0, 'commit')} in the range"


def lines_title(change: FoundChange) -> str:
    """Says what was tried, since that is all that is known."""
    bug, clear = change.after.version, change.before.version
    if not change.bug_is_new:
        bug, clear = clear, bug
    cure = f"{bug} loses the bug with these lines as in {clear}"
    cause = f"{clear} gets the bug with these lines as in {bug}"
    proof = {
        "both": f"{cure}, and {clear} gets it the other way round",
        "cure": cure,
        "cause": cause,
    }
    return f"The guilty lines: {proof[change.proof or 'both']}"


def place(lines: Lines) -> str:
    span = str(lines.start) if lines.start == lines.end else f"{lines.start}-{lines.end}"
    needed = " (needed by the lines above)" * lines.needed
    return f"{lines.file}:{span}{f' in {lines.function}' * bool(lines.function)}{needed}"


def leads_title(change: FoundChange) -> str:
    return f"Leads in {(change.after if change.bug_is_new else change.before).version}, unconfirmed"


def lead(each: Lead) -> str:
    return f"{each.file}:{each.line}{f' in {each.function}' * bool(each.function)}: {each.why}"


def facts(change: FoundChange) -> list[str]:
    lines = list(change.notes)
    if change.last_pass and change.direction == "changed":
        lines.append(f"Last pass: {change.last_pass}.")
    if change.layer == "eager":
        lines.append("It fails without torch.compile too.")
    elif change.layer:
        lines.append(f"The first layer of torch.compile that shows it is {change.layer}.")
    if change.flaky or Outcome.PASS in (change.before.outcome, change.after.outcome):
        sure = f"{min(change.confidence, 0.999):.1%}"
        how = "The repro is flaky." if change.flaky else "No run contradicts another."
        lines.append(f"{how} Confidence that the pass is no luck: {sure}.")
    moved = [
        f"{name} {old or 'absent'} to {new or 'absent'}"
        for name, (old, new) in change.moved.items()
        if not name.startswith(_OWN_PINS)
    ]
    if libraries := len(change.moved) - len(moved):
        moved.append(counted(libraries, "NVIDIA wheel"))
    return lines + ([f"These had to move too: {', '.join(moved)}."] if moved else [])


def newest(bisection: Bisection) -> str | None:
    """The answer to "is it fixed yet?"."""
    if not bisection.newest:
        return None
    said = []
    for each in bisection.newest:
        what = "the newest nightly" if each.kind is Kind.NIGHTLY else "the latest release"
        verb = "gives" if each.outcome.is_failure else "could not be tested:"
        did = "passes" if each.outcome is Outcome.PASS else f"{verb} {each.signature}"
        eagerly = ", but compiled no graph" if each.compiled_nothing else ""
        said.append(f"{what}, {each.version}, {did}{eagerly}")
    answer = {True: "Yes", False: "No", None: "Cannot tell"}[bisection.fixed]
    return f"{answer}: {'; '.join(said)}"


def rung_line(rung: RungReport) -> str:
    return f"{rung.rung}: {rung_outcome(rung)}"


def rung_outcome(rung: RungReport) -> str:
    if rung.status == "skipped":
        return f"skipped, since {rung.reason}"
    cost = "" if rung.runs is None else f", {counted(rung.runs, 'run')} in {rung.seconds:.0f} s"
    return f"{rung.before} to {rung.after}{cost}"
