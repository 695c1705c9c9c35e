"""Make a script print the values that a prompt or a notebook showed by itself."""

import ast
import re
from collections.abc import Iterator

from torchbisect.engine.inputs.reports.blocks import Block
from torchbisect.engine.syntax.source import TextEdit, edited, end_of, start_of
from torchbisect.runners.common.text import parse

# These calls return nothing, or an object that is printed with its address.
_SILENT = re.compile(
    r"print|pprint|exit|quit|help|backward|\w*seed\w*|set_\w+|register_\w+|synchronize"
)


def with_values_printed(code: str, block: Block) -> tuple[str, list[int]]:
    """Return the new code, which has the same line numbers, and the lines that now print.

    The prompt itself calls `sys.displayhook`, which prints the repr of anything but None.
    """
    echoing = {number for number, line in enumerate(block.lines, 1) if line.echoes}
    shown = [node for node in _expressions(parse(code)) if node.end_lineno in echoing]
    edits = []
    for node in shown:
        opening, closing = ("((", "))") if isinstance(node.value, ast.Tuple) else ("(", ")")
        edits.append(TextEdit(start_of(node), start_of(node), f"sys.displayhook{opening}"))
        edits.append(TextEdit(end_of(node), end_of(node), closing))
    return edited(code, edits), sorted({node.lineno for node in shown})


def _expressions(parent: ast.AST) -> Iterator[ast.Expr]:
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.Expr(ast.Constant() | ast.Attribute(attr="__version__")):
                pass
            case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))) if _SILENT.fullmatch(
                name
            ):
                pass
            case ast.Expr():
                yield node
            case _:
                yield from _expressions(node)
