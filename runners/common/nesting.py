"""Refuse code and data that are nested more deeply than their limits allow."""

import ast
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.limits import CODE_DEPTH, DATA_DEPTH, Limit

Node = TypeVar("Node")
# tomllib needs quadratic memory for a dotted key, so a long one must not reach it.
_KEY_PART = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*"|'[^'\n]*+')[ \t]*+)"""
_DEEP_KEY = re.compile(rf"{_KEY_PART}{{{DATA_DEPTH.most}}}")


def load_data(load: Callable[[str], Any], text: str, origin: object) -> Any:
    """Call the `loads` of TOML, JSON or YAML. Its own errors pass through."""
    if load is tomllib.loads and _DEEP_KEY.search(text):
        raise BadInputError(DATA_DEPTH.refusal(origin))
    try:
        data = load(text)
    except RecursionError:
        raise BadInputError(DATA_DEPTH.refusal(origin)) from None
    _require_shallow(data, _containers_in, DATA_DEPTH, origin)
    return data


def require_shallow_code(tree: ast.AST, origin: object) -> None:
    """The functions that rewrite code are recursive, and Python's stack is limited."""
    _require_shallow(tree, ast.iter_child_nodes, CODE_DEPTH, origin)


def _containers_in(data: object) -> Iterable[object]:
    values = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return (value for value in values if isinstance(value, dict | list))


def _require_shallow(
    root: Node, children: Callable[[Node], Iterable[Node]], limit: Limit, origin: object
) -> None:
    level, depth = [root], 0
    while level:
        limit.require(depth := depth + 1, origin)
        # YAML's aliases can put one node in many places.
        level = list({id(child): child for node in level for child in children(node)}.values())
