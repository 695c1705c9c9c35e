"""Rewrite a script that hard-codes CUDA to take its device from TORCHBISECT_DEVICE.

Only those places are edited, so comments and layout are preserved.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from runners.common.text import parse
from runners.intake.repair import with_lines_on_top
from runners.repro.gpu_detection import asks_for_gpu, insisting_guards

_CUDA = re.compile(r"cuda(:\d*)?")
_HOUSEKEEPING = re.compile(
    r"synchronize|empty_cache|init|set_device|manual_seed(_all)?|reset_\w+|ipc_collect"
)


class Edit(NamedTuple):
    start: tuple[int, int]  # the line, and the byte in it
    end: tuple[int, int]
    text: str


def hard_coded_lines(tree: ast.Module) -> list[int]:
    """Return the lines that hard-code CUDA, or none if the script already falls back to the CPU."""
    if any(map(asks_for_gpu, ast.walk(tree))) and not insisting_guards(tree):
        return []
    return sorted({edit.start[0] for edit in _Rewriter(tree, "DEVICE").edits(tree)})


def make_portable(code: str) -> tuple[str, list[int], list[int]]:
    """Return the new code, the old lines that changed, and the lines that still need CUDA."""
    tree = parse(code)
    if "TORCHBISECT_DEVICE" in code:
        return code, [], []
    name = "CHOSEN_DEVICE" if re.search(r"\bDEVICE\b", code) else "DEVICE"
    rewriter = _Rewriter(tree, name)
    edits = sorted(rewriter.edits(tree))
    lines = code.encode().split(b"\n")
    for (first, start), (last, end), text in reversed(edits):
        lines[first - 1 : last] = [lines[first - 1][:start] + text.encode() + lines[last - 1][end:]]
    if edits:
        code = b"\n".join(lines).decode()
        choice = f'{name} = os.environ.get("TORCHBISECT_DEVICE", "cpu")'
        needs_os = not re.match(r"(?s)((import|from|#)[^\n]*\n|\n)*import os\n", code)
        code = with_lines_on_top(code, ["import os"] * needs_os + ["", choice], below_imports=True)
    return code, sorted({edit.start[0] for edit in edits}), sorted(rewriter.left)


class _Rewriter:
    def __init__(self, tree: ast.Module, name: str) -> None:
        self._name = name
        self._guards = insisting_guards(tree)
        self._on_cuda = f'{name} == "cuda"'
        self._questions: set[ast.AST] = set()
        self.left: set[int] = set()

    def edits(self, node: ast.AST) -> Iterator[Edit]:
        if (own := self._own_edits(node)) is not None:
            yield from own
            return
        for child in ast.iter_child_nodes(node):
            # `if device == "cuda"` tests the device, so it must stay as it is.
            if child is getattr(node, "test", None) and not isinstance(node, ast.Assert):
                self._questions.update(
                    each for each in ast.walk(child) if isinstance(each, ast.Compare)
                )
            is_key = isinstance(node, ast.Dict) and child in node.keys
            yield from () if is_key or child in self._questions else self.edits(child)

    def _own_edits(self, node: ast.AST) -> list[Edit] | None:  # noqa: C901 - a case for each idiom
        match node:
            case ast.If(ast.UnaryOp(), orelse=[]) | ast.Assert() if node in self._guards:
                return [_instead(node, "pass  # it runs on any device")]
            case ast.If(test, body, rest) if node in self._guards:
                truth = _instead(test, str(asks_for_gpu(test)))
                return [truth, *(edit for each in body + rest for edit in self.edits(each))]
            case ast.IfExp(test, body) if asks_for_gpu(test) and _is_cuda(body):
                return [_instead(node, self._name)]
            case ast.Call() if asks_for_gpu(node):
                return [_instead(node, f"({self._on_cuda})")]
            case ast.Constant() | ast.JoinedStr() if _is_cuda(node):
                return [_instead(node, self._name)]
            case ast.JoinedStr():
                return []
            case ast.Call(ast.Attribute(owner, "cuda") as method):
                start = method.end_lineno or 0, (method.end_col_offset or 0) - len("cuda")
                return [*self.edits(owner), Edit(start, _end(node), f"to({self._name})")]
            case ast.Call(ast.Attribute(ast.Attribute(attr="cuda"), "current_device")):
                return [_instead(node, self._name)]
            case ast.Call(
                ast.Attribute(ast.Attribute(ast.Attribute(attr="cuda"), "amp"), "autocast")
            ):
                line, byte = _end(node.func)
                if node.args:  # the replacement takes positional arguments in another order
                    self.left.add(node.lineno)
                    return []
                more = ", " * bool(node.keywords)
                return [Edit(_start(node), (line, byte + 1), f"torch.autocast({self._name}{more}")]
            case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(attr="cuda"), call))) if (
                _HOUSEKEEPING.fullmatch(call)
            ):
                return [Edit(_start(node), _start(node), f"{self._on_cuda} and ")]
            case (
                ast.Attribute(ast.Name("torch"), "cuda")
                | ast.Attribute(attr="is_cuda")
                | ast.Call(ast.Attribute(attr="to"), [ast.Constant(int())])
            ):
                self.left.add(node.lineno)
        return None


def _is_cuda(node: ast.AST) -> bool:
    match node:
        case ast.Constant(str(text)) | ast.JoinedStr([ast.Constant(str(text)), _]):
            return bool(_CUDA.fullmatch(text))
    return False


def _start(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _instead(node: ast.expr | ast.stmt, text: str) -> Edit:
    return Edit(_start(node), _end(node), text)
