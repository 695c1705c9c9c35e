"""What pytest would do to call a test, read from the test's source and written as Python."""

import ast
import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from torchbisect.engine.syntax.arguments import required_names
from torchbisect.engine.syntax.names import loads, scope_names

Function = ast.FunctionDef | ast.AsyncFunctionDef
_MOST_LOOPS = 10  # Python refuses more than 20 nested blocks
_MOST_COMPUTED_CASES = 8
_LABELS = {"ids", "name_fn"}  # the options that only name the cases


@dataclass(frozen=True)
class Parameters:
    """One `parametrize` mark: the arguments that it gives, and the source of their values."""

    names: list[str]
    values: ast.expr
    unpacks: bool = False  # whether each case is a tuple, with a value for each name
    has_options: bool = False  # such as `indirect`, which only pytest can follow

    def target(self, variables: Mapping[str, str]) -> str:
        """Return the left side of an assignment of one case."""
        text = ", ".join(variables.get(name, name) for name in self.names)
        return f"{text}," if self.unpacks and len(self.names) == 1 else text

    def cases(self) -> list[str]:
        """Return the source of each case. Of a computed list, only the first few are tried."""
        if not isinstance(self.values, ast.List | ast.Tuple):
            source = ast.unparse(self.values)
            return [f"list({source})[{number}]" for number in range(_MOST_COMPUTED_CASES)]
        return [ast.unparse(self._without_marks(case)) for case in self.values.elts]

    def _without_marks(self, case: ast.expr) -> ast.expr:
        match case:
            case ast.Call(function, [first, *_]) if ast.unparse(function).endswith("param"):
                return ast.Tuple(case.args, ast.Load()) if self.unpacks else first
        return case


@dataclass(frozen=True)
class DefinedTest:
    function: Function
    owners: tuple[ast.ClassDef, ...] = ()  # the classes around it, from the outermost

    @cached_property
    def marks(self) -> list[ast.Call]:
        """Return the `parametrize` decorators of the test and of its classes."""
        decorators = (
            each for node in (*self.owners, self.function) for each in node.decorator_list
        )
        calls = (each for each in decorators if isinstance(each, ast.Call))
        return [call for call in calls if ast.unparse(call.func).endswith("parametrize")]

    @cached_property
    def parameters(self) -> list[Parameters]:
        """Return the marks that can be read without running the code."""
        return list(filter(None, map(_read_mark, self.marks)))

    @property
    def fixtures(self) -> list[str]:
        """Return the arguments that `parameters` does not give."""
        given = {name for each in self.parameters for name in each.names}
        return [name for name in arguments_of(self.function) if name not in given]

    @property
    def instance(self) -> str:
        """Return the expression that makes the object of a method."""
        path = ".".join(owner.name for owner in self.owners)
        return f"{path}({self.function.name!r})" if is_test_case(self.owners[-1]) else f"{path}()"

    def call(self, arguments: Mapping[str, str]) -> str:
        return call_of(self.function, arguments, self.instance if self.owners else None)

    def loops(self, taken: set[str]) -> list[str] | None:
        """Return lines that call every case, or None unless they would do what pytest does.

        The loops' variables avoid the names in `taken`.
        """
        if not self._can_loop():
            return None
        variables: dict[str, str] = {}
        for name in (name for each in self.parameters for name in each.names):
            variable = name
            while variable in {*taken, *variables.values()} or hasattr(builtins, variable):
                variable += "_"
            variables[name] = variable
        lines = [f"for {p.target(variables)} in {ast.unparse(p.values)}:" for p in self.parameters]
        lines.append(self.call(variables))
        return ["    " * depth + line for depth, line in enumerate(lines)]

    def _can_loop(self) -> bool:
        if len(self.parameters) < len(self.marks) or len(self.marks) > _MOST_LOOPS:
            return False
        of_classes = {name for owner in self.owners for name in scope_names(owner.body)}
        for each in self.parameters:
            has_marked_case = "param(" in ast.unparse(each.values)
            if each.has_options or has_marked_case or of_classes & loads(each.values).keys():
                return False
        given = [name for each in self.parameters for name in each.names]
        accepted = {each.arg for each in (*self.function.args.args, *self.function.args.kwonlyargs)}
        return len(accepted.intersection(given)) == len(given)


def _read_mark(mark: ast.Call) -> Parameters | None:
    match mark.args:
        case [_, ast.Starred(), *_]:
            return None
        case [ast.Constant(str(text)), values, *rest]:
            names = text.replace(",", " ").split()
            unpacks = len(names) > 1
            # Releases of pytest differ in what a comma after a single name means.
            is_unusual = bool(rest) or ("," in text and not unpacks)
        case [ast.List(items) | ast.Tuple(items), values, *rest]:
            names = [str(item.value) if isinstance(item, ast.Constant) else "" for item in items]
            unpacks, is_unusual = True, bool(rest)
        case _:
            return None
    if not names or not all(map(str.isidentifier, names)):
        return None
    has_options = is_unusual or not {each.arg for each in mark.keywords} <= _LABELS
    return Parameters(names, values, unpacks, has_options)


def arguments_of(function: Function) -> list[str]:
    """Return the arguments that a caller must give."""
    return [name for name in required_names(function.args) if name not in ("self", "cls")]


def call_of(function: Function, arguments: Mapping[str, str], instance: str | None = None) -> str:
    """Return the source of a call. A coroutine is run with `asyncio`."""
    callee = f"{instance}.{function.name}" if instance else function.name
    call = f"{callee}({', '.join(f'{name}={value}' for name, value in arguments.items())})"
    return f"asyncio.run({call})" if isinstance(function, ast.AsyncFunctionDef) else call


def functions_in(body: Sequence[ast.stmt]) -> list[Function]:
    return [node for node in body if isinstance(node, Function)]


def fixture_mark(function: Function) -> ast.expr | None:
    return next((each for each in function.decorator_list if "fixture" in ast.unparse(each)), None)


def is_test_case(owner: ast.ClassDef) -> bool:
    """Return whether the class is one of unittest."""
    return any("TestCase" in ast.unparse(base) for base in owner.bases)
