"""Record the values of a program's expressions, and put literals in their places."""

import ast
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from pydantic import BaseModel, TypeAdapter, ValidationError

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.candidates import Candidates
from torchbisect.engine.shrink.program import Program, TreeEdit
from torchbisect.engine.shrink.statements import contains_any, deletion
from torchbisect.engine.shrink.trees import uid_of
from torchbisect.engine.syntax.names import Import, Node, dotted, imported, walk
from torchbisect.engine.trials.side import BAD, GOOD, Side
from torchbisect.runners.common.package_data import PROBE

_MODULE, _MARK = "torchbisect_values", "\ntorchbisect-values "
_RECORDED = ast.Call | ast.Name | ast.Attribute | ast.Subscript | ast.BinOp | ast.Compare
_RECORDED |= ast.IfExp | ast.ListComp | ast.BoolOp


class Value(BaseModel):
    """The fields after `kind` are Python source, and are None where there is no short one."""

    kind: str | None = None  # the name of its type
    exact: str | None = None
    similar: str | None = None  # with other numbers in its tensors
    shape: str | None = None


Values = dict[int, tuple[Value, Value]]  # the first and the last, by `uid`, in the order of running
_VALUES = TypeAdapter(Values)


def record(
    candidates: Candidates, side: Side, tree: Node, expressions: Iterable[Node], *, compiles: bool
) -> Values:
    def wrap(node: Node) -> Node:
        note = trees.expression(f"{_MODULE}.note")
        return ast.Call(note, [ast.Constant(uid_of(node)), node], [])

    tree = trees.edited(tree, {uid_of(node): wrap for node in expressions})
    start = trees.statements_in(f"import {_MODULE}")
    if not compiles:
        start += trees.statements_in(f"{_MODULE}.never_compile()")
    text = trees.text_of(with_start(tree, start))
    files = {f"{_MODULE}.py": (PROBE / "values.py").read_bytes()}
    result = candidates.run(side, text, files=files, hides_secrets=True)
    try:
        return _VALUES.validate_json(result.log.rpartition(_MARK)[2].partition("\n")[0])
    except ValidationError:  # it crashed or hung
        return {}


def with_start(tree: Node, start: list[Node]) -> Node:
    """Insert statements after the leading imports."""
    others = (n for n, node in enumerate(tree.body) if not isinstance(node, Import))
    place = next(others, len(tree.body))
    return trees.changed(tree, body=[*tree.body[:place], *start, *tree.body[place:]])


class KnownValues:
    """The values in one program. They serve its smaller forms too, as far as those share nodes."""

    def __init__(self, candidates: Candidates, program: Program) -> None:
        self._watched = {uid_of(node): node for node in _expressions(program)}
        run = partial(record, candidates, tree=program.tree, expressions=self._watched.values())
        self._values = run(side=BAD, compiles=False) or run(side=GOOD, compiles=False)

    def are_alike(self, whole: Node, part: Node) -> bool:
        """Whether the part can stand for the whole, as far as their types are known."""
        kinds = {self._values.get(uid_of(node), (Value(),))[0].kind for node in (whole, part)}
        return None in kinds or len(kinds) == 1 or kinds == {"int", "float"}

    def never_run(self, program: Program, kept: Collection[int]) -> Iterator[TreeEdit]:
        for block in trees.blocks(program.tree) if self._values else ():
            for node in block:
                inside = {uid_of(each) for each in walk(node)} & self._watched.keys()
                if inside and inside.isdisjoint(self._values) and not contains_any(node, kept):
                    yield deletion("never run", node)

    def literals(self, program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
        """Those that were computed last come first, since they make the most code unneeded."""
        whole = {uid_of(n.value) for n in program.statements.values() if isinstance(n, ast.Expr)}
        present = {uid_of(node) for node in walk(program.tree)} - whole
        for uid in (each for each in reversed(self._values) if each in present):
            first, last = self._values[uid]
            for source in dict.fromkeys(filter(None, [last.similar, last.exact, first.exact])):
                change = trees.put(trees.expression(source))
                yield TreeEdit(("literal", uid, source), {uid: change}, deletes_inputs=True)


def _expressions(program: Program) -> Iterator[Node]:
    """Those that give data, and not the names of functions, modules and types."""
    modules = imported(program.tree)

    def within(node: Node) -> Iterator[Node]:
        for field, value in ast.iter_fields(node):
            if field in ("annotation", "returns", "decorator_list", "bases", "pattern", "type"):
                continue
            for child in value if isinstance(value, list) else [value]:
                if not isinstance(child, ast.AST) or isinstance(child, ast.stmt):
                    continue
                if (dotted(child) or "").partition(".")[0] in modules:
                    continue
                is_read = isinstance(getattr(child, "ctx", ast.Load()), ast.Load)
                if isinstance(child, _RECORDED) and is_read and field != "func":
                    yield child
                yield from within(child)

    for statement in program.latest_first:
        yield from within(statement)
