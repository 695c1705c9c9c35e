"""Edits that make expressions, signatures and numbers simpler. None changes part of a string."""

import ast
from collections.abc import Callable, Collection, Iterator

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.program import Program, TreeEdit
from torchbisect.engine.shrink.statements import is_print
from torchbisect.engine.shrink.trees import Change, uid_of
from torchbisect.engine.syntax.arguments import defaults_of
from torchbisect.engine.syntax.names import Function, Node, dotted, imported, loads, stores, walk

# Without these, the script would compile with Inductor, or find a difference in the last digit.
_KEPT_KEYWORDS = ("backend", "rtol", "atol", "rel_tol", "abs_tol")
_KEPT_DECORATORS = ("staticmethod", "classmethod")  # a reader would miss them
_SIMPLER_BACKENDS = ("eager", "aot_eager")


def simplifications(
    program: Program,
    kept: Collection[int],
    are_alike: Callable[[Node, Node], bool] = lambda *_: True,
) -> Iterator[TreeEdit]:
    """A part takes the place of an expression if `are_alike` says so, or if nothing reads it."""
    modules, used = imported(program.tree), loads(program.tree)
    yield from _unused_parameters(program)
    for node in program.latest_first:
        fixed = _fixed_parts(node, is_kept=uid_of(node) in kept)
        for each in (node, *trees.own_nodes(node)):
            if uid_of(each) in fixed:
                continue
            is_free = isinstance(node, ast.Expr) and (each is node.value or is_print(node))
            is_free = is_free and not isinstance(each, ast.Subscript)  # the whole would show more
            parts = [part for part in _parts(each, modules) if is_free or are_alike(each, part)]
            for key, part in _simpler_forms(each, parts):
                yield TreeEdit(("part", uid_of(each), key), {uid_of(each): part})
            for child in _optional_children(each):
                yield TreeEdit(("drop", uid_of(child)), {uid_of(child): trees.delete})
        if isinstance(node, ast.Assign) and _is_unused(node, used):
            yield TreeEdit(("unnamed", uid_of(node)), {uid_of(node): _only_its_value})


def _is_unused(assignment: ast.Assign, used: Collection[str]) -> bool:
    names = [dotted(each) for each in assignment.targets]
    return trees.has_call(assignment) and all(
        n and n.isidentifier() and n not in used for n in names
    )


def _only_its_value(node: Node) -> Node:
    statement: Node = ast.Expr(node.value)
    statement.uid = uid_of(node)
    return statement


def _fixed_parts(statement: Node, *, is_kept: bool) -> set[int]:
    """The expressions that build a string, unless it is only shown. And the test that fails."""
    fixed = set()
    is_shown = is_print(statement) or isinstance(statement, ast.Assert | ast.Raise)
    for node in trees.own_nodes(statement):
        joins = isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("join", "format")
        if not is_shown and (joins or isinstance(node, ast.BinOp | ast.JoinedStr)):
            operands = (getattr(each, "value", None) for each in _operands(node))
            if any(isinstance(value, str) for value in operands):
                fixed |= {uid_of(each) for each in walk(node)}
    if is_kept and isinstance(statement, ast.Assert):
        fixed.add(uid_of(statement.test))
    if is_kept and is_print(statement) and len(statement.value.args) <= 1:
        fixed.add(uid_of(statement.value))
    return fixed


def _operands(node: Node) -> Iterator[Node]:
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.BinOp | ast.Attribute | ast.List | ast.Tuple):
            yield from _operands(child)


def _parts(node: Node, modules: Collection[str]) -> list[Node]:
    """The parts of an expression that may take its place."""
    match node:
        case ast.Call(function, arguments) if dotted(function) not in ("print", "super"):
            data = list(filter(_is_data, arguments[:2]))
            if isinstance(function, ast.Attribute) and not _is_in(function, modules):
                return [function.value, *data]
            return data
        case ast.BinOp() | ast.UnaryOp() | ast.BoolOp() | ast.Tuple(_, ast.Load()):
            operands = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
            return list(filter(_is_data, operands))[:3]
        case ast.Dict(_, [value]):
            return [value]
        case ast.IfExp(_, first, second):
            return [first, second]
        case ast.Subscript(ctx=ast.Load()) | ast.Attribute(attr="T" | "data", ctx=ast.Load()):
            return [node.value]
        case ast.JoinedStr(values):
            return [each.value for each in values if isinstance(each, ast.FormattedValue)]
    return []


def _simpler_forms(node: Node, parts: list[Node]) -> Iterator[tuple[object, Change]]:
    def take(part: Node) -> Change:
        """Other edits of the group may have changed the part."""
        return lambda each: next((n for n in walk(each) if uid_of(n) == uid_of(part)), part)

    yield from ((uid_of(part), take(part)) for part in parts)
    match node:
        case ast.Dict():
            yield from ((uid_of(value), _without_entry(n)) for n, value in enumerate(node.values))
        case ast.Assert(_, ast.expr()):
            yield "message", lambda each: trees.changed(each, msg=None)
        case ast.AugAssign():
            yield "plain", lambda each: trees.assignment(each.target, each.value)


def _without_entry(number: int) -> Change:
    def change(node: Node) -> Node:
        keys, values = (old[:number] + old[number + 1 :] for old in (node.keys, node.values))
        return ast.Dict(keys, values)

    return change


