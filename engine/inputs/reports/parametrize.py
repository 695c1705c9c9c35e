"""Write the loops that do what a test's `parametrize` decorators ask for."""

import ast
import builtins
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_MOST_LOOPS = 10  # Python refuses more than 20 nested blocks
_LABELS = {"ids", "name_fn"}  # the options that only name the cases


@dataclass(frozen=True)
class Grid:
    """One decorator: the arguments that it gives, and the source of their values."""

    names: list[str]
    values: str


def parametrize_calls(decorators: Sequence[ast.expr]) -> list[ast.Call]:
    calls = (node for node in decorators if isinstance(node, ast.Call))
    return [call for call in calls if ast.unparse(call.func).endswith("parametrize")]


def read_grids(
    calls: Sequence[ast.Call], arguments: ast.arguments, class_names: set[str]
) -> list[Grid] | None:
    """Return None unless loops at the top level would do the same as the decorators."""
    grids = [grid for call in calls if (grid := _read_grid(call, class_names))]
    given = [name for grid in grids for name in grid.names]
    accepted = {each.arg for each in (*arguments.args, *arguments.kwonlyargs)}
    is_each_given_once = len(accepted.intersection(given)) == len(given)
    return grids if len(grids) == len(calls) <= _MOST_LOOPS and is_each_given_once else None


def _read_grid(call: ast.Call, class_names: set[str]) -> Grid | None:
    match call.args:
        case [ast.Constant(str(text)), values]:
            names = [name.strip() for name in text.split(",")]
        case [ast.List([_, _, *_] as items) | ast.Tuple([_, _, *_] as items), values]:
            names = [str(item.value) if isinstance(item, ast.Constant) else "" for item in items]
        case _:
            return None
    used = {node.id for node in ast.walk(values) if isinstance(node, ast.Name)}
    source = ast.unparse(values)
    if isinstance(values, ast.Starred) or "param(" in source or used & class_names:
        return None
    return Grid(names, source) if {each.arg for each in call.keywords} <= _LABELS else None


def write_loops(grids: Sequence[Grid], taken: set[str]) -> tuple[list[str], list[str]]:
    """Return one `for` line for each grid, and the arguments of the call inside them."""
    variables: dict[str, str] = {}
    for name in (name for grid in grids for name in grid.names):
        variable = name
        while variable in taken or variable in variables.values() or hasattr(builtins, variable):
            variable += "_"
        variables[name] = variable
    loops = [
        f"{'    ' * depth}for {', '.join(map(variables.__getitem__, grid.names))} in {grid.values}:"
        for depth, grid in enumerate(grids)
    ]
    return loops, [f"{name}={variable}" for name, variable in variables.items()]


def names_bound_in(scope: ast.AST) -> Iterator[str]:
    """Yield the names that a module or a class binds, without those inside its definitions."""
    waiting = list(ast.iter_child_nodes(scope))
    while waiting:
        match node := waiting.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
            case ast.Name(name, ast.Store()):
                yield name
            case _:
                waiting += ast.iter_child_nodes(node)
