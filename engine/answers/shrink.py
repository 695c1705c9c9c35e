"""The document of `shrink`."""

from torchbisect.engine.answers.document import (
    Block,
    Code,
    Document,
    Fact,
    Paragraph,
    Section,
    Settled,
    Span,
    optional,
)
from torchbisect.engine.answers.stops import stop_facts
from torchbisect.engine.shrink.answer import Shrunk
from torchbisect.runners.common.words import counted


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
