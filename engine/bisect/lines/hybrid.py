"""A hybrid: one build, the host, with some hunks as the other build has them."""

import ast
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from torchbisect.engine.bisect.build_range import RungSkippedError
from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.hunks import Hunk, Place
from torchbisect.engine.bisect.lines.syntax import Splice, shape
from torchbisect.engine.syntax.names import Function, Node
from torchbisect.engine.syntax.source import first_line, with_lines_replaced
from torchbisect.engine.trials.side import Side
from torchbisect.runners.execution.overlays import Patch, Statement

_Edit = tuple[int, int, str]  # the lines from, to, and their new text


class Hybrids:
    def __init__(self, host: Side) -> None:
        self._host = host
        self._donor_code = cache(self._make_donor_code)
        self._function_text = lru_cache(4096)(self._make_function_text)

    def patches(self, hunks: Iterable[Hunk]) -> list[Patch]:
        by_path: dict[str, list[Hunk]] = {}
        for hunk in sorted(hunks, key=lambda each: (each.paths, each.span(self._host.other).start)):
            if hunk.places[self._host.other].source.text is not None:  # the host's own files stay
                by_path.setdefault(hunk.paths[self._host], []).append(hunk)
        try:
            return [self._patch(path, some) for path, some in by_path.items()]
        except RecursionError:
            raise RungSkippedError("the changed code is nested too deeply to rewrite") from None

    def _make_donor_code(self, hunk: Hunk) -> Any:
        code = hunk.code(self._host.other)
        return code if hunk.annotations_only else syntax.with_quoted_annotations(code)

    def _patch(self, path: str, hunks: Sequence[Hunk]) -> Patch:
        source, other = (hunks[0].places[side].source for side in (self._host, self._host.other))
        if source.text is None:
            return Patch(path, other.text or "", ())
        edits: list[_Edit | None] = []
        statements: list[Statement] = []
        functions: dict[Function, list[Hunk]] = {}
        for hunk in hunks:
            if unit := hunk.unit(self._host):
                functions.setdefault(unit, []).append(hunk)
            else:
                edits.append(self._outside(hunk, statements))
        for unit, some in functions.items():
            place = some[0].places[self._host]
            outer = place.parents[: [*place.parents, unit].index(unit)]
            text, same_decorators = self._function_text(unit, tuple(some), len(outer))
            classes = tuple(node.name for node in outer if isinstance(node, ast.ClassDef))
            line = first_line(unit) if same_decorators else None
            statements.append(Statement(text, classes, line))
            fits = _stands_alone(place, unit, len(outer))
            edits.append((first_line(unit), (unit.end_lineno or 0) + 1, text) if fits else None)
        statements = self._with_new_classes(hunks, statements)
        if None in edits:
            assert source.tree
            text = syntax.unparse(syntax.rebuild(source.tree.body, *self._edits(hunks)))
            return Patch(path, text, tuple(statements))
        spans = (
            (range(start, stop), [text.removesuffix("\n")])
            for start, stop, text in filter(None, edits)
        )
        lines = with_lines_replaced(source.lines, spans)
        return Patch(path, "\n".join(lines) + "\n", tuple(statements))

    def _with_new_classes(
        self, hunks: Sequence[Hunk], statements: list[Statement]
    ) -> list[Statement]:
        """Define a class anew if its bases or fields change, since those act only at that time."""
        classes: dict[str, ast.ClassDef] = {}
        for hunk in hunks:
            place = hunk.places[self._host]
            match place.parents, [node for each in hunk.places for node in each.nodes]:
                case (), [ast.ClassDef(), *_] if hunk.fields:
                    classes[place.nodes[0].name] = place.nodes[0]
                case [ast.ClassDef() as outer], [ast.AnnAssign(), *_] if _has_fields(outer):
                    classes[outer.name] = outer
        return [each for each in statements if classes.keys().isdisjoint(each.scope[:1])] + [
            Statement(syntax.unparse(syntax.rebuild([node], *self._edits(hunks))))
            for node in classes.values()
        ]

    def _outside(self, hunk: Hunk, statements: list[Statement]) -> _Edit | None:
        """Return the edit for a hunk outside a function, or None if it cannot be spliced in.

        The statements that a warm run must execute for the hunk are added to `statements`.
        """
        place, other = hunk.places[self._host], hunk.places[self._host.other]
        if hunk.fields:
            return None
        depth = len(place.parents)
        text = syntax.unparse(syntax.rebuild(self._donor_code(hunk), {}, {}) or [ast.Pass()], depth)
        if other.nodes:
            statements.append(Statement(text, place.scope))
        elif place.scope and not hunk.is_import:
            removed = syntax.names_defined(place.nodes)
            statements += [Statement(scope=place.scope, removes=name) for name in sorted(removed)]
        near = place.body[max(place.start - 1, 0) : place.stop + 1]
        if not near or not all(_stands_alone(place, node, depth) for node in near):
            return None
        if place.start < place.stop:
            span = hunk.span(self._host)
            return span.start, span.stop, text
        line = near[0].end_lineno + 1 if place.start else first_line(near[0])
        return line, line, text

    def _make_function_text(
        self, unit: Function, hunks: tuple[Hunk, ...], depth: int
    ) -> tuple[str, bool]:
        """Return a function's text with the hunks applied, and whether its decorators stay."""
        whole = next((h for h in hunks if not h.fields and h.code(self._host) == [unit]), None)
        nodes = self._donor_code(whole) if whole else [unit]
        (new,) = syntax.rebuild(nodes, *self._edits(hunks))
        same = shape(new.decorator_list) == shape(unit.decorator_list)
        return syntax.unparse([new], depth), same

    def _edits(
        self, hunks: Iterable[Hunk]
    ) -> tuple[dict[int, list[Splice]], dict[int, dict[str, Any]]]:
        splices: dict[int, list[Splice]] = {}
        headers: dict[int, dict[str, Any]] = {}
        for hunk in hunks:
            place, other = hunk.places[self._host], hunk.places[self._host.other]
            if hunk.fields:
                values = dict(zip(hunk.fields, self._donor_code(hunk), strict=True))
                values |= {"link": other.nodes[0].link} if "joined" in values else {}
                headers.setdefault(id(place.nodes[0]), {}).update(values)
            else:
                # The host's imports stay, since its other statements may need them.
                start = place.stop if hunk.is_import else place.start
                splice = start, place.stop, self._donor_code(hunk)
                splices.setdefault(id(place.body), []).append(splice)
        return splices, headers


def _has_fields(node: ast.ClassDef) -> bool:
    header = " ".join(map(ast.unparse, [*node.decorator_list, *node.bases]))
    return "dataclass" in header or "NamedTuple" in header


def _stands_alone(place: Place, node: Node, depth: int) -> bool:
    """Whether it has its lines to itself, and is indented as `unparse` would."""
    first, last = (place.source.lines[line - 1] for line in (node.lineno, node.end_lineno))
    after = last.encode()[node.end_col_offset :].lstrip()
    indented = node.col_offset == 4 * depth and first.startswith("    " * depth)
    return bool(indented and after[:1] in (b"", b"#"))
