"""A hunk: some statements that differ between two versions of a file."""

import ast
import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from typing import Any

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.syntax.names import Definition, Function, Node
from torchbisect.engine.syntax.source import first_line
from torchbisect.engine.trials.side import BAD, Side

Paths = tuple[
    str, str
]  # of a file on the good and the bad side, which differ if its code has moved


class SourceFile:
    """One version of a file. It has no text where the build lacks the file."""

    def __init__(self, text: str | None) -> None:
        self.text = text
        self.lines = re.split(r"\r\n?|\n", text or "")  # as Python counts them

    @classmethod
    def decode(cls, data: bytes | None) -> "SourceFile":
        try:
            return cls(None if data is None else decode_source(data))
        except (SyntaxError, UnicodeDecodeError):
            return cls("\0")  # which does not parse

    @cached_property
    def tree(self) -> ast.Module | None:
        return syntax.parse(self.text or "")

    @cached_property
    def names(self) -> set[str]:
        return syntax.names_defined(self.tree.body if self.tree else ())

    def text_of(self, node: Node) -> str:
        return "\n".join(self.lines[first_line(node) - 1 : node.end_lineno])


@dataclass(frozen=True, eq=False)
class Place:
    """One side of a hunk: `nodes` stand at `body[start:stop]`, inside `parents`."""

    source: SourceFile
    parents: tuple[Node, ...]
    body: list[Node]
    start: int
    stop: int
    nodes: tuple[Node, ...]

    @cached_property
    def scope(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.parents if isinstance(node, Definition))


@dataclass(frozen=True, eq=False)
class Hunk:
    paths: Paths
    places: tuple[Place, Place]
    fields: tuple[str, ...] = ()  # where only these parts of a statement's header differ
    annotations_only: bool = False
    newer: Side = BAD  # an answer shows a hunk from the older version to the newer one

    @property
    def older(self) -> Side:
        return self.newer.other

    @property
    def path(self) -> str:
        return self.paths[self.newer]

    def code(self, side: Side) -> list[Any]:
        nodes = self.places[side].nodes
        return [getattr(nodes[0], name) for name in self.fields] if self.fields else list(nodes)

    def unit(self, side: Side) -> Function | None:
        """The outermost function that it changes, if both sides have that function."""
        place = self.places[side]
        around = place.parents + (place.nodes if self.fields or self._is_whole_function else ())
        return next((node for node in around if isinstance(node, Function)), None)

    @cached_property
    def _is_whole_function(self) -> bool:
        sides = [place.nodes for place in self.places]
        return all(len(nodes) == 1 and isinstance(nodes[0], Function) for nodes in sides)

    @cached_property
    def function(self) -> str:
        """The qualified name of the function or class it is in. Empty at the top of a module."""
        place = self.places[self.newer if self.places[self.newer].nodes else self.older]
        own = [node.name for node in place.nodes if isinstance(node, Definition)]
        return ".".join([*place.scope, *(own if len(place.nodes) == 1 else ())])

    @cached_property
    def group(self) -> Hashable:
        """Equal for the hunks of one function."""
        return self if self.annotations_only else self.unit(BAD) or self

    @cached_property
    def is_import(self) -> bool:
        nodes = [node for place in self.places for node in place.nodes]
        return all(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes)

    def span(self, side: Side) -> range:
        """Return its line numbers on one side. If it has none there, an empty range at the gap."""
        place = self.places[side]
        if not place.nodes:
            if place.start < len(place.body):
                line = first_line(place.body[place.start])
            else:
                line = place.body[-1].end_lineno + 1 if place.body else 1
            return range(line, line)
        first = place.nodes[0]
        if not self.fields:
            return range(first_line(first), place.nodes[-1].end_lineno + 1)
        ends = [getattr(node, "end_lineno", 0) or 0 for node in syntax.walk(self.code(side))]
        start = first_line(first) if "decorator_list" in self.fields else first.lineno
        stop = max([first.lineno, *ends]) + 1
        closed = "".join(place.source.lines[stop - 1 : stop]).lstrip().startswith(")")
        return range(start, stop + 1 if closed else stop)

    def lines(self, side: Side) -> list[str]:
        span = self.span(side)
        return self.places[side].source.lines[span.start - 1 : span.stop - 1]
