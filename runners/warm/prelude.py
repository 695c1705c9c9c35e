"""Work out from a script's text what a warm server may import in advance."""

import ast
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from torchbisect.runners.common.text import syntax_tree
from torchbisect.runners.execution.runner import RunSpec
from torchbisect.runners.repro.repro import PYTEST_SCRIPT

# A script that uses these names may change what an import does, or restart its interpreter.
_MEDDLING = {
    "putenv", "unsetenv", "environb", "load_dotenv", "meta_path", "path_hooks", "setdlopenflags",
    "reload", "import_module", "__import__", "multiprocessing", "execv", "execve", "execvp",
    "sched_setaffinity", "setrlimit",
}  # fmt: skip
_READING = {"get", "items", "keys", "values", "copy"}


@dataclass(frozen=True)
class Prelude:
    modules: tuple[str, ...]  # the script's leading imports, in order
    packages: tuple[str, ...]  # all packages that it imports, since any of them may alter torch


def prelude_of(spec: RunSpec) -> Prelude | None:
    """Return what may be imported in advance, or None if the run must be cold."""
    if len(spec.command) != 2 or spec.command[0] != "python" or spec.command[1] not in spec.files:
        return None
    try:
        trees = {
            name: syntax_tree(data)
            for name, data in spec.files.items()
            if _should_inspect(name, spec) or name == spec.command[1]
        }
    except (SyntaxError, ValueError):
        return None
    if any(map(may_affect_imports, trees.values())):
        return None
    own = {name.partition("/")[0].removesuffix(".py") for name in spec.files}
    first = []
    if spec.command[1] == PYTEST_SCRIPT:
        first.append("torch")  # pytest would import torch only later
    for node in trees[spec.command[1]].body:
        names = _imported(node)
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (names or is_text) or any(_top(name) in own for name in names):
            break
        first += names
    everything = (n for tree in trees.values() for node in ast.walk(tree) for n in _imported(node))
    packages = {"torch", *map(_top, _installed(everything))} - own
    modules: Iterable[str] = (
        "torch" if _top(name) == "torch" else name for name in _installed(first)
    )
    if spec.is_trial:  # so that variants with other imports share their servers
        modules = ["torch", *sorted(map(_top, _installed(first)))]
    prelude = Prelude(tuple(dict.fromkeys(modules)), tuple(sorted(packages)))
    return prelude if prelude.modules else None


def _should_inspect(name: str, spec: RunSpec) -> bool:
    """Return whether to inspect a file.

    In a project, only files that may run before torch count.
    """
    is_test = re.search(r"/(__init__|conftest|test_[^/]*|[^/]*_test)\.py$", name)
    return name.endswith(".py") and bool(is_test or spec.command[1] != PYTEST_SCRIPT)


def _top(name: str) -> str:
    return name.partition(".")[0]


def _installed(names: Iterable[str]) -> list[str]:
    return [name for name in names if _top(name) not in sys.stdlib_module_names]


def _imported(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(str(module), _, 0):
            return [module]
    return []


def may_affect_imports(tree: ast.AST) -> bool:
    """Return whether the code may change variables or the import system. In doubt, say yes."""
    nodes = list(ast.walk(tree))
    read = {
        id(node.value)
        for node in nodes
        if (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.Attribute) and node.attr in _READING)
    }
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("sys"), "modules" | "path"):
                return True
            case ast.Attribute(attr="environ") | ast.Name("environ") if id(node) not in read:
                return True
            case ast.Call(ast.Attribute(attr="simplefilter" | "filterwarnings"), [action, *_]) if (
                getattr(action, "value", None) != "ignore"
            ):
                return True
            case ast.Attribute(attr=name) | ast.Name(name) | ast.alias(name) if _MEDDLING & {
                *name.split(".")
            }:
                return True
            case ast.ImportFrom(str(module)) if _MEDDLING & {*module.split(".")}:
                return True
    return False
