"""A script of the one operator call that makes the difference, where the cause is native."""

from packaging.version import Version

from torchbisect.engine.bisect.answer import Bisection, Operator
from torchbisect.engine.bisect.build_range import BuildRange, RungSkippedError
from torchbisect.engine.bisect.operators.rung import OperatorRung
from torchbisect.engine.bisect.pair import BAD, GOOD, Pair
from torchbisect.engine.shrink.program import Program
from torchbisect.engine.store.store import Store
from torchbisect.runners.common.text import parse

_MOST_CHARACTERS = 1500  # a longer one holds a packed tensor, which nobody can read


def one_call(pair: Pair, store: Store, budget: float) -> Program | None:
    """A stored bisection of the same two builds saves the search."""
    operators = _stored(pair, store)
    if operators is None:
        good, bad = pair.builds
        is_regression = Version(good.name) < Version(bad.name)
        ends = (good, bad) if is_regression else (bad, good)
        try:
            rung = OperatorRung(pair.runs, BuildRange(*ends, is_regression, pair.check), budget)
            operators = rung.search().operators
        except RungSkippedError:
            return None
    scripts = (each.repro for each in operators if each.confirmed and each.proof)
    return next((Program(parse(text)) for text in scripts if len(text) <= _MOST_CHARACTERS), None)


def _stored(pair: Pair, store: Store) -> list[Operator] | None:
    for bisection in map(Bisection.model_validate, store.bisections.finished(pair.runs.repro)):
        for change in bisection.changes:
            is_same = (change.good.version, change.bad.version) == (pair.name(GOOD), pair.name(BAD))
            if is_same and change.check == pair.check.name and (change.operators or change.lines):
                return change.operators
    return None