def _is_in(node: Node, modules: Collection[str]) -> bool:
    return (dotted(node) or "").partition(".")[0] in modules


def _is_data(node: Node) -> bool:
    literal = node.operand if isinstance(node, ast.UnaryOp) else node
    return not isinstance(literal, ast.Constant | ast.Starred)


def _optional_children(node: Node) -> list[Node]:
    match node:
        case ast.Call(_, arguments, keywords):
            named = [each for each in keywords if each.arg not in _KEPT_KEYWORDS]
            return [*named, *reversed(arguments if len(arguments) > 1 else [])]
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.With(items) if (
            len(items) > 1
        ):
            return list(reversed(items))
        case ast.comprehension(ifs=conditions):
            return list(conditions)
        case ast.ClassDef(_, bases, keywords, _, decorators):
            return [*decorators, *keywords, *bases]
    decorators = getattr(node, "decorator_list", [])
    return [each for each in decorators if dotted(each) not in _KEPT_DECORATORS]


def _unused_parameters(program: Program) -> Iterator[TreeEdit]:
    """Remove a parameter together with its argument in each call."""
    tree = program.tree
    owners = {id(each): n for n in walk(tree) if isinstance(n, ast.ClassDef) for each in n.body}
    calls = [node for node in walk(tree) if isinstance(node, ast.Call)]
    for function in (node for node in walk(tree) if isinstance(node, Function)):
        program.stop_if_cancelled()
        owner, used = owners.get(id(function)), loads(*function.body)
        is_constructor = owner and function.name in ("__init__", "__new__")
        names = {owner.name if owner and is_constructor else function.name}
        for node in walk(tree):  # such as `fast = torch.compile(slow)`
            if isinstance(node, ast.Assign) and _is_wrapped(node.value, names):
                names |= stores(node).keys()
        callers = [call for call in calls if _is_wrapped(call.func, names)]
        arguments = function.args
        for place, each in enumerate(arguments.args[1:] if owner else arguments.args):
            if each.arg not in used:
                given: list[Node] = [a for call in callers for a in call.args[place : place + 1]]
                given += [k for call in callers for k in call.keywords if k.arg == each.arg]
                changes: dict[int, Change] = dict.fromkeys((uid_of(a) for a in given), trees.delete)
                changes[uid_of(arguments)] = _without_parameter(each.arg)
                yield TreeEdit(("parameter", uid_of(each)), changes)
        for each in filter(None, [arguments.vararg, arguments.kwarg]):
            if each.arg not in used:
                yield TreeEdit(("parameter", uid_of(each)), {uid_of(each): trees.delete})


def _is_wrapped(node: Node, names: Collection[str]) -> bool:
    if isinstance(node, ast.Call):
        return bool(node.args) and _is_wrapped(node.args[0], names)
    return getattr(node, "id", getattr(node, "attr", None)) in names


def _without_parameter(name: str) -> Change:
    def change(node: Node) -> Node:
        left = [each for each in node.args if each.arg != name]
        values = defaults_of(node)
        defaults = [value for each in (*node.posonlyargs, *left) if (value := values[each.arg])]
        return trees.changed(node, args=left, defaults=defaults)

    return change


def smaller_numbers(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    """Equal numbers shrink together first, since they are often sizes that must agree."""
    places: dict[int, list[Node]] = {}
    tests = [node.test for node in walk(program.tree) if isinstance(node, ast.Assert)]
    compared = {uid_of(n) for test in tests for n in walk(*getattr(test, "comparators", ()))}
    for node in walk(program.tree):
        match node:
            case ast.Constant(value) if type(value) is int and value > 2:
                places.setdefault(value, []).append(node)
            case ast.Attribute(ast.Name("torch"), "rand" | "randn"):
                yield TreeEdit(
                    ("ones", uid_of(node)),
                    {uid_of(node): trees.put(trees.expression("torch.ones"))},
                )
    for value, nodes in sorted(places.items(), reverse=True):
        alone = [[node] for node in nodes if len(nodes) > 1 and uid_of(node) not in compared]
        for group in [nodes, *alone[:6]]:
            for smaller in dict.fromkeys([2, max(value // 8, 2), max(value // 2, 2)]):
                change = trees.put(ast.Constant(smaller))
                key = "number", value, smaller, uid_of(group[0]), group is nodes
                yield TreeEdit(key, {uid_of(node): change for node in group})


def simpler_backends(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    """A bug that shows without Inductor is quicker to run, and says more."""
    for node in walk(program.tree):
        is_call = isinstance(node, ast.Call) and dotted(node.func) == "torch.compile"
        bare = [d for d in getattr(node, "decorator_list", ()) if dotted(d) == "torch.compile"]
        for each in [node] if is_call else bare:
            keywords = getattr(each, "keywords", [])
            named = next((trees.text_of(k.value) for k in keywords if k.arg == "backend"), "")
            others = [k for k in keywords if k.arg not in ("backend", "mode", "options")]
            for backend in _SIMPLER_BACKENDS:
                if named == repr(backend):
                    break
                option = ast.keyword("backend", ast.Constant(backend))
                call = ast.Call(
                    trees.expression("torch.compile"), getattr(each, "args", []), [option, *others]
                )
                yield TreeEdit(("backend", uid_of(each), backend), {uid_of(each): trees.put(call)})
