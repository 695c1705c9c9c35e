"""Detect scripts that show a bug in their output but can never fail."""

import ast
import re
from collections.abc import Callable, Iterator

_CHECKS = re.compile(r"_?assert.*|_?exit|quit|fail|gradcheck|gradgradcheck|opcheck|main|run_tests")


def why_it_cannot_fail(
    tree: ast.Module, place: Callable[[int], str], *, has_traceback: bool
) -> Iterator[str]:
    """Explain why the script cannot fail, if so.

    `has_traceback` means that the report shows it raising, so it does not matter that it only
    prints.
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and not _only_imports(node.body):
            for handler in node.handlers:
                if not _checks(handler) and not any(map(_checks, node.orelse)):
                    yield (
                        f"The `except` at {place(handler.lineno)} swallows the exception, so the "
                        "script cannot fail there. Remove it, or end it with `raise`."
                    )
    called = {_called(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    idle = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    tests = {
        n.name
        for n in ast.walk(tree)
        if isinstance(n, ast.FunctionDef) and n.name.startswith("test")
    }
    uncalled = tests if called.isdisjoint({*tests, "main", "run_tests", "run"}) else set()
    if all(isinstance(node, idle) for node in tree.body):
        uncalled = uncalled or defined
    if uncalled:
        yield f"It defines {min(uncalled)} and never calls it, so it cannot fail. Add the call."
    elif line := next(map(_unused_comparison, filter(_unused_comparison, tree.body)), None):
        yield f"The comparison at {place(line)} is unused. Put `assert` before it."
    elif "print" in called and not has_traceback and not _checks(tree, own=defined):
        yield (
            "It only prints, so it cannot fail on a wrong value. "
            "Check the expected value with `assert` or `torch.testing.assert_close`."
        )


def _unused_comparison(node: ast.stmt) -> int:
    """Return the line of a comparison whose result is unused, or 0 if there is none."""
    match node:
        case ast.Expr(ast.Compare() | ast.Call(ast.Attribute(attr="allclose" | "equal"))):
            return node.lineno
    return 0


def _checks(node: ast.AST, own: set[str] | None = None) -> bool:
    names = {_called(each) for each in ast.walk(node) if isinstance(each, ast.Call)} - (
        own or set()
    )
    says = any(isinstance(each, ast.Assert | ast.Raise) for each in ast.walk(node))
    return says or any(map(_CHECKS.fullmatch, names))


def _called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _only_imports(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Import | ast.ImportFrom) for node in body[:1]) and not any(
        isinstance(each, ast.Call) for node in body for each in ast.walk(node)
    )
