"""An issue in the form of PyTorch's bug template. Other people's text stays text in it."""

import re
from dataclasses import dataclass

from torchbisect.engine.answers import summary, verdicts
from torchbisect.engine.answers.bisection import evidence, original_repro
from torchbisect.engine.answers.document import (
    Block,
    Code,
    Diff,
    Paragraph,
    Prominence,
    Section,
    Span,
    with_lines,
)
from torchbisect.engine.answers.markdown import write_sections
from torchbisect.engine.answers.shrink import how_it_differs
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.answers.workaround import where_it_works
from torchbisect.engine.bisect.answer import Bisection, FoundChange
from torchbisect.engine.bisect.headline import is_another_stream, stream_caveat
from torchbisect.engine.bisect.one_build.words import BAD_SIDE, GOOD_SIDE
from torchbisect.engine.bisect.request import Reference
from torchbisect.engine.checks.symptoms import SYMPTOMS
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workaround
from torchbisect.runners.common.text import is_web_link
from torchbisect.runners.failures.noise import printable
from torchbisect.runners.failures.signature import first_sentence
from torchbisect.runners.repro.header import parse_header

_LONGEST_TITLE, _MOST_LOG_LINES = 150, 80
# The folders of an environment and of a run, which mean nothing on another machine.
_FOLDERS = re.compile(r"(?<![\w.])/[^\s\"']*/(site-packages|work)/")


@dataclass(frozen=True)
class Failing:
    version: str
    log: str
    environment: str


def issue_title(found: Triage) -> str:
    """Name the error or the operator, since nobody upstream knows the repro's name."""
    bisection, reported = found.bisection, found.reported.title if found.reported else ""
    if not bisection.changes:
        errors = [each.signature for each in bisection.tested if each.outcome.is_failure]
        return _short(errors[-1] or "") if errors else reported or _short(found.symptom.text)
    change = bisection.changes[0]
    if change.reference:
        return _title_of_one_build(bisection, change, change.reference)
    old, new = (each.version for each in change.releases)
    places = [each.name for each in change.operators if each.proof]
    places += [each.function for each in change.lines if each.function]
    subject = f"`{places[0]}`" if places else bisection.repro
    what = {
        "exit": _short(change.bad.signature or ""),
        "output": f"{subject} gives other results",
        "time": f"{subject} is slower",
        "memory": f"{subject} takes more memory",
        **{name: f"{subject} {symptom.differs}" for name, symptom in SYMPTOMS.items()},
    }[change.check]
    if change.check == "exit" and re.match(r"AssertionError|timeout|SIG", what):
        what = f"{subject}: {what}"
    if reported and not places and what.startswith(subject):
        what = reported
    if is_another_stream(change.operators):
        what = f"{subject} draws other random numbers from the same seed"
    if (image := change.bad.image) and not change.lines:  # no run has shown that torch is the cause
        return f"{what} (in the image {image.name})"
    when = f"since {new}" if change.bug_is_new else f"up to {old}, fixed in {new}"
    return f"{what} ({bisection.package} {when})"


def _title_of_one_build(bisection: Bisection, change: FoundChange, reference: Reference) -> str:
    stage = change.stage
    names = [stage.name] if stage and stage.name else [each.name for each in change.operators]
    subject, error = f"`{names[0]}`" if names else bisection.repro, change.bad.signature or ""
    if stage and stage.lacks_kernel:
        what = f"{subject} has no fake kernel, so torch.compile fails"
    elif change.check == "exit" and not error.startswith("AssertionError"):
        what = f"{subject} fails {BAD_SIDE[reference]}: {_short(error)}"
    else:
        does = "gives other results" if change.check in ("exit", "output") else "acts otherwise"
        what = f"{subject} {does} {BAD_SIDE[reference]} than {GOOD_SIDE[reference]}"
    fixed = f", fixed in {bisection.fixed_in}" if bisection.fixed and bisection.fixed_in else ""
    return f"{f'[{stage.backend}] ' if stage else ''}{what} (torch {change.bad.version}{fixed})"


