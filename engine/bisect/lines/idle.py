"""Tell the hunks that ran, but seem to have done nothing, from those that did something."""

import ast
import re

from torchbisect.engine.bisect.lines import syntax
from torchbisect.engine.bisect.lines.difference import BuildDifference
from torchbisect.engine.bisect.lines.hunks import Hunk
from torchbisect.engine.syntax.arguments import defaults_of
from torchbisect.engine.syntax.names import Node
from torchbisect.engine.trials.side import GOOD, Side

_LOGGING = re.compile(r"(log|logger|\w+_log)\.\w+|warnings\.warn|trace_structured\w*")


def is_idle(difference: BuildDifference, hunk: Hunk) -> bool:
    """Whether it is only a branch that was not taken, a log message, or a new name for others."""
    if not hunk.unit(GOOD):
        return False
    if hunk.fields == ("args",):
        old, new = (_defaults(place.nodes[0].args) for place in hunk.places)
        shared = old.keys() & new.keys()
        return [each for each in old.items() if each[0] in shared] == [
            each for each in new.items() if each[0] in shared
        ]
    return not any(
        _acts(difference, hunk, side, node) for side in Side for node in hunk.places[side].nodes
    )


def only_serves_others(difference: BuildDifference, hunk: Hunk) -> bool:
    """Whether it only adds or drops a parameter or an attribute, which other functions use."""
    nodes = (node for side in Side for node in syntax.walk(hunk.code(side)))
    stores = (type(node) is ast.Attribute and type(node.ctx) is ast.Store for node in nodes)
    return is_idle(difference, hunk) and (hunk.fields == ("args",) or any(stores))


def _defaults(parameters: ast.arguments) -> dict[str, int]:
    return {name: syntax.shape(value) for name, value in defaults_of(parameters).items()}


def _acts(difference: BuildDifference, hunk: Hunk, side: Side, node: Node) -> bool:
    trace = difference.traces[side]
    executed = trace.executed(hunk.paths[side], range(node.lineno, node.end_lineno + 1))
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() if hunk.fields:
            return True
        case _ if not executed:
            return False
        case ast.If() if hunk.fields:
            return executed[-1] >= node.body[0].lineno
        case ast.If():
            inner = (each for body in syntax.bodies(node).values() for each in body)
            binds = any(isinstance(each, ast.NamedExpr) for each in ast.walk(node.test))
            return binds or any(_acts(difference, hunk, side, each) for each in inner)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return difference.was_called(hunk.paths[side], node, side)
        case ast.Import() | ast.ImportFrom() | ast.Assert() | ast.Global() | ast.Nonlocal():
            return False
        case ast.Expr(ast.Call(function)):
            return not _LOGGING.fullmatch(ast.unparse(function))
        case ast.Assign([target]) | ast.AnnAssign(target) if not hunk.places[side.other].nodes:
            name = getattr(target, "id", None) or getattr(target, "attr", None)
            return name is None or name in difference.words_run_by(side.other)
    return not syntax.is_idle(node)
