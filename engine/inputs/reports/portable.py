"""Rewrite a script that hard-codes CUDA to take its device from TORCHBISECT_DEVICE.

Only those places are edited, so comments and layout are preserved.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from torchbisect.engine.inputs.reports.cpu_counters import (
    EVENTS,
    MEMORY,
    MEMORY_COUNTER,
    PEAK_RESET,
)
from torchbisect.engine.syntax.source import (
    TextEdit,
    edited,
    end_of,
    instead_of,
    start_of,
    text_of,
    with_lines_on_top,
)
from torchbisect.runners.common.text import parse
from torchbisect.runners.repro.gpu_detection import asks_for_gpu, insisting_guards

_CUDA = re.compile(r"cuda(:\d*)?")
_HOUSEKEEPING = re.compile(
    r"synchronize|empty_cache|init|set_device|manual_seed(_all)?|reset_\w+|ipc_collect"
)
_FIELD = re.compile(r"(?<!{){[^{}]+")  # an expression in an f-string
_COUNTER_IN_TEXT = re.compile(rf"torch\.cuda(\.memory)?(?=\.{MEMORY_COUNTER.pattern}\b)")


@dataclass(frozen=True)
class Portable:
    code: str
    changed: list[int]  # lines of the old code
    left: list[int]  # the lines that may still need CUDA
    reads_memory: bool = False
    has_events: bool = False


def hard_coded_lines(code: str) -> list[int]:
    """Return the lines that hard-code CUDA, or none if the script already falls back to the CPU."""
    tree = parse(code)
    falls_back = any(map(asks_for_gpu, ast.walk(tree))) and not insisting_guards(tree)
    if falls_back or "def device_memory(" in code or "def device_event(" in code:
        return []
    return sorted({edit.start[0] for edit in _Rewriter(code, tree, "DEVICE").edits(tree)})


def make_portable(code: str) -> Portable:
    tree = parse(code)
    if "TORCHBISECT_DEVICE" in code:
        return Portable(code, [], [])
    name = "CHOSEN_DEVICE" if re.search(r"\bDEVICE\b", code) else "DEVICE"
    rewriter = _Rewriter(code, tree, name)
    edits = list(rewriter.edits(tree))
    reads_memory, has_events = (
        any(helper in edit.text for edit in edits) for helper in ("device_memory", "device_event")
    )
    if edits:
        code = edited(code, edits)
        needs_os = not re.match(r"(?s)((import|from|#)[^\n]*\n|\n)*import os\n", code)
        top = ["import os"] if needs_os else []
        top += ["", f'{name} = os.environ.get("TORCHBISECT_DEVICE", "cpu")']
        if reads_memory:
            top.append("\n" + MEMORY.format(device=name).rstrip())
        if has_events:
            top.append("\n" + EVENTS.format(device=name).rstrip())
        if reads_memory or has_events:
            top.append("")
        code = with_lines_on_top(code, top, below_imports=True)
    changed = sorted({edit.start[0] for edit in edits})
    return Portable(code, changed, sorted(rewriter.left), reads_memory, has_events)


class _Rewriter:
    def __init__(self, code: str, tree: ast.Module, name: str) -> None:
        self._lines = code.encode().split(b"\n")
        self._name = name
        self._guards = set(insisting_guards(tree))
        self._on_cuda = f'{name} == "cuda"'
        self._reads_memory = bool(_COUNTER_IN_TEXT.search(code))
        self._comparisons: set[ast.AST] = set()
        self.left: set[int] = set()

    def edits(self, node: ast.AST) -> Iterator[TextEdit]:
        if (own := self._own_edits(node)) is not None:
            yield from own
            return
        keys = set(node.keys) if isinstance(node, ast.Dict) else set()
        for child in ast.iter_child_nodes(node):
            # `if device == "cuda"` tests the device, so it must stay as it is.
            if child is getattr(node, "test", None) and not isinstance(node, ast.Assert):
                self._comparisons.update(
                    each for each in ast.walk(child) if isinstance(each, ast.Compare)
                )
            if child not in keys and child not in self._comparisons:
                yield from self.edits(child)

    def _own_edits(self, node: ast.AST) -> list[TextEdit] | None:  # noqa: C901 - a case for each idiom
        match node:
            case ast.If(ast.UnaryOp(), orelse=[]) | ast.Assert() if node in self._guards:
                return [instead_of(node, "pass  # it runs on any device")]
            case ast.If(test, body, rest) if node in self._guards:
                truth = instead_of(test, str(asks_for_gpu(test)))
                return [truth, *(edit for each in body + rest for edit in self.edits(each))]
            case ast.IfExp(test, body) if asks_for_gpu(test) and _is_cuda(body):
                return [instead_of(node, self._name)]
            case ast.Call() if asks_for_gpu(node):
                return [instead_of(node, f"({self._on_cuda})")]
            case ast.Constant() | ast.JoinedStr() if _is_cuda(node):
                return [instead_of(node, self._name)]
            case ast.JoinedStr():
                return self._in_f_string(node)
            case ast.Attribute(owner, call) if _is_torch_cuda(owner) and self._is_counter(call):
                return [instead_of(owner, "device_memory()")]
            case ast.Call(ast.Attribute(owner, "Event") as event) if _is_torch_cuda(owner):
                return [instead_of(event, "device_event")]
            case ast.Call(ast.Attribute(owner, "cuda") as method):
                start = method.end_lineno or 0, (method.end_col_offset or 0) - len("cuda")
                return [*self.edits(owner), TextEdit(start, end_of(node), f"to({self._name})")]
            case ast.Call(ast.Attribute(ast.Attribute(attr="cuda"), "current_device")):
                return [instead_of(node, self._name)]
            case ast.Call(
                ast.Attribute(ast.Attribute(ast.Attribute(attr="cuda"), "amp"), "autocast")
            ):
                line, byte = end_of(node.func)
                if node.args:  # the replacement takes positional arguments in another order
                    self.left.add(node.lineno)
                    return []
                more = ", " if node.keywords else ""
                return [
                    TextEdit(start_of(node), (line, byte + 1), f"torch.autocast({self._name}{more}")
                ]
            case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(attr="cuda"), call))) if (
                _HOUSEKEEPING.fullmatch(call) and not self._is_counter(call)
            ):
                return [TextEdit(start_of(node), start_of(node), f"{self._on_cuda} and ")]
            case (
                ast.Attribute(ast.Name("torch"), "cuda")
                | ast.Attribute(attr="is_cuda")
                | ast.ImportFrom("torch.cuda")
                | ast.Call(ast.Attribute(attr="to"), [ast.Constant(int())])
            ):
                self.left.add(node.lineno)
        return None

    def _is_counter(self, name: str) -> bool:
        return bool(
            MEMORY_COUNTER.fullmatch(name) or (self._reads_memory and PEAK_RESET.fullmatch(name))
        )

    def _in_f_string(self, node: ast.JoinedStr) -> list[TextEdit]:
        """Edit the text, since Python 3.11 gives unreliable positions inside an f-string."""

        def rewritten(field: re.Match[str]) -> str:
            text = _COUNTER_IN_TEXT.sub("device_memory()", field[0])
            text = text.replace(".cuda()", f".to({self._name})")
            text = re.sub(
                r"""torch\.cuda\.current_device\(\)|(?<=[(=])(["'])cuda(:\d+)?\1(?=[,)])(?<!==.cuda.)""",
                self._name,
                text,
            )
            if "torch.cuda." in text and "is_available" not in text:
                self.left.add(node.lineno)
            return text

        old = text_of(self._lines, node)
        new = _FIELD.sub(rewritten, old)
        return [] if new == old else [instead_of(node, new)]


def _is_torch_cuda(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(ast.Name("torch"), "cuda"):
            return True
        case ast.Attribute(ast.Attribute(ast.Name("torch"), "cuda"), "memory"):
            return True
    return False


def _is_cuda(node: ast.AST) -> bool:
    match node:
        case ast.Constant(str(text)) | ast.JoinedStr([ast.Constant(str(text)), _]):
            return bool(_CUDA.fullmatch(text))
    return False
