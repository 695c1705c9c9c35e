"""Copy the library code that a script uses into the script, so that it needs no import of it."""

import ast
import builtins
from collections.abc import Collection
from typing import Any

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.annotations import without_annotations
from torchbisect.engine.shrink.library import Library, Symbol
from torchbisect.engine.shrink.program import tidied
from torchbisect.engine.syntax.names import (
    Definition,
    Function,
    Import,
    Node,
    bound_by,
    free_name,
    loads,
    scope_names,
    stores,
    walk,
)

MOST_NODES = 40_000  # about 4,000 lines
_SCRIPT = "__main__"
_OUTER_FIELDS = ("decorator_list", "bases", "keywords")  # they are evaluated outside the scope


class TooLargeError(Exception):
    pass


def bundled(tree: Node, library: Library, *, generous: bool) -> Node:
    """Take only the statements that ran.

    With `generous`, take whole functions, special methods, and statements that register things.
    """
    return _Bundle(tree, library, generous=generous).make()


class _Bundle:
    def __init__(self, tree: Node, library: Library, *, generous: bool) -> None:
        self._tree = tree
        self._library = library
        self._generous = generous
        self._taken = {*stores(tree), *dir(builtins)}
        self._names: dict[Symbol, str] = {}
        self._imports: dict[str, None] = {}
        self._pending: list[tuple[str, Node]] = []
        self._copied: dict[int, Node] = {}  # by the `id` of the library's statement
        self._size = 0

    def make(self) -> Node:
        ours = (node for node in walk(self._tree) if isinstance(node, Import))
        for node in ours:
            for alias in node.names:
                origin = self._library.imported_by(node, alias, _SCRIPT)
                if self._library.path(origin.module):
                    self._taken.discard(str(bound_by(alias)))
                    self._library.load(
                        f"{origin.module}.{origin.name}" if origin.name else alias.name
                    )
                elif origin.name or alias.asname or "." not in alias.name:
                    self._names[origin] = str(bound_by(alias))
        script = self._rewritten(_SCRIPT, self._tree)
        while self._pending:
            module, statement = self._pending.pop()
            if id(statement) not in self._copied:
                self._copy(module, statement)
            if self._generous and not self._pending:
                self._add_registrations()
        order = self._library.order
        copied = [self._copied[key] for key in sorted(self._copied, key=order.__getitem__)]
        imports = [node for node in script.body if isinstance(node, Import)]
        added = trees.statements_in("\n".join(self._imports))
        rest = [node for node in script.body if node not in imports]
        return tidied(trees.changed(script, body=[*imports, *added, *copied, *rest]))

    def _copy(self, module: str, statement: Node) -> None:
        self._library.load(module)
        pruned = without_annotations(self._pruned(module, statement))
        self._size += len(list(walk(pruned)))
        if self._size > MOST_NODES:
            raise TooLargeError
        new = self._rewritten(module, pruned)
        if isinstance(new, Definition):
            new.name = self._name_of(Symbol(module, new.name))
        self._copied[id(statement)] = new

    def _add_registrations(self) -> None:
        """Add the statements that pass on what was copied, and the decorated functions that ran."""
        for module in {symbol.module for symbol in self._names}:
            ours = {symbol.name for symbol in self._names if symbol.module == module}
            ours = {name for name in ours if self._library.definitions(Symbol(module, name))}
            for node in self._library.body(module):
                is_called = isinstance(node, Function) and self._library.ran(module, node)
                binds = isinstance(node, Definition | Import) or (
                    isinstance(node, ast.Assign | ast.AnnAssign) and stores(node)
                )
                is_wanted = is_called if binds else ours & loads(node).keys()
                if is_wanted and id(node) not in self._copied:
                    self._pending.append((module, node))

    def _pruned(self, module: str, statement: Node) -> Node:
        def prune(node: Node, *, in_function: bool) -> Node:
            if isinstance(node, Function) and not self._library.ran(module, node):
                return node  # it may have run during an import, which is not traced
            in_function = (in_function or isinstance(node, Function)) and not self._generous
            fields = {}
            for field in ("body", "orelse", "finalbody", "handlers"):
                if block := getattr(node, field, None):
                    kept = [each for each in block if is_kept(each, node, in_function=in_function)]
                    kept = [prune(each, in_function=in_function) for each in kept]
                    fields[field] = [ast.Pass()] if field == "body" and not kept else kept
            return trees.changed(node, **fields)

        def is_kept(node: Node, parent: Node, *, in_function: bool) -> bool:
            if isinstance(parent, ast.ClassDef) and isinstance(node, Function):
                is_special = self._generous and node.name.startswith("__")
                has_setter = any(f"{node.name}.setter" in _decorators(n) for n in parent.body)
                is_property = has_setter and "property" in _decorators(node)
                return is_special or is_property or self._library.ran(module, node)
            is_silent = isinstance(node, ast.Global | ast.Nonlocal | ast.ExceptHandler)
            return not in_function or is_silent or self._library.ran(module, node)

        return prune(statement, in_function=False)

    def _rewritten(self, module: str, statement: Node) -> Any:
        """Give each global name of that module its name in the script."""
        inner = self._inner_imports(module, statement)

        def visit(node: Any, local: Collection[str]) -> Any:
            if isinstance(node, list):
                return [visit(each, local) for each in node]
            if not isinstance(node, ast.AST):
                return node
            if isinstance(node, Import):
                names = [alias for alias in node.names if bound_by(alias) not in inner]
                return trees.changed(node, names=names) if names else ast.Pass()
            if symbol := self._symbol_of(node, module, inner, local):
                name = self._name_of(symbol, getattr(node, "id", None), module)
                return ast.Name(name, getattr(node, "ctx", ast.Load()))
            inside = {*local, *_local_names(node)}
            fields = {
                field: visit(value, local if field in _OUTER_FIELDS else inside)
                for field, value in ast.iter_fields(node)
            }
            return trees.changed(node, **fields)

        return visit(statement, ())

    def _inner_imports(self, module: str, statement: Node) -> dict[str | None, Symbol]:
        """What the statement itself imports from the library."""
        origins = {
            bound_by(alias): self._library.imported_by(node, alias, module)
            for node in walk(statement)
            if isinstance(node, Import)
            for alias in node.names
        }
        return {name: each for name, each in origins.items() if self._library.path(each.module)}

    def _symbol_of(
        self, node: Node, module: str, inner: dict[str | None, Symbol], local: Collection[str]
    ) -> Symbol | None:
        library = self._library
        match node:
            case ast.Name(name) if name in inner:
                return library.resolve(inner[name])
            case ast.Name(name) if module != _SCRIPT and name not in local:
                return library.resolve(Symbol(module, name))
            case ast.Attribute(value, name) if owner := self._symbol_of(
                value, module, inner, local
            ):
                is_ours = owner.name is None and library.path(owner.module)
                return library.resolve(Symbol(owner.module, name)) if is_ours else None
        return None

    def _name_of(self, symbol: Symbol, written: str | None = None, user: str = "") -> str:
        is_ours = self._library.path(symbol.module)
        is_package = not (is_ours or symbol.name) and written == symbol.module
        for name in self._library.submodule_imports(user, symbol.module) if is_package else ():
            self._imports[f"import {name}"] = None
        if symbol in self._names:
            return self._names[symbol]
        own = symbol.name or symbol.module.rpartition(".")[2]
        name = own if is_package else free_name(written or own, self._taken)
        self._names[symbol] = name
        self._taken.add(name)
        if is_ours and symbol.name:
            self._pending += [(symbol.module, n) for n in self._library.definitions(symbol)]
        else:
            start = (
                f"from {symbol.module} import {own}" if symbol.name else f"import {symbol.module}"
            )
            is_renamed = name != (symbol.name or symbol.module)
            self._imports[f"{start} as {name}" if is_renamed else start] = None
        return name


def _decorators(node: Node) -> list[str]:
    return [ast.unparse(each) for each in getattr(node, "decorator_list", ())]


def _local_names(node: Node) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            shared = {n for each in walk(node) if isinstance(each, ast.Global) for n in each.names}
            return {*stores(node.args), *scope_names(node.body)} - shared
        case ast.Lambda():
            return set(stores(node.args))
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return set(stores(*node.generators))
        case ast.ClassDef():
            return scope_names(n for n in node.body if not isinstance(n, Definition))
    return set()
