"""The document of `triage`."""

from torchbisect.engine.answers import summary, verdicts
from torchbisect.engine.answers.document import (
    Block,
    Code,
    Document,
    Fact,
    Paragraph,
    Prominence,
    Section,
    Settled,
    Span,
    optional,
)
from torchbisect.engine.answers.shrink import how_it_differs, one_call_lines, shrunk_headline
from torchbisect.engine.answers.stops import stop_facts
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.answers.workaround import where_it_works, workaround_sections
from torchbisect.engine.bisect.headline import is_another_stream


def triage_document(found: Triage) -> Document:
    bisection, shrunk, is_partial = found.bisection, found.shrunk, found.is_partial
    is_shrinking = is_partial and not found.workarounds and (not shrunk or shrunk.is_partial)
    small = shrunk_headline(shrunk, is_partial=is_shrinking) if shrunk else None
    facts = [
        Fact("Symptom", verdicts.symptom_lines(found.symptom), is_code=found.symptom.is_shown),
        Fact("Mended", found.mended),
        Fact("Skipped", found.reported.skipped if found.reported else []),
        *_findings(found),
        Fact("Small repro", optional(small), is_final=not is_shrinking),
        Fact(
            "Workaround",
            _best_workaround(found, is_partial=is_partial),
            is_final=bool(found.workarounds),
        ),
        Fact("Note", found.notes, is_final=False),
        Fact("Title", optional(found.title), is_final=False),
        *stop_facts(found.stopped, found.resume),
    ]
    if step := _next_step(found):
        facts.append(Fact("Next", step, is_final=False))
    sections = []
    if shrunk:
        blocks: list[Block] = [
            Paragraph(" ".join([how_it_differs(shrunk), *one_call_lines(shrunk)]))
        ]
        if shrunk.error:
            blocks.append(Paragraph((Span(shrunk.error, "code"),)))
        blocks.append(Code(shrunk.source, "python", "small-repro"))
        sections.append(Section("The small repro", blocks, Prominence.EXTRA))
    sections += workaround_sections(bisection.package, found.workarounds, Prominence.EXTRA)
    if found.markdown:
        issue = [
            Code(found.title, "text", "issue-title"),
            Code(found.markdown, "markdown", "issue"),
        ]
        sections.append(Section("The issue, to paste upstream", issue, Prominence.EXTRA))
    if found.reply:
        reply = [Code(found.reply, "markdown", "reply")]
        sections.append(Section("The reply to the reporter", reply, Prominence.EXTRA))
    settled = Settled.ALL
    if is_partial:  # a bisection that found nothing may be followed by one of other versions
        settled = Settled.START if bisection.changes and found.verdict else Settled.NOTHING
    return Document(verdicts.headline(found), facts, sections, settled=settled)


def _best_workaround(found: Triage, *, is_partial: bool) -> list[str]:
    if found.workarounds:
        best = found.workarounds[0]
        return [f"{best.summary} {where_it_works(found.bisection.package, best)}"]
    was_tried = found.bisection.changes and (found.is_reproduced or not found.verdict)
    if is_partial or found.was_cut_short or not was_tried:
        return []
    return ["None was found." if found.tried_workarounds else "Unknown: not all were tried."]


def _findings(found: Triage) -> list[Fact]:
    bisection = found.bisection
    if found.verdict == "no_repro":
        return verdicts.what_was_read(bisection)
    if bisection.changes or not (found.reported and found.verdict):
        return summary.facts(bisection)
    return [
        Fact(
            "Builds",
            [f"{each.version}: {verdicts.in_words(each)}" for each in found.symptom.builds],
        )
    ]


def _next_step(found: Triage) -> list[str]:
    bisection, issue, reply = (
        found.bisection,
        f"{found.folder}/issue.md",
        f"{found.folder}/reply.md",
    )
    if found.verdict and not found.is_reproduced:
        asks = verdicts.questions(found)
        return (
            [f"Read {reply}, and send it to the reporter."]
            if found.reported and found.folder
            else asks
        )
    if not (found.folder and found.markdown):
        return []
    if found.verdict == "fixed":
        return [f"Upgrade, and open no new issue. To close the report, post {reply}."]
    if bisection.changes and is_another_stream(bisection.changes[0].operators):
        return [
            "PyTorch does not promise the same random numbers in two releases.",
            f"If the distribution is wrong too, add your evidence to {issue} and report that.",
        ]
    return [f"Read {issue}, and paste it into a new issue."]
