"""Compare two versions of a file, and cut their differences at statement boundaries."""

import ast
import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.hunks import Hunk, Paths, Place, SourceFile
from torchbisect.engine.bisect.lines.syntax import Clause, shape
from torchbisect.engine.syntax.names import Definition, Function, Node
from torchbisect.engine.trials.side import BAD, GOOD, Side

_SIMILAR = 0.5


def diff(
    paths: Paths,
    good: SourceFile,
    bad: SourceFile,
    should_split: Callable[[Function, Function], bool] = lambda _good, _bad: True,
    newer: Side = BAD,
) -> list[Hunk]:
    """Return the hunks between two versions of a file.

    A changed function that `should_split` rejects becomes one hunk, which saves comparing its
    body.
    """
    if good.text == bad.text or good.tree is None or bad.tree is None:
        return []
    sides = (_Body(good, (), good.tree.body), _Body(bad, (), bad.tree.body))
    if good.text is None or bad.text is None:
        return [Hunk(paths, (sides[GOOD].whole(), sides[BAD].whole()), newer=newer)]
    try:
        hunks = list(_Differ(paths, should_split).outside(*sides))
    except RecursionError:  # like a file that does not parse, it stays as the host has it
        return []
    return [replace(hunk, newer=newer) for hunk in hunks]


class _Body:
    """A list of statements, without those that do nothing at run time."""

    def __init__(self, source: SourceFile, parents: tuple[Node, ...], body: list[Node]) -> None:
        self.source, self.parents, self.body = source, parents, body
        self.indexes = [index for index, node in enumerate(body) if not syntax.is_idle(node)]
        self.nodes = [body[index] for index in self.indexes]
        self.is_class = bool(parents) and isinstance(parents[-1], ast.ClassDef)

    def whole(self) -> Place:
        return Place(self.source, self.parents, self.body, 0, len(self.body), tuple(self.body))

    def place(self, start: int, stop: int) -> Place:
        """Return the place of `nodes[start:stop]`."""
        first = [*self.indexes, len(self.body)][start]
        last = self.indexes[stop - 1] + 1 if stop > start else first
        nodes = tuple(self.nodes[start:stop])
        return Place(self.source, self.parents, self.body, first, last, nodes)

    def entries(self) -> list[tuple[int, Node]]:
        """Return each statement with its position. An import gives one entry for each name."""
        entries = []
        for position, node in enumerate(self.nodes):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else [None]:
                entries.append((position, entry := copy.copy(node) if alias else node))
                if alias:
                    entry.names = [alias]
        return entries

    def place_of(self, position: int, node: Node) -> Place:
        """Return an entry's place. An import's is empty, so its statement's other names stay."""
        if node is self.nodes[position]:
            return self.place(position, position + 1)
        after = self.indexes[position] + 1
        return Place(self.source, self.parents, self.body, after, after, (node,))

    def inner(self, node: Node, body: list[Node]) -> "_Body":
        return _Body(self.source, (*self.parents, node), body)


class _Differ:
    def __init__(self, paths: Paths, should_split: Callable[[Function, Function], bool]) -> None:
        self._paths = paths
        self._should_split = should_split

    def outside(self, good: _Body, bad: _Body) -> Iterator[Hunk]:
        """In a module or a class, statements pair up by what they define, in whatever order."""
        sides, entries = (good, bad), (good.entries(), bad.entries())
        partners = _pair_by_name(sides, entries)
        for i, j in partners.items():
            a, b = good.place_of(*entries[GOOD][i]), bad.place_of(*entries[BAD][j])
            yield from self._pair(good, bad, a, b, inside=False)
        for side, mapping in ((GOOD, partners), (BAD, {j: i for i, j in partners.items()})):
            gap = 0
            for number, entry in enumerate(entries[side]):
                if number in mapping:
                    gap = entries[side.other][mapping[number]][0] + 1
                    continue
                own, other = sides[side].place_of(*entry), sides[side.other].place(gap, gap)
                yield Hunk(self._paths, (own, other) if side is GOOD else (other, own))

    def _pair(self, good: _Body, bad: _Body, a: Place, b: Place, *, inside: bool) -> Iterator[Hunk]:
        (x,), (y,) = a.nodes, b.nodes
        if not inside and _text(good, x) == _text(bad, y):
            return
        is_function = isinstance(x, Function) and type(x) is type(y)
        if is_function and not inside:
            if not self._should_split(x, y):
                yield Hunk(self._paths, (a, b))
                return
            syntax.flatten(x)
            syntax.flatten(y)
        if type(x) is not type(y) or not syntax.bodies(x):
            if shape(x) != shape(y) or _annotations_differ(good, x, y):
                yield Hunk(self._paths, (a, b), annotations_only=shape(x) == shape(y))
            return
        fields = [
            f for f in syntax.header_fields(x) if shape(getattr(x, f)) != shape(getattr(y, f))
        ]
        if is_function:
            yield from (Hunk(self._paths, (a, b), (name,)) for name in fields)
            yield from self._signature_annotations(a, b, has_other_arguments="args" in fields)
        elif fields:
            yield Hunk(self._paths, (a, b), tuple(fields))
        for name, body in syntax.bodies(x).items():
            inner = good.inner(x, body), bad.inner(y, getattr(y, name))
            yield from self._inside(*inner) if inside or is_function else self.outside(*inner)

    def _signature_annotations(
        self, a: Place, b: Place, *, has_other_arguments: bool
    ) -> Iterator[Hunk]:
        """Yield a hunk if the annotations of a signature differ.

        A hunk that changes the arguments already includes their annotations, but not the return
        type.
        """
        ours, theirs = (syntax.own_annotations(p.nodes[0], in_class=False) for p in (a, b))
        start, fields = (-1, ("returns",)) if has_other_arguments else (0, ("args", "returns"))
        if ours and theirs and shape(ours[start:]) != shape(theirs[start:]):
            yield Hunk(self._paths, (a, b), fields, annotations_only=True)

    def _inside(self, good: _Body, bad: _Body) -> Iterator[Hunk]:
        """Pair a function's statements in order. The statements between two pairs make a hunk."""
        ends = len(good.nodes), len(bad.nodes)
        i = j = 0
        for to_i, to_j in [*_pair_in_order(good, bad, range(ends[0]), range(ends[1]), 0), ends]:
            if i < to_i and j < to_j:
                yield Hunk(self._paths, (good.place(i, to_i), bad.place(j, to_j)))
            else:
                for k in range(i, to_i):
                    yield Hunk(self._paths, (good.place(k, k + 1), bad.place(j, j)))
                for k in range(j, to_j):
                    yield Hunk(self._paths, (good.place(i, i), bad.place(k, k + 1)))
            i, j = to_i + 1, to_j + 1
            if (to_i, to_j) == ends:
                break
            x, y = good.nodes[to_i], bad.nodes[to_j]
            if shape(x) != shape(y) or _annotations_differ(good, x, y):
                yield from self._pair(
                    good, bad, good.place(to_i, i), bad.place(to_j, j), inside=True
                )


