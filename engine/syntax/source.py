"""Replace parts of a script's text, so that its comments and layout are preserved."""

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torchbisect.engine.syntax.names import Import, Node
from torchbisect.runners.common.text import parse


class TextEdit(NamedTuple):
    start: tuple[int, int]  # the line, and the byte in it
    end: tuple[int, int]
    text: str


def first_line(node: Node) -> int:
    """A definition begins at its first decorator."""
    return int(min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]))


def start_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_of(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def text_of(lines: Sequence[bytes], node: ast.expr) -> str:
    """Like `ast.get_source_segment`, which splits the whole script again at each call."""
    (first, start), (last, end) = start_of(node), end_of(node)
    if first == last:
        return lines[first - 1][start:end].decode()
    parts = [lines[first - 1][start:], *lines[first : last - 1], lines[last - 1][:end]]
    return b"\n".join(parts).decode()


def instead_of(node: ast.expr | ast.stmt, text: str) -> TextEdit:
    return TextEdit(start_of(node), end_of(node), text)


def edited(code: str, edits: Iterable[TextEdit]) -> str:
    lines = code.encode().split(b"\n")
    for (first, start), (last, end), text in sorted(edits, reverse=True):
        lines[first - 1 : last] = [lines[first - 1][:start] + text.encode() + lines[last - 1][end:]]
    return b"\n".join(lines).decode()


def with_lines_replaced(
    lines: Sequence[str], replacements: Iterable[tuple[range, Sequence[str]]]
) -> list[str]:
    """Put other lines in the place of each range of line numbers."""
    new = list(lines)
    in_order = sorted(replacements, key=lambda each: (each[0].start, each[0].stop))
    for span, others in reversed(in_order):
        new[span.start - 1 : span.stop - 1] = others
    return new


def with_lines_on_top(code: str, lines: list[str], *, below_imports: bool = False) -> str:
    """Insert lines after the header, the docstring and any `__future__` imports."""
    tree = parse(code)
    body, place = tree.body, 0
    for node in body:
        is_text = node is body[0] and ast.get_docstring(tree) is not None
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        is_import = below_imports and isinstance(node, Import)
        if not (is_text or is_future or is_import):
            above = first_line(node) - 1
            place = min(place, above) if place else above
            break
        place = node.end_lineno or node.lineno
    old = code.split("\n")
    return "\n".join([*old[:place], *lines, *old[place:]])
