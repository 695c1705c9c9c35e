"""Count the statements of hunks and of files, by their content and not by their place."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.syntax.names import Definition, Node
from torchbisect.engine.trials.side import BAD, GOOD, Side


def statements(hunk: Hunk, side: Side) -> Iterator[tuple[int, Node]]:
    """Yield each statement with a hash of its content."""
    nodes = hunk.places[side].nodes
    for node in nodes if hunk.fields else syntax.walk(nodes):
        yield from ((key, node) for key in _keys(node))


def net(hunks: Iterable[Hunk]) -> dict[int, int]:
    """How many more of each statement there are afterwards, where the number changes."""
    counts: Counter[int] = Counter()
    for hunk in hunks:
        counts.update(key for key, _ in statements(hunk, hunk.newer))
        counts.subtract(key for key, _ in statements(hunk, hunk.older))
    return {key: count for key, count in counts.items() if count}


def functions_of(hunk: Hunk) -> set[str]:
    """Name the function that a hunk is in, and those it contains. A module's top is named ""."""
    nodes = syntax.walk(hunk.code(GOOD) + hunk.code(BAD))
    held = {node.name for node in nodes if isinstance(node, Definition)}
    return {hunk.function.rpartition(".")[2], *held}


def outline(body: list[Node], scope: str = "") -> Iterator[tuple[str, str, int]]:
    """Yield the statements of a file in order: the name around each, its own name, and its hash."""
    for node in body:
        name = node.name if isinstance(node, Definition) else scope
        yield from ((scope, name, key) for key in _keys(node))
        for inner in syntax.bodies(node).values():
            yield from outline(inner, name)


def _keys(node: Node) -> list[int]:
    """Of a block only the header is hashed. An import has a hash for each name."""
    if syntax.bodies(node):
        names = [name for name in syntax.header_fields(node) if name != "joined"]
        return [hash(tuple(syntax.shape(getattr(node, name)) for name in names))]
    if not isinstance(node, ast.stmt) or syntax.is_idle(node):
        return []
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [hash((getattr(node, "module", ""), each.name, each.asname)) for each in node.names]
    return [syntax.shape(node)]
