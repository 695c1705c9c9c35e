"""Describe the values of a script's expressions as Python source, for `shrink`.

The script imports a copy of this file, and calls `note` around each expression. At its exit, one
line of JSON is printed after MARK.
"""

from __future__ import annotations

import atexit
import json
import math
from typing import Any

import torch

MARK = "\ntorchbisect-values "
MOST_ELEMENTS, MOST_NOTES, LONGEST = 16, 40, 400
noted: dict[int, list[Any]] = {}  # how often each expression ran, its first value and its last
is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
TENSORS = (getattr(torch, "Tensor", None), getattr(getattr(torch, "nn", None), "Parameter", None))


def note(key: int, value: Any) -> Any:
    if not is_compiling():
        entry = noted.setdefault(key, [0, None, None])
        entry[0] += 1
        if entry[0] <= MOST_NOTES:
            try:
                entry[2] = describe(value)
            except Exception:  # a tensor may have no data
                entry[2] = {}
            entry[1] = entry[2] if entry[0] == 1 else entry[1]
    return value


def never_compile() -> None:
    """The functions then run as they are, so that their values can be seen."""
    torch.compile = lambda model=None, *_, **__: (lambda f: f) if model is None else model


def describe(value: Any) -> dict[str, Any]:
    facts = {"exact": source(value, exact=True), "similar": source(value, exact=False)}
    facts = {kind: text for kind, text in facts.items() if text and len(text) <= LONGEST}
    if TENSORS[0] and isinstance(value, TENSORS[0]):
        return {**facts, "kind": "Tensor", "shape": repr(tuple(value.shape))}
    return {**facts, "kind": "callable" if callable(value) else type(value).__name__}


def source(value: Any, *, exact: bool) -> str | None:
    kind = type(value)
    if kind is float:
        return repr(float(f"{value:.7g}")) if math.isfinite(value) else f"float('{value}')"
    if value is None or kind in (bool, int) or kind.__name__ == "dtype":
        return repr(value)
    if kind is str:
        return None if "/" in value else repr(value)  # a path may be that of this one run
    if kind.__name__ == "device":
        return repr(str(value))
    if kind in TENSORS:
        return tensor_source(value, exact=exact)
    if kind is dict and len(value) <= MOST_ELEMENTS:
        pairs = [[source(each, exact=exact) for each in pair] for pair in value.items()]
        return (
            "{" + ", ".join(f"{k}: {v}" for k, v in pairs) + "}" if all(map(all, pairs)) else None
        )
    if (kind in (tuple, list) or kind.__name__ == "Size") and len(value) <= MOST_ELEMENTS:
        items: list[Any] = [source(each, exact=exact) for each in value]
        form = "[{}]" if kind is list else "({},)" if len(items) == 1 else "({})"
        return form.format(", ".join(items)) if all(items) else None
    return None


def tensor_source(tensor: Any, *, exact: bool) -> str | None:
    options = []
    if tensor.dtype != torch.float32:
        options.append(f"dtype={tensor.dtype}")
    if tensor.device.type != "cpu":
        options.append(f"device='{tensor.device}'")
    if tensor.requires_grad:
        options.append("requires_grad=True")
    data, shape = tensor.detach(), [*map(str, tensor.shape)] or ["()"]
    if not exact:
        maker = "ones" if tensor.is_floating_point() else "zeros"
        return f"torch.{maker}({', '.join(shape + options)})"
    first = data.flatten()[0]
    if data.numel() > 1 and first in (0, 1) and (data == first).all():
        return f"torch.{'ones' if first else 'zeros'}({', '.join(shape + options)})"
    if data.numel() > 2 and ((data == first) | (data.isnan() & first.isnan())).all():
        values = [repr(tuple(tensor.shape)), str(source(first.item(), exact=True))]
        return f"torch.full({', '.join(values + options)})"
    listed = source(data.tolist(), exact=True) if data.numel() <= MOST_ELEMENTS else None
    options = [each for each in options if each not in ("dtype=torch.int64", "dtype=torch.bool")]
    return listed and f"torch.tensor({', '.join([listed, *options])})"


@atexit.register
def report() -> None:
    print(MARK + json.dumps({key: entry[1:] for key, entry in noted.items()}))  # noqa: T201
