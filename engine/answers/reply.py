"""The reply to a reporter: what was run and what happened, and what to ask for."""

import re

from torchbisect.engine.answers import pull_requests, verdicts
from torchbisect.engine.answers.bisection import original_repro
from torchbisect.engine.answers.document import (
    Block,
    Code,
    Diff,
    Fact,
    Item,
    Line,
    Paragraph,
    Prominence,
    Section,
    Span,
    with_lines,
)
from torchbisect.engine.answers.markdown import write_sections
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect import wording


def render_reply(found: Triage) -> str:
    bisection, report = found.bisection, found.reported
    blocks: list[Block] = [Paragraph(_with_code(verdicts.opening(found)))]
    if found.verdict == "fixed":
        blocks += _fix(found)
    elif found.verdict == "no_repro":
        blocks += _from_the_wheels(found)
    if found.symptom.is_shown and found.verdict not in ("fixed", "no_repro"):
        blocks += [Paragraph("This is what was looked for:"), Code(found.symptom.text, "text")]
    blocks += [*verdicts.table_of(found.symptom), *map(Paragraph, found.mended)]
    if report and report.skipped:
        blocks.append(Paragraph("These steps of the report were not followed:"))
        blocks += [Item(_with_code(each)) for each in report.skipped]
    if found.verdict != "fixed":
        blocks.append(Paragraph("Please tell us:" if report else "To go on:"))
        blocks += [
            Item(_with_code(f"{each.removesuffix('.')}.")) for each in verdicts.questions(found)
        ]
    sections = [Section("", blocks)]
    if found.verdict != "no_repro":
        title = f"What torchbisect ran, with {bisection.setting}"
        sections.append(Section(title, [original_repro(bisection)], Prominence.FOLDED))
    return write_sections(sections)


def _fix(found: Triage) -> list[Block]:
    package, fix = found.bisection.package, found.symptom.fixed_in
    blocks: list[Block] = [Paragraph(f"Please upgrade to {package} {fix} or later.")]
    for change in found.bisection.changes[:1]:
        if not change.bug_is_new:
            places = [wording.place(each) for each in change.lines if not each.needed]
            facts = [
                Fact("Fix", places, is_code=True),
                Fact("Pull request", pull_requests.cause(change)),
            ]
            blocks += with_lines(facts)
    return blocks


def _from_the_wheels(found: Triage) -> list[Block]:
    facts = verdicts.what_was_read(found.bisection)
    blocks: list[Block] = [each for each in with_lines(facts) if each.label != "Missing"]
    return blocks + [Diff(each.diff) for change in found.bisection.changes for each in change.lines]


def _with_code(text: str) -> Line:
    """What stands between backticks is written as code."""
    parts = re.split(r"`([^`]+)`", text)
    return tuple(Span(part, "code") if place % 2 else part for place, part in enumerate(parts))
