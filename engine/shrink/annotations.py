"""Remove type annotations, which seldom matter to a bug."""

import ast

from torchbisect.engine.shrink import trees
from torchbisect.engine.syntax.names import Function, Node, walk


def without_annotations(tree: Node) -> Node:
    """Those of a class's fields stay, since a dataclass needs them."""
    classes = (node for node in walk(tree) if isinstance(node, ast.ClassDef))
    fields = {
        (each.lineno, each.col_offset) for node in classes for each in node.body if _is_field(each)
    }

    def change(node: Node) -> Node:
        if isinstance(node, ast.arg):
            return trees.changed(node, annotation=None)
        if isinstance(node, Function):
            return trees.changed(node, returns=None)
        if _is_field(node) and (node.lineno, node.col_offset) not in fields:
            return trees.assignment(node.target, node.value) if node.value else ast.Pass()
        return node

    return trees.rewritten(tree, change)


def _is_field(node: Node) -> bool:
    return isinstance(node, ast.AnnAssign)
