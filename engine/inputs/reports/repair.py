"""Repair code that was damaged by pasting, and add the imports that it omits."""

import ast
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator

from torchbisect.engine.inputs.reports.blocks import Block
from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.nesting import require_shallow_code
from torchbisect.runners.common.text import parse, plain_code

_MODULES = {
    "torch": "import torch",
    "nn": "import torch.nn as nn",
    "F": "import torch.nn.functional as F",
    "optim": "import torch.optim as optim",
    "dist": "import torch.distributed as dist",
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "tl": "import triton.language as tl",
} | {
    name: f"import {name}" for name in ("numpy", "triton", "torchvision", "torch_scatter", "pytest")
}
_NAMES = {
    name: f"from {module} import {name}"
    for module, names in {
        "torch": "Tensor",
        "torch.utils.data": "DataLoader Dataset TensorDataset",
        "typing": "Any Callable Dict List Optional Sequence Tuple Union",
        "dataclasses": "dataclass",
        "functools": "partial",
        "collections": "OrderedDict defaultdict namedtuple",
        "copy": "deepcopy",
        "pathlib": "Path",
    }.items()
    for name in names.split()
}
_ALL_MODULES = _MODULES | {name: f"import {name}" for name in sys.stdlib_module_names}
_MOST_REPAIRS = 20
ONLY_FRAGMENTS = "has only fragments of code"


class NoScriptError(BadInputError):
    """`what` continues the words "The report"."""

    def __init__(self, message: str, what: str) -> None:
        super().__init__(message)
        self.what = what


def readable(block: Block, origin: str) -> tuple[str, list[str]]:
    """Return code that parses, with the block's line numbers, and notes on what was repaired."""
    code, notes = _repaired(block, origin)
    require_shallow_code(parse(code), origin)
    return code, notes


def _repaired(block: Block, origin: str) -> tuple[str, list[str]]:
    code = plain_code(block.code)
    end = len(code.rstrip("\\ \t\f\n"))
    if "\\" in code[end:]:  # it continues the last line with nothing
        code = code[:end] + code[end:].replace("\\", "")
    if _error_in(code) is None:
        return code, []
    for text in (textwrap.dedent(code), *_with_first_line_aligned(code)):
        if _error_in(text) is None:
            return text, ["Removed the indentation that all lines had."]
    code, notes = textwrap.dedent(code), list[str]()
    while (error := _error_in(code)) and error.msg == "unexpected indent":
        if len(notes) == _MOST_REPAIRS or not error.lineno:
            break
        code = _dedent_from(code, error.lineno - 1)
        notes.append(f"Removed the stray indentation at {block.place(error.lineno)}.")
    if error:
        said = re.sub(r"line (\d+)", lambda found: block.place(int(found[1])), error.msg)
        text = block.lines[min(error.lineno or 1, len(block.lines)) - 1].text.strip()[:100]
        place = block.place(error.lineno)
        is_script = re.search(r"(?m)^[ \t]*(import|from) \w", code)
        what = f"has a syntax error at {place}, in `{text}`" if is_script else ONLY_FRAGMENTS
        raise NoScriptError(f"{origin}, {place}: syntax error: {said}: {text}", what)
    return code, notes


def _error_in(code: str) -> SyntaxError | None:
    try:
        parse(code)
    except SyntaxError as error:
        return error
    return None


def _with_first_line_aligned(code: str) -> Iterator[str]:
    """Fix the first line's indentation, which is often lost when text is selected."""
    first, _, rest = code.partition("\n")
    if not first.rstrip().endswith(":"):
        yield f"{first.lstrip()}\n{textwrap.dedent(rest)}"


def _dedent_from(code: str, start: int) -> str:
    """Dedent a line and its dependent lines to the level of the previous statement."""
    lines = code.split("\n")

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    before = (line for line in reversed(lines[:start]) if line.strip() and line.lstrip()[0] != "#")
    own = depth(lines[start])
    excess = own - next((depth(line) for line in before if depth(line) < own), 0)
    for number, line in enumerate(lines[start:], start):
        if line.strip() and depth(line) < own:
            break
        lines[number] = line[excess:]
    return "\n".join(lines)


def imports_for(names: Iterable[str], tree: ast.Module) -> dict[str, str]:
    """Return the import for each name that has an obvious one.

    `F` counts only when it is used like a module.
    """
    owners = {
        n.value.id
        for n in ast.walk(tree)
        if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)
    }
    known = _NAMES | {name: _ALL_MODULES[name] for name in owners & _ALL_MODULES.keys()}
    return {name: known[name] for name in names if name in known}
