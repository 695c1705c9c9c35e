"""Syntax trees that are never changed in place, and whose nodes keep a number through edits."""

import ast
import copy
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torchbisect.engine.syntax.names import Import, Node, walk
from torchbisect.runners.common.text import syntax_tree

Change = Callable[[Node], Node | list[Node] | None]  # gives what takes the node's place
_numbers = itertools.count()


def numbered(tree: Node) -> Node:
    """Return a copy in which each node has its own `uid`. A node that has one keeps it."""
    seen: set[int] = set()

    def number(node: Node) -> Node:
        node = copy.copy(node)
        if getattr(node, "uid", None) is None or node.uid in seen:
            node.uid = next(_numbers)
        seen.add(node.uid)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, name, [number(v) if isinstance(v, ast.AST) else v for v in value])
            elif isinstance(value, ast.AST):
                setattr(node, name, number(value))
        return node

    return number(tree)


def uid_of(node: Node) -> int:
    """The number is -1 for a new node, which has not been numbered yet."""
    return getattr(node, "uid", -1)


def rewritten(node: Node, change: Change) -> Any:
    """Apply a change to a copy of every node, children first."""
    node = copy.copy(node)
    for name, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            setattr(node, name, rewritten(value, change))
        elif isinstance(value, list):
            items: list[Node] = []
            for item in value:
                new = rewritten(item, change) if isinstance(item, ast.AST) else [item]
                if new is not None:
                    items += new if isinstance(new, list) else [new]
            if name == "body" and not items:
                items = [ast.Pass()]
            setattr(node, name, items)
    is_emptied = isinstance(node, Import) and not node.names
    return None if is_emptied else change(node)


def edited(tree: Node, changes: Mapping[int, Change]) -> Any:
    return rewritten(tree, lambda node: changes.get(uid_of(node), _same)(node))


def renamed(tree: Node, values: Mapping[str, Node]) -> Any:
    """Put an expression in the place of each of these variables."""

    def replace(node: Node) -> Node:
        if not (isinstance(node, ast.Name) and node.id in values):
            return node
        value = values[node.id]
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else value

    return rewritten(tree, replace)


def _same(node: Node) -> Node:
    return node


def delete(_node: Node) -> None:
    return None


def put(value: Node) -> Change:
    return lambda _node: value


def changed(node: Node, **fields: Any) -> Node:
    node = copy.copy(node)
    for field, value in fields.items():
        setattr(node, field, value)
    return node


def text_of(node: Node) -> str:
    return ast.unparse(ast.fix_missing_locations(node))


def expression(source: str) -> Node:
    (statement,) = statements_in(source)
    return statement.value


def statements_in(source: str) -> list[Node]:
    return list(syntax_tree(source).body)


def name(text: str) -> ast.Name:
    return ast.Name(text, ast.Load())


def assignment(target: str | Node, value: Node) -> Node:
    return ast.Assign([ast.Name(target, ast.Store()) if isinstance(target, str) else target], value)


def blocks(tree: Node) -> Iterator[list[Node]]:
    """Each list of statements, the outer ones first."""
    for node in walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list) and body:
                yield body


def own_nodes(statement: Node) -> Iterator[Node]:
    """The nodes of a statement, without those of the statements in it."""
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt):
            yield child
            yield from own_nodes(child)


def has_call(node: Node) -> bool:
    return any(isinstance(each, ast.Call) for each in walk(node))
