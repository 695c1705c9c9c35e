"""The source of installed packages: where a name is defined, and which of the code ran."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from torchbisect.engine.bisect.lines.trace import Trace
from torchbisect.engine.syntax.names import Function, Import, Node, bound_by, scope_nodes
from torchbisect.runners.common.text import syntax_tree


@dataclass(frozen=True)
class Symbol:
    """A name at the top of a module, or with no name the module itself."""

    module: str
    name: str | None = None


class Library:
    def __init__(self, files: Mapping[str, bytes], traces: Sequence[Trace]) -> None:
        self._files = files
        self._traces = traces
        self._traced = {path.partition("/")[0] for trace in traces for path in trace.loaded}
        self.body = cache(self._read)
        self.order: dict[int, int] = {}  # when each statement runs, by its `id`
        self._imported: set[str] = set()

    def path(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((p for p in (f"{stem}/__init__.py", f"{stem}.py") if p in self._files), None)

    def _read(self, module: str) -> list[Node]:
        try:
            body = syntax_tree(self._files.get(self.path(module) or "", b"")).body
        except (SyntaxError, ValueError):
            return []
        return [node for node in body if not _is_only_for_types(node)]

    def imported_by(self, node: Node, alias: ast.alias, module: str) -> Symbol:
        """What one name of an import statement in that module stands for."""
        if isinstance(node, ast.Import):
            return Symbol(alias.name if alias.asname else alias.name.partition(".")[0])
        is_package = (self.path(module) or "").endswith("__init__.py")
        parts = module.split(".")
        levels_up = node.level - 1 if is_package else node.level
        base = parts[: len(parts) - levels_up] if node.level else []
        return Symbol(".".join(filter(None, [*base, node.module])), alias.name)

    def resolve(self, symbol: Symbol, depth: int = 0) -> Symbol | None:
        """Follow imports to a definition, a module, or a name from outside the library."""
        module, name = symbol.module, symbol.name
        if name is None or not self.path(module) or self.definitions(symbol):
            return symbol
        for node in self._imports(module) if depth < 20 else ():
            for alias in (a for a in node.names if a.name == "*" or bound_by(a) == name):
                origin = self.imported_by(node, alias, module)
                origin = Symbol(origin.module, name) if alias.name == "*" else origin
                is_guess = alias.name == "*" and not self.path(origin.module)
                if origin != symbol and not is_guess and (found := self.resolve(origin, depth + 1)):
                    return found
        return Symbol(f"{module}.{name}") if self.path(f"{module}.{name}") else None

    def definitions(self, symbol: Symbol) -> list[Node]:
        def defines(statement: Node) -> bool:
            nodes = scope_nodes([statement])
            names = [node for node in nodes if bound_by(node) == symbol.name]
            return bool(names) and not any(isinstance(node, ast.alias) for node in names)

        return list(filter(defines, self.body(symbol.module)))

    def submodule_imports(self, module: str, package: str) -> list[str]:
        """The names in this module's statements of the form `import package.a.b`."""
        plain = (node for node in self._imports(module) if isinstance(node, ast.Import))
        names = (alias.name for node in plain for alias in node.names if not alias.asname)
        return [name for name in names if name.partition(".")[0] == package]

    def _imports(self, module: str) -> Iterator[Node]:
        return (n for n in scope_nodes(self.body(module)) if isinstance(n, Import))

    def load(self, module: str) -> None:
        """Number the statements in the order in which importing this module would run them."""
        if parent := module.rpartition(".")[0]:
            self.load(parent)
        if module in self._imported or not self.path(module):
            return
        self._imported.add(module)
        for statement in self.body(module):
            for node in scope_nodes([statement]):
                for alias in node.names if isinstance(node, Import) else ():
                    origin = self.imported_by(node, alias, module)
                    self.load(f"{origin.module}.{origin.name}" if origin.name else alias.name)
            self.order[id(statement)] = len(self.order)

    def ran(self, module: str, node: Node) -> bool:
        """Whether a run executed one of its lines after the imports. In doubt, it did."""
        path = self.path(module) or ""
        first = node.body[0] if isinstance(node, Function) else node
        span = range(first.lineno, node.end_lineno + 1)
        is_unknown = path.partition("/")[0] not in self._traced
        return is_unknown or any(trace.executed(path, span) for trace in self._traces)


def _is_only_for_types(node: Node) -> bool:
    is_guarded = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    decorators = getattr(node, "decorator_list", ())
    return is_guarded or any(ast.unparse(each).endswith("overload") for each in decorators)
