"""An edit that turns a class with one instance into plain variables and functions."""

import ast
import builtins
import keyword
from collections.abc import Collection, Iterator
from functools import partial

from torchbisect.engine.shrink import trees
from torchbisect.engine.shrink.inlining import called, preceded_by
from torchbisect.engine.shrink.program import Program, TreeEdit
from torchbisect.engine.shrink.trees import uid_of
from torchbisect.engine.syntax.names import (
    Node,
    dotted,
    free_name,
    imported,
    loads,
    scope_names,
    stores,
    walk,
)

_CALLED = ("forward", "__call__")


def dissolved_classes(program: Program, _kept: Collection[int]) -> Iterator[TreeEdit]:
    tree, uses = program.tree, loads(program.tree)
    for owner in (node for node in walk(tree) if isinstance(node, ast.ClassDef)):
        program.stop_if_cancelled()
        inside = loads(owner)[owner.name]
        made = [
            (statement, node)
            for block in trees.blocks(tree)
            for statement in block
            for node in trees.own_nodes(statement)
            if isinstance(node, ast.Call) and dotted(node.func) == owner.name
        ]
        if len(made) == 1 == uses[owner.name] - inside:
            change = partial(_dissolved, owner, *made[0])
            yield TreeEdit(("class", uid_of(owner), len(list(walk(owner)))), {uid_of(tree): change})


def _dissolved(owner: Node, statement: Node, call: ast.Call, tree: Node) -> Node:
    methods = {node.name: node for node in owner.body if isinstance(node, ast.FunctionDef)}
    outside = trees.edited(tree, {uid_of(owner): trees.delete})
    taken = {*scope_names(outside.body), *dir(builtins), *keyword.kwlist}
    plain = trees.rewritten(owner, _with_plain_buffers)
    members = {*scope_names(plain.body), *_assigned_attributes(plain)} - {"__init__"}
    local = {*stores(*methods.values())} - methods.keys()
    names = {each: free_name(each.strip("_"), taken | local) for each in sorted(members)}
    modules = imported(tree)

    def unbind(node: Node) -> Node:
        if not (isinstance(node, ast.Attribute) and node.attr in names):
            return node
        receiver = dotted(node.value)
        is_ours = receiver and receiver.partition(".")[0] not in modules
        return ast.Name(names[node.attr], node.ctx) if is_ours else node

    body: list[Node] = []
    start: list[Node] = []
    given = _fields(owner, call) if "__init__" not in methods else {}
    for node in trees.rewritten(plain, unbind).body:
        match node:
            case ast.FunctionDef("__init__"):
                function = _without_self(node, ())
                function.body = [n for n in function.body if "super" not in loads(n)]
                start = _initialised(function, call, taken, names.values())
            case ast.FunctionDef(name):
                body.append(trees.changed(_without_self(node, names.values()), name=names[name]))
            case ast.AnnAssign(ast.Name(name), _, value) | ast.Assign([ast.Name(name)], value):
                value = given.get(name, value)
                body += [trees.assignment(names[name], value)] if value else []
    instance = next((trees.name(names[each]) for each in _CALLED if each in names), None)
    changes = {
        uid_of(call): trees.put(instance or ast.Constant(None)),
        uid_of(statement): preceded_by([*body, *start]),
    }
    return trees.edited(trees.rewritten(outside, unbind), changes)


def _with_plain_buffers(node: Node) -> Node:
    match node:
        case ast.Expr(
            ast.Call(ast.Attribute(owner, "register_buffer"), [ast.Constant(str(name)), value, *_])
        ):
            return ast.Assign([ast.Attribute(owner, name, ast.Store())], value)
    return node


def _assigned_attributes(owner: Node) -> set[str]:
    attributes = (node for node in walk(owner) if isinstance(node, ast.Attribute))
    return {
        node.attr
        for node in attributes
        if isinstance(node.ctx, ast.Store) and dotted(node.value) == "self"
    }


def _fields(owner: Node, call: ast.Call) -> dict[str, Node]:
    """The arguments of a dataclass."""
    declared = [trees.text_of(n.target) for n in owner.body if isinstance(n, ast.AnnAssign)]
    named = {each.arg: each.value for each in call.keywords if each.arg}
    return dict(zip(declared, call.args, strict=False)) | named


def _without_self(method: Node, members: Collection[str]) -> Node:
    is_static = "staticmethod" in loads(*method.decorator_list)
    arguments = method.args if is_static else trees.changed(method.args, args=method.args.args[1:])
    decorators = [d for d in method.decorator_list if dotted(d) != "staticmethod"]
    shared = sorted(scope_names(method.body) & set(members))
    body = [ast.Global(shared), *method.body] if shared else method.body
    return trees.changed(method, args=arguments, decorator_list=decorators, body=body)


def _initialised(
    function: Node, call: ast.Call, taken: Collection[str], members: Collection[str]
) -> list[Node]:
    declared = trees.changed(function, body=[ast.Global(list(members)), *function.body])
    return called(declared, call, taken)[0]
