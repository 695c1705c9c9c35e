"""The documents of `shrink`, `workaround` and `triage`."""

from torchbisect.engine.answers import summary
from torchbisect.engine.answers.document import (
    Block,
    Code,
    Diff,
    Document,
    Fact,
    Paragraph,
    Prominence,
    Section,
    Settled,
    Span,
    optional,
)
from torchbisect.engine.answers.stops import stop_facts
from torchbisect.engine.answers.triage import Triage
from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.search.verdict import Verdict
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.engine.workaround.answer import Workaround, Workarounds
from torchbisect.runners.common.words import counted

_MOST_LINES = 30  # of a workaround's code in the terminal


def shrunk_document(shrunk: Shrunk) -> Document:
    is_partial = shrunk.is_partial
    settled = Settled.NOTHING if is_partial else Settled.ALL
    if not shrunk.source:
        facts = [Fact("Note", shrunk.notes), *stop_facts(shrunk.stopped, shrunk.resume)]
        return Document("There is no small repro yet.", facts, settled=settled)
    facts = [
        Fact("File", optional(shrunk.path)),
        Fact("Checked", [how_it_differs(shrunk)]),
        Fact("Error", optional(shrunk.error), is_code=True),
        Fact("Note", shrunk.notes),
        *stop_facts(shrunk.stopped, shrunk.resume),
    ]
    cost = f"It took {counted(shrunk.runs, 'run')} and {shrunk.seconds:.0f} s."
    blocks: list[Block] = [
        Code(shrunk.source, "python", "small-repro"),
        Paragraph((Span(cost, "quiet"),)),
    ]
    return Document(
        shrunk_headline(shrunk, is_partial=is_partial),
        facts,
        [Section("", blocks)],
        settled=settled,
    )


def workarounds_document(found: Workarounds) -> Document:
    is_partial = found.is_partial
    facts = []
    if found.workarounds:
        facts += [
            Fact("File", optional(found.path)),
            Fact("Graphs", [f"{found.good} compiles {_graphs(found.good_graphs)}."]),
            Fact("Or pin", optional(found.pin), is_code=True),
        ]
    facts += [Fact("Note", found.notes), *stop_facts(found.stopped, found.resume)]
    return Document(
        _workarounds_headline(found, is_partial=is_partial),
        facts,
        _workaround_sections(found.package, found.workarounds, Prominence.MAIN),
        settled=Settled.NOTHING if is_partial else Settled.ALL,
    )


