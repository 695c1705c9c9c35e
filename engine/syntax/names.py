"""The names that code binds and reads."""

import ast
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName

Node = Any
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Import = ast.Import | ast.ImportFrom


def walk(*roots: Node) -> Iterator[Node]:
    """Outer nodes come before inner ones."""
    return itertools.chain.from_iterable(map(ast.walk, roots))


def loads(*roots: Node) -> Counter[str]:
    names = (node for node in walk(*roots) if isinstance(node, ast.Name))
    return Counter(node.id for node in names if not isinstance(node.ctx, ast.Store))


def bound_by(node: Node) -> str | None:
    match node:
        case ast.Name(id=text, ctx=ast.Store()) | ast.arg(arg=text):
            return text
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler():
            return node.name
        case ast.alias(name=text, asname=alias):
            return alias or text.partition(".")[0]
    return None


def stores(*roots: Node) -> Counter[str]:
    return Counter(filter(None, map(bound_by, walk(*roots))))


def scope_nodes(roots: Iterable[Node]) -> Iterator[Node]:
    """These nodes and those in them, without the insides of functions and classes."""
    for node in roots:
        yield node
        if not isinstance(node, Definition | ast.Lambda):
            yield from scope_nodes(ast.iter_child_nodes(node))


def scope_names(body: Iterable[Node]) -> set[str]:
    """What these statements bind in their own scope."""
    return {*filter(None, map(bound_by, scope_nodes(body)))}


def imported(tree: Node) -> set[str]:
    return set(stores(*(node for node in walk(tree) if isinstance(node, Import))))


def dotted(node: Node) -> str | None:
    """The text of an expression such as `a.b.c`, or else None."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def free_name(wanted: str, taken: Iterable[str]) -> str:
    used = set(taken)
    names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
    return next(each for each in names if each not in used)


def undefined_names(tree: ast.Module) -> dict[str, int]:
    """Return each undefined name with the line that first uses it."""
    found = sorted(Checker(tree).messages, key=lambda message: -message.lineno)
    return {str(m.message_args[0]): m.lineno for m in found if isinstance(m, UndefinedName)}
