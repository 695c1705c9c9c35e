"""Tie each changed list of parameters to the calls that only one of its versions accepts."""

import ast
from collections.abc import Iterator

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.difference import BuildDifference
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.syntax.arguments import accepts
from torchbisect.engine.trials.side import Side


class Signatures:
    def __init__(self, difference: BuildDifference) -> None:
        headers: dict[str, list[Hunk]] = {}
        for hunk in difference.candidates:
            if hunk.fields == ("args",):
                *outer, name = hunk.function.split(".")
                for called in [name, *outer[-1:]] if name == "__init__" else [name]:
                    headers.setdefault(called, []).append(hunk)
        # By the side whose code is put into the other build.
        self._needs: list[dict[Hunk, set[Hunk]]] = [{}, {}]
        for hunk in difference.candidates:
            for side in Side:
                for name, call in _executed_calls(difference, hunk, side):
                    for header in headers.get(name, ()):
                        if _accepts(header, side, call) and not _accepts(header, side.other, call):
                            self._needs[side].setdefault(hunk, set()).add(header)
                            self._needs[side.other].setdefault(header, set()).add(hunk)

    def needed_by(self, hunk: Hunk, donor: Side) -> set[Hunk]:
        return self._needs[donor].get(hunk, set())


def _executed_calls(
    difference: BuildDifference, hunk: Hunk, side: Side
) -> Iterator[tuple[str, ast.Call]]:
    for node in syntax.walk(hunk.code(side)):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                span = range(node.lineno, (node.end_lineno or 0) + 1)
                # Many classes have an `__init__`, and this call does not say which one it means.
                if name != "__init__" and difference.traces[side].executed(hunk.paths[side], span):
                    yield name, node


def _accepts(header: Hunk, side: Side, call: ast.Call) -> bool:
    place = header.places[side]
    function = place.nodes[0]
    is_static = any(getattr(each, "id", "") == "staticmethod" for each in function.decorator_list)
    is_method = bool(place.parents) and isinstance(place.parents[-1], ast.ClassDef)
    return accepts(function.args, call, is_bound=is_method and not is_static)