def _short(error: str) -> str:
    text = first_sentence(error).removesuffix(".")
    return text if len(text) <= _LONGEST_TITLE else f"{text[:_LONGEST_TITLE].rstrip()}..."


def render_issue(found: Triage, failing: Failing) -> str:
    bisection, shrunk, workarounds = found.bisection, found.shrunk, found.workarounds
    caveat = stream_caveat(bisection.changes[0].operators) if bisection.changes else None
    description: list[Block] = [
        Paragraph(" ".join(filter(None, [verdicts.opening(found), caveat]))),
        Paragraph(_opening(bisection, shrunk)),
        Code(shrunk.source, "python") if shrunk else original_repro(bisection),
        *map(Paragraph, found.mended),
    ]
    if not bisection.shows_a_bug:
        description += [Paragraph("It prints:"), Code(found.symptom.text, "text")]
    if shrunk and shrunk.error:
        description += [Paragraph(f"On {shrunk.bad} it ends with:"), Code(shrunk.error, "text")]
    sections = [Section("🐛 Describe the bug", description), *_findings(found)]
    if workarounds:
        sections += _workaround(bisection.package, workarounds[0])
    if shrunk:
        original = original_repro(bisection)
        sections.append(Section("The original repro", [original], Prominence.FOLDED))
    sections.append(Section("", [_origin(bisection)]))
    log = _FOLDERS.sub("", printable(shrunk.log if shrunk else failing.log)).strip()
    if log and (shrunk is None or shrunk.error):
        sections.append(Section("Error logs", [Code(_ends_of(log), "text")]))
    sections.append(Section("Versions", [Code(failing.environment or bisection.setting, "text")]))
    return write_sections(sections)


def _findings(found: Triage) -> list[Section]:
    bisection, shrunk = found.bisection, found.shrunk
    builds = Section("Builds", verdicts.table_of(found.symptom), is_minor=True)
    if not bisection.changes:
        return [builds]
    blocks: list[Block] = []
    left_out = {"Missing", "Note", "Reused"}
    if shrunk:
        left_out.add("Error")
        blocks.append(
            Paragraph("These findings are for the original repro, which is further down.")
        )
    facts = summary.facts(bisection.model_copy(update={"repro": "the repro", "fix_command": None}))
    blocks += [fact for fact in with_lines(facts) if fact.label not in left_out]
    title = "What differs" if bisection.request.reference else "What changed"
    return [Section(title, blocks, is_minor=True), *evidence(bisection.changes[0]), builds]


def _opening(bisection: Bisection, shrunk: Shrunk | None) -> str:
    if shrunk:
        return how_it_differs(shrunk)
    if not bisection.changes:
        return "This script shows it."
    text = bisection.model_copy(update={"repro": "this script"}).summary
    return re.sub(r"^this", "This", text)


def _workaround(package: str, workaround: Workaround) -> list[Section]:
    text = Paragraph(f"{workaround.summary} {where_it_works(package, workaround)}")
    code = (
        Diff(workaround.code)
        if workaround.kind == "disable"
        else Code(workaround.code, workaround.language)
    )
    if workaround.kind != "patch":
        return [Section("Workaround", [text, code], is_minor=True)]
    return [
        Section("Workaround", [text], is_minor=True),
        Section("The patch, to run before your code", [code], Prominence.FOLDED),
    ]


def _origin(bisection: Bisection) -> Paragraph:
    text = f"The builds were run by torchbisect, with {bisection.setting}."
    is_script = bisection.invocation.project_command is None
    issue = parse_header(bisection.source, "").options.issue if is_script else None
    if issue and is_web_link(issue):
        return Paragraph(("First reported at ", Span(issue, url=issue), f". {text}"))
    return Paragraph(text)


def _ends_of(log: str) -> str:
    lines, half = [line[:400] for line in log.split("\n")], _MOST_LOG_LINES // 2
    if len(lines) > _MOST_LOG_LINES:
        lines[half:-half] = [f"[{len(lines) - _MOST_LOG_LINES} lines left out]"]
    return "\n".join(lines)
