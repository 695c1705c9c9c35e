"""A script of the one operator call that makes the difference, where the cause is native."""

from torchbisect.engine.bisect.answer import Bisection
from torchbisect.engine.bisect.build_range import RungSkippedError
from torchbisect.engine.bisect.causes import Operator
from torchbisect.engine.bisect.operators.rung import OperatorRung
from torchbisect.engine.bisect.pair import ReleasePair
from torchbisect.engine.shrink.program import Program
from torchbisect.engine.trials.pair import Pair
from torchbisect.engine.trials.side import BAD, GOOD
from torchbisect.runners.common.text import parse

_MOST_CHARACTERS = 1500  # a longer one holds a packed tensor, which nobody can read


def one_call(pair: ReleasePair, seconds: float) -> Program | None:
    """A stored bisection of the same two builds saves the search."""
    operators = _stored(pair)
    if operators is None:
        try:
            operators = OperatorRung(pair.runs, pair.build_range, seconds).search().operators
        except RungSkippedError:
            return None
    scripts = (each.repro for each in operators if each.confirmed and each.proof)
    text = next((each for each in scripts if len(each) <= _MOST_CHARACTERS), None)
    return Program(parse(text), pair.session.progress.stop_if_cancelled) if text else None


def _stored(pair: Pair) -> list[Operator] | None:
    for bisection in map(
        Bisection.model_validate, pair.session.store.bisections.finished(pair.repro)
    ):
        for change in bisection.changes:
            is_same = (change.good.version, change.bad.version) == (pair.name(GOOD), pair.name(BAD))
            if is_same and change.check == pair.check.name and (change.operators or change.lines):
                return change.operators
    return None
