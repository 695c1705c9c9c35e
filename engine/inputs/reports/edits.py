"""Replace parts of a script's text, so that its comments and layout are preserved."""

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Edit(NamedTuple):
    start: tuple[int, int]  # the line, and the byte in it
    end: tuple[int, int]
    text: str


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


def instead_of(node: ast.expr | ast.stmt, text: str) -> Edit:
    return Edit(start_of(node), end_of(node), text)


def edited(code: str, edits: Iterable[Edit]) -> str:
    lines = code.encode().split(b"\n")
    for (first, start), (last, end), text in sorted(edits, reverse=True):
        lines[first - 1 : last] = [lines[first - 1][:start] + text.encode() + lines[last - 1][end:]]
    return b"\n".join(lines).decode()
