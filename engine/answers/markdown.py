"""Write a document as Markdown. Other people's text stays text in it."""

import re
from collections.abc import Iterable

from torchbisect.engine.answers.document import (
    Bars,
    Block,
    Code,
    Diff,
    Document,
    Fact,
    Item,
    Line,
    Paragraph,
    Prominence,
    Section,
    Span,
    TextTable,
    spans_of,
)
from torchbisect.engine.answers.layout import AnyAnswer, document_of
from torchbisect.engine.checks.check import Direction
from torchbisect.runners.common.text import is_web_link
from torchbisect.runners.failures.noise import printable

# GitHub turns each of these into a link, and adds a mention to that issue's own page.
_REFERENCES = re.compile(
    r"(?i)((?:(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d+|\bGH-\d+"
    r"|https?://[\w./-]{1,200}/(?:issues|pull)/\d+)+)"
)
# At the start of a line, these would begin a heading, a list or a rule.
_BLOCK_MARKER = re.compile(r"^(?=[-+#=])|^\d+(?=[.)](?: |$))")
_LINE_BREAK = "\\\n  "  # within an entry of a list


def render_markdown(answer: AnyAnswer) -> str:
    return write_document(document_of(answer))


def write_document(document: Document) -> str:
    sections = [Section("", document.shown_facts), *document.sections, *document.appendix]
    return f"## {as_text(document.headline)}\n\n{write_sections(sections)}"


def write_sections(sections: Iterable[Section]) -> str:
    return "\n\n".join(_section(section) for section in sections if section.blocks) + "\n"


def _section(section: Section) -> str:
    body = "\n\n".join(
        ("\n" if kind in ("Fact", "Item") else "\n\n").join(map(_block, blocks))
        for kind, blocks in section.groups()
    )
    title = as_text(section.title)
    if section.prominence is Prominence.FOLDED:
        # Between blank lines the title is read as Markdown, so its escapes hold.
        return f"<details><summary>\n\n{title}\n\n</summary>\n\n{body}\n\n</details>"
    if not title:
        return body
    return f"{'####' if section.is_minor else '###'} {title}\n\n{body}"


def _block(block: Block) -> str:
    match block:
        case Fact():
            label = block.label if block.label.endswith("?") else f"{block.label}:"
            return f"- **{label}** {_LINE_BREAK.join(map(_span, block.spans))}"
        case Paragraph():
            return _line(block.line)
        case Item():
            return f"- {_LINE_BREAK.join(map(_line, [block.line, *block.details]))}"
        case Code():
            return fenced(block.text, block.language)
        case Diff():
            return f"{as_text(block.caption)}\n\n{fenced(block.text, 'diff')}".lstrip()
        case Bars():
            chart = fenced("\n".join(block.lines), "text")
            return f"{as_text(block.caption)}\n\n{chart}"
        case TextTable():
            rows = [list(map(as_text, block.headings)), ["---" for _ in block.headings]]
            rows += [list(map(_line, row)) for row in block.rows]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _line(line: Line) -> str:
    return "".join(map(_span, spans_of(line))).strip()


def _span(span: Span) -> str:
    if span.url and is_web_link(span.url) and not {"(", ")"} & set(span.url):
        return f"[{_escaped(span.text)}]({span.url})"
    if span.style == "code":
        return _code(span.text)
    text = as_text(span.text)
    if text and (span.style == "strong" or isinstance(span.style, Direction)):
        text = f"**{text}**"
    before = " " if span.text.startswith(" ") else ""
    after = " " if text and span.text.endswith(" ") else ""
    return f"{before}{text}{after}"


def as_text(text: str) -> str:
    """Escape text for Markdown. An @name in it notifies nobody, and a #number links no issue."""
    parts = _REFERENCES.split(" ".join(printable(text).split()))
    line = "".join(_code(part) if place % 2 else _escaped(part) for place, part in enumerate(parts))
    return _BLOCK_MARKER.sub(r"\g<0>\\", line)


def _escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("@", "@&#8203;")


def _code(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{' '.join(printable(text).split())}{padding}{ticks}"


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"
