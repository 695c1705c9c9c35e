"""The layout of an answer, apart from the form in which it is written.

Every string in a document is plain text, and may come from a stranger. Each writer escapes it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from typing import Literal

from torchbisect.engine.checks.check import Direction
from torchbisect.runners.results.result import Outcome

Style = Literal["code", "strong", "quiet"] | Outcome | Direction


@dataclass(frozen=True)
class Span:
    """A part of a line that has a style, or is a link."""

    text: str
    style: Style | None = None
    url: str | None = None
    page_url: str | None = None  # a link that only the dashboard makes


Line = str | tuple[Span | str, ...]


def spans_of(line: Line) -> list[Span]:
    parts = [line] if isinstance(line, str) else line
    return [Span(part) if isinstance(part, str) else part for part in parts]


@dataclass(frozen=True)
class Fact:
    """A label and its lines. A fact with no lines is not shown."""

    label: str
    lines: list[str]
    is_code: bool = False
    links: tuple[str | None, ...] = ()  # the lines that are addresses on the web
    is_final: bool = True  # whether it will stay as it is while the command goes on

    @property
    def spans(self) -> list[Span]:
        """One span for each line."""
        style: Style | None = "code" if self.is_code else None
        return [Span(line, style, line if line in self.links else None) for line in self.lines]


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Item:
    """An entry of a list, with the lines that stand under it."""

    line: Line
    details: Sequence[Line] = ()


@dataclass(frozen=True)
class Code:
    text: str
    language: Literal["python", "sh", "markdown", "text"]
    name: str | None = None  # with a name, the dashboard offers to copy it


@dataclass(frozen=True)
class Diff:
    text: str
    caption: str = ""


@dataclass(frozen=True)
class TextTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True)
class Bars:
    """A bar chart made of characters. The dashboard draws a plot in its place."""

    caption: str
    lines: Sequence[str]


Block = Fact | Paragraph | Item | Code | Diff | TextTable | Bars


class Prominence(StrEnum):
    MAIN = "main"
    EXTRA = "extra"  # the terminal shows it only with --verbose
    FOLDED = "folded"  # the same, and Markdown and the dashboard show it after a click


@dataclass(frozen=True)
class Section:
    """A section with no blocks is not shown."""

    title: str
    blocks: Sequence[Block]
    prominence: Prominence = Prominence.MAIN
    is_minor: bool = False  # whether it belongs to the last section before it that is not minor
    most_in_terminal: int | None = None  # of its blocks, without --verbose

    def shortened(self, most: int) -> "Section":
        if len(self.blocks) <= most:
            return self
        rest = Paragraph(f"And {len(self.blocks) - most} more.")
        return replace(self, blocks=[*self.blocks[:most], rest])

    def groups(self) -> Iterator[tuple[str, list[Block]]]:
        """Yield each run of blocks of one type, with the name of that type."""
        for kind, blocks in groupby(self.blocks, type):
            yield kind.__name__, list(blocks)


@dataclass(frozen=True)
class NextStep:
    purpose: str
    line: str


class Settled(StrEnum):
    """How much of a document will stay as it is while its command goes on."""

    NOTHING = "nothing"
    START = "start"  # the headline, and the facts up to the first that is not final
    ALL = "all"


@dataclass
class Document:
    headline: str
    facts: Sequence[Fact] = ()
    sections: Sequence[Section] = ()
    appendix: Sequence[Section] = ()  # the method, which follows the evidence
    next_steps: Sequence[NextStep] = ()  # only for the terminal, since they need this machine
    settled: Settled = Settled.ALL

    def __post_init__(self) -> None:
        self.sections = [section for section in self.sections if section.blocks]
        self.appendix = [section for section in self.appendix if section.blocks]

    @property
    def shown_facts(self) -> list[Fact]:
        return with_lines(self.facts)

    @property
    def final_facts(self) -> list[Fact]:
        """A fact that may still change holds back all later ones, so that their order is kept."""
        final = []
        for fact in self.facts:
            if not fact.is_final and self.settled is not Settled.ALL:
                break
            final.append(fact)
        return with_lines(final)


def with_lines(facts: Sequence[Fact]) -> list[Fact]:
    return [fact for fact in facts if fact.lines]


def optional(text: str | None) -> list[str]:
    """Return the lines of a fact that has one line or none."""
    return [text] if text else []