def triage_document(found: Triage) -> Document:
    bisection, shrunk, is_partial = found.bisection, found.shrunk, found.is_partial
    is_shrinking = is_partial and not found.workarounds and (not shrunk or shrunk.is_partial)
    small = shrunk_headline(shrunk, is_partial=is_shrinking) if shrunk else None
    facts = [
        *summary.facts(bisection),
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
        blocks: list[Block] = [Paragraph(how_it_differs(shrunk))]
        if shrunk.error:
            blocks.append(Paragraph((Span(shrunk.error, "code"),)))
        blocks.append(Code(shrunk.source, "python", "small-repro"))
        sections.append(Section("The small repro", blocks, Prominence.EXTRA))
    sections += _workaround_sections(bisection.package, found.workarounds, Prominence.EXTRA)
    if found.markdown:
        issue = [
            Code(found.title, "text", "issue-title"),
            Code(found.markdown, "markdown", "issue"),
        ]
        sections.append(Section("The issue, to paste upstream", issue, Prominence.EXTRA))
    settled = Settled.ALL
    if is_partial:  # a bisection that found nothing may be followed by one of other versions
        settled = Settled.START if bisection.changes else Settled.NOTHING
    return Document(bisection.summary, facts, sections, settled=settled)


def _best_workaround(found: Triage, *, is_partial: bool) -> list[str]:
    if found.workarounds:
        best = found.workarounds[0]
        return [f"{best.summary} {where_it_works(found.bisection.package, best)}"]
    if is_partial or found.was_cut_short or not found.bisection.changes:
        return []
    return ["None was found." if found.tried_workarounds else "Unknown: not all could be tried."]


def _next_step(found: Triage) -> list[str]:
    bisection, path = found.bisection, f"{found.folder}/issue.md"
    if not (found.is_partial or found.was_cut_short or bisection.shows_a_bug):
        if not any(each.outcome.is_evidence for each in bisection.tested):
            return ["The repro could not be run, so there is nothing to report yet."]
        check = "Check that it has all the steps, and runs on the device that had the bug."
        return ["The repro showed no bug here, so there is nothing to report yet.", check]
    if not (found.folder and found.markdown):
        return []
    if _was_fixed(bisection):
        return [f"Read {path}. The bug was fixed, so add it to the report and open no new issue."]
    return [f"Read {path}, and paste it into a new issue."]


def _was_fixed(bisection: Bisection) -> bool:
    if bisection.newest:
        return bool(bisection.fixed)
    return bool(bisection.changes) and bisection.newest_verdict is Verdict.GOOD


def _workaround_sections(
    package: str, workarounds: list[Workaround], prominence: Prominence
) -> list[Section]:
    sections = []
    for number, each in enumerate(workarounds, 1):
        name, length = f"workaround-{number}", len(each.code.splitlines())
        blocks: list[Block] = [Paragraph(where_it_works(package, each))]
        extra: list[Block] = []
        if each.kind == "disable":
            blocks.append(Diff(each.code))
            extra.append(Code(each.repro, "python", name))
        elif length <= _MOST_LINES:
            blocks += [Paragraph("Run this before your code."), Code(each.code, "python", name)]
        else:
            where = "--out FILE writes it" if number == 1 else "--json has it"
            text = f"It is a patch of {length} lines, to run before your code. {where}."
            blocks.append(Paragraph(text))
            extra.append(Code(each.code, "python", name))
        sections.append(Section(f"{number}. {each.summary}", blocks, prominence))
        sections.append(Section("", extra, Prominence.EXTRA, is_minor=True))
    return sections


def shrunk_headline(shrunk: Shrunk, *, is_partial: bool) -> str:
    needs = ", ".join(shrunk.dependencies) or "only torch"
    is_unfinished = is_partial or shrunk.was_cut_short
    if shrunk.lines_after >= shrunk.lines_before:
        start = "The repro is no shorter yet" if is_unfinished else "The repro did not get shorter"
        return f"{start}. It has {counted(shrunk.lines_after, 'line')}, and needs {needs}."
    so_far = " so far" if is_unfinished else ""
    sizes = f"from {counted(shrunk.lines_before, 'line')} to {shrunk.lines_after}"
    return f"The repro went {sizes}{so_far}, and needs {needs}."


def how_it_differs(shrunk: Shrunk) -> str:
    package, good, bad = shrunk.package, shrunk.good, shrunk.bad
    if not shrunk.error:
        return f"The {shrunk.check} of this script differs between {package} {good} and {bad}."
    if shrunk.good_error:
        return f"This script fails on {package} {bad}. On {good} it has another error."
    return f"This script passes on {package} {good} and fails on {bad}."


def _workarounds_headline(found: Workarounds, *, is_partial: bool) -> str:
    so_far = " so far" if is_partial or found.stopped else ""
    if found.workarounds:
        return f"{found.repro} has {counted(len(found.workarounds), 'workaround')}{so_far}."
    pin = f" Pin {found.pin}." if found.pin else ""
    if found.fault:
        return (
            f"It is unknown whether {found.repro} has a workaround on {found.package} {found.bad}, "
            f"since some trials could not run.{pin}"
        )
    return f"No workaround was found for {found.repro} on {found.package} {found.bad}{so_far}.{pin}"


def where_it_works(package: str, workaround: Workaround) -> str:
    where = f"It works on {package} {', '.join(workaround.versions)}."
    if not (workaround.graphs or workaround.kind == "disable"):
        return where  # the good build compiles no graph either
    return f"{where} With it, the repro compiles {_graphs(workaround.graphs)}."


def _graphs(count: int) -> str:
    return counted(count, "graph") if count else "no graph"