def _annotations_differ(body: _Body, x: Node, y: Node) -> bool:
    ours, theirs = (syntax.annotations_shape(node, in_class=body.is_class) for node in (x, y))
    return ours != theirs


def _text(body: _Body, node: Node) -> Hashable:
    is_import = isinstance(node, ast.Import | ast.ImportFrom)
    return shape(node) if is_import else (node.col_offset, body.source.text_of(node))


def _role(node: Node) -> Hashable:
    """What two versions of one statement have in common."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return alias.asname or alias.name
        case ast.Assign([target]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return target.id if isinstance(target, ast.Name) else shape(target)
        case ast.Expr(ast.Call(function)):
            return shape(function)
        case Clause(test=test):
            return shape(test)
    header = syntax.header_fields(node) if syntax.bodies(node) else ()
    return type(node), *(shape(getattr(node, name)) for name in header)


def _pair_by_name(
    sides: tuple[_Body, _Body], entries: tuple[Sequence[tuple[int, Node]], ...]
) -> dict[int, int]:
    keys: list[Callable[[_Body, Node], Hashable]] = [
        _text,
        lambda _, node: (_role(node), shape(getattr(node, "decorator_list", None))),
        lambda _, node: _role(node),
    ]
    partners: dict[int, int] = {}
    for key in keys:
        waiting: dict[Hashable, list[int]] = {}
        taken = set(partners.values())
        for j, (_, node) in enumerate(entries[BAD]):
            if j not in taken:
                waiting.setdefault(key(sides[BAD], node), []).append(j)
        for i, (_, node) in enumerate(entries[GOOD]):
            if i not in partners and (others := waiting.get(key(sides[GOOD], node))):
                partners[i] = others.pop(0)
    return dict(sorted(partners.items()))


def _pair_in_order(
    good: _Body, bad: _Body, a: range, b: range, level: int
) -> Iterator[tuple[int, int]]:
    """Pair equal statements, then those with the same role in the gaps, then similar blocks."""
    if not a or not b:
        return
    if level == 2:
        yield from _pair_similar(good, bad, a, b)
        return
    key = (shape, _role)[level]
    xs, ys = [[key(side.nodes[k]) for k in span] for side, span in ((good, a), (bad, b))]
    i = j = 0
    for x, y, size in SequenceMatcher(None, xs, ys, autojunk=False).get_matching_blocks():
        yield from _pair_in_order(good, bad, a[i:x], b[j:y], level + 1)
        yield from zip(a[x : x + size], b[y : y + size], strict=True)
        i, j = x + size, y + size


def _pair_similar(good: _Body, bad: _Body, a: range, b: range) -> Iterator[tuple[int, int]]:
    def content(node: Node) -> set[int]:
        return {shape(each) for each in syntax.walk(node.body) if isinstance(each, ast.stmt)}

    for i in a:
        x = good.nodes[i]
        if not syntax.bodies(x) or isinstance(x, Definition):
            continue
        for j in (j for j in b if type(bad.nodes[j]) is type(x)):
            ours, theirs = content(x), content(bad.nodes[j])
            if len(ours & theirs) >= _SIMILAR * max(len(ours), len(theirs)):
                yield i, j
                b = range(j + 1, b.stop)
                break
