"""Detect scripts in which a bug would neither raise nor show in the output."""

import ast
import re
from collections.abc import Callable, Iterator

_CHECKS = re.compile(r"_?assert.*|_?exit|quit|fail|gradcheck|gradgradcheck|opcheck|main|run_tests")


def why_it_cannot_fail(tree: ast.Module, place: Callable[[int], str]) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and not _only_imports(node.body):
            for handler in node.handlers:
                if not any(map(_reports, [handler, *node.orelse])):
                    yield (
                        f"The `except` at {place(handler.lineno)} swallows the exception, so the "
                        "script cannot fail there. Remove it, or end it with `raise`."
                    )
    if unused := next(filter(_is_unused_comparison, tree.body), None):
        yield f"The comparison at {place(unused.lineno)} is unused. Put `assert` before it."


def only_defines(tree: ast.Module) -> bool:
    idle = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    return all(isinstance(node, idle) for node in tree.body) and any(
        isinstance(node, ast.FunctionDef | ast.ClassDef) for node in tree.body
    )


def _is_unused_comparison(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Compare() | ast.Call(ast.Attribute(attr="allclose" | "equal"))):
            return True
    return False


def _reports(node: ast.AST) -> bool:
    """Return whether the code prints, raises or checks something."""
    names = {_called(each) for each in ast.walk(node) if isinstance(each, ast.Call)}
    raises = any(isinstance(each, ast.Assert | ast.Raise) for each in ast.walk(node))
    return raises or "print" in names or any(map(_CHECKS.fullmatch, names))


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _only_imports(body: list[ast.stmt]) -> bool:
    has_call = any(isinstance(each, ast.Call) for node in body for each in ast.walk(node))
    return isinstance(body[0], ast.Import | ast.ImportFrom) and not has_call
