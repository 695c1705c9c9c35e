"""Describe guilty hunks as edits to the text of the build with the bug, for a patch in memory."""

import ast
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from difflib import SequenceMatcher

from torchbisect.engine.bisect.causes import FileEdit
from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.bisect.lines.hybrid import Hybrids
from torchbisect.engine.syntax.source import with_lines_replaced
from torchbisect.engine.trials.side import BAD, GOOD, Side

_Splice = tuple[range, list[str]]  # line numbers, and the lines that take their place
_Splices = Callable[[Sequence[Hunk]], list[_Splice]]


def cures(hunks: Collection[Hunk]) -> list[list[FileEdit]]:
    """The first takes only the hunks from the other build, and the second their whole functions."""
    by_file: dict[str, list[Hunk]] = {}
    for hunk in sorted(hunks, key=lambda each: (each.paths, each.span(GOOD).start)):
        if hunk.places[BAD].source.text is None:  # a patch adds no module
            return []
        by_file.setdefault(hunk.paths[BAD], []).append(hunk)
    found: list[list[FileEdit]] = []
    for splices in (_of_hunks, _of_functions):
        edits = [_edit(file, some, splices) for file, some in by_file.items()]
        cure = [edit for edit in edits if edit and (edit.replacements or edit.added)]
        if cure and None not in edits and cure not in found:
            found.append(cure)
    return found


def _edit(file: str, hunks: Sequence[Hunk], splices: _Splices) -> FileEdit | None:
    inside = [hunk for hunk in hunks if hunk.unit(BAD) and hunk.unit(GOOD)]
    old = hunks[0].places[BAD].source.lines
    new = with_lines_replaced(old, splices(inside))
    if syntax.parse("\n".join(new)) is None:
        return None
    functions = {_qualified_name(hunk): hunk for hunk in inside}
    added = list(_statements([hunk for hunk in hunks if hunk not in inside]))
    for name in functions:
        added += _new_defaults([h for h in inside if _qualified_name(h) == name], name)
    return FileEdit(
        file=file,
        functions=list(functions),
        replacements=_replacements(old, new),
        added="\n".join(added),
    )


def _of_hunks(hunks: Sequence[Hunk]) -> list[_Splice]:
    def indentation(hunk: Hunk, side: Side) -> int:
        place = hunk.places[side]
        line = place.source.lines[(place.nodes or place.body or place.parents)[0].lineno - 1]
        return len(line) - len(line.lstrip())

    return [
        (h.span(BAD), _moved(h.lines(GOOD), indentation(h, BAD) - indentation(h, GOOD)))
        for h in hunks
    ]


def _of_functions(hunks: Sequence[Hunk]) -> list[_Splice]:
    splices = {}
    for hunk in hunks:
        ours, theirs = hunk.unit(BAD), hunk.unit(GOOD)
        assert ours
        assert theirs
        lines = hunk.places[GOOD].source.lines[theirs.lineno - 1 : theirs.end_lineno]
        span = range(ours.lineno, (ours.end_lineno or 0) + 1)
        splices[span] = _moved(lines, ours.col_offset - theirs.col_offset)
    return list(splices.items())


def _moved(lines: list[str], columns: int) -> list[str]:
    if columns >= 0:
        return [line and " " * columns + line for line in lines]
    return [line.removeprefix(" " * -columns) for line in lines]


def _qualified_name(hunk: Hunk) -> str:
    unit, parents = hunk.unit(BAD), hunk.places[BAD].parents
    assert unit
    outer = parents[: [*parents, unit].index(unit)]
    return ".".join([*(node.name for node in outer if isinstance(node, ast.ClassDef)), unit.name])


def _replacements(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Each gets as many lines above it as make it unique. They apply from the top downwards."""
    found, lines = [], list(old)
    for tag, i, j, start, stop in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        text, end = "\n".join(lines) + "\n", start + j - i
        for first in range(start, -1, -1):
            before = "".join(f"{line}\n" for line in lines[first:end])
            if before.strip() and text.count(before) == 1:
                break
        lines[start:end] = new[start:stop]
        found.append((before, "".join(f"{line}\n" for line in lines[first:stop])))
    return found


def _statements(hunks: Sequence[Hunk]) -> Iterator[str]:
    """The imports, constants and definitions that the other build has."""
    for patch in Hybrids(BAD).patches(hunks):
        for statement in patch.statements:
            source, owner = textwrap.dedent(statement.source).strip(), ".".join(statement.scope)
            if not owner:
                if source:
                    yield source
            elif statement.removes:
                yield f"del {owner}.{statement.removes}"
            elif tree := syntax.parse(source):
                yield f"class _Added:\n{textwrap.indent(source, '    ')}"
                for name in sorted(syntax.names_defined(tree.body)):
                    yield f"{owner}.{name} = vars(_Added)[{name!r}]"


def _new_defaults(hunks: Sequence[Hunk], name: str) -> list[str]:
    """Default values are not part of a function's code."""
    ours, theirs = hunks[0].unit(BAD), hunks[0].unit(GOOD)
    assert ours
    assert theirs
    if not any(ours in h.places[BAD].nodes and "args" in (h.fields or ["args"]) for h in hunks):
        return []

    def defaults(arguments: ast.arguments) -> dict[str, str]:
        named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        keywords = (f"{each.arg!r}: {ast.unparse(value)}" for each, value in named if value)
        return {
            "__defaults__": ast.unparse(ast.Tuple(arguments.defaults)),
            "__kwdefaults__": f"{{{', '.join(keywords)}}}",
        }

    return [
        f'__import__("inspect").unwrap({name}).{attribute} = {value}'
        for attribute, value in defaults(theirs.args).items()
        if value != defaults(ours.args)[attribute]
    ]
