"""Python source as statements that compare by what they do, and not by how they are written."""

import ast
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from torchbisect.engine.syntax.names import Definition, Function, Node, bound_by
from torchbisect.engine.syntax.source import first_line
from torchbisect.runners.common.text import syntax_tree

BODIES = ("body", "handlers", "orelse", "finalbody")
_IDLE_FIELDS = {"annotation", "returns", "type_comment", "type_params", "ctx", "kind"}
# These never read the annotations of the function that they decorate.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "abstractmethod", "override"}
_LEAVING = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Clause(ast.If):
    """One branch of an `if` chain, so that branches can come and go one by one."""

    _fields = ("test", "joined", "body")
    link: Literal["if", "elif", "else"]
    joined: bool  # whether the branch before it can run on past its end


def parse(text: str) -> ast.Module | None:
    try:
        return syntax_tree(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def bodies(node: Node) -> dict[str, list[Node]]:
    if not isinstance(node, ast.stmt | ast.ExceptHandler):
        return {}
    return {name: getattr(node, name) for name in BODIES if name in node._fields}


def header_fields(node: Node) -> list[str]:
    return [name for name in node._fields if name not in BODIES and name not in _IDLE_FIELDS]


def is_idle(node: Node) -> bool:
    """Whether it does nothing at run time."""
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
            return True
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), _, []):
            return True
        case ast.FunctionDef(decorator_list=[ast.Name("overload") | ast.Attribute(_, "overload")]):
            return True
    return False


def shape(value: Any) -> int:
    """Equal for code that differs only in layout, comments, docstrings and annotations."""
    if type(value) is list:
        return hash(tuple(shape(each) for each in value if not is_idle(each)))
    if not isinstance(value, ast.AST):
        return hash(repr(value))
    known: int | None = vars(value).get("shape")
    if known is None:
        if isinstance(value, ast.AnnAssign) and value.value:
            return shape(ast.Assign([value.target], value.value))
        parts = (shape(getattr(value, name)) for name in value._fields if name not in _IDLE_FIELDS)
        known = vars(value)["shape"] = hash((type(value), *parts))
    return known


def own_annotations(node: Node, *, in_class: bool) -> list[ast.expr | None]:
    """The annotations of a statement that code may act on, as dataclasses and `custom_op` do."""
    if isinstance(node, ast.AnnAssign):
        return [node.annotation] if in_class else []
    if not isinstance(node, Function):
        return []
    if {getattr(each, "id", None) for each in node.decorator_list} <= _PLAIN_DECORATORS:
        return []
    arguments = (each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg))
    return [*(argument.annotation for argument in arguments), node.returns]


def annotations_shape(node: Node, *, in_class: bool) -> list[int]:
    """The shapes of `own_annotations`, of a statement and of all statements inside it."""
    inner = (each for body in bodies(node).values() for each in body)
    is_class = isinstance(node, ast.ClassDef)
    nested = (each for child in inner for each in annotations_shape(child, in_class=is_class))
    return [*map(shape, own_annotations(node, in_class=in_class)), *nested]


def flatten(node: Node) -> None:
    """Turn the `if` chains inside a function into clauses. `rebuild` turns them back."""
    for body in bodies(node).values():
        body[:] = [each for statement in body for each in _clauses(statement)]
        for statement in body:
            flatten(statement)


def _clauses(node: Node) -> Iterator[Node]:
    if type(node) is not ast.If:
        yield node
        return
    link: Any = "if"
    joined, all_leave = False, True
    while True:
        yield _clause(link, node.test, node.body, node.lineno, joined=joined)
        link, joined = "elif", not isinstance(node.body[-1], _LEAVING)
        all_leave &= not joined
        if len(node.orelse) != 1 or type(node.orelse[0]) is not ast.If:
            break
        node = node.orelse[0]
    if all_leave:
        yield from (each for statement in node.orelse for each in _clauses(statement))
    elif node.orelse:
        line = max(first_line(node.orelse[0]) - 1, node.body[-1].end_lineno)
        yield _clause("else", ast.Constant(True), node.orelse, line, joined=True)


def _clause(link: Any, test: ast.expr, body: list[Node], line: int, *, joined: bool) -> Clause:
    clause = Clause(test, joined, body)  # type: ignore[arg-type]
    clause.link, clause.lineno, clause.end_lineno = link, line, body[-1].end_lineno
    return clause


Splice = tuple[int, int, Sequence[Node]]  # the statements from, to, and what replaces them


def rebuild(
    body: Sequence[Node],
    splices: Mapping[int, list[Splice]],
    headers: Mapping[int, dict[str, Any]],
) -> list[Node]:
    """Return an edited copy without clauses. Edits are keyed by the id of their list or node."""
    nodes = list(body)
    for start, stop, others in sorted(splices.get(id(body), ()), key=lambda s: s[:2])[::-1]:
        nodes[start:stop] = others
    built: list[Node] = []
    open_if: ast.If | None = None
    for original in nodes:
        node = copy.copy(original)
        vars(node).update(headers.get(id(original), {}))
        for name, inner in bodies(original).items():
            filler = [ast.Pass()] if inner and name != "handlers" else []
            setattr(node, name, rebuild(inner, splices, headers) or filler)
        if not isinstance(node, Clause):
            built.append(node)
            open_if = None
            continue
        plain = ast.If(node.test, node.body, [])
        if open_if and node.link != "if":
            open_if.orelse = node.body if node.link == "else" else [plain]
        else:
            built.append(plain)
        open_if = None if node.link == "else" else plain
    return built


def with_quoted_annotations(value: Any) -> Any:
    """A copy for another build, which may lack the names in its annotations."""
    if type(value) is list:
        return [with_quoted_annotations(each) for each in value]
    if not isinstance(value, ast.AST):
        return value
    node = copy.copy(value)
    for name in value._fields:
        inner = getattr(value, name)
        if name in ("annotation", "returns") and inner and not isinstance(inner, ast.Constant):
            setattr(node, name, ast.Constant(ast.unparse(inner)))
        else:
            setattr(node, name, with_quoted_annotations(inner))
    return node


def unparse(nodes: list[Node], depth: int = 0) -> str:
    """Return the source, indented by nesting it: indenting the text would change its strings."""
    for _ in range(depth):
        nodes = [ast.If(ast.Constant(True), nodes or [ast.Pass()], [])]
    return ast.unparse(ast.Module(nodes, [])).lstrip("\n").split("\n", depth)[-1] + "\n"


def walk(values: Iterable[Any]) -> Iterator[ast.AST]:
    """Yield these nodes and all nodes below them, except annotations."""
    pending = list(values)
    while pending:
        value = pending.pop()
        if type(value) is list:
            pending += value
        elif isinstance(value, ast.AST):
            yield value
            pending += [getattr(value, name) for name in value._fields if name not in _IDLE_FIELDS]


def names_defined(body: Iterable[Node]) -> set[str]:
    """What these statements bind in their own scope."""
    names: set[str | None] = set()
    for node in body:
        if isinstance(node, Definition):
            names.add(node.name)
        elif not is_idle(node):
            names.update(map(bound_by, walk(getattr(node, f) for f in header_fields(node))))
            names.update(*map(names_defined, bodies(node).values()))
    return {name for name in names if name}
