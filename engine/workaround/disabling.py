"""Keep the compiler out of a part of the repro: one call, one function, or a whole compile."""

import ast
from collections.abc import Iterator

from torchbisect.engine.inputs.reports.repair import undefined_names, with_lines_on_top
from torchbisect.engine.workaround.proposals import Proposal
from torchbisect.runners.common.text import parse

_DISABLE = "torch.compiler.disable"
_Splice = tuple[ast.expr, str]  # a node, and the text that takes its place


def disables_of(source: str) -> Iterator[Proposal]:
    """The smallest scopes come first."""
    tree = parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    functions.sort(key=lambda node: (node.end_lineno or 0) - node.lineno)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    # `fullgraph` forbids the graph break that a disabled part makes.
    relaxed = [(k.value, "False") for call in calls for k in call.keywords if _is_fullgraph(k)]
    also = " It needs fullgraph=False." * bool(relaxed)
    compiled = [each for each in functions if each.name not in ("__init__", "main")]
    inner = (node for each in compiled for line in each.body for node in ast.walk(line))
    for call in dict.fromkeys(node for node in inner if isinstance(node, ast.Call)):
        callee = ast.get_source_segment(source, call.func)
        if callee and callee not in ("print", "range", "len", "super", "torch.compile"):
            edited = _spliced(source, [*relaxed, (call.func, f"{_DISABLE}({callee})")])
            yield _proposal(
                f"Run the call at line {call.lineno} without the compiler.{also}", edited
            )
    for function in compiled:
        lines = _spliced(source, relaxed).split("\n")
        indentation = lines[function.lineno - 1][: function.col_offset]
        lines.insert(function.lineno - 1, f"{indentation}@{_DISABLE}")
        yield _proposal(f"Run {function.name} without the compiler.{also}", "\n".join(lines))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node) == "torch.compile":
            whole = next((call for call in calls if call.func is node), None)
            off = ast.Call(node, whole.args if whole else [], [*(whole.keywords if whole else ())])
            off.keywords.append(ast.keyword("disable", ast.Constant(value=True)))
            edited = _spliced(source, [(whole or node, ast.unparse(off))])
            yield _proposal(f"Turn off the torch.compile at line {node.lineno}.", edited)


def _is_fullgraph(keyword: ast.keyword) -> bool:
    return keyword.arg == "fullgraph" and ast.unparse(keyword.value) == "True"


def _spliced(source: str, splices: list[_Splice]) -> str:
    """Columns count bytes."""
    data = source.encode()
    starts = [0]
    for line in data.split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)
    for node, text in sorted(splices, key=lambda each: (-each[0].lineno, -each[0].col_offset)):
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)
        data = data[:start] + text.encode() + data[end:]
    return data.decode()


def _proposal(summary: str, edited: str) -> Proposal:
    try:
        lacks_torch = "torch" in undefined_names(parse(edited))
    except SyntaxError:  # its run will fail
        lacks_torch = False
    edited = with_lines_on_top(edited, ["import torch"]) if lacks_torch else edited
    return Proposal("disable", summary, edited=edited)
