"""Why a script may never fail, though it shows a bug to whoever reads its output."""

import ast
import re
from collections.abc import Callable, Iterator

_CHECKS = re.compile(r"_?assert.*|_?exit|quit|fail|gradcheck|gradgradcheck|opcheck|main|run_tests")


def why_it_cannot_fail(
    tree: ast.Module, place: Callable[[int], str], *, has_traceback: bool
) -> Iterator[str]:
    """`has_traceback`: the report shows it raising, so its prints are beside the point."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and not _only_imports(node.body):
            for handler in node.handlers:
                if not _checks(handler) and not any(map(_checks, node.orelse)):
                    yield (
                        f"The `except` at {place(handler.lineno)} swallows the exception, so the "
                        "script cannot fail there. Take it out, or end it with `raise`."
                    )
    called = {_called(node) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    idle = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
    if all(isinstance(node, idle) for node in tree.body) and defined:
        yield f"It defines {min(defined)} and never calls it, so it cannot fail. Add the call."
    elif "print" in called and not has_traceback and not _checks(tree, own=defined):
        yield (
            "It only prints, so it cannot fail on a wrong value. "
            "Say what is right, with `assert` or `torch.testing.assert_close`."
        )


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
