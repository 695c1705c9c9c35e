"""Find the entries of release notes that name a pull request."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from torchbisect.engine.history.commit import pull_request_numbers

_INCOMPATIBLE = r"backwards?[- ]incompatible( changes?)?|(bc[- ])?breaking( changes?)?"
# In these sections an entry may be a heading, with its text below it.
_LONG_ENTRIES = rf"{_INCOMPATIBLE}|deprecations?|tracked regressions?"
_SECTIONS = (
    rf"{_LONG_ENTRIES}|highlights|new features|improvements|(bug|regression) ?fixes|performance"
    r"|documentation|developers|security"
)
_LISTS = ("bullet_list", "ordered_list")
_LONGEST_TEXT = 400
_MOST_CHARACTERS = 10**6


@dataclass(frozen=True)
class NotesItem:
    section: str
    text: str

    @property
    def is_incompatible(self) -> bool:
        return _is(_INCOMPATIBLE, self.section)


def entries_naming(notes: str, repository: str, number: int) -> list[NotesItem]:
    """`repository` is OWNER/NAME. An incompatible change comes first."""
    found = [entry for entry, block in _entries(notes) if number in _numbers(block, repository)]
    return sorted(dict.fromkeys(found), key=lambda entry: not entry.is_incompatible)


def _entries(notes: str) -> Iterator[tuple[NotesItem, SyntaxTreeNode]]:
    """Yield each block of the notes, with the entry that it belongs to."""
    blocks = SyntaxTreeNode(MarkdownIt().enable("table").parse(notes[:_MOST_CHARACTERS])).children
    headings: dict[str, str] = {}  # by tag, such as h2, from the outermost to the innermost
    section, entry, heading_is_entry = "", "", False
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.type == "heading":
            headings = {tag: text for tag, text in headings.items() if tag < block.tag}
            headings[block.tag] = text = _text(block)
            section = next((t for t in reversed(headings.values()) if _is(_SECTIONS, t)), text)
            has_list = following and following.type in _LISTS
            may_be_entry = text != section and _is(_LONG_ENTRIES, section)
            heading_is_entry = may_be_entry and (not has_list or bool(re.search(r"#\d", text)))
            entry = text if heading_is_entry else ""
            yield NotesItem(section, text), block
        elif block.type in _LISTS:
            for item in block.children:
                entry = entry if heading_is_entry else _text(item)
                yield NotesItem(section, entry), item
        else:
            is_continued = entry and _is(_LONG_ENTRIES, section)
            yield NotesItem(section, entry if is_continued else _text(block)), block


def _numbers(node: SyntaxTreeNode, repository: str) -> set[int]:
    """Code does not count. Of a link only the address counts, since it may lead elsewhere."""
    address = rf"/{re.escape(repository)}/(?:pull|issues)/(\d+)"
    if node.type == "link":
        found = re.findall(address, str(node.attrs["href"]), re.IGNORECASE)
    elif node.type == "text":
        found = re.findall(rf"(?:(?<![\w/])|{re.escape(repository)})#(\d+)\b", node.content)
        found += re.findall(address, node.content, re.IGNORECASE)
    else:
        return {number for child in node.children for number in _numbers(child, repository)}
    return set(pull_request_numbers(found))


def _text(block: SyntaxTreeNode) -> str:
    """The first paragraph, as plain text."""
    first = next((node for node in block.walk() if node.type == "inline"), block)
    parts = {"text": "{}", "code_inline": "`{}`", "softbreak": " ", "hardbreak": " "}
    text = "".join(parts[n.type].format(n.content) for n in first.walk() if n.type in parts).strip()
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _is(pattern: str, heading: str) -> bool:
    return bool(re.fullmatch(rf"\W*(?:{pattern})\W*", heading, re.IGNORECASE))
