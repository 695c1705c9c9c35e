"""Recognise output that was pasted into a report. Much of it is valid Python."""

import ast
import keyword
import re
import textwrap
from itertools import islice

from torchbisect.runners.common.text import parse

# Names that appear in the printed form of values, and that code seldom calls without a prefix.
_PRINTED = re.compile(
    r"(?<![\w.])(tensor|array|o?dict_(items|keys|values)|device|torch\.return_types\.\w+)\("
    r"|torch\.Size\(\[|grad_fn=<"
)
_LABELLED = re.compile(r"\s*([^\s#\"'{][^#]*?): +\S")
_MOST_NODES_IN_NAME = 10
_KEPT_OF_LINE = 250  # characters, at each end


def shortened(line: str) -> str:
    """Keep the two ends of a long line, which show its kind. The patterns are slow on it all."""
    is_long = len(line) > 2 * _KEPT_OF_LINE
    return line[:_KEPT_OF_LINE] + line[-_KEPT_OF_LINE:] if is_long else line


def is_output(text: str) -> bool:
    """Return whether the text shows values, and has no statement that does anything."""
    try:
        body = parse(textwrap.dedent(text)).body
    except SyntaxError:
        lines = text.split("\n")
        return any(map(is_output_line, lines)) and not any(map(_is_statement, lines))
    return bool(body) and all(map(_only_shows, body))


def is_output_line(line: str) -> bool:
    """Return whether the line is a printed value or a label with a value, as in `loss: 0.5`."""
    label = _LABELLED.match(shortened(line))
    has_label = label and all(label[1].count(a) == label[1].count(b) for a, b in ("()", "[]", "{}"))
    return bool(has_label or _PRINTED.search(line)) and not _is_statement(line)


def _is_statement(line: str) -> bool:
    text = line.strip()
    first = re.split(r"\W", text, maxsplit=1)[0]
    if keyword.iskeyword(first) and first.islower():
        return True
    try:
        return not all(map(_only_shows, parse(text).body))
    except SyntaxError:  # it may be the first line of a longer statement
        opening = r"[\w.]+(: [^=]+)? = (?!tensor\(|array\().*[(\[{,]$|print\("
        return bool(re.match(opening, shortened(text)))


def _only_shows(node: ast.stmt) -> bool:
    match node:
        case ast.AnnAssign(value=None):
            return True
        case ast.Expr(value):
            return _is_value(value)
        case ast.Assign(value=ast.Call(ast.Name("tensor" | "array")) as value):
            return _is_value(value)
    return False


def _is_value(node: ast.expr) -> bool:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    computes = any(map(_computes, ast.walk(node)))
    return not computes and all(_PRINTED.fullmatch(_opening(call)) for call in calls)


def _computes(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(right=ast.Constant(complex())):  # a complex number is printed as a sum
            return False
    return isinstance(node, ast.BinOp | ast.Compare | ast.Subscript)


def _opening(call: ast.Call) -> str:
    if next(islice(ast.walk(call.func), _MOST_NODES_IN_NAME, None), None):
        return ""
    name = ast.unparse(call.func)
    return f"{name}([" if name == "torch.Size" else f"{name}("
