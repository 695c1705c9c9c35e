"""Edits that put a function's body or a variable's value where it is used."""

import ast
import re
from collections.abc import Collection, Iterator

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.program import Program, TreeEdit
from torchbisect.engine.shrink.trees import Change, uid_of
from torchbisect.engine.syntax.arguments import bound_arguments
from torchbisect.engine.syntax.names import (
    Definition,
    Function,
    Node,
    dotted,
    free_name,
    loads,
    scope_names,
    scope_nodes,
    stores,
    walk,
)

_LONGEST_STATEMENT = 88  # a longer one would be hard to read


def inlined_functions(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    tree = program.tree
    calls = [
        (statement, node)
        for block in trees.blocks(tree)
        for statement in block
        for node in trees.own_nodes(statement)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    ]
    uses, defined = loads(tree), stores(tree)
    for function in walk(tree):
        if not _can_inline(function) or defined[function.name] > 1:
            continue
        program.stop_if_cancelled()
        own = [(statement, call) for statement, call in calls if dotted(call.func) == function.name]
        if not own or len(own) < uses[function.name] or (len(own) > 1 and len(function.body) > 1):
            continue
        outside = trees.edited(tree, {uid_of(function): trees.delete})
        changes: dict[int, Change] = {uid_of(function): trees.delete}
        for statement, call in own:
            program.stop_if_cancelled()
            scope = _scope_of(statement, outside)
            taken = {*scope_names(scope.body), *loads(scope)}
            body, value = called(function, call, taken)
            changes[uid_of(call)] = trees.put(value)
            changes[uid_of(statement)] = preceded_by(body)
        yield TreeEdit(("function", uid_of(function), len(list(walk(function)))), changes)


def _can_inline(node: Node) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.decorator_list:
        return False
    inner = list(scope_nodes(node.body))
    leaves = [each for each in inner if isinstance(each, ast.Return | ast.Yield | ast.YieldFrom)]
    return leaves in ([], node.body[-1:]) and node.name not in loads(*node.body)


def _scope_of(statement: Node, tree: Node) -> Node:
    functions = (node for node in walk(tree) if isinstance(node, Function))
    around = [f for f in functions if any(uid_of(each) == uid_of(statement) for each in walk(f))]
    return around[-1] if around else tree


def preceded_by(body: list[Node]) -> Change:
    def change(statement: Node) -> list[Node]:
        match statement:
            case ast.Expr(ast.Name()):
                return body
            case ast.Assign([ast.Name(target)], ast.Name(value)) if target == value:
                return body
        return [*body, statement]

    return change


def called(function: Node, call: ast.Call, taken: Collection[str]) -> tuple[list[Node], Node]:
    """The statements that do what the call does, and then its value."""
    declared = [n for n in walk(function) if isinstance(n, ast.Global | ast.Nonlocal)]
    body = [node for node in function.body if node not in declared]
    assigned = scope_names(body) - {name for node in declared for name in node.names}
    variables = {node.id for node in walk(*body) if isinstance(node, ast.Name)}
    definitions = {n.name for n in scope_nodes(body) if isinstance(n, Definition)}
    used, arguments = loads(*body), bound_arguments(function.args, call)
    values: dict[str, Node] = {}
    start = []
    for name in dict.fromkeys([*arguments, *sorted((assigned & variables) - definitions)]):
        value = arguments.get(name)
        is_only_use = len(body) <= 1 and used[name] <= 1
        if value and name not in assigned and (_is_trivial(value) or is_only_use):
            values[name] = value
        elif not (isinstance(value, ast.Name) and value.id == name):
            local = free_name(name, {*taken, *(variables - {name})})
            values[name] = trees.name(local)
            start += [trees.assignment(local, value)] if value else []
    body = [trees.renamed(node, values) for node in body]
    if body and isinstance(body[-1], ast.Return):
        return [*start, *body[:-1]], body[-1].value or ast.Constant(None)
    return [*start, *body], ast.Constant(None)


def _is_trivial(value: Node) -> bool:
    is_short = len(trees.text_of(value)) <= 24
    is_literal = all(
        isinstance(each, ast.Constant | ast.Tuple | ast.UnaryOp | ast.unaryop | ast.Load)
        for each in walk(value)
    )
    return isinstance(value, ast.Name) or (is_short and (is_literal or bool(dotted(value))))


def lambdas(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    """A short function that is only passed on becomes a lambda, unless it is what is compiled."""
    for block in trees.blocks(program.tree):
        for node in block:
            program.stop_if_cancelled()
            match node:
                case ast.FunctionDef(name, arguments, [ast.Return(ast.expr() as value)], []):
                    uses = list(_uses(name, [program.tree]))
                    short = ast.Lambda(arguments, value)
                    if uses and f"compile({name}" not in program.text and _fits(short, uses, block):
                        changes = {uid_of(uses[0]): trees.put(short), uid_of(node): trees.delete}
                        yield TreeEdit(("lambda", uid_of(node), len(program.text)), changes)


def inlined_variables(program: Program, kept: Collection[int]) -> Iterator[TreeEdit]:
    defined = stores(program.tree)
    for block in trees.blocks(program.tree):
        for number, node in enumerate(block):
            program.stop_if_cancelled()
            match node:
                case ast.Assign([ast.Name(name)], value) if uid_of(node) not in kept:
                    users = [program.tree] if defined[name] == 1 else block[number + 1 :]
                    uses = list(_uses(name, users))
                    if uses and (_is_trivial(value) or _fits(value, uses, block)):
                        changes = {uid_of(use): trees.put(value) for use in uses}
                        key = "variable", uid_of(node), len(uses)
                        yield TreeEdit(key, changes | {uid_of(node): trees.delete})


def _uses(name: str, statements: list[Node]) -> Iterator[Node]:
    """Up to the statement that assigns it again."""
    for statement in statements:
        if not (isinstance(statement, Function) and name in stores(statement)):
            names = (n for n in walk(statement) if isinstance(n, ast.Name) and n.id == name)
            yield from (node for node in names if isinstance(node.ctx, ast.Load))
        if name in scope_names([statement]):
            return


def _fits(value: Node, uses: list[Node], block: list[Node]) -> bool:
    """Whether its one use is in the same block, and stays easy to read."""
    users = [node for node in block if uses[0] in trees.own_nodes(node)]
    if len(uses) > 1 or not users:
        return False
    line = trees.text_of(trees.edited(users[0], {uid_of(uses[0]): trees.put(value)}))
    return max(map(len, line.split("\n"))) <= _LONGEST_STATEMENT


def plainer_names(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    """Drop the number that inlining has added to a name, once the name is free again."""
    taken = {*loads(program.tree), *stores(program.tree)}
    for name in sorted(taken):
        plain = re.sub(r"(_\d)+$", "", name)
        if plain != name and plain not in taken:
            change = _renaming(name, plain)
            yield TreeEdit(("name", name), {uid_of(program.tree): change})


def _renaming(old: str, new: str) -> Change:
    def rename(node: Node) -> Node:
        fields = (field for field in ("id", "name") if getattr(node, field, None) == old)
        return trees.changed(node, **dict.fromkeys(fields, new))

    return lambda tree: trees.rewritten(tree, rename)
