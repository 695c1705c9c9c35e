"""Change the code of modules that are already imported, in one child's memory only.

A patch has a file's `path`, its whole new `text`, and `statements` that update the old module. Each
statement has its `source`, the classes of its `scope`, and, if it gives a function a new body, that
function's old `line`. This is accurate enough for a search, whose answer is then confirmed with
real files.
"""

from __future__ import annotations

import ast
import gc
import linecache
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .imports import Imports

Functions = dict[tuple[str, int, str], list[FunctionType]]


def place_of(code: CodeType) -> tuple[str, int, str]:
    return code.co_filename, code.co_firstlineno, code.co_name


def index_functions() -> Functions:
    """Index all functions on the heap, since decorators and tables hold some that have no name."""
    functions: Functions = {}
    for each in gc.get_objects():
        if type(each) is FunctionType:
            functions.setdefault(place_of(each.__code__), []).append(each)
    return functions


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


class Unimported:
    """A finder that gives the new text to modules that the server has not imported."""

    def __init__(self, patches: dict[str, dict[str, Any]]) -> None:
        self.patches = patches

    def find_spec(self, name: str, path: Any = None, _target: object = None) -> ModuleSpec | None:
        if name not in self.patches:
            return None
        text, file = self.patches[name]["text"], self.patches[name]["path"]
        is_package = file.endswith("/__init__.py")
        found = PathFinder.find_spec(name, path)
        if found and found.origin:
            origin = found.origin
        elif path:  # the build lacks the file
            origin = "/".join([next(iter(path)), *file.split("/")[-1 - is_package :]])
        else:
            return None

        class Loader(SourceFileLoader):
            def get_code(self, _name: str) -> CodeType:
                return compile(text, origin, "exec", dont_inherit=True)

        linecache.cache[origin] = (0, None, text.splitlines(keepends=True), origin)
        return spec_from_file_location(name, origin, loader=Loader(name, origin))


def apply(patches: list[dict[str, Any]], functions: Functions, imports: Imports) -> None:
    modules = {**sys.modules, **imports.hidden}
    named = {module_name(patch["path"]): patch for patch in patches}
    if later := {name: patch for name, patch in named.items() if name not in modules}:
        sys.meta_path.insert(1, Unimported(later))
    pending = [
        (modules[name], statement)
        for patch in patches
        if (name := module_name(patch["path"])) in modules
        for statement in patch["statements"]
    ]
    # A statement may need one that comes later, in another file.
    for last_round in (False, False, True):
        failed = []
        for module, statement in pending:
            try:
                imports.reveal(module.__name__)
                apply_statement(module, statement, functions, modules)
            except Exception:
                if last_round:
                    raise
                failed.append((module, statement))
        pending = failed


def apply_statement(
    module: ModuleType, statement: dict[str, Any], functions: Functions, modules: dict[str, Any]
) -> None:
    owner: Any = module
    for name in statement["scope"]:
        owner = vars(owner).get(name)
        if owner is None:  # it is defined in a branch that was not taken
            return
    if statement["removes"]:
        delattr(owner, statement["removes"])
        return
    filename, old_line = str(module.__file__), statement["line"]
    body = parse(statement["source"], filename)
    first = body[0]
    if old_line and isinstance(first, (ast.FunctionDef, ast.AsyncFunctionDef)):
        olds = functions.get((filename, old_line, first.name), [])
        decorators, first.decorator_list = first.decorator_list, []
        (new,) = evaluate(body, module, owner).values()
        if all(old.__code__.co_freevars == new.__code__.co_freevars for old in olds):
            for old in olds:
                swap_inner(old.__code__, new.__code__, functions)
                old.__code__ = new.__code__
                old.__defaults__, old.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
            return
        first.decorator_list = decorators
    for name, value in evaluate(body, module, owner).items():
        bind(owner, name, value, modules)


def parse(source: str, filename: str) -> list[ast.stmt]:
    """Parse a statement as if appended to the file, so tracebacks and `inspect` find it."""
    lines = linecache.getlines(filename)
    linecache.cache[filename] = (0, None, [*lines, *source.splitlines(keepends=True)], filename)
    indented = source[0].isspace()
    before = "\n" * (len(lines) - 1) + "if True:\n" if indented else "\n" * len(lines)
    tree = ast.parse(before + source)
    body: Any = tree.body[0].body if indented else tree.body  # type: ignore[attr-defined]
    for node in body:  # annotations may name what this build lacks
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
    return list(body)


def evaluate(body: list[ast.stmt], module: ModuleType, owner: Any) -> dict[str, Any]:
    """Run the statements as if in their module or class, and return the names that they bind."""
    bound: dict[str, Any] = {}

    class Namespace(dict[str, Any]):
        def __setitem__(self, name: str, value: Any) -> None:
            super().__setitem__(name, value)
            if name == "__classcell__":
                value.cell_contents = owner
            elif name not in ("__module__", "__qualname__", "__firstlineno__", "__annotations__"):
                bound[name] = value

    class Reopened:
        @staticmethod
        def __prepare__(*_: object) -> Namespace:
            return Namespace(vars(owner))

        def __new__(cls, *_: object) -> Any:
            return owner

    tree = ast.Module(body, [])
    if owner is not module:
        tree = ast.parse(f"class {owner.__name__}(metaclass=Reopened): pass")
        tree.body[0].body = body  # type: ignore[attr-defined]
    future = getattr(vars(module).get("annotations"), "compiler_flag", 0)
    code = compile(tree, str(module.__file__), "exec", future, dont_inherit=True)
    exec(code, vars(module), Namespace() if owner is module else {"Reopened": Reopened})
    bound.pop("__static_attributes__", None)
    return bound


def swap_inner(old: CodeType, new: CodeType, functions: Functions) -> None:
    """Also update closures that were created at import, such as a decorator's wrappers."""
    newer = [each for each in new.co_consts if isinstance(each, CodeType)]
    for inner in (each for each in old.co_consts if isinstance(each, CodeType)):
        match = next((each for each in newer if each.co_name == inner.co_name), None)
        if match:
            newer.remove(match)
            swap_inner(inner, match, functions)
            if match.co_freevars == inner.co_freevars:
                for function in functions.get(place_of(inner), []):
                    function.__code__ = match


def bind(owner: Any, name: str, value: Any, modules: dict[str, Any]) -> None:
    if not isinstance(owner, ModuleType):
        setattr(owner, name, value)
        return
    if type(owner) is not ModuleType and name not in vars(owner) and hasattr(owner, name):
        setattr(owner, name, value)  # a config module stores its values elsewhere
        return
    old = vars(owner).get(name)
    vars(owner)[name] = value
    if old is not None and old is not value and not isinstance(old, (int, str)):
        # Other modules may have imported it by name.
        for other in modules.values():
            if isinstance(other, ModuleType) and vars(other).get(name) is old:
                vars(other)[name] = value
